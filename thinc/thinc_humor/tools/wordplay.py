"""Wordplay series: whether a text supports two senses of a word, or a word and one that sounds like it.

Following Kao, Levy and Goodman (2016), both readings need support, and from different words of the text.
The support that a word gives is its cosine similarity to the reading, scaled to [0, 1].
"""

import json
import lzma
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from thinc_humor.datasets.texts import STOP_WORDS
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.formats import parse_json
from thinc_humor.tools.series import Alternative, Sense, SensePair, SoundAlike

DICTIONARY_FILE = "dictionary.json.xz"
DEFAULT_DICTIONARY_PATH = Path(__file__).parent / "weights" / DICTIONARY_FILE
WORDPLAY_SERIES = ("association", "double_meaning", "double_sound", "rereading")
WINDOW_RADIUS = 16
"""The number of content words on each side of a word that can support its readings."""
STEM_LENGTH = 4
"""Words that share this many initial letters do not support each other."""
FULL_SUPPORT_COSINE = 0.25
"""The cosine similarity of two closely related words, which counts as a support of 1."""
SUPPORT_LOG_ODDS = 5
"""The log-odds of a sense with a support of 1 against a sense with a support of 0."""
NEAR_HOMOPHONE_WEIGHT = 0.5
"""The weight of a sound-alike that differs by one phone. Most words have many of these."""
TEMPERATURE = 3
"""Divides the model's log-odds, since readers are less certain of the next word than a language model is."""
MIN_SOUND_ALIKE_SCORE = 0.4
"""The lowest `double_sound` at which the sound-alike is reported as an alternative reading."""
MIN_SENSE_PAIR_SCORE = 0.7
"""The lowest `double_meaning` at which the two senses are reported as alternative readings."""
GENERIC_WORDS = frozenset(
    """
    became become came come get gets go goes going good got know let like made make many people put really
    said several take tell things took went
    """.split()  # noqa: SIM905
)
"""These support some sense of most words, so a sense that depends on one of them is not reported."""
WORD_CACHE_SIZE = 10_000


@dataclass
class Dictionary:
    """The senses and pronunciations of English words, independent of the backbone.

    Each list of words is one space-separated string, which loads faster than a list.

    Attributes
    ----------
    senses : dict of str to str
        For a lemma, the words that characterize each of its senses. Commas separate the senses.
    lemmas : dict of str to str
        For an inflected form, its lemmas.
    sound_alikes : dict of str to str
        For a word, its common homophones, and after a comma its near-homophones.
    """

    senses: dict[str, str]
    lemmas: dict[str, str]
    sound_alikes: dict[str, str]

    def get_senses(self, word: str) -> list[list[str]]:
        """Return the characteristic words of each sense of `word` and of its lemmas."""
        lemmas = filter(self.senses.__contains__, [word, *self.lemmas.get(word, "").split()])
        return [sense.split() for lemma in lemmas for sense in self.senses[lemma].split(",")]

    def get_sound_alikes(self, word: str) -> dict[str, bool]:
        """Map each word that sounds like `word` to whether it is an exact homophone."""
        exact, _, near = self.sound_alikes.get(word, "").partition(",")
        return dict.fromkeys(exact.split(), True) | dict.fromkeys(near.split(), False)

    def to_bytes(self) -> bytes:
        """Return the content of `DICTIONARY_FILE`: LZMA-compressed JSON."""
        stored = {"alikes": self.sound_alikes, "lemmas": self.lemmas, "senses": self.senses}
        return lzma.compress(json.dumps(stored, separators=(",", ":"), sort_keys=True).encode())

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Parse `content`, a result of `to_bytes`."""
        try:
            stored = parse_json(lzma.decompress(content))
        except lzma.LZMAError as error:
            raise InputError(
                f"The one-pass tool's {DICTIONARY_FILE} is damaged: {error}. Copy it again."
            ) from error
        return cls(stored["senses"], stored["lemmas"], stored["alikes"])


class WordplayScorer:
    """Computes `WORDPLAY_SERIES` from a dictionary and static word embeddings.

    Parameters
    ----------
    dictionary : Dictionary
        The senses and sound-alikes of words.
    embed_word : callable
        Maps a word to its tokens' embeddings, of shape (token_count, embedding_size).
    """

    def __init__(self, dictionary: Dictionary, embed_word: Callable[[str], Array]) -> None:
        self.dictionary = dictionary
        self._embed_word = embed_word
        self._get_token_vector = lru_cache(4 * WORD_CACHE_SIZE)(self._compute_token_vector)
        self._get_sense_vectors = lru_cache(WORD_CACHE_SIZE)(self._compute_sense_vectors)
        self._get_word_vector = lru_cache(4 * WORD_CACHE_SIZE)(self._compute_word_vector)

    def score_words(
        self, words: Sequence[str], sound_alike_log_odds: Sequence[Array]
    ) -> tuple[Arrays, dict[int, Alternative]]:
        """Compute the wordplay series of one text.

        Parameters
        ----------
        words : sequence of str
            The text's normalized words.
        sound_alike_log_odds : sequence of ndarray
            For each word, the language model's log-odds of each of its sound-alikes against it.

        Returns
        -------
        series : dict of str to ndarray of shape (word_count,)
        alternatives : dict of int to Alternative
            By word index, the second readings that have enough support.
        """
        series = {name: np.zeros(len(words)) for name in WORDPLAY_SERIES}
        alternatives: dict[int, Alternative] = {}
        content_indices = np.flatnonzero([word not in STOP_WORDS for word in words])
        content_words = [words[index] for index in content_indices.tolist()]
        vectors = np.array([self._get_word_vector(word) for word in content_words])
        stems = np.array([word[:STEM_LENGTH] for word in content_words])
        for center, (index, word) in enumerate(zip(content_indices.tolist(), content_words, strict=True)):
            window = np.arange(max(center - WINDOW_RADIUS, 0), min(center + WINDOW_RADIUS + 1, len(stems)))
            if not len(window := window[stems[window] != stems[center]]):
                continue
            written_support = _compute_support(vectors[center], vectors[window])
            series["association"][index] = written_support[window < center].max(initial=0)
            if len(sense_vectors := self._get_sense_vectors(word)) > 1:
                support = _compute_support(sense_vectors, vectors[window])
                neighbors = [content_words[neighbor] for neighbor in window]
                series["double_meaning"][index], senses = self._score_sense_pairs(word, support, neighbors)
                if senses:
                    alternatives[index] = senses
                is_later = window > center
                shifts = _compute_belief_shifts(support)[is_later]
                np.maximum.at(series["rereading"], content_indices[window[is_later]], shifts)
            if sound_alikes := self.dictionary.get_sound_alikes(word):
                support = _compute_support(
                    np.array([*map(self._get_word_vector, sound_alikes)]), vectors[window]
                )
                weights = np.where([*sound_alikes.values()], 1, NEAR_HOMOPHONE_WEIGHT)
                scores = _score_sound_alikes(written_support, support, sound_alike_log_odds[index]) * weights
                series["double_sound"][index] = scores.max()
                if scores.max() >= MIN_SOUND_ALIKE_SCORE:
                    alternatives[index] = SoundAlike([*sound_alikes][scores.argmax()])
        return series, alternatives

    def _score_sense_pairs(
        self, word: str, support: Array, neighbors: list[str]
    ) -> tuple[float, SensePair | None]:
        """Return the score of the best pair of senses of `word`, and the pair if it is to be reported.

        `support` has shape (sense_count, neighbor_count). Each sense needs one of `neighbors` that supports
        it more than the other sense, and the score is the geometric mean of the two margins.
        """
        margins = support[:, None] - support
        best_margins = margins.max(axis=-1).clip(min=0)
        scores = np.sqrt(best_margins * best_margins.T)
        first, second = divmod(scores.argmax(), len(scores))
        evidence = [neighbors[margins[first, second].argmax()], neighbors[margins[second, first].argmax()]]
        if scores.max() < MIN_SENSE_PAIR_SCORE or GENERIC_WORDS.intersection(evidence):
            return scores.max(), None
        senses = self.dictionary.get_senses(word)
        return scores.max(), SensePair(
            self._name_sense(senses[first], evidence[0]), self._name_sense(senses[second], evidence[1])
        )

    def _name_sense(self, sense_words: list[str], evidence: str) -> Sense:
        """Name a sense by the one of its `sense_words` that is most similar to the text's word `evidence`."""
        name = max(
            sense_words, key=lambda word: self._get_token_vector(word) @ self._get_word_vector(evidence)
        )
        return Sense(name, None if name[:STEM_LENGTH] == evidence[:STEM_LENGTH] else evidence)

    def _compute_token_vector(self, word: str) -> Array:
        """Return the normalized sum of the normalized embeddings of the tokens of `word`."""
        return _normalize_vectors(_normalize_vectors(self._embed_word(word)).sum(axis=0))

    def _compute_sense_vectors(self, word: str) -> Array:
        """Return, for each sense of `word`, the normalized sum of its characteristic words' vectors."""
        senses = self.dictionary.get_senses(word)
        return _normalize_vectors(np.array([sum(map(self._get_token_vector, words)) for words in senses]))

    def _compute_word_vector(self, word: str) -> Array:
        """Return the vector of `word`. Subword tokens carry little meaning, so they get its senses added."""
        token_vector = self._get_token_vector(word)
        if len(self._embed_word(word)) == 1 or not len(sense_vectors := self._get_sense_vectors(word)):
            return token_vector
        return _normalize_vectors(token_vector + _normalize_vectors(sense_vectors.sum(axis=0)))


def _compute_support(reading_vectors: Array, neighbor_vectors: Array) -> Array:
    """Return the support of each neighbor for each reading, of shape (reading_count, neighbor_count)."""
    return np.asarray((reading_vectors @ neighbor_vectors.T / FULL_SUPPORT_COSINE).clip(0, 1))


def _score_sound_alikes(written_support: Array, sound_alike_support: Array, log_odds: Array) -> Array:
    """Return each sound-alike's evidence, times a factor from 0.5 to 1 for the written word's evidence.

    A reading's evidence is the larger of its probability, from `log_odds`, and its best margin of support.
    """
    probabilities = np.exp(-np.logaddexp(0, -log_odds / TEMPERATURE))
    written = np.maximum(1 - probabilities, (written_support - sound_alike_support).max(axis=1))
    unwritten = np.maximum(probabilities, (sound_alike_support - written_support).max(axis=1))
    return np.asarray(unwritten * (1 + written) / 2)


def _compute_belief_shifts(support: Array) -> Array:
    """Return the total variation by which each neighbor, in order, moves the distribution over senses."""
    odds = np.exp(SUPPORT_LOG_ODDS * np.maximum.accumulate(support, axis=1))
    beliefs = odds / odds.sum(axis=0)
    return np.asarray(np.abs(np.diff(beliefs, prepend=1 / len(support))).sum(axis=0) / 2)


def _normalize_vectors(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))
