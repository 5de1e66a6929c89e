"""After any single change, a run with a used cache predicts the same as a run with an empty cache."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runs import run_in_process, write_toy_project
from tiny_models import write_tiny_onepass

from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.overrides import merge_overrides
from thinc_humor.tools.heads import Heads
from thinc_humor.tools.onepass import OnePass

pytestmark = pytest.mark.integration

COMMITS = ["a" * 40, "b" * 40]
MODELS = ["superiority", "probe", "naive_bayes"]
HEADS = Path("heads")
BRANCH_REF = Path("hub/models--toy--llama/refs/main")
OVERRIDES = ["tools=onepass", "tools.onepass.heads=heads", "hardware.precision=fp32", "report.brief=true"]
OVERRIDES += [
    "theories.names=[superiority]",
    "proxies.hypotheses.animal.series=offense",
    "ebm.monotone=false",
]


def enter_project(directory, monkeypatch):
    monkeypatch.chdir(directory)
    monkeypatch.setenv("THINC_HUMOR_DATA", str(directory))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(directory / "hub"))


def predict_with_cache(monkeypatch, arguments, cache_name):
    monkeypatch.setenv("THINC_HUMOR_CACHE", str(Path(cache_name).absolute()))
    return run_in_process(Path("out"), *arguments).predictions[MODELS]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A project whose Hugging Face cache has two commits of a tiny model, after its first run."""
    directory = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as patch:
        enter_project(directory, patch)
        BRANCH_REF.parent.mkdir(parents=True)
        BRANCH_REF.write_text(COMMITS[0])
        for seed, commit in enumerate(COMMITS):
            write_tiny_onepass(directory / commit, seed)
            shutil.copytree(directory / commit / "backbone", BRANCH_REF.parents[1] / "snapshots" / commit)
        replace(Heads.load(directory / COMMITS[0] / "heads"), model="toy/llama", revision="main").save(HEADS)
        arguments = merge_overrides(write_toy_project(Path()), OVERRIDES)
        return directory, arguments, predict_with_cache(patch, arguments, "used_cache")


@pytest.fixture
def project(template, tmp_path, monkeypatch):
    enter_project(shutil.copytree(template[0], tmp_path / "project"), monkeypatch)


def change_head():
    heads = Heads.load(HEADS)
    heads.arrays["offense.weight"] = heads.arrays["offense.weight"][:, ::-1]
    heads.save(HEADS)


def change_revision():
    replace(Heads.load(HEADS), revision=COMMITS[1]).save(HEADS)


def move_branch():
    BRANCH_REF.write_text(COMMITS[1])


def change_calculator():
    return ["+proxies.calculators={peak:{function:minimum}}"]


def change_label():
    rows = pd.read_csv("train.csv")
    rows.assign(label=rows["label"] ^ (rows.index == 0)).to_csv("train.csv", index=False)


def change_texts():
    """Change a dev text too, since on random states the EBM that predicts test can be constant."""
    for split in ("dev", "test"):
        rows = pd.read_csv(f"{split}.csv")
        texts = [f"Something else for {split}, as it happens.", *rows["text"][1:]]
        rows.assign(text=texts).to_csv(f"{split}.csv", index=False)


@pytest.mark.parametrize(
    "apply_change", [change_head, change_revision, move_branch, change_calculator, change_label, change_texts]
)
def test_change_invalidates_cached_results(template, project, monkeypatch, apply_change):
    _, arguments, original_predictions = template
    arguments = merge_overrides(arguments, apply_change() or [])
    cached_predictions = predict_with_cache(monkeypatch, arguments, "used_cache")
    fresh_predictions = predict_with_cache(monkeypatch, arguments, "empty_cache")
    np.testing.assert_allclose(cached_predictions, fresh_predictions, atol=1e-3)
    assert not np.allclose(cached_predictions["superiority"], original_predictions["superiority"], atol=1e-3)


def test_benchmark_identity_follows_its_branch(project):
    benchmark = compose_plan("benchmark.model=toy/llama", "benchmark.revision=main").baselines["benchmark"]
    assert benchmark.identity()["revision"] == COMMITS[0]
    move_branch()
    assert benchmark.identity()["revision"] == COMMITS[1]


def test_saved_tool_keeps_its_commit_after_the_branch_moves(project):
    OnePass("heads").save(Path("saved"))
    move_branch()
    assert [OnePass(name).identity()["revision"] for name in ("saved", "heads")] == COMMITS
