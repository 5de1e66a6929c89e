"""Format and header detection, and reading a table as a stream of rows or as a DataFrame."""

import codecs
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Any

from thinc_humor.datasets.table_reader import parsers
from thinc_humor.datasets.table_reader.source import (
    DELIMITERS,
    TableSource,
    find_columns,
    get_cell,
    get_nonempty_cells,
    get_values_at_path,
    has_object,
    join_turns,
    list_leaf_paths,
)
from thinc_humor.runtime.errors import InputError, check_exists

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_ROW_COUNT = 200
"""Number of leading lines or rows from which the format is detected."""
HEADER_SEARCH_ROWS = 20
"""Number of leading rows that are searched for the header."""
FASTTEXT_LABEL_PATTERN = re.compile(r"(?<!\S)__label__(\S+)\s*")
DATA_CELL_PATTERN = re.compile(r"\s*-?[\d.,]+|[^ ]* .*[.!]\s*|(\S+\s+){6}.*", re.DOTALL)
"""Matches a number or a sentence, neither of which is a column name."""
log = logging.getLogger(__name__)


@dataclass
class Row:
    """One row of an input file.

    Attributes
    ----------
    location : str
        Position in the file for messages, such as `Line 3`.
    cells : list or dict
        The cells of a table row, or a JSON object.
    text : object
        Value of the text column.
    error : str or None
        Why the row is malformed, if it is.
    """

    location: str
    cells: Any
    text: object = None
    error: str | None = None


@dataclass
class RowStream:
    """The rows of an open file. A malformed row has an `error`, and does not end the stream.

    Attributes
    ----------
    rows : iterator of Row
        The rows after the header.
    header : list of str or None
        The column names, or None for JSON.
    delimiter : str
        The file's delimiter character, or a comma if it has none.
    note : str or None
        A log message about how the file is interpreted, such as the number of skipped title rows.
    """

    rows: Iterator[Row]
    header: list[str] | None
    delimiter: str = ","
    note: str | None = None

    def make_column_getter(self, name: str) -> Callable[[Row], object]:
        """Return a function that gets the column or dotted path `name` of a row. A list becomes lines."""
        header = self.header
        if header is None:
            return lambda row: _join_list(get_cell(row.cells, name))
        if len(indices := find_columns(header, [name])) == 1:
            return lambda row: _join_list(row.cells[indices[0]])
        if not indices and find_columns(header, [name.partition(".")[0]]):
            return lambda row: _join_list(get_cell(dict(zip(header, row.cells, strict=False)), name))
        cause = f"{len(indices)} columns are named" if indices else "No column"
        raise InputError(f"{cause} '{name}'. The file has: {', '.join(header[:20])}.")


def _join_list(cell: object) -> object:
    return join_turns(cell) if cell is None or (isinstance(cell, list) and not has_object(cell)) else cell


@contextmanager
def open_rows(source: TableSource) -> Iterator[RowStream]:
    """Detect the format of `source`, and open it as a stream of rows."""
    path = Path(source.path)
    suffix = path.suffix.lower()
    is_stdin = source.path == "-"
    if not is_stdin:
        check_exists(path)
        if path.is_dir():
            raise InputError(f"{source.name} is a directory, which only a dataset can be. Name one file.")
    parsers.reject_unsupported_format(source)
    if suffix in parsers.WORKBOOK_SUFFIXES:
        source.reject_unsupported_options("sheet", "header")
        yield _stream_workbook(source)
    elif suffix == ".parquet":
        source.reject_unsupported_options()
        yield _stream_records(source, parsers.read_parquet_records(source.path), "Row")
    else:
        source.reject_unsupported_options("encoding", "header", "delimiter", "quotes")
        file = sys.stdin.fileno() if is_stdin else source.path
        codec = _get_codec_name(source.options.encoding)
        with open(file, encoding=codec, errors="surrogateescape", newline="", closefd=not is_stdin) as lines:
            yield _stream_text_file(source, _validate_lines(source, lines), suffix)


def read_cells(source: TableSource, column_names: Sequence[str] = ()) -> pd.DataFrame:
    """Read all of `source`, and raise `InputError` if a row is malformed.

    Parameters
    ----------
    source : TableSource
        The file to read.
    column_names : sequence of str
        The dotted paths to extract from nested values. For JSON, the default is all paths.

    Returns
    -------
    pandas.DataFrame
        The cells of the nonempty rows with their stored types, indexed by `Row.location`.
    """
    import pandas as pd

    with open_rows(source) as stream:
        all_rows = list(stream.rows)
    header = stream.header
    rows = [row for row in all_rows if get_nonempty_cells(row.cells if header else row.cells.values())]
    if stream.note:
        log.info(stream.note)
    if len(rows) < len(all_rows):
        log.info("%s has %d empty rows, which are left out.", source.name, len(all_rows) - len(rows))
    if not rows:
        raise InputError(f"{source.name} has no rows.")
    for row in rows:
        if row.error or re.search("[\ud800-\udfff]", str(row.text)):
            error = row.error or "Its text has an unpaired Unicode surrogate."
            raise InputError(f"{row.location} of {source.name}: {error}")
    locations = [row.location for row in rows]
    if header is None:
        all_paths = dict.fromkeys(path for row in rows for path in list_leaf_paths(row.cells))
        table = pd.DataFrame(dict.fromkeys(all_paths, ""), locations)
        objects = [row.cells for row in rows]
        column_names = column_names or list(all_paths)
    else:
        table = pd.DataFrame([row.cells for row in rows], locations, header, dtype=object)
        column_names = [name for name in column_names if "." in name and not find_columns(header, [name])]
        objects = [dict(zip(header, row.cells, strict=True)) for row in rows] if column_names else []
    for name in dict.fromkeys(column_names):
        cells = [get_cell(value, name) for value in objects]
        if any(cell is not None for cell in cells) or find_columns(table.columns, [name]):
            table[name] = pd.Series(cells, locations, dtype=object)
    return table


def _get_codec_name(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
    except LookupError as error:
        raise InputError(f"Unknown encoding '{encoding}'. Try utf-8, utf-16 or cp1252.") from error
    return "utf-8-sig" if name == "utf-8" else name


def _validate_lines(source: TableSource, lines: Iterable[str]) -> Iterator[str]:
    """Yield `lines`, and raise `InputError` at the first that is not text in the encoding of `source`."""
    line_number = 1
    try:
        for line in lines:
            line.encode()  # Raises on the surrogate that replaces an undecodable byte.
            if line_number == 1 and "\0" in line[:12]:  # UTF-16 without a byte order mark, or an archive.
                raise UnicodeError
            yield line
            line_number += 1
    except UnicodeError as error:
        raise InputError(
            f"Line {line_number} of {source.name} is not text in {source.options.encoding}. Set "
            f"{source.setting_prefix}encoding: cp1252 for Excel's CSV, utf-16 for its Unicode text. "
            "Unpack an archive first."
        ) from error


def _stream_text_file(source: TableSource, lines: Iterator[str], suffix: str) -> RowStream:
    """Parse `lines` as JSON, fastText, one text per line, or delimited text."""
    sample = list(islice(lines, SAMPLE_ROW_COUNT))
    parsers.reject_unsupported_format(source, sample)
    lines = chain(sample, lines)
    first_line = next((line.strip() for line in sample if line.strip()), "")
    starts_as_json = first_line.startswith(('{"', '[{"')) or first_line in ("[", "{")
    if suffix in (".json", ".jsonl", ".ndjson") or starts_as_json:
        source.reject_unsupported_options("encoding")
        items = parsers.parse_json_items(source.name, first_line, lines, is_document=suffix == ".json")
        return _stream_json(source, items)
    if FASTTEXT_LABEL_PATTERN.search(first_line):
        source.reject_unsupported_options("encoding")
        rows = chain([["text", "label"]], map(_split_fasttext_line, lines))
        return _stream_records(source, enumerate(rows), "Line")
    options = source.options
    is_table = suffix in (".csv", ".tsv") or source.text_columns or options.delimiter or not options.header
    candidate_headers = (first_line.replace('"', "").split(character) for character in DELIMITERS.values())
    if not (is_table or any(map(source.is_header, candidate_headers))):
        source.reject_unsupported_options("encoding")
        texts = enumerate((line.rstrip("\r\n") for line in lines), start=1)
        note = f"Reading each line of {source.name} as a text. For a table, set {source.setting_prefix}text."
        return RowStream((Row(f"Line {number}", [text], text) for number, text in texts), ["text"], note=note)
    delimiter = options.delimiter or parsers.detect_delimiter(source, sample)
    stream = _stream_records(source, parsers.parse_delimited_records(source, lines, delimiter), "Line")
    stream.delimiter = "," if delimiter == "none" else DELIMITERS[delimiter]
    return stream


def _split_fasttext_line(line: str) -> list[str]:
    return [FASTTEXT_LABEL_PATTERN.sub("", line).strip(), ", ".join(FASTTEXT_LABEL_PATTERN.findall(line))]


def _stream_workbook(source: TableSource) -> RowStream:
    sheets = parsers.read_sheets(source.path, source.options.sheet)
    matching_names = [name for name, rows in sheets.items() if _find_header(source, rows)]
    if len(matching_names) > 1:
        raise InputError(
            f"The sheets {', '.join(matching_names)} of {source.name} each have a column "
            f"'{source.text_keys[0]}'. Choose one with {source.setting_prefix}sheet."
        )
    name = matching_names[0] if matching_names else max(sheets, key=lambda name: len(sheets[name]))
    stream = _stream_records(source, enumerate(sheets[name], start=1), "Row")
    if sum(map(bool, sheets.values())) > 1:
        stream.note = f"Of the sheets of {source.name}, only '{name}' is read. {stream.note or ''}".strip()
    return stream


def _stream_records(source: TableSource, records: parsers.Records, unit: str) -> RowStream:
    """Find the header in `records`, and stream the rest. `unit`, `Line` or `Row`, starts a location."""
    sample = list(islice(records, SAMPLE_ROW_COUNT))
    sample_rows = [cells for _, cells in sample]
    if not (header_match := _find_header(source, sample_rows)):
        raise _build_missing_column_error(source, list(filter(get_nonempty_cells, sample_rows)))
    header_index, header = header_match
    if len(indices := find_columns(header, source.text_keys)) > 1:
        raise InputError(
            f"{source.name} has {len(indices)} columns named '{source.text_keys[0]}'. "
            f"Rename one, or set {source.setting_prefix}text to another column."
        )
    body = chain(sample[header_index + source.options.header :], records)
    rows = (_build_table_row(f"{unit} {number}", cells, len(header), indices[0]) for number, cells in body)
    note = f"The {header_index} {unit.lower()}s above the header of {source.name} are left out."
    return RowStream(rows, header, note=note if header_index else None)


def _find_header(source: TableSource, rows: Sequence[Sequence[Any]]) -> tuple[int, list[str]] | None:
    """Return the index in `rows` and the names of the header. Only narrower rows, a title, may precede it."""
    if not source.options.header:
        width = median_low([len(row) for row in rows if row] or [0])
        numbers = [str(index + 1) for index in range(width)]
        return (0, numbers) if find_columns(numbers, source.text_keys) else None
    widths = [len(get_nonempty_cells(row)) for row in rows[:HEADER_SEARCH_ROWS]]
    candidates = [
        index
        for index, width in enumerate(widths)
        if source.is_header(rows[index])
        and not (any(widths[:index]) and _is_data_row(rows[index]))
        # In a one-column file, only an empty row separates a title from the header.
        and (max(widths[:index], default=0) < width or (max(widths) == 1 and not widths[index - 1]))
    ]
    # A wide row is preferred, since a title can be "Text".
    header_index = max(candidates, key=lambda index: widths[index] > 1, default=None)
    return None if header_index is None else (header_index, list(map(str, rows[header_index])))


def _is_data_row(row: Sequence[Any]) -> bool:
    return any(map(DATA_CELL_PATTERN.fullmatch, get_nonempty_cells(row)))


def _build_missing_column_error(source: TableSource, rows: Sequence[Sequence[Any]]) -> InputError:
    """Describe why the nonempty `rows` have no text column, and which option to set."""
    if not rows:
        return InputError(f"{source.name} is empty.")
    prefix = source.setting_prefix
    cause = f"No column '{source.text_keys[0]}' in {source.name}."
    width = median_low(len(get_nonempty_cells(row)) for row in rows)
    if not source.options.header:
        return InputError(f"{cause} Without a header, set {prefix}text to a number from 1 to {width}.")
    names = next(cells for cells in map(get_nonempty_cells, rows) if len(cells) >= width)
    if _is_data_row(names):
        hint = "Its first row looks like data."
    else:
        hint = f"It has: {', '.join(f'{name:.40}' for name in names[:20])}. Set {prefix}text to one."
    hint += f" If it has no header, set {'--no-header' if prefix == '--' else f'{prefix}header=false'}."
    if any(map(source.is_header, rows[1:HEADER_SEARCH_ROWS])):
        hint += " If a later row is the header, remove the rows above it."
    return InputError(f"{cause} {hint}")


def _build_table_row(location: str, cells: list[Any], width: int, text_index: int) -> Row:
    padded_cells = cells + [""] * (width - len(cells))
    width_error = f"The row has {len(cells)} cells, and the table {width} columns."
    if get_nonempty_cells(cells[width:]):
        return Row(location, cells, error=f"{width_error} Put its text in quotes.")
    if len(cells) <= text_index and get_nonempty_cells(cells):
        return Row(location, padded_cells, error=width_error)
    if isinstance(padded_cells[text_index], list | dict):
        return Row(location, padded_cells[:width], error="Its text is a list or an object, not one string.")
    return Row(location, padded_cells[:width], padded_cells[text_index])


def _stream_json(source: TableSource, items: Iterator[tuple[str, Any]]) -> RowStream:
    sample = list(islice(items, SAMPLE_ROW_COUNT))
    objects = [value for _, value in sample if isinstance(value, dict)]
    if objects and not any(get_values_at_path(value, key) for value in objects for key in source.text_keys):
        paths = list(dict.fromkeys(path for value in objects for path in list_leaf_paths(value)))
        similar_paths = (path for path in paths if find_columns([path.rpartition(".")[2]], source.text_keys))
        option = "--text " if source.setting_prefix == "--" else f"{source.setting_prefix}text="
        raise InputError(
            f"No text under '{source.text_keys[0]}' in {source.name}. It has: {', '.join(paths[:20])}. "
            f"Set {option}{next(similar_paths, 'PATH')}."
        )
    return RowStream((_build_json_row(source, *item) for item in chain(sample, items)), None)


def _build_json_row(source: TableSource, location: str, value: Any) -> Row:
    if isinstance(value, parsers.InvalidJson):
        return Row(location, {"line": value.text}, error=f"Cannot read the line as JSON: {value.error}.")
    if not isinstance(value, dict):
        return Row(location, {source.text_keys[0]: value}, value)
    texts = next(filter(None, (get_values_at_path(value, key) for key in source.text_keys)), [""])
    if len(texts) > 1 or isinstance(texts[0], dict):
        return Row(location, value, error=f"Its '{source.text_keys[0]}' is not one text.")
    return Row(location, value, texts[0])
