"""What `make` installs, and when it recreates `.venv`."""

import shutil
import subprocess
import sys
import tomllib
import venv

import pytest
from packaging.requirements import Requirement

from thinc_humor.runtime.files import ROOT


def run_make(directory, *arguments):
    command = ["make", "-C", directory, f"PYTHON={sys.executable}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def is_venv_kept(directory):
    """Return whether `make` keeps the .venv in `directory`, and check that the resulting one works."""
    (directory / ".venv/installed").touch()
    run_make(directory, ".venv/pyvenv.cfg")
    assert str(directory) in subprocess.check_output([directory / ".venv/bin/pip", "--version"], text=True)
    return (directory / ".venv/installed").exists()


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "my jokes"
    directory.mkdir()
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, directory)
    return directory


@pytest.mark.install
def test_venv_is_recreated_only_in_a_copied_checkout(checkout):
    run_make(checkout, ".venv/pyvenv.cfg")
    assert is_venv_kept(checkout)
    assert not is_venv_kept(shutil.copytree(checkout, checkout.with_name("copy"), symlinks=True))


@pytest.mark.install
def test_venv_of_another_interpreter_is_recreated(checkout):
    venv.create(checkout / ".venv", symlinks=False, with_pip=True)
    assert not is_venv_kept(checkout)


def test_run_target_installs_no_extras(checkout):
    def list_install_arguments(target):
        return [line.partition("--editable ")[2] for line in run_make(checkout, "-n", target).splitlines()]

    assert [*filter(None, list_install_arguments("run"))] == ["."]
    assert [*filter(None, list_install_arguments("test"))] == [
        ".",
        '".[joblib,slurm,postgres,ray]" --group dev',
    ]


def test_minimum_versions_equal_the_constraints():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, pins = settings["project"], (ROOT / "constraints.txt").read_text().split()
    groups = [*project["optional-dependencies"].values(), *settings["dependency-groups"].values()]
    for library in (Requirement(line) for group in [project["dependencies"], *groups] for line in group):
        [floor] = [limit.version for limit in library.specifier if limit.operator == ">="]
        assert f"{library.name}=={floor}" in pins
