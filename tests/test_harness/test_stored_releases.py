"""Runs, studies and detectors that released code wrote, on texts of the sample with planted words.

release_1 was written by commit bf8e439 and release_2 by 330b2bc. Only their absolute paths were replaced.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hydra.utils import get_class
from mlflow import MlflowClient
from mlflow.entities import Param
from runs import TOY_EVIDENCE, run_in_process

from thinc_humor import Detector, load_run
from thinc_humor.baselines.roberta import Roberta
from thinc_humor.cli.main import main
from thinc_humor.harness.config import write_config
from thinc_humor.migrations.runs import MOVED_TARGETS, upgrade_config
from thinc_humor.runtime.files import read_yaml
from thinc_humor.runtime.hardware import has_avx2

SAVED = Path(__file__).parents[1] / "saved"
TARGETS = ["two_classes", "several_classes", "rating", "winner"]
STORED_TARGETS = {
    "models.benchmark": "CNN Roberta",
    "baselines.cnn": "CNN",
    "baselines.roberta": "Roberta",
    "baselines.simple": "AlwaysJoke Length Majority Mean NaiveBayes Probe Surface Tfidf",
    "harness.experiments.ablations": "Ablations",
    "harness.experiments.checkup": "Checkup",
    "harness.experiments.reception": "Reception",
    "harness.experiments.robustness": "Robustness",
    "harness.experiments.run": "Run",
    "harness.experiments.survey": "Survey",
    "harness.experiments.sweep": "Sweep",
    "harness.experiments.transfer": "Transfer",
    "tools.causal": "CausalModel",
    "tools.conceptnet": "ConceptNet",
    "tools.discovered": "Discovered",
    "tools.executor": "Executor Ray",
    "tools.lexicon": "Lexicon",
    "tools.onepass": "OnePass",
    "tools.prefixes": "Classifier ZeroShot",
    "tools.tagger": "Tagger",
}
"""Every `_target_` in the configs and docs of a release."""
WORD_LIST_ARGUMENTS = ["--config-dir", "config", "+experiment=words", "hardware.precision=fp32"]
SWEEP_ARGUMENTS = ["report.brief=true", "sweep.trials=3", "+sweep.space.ebm.max_bins=[8,16,32]"]

FIRST_RELEASE_ARGUMENTS = [
    *("dataset=file", "dataset.path=jokes.csv", "benchmark=none", "theories.names=[relief,superiority]"),
    *("hardware.precision=fp32", "report.brief=true", "ebm.outer_bags=1", "ebm.interactions=0"),
    # The changelog's upgrade step for proxies=overlapping.
    "proxies=widest",
    *(f"~proxies.hypotheses.{name}" for name in ("unexpected_word", "context_gain", "wordplay", "closure")),
    # The changelog's upgrade step for ebm=smooth.
    *("ebm.learning_rate=0.05", "ebm.early_stopping_rounds=50", "ebm.monotone=false"),
    *("ebm.smoothing_rounds=500", "ebm.interaction_smoothing_rounds=50"),
]


@pytest.fixture
def enter_project(tmp_path, monkeypatch):
    def enter_project(release):
        monkeypatch.chdir(shutil.copytree(SAVED / release, tmp_path / "project"))

    return enter_project


@pytest.fixture
def use_project_store(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")


def repeat_run(directory):
    """Return the stored run and its repetition. Their verdicts can differ, which sets the exit status 1."""
    try:
        main(["rerun", directory, "-o", "again"])
    except SystemExit as error:
        assert error.code in (0, 1)
    return load_run(directory), load_run("again")


def assert_study_resumes(dataset_arguments, study_id):
    with closing(sqlite3.connect("optuna.db")) as database:
        database.executescript(Path("optuna.sql").read_text())
        query = (
            "SELECT value FROM trial_values JOIN trials USING (trial_id) WHERE study_id = ? ORDER BY number"
        )
        stored_values = [value for [value] in database.execute(query, [study_id])]
        run_in_process(Path("out"), *dataset_arguments, *SWEEP_ARGUMENTS)
        assert len(database.execute(query, [study_id]).fetchall()) == 3
    assert pd.read_csv("out/sweep/trials.csv")["value"][:2].tolist() == pytest.approx(stored_values)


def test_every_stored_target_names_a_class():
    for module, names in STORED_TARGETS.items():
        for name in names.split():
            target = f"thinc_humor.{module}.{name}"
            component = get_class(MOVED_TARGETS.get(target, target))
            assert is_dataclass(component) and component.__name__ == name


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("features", ["word_list", pytest.param("discovered", marks=pytest.mark.model)])
def test_detector_predicts_as_in_its_release(features, target, tmp_path):
    directory = SAVED / "release_2" / features / target
    expected = json.loads((directory / "answers.json").read_bytes())
    Detector.load(directory).save(tmp_path)
    for path in (directory, tmp_path):
        detector = Detector.load(path, precision="fp32")
        predict = detector.predict if target == "rating" else detector.predict_proba
        outputs = predict(expected["texts"], **expected["options"])
        np.testing.assert_allclose(outputs, expected["outputs"], atol=1e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_run_opens_with_its_stored_verdict(target):
    directory = SAVED / "release_2/word_list" / target
    stored = json.loads((directory / "results.json").read_bytes())
    run = load_run(directory)
    assert run.verdicts == stored["verdicts"]
    assert run.evidence.table["theory"].tolist() == ["fruit"]
    assert "fruit" in run._repr_html_()
    assert len(run.scores) > 0


@pytest.mark.parametrize("release", ["release_1", "release_2"])
def test_run_with_the_default_benchmark_is_planned_and_compared(release, enter_project, monkeypatch, capfd):
    enter_project(release)
    main(["compare", "--json", "benchmark"])
    [compared] = json.loads(capfd.readouterr().out)["runs"]
    assert compared["score"]["value"] == pytest.approx(load_run("benchmark").metrics["test/ensemble/f1"])

    def exit_with_benchmark(plan, *_):
        raise SystemExit(plan.baselines["benchmark"])

    monkeypatch.setattr("thinc_humor.harness.rerun.execute_plan", exit_with_benchmark)
    with pytest.raises(SystemExit) as raised:
        main(["rerun", "benchmark", "-o", "again"])
    benchmark = raised.value.code
    assert isinstance(benchmark, Roberta), benchmark
    assert (benchmark.model, benchmark.frozen_layers) == ("FacebookAI/roberta-base", 11)


@pytest.mark.model
@pytest.mark.parametrize("release", ["release_1", "release_2"])
def test_run_with_the_default_benchmark_is_rerun(release, enter_project):
    enter_project(release)
    stored, repeated = repeat_run("benchmark")
    assert repeated.predictions["text"].equals(stored.predictions["text"])
    assert repeated.predictions["benchmark"].between(0, 1).all()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.integration
def test_word_list_run_is_rerun_with_the_same_theory_predictions(target, enter_project):
    """A release can change how the ensemble's weights and threshold are chosen."""
    enter_project("release_2")
    config_path = Path("word_list", target, "config.yaml")
    config = read_yaml(config_path)
    config["report"]["brief"] = True  # Neither change affects the predictions, and both save time.
    write_config(config | {"evidence": TOY_EVIDENCE}, config_path)
    stored, repeated = (run.predictions.query("split == 'dev'") for run in repeat_run(f"word_list/{target}"))
    assert repeated["text"].equals(stored["text"]) and len(stored) >= 30
    np.testing.assert_allclose(repeated["fruit"], stored["fruit"], atol=1e-6)


@pytest.mark.integration
def test_word_list_study_resumes(enter_project):
    enter_project("release_2")
    counts = [f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()]
    assert_study_resumes([*WORD_LIST_ARGUMENTS, *counts], study_id=1)


@pytest.mark.model
@pytest.mark.skipif(not has_avx2(), reason="requires AVX2")
def test_int8_study_resumes_on_any_processor(enter_project):
    enter_project("release_2")
    dataset = ["dataset=file", "dataset.path=texts.csv", "dataset.limit=50", "hardware.device=cpu"]
    detector = ["theories.names=[benign_violation]", "ebm.outer_bags=1", "ebm.interactions=0"]
    assert_study_resumes([*dataset, *detector, "benchmark=none"], study_id=2)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_custom_experiment_with_a_switch_is_converted(is_enabled):
    stored = read_yaml(SAVED / "release_2/benchmark/config.yaml")
    settings = {"sizes": [30] if is_enabled else []}
    stored["experiments"]["curve"] = {"_target_": "parts.Curve", "when": "curve.sizes", "settings": settings}
    config = upgrade_config(stored | {"curve": settings})
    assert "curve" not in config
    expected = {"curve": {"_target_": "parts.Curve", "settings": settings}} if is_enabled else {}
    assert config["experiments"] == expected
    assert upgrade_config(config) == config


def test_first_release_runs_compare_with_each_other(enter_project, capfd):
    enter_project("release_1")
    main(["compare", "--json", "no_relief", "full", "full1"])
    full, ablated = json.loads(capfd.readouterr().out)["runs"]
    assert full["seeds"] == [0, 1]
    assert ablated["settings"] == {"ablation.drop.theories": ["relief"]}
    assert ablated["score"]["value"] == pytest.approx(load_run("no_relief").metrics["test/ensemble/f1"])


@pytest.mark.model
def test_first_release_run_compares_with_a_new_run(enter_project, use_project_store, capfd):
    enter_project("release_1")
    client = MlflowClient()
    run_id = client.create_run("0", run_name="jokes/full", tags={"data.sha256": "0"}).info.run_id
    client.log_batch(run_id, params=[Param("seed", "0"), Param("mlflow_experiment", "thinc-humor")])
    client.log_artifacts(run_id, "full")
    client.set_terminated(run_id)
    name = run_in_process(Path("new"), *FIRST_RELEASE_ARGUMENTS, "threshold=0.5").results["name"]
    capfd.readouterr()
    main(["compare", "--json", "jokes/full", name])
    old_row, new_row = json.loads(capfd.readouterr().out)["runs"]
    assert (old_row["name"], new_row["name"]) == ("jokes/full", name)
    # proxies=widest also defines the calculators of the deleted hypotheses.
    unused_prefixes = tuple(
        f"proxies.{section}.{calculator}"
        for section in ("calculators", "meanings")
        for calculator in ("last_word", "peak", "total")
    )
    assert [key for key in new_row["settings"] if not key.startswith(unused_prefixes)] == []
    old_f1, new_f1 = (load_run(directory).metrics["test/ensemble/f1"] for directory in ("full", "new"))
    assert new_row["difference"]["value"] == pytest.approx(new_f1 - old_f1)


@pytest.mark.model
def test_first_release_study_resumes(enter_project, use_project_store):
    enter_project("release_1")
    with closing(sqlite3.connect("optuna.db")) as database:
        database.executescript(Path("optuna.sql").read_text())
        stored_values = [
            value for [value] in database.execute("SELECT value FROM trial_values ORDER BY trial_id")
        ]
    sweep = ["+sweep=ebm", "sweep.trials=3", "sweep.space.ebm.interactions.high=2"]
    run_in_process(Path("out"), *FIRST_RELEASE_ARGUMENTS, "tools.onepass.heads=heads", *sweep)
    assert pd.read_csv("out/sweep/trials.csv")["value"][:2].tolist() == pytest.approx(stored_values)
    [trial_run] = MlflowClient().search_runs(["1"], "tags.mlflow.parentRunId != ''")
    assert trial_run.info.run_name.endswith("trial2")
    assert len(MlflowClient().search_runs(["1"])) == 2
