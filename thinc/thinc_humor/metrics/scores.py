"""Evaluation metrics, vectorized over bootstrap resamples.

scikit-learn's metrics score one resample per call; benchmarks/speed measures the cost. In this module,
`counts` has the shape (resample_count, row_count) and holds how often each resample drew each row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from thinc_humor.runtime.arrays import Array

CALIBRATION_BIN_COUNT = 10
PROBABILITY_EPSILON = 1e-9
"""Probabilities are clipped to this distance from 0 and 1, so that their logarithms are finite."""


@dataclass(frozen=True)
class Metric:
    """An evaluation metric that can be bootstrapped.

    Attributes
    ----------
    title : str
        Name of the metric in table headers.
    compute_resampled : callable
        Takes `counts`, labels and predictions, and returns one value per row of `counts`.
    uses_decisions : bool
        Whether the metric scores predicted labels rather than probabilities or ratings.
    lower_is_better : bool
        Whether the metric is a loss.
    bounds : tuple of float
        Minimum and maximum value, to which confidence intervals are clipped.
    """

    title: str
    compute_resampled: Callable[[Array, Array, Array], Array]
    uses_decisions: bool = False
    lower_is_better: bool = False
    bounds: tuple[float, float] = (0, 1)

    def __call__(self, labels: Array, predictions: Array) -> float:
        """Score `predictions` against `labels`, counting each row once."""
        return float(self.compute_resampled(np.ones((1, len(labels))), labels, predictions)[0])


def score_pairs(margins: Array) -> Array:
    """Return 1, 0.5 or 0 for each pair, by the sign of its margin: the winner's score minus the loser's."""
    return np.asarray((np.sign(margins) + 1) / 2)


def compute_rank_sum(weights: Array, scores: Array, counts: Array | None = None) -> Array:
    """Sum `weights` times the centered midranks of `scores`: a linear rank statistic.

    With 0/1 labels as `weights`, this is the Mann-Whitney U minus its null mean, from which every AUROC is
    derived.

    Parameters
    ----------
    weights : ndarray of shape (row_count,) or (resample_count, row_count)
        Coefficient of each row's rank.
    scores : ndarray of shape (row_count,)
        Values to rank. Ties get the mean of their ranks.
    counts : ndarray of shape (resample_count, row_count), optional
        Multiplicity of each row. By default, there is one sample, in which each row occurs once.

    Returns
    -------
    ndarray of shape () or (resample_count,)
    """
    order, tie_starts = _sort_into_ties(scores)
    if counts is None and len(tie_starts) == len(scores):  # Null distributions spend most of their time here.
        return np.asarray(weights[order] @ (tie_starts - (len(scores) - 1) / 2))
    if counts is None:
        ranks = (tie_starts + np.concatenate([tie_starts[1:], [len(scores)]]) - len(scores)) / 2
        return np.asarray(np.add.reduceat(weights[order], tie_starts) @ ranks)
    ranks = _compute_centered_ranks(_sum_by_tie(counts, order, tie_starts))
    return np.asarray((_sum_by_tie(counts * weights, order, tie_starts) * ranks).sum(axis=1))


def _compute_f1(counts: Array, labels: Array, decisions: Array) -> Array:
    return _compute_ratio(counts, 2 * labels * decisions, labels + decisions)


def _compute_precision(counts: Array, labels: Array, decisions: Array) -> Array:
    return _compute_ratio(counts, labels * decisions, decisions)


def _compute_recall(counts: Array, labels: Array, decisions: Array) -> Array:
    return _compute_ratio(counts, labels * decisions, labels)


def _compute_accuracy(counts: Array, labels: Array, decisions: Array) -> Array:
    return _compute_mean(counts, decisions == labels)


def _compute_macro_f1(counts: Array, labels: Array, decisions: Array) -> Array:
    classes = np.union1d(labels, decisions)
    class_f1s = [_compute_f1(counts, 1 * (labels == label), 1 * (decisions == label)) for label in classes]
    return np.asarray(np.mean(class_f1s, axis=0))


def _compute_pair_accuracy(counts: Array, labels: Array, win_probabilities: Array) -> Array:
    return _compute_mean(counts, score_pairs((win_probabilities - 0.5) * (2 * labels - 1)))


def _compute_auroc(counts: Array, labels: Array, scores: Array) -> Array:
    positive_counts = counts @ labels
    pair_counts = positive_counts * (counts.sum(axis=1) - positive_counts)
    return np.asarray((compute_rank_sum(labels, scores, counts) + pair_counts / 2) / pair_counts)


def _compute_average_precision(counts: Array, labels: Array, scores: Array) -> Array:
    ties = _sort_into_ties(-scores)
    positives = _sum_by_tie(counts * labels, *ties)
    precisions = positives.cumsum(axis=1) / np.maximum(_sum_by_tie(counts, *ties).cumsum(axis=1), 1)
    return np.asarray((positives * precisions).sum(axis=1) / positives.sum(axis=1))


def _compute_calibration_error(counts: Array, labels: Array, probabilities: Array) -> Array:
    """Compute the expected calibration error, with probability bins of equal width."""
    bins = np.minimum(probabilities * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    bin_errors = (counts * (probabilities - labels)) @ np.eye(CALIBRATION_BIN_COUNT)[bins]
    return np.asarray(np.abs(bin_errors).sum(axis=1) / counts.sum(axis=1))


def _compute_log_loss(counts: Array, labels: Array, probabilities: Array) -> Array:
    """Compute the log loss of `probabilities`, which are those of class 1 or have one column per class."""
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    likelihoods = probabilities[np.arange(len(labels)), labels.astype(int)]
    return _compute_mean(counts, -np.log(likelihoods.clip(PROBABILITY_EPSILON)))


def _compute_rmse(counts: Array, ratings: Array, predictions: Array) -> Array:
    return np.asarray(np.sqrt(_compute_mean(counts, (predictions - ratings) ** 2)))


def _compute_mean_error(counts: Array, ratings: Array, predictions: Array) -> Array:
    return _compute_mean(counts, np.abs(predictions - ratings))


def _compute_spearman(counts: Array, ratings: Array, predictions: Array) -> Array:
    def rank_rows(values: Array) -> Array:
        ranks = _compute_centered_ranks(_sum_by_tie(counts, *_sort_into_ties(values)))
        return ranks[:, np.unique(values, return_inverse=True)[1]]

    rating_ranks, prediction_ranks = rank_rows(ratings), rank_rows(predictions)
    covariances = (counts * rating_ranks * prediction_ranks).sum(axis=1)
    variance_products = (counts * rating_ranks**2).sum(axis=1) * (counts * prediction_ranks**2).sum(axis=1)
    return np.asarray(covariances / np.sqrt(np.maximum(variance_products, 1e-12)))


def _compute_mean(counts: Array, values: Array) -> Array:
    return _compute_ratio(counts, values, np.ones(len(values)))


def _compute_ratio(counts: Array, numerators: Array, denominators: Array) -> Array:
    return np.asarray(counts @ numerators / np.maximum(counts @ denominators, 1))


def _sort_into_ties(values: Array) -> tuple[Array, Array]:
    """Return the indices that sort `values`, and the offset of each run of equal values in that order."""
    order = np.argsort(values)
    sorted_values = values[order]
    return order, np.concatenate([[True], sorted_values[1:] != sorted_values[:-1]]).nonzero()[0]


def _sum_by_tie(counts: Array, order: Array, tie_starts: Array) -> Array:
    return np.add.reduceat(counts[:, order], tie_starts, axis=1)


def _compute_centered_ranks(tie_counts: Array) -> Array:
    """Return the midrank of each run of ties minus the mean rank, given the runs' sizes in each resample."""
    cumulative_counts = tie_counts.cumsum(axis=1)
    return np.asarray(cumulative_counts - (tie_counts + cumulative_counts[:, -1:]) / 2)


F1 = Metric("F1", _compute_f1, uses_decisions=True)
PRECISION = Metric("Precision", _compute_precision, uses_decisions=True)
RECALL = Metric("Recall", _compute_recall, uses_decisions=True)
ACCURACY = Metric("Accuracy", _compute_accuracy, uses_decisions=True)
MACRO_F1 = Metric("Macro F1", _compute_macro_f1, uses_decisions=True)
AVERAGE_PRECISION = Metric("Average precision", _compute_average_precision)
AUROC = Metric("AUROC", _compute_auroc)
CALIBRATION_ERROR = Metric("Calibration error", _compute_calibration_error, lower_is_better=True)
LOG_LOSS = Metric("Log loss", _compute_log_loss, lower_is_better=True, bounds=(0, np.inf))
PAIR_ACCURACY = Metric("Pair accuracy", _compute_pair_accuracy)
RMSE = Metric("RMSE", _compute_rmse, lower_is_better=True, bounds=(0, np.inf))
MEAN_ERROR = Metric("Mean error", _compute_mean_error, lower_is_better=True, bounds=(0, np.inf))
SPEARMAN = Metric("Spearman", _compute_spearman, bounds=(-1, 1))
