"""Explanations as plain data: the terms behind one prediction, and the hypotheses selected as its reasons."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np

from thinc_humor.datasets.texts import STOP_WORDS, normalize_text
from thinc_humor.detector.ebm import FeatureFunction
from thinc_humor.detector.model import (
    Caution,
    DetectorModel,
    PredictionRequest,
    compute_text_features,
    get_request_error,
)
from thinc_humor.detector.trigger_words import TriggerWord, WordSpan, get_word_span
from thinc_humor.proxies.calculators import locate_tokens
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.arrays import Arrays
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.targets.base import PredictionSummary
from thinc_humor.tools.series import TextSeries

MAX_REASONS = 3
MAX_WORDS_PER_REASON = 2

type ProxyLogits = dict[tuple[str, str, str], dict[int, float]]
"""Weighted logits by (sub-model, feature group, hypothesis), and then by the proxy's index in its group."""


class Outcome(StrEnum):
    """The result of one sub-model of a binary detector."""

    PASSED = "passed"
    DOUBTFUL = "doubtful"
    FAILED = "failed"


@dataclass
class TermContribution:
    """The `logit` that a `term` adds. `value` is its feature (a list for an interaction), None if missing."""

    term: str
    value: float | list[float | None] | None
    logit: float


@dataclass
class GroupExplanation:
    """The output of one feature group's EBM for a text.

    Attributes
    ----------
    prediction : float
        The group's probability, rating or score.
    threshold, weight : float
        The group's decision threshold and its weight in the ensemble.
    intercept : float
        The EBM's intercept.
    contributions : list of TermContribution
        The unweighted contribution of each term, in the EBM's order.
    """

    prediction: float
    threshold: float
    weight: float
    intercept: float
    contributions: list[TermContribution]

    @property
    def logit(self) -> float:
        """The group's unweighted logit."""
        return self.intercept + sum(contribution.logit for contribution in self.contributions)


@dataclass
class SubmodelExplanation:
    """The output of one sub-model for a text.

    Attributes
    ----------
    prediction : float
        The sub-model's probability, rating or score.
    outcome : Outcome or None
        None unless the target is binary.
    bias : float or None
        The sub-model's logit is `bias` plus the groups' weighted logits. None for a soft vote.
    groups : dict of GroupExplanation
        The output of each feature group.
    """

    prediction: float
    outcome: Outcome | None
    bias: float | None
    groups: dict[str, GroupExplanation]

    @property
    def base_logit(self) -> float:
        """The logit before any term is added: the bias plus the weighted intercepts."""
        return (self.bias or 0) + sum(group.weight * group.intercept for group in self.groups.values())


@dataclass
class HypothesisContribution:
    """The contribution of one hypothesis to a prediction.

    Attributes
    ----------
    submodel_name, group : str
        The sub-model and the feature group that the hypothesis contributes to.
    proxy : Proxy
        The hypothesis's proxy with the largest contribution.
    logit : float
        What all the hypothesis's terms add to the sub-model's logit, or in a soft vote to the group's.
    value, reference_value : float
        The value of `proxy` in the text, and in the median training text or the compared text.
    matches_hypothesis : bool
        False if the model has learned the opposite of the hypothesized direction.
    words : list of WordSpan
        The words from which `value` derives.
    """

    submodel_name: str
    group: str
    proxy: Proxy
    logit: float
    value: float
    reference_value: float
    matches_hypothesis: bool
    words: list[WordSpan] = field(default_factory=list)


@dataclass
class Comparison:
    """The comparison of a text with another.

    Attributes
    ----------
    other : ExplanationData
        The explanation of the other text.
    is_tie : bool
        Whether both texts have the same prediction.
    is_other_ahead : bool
        Whether the other text has the higher prediction, or the more probable class.
    reasons : list of HypothesisContribution
        The hypotheses that favor the text that is ahead. Their words are in that text.
    decisive_submodel : str or None
        The sub-model with the largest ratio between the two predictions, if there are several.
    """

    other: ExplanationData
    is_tie: bool
    is_other_ahead: bool = False
    reasons: list[HypothesisContribution] = field(default_factory=list)
    decisive_submodel: str | None = None


@dataclass
class ExplanationData:
    """The explanation of a model's prediction for one text.

    Attributes
    ----------
    model : DetectorModel
        The model that is explained.
    text, context : str
        The text as it was given, and the context that precedes it.
    caution : Caution or None
        How the text lies outside the training distribution.
    prediction : float or array of shape (n_classes,)
        The ensemble's prediction.
    summary : PredictionSummary
        The output fields and the decision that follow from `prediction`.
    trigger_word : TriggerWord or None
        The word at which the text turns.
    reasons : list of HypothesisContribution
        The largest contributions towards the decision that match their hypotheses.
    contrary_reasons : list of HypothesisContribution
        The largest contribution towards the decision that contradicts its hypothesis, if there is one.
    submodels : dict of SubmodelExplanation
        For a binary target, all sub-models, whose probabilities multiply to `prediction`. Otherwise, the one
        that determines the decision.
    best_theory, leading_group : str or None
        The theory, and the feature group of any kind, whose matching hypotheses contribute most. None if the
        decision is negative.
    tokens : list of str
        The tokens, whose concatenation is `text`.
    series : dict of arrays of shape (n_tokens,)
        The series of the text.
    comparison : Comparison or None
        The comparison with another text, if one was given.
    """

    model: DetectorModel = field(repr=False)
    text: str
    context: str
    caution: Caution | None
    prediction: Any
    summary: PredictionSummary
    trigger_word: TriggerWord | None
    reasons: list[HypothesisContribution]
    contrary_reasons: list[HypothesisContribution]
    submodels: dict[str, SubmodelExplanation]
    best_theory: str | None
    leading_group: str | None
    tokens: list[str]
    series: Arrays
    comparison: Comparison | None = None


@dataclass
class ProxyFunction:
    """The weighted feature `function` of a `proxy` in a `group` and sub-model, with its table `columns`."""

    group: str
    submodel_name: str
    proxy: Proxy
    function: FeatureFunction
    columns: Arrays


@dataclass
class TextExplainer:
    """Explains the prediction of `model` for a text with this `text_series` and one row of `features`."""

    model: DetectorModel
    text_series: TextSeries
    features: Arrays

    def explain(self, other: TextExplainer | None = None) -> ExplanationData:
        """Explain the prediction, and compare the text with the text of `other`, if given."""
        model = self.model
        text = "".join(self.text_series.tokens)
        summary = model.target.summarize_prediction(self._prediction, model.threshold)
        subtask_names = model.target.subtask_names
        names = [subtask_names[summary.subtask_index], *list(model.submodels)[len(subtask_names) :]]
        submodels = {name: self._explain_submodel(name) for name in names}
        is_positive = summary.direction > 0
        # A positive decision needs every sub-model. A negative one is due to those with a low probability.
        importances = dict.fromkeys(names, 1.0) if is_positive else _compute_rejection_weights(submodels)
        proxy_logits = self._compute_proxy_logits(names)
        candidates = list(self._find_contributions(proxy_logits, summary.direction, self._get_median_value))
        matching = [candidate for candidate in candidates if candidate.matches_hypothesis]
        contrary = [candidate for candidate in candidates if not candidate.matches_hypothesis]
        ranked_groups = _rank_groups(matching) if is_positive else []
        leading_group = next(iter(ranked_groups), None)
        explanation = ExplanationData(
            model=model,
            text=text,
            context=self.text_series.context,
            caution=model.get_caution(text, self.text_series.context),
            prediction=self._prediction,
            summary=summary,
            trigger_word=model.trigger_model.find_trigger_word(self.text_series, summary.closeness),
            reasons=self._complete_reasons(_select_reasons(matching, importances, leading_group)),
            contrary_reasons=self._complete_reasons(_select_reasons(contrary, importances)[:1]),
            submodels=submodels,
            best_theory=next((group for group in ranked_groups if group in model.theories), None),
            leading_group=leading_group,
            tokens=self.text_series.tokens,
            series=self.text_series.series,
        )
        if other:
            explanation.comparison = self._compare_texts(explanation, other)
        return explanation

    @cached_property
    def _term_logits(self) -> dict[str, Arrays]:
        """The unweighted logit of each term, by sub-model and then by feature group."""
        return {
            name: {
                group: np.concatenate(list(ebm.compute_contributions(self.features[group][None])))
                for group, ebm in submodel.ebms.items()
            }
            for name, submodel in self.model.submodels.items()
        }

    @cached_property
    def _group_logits(self) -> dict[str, Arrays]:
        """The unweighted logit of each feature group, by sub-model, as an array of one row."""
        return {
            name: {
                group: self._term_logits[name][group].sum(keepdims=True) + ebm.intercept
                for group, ebm in submodel.ebms.items()
            }
            for name, submodel in self.model.submodels.items()
        }

    @cached_property
    def _prediction(self) -> Any:
        return self.model.predict_logits(self._group_logits)["ensemble"][0]

    def _explain_submodel(self, name: str) -> SubmodelExplanation:
        model = self.model
        submodel = model.submodels[name]
        predictions = submodel.ensemble.predict(model.target.subtask_target, self._group_logits[name])
        groups = {}
        for group, ebm in submodel.ebms.items():
            features = [None if math.isnan(value) else value for value in self.features[group].tolist()]
            values = [
                features[term[0]] if len(term) == 1 else [features[i] for i in term] for term in ebm.terms
            ]
            term_names = ebm.get_term_names(model.feature_groups[group])
            logits = self._term_logits[name][group].tolist()
            groups[group] = GroupExplanation(
                prediction=predictions[group].item(),
                threshold=model.thresholds[group],
                weight=submodel.ensemble.weights[group],
                intercept=ebm.intercept,
                contributions=list(map(TermContribution, term_names, values, logits, strict=True)),
            )
        prediction = predictions["ensemble"].item()
        outcome = None
        if model.target.has_threshold:
            outcome = classify_outcome(prediction, model.threshold, len(model.submodels))
        return SubmodelExplanation(prediction, outcome, submodel.ensemble.bias, groups)

    def _compare_texts(self, explanation: ExplanationData, other: TextExplainer) -> Comparison:
        """Compare with `other`. Of texts in different classes, the one with the likelier class is ahead."""
        other_explanation = other.explain()
        if np.array_equal(self._prediction, other._prediction):
            return Comparison(other_explanation, is_tie=True)
        is_other_ahead = other_explanation.summary.strength > explanation.summary.strength
        ahead, behind = (other, self) if is_other_ahead else (self, other)
        ahead_submodels = (other_explanation if is_other_ahead else explanation).submodels
        behind_submodels = {name: behind._explain_submodel(name) for name in ahead_submodels}
        ratios = {
            name: submodel.prediction / max(behind_submodels[name].prediction, 1e-300)
            for name, submodel in ahead_submodels.items()
        }
        behind_logits = behind._compute_proxy_logits(ahead_submodels)
        differences = {
            key: {index: logit - behind_logits[key][index] for index, logit in logits.items()}
            for key, logits in ahead._compute_proxy_logits(ahead_submodels).items()
        }
        candidates = ahead._find_contributions(
            differences, 1, lambda _, group, index: behind.features[group][index]
        )
        matching = [candidate for candidate in candidates if candidate.matches_hypothesis]
        reasons = _select_reasons(matching, _compute_rejection_weights(behind_submodels))
        return Comparison(
            other_explanation,
            is_tie=False,
            is_other_ahead=is_other_ahead,
            reasons=ahead._complete_reasons(reasons, behind.text_series.words.normalized),
            decisive_submodel=max(ratios, key=ratios.__getitem__) if len(ratios) > 1 else None,
        )

    def _compute_proxy_logits(self, submodel_names: Collection[str]) -> ProxyLogits:
        """Attribute the weighted terms to proxies. An interaction is split evenly between its two."""
        proxy_logits: ProxyLogits = defaultdict(lambda: defaultdict(float))
        for name, (group, proxies) in product(submodel_names, self.model.feature_groups.items()):
            submodel = self.model.submodels[name]
            logits = (submodel.ensemble.weights[group] * self._term_logits[name][group]).tolist()
            for term, logit in zip(submodel.ebms[group].terms, logits, strict=True):
                for index in term:
                    proxy_logits[name, group, proxies[index].hypothesis][index] += logit / len(term)
        return proxy_logits

    def _find_contributions(
        self, proxy_logits: ProxyLogits, direction: int, get_reference: Callable[[str, str, int], float]
    ) -> Iterator[HypothesisContribution]:
        """Yield the hypotheses whose total in `proxy_logits` has the sign `direction`.

        `get_reference` returns the reference value for a sub-model, a feature group and a proxy's index.
        """
        for (name, group, _), logits in proxy_logits.items():
            total = sum(logits.values())
            if direction * total <= 0:
                continue
            _, index = max((direction * logit, index) for index, logit in logits.items())
            proxy = self.model.feature_groups[group][index]
            value = float(self.features[group][index])
            reference = get_reference(name, group, index)
            if abs(value - reference) > 0:  # False if either is NaN.
                # A similarity is described in both directions, so it has no hypothesis to contradict.
                matches = bool(proxy.similar_to or (value - reference) * proxy.sign * direction > 0)
                yield HypothesisContribution(name, group, proxy, total, value, reference, matches)

    def _get_median_value(self, submodel_name: str, group: str, index: int) -> float:
        """Return the feature's value, clipped to the bin that contains the training texts' median."""
        function = self.model.submodels[submodel_name].ebms[group].get_feature_function(index)
        cumulative_counts = function.text_counts[1:].cumsum()
        edges = [-np.inf, *function.cuts, np.inf]
        step = int(np.searchsorted(cumulative_counts, cumulative_counts[-1] / 2))
        return float(np.clip(self.features[group][index], edges[step], edges[step + 1]))

    def _complete_reasons(
        self, reasons: Sequence[HypothesisContribution], other_words: Sequence[str] = ()
    ) -> list[HypothesisContribution]:
        """Add the words to `reasons`, and convert their logits from the ranked to the reported scale."""
        completed = []
        for reason in reasons:
            ensemble = self.model.submodels[reason.submodel_name].ensemble
            # The weight is never 0 here, since the weighted logit is not.
            scale = ensemble.get_term_weight(reason.group) / ensemble.weights[reason.group]
            sign = 1 if reason.value > reason.reference_value else -1
            words = _select_words(reason.proxy, self.text_series, sign, other_words)
            completed.append(replace(reason, logit=reason.logit * scale, words=words))
        return completed


def explain_text(
    model: DetectorModel, text: str, against: str | None = None, context: str = ""
) -> ExplanationData:
    """Explain `model`'s prediction for `text`, and compare it with `against`. `context` precedes both."""
    texts = [text] if against is None else [text, against]
    if error := get_request_error(model, PredictionRequest(texts, context)):
        raise InputError(error)
    first, *others = (_create_explainer(model, item, context) for item in texts)
    return first.explain(*others)


def get_proxy_function(
    model: DetectorModel, proxy_name: str, group: str | None = None, submodel_name: str | None = None
) -> ProxyFunction:
    """Return the feature function of `proxy_name`, by default in its first group and the first sub-model."""
    submodel_name = submodel_name or model.target.subtask_names[0]
    check_choice("class or check", submodel_name, model.submodels)
    if group:
        check_choice("theory", group, model.feature_groups)
    locations: dict[str, tuple[str, int]] = {}
    for name in [group] if group else model.feature_groups:
        for index, proxy in enumerate(model.feature_groups[name]):
            locations.setdefault(proxy.name, (name, index))
    check_choice("proxy", proxy_name, locations)
    group, index = locations[proxy_name]
    submodel = model.submodels[submodel_name]
    function = submodel.weighted_ebms[group].get_feature_function(index)
    columns = submodel.build_step_columns(group, index)
    return ProxyFunction(group, submodel_name, model.feature_groups[group][index], function, columns)


def classify_outcome(probability: float, threshold: float, submodel_count: int) -> Outcome:
    """Classify a sub-model's `probability` p: failed if p < `threshold`, passed if p**n >= `threshold`.

    n is `submodel_count`. So one failure rules out a joke, and a text that passes all sub-models is a joke.
    """
    if probability < threshold:
        return Outcome.FAILED
    return Outcome.PASSED if probability**submodel_count >= threshold else Outcome.DOUBTFUL


def _create_explainer(model: DetectorModel, text: str, context: str) -> TextExplainer:
    batch, features = compute_text_features(model, [text], [context])
    text_series = batch[0]
    text_series = replace(text_series, tokens=_restore_original_tokens(text, text_series.tokens))
    return TextExplainer(model, text_series, {group: matrix[0] for group, matrix in features.items()})


def _restore_original_tokens(text: str, tokens: list[str]) -> list[str]:
    """Split `text` at the boundaries of `tokens`, which are the tokens of the normalized text."""
    if "".join(tokens) == text:
        return tokens

    def to_normalized_offset(offset: int) -> int:
        return len(normalize_text(text[:offset] + ".")) - 1

    boundaries = [
        bisect_right(range(len(text)), boundary, key=to_normalized_offset) - 1
        for boundary in accumulate(map(len, tokens[:-1]))
    ]
    return [text[start:end] for start, end in pairwise([0, *boundaries, len(text)])]


def _compute_rejection_weights(submodels: Mapping[str, SubmodelExplanation]) -> dict[str, float]:
    """Weight each of several `submodels` by its probability of a negative. A single one has the weight 1."""
    return {name: 1 - output.prediction if len(submodels) > 1 else 1 for name, output in submodels.items()}


def _rank_groups(contributions: Sequence[HypothesisContribution]) -> list[str]:
    """Return the feature groups of `contributions`, by descending total logit."""
    totals: dict[str, float] = defaultdict(float)
    for contribution in contributions:
        totals[contribution.group] += contribution.logit
    return sorted(totals, key=totals.__getitem__, reverse=True)


def _select_reasons(
    candidates: Sequence[HypothesisContribution],
    importances: Mapping[str, float],
    leading_group: str | None = None,
) -> list[HypothesisContribution]:
    """Select the hypotheses with the largest total over the sub-models, weighted by their `importances`.

    The best hypothesis of `leading_group` comes first, and no series is selected twice.
    """

    def compute_size(candidate: HypothesisContribution) -> float:
        return abs(candidate.logit) * importances[candidate.submodel_name]

    by_hypothesis = defaultdict(list)
    for candidate in sorted(candidates, key=compute_size, reverse=True):
        by_hypothesis[candidate.group, candidate.proxy.hypothesis].append(candidate)
    hypotheses = sorted(by_hypothesis.values(), key=lambda members: -sum(map(compute_size, members)))
    ranked = [members[0] for members in hypotheses]
    leading = [candidate for candidate in ranked if candidate.group == leading_group][:1]
    by_series: dict[str, HypothesisContribution] = {}
    for candidate in leading + ranked:
        by_series.setdefault(candidate.proxy.series, candidate)
    return list(by_series.values())[:MAX_REASONS]


def _select_words(
    proxy: Proxy, text_series: TextSeries, sign: int, other_words: Sequence[str]
) -> list[WordSpan]:
    """Return the words from which the value of `proxy` derives, preferably ones not among `other_words`.

    If there are too many, keep the content words at which the series moves most in the direction `sign`.
    """
    words = text_series.words
    if not len(words):
        return []
    series = text_series.series[proxy.series]
    tokens = locate_tokens(proxy.calculator, series, text_series.tokens)
    indices = np.arange(len(words))
    if tokens and proxy.calculator.function != "final":
        indices = np.unique((np.searchsorted(words.first_tokens, tokens, side="right") - 1).clip(min=0))
    if proxy.is_last_word:
        indices = indices[-1:]
    distinctive_indices = indices[~np.isin(words.normalized, other_words)[indices]]
    if len(distinctive_indices):
        indices = distinctive_indices
    if len(indices) > MAX_WORDS_PER_REASON:
        values = series[words.last_tokens]
        steps = sign * np.diff(values, prepend=0 if proxy.similar_to else values[0])
        is_stop_word = np.isin(words.normalized, list(STOP_WORDS))
        order = np.lexsort([-steps[indices], is_stop_word[indices]])
        indices = np.sort(indices[order[:MAX_WORDS_PER_REASON]])
    return [get_word_span(words, index) for index in indices.tolist()]
