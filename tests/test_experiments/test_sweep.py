"""Sweeps, with a real Optuna storage and MLflow store."""

import errno
import shlex
import signal

import optuna
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from mlflow import MlflowClient
from runs import get_child_runs, run_in_process

from thinc_humor.detector import ebm
from thinc_humor.harness.experiments.study import Dimension

pytestmark = pytest.mark.integration

OBJECTIVE = "dev/ensemble/average_precision"
MAX_BINS_SPACE = "+sweep.space.ebm.max_bins={low:8,high:256,log:true}"


@pytest.fixture
def run_sweep(toy_arguments, tmp_path):
    arguments = [*toy_arguments, "ebm.max_rounds=50"]
    arguments.append(f"sweep.storage=sqlite:///{tmp_path}/study.db")
    return lambda name, *overrides: run_in_process(tmp_path / name, *arguments, *overrides)


@pytest.fixture
def skip_charts(monkeypatch):
    monkeypatch.setattr("thinc_humor.harness.experiments.sweep.render_chart", lambda *_: b"")


def read_trials(run):
    return pd.read_csv(run.directory / "sweep/trials.csv")


def test_any_key_is_searched_on_dev_and_printed_command_reruns_best_trial(run_sweep, tmp_path, capsys):
    space = ["+sweep=ebm", "sweep.space.ebm.interactions.high=3"]
    space += ["+sweep.space.ensemble=[stacked,joint]", "+sweep.space.drop.series=[[],[animal,fruit]]"]
    run = run_sweep("out", "sweep.trials=5", *space, "+sweep.space.ebm.learning_rate={low:0.01,high:0.2}")
    command = shlex.split(capsys.readouterr().out.splitlines()[-1])
    client, table = MlflowClient(), read_trials(run)
    parent, trials = client.get_run(run.results["run_id"]), get_child_runs(client, run.results["run_id"])
    assert [trial.info.run_id for trial in trials] == table["run_id"].tolist() and len(trials) == 5
    assert not any(key.startswith("test/") for trial in trials for key in trial.data.metrics)
    assert run.scores[OBJECTIVE] == max(trial.data.metrics[OBJECTIVE] for trial in trials)
    assert parent.data.params["ebm.max_bins"] == str(table["ebm.max_bins"][table["value"].idxmax()])
    assert len(client.get_metric_history(parent.info.run_id, "sweep/objective")) == 5
    importances = [value for key, value in run.scores.items() if key.startswith("importance/")]
    assert (len(importances), sum(importances)) == (5, pytest.approx(1))
    paths = {artifact.path for artifact in client.list_artifacts(parent.info.run_id, "sweep")}
    assert paths == {
        "sweep/trials.csv",
        "sweep/history.svg",
        "sweep/importances.svg",
        "sweep/against_size.svg",
    }
    assert "mathdefault" not in (run.directory / "sweep/against_size.svg").read_text()

    assert command[:2] == ["thinc-humor", "run"] and not any("sweep" in argument for argument in command[3:])
    assert run_in_process(tmp_path / "rerun", *command[2:]).predictions.equals(run.predictions)


@pytest.mark.process
def test_killed_sweep_resumes_extends_and_is_scored_once(run_sweep, skip_charts, monkeypatch):
    initial_trials = read_trials(run_sweep("initial", "sweep.trials=3", "name=initial", MAX_BINS_SPACE))
    build_estimator, seen_configs = ebm.build_estimator, set()

    def terminate_in_second_new_trial(config, *arguments):
        seen_configs.add(repr(config))
        return (
            build_estimator(config, *arguments)
            if len(seen_configs) < 2
            else signal.raise_signal(signal.SIGTERM)
        )

    overrides = ["sweep.trials=6", "sweep.prune=false", "sweep.heartbeat=1", MAX_BINS_SPACE]
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(ebm, "build_estimator", terminate_in_second_new_trial)
        run_sweep("killed", *overrides)
    resumed = run_sweep("resumed", *overrides)
    table = read_trials(resumed)
    [killed_number] = set(range(7)) - set(table["trial"])
    assert table["value"][:3].equals(initial_trials["value"])
    statuses = [child.info.status for child in get_child_runs(MlflowClient(), resumed.results["run_id"])]
    assert statuses == ["KILLED" if number == killed_number else "FINISHED" for number in range(7)]

    monkeypatch.setattr("thinc_humor.harness.experiments.sweep.Run", None)
    assert run_sweep("repeated", "sweep.trials=6", MAX_BINS_SPACE).results == resumed.results


def test_failed_trials_do_not_stop_sweep_and_poor_trials_are_pruned(run_sweep, skip_charts, monkeypatch):
    build_estimator = ebm.build_estimator

    def fail_on_multiples_of_three(config, *arguments):
        return build_estimator(config, *arguments) if config.max_bins % 3 else 1 / 0

    monkeypatch.setattr(ebm, "build_estimator", fail_on_multiples_of_three)
    monkeypatch.setattr("thinc_humor.harness.experiments.study.STARTUP_TRIAL_COUNT", 2)
    # The series of the first theory decides how good a trial is after its first step.
    space = "+sweep.space.proxies.hypotheses.animal.series=[animal,weather]"
    run = run_sweep(
        "out", "sweep.trials=8", "seed=7", "theories.names=[superiority,relief]", MAX_BINS_SPACE, space
    )
    table = read_trials(run)
    assert len(table) == 8 and set(table["state"]) == {"complete", "pruned", "failed"}
    assert (table["state"] == "failed").equals(table["ebm.max_bins"] % 3 == 0)
    assert table["error"].dropna().str.startswith("ZeroDivisionError").all()
    assert run.scores[OBJECTIVE] == pytest.approx(table["value"].max())


def test_full_disk_stops_sweep_without_consuming_trial(run_sweep, skip_charts, monkeypatch):
    overrides = ["sweep.trials=1", "seed=11", "+sweep.space.ebm.max_bins=[9]"]

    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="No space left"):
        patch.setattr(ebm, "build_estimator", raise_disk_full)
        run_sweep("failed", *overrides)
    assert read_trials(run_sweep("resumed", *overrides))["state"].tolist() == ["complete"]


def test_error_names_cause_when_all_trials_fail(run_sweep):
    with pytest.raises(SystemExit, match=r"Every trial failed.*dev rows are not the sweep's"):
        run_sweep("out", "sweep.trials=2", "+sweep.space.dataset.limit=[24]")


def test_other_objective_creates_new_study_and_error_metric_is_minimized(run_sweep, skip_charts, tmp_path):
    learning_rates = "+sweep.space.ebm.learning_rate={low:0.001,high:0.2}"
    run_sweep("first", "sweep.trials=1", learning_rates)
    overrides = ["sweep.objective=dev/relief/calibration_error", learning_rates]
    run = run_sweep("second", "sweep.trials=2", *overrides)
    values = read_trials(run)["value"]
    assert run.scores["dev/relief/calibration_error"] == pytest.approx(values.min()) != values.max()
    assert len(optuna.get_all_study_names(f"sqlite:///{tmp_path}/study.db")) == 2


def test_storage_error_redacts_password(run_sweep):
    with pytest.raises(
        SystemExit, match=r"Cannot open sweep.storage=nosuch://me:\*\*\*@localhost/db"
    ) as exit_info:
        run_sweep(
            "out", "sweep.trials=1", "+sweep.space.seed=[0]", "sweep.storage=nosuch://me:s3cret@localhost/db"
        )
    assert "s3cret" not in str(exit_info.value)


@pytest.mark.parametrize(
    "value",
    [
        "all",
        "a b,c",
        "it's",
        "true",
        "3",
        "a\\",
        "a\\\n",
        "no\n",
        "[draft] é",
        None,
        True,
        [["a"], []],
        {"r": 0.5},
    ],
)
def test_choice_round_trips_through_hydra_grammar(value):
    [formatted] = Dimension.from_settings("key", [value]).boundary_values
    assert OverridesParser.create().parse_override(f"key={formatted}").value() == value
