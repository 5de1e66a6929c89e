"""Running tools: validation of their output, contexts, alignment of tokens, and the preflight check."""

import logging
import re
from dataclasses import dataclass

import numpy as np
import pytest

from thinc_humor.runtime.cache import NullCache
from thinc_humor.runtime.errors import InputError
from thinc_humor.tools.executor import Executor, compute_series, run_preflight
from thinc_humor.tools.lexicon import Lexicon
from thinc_humor.tools.prefixes import Classifier
from thinc_humor.tools.series import Sense, SensePair, SoundAlike, Words, pack_alternatives
from thinc_humor.tools.tool import Tool

ALTERNATIVES = {
    "flower": SoundAlike("flour"),
    "bank": SensePair(Sense("money", "loan"), Sense("shore", None)),
}
FOOD = {"food": ["pizza"]}


@dataclass
class CharacterOffsets(Tool):
    """Has one token per character, and the `ALTERNATIVES` at the last character of their words."""

    omitted_count: int = 0

    @property
    def series(self):
        return ["offset"]

    def read(self, texts):
        for index, text in enumerate(texts):
            offsets = np.arange(len(text))
            matches = re.finditer("|".join(ALTERNATIVES), text)
            arrays = {
                "offset": offsets[self.omitted_count :],
                "spans": np.column_stack([offsets, offsets + 1]),
                "alternatives": pack_alternatives(
                    {match.end() - 1: ALTERNATIVES[match[0]] for match in matches}
                ),
            }
            yield {index: arrays}


def test_values_that_do_not_match_the_spans_are_rejected():
    with pytest.raises(InputError, match="CharacterOffsets must give each series one value for each span"):
        list(Executor().read(CharacterOffsets(omitted_count=1), ["a b"]))


def test_alternatives_survive_the_cache_and_exclude_the_context(cache, monkeypatch):
    texts, contexts = ["bank flower"], ["A flower."]
    compute_series([CharacterOffsets()], texts, cache, contexts=contexts)
    monkeypatch.setattr(CharacterOffsets, "read", None)
    text_series = compute_series([CharacterOffsets()], texts, cache, contexts=contexts)[0]
    assert text_series.tokens == list("bank flower")
    assert text_series.alternatives == {3: ALTERNATIVES["bank"], 10: ALTERNATIVES["flower"]}


def test_second_tool_is_aligned_with_the_tokens_of_the_first():
    text_series = compute_series([Lexicon(words=FOOD), CharacterOffsets()], ["pizza bank"], NullCache())[0]
    assert text_series.tokens == ["pizza", " bank"]
    assert text_series.series["offset"].tolist() == [4, 9]
    assert text_series.alternatives == {1: ALTERNATIVES["bank"]}


def test_words_are_aligned_with_tokens_that_split_or_share_characters():
    spans = np.column_stack([[0, 2, 4, 6, 11, 17, 19, 19, 20], [2, 4, 6, 11, 17, 19, 20, 20, 21]])
    words = Words.from_spans("It\u2019s a well-known (\u00e9)", spans)
    assert words.normalized == ["it", "a", "well-known", "\u00e9"]
    assert words.first_tokens.tolist() == [0, 2, 3, 6]
    assert words.last_tokens.tolist() == [1, 2, 4, 7]
    assert words.sum_token_values(np.arange(9)).tolist() == [1, 2, 7, 13]


def test_preflight_lists_the_errors_of_all_tools(cache, tmp_path):
    tools = {
        "reversed": Lexicon(words=FOOD, known={"food": ["a chair", "a pizza"]}),
        "valid": Lexicon(words=FOOD, known={"food": ["a pizza", "a chair"]}),
        "missing": Classifier(str(tmp_path), {"joy": 0}),
    }
    with pytest.raises(
        InputError, match=r"(?s)2 of the 3.*reversed: .*wrong direction: food.*missing: Cannot load"
    ):
        run_preflight(tools, ["Hi"], cache, Executor())


def test_preflight_estimates_the_time_of_uncached_tools_only(cache, caplog):
    tools = {"cached": Lexicon(words=FOOD), "uncached": CharacterOffsets()}
    compute_series([tools["cached"]], ["Hi"], cache)
    with caplog.at_level(logging.INFO, "thinc_humor"):
        run_preflight(tools, ["Hi"], cache, Executor())
    assert "about 0:00:00 (uncached 0:00:00)" in caplog.text
