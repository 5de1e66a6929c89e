"""The wordplay series, on synthetic embeddings and on the default backbone."""

import numpy as np
import pytest

from thinc_humor.runtime.cache import NullCache
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.series import Sense, SensePair, SoundAlike
from thinc_humor.tools.wordplay import Dictionary, WordplayScorer

TOPICS = ["money loan coin", "river fish shore", "flour bread", "flower garden", "bank", "sofa"]
EMBEDDINGS = {word: np.eye(6)[[axis]] for axis, words in enumerate(TOPICS) for word in words.split()}
"""The words of a topic share one axis."""
DICTIONARY = Dictionary({"bank": "money coin,shore river"}, {}, {"flower": "flour,"})


def score_text(text, log_odds=-99.0):
    words = text.split()
    return WordplayScorer(DICTIONARY, EMBEDDINGS.__getitem__).score_words(
        words, np.full((len(words), 1), log_odds)
    )


def test_double_meaning_needs_support_for_both_senses():
    series, alternatives = score_text("loan the bank fish")
    assert series["double_meaning"] == pytest.approx([0, 0, 1, 0])
    assert alternatives == {2: SensePair(Sense("money", "loan"), Sense("shore", "fish"))}
    series, alternatives = score_text("loan the bank coin")
    assert not series["double_meaning"].any()
    assert alternatives == {}


def test_sense_omits_evidence_that_equals_its_name():
    _, alternatives = score_text("money bank fish")
    assert alternatives[1].first == Sense("money", None)


@pytest.mark.parametrize(("last_word", "expected"), [("fish", 0.5), ("coin", 0), ("sofa", 0)])
def test_rereading_needs_support_for_another_sense(last_word, expected):
    series, _ = score_text(f"loan bank {last_word}")
    assert series["rereading"][-1] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("text", "log_odds", "expected"),
    [
        ("garden flower", -99, 0),
        ("bread garden flower", -99, 1),
        ("garden flower", 99, 1),
        ("sofa flower", 99, 0.5),
    ],
)
def test_double_sound_needs_support_for_the_unwritten_word(text, log_odds, expected):
    series, alternatives = score_text(text, log_odds)
    assert series["double_sound"][-1] == pytest.approx(expected, abs=1e-6)
    assert alternatives == ({text.count(" "): SoundAlike("flour")} if expected else {})


def test_dictionary_round_trips_through_bytes():
    assert Dictionary.from_bytes(DICTIONARY.to_bytes()) == DICTIONARY


@pytest.mark.model
@pytest.mark.parametrize(
    ("text", "expected_word"),
    [
        ("To bake bread you need a bag of Flower", "flour"),
        ("TO BAKE BREAD YOU NEED A BAG OF FLOWER", "flour"),
        ("He went to the gym to build up his mussels", "muscles"),
    ],
    ids=["title case", "upper case", "several tokens"],
)
def test_intended_word_is_the_alternative(onepass, text, expected_word):
    text_series = compute_series([onepass], [text], NullCache())[0]
    assert text_series.alternatives[len(text_series.tokens) - 1] == SoundAlike(expected_word)
