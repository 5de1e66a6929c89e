"""The Reddit study's experiment: how well several models predict a joke's score, on one split."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, override

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from thinc_humor.datasets.clusters import compute_cluster_ids
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.files import SPLITS
from thinc_humor.datasets.splits import Splits, subsample_splits
from thinc_humor.detector.features import compute_features
from thinc_humor.detector.training import train_detector
from thinc_humor.discovery.selection import create_provider
from thinc_humor.harness.config import ReceptionConfig
from thinc_humor.harness.experiments.experiment import Experiment, load_rows, require_binary_target
from thinc_humor.harness.experiments.results import ResultTables
from thinc_humor.harness.overrides import reject_unused_overrides
from thinc_humor.harness.plan import Plan
from thinc_humor.harness.tracking import Tracker
from thinc_humor.metrics.scores import AUROC, SPEARMAN
from thinc_humor.metrics.significance import SIGNIFICANCE_LEVEL, compare_models, compute_agreement_p_value
from thinc_humor.reddit.analysis import compute_log_scores, fit_word_scores
from thinc_humor.reporting.formatting import TextTable, format_name
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.errors import InputError
from thinc_humor.tools.executor import run_preflight

REFERENCE_MODEL = "tfidf"
TFIDF_PENALTY = 5
log = logging.getLogger(__name__)


@dataclass
class Reception(ReceptionConfig, Experiment):
    """Comparison of models of a joke's score, with the effect of leakage from edit notes and reposts."""

    @override
    def validate(self, plan: Plan) -> None:
        keys = [
            "dataset.context",
            "extra",
            "folds",
            "threshold",
            "benchmark",
            "report.examples",
            "report.format",
        ]
        reject_unused_overrides(plan.overrides, "with +experiment=rjokes", keys, ["benchmark=none"])
        require_binary_target("+experiment=rjokes", plan.config.dataset)
        plan.build_baselines("reception.benchmarks", self.benchmarks)
        if not plan.config.dataset.score:
            raise InputError(
                "+experiment=rjokes needs texts with scores. Name their column with dataset.score."
            )

    @override
    def read(self, plan: Plan) -> pd.DataFrame:
        """Return a sample of posts of any score. `is_study` marks those that reach `posts.least_score`."""
        dataset = plan.config.dataset
        splits = load_rows(_replace_post_settings(dataset, least_score=None), plan).groupby("split")
        table = pd.concat(
            subsample_splits(rows, self.rows.get(str(split)), dataset.seed) for split, rows in splits
        )
        run_preflight(plan.detector_config.tools, list(table["text"]), plan.cache, plan.executor)
        is_study = table["score"] >= (dataset.posts.least_score or -np.inf)
        return table.assign(is_study=is_study).reset_index(drop=True)

    @override
    def run(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> None:
        min_score = plan.config.dataset.posts.least_score
        splits = Splits(table)
        conditions = {"study": table[table["is_study"] | splits.is_test]}
        if not table["is_study"].all():
            conditions["all"] = table
        results = ResultTables()
        prediction_tables = []
        for condition, rows in conditions.items():
            sizes = rows["split"].value_counts()
            log.info("Training on %d posts (%s)", sizes["train"], condition)
            predictions = self._predict_test(
                plan, plan.detector_config.target.validate_labels(rows, SPLITS), tracker
            )
            score_range = (
                f"from a score of {min_score:g} up" if condition == "study" and min_score else "of any score"
            )
            title = f"Trained on {sizes['train']:,} posts {score_range}, with {sizes['dev']:,} for dev."
            results.tables.append(_evaluate_models(condition, title, splits.test, predictions, plan, results))
            prediction_tables.append(
                splits.test[["id", "text", "score", "label"]].assign(trained_on=condition, **predictions)
            )
        with tracker.time_stage("leaks"):
            results.tables.append(_evaluate_leakage(plan, results))
        results.publish(tracker, "reception", pd.concat(prediction_tables))

    def _predict_test(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> Arrays:
        """Train every model on `table`, and return its predictions for the test rows."""
        dataset = compute_features(plan.detector_config, table, plan.cache, plan.executor, tracker.time_stage)
        table = dataset.to_baseline_table()
        splits = Splits(table)
        training_rows = {"dev": splits.train, "test": splits.train_dev}
        predictions = {
            split: _predict_from_words(rows, splits[split]) for split, rows in training_rows.items()
        }
        rank_table = table.assign(label=splits.train_dev["score"].rank(pct=True))
        for name, baseline in plan.build_baselines("reception.benchmarks", self.benchmarks).items():
            with tracker.time_stage(name):
                labeled_table = rank_table if baseline.learns_ranks else table
                for split, values in baseline.predict_held_out(
                    labeled_table, plan.config.seed, plan.cache
                ).items():
                    predictions[split][name] = values
        with tracker.time_stage("theories"):
            training = train_detector(plan.detector_config, dataset, plan.cache, create_provider)
        for split, rows in training_rows.items():
            predictions[split]["theories"] = training.predict_split(split)["ensemble"]
            if "state" in table:
                states = list(splits[split]["state"])
                predictions[split]["probe"] = _predict_from_features(
                    list(rows["state"]), rows["score"], states
                )
        # The blend uses ranks, because refitting a model on train and dev can change its scale.
        dev_ranks, test_ranks = (pd.DataFrame(values).rank(pct=True) for values in predictions.values())
        return predictions["test"] | {
            "blend": _predict_from_features(dev_ranks, splits.dev["score"], test_ranks)
        }


def _predict_from_words(training_rows: pd.DataFrame, rows: pd.DataFrame) -> Arrays:
    """Fit the length and word models, and return their predictions for `rows`.

    They are fitted to the scores of `training_rows`, which carry more information than the binary labels.
    """
    texts, scores = list(training_rows["text"]), training_rows["score"].to_numpy()
    log_scores = compute_log_scores(scores)
    length_model = make_pipeline(SplineTransformer(extrapolation="constant"), Ridge())
    length_model.fit(np.log(training_rows[["words"]]), log_scores)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    tfidf_model = make_pipeline(vectorizer, Ridge(TFIDF_PENALTY)).fit(texts, log_scores)
    word_scores = fit_word_scores("", texts, scores)
    return {
        "length": length_model.predict(np.log(rows[["words"]])),
        "study_word_scores": np.array(word_scores.predict(rows["text"], "study")),
        "word_scores": np.array(word_scores.predict(rows["text"], "shrunk")),
        "tfidf": tfidf_model.predict(rows["text"]),
    }


def _predict_from_features(training_features: ArrayLike, scores: ArrayLike, features: ArrayLike) -> Array:
    """Predict log scores for `features` by ridge regression, with a leave-one-out choice of the penalty."""
    model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(0, 6, 13)))
    model.fit(np.asarray(training_features, float), compute_log_scores(np.asarray(scores)))
    return np.asarray(model.predict(np.asarray(features, float)))


def _evaluate_models(
    condition: str,
    title: str,
    test_rows: pd.DataFrame,
    predictions: Arrays,
    plan: Plan,
    results: ResultTables,
) -> TextTable:
    """Record the metrics of `predictions` for `test_rows` under `condition`, and return their table."""
    compare = partial(compare_models, resample_count=plan.config.evidence.resample_count)
    is_study, labels = test_rows["is_study"].to_numpy(), test_rows["label"].to_numpy()
    study_predictions = {model: predictions[model][is_study] for model in (REFERENCE_MODEL, *predictions)}
    cluster_ids, study_cluster_ids = compute_cluster_ids(test_rows), compute_cluster_ids(test_rows[is_study])
    study_aurocs, differences = compare(AUROC, labels[is_study], study_predictions, study_cluster_ids)
    overall_aurocs, _ = compare(AUROC, labels, predictions, cluster_ids)
    correlations, _ = compare(SPEARMAN, test_rows["score"].to_numpy(), predictions, cluster_ids)
    study_rows = pd.DataFrame({"label": labels[is_study], **study_predictions})
    body = []
    for model in predictions:
        agreements = plan.detector_config.target.compute_agreements(study_rows, model)
        is_chance_level = compute_agreement_p_value(agreements, study_cluster_ids) >= SIGNIFICANCE_LEVEL
        body.append(
            [
                format_name(model) + (" (not significant)" if is_chance_level else ""),
                results.record_estimate(f"{condition}/{model}/auroc", study_aurocs[model]),
                results.record_estimate(f"{condition}/{model}/lead", differences.get(model), "+.3f"),
                results.record_estimate(f"{condition}/{model}/auroc_all", overall_aurocs[model]),
                results.record_estimate(f"{condition}/{model}/spearman", correlations[model]),
            ]
        )
    return TextTable(
        f"{title} The first AUROC is on the {is_study.sum():,} test posts that the study would keep, "
        f"of which {labels[is_study].sum():,} are funny. The last two columns are on all {len(test_rows):,}.",
        ["Model", "AUROC", "Over TF-IDF", "AUROC, all posts", "Spearman"],
        body,
    )


def _evaluate_leakage(plan: Plan, results: ResultTables) -> TextTable:
    """Record how much edit notes and reposts inflate the AUROC of the word models, on the whole dataset."""
    variants = {
        "cleaned": {},
        "with_edit_tails": {"cut_edits": False},
        "with_reposts": {"join_reposts": False},
        "with_both": {"cut_edits": False, "join_reposts": False},
    }
    tables = {
        name: _replace_post_settings(plan.config.dataset, **settings).load().table_with_duplicates
        for name, settings in variants.items()
    }
    # Without a test file, every variant draws different splits. All use the test ids of the cleaned one.
    test_ids = Splits(tables["cleaned"]).test["id"]
    predictions, body = {}, {}
    for name, table in tables.items():
        is_test = table["id"].isin(test_ids)
        test_rows = table[is_test]
        predictions[name] = _predict_from_words(table[~is_test], test_rows)
        body[name] = [format_name(name), f"{(~is_test).sum():,}"]
    labels, cluster_ids = test_rows["label"].to_numpy(), compute_cluster_ids(test_rows)
    resample_count = plan.config.evidence.resample_count
    for model in ("word_scores", REFERENCE_MODEL):
        scores = {name: values[model] for name, values in predictions.items()}
        aurocs, effects = compare_models(AUROC, labels, scores, cluster_ids, resample_count=resample_count)
        for name, row in body.items():
            row.append(results.record_estimate(f"{name}/{model}/auroc", aurocs[name]))
            row.append(results.record_estimate(f"{name}/{model}/effect", effects.get(name), "+.3f"))
    return TextTable(
        f"What edit notes and reposts add to the AUROC, on the study's {len(test_rows):,} test posts.",
        ["Data", "Training posts", "Word scores", "Effect", "TF-IDF", "Effect"],
        list(body.values()),
    )


def _replace_post_settings(dataset: DatasetConfig, **settings: Any) -> DatasetConfig:
    return replace(dataset, posts=replace(dataset.posts, **settings))
