"""The AUROC of rows with repeats, pairs and contexts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from thinc_humor.evidence.scores import build_auroc_estimator


def make_rows(labels, **columns):
    return pd.DataFrame(
        {"text": [f"text {index}" for index in range(len(labels))], "label": labels} | columns
    )


def make_contests(context_count, text_count, offset, seed=0):
    """Return rows and scores that are independent within a context. Its mean rating is `offset` per score."""
    generator = np.random.default_rng(seed)
    contexts = np.arange(context_count).repeat(text_count)
    means = np.linspace(-2, 2, context_count)[contexts]
    ratings = generator.normal(size=len(contexts)) + offset * means
    return make_rows(ratings, context=[f"cartoon {index}" for index in contexts]), generator.normal(means)


def test_auroc_with_ties_matches_scikit_learn():
    labels = np.arange(300) % 3 // 2
    scores = np.random.default_rng(0).normal(labels).round()
    estimator = build_auroc_estimator(make_rows(labels))
    expected = pytest.approx(roc_auc_score(labels, scores))
    assert estimator.compute_auroc(scores) == estimator.estimate_auroc(scores)[0].value == expected


def test_interval_covers_true_auroc():
    labels = np.arange(300) % 3 // 2
    estimator = build_auroc_estimator(make_rows(labels))
    estimates = [
        estimator.estimate_auroc(np.random.default_rng(seed).normal(labels))[0] for seed in range(400)
    ]
    expected = 0.76025  # The normal CDF at 1 / sqrt(2).
    assert 0.92 <= np.mean([estimate.low <= expected <= estimate.high for estimate in estimates]) <= 0.98


def test_repeated_texts_do_not_narrow_interval():
    rows = make_rows(np.arange(100) % 2)
    scores = np.random.default_rng(0).normal(rows["label"])
    single, single_error = build_auroc_estimator(rows).estimate_auroc(scores)
    repeated_rows = pd.concat([rows] * 4, ignore_index=True)
    repeated, repeated_error = build_auroc_estimator(repeated_rows).estimate_auroc(np.tile(scores, 4))
    assert (repeated.low, repeated_error) == pytest.approx((single.low, single_error))


def test_paired_auroc_compares_partners_and_omits_unpaired_text():
    estimator = build_auroc_estimator(make_rows([0, 1, 1, 0, 0, 1, 0, 1, 1], pair=list("aabbccdde")))
    assert estimator.compute_auroc(np.array([1, 2, 20, 10, 5, 5, 9, 8, 0])) == (1 + 1 + 0.5 + 0) / 4


def test_context_offsets_do_not_change_auroc():
    (rows, scores), (shifted_rows, _) = make_contests(40, 10, 0), make_contests(40, 10, 5)
    expected = build_auroc_estimator(rows).estimate_auroc(scores)
    assert build_auroc_estimator(shifted_rows).estimate_auroc(scores) == expected
    assert build_auroc_estimator(shifted_rows.drop(columns="context")).compute_auroc(scores) > 0.85


def test_stratified_auroc_is_van_elteren_weighted_mean():
    generator = np.random.default_rng(0)
    contexts = np.repeat(["a", "b", "c"], [10, 25, 60])
    rows = make_rows(generator.integers(2, size=95), context=contexts)
    rows["score"] = generator.normal(rows["label"] + (contexts == "b")).round()
    groups = [group for _, group in rows.groupby("context")]
    aurocs = [roc_auc_score(group["label"], group["score"]) for group in groups]
    weights = [group["label"].sum() * (1 - group["label"]).sum() / len(group) for group in groups]
    auroc = build_auroc_estimator(rows).compute_auroc(rows["score"].to_numpy())
    assert auroc == pytest.approx(np.average(aurocs, weights=weights))


def test_stratified_interval_covers_true_auroc():
    estimator = build_auroc_estimator(make_contests(40, 8, 5)[0])
    estimates = [estimator.estimate_auroc(make_contests(40, 8, 5, seed)[1])[0] for seed in range(1, 301)]
    assert 0.91 <= np.mean([estimate.low <= 0.5 <= estimate.high for estimate in estimates]) <= 0.98


@pytest.mark.parametrize(
    "contexts", [np.arange(100), np.arange(100) % 10], ids=["one text per context", "one label per context"]
)
def test_auroc_is_unstratified_if_label_is_constant_within_contexts(contexts):
    rows = make_rows(np.arange(100) % 2, context=contexts.astype(str))
    scores = np.random.default_rng(0).normal(rows["label"])
    assert build_auroc_estimator(rows).compute_auroc(scores) == pytest.approx(
        roc_auc_score(rows["label"], scores)
    )
