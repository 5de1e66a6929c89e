"""Metrics and intervals of a prediction table."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from scipy.stats import bootstrap, norm

from thinc_humor.evidence.scores import add_predictions, score_predictions
from thinc_humor.metrics.significance import Estimate
from thinc_humor.targets.classification import BinaryTarget


def compute_metrics(labels, **predictions):
    rows = pd.DataFrame({"text": map(str, range(len(labels))), "label": labels})
    rows = add_predictions(BinaryTarget(), rows, predictions, dict.fromkeys(predictions, 0.5))
    return score_predictions(BinaryTarget(), "test", rows, predictions)


def test_metrics_match_hand_calculation():
    metrics = compute_metrics(np.array([1, 1, 1, 1, 0, 0]), ensemble=np.array([0.9, 0.8, 0.4, 0.3, 0.6, 0.1]))
    expected = {
        "precision": 2 / 3,
        "recall": 2 / 4,
        "f1": 4 / 7,
        "accuracy": 3 / 6,
        "macro_f1": (4 / 7 + 2 / 5) / 2,
        "auroc": 6 / 8,
        "calibration_error": (0.1 + 0.2 + 0.6 + 0.7 + 0.6 + 0.1) / 6,
        "average_precision": (1 + 1 + 3 / 4 + 4 / 5) / 4,
    }
    assert {name: metrics[f"test/ensemble/{name}"] for name in expected} == pytest.approx(expected)


def test_f1_interval_of_constant_prediction_is_binomial():
    metrics = compute_metrics(np.repeat([1, 0], [600, 400]), ensemble=np.ones(1000))
    precisions = np.array(norm.interval(0.95, 0.6, np.sqrt(0.6 * 0.4 / 1000)))
    interval = [metrics["test/ensemble/f1_low"], metrics["test/ensemble/f1_high"]]
    assert interval == pytest.approx(2 * precisions / (1 + precisions), abs=0.003)


def test_ensemble_lead_matches_scipy_paired_bootstrap():
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=500)
    better = np.where(generator.random(500) < 0.2, 1 - labels, labels)
    worse = np.where(generator.random(500) < 0.05, 1 - labels, better)

    def compute_lead(labels, *models, axis=-1):
        first, second = (2 * (labels * model).sum(axis) / (labels + model).sum(axis) for model in models)
        return first - second

    result = bootstrap((labels, better, worse), compute_lead, paired=True, method="percentile", rng=0)
    expected = [compute_lead(labels, better, worse), *result.confidence_interval]
    metrics = compute_metrics(labels, ensemble=1.0 * better, other=1.0 * worse)
    assert astuple(Estimate.from_metrics(metrics, "test/other/f1_behind")) == pytest.approx(
        expected, abs=0.004
    )
