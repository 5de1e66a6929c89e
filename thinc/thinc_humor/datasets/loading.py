"""Building a dataset's table from its files: column selection, label parsing and splitting."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thinc_humor.datasets import labels, splits
from thinc_humor.datasets.files import DatasetFile, expand_path, fetch_files, parse_path_pattern
from thinc_humor.datasets.formats import READERS, FileTables
from thinc_humor.datasets.spec import (
    ClassLabels,
    CorpusFormat,
    CsvFormat,
    DatasetSpec,
    DeclaredFiles,
    LocalPaths,
    NumericLabels,
    PairLabels,
    RangeLabels,
    RatingLabels,
    TagLabels,
    Unlabeled,
    WinnerLabels,
)
from thinc_humor.datasets.table_reader.rows import read_cells
from thinc_humor.datasets.table_reader.source import (
    TableSource,
    find_columns,
    format_cell,
    has_object,
    join_turns,
)
from thinc_humor.datasets.texts import normalize_text
from thinc_humor.runtime.errors import InputError, check_choice, check_exists

MAX_SUBGROUPS = 30
FILE_PATH_COLUMN = "_file_path"
"""A temporary column with the path of a row's file. The name `file` can be taken by the user's data."""
log = logging.getLogger(__name__)


@dataclass
class ParsedRows:
    """A dataset's rows with parsed labels, before splits are drawn.

    Attributes
    ----------
    table : pandas.DataFrame
        The rows.
    inferred_classes : list of str
        The class names that were inferred from the labels, if there are more than two.
    excluded_counts : collections.Counter
        Number of excluded rows by reason: `no_label`, `no_rating` or `tie`.
    """

    table: pd.DataFrame
    inferred_classes: list[str] = field(default_factory=list)
    excluded_counts: Counter[str] = field(default_factory=Counter)


class LoadedDataset:
    """A dataset with all three splits, and the texts that its files have in several splits.

    Its tables have the columns of `DatasetConfig.read_rows`, and `weight`. A caller may modify them.
    """

    def __init__(self, table_with_duplicates: pd.DataFrame, excluded_counts: Counter[str]) -> None:
        self._table_with_duplicates = table_with_duplicates
        self._excluded_counts = excluded_counts

    @property
    def table(self) -> pd.DataFrame:
        """The rows to train and evaluate on. A text that is in several splits stays only in the last."""
        return splits.remove_split_duplicates(self._table_with_duplicates, self.duplicates)

    @property
    def table_with_duplicates(self) -> pd.DataFrame:
        """All rows, including those that `duplicates` marks as removed."""
        return self._table_with_duplicates.copy()

    @cached_property
    def duplicates(self) -> pd.DataFrame:
        """The rows whose text is in several splits, as `find_split_duplicates` returns them."""
        return splits.find_split_duplicates(self._table_with_duplicates)

    @property
    def excluded_counts(self) -> Counter[str]:
        """Number of rows that `table` excludes by reason: `no_label`, `no_rating`, `tie` or `duplicate`."""
        return Counter({**self._excluded_counts, "duplicate": int(self.duplicates["removed"].sum())})


def read_dataset(spec: DatasetSpec) -> ParsedRows:
    """Read the files of `spec`, select their columns and parse their labels."""
    file_tables = list(_read_tables(spec))
    rows = pd.concat([_ColumnSelector(spec, file, cells).select_rows() for file, cells in file_tables])
    _reject_unread_columns(spec, [cells.columns for _, cells in file_tables])
    parsed_rows = _parse_labels(spec, rows)
    rows = parsed_rows.table.drop(columns=FILE_PATH_COLUMN)
    if not spec.is_published and (is_empty := rows["text"].str.strip() == "").any():
        column = [*spec.pair_columns, *spec.selection.text][0]
        raise InputError(
            f"{is_empty.idxmax()} has no text. Fix or remove the row, or set '+dataset.where.{column}=.+'."
        )
    if spec.selection.by:
        rows["by"] = labels.unify_spellings(rows["by"])
        if (subgroup_count := rows["by"].nunique()) > MAX_SUBGROUPS:
            raise InputError(
                f"The column {_format_column(spec, 'by')} has {subgroup_count:,} values, and dataset.by "
                f"takes at most {MAX_SUBGROUPS}. Merge some, or keep a few with dataset.where."
            )
    parsed_rows.table = rows.reset_index(drop=True)
    return parsed_rows


def split_dataset(spec: DatasetSpec, parsed_rows: ParsedRows) -> LoadedDataset:
    """Draw the splits that `parsed_rows` lack, and apply the row limit and the weights of `spec`."""
    posts, sampling = spec.posts, spec.sampling
    table = posts.group_reposts(parsed_rows.table) if posts else parsed_rows.table
    table = splits.complete_splits(table, sampling.seed)
    table = posts.prepare_model_rows(table) if posts else table
    table = splits.subsample_splits(table, sampling.limit, sampling.seed)
    weights = sampling.weight * np.where(table["split"] == "dev", sampling.dev_weight, 1.0)
    return LoadedDataset(table.assign(weight=weights), parsed_rows.excluded_counts)


def _locate_files(location: LocalPaths | DeclaredFiles) -> dict[Path, DatasetFile]:
    if isinstance(location, DeclaredFiles):
        paths = fetch_files(location.folder, location.files, location.url)
        return dict(zip(paths, location.files, strict=True))
    files: dict[Path, DatasetFile] = {}
    for split, path in location.paths_by_split.items():
        for file in expand_path(path, split, location.infers_splits):
            if files.setdefault(Path(file.path).expanduser().resolve(), file) is not file:
                raise InputError(f"{file.path} is given for two splits.")
    return {Path(file.path).expanduser(): file for file in files.values()}


def _read_tables(spec: DatasetSpec) -> FileTables:
    file_format = spec.file_format
    if isinstance(file_format, CorpusFormat):
        check_choice("format", file_format.format, READERS)
        files = _locate_files(spec.location)
        for path in files:
            check_exists(path)
        options = file_format.options if isinstance(file_format, CsvFormat) else {}
        yield from READERS[file_format.format](files, options)
        return
    column_names = [name for names in spec.columns.values() for name in names]
    column_names += ["split", *spec.pair_columns, *spec.selection.keep, *spec.selection.where]
    text_columns = spec.pair_columns[:1] or spec.selection.text
    files = _locate_files(spec.location)
    for path, file in files.items():
        source = TableSource(str(path), text_columns, file_format, setting_prefix="dataset.")
        try:
            yield file, read_cells(source, column_names)
        except InputError as error:
            train_path = isinstance(spec.location, LocalPaths) and spec.location.paths_by_split["train"]
            if train_path and len(files) > 1 and parse_path_pattern(train_path)[1]:
                hint = "To skip the file, set a pattern such as 'dataset.path=DIRECTORY/*.csv'."
                raise InputError(f"{error} {hint}") from error
            raise


def _reject_unread_columns(spec: DatasetSpec, headers: Sequence[pd.Index[str]]) -> None:
    """Reject a list of column names of which one has no effect, such as a second rater's labels."""
    for setting, names in spec.columns.items():
        if len(names) < 2:
            continue
        names_by_file = [[name for name in names if find_columns(header, [name])] for header in headers]
        for name in names:
            chosen_names = [file_names[0] for file_names in names_by_file if name in file_names]
            if setting == "rating" and not chosen_names:
                raise InputError(f"No file has the column '{name}' of dataset.rating. Correct or remove it.")
            if setting != "rating" and chosen_names and name not in chosen_names:
                raise InputError(
                    f"dataset.{setting} reads one column of each file, so '{name}' would be ignored beside "
                    f"'{chosen_names[0]}'. Name one of them. Only dataset.rating averages several columns."
                )


class _ColumnSelector:
    """Maps the cells of one file to the standard columns. Rows are indexed by their location."""

    def __init__(self, spec: DatasetSpec, file: DatasetFile, cells: pd.DataFrame) -> None:
        self.spec = spec
        self.file = file
        numbers = [str(number) for number in range(1, len(cells) + 1)]
        self.default_ids = [f"{file.path}:{number}" for number in numbers]
        locations = "Row " + pd.Index(numbers) if isinstance(cells.index, pd.RangeIndex) else cells.index
        cells = cells.set_axis(locations + f" of {file.path}")
        self.cells = cells if "file" in cells else cells.assign(file=file.path)

    def select_rows(self) -> pd.DataFrame:
        """Return the rows that match `dataset.where`, one per text, with unparsed labels."""
        spec, selection = self.spec, self.spec.selection
        kept_columns = {name: self._get_strings("keep", name) for name in selection.keep}
        rows = pd.DataFrame(kept_columns, self.cells.index)
        if spec.file_format == CorpusFormat("conllu"):
            rows["words"] = self.cells["words"]
        rows[FILE_PATH_COLUMN] = self.file.path
        rows["id"] = self._get_strings("id") if selection.id else self.default_ids
        for name, pattern in selection.where.items():
            is_match = self._get_strings("where", name).map(_compile_filter(pattern).fullmatch).notna()
            rows, self.cells = rows[is_match], self.cells[is_match]
        excluded_count = len(self.default_ids) - len(rows)
        _log_excluded_rows(spec, excluded_count, f"of {self.file.path} do not match dataset.where")
        rows = rows.assign(**self._select_metadata())
        setups = self._get_turns("setup") + " " if selection.setup else ""
        if spec.pair_columns:
            rows = self._expand_pairs(rows, setups)
        else:
            rows = rows.assign(text=setups + self._get_strings("text"), label=self._get_labels())
        texts = rows["text"] if spec.is_published else rows["text"].map(normalize_text)
        return rows.assign(text=texts.str.lower() if selection.lower_case else texts)

    def _select_metadata(self) -> dict[str, Any]:
        spec, selection = self.spec, self.spec.selection
        columns: dict[str, Any] = {"split": self.file.split}
        if selection.split:
            columns["split"] = labels.parse_split_names(self._get_strings("split"))
        elif spec.infers_splits and find_columns(self.cells.columns, ["split"]):
            columns["split"] = labels.parse_split_names(self._get_strings("split", "split"))
        if selection.by:
            columns["by"] = self._get_strings("by")
        if selection.turn:
            has_offset = self._get_strings("turn").str.strip() != ""
            columns["turn"] = labels.parse_numbers(self._get_cells("turn")[has_offset])
        if selection.context:
            contexts = self._get_turns("context").map(normalize_text)
            columns["context"] = contexts.str.lower() if selection.lower_case else contexts
        if selection.group:
            columns["group"] = self._get_strings("group").map(_normalize_group_key)
        if isinstance(spec.labels, RatingLabels) and spec.labels.score:
            columns["score"] = self._get_cells("score")
        return columns

    def _expand_pairs(self, rows: pd.DataFrame, setups: pd.Series[str] | str) -> pd.DataFrame:
        """Return two consecutive rows for every one of `rows`, with the index of their side as the label."""
        side_texts = [self._get_strings("pair", name) for name in self.spec.pair_columns]
        if isinstance(self.spec.labels, WinnerLabels):
            rows["winner"] = self._get_strings("winner")
            winners = rows["winner"].map(normalize_text)
            repeats_text = [(winners == texts.map(normalize_text)) & (winners != "") for texts in side_texts]
            rows["text_side"] = np.select(repeats_text, [labels.FIRST, labels.SECOND], np.nan)
        # The ids in a column can repeat in another file.
        rows["pair"] = f"{self.file.path}:" + rows["id"] if self.spec.selection.id else rows["id"]
        sides = [
            rows.assign(id=rows["id"] + f":{name}", text=setups + side_texts[index], label=index)
            for index, name in enumerate(self.spec.pair_columns)
        ]
        return pd.concat(sides).iloc[np.arange(2 * len(rows)).reshape(2, -1).T.ravel()]

    def _get_labels(self) -> pd.Series[Any] | str:
        """Return the label cells. Several rating columns give a list per row."""
        setting = _get_label_setting(self.spec)
        if not (names := self.spec.columns.get(setting)):
            return "0"
        present_names = [name for name in names if find_columns(self.cells.columns, [name])]
        if setting != "rating" or len(present_names) < 2:
            return self._get_cells(setting)
        columns = [self._get_cells(setting, name) for name in present_names]
        return pd.Series(list(map(list, zip(*columns, strict=True))), self.cells.index, dtype=object)

    def _get_cells(self, setting: str, name: str | None = None) -> pd.Series[Any]:
        """Return the column `name`, or by default the one that `setting` names."""
        names = self.spec.columns[setting] if name is None else [name]
        if len(indices := find_columns(self.cells.columns, names)) == 1:
            return self.cells.iloc[:, indices[0]]
        header = ", ".join(map(str, self.cells.columns.drop("file")))
        cause = f"{len(indices)} columns are named" if indices else "No column"
        raise InputError(
            f"{cause} {' or '.join(map(repr, names))} in {self.file.path}. It has: {header}. "
            f"Set dataset.{setting}."
        )

    def _get_strings(self, setting: str, name: str | None = None) -> pd.Series[str]:
        return _format_cells(self._get_cells(setting, name))

    def _get_turns(self, setting: str) -> pd.Series[str]:
        cells = self._get_cells(setting)
        if (is_object := cells.map(has_object).astype(bool)).any():
            raise InputError(
                f"{is_object.idxmax()} has an object in the column {cells.name}. Select the field that has "
                f"the text with dataset.{setting}={cells.name}.FIELD."
            )
        return cells.map(join_turns).astype(str)


def _parse_labels(spec: DatasetSpec, rows: pd.DataFrame) -> ParsedRows:
    scheme = spec.labels
    if isinstance(scheme, PairLabels):
        return ParsedRows(rows)
    if isinstance(scheme, Unlabeled):
        return ParsedRows(rows.assign(label=0))
    if scheme.ignore:
        cells = _format_cells(rows["winner" if isinstance(scheme, WinnerLabels) else "label"])
        ignored_keys = set(map(labels.canonicalize_label, scheme.ignore))
        is_ignored = cells.map(labels.canonicalize_label).isin(ignored_keys)
        _log_excluded_rows(spec, rows.index[is_ignored].nunique(), "have a label in dataset.ignore")
        rows = rows[~is_ignored]
    if isinstance(scheme, WinnerLabels):
        return _parse_winner_labels(spec, scheme, rows)
    if isinstance(scheme, ClassLabels | TagLabels):
        return _parse_class_labels(spec, scheme, rows)
    return _parse_numeric_labels(spec, scheme, rows)


def _parse_class_labels(spec: DatasetSpec, scheme: ClassLabels | TagLabels, rows: pd.DataFrame) -> ParsedRows:
    cells = _format_cells(rows["label"])
    if isinstance(scheme, TagLabels):  # An empty list of tags is the negative class, and not a missing label.
        declared_labels = [*scheme.any_of, "", *labels.AMBIGUOUS_MISSING_MARKERS]
    else:
        declared_labels = scheme.classes
    is_missing = labels.find_missing_labels(cells, declared_labels)
    excluded_counts = _count_missing_labels(spec, is_missing, rows["split"])
    rows, cells = rows[~is_missing], cells[~is_missing]
    inferred_classes = labels.infer_classes(cells) if spec.infers_classes else []
    if isinstance(scheme, TagLabels):
        positive_tags = set(map(str, scheme.any_of))
        indices = cells.map(lambda cell: int(any(tag.strip() in positive_tags for tag in cell.split(","))))
    else:
        indices = labels.parse_class_indices(cells, scheme.classes or inferred_classes)
    return ParsedRows(rows.assign(label=indices.to_numpy()), inferred_classes, excluded_counts)


def _parse_numeric_labels(spec: DatasetSpec, scheme: NumericLabels, rows: pd.DataFrame) -> ParsedRows:
    means = labels.compute_cell_means(rows["label"], scheme.decimal, scheme.ignore)
    excluded_counts = _count_missing_labels(spec, means.isna(), rows["split"])
    rows = rows.assign(label=means.to_numpy())[means.notna()]
    is_corpus = isinstance(spec.file_format, CorpusFormat) and spec.file_format.format != "table"
    if not (is_corpus or spec.is_published):
        for _, file_rows in rows.groupby(FILE_PATH_COLUMN, sort=False):
            labels.reject_summary_rows(file_rows["text"], file_rows["label"])
    if isinstance(scheme, RangeLabels):
        rows["label"] = labels.bin_values(rows["label"], scheme.ranges)
        _log_excluded_rows(spec, int((rows["label"] < 0).sum()), "have a label outside dataset.ranges")
        rows = rows[rows["label"] >= 0]
    elif spec.posts and isinstance(scheme, RatingLabels):
        posts = spec.posts.clean_rows(rows.assign(score=labels.parse_numbers(rows["score"], scheme.decimal)))
        rows = posts.assign(label=rows["label"].reindex(posts.index))
    elif spec.posts:
        rows = spec.posts.clean_rows(rows.assign(score=rows["label"]))
    return ParsedRows(rows, excluded_counts=excluded_counts)


def _parse_winner_labels(spec: DatasetSpec, scheme: WinnerLabels, rows: pd.DataFrame) -> ParsedRows:
    """Label a text 1 if it won. A pair's texts are sorted, so that no model can depend on their sides."""
    has_header = isinstance(spec.file_format, CorpusFormat) or spec.file_format.header
    side_names = scheme.pair if has_header else []  # A column number does not name a side.
    winners = labels.parse_winners(rows["winner"], rows["text_side"], side_names, scheme.classes).to_numpy()
    is_tie = winners == labels.TIE
    if is_tie.all():
        raise InputError(f"No row has a winner in the column {_format_column(spec, 'winner')}.")
    rows = rows.assign(label=1 * (winners == rows["label"]), _order=np.arange(len(rows)) // 2)
    rows = rows[~is_tie].sort_values(["_order", "text"]).drop(columns=["_order", "winner", "text_side"])
    return ParsedRows(rows, excluded_counts=Counter(tie=int(is_tie.sum()) // 2))


def _count_missing_labels(
    spec: DatasetSpec, is_missing: pd.Series[bool], row_splits: pd.Series[str]
) -> Counter[str]:
    """Return the entry for `ParsedRows.excluded_counts`. A split without any label is an error."""
    setting = _get_label_setting(spec)
    for split in sorted(set(row_splits) - set(row_splits[~is_missing])):
        scope = f" of the {split} split. Leave that split out" if row_splits.nunique() > 1 else ""
        raise InputError(f"No row has a {setting} in the column {_format_column(spec, setting)}{scope}.")
    return Counter({"no_rating" if setting == "rating" else "no_label": int(is_missing.sum())})


def _get_label_setting(spec: DatasetSpec) -> str:
    """Return the key of the setting that names the label column of a dataset with one text per row."""
    return next((setting for setting in ("rating", "score") if setting in spec.columns), "label")


def _format_column(spec: DatasetSpec, setting: str) -> str:
    return " or ".join(spec.columns[setting])


def _format_cells(cells: pd.Series[Any]) -> pd.Series[str]:
    return cells.map(format_cell).astype(str) if cells.dtype == object else cells.fillna("")


def _normalize_group_key(cell: str) -> str:
    """Return a key that is equal for `Ann` and `ann `, and for `7` and `7.0`."""
    return re.sub(r"(?<=\d)[.,]0+$", "", " ".join(normalize_text(cell).casefold().split()))


def _compile_filter(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern, re.DOTALL)
    except re.PatternError as error:
        raise InputError(f"'{pattern}' in dataset.where is not a regular expression: {error}") from error


def _log_excluded_rows(spec: DatasetSpec, row_count: int, reason: str) -> None:
    if row_count and not spec.is_published:
        log.info("%d rows %s, and are left out.", row_count, reason)
