"""MLflow keys and artifact names are valid and distinct on every platform."""

import pytest
from mlflow import MlflowClient
from mlflow.utils import validation
from runs import run_in_process
from word_list_runs import LEXICON, RUN_ARGUMENTS, make_labelled_texts, write_project

from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.experiments.results import ResultTables
from thinc_humor.harness.identity import collect_parameters
from thinc_humor.harness.tracking import track_run
from thinc_humor.metrics.significance import Estimate
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.files import check_file_names

NAMES = [
    *["a:b", "a_3ab", "Pun", "pun", "Funny?", "x", "x ", "x.", "..", ".", "", "a//b", "a\\b", "end\n", "😂"],
    *["हिंदी", "long" * 70 + "1", "long" * 70 + "2"],
]


@pytest.fixture(autouse=True)
def use_windows_validation(monkeypatch):
    monkeypatch.setattr(validation, "is_windows", lambda: True)
    assert not validation.validate_param_and_metric_name("a:b")


def test_every_name_gets_a_distinct_valid_key(tmp_path, cache):
    keys = [key for name in NAMES for key in (f"class/{name}/p", f"{name}/p", f"where.{name}")]
    values = {key: index for index, key in enumerate(keys)}
    with track_run("portable", "names", tmp_path, cache) as tracker:
        for key, value in values.items():
            tracker.log_metrics({key: value})
        for log_values in (tracker.log_metrics, tracker.log_params, tracker.log_tags):
            log_values(values)
    data = MlflowClient().get_run(tracker.run_id).data
    tags = {key: value for key, value in data.tags.items() if not key.startswith("mlflow.")}
    for stored in (data.metrics, data.params, tags):
        assert sorted(map(int, stored.values())) == list(range(len(keys)))
        assert len({key.casefold() for key in stored}) == len(keys)
        for key in stored:
            validation._validate_file_store_key(key)
    assert data.params["where.Funny_3f"] == str(values["where.Funny?"])
    assert data.params["where.a_3ab"] == str(values["where.a_3ab"])


def test_config_group_in_another_package_is_logged(tmp_path):
    plan = compose_plan("+experiment=transfer")
    with track_run("portable", "transfer", tmp_path, plan.cache) as tracker:
        tracker.log_params(collect_parameters(plan.settings, plan.choices))
    assert MlflowClient().get_run(tracker.run_id).data.params["dataset_at_transfer.semeval"] == "semeval"


def test_run_logs_class_names_and_subgroups_with_a_colon(tmp_path, monkeypatch):
    table = make_labelled_texts()
    table["label"] = table["label"].map({0: "plain", 1: "joke: animal"})
    table.loc[table["text"].str.contains("clerk|driver"), "label"] = "joke: office"
    write_project(tmp_path, table.assign(genre=["web: forum", "print"] * (len(table) // 2)))
    monkeypatch.chdir(tmp_path)
    run = run_in_process(tmp_path / "out", *RUN_ARGUMENTS, "report.brief=true", "dataset.by=genre")
    metrics = MlflowClient().get_run(run.results["run_id"]).data.metrics
    assert metrics["class/joke_3a animal/custom/auroc"] == 1
    assert len(metrics) == len(run.results["metrics"])


def test_result_tables_keep_metrics_whose_simplified_keys_collide():
    results = ResultTables()
    results.record_estimate("a b/f1", Estimate(0.25, 0, 1))
    results.record_estimate("a-b/f1", Estimate(0.75, 0, 1))
    assert results.metrics["a_b/f1"] == 0.25
    assert 0.75 in results.metrics.values()


@pytest.mark.parametrize("names", [["aux"], ["COM1"], ["a:b"], ["a/b"], [".."], ["a."], ["Pun", "pun"]])
def test_non_portable_file_name_is_rejected(names):
    with pytest.raises(InputError, match=f"Rename the tool '{names[-1]}'"):
        check_file_names("tool", ["my list", "größe", *names])


def test_run_rejects_a_tool_whose_directory_would_be_invalid(tmp_path, monkeypatch):
    write_project(tmp_path, tools={"list:animals": LEXICON})
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="Rename the tool 'list:animals'"):
        run_in_process(tmp_path / "out", *RUN_ARGUMENTS)
