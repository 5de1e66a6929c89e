"""Tests of each theory's unfitted score against control series and shuffled labels, on train and dev."""

import json
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cache, cached_property, partial
from importlib.metadata import version
from itertools import batched, islice
from typing import Any, Self, override

import numpy as np
import pandas as pd

from thinc_humor.datasets.clusters import count_rows
from thinc_humor.datasets.splits import Splits
from thinc_humor.detector.features import FeatureDataset
from thinc_humor.evidence.attribution import CrossFitting, Gains, compute_gains, estimate_shares
from thinc_humor.evidence.config import EvidenceConfig
from thinc_humor.evidence.scores import build_auroc_estimator
from thinc_humor.evidence.verdicts import (
    MIN_TEXTS_PER_CLASS,
    NullDistribution,
    SampleSummary,
    SkipReason,
    TheoryResult,
    TheoryResults,
    Verdict,
    correct_results,
)
from thinc_humor.metrics.ranking import AurocEstimator
from thinc_humor.metrics.significance import Estimate
from thinc_humor.proxies.calculators import Calculator, SeriesByLength
from thinc_humor.proxies.proxy import MIN_PARALLEL_VALUES, Proxy
from thinc_humor.runtime.arrays import Array, Arrays, Ragged, pack_text, unpack_text
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.parallel import run_in_processes
from thinc_humor.targets.base import Target, split_into_subtasks
from thinc_humor.tools.series import ControlPool, SeriesBatch

CACHE_VERSION = 1
"""Increment this if the tests, the AUROC estimator, the calculators or the control pools change a result."""
MAX_UNVECTORIZED_SERIES = 32
"""tsfresh's calculators take one text at a time, so they are applied to only this many series of a pool."""
SERIES_PER_BATCH = 8
AUROC_TOLERANCE = 1e-6
"""A random theory can equal the real one, and then ties with it despite rounding errors."""

type Theories = Mapping[str, Sequence[Proxy]]


def standardize_proxies(proxies: Sequence[Proxy], features: Array) -> Array:
    """Standardize the columns of `features`, sign them as `proxies` predict, and return them as rows.

    The mean of the rows of a claim's proxies is its unfitted score.
    """
    return _standardize_rows((features * [proxy.sign for proxy in proxies]).T)


@dataclass(eq=False)
class RealSeriesPool(ControlPool):
    """A pool of the run's real series, from which the random theories of `TheoryResult.rank` are built."""

    series: list[Ragged]

    kind = "real_series"

    @override
    def generate_series(self, rows: Array) -> Iterator[Ragged]:
        return iter(self.series)


@dataclass
class NullSeriesSampler:
    """Samples the unfitted scores of a claim whose series are replaced by random series from pools.

    Attributes
    ----------
    pools : mapping of str to ControlPool
        For each series name, the pool from which its replacement is drawn.
    text_count : int
        Number of texts in each series.
    reference_rows : ndarray
        Indices of the train and dev texts, to whose word frequencies control lists are matched.
    draw_count : int
        Number of draws for a claim, before duplicates are removed.
    max_series_count : int, optional
        Only so many series of each pool are used.
    directions : sequence of int
        Each replacement is multiplied by a random one of these.
    """

    pools: Mapping[str, ControlPool]
    text_count: int
    reference_rows: Array
    draw_count: int
    max_series_count: int | None = None
    directions: Sequence[int] = (1,)

    def __post_init__(self) -> None:
        self._features: dict[tuple[ControlPool, str], Array] = {}
        self._batches: dict[ControlPool, dict[tuple[bool, bool], list[SeriesByLength]]] = {}
        self._independent_counts: dict[tuple[ControlPool, int], int] = {}

    @classmethod
    def from_real_series(cls, batch: SeriesBatch, reference_rows: Array, draw_count: int) -> Self:
        """Return a sampler that replaces each series by any series of `batch`, in either direction."""
        names = np.random.default_rng(0).permutation(sorted(batch.series))
        pool = RealSeriesPool([batch.series[name] for name in names])
        pools = dict.fromkeys(batch.series, pool)
        return cls(pools, len(pool.series[0]), reference_rows, draw_count, directions=(1, -1))

    def count_independent(self, proxies: Sequence[Proxy]) -> int:
        """Return the smallest number of independent replacements that a series of `proxies` has."""
        sizes = self._count_series(proxies).items()
        for pool, size in sizes - self._independent_counts.keys():
            self._independent_counts[pool, size] = pool.count_independent(size, self.reference_rows)
        return min(self._independent_counts[key] for key in sizes)

    def sample_scores(self, proxies: Sequence[Proxy], row_indices: Array) -> Array:
        """Return the unfitted scores of the texts at `row_indices`, with one row for each distinct draw."""
        sizes = self._count_series(proxies)
        keys = [(self.pools[proxy.series], compute_digest(proxy.calculator.to_dict())) for proxy in proxies]
        features = {key: self._features[key][: sizes[key[0]], row_indices] for key in keys}
        weights = {key: np.zeros((self.draw_count, len(features[key])), np.float32) for key in features}
        use_counts = {pool: np.zeros((self.draw_count, size)) for pool, size in sizes.items()}
        signs_by_series = defaultdict(list)
        for key, proxy in zip(keys, proxies, strict=True):
            signs_by_series[proxy.series].append((key, proxy.sign))
        generator = np.random.default_rng(0)
        for series, signs in signs_by_series.items():
            use_count = use_counts[self.pools[series]]
            # A calculator on log-odds has no values for a series that is not a probability.
            is_unusable = np.any([np.isnan(features[key]).mean(axis=1) > 0.5 for key, _ in signs], axis=0)
            priorities = generator.random(use_count.shape) + use_count + len(proxies) * is_unusable
            selected = np.arange(self.draw_count), priorities.argmin(axis=1)
            use_count[selected] += 1
            directions = generator.choice(self.directions, self.draw_count)
            for key, sign in signs:
                weights[key][selected] += sign * directions
        draws = np.array(list({row.tobytes(): row for row in np.hstack([*weights.values()])}.values()))
        return np.asarray(draws @ _standardize_rows(np.vstack([*features.values()])))

    def _count_series(self, proxies: Sequence[Proxy]) -> dict[ControlPool, int]:
        """Return, for each pool of `proxies`, how many of its series have all the features that they need."""
        sizes: dict[ControlPool, int] = {}
        for proxy in proxies:
            pool = self.pools[proxy.series]
            size = len(self._compute_features(pool, proxy.calculator))
            sizes[pool] = min(size, sizes.get(pool, size))
        return sizes

    def _compute_features(self, pool: ControlPool, calculator: Calculator) -> Array:
        """Return the calculator's values, with a row for each series of `pool` and a column for each text."""
        if (key := (pool, compute_digest(calculator.to_dict()))) not in self._features:
            # Each word list has a separate pool, so only the latest pool's series are kept in memory.
            batches_by_selection = self._batches.get(pool, {})
            self._batches = {pool: batches_by_selection}
            if (selection := calculator.token_selection) not in batches_by_selection:
                series = islice(pool.generate_series(self.reference_rows), self.max_series_count)
                batches_by_selection[selection] = _batch_series(series, selection)
            batches = batches_by_selection[selection]
            if not calculator.is_vectorized:
                batches = batches[: MAX_UNVECTORIZED_SERIES // SERIES_PER_BATCH]
            parallel = (
                not calculator.is_vectorized
                and sum(batch.series_count for batch in batches) >= MIN_PARALLEL_VALUES
            )
            values = run_in_processes((partial(calculator.apply, batch) for batch in batches), parallel)
            self._features[key] = np.concatenate(list(values), dtype=np.float32).reshape(-1, self.text_count)
        return self._features[key]


@dataclass
class ClaimTester:
    """Tests claims on the texts at `row_indices`, whose labels `estimator` holds."""

    row_indices: Array
    estimator: AurocEstimator
    control_sampler: NullSeriesSampler

    def __post_init__(self) -> None:
        self._control_fits: dict[Hashable, tuple[float, float, int]] = {}

    def test_claims(
        self, proxies: Sequence[Proxy], features: Array, get_claim_name: Callable[[Proxy], str]
    ) -> dict[str, Verdict]:
        """Group `proxies` by `get_claim_name`, and return each group's uncorrected verdict.

        `features` has a row for every text of the dataset, and a column for each of `proxies`.
        """
        indices_by_claim = defaultdict(list)
        for index, proxy in enumerate(proxies):
            indices_by_claim[get_claim_name(proxy)].append(index)
        standardized = standardize_proxies(proxies, features[self.row_indices])
        return {
            name: self._test_claim([proxies[index] for index in indices], standardized[indices].mean(axis=0))
            for name, indices in indices_by_claim.items()
        }

    def _test_claim(self, proxies: Sequence[Proxy], scores: Array) -> Verdict:
        auroc, shuffled_standard_error = self.estimator.estimate_auroc(scores)
        if self.estimator.minority_count < MIN_TEXTS_PER_CLASS:
            return Verdict(auroc=auroc, skip_reason=SkipReason.TOO_FEW_TEXTS)
        if shuffled_standard_error < 1e-9:
            return Verdict(auroc=auroc, skip_reason=SkipReason.CONSTANT_SCORE)
        if any(proxy.series not in self.control_sampler.pools for proxy in proxies):
            return Verdict(auroc=auroc, skip_reason=SkipReason.NO_CONTROLS)
        null = NullDistribution(*self._fit_control_distribution(proxies), shuffled_standard_error)
        return Verdict(auroc=auroc, p=null.compute_p_value(auroc.value), null=null)

    def _fit_control_distribution(self, proxies: Sequence[Proxy]) -> tuple[float, float, int]:
        """Return the mean, scale and degrees of freedom of the AUROC of one further draw of controls.

        Claims with the same structure and the same pools share the result.
        """
        sampler = self.control_sampler
        names = [proxy.series for proxy in proxies]
        structure = [[names.index(proxy.series), proxy.calculator.to_dict(), proxy.sign] for proxy in proxies]
        key = (compute_digest(structure), *(sampler.pools[name] for name in names))
        if key not in self._control_fits:
            aurocs = list(map(self.estimator.compute_auroc, sampler.sample_scores(proxies, self.row_indices)))
            independent_count = sampler.count_independent(proxies)
            scale = float(np.std(aurocs)) * math.sqrt(1 + 2 / independent_count)
            self._control_fits[key] = float(np.mean(aurocs)), max(scale, 1e-9), max(independent_count - 1, 1)
        return self._control_fits[key]


@dataclass
class TheoryTester:
    """Tests theories on subsets of `dataset`. `reference_rows` are the indices of its train and dev texts."""

    dataset: FeatureDataset
    reference_rows: Array
    cache: Cache
    config: EvidenceConfig = field(default_factory=EvidenceConfig)

    def test_theories(
        self, theories: Theories, row_indices: Array, estimator: AurocEstimator
    ) -> dict[str, TheoryResult]:
        """Test `theories` on the texts at `row_indices`, whose labels `estimator` holds.

        The results are uncorrected, so they are independent of the other theories, and are cached one by one.
        """
        features = self.dataset.features
        counts = self.config.null_draw_count, self.config.max_control_count
        sample = self.dataset.series.digest, self.reference_rows, row_indices, estimator
        sample_key = compute_digest("theory_tests", _get_versions(), counts, sample)
        keys = [
            compute_digest(sample_key, [proxy.identity() for proxy in proxies], features[name])
            for name, proxies in theories.items()
        ]

        def compute_entries(names: list[str]) -> list[dict[int, Arrays]]:
            tester = ClaimTester(row_indices, estimator, self.control_sampler)
            results = (self._test_theory(tester, theories[name], features[name]) for name in names)
            return [dict(enumerate(map(_serialize_result, results)))]

        entries = self.cache.fetch_many(keys, list(theories), compute_entries)
        return dict(zip(theories, map(_deserialize_result, entries), strict=True))

    @cached_property
    def control_sampler(self) -> NullSeriesSampler:
        """The sampler of the tools' control series."""
        counts = self.config.null_draw_count, self.config.max_control_count
        return NullSeriesSampler(
            self.dataset.series.controls, len(self.dataset.table), self.reference_rows, *counts
        )

    @cached_property
    def _real_series_sampler(self) -> NullSeriesSampler:
        return NullSeriesSampler.from_real_series(
            self.dataset.series, self.reference_rows, self.config.null_draw_count
        )

    def _test_theory(self, tester: ClaimTester, proxies: Sequence[Proxy], features: Array) -> TheoryResult:
        [verdict] = tester.test_claims(proxies, features, lambda _: "").values()
        random_scores = self._real_series_sampler.sample_scores(proxies, tester.row_indices)
        random_aurocs = np.array(list(map(tester.estimator.compute_auroc, random_scores)))
        return TheoryResult(
            verdict=verdict,
            rank=float(np.mean(random_aurocs >= verdict.auroc.value - AUROC_TOLERANCE)),
            hypotheses=tester.test_claims(proxies, features, lambda proxy: proxy.hypothesis),
            proxies=tester.test_claims(proxies, features, lambda proxy: proxy.name),
        )


@dataclass
class Sample:
    """The labeled `rows` of one subtask in one subgroup, or in the whole dataset."""

    rows: pd.DataFrame

    @cached_property
    def estimator(self) -> AurocEstimator:
        """The AUROC estimator of `rows`."""
        return build_auroc_estimator(self.rows)

    def build_summary(self, is_class: bool) -> SampleSummary:
        """Count the compared texts. `is_class` says whether the subtask is one class against the rest."""
        estimator = self.estimator
        compared_indices = np.append(estimator.positive_indices, estimator.negative_indices)
        return SampleSummary(
            counts=count_rows(self.rows, estimator.is_paired),
            text_count=len(np.unique(estimator.text_ids[compared_indices])),
            positive_text_count=len(np.unique(estimator.text_ids[estimator.positive_indices])),
            row_count=len(compared_indices),
            minority_count=estimator.minority_count,
            is_paired=estimator.is_paired,
            is_stratified=estimator.is_stratified,
            is_class=is_class,
        )


@dataclass
class TheoryEvaluator:
    """Computes corrected verdicts and shares on the train and dev rows of `dataset`, without extra rows.

    Attributes
    ----------
    logits : mapping, optional
        By subtask and by theory, the logits of every row, from a separate EBM that was fitted on train.
        Without them, no shares are computed.
    """

    target: Target
    theories: Theories
    dataset: FeatureDataset
    cache: Cache
    config: EvidenceConfig
    logits: Mapping[str, Arrays] | None = None

    def __post_init__(self) -> None:
        self._rows = Splits(self.dataset.table).train_dev.query("not extra")
        self._tester = TheoryTester(self.dataset, self._rows.index.to_numpy(), self.cache, self.config)

    def evaluate_all_rows(self) -> TheoryResults:
        """Evaluate the theories on the whole dataset."""
        return self._evaluate_subsets({"": self._split_into_samples(self._rows)})[""]

    def evaluate_subgroups(self) -> dict[str, TheoryResults]:
        """Evaluate each value of `dataset.by` that has an AUROC, with one correction over all values."""
        rows = self._rows
        subgroups = rows[rows["by"] != ""].groupby("by") if "by" in rows else ()
        subsets = {str(value): self._build_subgroup_samples(members) for value, members in subgroups}
        return self._evaluate_subsets({value: samples for value, samples in subsets.items() if samples})

    def _split_into_samples(self, rows: pd.DataFrame) -> dict[str, Sample]:
        tables = split_into_subtasks(self.target, rows)
        return {subtask: Sample(table) for subtask, table in tables.items() if table["label"].nunique() > 1}

    def _build_subgroup_samples(self, members: pd.DataFrame) -> dict[str, Sample]:
        """Return the sample of each subtask that has at least two texts in each class.

        A subgroup of one class is compared with the other classes of the whole dataset, for its class only.
        """
        if members["label"].nunique() > 1 or self.target.is_regression:
            samples = self._split_into_samples(members)
        else:
            other_rows = self._rows[self._rows["label"] != members["label"].iloc[0]]
            samples = self._split_into_samples(pd.concat([members, other_rows]))
            if self.target.is_multiclass:
                samples = {
                    name: sample for name, sample in samples.items() if sample.rows["label"].iloc[0] == 1
                }
        return {subtask: sample for subtask, sample in samples.items() if sample.estimator.minority_count > 1}

    def _evaluate_subsets(self, subsets: Mapping[str, Mapping[str, Sample]]) -> dict[str, TheoryResults]:
        """Evaluate `subsets`, each of which has a sample per subtask, as one family of tests."""
        corrected = correct_results(
            {
                (name, subtask): self._tester.test_theories(
                    self.theories, sample.rows.index.to_numpy(), sample.estimator
                )
                for name, samples in subsets.items()
                for subtask, sample in samples.items()
            }
        )
        is_multiclass = self.target.is_multiclass
        results = {}
        for name, samples in subsets.items():
            subtask_results = {}
            pooled_gains = []
            for subtask, sample in samples.items():
                gains = self._compute_gains(subtask, sample)
                pooled_gains += gains
                without_shares = TheoryResults(corrected[name, subtask], sample.build_summary(is_multiclass))
                subtask_results[subtask] = self._add_shares(without_shares, gains)
            if is_multiclass:
                results[name] = self._add_shares(TheoryResults.from_classes(subtask_results), pooled_gains)
            else:
                [results[name]] = subtask_results.values()
        return results

    def _compute_gains(self, subtask: str, sample: Sample) -> list[Gains]:
        """Return the gains on the dev rows of `sample`, or an empty list if they cannot be estimated."""
        dev = Splits(sample.rows).dev
        if not self.logits or not (cross_fitting := CrossFitting.from_rows(self.target.subtask_target, dev)):
            return []
        logits = {theory: values[dev.index] for theory, values in self.logits[subtask].items()}
        return [compute_gains(cross_fitting, logits, self.config.permutation_count)]

    def _add_shares(self, results: TheoryResults, gains: Sequence[Gains]) -> TheoryResults:
        if not gains:
            return results
        gain, shares = estimate_shares(gains, self.config.resample_count)
        theories = {name: replace(result, **vars(shares[name])) for name, result in results.theories.items()}
        return replace(results, theories=theories, gain=gain)


def _standardize_rows(features: Array) -> Array:
    """Scale each row of `features` to mean 0 and standard deviation 1, and replace missing values by 0."""
    with warnings.catch_warnings(action="ignore"):  # A row can be constant, or entirely missing.
        centered = features - np.nanmean(features, axis=1, keepdims=True)
        centered /= np.sqrt(np.nanmean(centered**2, axis=1, keepdims=True))
    return np.asarray(np.nan_to_num(centered, copy=False, posinf=0, neginf=0))


def _batch_series(pool_series: Iterable[Ragged], token_selection: tuple[bool, bool]) -> list[SeriesByLength]:
    """Concatenate the texts of `SERIES_PER_BATCH` of `pool_series` at a time, as a calculator's input."""
    selected = (series.select_tokens(*token_selection) for series in pool_series)
    batches = []
    for batch in batched(selected, SERIES_PER_BATCH, strict=False):
        values = np.concatenate([series.values for series in batch])
        offsets = np.concatenate([[0], *(np.diff(series.offsets) for series in batch)]).cumsum()
        batches.append(SeriesByLength.from_ragged(Ragged(values, offsets)))
    return batches


@cache
def _get_versions() -> tuple[int, str, str]:
    return CACHE_VERSION, version("scipy"), version("tsfresh")


def _serialize_result(result: TheoryResult) -> Arrays:
    """Return the cache entry of an uncorrected `result`."""

    def encode_verdict(verdict: Verdict) -> list[object]:
        return [
            astuple(verdict.auroc),
            verdict.p,
            verdict.skip_reason,
            verdict.null and astuple(verdict.null),
        ]

    fields = [result.verdict, result.rank, result.hypotheses, result.proxies]
    return {"json": pack_text(json.dumps(fields, default=encode_verdict))}


def _deserialize_result(entry: Arrays) -> TheoryResult:
    def decode_verdict(fields: list[Any]) -> Verdict:
        auroc, p, reason, null = fields
        return Verdict(
            auroc=Estimate(*auroc),
            p=p,
            skip_reason=reason and SkipReason(reason),
            null=null and NullDistribution(*null),
        )

    verdict, rank, *levels = json.loads(unpack_text(entry["json"]))
    hypotheses, proxies = ({name: decode_verdict(level[name]) for name in level} for level in levels)
    return TheoryResult(decode_verdict(verdict), rank, hypotheses, proxies)
