"""The ranking of theories and the conclusion, on results that are given directly."""

from dataclasses import replace

import pytest

from thinc_humor.datasets.clusters import RowCounts
from thinc_humor.evidence.verdicts import (
    ConclusionKind,
    SampleSummary,
    SkipReason,
    TheoryResult,
    TheoryResults,
    Verdict,
    VerdictLabel,
    is_informative,
    read_theory_results,
)
from thinc_humor.metrics.significance import Estimate

POSITIVE_GAIN = Estimate(0.2, 0.1, 0.3)


def make_estimate(value):
    return Estimate(value, value - 0.05, value + 0.05)


def make_result(label, auroc, share=None, p=0.001, ahead_of=(), skip_reason=None):
    verdict = Verdict(
        label=VerdictLabel(label), auroc=make_estimate(auroc), p=p, p_holm=2 * p, skip_reason=skip_reason
    )
    return TheoryResult(verdict, 0.1, share=share and make_estimate(share), ahead_of=list(ahead_of))


def make_results(gain=None, minority_count=30, **theories):
    sample = SampleSummary(RowCounts(100, 100, False, False), 100, minority_count, 100, minority_count)
    return TheoryResults(theories, sample, gain)


@pytest.mark.parametrize(
    ("gain", "expected"), [(POSITIVE_GAIN, "badce"), (Estimate(0.1, -0.1, 0.3), "abdce"), (None, "abdce")]
)
def test_ranking_uses_shares_only_for_supported_theories_and_positive_gain(gain, expected):
    results = make_results(
        gain,
        e=make_result("contradicted", 0.3, 0.9),
        c=make_result("inconclusive", 0.52, 0.8),
        d=make_result("inconclusive", 0.95, 0.1),
        a=make_result("supported", 0.8, 0.2),
        b=make_result("supported", 0.7, 0.3),
    )
    assert "".join(results.ranked) == expected


@pytest.mark.parametrize(
    ("minority_count", "result", "expected"),
    [
        (29, make_result("inconclusive", 0.9, skip_reason=SkipReason.TOO_FEW_TEXTS), "TOO_FEW_TEXTS"),
        (30, make_result("inconclusive", 0.9, skip_reason=SkipReason.NO_CONTROLS), "NONE_TESTED"),
        (30, make_result("inconclusive", 0.55), "NONE_SUPPORTED"),
        (30, make_result("contradicted", 0.2), "NONE_SUPPORTED"),
        (30, make_result("supported", 0.8), "THEORIES_SUPPORTED"),
    ],
)
def test_conclusion_kind(minority_count, result, expected):
    conclusion = make_results(minority_count=minority_count, a=result).conclusion
    assert conclusion.kind == ConclusionKind[expected]
    assert conclusion.leaders == (["a"] if expected == "THEORIES_SUPPORTED" else [])


def test_leaders_exclude_theories_significantly_behind_the_strongest():
    conclusion = make_results(
        POSITIVE_GAIN,
        third=make_result("supported", 0.9, 0.1, p=0.02),
        first=make_result("supported", 0.7, 0.5, p=0.001, ahead_of=["third"]),
        second=make_result("supported", 0.8, 0.4, p=0.004),
        skipped=make_result("inconclusive", 0.5, 0.01, skip_reason=SkipReason.CONSTANT_SCORE),
    ).conclusion
    assert (conclusion.supported, conclusion.leaders) == (["first", "second", "third"], ["first", "second"])
    assert (conclusion.max_p_holm, conclusion.tested_count) == (0.008, 3)
    assert conclusion.unsupported_top_share is None


def test_all_supported_theories_lead_without_significant_gain():
    theories = {
        "a": make_result("supported", 0.9, 0.9, ahead_of=["b"]),
        "b": make_result("supported", 0.6, 0.1),
    }
    assert make_results(Estimate(0.1, -0.1, 0.3), **theories).conclusion.leaders == ["a", "b"]


def test_unsupported_theory_with_largest_share_is_reported_but_does_not_lead():
    theories = {
        "a": make_result("inconclusive", 0.6, 0.7, ahead_of=["b"]),
        "b": make_result("supported", 0.7, 0.3),
    }
    conclusion = make_results(POSITIVE_GAIN, **theories).conclusion
    assert (conclusion.leaders, conclusion.unsupported_top_share) == (["b"], "a")


def test_multiclass_result_is_that_of_the_best_class_in_predicted_direction():
    unrelated = make_result("inconclusive", 0.5, p=0.5)
    classes = {
        "reversed": make_results(a=make_result("contradicted", 0.1, p=1e-9), b=unrelated),
        "weak": make_results(a=make_result("supported", 0.9, p=0.01), b=unrelated),
        "strong": make_results(minority_count=50, a=make_result("supported", 0.8, p=0.001), b=unrelated),
    }
    results = TheoryResults.from_classes(classes)
    assert results.get_best_class("a") == "strong"
    assert results.theories["a"] == classes["strong"].theories["a"]
    assert (results.get_supported_classes("a"), results.get_supported_classes("b")) == (
        ["weak", "strong"],
        [],
    )
    assert (results.conclusion.kind, results.conclusion.supported_class_count) == (
        ConclusionKind.CLASSES_SUPPORTED,
        2,
    )
    assert results.sample.minority_count == 50


@pytest.mark.parametrize(
    ("label", "auroc", "hypothesis_aurocs", "expected"),
    [
        ("supported", 0.8, [0.6, 0.7, 0.8], ["h2", "h1"]),
        ("supported", 0.8, [0.4, 0.8, 0.5], ["h1"]),
        ("contradicted", 0.2, [0.4, 0.8, 0.2], ["h2", "h0"]),
    ],
)
def test_main_hypotheses_have_the_direction_of_the_verdict(label, auroc, hypothesis_aurocs, expected):
    hypotheses = {
        f"h{index}": Verdict(auroc=make_estimate(value)) for index, value in enumerate(hypothesis_aurocs)
    }
    assert replace(make_result(label, auroc), hypotheses=hypotheses).select_main_hypotheses() == expected


@pytest.mark.parametrize(
    ("share", "expected"),
    [
        (None, False),
        (Estimate(0.3, 0, 1), False),
        (Estimate(0.3, -0.1, 0.9), True),
        (Estimate(1, 0.5, 1.2), True),
    ],
)
def test_share_is_informative_unless_it_spans_zero_to_one(share, expected):
    assert is_informative(share) == expected


def test_results_round_trip_through_metrics():
    results = make_results(a=make_result("supported", 0.8, 0.4), b=make_result("contradicted", 0.2))
    assert read_theory_results(results.verdict_labels, results.to_metrics("evidence")) == results.theories


def test_stored_run_without_corrected_p_is_readable():
    metrics = make_results(a=make_result("supported", 0.8)).to_metrics("evidence")
    del metrics["evidence/a/p_holm"]
    results = read_theory_results({"a": "supported", "without_metrics": "supported"}, metrics)
    assert list(results) == ["a"]
    assert results["a"].verdict.p_holm is None
    assert results["a"].to_metrics("evidence/a") == metrics
