"""A tool that gives each word its value in a user's word list or norms, and its control series."""

import json
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import batched
from pathlib import Path
from statistics import fmean
from typing import Any, Self, override

import numpy as np

from thinc_humor.datasets.table_reader.source import FileOptions, TableSource
from thinc_humor.runtime.arrays import Array, Arrays, Ragged
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.formats import parse_json
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.tools.lexicon_files import read_entries
from thinc_humor.tools.series import WORD_PATTERN, ControlPool
from thinc_humor.tools.tool import RESERVED_NAMES, Tool, check_not_about_humor

VERSION = 1
ENTRIES_FILE = "entries.json"
BATCH_SIZE = 2000
INFLECTION_RULES = [
    (re.compile(rf"(?<=\w\w){suffix}$"), replacement)
    for suffix, replacement in [
        (r"([^s\W])s", r"\1"), ("ie[sd]", "y"), (r"(\w)(ed|ing)", r"\1e"), (r"(\w)(es|ed|ing)", r"\1"),
        (r"(\w)\1(ed|ing)", r"\1"),
    ]
]  # fmt: skip
"""Regular English suffixes and their replacements, for dogs, babies, baked, boxes and stopped."""
WORD_LIST_COUNT = 64
"""The number of controls of each series."""
MIN_BAND_SIZE = 16
"""The minimum number of distinct words in a frequency band."""
BAND_FREQUENCY_RATIO = 2
"""Above `MIN_BAND_SIZE` words, a band ends where the frequency has fallen by this factor."""
MAX_EXCLUDED_FRACTION = 0.25
"""A list's words are excluded from its controls if they have at most this fraction of a band's tokens.

With a larger fraction, all controls would consist of nearly the same remaining words.
"""

logger = logging.getLogger(__name__)


@dataclass
class EntryTable:
    """The entries of one series.

    Attributes
    ----------
    values : dict of str to float
        The value of each entry. The words of a phrase are separated by one space, and a stem ends in `*`.
    default : float
        The value of a word that no entry matches.
    """

    values: dict[str, float]
    default: float

    def match_words(self, words: Sequence[str], inflections: bool) -> list[float]:
        """Return the value of each of `words`, also matching their base forms if `inflections`.

        The longest phrase has precedence, then a whole word, and then the longest stem.
        """
        values: list[float] = []
        while (start := len(values)) < len(words):
            for length in range(min(self._max_phrase_length, len(words) - start), 0, -1):
                candidates = self._generate_candidates(" ".join(words[start : start + length]), inflections)
                if (entry := next(filter(self.values.__contains__, candidates), None)) is not None:
                    values += [self.values[entry]] * length
                    break
            else:
                values.append(self.default)
        return values

    def _generate_candidates(self, phrase: str, inflections: bool) -> Iterator[str]:
        """Yield the entries that would match `phrase`, in order of precedence."""
        yield phrase
        yield phrase.removesuffix("'s")
        last_word_offset = phrase.rfind(" ") + 1
        yield from (
            phrase[:length] + "*" for length in self._stem_lengths if last_word_offset < length <= len(phrase)
        )
        if inflections:
            base_forms = (suffix.sub(replacement, phrase) for suffix, replacement in INFLECTION_RULES)
            yield from (form for form in base_forms if form != phrase)

    @cached_property
    def _max_phrase_length(self) -> int:
        return max(entry.count(" ") for entry in self.values) + 1

    @cached_property
    def _stem_lengths(self) -> list[int]:
        return sorted({len(entry) - 1 for entry in self.values if entry.endswith("*")}, reverse=True)


@dataclass
class Lexicon(Tool, FileOptions):
    """Gives each word the value of its entry in a word list, a table of norms or a LIWC dictionary.

    The options `encoding`, `sheet`, `header`, `delimiter` and `quotes` are those of a dataset's file.

    Attributes
    ----------
    path : str or None
        A list with one entry per line, a table of norms, or a LIWC dictionary that ends in .dic or .dicx.
    outputs : dict of str to str
        For each series, its column in a table or its category in a dictionary.
    words : dict of str to list or dict
        Instead of `path`: for each series, a list of entries, or a mapping from entries to numbers.
    missing : float or None
        The value of a word without an entry. By default 0 for a list or for norms that are mostly 0, and
        otherwise the mean of the entries.
    inflections : bool
        Also match a word without its regular English suffix, so that the entry "dog" matches "dogs".
    text : str or None
        The column of a table that holds the words.
    decimal : str or None
        The decimal separator of a table's numbers. By default, it is inferred.
    """

    path: str | None = None
    outputs: dict[str, Any] = field(default_factory=dict)
    words: dict[str, Any] = field(default_factory=dict)
    missing: float | None = None
    inflections: bool = False
    text: str | None = None
    decimal: str | None = None

    key = "Lexicon"
    is_thread_safe = True

    @property
    @override
    def series(self) -> list[str]:
        return list(self._tables)

    @property
    def entry_count(self) -> int:
        """The number of distinct entries over all series."""
        return len({entry for table in self._tables.values() for entry in table.values})

    @override
    def read(self, texts: Sequence[str]) -> Iterator[dict[int, Arrays]]:
        for batch in batched(enumerate(texts), BATCH_SIZE, strict=False):
            yield {index: self._read_text(text) for index, text in batch}

    @override
    def identity(self) -> dict[str, Any]:
        tables = {
            name: {"values": table.values, "missing": table.default} for name, table in self._tables.items()
        }
        return {"version": VERSION, "entries": compute_digest(tables), "inflections": self.inflections}

    @override
    def get_dataset_error(self, texts: Sequence[str]) -> str | None:
        tables = [EntryTable(dict.fromkeys(table.values, 1.0), 0.0) for table in self._tables.values()]
        for text in texts:  # Only a lexicon without any match takes a pass over all texts.
            words = list(map(_normalize_word, WORD_PATTERN.findall(text)))
            if any(any(table.match_words(words, self.inflections)) for table in tables):
                return None
        return (
            f"none of the {len(texts):,} texts contains an entry of {self.path or ', '.join(self.series)}, "
            f"such as {next(iter(tables[0].values))!r:.80}. Check that each entry is one word or phrase"
        )

    @override
    def restrict_series(self, series: Set[str]) -> Self:
        tool = copy(self)
        tool._tables = {name: table for name, table in self._tables.items() if name in series}
        return tool

    @override
    def build_controls(
        self, texts: Sequence[str], spans: Sequence[Array], series: Mapping[str, Ragged]
    ) -> dict[str, ControlPool]:
        @cache
        def get_word_ids() -> Array:
            words = [
                _normalize_word(text[start:end])
                for text, text_spans in zip(texts, spans, strict=True)
                for start, end in text_spans.tolist()
            ]
            word_ids = {word: index for index, word in enumerate(sorted(set(words)))}
            return np.array([word_ids[word] for word in words])

        return {name: MatchedWordLists(values, get_word_ids) for name, values in series.items()}

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        directory.mkdir(parents=True, exist_ok=True)
        stored = {name: [table.values, table.default] for name, table in self._tables.items()}
        (directory / ENTRIES_FILE).write_text(json.dumps(stored))
        return {"inflections": self.inflections}

    @classmethod
    @override
    def load(cls, directory: Path, settings: dict[str, Any], hardware: Hardware) -> Self:
        tool = cls(**settings, hardware=hardware)
        stored = parse_json((directory / ENTRIES_FILE).read_bytes())
        tool._tables = {name: EntryTable(values, default) for name, (values, default) in stored.items()}
        return tool

    def _read_text(self, text: str) -> Arrays:
        """Return the series and spans of `text`. A text without words is one token without an entry."""
        matches = list(WORD_PATTERN.finditer(text))
        words = [_normalize_word(match[0]) for match in matches] or [""]
        spans = np.array([match.span() for match in matches] or [(0, len(text))], np.int32)
        series = {
            name: np.array(table.match_words(words, self.inflections), np.float32)
            for name, table in self._tables.items()
        }
        return series | {"spans": spans}

    @cached_property
    def _tables(self) -> dict[str, EntryTable]:
        if bool(self.path) == bool(self.words):
            raise InputError("A Lexicon takes either a path, or words such as {food: [pizza, cake*]}.")
        if self.path:
            path = str(Path(self.path).expanduser())
            text_columns = [self.text] if self.text else []
            source = TableSource(path, text_columns, FileOptions.from_attributes(self), "the tool's ")
            outputs = {name: "" if column is None else str(column) for name, column in self.outputs.items()}
            entries = read_entries(source, outputs, self.decimal)
        else:
            entries = {name: _parse_inline_entries(name, words) for name, words in self.words.items()}
        check_not_about_humor("A word list", " ".join([*entries, *map(str, self.outputs.values())]))
        return {name: self._build_table(name, series_entries) for name, series_entries in entries.items()}

    def _build_table(self, name: str, entries: Sequence[tuple[str, float]]) -> EntryTable:
        """Normalize and validate the `entries` of the series `name`. A repeated entry gets its mean value."""
        if name in RESERVED_NAMES:
            raise InputError(f"A series cannot be named '{name}'. Rename it in the tool's outputs.")
        values_by_entry = defaultdict(list)
        invalid = []
        for entry, value in entries:
            normalized = " ".join(_normalize_word(entry).split())
            if all(map(WORD_PATTERN.fullmatch, normalized.removesuffix("*").split(" "))):
                values_by_entry[normalized].append(value)
            else:
                invalid.append(entry)
        if not values_by_entry:
            raise InputError(f"The series {name} has no entry that is a word, a phrase, or a stem with *.")
        if invalid:
            message = "%d entries of %s are ignored, such as %r. An entry must be words, and may end in *."
            logger.warning(message, len(invalid), name, invalid[0])
        values = {entry: fmean(repeats) for entry, repeats in values_by_entry.items()}
        is_list = set(values.values()) <= {0, 1}
        is_sparse = 2 * sum(value == 0 for value in values.values()) > len(values)
        default = 0.0 if is_list or is_sparse else fmean(values.values())
        return EntryTable(values, default if self.missing is None else self.missing)


def _parse_inline_entries(name: str, words: Any) -> list[tuple[str, float]]:
    """Return the entries of the series `name` from `words`: a list, or a mapping from entries to numbers."""
    if isinstance(words, list | dict):
        entries = list(words.items()) if isinstance(words, dict) else [(word, 1) for word in words]
        if all(isinstance(word, str) and isinstance(value, int | float) for word, value in entries):
            return [(word, float(value)) for word, value in entries]
    raise InputError(
        f"The words of {name} must be a list of strings, or a mapping from strings to numbers. "
        'In YAML, words such as "no" and "on" need quotes.'
    )


def _normalize_word(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().replace("\u2019", "'")


@dataclass
class FrequencyBand:
    """Words of similar frequency, among which a control permutes a lexicon's values.

    Attributes
    ----------
    word_ids : ndarray of shape (word_count,)
    counts : ndarray of shape (word_count,)
        The number of tokens of each word.
    values : ndarray of shape (token_count,)
        The lexicon's values of all the band's tokens, in descending order.
    is_excluded : ndarray of shape (word_count,)
        Whether the word is ordered last, and so gets the lowest values.
    """

    word_ids: Array
    counts: Array
    values: Array
    is_excluded: Array

    def draw_values(self, generator: np.random.Generator) -> Array:
        """Order the words at random, and give each the value at the midpoint of its tokens in `values`."""
        order = np.argsort(generator.random(len(self.counts)) + self.is_excluded)
        midpoints = self.counts[order].cumsum() - (self.counts[order] + 1) // 2
        return np.asarray(self.values[midpoints][np.argsort(order)])

    def estimate_variance(self) -> float:
        """Return the band's contribution to the variance between controls, up to a constant factor."""
        return float(self.values.var() * np.square(self.counts).sum())


@dataclass(eq=False)
class MatchedWordLists(ControlPool):
    """A lexicon's values, reassigned to random words of similar frequency.

    Each control covers as many tokens of each frequency band as the lexicon does, to the nearest word.
    The effect of a word grows with its frequency, so controls of rarer words would give too narrow a null.

    Attributes
    ----------
    series : Ragged
        The lexicon's series.
    get_word_ids : callable
        Returns an integer for each token of `series`, which is equal for tokens of one word.
    """

    series: Ragged
    get_word_ids: Callable[[], Array]
    _bands_by_rows: dict[str, list[FrequencyBand]] = field(default_factory=dict, init=False, repr=False)

    kind = "word_lists"

    @override
    def generate_series(self, rows: Array) -> Iterator[Ragged]:
        bands = self._get_bands(rows)
        word_ids = self.get_word_ids()
        generator = np.random.default_rng(0)
        for _ in range(WORD_LIST_COUNT):
            word_values = np.zeros(word_ids.max() + 1, np.float32)
            for band in bands:
                word_values[band.word_ids] = band.draw_values(generator)
            yield replace(self.series, values=word_values[word_ids])

    @override
    def count_independent(self, series_count: int, rows: Array) -> int:
        # Controls that are drawn from a small band repeat its words.
        dominant_band = max(self._get_bands(rows), key=FrequencyBand.estimate_variance)
        return min(series_count, len(dominant_band.word_ids))

    def _get_bands(self, rows: Array) -> list[FrequencyBand]:
        """Return the bands of the texts `rows`. Only the last result is cached, to bound memory."""
        key = compute_digest(rows)
        if (bands := self._bands_by_rows.get(key)) is None:
            bands = self._build_bands(rows)
            self._bands_by_rows = {key: bands}
        return bands

    def _build_bands(self, rows: Array) -> list[FrequencyBand]:
        is_counted = np.isin(np.arange(len(self.series)), rows).repeat(np.diff(self.series.offsets))
        token_ids, values = self.get_word_ids()[is_counted], self.series.values[is_counted]
        counts = np.bincount(token_ids)
        is_list = bool(np.isin(values, [0, 1]).all())
        is_listed = np.bincount(token_ids, values) > 0
        bands = []
        for word_ids in _split_by_frequency(counts):
            band_values = np.sort(values[np.isin(token_ids, word_ids)])[::-1]
            is_excluded = np.zeros(len(word_ids), dtype=bool)
            if is_list:
                listed_count = band_values.sum()
                is_excluded = counts[word_ids] >= 2 * listed_count
                if listed_count <= MAX_EXCLUDED_FRACTION * counts[word_ids][~is_excluded].sum():
                    is_excluded |= is_listed[word_ids]
            bands.append(FrequencyBand(word_ids, counts[word_ids], band_values, is_excluded))
        return bands


def _split_by_frequency(counts: Array) -> Iterator[Array]:
    """Yield the ids of each band's words, from the most frequent. Words whose `counts` are 0 are omitted."""
    remaining = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    while len(remaining):
        descending = counts[remaining]
        min_count = min(descending[0] // BAND_FREQUENCY_RATIO + 1, descending[:MIN_BAND_SIZE][-1])
        size = int(np.count_nonzero(descending >= min_count))
        if len(remaining) - size < MIN_BAND_SIZE:
            size = len(remaining)
        yield remaining[:size]
        remaining = remaining[size:]
