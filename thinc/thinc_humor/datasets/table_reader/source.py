"""The description of an input table, and access to its columns and cells by name."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from thinc_humor.runtime.errors import InputError, check_choice

DELIMITERS = {"none": "\udc00", "comma": ",", "semicolon": ";", "tab": "\t", "bar": "|"}
"""Delimiters by name. `none` is a lone surrogate, which no decoded line contains, so it gives one column."""
QUOTE_MODES = ("cells", "text")


@dataclass(kw_only=True)
class FileOptions:
    """Options for parsing a table file. A settings class inherits them as config keys.

    Attributes
    ----------
    encoding : str
        Character encoding of a text file.
    sheet : str or None
        Sheet of a workbook. By default, the only sheet that has the text column.
    header : bool
        Whether the file has a header row. Without one, the columns are named by their numbers from 1.
    delimiter : str or None
        `comma`, `semicolon`, `tab`, `bar`, or `none` for a single column. By default it is detected.
    quotes : str or None
        `cells` if quotation marks enclose cells, or `text` if they are literal characters. By default they
        enclose cells, and a quoted cell whose lines look like rows is an error.
    """

    encoding: str = "utf-8"
    sheet: str | None = None
    header: bool = True
    delimiter: str | None = None
    quotes: str | None = None

    @staticmethod
    def from_attributes(settings: object) -> FileOptions:
        """Copy the options from the attributes of `settings`, such as parsed command-line arguments."""
        return FileOptions(**{name: getattr(settings, name) for name in FILE_OPTION_NAMES})


FILE_OPTION_NAMES = tuple(option.name for option in fields(FileOptions))


@dataclass
class TableSource:
    """An input file, its text column and its parsing options.

    Attributes
    ----------
    path : str
        Path of the file, or `-` for standard input.
    text_columns : sequence of str
        Candidate names of the text column. The first that the file has is used.
    options : FileOptions
        How to parse the file.
    setting_prefix : str
        Prefix of option names in error messages, such as `--` or `dataset.`.
    """

    path: str
    text_columns: Sequence[str] = ()
    options: FileOptions = field(default_factory=FileOptions)
    setting_prefix: str = "--"

    def __post_init__(self) -> None:
        check_choice(f"{self.setting_prefix}delimiter", self.options.delimiter or "none", DELIMITERS)
        check_choice(f"{self.setting_prefix}quotes", self.options.quotes or "cells", QUOTE_MODES)

    @property
    def name(self) -> str:
        """Name of the file in messages."""
        return "standard input" if self.path == "-" else self.path

    @property
    def text_keys(self) -> Sequence[str]:
        """`text_columns`, or by default the column `text`, or column `1` of a file without a header."""
        return self.text_columns or ["text" if self.options.header else "1"]

    def with_options(self, **changes: Any) -> Self:
        """Return a copy whose `options` have the given `changes`."""
        return replace(self, options=replace(self.options, **changes))

    def is_header(self, row: Sequence[Any]) -> bool:
        """Return whether `row` names the text column and is no sentence like `Text, call, or write.`."""
        is_sentence = len(row) > 1 and str(row[1]).startswith(" ") and str(row[-1]).endswith((".", "!"))
        return self.options.header and not is_sentence and bool(find_columns(row, self.text_keys))

    def reject_unsupported_options(self, *supported_names: str) -> None:
        """Raise `InputError` if an option outside `supported_names` differs from its default."""
        for name in FILE_OPTION_NAMES:
            if name not in supported_names and getattr(self.options, name) != getattr(FileOptions, name):
                raise InputError(f"The setting '{name}' has no effect on a file like {self.name}. Remove it.")


def find_columns(header: Iterable[object], names: Sequence[str]) -> list[int]:
    """Return the indices in `header` of the first of `names` that it has.

    An exact match takes precedence over one that ignores case, whitespace and underscores.
    """
    columns = list(header)
    for name in names:
        if indices := [index for index, column in enumerate(columns) if column == name]:
            return indices
        words = _tokenize_name(name)
        if indices := [index for index, column in enumerate(columns) if _tokenize_name(column) == words]:
            return indices
    return []


def _tokenize_name(name: object) -> list[str]:
    return unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split()


def get_values_at_path(value: Any, path: str) -> list[Any]:
    """Return the values at the dotted `path` in nested JSON. A list is expanded unless `path` indexes it."""
    segment, _, remainder = path.partition(".")
    if isinstance(value, list):
        items, path = (value[int(segment) :][:1], remainder) if segment.isdecimal() else (value, path)
        return [leaf for item in items for leaf in get_values_at_path(item, path)]
    if path and isinstance(value, dict):
        for key, subpath in ((path, ""), (segment, remainder)):  # A key can contain dots.
            if indices := find_columns(value, [key]):
                items = list(value.values())
                return [leaf for index in indices for leaf in get_values_at_path(items[index], subpath)]
    return [] if path or value is None else [value]


def get_cell(value: Any, path: str) -> Any:
    """Return the one value at the dotted `path` in nested JSON, a list if there are several, or None."""
    values = get_values_at_path(value, path) or [None]
    return values[0] if len(values) == 1 else values


def list_leaf_paths(value: Any, prefix: str = "") -> list[str]:
    """Return the dotted paths of the leaves of nested JSON. A list is represented by its first item."""
    if isinstance(value, dict) and value:
        return [path for key, item in value.items() for path in list_leaf_paths(item, f"{prefix}.{key}")]
    return list_leaf_paths(value[0], prefix) if isinstance(value, list) and value else [prefix[1:]]


def get_nonempty_cells(cells: Iterable[object]) -> list[str]:
    """Return the `cells` that are neither None nor blank, as strings."""
    return [str(cell) for cell in cells if cell is not None and str(cell).strip()]


def format_cell(cell: object) -> str:
    """Return `cell` as a string. A list gives its distinct items, so labels that agree are one label."""
    if isinstance(cell, list):
        return ", ".join(dict.fromkeys(map(format_cell, cell)))
    return "" if cell is None or cell != cell else str(cell).encode(errors="replace").decode()


def flatten_cell(cell: object) -> list[object]:
    """Return the items of `cell` if it is a possibly nested list, and otherwise `[cell]`."""
    return [leaf for item in cell for leaf in flatten_cell(item)] if isinstance(cell, list) else [cell]


def has_object(cell: object) -> bool:
    """Return whether `cell` is or contains a JSON object, which needs a dotted path to select a field."""
    return any(isinstance(item, dict) for item in flatten_cell(cell))


def join_turns(cell: object) -> str:
    """Join the nonempty items of `cell`, such as dialogue turns, with line feeds. Repeats are kept."""
    turns = (format_cell(item).strip() for item in flatten_cell(cell))
    return "\n".join(filter(None, turns))
