"""A tool for the paper's lexical ambiguity, from ConceptNet and GloVe."""

import gzip
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, override

import numpy as np
import safetensors.numpy

from thinc_humor.datasets.files import get_data_directory, open_text
from thinc_humor.runtime.arrays import Array, Arrays, pack_text, serialize_arrays, unpack_text
from thinc_humor.runtime.cache import fetch_from_default_cache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hashing import compute_digest, compute_file_digest
from thinc_humor.runtime.parallel import track_progress
from thinc_humor.tools.tool import Tool

VERSION = 1
TABLE_FILE = "table.safetensors"
ENGLISH_EDGE = re.compile(r"/a/[^\t]*\t/r/[^\t]+\t/c/en/([^/\t]+)[^\t]*\t/c/en/([^/\t]+)")
DOWNLOADS = (
    "https://s3.amazonaws.com/conceptnet/downloads/2019/edges/conceptnet-assertions-5.7.0.csv.gz",
    "glove.6B.zip, at https://nlp.stanford.edu/projects/glove/",
)
"""Where to get the files of `assertions` and `vectors`."""


@dataclass
class ConceptNet(Tool):
    """Computes `lexical_ambiguity`: the mean cosine distance in GloVe between a word's ConceptNet neighbors.

    Each path is absolute or relative to THINC_HUMOR_DATA, and each file can be gzipped.

    Attributes
    ----------
    assertions : str
        Path of ConceptNet 5's tab-separated assertions.
    vectors : str
        Path of word vectors in GloVe's or word2vec's text format.
    """

    assertions: str = "conceptnet/conceptnet-assertions-5.7.0.csv.gz"
    vectors: str = "glove/glove.6B.300d.txt"

    key = "ConceptNet"
    model_attributes = ("_nlp", "_values")

    @property
    @override
    def series(self) -> list[str]:
        return ["lexical_ambiguity"]

    @override
    def read(self, texts: Sequence[str]) -> Iterator[dict[int, Arrays]]:
        yield {
            index: {
                "lexical_ambiguity": np.array(
                    [self._values.get(word.lower_, 0) for word in words], np.float32
                ),
                "spans": np.array([(word.idx, word.idx + len(word)) for word in words], np.int32),
            }
            for index, words in enumerate(self._nlp.pipe(texts))
        }

    @override
    def identity(self) -> dict[str, Any]:
        return {"version": VERSION, "table": compute_digest(self._table)}

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / TABLE_FILE).write_bytes(serialize_arrays(self._table))
        return {}

    @classmethod
    @override
    def load(cls, directory: Path, settings: dict[str, Any], hardware: Hardware) -> Self:
        tool = cls(hardware=hardware)
        tool._table = safetensors.numpy.load_file(directory / TABLE_FILE)
        return tool

    @cached_property
    def _table(self) -> Arrays:
        paths = [get_data_directory() / Path(path).expanduser() for path in (self.assertions, self.vectors)]
        downloads = zip(paths, DOWNLOADS, strict=True)
        if missing := [f"{path} from {download}" for path, download in downloads if not path.is_file()]:
            raise InputError(f"Lexical ambiguity needs {', and '.join(missing)}.")
        key = compute_digest("conceptnet", VERSION, list(map(compute_file_digest, paths)))
        return fetch_from_default_cache(key, lambda: _build_table(*paths))

    @cached_property
    def _values(self) -> dict[str, float]:
        words = unpack_text(self._table["words"]).split("\n")
        return dict(zip(words, self._table["values"].tolist(), strict=True))

    @cached_property
    def _nlp(self) -> Any:
        import spacy

        return spacy.blank("en")


def _build_table(assertions_path: Path, vectors_path: Path) -> Arrays:
    """Return the packed `words` that have at least two neighbors with vectors, and their `values`."""
    neighbors_by_word = defaultdict(set)
    for edge in filter(None, map(ENGLISH_EDGE.match, _read_lines(assertions_path))):
        if edge[1] != edge[2] and "_" not in edge[1] + edge[2]:  # GloVe has no phrases.
            neighbors_by_word[edge[1]].add(edge[2])
            neighbors_by_word[edge[2]].add(edge[1])
    if not neighbors_by_word:
        raise InputError(f"{assertions_path} has no English assertion in ConceptNet 5's tab-separated form.")
    vectors = _read_unit_vectors(vectors_path, neighbors_by_word)
    table = {}
    for word, neighbors in neighbors_by_word.items():
        rows = [vectors[neighbor] for neighbor in sorted(neighbors) if neighbor in vectors]
        if (count := len(rows)) > 1:
            # The squared norm of the sum is `count` plus twice the sum of the pairwise cosines.
            total = np.sum(rows, axis=0)
            table[word] = 1 - (total @ total - count) / (count * (count - 1))
    if not table:
        raise InputError(f"{vectors_path} has no vectors for the words of {assertions_path}.")
    return {"words": pack_text("\n".join(table)), "values": np.array([*table.values()], np.float32)}


def _read_unit_vectors(path: Path, words: Collection[str]) -> dict[str, Array]:
    """Return the normalized vector of each of `words` that has a nonzero one in the file at `path`."""
    vectors = {}
    size = 0
    for line_number, line in enumerate(_read_lines(path), start=1):
        if not line.strip() or (line_number == 1 and re.fullmatch(r"\d+ \d+\s*", line)):  # word2vec's header
            continue
        size = size or len(line.split()) - 1
        word, *numbers = line.rstrip().rsplit(" ", size)  # A few of GloVe's words contain spaces.
        try:
            if word in words and (vector := np.array(numbers, np.float32).reshape(size)).any():
                vectors[word] = vector / np.linalg.norm(vector)
        except ValueError as error:
            raise InputError(f"Line {line_number} of {path} is not a word and {size} numbers.") from error
    return vectors


def _read_lines(path: Path) -> Iterator[str]:
    try:
        with open_text(path) as file:
            yield from track_progress(file, path.name, unit=" lines")
    except (EOFError, UnicodeDecodeError, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is truncated, or is not UTF-8 text ({error}).") from error
