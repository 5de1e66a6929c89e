"""Shares of theories on logits with planted contributions, and importances and effects of terms."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from thinc_humor.detector.ebm import FeatureFunction, build_estimator, fit_ebms
from thinc_humor.detector.ensemble import EnsembleWeights
from thinc_humor.detector.model import Submodel
from thinc_humor.evidence.attribution import (
    CrossFitting,
    compute_conservative_logits,
    compute_fitted_effect,
    compute_gains,
    compute_importances,
    estimate_shares,
)
from thinc_humor.harness.composition import compose_config
from thinc_humor.metrics.ranking import AurocEstimator
from thinc_humor.proxies.calculators import Calculator
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.cache import NullCache
from thinc_humor.targets.classification import BinaryTarget


def compute_shares(logits, labels, is_paired=False, resample_count=200):
    indices = np.arange(len(labels))
    cluster_ids = indices // (1 + is_paired)
    rows = pd.DataFrame({"label": labels} | ({"pair": cluster_ids} if is_paired else {}))
    estimator = AurocEstimator.from_rows(rows, cluster_ids, indices)
    gains = compute_gains(
        CrossFitting(BinaryTarget(), estimator, cluster_ids % 5), logits, permutation_count=10
    )
    return estimate_shares([gains], resample_count)


def draw_logits(theory_count, text_count):
    generator = np.random.default_rng(0)
    return generator, generator.normal(size=(theory_count, text_count))


def fit_ebm(features, labels, config):
    signs, weights = [1] * features.shape[1], np.ones(len(labels))
    return fit_ebms(BinaryTarget(), [features], signs, labels, weights, config, 0, NullCache())[0]


def test_duplicate_theories_split_their_share_and_noise_gets_none():
    generator, (first, second, noise) = draw_logits(3, 20_000)
    labels = generator.binomial(1, expit(first + second))
    gain, shares = compute_shares(
        {"distinct": first, "original": second, "copy": second, "noise": noise}, labels
    )
    assert gain.value == pytest.approx(np.log(2) - log_loss(labels, expit(first + second)), abs=0.002)
    values = [theory.share.value for theory in shares.values()]
    assert values == pytest.approx([0.5, 0.25, 0.25, 0], abs=0.04)
    assert sum(values) == pytest.approx(1)
    assert [theory.unique.value for theory in shares.values()][1:] == pytest.approx([0, 0, 0], abs=0.005)
    distinct = shares["distinct"]
    assert distinct.cost.value == pytest.approx(distinct.unique.value * gain.value)
    assert distinct.share.low < distinct.share.value < distinct.share.high
    assert distinct.ahead_of == ["original", "copy", "noise"]
    assert set(shares["original"].ahead_of) - {"copy"} == {"noise"}


def test_reversed_theory_gets_no_share():
    generator, (first, second) = draw_logits(2, 5000)
    labels = generator.binomial(1, expit(first + second))
    _, shares = compute_shares({"correct": first, "reversed": -second}, labels)
    assert shares["reversed"].share.value == pytest.approx(0, abs=0.001)


def test_shares_span_zero_to_one_without_significant_gain():
    generator, logits = draw_logits(3, 300)
    gain, shares = compute_shares(dict(zip("abc", logits, strict=True)), generator.integers(2, size=300))
    assert gain.low <= 0
    assert all(theory.share.low <= 0 and theory.share.high >= 1 for theory in shares.values())


def test_pair_level_noise_does_not_reduce_paired_share():
    _, (first, second, topic) = draw_logits(3, 2000)
    labels = np.arange(2000) % 2
    logits = {"noisy": first + labels + 20 * topic[::2].repeat(2), "clean": second + labels}
    assert compute_shares(logits, labels)[1]["noisy"].share.value < 0.05
    assert compute_shares(logits, labels, is_paired=True)[1]["noisy"].share.value == pytest.approx(
        0.5, abs=0.1
    )


def test_shares_from_sampled_permutations_sum_to_one():
    generator, logits = draw_logits(8, 400)
    labels = generator.binomial(1, expit(2 * logits[0]))
    _, shares = compute_shares(dict(zip("abcdefgh", logits, strict=True)), labels)
    assert sum(theory.share.value for theory in shares.values()) == pytest.approx(1)
    assert shares["a"].share.value > 0.9


@pytest.mark.simulation
def test_interval_covers_small_cost():
    def draw_sample(text_count, seed):
        generator = np.random.default_rng(seed)
        large, small = generator.normal(size=(2, text_count))
        return {"large": large, "small": small}, generator.binomial(1, expit(1.5 * large + 0.2 * small))

    logits, labels = draw_sample(200_000, 0)
    predictions = (expit(1.5 * logits["large"] + weight * logits["small"]) for weight in (0, 0.2))
    reduced_loss, full_loss = (log_loss(labels, probabilities) for probabilities in predictions)
    costs = [
        compute_shares(*draw_sample(400, seed), resample_count=2000)[1]["small"].cost for seed in range(1, 61)
    ]
    assert sum(cost.low <= reduced_loss - full_loss <= cost.high for cost in costs) >= 55


def test_fitted_effect_of_binary_feature_is_its_logit_step():
    feature = np.array([0, 0, 0, 1, 1.0])
    assert compute_fitted_effect(feature, 1 - 2 * feature) == pytest.approx(-2)
    assert compute_fitted_effect(np.ones(5), feature) == 0


def test_conservative_logit_is_zero_if_bag_range_spans_zero():
    logits, minima, maxima = np.array([[0, -2, 1, 3], [0, -3, -1, 2], [0, -1, 3, 4]])
    function = FeatureFunction(np.array([0, 1]), logits, minima, maxima, np.ones(4), np.array([-1, 2]))
    assert compute_conservative_logits(function, np.array([-0.5, 0.5, 1.5])).tolist() == [-1, 0, 2]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_importances_match_interpretml_and_keep_their_sum():
    config = compose_config("ebm.interactions=2", "ebm.monotone=false", "ebm.outer_bags=1").ebm
    generator = np.random.default_rng(0)
    features = generator.normal(size=(1000, 3))
    labels = (features @ [1, 0.5, 0] + generator.logistic(size=1000) > 0).astype(int)
    proxies = [Proxy(f"p{i}", f"s{i}", Calculator("mean"), "", f"h{i}", "", "higher") for i in range(3)]
    ebm = fit_ebm(features, labels, config)
    importances = compute_importances(proxies, ebm, ebm.compute_contributions(features))
    expected = build_estimator(config, BinaryTarget(), [3], 0).fit(features, labels).term_importances()
    assert list(importances["term"].values()) == pytest.approx(expected)
    assert sum(importances["series"].values()) == pytest.approx(expected.sum())
    assert sum(importances["hypothesis"].values()) == pytest.approx(expected.sum())


def test_weighted_ebm_scales_interactions_and_bag_ranges():
    generator = np.random.default_rng(0)
    features = generator.normal(size=(300, 2))
    labels = generator.binomial(1, 0.2 + 0.6 * (features.prod(axis=1) > 0))
    ebm = fit_ebm(features, labels, compose_config("ebm.outer_bags=2", "ebm.monotone=false").ebm)
    weighted = Submodel({"theory": ebm}, EnsembleWeights({"theory": 0.25}, bias=1.0)).weighted_ebms["theory"]
    interaction_logits = ebm.get_interaction_function(2).logits
    assert np.ptp(interaction_logits) > 0.5
    assert weighted.get_interaction_function(2).logits == pytest.approx(interaction_logits / 4)
    function, weighted_function = ebm.get_feature_function(0), weighted.get_feature_function(0)
    assert weighted_function.min_logits == pytest.approx(function.min_logits / 4)
    assert weighted_function.max_logits == pytest.approx(function.max_logits / 4)
