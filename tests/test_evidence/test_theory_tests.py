"""Verdicts and ranks on synthetic states with planted effects."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import mannwhitneyu
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

from thinc_humor.detector.features import FeatureDataset
from thinc_humor.evidence import theory_tests
from thinc_humor.evidence.config import EvidenceConfig
from thinc_humor.evidence.scores import build_auroc_estimator
from thinc_humor.evidence.theory_tests import TheoryEvaluator, TheoryTester
from thinc_humor.proxies.calculators import Calculator
from thinc_humor.proxies.proxy import Proxy, compute_proxy_features
from thinc_humor.runtime.arrays import Ragged
from thinc_humor.runtime.cache import NullCache
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.classification import BinaryTarget
from thinc_humor.tools.series import ControlHeads, SeriesBatch

STATE_SIZE = 30
TOKEN_COUNT = 4
CONTROL_HEAD_COUNT = 40
MEAN_LOG_ODDS = Calculator("average", log_odds=True)


def make_theory(*indices, direction="higher", calculator=MEAN_LOG_ODDS):
    return [Proxy(f"p{index}", f"s{index}", calculator, "", f"h{index}", "", direction) for index in indices]


def make_states(text_count, effects, seed=0):
    """Return states and labels. The first dimensions are higher by `effects` for the label 1."""
    labels = np.arange(text_count) % 2
    states = np.random.default_rng(seed).normal(size=(text_count, STATE_SIZE))
    states[:, : len(effects)] += np.outer(labels, effects)
    return states, labels


def make_dataset(theories, states, labels, heads=None, seed=0, uncontrolled=(), **columns):
    """Return a dataset in which series n is the probability of head n, which by default reads dimension n."""
    generator = np.random.default_rng(seed)
    heads = np.eye(STATE_SIZE) if heads is None else heads
    tokens = states[:, None] + 0.01 * generator.normal(size=(len(states), TOKEN_COUNT, STATE_SIZE))
    series = {f"s{index}": Ragged.from_rows(expit(tokens @ head)) for index, head in enumerate(heads)}
    control_heads = generator.normal(size=(STATE_SIZE, CONTROL_HEAD_COUNT)) / STATE_SIZE**0.5
    pool = ControlHeads(Ragged.from_rows(tokens @ control_heads))
    controls = {name: pool for name in series if name not in uncontrolled}
    texts = [f"text {index}" for index in range(len(labels))]
    table = pd.DataFrame({"text": texts, "label": labels, "split": "train", "extra": False} | columns)
    features = compute_proxy_features(theories, series, NullCache())
    return FeatureDataset(table, SeriesBatch([], series, {}, {}, controls=controls), features)


def evaluate_theories(theories, *arguments, **keywords):
    dataset = make_dataset(theories, *arguments, **keywords)
    evaluator = TheoryEvaluator(BinaryTarget(), theories, dataset, NullCache(), EvidenceConfig())
    return list(evaluator.evaluate_all_rows().theories.values())


def test_planted_theory_is_supported_and_its_reverse_is_contradicted():
    theories = {
        "planted": make_theory(0, 1, 2),
        "reverse": make_theory(0, 1, 2, direction="lower"),
        "unrelated": make_theory(3, 4),
    }
    states, labels = make_states(2000, [0.6, 0.6, 0.6])
    planted, reverse, unrelated = results = evaluate_theories(theories, states, labels)
    assert [result.verdict.label for result in results] == ["supported", "contradicted", "inconclusive"]
    assert planted.verdict.auroc.value == pytest.approx(
        roc_auc_score(labels, states[:, :3].sum(axis=1)), abs=0.005
    )
    assert planted.rank < 0.01 < 0.2 < unrelated.rank < 0.99 < reverse.rank


@pytest.mark.simulation
def test_effect_visible_in_random_directions_supports_no_theory():
    states, labels = make_states(3000, [2])
    heads = np.random.default_rng(1).normal(size=(100, STATE_SIZE)) / STATE_SIZE**0.5
    theories = {f"t{index}": make_theory(index) for index in range(100)}
    verdicts = [result.verdict for result in evaluate_theories(theories, states, labels, heads)]
    supported_count = sum(verdict.p < 0.05 and verdict.is_as_predicted for verdict in verdicts)
    rank_tests = [
        mannwhitneyu(row[labels == 1], row[labels == 0], alternative="greater") for row in heads @ states.T
    ]
    assert supported_count <= 5 < 25 < sum(test.pvalue < 0.025 for test in rank_tests)


def test_claim_with_uncontrolled_series_is_skipped():
    theories = {"uncontrolled": make_theory(0), "controlled": make_theory(1), "mixed": make_theory(0, 1)}
    uncontrolled, controlled, mixed = evaluate_theories(
        theories, *make_states(1000, [2, 2]), uncontrolled=["s0"]
    )
    assert uncontrolled.verdict.auroc.value > 0.9
    for result in (uncontrolled, mixed):
        assert (result.verdict.label, result.verdict.skip_reason) == ("inconclusive", "no_controls")
    assert [verdict.label for verdict in mixed.hypotheses.values()] == ["inconclusive", "supported"]
    assert controlled.verdict.p_holm == controlled.verdict.p < 0.05


@pytest.mark.parametrize("text_count", [100, 2000])
def test_holm_rejections_are_exactly_the_aurocs_outside_chance_range(text_count):
    theories = {f"t{index}": make_theory(index) for index in range(14)}
    results = evaluate_theories(theories, *make_states(text_count, [1.6, 0.9, 0.7, -0.8, 0.5]))
    verdicts = [result.verdict for result in results]
    is_rejected, expected, *_ = multipletests([verdict.p for verdict in verdicts], method="holm")
    is_outside = [
        not verdict.chance.low <= verdict.auroc.value <= verdict.chance.high for verdict in verdicts
    ]
    assert [verdict.p_holm for verdict in verdicts] == pytest.approx(expected)
    assert [verdict.label != "inconclusive" for verdict in verdicts] == is_outside == is_rejected.tolist()
    assert any(verdict.is_significant_only_uncorrected for verdict in verdicts)
    assert {verdict.family_size for verdict in verdicts} == {14}


@pytest.mark.simulation
def test_false_positive_rate_is_at_most_five_percent():
    theories = {f"t{index}": make_theory(index, index + 1, index + 2) for index in range(0, STATE_SIZE, 3)}
    results = [
        result
        for seed in range(10)
        for result in evaluate_theories(theories, *make_states(200, [], seed), seed=seed)
    ]
    assert np.mean([result.verdict.is_supported for result in results]) <= 0.05
    assert np.mean([result.supported_fraction for result in results]) <= 0.05


def test_hypotheses_are_corrected_within_their_theory():
    single, multiple = evaluate_theories(
        {"a": make_theory(0), "b": make_theory(*range(10))}, *make_states(1000, [1])
    )
    assert multiple.hypotheses["h0"].p_holm == pytest.approx(10 * single.hypotheses["h0"].p)


def test_repeats_do_not_count_toward_minimum_sample_size():
    states, labels = make_states(40, [3])
    texts = [f"text {index // 10}" for index in range(400)]
    [result] = evaluate_theories({"t": make_theory(0)}, states.repeat(10, 0), labels.repeat(10), text=texts)
    assert result.verdict.skip_reason == "too_few_texts"


def test_pairing_reveals_effect_hidden_by_pair_level_noise():
    states, labels = make_states(200, [1.5])
    states += 30 * np.random.default_rng(1).normal(size=(100, STATE_SIZE)).repeat(2, axis=0)
    arguments = {"t": make_theory(0)}, states / 30, labels
    assert evaluate_theories(*arguments)[0].verdict.label == "inconclusive"
    assert evaluate_theories(*arguments, pair=np.arange(200) // 2)[0].verdict.label == "supported"


def test_all_missing_proxy_is_skipped_and_tsfresh_proxy_is_tested():
    undefined = Calculator("agg_linear_trend", {"attr": "slope", "chunk_len": 9, "f_agg": "mean"})
    theories = {
        "a": make_theory(0, calculator=undefined),
        "b": make_theory(0, calculator=Calculator("median")),
    }
    missing, unvectorized = evaluate_theories(theories, *make_states(200, [2]))
    assert (missing.verdict.skip_reason, unvectorized.verdict.label) == ("constant_score", "supported")


def test_cached_results_are_reused_only_for_equal_counts(cache, monkeypatch):
    theories = {"t": make_theory(0, 1)}
    dataset = make_dataset(theories, *make_states(200, [1]))
    indices, estimator = np.arange(200), build_auroc_estimator(dataset.table)

    def run_tester(**counts):
        tester = TheoryTester(dataset, indices, cache, EvidenceConfig(**counts))
        return tester.test_theories(theories, indices, estimator)["t"]

    default = run_tester()
    assert default.verdict.null.degrees_of_freedom == CONTROL_HEAD_COUNT - 1
    assert run_tester(max_control_count=16).verdict.null.degrees_of_freedom == 16 // 2 - 1
    assert run_tester(null_draw_count=20).verdict.p != default.verdict.p
    monkeypatch.delattr(theory_tests, "ClaimTester")
    assert run_tester() == default


def test_estimator_is_built_once_per_subgroup(monkeypatch):
    row_counts = []

    def record_call(rows):
        row_counts.append(len(rows))
        return build_auroc_estimator(rows)

    monkeypatch.setattr(theory_tests, "build_auroc_estimator", record_call)
    theories = {"t": make_theory(0)}
    dataset = make_dataset(theories, *make_states(100, [1]), by=["a"] * 40 + ["b"] * 60)
    evaluator = TheoryEvaluator(BinaryTarget(), theories, dataset, NullCache(), EvidenceConfig())
    assert list(evaluator.evaluate_subgroups()) == ["a", "b"]
    assert row_counts == [40, 60]


@pytest.mark.parametrize(
    "name", ["resample_count", "null_draw_count", "permutation_count", "max_control_count"]
)
def test_config_rejects_too_small_count(name):
    with pytest.raises(InputError, match=rf"evidence\.{name} must be at least \d+, not 1"):
        EvidenceConfig(**{name: 1})
