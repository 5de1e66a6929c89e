"""Search spaces on the command line, composed by Hydra on top of `+sweep=ebm`."""

import pytest

from thinc_humor.harness.config import SweepConfig, validate_config
from thinc_humor.harness.experiments.study import parse_search_space
from thinc_humor.harness.launch import launch

BINS, PAIRS, RATE = "ebm.max_bins", "ebm.interactions", "ebm.learning_rate"
DEFAULT_SPACE = {BINS: {"low": 8, "high": 256, "log": True}, PAIRS: {"low": 0, "high": 30}}


@pytest.fixture
def compose_spaces(tmp_path, monkeypatch):
    """Return a function that gives the search space of each job of a command.

    Its primary config has only the schema, which is quicker to compose than all of a run's settings.
    """
    spaces = []

    def record_space(job):
        dimensions = parse_search_space(validate_config(SweepConfig, job.settings.sweep).space)
        spaces.append({dimension.key: dimension.range or dimension.choices for dimension in dimensions})

    def compose_spaces(*arguments):
        launch("schema_only", record_space, ["--config-dir", ".", *arguments])
        return spaces

    (tmp_path / "schema_only.yaml").write_text("defaults: [run_schema, common]")
    monkeypatch.chdir(tmp_path)
    return compose_spaces


@pytest.mark.parametrize(
    ("argument", "expected_changes"),
    [
        ("sweep.space.ebm.interactions=[0,2]", {PAIRS: [0, 2]}),
        ("+sweep.space.ebm.interactions=[0, 2, all]", {PAIRS: [0, 2, "all"]}),
        ("++sweep.space.ebm.interactions=0,2", {PAIRS: [0, 2]}),
        ("sweep.space.ebm.interactions=choice(0,all)", {PAIRS: [0, "all"]}),
        ("sweep.space.ebm.interactions=range(0,10,4)", {PAIRS: {"low": 0, "high": 8, "step": 4}}),
        ("sweep.space.ebm.interactions=int(interval(1,5))", {PAIRS: {"low": 1, "high": 5}}),
        ("sweep.space.ebm.interactions.step=5", {PAIRS: {"low": 0, "high": 30, "step": 5}}),
        ("sweep.space.ebm.interactions=null", {PAIRS: None}),
        ("~sweep.space.ebm.interactions", {PAIRS: None}),
        ("sweep.space.ebm.max_bins={low: 4, high: 16, step: 4}", {BINS: {"low": 4, "high": 16, "step": 4}}),
        ("sweep.space.ebm.max_bins={high:16}", {BINS: {"low": 8, "high": 16, "log": True}}),
        (
            "sweep.space.ebm.learning_rate=tag(log,interval(0.1,1))",
            {RATE: {"low": 0.1, "high": 1, "log": True}},
        ),
        ("sweep.space.ebm.learning_rate=range(0.25,1,0.25)", {RATE: [0.25, 0.5, 0.75]}),
        ("sweep.space.drop.series=[],[anger]", {"drop.series": ["[]", "[anger]"]}),
        ("sweep.space.ebm={interactions:[0,2]}", {PAIRS: [0, 2]}),
        ("sweep.space={ebm.interactions:[0,2],seed:[1,2]}", {PAIRS: [0, 2], "seed": [1, 2]}),
        ("+sweep.space={+ablation:[no_relief,placebo]}", {"+ablation": ["no_relief", "placebo"]}),
        ("sweep.space={}", {BINS: None, PAIRS: None}),
    ],
)
def test_override_adds_replaces_or_edits_a_dimension(compose_spaces, argument, expected_changes):
    expected = {key: values for key, values in (DEFAULT_SPACE | expected_changes).items() if values}
    assert compose_spaces("+sweep=ebm", argument) == [expected]


def test_new_range_can_be_written_field_by_field(compose_spaces):
    arguments = ["sweep.trials=2", "sweep.space.ebm.max_bins.low=4", "+sweep.space.ebm.max_bins.high=8"]
    assert compose_spaces(*arguments) == [{BINS: {"low": 4, "high": 8}}]


def test_space_needs_no_sweep_file(compose_spaces):
    assert compose_spaces("sweep.trials=2", "sweep.space.ebm.interactions=[0,2]") == [{PAIRS: [0, 2]}]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["sweep.worker=range(2)", "sweep.space.ebm.interactions=0,2"], [[0, 2], [0, 2]]),
        (["sweep.space.ebm.interactions=[0,2],{low:4,high:8}"], [[0, 2], {"low": 4, "high": 8}]),
        (["sweep.space.ebm.interactions.high=3,5"], [{"low": 0, "high": 3}, {"low": 0, "high": 5}]),
    ],
)
def test_multirun_gives_each_job_a_complete_dimension(compose_spaces, arguments, expected):
    assert [space[PAIRS] for space in compose_spaces("-m", "+sweep=ebm", *arguments)] == expected
