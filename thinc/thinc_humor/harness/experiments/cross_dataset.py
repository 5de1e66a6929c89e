"""Experiments over several datasets: the transfer of detectors, and the survey of verdicts."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from typing import override

import pandas as pd

from thinc_humor.datasets.clusters import compute_cluster_ids
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.splits import Splits
from thinc_humor.datasets.texts import compute_fingerprint, get_texts_with_context
from thinc_humor.detector.features import check_dataset, compute_features, predict_table, select_usable_rows
from thinc_humor.evidence.scores import add_predictions, build_auroc_estimator
from thinc_humor.evidence.theory_tests import TheoryEvaluator
from thinc_humor.evidence.verdicts import TheoryResults
from thinc_humor.harness.experiments.experiment import Experiment, load_rows, require_binary_target
from thinc_humor.harness.experiments.results import ResultTables, write_markup
from thinc_humor.harness.experiments.run import run_child
from thinc_humor.harness.overrides import reject_unused_overrides
from thinc_humor.harness.plan import Plan
from thinc_humor.harness.tracking import Tracker
from thinc_humor.metrics.significance import Estimate, compute_wilson_interval, estimate_metric
from thinc_humor.reporting.charts import build_panels, draw_verdict_panels
from thinc_humor.reporting.formatting import TextTable, format_tables
from thinc_humor.reporting.rendering import render_chart
from thinc_humor.reporting.tables import (
    build_cross_table,
    build_hypothesis_frame,
    build_theory_frame,
    print_cross_table,
)
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.formats import write_csv
from thinc_humor.targets.base import get_metric_input
from thinc_humor.tools.executor import run_preflight

TRANSFER_MODELS = ("ensemble", "benchmark", "naive_bayes")
TRANSFER_TITLES = {
    "auroc": "AUROC",
    "f1": "F1 of the joke class",
    "pairwise": "Fraction of minimal pairs whose joke is ranked higher",
}
SURVEY_TITLE = (
    "Each theory's verdict and AUROC, with its 95% interval, on train and dev. The AUROC is the probability "
    "that a joke fits the theory's predictions better than another text, or than its minimal-pair negative. "
    "A verdict needs an AUROC outside the grey range of the figure, with Holm's correction per dataset."
)
log = logging.getLogger(__name__)


@dataclass
class CrossDatasetExperiment(Experiment):
    """An experiment that uses `datasets` instead of the `dataset` setting.

    Attributes
    ----------
    datasets : dict of str to DatasetConfig
        The datasets by name. They enter the run's identity through their rows.
    """

    datasets: dict[str, DatasetConfig] = field(compare=False)

    @override
    def get_run_name(self, plan: Plan) -> str:
        return plan.format_run_name(plan.variant_name)


@dataclass
class Transfer(CrossDatasetExperiment):
    """Training on every dataset in turn, with evaluation on the test splits of all of them."""

    @override
    def validate(self, plan: Plan) -> None:
        condition = "with +experiment=transfer, which takes transfer.NAME"
        reject_unused_overrides(plan.overrides, condition, ["dataset"])
        require_binary_target("+experiment=transfer", *self.datasets.values())

    @override
    def read(self, plan: Plan) -> pd.DataFrame:
        """Return the rows of all datasets, except test texts and pairs that occur in any training data."""
        tables = [load_rows(dataset, plan).assign(scored_on=name) for name, dataset in self.datasets.items()]
        tables += [Splits(load_rows(dataset, plan)).train_dev for dataset in plan.config.extra.values()]
        table = pd.concat(tables, ignore_index=True)
        columns = ["scored_on", "id", "pair", "split", "text", "label", "weight"]
        table = table.reindex(columns=[*columns, *table.filter(["context", "group"])])
        splits = Splits(table)
        fingerprints = table["text"].map(compute_fingerprint)
        is_leaked = fingerprints.isin(fingerprints[splits.is_train_dev]) & splits.is_test
        pair_keys = [table["scored_on"], table["pair"].astype(object).fillna(table["id"])]
        is_excluded = is_leaked.groupby(pair_keys, dropna=False).transform("any") & splits.is_test
        for name, count in table["scored_on"][is_excluded].value_counts().items():
            log.info("Excluding %d test texts of %s, which also occur in the training data.", count, name)
        return table[~is_excluded]

    @override
    def run(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> None:
        test_rows = Splits(table).test.drop(columns="weight")
        predictions = pd.concat(
            self._train_and_predict(name, test_rows, plan, tracker) for name in self.datasets
        )
        results = ResultTables()
        cells: dict[str, dict[tuple[str, str], dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
        for model in map(str, predictions.filter(TRANSFER_MODELS)):
            for (trained_on, scored_on), rows in predictions.groupby(["trained_on", "scored_on"], sort=False):
                for metric, estimate in _estimate_transfer_metrics(rows, model, plan).items():
                    cell = results.record_estimate(
                        f"{trained_on}/{scored_on}/{model}/{metric}", estimate, ".2f"
                    )
                    cells[metric][model, str(trained_on)][str(scored_on)] = cell
        text_counts = test_rows["scored_on"].value_counts()
        for metric, cells_by_row in cells.items():
            title = f"{TRANSFER_TITLES[metric]}, with 95% intervals. A column is a dataset's test texts."
            columns = [f"{name} ({text_counts[name]:,})" for name in next(iter(cells_by_row.values()))]
            body = [[*labels, *row.values()] for labels, row in cells_by_row.items()]
            results.tables.append(TextTable(title, ["Model", "Trained on", *columns], body))
        results.publish(tracker, "transfer", predictions.drop(columns="split"))

    def _train_and_predict(
        self, name: str, test_rows: pd.DataFrame, plan: Plan, tracker: Tracker
    ) -> pd.DataFrame:
        """Train on the dataset `name` in a child run, and return `test_rows` with the models' predictions."""
        log.info("Training on %s", name)
        child_plan = plan.child({"dataset": name}, dataset=self.datasets[name], name=None)
        evidence = run_child(child_plan, tracker, name)
        model = evidence.model
        predictions = {
            "ensemble": predict_table(model, test_rows, plan.cache, plan.executor).predictions["ensemble"]
        }
        baseline_table = pd.concat([evidence.train_dev_rows, test_rows]).assign(text=get_texts_with_context)
        for baseline_name, baseline in evidence.baselines.items():
            if baseline_name in TRANSFER_MODELS:
                held_out = baseline.predict_held_out(baseline_table, model.config.seed, plan.cache)
                predictions[baseline_name] = held_out["test"]
        return add_predictions(
            model.target, test_rows.assign(trained_on=name), predictions, evidence.thresholds
        )


def _estimate_transfer_metrics(rows: pd.DataFrame, model: str, plan: Plan) -> dict[str, Estimate]:
    """Return the AUROC and F1 of `model` on `rows`, and its pair accuracy if they include minimal pairs."""
    target = plan.detector_config.target
    labels, cluster_ids = rows["label"].to_numpy(), compute_cluster_ids(rows)
    estimates = {
        metric: estimate_metric(
            target.metrics[metric],
            labels,
            get_metric_input(target, rows, model, metric),
            cluster_ids,
            resample_count=plan.config.evidence.resample_count,
        )
        for metric in ("auroc", "f1")
    }
    pairs = rows.dropna(subset="pair")
    if len(pairs) and (estimator := build_auroc_estimator(pairs)).minority_count:
        outcomes = estimator.compare_pairs(pairs[model].to_numpy())
        estimates["pairwise"] = compute_wilson_interval(
            outcomes, estimator.cluster_ids[estimator.positive_indices]
        )
    return estimates


@dataclass
class Survey(CrossDatasetExperiment):
    """The verdict of every theory on every dataset. No detector is fitted, and no test label is read."""

    @override
    def validate(self, plan: Plan) -> None:
        condition = "with +experiment=survey, which fits no detector and takes survey.NAME"
        keys = ["dataset", "extra", "ebm", "ensemble", "threshold", "discover", "folds"]
        reject_unused_overrides(plan.overrides, condition, [*keys, "report.examples", "report.brief"])

    @override
    def get_identity(self) -> list[str]:
        return list(self.datasets)

    @override
    def read(self, plan: Plan) -> pd.DataFrame:
        """Return the train and dev rows of all datasets, with the dataset's name in the column `dataset`."""
        tools = plan.detector_config.tools
        tables = []
        for name, dataset in self.datasets.items():
            try:
                rows = Splits(dataset.load().table).train_dev
                rows = select_usable_rows(rows, tools, plan.cache, dataset.is_published)
                check_dataset(rows, tools)
                tables.append(
                    dataset.target.validate_labels(rows, ["train"]).assign(dataset=name, extra=False)
                )
            except InputError as error:
                raise InputError(f"In survey.{name}: {error}") from error
        table = pd.concat(tables, ignore_index=True)
        run_preflight(tools, get_texts_with_context(table), plan.cache, plan.executor)
        return table

    @override
    def run(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> None:
        results: dict[str, TheoryResults] = {}
        for name, rows in table.groupby("dataset", sort=False):
            results |= self._evaluate_dataset(str(name), rows.dropna(axis=1, how="all"), plan)
        for name, result in results.items():
            tracker.log_metrics(result.to_metrics(name))
        tracker.metadata["verdicts"] = {name: result.verdict_labels for name, result in results.items()}
        tables = [build_cross_table(SURVEY_TITLE, "Dataset", results)]
        file_format = plan.config.report.format
        with tracker.publish() as directory:
            write_markup(tables, directory, "survey")
            write_csv(build_theory_frame(results, "dataset"), directory / "survey.csv")
            write_csv(build_hypothesis_frame(results, "dataset"), directory / "hypotheses.csv")
            chart = render_chart(draw_verdict_panels, (build_panels(results),), file_format)
            (directory / f"survey.{file_format}").write_bytes(chart)
        tracker.set_description(format_tables(tables, "markdown"))
        print_cross_table(SURVEY_TITLE, "Dataset", results)
        tracker.log_output_paths(table="survey.md", figure=f"survey.{file_format}")

    def _evaluate_dataset(self, name: str, rows: pd.DataFrame, plan: Plan) -> dict[str, TheoryResults]:
        """Test the theories on the `rows` of dataset `name`, or on each class, and on each `by` subgroup."""
        log.info("Reading %s", name)
        config = plan.detector_config
        dataset = compute_features(config, rows, plan.cache, plan.executor)
        target = self.datasets[name].target
        evaluator = TheoryEvaluator(target, config.theories, dataset, plan.cache, plan.config.evidence)
        overall = evaluator.evaluate_all_rows()
        results = {f"{name}/{label}": result for label, result in overall.classes.items()} or {name: overall}
        subgroups = evaluator.evaluate_subgroups()
        prefix = f"{name}/by" if subgroups.keys() & overall.classes.keys() else name
        return results | {f"{prefix}/{value}": result for value, result in subgroups.items()}
