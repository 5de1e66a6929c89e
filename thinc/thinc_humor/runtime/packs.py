"""A key-value store of immutable files, which needs no locks and is therefore safe on a network filesystem.

Each write adds a pack file with the values, and then publishes an index file for it by an atomic rename.
File names are random, so no two processes write the same file. A lost race or a damaged file causes a
cache miss, and never a wrong value.
"""

import hashlib
import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from thinc_humor.runtime.arrays import Array

MAX_INDEX_FILES = 32
"""Above this count, the smaller half is merged into one file. It bounds the cost of a lookup."""
CHECKSUM_SIZE = 4
INDEX_DTYPE = np.dtype("<u8")
INDEX_ROW_COUNT = 4
"""An index has one column per entry, sorted by key hash. Its rows are key hash, pack id, offset and size."""


@dataclass
class PackStore:
    """A store of byte strings in the pack and index files under `directory`."""

    directory: Path

    def read(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Yield each of `keys` that has an intact value, with that value. Each pack is opened once."""
        remaining = set(keys)
        for pack_id, locations in self._locate(list(remaining)).items():
            with suppress(OSError), self._get_pack_path(pack_id).open("rb") as file:
                for offset, size, key in sorted(locations):
                    if key in remaining:
                        file.seek(offset)
                        if (value := _verify_checksum(key, file.read(size))) is not None:
                            remaining.remove(key)
                            yield key, value

    def write(self, values: Mapping[str, bytes]) -> None:
        """Write `values` to a new pack, and publish its index."""
        if not values:
            return
        pack_id = secrets.randbits(64)
        sizes = np.array([CHECKSUM_SIZE + len(value) for value in values.values()], INDEX_DTYPE)
        index = np.stack([_hash_keys(values), np.full_like(sizes, pack_id), sizes.cumsum() - sizes, sizes])
        _write_file(self._get_pack_path(pack_id), values)
        self._write_index(index)
        with suppress(OSError):  # Another process merges the same files, or the disk is full.
            self._merge_indexes()

    def delete(self, keys: Iterable[str]) -> None:
        """Delete the packs that hold only `keys`. Packs are immutable, so the others keep their entries."""
        for pack_id, locations in self._locate(list(set(keys))).items():
            path = self._get_pack_path(pack_id)
            with suppress(OSError):
                if path.stat().st_size == sum(size for _, size, _ in set(locations)):
                    path.unlink()

    def _locate(self, keys: Sequence[str]) -> dict[int, list[tuple[int, int, str]]]:
        """Map each pack id to the offset, size and key of its entries among `keys`."""
        locations = defaultdict(list)
        hashes = _hash_keys(keys)
        for index in self._load_indexes().values():
            starts, stops = index[0].searchsorted(hashes), index[0].searchsorted(hashes, "right")
            while (matches := np.flatnonzero(starts < stops)).size:  # A key can be in several packs.
                rows = zip(matches.tolist(), *index[1:, starts[matches]].tolist(), strict=True)
                for key_index, pack_id, offset, size in rows:
                    locations[pack_id].append((offset, size, keys[key_index]))
                starts += 1
        return locations

    def _load_indexes(self) -> dict[Path, Array]:
        """Load every index. If a merge deletes one meanwhile, list the directory again for the merged one."""
        indexes: dict[Path, Array] = {}
        attempted: set[Path] = set()
        while paths := self._list_indexes() - attempted:
            attempted |= paths
            for path in paths:
                with suppress(OSError):
                    indexes[path] = _read_index(path)
            if paths <= indexes.keys():
                break
        return indexes

    def _list_indexes(self) -> set[Path]:
        return set((self.directory / "indexes").glob("*.index"))

    def _write_index(self, index: Array) -> None:
        path = self.directory / "indexes" / f"{secrets.token_hex(8)}.tmp"
        _write_file(path, {path.stem: index[:, index[0].argsort()].tobytes()})
        path.replace(path.with_suffix(".index"))

    def _merge_indexes(self) -> None:
        if len(self._list_indexes()) <= MAX_INDEX_FILES:
            return
        indexes = self._load_indexes()
        if paths := sorted(indexes, key=lambda path: indexes[path].size)[: -MAX_INDEX_FILES // 2]:
            # Concurrent merges of the same files would otherwise multiply their entries.
            self._write_index(np.unique(np.hstack([indexes[path] for path in paths]), axis=1))
            for path in paths:
                path.unlink(missing_ok=True)

    def _get_pack_path(self, pack_id: int) -> Path:
        return self.directory / "packs" / f"{pack_id:016x}.pack"


@lru_cache(2 * MAX_INDEX_FILES)
def _read_index(path: Path) -> Array:
    """Read an index, which is empty if damaged. Index files are immutable, so the result is memoized."""
    content = _verify_checksum(path.stem, path.read_bytes()) or b""
    return np.frombuffer(content, INDEX_DTYPE).reshape(INDEX_ROW_COUNT, -1)


def _write_file(path: Path, values: Mapping[str, bytes]) -> None:
    """Write each value after its checksum. A failed write leaves no file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("wb") as file:
            for key, value in values.items():
                file.writelines([_compute_checksum(key, value), value])
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _hash_keys(keys: Iterable[str]) -> Array:
    hashes = (hashlib.blake2b(key.encode(), digest_size=INDEX_DTYPE.itemsize).digest() for key in keys)
    return np.frombuffer(b"".join(hashes), INDEX_DTYPE)


def _compute_checksum(key: str, value: bytes) -> bytes:
    """Return the CRC-32 of `key` and `value`, which also detects a collision of key hashes."""
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(CHECKSUM_SIZE)


def _verify_checksum(key: str, record: bytes) -> bytes | None:
    """Return the value in `record`, or None if its checksum does not match."""
    value = record[CHECKSUM_SIZE:]
    return value if record[:CHECKSUM_SIZE] == _compute_checksum(key, value) else None
