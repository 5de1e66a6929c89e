"""The typed parts into which `DatasetConfig` resolves its flat settings.

A dataset has one location, one file format and one label scheme. A part has a field for exactly the settings
that it uses, under their config keys, so an invalid combination cannot be represented.
"""

from dataclasses import dataclass
from typing import Any

from thinc_humor.datasets.files import DatasetFile
from thinc_humor.datasets.posts import PostsConfig
from thinc_humor.datasets.table_reader.source import FileOptions

type ColumnNames = list[str]
"""Candidate names of one column. A file uses the first that it has. Empty if the column is not used."""

COLUMN_SETTINGS = (
    "id", "text", "label", "rating", "winner", "split", "score", "setup", "context", "group", "by", "turn",
)  # fmt: skip
"""The settings whose values resolve to `ColumnNames`."""


@dataclass(frozen=True)
class LocalPaths:
    """A file, directory or glob pattern for each given split.

    If `infers_splits` is set, a `split` column or the file names can assign rows to other splits.
    """

    paths_by_split: dict[str, str]
    infers_splits: bool


@dataclass(frozen=True)
class DeclaredFiles:
    """Files in the directory `folder`, which are downloaded from `url` if absent."""

    files: list[DatasetFile]
    folder: str
    url: str | None


@dataclass(frozen=True)
class CorpusFormat:
    """The fixed layout of a published corpus. `format` is a key of `formats.READERS`."""

    format: str


@dataclass(frozen=True)
class CsvFormat(CorpusFormat):
    """A layout that is read by `pandas.read_csv`, with `options` as its arguments."""

    options: dict[str, Any]


@dataclass(frozen=True)
class Unlabeled:
    """No labels. All rows get class 0."""


@dataclass(frozen=True)
class ClassLabels:
    """Class names in the column `label`. If `classes` is empty, the cells determine the classes."""

    label: ColumnNames
    classes: list[str]
    ignore: list[str]


@dataclass(frozen=True)
class TagLabels:
    """Comma-separated tags in the column `label`. A row with one of `any_of` is in class 1."""

    label: ColumnNames
    any_of: list[str]
    ignore: list[str]


@dataclass(frozen=True)
class RangeLabels:
    """Numbers in the column `label`, binned into one class per closed interval in `ranges`."""

    label: ColumnNames
    ranges: list[list[float]]
    decimal: str | None
    ignore: list[str]


@dataclass(frozen=True)
class ScoreLabels:
    """Scores of posts in the column `score`, thresholded into two classes."""

    score: ColumnNames
    decimal: str | None
    ignore: list[str]


@dataclass(frozen=True)
class RatingLabels:
    """Regression labels: the mean of the columns `rating`. With `score`, the texts are cleaned as posts."""

    rating: ColumnNames
    score: ColumnNames
    decimal: str | None
    ignore: list[str]


@dataclass(frozen=True)
class PairLabels:
    """Two texts per row, in the columns `pair`. The first is in class 0 and the second in class 1."""

    pair: list[str]


@dataclass(frozen=True)
class WinnerLabels:
    """Two texts per row, in the columns `pair`, and the preferred one in the column `winner`."""

    pair: list[str]
    winner: ColumnNames
    classes: list[str]
    ignore: list[str]


type NumericLabels = RangeLabels | ScoreLabels | RatingLabels
type LabelScheme = Unlabeled | ClassLabels | TagLabels | NumericLabels | PairLabels | WinnerLabels


@dataclass(frozen=True)
class Selection:
    """The columns to read besides the labels, and the row filters `where`."""

    id: ColumnNames
    text: ColumnNames
    split: ColumnNames
    setup: ColumnNames
    context: ColumnNames
    group: ColumnNames
    by: ColumnNames
    turn: ColumnNames
    keep: list[str]
    where: dict[str, str]
    lower_case: bool


@dataclass(frozen=True)
class Sampling:
    """The `seed` of drawn splits, the row `limit` per split, and the sample weights."""

    seed: int
    limit: int | None
    weight: float
    dev_weight: float


@dataclass(frozen=True)
class DatasetSpec:
    """Everything that determines a dataset's table. `posts` is None unless it has a score column."""

    location: LocalPaths | DeclaredFiles
    file_format: FileOptions | CorpusFormat
    selection: Selection
    labels: LabelScheme
    posts: PostsConfig | None
    sampling: Sampling

    @property
    def is_published(self) -> bool:
        """Whether checksums pin all files. Reading then neither validates nor normalizes the texts."""
        return isinstance(self.location, DeclaredFiles) and all(file.sha256 for file in self.location.files)

    @property
    def infers_classes(self) -> bool:
        """Whether the rows determine the number of classes. A published dataset has two by default."""
        return isinstance(self.labels, ClassLabels) and not (self.labels.classes or self.is_published)

    @property
    def infers_splits(self) -> bool:
        """Whether a `split` column or the file names can assign the splits."""
        return isinstance(self.location, LocalPaths) and self.location.infers_splits

    @property
    def pair_columns(self) -> list[str]:
        """The two text columns of a row, or an empty list if it has one text."""
        return self.labels.pair if isinstance(self.labels, PairLabels | WinnerLabels) else []

    @property
    def columns(self) -> dict[str, ColumnNames]:
        """The names of the columns to read, by the key of their setting."""
        settings = vars(self.selection) | vars(self.labels)
        return {key: settings[key] for key in COLUMN_SETTINGS if key in settings}
