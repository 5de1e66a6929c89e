"""An Optuna search over any settings, evaluated on dev. Only the best trial is scored on test."""

import logging
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import override

import optuna
import pandas as pd
from hydra.core.hydra_config import HydraConfig
from mlflow.exceptions import MlflowException
from optuna.exceptions import StorageInternalError
from optuna.trial import FrozenTrial

from thinc_humor.baselines.baseline import choose_baseline_threshold
from thinc_humor.datasets.splits import Splits
from thinc_humor.detector.features import FeatureDataset, compute_features
from thinc_humor.detector.model import DetectorModel
from thinc_humor.detector.training import train_stepwise
from thinc_humor.discovery.selection import create_provider
from thinc_humor.evidence.scores import add_predictions, score_predictions
from thinc_humor.harness.composition import recompose_plan
from thinc_humor.harness.config import EXPERIMENT_SECTIONS, SweepConfig
from thinc_humor.harness.experiments.experiment import Experiment
from thinc_humor.harness.experiments.run import Run
from thinc_humor.harness.experiments.study import (
    STATE_NAMES,
    Study,
    TrialFailedError,
    open_storage,
    parse_search_space,
)
from thinc_humor.harness.identity import (
    collect_input_digests,
    compute_run_identity,
    compute_study_keys,
    omit_keys,
)
from thinc_humor.harness.overrides import format_overrides, get_override_key, is_within, merge_overrides
from thinc_humor.harness.plan import Plan
from thinc_humor.harness.store import STORE_ERRORS
from thinc_humor.harness.tracking import PARENT_RUN_TAG, Tracker
from thinc_humor.reporting.charts import draw_sweep_history, draw_sweep_importances, draw_sweep_model_sizes
from thinc_humor.reporting.rendering import render_chart
from thinc_humor.runtime.errors import (
    InputError,
    ResourceUnavailableError,
    check_choice,
    check_minimum,
    redact_secrets,
)
from thinc_humor.runtime.formats import write_csv
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.tools.tool import compute_tool_digest

log = logging.getLogger(__name__)


@dataclass
class Sweep(SweepConfig, Experiment):
    """One worker of a sweep. The worker that ends the study continues as a plain run of the best trial."""

    @override
    def validate(self, plan: Plan) -> None:
        dimensions = parse_search_space(self.space)
        if self.trials < 0 or not dimensions:
            raise InputError("A sweep needs a number of trials above 0 and a space. Add +sweep=ebm.")
        target = plan.detector_config.target
        self.objective = self.objective or f"dev/ensemble/{target.sweep_metric}"
        if not (match := re.fullmatch(r"dev/(\w+)/(\w+)", self.objective)):
            raise InputError(f"sweep.objective must be dev/MODEL/METRIC, not '{self.objective}'.")
        models = ["ensemble", *plan.detector_config.theories, *plan.baselines]
        check_choice("model in sweep.objective", match[1], models)
        check_choice("metric in sweep.objective", match[2], target.metrics)
        check_minimum("sweep.heartbeat", self.heartbeat, 1)
        if plan.config.folds:
            raise InputError(
                "A sweep chooses on texts that the folds would then score. Remove folds or the sweep."
            )
        for dimension in dimensions:
            if dimension.key.partition(".")[0] in ("hydra", "folds", "experiments", *EXPERIMENT_SECTIONS):
                raise InputError(f"A sweep cannot search {dimension.key}.")
            for value in dimension.boundary_values:  # Building a plan and its baselines validates them.
                _ = recompose_plan(plan, format_overrides({dimension.key: value})).baselines

    @override
    def log_settings(self, plan: Plan, tracker: Tracker) -> None:
        """Log nothing. MLflow parameters are immutable, so those of the best trial are logged later."""

    @override
    def run(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> None:
        try:
            self._run_study(self._open_study(plan, tracker), plan, table, tracker)
        except StorageInternalError as error:
            cause = str(error.__cause__).partition("\n")[0]
            message = f"Cannot write to sweep.storage: {cause}. The finished trials are kept."
            raise ResourceUnavailableError(message) from error

    def _open_study(self, plan: Plan, tracker: Tracker) -> Study:
        def mark_killed(trial: FrozenTrial) -> None:
            log.info("Trial %d lost its worker, and does not count.", trial.number)
            for key in trial.user_attrs.keys() & {"run_id", "worker"}:
                with suppress(MlflowException):
                    tracker.client.set_terminated(trial.user_attrs[key], "KILLED")

        keys = compute_study_keys(plan, tracker.metadata["identity"], self.space, self.objective)
        metric = plan.detector_config.target.metrics[self.objective.rpartition("/")[2]]
        return Study.from_storage(
            open_storage(self.storage, self.heartbeat, mark_killed),
            [f"{self.get_run_name(plan)}-{key[:10]}" for key in keys],
            minimize=metric.lower_is_better,
            prune=self.prune,
            seed=plan.config.seed,
            worker_id=tracker.run_id,
        )

    def _run_study(self, study: Study, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> None:
        """Run the remaining trials of `study`, and score the best one on test unless another run does."""
        study_name = study.optuna_study.study_name
        tracker.log_tags({"sweep.study": study_name, "sweep.worker": self.worker})
        log.info("The study %s has %d of %d trials.", study_name, len(study.get_trials()), self.trials)
        dataset = compute_features(plan.detector_config, table, plan.cache, plan.executor, tracker.time_stage)
        with tracker.time_stage("sweep"):
            should_score = study.run_trials(TrialObjective(self, plan, dataset, tracker), self.trials)
        best_trial = study.get_best_trial()
        best_overrides = format_overrides(best_trial.params)
        rerun_command = _format_rerun_command(plan, best_overrides)
        identity_digest = compute_digest(omit_keys(tracker.metadata["identity"], "experiment"))
        scored_key = f"scored {len(study.get_trials())} trials for {identity_digest[:16]}"
        if scored_run_id := study.optuna_study.user_attrs.get(scored_key):
            log.info("The MLflow run %s has scored this study. Raise sweep.trials for more.", scored_run_id)
            # The download fails if that run was tracked in another store.
            with suppress(MlflowException), TemporaryDirectory() as directory:
                tracker.add_output_files(
                    Path(tracker.client.download_artifacts(scored_run_id, "", directory))
                )
            tracker.log_tags({"sweep.scored_in": scored_run_id})
        elif should_score:
            tracker.log_tags({"sweep.best_trial": best_trial.number, "sweep.rerun": rerun_command})
            self._score_best_trial(study, recompose_plan(plan, best_overrides), tracker)
            study.optuna_study.set_user_attr(scored_key, tracker.run_id)
        else:
            log.info("The study is complete. The worker of its last trial scores the best one.")
        print(f"\nTrial {best_trial.number} is the best. To run it alone:\n  {rerun_command}")

    def _score_best_trial(self, study: Study, best_plan: Plan, tracker: Tracker) -> None:
        """Make this run the parent of all workers' trials, and continue it as a plain run of `best_plan`."""
        for trial in study.optuna_study.trials:
            if "run_id" in trial.user_attrs and trial.user_attrs["worker"] != tracker.run_id:
                with suppress(MlflowException):  # The run may be deleted, or tracked in another store.
                    tracker.client.set_tag(trial.user_attrs["run_id"], PARENT_RUN_TAG, tracker.run_id)
        Run().log_settings(best_plan, tracker)
        self._publish_history(study, tracker, best_plan.config.report.format)
        table = self.read(best_plan)
        tracker.log_identity(compute_run_identity(best_plan, table, self))
        tracker.metadata["inputs"] = collect_input_digests(best_plan, table)
        Run().run(best_plan, table, tracker)

    def _publish_history(self, study: Study, tracker: Tracker, file_format: str) -> None:
        """Log the trials of `study` as metrics, and write their table and charts to sweep/."""
        trials, importances = study.build_trial_table(), study.compute_importances()
        for row in trials.dropna(subset="value").to_dict("records"):
            tracker.log_metrics({"sweep/objective": row["value"], "sweep/best": row["best"]}, row["trial"])
        states = list(trials["state"])
        tracker.log_metrics({f"sweep/{state}": states.count(state) for state in STATE_NAMES.values()})
        tracker.log_metrics({f"importance/{key}": importance for key, importance in importances.items()})
        charts = {
            "history": render_chart(draw_sweep_history, (trials, self.objective), file_format),
            "against_size": render_chart(draw_sweep_model_sizes, (trials, self.objective), file_format),
        }
        if importances:
            charts["importances"] = render_chart(draw_sweep_importances, (importances,), file_format)
        with tracker.publish() as directory:
            (directory / "sweep").mkdir()
            write_csv(trials, directory / "sweep/trials.csv")
            for name, content in charts.items():
                (directory / f"sweep/{name}.{file_format}").write_bytes(content)


def _format_rerun_command(plan: Plan, best_overrides: list[str]) -> str:
    """Return the shell command of `plan` with `best_overrides` in place of the sweep's settings."""
    sources = HydraConfig.get().runtime.config_sources
    options = [f"--config-dir={source.path}" for source in sources if source.provider == "command-line"]
    overrides = [
        override for override in plan.overrides if not is_within(get_override_key(override), "sweep")
    ]
    if not any(override.lstrip("+").startswith("sweep=") for override in plan.overrides):
        overrides.append("sweep.trials=0")  # The sweep may be enabled by a config file.
    return shlex.join(["thinc-humor", "run", *options, *merge_overrides(overrides, best_overrides)])


@dataclass
class TrialObjective:
    """The Optuna objective of `sweep`: a child run that is fitted on train and scored on dev, never on test.

    `plan` and `dataset` are those of the sweep's base settings, and `tracker` is the worker's run.
    """

    sweep: Sweep
    plan: Plan
    dataset: FeatureDataset
    tracker: Tracker

    def __call__(self, trial: optuna.Trial) -> float:
        """Sample the settings of `trial`, and return the value of `sweep.objective` under them."""
        dimensions = parse_search_space(self.sweep.space)
        parameters = {dimension.key: dimension.suggest_value(trial) for dimension in dimensions}
        overrides = format_overrides(parameters)
        label = f"Trial {trial.number}, {' '.join(overrides)}"
        try:
            with self.tracker.start_child(f"{self.tracker.name}/trial{trial.number}") as tracker:
                trial.set_user_attr("run_id", tracker.run_id)
                tracker.log_params(parameters)
                value = self._evaluate_trial(recompose_plan(self.plan, overrides), trial, tracker)
                tracker.log_tags({"sweep.state": "pruned" if value is None else "complete"})
        except (ResourceUnavailableError, OSError, *STORE_ERRORS):
            raise  # All remaining trials would fail in the same way, and count toward `sweep.trials`.
        except Exception as error:
            cause = redact_secrets(str(error))
            log.warning("%s: failed. %s", label, cause)
            trial.set_user_attr("error", f"{type(error).__name__}: {cause}"[:1000])
            raise TrialFailedError from error
        log.info("%s: %s", label, "pruned" if value is None else f"{self.sweep.objective} = {value:.4f}")
        if value is None:
            raise optuna.TrialPruned
        return value

    def _evaluate_trial(self, plan: Plan, trial: optuna.Trial, tracker: Tracker) -> float | None:
        """Return the objective under `plan`, or None if `trial` is pruned after its first theories."""
        config, objective = plan.detector_config, self.sweep.objective
        resample_count = plan.config.evidence.resample_count
        _, model_name, metric = objective.split("/")
        dataset = self._get_dataset(plan, tracker)
        dev_rows = Splits(dataset.table).dev
        can_prune = model_name == "ensemble" and list(config.theories) == list(
            self.plan.detector_config.theories
        )
        with tracker.time_stage("theories"):
            for training in train_stepwise(config, dataset, plan.cache, create_provider):
                model, predictions = training.model, training.predict_split("dev")
                if can_prune and (step := len(model.primary_submodel.ebms)) < len(config.theories):
                    rows = add_predictions(model.target, dev_rows, predictions, model.thresholds)
                    value = score_predictions(config.target, "dev", rows, [model_name], resample_count)[
                        objective
                    ]
                    tracker.log_metrics({"sweep/so_far": value}, step=step)
                    trial.report(value, step)
                    if trial.should_prune():
                        return None
        thresholds = dict(model.thresholds)
        if baseline := plan.baselines.get(model_name):
            table = Splits(dataset.to_baseline_table()).train_dev
            predictions[model_name] = baseline.predict_held_out(table, config.seed, plan.cache)["dev"]
            thresholds[model_name] = choose_baseline_threshold(
                baseline, training, table, predictions[model_name], plan.cache
            )
        rows = add_predictions(model.target, dev_rows, predictions, thresholds)
        scores = score_predictions(config.target, "dev", rows, predictions, resample_count)
        tracker.log_metrics(scores | _measure_model_size(model))
        check_choice("objective", objective, [key for key in tracker.metrics if key.endswith(f"/{metric}")])
        for key in ("dev/ensemble/accuracy", "size/terms", "size/logits"):
            trial.set_user_attr(key.rpartition("/")[2], tracker.metrics.get(key))
        return tracker.metrics[objective]

    def _get_dataset(self, plan: Plan, tracker: Tracker) -> FeatureDataset:
        """Return the sweep's features, or compute them again if the trial's `plan` changes their inputs."""
        if _get_feature_inputs(plan) == _get_feature_inputs(self.plan):
            return self.dataset
        table = self.sweep.read(plan)
        if _get_dev_labels(table) != _get_dev_labels(self.dataset.table):
            raise InputError("The trial's dev rows are not the sweep's, so their scores are not comparable.")
        return compute_features(plan.detector_config, table, plan.cache, plan.executor, tracker.time_stage)


def _get_feature_inputs(plan: Plan) -> list[object]:
    config, detector_config = plan.config, plan.detector_config
    tool_digests = list(map(compute_tool_digest, detector_config.tools.values()))
    return [config.dataset, config.extra, config.unseen, detector_config.theories, tool_digests]


def _get_dev_labels(table: pd.DataFrame) -> object:
    return Splits(table).dev[["id", "label"]].to_numpy().tolist()


def _measure_model_size(model: DetectorModel) -> dict[str, float]:
    """Return the number of terms in the EBMs of `model`, and the total size of their lookup tables."""
    ebms = [ebm for submodel in model.submodels.values() for ebm in submodel.ebms.values()]
    tables = [array for ebm in ebms for name, array in ebm.arrays.items() if name.endswith(".logits")]
    return {"size/terms": len(tables), "size/logits": sum(table.size for table in tables)}
