"""The manual's links, settings and commands are valid, and its examples run."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields
from functools import cache
from pathlib import Path

import hydra
import nbclient
import nbformat
import pandas as pd
import pytest
from omegaconf import OmegaConf
from runs import run_in_process

from thinc_humor.cli.main import HYDRA_COMMANDS, build_parser
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.harness.composition import compose_plan, register_configs
from thinc_humor.heads.training import HeadTrainingConfig
from thinc_humor.runtime.files import ROOT
from thinc_humor.runtime.formats import flatten_dict
from thinc_humor.tools.executor import Ray

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
FILE_EXTENSION = r"\.(csv|html|json|md|py|svg|tex|yaml)$"


def read_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def read_prose(path):
    return re.sub(r"(?ms)^```.*?^```", "", path.read_text(encoding="utf-8"))


def list_anchors(path):
    titles = re.findall(r"(?m)^#+ (.*)", read_prose(path))
    return [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_resolve(path):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        assert target.exists(), link
        assert not anchor or list_anchors(target).count(anchor) == 1, link


def test_readme_lists_every_page():
    listed = set(re.findall(r"(?m)^\| \[.*?\]\((\S+)\)", read_prose(ROOT / "README.md")))
    assert listed == {path.relative_to(ROOT).as_posix() for path in PAGES} - {"README.md"}


@cache
def list_settings():
    """Return every dotted config key of the documented commands."""
    commands = [[], ["tools=paper"], ["tools=onepass_xl"], ["+sweep=ebm"], ["ensemble=soft_vote"]]
    commands += [["proxies=widest"]]
    commands += [[f"+experiment={name}"] for name in ("ablations", "rjokes", "robustness")]
    register_configs()
    with hydra.initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        trees = [OmegaConf.to_container(hydra.compose("config", item)) for item in commands]
    trees += [
        compose_plan().settings,
        {"dataset": dict.fromkeys(item.name for item in fields(DatasetConfig))},
        {"recipe": dict.fromkeys(item.name for item in fields(HeadTrainingConfig))},
        {"executor": dict.fromkeys(item.name for item in fields(Ray))},
    ]
    keys = [key.split(".") for tree in trees for key in flatten_dict(tree)]
    return {".".join(key[:end]) for key in keys for end in range(1, len(key) + 1)}


def find_unknown_settings(text):
    """Return the keys in `text` that do not exist. Upper-case placeholders and `+` additions are skipped."""
    sections = "|".join(key for key in list_settings() if "." not in key)
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`\n]+`", text))
    names = re.findall(rf"(?<![\w.+/@-])(?:{sections})(?:\.[a-z_]+)+(?![\w/])", code)
    names = [name.removeprefix("sweep.space.") for name in names]
    return {name for name in names if name not in list_settings() and not re.search(FILE_EXTENSION, name)}


def find_unknown_options(text):
    directories = {"experiment": ROOT / "experiments"} | {item.name: item for item in ROOT.glob("conf/*/")}
    chosen = re.findall(rf"(?<![\w./])({'|'.join(directories)})=([a-z_0-9]+)", text)
    user_defined = {"mine", "home", "discovered"}
    return {
        name for group, name in chosen if not (directories[group] / f"{name}.yaml").exists()
    } - user_defined


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_documented_settings_and_options_exist(path):
    text = re.sub(r"(?ms)^```(python|yaml).*?^```", "", path.read_text(encoding="utf-8"))
    removed = {"smooth", "overlapping"} if path.stem == "CHANGELOG" else set()
    assert (find_unknown_settings(text) | find_unknown_options(text)) - removed == set()


def test_unknown_settings_and_options_are_detected():
    text = "Set `discover.feature=3`, or\n```sh\npython run.py tools=xl ebm.max_bins=3 dataset.pth=a.csv\n```"
    assert find_unknown_settings(text) | find_unknown_options(text) == {
        "discover.feature",
        "dataset.pth",
        "xl",
    }


def test_generated_reference_is_current(monkeypatch):
    generator = runpy.run_path(str(ROOT / "docs/generate_reference.py"))
    for name, value in generator["HELP_ENVIRONMENT"].items():
        monkeypatch.setenv(name, value)
    pages = generator["build_pages"]()
    assert pages.keys() == {path.name for path in ROOT.glob("docs/reference/*")}
    for name, content in pages.items():
        assert read_page(f"reference/{name}") == content, "Run `make docs`."


def test_every_series_is_documented(onepass):
    text = read_page("method.md") + read_page("reference/heads.md")
    assert not [name for name in onepass.series if f"`{name}`" not in text]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_documented_commands_have_valid_options(path):
    commands = re.findall(r"(?m)(?:^|\$ |\| )thinc-humor (.*)", path.read_text(encoding="utf-8"))
    for arguments in (shlex.split(command.rstrip("\\"), comments=True) for command in commands):
        if arguments[0] not in (*HYDRA_COMMANDS, "is"):
            assert build_parser().parse_args(arguments).handler


@pytest.mark.model
def test_example_dataset_and_theory_run(tmp_path, monkeypatch):
    for group, name in {"dataset": "datasets.md", "proxies": "tutorial.md"}.items():
        (tmp_path / group).mkdir()
        example = re.findall(r"```yaml\n(.*?)```", read_page(name), re.DOTALL)[-1]
        (tmp_path / group / "mine.yaml").write_text(example)
    (tmp_path / "mine").mkdir()
    rows = [f"I am furious about item {n},yes\nWe are glad about item {n},no\n" for n in range(20)]
    (tmp_path / "mine/jokes.csv").write_text("joke,funny\n" + "".join(rows))
    monkeypatch.setenv("THINC_HUMOR_DATA", str(tmp_path))
    overrides = [
        "dataset=mine",
        "proxies=mine",
        "theories.names=[arousal]",
        "benchmark=none",
        "ebm.outer_bags=1",
        "report.brief=true",
    ]
    run = run_in_process(tmp_path / "out", "--config-dir", str(tmp_path), *overrides)
    assert run.scores["proxies/arousal"] == 2
    assert run.scores["test/ensemble/f1"] == 1


@pytest.mark.model
@pytest.mark.process
def test_tutorial_prints_the_documented_output(tmp_path):
    text = read_page("tutorial.md").partition("## Your own proxies")[0]
    for name, content in re.findall(r"as `(\S+)`:\n\n```yaml\n(.*?)```", text, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    for name in re.findall(r"\]\(\.\./(examples/\S+)\)", text):
        shutil.copy(ROOT / name, tmp_path)
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    commands = ["sh", "-ec", re.search(r"```sh\n(.*?)```", text, re.DOTALL)[1]]
    printed = subprocess.run(
        commands, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE
    ).stdout
    assert len(commands[2].splitlines()) == 3
    assert "close to home  inconclusive" in (shown := re.search(r"```text\n(.*?)```", text, re.DOTALL)[1])
    assert not [line for line in shown.splitlines() if line not in printed.decode()]
    assert re.search(rb"theories.names=\[close_to_home, relief\]", printed)
    assert set(pd.read_csv(tmp_path / "alone/verdicts.csv")["proxy"].dropna()) == {
        "family_average",
        "family_peak",
    }


@pytest.mark.process
def test_example_notebook_renders_every_view(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    directory = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    notebook = nbformat.read(directory / "notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(directory))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    for part in (
        "A rating of",
        "The feature function of family_peak",
        "inconclusive",
        "<th>family_average</th>",
    ):
        assert part in shown
