"""Array types that are passed between pipeline stages, and their serialization."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

type Array = NDArray[Any]
type Arrays = dict[str, Array]


@dataclass
class Ragged:
    """Variable-length rows in one flat array. Allocating half a million small arrays would take a second.

    Attributes
    ----------
    values : ndarray of shape (value_count,)
        The concatenated rows.
    offsets : ndarray of shape (row_count + 1,)
        The start of each row in `values`, followed by the end of the last row.
    trailing_punctuation_counts : ndarray of shape (row_count,) or int
        For per-token series, the number of punctuation tokens at the end of each row.
    word_ends : ndarray of shape (value_count,), optional
        For per-token series, a mask of the last token of each word. By default, every token is a word.
    """

    values: Array
    offsets: Array
    trailing_punctuation_counts: Array | int = 0
    word_ends: Array | None = None

    @classmethod
    def from_rows(cls, rows: Sequence[Array]) -> Self:
        """Concatenate `rows` into one ragged array."""
        return cls(np.concatenate(rows), np.cumsum([0, *map(len, rows)]))

    def select_tokens(self, to_last_word: bool, by_word: bool) -> Ragged:
        """Return one value per word if `by_word`, or else drop trailing punctuation if `to_last_word`."""
        if by_word and self.word_ends is not None:
            mask = self.word_ends
        elif to_last_word:
            stops = (self.offsets[1:] - self.trailing_punctuation_counts).repeat(np.diff(self.offsets))
            mask = np.arange(len(self.values)) < stops
        else:
            return self
        return Ragged(self.values[mask], np.append(0, mask.cumsum())[self.offsets])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Array:
        return self.values[self.offsets[:-1][row] : self.offsets[1:][row]]


def serialize_arrays(arrays: Arrays) -> bytes:
    """Serialize `arrays` in the safetensors format."""
    # safetensors writes the raw buffer and ignores strides.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def pack_text(text: str) -> Array:
    """Encode `text` as an array of UTF-8 bytes, since safetensors stores only numeric arrays."""
    return np.frombuffer(text.encode(), dtype=np.uint8)


def unpack_text(array: Array) -> str:
    """Decode an `array` that `pack_text` returned."""
    return array.tobytes().decode()
