"""Small projects for tests, and functions that run them."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from thinc_humor.runtime.files import ROOT

THEORIES = ["superiority", "incongruity", "relief", "surprise_disambiguation"]
JOKE = "My dog ate my diary, and now he looks at me differently."
SPLITS = ("train", "dev", "test")
TOY_WORDS = {
    "animal": ["walrus", "llama", "penguin", "ferret"],
    "fruit": ["banana", "mango", "lemon", "melon"],
    "color": ["purple", "orange", "yellow", "green"],
    "weather": ["rainy", "sunny", "windy", "foggy"],
}
"""The word list of each series. The nth series belongs to the nth of `THEORIES`."""
TOY_CUE_RATES = {"animal": (0.1, 0.9), "fruit": (0.2, 0.7), "color": (0.35, 0.65), "weather": (0.5, 0.5)}
"""The probability that a text contains a word of the series, for the labels 0 and 1."""
NEUTRAL_WORDS = {
    "animal": ["clerk", "driver", "teacher", "manager", "lawyer", "nurse", "farmer", "pilot"],
    "fruit": ["chair", "box", "cup", "table", "letter", "ladder", "window", "basket"],
    "color": ["small", "large", "heavy", "cheap", "narrow", "plain", "broken", "second"],
    "weather": ["busy", "quiet", "long", "normal", "late", "short", "slow", "recent"],
}
TOY_EVIDENCE = {
    "resample_count": 200,
    "null_draw_count": 50,
    "permutation_count": 10,
    "max_control_count": 16,
}
"""Resample counts that keep a toy run short."""


@dataclass
class RunDirectory:
    directory: Path

    @property
    def results(self):
        return json.loads((self.directory / "results.json").read_text())

    @property
    def scores(self):
        metrics = self.results["metrics"]
        return {name: value for name, value in metrics.items() if not name.startswith("seconds/")}

    @property
    def predictions(self):
        return pd.read_csv(self.directory / "predictions.csv")


def run_in_process(directory, *overrides):
    from thinc_humor.cli.main import main

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["thinc-humor"])
        main(["run", *overrides, f"hydra.run.dir={directory}"])
    return RunDirectory(directory)


def start_process(cwd, *arguments, **environment):
    """Start `python run.py` in `cwd`, which holds its MLflow store unless `environment` names one."""
    inherited = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    command = [sys.executable, ROOT / "run.py", *arguments]
    return subprocess.Popen(command, cwd=cwd, env=inherited | environment, start_new_session=True)


def wait_until(condition, timeout=240):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition did not hold within {timeout} s.")
        time.sleep(0.1)
    return value


def get_child_runs(client, run_id):
    experiment = client.get_run(run_id).info.experiment_id
    return client.search_runs([experiment], f"tags.mlflow.parentRunId = '{run_id}'")[::-1]


def read_series(tool, texts):
    entries = {index: entry for batch in tool.read(texts) for index, entry in batch.items()}
    return [entries[index] for index in range(len(texts))]


def make_toy_table():
    """Return 80 train, 40 dev and 40 test texts, with cues at `TOY_CUE_RATES` and balanced labels."""
    random = np.random.default_rng(0)
    rows = []
    for index, split in enumerate(np.repeat(SPLITS, [80, 40, 40])):
        label = index % 2
        words = {
            series: random.choice((TOY_WORDS if random.random() < rates[label] else NEUTRAL_WORDS)[series])
            for series, rates in TOY_CUE_RATES.items()
        }
        text = "The {animal} carried the {color} {fruit} to the office on a {weather} day.".format(**words)
        rows.append((text, label, str(split)))
    return pd.DataFrame(rows, columns=["text", "label", "split"])


def write_toy_project(directory, flip_test_labels=False):
    """Write a project of synthetic texts and word lists, and return the arguments of a short run on it."""
    _write_dataset(directory, make_toy_table(), flip_test_labels)
    hypotheses = {
        series: {"theory": theory, "series": series, **_describe_hypothesis(series)}
        for theory, series in zip(THEORIES, TOY_WORDS, strict=True)
    }
    options = {
        "tools": {"words": {"_target_": "thinc_humor.tools.lexicon.Lexicon", "words": TOY_WORDS}},
        "proxies": {"calculators": {}, "hypotheses": hypotheses},
        "theories": {"names": THEORIES},
    }
    for group, settings in options.items():
        (directory / group).mkdir(exist_ok=True)
        (directory / group / "toy.yaml").write_text(json.dumps(settings))
    choices = [f"{group}=toy" for group in ("dataset", *options)]
    counts = [f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()]
    ebm = ["ebm.interactions=0", "ebm.outer_bags=1"]
    return ["--config-dir", str(directory), *choices, "benchmark=none", *ebm, *counts]


@cache
def fit_toy_detector():
    """Return a detector of the four toy theories, fitted on the toy train and dev texts."""
    from thinc_humor import Detector
    from thinc_humor.proxies.proxy import Hypothesis, ProxySet
    from thinc_humor.tools.lexicon import Lexicon

    hypotheses = {
        series: Hypothesis(theory, series, **_describe_hypothesis(series))
        for theory, series in zip(THEORIES, TOY_WORDS, strict=True)
    }
    theories = {theory: ProxySet({}, hypotheses).build_proxies(theory) for theory in THEORIES}
    table = make_toy_table().query("split != 'test'")
    detector = Detector(theories, {"outer_bags": 1}, tools={"words": Lexicon(words=TOY_WORDS)})
    return detector.fit(table["text"], table["label"])


def write_sample_project(directory, flip_test_labels=False, rows_per_split=30):
    """Write a subset of the sample dataset, and return the arguments of a run with the real backbone."""
    from thinc_humor.harness.composition import compose_config

    _write_dataset(
        directory, compose_config(f"dataset.limit={rows_per_split}").dataset.load().table, flip_test_labels
    )
    settings = ["proxies=paper", "hardware.precision=fp32", "ebm.interactions=2", "ebm.outer_bags=1"]
    return ["--config-dir", str(directory), "dataset=toy", "benchmark=none", *settings]


def _describe_hypothesis(series):
    return {"hypothesis": f"Jokes contain more {series} words.", "proxies": {"peak": "higher"}}


def _write_dataset(directory, table, flip_test_labels):
    (directory / "dataset").mkdir(parents=True)
    for split, rows in table.groupby("split"):
        labels = 1 - rows["label"] if flip_test_labels and split == "test" else rows["label"]
        rows.assign(label=labels).to_csv(directory / f"{split}.csv", index=False)
    files = [{"path": f"{split}.csv", "split": split} for split in SPLITS]
    declaration = {"name": "toy", "licence": "MIT", "credit": "", "folder": str(directory), "files": files}
    (directory / "dataset/toy.yaml").write_text(json.dumps(declaration))
