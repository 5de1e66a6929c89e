"""File system access: the location of the packaged configuration, atomic writes and portable file names."""

import ntpath
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from thinc_humor.runtime.errors import InputError

PACKAGE = Path(__file__).parents[1]
ROOT = PACKAGE if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1]
"""The parent of conf/ and experiments/: the package in a wheel, or the repository in a checkout."""


def read_yaml(path: Path) -> Any:
    """Parse the YAML file at `path`."""
    return yaml.load(path.read_bytes(), yaml.CSafeLoader)


def read_default_settings(group: str) -> Any:
    """Read the default option of the config `group`, such as `ebm`, without importing Hydra."""
    choices = [entry for entry in read_yaml(ROOT / "conf/config.yaml")["defaults"] if isinstance(entry, dict)]
    [option] = [choice[group] for choice in choices if group in choice]
    return read_yaml(ROOT / "conf" / group / f"{option}.yaml")


@contextmanager
def open_atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path whose file replaces `path` only if the block raises no exception."""
    if path.exists() and not path.is_file():  # Such as /dev/stdout or a named pipe.
        yield path
        return
    target = path.resolve()  # A symbolic link is preserved.
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the directory {target.parent} does not exist.")
    if target.exists():
        target.open("ab").close()  # Fails for a read-only file before any work is done.
    with _create_staging_directory(target.parent) as staging:
        yield staging / target.name
        if target.exists():
            shutil.copymode(target, staging / target.name)
        (staging / target.name).replace(target)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write `content` to `path`, so that an error or a kill leaves the previous file intact."""
    with open_atomic_path(path) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def open_atomic_directory(directory: Path, obsolete_paths: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary directory whose files move into `directory` only if the block raises no exception.

    Files of the same names and `obsolete_paths` are deleted before the first new file is moved, so old and
    new files never coexist. Top-level files, such as detector.json, are deleted first and moved last.
    """
    directory.mkdir(parents=True, exist_ok=True)
    with _create_staging_directory(directory) as staging:
        yield staging
        destinations = {path: directory / path.relative_to(staging) for path in list_files(staging)}
        for path in sorted({*obsolete_paths, *destinations.values()}, key=lambda path: len(path.parts)):
            path.unlink(missing_ok=True)
            with suppress(OSError):  # Only empty parents are removed, and `directory` contains `staging`.
                os.removedirs(path.parent)
        for path in sorted(destinations, key=lambda path: -len(path.parts)):
            destinations[path].parent.mkdir(parents=True, exist_ok=True)
            path.replace(destinations[path])


def list_files(directory: Path) -> list[Path]:
    """Return the files in `directory` and its subdirectories, sorted by path."""
    return sorted(path for path in directory.rglob("*") if path.is_file())


def check_file_names(kind: str, names: Iterable[str]) -> None:
    """Raise `InputError` unless `names`, of objects of `kind`, are distinct file names on every platform."""
    names_by_file: dict[str, str] = {}
    for name in names:
        if not name.strip(".") or "/" in name or "\\" in name or ntpath.isreserved(f"./{name}"):
            raise InputError(
                f"Rename the {kind} '{name}': it is used as a file name, and is not valid as one on Windows."
            )
        other_name = names_by_file.setdefault(name.casefold(), name)
        if other_name != name:
            raise InputError(
                f"Rename the {kind} '{name}' or '{other_name}': they are used as file names, "
                "which are case-insensitive on Windows and macOS."
            )


@contextmanager
def _create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a temporary directory in `parent`, since a rename is atomic only within one file system."""
    with TemporaryDirectory(prefix=".unfinished-", dir=parent) as staging:
        yield Path(staging)
