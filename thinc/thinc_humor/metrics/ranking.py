"""The AUROC of scores for a fixed set of labeled rows, with a cluster-robust standard error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from thinc_humor.metrics.scores import compute_rank_sum, score_pairs
from thinc_humor.metrics.significance import MIN_CLUSTER_COUNT, SIGNIFICANCE_LEVEL, Estimate
from thinc_humor.runtime.arrays import Array

NORMAL_QUANTILE = stats.norm.isf(SIGNIFICANCE_LEVEL / 2)
MIN_COMPARABLE_FRACTION = 0.1
"""Contexts are strata if at least this fraction of the rows is in contexts whose texts differ in label."""


@dataclass
class AurocEstimator:
    """Estimates how well scores order rows by their labels: overall, within contexts, or within pairs.

    The AUROC is the weighted fraction of row pairs that the scores order as the labels do, and a tie counts
    as half. A pair's weight is the distance between its labels' ranks. For binary labels, this is the usual
    AUROC. For ratings without ties, it is (1 + Spearman's correlation) / 2.

    Attributes
    ----------
    labels : ndarray of shape (row_count,)
        Binary labels or ratings.
    positive_indices, negative_indices : ndarray
        The rows with label 1 or a rating above the median, and the other rows. If `is_paired`, the two arrays
        are aligned by pair, and omit rows whose partner is missing.
    cluster_ids : ndarray of shape (row_count,)
        Integers from 0, equal for rows that are not independent.
    text_ids : ndarray of shape (row_count,)
        Integers that are equal for repeats of a text.
    strata : ndarray of shape (row_count,)
        Integers from 0. Only rows of one stratum are compared, and a stratum is weighted by its number of
        rows, as in van Elteren's test.
    is_paired : bool
        Whether each row is compared only with its partner, which makes the AUROC the pair accuracy.
    """

    labels: Array
    positive_indices: Array
    negative_indices: Array
    cluster_ids: Array
    text_ids: Array
    strata: Array
    is_paired: bool

    @classmethod
    def from_rows(
        cls, rows: pd.DataFrame, cluster_ids: Array, text_ids: Array, context_ids: Array | None = None
    ) -> Self:
        """Build an estimator from the `label` and optional `pair` columns of `rows`, and one id per row."""
        labels = rows["label"].to_numpy(float)
        is_binary = _is_binary(labels)
        is_paired = is_binary and "pair" in rows and bool(rows["pair"].notna().all())
        if is_paired:
            pairs = rows.assign(row=range(len(rows))).pivot_table("row", "pair", "label")
            negatives, positives = pairs.reindex(columns=[0, 1]).dropna().to_numpy(int).T
        else:
            is_positive = labels == 1 if is_binary else labels > np.median(labels)
            positives, negatives = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
        strata = _compute_strata(labels, text_ids, None if is_paired else context_ids)
        return cls(labels, positives, negatives, cluster_ids, text_ids, strata, is_paired)

    @cached_property
    def is_stratified(self) -> bool:
        """Whether texts are compared only within their context."""
        return bool(self.strata.any())

    @cached_property
    def minority_count(self) -> int:
        """The number of distinct texts in the smaller class.

        For ratings or strata, it counts the texts without their stratum's modal label, up to half of them.
        """
        if self._has_two_plain_classes:
            classes = self.positive_indices, self.negative_indices
            return min(len(np.unique(self.text_ids[indices])) for indices in classes)
        rows = pd.DataFrame({"stratum": self.strata, "text": self.text_ids, "label": self.labels})
        texts = rows.groupby(["stratum", "text"], as_index=False).mean()
        counts = texts.value_counts(["stratum", "label"]).groupby("stratum")
        return int(np.minimum(counts.sum() - counts.max(), counts.sum() // 2).sum())

    def compare_pairs(self, scores: Array) -> Array:
        """Return 1 for each pair whose positive row has the higher of `scores`, 0.5 for a tie, and else 0."""
        return score_pairs(scores[self.positive_indices] - scores[self.negative_indices])

    def compute_auroc(self, scores: Array) -> float:
        """Return the AUROC of `scores`, which has one value per row."""
        if self.is_paired:
            return float(self.compare_pairs(scores).mean())
        rank_sum = compute_rank_sum(self._label_ranks, self._offset_by_stratum(scores))
        return float((2 * rank_sum + self._total_weight / 2) / self._total_weight)

    def estimate_auroc(self, scores: Array) -> tuple[Estimate, float]:
        """Return the AUROC of `scores` with DeLong's interval, and its standard error for a true 0.5."""
        auroc = self.compute_auroc(scores)
        standard_error, null_standard_error = self._compute_standard_errors(scores, [auroc, 0.5])
        cluster_count = self.cluster_ids.max() + 1
        quantile = NORMAL_QUANTILE
        if cluster_count < MIN_CLUSTER_COUNT:
            quantile = stats.t.isf(SIGNIFICANCE_LEVEL / 2, cluster_count - 1)
        margin = quantile * standard_error if cluster_count > 1 else 1
        return Estimate(auroc, max(auroc - margin, 0.0), min(auroc + margin, 1.0)), null_standard_error

    def build_training_cases(self, logits: Array) -> tuple[Array, Array, Array]:
        """Return the row indices, labels and inputs for fitting weights to `logits` (models by rows).

        A pair gives the difference of its logits once in each direction. Ratings in strata, and their logits,
        are centered on the stratum's mean.
        """
        if self._has_two_plain_classes:
            positives, negatives = self.positive_indices, self.negative_indices
            indices = np.concatenate([positives, negatives])
            labels = np.repeat([1, 0], [len(positives), len(negatives)])
            partner_logits = logits[:, np.concatenate([negatives, positives])] if self.is_paired else 0
            return indices, labels, logits[:, indices] - partner_logits
        indices = np.arange(len(self.labels))
        if not self.is_stratified or _is_binary(self.labels):
            return indices, self.labels, logits
        return (
            indices,
            self._center_by_stratum(self.labels),
            np.array([*map(self._center_by_stratum, logits)]),
        )

    @property
    def _has_two_plain_classes(self) -> bool:
        return _is_binary(self.labels) and not self.is_stratified

    @cached_property
    def _stratum_sizes(self) -> Array:
        """For each row, the number of rows in its stratum."""
        return np.asarray(np.bincount(self.strata)[self.strata])

    @cached_property
    def _label_ranks(self) -> Array:
        """Each label's centered rank in its stratum, times the stratum's weight for one pair."""
        ranks = pd.Series(self.labels).groupby(self.strata).rank().to_numpy()
        sizes = self._stratum_sizes
        # A single stratum has the weight 1, so that its rank sums are exact.
        return np.asarray((ranks - (sizes + 1) / 2) * (len(ranks) / sizes) ** 2)

    @cached_property
    def _row_weights(self) -> Array:
        """For each row, the total weight of its pairs."""
        return self._sum_signed_weights(self.labels)

    @cached_property
    def _total_weight(self) -> float:
        return float(self._row_weights.sum()) or 1.0

    @cached_property
    def _cluster_factors(self) -> Array:
        """0.5 for a cluster of whole strata, since it has each pair's term in both rows, and else 1."""
        overlap_sizes = pd.Series(self.strata).groupby([self.strata, self.cluster_ids]).transform("size")
        has_partial_stratum = np.bincount(self.cluster_ids, overlap_sizes < self._stratum_sizes) > 0
        return np.where(has_partial_stratum, 1.0, 0.5)

    def _compute_standard_errors(self, scores: Array, true_aurocs: list[float]) -> list[float]:
        """Return the standard error at each of `true_aurocs`, from the clusters' sums of influence values."""
        if self.is_paired:
            wins, cluster_ids = self.compare_pairs(scores), self.cluster_ids[self.positive_indices]
            influences = [np.bincount(cluster_ids, (wins - auroc) / len(wins)) for auroc in true_aurocs]
        else:
            signed_weights = self._sum_signed_weights(scores)
            residuals = (signed_weights - (2 * auroc - 1) * self._row_weights for auroc in true_aurocs)
            scale = self._cluster_factors / self._total_weight
            influences = [np.bincount(self.cluster_ids, values) * scale for values in residuals]
        return [float(np.linalg.norm(values)) for values in influences]

    def _sum_signed_weights(self, scores: Array) -> Array:
        """For each row, sum the weights of its pairs, negated where `scores` and the labels disagree."""
        levels = np.unique(self._offset_by_stratum(scores), return_inverse=True)[1]

        def subtract_higher_from_lower(weights: Array) -> Array:
            sums = np.bincount(levels, weights)
            return np.asarray(2 * sums.cumsum() - sums - sums.sum())[levels]

        score_ranks = self._center_by_stratum(subtract_higher_from_lower(np.ones(len(scores))))
        return np.asarray(self._label_ranks * score_ranks - subtract_higher_from_lower(self._label_ranks))

    def _center_by_stratum(self, values: Array) -> Array:
        return np.asarray(values - np.bincount(self.strata, values)[self.strata] / self._stratum_sizes)

    def _offset_by_stratum(self, scores: Array) -> Array:
        """Shift `scores`, so that one sort orders them by stratum and then by value."""
        return np.asarray(scores + self.strata * (2.0 * np.ptp(scores) + 1)) if self.is_stratified else scores


def _is_binary(labels: Array) -> bool:
    return bool(np.isin(labels, [0, 1]).all())


def _compute_strata(labels: Array, text_ids: Array, context_ids: Array | None) -> Array:
    """Return a stratum for each context with several texts, and one for all other rows.

    All rows are in stratum 0 if `labels` hardly vary within contexts.
    """
    if context_ids is not None:
        text_labels = pd.Series(labels).groupby(text_ids).transform("mean")
        if (text_labels.groupby(context_ids).transform("nunique") > 1).mean() >= MIN_COMPARABLE_FRACTION:
            is_shared = pd.Series(text_ids).groupby(context_ids).transform("nunique") > 1
            return pd.factorize(np.where(is_shared, context_ids, -1))[0]
    return np.zeros(len(labels), dtype=int)
