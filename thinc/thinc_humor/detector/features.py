"""From a table of texts to their series and features, for a run and for `Detector.fit` alike."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np
import pandas as pd

from thinc_humor.datasets.splits import Splits
from thinc_humor.datasets.texts import get_contexts, get_text_error, get_texts_with_context, normalize_text
from thinc_humor.detector.config import DetectorConfig
from thinc_humor.detector.explanation import ExplanationData, TextExplainer
from thinc_humor.detector.model import DetectorModel
from thinc_humor.proxies.proxy import compute_proxy_features
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.parallel import shutdown_process_pool
from thinc_humor.tools import language
from thinc_humor.tools.executor import Executor, compute_series
from thinc_humor.tools.series import SeriesBatch, TextSeries
from thinc_humor.tools.tool import Tool, is_english_only

type Stage = Callable[[str], AbstractContextManager[object]]
"""Returns a context manager for a named pipeline stage, for example to time it."""
MAX_EXCLUDED_FRACTION = 0.05
"""The largest fraction of a dataset that is dropped as non-English or as seen by a tool. More is an error."""
log = logging.getLogger(__name__)


@dataclass
class FeatureDataset:
    """A table of texts with their series and features.

    Attributes
    ----------
    table : DataFrame
        The rows. A row's index label is its index in `series` and in the matrices of `features`.
    series : SeriesBatch
        The tools' outputs.
    features : dict of arrays of shape (n_rows, n_proxies)
        The feature matrix of each feature group.
    executor : Executor
        The executor that ran the tools. It also processes any texts that are derived from these.
    """

    table: pd.DataFrame
    series: SeriesBatch
    features: Arrays
    executor: Executor = field(default_factory=Executor)

    def to_baseline_table(self) -> pd.DataFrame:
        """Return the table with contexts prepended to `text`, and a `state` column if a tool gives states."""
        table = self.table.assign(text=get_texts_with_context(self.table))
        if not self.series.states:
            return table.drop(columns="state", errors="ignore")
        return table.assign(state=list(np.hstack([*self.series.states.values()])))

    def get_text_series(
        self, model: DetectorModel, row_indices: Sequence[int], cache: Cache
    ) -> list[TextSeries]:
        """Return all the series that `model` reads, for the rows at `row_indices`.

        The series of extra feature groups need another forward pass, since no token states are stored.
        """
        if not model.extra_group_tools:
            return [self.series[index] for index in row_indices]
        shutdown_process_pool()  # Frees the workers' memory for the tools' models.
        rows = self.table.iloc[list(row_indices)]
        tools = [*model.config.tools.values(), *model.extra_group_tools]
        batch = compute_series(tools, list(rows["text"]), cache, self.executor, get_contexts(rows))
        return [batch[index] for index in range(len(rows))]

    def explain_row(
        self, model: DetectorModel, row_index: int, cache: Cache, against: int | None = None
    ) -> ExplanationData:
        """Explain the prediction of `model` for the row at `row_index`, compared with the row `against`."""
        indices = [row_index] if against is None else [row_index, against]
        first, *others = (
            TextExplainer(model, series, {group: matrix[index] for group, matrix in self.features.items()})
            for index, series in zip(indices, self.get_text_series(model, indices, cache), strict=True)
        )
        return first.explain(*others)


@dataclass
class TablePredictions:
    """The `dataset` of a scored table, and the `predictions` of "ensemble" and of each feature group."""

    dataset: FeatureDataset
    predictions: Arrays


def compute_features(
    source: DetectorConfig | DetectorModel,
    table: pd.DataFrame,
    cache: Cache,
    executor: Executor,
    stage: Stage = nullcontext,
) -> FeatureDataset:
    """Compute and cache the series and features of the texts in `table`, whose index is reset.

    `source` supplies the tools and the feature groups, and `executor` runs the tools.
    """
    with stage("series"):
        # With copies, each tool's models are freed before the next tool needs the memory.
        tools = map(copy, source.tools.values())
        batch = compute_series(tools, list(table["text"]), cache, executor, get_contexts(table))
    with stage("proxies"):
        features = compute_proxy_features(source.feature_groups, batch.series, cache)
    return FeatureDataset(table.reset_index(drop=True), batch, features, executor)


def predict_table(
    model: DetectorModel, table: pd.DataFrame, cache: Cache, executor: Executor
) -> TablePredictions:
    """Score the normalized rows of `table` with `model`. Their series and features go through `cache`."""
    dataset = compute_features(model, table, cache, executor)
    return TablePredictions(dataset, model.predict_features(dataset.features))


def select_scorable_rows(model: DetectorModel, table: pd.DataFrame) -> pd.DataFrame:
    """Return the normalized rows of `table` for which `model` reports no text error."""
    errors = map(model.get_text_error, table["text"], get_contexts(table), strict=True)
    return normalize_rows(table.loc[[not error for error in errors]])


def normalize_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Normalize the columns `text` and `context` of `table`. Raise `InputError` for an invalid text."""
    for row_id, text, context in zip(table["id"], table["text"], get_contexts(table), strict=True):
        if error := get_text_error(text, context):
            raise InputError(f"The text with the id {row_id} {error}. Fix or remove it.")
    columns = [name for name in ("text", "context") if name in table]
    return table.assign(**{name: table[name].map(normalize_text, na_action="ignore") for name in columns})


def select_usable_rows(
    table: pd.DataFrame, tools: Mapping[str, Tool], cache: Cache, is_published: bool = False
) -> pd.DataFrame:
    """Return the normalized rows of `table` on which a detector with `tools` can be trained and tested.

    A few rows that are not English, or on which a tool's features were selected, are dropped with a warning.
    With `is_published`, non-English rows are kept, so that scores are comparable with published ones.

    Raises
    ------
    InputError
        If a tool's head was trained on one of the texts, or more than `MAX_EXCLUDED_FRACTION` are unusable.
    """
    table = normalize_rows(table)
    for name, tool in tools.items():
        seen = tool.find_seen_texts(list(table["text"]))
        if len(leaked_texts := table["text"][seen.in_head_training]):
            raise InputError(
                f"A head of tools.{name} was trained on {len(leaked_texts)} of the dataset's texts, such as "
                f"{leaked_texts.iloc[0][:80]!r}. Train it again without them: no tool may learn from a humor "
                "dataset."
            )
        table = _drop_selection_rows(table, name, seen.in_feature_selection)
    return _drop_foreign_rows(table, is_published, cache) if is_english_only(tools.values()) else table


def check_dataset(table: pd.DataFrame, tools: Mapping[str, Tool]) -> None:
    """Raise `InputError` if one of `tools` can measure nothing in the train and dev texts of `table`."""
    texts = list(Splits(table).train_dev["text"])
    for name, tool in tools.items():
        if error := tool.get_dataset_error(texts):
            raise InputError(f"tools.{name} measures nothing in the train and dev splits: {error}.")


def _drop_selection_rows(table: pd.DataFrame, tool_name: str, is_seen: Array) -> pd.DataFrame:
    """Drop the rows on which a tool's features were selected, since they cannot confirm those features.

    A few are expected, because any two collections of jokes overlap.
    """
    if not is_seen.any():
        return table
    if is_seen.mean() > MAX_EXCLUDED_FRACTION:
        raise InputError(
            f"The features of tools.{tool_name} were discovered on {is_seen.sum():,} of these {len(table):,} "
            "texts, so a test on them would be circular. Test the features on other data."
        )
    log.warning("%d texts are left out, since tools.%s was discovered on them.", is_seen.sum(), tool_name)
    return table[~is_seen].reset_index(drop=True)


def _drop_foreign_rows(table: pd.DataFrame, is_published: bool, cache: Cache) -> pd.DataFrame:
    texts = list(table["text"])
    is_foreign = cache.fetch(
        compute_digest("foreign", language.VERSION, version("py3langid"), texts),
        lambda: {"flags": np.array([language.get_language_error(text) is not None for text in texts])},
    )["flags"]
    foreign_rows = table[is_foreign]
    if len(foreign_rows) > MAX_EXCLUDED_FRACTION * len(table):
        example = foreign_rows.iloc[0]
        raise InputError(
            f"{len(foreign_rows):,} of {len(table):,} texts are not English. The one with the id "
            f"{example['id']} {language.get_language_error(example['text'])}. Remove them, or use tools that "
            "support their language and set multilingual=true on each tool."
        )
    if is_published or foreign_rows.empty:
        return table
    ids = ", ".join(foreign_rows["id"][:5])
    log.warning(
        "%d texts do not seem to be English, and are left out. The first ids: %s", len(foreign_rows), ids
    )
    return table[~is_foreign].reset_index(drop=True)
