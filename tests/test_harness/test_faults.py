"""A failing disk, hub or store gives a one-line error and loses no finished work. All servers are local."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from huggingface_hub import snapshot_download
from huggingface_hub.constants import HF_HUB_CACHE
from runs import JOKE, RunDirectory, run_in_process
from tiny_models import write_tiny_onepass

from thinc_humor.harness.overrides import merge_overrides
from thinc_humor.reddit.word_scores import SUGGESTION_MODEL
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hub import load_tokenizer

pytestmark = pytest.mark.process

PROGRAM = [sys.executable, "-c", "from thinc_humor.cli.main import main; main()"]


def run_program(directory, *arguments, **environment):
    variables = (
        os.environ | {"no_proxy": "127.0.0.1"} | {name: str(value) for name, value in environment.items()}
    )
    return subprocess.run(
        [*PROGRAM, *arguments], cwd=directory, env=variables, capture_output=True, text=True
    )


def get_error_line(process):
    assert process.returncode == 1
    [line] = process.stderr.splitlines()
    return line


@contextmanager
def reserve_closed_port():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


@contextmanager
def serve_hub_error(status, error_code):
    class ErrorHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("X-Error-Code", error_code)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), ErrorHandler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def run_with_small_disk(directory, script, size="450k"):
    """Run the shell `script` in a mount namespace in which `disk` is a private file system of `size`."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("requires Linux's mount namespaces")
    (directory / "disk").mkdir()
    command = ["unshare", "-rm", "sh", "-c", f"mount -t tmpfs -o size={size} none disk && {script}"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_full_cache_disk_gives_one_line_and_the_run_resumes_with_more_space(toy_arguments, tmp_path):
    overrides = ["tools=onepass", "proxies=extended", "theories.names=[relief]", "hardware.precision=fp32"]
    arguments = merge_overrides(toy_arguments, [*overrides, *write_tiny_onepass(tmp_path / "onepass")])
    run = "THINC_HUMOR_CACHE=disk " + shlex.join([*PROGRAM, "run", *arguments, "hydra.run.dir=out"])
    script = f"{run}; status=$?; cp -r disk backup; mount -o remount,size=1g disk && {run} && exit $status"
    line = get_error_line(run_with_small_disk(tmp_path, script))
    assert line.startswith("Error: Cannot write to the cache in disk: No space left on device.")
    assert Cache(tmp_path / "backup").get_size() > 100_000
    expected_predictions = run_in_process(tmp_path / "reference", *arguments).predictions
    assert RunDirectory(tmp_path / "out").predictions["relief"].equals(expected_predictions["relief"])


@pytest.mark.parametrize(
    ("script", "size", "expected_cause"),
    [
        ("mount -o remount,ro disk && THINC_HUMOR_CACHE=disk RUN", "450k", "the cache in disk: "),
        ("RUN hydra.run.dir=disk report.brief=false", "150k", "No space left on device"),
        ("MLFLOW_TRACKING_URI=sqlite:///disk/mlflow.db RUN", "450k", "disk is full"),
    ],
    ids=["read-only cache", "full output directory", "full store"],
)
def test_unwritable_directory_gives_one_line(toy_arguments, tmp_path, script, size, expected_cause):
    script = script.replace("RUN", shlex.join([*PROGRAM, "run", *toy_arguments]))
    line = get_error_line(run_with_small_disk(tmp_path, script, size))
    assert expected_cause in line
    assert len(line) < 500


def test_checkpoint_on_a_full_disk_names_the_cause_and_keeps_the_previous_checkpoint(tmp_path):
    program = """
import pathlib, sys, torch
from thinc_humor.baselines.training import Checkpoint
from thinc_humor.runtime.cache import Cache
checkpoint = Checkpoint(Cache(pathlib.Path("disk")), "key")
checkpoint._save({"step": 1})
try:
    checkpoint._save({"step": 2, "model": torch.zeros(10**6)})
except ValueError as error:
    sys.exit(f"{checkpoint._load()} {error}")
"""
    line = get_error_line(run_with_small_disk(tmp_path, shlex.join([sys.executable, "-c", program])))
    assert line.startswith("{'step': 1} Cannot write to the cache in disk: No space left on device.")


@pytest.mark.parametrize(
    ("start_hub", "expected_cause"),
    [
        (partial(serve_hub_error, 404, "RepoNotFound"), "does not exist"),
        (partial(serve_hub_error, 403, "GatedRepo"), "is gated"),
        (reserve_closed_port, "cannot be reached"),
    ],
    ids=["missing", "gated", "no network"],
)
def test_unavailable_model_gives_one_line(toy_arguments, tmp_path, start_hub, expected_cause):
    arguments = merge_overrides(toy_arguments, ["benchmark=roberta", "benchmark.model=no/model"])
    with (
        start_hub() as port,
        ThreadPoolExecutor() as pool,
    ):  # Both commands wait for the retries concurrently.
        run_with_hub = partial(run_program, tmp_path, HF_ENDPOINT=f"http://127.0.0.1:{port}")
        explain_future = pool.submit(run_with_hub, "explain", JOKE, HF_HUB_CACHE=tmp_path / "empty")
        run_error = get_error_line(run_with_hub("run", *arguments))
    explain_error = get_error_line(explain_future.result())
    assert "HuggingFaceTB/SmolLM2-135M" in explain_error and expected_cause in explain_error
    assert "no/model" in run_error and expected_cause in run_error


@pytest.mark.parametrize("uri", ["http://127.0.0.1:{}", "postgresql+psycopg://me:s3cret@127.0.0.1:{}/runs"])
@pytest.mark.parametrize("command", [["run"], ["compare"], ["explain", JOKE, "--model", "0" * 32]])
def test_unreachable_tracking_server_gives_one_line(tmp_path, uri, command):
    with reserve_closed_port() as port:
        line = get_error_line(run_program(tmp_path, *command, MLFLOW_TRACKING_URI=uri.format(port)))
    assert line.startswith("Error: Cannot use MLflow's store at ")
    assert "refused" in line
    assert "s3cret" not in line


@pytest.mark.model
def test_run_with_downloaded_models_and_an_empty_cache_uses_no_network(sample_arguments, tmp_path):
    overrides = ["+ablation=only_superiority", "report.brief=true", "dataset.limit=20", "benchmark=roberta"]
    arguments = merge_overrides(
        sample_arguments, [*overrides, "benchmark.epochs=1", "benchmark.frozen_layers=11"]
    )
    run_in_process(tmp_path / "download", *arguments)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{listener.getsockname()[1]}",
            "HF_HUB_ETAG_TIMEOUT": 1,
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "THINC_HUMOR_CACHE": tmp_path / "cache",
        }
        assert run_program(tmp_path, "run", *arguments, **environment).returncode == 0
        assert run_program(tmp_path, "score", JOKE, "--suggest", **environment).returncode == 0
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.model
@pytest.mark.parametrize(
    "missing_files",
    [["tokenizer_config.json"], ["tokenizer*", "vocab.json", "merges.txt", "trees"]],
    ids=["one listed file", "all files and their listing"],
)
def test_partially_downloaded_tokenizer_is_rejected(tmp_path, monkeypatch, missing_files):
    model, revision = SUGGESTION_MODEL
    snapshot_download(model, revision=revision, allow_patterns="config.json")  # This caches the file listing.
    assert len(load_tokenizer(model, revision)) == 50265
    directory_name = "models--FacebookAI--roberta-base"
    ignore = shutil.ignore_patterns("blobs", "*.safetensors", *missing_files)
    shutil.copytree(Path(HF_HUB_CACHE, directory_name), tmp_path / directory_name, ignore=ignore)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="Cannot load the model FacebookAI/roberta-base"):
        load_tokenizer(model, revision)
