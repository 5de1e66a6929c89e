"""Binary and multiclass targets."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, override

import numpy as np

from thinc_humor.metrics import scores
from thinc_humor.metrics.scores import PROBABILITY_EPSILON
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.base import (
    MIN_SPLIT_SIZES,
    VOICE,
    ErrorKind,
    PredictionSummary,
    Target,
    compute_sigmoid,
    get_decision_column,
)

if TYPE_CHECKING:
    import pandas as pd

UNSURE_ODDS_RATIO = 1.5
"""A binary prediction is unsure if its odds are within this factor of the threshold's odds."""
MAX_LISTED_CLASSES = 5
"""The maximum number of classes that an error message lists."""
PRIOR_EXPONENTS = (0.0, 0.25, 0.5, 0.75, 1.0)
"""The candidate thresholds of a multiclass target."""


@dataclass
class BinaryTarget(Target):
    """Predicts whether a text is a joke (label 1) or not (label 0).

    Attributes
    ----------
    positive_name : str
        The plural noun for texts of label 1 in error messages.
    advice : str
        A sentence that is appended to the error message for data with only one class.
    """

    positive_name: str = field(default="jokes", compare=False)
    advice: str = field(default="", compare=False)

    key = "TwoClasses"
    task_name = "two classes"
    metrics: ClassVar = {
        "f1": scores.F1,
        "precision": scores.PRECISION,
        "recall": scores.RECALL,
        "accuracy": scores.ACCURACY,
        "macro_f1": scores.MACRO_F1,
        "average_precision": scores.AVERAGE_PRECISION,
        "auroc": scores.AUROC,
        "calibration_error": scores.CALIBRATION_ERROR,
        "log_loss": scores.LOG_LOSS,
    }
    primary_metric = "f1"
    secondary_metrics = ("log_loss", "auroc")
    report_metrics = ("auroc", "calibration_error")
    sweep_metric = "average_precision"
    chance_metric = "auroc_p"
    trivial_baseline = "always_joke"
    decision_column = "is_joke"
    has_threshold = True

    @property
    @override
    def subtask_names(self) -> list[str]:
        return [VOICE]

    @override
    def validate_labels(self, table: pd.DataFrame, splits: Sequence[str]) -> pd.DataFrame:
        for label in table["label"][~table["label"].isin([0, 1, True, False])].head(1):
            raise InputError(
                f"A binary label must be 1 or True for a joke and 0 or False otherwise, not {label!r}. "
                "In a run, set dataset.classes=[NOT_A_JOKE,JOKE]."
            )
        table = table.astype({"label": int})
        if table["label"].nunique() == 1:
            quantifier = "All" if table["label"].any() else "None of the"
            raise InputError(
                f"{quantifier} {len(table):,} texts are {self.positive_name}. "
                f"Training needs both classes. {self.advice}".strip()
            )
        for split in splits:
            negative_count, positive_count = np.bincount(table["label"][table["split"] == split], minlength=2)
            if min(negative_count, positive_count) < MIN_SPLIT_SIZES[split]:
                raise InputError(
                    f"The {split} split has {positive_count} {self.positive_name} and {negative_count} other "
                    f"texts, and needs {MIN_SPLIT_SIZES[split]} of each. "
                    "Add texts, or raise any dataset.limit."
                )
        return table

    @override
    def apply_link(self, logits: Array) -> Array:
        return compute_sigmoid(logits)

    @override
    def choose_threshold(self, labels: Array, predictions: Array, weights: Array) -> float:
        """Maximize the expected F1 under calibrated probabilities. The observed F1 is too noisy."""
        negated_levels, level_indices = np.unique(-predictions, return_inverse=True)
        probabilities = self._calibrate_probabilities(labels, predictions, weights)
        predicted_positives = np.bincount(level_indices, weights).cumsum()
        true_positives = np.bincount(level_indices, weights * probabilities).cumsum()
        best_index = int(np.argmax(2 * true_positives / (predicted_positives + true_positives[-1])))
        if best_index == len(negated_levels) - 1:  # Every text is positive, so unseen lower scores are too.
            return 0.0
        return float(-negated_levels[best_index : best_index + 2].mean())

    @override
    def decide(self, predictions: Array, threshold: float) -> Array:
        return (predictions >= threshold).astype(int)

    @override
    def find_errors(self, rows: pd.DataFrame) -> dict[ErrorKind, pd.DataFrame]:
        errors = rows[rows["label"] != rows[get_decision_column(self, "ensemble")]].sort_values("ensemble")
        return {
            "false_negative": errors[errors["label"] == 1],
            "false_positive": errors[errors["label"] == 0][::-1],
        }

    @override
    def summarize_prediction(self, prediction: Any, threshold: float) -> PredictionSummary:
        is_joke = bool(prediction >= threshold)
        probability = float(prediction)
        lower_odds, higher_odds = sorted([probability * (1 - threshold), threshold * (1 - probability)])
        is_unsure = bool(higher_odds < UNSURE_ODDS_RATIO * lower_odds)
        return PredictionSummary(
            fields={"probability": probability, "is_joke": is_joke},
            primary_field="probability",
            strength=probability,
            details={"threshold": threshold, "is_unsure": is_unsure},
            direction=1 if is_joke else -1,
            closeness=probability / max(threshold, probability, PROBABILITY_EPSILON),
            shows_trigger_word=is_joke or is_unsure,  # For a clear negative, it would only confuse.
        )

    def _calibrate_probabilities(self, labels: Array, probabilities: Array, weights: Array) -> Array:
        """Apply Platt scaling to `probabilities`, with an L2 penalty of 1 and a non-negative slope."""
        from scipy.optimize import minimize

        clipped = probabilities.clip(PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON)
        logits = np.log(clipped / (1 - clipped))
        logits = (logits - logits.mean()) / max(logits.std(), PROBABILITY_EPSILON)
        weights = weights / weights.mean()

        def compute_objective(parameters: Array) -> tuple[Array, list[Array]]:
            bias, slope = parameters
            losses, gradients = self.compute_loss(labels, bias + slope * logits)
            return weights @ losses + slope**2 / 2, [
                weights @ gradients,
                weights * gradients @ logits + slope,
            ]

        bias, slope = minimize(compute_objective, np.zeros(2), jac=True, bounds=[(None, None), (0, None)]).x
        return compute_sigmoid(bias + slope * logits)


class OneVsRestTarget(BinaryTarget):
    """The subtask of a multiclass target that separates one class from all others."""

    key = "AgainstRest"
    is_one_vs_rest = True


@dataclass
class MulticlassTarget(Target):
    """Predicts a text's class, with one additive model per class and one prediction column per class.

    The threshold is an exponent t, and the decision is the class with the largest probability / prior**t.

    Attributes
    ----------
    class_names : list of str
        A label is an index into this list.
    class_priors : list of float
        Each class's fraction of the training texts. Set by `fit`.
    """

    class_names: list[str] = field()
    class_priors: list[float] = field(default_factory=list)

    key = "SeveralClasses"
    stored_field_names: ClassVar = {"class_names": "names", "class_priors": "shares"}
    task_name = "several classes"
    metrics: ClassVar = {
        "macro_f1": scores.MACRO_F1,
        "accuracy": scores.ACCURACY,
        "log_loss": scores.LOG_LOSS,
    }
    primary_metric = "macro_f1"
    secondary_metrics = report_metrics = ("log_loss", "accuracy")
    sweep_metric = "log_loss"
    chance_metric = "accuracy_p"
    trivial_baseline = "majority"
    decision_column = "predicted_class"
    is_directed = False
    is_multiclass = True

    @property
    @override
    def subtask_names(self) -> list[str]:
        return self.class_names

    @property
    @override
    def subtask_target(self) -> Target:
        return OneVsRestTarget()

    @override
    def validate_labels(self, table: pd.DataFrame, splits: Sequence[str]) -> pd.DataFrame:
        for split in splits:
            minimum = MIN_SPLIT_SIZES[split]
            counts = np.bincount(table["label"][table["split"] == split], minlength=len(self.class_names))
            rare_classes = [
                f"'{self.class_names[i]}' ({counts[i]})" for i in np.flatnonzero(counts < minimum)
            ]
            if rare_classes:
                omitted_count = len(rare_classes) - MAX_LISTED_CLASSES
                suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
                raise InputError(
                    f"The {split} split needs {minimum} texts of each class, and has too few of "
                    f"{', '.join(rare_classes[:MAX_LISTED_CLASSES])}{suffix}. Add texts, merge classes, "
                    "leave one out with dataset.ignore=[NAME], or raise any dataset.limit."
                )
        return table

    @override
    def fit(self, labels: Array) -> Self:
        return replace(self, class_priors=(np.bincount(labels) / len(labels)).tolist())

    @override
    def choose_threshold(self, labels: Array, predictions: Array, weights: Array) -> float:
        """Maximize the macro F1. It weights all classes equally, but a rare class is seldom the likeliest."""
        return max(
            PRIOR_EXPONENTS, key=lambda power: scores.MACRO_F1(labels, self.decide(predictions, power))
        )

    @override
    def decide(self, predictions: Array, threshold: float) -> Array:
        return np.asarray((predictions / np.power(self.class_priors, threshold)).argmax(axis=-1))

    @override
    def build_columns(self, rows: pd.DataFrame, model: str, predictions: Array, threshold: float) -> Arrays:
        """Add a MODEL:CLASS column per class. The column `model` has the predicted class's probability."""
        decisions = self.decide(predictions, threshold)
        return {
            model: predictions[np.arange(len(predictions)), decisions],
            get_decision_column(self, model): decisions,
            **{f"{model}:{name}": predictions[:, label] for label, name in enumerate(self.class_names)},
        }

    @override
    def compute_agreements(self, rows: pd.DataFrame, model: str) -> Array:
        """Measure agreement against random guesses that name each class as often as `model` does."""
        one_hot = np.eye(len(self.class_names))
        actual, predicted = one_hot[rows["label"]], one_hot[rows[get_decision_column(self, model)]]
        return np.asarray(((actual - actual.mean(axis=0)) * (predicted - predicted.mean(axis=0))).sum(axis=1))

    @override
    def find_errors(self, rows: pd.DataFrame) -> dict[ErrorKind, pd.DataFrame]:
        errors = rows[rows["label"] != rows[get_decision_column(self, "ensemble")]]
        return {"wrong_class": errors.sort_values("ensemble", ascending=False)}

    @override
    def summarize_prediction(self, prediction: Any, threshold: float) -> PredictionSummary:
        label = int(self.decide(prediction, threshold))
        class_name, probability = self.class_names[label], float(prediction[label])
        fields = {self.decision_column: class_name, "probability": probability}
        for name, class_probability in zip(self.class_names, prediction, strict=True):
            fields[f"probability:{name}"] = float(class_probability)
        return PredictionSummary(fields, f"probability:{class_name}", probability, subtask_index=label)
