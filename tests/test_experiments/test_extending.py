"""Components from outside the package: the examples of docs/development.md, and a custom target."""

import json
import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from runs import run_in_process
from sklearn.metrics import brier_score_loss

from thinc_humor.cli.main import main
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.metrics.scores import Metric
from thinc_humor.runtime.files import ROOT
from thinc_humor.targets.classification import BinaryTarget


def test_documented_tool_baseline_and_experiment_run_from_user_directory(tmp_path, monkeypatch):
    pages = (path.read_text(encoding="utf-8") for path in (ROOT / "docs").rglob("*.md"))
    [page] = [page for page in pages if "as `mine/parts.py`" in page]
    for name, content in re.findall(r"as `(\S+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "mine")
    rows = [
        f"Extraordinarily complicated accommodation number {index}?,1\nIt is a big red hat {index}.,0\n"
        for index in range(40)
    ]
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(rows))
    arguments = ["--config-dir", "mine", "+experiment=mine", "dataset=file", "dataset.path=a.csv"]
    run = run_in_process(tmp_path / "out", *arguments, "ebm.outer_bags=1", "report.brief=true")
    assert run.results["name"] == "a/mine+curve"
    assert (run.scores["sizes/30/f1"], run.scores["sizes/50/f1"]) == (1, 1)
    child = json.loads((tmp_path / "out/30/results.json").read_text())["metrics"]
    assert (child["test/question/f1"], child["test/wordiness/f1"], child["proxies/wordiness"]) == (1, 1, 1)


def compute_brier_scores(counts, labels, predictions):
    return counts @ (labels - predictions) ** 2 / counts.sum(axis=1)


@dataclass
class ConservativeTarget(BinaryTarget):
    primary_metric = "brier"
    decision_column = "is_sure"
    metrics: ClassVar = BinaryTarget.metrics | {
        "brier": Metric("Brier", compute_brier_scores, lower_is_better=True)
    }

    def decide(self, predictions, threshold):
        return (predictions > 0.9).astype(int)


def test_custom_target_defines_metrics_and_decisions_of_run_and_compare(
    toy_arguments, tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr(DatasetConfig, "target", ConservativeTarget())
    run = run_in_process(tmp_path, *toy_arguments, "name=conservative")
    assert re.search(r"Brier on \d+ test texts", capfd.readouterr().out)
    test = run.predictions.query("split == 'test'")
    np.testing.assert_array_equal(test["is_sure"], test["ensemble"] > 0.9)
    expected = pytest.approx(brier_score_loss(test["label"], test["ensemble"]))
    assert run.scores["test/ensemble/brier_low"] < run.scores["test/ensemble/brier"] == expected
    main(["compare", "--json", str(tmp_path)])
    assert json.loads(capfd.readouterr().out)["runs"][0]["score"]["value"] == expected
