"""The pairwise target, for contests between two texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, override

import numpy as np

from thinc_humor.metrics import scores
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.base import (
    MIN_SPLIT_SIZES,
    ErrorKind,
    OutputFields,
    PredictionSummary,
    Target,
    subtract_partners,
)

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class PairwiseTarget(Target):
    """Predicts which of two texts wins, by the Bradley-Terry model.

    Each text gets a score, and the difference of two scores is the logit of a win. No model sees the order of
    the texts, so swapping them swaps the prediction.
    """

    key = "Winner"
    task_name = "winners of pairs"
    metrics: ClassVar = {"pair_accuracy": scores.PAIR_ACCURACY, "log_loss": scores.LOG_LOSS}
    primary_metric = "pair_accuracy"
    secondary_metrics = report_metrics = ("log_loss",)
    sweep_metric = "log_loss"
    chance_metric = "pair_accuracy_p"
    trivial_baseline = "length"
    decision_column = "wins"
    is_pairwise = True

    @property
    @override
    def subtask_names(self) -> list[str]:
        return ["score"]

    @override
    def validate_labels(self, table: pd.DataFrame, splits: Sequence[str]) -> pd.DataFrame:
        """Validate the pairs of `table`, and drop each row whose partner is missing."""
        if "pair" not in table or table["pair"].isna().any():
            raise InputError("To learn winners, every text needs the key of its pair.")
        table = table[table.groupby("pair")["label"].transform("size") > 1].reset_index(drop=True)
        pairs = table.groupby("pair").agg(labels=("label", sorted), split_count=("split", "nunique"))
        for key in pairs.index[~pairs["labels"].map([0, 1].__eq__) | (pairs["split_count"] > 1)][:1]:
            raise InputError(f"The pair {key} must be one winner (1) and one loser (0), in the same split.")
        for split in splits:
            if (pair_count := (table["split"] == split).sum() // 2) < MIN_SPLIT_SIZES[split]:
                raise InputError(
                    f"The {split} split has {pair_count} pairs with a winner, and needs "
                    f"{MIN_SPLIT_SIZES[split]}. Add pairs, or raise any dataset.limit."
                )
        return table.astype({"label": int})

    @override
    def decide(self, predictions: Array, threshold: float) -> Array:
        """Convert win probabilities to labels. In a tie, neither text wins."""
        return (predictions > 0.5).astype(int)

    @override
    def build_columns(self, rows: pd.DataFrame, model: str, predictions: Array, threshold: float) -> Arrays:
        win_probabilities = compute_win_probability(subtract_partners(self, predictions, rows))
        return super().build_columns(rows, model, win_probabilities, threshold)

    @override
    def compute_agreements(self, rows: pd.DataFrame, model: str) -> Array:
        margins = np.asarray((rows[model] - 0.5) * (2 * rows["label"] - 1))
        return np.asarray(2 * scores.score_pairs(margins) - 1)

    @override
    def find_errors(self, rows: pd.DataFrame) -> dict[ErrorKind, pd.DataFrame]:
        return {"wrong_winner": rows.query("label == 1 and ensemble < 0.5").sort_values("ensemble")}

    @override
    def summarize_prediction(self, prediction: Any, threshold: float) -> PredictionSummary:
        score, direction = float(prediction), 1 if prediction >= 0 else -1
        return PredictionSummary({"predicted_score": score}, "predicted_score", score, direction=direction)


def compare_scores(target: Target, first_score: Any, second_score: Any) -> OutputFields:
    """Return the winner of two scored texts and the first text's win probability, for a pairwise `target`."""
    if not target.is_pairwise:
        raise InputError("Only a detector of winners, trained with dataset.winner, picks one of two texts.")
    margin = first_score - second_score
    winner = "first" if margin > 0 else "second" if margin < 0 else "tie"
    return {"probability": float(compute_win_probability(margin)), "predicted_winner": winner}


def compute_win_probability(margin: Any) -> Array:
    """Apply the logistic function to the score difference `margin`. Opposite margins sum to exactly 1."""
    leader_probability = (1 + np.tanh(np.abs(margin) / 2)) / 2
    return np.asarray(np.where(margin >= 0, leader_probability, 1 - leader_probability))
