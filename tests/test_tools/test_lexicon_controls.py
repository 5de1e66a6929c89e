"""A word list's controls cover as many tokens as it does, with words of similar frequency."""

import numpy as np
import pytest

from thinc_humor.runtime.cache import NullCache
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.lexicon import Lexicon, MatchedWordLists

VOCABULARY_SIZE = 2000
ZIPF_WEIGHTS = 1 / np.arange(5, VOCABULARY_SIZE + 5)
WORD_IDS = np.random.default_rng(0).choice(VOCABULARY_SIZE, (2000, 20), p=ZIPF_WEIGHTS / ZIPF_WEIGHTS.sum())
TEXTS = [" ".join(f"w{word_id}" for word_id in row) for row in WORD_IDS]


def generate_controls(entries, texts=TEXTS):
    """Return the lexicon's value of each token of `TEXTS`, and a row of values for each control."""
    batch = compute_series([Lexicon(words={"list": entries})], texts, NullCache())
    controls = batch.controls["list"].generate_series(np.arange(len(TEXTS)))
    return batch.series["list"].values, np.array([control.values[: WORD_IDS.size] for control in controls])


@pytest.mark.parametrize("word_ids", [[1, 40], [3, 4, 5], range(500, 600), range(0, 2000, 7)], ids=str)
def test_controls_match_the_token_count_and_word_frequency_of_a_list(word_ids):
    values, controls = generate_controls([f"w{word_id}" for word_id in word_ids])
    frequencies = np.bincount(WORD_IDS.ravel())[WORD_IDS.ravel()]
    assert controls.sum(axis=1).mean() == pytest.approx(values.sum(), rel=0.1)
    assert 0.5 < np.mean(controls @ frequencies) / (values @ frequencies) < 2
    assert len({control.tobytes() for control in controls}) > 50


def test_controls_of_a_short_list_exclude_its_words():
    values, controls = generate_controls(["w30", "w300"])
    assert controls.any(axis=1).all()
    assert not (controls * values).any()


def test_controls_of_norms_keep_the_relation_between_value_and_frequency():
    values, controls = generate_controls(
        {f"w{rank}": float(np.log1p(rank)) for rank in range(VOCABULARY_SIZE)}
    )
    assert controls.mean(axis=1) == pytest.approx(values.mean(), rel=0.02)
    assert all(0.8 < np.corrcoef(values, control)[0, 1] < 0.99 for control in controls)


def test_controls_do_not_depend_on_test_texts():
    _, expected = generate_controls(["w30"])
    _, actual = generate_controls(["w30"], [*TEXTS, *["aardvark w30 w31 w31"] * 500])
    assert np.array_equal(actual, expected)


def test_frequency_bands_are_built_once_per_row_selection(monkeypatch):
    row_counts, build_bands = [], MatchedWordLists._build_bands

    def record_rows(pool, rows):
        row_counts.append(len(rows))
        return build_bands(pool, rows)

    monkeypatch.setattr(MatchedWordLists, "_build_bands", record_rows)
    pool = compute_series([Lexicon(words={"list": ["w3"]})], TEXTS[:50], NullCache()).controls["list"]
    for row_count in (50, 30):
        controls = list(pool.generate_series(np.arange(row_count)))
        pool.count_independent(len(controls), np.arange(row_count))
    assert row_counts == [50, 30]
