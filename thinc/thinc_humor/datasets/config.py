"""The `dataset.*` settings, their validation, and the entry points for loading a dataset."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from thinc_humor.datasets import spec
from thinc_humor.datasets.files import DatasetFile, parse_path_pattern
from thinc_humor.datasets.posts import PostsConfig
from thinc_humor.datasets.table_reader.source import FILE_OPTION_NAMES, FileOptions
from thinc_humor.runtime.errors import InputError, check_choice, check_minimum
from thinc_humor.targets.base import Target
from thinc_humor.targets.classification import BinaryTarget, MulticlassTarget
from thinc_humor.targets.pairwise import PairwiseTarget
from thinc_humor.targets.regression import RegressionTarget

if TYPE_CHECKING:  # Validating settings must not pay for the import of pandas.
    import pandas as pd

    from thinc_humor.datasets.loading import LoadedDataset, ParsedRows

DEFAULT_SPLIT_SEED = 0
LABEL_SETTINGS = ("score", "classes", "ranges", "any_of", "ignore", "decimal")
"""Settings that only some label schemes use."""
FORMAT_SETTINGS = ("options", *FILE_OPTION_NAMES)
"""Settings that only some file formats use."""
CSV_FORMATS = ("table", "comve", "humicroedit")
"""The values of `dataset.format` that accept `dataset.options`."""
HEADERLESS_COLUMNS = {"text": "1", "label": "2"}


@dataclass(kw_only=True)
class DatasetConfig(FileOptions):
    """The settings of a dataset, as a YAML file declares them. It inherits the keys of `FileOptions`.

    A column setting is a name, a dotted path into nested values, or a list of names, of which a file uses
    the first that it has. A setting that would have no effect is an error.

    Attributes
    ----------
    name : str
        Name in run names and reports. By default, that of the first file or directory.
    licence : str
        License of the data.
    credit : str
        Citation of the data.
    folder : str
        Directory of `files`: absolute, or relative to `THINC_HUMOR_DATA`.
    files : list of DatasetFile
        Files with their splits and checksums.
    path : str or None
        A file, directory or glob pattern. It replaces `files`.
    train : str or None
        Like `path`, for the train split only.
    dev : str or None
        Like `path`, for the dev split only.
    test : str or None
        Like `path`, for the test split only.
    url : str or None
        Base URL from which absent `files` are downloaded.
    format : str
        `table`, or the name of a published corpus's layout.
    options : dict
        Arguments of `pandas.read_csv`, for a CSV dialect that the file options cannot describe.
    id : column
        Row identifiers. By default, the file's path and the row number.
    text : column
        The texts. Without a header, the default is column 1.
    label : column
        The class labels, or None for unlabeled texts. Without a header, the default is column 2.
    rating : column
        Numbers to predict, instead of `label`. A list of columns is averaged.
    decimal : str or None
        `point` or `comma`, for numbers whose decimal mark is ambiguous.
    winner : column
        Which of the two texts of `pair` won. Ties are excluded.
    split : column
        The split of a row. If only `path` is set, a column named `split` is used by default.
    score : column
        Scores such as upvotes, instead of `label`. `posts` converts them to classes.
    posts : PostsConfig
        Preprocessing of texts with a `score`.
    keep : list of str
        Further columns to copy to the table.
    classes : list of str
        The labels in the order of their indices, such as non-joke and joke, or the two values of `winner`.
        By default, truth values, or the file's labels if it has more than two.
    ignore : list of str
        Labels whose rows are excluded.
    ranges : list
        `[minimum, maximum]` of every class, for a numeric `label`. Rows outside all ranges are excluded.
    any_of : list of str
        For a `label` with comma-separated tags: the tags that put a row in class 1.
    pair : list of str
        The columns of a row's two texts, of class 0 and class 1, instead of `text` and `label`.
    setup : column
        A prefix of the text, or of both texts of a pair.
    context : column
        What the text replies to. Models read it first, and rows with one context stay in one split.
    group : column
        A key, such as the author, whose rows stay in one split and are resampled together.
    by : column
        Subgroups, such as genres, that get separate verdicts.
    turn : column
        Character offset, from 0, of a joke's trigger word. A cell can be empty.
    where : dict of str to str
        Keeps the rows whose columns match these regular expressions. The key `file` is the row's file.
        A key can be percent-encoded, since Hydra's overrides accept only plain words as keys.
    lower_case : bool
        Whether to convert texts and contexts to lowercase.
    weight : float
        Sample weight of every text.
    dev_weight : float
        Factor on the weight of dev texts in the final fit, for data whose test split resembles dev.
    limit : int or None
        Maximum number of rows per split, drawn as a stratified sample.
    seed : int
        Seed of the splits and the sample. It is separate from the run's, so all run seeds share test rows.
    """

    name: str = ""
    licence: str = ""
    credit: str = ""
    folder: str = ""
    files: list[DatasetFile] = field(default_factory=list)
    path: str | None = None
    train: str | None = None
    dev: str | None = None
    test: str | None = None
    url: str | None = None
    format: str = "table"
    options: dict[str, Any] = field(default_factory=dict)
    id: Any = None
    text: Any = "text"
    label: Any = "label"
    rating: Any = None
    decimal: str | None = None
    winner: Any = None
    split: Any = None
    score: Any = None
    posts: PostsConfig = field(default_factory=PostsConfig)
    keep: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    ranges: list[Any] = field(default_factory=list)
    any_of: list[str] = field(default_factory=list)
    pair: list[str] = field(default_factory=list)
    setup: Any = None
    context: Any = None
    group: Any = None
    by: Any = None
    turn: Any = None
    where: dict[str, str] = field(default_factory=dict)
    lower_case: bool = False
    weight: float = 1.0
    dev_weight: float = 1.0
    limit: int | None = None
    seed: int = DEFAULT_SPLIT_SEED

    def __post_init__(self) -> None:
        self.where = {unquote(str(name)): pattern for name, pattern in self.where.items()}
        for key in spec.COLUMN_SETTINGS:
            if type(column := getattr(self, key)) is int:
                setattr(self, key, str(column))
        self.resolve_spec()
        self.name = self.name or _derive_name(self.path or self.train or self.files[0].path)

    @property
    def is_published(self) -> bool:
        """Whether checksums pin all files. A run then keeps the dataset's few non-English texts."""
        return self.resolve_spec().is_published

    @property
    def inferred_classes(self) -> list[str]:
        """The class names in the rows, if no setting declares them and there are more than two."""
        return self._parsed_rows.inferred_classes if self.resolve_spec().infers_classes else []

    @property
    def target(self) -> Target:
        """The prediction task of the labels. The files are read if the rows determine the classes."""
        class_names = []
        match self.resolve_spec().labels:
            case spec.RatingLabels():
                return RegressionTarget()
            case spec.WinnerLabels():
                return PairwiseTarget()
            case spec.ScoreLabels():
                positive_name = f"posts with a score of {self.posts.funny_from:g} or more"
                return BinaryTarget(positive_name, advice="Change dataset.posts.funny_from.")
            case spec.RangeLabels(ranges=ranges):
                class_names = [f"{low} to {high}" for low, high in ranges]
            case spec.ClassLabels(classes=classes):
                with suppress(InputError, OSError):  # Loading the rows raises it again.
                    class_names = list(map(str, classes)) or self.inferred_classes
        return MulticlassTarget(class_names) if len(class_names) > 2 else BinaryTarget()

    def read_rows(self) -> pd.DataFrame:
        """Return the rows of the files, before splits are drawn. The files are read once per object.

        Returns
        -------
        pandas.DataFrame
            The columns `id`, `text`, `label` (a class index or a rating), `split`, those of `keep`, and
            `pair`, `context`, `group`, `by` and `turn` if they are set.
        """
        return self._parsed_rows.table.copy()

    def load(self) -> LoadedDataset:
        """Return the dataset with all three splits and its sample weights. It is built once per object."""
        return self._loaded_dataset

    def load_test_rows(self) -> pd.DataFrame:
        """Return the rows of the test split. No split is drawn for a dataset that has only test files."""
        from thinc_humor.datasets.splits import Splits

        if {file.split for file in self.files} == {"test"}:
            return self.read_rows()
        return Splits(self.load().table_with_duplicates).test

    def resolve_spec(self) -> spec.DatasetSpec:
        """Resolve the settings into typed parts. Raise `InputError` if one is invalid or has no effect."""
        return spec.DatasetSpec(
            location=self._resolve_location(),
            labels=self._resolve_labels(),
            file_format=self._resolve_format(),
            selection=self._build_part(spec.Selection),
            posts=self.posts if self.score else None,
            sampling=self._resolve_sampling(),
        )

    @cached_property
    def _parsed_rows(self) -> ParsedRows:
        from thinc_humor.datasets.loading import read_dataset

        return read_dataset(self.resolve_spec())

    @cached_property
    def _loaded_dataset(self) -> LoadedDataset:
        from thinc_humor.datasets.loading import split_dataset

        return split_dataset(self.resolve_spec(), self._parsed_rows)

    def _resolve_location(self) -> spec.LocalPaths | spec.DeclaredFiles:
        has_held_out_paths = bool(self.dev or self.test)
        if self.files and not (self.path or self.train or has_held_out_paths):
            return self._build_part(spec.DeclaredFiles)
        if bool(self.path) == bool(self.train):
            raise InputError(
                "Set either dataset.path=FILE, or dataset.train with any of dataset.dev and .test."
            )
        if not self.files:  # A path can replace the files of a declared dataset, whose `folder` then remains.
            self._reject_changed_settings(["folder", "url"], "without dataset.files")
        paths = {"train": self.path or self.train, "dev": self.dev, "test": self.test}
        infers_splits = bool(self.path) and not has_held_out_paths and self.split is None
        return spec.LocalPaths({split: path for split, path in paths.items() if path}, infers_splits)

    def _resolve_format(self) -> FileOptions | spec.CorpusFormat:
        if self.format == "table" and not self.options:
            return FileOptions.from_attributes(self)
        condition = "with dataset.options" if self.format == "table" else f"in the format {self.format}"
        part_type = spec.CsvFormat if self.format in CSV_FORMATS else spec.CorpusFormat
        return self._build_part(part_type, FORMAT_SETTINGS, condition)

    def _resolve_labels(self) -> spec.LabelScheme:
        self._validate_label_settings()
        schemes: list[tuple[object, type[spec.LabelScheme], str]] = [  # In order of precedence.
            (self.winner, spec.WinnerLabels, "with dataset.winner"),
            (self.pair, spec.PairLabels, "with dataset.pair"),
            (self.rating, spec.RatingLabels, "with dataset.rating"),
            (self.score, spec.ScoreLabels, "with dataset.score"),
            (self.label is None, spec.Unlabeled, "without dataset.label"),
            (self.any_of, spec.TagLabels, "with dataset.any_of"),
            (self.ranges, spec.RangeLabels, "with dataset.ranges"),
        ]
        for is_selected, part_type, condition in schemes:
            if is_selected:
                return self._build_part(part_type, LABEL_SETTINGS, condition)
        return self._build_part(spec.ClassLabels, LABEL_SETTINGS, "without a column of numbers")

    def _validate_label_settings(self) -> None:
        if len(self.pair) not in (0, 2):
            raise InputError(f"dataset.pair must name two columns, not {self.pair}.")
        if not all(map(_is_interval, self.ranges)):
            raise InputError(
                f"dataset.ranges must be pairs of numbers, like [[1,2],[4,5]], not {self.ranges}."
            )
        if self.winner and not self.pair:
            raise InputError("dataset.winner needs the columns of the two texts: 'dataset.pair=[A,B]'.")
        if self.winner and len(self.classes) not in (0, 2):
            raise InputError("With dataset.winner, dataset.classes has two values: one for each side's win.")
        if self.pair and self.rating:
            raise InputError(
                "dataset.rating rates one text, and dataset.pair names two. "
                "Set 'dataset.pair=[]' and dataset.text=COLUMN."
            )
        check_choice("dataset.decimal", self.decimal or "point", ["point", "comma"])

    def _resolve_sampling(self) -> spec.Sampling:
        if not min(self.weight, self.dev_weight) > 0:
            raise InputError(
                "dataset.weight and dataset.dev_weight must be above 0, "
                f"not {self.weight} and {self.dev_weight}."
            )
        if self.limit is not None:
            check_minimum("dataset.limit", self.limit, 1)
        check_minimum("dataset.seed", self.seed, 0)
        return self._build_part(spec.Sampling)

    def _build_part[Part](
        self, part_type: type[Part], alternatives: Sequence[str] = (), condition: str = ""
    ) -> Part:
        """Fill the dataclass `part_type` from the settings that its fields name.

        The settings among `alternatives` for which it has no field are rejected if they are set.
        """
        keys = [part_field.name for part_field in fields(part_type)]  # type: ignore[arg-type]
        self._reject_changed_settings([key for key in alternatives if key not in keys], condition)
        return part_type(**{key: self._resolve_value(key) for key in keys})

    def _reject_changed_settings(self, keys: Sequence[str], condition: str) -> None:
        """Raise `InputError` if one of `keys` has a nonempty, nondefault value. `condition` says why."""
        for setting in fields(self):
            if setting.name in keys:
                default = setting.default if setting.default_factory is MISSING else setting.default_factory()
                if getattr(self, setting.name) not in (default, "", []):
                    raise InputError(f"dataset.{setting.name} has no effect {condition}. Remove it.")

    def _resolve_value(self, key: str) -> Any:
        """Return the value of the setting `key`, or its list of names if it is a column setting."""
        value = getattr(self, key)
        if key not in spec.COLUMN_SETTINGS:
            return value
        if not value and key not in ("text", "label"):  # An empty string turns an optional column off.
            return []
        names = [str(name) for name in (value if isinstance(value, list) else [value]) if name is not None]
        return names if self.header else [HEADERLESS_COLUMNS.get(name, name) for name in names]


def _is_interval(bounds: object) -> bool:
    match bounds:
        case [int() | float(), int() | float()]:
            return True
    return False


def _derive_name(path_or_pattern: str) -> str:
    path, pattern = parse_path_pattern(path_or_pattern)
    return path.expanduser().resolve().name if pattern else path.stem
