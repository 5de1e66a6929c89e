"""`thinc-humor rerun` and `load_run`."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from planted import TARGET_OVERRIDES, WORDS, make_planted_table, write_planted_project
from runs import TOY_EVIDENCE, RunDirectory, run_in_process

from thinc_humor import load_run
from thinc_humor.cli.main import main

pytestmark = pytest.mark.integration

FIRST_RELEASE = Path(__file__).parents[1] / "saved/release_1"


@pytest.fixture
def original_run(tmp_path, monkeypatch):
    """A run in a project with a store. The dataset's path is absolute, and the word list's relative."""
    project = tmp_path / "project"
    arguments = [*write_planted_project(project, make_planted_table(200)), *TARGET_OVERRIDES["rating"]]
    arguments += [f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()]
    arguments += ["+tools.file={_target_:thinc_humor.tools.lexicon.Lexicon,path:fruit.txt}", "~tools.lists"]
    (project / "fruit.txt").write_text("\n".join(WORDS["fruit"]))
    monkeypatch.chdir(project)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    return run_in_process(
        project / "outputs/first", *arguments, "theories.names=[fruit]", "report.brief=true"
    )


@pytest.fixture
def run_rerun(capfd):
    """Return a function that runs `thinc-humor rerun`, and returns its exit status and output."""

    def run_rerun(*arguments):
        capfd.readouterr()
        try:
            main(["rerun", *map(str, arguments)])
        except SystemExit as error:
            return error.code, capfd.readouterr().out
        return 0, capfd.readouterr().out

    return run_rerun


def test_rerun_reproduces_predictions_after_the_project_is_moved_and_its_yaml_deleted(
    original_run, run_rerun, tmp_path, monkeypatch
):
    run_id, predictions = original_run.results["run_id"], original_run.predictions.drop(columns="id")
    monkeypatch.chdir(tmp_path)
    moved_project = (tmp_path / "project").rename(tmp_path / "moved ${x}, too")
    shutil.rmtree(moved_project / "mine")
    outcomes = {"by_directory": run_rerun(moved_project / "outputs/first", "--fresh", "-o", "by_directory")}
    monkeypatch.chdir(moved_project)
    outcomes["by_id"] = run_rerun(run_id, "-o", tmp_path / "by_id")
    for name, (status, output) in outcomes.items():
        assert status == 0
        assert "are the same as" in output and "has changed" not in output
        assert RunDirectory(tmp_path / name).predictions.drop(columns="id").equals(predictions)
    assert load_run(run_id).predictions.equals(load_run("outputs/first").predictions)


def test_rerun_finds_the_project_of_a_copied_run_and_names_changed_inputs(original_run, run_rerun, tmp_path):
    directory = shutil.copytree(original_run.directory, tmp_path / "backup/outputs/first")
    assert run_rerun(directory)[0] == 0

    Path("fruit.txt").write_text("quince")
    status, output = run_rerun(directory)
    changes = output.partition("What has changed since:")[2]
    assert status == 1 and "predictions.csv differs in" in output
    assert "word list: file.entries" in changes and "the data" not in changes

    Path("fruit.txt").write_text("\n".join(WORDS["fruit"]))
    pd.read_csv("planted.csv")[1:].to_csv("planted.csv", index=False)
    changes = run_rerun(directory)[1].partition("What has changed since:")[2]
    assert "the data" in changes and "planted.csv" in changes and "word list" not in changes


def test_rerun_rejects_invalid_directories(toy_run, run_rerun, tmp_path):
    assert "would overwrite" in run_rerun(toy_run.directory, "-o", toy_run.directory)[0]
    assert "does not hold the files" in run_rerun(tmp_path)[0]


def test_first_release_experiment_is_rejected(run_rerun, tmp_path):
    config_path = shutil.copytree(FIRST_RELEASE / "full", tmp_path / "run") / "config.yaml"
    config_path.write_text(config_path.read_text().replace("seeds: []", "seeds: [0]"))
    assert "ablations cannot be repeated" in run_rerun(tmp_path / "run", "-o", tmp_path / "again")[0]


@pytest.mark.model
def test_first_release_run_is_repeated(run_rerun, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIRST_RELEASE, tmp_path / "project"))
    original = load_run("no_relief")
    assert "The first release" in run_rerun("no_relief", "-o", "again")[1]
    repetition = load_run("again")
    assert repetition.predictions["text"].equals(original.predictions["text"])
    assert set(repetition.verdicts) == {"superiority"}
    key = "test/naive_bayes/auroc"
    assert repetition.metrics[key] == pytest.approx(original.metrics[key])
