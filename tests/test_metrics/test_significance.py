"""Intervals and significance tests, on simulated predictions with a known true difference."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ttest_rel
from statsmodels.stats.multitest import multipletests

from thinc_humor.datasets.clusters import compute_cluster_ids
from thinc_humor.metrics import significance
from thinc_humor.metrics.scores import ACCURACY, AUROC, F1
from thinc_humor.metrics.significance import (
    Estimate,
    adjust_holm,
    bootstrap,
    bootstrap_means,
    bootstrap_metric,
    compare_configurations,
    estimate_metric,
)


def simulate_models(seed, text_count, skills, metric=F1, seed_count=1, seed_spread=0.0):
    """Return labels, and the input of `metric` for models with shared text effects and independent noise."""
    rng = np.random.default_rng(seed)
    labels, text_effects = (rng.random(text_count) < 0.6).astype(int), rng.normal(size=text_count)

    def simulate_model(skill):
        skill += rng.normal(0, seed_spread)
        probabilities = expit(skill * (2 * labels - 1) + text_effects + rng.normal(0, 0.4, text_count))
        return probabilities >= 0.5 if metric.uses_decisions else probabilities

    return labels, [{index: simulate_model(skill) for index in range(seed_count)} for skill in skills]


def estimate_rejection_rate(simulation_count, metric=F1, **design):
    rejections = []
    for seed in range(simulation_count):
        labels, configurations = simulate_models(seed, metric=metric, **design)
        _, differences = compare_configurations(metric, labels, configurations, resample_count=300)
        rejections.append(any(difference.significant for difference in differences))
    return np.mean(rejections)


@pytest.mark.simulation
@pytest.mark.parametrize(
    "design",
    [
        pytest.param({"text_count": 1000, "skills": [1.2] * 2}, id="many_texts"),
        pytest.param({"text_count": 100, "skills": [1.2] * 2}, id="few_texts"),
        pytest.param({"text_count": 300, "skills": [1.2] * 2, "metric": AUROC}, id="auroc"),
        pytest.param({"text_count": 500, "skills": [1.2] * 10}, id="ten_models"),
        pytest.param(
            {"text_count": 500, "skills": [1.2] * 2, "seed_count": 3, "seed_spread": 0.15}, id="seeds"
        ),
    ],
)
def test_family_wise_error_rate_is_about_five_percent(design):
    assert estimate_rejection_rate(400, **design) <= 0.07  # Two standard errors above 5%.


@pytest.mark.simulation
def test_comparison_has_power_against_a_planted_difference():
    assert estimate_rejection_rate(100, text_count=1000, skills=[1.2, 1.5]) >= 0.9


def test_only_the_worse_configuration_differs_significantly():
    _, differences = compare_configurations(F1, *simulate_models(0, 1000, [1.2, 1.2, 0.7, 1.2]))
    assert [difference.significant for difference in differences] == [False, True, False]
    assert differences[1].high < 0


def test_accuracy_difference_matches_the_paired_t_test():
    labels, configurations = simulate_models(3, 800, [1.2, 1.3])
    first_hits, second_hits = (1 * (by_seed[0] == labels) for by_seed in configurations)
    expected = ttest_rel(second_hits, first_hits)
    _, [difference] = compare_configurations(ACCURACY, labels, configurations)
    assert (difference.low, difference.high) == pytest.approx(expected.confidence_interval(), abs=0.001)
    assert difference.p == pytest.approx(expected.pvalue, rel=0.2)


def test_seed_variance_widens_the_interval_and_duplicate_seeds_do_not_narrow_it():
    labels, [first, second, outlier] = simulate_models(0, 1000, [1.2, 1.2, 2])

    def compute_width(by_seed):
        _, [difference] = compare_configurations(F1, labels, [dict.fromkeys(by_seed, first[0]), by_seed])
        return difference.high - difference.low

    assert compute_width(dict.fromkeys(range(3), second[0])) == pytest.approx(compute_width(second))
    assert compute_width({0: second[0], 1: second[0], 2: outlier[0]}) > 3 * compute_width(second)


def test_equal_predictions_do_not_differ():
    labels, [by_seed] = simulate_models(0, 50, [1], AUROC)
    _, [difference] = compare_configurations(AUROC, labels, [by_seed, by_seed])
    assert (difference.value, difference.low, difference.high, difference.corrected_p) == (0, 0, 0, 1)


@pytest.mark.parametrize("p_values", [[0.04, 0.001, 0.03, 0.6, 0.011, 0.7], [0.02, 0.02, 0.9, 0.8]])
def test_holm_correction_matches_statsmodels(p_values):
    assert adjust_holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("estimate_interval", [bootstrap_metric, estimate_metric])
def test_pairs_are_resampled_as_clusters(estimate_interval):
    """Exactly one prediction of each pair is correct, so no resample of pairs changes the accuracy."""
    rows = pd.DataFrame({"text": map(str, range(200)), "label": np.arange(200) % 2})
    rows["pair"] = rows.index // 2
    arguments = ACCURACY, rows["label"].to_numpy(), rows["pair"].to_numpy() % 2
    assert estimate_interval(*arguments, cluster_ids=compute_cluster_ids(rows)) == Estimate(0.5, 0.5, 0.5)
    assert estimate_interval(*arguments).low < 0.45


def test_bootstrap_returns_the_sample_and_then_resamples_of_whole_clusters(monkeypatch):
    cluster_ids = np.array([7, 3, 7, 40, 3, 7])
    counts = bootstrap(np.transpose, cluster_ids, resample_count=25)
    assert counts.shape == (6, 26)
    assert (counts[:, 0] == 1).all()
    assert (counts[[0, 0, 1]] == counts[[2, 5, 4]]).all()
    assert (counts[[0, 1, 3]].sum(axis=0) == 3).all()
    monkeypatch.setattr(significance, "MAX_BATCH_ELEMENTS", 20)
    np.testing.assert_array_equal(bootstrap(np.transpose, cluster_ids, resample_count=25), counts)


def test_bootstrapped_mean_has_the_standard_error_of_the_cluster_means():
    cluster_means = np.random.default_rng(0).normal(size=100)
    [means] = bootstrap_means(cluster_means.repeat(5)[None], np.arange(500) // 5)
    assert means[0] == pytest.approx(cluster_means.mean())
    assert means[1:].std() == pytest.approx(cluster_means.std() / 10, rel=0.05)
