"""Metric values, checked against scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn import metrics

from thinc_humor.metrics.ranking import AurocEstimator
from thinc_humor.metrics.scores import PAIR_ACCURACY, SPEARMAN
from thinc_humor.targets.classification import BinaryTarget


def build_estimator(labels, cluster_ids=None, **columns):
    row_ids = np.arange(len(labels))
    rows = pd.DataFrame({"label": labels} | columns)
    return AurocEstimator.from_rows(rows, row_ids if cluster_ids is None else cluster_ids, row_ids)


# A resample of unequal clusters can have more or fewer rows than the sample.
@pytest.mark.parametrize("draw_count", [200, 130])
@pytest.mark.parametrize("name", ["f1", "precision", "recall", "accuracy", "auroc", "average_precision"])
def test_resampled_metric_matches_scikit_learn(name, draw_count):
    rng = np.random.default_rng(0)
    labels, indices = rng.integers(2, size=200), rng.integers(200, size=draw_count)
    metric = BinaryTarget.metrics[name]
    predictions = rng.normal(labels).round(1)
    if metric.uses_decisions:
        predictions = predictions >= 0.5
    reference = getattr(metrics, f"{name.replace('auroc', 'roc_auc')}_score")
    actual = metric.compute_resampled(np.bincount(indices, minlength=200)[None], labels, predictions)
    assert actual == pytest.approx([reference(labels[indices], predictions[indices])])


@pytest.mark.parametrize("draw_count", [200, 130])
def test_resampled_spearman_matches_scipy(draw_count):
    rng = np.random.default_rng(0)
    ratings, indices = rng.poisson(2, 200), rng.integers(200, size=draw_count)
    predictions = (ratings + rng.normal(0, 2, 200)).round()
    actual = SPEARMAN.compute_resampled(np.bincount(indices, minlength=200)[None], ratings, predictions)
    assert actual == pytest.approx([spearmanr(ratings[indices], predictions[indices]).statistic])


def test_rating_auroc_without_ties_is_a_rescaled_spearman_correlation():
    rng = np.random.default_rng(0)
    ratings = rng.normal(size=300)
    scores = rng.normal(ratings, 2)
    expected = (1 + spearmanr(ratings, scores).statistic) / 2
    assert build_estimator(ratings).compute_auroc(scores) == pytest.approx(expected)


@pytest.mark.parametrize("levels", [(1, 0), (5, 2)], ids=["labels", "ratings"])
@pytest.mark.parametrize("decimals", [0, 12], ids=["ties", "no_ties"])
def test_two_level_auroc_matches_scikit_learn_and_delong(levels, decimals):
    rng = np.random.default_rng(0)
    is_positive = rng.random(300) < 0.3
    scores = rng.normal(is_positive, 2).round(decimals)
    estimate, _ = build_estimator(np.where(is_positive, *levels)).estimate_auroc(scores)
    wins = (np.sign(scores[is_positive, None] - scores[~is_positive]) + 1) / 2
    variance = sum(means.var() / len(means) for means in (wins.mean(axis=0), wins.mean(axis=1)))
    assert estimate.value == pytest.approx(metrics.roc_auc_score(is_positive, scores))
    assert estimate.value - estimate.low == pytest.approx(1.96 * variance**0.5, rel=1e-4)


def test_pair_accuracy_counts_a_tie_as_half():
    labels = np.array([1, 0, 0, 1, 1, 0, 1, 0])
    win_probabilities = np.array([0.9, 0.1, 0.2, 0.8, 0.5, 0.5, 0.3, 0.7])
    assert PAIR_ACCURACY(labels, win_probabilities) == 2.5 / 4
    assert build_estimator(labels, pair=np.arange(8) // 2).compute_auroc(win_probabilities) == 2.5 / 4


@pytest.mark.simulation
def test_rating_auroc_keeps_its_false_positive_rate_with_clustered_authors():
    """Ratings and scores both depend on the author, and not on each other."""
    rng = np.random.default_rng(0)
    authors = np.arange(400) // 10
    rejection_counts = {"independent": 0, "clustered": 0}
    for _ in range(200):
        ratings, scores = rng.normal(size=(2, 40))[:, authors] + 0.5 * rng.normal(size=(2, 400))
        for name, cluster_ids in {"independent": None, "clustered": authors}.items():
            auroc, standard_error = build_estimator(ratings.round(), cluster_ids).estimate_auroc(scores)
            rejection_counts[name] += abs(auroc.value - 0.5) > 1.96 * standard_error
    assert rejection_counts["clustered"] <= 0.07 * 200 < 0.25 * 200 < rejection_counts["independent"]
