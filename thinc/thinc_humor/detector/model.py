"""A trained detector and inference with it. This module imports neither scikit-learn nor pandas."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np

from thinc_humor.datasets.texts import get_text_error, normalize_text, prepend_context
from thinc_humor.detector.config import DetectorConfig
from thinc_humor.detector.ebm import EBM
from thinc_humor.detector.ensemble import EnsembleWeights
from thinc_humor.detector.trigger_words import TriggerWordModel
from thinc_humor.proxies.proxy import Proxy, compute_proxy_features
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import NullCache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.parallel import split_into_chunks
from thinc_humor.targets.base import OutputFields, Target, combine_subtask_predictions
from thinc_humor.targets.pairwise import compare_scores
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.language import get_language_error
from thinc_humor.tools.series import SeriesBatch
from thinc_humor.tools.tool import Tool, compute_tool_digest, is_english_only

MIN_WORD_COUNT = 3
"""The series of a shorter text have no shape, so its prediction would be the training data's base rate."""
MODEL_LOCK = RLock()
"""Serializes the loading of the tools' models, and the use of tools that are not thread-safe."""


@dataclass(frozen=True)
class TextTooLong:
    """A caution: the text has `word_count` words, and the longest training text had `max_word_count`."""

    word_count: int
    max_word_count: int


@dataclass(frozen=True)
class UnexpectedContext:
    """A caution: the text has a context, and no training text had one."""


type Caution = TextTooLong | UnexpectedContext


@dataclass
class Submodel:
    """One additive model of a detector: `voice`, `twist` or `fit`, or a subtask such as one class.

    Attributes
    ----------
    ebms : dict of EBM
        The EBM of each feature group.
    ensemble : EnsembleWeights
        The weights that combine the EBMs.
    """

    ebms: dict[str, EBM]
    ensemble: EnsembleWeights

    @cached_property
    def weighted_ebms(self) -> dict[str, EBM]:
        """The EBMs with their terms as figures and tables report them: multiplied by the group's weight."""
        return {name: ebm.scale_terms(self.ensemble.get_term_weight(name)) for name, ebm in self.ebms.items()}

    def compute_logits(self, features: Arrays) -> Arrays:
        """Return the unweighted logits of each feature group, from its matrix in `features`."""
        return {name: ebm.compute_logits(features[name]) for name, ebm in self.ebms.items()}

    def build_step_columns(self, group: str, feature_index: int) -> Arrays:
        """Return the columns of a table with a row for each bin of one feature function of `group`.

        The row without bounds is for missing values.
        """
        function = self.weighted_ebms[group].get_feature_function(feature_index)
        return {
            "from": np.r_[np.nan, -np.inf, function.cuts],
            "to": np.r_[np.nan, function.cuts, np.inf],
            "logit": function.logits,
            "lowest": function.min_logits,
            "highest": function.max_logits,
            "texts": function.text_counts.astype(int),
            "theory_logit": self.ebms[group].get_feature_function(feature_index).logits,
        }


@dataclass
class DetectorModel:
    """A trained detector.

    Predictions are dictionaries of arrays, with the key "ensemble" and a key for each feature group. A value
    is a probability, a rating or a score, or a row of class probabilities, depending on the target.

    Attributes
    ----------
    config : DetectorConfig
        The training configuration, with the fitted target.
    tools : dict of Tool
        The tools of `config`, extended to compute the series of `extra_groups` too.
    submodels : dict of Submodel
        One sub-model for each subtask of the target, then any others, whose probabilities are multiplied in.
    thresholds : dict of float
        The decision thresholds of "ensemble" and of each feature group.
    max_word_count : int
        The number of words in the longest training text.
    context_fraction : float
        The fraction of the training texts that had a context.
    trigger_model : TriggerWordModel
        The model that locates a joke's trigger word.
    extra_groups : dict of lists of Proxy
        The feature groups that a provider added to the theories during training.
    """

    config: DetectorConfig
    tools: dict[str, Tool]
    submodels: dict[str, Submodel]
    thresholds: dict[str, float]
    max_word_count: int
    context_fraction: float = 0.0
    trigger_model: TriggerWordModel = field(default_factory=TriggerWordModel)
    extra_groups: dict[str, list[Proxy]] = field(default_factory=dict)

    @property
    def target(self) -> Target:
        """What the detector predicts."""
        return self.config.target

    @property
    def theories(self) -> dict[str, list[Proxy]]:
        """The proxies of each theory."""
        return self.config.theories

    @property
    def feature_groups(self) -> dict[str, list[Proxy]]:
        """The proxies of each group that has an EBM and a weight: the theories, then `extra_groups`."""
        return self.theories | self.extra_groups

    @property
    def primary_submodel(self) -> Submodel:
        """The sub-model of the target's first subtask. Only a multiclass target has other subtasks."""
        return self.submodels[self.target.subtask_names[0]]

    @property
    def weights(self) -> dict[str, float]:
        """The ensemble weight of each feature group, averaged over the target's subtasks."""
        weights = [self.submodels[name].ensemble.weights for name in self.target.subtask_names]
        return {group: sum(row[group] for row in weights) / len(weights) for group in self.feature_groups}

    @property
    def threshold(self) -> float:
        """The decision threshold of the ensemble."""
        return self.thresholds["ensemble"]

    @cached_property
    def extra_group_tools(self) -> list[Tool]:
        """The tools that compute the series of `extra_groups`, restricted to those series."""
        series = {proxy.series for proxies in self.extra_groups.values() for proxy in proxies}
        return [tool.restrict_series(series) for tool in self.tools.values() if series & set(tool.series)]

    def compute_digest(self) -> str:
        """Return a digest of the parameters, thresholds and tools that is the same on every machine."""
        parameters = {
            name: [{group: ebm.arrays for group, ebm in submodel.ebms.items()}, submodel.ensemble.to_dict()]
            for name, submodel in self.submodels.items()
        }
        tool_digests = [compute_tool_digest(tool, is_portable=True) for tool in self.tools.values()]
        return compute_digest(parameters, self.thresholds, tool_digests)

    def get_text_error(self, text: object, context: object = "") -> str | None:
        """Return why `text` cannot be scored, as a phrase that follows "The text", or None if it can."""
        if error := get_input_error(text, self.tools.values(), context):
            return error
        if self.context_fraction == 1 and not normalize_text(str(context)):
            return "has no context, and every training text of the detector had one"
        return None

    def get_caution(self, text: str, context: str = "") -> Caution | None:
        """Return how `text` and `context` lie outside the training distribution, or None."""
        word_count = count_words(text)
        if word_count > self.max_word_count:
            return TextTooLong(word_count, self.max_word_count)
        if normalize_text(context) and not self.context_fraction:
            return UnexpectedContext()
        return None

    def predict(self, texts: Sequence[str], contexts: Sequence[str] = ()) -> Array:
        """Return the ensemble's prediction for each of `texts`, such as its probability of being a joke."""
        return self.predict_all(texts, contexts)["ensemble"]

    def predict_all(self, texts: Sequence[str], contexts: Sequence[str] = ()) -> Arrays:
        """Return the predictions of the ensemble and of each feature group for `texts`."""
        chunks = list(map(self.predict_features, iterate_feature_chunks(self, texts, contexts)))
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def predict_features(self, features: Arrays) -> Arrays:
        """Return the predictions for `features`, which has a matrix for each feature group."""
        logits = {name: submodel.compute_logits(features) for name, submodel in self.submodels.items()}
        return self.predict_logits(logits)

    def predict_logits(self, logits: Mapping[str, Arrays]) -> Arrays:
        """Return the predictions for `logits`, which are keyed by sub-model and then by feature group."""
        outputs = {
            name: submodel.ensemble.predict(self.target.subtask_target, logits[name])
            for name, submodel in self.submodels.items()
        }
        subtask_outputs = [outputs.pop(name) for name in self.target.subtask_names]
        predictions = {
            name: combine_subtask_predictions([output[name] for output in subtask_outputs])
            for name in subtask_outputs[0]
        }
        for output in outputs.values():
            predictions["ensemble"] = predictions["ensemble"] * output["ensemble"]
        return predictions

    def decide(self, predictions: Array, name: str = "ensemble") -> Array:
        """Convert `predictions` to labels, with the threshold of the ensemble or the feature group `name`."""
        return self.target.decide(predictions, self.thresholds[name])


@dataclass
class PredictionRequest:
    """One text in `texts`, or two for a pairwise detector to compare, with their `context`."""

    texts: Sequence[Any]
    context: Any = ""


@dataclass
class PredictionResult:
    """The response to a `PredictionRequest`.

    Attributes
    ----------
    fields : dict
        The output columns as JSON values. All are None if there is an `error`.
    error : str or None
        The error message, if a text cannot be scored.
    caution : Caution or None
        How a text lies outside the training distribution.
    """

    fields: OutputFields
    error: str | None = None
    caution: Caution | None = None


def predict_batch(
    model: DetectorModel, requests: Sequence[PredictionRequest], include_groups: bool = False
) -> list[PredictionResult]:
    """Return a result for each of `requests`. An invalid text fails only the request that contains it.

    With `include_groups`, the fields also have each feature group's prediction.
    """
    errors = [get_request_error(model, request) for request in requests]
    valid_requests = [request for request, error in zip(requests, errors, strict=True) if not error]
    inputs = dict.fromkeys((text, request.context) for request in valid_requests for text in request.texts)
    predictions = model.predict_all([text for text, _ in inputs], [context for _, context in inputs])
    row_indices = {key: index for index, key in enumerate(inputs)}
    text_counts = {len(request.texts) for request in requests}
    output_types = {count: get_output_types(model, count, include_groups) for count in text_counts}

    def build_result(request: PredictionRequest, error: str | None) -> PredictionResult:
        if error:
            return PredictionResult(dict.fromkeys(output_types[len(request.texts)]), error)
        rows = [row_indices[text, request.context] for text in request.texts]
        cautions = filter(None, (model.get_caution(text, request.context) for text in request.texts))
        fields = _build_output_fields(model, predictions, rows, include_groups)
        return PredictionResult(fields, caution=next(cautions, None))

    return list(map(build_result, requests, errors, strict=True))


def get_output_types(
    model: DetectorModel, text_count: int = 1, include_groups: bool = False
) -> dict[str, type]:
    """Return the name and type of each field that `predict_batch` gives a request of `text_count` texts."""
    logits = dict.fromkeys(model.submodels, dict.fromkeys(model.feature_groups, np.zeros(1)))
    fields = _build_output_fields(model, model.predict_logits(logits), [0] * text_count, include_groups)
    return {name: type(value) for name, value in fields.items()}


def get_request_error(model: DetectorModel, request: PredictionRequest) -> str | None:
    """Return the error message for the first text of `request` that `model` cannot score, or None."""
    for subject, text in zip(("The text", "The other text"), request.texts, strict=False):
        if error := model.get_text_error(text, request.context):
            return f"{subject} {error}."
    return None


def get_input_error(
    text: object, tools: Collection[Tool], context: object = "", min_word_count: int = MIN_WORD_COUNT
) -> str | None:
    """Return why `tools` cannot process `text` after `context`, as a phrase that follows "The text"."""
    if error := get_text_error(text, context):
        return error
    text = normalize_text(str(text))
    full_text = prepend_context(text, normalize_text(str(context)))
    with MODEL_LOCK:
        for tool in tools:
            if error := tool.get_text_error(full_text):
                return error if full_text == text else f"with its context {error}"
    # The tools come first, so that their models load while the language identifier loads in the background.
    if is_english_only(tools) and (error := get_language_error(text)):
        return error
    word_count = count_words(text)
    if word_count < min_word_count:
        return f"has {('no words', 'one word', 'two words')[word_count]}; the minimum is {min_word_count}"
    return None


def compute_text_features(
    source: DetectorConfig | DetectorModel, texts: Sequence[str], contexts: Sequence[str]
) -> tuple[SeriesBatch, Arrays]:
    """Return the series of `texts` and the matrix of each feature group of `source`. Nothing is cached."""
    tools = source.tools.values()
    texts = list(map(normalize_text, texts))
    contexts = list(map(normalize_text, contexts))
    with nullcontext() if all(tool.is_thread_safe for tool in tools) else MODEL_LOCK:
        batch = compute_series(tools, texts, NullCache(), contexts=contexts)
    return batch, compute_proxy_features(source.feature_groups, batch.series, NullCache())


def iterate_feature_chunks(
    source: DetectorConfig | DetectorModel, texts: Sequence[str], contexts: Sequence[str]
) -> Iterator[Arrays]:
    """Yield the features of `texts` in chunks, to bound the series' memory. No texts give one empty chunk."""
    if not len(texts):
        yield {name: np.empty((0, len(proxies))) for name, proxies in source.feature_groups.items()}
        return
    rows = zip(texts, contexts or [""] * len(texts), strict=True)
    for chunk in split_into_chunks(rows, lambda row: sum(map(len, row))):
        yield compute_text_features(source, [text for text, _ in chunk], [context for _, context in chunk])[1]


def count_words(text: str) -> int:
    """Count the whitespace-separated words of `text` that contain a letter."""
    return sum(any(map(str.isalpha, word)) for word in text.split())


def _build_output_fields(
    model: DetectorModel, predictions: Arrays, rows: list[int], include_groups: bool
) -> OutputFields:
    """Return the output fields for one row of `predictions`, or for the comparison of two `rows`."""

    def build_fields(name: str) -> tuple[OutputFields, str]:
        values = predictions[name][rows]
        if len(rows) > 1:
            return compare_scores(model.target, values[0], values[1]), "probability"
        summary = model.target.summarize_prediction(values[0], model.thresholds[name])
        return summary.fields, summary.primary_field

    fields, primary_field = build_fields("ensemble")
    if not include_groups:
        return fields
    if conflicts := fields.keys() & model.theories:
        raise InputError(f"The theory '{min(conflicts)}' has the name of a column of the output.")
    return fields | {group: build_fields(group)[0][primary_field] for group in model.feature_groups}
