"""Train, dev and test splits: selecting and drawing them, and keeping texts from leaking between them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from thinc_humor.datasets.clusters import compute_cluster_ids, compute_text_ids, count_rows
from thinc_humor.datasets.files import SPLITS
from thinc_humor.datasets.texts import compute_fingerprint
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.errors import InputError

HELD_OUT_FRACTION = 0.15
"""Fraction of the train split that a missing dev or test split receives."""
MIN_STRATUM_SIZE = 7
"""Rarer labels, such as most ratings, form one stratum. As separate strata, none would reach test."""
MIN_HELD_OUT_CLUSTERS = 2
"""Clusters in dev and in test if the table has few large ones. Resampling one would show no variance."""
MAX_HELD_OUT_CLUSTER_FRACTION = 1 / 3
"""A cluster with a larger fraction of the rows stays in train."""
MIN_DEV_TEXTS = 15
"""With fewer dev texts of a class, ensemble weights and thresholds are also chosen out of fold."""
MIN_SELECTION_TEXTS = 30
"""Selection folds are added until every class has this many held-out texts."""
SELECTION_FOLD_COUNT = 3


@dataclass(frozen=True, eq=False)
class Splits:
    """The rows of a table by split. Selections keep the table's index and order.

    Anything that fits or selects a model reads `train`, `dev` or `train_dev`, and never `test`.

    Attributes
    ----------
    table : pandas.DataFrame
        Rows with a `split` column.
    """

    table: pd.DataFrame

    def __getitem__(self, split: str) -> pd.DataFrame:
        return self.table[self._get_mask(split)]

    @property
    def train(self) -> pd.DataFrame:
        """The rows of the train split."""
        return self["train"]

    @property
    def dev(self) -> pd.DataFrame:
        """The rows of the dev split."""
        return self["dev"]

    @property
    def train_dev(self) -> pd.DataFrame:
        """The rows outside the test split."""
        return self.table[self.is_train_dev]

    @property
    def test(self) -> pd.DataFrame:
        """The rows of the test split."""
        return self["test"]

    @property
    def is_train(self) -> Array:
        """Boolean mask of `train`."""
        return self._get_mask("train")

    @property
    def is_dev(self) -> Array:
        """Boolean mask of `dev`."""
        return self._get_mask("dev")

    @property
    def is_train_dev(self) -> Array:
        """Boolean mask of `train_dev`."""
        return ~self.is_test

    @property
    def is_test(self) -> Array:
        """Boolean mask of `test`."""
        return self._get_mask("test")

    def _get_mask(self, split: str) -> Array:
        return (self.table["split"] == split).to_numpy(bool, copy=True)


def complete_splits(
    table: pd.DataFrame, seed: int, required_splits: Sequence[str] = ("test", "dev")
) -> pd.DataFrame:
    """Draw the `required_splits` that `table` lacks from its train split, stratified and by cluster."""
    train = Splits(table).train
    if train.empty:
        raise InputError("No row is left in the train split. Check dataset.split, .where and .ignore.")
    missing_splits = [split for split in required_splits if split not in set(table["split"])]
    if not missing_splits:
        return table
    cluster_ids = _get_cluster_series(train)
    cluster_sizes = cluster_ids.map(cluster_ids.value_counts())
    is_oversized = cluster_sizes > MAX_HELD_OUT_CLUSTER_FRACTION * len(train)
    quantiles = _draw_cluster_quantiles(train, cluster_ids, seed).mask(is_oversized, 1)
    # Bin i becomes missing_splits[i], and all later bins stay in train.
    bins = quantiles // HELD_OUT_FRACTION
    if cluster_ids.nunique() * HELD_OUT_FRACTION < MIN_HELD_OUT_CLUSTERS < cluster_sizes.max():
        cluster_quantiles = quantiles.groupby(cluster_ids).first()
        ranks = cluster_quantiles[cluster_quantiles < 1].rank(method="first") - 1
        bins = cluster_ids.map(ranks // MIN_HELD_OUT_CLUSTERS).fillna(len(missing_splits))
    has_empty_split = bins.clip(upper=len(missing_splits)).nunique() <= len(missing_splits)
    if cluster_sizes.max() > MIN_HELD_OUT_CLUSTERS and has_empty_split:
        hint = "Add other texts, or name the splits in dataset.split."
        raise _build_cluster_count_error(cluster_ids, "train, dev and test", hint)
    table = table.copy()
    for index, split in enumerate(missing_splits):
        table.loc[bins.index[bins == index], "split"] = split
    return table


def assign_folds(rows: pd.DataFrame, fold_count: int, seed: int) -> pd.Series[float]:
    """Return a fold index under `fold_count` for all `rows`, stratified and by whole clusters."""
    return _draw_cluster_quantiles(rows, _get_cluster_series(rows), seed) * fold_count // 1


def build_fold_tables(table: pd.DataFrame, fold_count: int, seed: int) -> list[pd.DataFrame]:
    """Return one copy of `table` per fold, with that fold as test and a new dev split.

    Rows with `extra` set keep their split.
    """
    rows = table[~table["extra"]]
    fold_ids = assign_folds(rows, fold_count, seed)
    if fold_ids.nunique() < fold_count:
        raise _build_cluster_count_error(_get_cluster_series(rows), f"{fold_count} folds", "Set fewer folds.")
    tables = []
    for index in range(fold_count):
        fold_rows = complete_splits(rows.assign(split=np.where(fold_ids == index, "test", "train")), seed)
        tables.append(table.assign(split=fold_rows["split"].reindex(table.index).fillna(table["split"])))
    return tables


def build_selection_folds(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Return folds of train that supplement a dev split with under `MIN_DEV_TEXTS` texts of a class.

    A fold is the train rows of `table`, with a part of them relabeled as dev. Labels must be 0 or 1.
    """
    train, held_out = Splits(table).train, Splits(table).dev
    folds: list[pd.DataFrame] = []
    if _count_minority_texts(held_out) >= MIN_DEV_TEXTS:
        return folds
    fold_ids = assign_folds(train, SELECTION_FOLD_COUNT, seed=0)
    for fold in (train[fold_ids == index] for index in range(SELECTION_FOLD_COUNT)):
        if min(map(_count_minority_texts, (fold, train.drop(fold.index)))) >= 2:
            folds.append(train.assign(split=np.where(train.index.isin(fold.index), "dev", "train")))
            held_out = pd.concat([held_out, fold])
        if _count_minority_texts(held_out) >= MIN_SELECTION_TEXTS:
            break
    return folds


def subsample_splits(table: pd.DataFrame, limit: int | None, seed: int) -> pd.DataFrame:
    """Return a stratified sample of at most `limit` rows per split of `table`, in their original order."""
    if limit is None:
        return table
    samples = []
    for _, rows in table.groupby("split"):
        if "pair" in rows:  # Pairs stay whole, but groups and contexts need not.
            pair_ids = _get_cluster_series(rows.drop(columns=["group", "context"], errors="ignore"))
            quantiles = _draw_cluster_quantiles(rows, pair_ids, seed)
        else:
            quantiles = _draw_stratified_quantiles(rows["label"], seed)
        samples.append(quantiles.nsmallest(limit))
    return table.loc[pd.concat(samples).index.sort_values()].reset_index(drop=True)


def find_split_duplicates(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `table` whose text is in several splits, and the pair partners of removed rows.

    The column `group` numbers the texts. `removed` marks the rows that `remove_split_duplicates` drops.
    """
    text_ids = pd.Series(compute_text_ids(table), table.index)
    split_indices = table["split"].map(SPLITS.index)
    is_removed = split_indices < split_indices.groupby(text_ids).transform("max")
    is_duplicate = is_removed.groupby(text_ids).transform("any")
    is_removed = _extend_to_pairs(table, is_removed)
    rows = table.loc[is_duplicate | is_removed, ["id", "split", "label", "text"]]
    rows = rows.assign(group=pd.factorize(text_ids[rows.index])[0] + 1, removed=is_removed[rows.index])
    return rows.sort_values("group", kind="stable")


def remove_split_duplicates(table: pd.DataFrame, duplicates: pd.DataFrame | None = None) -> pd.DataFrame:
    """Keep a text of `table` only in the last of its splits, to prevent train-test leakage.

    `duplicates` is the result of `find_split_duplicates(table)`, if the caller has it.
    """
    duplicates = find_split_duplicates(table) if duplicates is None else duplicates
    kept_rows = table.drop(duplicates.index[duplicates["removed"]])
    for split in sorted(set(table["split"]) - set(kept_rows["split"])):
        raise InputError(
            f"Every text or pair of the {split} split has a text that is also in a later split, so no "
            f"{split} row is left. Give splits without common texts, or give none and let the run draw them."
        )
    return kept_rows.reset_index(drop=True)


def count_groups_spanning_splits(table: pd.DataFrame, column: str) -> int:
    """Count the nonempty values of `column` that occur in several splits. Drawn splits have none."""
    return int((table[table[column] != ""].groupby(column)["split"].nunique() > 1).sum())


def append_extra_rows(table: pd.DataFrame, extra_tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Append the train and dev rows of `extra_tables` to `table`, except texts that are already present.

    The new column `extra` marks the appended rows, and `source` has their key in `extra_tables`.
    """
    tables = [table.assign(extra=False, source="")]
    fingerprints = set(map(compute_fingerprint, table["text"] if extra_tables else ()))
    for name, extra_table in extra_tables.items():
        rows = Splits(extra_table).train_dev
        rows = rows[~rows["text"].map(compute_fingerprint).isin(fingerprints)]
        prefixed_ids = {column: name + ":" + rows[column] for column in ("id", "pair") if column in rows}
        tables.append(rows.assign(**prefixed_ids, extra=True, source=name))
        fingerprints.update(map(compute_fingerprint, rows["text"]))
    return pd.concat(tables, ignore_index=True)


def exclude_texts(table: pd.DataFrame, texts: Iterable[str]) -> pd.DataFrame:
    """Drop the train and dev rows of `table` that have one of `texts`, and their pair partners."""
    if not (fingerprints := set(map(compute_fingerprint, texts))):
        return table
    is_excluded = _extend_to_pairs(table, table["text"].map(compute_fingerprint).isin(fingerprints))
    return table[~is_excluded | Splits(table).is_test].reset_index(drop=True)


def _extend_to_pairs(table: pd.DataFrame, mask: pd.Series[bool]) -> pd.Series[bool]:
    return mask | table["pair"].isin(table["pair"][mask].dropna()) if "pair" in table else mask


def _get_cluster_series(rows: pd.DataFrame) -> pd.Series[Any]:
    return pd.Series(compute_cluster_ids(rows), rows.index)


def _count_minority_texts(rows: pd.DataFrame) -> int:
    return min(count_rows(rows[rows["label"] == label]).distinct for label in (0, 1))


def _build_cluster_count_error(cluster_ids: pd.Series[Any], purpose: str, hint: str) -> InputError:
    return InputError(
        "Rows that share a text, pair, context or group stay in one split. That leaves "
        f"{cluster_ids.nunique():,} clusters, the largest with {cluster_ids.value_counts().max():,} of "
        f"{len(cluster_ids):,} texts, which is too few for {purpose}. {hint}"
    )


def _draw_cluster_quantiles(rows: pd.DataFrame, cluster_ids: pd.Series[Any], seed: int) -> pd.Series[float]:
    """Return for all `rows` the quantile of their cluster, stratified by the cluster's first label."""
    return cluster_ids.map(_draw_stratified_quantiles(rows["label"].groupby(cluster_ids).first(), seed))


def _draw_stratified_quantiles(labels: pd.Series[int], seed: int) -> pd.Series[float]:
    """Spread every class evenly over (0, 1) in random order, so that any interval is a stratified sample."""
    strata = labels.where(labels.map(labels.value_counts()) >= MIN_STRATUM_SIZE, -np.inf)
    draws = pd.Series(np.random.default_rng(seed).random(len(labels)), index=labels.index).groupby(strata)
    return (draws.rank() - 0.5) / draws.transform("size")
