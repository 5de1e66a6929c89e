"""The regression target, for ratings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, override

import numpy as np

from thinc_humor.metrics import scores
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.base import MIN_SPLIT_SIZES, ErrorKind, PredictionSummary, Target

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class RegressionTarget(Target):
    """Predicts a text's rating. No fit depends on the unit or the origin of the rating scale.

    The threshold is the mean held-out prediction, which separates high ratings from low ones.

    Attributes
    ----------
    minimum, maximum : float, optional
        The range of the training ratings, to which predictions are clipped. Set by `fit`.
    """

    minimum: float | None = None
    maximum: float | None = None

    key = "Rating"
    stored_field_names: ClassVar = {"minimum": "lowest", "maximum": "highest"}
    task_name = "ratings"
    metrics: ClassVar = {"rmse": scores.RMSE, "spearman": scores.SPEARMAN, "mean_error": scores.MEAN_ERROR}
    primary_metric = sweep_metric = "rmse"
    secondary_metrics = ("spearman",)
    report_metrics = ("spearman", "mean_error")
    chance_metric = "spearman_p"
    trivial_baseline = "mean"
    decision_column = "predicted_rating"
    is_regression = True

    @property
    @override
    def subtask_names(self) -> list[str]:
        return ["rating"]

    @override
    def validate_labels(self, table: pd.DataFrame, splits: Sequence[str]) -> pd.DataFrame:
        import pandas as pd

        ratings = pd.to_numeric(table["label"], errors="coerce").astype(float)
        for text_id, label in table.loc[~np.isfinite(ratings), ["id", "label"]].to_numpy()[:1]:
            raise InputError(
                f"The text with the id {text_id} has the rating {label!r}, which is not a number."
            )
        for split in splits:
            split_ratings = ratings[table["split"] == split]
            if len(split_ratings) < MIN_SPLIT_SIZES[split]:
                raise InputError(
                    f"The {split} split has {len(split_ratings)} rated texts, and needs "
                    f"{MIN_SPLIT_SIZES[split]}. Add texts, or raise any dataset.limit."
                )
            if split == "train" and split_ratings.nunique() == 1:
                rating = split_ratings.iloc[0]
                raise InputError(f"Every train text is rated {rating:g}, so there is nothing to learn.")
        return table.assign(label=ratings)

    @override
    def fit(self, labels: Array) -> Self:
        return replace(self, minimum=float(labels.min()), maximum=float(labels.max()))

    @override
    def compute_loss(self, labels: Array, logits: Array) -> tuple[Array, Array]:
        """Compute the log loss of a normal distribution that has the variance of `labels`."""
        gradients = (logits - labels) / (labels.var() or 1)
        return gradients * (logits - labels) / 2, gradients

    @override
    def choose_threshold(self, labels: Array, predictions: Array, weights: Array) -> float:
        return float(predictions.mean())

    @override
    def decide(self, predictions: Array, threshold: float) -> Array:
        return np.asarray(np.clip(predictions, self.minimum, self.maximum))

    @override
    def build_columns(self, rows: pd.DataFrame, model: str, predictions: Array, threshold: float) -> Arrays:
        return super().build_columns(rows, model, self.decide(predictions, threshold), threshold)

    @override
    def find_errors(self, rows: pd.DataFrame) -> dict[ErrorKind, pd.DataFrame]:
        rows = rows.assign(error=rows["ensemble"] - rows["label"]).sort_values("error")
        return {"too_low": rows[rows["error"] < 0], "too_high": rows[rows["error"] > 0][::-1]}

    @override
    def summarize_prediction(self, prediction: Any, threshold: float) -> PredictionSummary:
        return PredictionSummary(
            fields={self.decision_column: float(self.decide(prediction, threshold))},
            primary_field=self.decision_column,
            strength=float(prediction),
            details={"average": threshold},
            direction=1 if prediction >= threshold else -1,
        )
