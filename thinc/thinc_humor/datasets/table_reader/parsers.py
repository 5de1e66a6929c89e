"""Parsers that turn delimited text, JSON, workbooks and Parquet into raw records.

Ambiguous input raises an error that names the option to set.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, tee
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook

from thinc_humor.datasets.table_reader.source import DELIMITERS, TableSource, get_nonempty_cells
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.runtime.formats import parse_json

MAX_QUOTED_LINES = 6
"""Line limit of a quoted cell in a one-column file, where no other cell shows whether the lines are rows."""
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
ODS_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
PARQUET_BATCH_SIZE = 2000
UNLABELED_INDEX = -1
"""The Hugging Face `ClassLabel` index of a row without a label."""

type Records = Iterator[tuple[int, list[Any]]]
"""The cells of a table's rows, with their line or row numbers."""
type CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The row and column indices of the top left and the bottom right cell."""


# Formats without a parser


class UnsupportedFormat(NamedTuple):
    """A file format that is recognized only to be rejected, so that its markup is never read as texts.

    `signature` is a pattern for the start of the content. It also identifies renamed and piped files.
    """

    name: str
    suffixes: tuple[str, ...]
    signature: str | None = None


TIMESTAMP = r"\d+:\d\d(:\d\d)?[,.]\d+"
UNSUPPORTED_FORMATS = (
    UnsupportedFormat("ARFF", (".arff",), r"(%.*\n\s*)*@relation\s.*\n(\s*%.*\n)*\s*@attribute\s"),
    UnsupportedFormat("WebVTT", (".vtt",), r"WEBVTT\b"),
    UnsupportedFormat("SubRip", (".srt",), rf"(\d+\s+)?{TIMESTAMP} *--> *{TIMESTAMP}"),
    UnsupportedFormat("SubStation Alpha", (".ass", ".ssa"), r"\[Script Info\]"),
    UnsupportedFormat("SubViewer", (".sbv",), rf"\[INFORMATION\] *\n|{TIMESTAMP},{TIMESTAMP} *\n"),
    UnsupportedFormat("MicroDVD", (), r"\{\d+\}\{\d+\}"),
    UnsupportedFormat("LRC", (".lrc",), rf"(\[\w+:.*\]\s+)*\[{TIMESTAMP}\]"),
    UnsupportedFormat("SAMI", (".smi",), r"<sami>"),
    UnsupportedFormat("TTML", (".ttml", ".dfxp"), r"(<\?xml.*?>\s*)?<tt\s"),
    UnsupportedFormat("Praat TextGrid", (".textgrid",), r'File type = "ooTextFile'),
    UnsupportedFormat("CHAT", (".cha",), r"@UTF8\n|@Begin\n"),
    UnsupportedFormat("CoNLL", (".conll", ".conllu"), r"# (newdoc|sent_id =|global\.columns =)"),
    UnsupportedFormat("HTML", (".html", ".htm"), r"<!doctype html|<html(>\s*<| \w+=)"),
    UnsupportedFormat("XML", (".xml", ".eaf"), r"<\?xml\s"),
    UnsupportedFormat("YAML", (".yaml", ".yml")),
    UnsupportedFormat("RTF", (".rtf",), r"\{\\rtf"),
    UnsupportedFormat("PDF", (".pdf",), r"%PDF-\d"),
    UnsupportedFormat("Word", (".doc", ".docx")),
    UnsupportedFormat("SPSS", (".sav",)),
    UnsupportedFormat("Stata", (".dta",)),
    UnsupportedFormat("R data", (".rds", ".rdata")),
    UnsupportedFormat("Arrow", (".arrow", ".feather")),
)


def reject_unsupported_format(source: TableSource, first_lines: Sequence[str] = ()) -> None:
    """Raise `InputError` if the suffix of `source` or its `first_lines` identify an unsupported format."""
    suffix = Path(source.path).suffix.lower()
    content = "".join(line.rstrip("\r\n") + "\n" for line in first_lines).lstrip()
    for name, suffixes, signature in UNSUPPORTED_FORMATS:
        if suffix in suffixes or (signature and re.match(signature, content, re.IGNORECASE)):
            raise InputError(
                f"{source.name} is in the {name} format, which is not supported. "
                "Convert it to CSV, JSON Lines, Parquet or xlsx, with one text in each row."
            )


# Delimited text


def detect_delimiter(source: TableSource, first_lines: Sequence[str]) -> str:
    """Return the name of the delimiter in `first_lines`.

    Delimiters that make the first line a header are preferred. Among those, the one that gives the most
    rows of equal width is chosen.
    """
    tables = {
        name: list(filter(get_nonempty_cells, _create_csv_reader(source, first_lines, name)))
        for name in DELIMITERS
    }
    header_delimiters = [name for name, rows in tables.items() if rows and source.is_header(rows[0])]
    scores = {name: _count_consistent_rows(tables[name]) for name in header_delimiters or tables}
    candidates = [name for name in scores if scores[name] == max(scores.values())]
    if "none" in header_delimiters or not any(scores.values()):
        return (header_delimiters or ["none"])[0]
    if "tab" in candidates and source.path.lower().endswith(".tsv"):
        return "tab"
    has_leading_space = any(cell[:1] == " " for row in tables[candidates[0]] for cell in row[1:])
    if has_leading_space and not source.options.header:
        candidates.append("none")  # A delimiter before a space can be punctuation in every text.
    if len(candidates) > 1:
        choices = " or ".join(f"{source.setting_prefix}delimiter={name}" for name in candidates)
        raise InputError(f"The first lines of {source.name} can be split in two ways. Set {choices}.")
    return candidates[0]


def parse_delimited_records(source: TableSource, lines: Iterable[str], delimiter: str) -> Records:
    """Split `lines` at the delimiter named `delimiter`. A record has the number of its first line."""
    lines, raw_lines = tee(lines)
    reader = _create_csv_reader(source, lines, delimiter, strict=True)
    line_number = 1
    hint = f"If quotation marks are part of the texts, set {source.setting_prefix}quotes=text."
    try:
        for cells in reader:
            record_lines = list(islice(raw_lines, reader.line_num + 1 - line_number))
            needs_check = len(record_lines) > 1 and not source.options.quotes
            if needs_check and _has_joined_rows(record_lines, cells, DELIMITERS[delimiter]):
                raise InputError(
                    f"Lines {line_number} to {reader.line_num} of {source.name} look like rows, but quotes "
                    f"join them into one. If that is intended, set {source.setting_prefix}quotes=cells. "
                    f"{hint}"
                )
            yield line_number, cells
            line_number += len(record_lines)
    except csv.Error as error:
        raise InputError(f"Line {line_number} of {source.name} has a stray quotation mark. {hint}") from error


def _create_csv_reader(
    source: TableSource, lines: Iterable[str], delimiter: str, strict: bool = False
) -> Any:
    csv.field_size_limit(2**31 - 1)
    quoting: Any = csv.QUOTE_NONE if source.options.quotes == "text" else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=DELIMITERS[delimiter], quoting=quoting, strict=strict)


def _count_consistent_rows(rows: Sequence[Sequence[str]]) -> int:
    """Count the `rows` of the most frequent width, or return 0 if under half of them have several cells."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) if widths and 2 * widths.total() >= len(rows) else 0


def _has_joined_rows(lines: Sequence[str], cells: Sequence[str], delimiter: str) -> bool:
    """Return whether `lines`, parsed as the one record `cells`, could be rows between two stray quotes.

    Most such rows have a first and a last cell of the same type as the record's.
    """

    def classify_end_cells(row: Sequence[str]) -> list[tuple[bool, bool]]:
        return [(bool(cell[:1].strip()), any(map(str.isalpha, cell))) for cell in (row[0], row[-1])]

    rows = [line.rstrip("\r\n").split(delimiter) for line in get_nonempty_cells(lines)]
    if len(cells) == 1:
        return len(rows) > MAX_QUOTED_LINES
    end_types = classify_end_cells(cells)
    similar_count = sum(len(row) >= len(cells) and classify_end_cells(row) == end_types for row in rows)
    return similar_count > max(len(rows) / 2, 1)


# JSON and JSON Lines


class InvalidJson(NamedTuple):
    """A text that is not valid JSON, and the parser's error message."""

    text: str
    error: str


def parse_json_items(
    file_name: str, first_line: str, lines: Iterable[str], is_document: bool
) -> Iterator[tuple[str, Any]]:
    """Return the location and value of the items in `lines`, which hold JSON or JSON Lines.

    `lines` are tried as one document if `is_document` is set, or if the first nonblank line, `first_line`,
    is not an item. JSON Lines are streamed, and an invalid line gives an `InvalidJson`.
    """
    starts_with_item = not first_line or isinstance(_try_parse_json(first_line), dict | str)
    if is_document or not starts_with_item:
        lines = list(lines)
        document = _try_parse_json("".join(lines))
        if not isinstance(document, InvalidJson):
            items = _extract_items(file_name, document)
            return ((f"Item {number}", item) for number, item in enumerate(items, start=1))
        if not starts_with_item and (is_document or first_line in ("[", "{")):
            raise InputError(f"Cannot read {file_name} as JSON: {document.error}.")
    return ((f"Line {number}", _try_parse_json(line)) for number, line in enumerate(lines, 1) if line.strip())


def _extract_items(file_name: str, document: Any) -> list[Any]:
    """Return the rows of a list, of an object with one list of objects, or of pandas' object of columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    table_keys = [key for key, items in lists.items() if items and isinstance(items[0], dict)]
    if len(table_keys) > 1:
        raise InputError(
            f"{file_name} has several lists of rows: {', '.join(table_keys)}. Save each as a file."
        )
    if table_keys:
        return list(document[table_keys[0]])
    if document and all(isinstance(value, list | dict) for value in document.values()):
        columns = document | {key: dict(enumerate(items)) for key, items in lists.items()}
        indices = dict.fromkeys(index for column in columns.values() for index in column)
        if not all(str(index).isdigit() for index in indices):  # The document maps ids to rows.
            return list(document.values())
        return [{key: column.get(index) for key, column in columns.items()} for index in indices]
    return [document]


def _try_parse_json(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        return InvalidJson(text.rstrip("\r\n"), str(error))


# Workbooks


def read_sheets(path: str, sheet_name: str | None) -> dict[str, list[list[Any]]]:
    """Return the rows of each sheet, or only of `sheet_name`. Each row of a merged range has its value."""
    is_ods = Path(path).suffix.lower() == ".ods"
    tables = {}
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            if sheet_name:
                check_choice(f"sheet of {path}", sheet_name, workbook.sheet_names)
            ods_ranges = _read_ods_ranges(path) if is_ods else {}
            for name in [sheet_name] if sheet_name else workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
                rows = [list(map(_restore_integer, row)) for row in sheet.to_python(skip_empty_area=False)]
                _fill_merged_ranges(rows, ods_ranges[name] if is_ods else sheet.merged_cell_ranges)
                tables[name] = rows
    except (CalamineError, ElementTree.ParseError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}") from error
    return tables


def _restore_integer(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _fill_merged_ranges(rows: list[list[Any]], ranges: list[CellRange]) -> None:
    """Copy each range's value down its first column. Copying it across would make a title look like a header.

    An otherwise empty row stays empty, since it only adds height to the row above.
    """
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and get_nonempty_cells(row):
                row[left] = rows[top][left]


def _read_ods_ranges(path: str) -> dict[str, list[CellRange]]:
    """Return the merged ranges of each sheet. Calamine does not report them for OpenDocument."""
    with ZipFile(path) as archive, archive.open("content.xml") as content:
        sheets = ElementTree.parse(content).iter(f"{ODS_NAMESPACE}table")
    return {sheet.get(f"{ODS_NAMESPACE}name", ""): list(_find_ods_ranges(sheet)) for sheet in sheets}


def _find_ods_ranges(sheet: ElementTree.Element) -> Iterator[CellRange]:
    def get_count(element: ElementTree.Element, attribute: str) -> int:
        return int(element.get(f"{ODS_NAMESPACE}number-{attribute}", 1))

    row_index = 0
    for row in sheet.iter(f"{ODS_NAMESPACE}table-row"):
        column_index = 0
        for cell in row:
            if (row_count := get_count(cell, "rows-spanned")) > 1:
                yield (row_index, column_index), (row_index + row_count - 1, column_index)
            column_index += get_count(cell, "columns-repeated")
        row_index += get_count(row, "rows-repeated")


# Parquet


def read_parquet_records(path: str) -> Records:
    """Yield the header of the file at `path` as row 0, and then its rows.

    Class indices are replaced by the names that Hugging Face `datasets` stores in the metadata.
    """
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            schema = file.schema_arrow
            metadata = parse_json((schema.metadata or {}).get(b"huggingface", b"{}"))
            features = _get_field(_get_field(metadata, "info"), "features")
            yield 0, schema.names
            batches = file.iter_batches(PARQUET_BATCH_SIZE)
            rows = (row for batch in batches for row in _decode_batch(batch, features))
            yield from enumerate(map(list, rows), start=1)
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error


def _decode_batch(batch: Any, features: Any) -> Iterator[tuple[Any, ...]]:
    columns = (
        _decode_class_labels(column.to_pylist(), [_get_field(features, name)])
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
    )
    return zip(*columns, strict=True)


def _decode_class_labels(value: Any, feature: Any) -> Any:
    """Replace each `ClassLabel` index in `value` by its name. `feature` is the declared type of `value`."""
    if isinstance(value, list):
        item_feature = feature[0] if isinstance(feature, list) and feature else _get_field(feature, "feature")
        return [_decode_class_labels(item, item_feature) for item in value] if item_feature else value
    if isinstance(value, dict):
        # `Sequence` of a struct is stored as a struct of lists.
        fields = feature.get("feature") if _get_field(feature, "_type") == "Sequence" else None
        return {
            key: _decode_class_labels(item, [_get_field(fields, key)] if fields else _get_field(feature, key))
            for key, item in value.items()
        }
    # pandas turns an integer column with a null into floats.
    is_index = type(value) is int or (type(value) is float and value.is_integer())
    if not is_index or _get_field(feature, "_type") != "ClassLabel":
        return value
    names = feature.get("names") or []
    if not UNLABELED_INDEX <= value < len(names):
        raise ValueError(f"the class index {value} has no name in the stored ClassLabel {names}.")
    return None if value == UNLABELED_INDEX else names[int(value)]


def _get_field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None
