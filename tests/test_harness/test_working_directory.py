"""Under `hydra.job.chdir=true`, relative paths still resolve against the launch directory."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from runs import run_in_process, start_process
from word_list_runs import RUN_ARGUMENTS, make_labelled_texts, write_project

from thinc_humor.cli.main import main

CHDIR = "hydra.job.chdir=true"
SWEEP = ["sweep.trials=2", "sweep.space.ebm.max_bins=8,16"]


def find_directories_with(root, file_name):
    return [path.parent.relative_to(root).as_posix() for path in root.rglob(file_name)]


def count_finished_runs(directory):
    with closing(sqlite3.connect(directory / "mlflow.db")) as connection:
        return connection.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED'").fetchone()[0]


def test_run_reads_its_dataset_and_word_list_from_the_launch_directory(tmp_path, monkeypatch):
    write_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    run = run_in_process(Path("out"), *RUN_ARGUMENTS, "report.brief=true", CHDIR)
    assert run.scores["test/ensemble/auroc"] == 1


@pytest.mark.process
def test_sweep_reads_and_stores_everything_in_the_launch_directory(tmp_path):
    write_project(tmp_path)
    arguments = [*RUN_ARGUMENTS, "report.brief=true", *SWEEP, CHDIR, "hydra.run.dir=out"]
    assert start_process(tmp_path, *arguments, THINC_HUMOR_CACHE="relative_cache").wait() == 0
    for file_name in ("mlflow.db", "mlruns", "optuna.db", "relative_cache"):
        assert find_directories_with(tmp_path, file_name) == ["."]
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["metrics"]["test/ensemble/auroc"] == 1
    assert results["places"]["working"] == str(tmp_path)
    assert count_finished_runs(tmp_path) == 3


@pytest.mark.process
@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_multirun_jobs_share_the_launch_directory(tmp_path, launcher):
    write_project(tmp_path)
    arguments = ["-m", *RUN_ARGUMENTS, "report.brief=true", f"hydra/launcher={launcher}", "seed=0,1", CHDIR]
    process = start_process(
        tmp_path, *arguments, "hydra.sweep.dir=out", MLFLOW_TRACKING_URI="sqlite:///mlflow.db"
    )
    assert process.wait() == 0
    assert find_directories_with(tmp_path, "mlflow.db") == ["."]
    assert sorted(find_directories_with(tmp_path / "out", "results.json")) == ["0", "1"]
    assert count_finished_runs(tmp_path) == 2


def test_corpus_reads_a_relative_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = make_labelled_texts()
    table.assign(score=table.index * 3).to_csv("posts.csv", index=False)
    main(["corpus", "dataset=file", "dataset.path=posts.csv", "components=2", CHDIR, "hydra.run.dir=out"])
    assert json.loads(Path("out/results.json").read_text())["name"] == "posts/corpus"


def test_heads_resolves_its_output_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("thinc_humor.heads.training.train_heads", lambda _, directory, *__: directory.mkdir())
    main(["heads", "output=new_heads", CHDIR])
    assert find_directories_with(tmp_path, "new_heads") == ["."]
