"""English descriptions of targets, predictions, series and proxies."""

import math
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from thinc_humor.detector.config import DISCOVERED_GROUP
from thinc_humor.detector.model import Caution, DetectorModel, PredictionResult, TextTooLong
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.reporting.formatting import format_name
from thinc_humor.runtime.files import read_yaml
from thinc_humor.targets.base import PredictionSummary, Target
from thinc_humor.targets.pairwise import compute_win_probability
from thinc_humor.targets.regression import RegressionTarget
from thinc_humor.tools.series import Alternative, SoundAlike

SERIES_GLOSSARY_PATH = Path(__file__).with_name("glossary.yaml")
LEVEL_SCOPES = {
    "average": "text",
    "total": "text",
    "final": "text",
    "setup_level": "opening",
    "punchline_level": "ending",
    "punchline_peak": "ending",
    "peak": "key word",
}
"""For each calculator that measures a series' level, the part of the text in which it does."""
CHANGE_SCOPES = {"punchline_shift": "ending", "final_step": "last word"}
"""For each calculator that measures a change in a series, the part of the text that causes the change."""
EXCLUSION_TEXTS = {
    "no_label": "rows without a label",
    "no_rating": "rows without a rating",
    "tie": "pairs without a winner",
    "duplicate": "rows of texts or pairs that overlap a later split",
}
"""A plural noun phrase for each reason why a dataset's rows are excluded."""


@dataclass(frozen=True)
class TaskText:
    """The phrases for one kind of target.

    Attributes
    ----------
    question : str
        The heading of the served page.
    subject : str
        What a theory explains, such as "these jokes".
    positives : str
        The texts that a theory's predictions should fit, such as "jokes".
    positive, negative : str
        One such text, and the text that it is compared with.
    prediction_name : str
        What an additive model predicts. It is also that value's key in an explanation's JSON.
    unit : str
        What an additive model's terms sum to.
    unit_description : str
        A sentence on how to interpret `unit`.
    task_description : str
        A sentence for a paper's methods section.
    minimum_sample : str
        A template for the smallest testable sample, with the fields `per_class` and `total`.
    """

    question: str
    subject: str
    positives: str
    positive: str
    negative: str
    prediction_name: str
    unit: str
    unit_description: str
    task_description: str
    minimum_sample: str

    @property
    def has_link(self) -> bool:
        """Whether a logistic link function converts the sum of the terms into the prediction."""
        return self.prediction_name != self.unit


BINARY_TEXT = TaskText(
    question="Is it a joke, and why?",
    subject="these jokes",
    positives="jokes",
    positive="a joke",
    negative="another text",
    prediction_name="probability",
    unit="logit",
    unit_description="The logit is the logarithm of the odds of a joke, so +0.7 doubles the odds and "
    "\u22120.7 halves them.",
    task_description="The task was to tell jokes from other texts.",
    minimum_sample="{per_class} jokes and {per_class} other texts",
)
MULTICLASS_TEXT = TaskText(
    question="Of which kind is it, and why?",
    subject="these classes",
    positives="the texts of the class",
    positive="a text of the class",
    negative="one of another class",
    prediction_name="probability",
    unit="logit",
    unit_description="The logit is the logarithm of the odds of the class against the rest, so +0.7 doubles "
    "the odds and \u22120.7 halves them.",
    task_description="The task was to name each text's class, and each class was modelled against the rest.",
    minimum_sample="{per_class} texts of a class and {per_class} others",
)
REGRESSION_TEXT = TaskText(
    question="How would it be rated, and why?",
    subject="these ratings",
    positives="the higher-rated texts",
    positive="a higher-rated text",
    negative="a lower-rated one",
    prediction_name="rating",
    unit="rating",
    unit_description="It is in the points of the ratings' own scale.",
    task_description="The task was to predict each text's rating. In the AUROC, each pair of texts counted "
    "by the gap between their ratings' ranks.",
    minimum_sample="{total} texts, {per_class} of them with another rating than the commonest",
)
PAIRWISE_TEXT = TaskText(
    question="Which text wins, and why?",
    subject="the winners",
    positives="the winners",
    positive="a winner",
    negative="its loser",
    prediction_name="score",
    unit="score",
    unit_description="A text whose score is 0.7 above another's has odds of two to one to beat it.",
    task_description="The task was to pick the winner of each pair, from the difference of its two texts' "
    "scores.",
    minimum_sample="{per_class} pairs",
)


@dataclass(frozen=True)
class SeriesText:
    """The phrases for one series.

    Attributes
    ----------
    meaning : str
        What the series measures.
    more, less : str
        The comparatives for a higher and a lower value, such as "angrier" and "less angry".
    scope : str
        The part of the text that the series covers.
    """

    meaning: str
    more: str
    less: str
    scope: str = "text"


def get_task_text(target: Target | type[Target]) -> TaskText:
    """Return the phrases for `target`, which is an instance or a class."""
    if target.is_regression:
        return REGRESSION_TEXT
    if target.is_pairwise:
        return PAIRWISE_TEXT
    return MULTICLASS_TEXT if target.is_multiclass else BINARY_TEXT


def get_unit_name(model: DetectorModel, submodel_name: str) -> str:
    """Name the quantity that the weighted terms of a sub-model add to, such as "logit of twist".

    Sentences, tables and figure axes all use this name. In a soft vote the weights apply after the link
    function, so a term adds to its theory's output and not to the ensemble's.
    """
    prefix = "theory's own " if model.submodels[submodel_name].ensemble.is_soft_vote else ""
    suffix = f" of {submodel_name}" if len(model.submodels) > 1 else ""
    return f"{prefix}{get_task_text(model.target).unit}{suffix}"


def format_label(target: Target, label: Any) -> str:
    """Return the numeric `label` of `target` as a phrase, such as "not a joke" or "rated 3.5"."""
    if target.is_regression:
        return f"rated {label:.4g}"
    if target.is_multiclass:
        return target.class_names[int(label)]
    if target.is_pairwise:
        return "winner" if label else "loser"
    return "joke" if label else "not a joke"


def describe_prediction(target: Target, prediction: Any, summary: PredictionSummary) -> tuple[str, str]:
    """Return a headline for `prediction` without a final period, and sentences with its numbers."""
    side = "above" if summary.direction > 0 else "below"
    if isinstance(target, RegressionTarget):
        rating = summary.fields[target.decision_column]
        details = (
            f"The average is {_format_rating(target, summary.details['average'])}, and the training texts "
            f"were rated from {target.minimum:g} to {target.maximum:g}."
        )
        if rating != prediction:
            details += f" Its terms add up to {_format_rating(target, prediction)}, beyond the scale."
        return f"A rating of {_format_rating(target, rating)}, {side} the average", details
    if target.is_pairwise:
        details = (
            f"It would beat an average text with a probability of {compute_win_probability(prediction):.2f}."
        )
        return f"A score of {prediction:+.2f}, {side} the average of 0", details
    if target.is_multiclass:
        chosen = summary.subtask_index
        runner_up = next(index for index in np.argsort(-prediction, kind="stable") if index != chosen)
        details = (
            f"The probability of that class is {prediction[chosen]:.2f}. "
            f'"{target.class_names[runner_up]}" has {prediction[runner_up]:.2f}'
        )
        if prediction[runner_up] > prediction[chosen]:
            details += ", but it is a larger class, and so needs more"
        return f'Of the class "{target.class_names[chosen]}"', f"{details}."
    decision = "a joke" if summary.direction > 0 else "not a joke"
    headline = f"Unsure, but rather {decision}" if summary.details["is_unsure"] else decision.capitalize()
    threshold = summary.details["threshold"]
    return headline, f"The probability of a joke is {prediction:.2f}. The threshold is {threshold:.2f}."


def describe_contrast(
    target: Target, leading: PredictionSummary, trailing: PredictionSummary, is_second_ahead: bool
) -> str:
    """Return a sentence that compares the predictions for two texts, of which `leading` is the higher."""
    leading_name, trailing_name = ("second", "first") if is_second_ahead else ("first", "second")
    if isinstance(target, RegressionTarget):
        ratings = (
            _format_rating(target, side.fields[target.decision_column]) for side in (leading, trailing)
        )
        return f"The {leading_name} text is rated higher: {' against '.join(ratings)}."
    if target.is_pairwise:
        probability = compute_win_probability(leading.strength - trailing.strength)
        return f"The {leading_name} text wins, with a probability of {probability:.2f}."
    if target.is_multiclass:
        leading_class, trailing_class = (
            target.class_names[side.subtask_index] for side in (leading, trailing)
        )
        if leading_class == trailing_class:
            return f'Both texts are of the class "{leading_class}", but the {leading_name} more clearly.'
        return (
            f'The {leading_name} text is of the class "{leading_class}", '
            f'and the {trailing_name} of "{trailing_class}".'
        )
    if leading.direction != trailing.direction:
        return f"The {leading_name} text is the joke, and the {trailing_name} is not."
    agreement = "Both texts are jokes" if leading.direction > 0 else "Neither text is a joke"
    return f"{agreement}, but the {leading_name} is likelier to be one."


def format_caution(caution: Caution | None) -> str | None:
    """Return the sentences that say why a prediction is less reliable, or None if `caution` is None."""
    if isinstance(caution, TextTooLong):
        return (
            f"The text has {caution.word_count:,} words, and the longest training text had "
            f"{caution.max_word_count:,}. All of it was read, but the answer is an extrapolation."
        )
    if caution is None:
        return None
    return "The text was read after its context, but the detector learned from texts without one."


def format_note(result: PredictionResult) -> str | None:
    """Return the error of `result`, or else its caution, or None if it has neither."""
    return result.error or format_caution(result.caution)


def serialize_prediction(result: PredictionResult) -> dict[str, Any]:
    """Return the output fields of `result` and its `note`, as the API and the MLflow model give them."""
    return result.fields | {"note": format_note(result)}


def get_series_text(series: str) -> SeriesText:
    """Return the glossary's phrases for `series`, or phrases built from its name if it has no entry."""
    name = format_name(series)
    default_entry = (name.capitalize(), f"higher in {name}", f"lower in {name}")
    return SeriesText(*_load_glossary().get(series, default_entry))


def get_comparative(proxy: Proxy, sign: int) -> str:
    """Return the adjective for a larger (`sign` 1) or a smaller (`sign` -1) value of `proxy`."""
    if re.search("location|timing|index_mass", proxy.calculator.function):
        return "later" if sign > 0 else "earlier"
    return "higher" if sign > 0 else "lower"


def describe_proxy_value(
    proxy: Proxy, value: float, reference_value: float, is_comparison: bool = False
) -> str:
    """Return a sentence on how a text's `value` of `proxy` differs from `reference_value`.

    The reference is another text's value if `is_comparison`, and otherwise the training median.
    """
    reference = "the other text" if is_comparison else "most texts"
    is_higher = value > reference_value
    if proxy.similar_to:
        return f"More than {reference}, it is {'like' if is_higher else 'unlike'} {proxy.similar_to}."
    phrases = get_series_text(proxy.series)
    quality, opposite = (phrases.more, phrases.less) if is_higher else (phrases.less, phrases.more)
    if scope := CHANGE_SCOPES.get(proxy.calculator.function):
        if value * (value - reference_value) > 0:
            return f"The {scope} makes the text {quality}."
        return f"The {scope} does little to make the text {opposite}."
    if scope := "last word" if proxy.is_last_word else LEVEL_SCOPES.get(proxy.calculator.function):
        scope = phrases.scope if scope == "text" else scope
        return f"The {scope} is {quality} than {'' if scope == 'text' else 'in '}{reference}."
    comparative = get_comparative(proxy, 1 if is_higher else -1)
    return f"{proxy.meaning[0].upper()}{proxy.meaning[1:]} is {comparative} than in {reference}."


def describe_alternative(alternative: Alternative) -> str:
    """Return a predicate that gives a word's second reading, such as `sounds like "dear"`."""
    if isinstance(alternative, SoundAlike):
        return f'sounds like "{alternative.word}"'
    senses = (
        f'about "{sense.name}"' + (f' (see "{sense.evidence}")' if sense.evidence else "")
        for sense in (alternative.first, alternative.second)
    )
    return f"can be {' or '.join(senses)}"


def attribute_claim(group: str, claim: str) -> str:
    """Prefix `claim` with the name of its theory. The group of discovered features gets no prefix."""
    return claim if group == DISCOVERED_GROUP else f"{format_name(group).capitalize()} says: {claim}"


def _format_rating(target: RegressionTarget, rating: float) -> str:
    """Format `rating` with a precision of at least 1% of the range of the training ratings."""
    assert target.maximum is not None and target.minimum is not None
    decimal_count = max(0, 2 - math.floor(math.log10(target.maximum - target.minimum)))
    return f"{rating:,.{decimal_count}f}"


@cache
def _load_glossary() -> dict[str, list[str]]:
    return dict(read_yaml(SERIES_GLOSSARY_PATH))
