"""Runs on several nodes share studies and a cache directory, but not series that depend on the processor."""

import errno

import numpy as np
import pytest

from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.experiments.run import Run
from thinc_humor.harness.identity import compute_run_identity
from thinc_humor.harness.tracking import RunLocks
from thinc_humor.runtime import hardware
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools.executor import Executor, Ray, compute_series
from thinc_humor.tools.onepass import OnePass
from thinc_humor.tools.tool import compute_tool_digest


def test_cpu_capability_changes_cache_keys_but_not_run_identity(monkeypatch):
    plan = compose_plan("hardware.precision=bf16", "hardware.device=cpu")
    table = plan.config.dataset.load().table
    results = []
    for capability in ("avx2", "avx512f"):
        monkeypatch.setattr(hardware, "get_cpu_capability", lambda capability=capability: capability)
        tool_digest = compute_tool_digest(plan.detector_config.tools["onepass"])
        results.append(
            [tool_digest, plan.baselines["benchmark"].identity(), compute_run_identity(plan, table, Run())]
        )
    assert [first == second for first, second in zip(*results, strict=True)] == [False, False, True]


@pytest.mark.parametrize(("precision", "expected"), [("bf16", ["Ray", "Executor"]), ("fp32", ["Ray"])])
def test_local_run_reuses_series_from_ray_workers_only_in_fp32(cache, monkeypatch, precision, expected):
    executor_names = []

    def record_read(executor, tool, texts):
        executor_names.append(type(executor).__name__)
        yield {0: {"values": np.zeros((len(tool.series), 1)), "spans": np.array([[0, 4]])}}

    monkeypatch.setattr("thinc_humor.tools.executor.find_spec", lambda _: True)
    for executor in (Ray(), Ray(), Executor()):
        monkeypatch.setattr(type(executor), "read", record_read)
        compute_series([OnePass(hardware=Hardware("cpu", precision))], ["Word"], cache, executor)
    assert executor_names == expected


def test_live_run_is_not_reported_dead_on_host_that_cannot_see_its_lock(cache, monkeypatch):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    with RunLocks(cache, "store").hold_lock("run"):
        monkeypatch.setattr("platform.node", lambda: "another host")
        assert RunLocks(cache, "store").find_dead_runs() == []


def test_run_starts_on_filesystem_without_locks(cache, monkeypatch):
    def refuse_lock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse_lock)
    with RunLocks(cache, "store").hold_lock("run"):
        assert RunLocks(cache, "store").find_dead_runs() == []
