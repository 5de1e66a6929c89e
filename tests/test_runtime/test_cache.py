import errno
import os
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

from thinc_humor.cli.main import main
from thinc_humor.runtime import packs
from thinc_humor.runtime.hashing import compute_digest


def test_digest_depends_on_content_and_ignores_key_order():
    assert compute_digest({"a": 1, "b": 2}) == compute_digest({"b": 2, "a": 1})
    values = np.arange(6.0)
    different = [
        values,
        values + 1e-12,
        values.reshape(2, 3),
        values.astype(np.float32),
        ["ab", "c"],
        ["a", "bc"],
    ]
    assert len({compute_digest(part) for part in different}) == len(different)


def test_strided_array_round_trips(cache):
    view = np.arange(12).reshape(3, 4)[:-1, :-1].T
    cache.put({"key": {"view": view}})
    assert cache.get(["key"])["key"]["view"].tolist() == [[0, 4], [1, 5], [2, 6]]


def test_interrupted_work_resumes_and_repeats_are_computed_once(cache):
    computed = []

    def square(numbers):
        for index, number in enumerate(numbers):
            if len(computed) == 2 and number == 3 and numbers[0] == 1:
                raise KeyboardInterrupt
            computed.append(number)
            yield {index: {"value": np.array([number**2])}}

    numbers = [1, 2, 3, 2, 4]
    with pytest.raises(KeyboardInterrupt):
        cache.fetch_many(list(map(str, numbers)), numbers, square)
    entries = cache.fetch_many(list(map(str, numbers)), numbers, square)
    assert [entry["value"][0] for entry in entries] == [1, 4, 9, 4, 16]
    assert computed == [1, 2, 3, 4]


def test_parallel_writers_share_a_new_cache(cache):
    def write(number):
        cache.put({str(number): {"value": np.full(1000, number)}})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(40)))
    entries = cache.get(map(str, range(40)))
    assert [entries[str(number)]["value"].mean() for number in range(40)] == list(range(40))


def fetch_numbers(cache, computed):
    def compute(missing):
        computed.extend(missing)
        yield {index: {"value": np.full(2000, number)} for index, number in enumerate(missing)}

    return [entry["value"].mean() for entry in cache.fetch_many(list("0123"), range(4), compute)]


@pytest.mark.parametrize(
    ("pattern", "damage", "expected"),
    [
        ("*.pack", lambda content: content[:-9000], [3]),
        ("*.pack", lambda content: content[:40_000] + b"\xff" + content[40_001:], [2]),
        ("*.pack", lambda content: content[len(content) // 4 :] * 2, [0, 1, 2, 3]),
        ("*.pack", lambda content: b"", [0, 1, 2, 3]),
        ("*.index", lambda content: content[:-5], [0, 1, 2, 3]),
        ("*.index", lambda content: content[:-8] + b"\xff" * 8, [0, 1, 2, 3]),
        ("*.index", lambda content: b"", [0, 1, 2, 3]),
    ],
    ids=["truncated", "changed byte", "other key", "empty", "truncated index", "changed size", "empty index"],
)
def test_only_damaged_entries_are_recomputed(cache, pattern, damage, expected):
    fetch_numbers(cache, [])
    [path] = cache.directory.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    packs._read_index.cache_clear()
    computed = []
    assert fetch_numbers(cache, computed) == fetch_numbers(cache, computed) == [0, 1, 2, 3]
    assert computed == expected


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_cache_works_on_a_filesystem_without_locks(cache, monkeypatch, code):
    attempts = []

    def refuse_lock(*arguments):
        attempts.append(arguments)
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse_lock)
    computed = []
    assert fetch_numbers(cache, computed) == fetch_numbers(cache, computed) == [0, 1, 2, 3]
    assert computed == [0, 1, 2, 3]
    assert attempts


def test_concurrent_processes_lose_no_entry_while_indexes_are_merged(cache):
    batches = [{str(number): {"value": np.array([number])}} for number in range(400)]
    with ProcessPoolExecutor(4, get_context("spawn")) as pool:
        list(pool.map(cache.put, batches * 2, chunksize=20))
    entries = cache.get(map(str, range(400)))
    assert [entries[str(number)]["value"].item() for number in range(400)] == list(range(400))
    assert len(list(cache.directory.rglob("*.index"))) <= packs.MAX_INDEX_FILES + 4


def test_reader_finds_entries_whose_index_is_merged_after_the_listing(cache, monkeypatch):
    for number in range(packs.MAX_INDEX_FILES):
        cache.put({str(number): {"value": np.array([number])}})
    read_index = packs._read_index

    def merge_then_read(path):
        monkeypatch.setattr(packs, "_read_index", read_index)
        cache.put({"last": {"value": np.zeros(1)}})
        read_index.cache_clear()
        return read_index(path)

    monkeypatch.setattr(packs, "_read_index", merge_then_read)
    assert len(cache.get(map(str, range(packs.MAX_INDEX_FILES)))) == packs.MAX_INDEX_FILES


def test_warm_read_opens_one_file_per_batch(cache, monkeypatch):
    for start in range(0, 1000, 100):
        cache.put({str(number): {"value": np.array([number])} for number in range(start, start + 100)})
    opened, open_path = [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *args, **kwargs: opened.append(path) or open_path(path, *args, **kwargs)
    )
    assert len(cache.get(map(str, range(1000)))) == 1000
    assert 10 <= len(opened) <= 20  # Each batch has a pack and an index.


def test_delete_frees_space_and_keeps_other_entries(cache):
    cache.put({"large": {"value": np.zeros(100_000)}})
    cache.put({key: {"value": np.zeros(1)} for key in ("first", "second")})
    cache.delete(["large", "first"])
    assert cache.get(["large", "second"]).keys() == {"second"}
    assert cache.get_size() < 1000


def test_cache_command_prints_size_and_keeps_datasets(cache, monkeypatch, capsys):
    monkeypatch.setenv("THINC_HUMOR_CACHE", str(cache.directory))
    cache.put({"key": {"value": np.zeros(2_000_000, np.uint8)}})
    for path in (cache.checkpoint_directory / "key.pt", cache.directory / "data" / "jokes.csv"):
        path.parent.mkdir()
        path.write_bytes(bytes(1_000_000))
    (cache.directory / "cache.sqlite").write_bytes(bytes(1_000_000))  # From an earlier release.
    for arguments in (["cache"], ["cache", "--clear"], ["cache"]):
        main(arguments)
    assert re.findall(r"\S+ MB", capsys.readouterr().out) == ["4.0 MB", "4.0 MB", "0.0 MB"]
    assert [path.name for path in cache.directory.rglob("*.*")] == ["jokes.csv"]
