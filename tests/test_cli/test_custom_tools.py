"""A saved detector with a custom tool loads only after the user has named the tool's module."""

import json
import sys
from importlib import import_module

import mlflow
import pandas as pd
import pytest
from runs import run_in_process
from word_list_runs import ANIMALS, RUN_ARGUMENTS, write_project

from thinc_humor import Detector, load_run
from thinc_humor.cli.main import main
from thinc_humor.detector.serialization import get_tool_class
from thinc_humor.runtime.errors import InputError
from thinc_humor.tools.lexicon import Lexicon
from thinc_humor.tools.tool import Tool

JOKE = "The walrus counted all the chairs."
MODULE_NAME = "animal_tools"
MODULE_SOURCE = f"""
import re
from dataclasses import dataclass

import numpy as np

from thinc_humor.tools.tool import Tool


@dataclass
class AnimalFlag(Tool):
    @property
    def series(self):
        return ["signal"]

    def read(self, texts):
        for index, text in enumerate(texts):
            words = list(re.finditer(r"\\S+", text))
            signal = np.array([word[0] in {ANIMALS} for word in words], float)
            yield {{index: {{"spans": np.array([word.span() for word in words]), "signal": signal}}}}
"""


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("custom_tool")
    write_project(directory, tools={"source": {"_target_": f"{MODULE_NAME}.AnimalFlag"}})
    (directory / f"{MODULE_NAME}.py").write_text(MODULE_SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.syspath_prepend(directory)
        yield run_in_process(directory / "out", *RUN_ARGUMENTS)


@pytest.fixture
def run(finished_run):
    """The run, with its module importable but not imported, as in a new process."""
    sys.modules.pop(MODULE_NAME, None)
    Tool.registry.pop("AnimalFlag", None)
    return finished_run


def test_the_module_is_not_imported_unless_the_user_names_it(run):
    with pytest.raises(SystemExit, match=f"`--import {MODULE_NAME}`"):
        main(["explain", JOKE, "--model", str(run.directory)])
    with pytest.raises(InputError, match=f"run `import {MODULE_NAME}` first"):
        Detector.load(run.directory)
    with pytest.raises(InputError, match=f"run `import {MODULE_NAME}` first"):
        _ = load_run(run.directory).detector
    assert MODULE_NAME not in sys.modules


@pytest.mark.parametrize("is_run_id", [False, True])
def test_explain_imports_the_named_module(run, capfd, is_run_id):
    model = run.results["run_id"] if is_run_id else str(run.directory)
    main(["explain", JOKE, "--json", "--model", model, "--import", MODULE_NAME])
    assert json.loads(capfd.readouterr().out)["series"]["signal"] == [0, 1, 0, 0, 0, 0]


def test_predict_imports_the_named_module(run):
    main(["predict", "labels.csv", "-o", "predictions.csv", "--model", "out", "--import", MODULE_NAME])
    predictions = pd.read_csv("predictions.csv")
    assert predictions["is_joke"].tolist() == predictions["label"].tolist()


def test_the_mlflow_model_imports_the_modules_in_the_environment_variable(run, monkeypatch):
    monkeypatch.setenv("THINC_HUMOR_IMPORTS", f"json, {MODULE_NAME}")
    model = mlflow.pyfunc.load_model(str(run.directory / "model"))
    assert model.predict(pd.DataFrame({"text": [JOKE]}))["is_joke"].tolist() == [True]


def test_python_loads_the_detector_after_an_import(run):
    import_module(MODULE_NAME)
    for detector in (Detector.load(run.directory), load_run(run.directory).detector):
        assert detector.predict([JOKE]).tolist() == [1]


@pytest.mark.parametrize(
    ("module_name", "expected"),
    [("mine/parts.py", "not a path"), ("parts.py", "not a path"), ("missing_module", "to PYTHONPATH")],
)
def test_serve_names_the_cause_of_a_failed_import(module_name, expected):
    with pytest.raises(SystemExit, match=expected):
        main(["serve", "--import", module_name])


@pytest.mark.parametrize(
    ("key", "saved_module", "expected"),
    [
        ("Unknown", "my_package.tools", "`--import my_package.tools`"),
        ("Unknown", None, "`--import MODULE`"),
        ("Unknown", "a; b", "`--import MODULE`"),
        ("Lexicon", "my_tools", "`--import my_tools`"),
        ("Unknown", "thinc_humor.tools.future", "Upgrade thinc-humor"),
    ],
)
def test_the_error_for_a_missing_tool_class_says_how_to_import_it(key, saved_module, expected):
    assert get_tool_class("Lexicon", Lexicon.__module__) is Lexicon
    with pytest.raises(InputError, match=expected):
        get_tool_class(key, saved_module)
