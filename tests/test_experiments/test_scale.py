"""Parallel runs, launchers and real services, all on this machine."""

import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from threading import Barrier

import numpy as np
import optuna
import pandas as pd
import pytest
from mlflow import MlflowClient
from runs import RunDirectory, get_child_runs, run_in_process, start_process, wait_until
from services import kill_process_group, run_mlflow_server, run_postgres, run_ray_cluster

from thinc_humor.harness.composition import compose_config, compose_plan
from thinc_humor.runtime.cache import Cache, NullCache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import list_devices
from thinc_humor.tools.executor import Ray, compute_series
from thinc_humor.tools.onepass import OnePass

requires_ray = pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")


def get_tracked_runs(directory, pattern):
    client = MlflowClient(f"sqlite:///{directory}/mlflow.db")
    return [
        client.get_run(RunDirectory(path.parent).results["run_id"])
        for path in sorted(directory.glob(pattern))
    ]


@pytest.mark.process
def test_four_concurrent_jobs_on_empty_store_and_cache_are_all_tracked(toy_arguments, tmp_path):
    cache_directory = tmp_path / "cache"
    names = [f"job{index}" for index in range(4)]
    jobs = [
        start_process(tmp_path, *toy_arguments, f"name={name}", THINC_HUMOR_CACHE=str(cache_directory))
        for name in names
    ]
    assert [job.wait() for job in jobs] == [0] * 4
    runs = get_tracked_runs(tmp_path, "outputs/*/*/results.json")
    assert sorted((run.info.run_name, run.info.status) for run in runs) == [
        (name, "FINISHED") for name in names
    ]
    assert len({run.data.metrics["test/ensemble/calibration_error"] for run in runs}) == 1
    assert {path.suffix for path in cache_directory.rglob("*") if path.is_file()} == {".index", ".pack"}


def test_concurrent_fetches_compute_entry_once(tmp_path):
    barrier, computed_by = Barrier(4), []

    def fetch_entry(index):
        barrier.wait()
        return Cache(tmp_path).fetch("key", lambda: computed_by.append(index) or {"index": np.array([index])})

    with ThreadPoolExecutor(4) as pool:
        assert [entry["index"][0] for entry in pool.map(fetch_entry, range(4))] == computed_by * 4


@pytest.mark.process
@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_multirun_is_tracked_in_working_directory(toy_arguments, launcher, tmp_path):
    overrides = [f"hydra/launcher={launcher}", "+ablation=no_relief,only_relief"]
    assert start_process(tmp_path, "-m", *toy_arguments, *overrides).wait() == 0
    runs = [run.info for run in get_tracked_runs(tmp_path, "multirun/*/*/[01]/results.json")]
    assert [run.run_name for run in runs] == ["toy/no_relief", "toy/only_relief"]
    assert all(Path(run.artifact_uri).is_relative_to(tmp_path / "mlruns") for run in runs)


@pytest.mark.process
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launcher_starts_workers_of_one_sweep(toy_arguments, launcher, tmp_path):
    sweep = ["+sweep=ebm", "sweep.trials=4", "sweep.space.ebm.interactions.high=2", "sweep.worker=range(2)"]
    assert start_process(tmp_path, "-m", *toy_arguments, f"hydra/launcher={launcher}", *sweep).wait() == 0
    assert len(optuna.get_all_study_names(f"sqlite:///{tmp_path}/optuna.db")) == 1
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    [scored_run] = client.search_runs(["1"], "metrics.`test/ensemble/f1` >= 0")
    assert len(get_child_runs(client, scored_run.info.run_id)) >= 4


@pytest.mark.process
def test_sweep_on_postgresql_and_mlflow_server_survives_killed_worker(toy_arguments, tmp_path):
    with run_postgres() as storage_url, run_mlflow_server(tmp_path) as tracking_uri:
        sweep = ["+sweep=ebm", "sweep.trials=10", f"sweep.storage='{storage_url}'", "sweep.heartbeat=3"]
        client = MlflowClient(tracking_uri)

        def start_worker(index):
            overrides = [*sweep, f"sweep.worker={index}", f"hydra.run.dir=worker{index}"]
            return start_process(tmp_path, *toy_arguments, *overrides, MLFLOW_TRACKING_URI=tracking_uri)

        def find_first_worker_in_later_trial():
            for run in client.search_runs(["1"], "tags.sweep.worker = '0'"):
                trials = get_child_runs(client, run.info.run_id)
                is_in_trial = (
                    len(trials) > 1 and trials[-1].info.status == "RUNNING" and trials[-1].data.params
                )
                return is_in_trial and run

        workers = [start_worker(index) for index in range(2)]
        try:
            killed_run = wait_until(find_first_worker_in_later_trial)
            kill_process_group(workers[0])
            assert workers[1].wait(400) == 0
        finally:
            for worker in workers:
                kill_process_group(worker)
        survivor_id = RunDirectory(tmp_path / "worker1").results["run_id"]
        table = pd.read_csv(tmp_path / "worker1/sweep/trials.csv")
        assert len(table) == 10 and set(table["state"]) <= {"complete", "pruned"}
        statuses = sorted(child.info.status for child in get_child_runs(client, survivor_id))
        assert statuses == [*["FINISHED"] * 10, "KILLED"]
        assert client.get_run(killed_run.info.run_id).info.status == "KILLED"
        [scored_run] = client.search_runs(["1"], "metrics.`test/ensemble/f1` >= 0")
        assert scored_run.info.run_id == survivor_id
        saved_config = Path(client.download_artifacts(survivor_id, "config.yaml")).read_text()
        assert "s3cret" not in str(scored_run.data) + saved_config


@requires_ray
def test_ray_workers_get_gpu_and_head_uses_local_device():
    plan = compose_plan("executor=ray", "hardware.device=cuda")
    assert (plan.executor.device, plan.executor.gpus) == ("cuda", 1)
    assert plan.baselines["benchmark"].hardware.resolve().device == list_devices()[0]
    assert plan.detector_config.tools["onepass"].identity()["precision"] in (
        "bf16",
        "fp32",
    )  # No int8 on a GPU.


def test_missing_ray_is_reported_before_run_starts(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr("thinc_humor.harness.tracking.track_run", None)
    with pytest.raises(SystemExit, match=r"^Error: executor=ray needs Ray.*Python 3\.14.*\[ray\]\.$"):
        run_in_process(tmp_path, "executor=ray")


@requires_ray
@pytest.mark.model
@pytest.mark.process
def test_ray_cluster_matches_local_series_and_survives_lost_worker(
    onepass, sample_arguments, tmp_path, monkeypatch
):
    texts, tool = (
        list(compose_config("dataset.limit=30").dataset.load().table["text"]),
        onepass.make_placebo(0),
    )
    local = compute_series([tool], texts, NullCache())
    with run_ray_cluster(tmp_path, monkeypatch) as cluster:
        import ray

        executor = Ray(cluster.address, texts_per_task=10)

        class NodeKillingCache(NullCache):
            def put(self, entries):
                if len(cluster.worker_nodes) == 2:
                    wait_until(lambda: "CPU" not in ray.available_resources(), 30)  # Both run a task.
                    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)

        remote = compute_series([tool], texts, NodeKillingCache(), executor)
        wait_until(lambda: ray.cluster_resources()["CPU"] == 1, 60)
        with pytest.raises(InputError, match="has 9,000 tokens"):
            compute_series([tool], [" no" * 9000], NullCache(), executor)

        monkeypatch.setattr(OnePass, "read", None)  # In this process only.
        monkeypatch.setenv("THINC_HUMOR_CACHE", str(tmp_path / "cache"))
        arguments = [*sample_arguments, "report.brief=true", "theories.names=[superiority]"]
        arguments += ["executor=ray", f"executor.address={cluster.address}"]
        assert len(run_in_process(tmp_path / "out", *arguments, "dataset.limit=20").predictions) == 40
        if "cuda" not in list_devices():  # Only the worker needs the device, so the error comes from there.
            with pytest.raises(SystemExit, match=r"On a Ray worker: .*no 'cuda' device"):
                run_in_process(tmp_path / "gpu", *arguments, "hardware.device=cuda", "executor.gpus=0")
    for name in tool.series:
        np.testing.assert_allclose(remote.series[name].values, local.series[name].values, atol=1e-3)
    assert np.array_equal(np.concatenate(remote.spans["anger"]), np.concatenate(local.spans["anger"]))
