"""A run's results as tables: `TextTable` for readers, and DataFrames for the CSV files."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from thinc_humor.detector.model import DetectorModel
from thinc_humor.discovery.diagnostics import REPLICATION_SEED_COUNT, FeatureProfile
from thinc_humor.discovery.naming import quote_phrases
from thinc_humor.evidence.evidence import Evidence
from thinc_humor.evidence.verdicts import (
    SkipReason,
    TheoryResult,
    TheoryResults,
    Verdict,
    VerdictLabel,
    is_informative,
)
from thinc_humor.metrics.scores import PAIR_ACCURACY, Metric
from thinc_humor.metrics.significance import Estimate
from thinc_humor.reporting.formatting import (
    TextTable,
    create_console,
    format_counts,
    format_estimate,
    format_interval,
    format_name,
    format_p_value,
)
from thinc_humor.reporting.wording import get_task_text
from thinc_humor.targets.base import Target

THEORY_COLUMNS = {
    "Verdict": "Supported if {task.positives} are as the theory predicts, contradicted if they go the other "
    "way, and inconclusive unless the corrected p is under 0.05. Inconclusive does not mean that there is no "
    "effect.",
    "AUROC": "How often {task.positive} fits the theory's predictions better than {task.negative} does. "
    "0.5 is a coin toss. Nothing is fitted for this.",
    "Chance": "The AUROCs that the test cannot tell from those of a meaningless theory, after the "
    "correction. It runs from 0 to 1 for a theory that could not be tested.",
    "p": "How often a meaningless theory would lie as far from chance.",
    "Corrected p": "p after Holm's correction for the number of tests, which decides the verdict.",
    "Rank": "Of theories that are thrown together from the real series, in random directions, "
    "the share that do as well. Lower is better.",
    "Share": "The theory's part of what all the theories explain together. The shares add up to about 100%.",
    "Unique": "The part that is lost when this theory alone is left out.",
    "Cost": "That loss as a rise in the log loss on dev, which is how an ablation measures it.",
}
"""A template for the definition of each column of `build_theory_table`."""
DISCOVERY_COLUMNS = {
    "Counts": "Which way it moves the answer, beside the theories and the features above it.",
    "Fires on": "The share of the train and dev texts.",
    "Name": "Whether the dev texts that it fires on have the name's phrases. It fits if half of them do.",
    "Comes back": f"How often it is found again, under {REPLICATION_SEED_COUNT} other seeds.",
}
METRIC_DEFINITIONS = {
    "f1": "F1 is 1 if every joke is found, with no false alarm.",
    "macro_f1": "The macro F1 is 1 if every text gets its class. A small class counts as much as a "
    "large one.",
    "accuracy": "The share of the texts that get their class.",
    "auroc": "How often a joke gets a higher probability than another text. 0.5 is a coin toss.",
    "calibration_error": "How far its probabilities are off, on average. Of the texts that get 0.8, 80% "
    "should be jokes.",
    "log_loss": "How surprised it is by the right answers. Lower is better.",
    "pair_accuracy": "The pair accuracy is how often it picks the right text of a pair. 0.5 is a coin toss.",
    "rmse": "The RMSE is how far a predicted rating is typically off. Lower is better.",
    "mean_error": "How far it is off on average. Large errors count for less than in the RMSE.",
    "spearman": "How well it puts the texts in order. 1 is perfect, and 0 is chance.",
}
MODEL_DEFINITIONS = {
    "discovered": "The discovered features alone. They were fitted only to the theories' errors.",
    "benchmark": "A neural network that learns from the texts themselves: a black box, with no reasons.",
    "always_joke": "Calls every text a joke. This is the floor for F1.",
    "majority": "Always answers with the commonest class.",
    "mean": "Always answers with the mean rating. This is the floor for the RMSE.",
    "length": "Picks the longer text, or the shorter if that won more often in training.",
    "tfidf": "Goes by which words occur.",
    "naive_bayes": "Goes by which words occur.",
    "surface": "Goes by length and punctuation alone.",
    "probe": "A black box on the series' own language model. Its lead is what the theories miss.",
}
SKIP_REASON_TEXTS = {
    SkipReason.TOO_FEW_TEXTS: "not tested, because there are too few texts",
    SkipReason.CONSTANT_SCORE: "not tested, because the values do not vary",
    SkipReason.NO_CONTROLS: "not tested, because a series comes from a tool without controls",
}
LEAD_COLUMN = "The ensemble is"


def describe_verdict(verdict: Verdict) -> str:
    """Return a clause with the reason for `verdict`, as in the column `why` of the CSV files."""
    if verdict.skip_reason:
        return SKIP_REASON_TEXTS[verdict.skip_reason]
    if verdict.label == VerdictLabel.SUPPORTED:
        return "the texts are as predicted, more so than with control series"
    if verdict.label == VerdictLabel.CONTRADICTED:
        return "the texts go the other way, more so than with control series"
    if verdict.is_significant_only_uncorrected:
        return f"p is {verdict.p:.2g}, but not significant among {verdict.family_size} tests"
    return "the test cannot tell it from chance, which does not rule out an effect"


def describe_lead(lead: Estimate) -> str:
    """Return the ensemble's `lead` over another model as "ahead by", "behind by" or "about level"."""
    if lead.low > 0:
        return f"ahead by {format_estimate(lead)}"
    if lead.high < 0:
        return f"behind by {format_estimate(Estimate(-lead.value, -lead.high, -lead.low))}"
    return f"about level ({abs(lead.low):.3f} behind to {lead.high:.3f} ahead)"


def clip_share(share: Estimate) -> Estimate:
    """Clip `share` and its interval to [0, 1]. Only sampling noise takes an estimate outside that range."""
    return Estimate(*(min(max(value, 0.0), 1.0) for value in (share.value, share.low, share.high)))


def format_share(share: Estimate | None) -> str:
    """Return `share` as a percentage with its interval, or an empty string if it is not informative."""
    return format_estimate(clip_share(share), ".0%") if share and is_informative(share) else ""


def format_sample_size(results: TheoryResults) -> str:
    """Return the number of texts or pairs that `results` are based on, such as "40 of 300 texts"."""
    sample = results.sample
    return (f"{sample.positive_text_count:,} of " if sample.is_class else "") + format_counts(sample.counts)


def format_metric_name(metric: Metric) -> str:
    """Return the title of `metric` for use inside a sentence. A title of one word keeps its case."""
    first_word, space, rest = metric.title.partition(" ")
    return f"{first_word.lower()} {rest}" if space else first_word


def format_feature_name(profile: FeatureProfile) -> str:
    """Return the quoted phrases that name the discovered feature of `profile`."""
    return quote_phrases(profile.feature.name_phrases) or "no phrase marks it"


def format_feature_direction(profile: FeatureProfile, target: Target) -> str:
    """Return the direction in which the feature of `profile` moves predictions, such as "for a joke"."""
    selection = profile.feature.selection
    outcome = f"“{selection.submodel_name}”" if target.is_multiclass else get_task_text(target).positive
    return f"{'for' if selection.sign > 0 else 'against'} {outcome}"


def define_theory_columns(target: Target | type[Target], columns: Sequence[str] = ()) -> dict[str, str]:
    """Return the definitions for `target` of those `columns` of a theory table that have one, or of all."""
    task = get_task_text(target)
    return {
        name: template.format(task=task)
        for name, template in THEORY_COLUMNS.items()
        if name in columns or not columns
    }


def build_theory_table(title: str, theories: Mapping[str, TheoryResult]) -> TextTable:
    """Return a table with the verdict, the test statistics and the shares of each of `theories`."""
    rows = [
        [
            format_name(name),
            result.verdict.label,
            format_estimate(result.verdict.auroc, ".2f"),
            format_interval(result.verdict.chance, ".2f"),
            format_p_value(result.verdict.p),
            format_p_value(result.verdict.p_holm),
            f"{result.rank:.0%}",
            format_share(result.share),
            format_share(result.unique),
            format_estimate(result.cost, "z.3f") if result.cost else "",
        ]
        for name, result in theories.items()
    ]
    return TextTable(title, ["Theory", *THEORY_COLUMNS], rows)


def print_theory_table(
    title: str, theories: Mapping[str, TheoryResult], target: Target | type[Target]
) -> None:
    """Print the columns of the table of `theories` that fit a terminal, and their definitions."""
    table = build_theory_table(f"{title} Brackets hold 95% intervals.", theories)
    table = table.select_columns(["Theory", "Verdict", "AUROC", "p", "Corrected p", "Share"])
    table.print()
    lines = (f"{name}: {text}" for name, text in define_theory_columns(target, table.header[2:]).items())
    create_console().print("", *lines, sep="\n", soft_wrap=True)


def build_cross_table(
    title: str, first_column: str, results_by_name: Mapping[str, TheoryResults]
) -> TextTable:
    """Return a table with a row per dataset or subgroup of `results_by_name`, and a column per theory."""
    theory_names = next(iter(results_by_name.values())).theories
    rows = []
    for name, results in results_by_name.items():
        verdicts = (result.verdict for result in results.theories.values())
        cells = (f"{verdict.label} {format_estimate(verdict.auroc, '.2f')}" for verdict in verdicts)
        rows.append([name, format_sample_size(results), *cells])
    return TextTable(title, [first_column, "Judged on", *map(format_name, theory_names)], rows)


def print_cross_table(title: str, first_column: str, results_by_name: Mapping[str, TheoryResults]) -> None:
    """Print the content of `build_cross_table` with a row for each theory, which fits a terminal."""
    rows = [
        [
            "" if index else f"{name} ({format_sample_size(results)})",
            format_name(theory),
            result.verdict.label,
            format_estimate(result.verdict.auroc, ".2f"),
        ]
        for name, results in results_by_name.items()
        for index, (theory, result) in enumerate(results.theories.items())
    ]
    TextTable(title, [first_column, "Theory", "Verdict", "AUROC"], rows).print()


def build_class_table(results: TheoryResults) -> TextTable:
    """Return a table of AUROCs with a row for each class of `results`, and a column for each theory."""
    suffixes = {VerdictLabel.SUPPORTED: " +", VerdictLabel.CONTRADICTED: " -"}
    rows = []
    for name, class_results in results.classes.items():
        verdicts = (result.verdict for result in class_results.theories.values())
        cells = (f"{verdict.auroc.value:.2f}{suffixes.get(verdict.label, '')}" for verdict in verdicts)
        rows.append([name, f"{class_results.sample.positive_text_count:,}", *cells])
    title = (
        "Each class against the rest: how often a text of the class fits a theory's predictions better than "
        "one of another class (AUROC). + marks a theory that is supported, and - one that is contradicted."
    )
    return TextTable(title, ["Class", "Texts", *map(format_name, results.theories)], rows)


def build_confusion_table(confusion: pd.DataFrame) -> TextTable:
    """Return the `confusion` matrix as a table. Its columns are numbered, as the names would not fit."""
    rows = [
        [f"{number}. {name}", *map(str, counts)]
        for number, (name, counts) in enumerate(confusion.T.items(), start=1)
    ]
    title = "The test texts of each class, by the class that the detector names."
    return TextTable(title, ["Class", *map(str, range(1, len(rows) + 1))], rows)


def build_discovery_table(profiles: Sequence[FeatureProfile], target: Target) -> TextTable:
    """Return a table of the discovered features in `profiles`, numbered in that order."""
    rows = [
        [
            f"discovered {number}",
            format_feature_name(profile),
            format_feature_direction(profile, target),
            f"{profile.firing_rate:.1%}",
            profile.name_check.outcome,
            f"{profile.reproduced_seed_count} of {REPLICATION_SEED_COUNT}",
            profile.confound.kind if profile.confound else "",
        ]
        for number, profile in enumerate(profiles, start=1)
    ]
    header = ["Feature", "Like texts with", *DISCOVERY_COLUMNS, "Flag"]
    return TextTable("Discovered features, from the one that adds most.", header, rows).select_columns(header)


def select_metrics(evidence: Evidence, names: Sequence[str]) -> dict[str, Metric]:
    """Return the target's metrics `names`, and the pair accuracy if the test split has minimal pairs."""
    target = evidence.model.target
    metrics = {name: target.metrics[name] for name in names}
    if "test/ensemble/pair_accuracy" in evidence.metrics and "pair_accuracy" not in target.metrics:
        metrics["pair_accuracy"] = PAIR_ACCURACY
    return metrics


def define_model_columns(evidence: Evidence) -> dict[str, str]:
    """Return the definition of each column of `build_model_table` after the first."""
    target = evidence.model.target
    primary = target.metrics[target.primary_metric]
    definitions = {
        primary.title: f"{METRIC_DEFINITIONS.get(target.primary_metric, '')} Brackets hold 95% intervals.",
        LEAD_COLUMN: f"How far the ensemble's {format_metric_name(primary)} lies from this model's.",
    }
    for name, metric in select_metrics(evidence, target.report_metrics).items():
        definitions[metric.title] = METRIC_DEFINITIONS.get(name, "")
    if target.has_threshold:
        definitions["Threshold"] = "The probability from which it calls a text a joke."
    definitions["Weight"] = "How much a model counts in the vote. It does not say which theory is true."
    return definitions


def define_model_rows(evidence: Evidence) -> dict[str, str]:
    """Return the definition of each row of `build_model_table` that is not the ensemble or a theory."""
    return {
        format_name(name): text for name, text in MODEL_DEFINITIONS.items() if name in evidence.thresholds
    }


def build_model_table(title: str, evidence: Evidence) -> TextTable:
    """Return a table of the test scores of the ensemble, each feature group and each baseline."""
    target, weights = evidence.model.target, evidence.model.weights
    metric_names = select_metrics(evidence, target.report_metrics)
    rows = [
        [
            format_name(name),
            format_estimate(evidence.score("test", name)),
            "" if name == "ensemble" else describe_lead(evidence.get_ensemble_lead(name)),
            *(f"{evidence.metrics[f'test/{name}/{metric}']:.3f}" for metric in metric_names),
            *([f"{threshold:.2f}"] if target.has_threshold else []),
            f"{weights[name]:.2f}" if name in weights else "",
        ]
        for name, threshold in evidence.thresholds.items()
    ]
    return TextTable(title, ["Model", *define_model_columns(evidence)], rows)


def build_verdict_frame(evidence: Evidence) -> pd.DataFrame:
    """Return verdicts.csv: a row for each hypothesis, with an empty `proxy`, then one per proxy of it."""
    frames = {}
    for subtask, results in evidence.subtask_results.items():
        rows = []
        for theory, result in results.theories.items():
            effects = evidence.compute_fitted_effects(subtask, theory)
            for hypothesis, hypothesis_verdict in result.hypotheses.items():
                proxies = [
                    proxy for proxy in evidence.model.theories[theory] if proxy.hypothesis == hypothesis
                ]
                tests = [("", "", hypothesis_verdict)]
                tests += [(proxy.name, proxy.direction, result.proxies[proxy.name]) for proxy in proxies]
                rows += [
                    {"theory": theory, "hypothesis": hypothesis, "proxy": name, "direction": direction}
                    | _serialize_verdict(verdict)
                    | {"effect": effects[hypothesis, name], "claim": proxies[0].claim}
                    for name, direction, verdict in tests
                ]
        frames[subtask] = pd.DataFrame(rows)
    return _concatenate_subtasks(frames)


def build_function_frame(model: DetectorModel) -> pd.DataFrame:
    """Return feature_functions.csv: a row for each step of each proxy's feature function."""
    frames = {}
    for subtask in model.target.subtask_names:
        blocks = []
        for group, proxies in model.feature_groups.items():
            for index, proxy in enumerate(proxies):
                steps = model.submodels[subtask].build_step_columns(group, index)
                step_count = len(steps["logit"])
                blocks.append(
                    {"theory": np.full(step_count, group), "proxy": np.full(step_count, proxy.name)} | steps
                )
        columns = {column: np.concatenate([block[column] for block in blocks]) for column in blocks[0]}
        frames[subtask] = pd.DataFrame(columns)
    return _concatenate_subtasks(frames)


def build_theory_frame(results_by_name: Mapping[str, TheoryResults], column: str) -> pd.DataFrame:
    """Return a row for each theory in each dataset, subgroup or class, whose name goes into `column`."""
    return pd.DataFrame(
        {column: name, "theory": theory, "texts": results.sample.text_count, "rows": results.sample.row_count}
        | _serialize_verdict(result.verdict)
        | result.to_metrics()
        for name, results in results_by_name.items()
        for theory, result in results.theories.items()
    )


def build_hypothesis_frame(results_by_name: Mapping[str, TheoryResults], column: str) -> pd.DataFrame:
    """Return a row for each hypothesis in each dataset or subgroup, whose name goes into `column`."""
    return pd.DataFrame(
        {column: name, "theory": theory, "hypothesis": hypothesis} | _serialize_verdict(verdict)
        for name, results in results_by_name.items()
        for theory, result in results.theories.items()
        for hypothesis, verdict in result.hypotheses.items()
    )


def _serialize_verdict(verdict: Verdict) -> dict[str, object]:
    return {"verdict": verdict.label.value, "why": describe_verdict(verdict), **verdict.to_metrics()}


def _concatenate_subtasks(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `frames`, with their keys in a first column `class` if there are several."""
    combined = pd.concat(frames, names=["class"]).reset_index("class").reset_index(drop=True)
    return combined if len(frames) > 1 else combined.drop(columns="class")
