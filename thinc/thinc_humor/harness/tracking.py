"""Tracking of one run: its MLflow record, its output files, and its status however the process ends."""

import json
import logging
import platform
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException
from mlflow.utils.validation import MAX_ENTITY_KEY_LENGTH, MAX_TAG_VAL_LENGTH

from thinc_humor.harness.config import write_config
from thinc_humor.harness.identity import Identity, omit_keys
from thinc_humor.harness.plan import append_seed
from thinc_humor.harness.store import (
    STORE_ERRORS,
    RunSearch,
    build_name_filter,
    convert_store_errors,
    format_ui_instructions,
    get_store_uri,
    open_experiment,
)
from thinc_humor.migrations.runs import list_first_release_files
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError, redact_secrets
from thinc_humor.runtime.files import list_files, open_atomic_directory
from thinc_humor.runtime.formats import flatten_dict
from thinc_humor.runtime.hashing import KeyEncoder, compute_digest

PARENT_RUN_TAG = "mlflow.parentRunId"
MANIFEST_FILE = ".thinc-humor-files"
"""Lists the files that a run and its children wrote to the output directory, one per line."""
MAX_ERROR_LENGTH = 5000
INVALID_KEY_CHARACTER = re.compile(r"[^\w ./-]|(?<![^/])/|/\Z|(?<![^./])\.|[ .](?=/|\Z)")
"""What MLflow rejects on some platform. A key must be a normalized relative path, on Windows too."""
log = logging.getLogger(__name__)


@dataclass
class OutputDirectory:
    """A directory that holds the files of one run and its children, beside any of the user's files.

    An earlier run's files are deleted only when the first new files are ready, so a failed run deletes none.
    """

    path: Path
    _written_paths: set[Path] | None = field(default=None, init=False)

    def add_files(self, source_directory: Path, destination: Path) -> None:
        """Copy the files of `source_directory` to `destination`, which is `path` or a subdirectory."""
        written_paths = self._written_paths or set()
        obsolete_paths = self._read_manifest() if self._written_paths is None else set()
        new_paths = {
            destination / path.relative_to(source_directory) for path in list_files(source_directory)
        }
        for path in sorted(new_paths - written_paths - obsolete_paths):
            if path.exists():
                raise InputError(
                    f"{path} is not from a run, and would be overwritten. Move it, or set hydra.run.dir. "
                    "The finished work is in the cache."
                )
        with open_atomic_directory(self.path, obsolete_paths) as staging:
            copytree(source_directory, staging / destination.relative_to(self.path), dirs_exist_ok=True)
            names = sorted(path.relative_to(self.path).as_posix() for path in written_paths | new_paths)
            (staging / MANIFEST_FILE).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
        self._written_paths = written_paths | new_paths

    def _read_manifest(self) -> set[Path]:
        """Return the files of the earlier run. Entries that point outside the directory are ignored."""
        manifest_path = self.path / MANIFEST_FILE
        if not manifest_path.exists():
            return list_first_release_files(self.path)
        paths = [self.path / name for name in manifest_path.read_text(encoding="utf-8").splitlines()]
        return {path for path in paths if path.resolve().is_relative_to(self.path.resolve())}


class RunLocks:
    """File locks that identify runs whose process has died, since the operating system then frees them."""

    def __init__(self, cache: Cache, store_uri: str) -> None:
        self._cache = cache
        # One directory per host: on a network file system, a lock can be invisible to other hosts.
        self._directory = cache.directory / "running" / compute_digest(store_uri, platform.node())[:16]

    @contextmanager
    def hold_lock(self, run_id: str) -> Iterator[None]:
        """Lock `run_id` during the block. After an exception its marker stays, as its status may be unset."""
        with self._cache.lock_file(self._directory / f"{run_id}.lock") as is_locked:
            if is_locked:  # A marker without a lock would make this run look dead.
                with self._cache.guard_write():
                    (self._directory / f"{run_id}.run").touch()
            yield
        self.delete_files(run_id)

    def find_dead_runs(self) -> list[str]:
        """Return the IDs of the runs that have a marker file and whose lock is free."""
        run_ids = []
        for marker in self._directory.glob("*.run"):
            with (
                self._cache.guard_write(),
                suppress(Timeout),
                FileLock(marker.with_suffix(".lock"), timeout=0),
            ):
                run_ids.append(marker.stem)
        return run_ids

    def delete_files(self, run_id: str) -> None:
        """Delete the marker and the lock file of `run_id`."""
        for path in self._directory.glob(f"{run_id}.*"):
            with suppress(OSError):
                path.unlink()


@dataclass
class Tracker:
    """The interface through which an experiment records one MLflow run.

    Attributes
    ----------
    client : MlflowClient
        The connection to the store.
    experiment_id : str
        The ID of the MLflow experiment.
    name : str
        The run's name. `claim_name` can add a suffix.
    output : OutputDirectory
        The output directory, shared with the run's parent and children.
    directory : Path
        Where this run's files go: the output directory, or a subdirectory for a child.
    locks : RunLocks
        The locks of the store's live runs.
    log_level : int
        The level at which stage durations and output paths are logged.
    run_id : str
        The run's ID in MLflow.
    metrics : dict of str to float
        The latest value of each logged metric, under its unescaped name.
    metadata : dict
        Additional entries of results.json.
    settings : dict
        The content of config.yaml.
    """

    client: MlflowClient
    experiment_id: str
    name: str
    output: OutputDirectory
    directory: Path
    locks: RunLocks
    log_level: int = logging.INFO
    run_id: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    _key_encoders: dict[str, KeyEncoder] = field(
        default_factory=lambda: defaultdict(lambda: KeyEncoder(_escape_key, MAX_ENTITY_KEY_LENGTH)),
        init=False,
    )
    """One encoder each for metrics, params and tags, which are separate namespaces in MLflow."""

    @property
    def is_root(self) -> bool:
        """Whether this run's files go directly into the output directory."""
        return self.directory == self.output.path

    def log_identity(self, identity: Identity) -> None:
        """Record `identity` in results.json and as the tags `identity.*`."""
        self.metadata["identity"] = identity
        self.log_tags(flatten_dict(identity, "identity."))

    def claim_name(self, identity: Identity, seed: int) -> None:
        """Log `identity`, and add a suffix to the run's name if a run with another identity has that name."""
        digest = compute_digest(omit_keys(identity, "seed"))[:16]
        stem = self.name.removesuffix(f"/seed{seed}")
        self.log_identity(identity)
        self.log_tags({"identity": digest})  # Before the search, so that concurrent runs see each other.
        not_failed = "attributes.status != 'FAILED' and attributes.status != 'KILLED'"
        other_identities = (
            f"{not_failed} and tags.identity != '{digest}'",
            "attributes.status = 'FINISHED' and tags.identity IS NULL",
        )
        conflicts = [
            f"{build_name_filter(stem, suffix_pattern)} and {other_identity}"
            for suffix_pattern in ("", "/seed%")
            for other_identity in other_identities
        ]
        other_seed = f"{not_failed} and tags.`identity.seed` != '{identity['seed']}'"
        conflicts.append(f"{build_name_filter(self.name)} and {other_seed}")
        search = RunSearch(self.client)
        if any(search.find_runs(filter_string, 1) for filter_string in conflicts):
            self.name = append_seed(f"{stem}-{digest[:6]}", seed)
            self.client.update_run(self.run_id, name=self.name)

    def log_params(self, params: Mapping[str, object]) -> None:
        """Log `params` as strings with secrets redacted. MLflow does not allow a later change."""
        entries = self._encode_keys("params", _format_values(params))
        self.client.log_batch(self.run_id, params=[Param(key, value) for key, value in entries.items()])

    def log_tags(self, tags: Mapping[str, object]) -> None:
        """Log `tags` as strings with secrets redacted."""
        entries = self._encode_keys("tags", _format_values(tags))
        self.client.log_batch(self.run_id, tags=[RunTag(key, value) for key, value in entries.items()])

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        """Log `metrics` at `step`. Their latest values also go into results.json."""
        timestamp = int(time.time() * 1000)
        entries = self._encode_keys("metrics", metrics)
        self.client.log_batch(
            self.run_id, metrics=[Metric(key, value, timestamp, step) for key, value in entries.items()]
        )
        self.metrics |= metrics

    def set_description(self, markdown: str) -> None:
        """Set `markdown` as the description at the top of the run's page in MLflow."""
        self.log_tags({"mlflow.note.content": markdown[:MAX_TAG_VAL_LENGTH]})

    def log_output_paths(self, **files: str) -> None:
        """Log the run's link in MLflow, and the paths of `files`, which maps titles to file names."""
        lines = [f"MLflow run {self.run_id}. {format_ui_instructions(self.experiment_id)}"]
        lines += [f"{title.capitalize()}: {self.directory / name}" for title, name in files.items()]
        log.log(self.log_level, "\n%s", "\n".join(lines))

    @contextmanager
    def publish(self) -> Iterator[Path]:
        """Yield an empty directory, whose files then go to the output directory and to MLflow.

        results.json and config.yaml are added. Nothing is written if the block raises an exception.
        """
        with TemporaryDirectory() as temporary_directory:
            staging = Path(temporary_directory) / "run"
            staging.mkdir()
            yield staging
            results = {
                "run_id": self.run_id,
                "name": self.name,
                **self.metadata,
                "places": {"working": str(Path.cwd()), "output": str(self.directory.resolve())},
                "metrics": self.metrics,
            }
            (staging / "results.json").write_text(json.dumps(results, indent=2) + "\n")
            write_config(self.settings, staging / "config.yaml")
            self.add_output_files(staging)
            self.client.log_artifacts(self.run_id, str(staging))

    def add_output_files(self, source_directory: Path) -> None:
        """Copy the files of `source_directory` to this run's directory, without logging them to MLflow."""
        self.output.add_files(source_directory, self.directory)

    @contextmanager
    def time_stage(self, name: str) -> Iterator[None]:
        """Log the duration of the block as the metric `seconds/NAME`."""
        start_time = time.perf_counter()
        yield
        seconds = time.perf_counter() - start_time
        self.log_metrics({f"seconds/{name}": seconds})
        log.log(self.log_level, "%-9s %6.1f s", name, seconds)

    def start_child(
        self, name: str, subdirectory: str = "", log_level: int = logging.DEBUG
    ) -> AbstractContextManager[Tracker]:
        """Return the context of a nested run `name`, whose files go to `subdirectory` of this run's."""
        directory = self.directory / subdirectory
        child = Tracker(self.client, self.experiment_id, name, self.output, directory, self.locks, log_level)
        return _start_run(child, {PARENT_RUN_TAG: self.run_id})

    def _encode_keys[Value](self, namespace: str, values: Mapping[str, Value]) -> dict[str, Value]:
        encoder = self._key_encoders[namespace]
        # Names that need no escaping come first, so that they keep their keys in a collision.
        names = sorted(values, key=lambda name: (_escape_key(name) != name, name))
        return {encoder.encode_name(name): values[name] for name in names}


@contextmanager
def track_run(experiment_name: str, run_name: str, output_directory: Path, cache: Cache) -> Iterator[Tracker]:
    """Yield the tracker of a new MLflow run, which ends as FINISHED, FAILED or KILLED with the block.

    Parameters
    ----------
    experiment_name : str
        The MLflow experiment. It is created if it does not exist.
    run_name : str
        The name of the run.
    output_directory : Path
        Where the run's files go.
    cache : Cache
        Holds the locks by which runs whose process has died are found and marked as KILLED.
    """
    with convert_store_errors():
        client, experiment_id = open_experiment(experiment_name)
        locks = RunLocks(cache, get_store_uri())
        _terminate_dead_runs(client, locks)
        output = OutputDirectory(output_directory)
        tracker = Tracker(client, experiment_id, run_name, output, output_directory, locks)
        with _start_run(tracker, {}):
            yield tracker


@contextmanager
def _start_run(tracker: Tracker, tags: dict[str, str]) -> Iterator[Tracker]:
    client = tracker.client
    run_id = client.create_run(tracker.experiment_id, run_name=tracker.name, tags=tags).info.run_id
    tracker.run_id = run_id
    try:
        with tracker.locks.hold_lock(run_id):
            yield tracker
            client.set_terminated(run_id, "FINISHED")
    except BaseException as error:
        with suppress(*STORE_ERRORS):  # If the store itself has failed, a later run terminates this one.
            if isinstance(error, Exception):
                message = redact_secrets(f"{type(error).__name__}: {error}")
                client.set_tag(run_id, "error", message[:MAX_ERROR_LENGTH])
            client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def _terminate_dead_runs(client: MlflowClient, locks: RunLocks) -> None:
    """Mark as KILLED the runs that could not set their status, as after SIGKILL or a power failure."""
    for run_id in locks.find_dead_runs():
        with suppress(MlflowException):  # The run may have been deleted.
            if client.get_run(run_id).info.status == "RUNNING":
                client.set_terminated(run_id, "KILLED")
        locks.delete_files(run_id)


def _format_values(values: Mapping[str, object]) -> dict[str, str]:
    return {name: str(redact_secrets(value)) for name, value in values.items()}


def _escape_key(name: str) -> str:
    """Replace each invalid character of `name` with `_` and its hexadecimal code point."""
    return INVALID_KEY_CHARACTER.sub(lambda match: f"_{ord(match[0]):x}", name)
