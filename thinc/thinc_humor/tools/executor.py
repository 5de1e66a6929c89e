"""Execution of tools: in this process or on a Ray cluster, through the cache, after a preflight check."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import batched
from types import ModuleType
from typing import override

import numpy as np

from thinc_humor.datasets.texts import prepend_context
from thinc_humor.runtime.arrays import Array, Arrays, Ragged
from thinc_humor.runtime.cache import Cache, NullCache
from thinc_humor.runtime.errors import InputError, check_choice, check_minimum, raise_text_error
from thinc_humor.runtime.hardware import DEVICES, Hardware, list_devices
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.parallel import track_progress
from thinc_humor.tools.series import (
    ControlHeads,
    SeriesBatch,
    Words,
    count_trailing_punctuation,
    pack_alternatives,
    unpack_alternatives,
)
from thinc_humor.tools.tool import RESERVED_NAMES, Tool, compute_tool_digest

TIMED_TEXT_COUNT = 12
PREFIX_OVERHEAD = 20
"""The fixed cost of running a model on one prefix, in characters."""

logger = logging.getLogger(__name__)
_worker_tools: dict[str, Tool] = {}
"""In a Ray worker, the tool of the last task by its digest, so that its models stay loaded."""


@dataclass
class Executor:
    """Runs tools in the current process."""

    def bind_tool(self, tool: Tool) -> Tool:
        """Return `tool` with the cache key of the series that this executor computes."""
        return tool

    def get_local_hardware(self, hardware: Hardware) -> Hardware:
        """Return the configured `hardware` as it applies to the work that stays on this machine."""
        return hardware

    def read(self, tool: Tool, texts: Sequence[str]) -> Iterator[dict[int, Arrays]]:
        """Run `tool` on `texts`, and yield batches of cache entries by text index.

        An entry is a result of `Tool.read` with all series stacked in the array `values`, of shape
        (series_count, token_count), which loads many times faster than one array per series.
        """
        for text in texts:
            raise_text_error(text, tool.get_text_error(text))
        names = tool.series
        for batch in tool.read(texts):
            if any(len(arrays[name]) != len(arrays["spans"]) for arrays in batch.values() for name in names):
                raise InputError(f"{tool.key} must give each series one value for each span.")
            yield {
                index: {"values": np.stack([arrays[name] for name in names])}
                | {name: arrays[name] for name in RESERVED_NAMES if name in arrays}
                for index, arrays in batch.items()
            }


@dataclass
class RemoteHardware(Hardware):
    """The hardware of a tool that runs on Ray workers, whose processors are unknown and can differ."""

    worker_device: str = "auto"

    @override
    def _get_code_path(self, device: str) -> str:
        return f"Ray workers on {self.worker_device}"


@dataclass
class Ray(Executor):
    """Runs tools on a Ray cluster. It uses tasks and not actors, since Ray reschedules a lost worker's tasks.

    Attributes
    ----------
    address : str
        Address of the cluster. `auto` is RAY_ADDRESS, or the cluster that this machine has joined.
    cpus : int
        CPUs per task. Each concurrent task holds a copy of the model.
    device : str
        Device of the workers, which this machine need not have.
    gpus : float or None
        GPUs per task. By default 1 for the device `cuda`, and otherwise 0.
    texts_per_task : int
        Maximum number of texts in a task.
    """

    address: str = "auto"
    cpus: int = 1
    device: str = "auto"
    gpus: float | None = None
    texts_per_task: int = 256

    def __post_init__(self) -> None:
        if not find_spec("ray"):
            raise InputError(
                "executor=ray needs Ray, which has no build for Python 3.15 yet. "
                "On Python 3.14, install this package with the extra [ray]."
            )
        check_choice("executor.device", self.device, DEVICES)
        if self.gpus is None:
            self.gpus = int(self.device == "cuda")
        check_minimum("executor.cpus", self.cpus, 1)
        check_minimum("executor.texts_per_task", self.texts_per_task, 1)
        check_minimum("executor.gpus", self.gpus, 0)

    @override
    def bind_tool(self, tool: Tool) -> Tool:
        tool = copy(tool)
        tool.hardware = RemoteHardware(tool.hardware.device, tool.hardware.precision, self._get_device(tool))
        return tool

    @override
    def get_local_hardware(self, hardware: Hardware) -> Hardware:
        # The head node need not have its workers' device, and a GPU worker cannot use the head's int8.
        local = hardware if hardware.device in list_devices() else replace(hardware, device="auto")
        uses_gpu = self.gpus or hardware.device not in ("auto", "cpu")
        return replace(local, precision=local.resolve().precision) if uses_gpu else local

    @override
    def read(self, tool: Tool, texts: Sequence[str]) -> Iterator[dict[int, Arrays]]:
        ray = self._connect_to_cluster()
        tool = copy(tool)
        device = self._get_device(tool)
        digest = compute_digest(compute_tool_digest(tool), device)
        # The cache key has this machine's precision, whatever a worker would choose.
        tool.hardware = Hardware(device, tool.hardware.resolve(tool.can_quantize).precision)
        tool_reference = ray.put(tool)
        task = ray.remote(num_cpus=self.cpus, num_gpus=self.gpus, max_calls=0)(_read_on_worker)
        order = sorted(range(len(texts)), key=lambda index: -len(texts[index]))
        chunks = list(batched(order, self.texts_per_task, strict=False))
        pending = [
            task.remote(tool_reference, digest, {index: texts[index] for index in chunk}) for chunk in chunks
        ]
        try:
            for _ in track_progress(chunks, "Reading on Ray", unit=" tasks"):
                [finished], pending = ray.wait(pending)
                yield ray.get(finished)
        except ray.exceptions.RayTaskError as error:
            is_input_error = isinstance(error.cause, InputError)
            raise InputError(f"On a Ray worker: {error.cause}") if is_input_error else error from None
        finally:
            for unfinished in pending:
                ray.cancel(unfinished)

    def _get_device(self, tool: Tool) -> str:
        return self.device if tool.hardware.device == "auto" else tool.hardware.device

    def _connect_to_cluster(self) -> ModuleType:
        """Return the initialized `ray` module, and warn if no node has the resources for a task."""
        ray = import_module("ray")
        if not ray.is_initialized():
            try:
                ray.init(self.address, logging_level=logging.WARNING, log_to_driver=False)
            except ConnectionError as error:
                raise InputError(
                    f"No Ray cluster at '{self.address}'. "
                    "Start one with `ray start --head`, or set executor.address."
                ) from error
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if not any(node.get("CPU", 0) >= self.cpus and node.get("GPU", 0) >= self.gpus for node in nodes):
            logger.warning("Waiting for a Ray worker with %s CPUs and %s GPUs.", self.cpus, self.gpus)
        return ray


def _read_on_worker(tool: Tool, digest: str, texts: dict[int, str]) -> dict[int, Arrays]:
    """Return the cache entries of `texts` by index, reusing the last task's tool if it has this `digest`."""
    if (precision := tool.hardware.resolve(tool.can_quantize).precision) != tool.hardware.precision:
        raise InputError(
            f"{tool.hardware.precision} fails its self-test. Set hardware.precision={precision}."
        )
    if digest not in _worker_tools:
        _worker_tools.clear()
    batches = Executor().read(_worker_tools.setdefault(digest, tool), [*texts.values()])
    text_indices = list(texts)
    return {text_indices[index]: entry for batch in batches for index, entry in batch.items()}


def compute_series(
    tools: Iterable[Tool],
    texts: Sequence[str],
    cache: Cache,
    executor: Executor | None = None,
    contexts: Sequence[str] = (),
) -> SeriesBatch:
    """Compute every series of `tools` for `texts`.

    Parameters
    ----------
    tools : iterable of Tool
        The tools, which run one after another.
    texts : sequence of str
        At least one text.
    cache : Cache
        A tool runs only on the texts that have no entry here.
    executor : Executor, optional
        Where the tools run. By default, in this process.
    contexts : sequence of str, optional
        A context for each text. A tool reads both as one text, and the context's tokens are then dropped.

    Returns
    -------
    SeriesBatch
        The series, states and controls of `texts`.
    """
    batch = SeriesBatch(texts, {}, {}, {}, contexts=contexts)
    full_texts = list(map(prepend_context, texts, contexts, strict=True) if contexts else texts)
    executor = executor or Executor()
    for tool_index, tool in enumerate(map(executor.bind_tool, tools)):
        entries_by_text = _get_unrestricted_entries(tool, full_texts, cache)
        missing = [text for text in full_texts if text not in entries_by_text]
        fetched = cache.fetch_many(_compute_cache_keys(tool, missing), missing, partial(executor.read, tool))
        entries_by_text |= zip(missing, fetched, strict=True)
        entries = [
            _remove_context(entries_by_text[full_text], len(full_text) - len(text))
            for full_text, text in zip(full_texts, texts, strict=True)
        ]
        _add_entries(batch, tool, tool_index, entries)
    return batch


def find_uncached_texts(tool: Tool, texts: Sequence[str], cache: Cache) -> list[str]:
    """Return the distinct `texts` for which `cache` has no series of `tool`."""
    cached = _get_cached_entries(tool, texts, cache) | _get_unrestricted_entries(tool, texts, cache)
    return [text for text in dict.fromkeys(texts) if text not in cached]


def _add_entries(batch: SeriesBatch, tool: Tool, tool_index: int, entries: Sequence[Arrays]) -> None:
    """Add the output of `tool`, which is one of `entries` for each text, to `batch`."""
    texts = batch.texts
    batch.digest = compute_digest(batch.digest, compute_tool_digest(tool), list(texts), list(batch.contexts))
    spans = [entry["spans"] for entry in entries]
    offsets = np.cumsum([0, *map(len, spans)])
    punctuation_counts = np.zeros(len(texts), dtype=int)
    word_ends = np.zeros(offsets[-1], dtype=bool)
    for index, (text, text_spans) in enumerate(zip(texts, spans, strict=True)):
        punctuation_counts[index] = count_trailing_punctuation(text, text_spans[:, 0])
        word_ends[offsets[index] + Words.from_spans(text, text_spans).last_tokens] = True

    def to_ragged(values: Array) -> Ragged:
        return Ragged(values, offsets, punctuation_counts, word_ends)

    values = np.hstack([entry["values"] for entry in entries])
    series = dict(zip(tool.series, map(to_ragged, values), strict=True))
    batch.series |= series
    batch.spans |= dict.fromkeys(series, spans)
    if "state" in entries[0]:
        batch.states[tool_index] = np.stack([entry["state"] for entry in entries])
    controls = tool.build_controls(texts, spans, series)
    if not controls and "controls" in entries[0]:
        logits = np.concatenate([entry["controls"] for entry in entries])
        controls = dict.fromkeys(series, ControlHeads(to_ragged(logits)))
    batch.controls |= controls
    if not batch.alternatives and all("alternatives" in entry for entry in entries):
        batch.alternatives = [(entry["spans"], entry["alternatives"]) for entry in entries]


def _remove_context(entry: Arrays, context_length: int) -> Arrays:
    """Return `entry` without the tokens of its first `context_length` characters, but with its last token."""
    if not context_length:
        return entry
    is_kept = entry["spans"][:, 1] > context_length
    is_kept[-1] = True
    spans = (entry["spans"][is_kept] - context_length).clip(min=0)
    trimmed = entry | {"spans": spans, "values": entry["values"][:, is_kept]}
    if "controls" in entry:
        trimmed["controls"] = entry["controls"][is_kept]
    if "alternatives" in entry:
        new_indices = (is_kept.cumsum() - 1).tolist()
        alternatives = unpack_alternatives(entry["alternatives"])
        kept = {new_indices[index]: value for index, value in alternatives.items() if is_kept[index]}
        trimmed["alternatives"] = pack_alternatives(kept)
    return trimmed


def _get_unrestricted_entries(tool: Tool, texts: Sequence[str], cache: Cache) -> dict[str, Arrays]:
    """Return entries for a restricted `tool`, as in an ablation, from the cached ones of the full tool."""
    if (full_tool := tool.restore_all_series()) is tool:
        return {}
    rows = list(map(full_tool.series.index, tool.series))
    entries = _get_cached_entries(full_tool, texts, cache)
    return {text: entry | {"values": entry["values"][rows]} for text, entry in entries.items()}


def _get_cached_entries(tool: Tool, texts: Sequence[str], cache: Cache) -> dict[str, Arrays]:
    texts_by_key = dict(zip(_compute_cache_keys(tool, texts), texts, strict=True))
    return {texts_by_key[key]: entry for key, entry in cache.get(texts_by_key).items()}


def _compute_cache_keys(tool: Tool, texts: Sequence[str]) -> list[str]:
    tool_digest = compute_tool_digest(tool)
    return [compute_digest(tool_digest, text) for text in texts]


def run_preflight(tools: Mapping[str, Tool], texts: Sequence[str], cache: Cache, executor: Executor) -> None:
    """Check that `tools` load and order their `known` texts correctly, and log a time estimate for `texts`.

    One `InputError` lists the errors of all tools. A tool whose series are all in `cache` is skipped.
    """
    if len(tools) == 1 and not any(tool.known for tool in tools.values()):
        return  # A single tool fails immediately without this check, and its progress bar has the estimate.
    seconds_by_tool = {}
    errors = []
    for name, tool in tools.items():
        try:
            if uncached_texts := find_uncached_texts(executor.bind_tool(tool), texts, cache):
                seconds_by_tool[name] = _probe_tool(copy(tool), uncached_texts, executor)
        except InputError as error:
            errors.append(f"\n  tools.{name}: {error}")
    if errors:
        raise InputError(f"{len(errors)} of the {len(tools)} tools cannot run.{''.join(errors)}")
    if seconds_by_tool:
        durations = [
            f"{name} {timedelta(seconds=round(seconds))}" for name, seconds in seconds_by_tool.items()
        ]
        total = timedelta(seconds=round(sum(seconds_by_tool.values())))
        logger.info(
            "The tools work. On one machine, the series will take about %s (%s).", total, ", ".join(durations)
        )


def _probe_tool(tool: Tool, texts: Sequence[str], executor: Executor) -> float:
    """Check the `known` pairs of `tool`, and return its seconds for `texts`, estimated from a sample."""
    example_texts = [text for pair in tool.known.values() for text in pair]
    # This call also loads the model, which must not be timed.
    series = compute_series([tool], example_texts or texts[:1], NullCache(), executor).series
    errors = []
    for index, (name, (high_text, low_text)) in enumerate(tool.known.items()):
        high, low = series[name][2 * index][-1], series[name][2 * index + 1][-1]
        if not high > low:
            errors.append(
                f"{name} is {high:.2f} for {high_text!r}, and no lower ({low:.2f}) for {low_text!r}"
            )
    if errors:
        raise InputError(f"A series has the wrong direction: {'; '.join(errors)}. Choose another output.")

    def estimate_cost(text: str) -> int:
        return len(text) * (len(text) + PREFIX_OVERHEAD if tool.reads_prefixes else 1)

    sample = [texts[index] for index in np.random.default_rng(0).permutation(len(texts))[:TIMED_TEXT_COUNT]]
    start = time.perf_counter()
    compute_series([tool], sample, NullCache(), executor)
    return (time.perf_counter() - start) * sum(map(estimate_cost, texts)) / sum(map(estimate_cost, sample))
