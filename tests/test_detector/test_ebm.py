"""Fitted EBMs: their agreement with InterpretML, their cache keys and the monotonicity constraint."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from thinc_humor.detector.ebm import EBMConfig, build_estimator, fit_ebms
from thinc_humor.harness.composition import compose_plan
from thinc_humor.runtime.cache import NullCache
from thinc_humor.runtime.files import ROOT, read_default_settings, read_yaml
from thinc_humor.targets.classification import BinaryTarget

PAPER_CONFIG = EBMConfig(
    **read_yaml(ROOT / "conf/ebm/paper.yaml")["ebm"] | {"outer_bags": 2, "max_rounds": 200}
)
DEFAULT_CONFIG = EBMConfig(**read_default_settings("ebm") | {"outer_bags": 1})
SIGNS = [1, -1, 1]


def fit_ebm(features, labels, config, seed=0, cache=None, signs=None):
    signs = signs or [1] * features.shape[1]
    weights = np.ones(len(labels))
    return fit_ebms(BinaryTarget(), [features], signs, labels, weights, config, seed, cache or NullCache())[0]


def fit_reference(features, labels, config, widths):
    """Fit InterpretML's estimator in this process, since another joblib backend restarts the workers."""
    return build_estimator(config, BinaryTarget(), widths, 0).set_params(n_jobs=1).fit(features, labels)


@pytest.fixture(scope="module")
def samples():
    """The features are an increasing effect, a flag, one with missing values, a constant and only NaN."""
    random = np.random.default_rng(0)
    features = random.normal(size=(400, 5))
    features[:, 1] = features[:, 1] > 0
    features[::7, 2] = np.nan
    features[:, 3:] = [1, np.nan]
    return features, (2 * features[:, 0] + random.logistic(size=400) > 0).astype(int)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:All-NaN")
@pytest.mark.parametrize(("interactions", "expected_count"), [("all", 10), (2, 2), (0, 0), (99, 10)])
def test_arrays_reproduce_interpretml_predictions(samples, cache, interactions, expected_count):
    config = replace(PAPER_CONFIG, interactions=interactions)
    ebm = fit_ebm(*samples, config, cache=cache)
    reference = fit_reference(*samples, config, [5])
    features = np.random.default_rng(1).normal(scale=3, size=(60, 5))
    features[:10, :2] = np.nan
    features[10:30, 0] = ebm.get_feature_function(0).cuts[:20]
    expected = reference.predict_proba(features)[:, 1]
    np.testing.assert_allclose(expit(ebm.compute_logits(features)), expected, atol=1e-12)
    assert len(ebm.arrays["pairs"]) == expected_count


def test_feature_function_recovers_effect_within_bag_range(samples):
    function = fit_ebm(*samples, PAPER_CONFIG).get_feature_function(0)
    assert function.logits[1] < -1 < 1 < function.logits[-1]
    assert (function.min_logits - 1e-9 <= function.logits).all()
    assert (function.logits <= function.max_logits + 1e-9).all()


def test_cache_key_depends_on_labels_seed_and_settings(samples, cache):
    features, labels = samples[0][:, :1], samples[1]
    ebms = [
        fit_ebm(features, labels, PAPER_CONFIG, 0, cache),
        fit_ebm(features, np.append(1 - labels[0], labels[1:]), PAPER_CONFIG, 0, cache),
        fit_ebm(features, labels, PAPER_CONFIG, 1, cache),
        fit_ebm(features, labels, replace(PAPER_CONFIG, max_bins=8), 0, cache),
    ]
    assert len({ebm.compute_logits(features).tobytes() for ebm in ebms}) == 4


@pytest.mark.parametrize("interactions", ["all", 2])
def test_joint_fit_partitions_terms_without_interactions_across_groups(cache, interactions):
    features = np.random.default_rng(0).normal(size=(400, 5))
    # The strongest interaction, of features 0 and 4, spans the two groups.
    labels = (features[:, 0] * features[:, 4] + features[:, 3] > 0).astype(int)
    config = replace(PAPER_CONFIG, interactions=interactions)
    matrices = [features[:, :2], features[:, 2:]]
    first, second = fit_ebms(BinaryTarget(), matrices, [1] * 5, labels, np.ones(400), config, 0, cache)
    reference = fit_reference(features, labels, config, [2, 3])
    total = first.compute_logits(matrices[0]) + second.compute_logits(matrices[1]) - first.intercept
    np.testing.assert_allclose(total, reference.decision_function(features), atol=1e-9)
    assert (0, 4) not in reference.term_features_
    assert len(first.terms) + len(second.terms) == 5 + (4 if interactions == "all" else 2)


def test_sample_weights_affect_fit_but_not_text_counts(cache):
    features, labels = np.ones((200, 1)), np.tile([0, 1], 100)
    [ebm] = fit_ebms(BinaryTarget(), [features], [1], labels, 1.0 + 3 * labels, PAPER_CONFIG, 0, cache)
    assert expit(ebm.compute_logits(features)[0]) == pytest.approx(0.8, abs=0.01)
    assert ebm.get_feature_function(0).text_counts.sum() == 200


def draw_interaction_samples(seed):
    """Positives have a high first and a low second feature. The third contradicts its sign in `SIGNS`."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(2000, 3))
    first, second, third = features.T
    labels = random.binomial(1, expit(5 * (first > 0) * (second < 0) - 1.5 - third + first * third))
    features[::20, 0] = np.nan
    return features, labels


def fit_interaction_ebm(**changes):
    return fit_ebm(*draw_interaction_samples(0), replace(DEFAULT_CONFIG, **changes), signs=SIGNS)


def compute_min_signed_step(ebm):
    values = [np.nan, *np.linspace(-3, 3, 40)]
    logits = ebm.compute_logits(np.array(list(product(values, repeat=3)))).reshape(41, 41, 41)
    steps = [sign * np.diff(np.delete(logits, 0, axis), axis=axis) for axis, sign in enumerate(SIGNS)]
    return min(step.min() for step in steps)


def test_default_fit_is_monotone_including_interactions():
    assert compute_min_signed_step(fit_interaction_ebm()) > -1e-9
    assert compute_min_signed_step(fit_interaction_ebm(monotone=False)) < -0.3


def test_monotone_fit_learns_interaction_in_hypothesized_direction():
    features, labels = draw_interaction_samples(1)
    with_interactions, without_interactions = (
        log_loss(labels, expit(ebm.compute_logits(features)))
        for ebm in (fit_interaction_ebm(), fit_interaction_ebm(interactions=0))
    )
    assert with_interactions < without_interactions - 0.01


@pytest.mark.parametrize(("correlation", "coefficient"), [(0, -0.7), (-0.8, 1)])
def test_monotone_function_follows_conditional_effect(correlation, coefficient):
    """Marginally, the second feature is lower in jokes in both cases. If correlated, it is a suppressor."""
    random = np.random.default_rng(0)
    features = random.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 2000)
    labels = random.binomial(1, expit(features @ [2, coefficient]))
    function = fit_ebm(features, labels, replace(DEFAULT_CONFIG, interactions=0)).get_feature_function(1)
    low, high = function.logits[function.to_bins(np.array([-1, 1]))]
    assert roc_auc_score(labels, features[:, 1]) < 0.45
    assert high - low == pytest.approx(2 * max(coefficient, 0), rel=0.4, abs=0.05)


@pytest.mark.parametrize("option", ["proxies=paper", "+experiment=best", "+experiment=bundled"])
def test_replication_and_most_accurate_configs_are_unconstrained(option):
    assert not compose_plan(option).config.ebm.monotone
