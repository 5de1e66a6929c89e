"""Readers of lexicon files: word lists, tables in wide or long format, and LIWC dictionaries.

pandas is imported only to read a table, so that a word list loads without it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thinc_humor.datasets.table_reader.parsers import WORKBOOK_SUFFIXES
from thinc_humor.datasets.table_reader.rows import HEADER_SEARCH_ROWS, open_rows, read_cells
from thinc_humor.datasets.table_reader.source import (
    TableSource,
    find_columns,
    format_cell,
    get_nonempty_cells,
)
from thinc_humor.runtime.errors import InputError, check_choice

if TYPE_CHECKING:
    import pandas as pd

type Entries = dict[str, list[tuple[str, float]]]
"""For each series or category, its entries as they are written, with their values."""

COMMENT_MARKS = ("#", ";", "//")
WORD_COLUMNS = ("word", "words", "term", "lemma", "DicTerm")
RECORD_FORMATS = (".parquet", ".json", ".jsonl", ".ndjson")
"""Suffixes of the files that are always tables with named columns."""
HEADERLESS_LONG_ROW = re.compile(r'"?[^\t;,"]+"?([\t;,]) *"?[^\W\d][^\t;,"]*"?\1 *"?[-+]?[\d.,]+"?[\t;, ]*')
"""A word, a category and a number, as in the NRC lexicons."""
MAX_CATEGORIES_ABOVE_WORDS = 30
"""A table with more categories than this and than words has the two columns swapped."""
LIWC_CONDITION = re.compile(r"(\([\d ]+\)|<[^>]+>)\d+(/|$|(?=\t))")
"""A category that depends on a neighboring word, as in `<of>131/125`. The default follows the slash."""
LIWC_COMMENT = re.compile(r"\s(//|[#;](?!\s*\d+(\s|;|$))).*")
LIWC_NUMBERS = re.compile(r"\d+([\s,;]+\d+)*[,;]*")


def read_entries(source: TableSource, outputs: Mapping[str, str], decimal: str | None) -> Entries:
    """Detect the format of a lexicon file, and return the entries of each series.

    Parameters
    ----------
    source : TableSource
        The file and its options.
    outputs : mapping of str to str
        For each series, its column or category, or "" if that has the series' name. If it is empty, each
        category becomes a series, and a list is named after its file.
    decimal : str or None
        The decimal separator of a table's numbers. By default, it is inferred.
    """
    suffix = Path(source.path).suffix.lower()
    is_table = suffix in RECORD_FORMATS or (suffix in WORKBOOK_SUFFIXES and any(outputs.values()))
    first_lines = [] if is_table else _read_lines(source, "text", max_lines=HEADER_SEARCH_ROWS)
    first_line = first_lines[0][1] if first_lines else ""
    if suffix == ".dic" or first_line == "%":
        categories = _parse_liwc_dictionary(source.name, _read_lines(source, "text"))
        return _select_categories(source, categories, outputs)
    first_rows = [get_nonempty_cells(re.split('[\t;,|"]', line.partition("#")[0])) for _, line in first_lines]
    # Only a title, which has one cell, can precede a table's first row.
    row_index = next((index for index, cells in enumerate(first_rows) if len(cells) > 1), None)
    if row_index is not None:
        has_header = bool(find_columns(first_rows[row_index], source.text_columns or WORD_COLUMNS))
        if not has_header and HEADERLESS_LONG_ROW.fullmatch(first_line):
            source = source.with_options(header=False)
        is_table = has_header or (not source.options.header and row_index == 0)
    if is_table or any(outputs.values()):
        columns = source.text_columns or (WORD_COLUMNS if source.options.header else ())
        table = WordTable(replace(source, text_columns=columns), outputs, decimal)
        if entries := table.read_marked_categories() if suffix == ".dicx" else table.read_series():
            return entries
        if suffix in RECORD_FORMATS or len(outputs) > 1:
            raise InputError(
                f"{source.name} is a table. Set {source.setting_prefix}outputs={{SERIES:COLUMN}}."
            )
    if len(outputs) > 1:
        raise InputError(
            f"{source.name} is one list, so {source.setting_prefix}outputs can name only one series."
        )
    name = next(iter(outputs), _make_series_name(Path(source.path).stem))
    return {name: _parse_list(source, _read_lines(source, source.options.quotes))}


def _read_lines(
    source: TableSource, quotes: str | None, max_lines: int | None = None
) -> list[tuple[str, str]]:
    """Return the location and content of each line that is neither empty nor a comment.

    A workbook's cells are joined by tabs.
    """
    source = replace(source, text_columns=["1"]).with_options(header=False)
    if Path(source.path).suffix.lower() not in WORKBOOK_SUFFIXES:
        source = source.with_options(delimiter="none", quotes=quotes)
    with open_rows(source) as file:
        lines = ((row.location, "\t".join(get_nonempty_cells(row.cells)).strip()) for row in file.rows)
        kept = ((location, line) for location, line in lines if line and not line.startswith(COMMENT_MARKS))
        return list(islice(kept, max_lines))


def _parse_list(source: TableSource, lines: Sequence[tuple[str, str]]) -> list[tuple[str, float]]:
    """Return an entry for each line. A first line such as `word` is a header."""
    words = []
    for location, line in lines:
        entry = re.sub(r"#.*|\s//.*", "", line).strip(" \t,;")
        if re.search("[\t,;]", entry):
            raise InputError(
                f"{location} of {source.name} has several cells: {entry!r:.60}. Put one word or phrase on a "
                f"line. For a table with the column 'word', set "
                f"{source.setting_prefix}outputs={{SERIES:COLUMN}}."
            )
        words += [entry] if entry else []
    return [(word, 1.0) for word in words[bool(find_columns(words[:1], WORD_COLUMNS)) :]]


class WordTable:
    """A table with a column of words. Its other columns hold either values or categories.

    A wide table has one column per series, and a long table has a category column. The parameters are those
    of `read_entries`.
    """

    def __init__(self, source: TableSource, outputs: Mapping[str, str], decimal: str | None) -> None:
        self.source, self.outputs, self.decimal = source, outputs, decimal
        cells = read_cells(source)
        cells = cells.set_axis(cells.index + f" of {source.name}").rename(columns=str)
        self.word_index = find_columns(cells.columns, source.text_keys)[0]
        words = cells.iloc[:, self.word_index].map(format_cell).str.strip()
        is_entry = ~words.str.startswith(COMMENT_MARKS)
        self.cells, self.words = cells[is_entry], words[is_entry]

    @cached_property
    def column_indices(self) -> tuple[list[int], list[int]]:
        """The indices of the category columns and of the value columns."""
        category_indices, value_indices = [], []
        for index, name in enumerate(self.cells.columns):
            strings = self._format_column(index)
            # An unnamed column holds the row numbers that R and pandas write.
            if index == self.word_index or not name.strip() or (strings == "").all():
                continue
            if not _has_names(strings):
                value_indices.append(index)
            elif (strings != "").mean() >= 0.5:  # A mostly empty column holds comments.
                category_indices.append(index)
        return category_indices, value_indices

    def read_series(self) -> Entries:
        """Return the series that `outputs` selects: columns of a wide table, or categories of a long one.

        The result is empty for a wide table of which `outputs` names no column.
        """
        columns = {name: column or name for name, column in self.outputs.items()}
        unknown_columns = [
            column for column in columns.values() if not find_columns(self.cells.columns, [column])
        ]
        if columns and not unknown_columns:
            return {name: self._read_column(column) for name, column in columns.items()}
        category_indices, value_indices = self.column_indices
        if len(category_indices) == 1 and len(value_indices) <= 1:
            categories = self._read_long_categories(*category_indices, *value_indices)
            return _select_categories(self.source, categories, self.outputs)
        if category_indices and self.words.duplicated().any():
            names = self.cells.columns[category_indices + value_indices]
            raise InputError(
                f"{self.source.name} has the columns {', '.join(names)} beside its words. For a series for "
                "each category, keep one column of categories and at most one of values."
            )
        for column in unknown_columns if any(self.outputs.values()) else ():
            check_choice(f"column of {self.source.name}", column, self.cells.columns)
        return {}

    def read_marked_categories(self) -> Entries:
        """Return the series of LIWC-22's .dicx, in which each column marks the entries of a category."""
        categories = {
            self.cells.columns[index]: [entry for entry in self._read_values(index) if entry[1]]
            for index in self.column_indices[1]
        }
        return _select_categories(self.source, _add_nonmembers(categories), self.outputs)

    def _format_column(self, index: int) -> pd.Series[str]:
        return self.cells.iloc[:, index].map(format_cell).astype(str)

    def _parse_values(self, index: int) -> pd.Series[float]:
        """Return the column's numbers, with NaN for a missing one."""
        from thinc_humor.datasets.labels import is_missing, parse_numbers

        cells, strings = self.cells.iloc[:, index], self._format_column(index)
        flags = strings.str.strip().str.lower().map(_get_membership_flags())
        cells = cells.astype(object).mask(flags.notna(), flags)[~is_missing(strings)]
        return parse_numbers(cells, self.decimal, self.source.setting_prefix).reindex(strings.index)

    def _read_values(self, index: int) -> list[tuple[str, float]]:
        return _list_entries(self.words, self._parse_values(index))

    def _read_column(self, column: str) -> list[tuple[str, float]]:
        """Return a wide table's column. Averaging a word's values over its categories is an error."""
        index = find_columns(self.cells.columns, [column])[0]
        values = self._parse_values(index)
        has_conflict = values.groupby(self.words).nunique() > 1
        for category_index in self.column_indices[0] if has_conflict.any() else ():
            categories = self._format_column(category_index)
            is_averaged = has_conflict & (categories.groupby(self.words).nunique() > 1)
            for word in is_averaged.index[is_averaged][:1]:
                names = categories[self.words == word].unique()
                raise InputError(
                    f"'{word}' in {self.source.name} has a different '{column}' for each value of the column "
                    f"'{categories.name}' ({', '.join(names[:10])}). Select one with "
                    f"{self.source.setting_prefix}outputs={{SERIES:{names[0]}}}, or remove that column to "
                    "average them."
                )
        return _list_entries(self.words, values)

    def _read_long_categories(self, category_index: int, value_index: int | None = None) -> Entries:
        """Return the entries of each category of a long table. Without `value_index`, each value is 1."""
        import pandas as pd

        from thinc_humor.datasets.labels import unify_spellings

        names = unify_spellings(self._format_column(category_index))
        for location in names.index[names == ""][:1]:
            raise InputError(f"{location} has no category. Add one or remove the row.")
        word_count = self.words.nunique()
        if names.nunique() > max(word_count, MAX_CATEGORIES_ABOVE_WORDS):
            raise InputError(
                f"{self.source.name} would have {names.nunique():,} categories for {word_count:,} words. "
                f"If the column {names.name} has the words, set {self.source.setting_prefix}text to it."
            )
        values = pd.Series(1.0, names.index) if value_index is None else self._parse_values(value_index)
        categories = {
            str(name): _list_entries(self.words[rows.index], rows) for name, rows in values.groupby(names)
        }
        # A table that lists only associations omits its zeros. In a full grid, an absent row is unknown.
        is_sparse = 2 * len(names) <= word_count * len(categories)
        return _add_nonmembers(categories) if is_sparse or values.dropna().isin([0, 1]).all() else categories


def _has_names(strings: pd.Series[str]) -> bool:
    """Return whether the column holds names rather than values. Categories can be numbered too."""
    from thinc_humor.datasets.labels import is_missing, is_number, normalize_label

    flags = _get_membership_flags()
    sample = strings[~is_missing(strings)].drop_duplicates().head(100)
    value_count = sum(is_number(cell) or normalize_label(cell) in flags for cell in sample)
    return 2 * value_count < len(sample) or bool(find_columns([strings.name], ["category", "category id"]))


def _get_membership_flags() -> dict[str, str]:
    """Map the cells that mark membership in a column of values, such as "x" and "no", to "1" or "0"."""
    from thinc_humor.datasets.labels import TRUTH_VALUES

    return {"x": "1", **{name: flag for name, flag in TRUTH_VALUES.items() if len(name) > 1}}


def _list_entries(words: pd.Series[str], values: pd.Series[Any]) -> list[tuple[str, float]]:
    return list(zip(words[values.notna()], values.dropna(), strict=True))


def _parse_liwc_dictionary(file_name: str, lines: Sequence[tuple[str, str]]) -> Entries:
    """Return each category's entries. `lines` has the location and the content of each nonempty line."""
    lines = [(f"{location} of {file_name}", LIWC_COMMENT.sub("", line).strip()) for location, line in lines]
    separators = [index for index, (_, line) in enumerate(lines) if line.rstrip(",;") == "%"]
    if len(separators) < 2:
        raise InputError(f"{file_name} must start with its categories between two lines of %, as in LIWC.")
    names = _parse_liwc_header(lines[separators[0] + 1 : separators[1]])
    categories = defaultdict(list)
    for location, line in lines[separators[1] + 1 :]:
        entry, references = _split_liwc_entry(LIWC_CONDITION.sub("", line), names)
        for reference in references:
            categories[_resolve_liwc_category(location, reference, names)].append((entry, 1.0))
    if not categories:
        raise InputError(f"No entry of {file_name} has a category. Put a tab between the two.")
    return _add_nonmembers(categories)


def _parse_liwc_header(lines: Sequence[tuple[str, str]]) -> dict[int, str]:
    """Map numbers to names. A description in parentheses is kept only where it distinguishes two names."""
    full_names: dict[int, str] = {}
    for location, line in lines:
        if not (match := re.match(r"(\d+)[\s,;]+([^\t(,;][^\t]*)", line)):
            raise InputError(f"{location} is not a category's number and name.")
        name = match[2].strip(" ,;")
        if full_names.setdefault(int(match[1]), name) != name:
            raise InputError(f"{location} repeats the category number {match[1]}. Renumber the category.")
    short_names = {name: name.partition("(")[0].strip() for name in full_names.values()}
    counts = Counter(short_names.values())
    return {
        number: short_names[name] if counts[short_names[name]] == 1 else name
        for number, name in full_names.items()
    }


def _split_liwc_entry(line: str, names: Mapping[int, str]) -> tuple[str, list[str]]:
    """Return the entry and its category numbers or names. After a tab, `route 66` keeps its number."""
    if "\t" in line:
        entry, *cells = line.split("\t")
    else:
        entry, *cells = re.split(r"[\s,;]+(?=\d[\d\s,;]*$)", line, maxsplit=1)
        if not cells and " " in line and find_columns(names.values(), line.split()[-1:]):
            entry, *cells = line.rsplit(maxsplit=1)
    references = []
    for cell in map(str.strip, get_nonempty_cells(cells)):
        is_name = not LIWC_NUMBERS.fullmatch(cell) and find_columns(names.values(), [cell])
        references += [cell] if is_name else get_nonempty_cells(re.split(r"[\s,;]+", cell))
    return entry.strip(), references


def _resolve_liwc_category(location: str, reference: str, names: Mapping[int, str]) -> str:
    if reference.isdecimal() and int(reference) in names:
        return names[int(reference)]
    if indices := find_columns(names.values(), [reference]):
        return list(names.values())[indices[0]]
    raise InputError(
        f"{location} has the category {reference:.40}, which is not listed. "
        "List it, or put a tab between the entry and its categories."
    )


def _make_series_name(title: str) -> str:
    return re.sub(r"\W+", "_", title).strip("_").lower()


def _select_categories(source: TableSource, categories: Entries, outputs: Mapping[str, str]) -> Entries:
    """Return a series for each of `outputs`, or for each category if `outputs` is empty."""
    series_names = _make_series_names(categories)
    if not outputs:
        for name, count in Counter(series_names).most_common(1):
            if count > 1:
                raise InputError(
                    f"{count} categories of {source.name} would be the series '{name}'. "
                    f"Name them in {source.setting_prefix}outputs={{SERIES:CATEGORY}}."
                )
        outputs = dict(zip(series_names, categories, strict=True))
    entries = {}
    for name, category in outputs.items():
        category = category or name
        if (
            len(indices := find_columns(categories, [category]) or find_columns(series_names, [category]))
            != 1
        ):
            check_choice(f"category of {source.name}", category, categories)
        entries[name] = list(categories.values())[indices[0]]
    return entries


def _add_nonmembers(categories: Entries) -> Entries:
    """Give each category a 0 for the entries that only other categories list.

    Such an entry is still the best match for its word, and so overrides a shorter stem.
    """
    all_entries = dict.fromkeys(entry for entries in categories.values() for entry, _ in entries)
    completed = {}
    for category, entries in categories.items():
        members = {entry for entry, _ in entries}
        completed[category] = entries + [(entry, 0.0) for entry in all_entries if entry not in members]
    return completed


def _make_series_names(categories: Collection[str]) -> list[str]:
    """Spell out the signs of categories that would otherwise share a name, such as `Care+` and `Care-`."""
    counts = Counter(map(_make_series_name, categories))
    return [
        _make_series_name(
            re.sub(r"[-\u2212\u2013](?!\w)", " minus", category.replace("+", " plus "))
            if counts[_make_series_name(category)] > 1
            else category
        )
        for category in categories
    ]
