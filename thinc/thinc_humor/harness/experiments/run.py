"""The default experiment: train one detector and its baselines, and report the evidence about them."""

import logging
import shlex
from pathlib import Path
from typing import override

import pandas as pd
import yaml

from thinc_humor.datasets.loading import LoadedDataset
from thinc_humor.datasets.splits import Splits, count_groups_spanning_splits
from thinc_humor.detector.features import compute_features
from thinc_humor.detector.serialization import save_detector
from thinc_humor.detector.training import train_detector
from thinc_humor.discovery.diagnostics import DiscoveryDiagnostics, FeatureProfile
from thinc_humor.discovery.selection import create_provider
from thinc_humor.evidence.evidence import Evidence, collect_evidence
from thinc_humor.harness.config import escape_interpolations
from thinc_humor.harness.experiments.experiment import Experiment
from thinc_humor.harness.identity import collect_data_tags, get_library_versions
from thinc_humor.harness.mlflow_model import write_mlmodel
from thinc_humor.harness.plan import Plan
from thinc_humor.harness.tracking import Tracker
from thinc_humor.reporting.formatting import to_single_line
from thinc_humor.reporting.paper import write_paper
from thinc_humor.reporting.rendering import FigureWriter
from thinc_humor.reporting.report import render_report
from thinc_humor.reporting.summary import RunSummary, print_run_summary
from thinc_humor.reporting.tables import (
    build_function_frame,
    build_hypothesis_frame,
    build_theory_frame,
    build_verdict_frame,
)
from thinc_humor.reporting.wording import EXCLUSION_TEXTS, get_task_text
from thinc_humor.runtime.files import read_default_settings
from thinc_humor.runtime.formats import map_strings, write_csv
from thinc_humor.targets.base import Target, format_labels, get_decision_column

DISCOVERED_THEORY_NAME = "new_theory"
DISCOVERED_THEORY_HEADER = """\
# @package _global_
# Every discovered feature is a series here, and every confirmed one is a hypothesis. Keep the hypotheses that
# you find plausible, and reword them. Then test them on other data:
#   thinc-humor run --config-dir {config_directory} +experiment=discovered dataset=OTHER
"""
log = logging.getLogger(__name__)


class Run(Experiment):
    """The pipeline from texts to series, features, one EBM per theory, ensemble, evidence and report."""

    @override
    def run(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> Evidence:
        config, cache = plan.config, plan.cache
        loaded_dataset = config.dataset.load()
        tracker.log_tags(collect_data_tags(table, plan.detector_config.tools))
        _log_dataset_diagnostics(loaded_dataset, table, tracker)
        dataset = compute_features(plan.detector_config, table, cache, plan.executor, tracker.time_stage)
        with tracker.time_stage("theories"):
            training = train_detector(plan.detector_config, dataset, cache, create_provider)
        evidence = collect_evidence(training, plan.baselines, cache, config.evidence, tracker.time_stage)
        evidence.excluded_counts = +loaded_dataset.excluded_counts
        if config.folds:
            with tracker.time_stage("folds"):
                evidence = evidence.add_folds(config.folds, config.dataset.seed)
        with tracker.time_stage("evidence"):
            _record_verdicts(evidence, tracker)
        with tracker.time_stage("metrics"):
            tracker.log_metrics(evidence.metrics)
            tracker.set_description(RunSummary.from_evidence(evidence).to_markdown())
        with tracker.publish() as directory, tracker.time_stage("files"):
            _write_tables(evidence, directory)
            if len(loaded_dataset.duplicates):
                write_csv(loaded_dataset.duplicates, directory / "duplicates.csv")
            if not config.report.brief:
                _write_full_report(evidence, plan, tracker, directory)
        if tracker.is_root:
            print_run_summary(tracker.name, evidence)
        tracker.log_output_paths(**({} if config.report.brief else {"report": "report.html"}))
        return evidence


def run_child(plan: Plan, parent: Tracker, folder: str, log_level: int = logging.DEBUG) -> Evidence:
    """Execute `plan` as a nested run of `parent`.

    Parameters
    ----------
    plan : Plan
        The child's plan, from `Plan.child`.
    parent : Tracker
        The tracker of the calling experiment.
    folder : str
        The child's output directory, relative to that of `parent`.
    log_level : int
        The level at which the child logs its progress.

    Returns
    -------
    Evidence
        The child's trained model, predictions, metrics and verdicts.
    """
    experiment = Run()
    with parent.start_child(experiment.get_run_name(plan), folder, log_level) as tracker:
        evidence: Evidence = experiment.start(plan, tracker)
    return evidence


def _log_dataset_diagnostics(dataset: LoadedDataset, table: pd.DataFrame, tracker: Tracker) -> None:
    """Log the duplicates and excluded rows of `dataset`, and warn of groups in several splits of `table`."""
    if len(dataset.duplicates):
        retained = Splits(dataset.duplicates[~dataset.duplicates["removed"]])
        tracker.log_metrics({f"duplicates/{split}": len(retained[split]) for split in ("dev", "test")})
    tracker.log_metrics({f"left_out/{reason}": count for reason, count in dataset.excluded_counts.items()})
    for reason, count in (+dataset.excluded_counts).items():
        log.log(tracker.log_level, "%d %s are left out.", count, EXCLUSION_TEXTS[reason])
    for column in table.filter(["group", "context"]):
        if count := count_groups_spanning_splits(table, str(column)):
            log.warning(
                "%d of the dataset's %ss occur in several splits, which inflates scores.", count, column
            )


def _record_verdicts(evidence: Evidence, tracker: Tracker) -> None:
    """Add the verdicts and confirmed discoveries of `evidence` to the metadata of results.json."""
    metadata = tracker.metadata
    metadata["verdicts"] = evidence.results.verdict_labels
    if classes := evidence.results.classes:
        metadata["verdicts_by_class"] = {name: results.verdict_labels for name, results in classes.items()}
    if evidence.discovery:
        features = [profile.feature for profile in evidence.discovery.confirmed]
        metadata["discoveries"] = {feature.proxy.name: feature.name_phrases for feature in features}
    if subgroups := evidence.subgroup_results:
        metadata["verdicts_by"] = {value: results.verdict_labels for value, results in subgroups.items()}


def _write_tables(evidence: Evidence, directory: Path) -> None:
    """Write the CSV files that a brief run has too."""
    write_csv(_build_prediction_table(evidence), directory / "predictions.csv")
    write_csv(build_verdict_frame(evidence), directory / "verdicts.csv")
    if evidence.confusion is not None:
        write_csv(build_theory_frame(evidence.results.classes, "class"), directory / "classes.csv")
        confusion = evidence.confusion.add_prefix("predicted:").reset_index(names="class")
        write_csv(confusion, directory / "confusion.csv")
    if evidence.discovery:
        write_csv(evidence.discovery.table, directory / "discovered.csv")
    if "by" in evidence.dataset.table:
        tested = build_theory_frame(evidence.subgroup_results, "group")
        untested = [{"group": value, "texts": count} for value, count in evidence.untested_subgroups.items()]
        write_csv(pd.concat([tested, pd.DataFrame(untested)]), directory / "groups.csv")
    if evidence.subgroup_results:
        write_csv(build_hypothesis_frame(evidence.subgroup_results, "group"), directory / "hypotheses.csv")


def _build_prediction_table(evidence: Evidence) -> pd.DataFrame:
    """Return the rows of predictions.csv: every model's predictions, and the ensemble's decisions."""
    rows, target = evidence.predictions, evidence.model.target
    input_columns = ["id", "split", "context", "text", "label"]
    grouping_columns = ["fold", "pair", "repost", "group"]
    class_columns = [name for name in rows if str(name).startswith("ensemble:")]
    table = rows.filter([*input_columns, *evidence.thresholds, *grouping_columns, *class_columns])
    labels = {"label": rows["label"], target.decision_column: rows[get_decision_column(target, "ensemble")]}
    return table.assign(**{name: format_labels(target, values.to_numpy()) for name, values in labels.items()})


def _write_full_report(evidence: Evidence, plan: Plan, tracker: Tracker, directory: Path) -> None:
    """Write the files that `report.brief` omits: the model, the HTML report and the paper export."""
    config = plan.config
    write_csv(build_function_frame(evidence.model), directory / "feature_functions.csv")
    save_detector(evidence.model, directory / "model")
    write_mlmodel(evidence.model, directory / "model", tracker.run_id)
    if evidence.discovery and evidence.discovery.confirmed:
        path = directory / "theory/experiment/discovered.yaml"
        path.parent.mkdir(parents=True)
        content = _format_discovered_theory(evidence, evidence.discovery, tracker.directory.resolve())
        path.write_text(content, encoding="utf-8")
    figure_writer = FigureWriter(plan.cache, directory / "figures", config.report.format)
    page = render_report(evidence, tracker.name, config.report.examples, figure_writer)
    (directory / "report.html").write_text(page, encoding="utf-8")
    datasets = [config.dataset, *config.extra.values()]
    write_paper(directory / "paper", evidence, datasets, get_library_versions(), plan.cache)


def _format_discovered_theory(
    evidence: Evidence, discovery: DiscoveryDiagnostics, run_directory: Path
) -> str:
    """Return a config that makes a theory of the features of `discovery`, saved in `run_directory`."""
    config = evidence.model.config
    tool_name, tool = list(config.tools.items())[config.state_tool_index]
    profiles = {f"feature_{number}": profile for number, profile in enumerate(discovery.profiles, start=1)}
    discovered_tool = {
        "_target_": "thinc_humor.tools.discovered.Discovered",
        "heads": str(run_directory / "model" / "tools" / tool_name),
        "uniform": tool.identity()["uniform"],
        "outputs": {series: profile.feature.proxy.name for series, profile in profiles.items()},
    }
    hypotheses = {
        series: _build_hypothesis(series, profile, evidence.model.target)
        for series, profile in profiles.items()
        if profile.is_discovery
    }
    settings = {
        "tools": {"discovered": discovered_tool},
        "proxies": {"hypotheses": hypotheses},
        "theories": {"names": [*read_default_settings("theories")["names"], DISCOVERED_THEORY_NAME]},
    }
    config_directory = to_single_line(shlex.quote(str(run_directory / "theory")))
    return DISCOVERED_THEORY_HEADER.format(config_directory=config_directory) + yaml.safe_dump(
        map_strings(escape_interpolations, settings), sort_keys=False, allow_unicode=True, width=120
    )


def _build_hypothesis(series: str, profile: FeatureProfile, target: Target) -> dict[str, object]:
    """Return the entry of `proxies.hypotheses` for the discovered feature `profile`, exposed as `series`."""
    subject = get_task_text(target).positive
    if len(target.subtask_names) > 1:
        subject = f"a text of the class \u201c{profile.feature.selection.submodel_name}\u201d"
    degree = "more" if profile.marginal_sign > 0 else "less"
    claim = f"{subject[0].upper()}{subject[1:]} is {degree} like {profile.feature.proxy.similar_to}."
    return {
        "theory": DISCOVERED_THEORY_NAME,
        "series": series,
        "hypothesis": claim,
        "proxies": {"final": profile.marginal_direction},
    }
