"""Selection and its test, on synthetic features and logits."""

import numpy as np
import pandas as pd
import pytest

from thinc_humor.discovery.diagnostics import DISCOVERY_LEVEL
from thinc_humor.discovery.selection import ResidualModel, select_features
from thinc_humor.harness.composition import compose_plan
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.classification import BinaryTarget
from thinc_humor.targets.regression import RegressionTarget


def run_selection(labels, logits, features, feature_count, target=None, **columns):
    texts = [f"t{index}" for index in range(len(labels))]
    rows = pd.DataFrame({"text": texts, "label": labels, "weight": 1.0} | columns)
    return select_features(
        {"voice": ResidualModel(target or BinaryTarget(), rows, logits, features)}, feature_count
    )


@pytest.mark.parametrize("noise", [0, 0.05])
def test_copy_of_theory_or_of_earlier_feature_is_not_significant(noise):
    generator = np.random.default_rng(0)
    theory, cue = generator.normal(size=(2, 400))
    labels = 1 * (3 * theory + 3 * cue + generator.logistic(size=400) > 0)
    features = np.column_stack([cue, cue, theory]) + noise * generator.normal(size=(400, 3))
    selections = run_selection(labels, theory[:, None], features, 3)
    assert selections[0].candidate_index in (0, 1)
    assert [selection.p < DISCOVERY_LEVEL for selection in selections] == [True, False, False]


def test_planted_features_are_selected_in_order_of_effect():
    generator = np.random.default_rng(0)
    values = generator.normal(size=(2000, 30))
    labels = 1 * (3 * values[:, 0] - values[:, 7] + 0.5 * values[:, 9] + generator.logistic(size=2000) > 0)
    first, second, third = run_selection(labels, values[:, :1], values[:, 1:], 3)
    assert [(first.candidate_index, first.sign), (second.candidate_index, second.sign)] == [(6, -1), (8, 1)]
    assert second.p < DISCOVERY_LEVEL < third.p


def test_selection_is_invariant_to_rating_scale():
    generator = np.random.default_rng(0)
    features, logits = generator.normal(size=(300, 20)), generator.normal(size=(300, 1))
    ratings = logits[:, 0] + 0.4 * features[:, 3] + generator.normal(size=300)
    small, large = (
        run_selection(scale * (ratings + 50), scale * logits, features, 4, RegressionTarget())
        for scale in (1e-3, 1e5)
    )
    assert [selection.candidate_index for selection in small] == [
        selection.candidate_index for selection in large
    ]
    assert small[0].candidate_index == 3
    assert small[0].p == pytest.approx(large[0].p, rel=0.01)


@pytest.mark.simulation
@pytest.mark.parametrize("cluster_column", [None, "text", "pair", "group", "context"])
def test_false_discovery_rate_on_random_labels(cluster_column):
    """The 10 rows of a cluster share their label and features, as one text's rows for 10 raters nearly do."""
    generator = np.random.default_rng(0)
    cluster_ids = np.arange(300) // (10 if cluster_column else 1)
    columns = {cluster_column: cluster_ids.astype(str)} if cluster_column else {}
    discovery_count = 0
    for _ in range(40):
        features = generator.normal(size=(300, 40)).clip(min=0)[cluster_ids]
        labels = generator.integers(2, size=300)[cluster_ids]
        first, _ = run_selection(labels, generator.normal(size=(300, 2)), features, 2, **columns)
        discovery_count += first.p < DISCOVERY_LEVEL
    assert discovery_count <= 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["discover.features=-1"], "from 0 to 256"),
        (["discover.features=257"], "from 0 to 256"),
        (["discover.features=5", "discover.random=4"], r"from discover.features \(5\)"),
        (["discover.features=5", "ensemble=soft_vote"], "soft.vote"),
    ],
)
def test_plan_rejects_invalid_discovery_settings(overrides, message):
    with pytest.raises(InputError, match=message):
        compose_plan(*overrides)
