"""Containers for the output of tools: series, their words, alternative readings and control series."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, ClassVar, Self, override
from unicodedata import category

import numpy as np

from thinc_humor.runtime.arrays import Array, Arrays, Ragged, pack_text, unpack_text

WORD_PATTERN = re.compile(r"\w+(?:['\u2019-]\w+)*")


@dataclass
class Words:
    """The words of a text, aligned with its tokens.

    Attributes
    ----------
    texts : list of str
        The words as written.
    starts : ndarray of shape (word_count,)
        Character offset of each word.
    first_tokens, last_tokens : ndarray of shape (word_count,)
        Index of each word's first and last token.
    """

    texts: list[str]
    starts: Array
    first_tokens: Array
    last_tokens: Array

    @classmethod
    def from_spans(cls, text: str, spans: Array) -> Self:
        """Align the words of `text` with the tokens whose start and end offsets are the rows of `spans`."""
        matches = list(WORD_PATTERN.finditer(text))
        starts, ends = np.array([match.span() for match in matches], dtype=int).reshape(-1, 2).T
        last_tokens = (np.searchsorted(spans[:, 0], ends) - 1).clip(min=0)
        first_tokens = np.searchsorted(spans[:, 1], starts, side="right").clip(max=last_tokens)
        return cls([match[0] for match in matches], starts, first_tokens, last_tokens)

    @classmethod
    def from_tokens(cls, tokens: Sequence[str]) -> Self:
        """Align `tokens` with the words of their concatenation."""
        offsets = np.cumsum([0, *map(len, tokens)])
        return cls.from_spans("".join(tokens), np.column_stack([offsets[:-1], offsets[1:]]))

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def normalized(self) -> list[str]:
        """The words in lower case, with straight apostrophes and without a possessive suffix."""
        return [word.lower().replace("\u2019", "'").removesuffix("'s") for word in self.texts]

    def sum_token_values(self, values: Array) -> Array:
        """Return, for each word, the sum of the per-token `values` of its tokens."""
        cumulative = np.append(0, values.cumsum(dtype=np.float64))
        return np.asarray(cumulative[self.last_tokens + 1] - cumulative[self.first_tokens])

    def get_word_indices(self, token_count: int) -> Array:
        """Return the word index of each of `token_count` tokens, or -1 for a token outside any word."""
        word_indices = np.full(token_count, -1)
        token_ranges = zip(self.first_tokens.tolist(), self.last_tokens.tolist(), strict=True)
        for index, (first, last) in enumerate(token_ranges):
            word_indices[first : last + 1] = index
        return word_indices


@dataclass(frozen=True)
class SoundAlike:
    """An alternative reading of a word as the similar-sounding `word`."""

    word: str


@dataclass(frozen=True)
class Sense:
    """One sense of an ambiguous word.

    Attributes
    ----------
    name : str
        A dictionary word that identifies the sense.
    evidence : str or None
        The word of the text that supports the sense, or None if it has the same stem as `name`.
    """

    name: str
    evidence: str | None


@dataclass(frozen=True)
class SensePair:
    """Two senses of a word, `first` and `second`, both of which the text supports."""

    first: Sense
    second: Sense


type Alternative = SoundAlike | SensePair


def pack_alternatives(alternatives: Mapping[int, Alternative]) -> Array:
    """Serialize `alternatives`, which are keyed by token index, as an array that the cache can store."""

    def to_dict(alternative: Alternative) -> dict[str, Any]:
        if isinstance(alternative, SoundAlike):
            return {"sound_alike": alternative.word}
        return {"senses": [[sense.name, sense.evidence] for sense in (alternative.first, alternative.second)]}

    return pack_text(json.dumps({index: to_dict(alternative) for index, alternative in alternatives.items()}))


def unpack_alternatives(packed: Array) -> dict[int, Alternative]:
    """Deserialize `packed`, a result of `pack_alternatives`."""

    def from_dict(record: dict[str, Any]) -> Alternative:
        if "sound_alike" in record:
            return SoundAlike(record["sound_alike"])
        return SensePair(*(Sense(name, evidence) for name, evidence in record["senses"]))

    return {int(index): from_dict(record) for index, record in json.loads(unpack_text(packed)).items()}


class ControlPool(ABC):
    """The control series of one series. They measure nothing, and give a test its null distribution.

    In each method, `rows` are the indices of the train and dev texts.
    """

    kind: ClassVar[str]

    @abstractmethod
    def generate_series(self, rows: Array) -> Iterator[Ragged]:
        """Yield each control's values for all texts, calibrated on `rows`."""

    def count_independent(self, series_count: int, rows: Array) -> int:
        """Return the number of independent draws among the first `series_count` controls."""
        return series_count


@dataclass(eq=False)
class ControlHeads(ControlPool):
    """Each control head's probability, and its complement, which swapped training labels would give.

    Attributes
    ----------
    logits : Ragged
        One row per token and one column per head.
    """

    logits: Ragged

    kind = "heads"

    @override
    def generate_series(self, rows: Array) -> Iterator[Ragged]:
        from scipy.special import expit

        for column in self.logits.values.T:
            for sign in (1, -1):
                yield replace(self.logits, values=expit(sign * column.astype(np.float32)))

    @override
    def count_independent(self, series_count: int, rows: Array) -> int:
        return series_count // 2


@dataclass
class TextSeries:
    """The series of one text, all aligned with the same tokens.

    Attributes
    ----------
    tokens : list of str
        Their concatenation is the text. Of tokens that share one character, all but the first are empty.
    series : dict of str to ndarray of shape (token_count,)
        The values of each series.
    alternatives : dict of int to Alternative
        By token index, a second reading of the token's word.
    context : str
        The text that the tools read before this one.
    """

    tokens: list[str]
    series: Arrays
    alternatives: dict[int, Alternative] = field(default_factory=dict)
    context: str = ""

    @cached_property
    def words(self) -> Words:
        """The words of the text, aligned with `tokens`."""
        return Words.from_tokens(self.tokens)


@dataclass
class SeriesBatch:
    """The series that a list of tools computed for a list of texts. Index it to get a `TextSeries`.

    Attributes
    ----------
    texts : sequence of str
        The texts, without their contexts.
    series : dict of str to Ragged
        The values of each series, with one row per text.
    spans : dict of str to list of ndarray of shape (token_count, 2)
        The token offsets of each series and text. Tools can tokenize a text differently.
    states : dict of int to ndarray of shape (text_count, state_size)
        The states of each tool that provides them, by its index in the list of tools.
    digest : str
        A digest of the tools, texts and contexts.
    controls : dict of str to ControlPool
        The controls of each series whose tool provides any.
    alternatives : list of tuple of ndarray
        For each text, the token spans and packed alternatives of the first tool that provides them.
    contexts : sequence of str
        The context of each text, or empty if there are none.
    """

    texts: Sequence[str]
    series: dict[str, Ragged]
    spans: dict[str, list[Array]]
    states: dict[int, Array]
    digest: str = ""
    controls: dict[str, ControlPool] = field(default_factory=dict)
    alternatives: list[tuple[Array, Array]] = field(default_factory=list)
    contexts: Sequence[str] = ()

    def __getitem__(self, index: int) -> TextSeries:
        """Return text `index` over the first tool's tokens. Other tools are sampled at those tokens' ends."""
        ends_by_series = {name: spans[index][:, 1] for name, spans in self.spans.items()}
        reference_ends = next(iter(ends_by_series.values()))
        series = {}
        for name, ends in ends_by_series.items():
            series[name] = self.series[name][index]
            if not np.array_equal(ends, reference_ends):
                series[name] = series[name][np.searchsorted(ends, reference_ends).clip(max=len(ends) - 1)]
        alternatives = {}
        if self.alternatives:
            spans, packed = self.alternatives[index]
            token_indices = np.searchsorted(reference_ends, spans[:, 1]).tolist()
            alternatives = {
                token_indices[token]: value for token, value in unpack_alternatives(packed).items()
            }
        offsets = reference_ends[:-1].tolist()
        tokens = [
            self.texts[index][start:end] for start, end in zip([0, *offsets], [*offsets, None], strict=True)
        ]
        return TextSeries(tokens, series, alternatives, self.contexts[index] if self.contexts else "")


def count_trailing_punctuation(text: str, starts: Array) -> int:
    """Return how many of the token offsets `starts` lie in the final punctuation and spaces of `text`."""
    suffix = takewhile(lambda character: character.isspace() or category(character)[0] == "P", reversed(text))
    return int(np.count_nonzero(starts >= len(text) - len(list(suffix))))
