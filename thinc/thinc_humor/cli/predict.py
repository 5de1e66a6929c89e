"""`thinc-humor predict`: copy the rows of a file to any output format, with a prediction for each row.

`--help` imports this module, so the detector and the libraries of the formats are imported lazily.
"""

import csv
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

from thinc_humor.datasets.table_reader.source import TableSource
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.files import open_atomic_path
from thinc_humor.runtime.formats import ENCODING, escape_formula

if TYPE_CHECKING:
    from thinc_humor.datasets.table_reader.rows import Row, RowStream
    from thinc_humor.detector.model import DetectorModel, PredictionRequest

JSON_FORMATS = ("json", "jsonl")
BINARY_FORMATS = ("xlsx", "parquet")
OUTPUT_FORMATS = ("csv", "tsv", *JSON_FORMATS, *BINARY_FORMATS)
MAX_WORKBOOK_INTEGER = 10**15
"""Excel keeps 15 significant digits, which would corrupt a longer id."""

type PredictedRows = Iterable[tuple[Any, dict[str, Any]]]
"""The input cells of every row (a list, or a dictionary for JSON input), with its output fields."""


@dataclass
class PredictOptions:
    """The options of `predict` that select its inputs and outputs.

    Attributes
    ----------
    context_column : str or None
        Column of the text that precedes each text.
    against_column : str or None
        Column of the other text of each pair.
    include_theories : bool
        Whether to add a column for the prediction of every theory.
    """

    context_column: str | None = None
    against_column: str | None = None
    include_theories: bool = False


def predict_file(
    model: DetectorModel,
    source: TableSource,
    output: Path | None,
    options: PredictOptions,
    output_format: str | None = None,
) -> None:
    """Write the rows of `source` with the predictions of `model` to `output`, or to standard output.

    Without `output_format` or a recognized extension, JSON is written as JSON Lines and a table as CSV.
    """
    from thinc_humor.datasets.table_reader.rows import open_rows
    from thinc_humor.detector.model import get_output_types

    output_format = _choose_format(output, output_format)
    output_columns = list(
        get_output_types(model, 2 if options.against_column else 1, options.include_theories)
    )
    if model.context_fraction == 1 and not options.context_column:
        raise InputError("This detector reads each text after its context. Name that column with --context.")
    with open_rows(source) as stream:
        if (
            output
            and output.exists()
            and output.samefile("/dev/stdin" if source.path == "-" else source.path)
        ):
            raise InputError(f"{output} is the input too. Write to another file.")
        header = stream.header
        _check_name_collisions(header or [], output_columns)
        rows = _predict_rows(model, stream, source.name, _make_request_builder(stream, options), options)
        with open_atomic_path(output) if output else nullcontext() as path:
            if output_format in JSON_FORMATS or (output_format is None and header is None):
                _write_objects(_make_objects(header, rows), path, as_array=output_format == "json")
            else:
                _write_table(_make_table(header, output_columns, rows), path, output_format, stream.delimiter)


def _make_request_builder(stream: RowStream, options: PredictOptions) -> Callable[[Row], PredictionRequest]:
    """Look up the columns of `options` in `stream`, and return a function from a row to its request."""
    from thinc_humor.detector.model import PredictionRequest

    get_context = stream.make_column_getter(options.context_column) if options.context_column else None
    get_other_text = stream.make_column_getter(options.against_column) if options.against_column else None

    def build_request(row: Row) -> PredictionRequest:
        texts = [row.text, get_other_text(row)] if get_other_text else [row.text]
        context = get_context(row) if get_context else ""  # A workbook's cell can be a number or None.
        return PredictionRequest(texts, str(context) if isinstance(context, int | float) else context or "")

    return build_request


def _predict_rows(
    model: DetectorModel,
    stream: RowStream,
    source_name: str,
    build_request: Callable[[Row], PredictionRequest],
    options: PredictOptions,
) -> PredictedRows:
    """Predict the rows of `stream` in chunks, and report every row's error or caution on standard error."""
    from tqdm import tqdm

    from thinc_humor.detector.model import predict_batch
    from thinc_humor.reporting.formatting import replace_control_characters
    from thinc_humor.reporting.wording import format_note
    from thinc_humor.runtime.parallel import split_into_chunks

    if stream.note:
        print(replace_control_characters(stream.note), file=sys.stderr)
    has_prediction = False
    with tqdm(unit=" rows", disable=None) as progress:
        for rows in split_into_chunks(stream.rows, lambda row: len(str(row.text))):
            results = predict_batch(model, list(map(build_request, rows)), options.include_theories)
            for row, result in zip(rows, results, strict=True):
                if note := row.error or format_note(result):
                    progress.write(replace_control_characters(f"{row.location}: {note}"), file=sys.stderr)
                has_prediction |= result.error is None
                yield row.cells, result.fields
            progress.update(len(rows))
    if not has_prediction:
        raise InputError(f"No row of {source_name} has a text that the detector can score.")


def _make_table(
    header: list[str] | None, output_columns: list[str], rows: PredictedRows
) -> Iterator[list[Any]]:
    """Yield the header and the rows. For JSON input (`header` is None), each top-level key is a column."""
    if header is None:
        objects = list(rows)  # The last object can add a column.
        header = list(dict.fromkeys(key for values, _ in objects for key in values))
        _check_name_collisions(header, output_columns)
        rows = (([values.get(key) for key in header], fields) for values, fields in objects)
    yield [*header, *output_columns]
    for cells, fields in rows:
        output_cells = [int(value) if isinstance(value, bool) else value for value in fields.values()]
        yield [*cells[: len(header)], *output_cells, *cells[len(header) :]]


def _make_objects(header: list[str] | None, rows: PredictedRows) -> Iterator[dict[str, Any]]:
    for cells, fields in rows:
        values = cells if header is None else _map_cells_to_keys(header, cells)
        _check_name_collisions(values, fields)
        yield values | fields


def _map_cells_to_keys(header: list[str], cells: list[Any]) -> dict[str, Any]:
    """Map column names to `cells`. A column without a name is keyed by its number, from 1."""
    values = {}
    for number, (name, cell) in enumerate(zip_longest(header, cells), start=1):
        key = name or str(number)
        if key in values:
            raise InputError(
                f"The input has two columns named '{key}', and JSON keys must be unique. "
                "Rename one, or write CSV."
            )
        values[key] = cell
    return values


def _check_name_collisions(input_columns: Iterable[str], output_columns: Iterable[str]) -> None:
    if names := set(input_columns).intersection(output_columns):
        raise InputError(f"The input already has a column '{min(names)}', and would lose it. Rename it.")


def _choose_format(output: Path | None, requested_format: str | None) -> str | None:
    """Return the format that `--format` or the extension of `output` names, or None if neither does."""
    extension = output.suffix.lower().removeprefix(".") if output else ""
    if extension in ("xls", "xlsm", "ods"):
        raise InputError(f"Cannot write {output}. The output formats are {', '.join(OUTPUT_FORMATS)}.")
    extension = "jsonl" if extension == "ndjson" else extension
    if extension in OUTPUT_FORMATS:
        if requested_format not in (None, extension):
            raise InputError(f"--format {requested_format} contradicts the extension of {output}.")
        return extension
    if requested_format in BINARY_FORMATS and not output:
        raise InputError(f"--format {requested_format} is binary. Name an output file with -o.")
    return requested_format


def _write_objects(objects: Iterable[dict[str, Any]], path: Path | None, as_array: bool) -> None:
    """Write `objects` to `path`, or to standard output, as a JSON array or as JSON Lines."""
    start, separator, end = ("[\n", ",\n", "\n]\n") if as_array else ("", "", "")
    with _open_text(path, "utf-8") as file:
        for index, values in enumerate(objects):
            line = json.dumps(_convert_to_json(values))
            print(separator if index else start, line, sep="", end="" if as_array else "\n", file=file)
        file.write(end)


def _write_table(
    rows: Iterable[list[Any]], path: Path | None, output_format: str | None, input_delimiter: str
) -> None:
    """Write the header and the rows. CSV keeps `input_delimiter`, unless that is a tab and CSV was named."""
    if path and output_format in BINARY_FORMATS:
        with path.open("wb") as file:
            (_write_workbook if output_format == "xlsx" else _write_parquet)(rows, file)
    elif output_format == "tsv":
        _write_csv(rows, path, "\t")
    else:
        _write_csv(rows, path, "," if output_format and input_delimiter == "\t" else input_delimiter)


def _convert_to_json(value: Any) -> Any:
    """Replace the values that JSON has no type for: dates, times, decimals, bytes, NaN and infinities."""
    match value:
        case dict():
            return {key: _convert_to_json(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_convert_to_json, value))
        case float() if math.isnan(value):
            return None
        case float() if math.isinf(value):
            return str(value)
        case str() | int() | float() | None:
            return value
        case date() | time():
            return value.isoformat()
        case _:
            return str(value)


def _format_cell(cell: Any) -> str:
    """Format a nested value as JSON. A lone surrogate, which UTF-8 cannot encode, keeps its JSON escape."""
    is_nested = isinstance(cell, list | dict)
    text = json.dumps(_convert_to_json(cell), ensure_ascii=False) if is_nested else str(cell)
    return text.encode(errors="backslashreplace").decode()


def _write_csv(rows: Iterable[list[Any]], path: Path | None, delimiter: str) -> None:
    with _open_text(path, ENCODING) as file:
        lines = (["" if cell is None else escape_formula(_format_cell(cell)) for cell in row] for row in rows)
        csv.writer(file, delimiter=delimiter).writerows(lines)


def _write_workbook(rows: Iterable[list[Any]], file: BinaryIO) -> None:
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with Workbook(file, options | {"default_date_format": "yyyy-mm-dd"}) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, cells in enumerate(rows):
            for column_index, cell in enumerate(cells):
                if _has_workbook_type(cell):
                    error_code = sheet.write(row_index, column_index, cell)
                else:  # write_string never creates a formula or a link.
                    error_code = sheet.write_string(row_index, column_index, _format_cell(cell))
                if error_code:
                    raise InputError(f"Row {row_index + 1} does not fit in a workbook. Write CSV or Parquet.")


def _has_workbook_type(cell: Any) -> bool:
    if isinstance(cell, int):
        return abs(cell) < MAX_WORKBOOK_INTEGER
    return cell is None or isinstance(cell, float | Decimal | date | time | timedelta)


def _write_parquet(rows: Iterable[list[Any]], file: BinaryIO) -> None:
    """Write `rows` to `file`. They are held in memory, because the last value can change a column's type."""
    import pyarrow.parquet

    def make_array(cells: list[Any]) -> Any:
        """Return a typed array, or one of strings if Parquet has no type for all of `cells`."""
        try:
            array = pyarrow.array(cells)
            # Arrow has types that Parquet cannot store, such as the struct of an empty JSON object.
            pyarrow.parquet.write_table(pyarrow.table([array[:0]], [""]), pyarrow.BufferOutputStream())
        except pyarrow.ArrowException, OverflowError, UnicodeEncodeError:
            return pyarrow.array([None if cell is None else _format_cell(cell) for cell in cells])
        return array

    columns = list(zip_longest(*rows))
    names = [_format_cell(name or "") for name, *_ in columns]
    pyarrow.parquet.write_table(pyarrow.table([make_array(cells) for _, *cells in columns], names), file)


def _open_text(path: Path | None, encoding: str) -> AbstractContextManager[TextIO]:
    if path:
        return path.open("w", encoding=encoding, newline="")
    sys.stdout.reconfigure(encoding="utf-8", newline="", line_buffering=True)  # type: ignore[union-attr]
    return nullcontext(sys.stdout)
