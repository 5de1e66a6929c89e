"""Locating a dataset's files: downloads with checksums, directories and glob patterns."""

import gzip
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from glob import escape
from itertools import takewhile
from pathlib import Path
from typing import TextIO

import platformdirs

from thinc_humor.runtime.errors import InputError, check_choice, redact_secrets
from thinc_humor.runtime.hashing import compute_file_digest

SPLITS = ("train", "dev", "test")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}
"""Maps the accepted spellings of a split to its name."""
HIDDEN_NAME_PATTERN = re.compile(r"(\.|~\$).*|.*~|__MACOSX|__pycache__|_SUCCESS|Thumbs\.db|desktop\.ini")
"""Hidden files, and the lock, backup and marker files that programs write beside data."""
NON_DATA_NAME_PATTERN = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog|source)(\.txt)?|dataset_infos?\.json"
    r"|.*\.(md|rst|pdf|bib|cff|py|ipynb|r|sh|png|jpe?g|gif|svg)",
    re.IGNORECASE,
)
"""Documentation, code and images. Any other file must be readable, so that no rows are lost unnoticed."""
log = logging.getLogger(__name__)


@dataclass
class DatasetFile:
    """One entry of `dataset.files`.

    Attributes
    ----------
    path : str
        Path relative to `dataset.folder`.
    sha256 : str or None
        Checksum that the file must have.
    split : str
        Split of the file's rows: `train`, `dev` or `test`.
    column : str
        Column that the file contains, in the formats `lines`, `comve` and `pun_location`.
    url : str or None
        Download URL. By default, `dataset.url` followed by `path`.
    """

    path: str
    sha256: str | None = None
    split: str = "train"
    column: str = "text"
    url: str | None = None

    def __post_init__(self) -> None:
        check_choice("split", self.split, SPLITS)

    def get_url(self, base_url: str | None) -> str | None:
        """Return the file's `url`, or else its path under `base_url`, or None if neither is set."""
        return self.url or (base_url and f"{base_url}/{self.path}")


def get_data_directory() -> Path:
    """Return the download directory: `THINC_HUMOR_DATA`, or by default one in the user's cache."""
    default = platformdirs.user_cache_path("thinc-humor") / "data"
    return Path(os.environ.get("THINC_HUMOR_DATA") or default).expanduser().resolve()


def open_text(path: Path) -> TextIO:
    """Open the UTF-8 file at `path`, which may be gzipped. Only a line feed ends a line."""
    return (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="\n")


def fetch_files(directory_name: str, files: Sequence[DatasetFile], base_url: str | None) -> list[Path]:
    """Return the verified paths of `files` in `directory_name`, and download absent ones from `base_url`.

    An existing file is never replaced, even if its checksum is wrong.
    """
    directory = get_data_directory() / directory_name
    for file in files:
        path = directory / file.path
        if not path.exists():
            _download_file(file, files, directory_name, base_url)
        elif file.sha256 and (digest := compute_file_digest(path)) != file.sha256:
            raise InputError(
                f"{path} is not the published file: its SHA-256 is {digest}, not {file.sha256}. "
                "It may be truncated, or modified by an editor. Move it away to download it again."
            )
    return [directory / file.path for file in files]


def _download_file(
    file: DatasetFile, all_files: Sequence[DatasetFile], directory_name: str, base_url: str | None
) -> None:
    import pooch

    directory = get_data_directory() / directory_name
    path = directory / file.path
    if (url := file.get_url(base_url)) is None:
        raise InputError(f"No file {path}. Put it there, or set THINC_HUMOR_DATA.")
    pooch.get_logger().setLevel(logging.WARNING)  # At INFO, it logs the URL with any password in it.
    log.info("Downloading %s", redact_secrets(url))
    try:
        pooch.retrieve(url, file.sha256, fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        absent_files = (other for other in all_files if not (directory / other.path).exists())
        listing = "".join(f"\n  {other.path} from {other.get_url(base_url)}" for other in absent_files)
        raise InputError(
            f"Cannot download {file.path} ({cause}). Put these files in {directory}, or set THINC_HUMOR_DATA "
            f"to the directory that contains {directory_name}/:{listing}"
        ) from error


def parse_path_pattern(name: str) -> tuple[Path, str | None]:
    """Return the directory and the glob pattern of `name`, or the path and None if it is one file."""
    path = Path(name)
    if path.expanduser().is_dir():
        return path, "**/*"
    if "*" not in name or path.expanduser().exists():
        return path, None
    directory = Path(*takewhile(lambda part: "*" not in part, path.parts))
    # Only * is a wildcard: brackets and question marks are common in file names.
    return directory, "*".join(map(escape, str(path.relative_to(directory)).split("*")))


def expand_path(name: str, split: str, infer_splits: bool) -> list[DatasetFile]:
    """Return the data files of `name`, a file, directory or glob pattern, sorted by path.

    They belong to `split`, unless `infer_splits` is set and their paths name their splits.
    """
    directory, pattern = parse_path_pattern(name)
    if pattern is None:
        return [DatasetFile(name, split=split)]
    paths = _find_data_files(directory.expanduser(), pattern)
    if not paths:
        raise InputError(f"{name} has no data files.")
    _reject_copies(name, paths)
    splits = (infer_splits and _infer_splits(name, paths)) or [split] * len(paths)
    log.info("Reading %d files from %s.", len(paths), name)
    names = [(directory / path).as_posix() for path in paths]
    return [DatasetFile(name, split=split) for name, split in zip(names, splits, strict=True)]


def _find_data_files(directory: Path, pattern: str) -> list[Path]:
    """Return paths relative to `directory`. A file that symbolic links repeat is listed once."""
    data_paths: dict[Path, Path] = {}
    skipped_paths = []
    for path in sorted(directory.glob(pattern, recurse_symlinks=True)):
        relative_path = path.relative_to(directory)
        if path.is_dir() or any(map(HIDDEN_NAME_PATTERN.fullmatch, relative_path.parts)):
            continue
        if NON_DATA_NAME_PATTERN.fullmatch(path.name):
            skipped_paths.append(str(relative_path))
        else:
            data_paths.setdefault(path.resolve(), relative_path)
    if skipped_paths:
        message = "%d files in %s are not data, and are skipped: %s"
        log.info(message, len(skipped_paths), directory, ", ".join(skipped_paths[:5]))
    return list(data_paths.values())


def _reject_copies(name: str, paths: Sequence[Path]) -> None:
    """Reject `jokes.csv` beside `jokes.xlsx`, which would count each row twice."""
    paths_by_stem: dict[Path, Path] = {}
    for path in (path for path in paths if path.suffix[1:].isalpha()):
        if (other_path := paths_by_stem.setdefault(path.with_suffix(""), path)) != path:
            raise InputError(
                f"{other_path} and {path} in {name} could have the same rows. Rename one if they do not, or "
                f"select one format with a pattern such as 'dataset.path=DIRECTORY/*{path.suffix}'."
            )


def _infer_splits(name: str, paths: Sequence[Path]) -> list[str] | None:
    """Return the split that each path names, or None if the paths do not distinguish any splits."""
    path_words = [re.findall(r"[^\W\d_]+", str(path).casefold()) for path in paths]
    named_splits = [{SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES} for words in path_words]
    if all(splits == named_splits[0] for splits in named_splits):
        return None
    for path, splits in zip(paths, named_splits, strict=True):
        if len(splits) != 1:
            raise InputError(
                f"Some file names in {name} give a split, but {path} does not give exactly one. Set "
                """dataset.train, dataset.dev and dataset.test, or "dataset.split=''" to draw the splits."""
            )
    return [splits.pop() for splits in named_splits]
