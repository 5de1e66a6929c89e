"""The cluster bootstrap, confidence intervals, and significance tests.

A cluster is a set of rows that are not independent, such as the repeats of a text. `cluster_ids` holds one
integer per row. Where it is optional, each row is a cluster by default.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched, chain
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

from thinc_humor.metrics.scores import Metric
from thinc_humor.runtime.arrays import Array, Arrays

DEFAULT_RESAMPLE_COUNT = 2000
SIGNIFICANCE_LEVEL = 0.05
MIN_CLUSTER_COUNT = 30
"""With fewer clusters, a confidence interval is only approximate."""
MAX_BATCH_ELEMENTS = 2_000_000
"""Resamples are scored in batches whose count matrices have about this many elements."""

type PredictionsBySeed = Mapping[int, Array]


@dataclass
class Estimate:
    """A point estimate with its 95% confidence interval.

    Attributes
    ----------
    value : float
        The point estimate.
    low, high : float
        The bounds of the interval.
    """

    value: float
    low: float
    high: float

    @classmethod
    def from_metrics(cls, metrics: Mapping[str, float], key: str) -> Self:
        """Read the estimate that is stored in `metrics` as KEY, KEY_low and KEY_high."""
        return cls(metrics[key], metrics[f"{key}_low"], metrics[f"{key}_high"])

    def metrics(self, key: str) -> dict[str, float]:
        """Return the value and bounds as a dictionary with the keys KEY, KEY_low and KEY_high."""
        return {key: self.value, f"{key}_low": self.low, f"{key}_high": self.high}


@dataclass
class Difference(Estimate):
    """An estimated difference between two scores, with a two-sided test of its being 0.

    Attributes
    ----------
    p : float
        The uncorrected p-value.
    corrected_p : float
        `p` after Holm's correction for all differences of one comparison.
    significant : bool
        Whether `corrected_p` is below `SIGNIFICANCE_LEVEL`.
    """

    p: float
    corrected_p: float
    significant: bool


class _VarianceComponent(NamedTuple):
    variance: float
    degrees_of_freedom: int


def bootstrap(
    statistic: Callable[[Array], Array],
    cluster_ids: Array,
    resample_count: int = DEFAULT_RESAMPLE_COUNT,
    multiplicities: Array | None = None,
) -> Array:
    """Evaluate `statistic` on the observed rows and on seeded resamples of their clusters.

    Parameters
    ----------
    statistic : callable
        Takes an array of shape (batch_size, row_count) of how often each row was drawn, and returns an array
        of shape (..., batch_size).
    cluster_ids : ndarray of shape (row_count,)
        The cluster of each row.
    resample_count : int
        The number of resamples.
    multiplicities : ndarray of shape (cluster_count,), optional
        The number of identical clusters that each cluster represents, in the order of the ids.

    Returns
    -------
    ndarray of shape (..., 1 + resample_count)
        The observed value, followed by its bootstrap distribution.
    """
    unique_ids, clusters = np.unique(cluster_ids, return_inverse=True)
    batch_size = MAX_BATCH_ELEMENTS // len(clusters) + 1
    draws: Iterable[Array]
    if multiplicities is None:
        multiplicities = np.ones(len(unique_ids))
        draws = _draw_clusters(len(unique_ids), resample_count, batch_size)
    else:
        draws = _draw_merged_clusters(tuple(multiplicities.tolist()), resample_count, batch_size)
    values = [statistic(counts[:, clusters].astype(float)) for counts in chain([multiplicities[None]], draws)]
    return np.concatenate(values, axis=-1)


def bootstrap_means(values: Array, cluster_ids: Array, resample_count: int = DEFAULT_RESAMPLE_COUNT) -> Array:
    """Bootstrap the means of `values`, whose shape is (variable_count, row_count), by `cluster_ids`.

    The result has the shape (variable_count, 1 + resample_count), with the observed means in column 0.
    """
    unique_ids, clusters, sizes = np.unique(cluster_ids, return_inverse=True, return_counts=True)
    sums = np.array([np.bincount(clusters, variable) for variable in values])
    return bootstrap(lambda counts: sums @ counts.T / (counts @ sizes), unique_ids, resample_count)


def compute_percentile_interval(values: Array) -> Estimate:
    """Return the observed value `values[0]` with the central 95% of its resamples `values[1:]`."""
    return Estimate(float(values[0]), *np.nanquantile(values[1:], [0.025, 0.975]).tolist())


def bootstrap_metric(
    metric: Metric,
    labels: Array,
    predictions: Array,
    reference_predictions: Array | None = None,
    cluster_ids: Array | None = None,
    resample_count: int = DEFAULT_RESAMPLE_COUNT,
) -> Estimate:
    """Score `predictions` by `metric`, with a percentile bootstrap interval.

    With `reference_predictions`, the result is the paired difference from their score. Clusters with equal
    labels and predictions are merged before resampling, which is fast for discrete decisions.
    """
    is_difference = reference_predictions is not None
    models = [predictions] if reference_predictions is None else [predictions, reference_predictions]
    cluster_ids = np.arange(len(labels)) if cluster_ids is None else cluster_ids
    rows, merged_ids, multiplicities = _merge_equal_clusters(np.column_stack([labels, *models]), cluster_ids)

    def compute_scores(counts: Array) -> Array:
        scores, *reference = (metric.compute_resampled(counts, rows[:, 0], model) for model in rows.T[1:])
        return np.asarray(scores - sum(reference))

    raw = compute_percentile_interval(bootstrap(compute_scores, merged_ids, resample_count, multiplicities))
    cluster_count = int(multiplicities.sum())
    if cluster_count == 1:  # One cluster gives no estimate of the variance.
        low, high = metric.bounds
        return Estimate(raw.value, *((low - high, high - low) if is_difference else (low, high)))
    # With few clusters, the percentile interval is too narrow. Widen it to that of Student's t.
    tail = SIGNIFICANCE_LEVEL / 2
    factor = stats.t.isf(tail, cluster_count - 1) / stats.norm.isf(tail) * _get_bias_correction(cluster_count)
    bounds = raw.value + factor * (np.array([raw.low, raw.high]) - raw.value)
    return Estimate(raw.value, *(bounds if is_difference else bounds.clip(*metric.bounds)).tolist())


def compare_configurations(
    metric: Metric,
    labels: Array,
    configurations: Sequence[PredictionsBySeed],
    cluster_ids: Array | None = None,
    resample_count: int = DEFAULT_RESAMPLE_COUNT,
) -> tuple[list[Estimate], list[Difference]]:
    """Score `configurations` on the same `labels`, and test each against the first.

    An estimate varies with the texts, which a paired bootstrap measures, and with the seeds. The two
    variances are added, with Welch-Satterthwaite degrees of freedom to allow for few seeds.

    Returns
    -------
    estimates : list of Estimate
        The mean of `metric` over each configuration's seeds.
    differences : list of Difference
        Each later configuration's mean minus that of the first.
    """
    cluster_ids = np.arange(len(labels)) if cluster_ids is None else cluster_ids
    cluster_count = len(np.unique(cluster_ids))
    runs = [by_seed[seed] for by_seed in configurations for seed in sorted(by_seed)]

    def compute_scores(counts: Array) -> Array:
        with np.errstate(invalid="ignore"):  # A resample can lack a class.
            return np.array([metric.compute_resampled(counts, labels, predictions) for predictions in runs])

    def estimate_text_variance(scores: Array) -> _VarianceComponent:
        variance = np.nanvar(scores[1:]) * _get_bias_correction(cluster_count) ** 2
        return _VarianceComponent(float(variance), cluster_count - 1)

    run_scores = bootstrap(compute_scores, cluster_ids, resample_count)
    score_matrices = np.split(run_scores, np.cumsum([*map(len, configurations)])[:-1])
    first_seed_scores, first_means = score_matrices[0][:, 0], score_matrices[0].mean(axis=0)
    estimates, tests = [], []
    for by_seed, scores in zip(configurations, score_matrices, strict=True):
        seed_scores, means = scores[:, 0], scores.mean(axis=0)
        seed_variances = _estimate_seed_variance(seed_scores)
        value, margin, _ = _run_t_test(means[0], [estimate_text_variance(means), *seed_variances])
        estimates.append(Estimate(value, *np.clip([value - margin, value + margin], *metric.bounds).tolist()))
        if by_seed.keys() == configurations[0].keys():
            seed_variances = _estimate_seed_variance(seed_scores - first_seed_scores)
        else:
            seed_variances = _estimate_seed_variance(seed_scores, fallback_scores=first_seed_scores)
            seed_variances += _estimate_seed_variance(first_seed_scores, fallback_scores=seed_scores)
        gaps = means - first_means
        tests.append(_run_t_test(gaps[0], [estimate_text_variance(gaps), *seed_variances]))
    corrected_p_values = adjust_holm([p for _, _, p in tests[1:]])
    return estimates, [
        Difference(value, value - margin, value + margin, p, corrected_p, corrected_p < SIGNIFICANCE_LEVEL)
        for (value, margin, p), corrected_p in zip(tests[1:], corrected_p_values, strict=True)
    ]


def estimate_metric(
    metric: Metric,
    labels: Array,
    predictions: Array,
    cluster_ids: Array | None = None,
    resample_count: int = DEFAULT_RESAMPLE_COUNT,
) -> Estimate:
    """Score `predictions` by `metric`, with the t interval of `compare_configurations`."""
    [estimate], _ = compare_configurations(metric, labels, [{0: predictions}], cluster_ids, resample_count)
    return estimate


def compare_models(
    metric: Metric,
    labels: Array,
    predictions: Arrays,
    cluster_ids: Array,
    resample_count: int = DEFAULT_RESAMPLE_COUNT,
) -> tuple[dict[str, Estimate], dict[str, Difference]]:
    """Run `compare_configurations` on one array of `predictions` per model, and key the results by model."""
    configurations = [{0: values} for values in predictions.values()]
    estimates, differences = compare_configurations(
        metric, labels, configurations, cluster_ids, resample_count
    )
    names = list(predictions)
    return dict(zip(names, estimates, strict=True)), dict(zip(names[1:], differences, strict=True))


def compute_wilson_interval(outcomes: Array, cluster_ids: Array | None = None) -> Estimate:
    """Return the mean of `outcomes`, which lie in [0, 1], with Wilson's interval.

    With `cluster_ids`, the sample size is divided by the design effect, as Korn and Graubard propose.
    """
    mean = float(outcomes.mean())
    sample_size = float(len(outcomes))
    if cluster_ids is not None:
        variance = np.square(np.bincount(cluster_ids, outcomes - mean)).sum() / len(outcomes) ** 2
        cluster_count = len(np.unique(cluster_ids))
        sample_size = min(mean * (1 - mean) / variance, sample_size) if variance > 1e-12 else cluster_count
    test = stats.binomtest(round(mean * round(sample_size)), round(sample_size))
    low, high = test.proportion_ci(1 - SIGNIFICANCE_LEVEL, "wilson")
    return Estimate(mean, float(low), float(high))


def compute_agreement_p_value(agreements: Array, cluster_ids: Array) -> float:
    """Return the one-sided p-value of a cluster-robust score test that `agreements` have a mean of 0."""
    cluster_sums = np.bincount(cluster_ids, agreements)
    standard_error = float(np.linalg.norm(cluster_sums))
    return float(stats.norm.sf(cluster_sums.sum() / standard_error)) if standard_error > 1e-9 else 1.0


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's step-down correction to `p_values`, keeping their order.

    statsmodels' `multipletests` gives the same values, but runs a full garbage collection in every call.
    That takes 0.07 s or more, and a run corrects several families of tests per theory.
    """
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in adjusted[np.argsort(order)]]


def _draw_clusters(cluster_count: int, resample_count: int, batch_size: int) -> Iterator[Array]:
    """Yield batches of how often each cluster is drawn in each resample."""
    rng = np.random.default_rng(0)
    for batch in batched(range(resample_count), batch_size, strict=False):
        draws = rng.integers(cluster_count, size=(len(batch), cluster_count))
        yield np.array([np.bincount(draw, minlength=cluster_count) for draw in draws])


@lru_cache(maxsize=2)
def _draw_merged_clusters(
    multiplicities: tuple[int, ...], resample_count: int, batch_size: int
) -> list[Array]:
    """Return batches of how often each merged cluster is drawn. With ratings, all models reuse the draws."""
    rng = np.random.default_rng(0)
    total = sum(multiplicities)
    probabilities = np.array(multiplicities) / total
    dtype = np.min_scalar_type(min(total, 200 * max(multiplicities)))
    batches = batched(range(resample_count), batch_size, strict=False)
    return [rng.multinomial(total, probabilities, len(batch)).astype(dtype) for batch in batches]


def _merge_equal_clusters(rows: Array, cluster_ids: Array) -> tuple[Array, Array, Array]:
    """Return the `rows` of the distinct clusters, their new cluster ids, and each cluster's multiplicity."""
    distinct_rows, row_codes = np.unique(rows, axis=0, return_inverse=True)
    _, clusters, sizes = np.unique(cluster_ids, return_inverse=True, return_counts=True)
    members = np.full((len(sizes), sizes.max()), -1)
    members[clusters, pd.Series(clusters).groupby(clusters).cumcount()] = row_codes
    distinct_members, multiplicities = np.unique(members, axis=0, return_counts=True)
    merged_ids, member_indices = np.nonzero(distinct_members >= 0)
    return distinct_rows[distinct_members[merged_ids, member_indices]], merged_ids, multiplicities


def _get_bias_correction(cluster_count: int) -> float:
    """Return the factor that corrects the bias of a bootstrap standard error, as in the HC3 estimator."""
    return cluster_count / max(cluster_count - 1, 1)


def _estimate_seed_variance(scores: Array, fallback_scores: Array | None = None) -> list[_VarianceComponent]:
    """Estimate the variance of the mean of `scores`. A single score gets that of `fallback_scores`."""
    sample = scores if len(scores) > 1 or fallback_scores is None else fallback_scores
    return [_VarianceComponent(sample.var(ddof=1) / len(scores), len(sample) - 1)] if len(sample) > 1 else []


def _run_t_test(value: float, components: list[_VarianceComponent]) -> tuple[float, float, float]:
    """Return `value`, the half-width of its 95% interval, and the two-sided p-value of its being 0."""
    total_variance = sum(component.variance for component in components)
    if not total_variance > 0:
        return float(value), 0.0, float(value == 0)
    # With the estimated variances, two seeds that agree by chance give up to 13% false positives. With
    # their upper 80% confidence bounds, no mix of variances gives more than 5%.
    variances, degrees = np.array(components).T
    upper_bounds = variances * degrees / stats.chi2.ppf(0.2, degrees)
    degrees_of_freedom = upper_bounds.sum() ** 2 / (upper_bounds**2 / degrees).sum()
    standard_error = total_variance**0.5
    margin = standard_error * stats.t.isf(SIGNIFICANCE_LEVEL / 2, degrees_of_freedom)
    p = 2 * stats.t.sf(abs(value) / standard_error, degrees_of_freedom)
    return float(value), float(margin), float(p)
