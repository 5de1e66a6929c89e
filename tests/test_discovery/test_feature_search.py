"""The search and its diagnostics on synthetic states and logits, with and without repeated rows."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from thinc_humor.detector.config import DISCOVERED_GROUP, DiscoveryConfig
from thinc_humor.detector.features import FeatureDataset
from thinc_humor.detector.training import TrainingSets
from thinc_humor.discovery.diagnostics import ConfoundDetector, DiscoveryDiagnostics
from thinc_humor.discovery.selection import FeatureSearch
from thinc_humor.evidence.attribution import LossDecomposition
from thinc_humor.harness.composition import compose_plan
from thinc_humor.reporting.tables import build_discovery_table
from thinc_humor.runtime.arrays import Ragged
from thinc_humor.runtime.cache import NullCache
from thinc_humor.tools.series import SeriesBatch

THEORY = "relief"
TEXT_COUNT = 150


@pytest.fixture(scope="module")
def config():
    return compose_plan(f"theories.names=[{THEORY}]", "discover.features=2", "benchmark=none").detector_config


@pytest.fixture(autouse=True)
def training_rows(monkeypatch):
    """Replace the theory's EBM by the identity, and record the rows of each fit."""
    recorded_rows = []

    def fit_identity(self, theory_names, rows, ebm_config):
        recorded_rows.append(rows)
        return {THEORY: SimpleNamespace(compute_logits=lambda features: features, intercept=0)}

    monkeypatch.setattr(TrainingSets, "fit_theory_ebms", fit_identity)
    return recorded_rows


def make_dataset(repeat_count):
    """Return `TEXT_COUNT` texts with `repeat_count` rows each. The word "walrus" determines most labels."""
    generator = np.random.default_rng(0)
    has_cue = generator.random(TEXT_COUNT) < 0.3
    table = pd.DataFrame(
        {
            "text": [f"text{index} {'walrus' if cue else ''}" for index, cue in enumerate(has_cue)],
            "label": 1 * (has_cue ^ (generator.random(TEXT_COUNT) < 0.1)),
            "split": np.resize(["train", "train", "dev"], TEXT_COUNT),
            "weight": 1.0,
            "extra": False,
        }
    )
    states = np.outer(has_cue, generator.normal(size=20)) + generator.normal(0, 0.2, (TEXT_COUNT, 20))
    logits = generator.normal(size=TEXT_COUNT)
    indices = np.arange(TEXT_COUNT).repeat(repeat_count)
    series = SeriesBatch([], {"noise": Ragged.from_rows(logits[indices, None])}, {}, {0: states[indices]})
    features = {THEORY: logits[indices], DISCOVERED_GROUP: 2.0 * has_cue[indices]}
    return FeatureDataset(table.iloc[indices].reset_index(drop=True), series, features)


def run_search(config, dataset):
    return DiscoveryDiagnostics(FeatureSearch(TrainingSets.from_dataset(config, dataset, NullCache())))


def test_discovery_below_default_threshold_has_firing_texts(config):
    """A cue in 30% of the texts has a z score of 1.5, and a random direction fires from 2."""
    dataset = make_dataset(1)
    dataset.series.states[0] += 100 * dataset.features[DISCOVERED_GROUP][:, None]
    diagnostics = run_search(replace(config, discover=DiscoveryConfig(2, 256)), dataset)
    assert len(diagnostics.confirmed[0].typical_rows) == 3
    assert diagnostics.table["fires_on"].min() >= 5 / TEXT_COUNT
    assert "0.0%" not in build_discovery_table(diagnostics.confirmed, config.target).rows[0]


def test_profile_counts_repeated_text_once(config, monkeypatch):
    monkeypatch.setattr("thinc_humor.discovery.diagnostics.REPLICATION_SEED_COUNT", 0)
    dataset = make_dataset(10)
    profile = run_search(config, dataset).profiles[0]
    dev_texts = dataset.table.query("split == 'dev'")["text"].drop_duplicates()
    assert profile.feature.name_phrases == ["walrus"]
    assert 5 <= profile.name_check.firing_count <= dev_texts.str.contains("walrus").sum() + 3
    assert dataset.table["text"][profile.typical_rows].nunique() == 3
    assert profile.is_discovery


def test_repeats_do_not_narrow_loss_decomposition_interval(config):
    submodels = dict.fromkeys(
        config.target.subtask_names, SimpleNamespace(compute_logits=lambda features: features)
    )
    model = SimpleNamespace(
        config=config, target=config.target, theories=config.theories, submodels=submodels
    )
    single, repeated = (
        LossDecomposition.from_model(model, make_dataset(count), 500).discovered for count in (1, 10)
    )
    assert repeated.high - repeated.low > 0.8 * (single.high - single.low)


@pytest.mark.parametrize("cluster_column", ["text", "pair", "group", "context"])
def test_folds_keep_cluster_together(config, training_rows, cluster_column):
    dataset = make_dataset(4)
    table = dataset.table
    dataset.table = table.assign(**{"text": table.index.astype(str), cluster_column: table["text"]})
    assert run_search(replace(config, discover=DiscoveryConfig(2, 2)), dataset).search.discovered_features
    assert [set(rows[cluster_column].value_counts()) for rows in training_rows] == [{4}] * 3


def test_folds_keep_hard_negative_with_its_joke(config, training_rows):
    dataset = make_dataset(1)
    jokes = dataset.table.query("label == 1")
    negative_rows = jokes.assign(text="edited " + jokes["text"], label=0, joke=jokes.index)
    negatives = FeatureDataset(
        negative_rows, SeriesBatch([], {}, {}, {0: dataset.series.states[0][jokes.index]}), {}
    )
    table = pd.concat([dataset.table, negative_rows], ignore_index=True)
    features = {THEORY: dataset.features[THEORY][[*dataset.table.index, *jokes.index]]}
    config = replace(config, hard_negative_count=len(jokes), discover=DiscoveryConfig(2, 2))
    sets = TrainingSets(config, NullCache(), dataset, table, {"twist": table}, features, negatives)
    assert FeatureSearch(sets).discovered_features
    assert len(training_rows) == 3
    for rows in training_rows:
        assert set(rows["joke"].dropna()) == set(rows.query("label == 1").index)


def test_length_punctuation_and_source_are_confounds_and_topic_is_not():
    generator = np.random.default_rng(0)
    word_counts = generator.integers(3, 30, 600)
    has_exclamation, has_link, has_topic, is_extra = generator.random((4, 600)) < 0.2
    texts = [
        "so " * count + ("cat" if topic else "dog") + "!" * int(exclamation) + " www.a.b" * int(link)
        for count, topic, exclamation, link in zip(
            word_counts, has_topic, has_exclamation, has_link, strict=True
        )
    ]
    rows = pd.DataFrame({"text": texts, "source": np.where(is_extra, "more", ""), "group": range(600)})
    detector = ConfoundDetector(rows)
    features = np.log(word_counts), has_exclamation, has_link, is_extra, has_topic
    confounds = [detector.find_confound(values + generator.normal(0, 0.2, 600)) for values in features]
    expected = ["the text's length", "exclamation marks", "links", "the dataset that a text is from", None]
    assert [confound and confound.cause for confound in confounds] == expected
