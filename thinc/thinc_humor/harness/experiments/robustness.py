"""Stress tests of a trained detector: on edited texts, slices, genres, hard negatives and unseen datasets."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, override

import numpy as np
import pandas as pd

from thinc_humor.baselines.baseline import choose_baseline_threshold
from thinc_humor.datasets.clusters import compute_cluster_ids
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.splits import Splits
from thinc_humor.datasets.texts import (
    HARD_NEGATIVE_KINDS,
    STOP_WORDS,
    generate_hard_negatives,
    remove_punctuation,
    split_setup_and_punchline,
    swap_endings,
)
from thinc_humor.detector.features import (
    FeatureDataset,
    compute_features,
    normalize_rows,
    predict_table,
    select_scorable_rows,
)
from thinc_humor.detector.model import DetectorModel
from thinc_humor.detector.trigger_words import find_changed_word, get_trigger_offsets, get_word_index
from thinc_humor.evidence.evidence import Evidence
from thinc_humor.evidence.scores import add_predictions, build_auroc_estimator
from thinc_humor.harness.config import RobustnessConfig
from thinc_humor.harness.experiments.experiment import Experiment, require_binary_target
from thinc_humor.harness.experiments.results import ResultTables
from thinc_humor.harness.experiments.run import run_child
from thinc_humor.harness.mlflow_model import open_detector
from thinc_humor.harness.overrides import reject_unused_overrides
from thinc_humor.harness.plan import Plan
from thinc_humor.harness.tracking import Tracker
from thinc_humor.metrics.scores import F1
from thinc_humor.metrics.significance import (
    Estimate,
    bootstrap,
    compute_percentile_interval,
    compute_wilson_interval,
    estimate_metric,
)
from thinc_humor.reporting.formatting import TextTable, format_name
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.targets.base import get_decision_column

MIN_GENRE_SIZE = 30
SCORE_HEADER = ("Jokes", "Others", "F1", "Recall", "False-positive rate")
TRAINING_KEYS = (
    *("tools", "proxies", "theories", "drop", "ablation", "extra", "unseen"),
    *("ebm", "ensemble", "threshold", "checks", "variants", "discover", "folds", "benchmark", "report"),
)
CHECKUP_BASELINES = ("probe", "benchmark")
IN_DOMAIN_NAME = "test"
"""The value of `scored_on` for the test rows of the training dataset."""
TARGET_RECALL = 0.8
"""The recall at which the false-positive rate on minimal pairs is measured."""
log = logging.getLogger(__name__)

type NamedEstimates = Iterator[tuple[str, Estimate]]


@dataclass
class Robustness(RobustnessConfig, Experiment):
    """Evaluation of a detector on edited test texts, on slices of them, and on genres of jokes."""

    @override
    def validate(self, plan: Plan) -> None:
        require_binary_target("+experiment=robustness", plan.config.dataset)
        if self.model:
            condition = "with robustness.model, which is already trained"
            reject_unused_overrides(
                plan.overrides, condition, TRAINING_KEYS, ["benchmark=none", "report.brief"]
            )

    @override
    def read(self, plan: Plan) -> pd.DataFrame:
        return plan.config.dataset.load().table_with_duplicates if self.model else super().read(plan)

    @override
    def get_identity(self) -> Any:
        model_digest = self.model and open_detector(self.model, Hardware()).compute_digest()
        genre_rows = None
        if self.genres:
            genre_rows = self.genres.read_rows()[["text", self.genres.keep[0]]].to_numpy().tolist()
        return [model_digest, self.slices, genre_rows]

    @override
    def run(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> None:
        if self.model:
            model = open_detector(self.model, plan.hardware)
        else:
            model = run_child(plan.child({}), tracker, "detector").model
        if model.target != plan.detector_config.target:
            raise InputError(f"robustness.model predicts {model.target.task_name}, and not jokes.")
        evaluator = RobustnessEvaluator(model, plan)
        test_rows = normalize_rows(Splits(table).test)
        unedited = evaluator.predict_rows("unchanged", test_rows)
        tables = evaluator.results.tables
        tables.append(evaluator.evaluate_edits(test_rows, unedited))
        tables.append(evaluator.evaluate_slices(unedited, self.slices))
        if self.genres:
            tables.append(evaluator.evaluate_genres(self.genres))
        predictions = pd.concat(evaluator.predictions)[["test", "id", "text", "label", *model.thresholds]]
        evaluator.results.publish(tracker, "robustness", predictions)


@dataclass
class RobustnessEvaluator:
    """The tests of `Robustness`. They accumulate metrics in `results` and scored rows in `predictions`."""

    model: DetectorModel
    plan: Plan
    results: ResultTables = field(default_factory=ResultTables)
    predictions: list[pd.DataFrame] = field(default_factory=list)

    def predict_rows(self, test_name: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Return those of `rows` that the model can score, with their predictions and `test_name`."""
        scorable_rows = select_scorable_rows(self.model, rows)
        log.info("%s: the detector can score %d of %d texts.", test_name, len(scorable_rows), len(rows))
        predictions = predict_table(
            self.model, scorable_rows, self.plan.cache, self.plan.executor
        ).predictions
        self.predictions.append(scorable_rows.assign(test=test_name, **predictions))
        return self.predictions[-1]

    def evaluate_edits(self, test_rows: pd.DataFrame, unedited: pd.DataFrame) -> TextTable:
        """Score every edit of `test_rows`, and compare its decisions with the `unedited` predictions."""
        texts = test_rows["text"]
        edits = {
            "lower_case": list(texts.str.lower()),
            "no_final_stop": list(texts.str.removesuffix(".")),
            "no_punctuation": list(map(remove_punctuation, texts)),
            "punchline_cut": [split_setup_and_punchline(text)[0] for text in texts],
            "punchline_swapped": swap_endings(list(texts), list(test_rows["label"]), self.plan.config.seed),
        }
        body = [[*self._record_scores("unchanged", unedited), ""]]
        for name, edited_texts in edits.items():
            edited = self.predict_rows(name, test_rows.assign(text=edited_texts))
            shared = edited.loc[edited.index.intersection(unedited.index)]
            is_changed = self._get_decisions(shared) != self._get_decisions(unedited.loc[shared.index])
            scores = self._record_scores(name, edited)
            body.append([*scores, self.results.record_proportion(f"{name}/changed", is_changed, shared)])
        title = "The test texts, edited. The F1 is against the unedited texts' labels."
        return TextTable(title, ["Edit", *SCORE_HEADER, "Decisions changed"], body)

    def evaluate_slices(self, rows: pd.DataFrame, slices: dict[str, dict[str, str]]) -> TextTable:
        """Score the predicted `rows` inside and outside each of `slices`, which are `where` filters."""
        dataset = self.plan.config.dataset
        body = []
        for name, where in slices.items():
            try:
                is_member = rows["id"].isin(replace(dataset, where=dataset.where | where).read_rows()["id"])
            except InputError as error:
                log.warning("Skipping robustness.slices.%s. %s", name, error)
                continue
            body.append(self._record_scores(name, rows[is_member]))
            body.append(self._record_scores(f"not_{name}", rows[~is_member]))
        return TextTable("Slices of the test texts.", ["Slice", *SCORE_HEADER], body)

    def evaluate_genres(self, dataset: DatasetConfig) -> TextTable:
        """Measure the recall of every model on the jokes of `dataset`, by its first kept column."""
        jokes = self.predict_rows("genres", dataset.read_rows().assign(label=1))
        genres = jokes[dataset.keep[0]]
        genre_sizes = genres.value_counts().items()
        subsets = {
            str(genre): jokes[genres == genre] for genre, size in genre_sizes if size >= MIN_GENRE_SIZE
        }
        body = []
        for genre, rows in ({"all": jokes} | subsets).items():
            first_cell, *other_cells = (
                self.results.record_proportion(
                    f"genre/{genre}/{name}/recall", self._get_decisions(rows, name), rows
                )
                for name in self.model.thresholds
            )
            body.append([genre, f"{len(rows):,}", first_cell, *(cell.split()[0] for cell in other_cells)])
        title = f"Recall by genre, on {dataset.name}. The metrics have every interval."
        return TextTable(title, ["Genre", "Jokes", *map(format_name, self.model.thresholds)], body)

    def _record_scores(self, name: str, rows: pd.DataFrame) -> list[str]:
        """Record the ensemble's scores on `rows` under `name`, and return a table row for `SCORE_HEADER`."""
        labels, decisions = rows["label"].to_numpy(), self._get_decisions(rows)
        f1 = _estimate_f1(rows, decisions, self.plan) if labels.any() and len(labels) > 1 else None
        return [
            format_name(name),
            f"{labels.sum():,}",
            f"{(labels == 0).sum():,}",
            self.results.record_estimate(f"{name}/f1", f1),
            self.results.record_proportion(f"{name}/recall", decisions[labels == 1], rows[labels == 1]),
            self.results.record_proportion(f"{name}/false_alarms", decisions[labels == 0], rows[labels == 0]),
        ]

    def _get_decisions(self, rows: pd.DataFrame, name: str = "ensemble") -> Array:
        return self.model.decide(rows[name].to_numpy(), name)


def _estimate_f1(rows: pd.DataFrame, decisions: Array, plan: Plan) -> Estimate:
    labels, resample_count = rows["label"].to_numpy(), plan.config.evidence.resample_count
    return estimate_metric(F1, labels, decisions, compute_cluster_ids(rows), resample_count=resample_count)


@dataclass
class Checkup(Experiment):
    """Training of a detector, with evaluation on cut and swapped test jokes and on the `unseen` datasets."""

    @override
    def validate(self, plan: Plan) -> None:
        require_binary_target("checkup=true", plan.config.dataset, *plan.config.unseen.values())

    @override
    def read(self, plan: Plan) -> pd.DataFrame:
        """Return the run's rows, the hard negatives of its test jokes, and the test rows of `unseen`."""
        splits = Splits(super().read(plan))
        hard_negatives = generate_hard_negatives(splits.test, len(splits.test), plan.config.seed)
        test_sets = {IN_DOMAIN_NAME: pd.concat([splits.test, hard_negatives])}
        test_sets |= {
            name: normalize_rows(dataset.load_test_rows()) for name, dataset in plan.config.unseen.items()
        }
        test_tables = [rows.assign(scored_on=name) for name, rows in test_sets.items()]
        table = pd.concat([splits.train_dev, *test_tables], ignore_index=True)
        columns = ["scored_on", "id", "pair", "kind", "turn", "split", "text", "label", "weight"]
        return table.reindex(columns=[*columns, *table.filter(["context", "group"])])

    @override
    def run(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> None:
        evidence = run_child(plan.child({}, baselines={}), tracker, "detector")
        model = evidence.model
        test = predict_table(model, Splits(table).test, plan.cache, plan.executor)
        baseline_predictions, baseline_thresholds = _predict_baselines(evidence, test.dataset, plan)
        predictions = {"ensemble": test.predictions["ensemble"]} | baseline_predictions
        thresholds = {"ensemble": model.threshold} | baseline_thresholds
        rows = add_predictions(model.target, test.dataset.table, predictions, thresholds)
        results = ResultTables()
        results.tables.append(_evaluate_test_sets(rows, list(predictions), plan, results))
        trigger_table = _evaluate_trigger_words(model, test.dataset, plan, results)
        if trigger_table.rows:
            results.tables.append(trigger_table)
        results.publish(tracker, "checkup", rows.drop(columns=["split", "weight", "turn"]))


def _predict_baselines(
    evidence: Evidence, test: FeatureDataset, plan: Plan
) -> tuple[Arrays, dict[str, float]]:
    """Return the predictions for `test` and the thresholds of the `CHECKUP_BASELINES`.

    They are trained on the same texts as the detector of `evidence`, including its hard negatives.
    """
    config = evidence.model.config
    train_dev_rows = Splits(evidence.dataset.to_baseline_table()).train_dev
    tables = [train_dev_rows, test.to_baseline_table()]
    if config.hard_negative_count:
        hard_negatives = generate_hard_negatives(train_dev_rows, config.hard_negative_count, config.seed)
        tables.append(
            compute_features(evidence.model, hard_negatives, plan.cache, plan.executor).to_baseline_table()
        )
    table = pd.concat(tables, ignore_index=True)
    predictions, thresholds = {}, {}
    for name, baseline in plan.baselines.items():
        if name in CHECKUP_BASELINES and baseline.input_column in table:
            held_out = baseline.predict_held_out(table, config.seed, plan.cache)
            predictions[name] = held_out["test"]
            thresholds[name] = choose_baseline_threshold(
                baseline, evidence.training, table, held_out["dev"], plan.cache
            )
    return predictions, thresholds


def _evaluate_test_sets(
    table: pd.DataFrame, models: list[str], plan: Plan, results: ResultTables
) -> TextTable:
    """Record the metrics of `models` on every test set in `table`, and return them as a text table."""
    cells = defaultdict(list)
    for name, rows in table.groupby("scored_on", sort=False):
        estimate_metrics = _estimate_in_domain_metrics if name == IN_DOMAIN_NAME else _estimate_unseen_metrics
        test_set_label = f"{name} ({rows['kind'].isna().sum():,})"
        for model in models:
            for metric, estimate in estimate_metrics(rows, model, plan):
                format_spec = ".3f" if metric in ("f1", "auroc") else ".1%"
                cell = results.record_estimate(f"{name}/{model}/{metric}", estimate, format_spec)
                cells[test_set_label, format_name(metric)].append(cell)
    body = [[*labels, *row] for labels, row in cells.items()]
    return TextTable("On held-out texts, with 95% intervals.", ["Texts", "Metric", *models], body)


def _estimate_in_domain_metrics(rows: pd.DataFrame, model: str, plan: Plan) -> NamedEstimates:
    """Yield the metrics of `model` on the test rows and their hard negatives, which have a `kind`."""
    column = get_decision_column(plan.detector_config.target, model)
    originals = rows[rows["kind"].isna()]
    yield "f1", _estimate_f1(originals, originals[column].to_numpy(), plan)
    subsets = {"jokes_found": rows[rows["label"] == 1]}
    subsets |= {f"{kind}_called_jokes": rows[rows["kind"] == kind] for kind in HARD_NEGATIVE_KINDS}
    for metric, subset in subsets.items():
        if len(subset):
            yield metric, compute_wilson_interval(subset[column].to_numpy(), compute_cluster_ids(subset))


def _estimate_unseen_metrics(rows: pd.DataFrame, model: str, plan: Plan) -> NamedEstimates:
    """Yield the metrics of `model` on an unseen dataset: minimal pairs, both classes, or jokes only."""
    estimator = build_auroc_estimator(rows)
    positives, negatives = estimator.positive_indices, estimator.negative_indices
    scores = rows[model].to_numpy()
    decisions = rows[get_decision_column(plan.detector_config.target, model)].to_numpy()
    for metric, indices in {"jokes_found": positives, "others_called_jokes": negatives}.items():
        if len(indices):
            yield metric, compute_wilson_interval(decisions[indices], estimator.cluster_ids[indices])
    if not estimator.minority_count:
        return
    if not estimator.is_paired:
        yield "auroc", estimator.estimate_auroc(scores)[0]
        return
    outcomes, cluster_ids = estimator.compare_pairs(scores), estimator.cluster_ids[positives]
    yield "joke_ranked_higher", compute_wilson_interval(outcomes, cluster_ids)
    texts = rows["text"].to_numpy()
    changed_words = map(find_changed_word, texts[positives], texts[negatives], strict=True)
    is_one_word = np.array([word is not None for word in changed_words])
    if 0.1 < is_one_word.mean() < 0.9:  # Otherwise this metric adds little to the previous one.
        estimate = compute_wilson_interval(outcomes[is_one_word], cluster_ids[is_one_word])
        yield "joke_ranked_higher_in_one_word_twins", estimate
    resample_count = plan.config.evidence.resample_count
    estimate = estimate_false_positive_rate(scores[positives], scores[negatives], cluster_ids, resample_count)
    yield "twins_called_jokes_at_80_found", estimate


def estimate_false_positive_rate(
    positive_scores: Array, negative_scores: Array, cluster_ids: Array, resample_count: int
) -> Estimate:
    """Estimate the false-positive rate on minimal pairs at the threshold that reaches `TARGET_RECALL`.

    The three arrays have one value per pair. The threshold is uncertain too, so it is chosen again in each
    of the `resample_count` resamples of the clusters.
    """
    order = np.argsort(-positive_scores)

    def compute_rates(counts: Array) -> Array:
        totals = counts.sum(axis=1, keepdims=True)
        threshold_ranks = (counts[:, order].cumsum(axis=1) >= TARGET_RECALL * totals).argmax(axis=1)
        is_false_positive = negative_scores >= positive_scores[order][threshold_ranks, None]
        return np.asarray((counts * is_false_positive / totals).sum(axis=1))

    return compute_percentile_interval(bootstrap(compute_rates, cluster_ids, resample_count))


def _evaluate_trigger_words(
    model: DetectorModel, test: FeatureDataset, plan: Plan, results: ResultTables
) -> TextTable:
    """Record how often the trigger word of `model`, and two positional rules, find a joke's marked word."""
    outcomes: dict[str, dict[int, list[bool]]] = defaultdict(dict)
    for row_index, offset in get_trigger_offsets(test.table).items():
        words = test.series[row_index].words
        trigger = test.explain_row(model, row_index, plan.cache).trigger_word
        content_indices = [index for index, word in enumerate(words.normalized) if word not in STOP_WORDS]
        guesses = [
            trigger and get_word_index(words, trigger.start),
            max(content_indices, default=None),
            len(words) - 1,
        ]
        is_correct = [guess == get_word_index(words, offset) for guess in guesses]
        outcomes[test.table["scored_on"][row_index]][row_index] = [*is_correct, trigger is None]
    header = ["turning word", "last content word", "last word", "none named"]
    body = []
    for name, outcomes_by_row in outcomes.items():
        rows = test.table.loc[list(outcomes_by_row)]
        columns = zip(header, np.array(list(outcomes_by_row.values())).T, strict=True)
        cells = [results.record_proportion(f"{name}/{title}", column, rows) for title, column in columns]
        body.append([f"{name} ({len(rows):,})", *cells])
    title = "How often a word is the marked one, or the only one in which a minimal pair differs."
    return TextTable(title, ["Jokes", *map(str.capitalize, header)], body)
