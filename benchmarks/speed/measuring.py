"""Measurement of wall time and peak memory."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import psutil

PROGRAM = Path(sys.executable).with_name("thinc-humor")


@dataclass
class Row:
    work: str
    input: str
    seconds: float
    memory: float | None = None
    note: str = ""

    def __str__(self) -> str:
        time = f"{self.seconds:,.{2 if self.seconds < 3 else 1 if self.seconds < 30 else 0}f} s"
        memory = f"{self.memory / 1e9:.2f} GB" if self.memory else ""
        return f"| {self.work} | {self.input} | {time} | {memory} | {self.note} |"


class MonitoredProcess:
    """A running command, with the peak total resident memory of its processes."""

    def __init__(self, *command: object) -> None:
        with Path("errors.txt").open("w") as errors, Path("output.txt").open("w") as output:
            self.process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        self.peak_memory = 0
        Thread(target=self._sample_memory, daemon=True).start()

    def _sample_memory(self) -> None:
        interval = 0.02
        while self.process.returncode is None:
            with suppress(psutil.Error):
                root = psutil.Process(self.process.pid)
                self.peak_memory = max(
                    self.peak_memory,
                    sum(process.memory_info().rss for process in (root, *root.children(True))),
                )
            time.sleep(interval := min(interval * 1.2, 0.5))


def time_command(*arguments: object, repeats: int = 1, status: int = 0) -> tuple[float, float]:
    """Run `thinc-humor` `repeats` times, and return the median wall time and that run's peak memory."""
    measurements = []
    for _ in range(repeats):
        start, monitored = time.perf_counter(), MonitoredProcess(PROGRAM, *arguments)
        if monitored.process.wait() != status:
            sys.exit(f"{arguments} failed: {Path('errors.txt').read_text()[-2000:]}")
        measurements.append((time.perf_counter() - start, monitored.peak_memory))
    return sorted(measurements)[repeats // 2]


def time_run(*arguments: str, repeats: int = 1) -> tuple[float, float, dict[str, float]]:
    """Return the wall time, peak memory and metrics of `thinc-humor run`."""
    measured = time_command("run", *arguments, "hydra.run.dir=out", repeats=repeats)
    return *measured, json.loads(Path("out/results.json").read_bytes())["metrics"]


def time_call(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start
