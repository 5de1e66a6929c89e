"""A content-addressed cache of arrays, shared by all pipeline stages and by parallel runs."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, override

import platformdirs
import safetensors.numpy

from thinc_humor.runtime.arrays import Arrays, serialize_arrays
from thinc_humor.runtime.errors import ResourceUnavailableError
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.packs import PackStore

LOCKING_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
LEGACY_FILES = ("cache.sqlite", "cache.sqlite-journal")
"""The cache of earlier releases. It is never read, but `get_size` counts it and `clear` deletes it."""


class Cache:
    """A persistent mapping from string keys to dictionaries of arrays.

    Processes on any number of machines can share one cache.

    Parameters
    ----------
    directory : Path
        The directory of the cache's files. It is created on the first write.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory.expanduser()
        self.store = PackStore(self.directory / "cache.entries")
        self.checkpoint_directory = self.directory / "cache.checkpoints"

    @classmethod
    def from_environment(cls) -> Self:
        """Return the cache in `THINC_HUMOR_CACHE`, or else in the user's cache directory."""
        return cls(Path(os.environ.get("THINC_HUMOR_CACHE") or platformdirs.user_cache_dir("thinc-humor")))

    def get(self, keys: Iterable[str]) -> dict[str, Arrays]:
        """Return the entries of `keys` that exist and pass their checksums."""
        return {key: safetensors.numpy.load(value) for key, value in self.store.read(keys)}

    def put(self, entries: Mapping[str, Arrays]) -> None:
        """Store `entries` by key, in one pack file."""
        with self.guard_write():
            self.store.write({key: serialize_arrays(arrays) for key, arrays in entries.items()})

    def delete(self, keys: Iterable[str]) -> None:
        """Delete the entries of `keys`, except those that share a `put` call with another key."""
        self.store.delete(keys)

    def fetch(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the entry of `key`. On a miss, call `compute` and store its result."""
        return self.fetch_many([key], [None], lambda _: [{0: compute()}])[0]

    def fetch_many[Input](
        self,
        keys: Sequence[str],
        inputs: Sequence[Input],
        compute: Callable[[list[Input]], Iterable[Mapping[int, Arrays]]],
    ) -> list[Arrays]:
        """Return the entries of `keys`, and compute and store the missing ones.

        Parameters
        ----------
        keys : sequence of str
            The cache keys. A repeated key is computed once.
        inputs : sequence
            The input for each key.
        compute : callable
            Receives the list of inputs whose keys are missing, and yields batches of entries by index in
            that list. Each batch is stored at once, so an interrupted call resumes where it stopped.

        Returns
        -------
        list of dict
            The entry for each key.
        """
        entries = self.get(keys)
        if len(entries) < len(set(keys)):
            with self._lock_keys(keys):
                entries |= self.get(key for key in keys if key not in entries)
                missing = {key: item for key, item in zip(keys, inputs, strict=True) if key not in entries}
                missing_keys = list(missing)
                for batch in compute(list(missing.values())) if missing else ():
                    new_entries = {missing_keys[index]: arrays for index, arrays in batch.items()}
                    self.put(new_entries)
                    entries |= new_entries
        return [entries[key] for key in keys]

    def get_size(self) -> int:
        """Return the size of the cache's files in bytes."""
        paths = [*self.store.directory.glob("*/*"), *self.checkpoint_directory.glob("*")]
        size = 0
        for path in [*paths, *(self.directory / name for name in LEGACY_FILES)]:
            with suppress(FileNotFoundError):  # A parallel run can delete a file after it was listed.
                size += path.stat().st_size
        return size

    def clear(self) -> None:
        """Delete the cache's files, but not the datasets in its directory. This works on a full disk."""
        for name in LEGACY_FILES:
            (self.directory / name).unlink(missing_ok=True)
        for directory in (self.store.directory, self.checkpoint_directory):
            with suppress(FileNotFoundError):
                shutil.rmtree(directory)

    @contextmanager
    def guard_write(self) -> Iterator[None]:
        """Create the cache directory, and convert an `OSError` in the block to a message with the fix."""
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise ResourceUnavailableError(
                f"Cannot write to the cache in {self.directory}: {error.strerror or error}. "
                "Finished work is kept. Free disk space, grant write permission, or set THINC_HUMOR_CACHE."
            ) from error

    @contextmanager
    def lock_file(self, path: Path) -> Iterator[bool]:
        """Hold a lock on `path`, and yield True. If the filesystem has no locks, yield False."""
        from filelock import FileLock

        with ExitStack() as stack:
            with self.guard_write():
                try:
                    # A soft lock of a job that was killed on another machine would block forever.
                    stack.enter_context(FileLock(path, fallback_to_soft=False))
                    is_locked = True
                except OSError as error:
                    if error.errno not in LOCKING_UNSUPPORTED:
                        raise
                    is_locked = False
            yield is_locked

    @contextmanager
    def _lock_keys(self, keys: Sequence[str]) -> Iterator[None]:
        """Let only one of the parallel runs that request `keys` compute them.

        The lock only saves work. Where the filesystem has no locks, each run computes the entries.
        """
        path = self.directory / f"{compute_digest(list(keys))[:16]}.lock"
        with self.lock_file(path):
            yield
        with suppress(OSError):
            path.unlink()


class NullCache(Cache):
    """A cache that stores nothing, for texts at prediction time, which are private and seldom repeated."""

    def __init__(self) -> None:
        super().__init__(Path())

    @override
    def get(self, keys: Iterable[str]) -> dict[str, Arrays]:
        return {}

    @override
    def put(self, entries: Mapping[str, Arrays]) -> None:
        pass

    @override
    def delete(self, keys: Iterable[str]) -> None:
        pass

    @contextmanager
    def _lock_keys(self, keys: Sequence[str]) -> Iterator[None]:
        yield


def fetch_from_default_cache(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Fetch a fact about this machine, such as a file's digest, from the environment's cache.

    If the cache is not writable, return the result of `compute`, so that a detector can still predict.
    """
    try:
        return Cache.from_environment().fetch(key, compute)
    except ResourceUnavailableError:
        return compute()
