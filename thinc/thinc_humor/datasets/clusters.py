"""Clusters of dependent rows: repeats of a text, and rows of one pair, repost, group or context."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from thinc_humor.datasets.texts import compute_fingerprint
from thinc_humor.runtime.arrays import Array

CLUSTER_COLUMNS = ("pair", "repost", "group", "context")
"""Rows with equal values in one of these columns are in one cluster. An empty cell joins no rows."""


@dataclass
class RowCounts:
    """The size of a sample, in texts or in pairs.

    Attributes
    ----------
    distinct : int
        Number of distinct texts or pairs.
    total : int
        Number including repeats, such as one row per rater.
    is_paired : bool
        Whether pairs are counted.
    is_rated : bool
        Whether the labels are ratings.
    """

    distinct: int
    total: int
    is_paired: bool
    is_rated: bool


def compute_text_ids(rows: pd.DataFrame) -> Array:
    """Return ids from 0 for `rows`, equal for texts that differ only in case, spacing or punctuation.

    Equal texts with different contexts get different ids.
    """
    keys = rows["text"].map(compute_fingerprint)
    if "context" in rows:
        keys = keys + " " + rows["context"].astype(object).fillna("").map(compute_fingerprint)
    return pd.factorize(keys)[0]


def compute_context_ids(rows: pd.DataFrame) -> Array:
    """Return ids for `rows`, equal for rows of one context. A row without a context gets a unique id."""
    return _factorize_column(rows, "context")


def compute_cluster_ids(rows: pd.DataFrame) -> Array:
    """Return ids from 0 for `rows`, equal for rows joined by repeated texts or `CLUSTER_COLUMNS`.

    A cluster stays in one split and one fold, and is the sampling unit of every interval and test.
    The seeded splits depend on the numbering of the clusters.
    """
    keys = [_factorize_column(rows, name) for name in rows.columns if name in CLUSTER_COLUMNS]
    if not keys:
        return pd.factorize(rows["text"].map(compute_fingerprint), sort=True)[0]
    return _find_components([compute_text_ids(rows), *keys])


def count_rows(rows: pd.DataFrame, is_paired: bool = False) -> RowCounts:
    """Count the texts of `rows` with and without repeats, or with `is_paired` the complete pairs."""
    text_ids = compute_text_ids(rows)
    if not is_paired:
        is_rated = rows["label"].dtype.kind == "f" and not rows["label"].isin([0, 1]).all()
        return RowCounts(len(np.unique(text_ids)), len(rows), False, is_rated)
    pairs = pd.Series(text_ids).groupby(rows["pair"].to_numpy()).agg(["min", "max", "size"]).query("size > 1")
    return RowCounts(len(pairs.drop_duplicates()), len(pairs), True, False)


def _factorize_column(rows: pd.DataFrame, name: str) -> Array:
    cells = rows[name].map(compute_fingerprint, na_action="ignore") if name == "context" else rows[name]
    codes = pd.factorize(cells.mask(cells == ""))[0]
    return np.where(codes < 0, codes.max(initial=0) + (codes < 0).cumsum(), codes)


def _find_components(keys: Sequence[Array]) -> Array:
    """Label the connected components of rows that share any of `keys`, in the order of the first key."""
    size = max(key.max(initial=0) for key in keys) + 1
    starts = np.tile(keys[0], len(keys))
    ends = np.concatenate([key + index * size for index, key in enumerate(keys)])
    edges = coo_array((np.ones(len(ends)), (starts, ends)), shape=(len(keys) * size, len(keys) * size))
    return np.unique(connected_components(edges, directed=False)[1][keys[0]], return_inverse=True)[1]
