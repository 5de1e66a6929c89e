"""Real PostgreSQL, MLflow and Ray servers, on loopback. Each ends with its test."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import pytest
from runs import wait_until

PROGRAMS = Path(sys.executable).parent


def get_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_port_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_background_process(*command, **options):
    """Run `command` in a new process group, and kill the group on exit."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.terminate()
            process.wait(20)
        kill_process_group(process)


def kill_process_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def run_postgres():
    candidates = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not candidates:
        pytest.skip("needs PostgreSQL")
    programs, port = Path(candidates[0]).resolve().parent, get_free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)
        options = {"user": user, "cwd": directory}
        subprocess.run(
            [programs / "initdb", "-D", "data", "-U", "thinc", "-A", "trust"], check=True, **options
        )
        with run_background_process(
            programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", **options
        ):
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_until(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql+psycopg://thinc:s3cret@127.0.0.1:{port}/postgres"


@contextmanager
def run_mlflow_server(directory):
    port = get_free_port()
    options = ["--port", port, "--workers", 1, "--backend-store-uri", f"sqlite:///{directory}/server.db"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with run_background_process(PROGRAMS / "mlflow", "server", *options, cwd=directory, env=environment):
        wait_until(lambda: is_port_open(port))
        yield f"http://127.0.0.1:{port}"


@contextmanager
def run_ray_cluster(home, monkeypatch):
    """Start a head node without CPUs, and two workers with one CPU each."""
    # Even with usage statistics off, a head asks the clouds' metadata services where it runs, unless this
    # file tells it, and then reports that the statistics are off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as sink:
        Thread(target=sink.serve_forever, daemon=True).start()
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", f"http://127.0.0.1:{sink.server_port}")
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Loopback only.
        monkeypatch.setenv("RAY_AUTH_MODE", "token")
        monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        import ray.cluster_utils

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before these settings."
        cluster, small = ray.cluster_utils.Cluster(shutdown_at_exit=False), {"object_store_memory": 10**8}
        try:
            with monkeypatch.context() as patch:
                patch.setenv("HOME", str(home))
                cluster.add_node(num_cpus=0, include_dashboard=False, **small)
            for _ in range(2):
                cluster.add_node(num_cpus=1, **small)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()
            sink.shutdown()
