"""A run's identity, and the run and study names that depend on it."""

import json
import re
import shutil
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import reduce

import pytest
from mlflow import MlflowClient
from runs import run_in_process, write_toy_project
from word_list_runs import RUN_ARGUMENTS, write_project

from thinc_humor.cli.main import main
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.detector.config import DiscoveryConfig
from thinc_humor.harness import identity
from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.config import EXPERIMENT_SECTIONS
from thinc_humor.harness.experiments import experiment as experiment_module
from thinc_humor.harness.experiments.experiment import build_experiment
from thinc_humor.harness.experiments.study import Study
from thinc_humor.harness.tracking import track_run
from thinc_humor.runtime.files import PACKAGE, ROOT
from thinc_humor.runtime.formats import flatten_dict

EBM_INTEGERS = """max_bins max_interaction_bins interactions outer_bags inner_bags max_rounds
early_stopping_rounds max_leaves min_samples_leaf smoothing_rounds interaction_smoothing_rounds"""
EBM_FLOATS = "learning_rate validation_size early_stopping_tolerance min_hessian greedy_ratio"
EVIDENCE_COUNTS = "resample_count null_draw_count permutation_count max_control_count"
HYPOTHESIS = "proxies.hypotheses.joy"
RELEVANT_CHANGES = {
    **{f"ebm.{name}": 7 for name in EBM_INTEGERS.split()},
    **{f"ebm.{name}": 0.3 for name in EBM_FLOATS.split()},
    **{f"evidence.{name}": 321 for name in EVIDENCE_COUNTS.split()},
    **{
        f"baselines.benchmark.{name}": 3
        for name in ("epochs", "batch_size", "frozen_layers", "dropout_samples")
    },
    **{f"baselines.benchmark.{name}": 0.2 for name in ("learning_rate", "weight_decay", "warmup", "dropout")},
    "ebm.monotone": False,
    "dataset.by": "flipped",
    "baselines.benchmark.model": "another/model",
    "baselines.benchmark.revision": "a" * 40,
    "baselines.benchmark.hardware.precision": "bf16",
    "baselines.probe.penalty": 1,
    "baselines.surface._target_": "thinc_humor.baselines.simple.Majority",
    "dataset.path": "edited.csv",
    "dataset.test": "held_out.csv",
    "dataset.text": "other",
    "dataset.label": "flipped",
    "dataset.split": "part",
    "dataset.score": "likes",
    "dataset.classes": ["1", "0"],
    "dataset.ranges": [[1, 9], [0, 0]],
    "dataset.any_of": ["0"],
    "dataset.pair": ["text", "other"],
    "dataset.setup": "other",
    "dataset.where": {"likes": "[^0].*"},
    "dataset.lower_case": True,
    "dataset.weight": 2,
    "dataset.dev_weight": 2,
    "dataset.limit": 40,
    "dataset.seed": 1,
    "extra": {"more": DatasetConfig(path="edited.csv", text="other")},
    "tools.onepass.heads": str(PACKAGE / "tools/weights/large"),
    "tools.onepass.uniform": True,
    "proxies.calculators.level.to_last_word": False,
    "hardware.precision": "bf16",
    "proxies.calculators.level.function": "maximum",
    "proxies.calculators.level.log_odds": False,
    "proxies.calculators.level.per_token": True,
    f"{HYPOTHESIS}.theory": "superiority",
    f"{HYPOTHESIS}.series": "surprisal",
    f"{HYPOTHESIS}.proxies.final": "lower",
    "theories.names": ["relief"],
    "drop.theories": ["relief"],
    "drop.series": ["joy"],
    "ablation.drop.theories": ["relief"],
    "ablation.drop.series": ["joy"],
    "ablation.only": ["relief"],
    "ablation.placebo": True,
    "ensemble.method": "joint",
    "ensemble.restarts": 2,
    "threshold": 0.4,
    "dataset.turn": "likes",
    "dataset.context": "other",
    "dataset.group": "likes",
    "dataset.rating": "likes",
    "unseen": {"more": DatasetConfig(path="edited.csv", seed=1)},
    "proxies.calculators.level.by_word": True,
    "folds": 3,
    "seed": 1,
}
IRRELEVANT_CHANGES = {
    "name": "mine",
    "mlflow_experiment": "mine",
    "report.examples": ["jokes.csv:1"],
    "report.format": "pdf",
    "report.brief": True,
    "hardware.device": "cpu",
    "baselines.benchmark.hardware.device": "cpu",
    "tools.onepass.token_budget": 64,
    "tools.onepass.multilingual": True,
    "proxies.meanings.final": "where SERIES ends",
    f"{HYPOTHESIS}.hypothesis": "A joke gladdens.",
    f"{HYPOTHESIS}.source": "Nobody (2000)",
    "dataset.name": "mine",
    "dataset.licence": "MIT",
    "dataset.credit": "Mine",
    "dataset.id": "likes",
    "dataset.keep": ["likes"],
    # These affect results only through the rows, which they do not change here.
    "dataset.path": "copy.csv",
    "dataset.encoding": "utf-8-sig",
    "dataset.delimiter": "comma",
    "dataset.quotes": "cells",
    "dataset.options": {"sep": ","},
    "dataset.posts.funny_from": 5,
}
KEYS_TESTED_INDIRECTLY = [
    *("proxies.*", "*._target_", "benchmark.*", "dataset.posts.*"),  # Represented by similar keys above.
    *(
        f"dataset.{name}"
        for name in ("folder", "files", "url", "format", "train", "dev", "sheet", "header", "ignore")
    ),
    *("dataset.winner", "dataset.decimal"),  # They require other settings, and change the labels.
    "experiments.*",
    *("checks", "variants", "discover.*"),  # Tested separately, as a soft vote rejects them.
]


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("identity")
    table = compose_plan("dataset.limit=50").config.dataset.load().table
    table = table[["text", "label"]].assign(
        other="I say " + table["text"], flipped=1 - table["label"], part=table["split"], likes=range(150)
    )
    held_out = table.assign(text=table["other"])
    for name, rows in {"jokes": table, "copy": table, "edited": table[1:], "held_out": held_out}.items():
        rows.to_csv(directory / f"{name}.csv", index=False)
    return directory


@pytest.fixture(scope="module")
def plan():
    return compose_plan(
        "dataset=file", "dataset.path=jokes.csv", "ensemble=soft_vote", "hardware.precision=fp32"
    )


@pytest.fixture
def skip_preflight(monkeypatch):
    """Skip the check of the tools, which loads their models and does not affect the identity."""
    monkeypatch.setattr(experiment_module, "run_preflight", lambda *_: None)
    monkeypatch.setattr(experiment_module, "check_dataset", lambda *_: None)


@pytest.fixture
def use_empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")


def compute_identity(plan, changes):
    """Return the identity of `plan` after `changes`, which maps dotted keys to values."""

    def get_entries(node):
        return node if isinstance(node, dict) else vars(node)

    config = deepcopy(plan.config)
    for key, value in changes.items():
        *parent_keys, leaf_key = key.split(".")
        parent = reduce(lambda node, name: get_entries(node)[name], parent_keys, config)
        get_entries(parent)[leaf_key] = value
    config.dataset = replace(config.dataset)  # A copy has no cached rows.
    changed_plan = replace(plan, config=config)
    experiment = build_experiment(changed_plan)
    return identity.compute_run_identity(changed_plan, experiment.read(changed_plan), experiment)


@pytest.mark.integration
def test_identity_changes_exactly_with_the_settings_that_affect_results(
    plan, data_directory, skip_preflight, monkeypatch
):
    monkeypatch.chdir(data_directory)
    original = compute_identity(plan, {})
    changes = [*RELEVANT_CHANGES.items(), *IRRELEVANT_CHANGES.items()]
    changed_keys = [key for key, value in changes if compute_identity(plan, {key: value}) != original]
    assert changed_keys == list(RELEVANT_CHANGES)


def test_identity_changes_with_checks_and_discovery(plan, data_directory, skip_preflight, monkeypatch):
    monkeypatch.chdir(data_directory)
    variants = [{}, {"checks": True}, {"checks": True, "variants": 20}]
    variants += [{"discover": DiscoveryConfig(5)}, {"discover": DiscoveryConfig(5, 5)}]
    digests = {
        compute_identity(plan, {"ensemble.method": "stacked", **changes})["settings"] for changes in variants
    }
    assert len(digests) == 5


def test_every_setting_is_classified(plan):
    sections = [f"{name}*" for name in EXPERIMENT_SECTIONS]
    patterns = [*RELEVANT_CHANGES, *IRRELEVANT_CHANGES, *KEYS_TESTED_INDIRECTLY, *sections]
    keys = flatten_dict(plan.settings)
    assert [key for key in keys if not any(fnmatchcase(key, pattern) for pattern in patterns)] == []


@pytest.mark.parametrize(
    ("override", "relevant_changes", "irrelevant_changes"),
    [
        (
            "+sweep=ebm",
            {"trials": 2, "space": {"seed": [1]}, "objective": "dev/ensemble/f1", "prune": False},
            {"storage": "sqlite://", "worker": 1, "heartbeat": 1},
        ),
        ("+experiment=ablations", {"seeds": [1], "series": {}}, {}),
        ("+experiment=rjokes", {"rows": {}, "benchmarks": {}}, {}),
    ],
)
def test_experiment_identity_changes_with_its_settings(override, relevant_changes, irrelevant_changes):
    experiment = build_experiment(compose_plan(override))
    changes = relevant_changes | irrelevant_changes
    changed_keys = {
        key
        for key, value in changes.items()
        if replace(experiment, **{key: value}).get_identity() != experiment.get_identity()
    }
    assert changed_keys == set(relevant_changes)
    assert set(changes) == set(vars(experiment))


def test_results_version_changes_only_the_code_part(monkeypatch):
    original = identity.build_identity(data="texts")
    monkeypatch.setattr(identity, "RESULTS_VERSION", identity.RESULTS_VERSION + 1)
    changed = identity.build_identity(data="texts")
    assert changed["code"] != original["code"]
    assert changed["data"] == original["data"]


@pytest.mark.process
def test_editing_docstrings_changes_no_identity(tmp_path, toy_arguments, toy_run):
    package = shutil.copytree(
        PACKAGE, tmp_path / "thinc_humor", ignore=shutil.ignore_patterns("*.safetensors")
    )
    for directory_name in ("conf", "experiments"):
        shutil.copytree(ROOT / directory_name, package / directory_name, dirs_exist_ok=True)
    for path in package.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        path.write_text(
            re.sub(r'^( *""")(?=[A-Z])', r"\1Edited. ", source, flags=re.MULTILINE), encoding="utf-8"
        )
    # With -c, Python imports the edited copy from the working directory.
    program = "import thinc_humor.cli.main as cli; assert cli.__doc__.startswith('Edited.'); cli.main()"
    arguments = ["run", *toy_arguments, "hydra.run.dir=out"]
    subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "out/results.json").read_text())["identity"] == toy_run.results["identity"]


@pytest.mark.parametrize(
    ("arguments", "expected_names"),
    [
        (RUN_ARGUMENTS, ["labels/words+sweep-b82c4ad4dc"]),
        (
            [*RUN_ARGUMENTS, "sweep.objective=dev/naive_bayes/auroc", "ebm.monotone=false"],
            ["labels/words+sweep-1b6fbaf3bd", "labels/words+sweep-de2114a2e2"],
        ),
        (["hardware.precision=fp32"], ["sample/sweep-8eb423b428"]),
        (
            [
                "hardware.precision=fp32",
                "+experiment=checks",
                "dataset.limit=40",
                "discover.features=2",
                "seed=3",
            ],
            ["sample/checks+sweep/seed3-3095df3396"],
        ),
        (
            ["hardware.precision=fp32", "proxies=widest", "ebm.monotone=false"],
            ["sample/sweep-bcedc44a38", "sample/sweep-414ff5d942"],
        ),
    ],
    ids=["word list", "baseline objective", "default", "checks and discovery", "widest"],
)
def test_study_names_are_stable(arguments, expected_names, skip_preflight, tmp_path, monkeypatch):
    """The names predate `RESULTS_VERSION`. A second name is that of the first release."""

    def exit_with_names(storage, names, *_, **__):
        raise SystemExit(names)

    write_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Study, "from_storage", exit_with_names)
    monkeypatch.setattr("thinc_humor.harness.experiments.sweep.recompose_plan", lambda plan, _: plan)
    with pytest.raises(SystemExit) as raised:
        run_in_process(tmp_path / "out", *arguments, "+sweep=ebm")
    assert raised.value.code == expected_names


@pytest.mark.integration
def test_runs_that_differ_in_one_proxy_get_distinct_names_and_rows(use_empty_store, tmp_path, capfd):
    def get_compared_names(*references):
        capfd.readouterr()
        main(["compare", "--json", *map(str, references)])
        return [run["name"] for run in json.loads(capfd.readouterr().out)["runs"]]

    arguments = [*write_toy_project(tmp_path), "report.brief=true", "theories.names=[relief]"]
    proxies_path = tmp_path / "proxies/toy.yaml"
    template = proxies_path.read_text()
    names = []
    for calculator in ("peak", "average"):
        proxies_path.write_text(template.replace("peak", calculator))
        names.append(run_in_process(tmp_path / calculator, *arguments).results["name"])
    assert names[0] == "toy/full"
    assert re.fullmatch("toy/full-[0-9a-f]{6}", names[1])
    assert get_compared_names() == get_compared_names(*names) == names
    assert get_compared_names(tmp_path / "peak", tmp_path / "average") == names
    assert get_compared_names("toy/full") == names[1:]  # Alone, a name matches the latest suffixed run.


def test_name_is_shared_only_by_runs_with_equal_identity(tmp_path, cache):
    def claim_name(name, data, seed=0, fails=False):
        with track_run("names", name, tmp_path, cache) as tracker:
            tracker.claim_name(identity.build_identity(data=data, seed=seed), seed)
            assert MlflowClient().get_run(tracker.run_id).info.run_name == tracker.name
            if fails:
                raise ZeroDivisionError
        return re.sub("[0-9a-f]{6}", "X", tracker.name)

    with pytest.raises(ZeroDivisionError):
        claim_name("a/full", "broken", fails=True)
    assert claim_name("a/full", "one") == claim_name("a/full", "one") == "a/full"
    assert claim_name("a/full/seed1", "one", 1) == "a/full/seed1"
    assert claim_name("a/full", "two") == "a/full-X"
    assert claim_name("a/full/seed2", "two", 2) == "a/full-X/seed2"
    assert claim_name("it's mine", "one") == "it's mine"
    assert claim_name("it's mine", "one", 1) == "it's mine-X/seed1"
    with track_run("names", "b/full", tmp_path, cache) as running_tracker:
        running_tracker.claim_name(identity.build_identity(data="one", seed=0), 0)
        assert claim_name("b/full", "two") == "b/full-X"
