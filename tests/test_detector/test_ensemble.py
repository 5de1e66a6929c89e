"""Ensemble weights and calibration, on logits with known coefficients."""

import numpy as np
import pytest
from scipy.special import expit, logit

from thinc_humor.detector.ensemble import EnsembleConfig, EnsembleWeights, calibrate_product, fit_ensemble
from thinc_humor.metrics.scores import CALIBRATION_ERROR
from thinc_humor.targets.classification import BinaryTarget


def fit_binary_ensemble(config, logits, labels):
    joint_groups = config.get_joint_groups(logits)
    return fit_ensemble(config, BinaryTarget(), logits, joint_groups, labels, np.ones(len(labels)), seed=0)


def test_soft_vote_recovers_weights_and_ignores_misleading_theory():
    random = np.random.default_rng(0)
    votes = {name: random.random(2000) for name in ("strong", "weak", "misleading")}
    labels = (3 * votes["strong"] + votes["weak"] - 2 * votes["misleading"] > 1).astype(int)
    logits = {name: logit(probabilities) for name, probabilities in votes.items()}
    weights = fit_binary_ensemble(EnsembleConfig("soft_vote", 4), logits, labels).weights
    assert 0 <= weights["misleading"] < 0.05
    assert weights["strong"] / weights["weak"] == pytest.approx(3, rel=0.3)
    assert sum(weights.values()) == pytest.approx(3)


def test_soft_vote_is_weighted_mean_of_probabilities():
    logits = {"a": logit([0.9]), "b": logit([0.1])}
    predictions = EnsembleWeights({"a": 1.5, "b": 0.5}, None).predict(BinaryTarget(), logits)
    assert predictions["ensemble"] == pytest.approx([0.7])


def test_soft_vote_gives_single_theory_weight_one():
    ensemble = fit_binary_ensemble(EnsembleConfig("soft_vote"), {"a": np.array([-1, 2])}, np.array([0, 1]))
    assert ensemble.weights == {"a": 1}


def test_stacking_recovers_non_negative_weights_and_bias():
    random = np.random.default_rng(0)
    logits = {name: random.normal(size=20_000) for name in ("strong", "weak", "misleading")}
    true_logits = 2 * logits["strong"] + 0.5 * logits["weak"] - 0.2 * logits["misleading"] - 1
    labels = (random.random(20_000) < expit(true_logits)).astype(int)
    ensemble = fit_binary_ensemble(EnsembleConfig("stacked"), logits, labels)
    assert [*ensemble.weights.values(), ensemble.bias] == pytest.approx([2, 0.5, 0, -1], abs=0.07)
    assert CALIBRATION_ERROR(labels, ensemble.predict(BinaryTarget(), logits)["ensemble"]) < 0.01
    joint_weights = fit_binary_ensemble(EnsembleConfig("joint"), logits, labels).weights
    assert len(set(joint_weights.values())) == 1


def test_calibration_recovers_scales_and_shifts_of_product():
    random = np.random.default_rng(0)
    logits = random.normal(size=(2, 20_000)) * 2
    labels = random.random(20_000) < expit(logits[0] + 2) * expit(0.5 * logits[1] + 1)
    transforms = calibrate_product(logits, labels, np.ones(20_000))
    ensembles = [EnsembleWeights({"a": 1.0}, 0.0).transform_logit(*transform) for transform in transforms]
    parameters = [[ensemble.weights["a"], ensemble.bias] for ensemble in ensembles]
    np.testing.assert_allclose(parameters, [[1, 2], [0.5, 1]], atol=0.15)
