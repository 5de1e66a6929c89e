"""Repeats of a text, such as one row per rater, count as one sampling unit."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from thinc_humor.evidence.scores import add_predictions, score_predictions
from thinc_humor.metrics.significance import bootstrap_metric, compute_wilson_interval
from thinc_humor.targets.classification import BinaryTarget
from thinc_humor.targets.regression import RegressionTarget


@pytest.mark.parametrize("target", [BinaryTarget(), RegressionTarget(-9, 9)], ids=["two classes", "ratings"])
def test_repeating_every_row_changes_no_score_interval_or_p_value(target):
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=60) if target.has_threshold else generator.normal(size=60)
    rows = pd.DataFrame({"text": map(str, range(60)), "label": labels})
    predictions = {model: generator.random(60) for model in ("ensemble", "other")}
    rows = add_predictions(target, rows, predictions, dict.fromkeys(predictions, 0.5))
    repeated = pd.concat([rows] * 10, ignore_index=True)
    assert score_predictions(target, "test", repeated, predictions) == pytest.approx(
        score_predictions(target, "test", rows, predictions)
    )


def test_proportion_of_repeated_rows_has_the_wilson_interval_of_the_distinct_rows():
    outcomes = np.arange(40) < 10
    expected = 0.25, *proportion_confint(10, 40, method="wilson")
    assert astuple(compute_wilson_interval(outcomes.repeat(5), np.arange(40).repeat(5))) == pytest.approx(
        expected
    )


def test_single_cluster_gives_the_widest_interval():
    labels = np.arange(20) % 2
    estimate = bootstrap_metric(
        BinaryTarget.metrics["f1"], labels, labels, cluster_ids=np.zeros(20, dtype=int)
    )
    assert astuple(estimate) == (1, 0, 1)
