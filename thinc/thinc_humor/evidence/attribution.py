"""How much of the fitted predictions is due to each theory, to the discovered features, and to each term."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from thinc_humor.datasets.splits import Splits, assign_folds
from thinc_humor.detector.config import DISCOVERED_GROUP
from thinc_humor.detector.ebm import EBM, FeatureFunction
from thinc_humor.detector.ensemble import fit_logit_weights
from thinc_humor.detector.features import FeatureDataset
from thinc_humor.detector.model import DetectorModel
from thinc_humor.evidence.scores import build_auroc_estimator
from thinc_humor.metrics.ranking import AurocEstimator
from thinc_humor.metrics.significance import Estimate, bootstrap_means, compute_percentile_interval
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.targets.base import Target, split_into_subtasks

FOLD_COUNT = 5
MAX_EXACT_THEORY_COUNT = 7
"""With more theories, the Shapley values come from a sample of the theories' permutations."""
REFIT_MARGIN = 1.96**2 / 2 + 1
"""Divided by the number of clusters, this is added to the upper bound of a bootstrap interval of a gain.

The bootstrap keeps the weights fixed, so a weight that is too low by chance would give both a small gain and
a narrow interval. For a weight z standard errors from 0, the gain is z**2 / (2 n), and its upper bound is
(z + 1.96)**2 / (2 n). The bootstrap omits the term 1.96**2 / (2 n), and cross-fitting costs 1 / n.
"""
LOSS_TOLERANCE = 1e-5
"""The optimizer's error: two fits of one model can differ by this much in log loss."""

type Coalition = frozenset[int]


@dataclass
class CrossFitting:
    """Held-out rows on which logits are combined, with weights that are fitted on the other folds.

    Without the folds, any added theory would lower the loss.

    Attributes
    ----------
    target : Target
        The target of one subtask.
    estimator : AurocEstimator
        The labels, pairs, strata and clusters of the rows.
    folds : ndarray of shape (row_count,)
        The fold of each row.
    """

    target: Target
    estimator: AurocEstimator
    folds: Array

    @classmethod
    def from_rows(cls, target: Target, rows: pd.DataFrame) -> Self | None:
        """Assign `rows` to folds, or return None if they have too few texts or clusters to be resampled."""
        if rows.empty or (estimator := build_auroc_estimator(rows)).minority_count < 2:
            return None
        if estimator.cluster_ids.max() + 1 < min(2 * FOLD_COUNT, len(rows) / 2):
            return None
        return cls(target, estimator, assign_folds(rows, FOLD_COUNT, seed=0).to_numpy())

    def compute_losses(self, logits: Array, coalitions: Iterable[Iterable[int]]) -> tuple[Array, Array]:
        """Compute the held-out losses of a weighted sum of each of `coalitions`, as indices into `logits`.

        Parameters
        ----------
        logits : ndarray of shape (model_count, row_count)
            Logits of models that were not fitted on the rows.
        coalitions : iterable of iterable of int
            The models to combine. An empty coalition gives a constant prediction.

        Returns
        -------
        losses : ndarray of shape (coalition_count, case_count)
        cluster_ids : ndarray of shape (case_count,)
        """
        row_indices, labels, case_logits = self.estimator.build_training_cases(logits)
        folds = self.folds[row_indices]

        def compute_coalition_losses(inputs: Array) -> Array:
            combined = np.zeros(len(labels))
            for fold in np.unique(folds):
                is_train = folds != fold
                weights, bias = fit_logit_weights(
                    self.target, labels[is_train], inputs[:, is_train], np.ones(is_train.sum())
                )
                combined[~is_train] = bias + weights @ inputs[:, ~is_train]
            return self.target.compute_loss(labels, combined)[0]

        with threadpool_limits(1, "blas"):  # Threads slow down these many small fits.
            losses = [compute_coalition_losses(case_logits[sorted(coalition)]) for coalition in coalitions]
        return np.array(losses), self.estimator.cluster_ids[row_indices]


@dataclass
class Gains:
    """The reduction in each case's held-out loss that is due to the theories.

    Attributes
    ----------
    values : ndarray of shape (1 + 2 * theory_count, case_count)
        The total gain, then each theory's Shapley value, then each theory's leave-one-out cost.
    cluster_ids : ndarray of shape (case_count,)
        The resampling cluster of each case.
    """

    theory_names: list[str]
    values: Array
    cluster_ids: Array


@dataclass
class TheoryShare:
    """One theory's part of the held-out gain of all theories.

    Attributes
    ----------
    share : Estimate
        Its Shapley value, as a fraction of the gain.
    unique : Estimate
        The fraction of the gain that is lost if only this theory is removed.
    cost : Estimate
        That loss as an increase in log loss, which is how an ablation measures it.
    ahead_of : list of str
        The theories whose shares are smaller by a difference whose interval excludes 0.
    """

    share: Estimate
    unique: Estimate
    cost: Estimate
    ahead_of: list[str]


def compute_gains(cross_fitting: CrossFitting, logits: Arrays, permutation_count: int) -> Gains:
    """Compute the gains of the theories, whose `logits` have one value per row of `cross_fitting`."""
    theory_count = len(logits)
    coefficients = _compute_shapley_coefficients(theory_count, permutation_count)
    full = frozenset(range(theory_count))
    leave_one_out = [full - {theory} for theory in range(theory_count)]
    coalitions = list(dict.fromkeys([*coefficients, *leave_one_out]))
    loss_matrix, cluster_ids = cross_fitting.compute_losses(np.array([*logits.values()]), coalitions)
    losses = dict(zip(coalitions, loss_matrix, strict=True))
    shapley_values = sum(np.outer(coefficients[coalition], losses[coalition]) for coalition in coefficients)
    costs = [losses[coalition] - losses[full] for coalition in leave_one_out]
    return Gains(
        list(logits), np.vstack([losses[frozenset()] - losses[full], shapley_values, costs]), cluster_ids
    )


def estimate_shares(gains: Sequence[Gains], resample_count: int) -> tuple[Estimate, dict[str, TheoryShare]]:
    """Return the mean total gain and each theory's share, pooled over the `gains` of one or more subtasks."""
    names = gains[0].theory_names
    cluster_ids = np.concatenate([subtask.cluster_ids for subtask in gains])
    values = np.hstack([subtask.values for subtask in gains])
    totals, *means = bootstrap_means(values, cluster_ids, resample_count)
    gain = compute_percentile_interval(totals)
    shapley_values = dict(zip(names, means[: len(names)], strict=True))
    margins = np.array([LOSS_TOLERANCE, REFIT_MARGIN / len(np.unique(cluster_ids))])

    def estimate_fraction(resamples: Array) -> Estimate:
        if gain.low > 0:
            return _compute_widened_interval(resamples / np.maximum(totals, 1e-9), margins / gain.value)
        # A fraction of a gain that may be 0 can have any value.
        value = float(resamples[0] / totals[0]) if totals[0] > 0 else 0.0
        return Estimate(value, min(value, 0.0), max(value, 1.0))

    shares = {}
    for (name, shapley), cost in zip(shapley_values.items(), means[len(names) :], strict=True):
        ahead_of = [
            other for other in names if compute_percentile_interval(shapley - shapley_values[other]).low > 0
        ]
        cost_estimate = _compute_widened_interval(cost, margins)
        shares[name] = TheoryShare(
            estimate_fraction(shapley), estimate_fraction(cost), cost_estimate, ahead_of
        )
    return gain, shares


@dataclass
class LossDecomposition:
    """Fractions of the dev loss of a constant prediction. They sum to 1.

    Attributes
    ----------
    theories : Estimate
        The fraction that the theories remove.
    discovered : Estimate
        The further fraction that the discovered features remove, given the theories.
    unexplained : Estimate
        The remaining fraction.
    """

    theories: Estimate
    discovered: Estimate
    unexplained: Estimate

    @classmethod
    def from_model(cls, model: DetectorModel, dataset: FeatureDataset, resample_count: int) -> Self | None:
        """Decompose the dev loss of `model`, fitted on train only. Return None if dev is too small."""
        dev = Splits(dataset.table).dev.query("not extra")
        features = {name: matrix[dev.index] for name, matrix in dataset.features.items()}
        groups = [*model.config.ensemble.get_joint_groups(model.theories), [DISCOVERED_GROUP]]
        coalitions = range(0), range(len(groups) - 1), range(len(groups))
        subtask_losses = []
        for subtask, rows in split_into_subtasks(model.target, dev).items():
            if cross_fitting := CrossFitting.from_rows(model.target.subtask_target, rows):
                logits = model.submodels[subtask].compute_logits(features)
                group_logits = np.array([sum(logits[name] for name in group) for group in groups])
                subtask_losses.append(cross_fitting.compute_losses(group_logits, coalitions))
        if not subtask_losses:
            return None
        losses, cluster_ids = map(np.hstack, zip(*subtask_losses, strict=True))
        constant_loss, theory_loss, full_loss = bootstrap_means(losses, cluster_ids, resample_count)
        parts = constant_loss - theory_loss, theory_loss - full_loss, full_loss
        with np.errstate(invalid="ignore", divide="ignore"):  # A resample's ratings can all equal the mean.
            return cls(*(compute_percentile_interval(part / constant_loss) for part in parts))

    def to_dict(self) -> dict[str, Estimate]:
        """Return the fractions by their names in the metrics `explained/NAME`."""
        return {"theories": self.theories, "discovered": self.discovered, "neither": self.unexplained}


def compute_importances(
    proxies: Sequence[Proxy], ebm: EBM, contributions: Iterable[Array]
) -> dict[str, dict[str, float]]:
    """Return the mean absolute `contributions` of the terms of `ebm`, by "term", "series" and "hypothesis".

    An interaction's importance is divided equally between its two `proxies`.
    """
    importances = [float(np.abs(logits).mean()) for logits in contributions]
    table = pd.DataFrame(
        {"series": proxies[index].series, "hypothesis": proxies[index].hypothesis, "value": value / len(term)}
        for term, value in zip(ebm.terms, importances, strict=True)
        for index in term
    )
    sums = {
        column: {str(name): value for name, value in table.groupby(column)["value"].sum().items()}
        for column in ("series", "hypothesis")
    }
    return {"term": dict(zip(ebm.get_term_names(proxies), importances, strict=True)), **sums}


def compute_fitted_effect(scores: Array, logits: Array) -> float:
    """Return the mean of `logits` at high `scores` minus that at low ones, weighted by centered rank.

    Ranks weight a feature function by the density of the texts, and limit the influence of outliers.
    """
    _, levels, counts = np.unique(scores, return_inverse=True, return_counts=True)
    weights = (counts.cumsum() - counts / 2)[levels] - len(scores) / 2
    return float(weights @ logits / weights[weights > 0].sum()) if len(counts) > 1 else 0.0


def compute_conservative_logits(function: FeatureFunction, values: Array) -> Array:
    """Evaluate `function` at `values`, taking the logit nearest to 0 within the range of its bags."""
    return np.asarray(np.clip(0, function.min_logits, function.max_logits)[function.to_bins(values)])


def _compute_widened_interval(resamples: Array, margins: Array) -> Estimate:
    interval = compute_percentile_interval(resamples)
    lower_margin, upper_margin = margins.tolist()
    return Estimate(interval.value, interval.low - lower_margin, interval.high + upper_margin)


def _compute_shapley_coefficients(theory_count: int, permutation_count: int) -> dict[Coalition, Array]:
    """Return for each coalition the coefficient of its loss in each theory's Shapley value."""
    if theory_count <= MAX_EXACT_THEORY_COUNT:
        orders = list(permutations(range(theory_count)))
    else:
        generator = np.random.default_rng(0)
        orders = [tuple(generator.permutation(theory_count).tolist()) for _ in range(permutation_count // 2)]
        orders += [order[::-1] for order in orders]  # Antithetic pairs reduce the variance.
    coefficients: dict[Coalition, Array] = defaultdict(lambda: np.zeros(theory_count))
    for order in orders:
        for index, theory in enumerate(order):
            coefficients[frozenset(order[:index])][theory] += 1 / len(orders)
            coefficients[frozenset(order[: index + 1])][theory] -= 1 / len(orders)
    return coefficients
