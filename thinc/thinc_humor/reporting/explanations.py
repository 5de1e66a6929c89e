"""Explanations of single predictions and of feature functions, as sentences, JSON, terminal text and HTML.

`thinc-humor explain` imports this module, so Jinja is imported only when HTML is requested.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from thinc_humor.detector.config import DISCOVERED_GROUP, FIT, TWIST
from thinc_humor.detector.ebm import FeatureFunction
from thinc_humor.detector.explanation import (
    ExplanationData,
    HypothesisContribution,
    Outcome,
    ProxyFunction,
    SubmodelExplanation,
    explain_text,
)
from thinc_humor.detector.model import DetectorModel
from thinc_humor.detector.trigger_words import WordSpan
from thinc_humor.proxies.calculators import locate_tokens
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.reporting import svg_plots, wording
from thinc_humor.reporting.formatting import (
    TextTable,
    create_console,
    format_name,
    join_phrases,
    replace_control_characters,
)
from thinc_humor.runtime.arrays import Arrays
from thinc_humor.targets.base import VOICE, PredictionSummary

if TYPE_CHECKING:
    import pandas as pd

    from thinc_humor.reporting.rendering import FigureWriter, Image

MAX_QUOTED_WORDS = 5
"""A contrast quotes the difference between two texts if it is one replacement of at most this length."""
CHECK_TOPICS = {VOICE: "how they are told", TWIST: "their twist", FIT: "how well the ending fits the setup"}
CHECK_CLAUSES: dict[tuple[str, Outcome | None], str] = {
    (VOICE, Outcome.PASSED): "it is told like a joke",
    (VOICE, Outcome.DOUBTFUL): "it may be told in earnest",
    (VOICE, Outcome.FAILED): "it is not told like a joke",
    (TWIST, Outcome.PASSED): "it has a twist",
    (TWIST, Outcome.DOUBTFUL): "its twist is weak",
    (TWIST, Outcome.FAILED): "it has no twist",
    (FIT, Outcome.PASSED): "its ending fits its setup",
    (FIT, Outcome.DOUBTFUL): "its ending fits its setup only loosely",
    (FIT, Outcome.FAILED): "its ending does not follow from its setup",
}


@dataclass
class Reason:
    """The contribution of one hypothesis to a prediction, with a sentence that describes it.

    Attributes
    ----------
    check : str
        The sub-model that contains the hypothesis' terms.
    theory : str
        The hypothesis' theory, or "discovered".
    term : str
        The hypothesis' proxy with the largest contribution, which `sentence` describes.
    logit : float
        What all the hypothesis' terms add to the sub-model's logit, or in a soft vote to the theory's.
    sentence : str
        How the text differs from the training median, or from the other text of a contrast.
    words : list of WordSpan
        The words that determine the proxy's value.
    hypothesis : str
        The hypothesis as a sentence.
    as_hypothesised : bool
        False if the detector has learned the opposite of the hypothesis.
    series : str
        The series that the proxy reads.
    """

    check: str
    theory: str
    term: str
    logit: float
    sentence: str
    words: list[WordSpan]
    hypothesis: str
    as_hypothesised: bool
    series: str

    @classmethod
    def from_contribution(cls, contribution: HypothesisContribution, is_comparison: bool = False) -> Self:
        """Describe `contribution`, relative to another text if `is_comparison`."""
        proxy = contribution.proxy
        values = (contribution.value, contribution.reference_value)
        return cls(
            check=contribution.submodel_name,
            theory=contribution.group,
            term=proxy.name,
            logit=contribution.logit,
            sentence=wording.describe_proxy_value(proxy, *values, is_comparison),
            words=contribution.words,
            hypothesis=proxy.claim,
            as_hypothesised=contribution.matches_hypothesis,
            series=proxy.series,
        )

    @property
    def source(self) -> str:
        """The hypothesis with the name of its theory."""
        return wording.attribute_claim(self.theory, self.hypothesis)

    def to_dict(self) -> dict[str, Any]:
        """Return the reason as JSON values."""
        return asdict(self)


@dataclass
class TriggerDescription(WordSpan):
    """The word at which a joke turns. `other` is any second reading, such as `sounds like "dear"`."""

    other: str | None


@dataclass
class Contrast:
    """The comparison of an explained text with another text.

    Attributes
    ----------
    other : Explanation
        The explanation of the other text.
    summary : str
        Sentences on which text is ahead and on how the two differ.
    reasons : list of Reason
        The hypotheses that contribute most to the lead. Their words are in the text that is ahead.
    is_ahead : bool
        Whether the other text is ahead.
    """

    other: Explanation
    summary: str
    reasons: list[Reason]
    is_ahead: bool

    def to_dict(self) -> dict[str, Any]:
        """Return the contrast as JSON values."""
        return {
            "other": self.other.to_dict(),
            "summary": self.summary,
            "reasons": [reason.to_dict() for reason in self.reasons],
            "is_ahead": self.is_ahead,
        }


@dataclass
class Explanation:
    """A detector's prediction for one text, with its reasons. It displays itself in a notebook.

    The prediction's fields are attributes too: `probability`, `is_joke`, `threshold` and `is_unsure`, or for
    another target the columns of `thinc-humor predict`, such as `predicted_rating`.

    Attributes
    ----------
    text, context : str
        The text, and the context that was read before it.
    summary : str
        The prediction and its main causes, as sentences.
    caution : str or None
        Why the prediction is less reliable than usual.
    turn : TriggerDescription or None
        The word at which the text turns, if one stands out.
    reasons : list of Reason
        The strongest reasons for the prediction among those that agree with their hypotheses.
    contrary : list of Reason
        The strongest reason for the prediction that goes against its hypothesis, if there is one.
    checks : dict of str to SubmodelExplanation
        The terms of each sub-model that produced the prediction. For two classes, the sub-models'
        predictions multiply to `probability`.
    tokens : list of str
        The tokens, which concatenate to `text`.
    series : dict of str to ndarray of shape (token_count,)
        The value of each series at each token.
    against : Contrast or None
        The comparison with another text, if one was given.
    prediction : PredictionSummary
        The prediction as data.
    headline, details : str
        The prediction as a phrase, such as "A joke", and as sentences with its numbers.
    task : TaskText
        The phrases for the detector's target.
    unit_names : dict of str to str
        For each sub-model, the quantity that its reasons add to, such as "logit of twist".
    has_discovered_features : bool
        Whether the group "discovered" of each sub-model holds discovered features, and not a theory.
    """

    text: str
    context: str
    summary: str
    caution: str | None
    turn: TriggerDescription | None
    reasons: list[Reason]
    contrary: list[Reason]
    checks: dict[str, SubmodelExplanation]
    tokens: list[str]
    series: Arrays
    against: Contrast | None
    prediction: PredictionSummary = field(repr=False)
    headline: str = field(repr=False)
    details: str = field(repr=False)
    task: wording.TaskText = field(repr=False)
    unit_names: dict[str, str] = field(repr=False)
    has_discovered_features: bool = field(repr=False)

    @classmethod
    def from_data(cls, data: ExplanationData) -> Self:
        """Build the sentences for `data`."""
        model = data.model
        headline, details = wording.describe_prediction(model.target, data.prediction, data.summary)
        turn = None
        if trigger := data.trigger_word:
            other = wording.describe_alternative(trigger.alternative) if trigger.alternative else None
            turn = TriggerDescription(trigger.word, trigger.start, trigger.end, other)
        return cls(
            text=data.text,
            context=data.context,
            summary=_summarize_explanation(data, headline, turn),
            caution=wording.format_caution(data.caution),
            turn=turn,
            reasons=list(map(Reason.from_contribution, data.reasons)),
            contrary=list(map(Reason.from_contribution, data.contrary_reasons)),
            checks=data.submodels,
            tokens=data.tokens,
            series=data.series,
            against=_build_contrast(data),
            prediction=data.summary,
            headline=headline,
            details=details,
            task=wording.get_task_text(model.target),
            unit_names={name: wording.get_unit_name(model, name) for name in model.submodels},
            has_discovered_features=DISCOVERED_GROUP in model.extra_groups,
        )

    def __getattr__(self, name: str) -> Any:
        # `prediction` is not yet set while an instance is copied or unpickled.
        if name != "prediction" and name in (fields := self.prediction.fields | self.prediction.details):
            return fields[name]
        raise AttributeError(f"Explanation has no attribute {name!r}.")

    @property
    def highlighted_turn(self) -> TriggerDescription | None:
        """`turn` if `summary` mentions it, else None."""
        return self.turn if self.prediction.shows_trigger_word else None

    def annotate_details(self, annotation: str) -> str:
        """Return `details`, with `annotation` after the probability if that is a product of checks."""
        return self.details.replace(". ", f"{annotation}. ", 1) if len(self.checks) > 1 else self.details

    def build_calculation_tables(self) -> list[TextTable]:
        """Return a table for each sub-model, and one for any step that combines checks or classes."""
        tables = [
            _build_soft_vote_table(submodel, self.task)
            if submodel.bias is None
            else _build_weighted_sum_table(submodel, self.task, self.unit_names[name])
            for name, submodel in self.checks.items()
        ]
        rows = [[name, f"{submodel.prediction:.3f}"] for name, submodel in self.checks.items()]
        result = self.prediction.strength
        result_row = ["probability", f"{result:.3f}"]
        if len(self.checks) > 1:
            title = "The probability of a joke is the product of the checks' probabilities."
            return [*tables, TextTable(title, ["Check", "Probability"], [*rows, result_row])]
        [submodel] = self.checks.values()
        if math.isclose(submodel.prediction, result, abs_tol=1e-9):
            return tables
        rows += [["sum over all classes", f"{submodel.prediction / result:.3f}"], result_row]
        title = "Each class has such a model. The class's probability is divided by the sum of all of theirs."
        return [*tables, TextTable(title, ["Class", "Probability"], rows)]

    def to_dict(self) -> dict[str, Any]:
        """Return the explanation as JSON values, as `thinc-humor explain --json` prints it."""
        checks = {name: self._serialize_submodel(submodel) for name, submodel in self.checks.items()}
        first_check = next(iter(checks.values()))
        return {
            "text": self.text,
            **self.prediction.fields,
            **self.prediction.details,
            "context": self.context,
            "summary": self.summary,
            "caution": self.caution,
            "turn": asdict(self.turn) if self.turn else None,
            "reasons": [reason.to_dict() for reason in self.reasons],
            "contrary": [reason.to_dict() for reason in self.contrary],
            "checks": checks,
            "tokens": self.tokens,
            "series": {name: values.tolist() for name, values in self.series.items()},
            "theories": first_check["theories"],
            "discovered": first_check["discovered"],
            "bias": first_check["bias"] if len(checks) == 1 else None,
            "against": self.against.to_dict() if self.against else None,
        }

    def _serialize_submodel(self, submodel: SubmodelExplanation) -> dict[str, Any]:
        groups = {
            name: {
                self.task.prediction_name: group.prediction,
                "threshold": group.threshold,
                "weight": group.weight,
                "intercept": group.intercept,
                "contributions": [
                    {"term": term.term, "value": term.value, "logit": term.logit}
                    for term in group.contributions
                ],
            }
            for name, group in submodel.groups.items()
        }
        discovered = groups.pop(DISCOVERED_GROUP) if self.has_discovered_features else None
        return {
            self.task.prediction_name: submodel.prediction,
            "outcome": submodel.outcome.value if submodel.outcome else None,
            "bias": submodel.bias,
            "theories": groups,
            "discovered": discovered,
        }

    def _repr_html_(self) -> str:
        """Return HTML in which the tokens are shaded by the series of the first reason."""
        from thinc_humor.reporting.rendering import render_notebook_fragment

        series_name = self.reasons[0].series if self.reasons else next(iter(self.series))
        values = self.series[series_name].astype(float)
        intensities = (values - values.min()) / (np.ptp(values) or 1)
        tokens = zip(self.tokens, intensities.tolist(), strict=True)
        return render_notebook_fragment("render_explanation", self, series_name, tokens)


@dataclass
class FeatureFunctionView:
    """What a proxy adds to the prediction for each of its values. It displays itself in a notebook.

    Attributes
    ----------
    theory : str
        The proxy's theory, or "discovered".
    proxy : Proxy
        The proxy.
    function : FeatureFunction
        The step function. It includes the theory's weight, except in a soft vote.
    unit_name : str
        The quantity that the function adds to, such as "logit of twist".
    columns : dict of str to ndarray
        The columns of `table`.
    """

    theory: str
    proxy: Proxy
    function: FeatureFunction
    unit_name: str
    columns: Arrays = field(repr=False)

    @classmethod
    def from_data(cls, model: DetectorModel, data: ProxyFunction) -> Self:
        """Wrap `data`, a feature function of `model`."""
        unit_name = wording.get_unit_name(model, data.submodel_name)
        return cls(data.group, data.proxy, data.function, unit_name, data.columns)

    @property
    def source(self) -> str:
        """The proxy's hypothesis with the name of its theory."""
        return wording.attribute_claim(self.theory, self.proxy.claim)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each step of the function. The row without bounds is for missing values."""
        import pandas as pd

        return pd.DataFrame(self.columns)

    def _repr_html_(self) -> str:
        from thinc_humor.reporting.rendering import FigureWriter, render_notebook_fragment

        plot = svg_plots.plot_feature_function(self.proxy, self.function, None, self.unit_name)
        [image] = FigureWriter().embed_plots("", {self.proxy.name: plot})
        return render_notebook_fragment("render_feature_function", self, image)


@dataclass
class IllustratedExplanation:
    """An explanation with the figures for a page: two for each reason, and the sub-models' largest terms."""

    explanation: Explanation
    reasons: list[tuple[Reason, list[Image]]]
    contribution_images: list[Image]

    @property
    def initial_series(self) -> str:
        """The series that colors the tokens when the page loads: that of the strongest reason."""
        return self.reasons[0][0].series if self.reasons else next(iter(self.explanation.series))

    @property
    def series_values(self) -> dict[str, list[float]]:
        """The series as rounded lists, for the page's script."""
        series = self.explanation.series
        return {name: values.astype(float).round(5).tolist() for name, values in series.items()}


def build_explanation(
    model: DetectorModel, text: str, against: str | None = None, context: str = ""
) -> Explanation:
    """Explain the prediction of `model` for `text` after `context`, and compare it with any `against`."""
    return Explanation.from_data(explain_text(model, text, against, context))


def print_explanation(explanation: Explanation, show_details: bool = False) -> None:
    """Print `explanation`. `show_details` adds the reasons' logits and the calculation tables."""
    contrast = explanation.against
    lines = list(_format_prediction_lines(explanation))
    if contrast:
        lines += ["", *_format_prediction_lines(contrast.other), "", _make_text(contrast.summary, "bold")]
    if reasons := (contrast or explanation).reasons:
        lines += ["", *_format_reason_lines(explanation, reasons, show_details)]
    if show_details and explanation.contrary and not contrast:
        lines += ["", "The strongest reason that goes against its hypothesis:"]
        lines += _format_reason_lines(explanation, explanation.contrary, show_details)
    console = create_console()
    for line in lines:
        console.print(line)
    if not show_details:
        return
    sides = {"first": explanation} | ({"second": contrast.other} if contrast else {})
    for ordinal, side in sides.items():
        if contrast:
            print(f"\nThe {ordinal} text:")
        for table in side.build_calculation_tables():
            table.print()


def illustrate_explanation(
    model: DetectorModel, explanation: Explanation, writer: FigureWriter | None = None, subdirectory: str = ""
) -> IllustratedExplanation:
    """Plot the reasons and terms of `explanation`, and save the files in `subdirectory` of any `writer`.

    For a contrast, the reasons are the contrast's, and their plots show the text that is ahead.
    """
    from thinc_humor.reporting.rendering import FigureWriter

    writer = writer or FigureWriter()
    contrast = explanation.against
    subject = contrast.other if contrast and contrast.is_ahead else explanation
    reasons = [
        (reason, writer.embed_plots(subdirectory, _plot_reason(model, subject, reason)))
        for reason in (contrast or explanation).reasons
    ]
    plots = {f"{name} contributions": plot for name, plot in _plot_submodel_terms(model, explanation)}
    return IllustratedExplanation(explanation, reasons, writer.embed_plots(subdirectory, plots))


def render_explanation_page(model: DetectorModel, explanation: Explanation) -> str:
    """Return a self-contained HTML page for `explanation`, which `model` produced."""
    from thinc_humor.reporting.rendering import TEMPLATE_DIRECTORY, render_page

    example = illustrate_explanation(model, explanation)
    return render_page(TEMPLATE_DIRECTORY / "explanation.html", example=example)


def _summarize_explanation(data: ExplanationData, headline: str, turn: TriggerDescription | None) -> str:
    """Return `headline`, then the checks that agree with it, those that do not, the turn and the theory."""
    if len(data.submodels) > 1:  # A single check would only repeat the headline.
        agreeing: list[str] = []
        opposing: list[str] = []
        for name, check in sorted(data.submodels.items(), key=lambda item: item[1].outcome != Outcome.FAILED):
            is_agreeing = (check.outcome == Outcome.PASSED) == (data.summary.direction > 0)
            (agreeing if is_agreeing else opposing).append(CHECK_CLAUSES[name, check.outcome])
        headline += f": {join_phrases(agreeing)}" if agreeing else ""
        headline += f", though {join_phrases(opposing)}" if opposing else ""
    sentences = [f"{headline}."]
    if turn and data.summary.shows_trigger_word:
        sentences.append(f'It turns at "{turn.word}"' + (f", which {turn.other}." if turn.other else "."))
    if data.best_theory:
        sentences.append(f"Of the theories, {format_name(data.best_theory)} explains it best.")
    if data.leading_group != data.best_theory:
        sentences.append("Discovered features add more than any theory.")
    return " ".join(sentences)


def _build_contrast(data: ExplanationData) -> Contrast | None:
    if not (comparison := data.comparison):
        return None
    other = Explanation.from_data(comparison.other)
    if comparison.is_tie:
        return Contrast(other, "The detector sees no difference between the two texts.", [], False)
    is_ahead = comparison.is_other_ahead
    leading, trailing = (comparison.other, data) if is_ahead else (data, comparison.other)
    sentences = [wording.describe_contrast(data.model.target, leading.summary, trailing.summary, is_ahead)]
    if replacement := _describe_replacement(leading.text.split(), trailing.text.split()):
        sentences.append(replacement)
    if comparison.decisive_submodel:
        sentences.append(f"They differ most in {CHECK_TOPICS[comparison.decisive_submodel]}.")
    reasons = [Reason.from_contribution(reason, is_comparison=True) for reason in comparison.reasons]
    return Contrast(other, " ".join(sentences), reasons, is_ahead)


def _describe_replacement(words: list[str], other_words: list[str]) -> str | None:
    """Return a sentence that quotes the difference, if the texts differ by one short partial replacement."""
    edits = [edit for edit in SequenceMatcher(None, words, other_words).get_opcodes() if edit[0] != "equal"]
    match edits:
        case [("replace", start, end, other_start, other_end)] if (
            len(words) > end - start <= MAX_QUOTED_WORDS
        ):
            phrase = " ".join(words[start:end]).rstrip(".")
            other_phrase = " ".join(other_words[other_start:other_end]).rstrip(".")
            return f'It has "{phrase}" for "{other_phrase}".'
    return None


def _build_weighted_sum_table(
    submodel: SubmodelExplanation, task: wording.TaskText, unit_name: str
) -> TextTable:
    assert submodel.bias is not None
    spec = _choose_logit_format(submodel)
    rows = [
        [name, f"{group.logit:{spec}}", f"{group.weight:.3f}", f"{group.weight * group.logit:{spec}}"]
        for name, group in submodel.groups.items()
    ]
    total = submodel.bias + sum(group.weight * group.logit for group in submodel.groups.values())
    rows += [["constant", "", "", f"{submodel.bias:{spec}}"], ["total", "", "", f"{total:{spec}}"]]
    title = f"Each theory adds its own {task.unit} times its weight. The total is the {unit_name}"
    if task.has_link:
        rows.append(["probability", "", "", f"{submodel.prediction:.3f}"])
        title += ", and the probability is 1 / (1 + exp(-total))"
    return TextTable(f"{title}.", ["Theory", task.unit.capitalize(), "Weight", "Adds"], rows)


def _build_soft_vote_table(submodel: SubmodelExplanation, task: wording.TaskText) -> TextTable:
    """Tabulate a weighted mean. Without a link function the predictions equal the logits and are omitted."""
    logit_spec = _choose_logit_format(submodel)
    spec = ".3f" if task.has_link else logit_spec
    weight_sum = sum(group.weight for group in submodel.groups.values())
    rows = []
    for name, group in submodel.groups.items():
        weight = group.weight / weight_sum
        outputs = [f"{group.logit:{logit_spec}}", f"{group.prediction:.3f}" if task.has_link else ""]
        rows.append([name, *outputs, f"{weight:.3f}", f"{weight * group.prediction:{spec}}"])
    rows.append(["total", "", "", "", f"{submodel.prediction:{spec}}"])
    title = (
        f"Each theory adds its own {task.prediction_name} times its weight, and the weights are scaled to a "
        f"sum of 1. The total is the {task.prediction_name}."
    )
    if task.has_link:
        title += " A theory's probability is 1 / (1 + exp(-logit))."
    header = ["Theory", task.unit.capitalize(), "Probability", "Weight", "Adds"]
    return TextTable(title, header, rows).select_columns(header)


def _choose_logit_format(submodel: SubmodelExplanation) -> str:
    """Use two decimals, or more if the largest logit would have fewer than two significant digits."""
    largest = max(abs(group.logit) for group in submodel.groups.values())
    return f"+z.{max(2, 1 - math.floor(math.log10(max(largest, 1e-9))))}f"


def _make_text(text: str, style: str = "") -> Text:
    return Text(replace_control_characters(text), style)


def _format_prediction_lines(explanation: Explanation) -> Iterator[RenderableType]:
    if explanation.context:
        yield _make_text(f"After: {explanation.context}", "dim")
    text = _make_text(explanation.text)
    if turn := explanation.highlighted_turn:
        text.stylize("bold underline", turn.start, turn.end)
    yield text
    yield _make_text(explanation.summary, "bold")
    factors = ", ".join(f"{name} {check.prediction:.2f}" for name, check in explanation.checks.items())
    yield _make_text(explanation.annotate_details(f" ({factors})"))
    if explanation.caution:
        yield explanation.caution


def _format_reason_lines(
    explanation: Explanation, reasons: Sequence[Reason], show_details: bool
) -> Iterator[RenderableType]:
    for number, reason in enumerate(reasons, start=1):
        words = " and ".join(f'"{word.word}"' for word in reason.words)
        yield _make_text(f"{number}. {reason.sentence}" + (f" See {words}." if words else ""))
        source = reason.source
        if show_details:
            amount = f"{reason.logit:+.2f}" + (" more than for the other text" if explanation.against else "")
            source += (
                f" It adds {amount} to the {explanation.unit_names[reason.check]}, most by {reason.term}."
            )
        yield Padding(_make_text(source, "dim"), (0, 0, 0, 3), expand=False)


def _plot_reason(
    model: DetectorModel, explanation: Explanation, reason: Reason
) -> dict[str, svg_plots.SvgCanvas]:
    """Plot the feature function and the series of the proxy of `reason`, for the text of `explanation`."""
    proxies = model.feature_groups[reason.theory]
    index = [proxy.name for proxy in proxies].index(reason.term)
    proxy = proxies[index]
    function = model.submodels[reason.check].weighted_ebms[reason.theory].get_feature_function(index)
    value: Any = explanation.checks[reason.check].groups[reason.theory].contributions[index].value
    series = explanation.series[proxy.series]
    token_indices = locate_tokens(proxy.calculator, series, explanation.tokens)
    name = f"{reason.theory} {reason.term}"
    return {
        name: svg_plots.plot_feature_function(proxy, function, value, explanation.unit_names[reason.check]),
        f"{name} series": svg_plots.plot_series(proxy.series, explanation.tokens, series, token_indices),
    }


def _plot_submodel_terms(
    model: DetectorModel, explanation: Explanation
) -> Iterator[tuple[str, svg_plots.SvgCanvas]]:
    """Yield a bar plot for each of several checks, or for each theory of a single one, as in the paper."""
    labels = {
        proxy.name: f"{number}: {proxy.similar_to.removeprefix('texts with ')}"
        for number, proxy in enumerate(model.extra_groups.get(DISCOVERED_GROUP, []), start=1)
    }
    unit = explanation.task.unit
    if len(explanation.checks) == 1:
        [submodel] = explanation.checks.values()
        axis_label = f"theory's own {unit}, before its weight"
        for name, group in submodel.groups.items():
            logits = {labels.get(term.term, term.term): term.logit for term in group.contributions}
            yield name, svg_plots.plot_contributions(name, group.intercept, logits, unit, axis_label)
        return
    for name, submodel in explanation.checks.items():
        logits = defaultdict(float)
        for group in submodel.groups.values():
            for term in group.contributions:
                logits[labels.get(term.term, term.term)] += group.weight * term.logit
        axis_label = explanation.unit_names[name]
        yield name, svg_plots.plot_contributions(name, submodel.base_logit, logits, unit, axis_label)
