"""`python killed.py STAGE ARGUMENT...` starts a run and sends it SIGKILL within the stage STAGE.

The signal follows the stage's first cache write, or its end if it writes nothing. The keys of all cache
writes are appended to the file `written`.
"""

import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

from thinc_humor.cli.main import ENVIRONMENT, main

os.environ.update(ENVIRONMENT)


def run_until_stage(kill_stage, *arguments):
    from thinc_humor.baselines import training
    from thinc_humor.harness.tracking import Tracker
    from thinc_humor.runtime.cache import Cache

    time_stage, put, save = Tracker.time_stage, Cache.put, training.Checkpoint._save
    entered_stages = []

    def kill_if_stage_entered():
        if kill_stage in entered_stages:
            os.killpg(0, signal.SIGKILL)

    @contextmanager
    def time_stage_and_kill(self, name):
        entered_stages.append(name)
        with time_stage(self, name):
            yield
            kill_if_stage_entered()

    def put_and_kill(self, entries):
        put(self, entries)
        with Path("written").open("a") as file:
            print(*entries, sep="\n", file=file)
        if kill_stage != "benchmark":  # That stage is killed after a checkpoint instead.
            kill_if_stage_entered()

    def save_and_kill(self, state):
        save(self, state)
        kill_if_stage_entered()

    Tracker.time_stage = time_stage_and_kill
    Cache.put = put_and_kill
    training.Checkpoint._save = save_and_kill
    training.CHECKPOINT_INTERVAL_SECONDS = 0
    main(["run", *arguments])


if __name__ == "__main__":
    run_until_stage(*sys.argv[1:])
