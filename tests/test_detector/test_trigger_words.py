"""The trigger word model, on series with a known trigger."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from runs import fit_toy_detector

from thinc_humor.detector.features import FeatureDataset
from thinc_humor.detector.training import train_detector
from thinc_humor.detector.trigger_words import (
    TriggerWord,
    TriggerWordModel,
    get_trigger_offsets,
    train_trigger_model,
)
from thinc_humor.runtime.arrays import Ragged
from thinc_humor.runtime.cache import NullCache
from thinc_humor.tools.series import SeriesBatch, SoundAlike, TextSeries

TEXT = "red fox met old hen near barn"
SPANS = np.array([[0, 3], *([start, start + 4] for start in range(3, 19, 4)), [19, 24], [24, 29]])


@pytest.fixture(scope="module")
def labeled_samples():
    """400 jokes, their series and their trigger words' indices. The series `fear` peaks at the trigger."""
    random = np.random.default_rng(0)
    indices = random.integers(7, size=400)
    values = {
        "fear": np.eye(7)[indices] * 4 + random.normal(size=(400, 7)),
        "joy": random.normal(size=(400, 7)),
    }
    series = {name: Ragged.from_rows(list(rows)) for name, rows in values.items()}
    batch = SeriesBatch([TEXT] * 400, series, dict.fromkeys(series, [SPANS] * 400), {})
    return pd.DataFrame({"text": TEXT, "label": 1, "turn": SPANS[indices, 1] - 1}), batch, indices


def test_model_learns_series_that_marks_trigger(labeled_samples):
    table, batch, indices = labeled_samples
    model = train_trigger_model(table[:300], batch, NullCache())
    predicted = [model.compute_probabilities(batch[row]).argmax() for row in range(300, 400)]
    assert np.mean(predicted == indices[300:]) > 0.9


def test_too_few_examples_give_default_weights(labeled_samples):
    table, batch, _ = labeled_samples
    assert train_trigger_model(table[:50], batch, NullCache()) == TriggerWordModel()


def test_detector_training_ignores_trigger_labels_of_test_split(labeled_samples, cache):
    table, batch, _ = labeled_samples
    labels = (table.index % 5 > 0).astype(int)
    splits = np.repeat(["train", "dev", "test"], [200, 100, 100])
    table = table.assign(label=labels, split=splits, weight=1.0, id=table.index.astype(str))
    config = replace(fit_toy_detector().model_.config, fixed_threshold=0.5)
    features = dict.fromkeys(config.theories, labels[:, None].astype(float))
    original, modified = (
        train_detector(config, FeatureDataset(rows, batch, features), cache).model.trigger_model
        for rows in (table, table.assign(turn=table["turn"].where(table.index < 300, 0)))
    )
    assert original == modified != TriggerWordModel()


def test_minimal_pair_labels_its_only_changed_word():
    texts = [
        "We ate the cake.",
        "We ate the CHEF!",
        "We ate the cake.",
        "They ate the chef.",
        "A lone joke here.",
    ]
    table = pd.DataFrame({"text": texts, "label": [0, 1, 0, 1, 1], "pair": ["a", "a", "b", "b", None]})
    assert get_trigger_offsets(table) == {1: 11}


def test_trigger_is_whole_word_with_alternative_or_none():
    tokens = ["I", " met", " a", " vam", "pire", ",", " twice", " last", " week"]
    fear = np.array([0, 0, 0, 2, 4, 4, 0, 0, 0.0])
    model = TriggerWordModel({"fear.level": 2, "missing.level": 9})
    peaked = TextSeries(tokens, {"fear": fear}, {4: SoundAlike("umpire")})
    flat = TextSeries(tokens, {"fear": 0 * fear})
    assert model.find_trigger_word(peaked, closeness=1) == TriggerWord("vampire", 8, 15, SoundAlike("umpire"))
    assert model.compute_probabilities(flat) == pytest.approx([1 / 7] * 7)
    assert model.find_trigger_word(flat, closeness=1) is None
    assert model.find_trigger_word(peaked, closeness=0.001) is None
