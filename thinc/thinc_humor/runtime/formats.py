"""Safe handling of interchange formats: JSON of limited depth, and CSV without spreadsheet formulas."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

MAX_JSON_DEPTH = 100
"""Deeper input is rejected, so that recursive traversals cannot overflow the stack."""
FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
ENCODING = "utf-8-sig"
"""Without the byte order mark, Excel misreads non-ASCII characters."""


def parse_json(text: str | bytes) -> Any:
    """Parse `text`, and raise `ValueError` if it is invalid or nested deeper than `MAX_JSON_DEPTH`."""
    depth_error = ValueError(f"it is nested more than {MAX_JSON_DEPTH} levels deep, which is the limit")
    try:
        value = json.loads(text)
    except RecursionError:
        raise depth_error from None
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return value
        level = [item for node in containers for item in (node.values() if isinstance(node, dict) else node)]
    raise depth_error


def flatten_dict(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the leaves of `tree` under dotted keys that start with `prefix`."""
    leaves: dict[str, Any] = {}
    for key, value in tree.items():
        path = f"{prefix}{key}"
        leaves |= flatten_dict(value, f"{path}.") if isinstance(value, Mapping) else {path: value}
    return leaves


def map_strings(function: Callable[[str], str], tree: Any) -> Any:
    """Return a copy of `tree`, nested dicts and lists, with `function` applied to every string value."""
    if isinstance(tree, dict):
        return {key: map_strings(function, item) for key, item in tree.items()}
    if isinstance(tree, list):
        return [map_strings(function, item) for item in tree]
    return function(tree) if isinstance(tree, str) else tree


def escape_formula(cell: object) -> str:
    """Return `cell` as a string, with a leading apostrophe if a spreadsheet would evaluate it."""
    text = str(cell)
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` added to `cell`."""
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def read_csv(path: Path, text_columns: Sequence[str]) -> pd.DataFrame:
    """Read a file that `write_csv` wrote. `text_columns` stay strings, and only empty cells are missing."""
    import pandas as pd

    table = pd.read_csv(path, dtype=dict.fromkeys(text_columns, str), keep_default_na=False, na_values=[""])
    string_columns = table.columns[table.dtypes == "str"]
    unescaped = {name: table[name].map(unescape_formula, na_action="ignore") for name in string_columns}
    return table.assign(**unescaped).rename(columns=unescape_formula)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` to `path` as CSV, with formulas escaped in the header and in every text cell."""
    string_columns = table.select_dtypes(exclude="number").columns
    escaped = {name: table[name].map(escape_formula, na_action="ignore") for name in string_columns}
    table = table.assign(**escaped).rename(columns=escape_formula)
    table.to_csv(path, index=False, encoding=ENCODING, lineterminator="\r\n")
