import os

import pytest
from runs import run_in_process, write_sample_project, write_toy_project

from thinc_humor.cli.main import ENVIRONMENT
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.hardware import Hardware

os.environ.update(ENVIRONMENT)  # MLflow reads it on import.


@pytest.fixture(scope="session", autouse=True)
def workspace(tmp_path_factory):
    """Isolate the tests from the user's cache, data and MLflow store."""
    directory = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("THINC_HUMOR_CACHE", str(directory / "cache"))
        patch.setenv("THINC_HUMOR_DATA", str(directory / "data"))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{directory}/mlflow.db")
        patch.chdir(directory)
        yield directory


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture(scope="session")
def toy_arguments(tmp_path_factory):
    return [*write_toy_project(tmp_path_factory.mktemp("toy")), "report.brief=true"]


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory, toy_arguments):
    """A word-list run with a full report."""
    return run_in_process(tmp_path_factory.mktemp("toy_run"), *toy_arguments[:-1])


@pytest.fixture(scope="session")
def sample_arguments(tmp_path_factory):
    return write_sample_project(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="session")
def reference_run(tmp_path_factory, workspace, sample_arguments):
    """A run with the real backbone. It starts from an empty cache, since batching affects rounding."""
    Cache(workspace / "cache").clear()
    return run_in_process(tmp_path_factory.mktemp("reference_run"), *sample_arguments)


@pytest.fixture(scope="session")
def onepass():
    """The default tool in fp32, whose rounding error is small enough to compare series between batches."""
    from thinc_humor.tools.onepass import OnePass

    return OnePass(hardware=Hardware(precision="fp32"))


@pytest.fixture(scope="session")
def bundled_detector():
    from thinc_humor import Detector

    return Detector.pretrained(precision="fp32")
