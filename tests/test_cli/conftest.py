import pytest
from runs import fit_toy_detector

from thinc_humor.cli.main import main


def make_command_runner(detector, monkeypatch, capfd):
    """Return a function that runs a subcommand with `detector`, and returns the captured output."""
    monkeypatch.setattr("thinc_humor.cli.main._open_model", lambda _: detector.model_)

    def run_command(*arguments):
        capfd.readouterr()
        main(list(map(str, arguments)))
        return capfd.readouterr()

    return run_command


@pytest.fixture
def run_command(monkeypatch, capfd):
    return make_command_runner(fit_toy_detector(), monkeypatch, capfd)


@pytest.fixture
def run_bundled_command(bundled_detector, monkeypatch, capfd):
    return make_command_runner(bundled_detector, monkeypatch, capfd)
