"""Commands lose no file, store no secret, and leave no process running."""

import shutil
import subprocess
import sys
from pathlib import Path

import hydra
import psutil
import pytest
from mlflow import MlflowClient
from runs import JOKE, fit_toy_detector, run_in_process, wait_until

from thinc_humor import Detector
from thinc_humor.cli.main import main
from thinc_humor.harness.launch import open_hydra
from thinc_humor.harness.overrides import escape_override
from thinc_humor.harness.tracking import MANIFEST_FILE, OutputDirectory
from thinc_humor.runtime.errors import InputError, redact_secrets
from thinc_humor.runtime.files import list_files, write_atomically

SAVED_DETECTOR = Path(__file__).parents[1] / "saved/format_1"
WORKER_PROGRAM = """
import time
from joblib import Parallel, delayed
from thinc_humor.detector.ebm import cache_bag_results
from thinc_humor.runtime.cache import NullCache
from thinc_humor.runtime.parallel import run_in_processes
{}
print(flush=True)
time.sleep(300)
"""


def list_relative_paths(directory):
    return {path.relative_to(directory).as_posix() for path in list_files(directory)}


def test_replaced_file_keeps_its_permissions_and_symbolic_links(tmp_path):
    target = tmp_path / "private"
    target.touch(0o600)
    (tmp_path / "link").symlink_to("private")
    write_atomically(tmp_path / "link", "new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
    assert (tmp_path / "link").is_symlink()


def test_saved_detector_is_replaced_atomically(tmp_path, monkeypatch):
    fit_toy_detector().save(tmp_path)
    (tmp_path / "notes.txt").touch()
    original_contents = {path: path.read_bytes() for path in list_files(tmp_path)}
    other_detector = Detector.load(SAVED_DETECTOR)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(other_detector.model_.tools["onepass"], "save", None)
        other_detector.save(tmp_path)
    assert {path: path.read_bytes() for path in list_files(tmp_path)} == original_contents
    other_detector.save(tmp_path)
    assert list_relative_paths(tmp_path) == list_relative_paths(SAVED_DETECTOR) - {"answers.json"} | {
        "notes.txt"
    }


@pytest.mark.parametrize("has_manifest", [True, False], ids=["current release", "first release"])
@pytest.mark.integration
def test_reused_directory_holds_one_run_and_the_users_files(toy_run, toy_arguments, tmp_path, has_manifest):
    directory = shutil.copytree(toy_run.directory, tmp_path / "out")
    if not has_manifest:
        (directory / MANIFEST_FILE).unlink()
        shutil.rmtree(directory / "paper")
    user_files = {"notes.txt", "model/notes.txt", "figures/mine.png"}
    for name in user_files:
        (directory / name).touch()
    original_contents = {path: path.read_bytes() for path in list_files(directory) if path.suffix != ".log"}
    with pytest.raises(SystemExit, match="10"):
        run_in_process(directory, *toy_arguments, "dataset.limit=6")
    assert all(path.read_bytes() == content for path, content in original_contents.items())

    run_in_process(directory, *toy_arguments)
    visible_files = {name for name in list_relative_paths(directory) if not name.startswith(".")}
    run_files = {"results.json", "config.yaml", "predictions.csv", "verdicts.csv", "commands.log"}
    assert visible_files == user_files | run_files
    assert "report.brief=true" in (directory / ".hydra/overrides.yaml").read_text()
    assert not any(toy_run.results["run_id"] in path.read_text() for path in list_files(directory))
    with pytest.raises(InputError, match=r"No detector\.json"):
        Detector.load(directory)


def test_earlier_children_are_deleted_and_a_foreign_file_is_not_overwritten(tmp_path):
    source, directory = tmp_path / "source", tmp_path / "out"
    source.mkdir()
    (source / "results.json").write_text("new")
    earlier_output = OutputDirectory(directory)
    for subdirectory in ("full/seed0", "full/seed1", "."):
        earlier_output.add_files(source, directory / subdirectory)
    OutputDirectory(directory / "mine").add_files(source, directory / "mine")
    OutputDirectory(directory).add_files(source, directory / "full/seed0")
    expected_files = {MANIFEST_FILE, "full/seed0/results.json", f"mine/{MANIFEST_FILE}", "mine/results.json"}
    assert list_relative_paths(directory) == expected_files
    (directory / "results.json").write_text("foreign")
    with pytest.raises(InputError, match="is not from a run"):
        OutputDirectory(directory).add_files(source, directory)
    assert (directory / "results.json").read_text() == "foreign"


@pytest.mark.integration
def test_project_with_special_characters_can_be_moved_and_copied(
    toy_run, toy_arguments, tmp_path, monkeypatch, capfd
):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    original, moved, copied = (tmp_path / name for name in ("données #1?", "100%41 моё", "copy"))
    original.mkdir()
    monkeypatch.chdir(original)
    run_id = run_in_process(Path("out"), *toy_arguments).results["run_id"]
    MlflowClient().log_artifacts(run_id, str(toy_run.directory / "model"), "model")
    monkeypatch.chdir(original.rename(moved))
    run_in_process("out", *toy_arguments, "+ablation=no_relief")
    moved_files = list_relative_paths(moved)
    monkeypatch.chdir(shutil.copytree(moved, copied))
    run_in_process("out", *toy_arguments, "+ablation=only_relief")
    assert list_relative_paths(moved) == moved_files
    shutil.rmtree(moved)
    capfd.readouterr()
    main(["compare"])
    main(["explain", JOKE, "--model", run_id])
    output = capfd.readouterr().out
    assert all(part in output for part in ("no_relief", "only_relief", "The probability of a joke"))
    assert list(tmp_path.iterdir()) == [copied]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cret@h:5432/db",
        "postgresql://me:s3c/r,e t@'x@h/db",
        "redis://:s3cret@h",
        "postgresql://h:5432/db?user=me&password=s3cret&sslmode=require",
        "mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Ds3cret",
    ],
)
def test_override_hides_a_password_and_resolves_to_the_full_url(url):
    override = escape_override(f"sweep.storage={url}", is_multirun=False)
    assert "s3c" not in override + redact_secrets(url)
    with open_hydra():
        assert hydra.compose("run_schema", [override]).sweep.storage == url


def test_url_without_a_password_is_not_redacted():
    text = "Cannot reach http://127.0.0.1:5000 or postgresql://me@h:5432/db"
    assert redact_secrets(text) == text


@pytest.mark.parametrize("flags", [[], ["-m"], ["--cfg", "job", "--resolve"]], ids=["run", "multirun", "cfg"])
@pytest.mark.integration
def test_password_reaches_no_file_or_output(toy_arguments, tmp_path, monkeypatch, capfd, flags):
    config_directory = shutil.copytree(toy_arguments[1], tmp_path / "conf")
    (config_directory / "mine").mkdir()
    (config_directory / "mine/a.yaml").write_text(
        "# @package dataset\nurl: http://me:s3cret@127.0.0.1:9/data"
    )
    project = tmp_path / "project"
    project.mkdir()
    monkeypatch.chdir(project)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    sweep = ["sweep.trials=1", "sweep.space.seed=[1]", "sweep.storage=sqlite:///optuna.db?password=s3cret"]
    main(["run", *flags, "--config-dir", str(config_directory), *toy_arguments[2:], "+mine=a", *sweep])
    assert "s3cret" not in "".join(capfd.readouterr())
    paths = list_files(project)
    assert "--cfg" in flags or {"config.yaml", "hydra.yaml", "mlflow.db"} <= {path.name for path in paths}
    assert not [path for path in paths if b"s3cret" in path.read_bytes()]


@pytest.mark.process
@pytest.mark.parametrize(
    "statement",
    [
        "list(run_in_processes([int] * 2, True))",
        "with cache_bag_results(NullCache(), ''): Parallel(2)([delayed(abs)(1)] * 2)",
    ],
    ids=["proxies and figures", "bags"],
)
def test_workers_exit_after_their_parent_is_killed(statement):
    def is_alive(process):
        return process.is_running() and process.status() != "zombie"

    command = [sys.executable, "-c", WORKER_PROGRAM.format(statement)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    try:
        assert len(workers) >= 2
        wait_until(lambda: not any(map(is_alive, workers)), timeout=20)
    finally:
        for worker in filter(psutil.Process.is_running, workers):
            worker.kill()
