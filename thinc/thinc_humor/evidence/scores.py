"""Scores of prediction tables: each model within a run, and runs against a baseline run."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from thinc_humor.datasets.clusters import (
    compute_cluster_ids,
    compute_context_ids,
    compute_text_ids,
    count_rows,
)
from thinc_humor.evidence.verdicts import TheoryResult
from thinc_humor.metrics.ranking import AurocEstimator
from thinc_humor.metrics.significance import (
    DEFAULT_RESAMPLE_COUNT,
    Difference,
    Estimate,
    bootstrap_metric,
    compare_configurations,
    compute_agreement_p_value,
)
from thinc_humor.runtime.arrays import Arrays
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.targets.base import Target, get_metric_input

ABLATION_PREFIXES = ("ablation.", "drop.")
"""The prefixes of the config keys that remove theories, series or proxies from a run."""


def build_auroc_estimator(rows: pd.DataFrame) -> AurocEstimator:
    """Return the AUROC estimator for the labels of `rows`, with their clusters, pairs and contexts."""
    context_ids = compute_context_ids(rows) if "context" in rows else None
    return AurocEstimator.from_rows(rows, compute_cluster_ids(rows), compute_text_ids(rows), context_ids)


def add_predictions(
    target: Target, rows: pd.DataFrame, predictions: Arrays, thresholds: Mapping[str, float]
) -> pd.DataFrame:
    """Return `rows` with columns for each model's `predictions` and for its decisions at `thresholds`."""
    columns = {}
    for model, values in predictions.items():
        columns.update(target.build_columns(rows, model, values, thresholds[model]))
    return pd.concat([rows, pd.DataFrame(columns, rows.index)], axis=1)


def score_predictions(
    target: Target,
    prefix: str,
    rows: pd.DataFrame,
    models: Iterable[str],
    resample_count: int = DEFAULT_RESAMPLE_COUNT,
) -> dict[str, float]:
    """Score `models` on `rows`, a table from `add_predictions`, as metrics named `prefix`/MODEL/METRIC.

    The primary metric has an interval, and so has METRIC_behind, the lead of the ensemble over the model.
    """
    labels = rows["label"].to_numpy()
    primary_name = target.primary_metric
    primary = target.metrics[primary_name]
    ensemble_values = get_metric_input(target, rows, "ensemble", primary_name)
    cluster_ids = compute_cluster_ids(rows)
    needs_pair_accuracy = "pair" in rows and "pair_accuracy" not in target.metrics
    estimator = build_auroc_estimator(rows) if needs_pair_accuracy else None
    metrics: dict[str, float] = {}
    for model in models:
        values = get_metric_input(target, rows, model, primary_name)
        estimate = bootstrap_metric(primary, labels, values, None, cluster_ids, resample_count=resample_count)
        scores = estimate.metrics(primary_name)
        for name, metric in target.metrics.items():
            scores[name] = metric(labels, get_metric_input(target, rows, model, name))
        agreements = target.compute_agreements(rows, model)
        scores[target.chance_metric] = compute_agreement_p_value(agreements, cluster_ids)
        if estimator and estimator.is_paired and estimator.minority_count:
            scores |= estimator.estimate_auroc(rows[model].to_numpy())[0].metrics("pair_accuracy")
        if model != "ensemble":
            operands = (values, ensemble_values) if primary.lower_is_better else (ensemble_values, values)
            lead = bootstrap_metric(primary, labels, *operands, cluster_ids, resample_count=resample_count)
            scores |= lead.metrics(f"{primary_name}_behind")
        metrics |= {f"{prefix}/{model}/{name}": value for name, value in scores.items()}
    return metrics


def build_score_table(metrics: Mapping[str, float]) -> pd.DataFrame:
    """Return one row for each split and model among a run's `metrics`."""
    rows: dict[tuple[str, str], dict[str, object]] = {}
    for key, value in metrics.items():
        if match := re.fullmatch(r"(dev|test|cv)/([^/]+)/(\w+)", key):
            split, model, name = match.groups()
            rows.setdefault((split, model), {"split": split, "model": model})[name] = value
    return pd.DataFrame(list(rows.values()))


@dataclass
class RunRecord:
    """The stored results of a finished run, as far as a comparison needs them.

    Attributes
    ----------
    name : str
        The run's name, without its seed.
    identity : dict of str to str
        Digests that are equal for all seeds of one configuration.
    settings, choices : dict
        The run's flattened settings, and its option of each config group.
    predictions : DataFrame
        Sorted by text, so that a comparison does not depend on the order of a dataset's rows.
    """

    run_id: str
    name: str
    seed: int
    identity: dict[str, str]
    settings: dict[str, Any]
    choices: dict[str, str]
    weights: dict[str, float]
    theories: dict[str, TheoryResult]
    target: Target
    predictions: pd.DataFrame

    @property
    def is_ablated(self) -> bool:
        """Whether the run omits any theory, series or proxy."""
        return any(value for key, value in self.settings.items() if key.startswith(ABLATION_PREFIXES))

    def get_rows(self, split: str) -> pd.DataFrame:
        """Return the predictions for `split`, which is "dev", "test" or "cv"."""
        return self.predictions[self.predictions["split"] == split]


@dataclass
class MetricResult:
    """One configuration's score in the metric named `title`, and its difference from the baseline's."""

    title: str
    score: Estimate
    difference: Difference | None


@dataclass
class ComparedRun:
    """One configuration in a comparison, with its seeds pooled.

    Attributes
    ----------
    difference : Difference, optional
        `score` minus the baseline's score. None for the baseline itself.
    secondary_metrics : dict of str to MetricResult
        Score and difference in each of the target's secondary metrics.
    theories : dict of str to TheoryResult
        The results at the first seed. Empty for a run of the first release.
    settings, choices : dict
        The settings and config group options that differ from the baseline's.
    changes : list of str
        The parts of the identity that differ. They also reveal an edited file or another release.
    """

    name: str
    run_ids: list[str]
    seeds: list[int]
    score: Estimate
    difference: Difference | None
    secondary_metrics: dict[str, MetricResult]
    theories: dict[str, TheoryResult]
    weights: dict[str, float]
    settings: dict[str, Any]
    choices: dict[str, str]
    changes: list[str]

    def to_metrics(self, key: str, metric: str) -> dict[str, float]:
        """Return the scores and differences as metrics below `key`. `metric` is the name of `score`."""
        metrics = self.score.metrics(f"{key}/{metric}")
        if self.difference:
            metrics |= self.difference.metrics(f"{key}/difference")
            metrics[f"{key}/corrected_p"] = self.difference.corrected_p
        for name, result in self.secondary_metrics.items():
            metrics |= result.score.metrics(f"{key}/{name}")
            if result.difference:
                metrics |= result.difference.metrics(f"{key}/{name}_difference")
        return metrics

    def to_dict(self) -> dict[str, Any]:
        """Return the configuration's entry in the output of `compare --json`."""
        return {
            "name": self.name,
            "run_ids": self.run_ids,
            "seeds": self.seeds,
            "score": asdict(self.score),
            "difference": self.difference and asdict(self.difference),
            "finer": {name: asdict(result) for name, result in self.secondary_metrics.items()},
            "standings": {name: result.to_dict() for name, result in self.theories.items()},
            "weights": self.weights,
            "settings": self.settings,
            "choices": self.choices,
            "changes": self.changes,
        }


@dataclass
class Comparison:
    """Configurations that were scored on the same rows. The first of `runs` is the baseline.

    Attributes
    ----------
    metric, title : str
        The name and the display name of the compared metric.
    text_count, row_count : int
        Number of compared texts, without and with repeats such as one row per rater.
    """

    metric: str
    title: str
    split: str
    text_count: int
    row_count: int
    runs: list[ComparedRun]
    target_key: str

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `compare --json`."""
        return {
            "metric": self.metric,
            "title": self.title,
            "split": self.split,
            "texts": self.text_count,
            "rows": self.row_count,
            "runs": [run.to_dict() for run in self.runs],
            "target": self.target_key,
        }


def compare_records(
    records: Sequence[RunRecord],
    baseline: RunRecord,
    metric: str | None = None,
    split: str | None = None,
    resample_count: int = DEFAULT_RESAMPLE_COUNT,
) -> Comparison:
    """Compare the ensemble of each configuration in `records` with that of `baseline`, by paired tests.

    `metric` defaults to the target's primary metric. `split` defaults to "cv" if every run has
    cross-validation folds, and else to "test".
    """
    target = baseline.target
    _check_same_target(records, baseline)
    metric = metric or target.primary_metric
    check_choice("metric", metric, target.metrics)
    split = split or ("cv" if all(len(record.get_rows("cv")) for record in records) else "test")
    groups = _group_by_configuration([baseline, *records])
    labels = _get_common_rows([record for group in groups for record in group], split)["label"].to_numpy()
    clusterings = (compute_cluster_ids(group[0].get_rows(split)) for group in groups)
    cluster_ids = min(clusterings, key=lambda ids: ids.max())
    if not cluster_ids.any():
        raise InputError(
            f"The {split} texts form one cluster of repeated texts, pairs, groups or contexts, so the "
            "variance of a score is unknown."
        )

    def compare_metric(name: str) -> list[MetricResult]:
        predictions = [
            {
                record.seed: get_metric_input(target, record.get_rows(split), "ensemble", name)
                for record in group
            }
            for group in groups
        ]
        scores, differences = compare_configurations(
            target.metrics[name], labels, predictions, cluster_ids, resample_count=resample_count
        )
        pairs = zip(scores, [None, *differences], strict=True)
        return [MetricResult(target.metrics[name].title, score, difference) for score, difference in pairs]

    primary = compare_metric(metric)
    secondary = {name: compare_metric(name) for name in target.secondary_metrics if name != metric}
    names = [group[0].name for group in groups]
    runs = []
    for index, group in enumerate(groups):
        first = group[0]
        mean_weights = pd.DataFrame([record.weights for record in group]).mean()
        runs.append(
            ComparedRun(
                name=first.name if names.count(first.name) == 1 else f"{first.name} {first.run_id[:6]}",
                run_ids=[record.run_id for record in group],
                seeds=[record.seed for record in group],
                score=primary[index].score,
                difference=primary[index].difference,
                secondary_metrics={name: results[index] for name, results in secondary.items()},
                theories=first.theories,
                weights={str(name): weight for name, weight in mean_weights.items()},
                settings=_find_changes(first.settings, baseline.settings),
                choices=_find_changes(first.choices, baseline.choices),
                changes=[
                    part for part, key in first.identity.items() if baseline.identity.get(part, key) != key
                ],
            )
        )
    counts = count_rows(baseline.get_rows(split))
    return Comparison(metric, primary[0].title, split, counts.distinct, counts.total, runs, target.key)


def find_unablated_run(records: Sequence[RunRecord], run: RunRecord) -> RunRecord:
    """Return the record that equals `run` but for its ablation, else any unablated one, else `run`."""
    unablated = [record for record in records if not record.is_ablated]
    matches = [
        record
        for record in unablated
        if all(key.startswith(ABLATION_PREFIXES) for key in _find_changes(record.settings, run.settings))
    ]
    matches.sort(key=lambda record: len(_find_changes(record.identity, run.identity)))
    return [*matches, *unablated, run][0]


def _check_same_target(records: Sequence[RunRecord], baseline: RunRecord) -> None:
    for record in records:
        if record.target != baseline.target:
            task_names = record.target.task_name, baseline.target.task_name
            difference = "other classes" if len(set(task_names)) == 1 else " and ".join(task_names)
            raise InputError(f"{record.name} and {baseline.name} predict different things: {difference}.")


def _group_by_configuration(records: Sequence[RunRecord]) -> list[list[RunRecord]]:
    """Group `records` by identity. A repeated seed is no independent sample, and starts another group."""
    groups: list[list[RunRecord]] = []
    for record in {record.run_id: record for record in records}.values():
        for group in groups:
            if group[0].identity == record.identity and all(record.seed != other.seed for other in group):
                group.append(record)
                break
        else:
            groups.append([record])
    return [sorted(group, key=lambda record: record.seed) for group in groups]


def _get_common_rows(records: Sequence[RunRecord], split: str) -> pd.DataFrame:
    """Return the texts and labels of `split`, or raise `InputError` if they differ among `records`."""
    expected, *others = (
        record.get_rows(split)[["text", "label"]].reset_index(drop=True) for record in records
    )
    if expected.empty:
        raise InputError(f"{records[0].name} has no {split} texts. Run it with folds=5, or set --split.")
    for record, rows in zip(records[1:], others, strict=True):
        if not rows.equals(expected):
            common_count = len(rows.merge(expected.drop_duplicates()))
            raise InputError(
                f"{record.name} ({record.run_id}) and {records[0].name} ({records[0].run_id}) have "
                f"different {split} rows: {len(rows):,} and {len(expected):,}, with {common_count:,} in "
                "common. A paired test needs the same texts and labels."
            )
    return expected


def _find_changes(values: Mapping[str, Any], reference: Mapping[str, Any]) -> dict[str, Any]:
    return {key: values.get(key) for key in {**values, **reference} if values.get(key) != reference.get(key)}
