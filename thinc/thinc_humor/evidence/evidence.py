"""All results of one run: predictions, scores, theory tests, discovered features and caveats."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd

from thinc_humor.baselines.baseline import Baseline, choose_baseline_threshold
from thinc_humor.datasets.clusters import RowCounts, compute_cluster_ids, count_rows
from thinc_humor.datasets.files import SPLITS
from thinc_humor.datasets.splits import Splits, build_fold_tables
from thinc_humor.detector.features import FeatureDataset, Stage
from thinc_humor.detector.model import DetectorModel
from thinc_humor.detector.training import TrainingResult, compute_theory_logits, train_detector
from thinc_humor.discovery.diagnostics import DiscoveryDiagnostics
from thinc_humor.discovery.selection import FeatureSearch, create_provider
from thinc_humor.evidence.attribution import (
    LossDecomposition,
    compute_conservative_logits,
    compute_fitted_effect,
)
from thinc_humor.evidence.config import EvidenceConfig
from thinc_humor.evidence.scores import add_predictions, score_predictions
from thinc_humor.evidence.theory_tests import TheoryEvaluator, standardize_proxies
from thinc_humor.evidence.verdicts import TheoryResults
from thinc_humor.metrics.significance import MIN_CLUSTER_COUNT, SIGNIFICANCE_LEVEL, Estimate
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.arrays import Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.parallel import track_progress
from thinc_humor.targets.base import find_partners, get_metric_input

ROW_COLUMNS = ("id", "split", "context", "text", "label", "weight", "pair", "repost", "group")
"""The columns of the dataset that `Evidence.predictions` keeps."""


@dataclass
class Caveats:
    """Properties of a run that limit what its results show.

    Attributes
    ----------
    shared_series : dict of str to list of str
        The series that several theories read, each with those theories.
    test_cluster_count : int, optional
        Number of clusters in the test split, if they are too few for accurate intervals.
    is_unconstrained : bool
        Whether `ebm.monotone` is false, so that a theory can earn a share against its hypotheses.
    uncontrolled_series : list of str
        The series that a proxy reads and that have no controls.
    """

    shared_series: dict[str, list[str]]
    test_cluster_count: int | None
    is_unconstrained: bool
    uncontrolled_series: list[str]


@dataclass
class Evidence:
    """The results of one run. `collect_evidence` builds it, and each statistic is computed on first use.

    Attributes
    ----------
    training : TrainingResult
        The trained detector, and the dataset with its features.
    predictions : DataFrame
        The dev, test and any cross-validation rows, with their index in the dataset, and with the
        predictions and decisions of every model.
    thresholds : dict of str to float
        The threshold of every model: the ensemble, each feature group, and each baseline that was run.
    baselines : mapping of str to Baseline
        The configured baselines.
    excluded_counts : mapping of str to int
        Number of the dataset's rows that were excluded, by reason.
    """

    training: TrainingResult
    predictions: pd.DataFrame
    thresholds: dict[str, float]
    baselines: Mapping[str, Baseline]
    cache: Cache
    config: EvidenceConfig
    excluded_counts: Mapping[str, int] = field(default_factory=dict)

    @property
    def model(self) -> DetectorModel:
        """The detector that was fitted on train and dev."""
        return self.training.model

    @property
    def dataset(self) -> FeatureDataset:
        """The rows of all splits, with their series and features."""
        return self.training.dataset

    @cached_property
    def train_dev_rows(self) -> pd.DataFrame:
        """The rows that the EBMs were fitted on."""
        return Splits(self.dataset.table).train_dev

    @cached_property
    def train_dev_features(self) -> Arrays:
        """Each feature group's features of `train_dev_rows`."""
        return {name: matrix[self.train_dev_rows.index] for name, matrix in self.dataset.features.items()}

    @cached_property
    def test_predictions(self) -> pd.DataFrame:
        """The test rows of `predictions`."""
        return Splits(self.predictions).test

    @cached_property
    def results(self) -> TheoryResults:
        """The theories' verdicts and shares on the whole dataset."""
        return self._evaluator.evaluate_all_rows()

    @property
    def subtask_results(self) -> dict[str, TheoryResults]:
        """The results by subtask: one entry for each class of a multiclass target, and else one entry."""
        return self.results.classes or {self.model.target.subtask_names[0]: self.results}

    @cached_property
    def subgroup_results(self) -> dict[str, TheoryResults]:
        """The results for each value of `dataset.by`."""
        return self._evaluator.evaluate_subgroups()

    @cached_property
    def untested_subgroups(self) -> dict[str, int]:
        """The number of train and dev texts of each value of `dataset.by` that has too few for an AUROC."""
        if "by" not in self.dataset.table:
            return {}
        values = sorted(set(self.dataset.table["by"].dropna()) - {"", *self.subgroup_results})
        rows = self.train_dev_rows
        return {value: count_rows(rows[rows["by"] == value]).distinct for value in values}

    @cached_property
    def discovery(self) -> DiscoveryDiagnostics | None:
        """The diagnostics of the discovered features, if the run has any."""
        provider = self.training.provider
        return DiscoveryDiagnostics(provider) if isinstance(provider, FeatureSearch) else None

    @cached_property
    def loss_decomposition(self) -> LossDecomposition | None:
        """The decomposition of the dev loss. None without discovered features, or with too few dev rows."""
        if not self.discovery:
            return None
        return LossDecomposition.from_model(
            self.training.train_only_model, self.dataset, self.config.resample_count
        )

    @cached_property
    def confusion(self) -> pd.DataFrame | None:
        """For a multiclass target, the test counts by true class (rows) and predicted class (columns)."""
        target, rows = self.model.target, self.test_predictions
        if not target.is_multiclass:
            return None
        names = list(target.class_names)
        counts = np.zeros((len(names), len(names)), dtype=int)
        np.add.at(
            counts, (rows["label"].to_numpy(), get_metric_input(target, rows, "ensemble", "accuracy")), 1
        )
        return pd.DataFrame(counts, names, names)

    @cached_property
    def caveats(self) -> Caveats:
        """The properties of the run that its summary warns about."""
        config = self.model.config
        cluster_count = int(compute_cluster_ids(self.test_predictions).max()) + 1
        has_few_clusters = cluster_count < min(MIN_CLUSTER_COUNT, len(self.test_predictions) / 2)
        return Caveats(
            shared_series=find_shared_series(config.theories),
            test_cluster_count=cluster_count if has_few_clusters else None,
            is_unconstrained=not config.ebm.monotone,
            uncontrolled_series=sorted(config.series_names - self.dataset.series.controls.keys()),
        )

    @cached_property
    def metrics(self) -> dict[str, float]:
        """All numeric results, by their names in MLflow."""
        target, resample_count = self.model.target, self.config.resample_count
        thresholds = self.thresholds if target.has_threshold else {}
        metrics = {f"threshold/{model}": threshold for model, threshold in thresholds.items()}
        for split, rows in self.predictions.groupby("split", sort=False):
            metrics |= score_predictions(target, str(split), rows, self.thresholds, resample_count)
        for fold, rows in self.predictions.groupby("fold") if "fold" in self.predictions else ():
            metrics |= score_predictions(target, f"fold{fold}", rows, ["ensemble"], resample_count)
        metrics |= {f"weight/{name}": weight for name, weight in self.model.weights.items()}
        if self.discovery:
            metrics["discoveries"] = len(self.discovery.confirmed)
        for name, fraction in self.loss_decomposition.to_dict().items() if self.loss_decomposition else ():
            metrics |= fraction.metrics(f"explained/{name}")
        for name, proxies in self.model.theories.items():
            metrics[f"proxies/{name}"] = len(proxies)
            metrics[f"supported/{name}"] = self.results.theories[name].supported_fraction
        for value, results in self.subgroup_results.items():
            metrics |= results.to_metrics(f"by/{value}")
        for name, results in self.results.classes.items():
            metrics |= results.to_metrics(f"class/{name}")
        return metrics | self.results.to_metrics("evidence")

    def add_folds(self, fold_count: int, seed: int) -> Self:
        """Return a copy with out-of-fold predictions for every row, in the split "cv"."""
        fold_predictions = []
        tables = build_fold_tables(self.dataset.table, fold_count, seed)
        for fold, table in enumerate(track_progress(tables, "Folds")):
            dataset = replace(self.dataset, table=self.model.target.validate_labels(table, SPLITS))
            training = train_detector(self.model.config, dataset, self.cache, create_provider)
            rows = collect_evidence(training, self.baselines, self.cache, self.config).test_predictions
            fold_predictions.append(rows.assign(split="cv", fold=fold).astype({"fold": "Int64"}))
        return replace(
            self, predictions=pd.concat([self.predictions, pd.concat(fold_predictions).sort_index()])
        )

    def count_split(self, split: str) -> RowCounts:
        """Count the texts of `split`, or its pairs if the target is pairwise."""
        rows = Splits(self.dataset.table)[split]
        return count_rows(rows, find_partners(self.model.target, rows) is not None)

    def score(self, split: str, model: str) -> Estimate:
        """Return the target's primary metric for one model on one split.

        Parameters
        ----------
        split : {"dev", "test", "cv"}
            "cv" exists only in a run with `folds`.
        model : str
            "ensemble", or the name of a theory or a baseline.

        Returns
        -------
        Estimate
            The score with its 95% interval.
        """
        return Estimate.from_metrics(self.metrics, f"{split}/{model}/{self.model.target.primary_metric}")

    def get_ensemble_lead(self, model: str) -> Estimate:
        """Return by how much the ensemble is better than `model` in the primary metric on test."""
        return Estimate.from_metrics(self.metrics, f"test/{model}/{self.model.target.primary_metric}_behind")

    def find_best_simple_baseline(self) -> str | None:
        """Return the baseline with the best test score, among those that use no language model."""
        target = self.model.target
        sign = -1 if target.metrics[target.primary_metric].lower_is_better else 1
        names = [
            name
            for name, baseline in self.baselines.items()
            if baseline.input_column == "text" and baseline.stage == "baselines"
        ]
        return max(names, key=lambda name: sign * self.score("test", name).value, default=None)

    def select_reference_models(self) -> list[str]:
        """Return the trivial baseline, the best simple one, and the benchmark or else the probe, if run."""
        neural_model = "benchmark" if "benchmark" in self.thresholds else "probe"
        names = self.model.target.trivial_baseline, self.find_best_simple_baseline(), neural_model
        return [name for name in dict.fromkeys(names) if name and name in self.thresholds]

    def find_chance_level_models(self) -> list[str]:
        """Return the trained models that are not significantly better than chance on test."""
        fixed_rules = [name for name, baseline in self.baselines.items() if baseline.threshold is not None]
        chance_metric = self.model.target.chance_metric
        return [
            model
            for model in self.thresholds
            if model not in fixed_rules
            and self.metrics[f"test/{model}/{chance_metric}"] >= SIGNIFICANCE_LEVEL
        ]

    def get_control_kinds(self, theory: str) -> tuple[str, ...]:
        """Return the sorted kinds of the control pools of `theory`, or none if a series has no controls."""
        pools = self.dataset.series.controls
        names = {proxy.series for proxy in self.model.theories[theory]}
        return tuple(sorted({pools[name].kind for name in names})) if names <= pools.keys() else ()

    def compute_fitted_effects(self, subtask: str, theory: str) -> dict[tuple[str, str], float]:
        """Return the effect of each claim of `theory` on the logit of `subtask`, on train and dev.

        The keys are (hypothesis, proxy name) for a proxy, and (hypothesis, "") for a hypothesis.
        """
        proxies, features = self.model.theories[theory], self.train_dev_features[theory]
        ebm = self.model.submodels[subtask].ebms[theory]
        scores = standardize_proxies(proxies, features)
        functions = map(ebm.get_feature_function, range(len(proxies)))
        logits = np.array(list(map(compute_conservative_logits, functions, features.T, strict=True)))
        indices_by_claim = defaultdict(list)
        for index, proxy in enumerate(proxies):
            indices_by_claim[proxy.hypothesis, ""].append(index)
            indices_by_claim[proxy.hypothesis, proxy.name].append(index)
        return {
            claim: compute_fitted_effect(scores[indices].mean(axis=0), logits[indices].sum(axis=0))
            for claim, indices in indices_by_claim.items()
        }

    @cached_property
    def _evaluator(self) -> TheoryEvaluator:
        logits = compute_theory_logits(self.model.config, self.dataset, self.cache)
        return TheoryEvaluator(
            self.model.target, self.model.theories, self.dataset, self.cache, self.config, logits
        )


def collect_evidence(
    training: TrainingResult,
    baselines: Mapping[str, Baseline],
    cache: Cache,
    config: EvidenceConfig,
    stage: Stage = nullcontext,
) -> Evidence:
    """Fit `baselines`, and collect their dev and test predictions with those of the detector of `training`.

    A baseline whose input column is missing is skipped. `stage` wraps the fits, for example to time them.
    """
    model = training.model
    table = training.dataset.to_baseline_table()
    predictions = {split: training.predict_split(split) for split in ("dev", "test")}
    thresholds = dict(model.thresholds)
    usable = [name for name, baseline in baselines.items() if baseline.input_column in table]
    for stage_name, names in groupby(usable, lambda name: baselines[name].stage):
        with stage(stage_name):
            for name in names:
                held_out = baselines[name].predict_held_out(table, model.config.seed, cache)
                for split in predictions:
                    predictions[split][name] = held_out[split]
                thresholds[name] = choose_baseline_threshold(
                    baselines[name], training, table, held_out["dev"], cache
                )
    splits = Splits(training.dataset.table.filter(ROW_COLUMNS))
    tables = [
        add_predictions(model.target, splits[split], predictions[split], thresholds) for split in predictions
    ]
    return Evidence(training, pd.concat(tables), thresholds, baselines, cache, config)


def find_shared_series(theories: Mapping[str, Sequence[Proxy]]) -> dict[str, list[str]]:
    """Return the series that more than one of `theories` reads, each with the names of those theories."""
    theories_by_series = defaultdict(list)
    for theory, proxies in theories.items():
        for series in dict.fromkeys(proxy.series for proxy in proxies):
            theories_by_series[series].append(theory)
    return {series: names for series, names in theories_by_series.items() if len(names) > 1}
