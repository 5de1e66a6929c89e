"""Diagnostics of discovered features: typical texts, name checks, replication and confounds, without test."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from thinc_humor.datasets.clusters import compute_cluster_ids
from thinc_humor.datasets.splits import Splits
from thinc_humor.datasets.texts import get_texts_with_context
from thinc_humor.discovery.naming import NameCheck, check_name, extract_phrases, quote_phrases
from thinc_humor.discovery.selection import DiscoveredFeature, FeatureSearch, drop_repeated_texts
from thinc_humor.runtime.arrays import Array
from thinc_humor.targets.base import split_into_subtasks, subtract_partners

DISCOVERY_LEVEL = 0.01
"""The corrected p value under which a feature counts as a discovery."""
REPLICATION_SEED_COUNT = 3
MIN_REPLICATION_CORRELATION = 0.7
"""A feature is reproduced if its activations have this correlation with those of another seed's candidate."""
TYPICAL_QUANTILES = (0.02, 0.1, 0.25)
"""Quantiles of the firing train texts, from the highest value. The very highest are often outliers."""
MIN_CONFOUND_VARIANCE = 0.5
"""A feature is flagged if one covariate explains this fraction of its variance."""
MAX_PATTERN_COUNT = 3
"""Higher counts of a pattern in a text are merged into this level."""
CONFOUND_PATTERNS = {
    "punctuation": {
        "quotation marks": '["\u201c\u201d]',
        "question marks": r"\?",
        "exclamation marks": "!",
        "colons": ":",
        "commas": ",",
        "semicolons": ";",
        "dashes": "[-\u2013\u2014]",
        "brackets": r"[()\[\]{}]",
        "asterisks": r"\*",
        "ellipses": "\\.\\.\\.|\u2026",
        "the final stop": r"\.$",
        "line breaks": r"\n",
        "spaces before punctuation": r" [.,?!]",
        "rare marks": r"[|~^_=+<>\\]",
        "a capital at the start": "^[A-Z]",
        "capitals": r"\b[A-Z]{3,}\b",
    },
    "source": {
        "links": r"https?://|www\.",
        "@names": r"\B@\w",
        "hashtags": r"\B#\w",
        "emoji": "[\u2600-\u27bf\U0001f300-\U0001faff]",
        "leftovers of HTML": r"&#?\w+;|</?\w+ ?/?>",
        "a site's notes": r"(?i)^RT\b|\[(?:deleted|removed)\]|\bedit ?\d?:",
    },
}
"""Patterns by kind and by cause. The keys are values of `flag` and `flag_cause` in discovered.csv."""
CONFOUND_COLUMNS = {"source": "the dataset that a text is from", "group": "dataset.group"}


@dataclass
class Confound:
    """A surface covariate that explains a feature.

    Attributes
    ----------
    kind : {"length", "punctuation", "source"}
        The kind of covariate.
    cause : str
        The name of the covariate.
    explained_variance : float
        The adjusted R squared of the feature on the covariate.
    """

    kind: str
    cause: str
    explained_variance: float


class ConfoundDetector:
    """Tests features against the length, punctuation and source of the texts in `rows`."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._levels = {
            (kind, cause): pd.factorize(values)[0] for kind, cause, values in _compute_covariates(rows)
        }

    def find_confound(self, *encodings: Array) -> Confound | None:
        """Return the best covariate for any of a feature's `encodings`, if it explains enough variance."""
        confounds = [
            Confound(kind, cause, _compute_adjusted_r_squared(values, levels))
            for (kind, cause), levels in self._levels.items()
            for values in encodings
        ]
        strongest = max(confounds, key=lambda confound: confound.explained_variance)
        return strongest if strongest.explained_variance >= MIN_CONFOUND_VARIANCE else None


@dataclass
class FeatureProfile:
    """The diagnostics of one discovered feature.

    Attributes
    ----------
    marginal_sign : int
        The sign of its covariance with the label on train.
    firing_rate : float
        Fraction of the distinct train and dev texts on which it fires.
    typical_rows : list of int
        Indices of a few train texts on which it fires.
    nearest_series, correlation : str, float
        The series whose mean has the highest correlation with it, and that correlation.
    reproduced_seed_count : int
        Number of the `REPLICATION_SEED_COUNT` other seeds that reproduce it.
    """

    feature: DiscoveredFeature
    marginal_sign: int
    firing_rate: float
    typical_rows: list[int]
    name_check: NameCheck
    nearest_series: str
    correlation: float
    reproduced_seed_count: int
    confound: Confound | None

    @property
    def marginal_direction(self) -> str:
        """The feature's direction as a hypothesis, which is tested without other terms."""
        return "higher" if self.marginal_sign > 0 else "lower"

    @property
    def is_suppressor(self) -> bool:
        """Whether its weight, given the other terms, has the opposite sign to its marginal effect."""
        return self.marginal_sign != self.feature.selection.sign

    @property
    def is_discovery(self) -> bool:
        """Whether its corrected p value is under `DISCOVERY_LEVEL`."""
        return self.feature.selection.p < DISCOVERY_LEVEL

    def to_dict(self) -> dict[str, object]:
        """Return the feature's row of discovered.csv."""
        feature = self.feature
        return {
            "feature": feature.proxy.name,
            "name": quote_phrases(feature.name_phrases),
            "is_discovery": int(self.is_discovery),
            "p": feature.selection.p,
            "part": feature.selection.submodel_name,
            "direction": feature.proxy.direction,
            "alone": self.marginal_direction,
            "fires_on": self.firing_rate,
            "fires_from": feature.threshold,
            "name_check": self.name_check.outcome.value,
            "name_in_firing": self.name_check.firing_match_rate,
            "name_in_others": self.name_check.other_match_rate,
            "returns": self.reproduced_seed_count,
            "concept": self.nearest_series,
            "correlation": self.correlation,
            "flag": self.confound and self.confound.kind,
            "flag_cause": self.confound and self.confound.cause,
            "phrases": quote_phrases(feature.phrases),
        }


@dataclass
class DiscoveryDiagnostics:
    """The diagnostics of the features that `search` selected, computed on first use."""

    search: FeatureSearch

    @cached_property
    def profiles(self) -> list[FeatureProfile]:
        """The profile of each feature, in the order of selection."""
        features, values = self.search.discovered_features, self.search.features
        activations = (values - [feature.threshold for feature in features]).clip(min=0)
        splits = Splits(self.search.sets.dataset.table)
        rows = drop_repeated_texts(splits.train_dev)
        dev = drop_repeated_texts(splits.dev.assign(cluster_id=compute_cluster_ids(splits.dev)))
        dev_phrases = list(map(extract_phrases, get_texts_with_context(dev)))
        series_means = {
            name: np.add.reduceat(series.values, series.offsets[:-1]) / np.diff(series.offsets)
            for name, series in self.search.sets.dataset.series.series.items()
        }
        correlations = _correlate_columns(
            values[rows.index], np.column_stack([*series_means.values()])[rows.index]
        )
        seed_counts = self._count_replications(activations)
        confound_detector = ConfoundDetector(rows)
        return [
            FeatureProfile(
                feature=feature,
                marginal_sign=self._compute_marginal_sign(values[:, index], feature.selection.submodel_name),
                firing_rate=float(np.mean(activations[rows.index, index] > 0)),
                typical_rows=self._select_typical_rows(activations[:, index]),
                name_check=check_name(
                    feature.name_phrases, dev_phrases, activations[dev.index, index] > 0, dev["cluster_id"]
                ),
                nearest_series=[*series_means][correlations[index].argmax()],
                correlation=float(correlations[index].max()),
                reproduced_seed_count=int(seed_counts[index]),
                confound=confound_detector.find_confound(
                    values[rows.index, index], activations[rows.index, index]
                ),
            )
            for index, feature in enumerate(features)
        ]

    @property
    def confirmed(self) -> list[FeatureProfile]:
        """The profiles of the discoveries, which are a prefix of `profiles`."""
        return [profile for profile in self.profiles if profile.is_discovery]

    @property
    def reported_profiles(self) -> list[FeatureProfile]:
        """All profiles if any is a discovery, and else none, since the features are then noise."""
        return self.profiles if self.confirmed else []

    @property
    def table(self) -> pd.DataFrame:
        """The content of discovered.csv."""
        return pd.DataFrame([profile.to_dict() for profile in self.profiles])

    def _compute_marginal_sign(self, values: Array, submodel_name: str) -> int:
        target = self.search.sets.config.target
        subtasks = split_into_subtasks(target, Splits(self.search.sets.dataset.table).train)
        rows = subtasks.get(submodel_name, subtasks[target.subtask_names[0]])
        labels = rows["label"].to_numpy()
        return 1 if subtract_partners(target, values[rows.index], rows) @ (labels - labels.mean()) > 0 else -1

    def _select_typical_rows(self, activations: Array) -> list[int]:
        firing_rows = self.search.training_indices[activations[self.search.training_indices] > 0]
        ranked = firing_rows[np.argsort(-activations[firing_rows], kind="stable")].tolist()
        ranks = (
            max(int(quantile * len(ranked)), min_rank) for min_rank, quantile in enumerate(TYPICAL_QUANTILES)
        )
        return [ranked[rank] for rank in ranks if rank < len(ranked)]

    def _count_replications(self, activations: Array) -> Array:
        """Return for each column of `activations` the number of other seeds that have a similar candidate."""
        indices, first_seed = self.search.training_indices, self.search.sets.config.seed + 1
        counts = np.zeros(activations.shape[1], dtype=int)
        for seed in range(first_seed, first_seed + REPLICATION_SEED_COUNT):
            candidates = self.search.fit_candidates(seed)
            replicas = (candidates.transform(self.search.sets.states[indices]) - candidates.thresholds).clip(
                min=0
            )
            counts += (
                _correlate_columns(activations[indices], replicas).max(axis=1) >= MIN_REPLICATION_CORRELATION
            )
        return counts


def _correlate_columns(first: Array, second: Array) -> Array:
    """Return the correlation of each column of `first` with each of `second`, or 0 for a constant one."""
    left, right = (
        (matrix - matrix.mean(axis=0)) / matrix.std(axis=0).clip(min=1e-6) for matrix in (first, second)
    )
    return np.asarray(np.nan_to_num(left.T @ right / len(left)))


def _compute_covariates(rows: pd.DataFrame) -> Iterator[tuple[str, str, pd.Series[int] | pd.Series[str]]]:
    """Yield the kind, the name and the categorical values of each covariate of `rows`."""
    texts = rows["text"].astype(object)  # With this dtype, pandas uses Python's regular expressions.
    yield "length", "the text's length", (texts.str.len().rank(pct=True) * 19.99).astype(int)
    for kind, patterns in CONFOUND_PATTERNS.items():
        for cause, pattern in patterns.items():
            yield kind, cause, texts.str.count(pattern).clip(upper=MAX_PATTERN_COUNT)
    for column, cause in CONFOUND_COLUMNS.items():
        if column in rows:
            yield "source", cause, rows[column].fillna("")


def _compute_adjusted_r_squared(values: Array, levels: Array) -> float:
    """Return the adjusted R squared of `values` on `levels`, or 0 with fewer than two rows per level."""
    counts = np.bincount(levels)
    residuals = values - (np.bincount(levels, values) / counts)[levels]
    degrees_of_freedom = len(values) - len(counts)
    is_estimable = values.var() > 0 and degrees_of_freedom >= len(counts)
    return float(1 - residuals @ residuals / degrees_of_freedom / values.var(ddof=1)) if is_estimable else 0.0
