"""Interrupted work resumes where it stopped, and gives the results of uninterrupted work."""

import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib.parallel import LokyBackend
from mlflow import MlflowClient
from runs import RunDirectory, fit_toy_detector, make_toy_table, run_in_process
from tiny_models import save_tiny_roberta, write_tiny_onepass

from thinc_humor.baselines import training
from thinc_humor.detector.ebm import _run_cached_job, fit_ebms
from thinc_humor.detector.features import compute_features
from thinc_humor.detector.training import train_on_train_split
from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.overrides import merge_overrides
from thinc_humor.harness.tracking import track_run
from thinc_humor.runtime.cache import Cache, NullCache
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.targets.classification import BinaryTarget
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.onepass import OnePass

pytestmark = pytest.mark.integration

STAGES = ["data", "series", "proxies", "theories", "benchmark", "baselines", "metrics", "files"]
KILLED_SCRIPT = Path(__file__).parents[1] / "killed.py"


@pytest.fixture(scope="module")
def default_plan():
    return compose_plan("ebm.interactions=2", "ebm.smoothing_rounds=20", "ebm.max_rounds=50")


@pytest.fixture(scope="module", params=["roberta", "cnn"])
def benchmark(request, tmp_path_factory):
    if request.param == "roberta":
        overrides = save_tiny_roberta(tmp_path_factory.mktemp("roberta"))
    else:
        overrides = ["benchmark=cnn_single"]
    overrides = merge_overrides(overrides, ["benchmark.batch_size=8", "benchmark.epochs=2"])
    return compose_plan(*overrides).baselines["benchmark"]


def interrupt_after_calls(monkeypatch, owner, method_name, call_count):
    """Raise KeyboardInterrupt after call number `call_count`. Return a list of all calls' arguments."""
    method = getattr(owner, method_name)
    calls = []

    def call_and_count(self, argument):
        method(self, argument)
        calls.append(argument)
        if len(calls) == call_count:
            raise KeyboardInterrupt

    monkeypatch.setattr(owner, method_name, call_and_count)
    return calls


@pytest.mark.process
def test_run_killed_in_every_stage_repeats_no_work_and_gives_the_same_results(
    toy_arguments, tmp_path, monkeypatch
):
    overrides = ["tools=onepass", "proxies=extended", "theories.names=[relief]", "hardware.precision=fp32"]
    overrides += ["benchmark=roberta", "benchmark.batch_size=40", "report.brief=false"]
    overrides += [*write_tiny_onepass(tmp_path / "onepass"), *save_tiny_roberta(tmp_path / "roberta")]
    arguments = merge_overrides(toy_arguments, overrides)
    monkeypatch.setenv("THINC_HUMOR_CACHE", str(tmp_path / "reference_cache"))
    reference_run = run_in_process(tmp_path / "reference", *arguments)

    monkeypatch.setenv("THINC_HUMOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    outputs = {}
    for stage in [*STAGES, "none"]:
        command = [sys.executable, KILLED_SCRIPT, stage, *arguments, "hydra.run.dir=out"]
        process = subprocess.run(
            command, cwd=tmp_path, start_new_session=True, stdout=subprocess.PIPE, text=True
        )
        assert process.returncode == (0 if stage == "none" else -signal.SIGKILL)
        outputs[stage] = process.stdout
    resumed_run = RunDirectory(tmp_path / "out")
    assert resumed_run.scores == reference_run.scores
    assert resumed_run.predictions.equals(reference_run.predictions)
    written_keys = (tmp_path / "written").read_text().split()
    text_count = make_toy_table()["text"].nunique()
    assert len(written_keys) == len(set(written_keys)) > text_count + resumed_run.scores["proxies/relief"]
    assert "resumes at step 1 of 2" in outputs["baselines"]
    assert not list(Cache.from_environment().checkpoint_directory.iterdir())
    assert [run.info.status for run in MlflowClient().search_runs(["1"])] == ["FINISHED"] + ["KILLED"] * 8


def test_live_run_is_not_marked_as_killed(tmp_path, cache):
    with track_run("live", "first", tmp_path, cache) as tracker, track_run("live", "second", tmp_path, cache):
        assert tracker.client.get_run(tracker.run_id).info.status == "RUNNING"


@pytest.mark.model
@pytest.mark.parametrize("batch_count", [1, 3])
def test_resumed_series_are_bitwise_equal_in_bf16(default_plan, cache, monkeypatch, batch_count):
    tool = OnePass(token_budget=64, hardware=Hardware(precision="bf16"))
    texts = list(replace(default_plan.config.dataset, limit=4).load().table["text"])
    expected_digest = compute_digest(compute_series([tool], texts, NullCache()).series)
    batches = interrupt_after_calls(monkeypatch, Cache, "put", batch_count)
    with pytest.raises(KeyboardInterrupt):
        compute_series([tool], texts, cache)
    assert compute_digest(compute_series([tool], texts, cache).series) == expected_digest
    assert sum(map(len, batches)) == len(texts)


@pytest.mark.parametrize("corruption", [None, "truncated", "overwritten"])
def test_benchmark_resumes_from_its_checkpoint_unless_it_is_corrupt(
    benchmark, corruption, cache, tmp_path, monkeypatch
):
    texts = [f"{prefix} number {index}" for prefix in ("Good cake", "Late tax") for index in range(10)]
    train_rows = pd.DataFrame({"text": texts, "label": np.repeat([1, 0], 10), "weight": 1.0})
    arguments = train_rows, train_rows[["text"]][::5], 0
    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_SECONDS", 0)
    saved_states = interrupt_after_calls(monkeypatch, training.Checkpoint, "_save", 3)
    with pytest.raises(KeyboardInterrupt):
        benchmark.fit_predict(*arguments, cache)
    [path] = cache.checkpoint_directory.iterdir()
    content = path.read_bytes()
    middle = len(content) // 2
    if corruption == "truncated":
        path.write_bytes(content[:middle])
    elif corruption == "overwritten":
        path.write_bytes(content[:middle] + b"\x55" * 999 + content[middle + 999 :])
    resumed_predictions = benchmark.fit_predict(*arguments, cache)
    assert [state["step"] for state in saved_states[:4]] == [1, 2, 3, 1 if corruption else 4]
    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_SECONDS", 1e9)
    expected_predictions = benchmark.fit_predict(*arguments, Cache(tmp_path / "uninterrupted"))
    np.testing.assert_array_equal(resumed_predictions, expected_predictions)


@pytest.mark.process
def test_interrupted_ebm_keeps_its_finished_bags(default_plan, cache, monkeypatch):
    features = np.random.default_rng(0).normal(size=(300, 6))
    labels = (features[:, 0] * features[:, 1] > 0).astype(int)
    config = replace(default_plan.config.ebm, monotone=False)  # A monotone EBM takes two fits.
    # One fit submits 12 jobs: four bags each of main effects, interaction rankings and interactions.
    arguments = BinaryTarget(), [features], [1] * 6, labels, np.ones(300), config, 0
    [expected_ebm] = fit_ebms(*arguments, NullCache())
    submit = LokyBackend.submit
    job_keys, cache_hits = [], []

    def submit_and_record(self, cached_job, callback):
        if len(cache_hits) == 8:
            cache_hits.append("interrupted")
            raise KeyboardInterrupt
        _, _, key = cached_job.args
        job_keys.append(key)
        cache_hits.append(bool(cache.get([key])))
        if cache_hits[-1]:  # Without its function, the job fails unless it uses the cached result.
            cached_job = partial(cached_job.func, None, cache, key)
        return submit(self, cached_job, callback)

    monkeypatch.setattr(LokyBackend, "submit", submit_and_record)
    with pytest.raises(KeyboardInterrupt):
        fit_ebms(*arguments, cache)
    np.testing.assert_equal(fit_ebms(*arguments, cache)[0].arrays, expected_ebm.arrays)
    assert cache_hits == [False] * 8 + ["interrupted"] + [True] * 8 + [False] * 4
    assert not cache.get(job_keys)


def test_pickle_in_the_cache_executes_no_code(cache, tmp_path):
    payload = f"cos\nmkdir\n(V{tmp_path / 'executed'}\ntR.".encode()
    cache.put({"key": {"result": np.frombuffer(payload, np.uint8)}})
    assert _run_cached_job(lambda: 7, cache, "key") == 7
    assert not (tmp_path / "executed").exists()


@pytest.mark.process
def test_concurrently_fitted_theories_equal_sequentially_fitted_ones(default_plan, monkeypatch):
    toy_config = fit_toy_detector().model_.config
    config = replace(toy_config, ebm=default_plan.config.ebm)
    table = make_toy_table().assign(weight=1.0, id=range(160))
    dataset = compute_features(config, table, NullCache(), default_plan.executor)
    fits = []
    for core_count in (2, 16):
        monkeypatch.setattr("thinc_humor.detector.training.cpu_count", lambda count=core_count: count)
        ebms = train_on_train_split(config, dataset, NullCache()).model.primary_submodel.ebms
        fits.append([(name, ebm.arrays) for name, ebm in ebms.items()])
    np.testing.assert_equal(*fits)
