"""Scheduling of bulk work: batches, chunks, thread and process pools, and progress bars."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from threading import Thread

from tqdm import tqdm

CHUNK_TEXTS, CHUNK_CHARACTERS = 2000, 400_000
MAX_PADDING_FRACTION = 1 / 16
"""The fraction of a token budget that may be padding. More padding costs more than another batch."""

track_progress = partial(tqdm, delay=1, leave=False, disable=None)
"""A progress bar that appears only in a terminal, after one second, and is erased on completion."""


def batch_by_length(lengths: Sequence[int], token_budget: int) -> Iterator[list[int]]:
    """Yield batches of indices into `lengths`, longest first, whose padded size is at most `token_budget`.

    A text longer than the budget forms its own batch. In descending order, an out-of-memory error occurs
    in the first batch, and later batches reuse its allocations.
    """
    batch: list[int] = []
    token_count = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        token_count += lengths[index]
        padded_size = (len(batch) + 1) * lengths[batch[0]] if batch else 0
        if padded_size > min(token_budget, token_count + MAX_PADDING_FRACTION * token_budget):
            yield batch
            batch, token_count = [], lengths[index]
        batch.append(index)
    if batch:
        yield batch


def split_into_chunks[Item](items: Iterable[Item], get_length: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Yield consecutive chunks of `items`, limited in count and in total `get_length`, in characters.

    A chunk bounds memory, but has enough texts of similar length to fill batches.
    """
    chunk, character_count = [], 0
    for item in items:
        chunk.append(item)
        character_count += get_length(item)
        if len(chunk) == CHUNK_TEXTS or character_count >= CHUNK_CHARACTERS:
            yield chunk
            chunk, character_count = [], 0
    if chunk:
        yield chunk


def run_in_threads[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    worker_count: int,
    initializer: Callable[[], None] | None = None,
) -> Iterator[Result]:
    """Map `function`, which must release the GIL, over `items`. Closing the iterator cancels queued calls."""
    if worker_count <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(worker_count, initializer=initializer) as pool:
        yield from pool.map(function, items)


def run_in_processes[Result](jobs: Iterable[Callable[[], Result]], parallel: bool) -> Iterator[Result]:
    """Yield the results of `jobs` in order, from one process per core if `parallel`, else from this one."""
    if not parallel:
        yield from (job() for job in jobs)
        return
    from joblib import Parallel, delayed

    pool = Parallel(-1, return_as="generator", initializer=exit_with_parent)
    yield from pool(delayed(job)() for job in jobs)


def shutdown_process_pool() -> None:
    """Stop joblib's idle workers, which keep their imported libraries in memory."""
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor().shutdown()


@cache
def exit_with_parent() -> None:
    """Make this worker process exit when its parent does. After SIGKILL it would otherwise idle forever."""

    def watch_parent(parent_id: int | None) -> None:
        while os.getppid() == parent_id:  # An orphaned process is reparented.
            time.sleep(0.5)
        os._exit(1)

    if parent := multiprocessing.parent_process():
        Thread(target=watch_parent, args=(parent.pid,), daemon=True).start()
