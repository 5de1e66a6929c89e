"""Content digests, from which cache keys, run identities and keys in external stores are derived."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

SUFFIX_LENGTH = 8


def compute_digest(*parts: object) -> str:
    """Return the SHA-256 of `parts`: JSON values, dataclasses, bytes or arrays. Key order is ignored."""

    def to_json(part: Any) -> object:
        if is_dataclass(part):
            return get_settings(part)
        import numpy as np

        array = np.frombuffer(part, np.uint8) if isinstance(part, bytes) else np.ascontiguousarray(part)
        return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=to_json).encode()).hexdigest()


def get_settings(config: Any) -> dict[str, Any]:
    """Return the fields of the dataclass `config`, except `compare=False` ones, which affect no result."""
    return {field.name: getattr(config, field.name) for field in fields(config) if field.compare}


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class KeyEncoder:
    """An injective mapping from names to the restricted keys of an external store.

    Keys are compared without case, as MySQL and the default file systems of Windows and macOS do.

    Attributes
    ----------
    escape : callable
        Replaces the characters that the store rejects. It may map two names to one key.
    max_length : int
        The longest key that the store accepts.
    """

    escape: Callable[[str], str]
    max_length: int = 250
    _names_by_key: dict[str, str] = field(default_factory=dict, init=False)

    def encode_name(self, name: str) -> str:
        """Return the key of `name`. It ends in a digest if it is too long or another name has it."""
        key = self.escape(name)
        if len(key) <= self.max_length and self._names_by_key.setdefault(key.casefold(), name) == name:
            return key
        return f"{key[: self.max_length - SUFFIX_LENGTH - 1]}_{compute_digest(name)[:SUFFIX_LENGTH]}"
