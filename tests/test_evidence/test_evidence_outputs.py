"""The theory results in the outputs of a run, of the survey and of `compare`."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from planted import make_planted_table, write_planted_project
from runs import TOY_EVIDENCE, run_in_process
from sklearn.metrics import log_loss

from thinc_humor.cli.main import main
from thinc_humor.evidence.evidence import find_shared_series
from thinc_humor.harness.composition import compose_config, compose_plan

THEORIES = ["fruit", "metal"]
OVERRIDES = [
    f"theories.names=[{','.join(THEORIES)}]",
    "tools.lists.words.metal=[my]",  # The survey's other dataset must contain an entry.
    "proxies.hypotheses.fruit.series=[fruit,metal]",  # An ablation of metal then keeps the series for ranks.
    *(f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()),
]
METRIC_NAMES = [
    "auroc",
    "p",
    "rank",
    "share",
    "share_low",
    "share_high",
    "unique",
    "unique_low",
    "unique_high",
]


@pytest.fixture(scope="module")
def table():
    """Jokes of two genres, and other texts without a genre."""
    table = make_planted_table(300)
    labels = (table["stars"] > 3).astype(int)
    genres = np.resize(["=talk <b>", "prose", "prose", "=talk <b>", "prose"], len(table))
    return table.assign(id=table.index, label=labels, genre=np.where(labels, genres, ""))


@pytest.fixture(scope="module")
def flipped_table(table):
    return table.assign(label=table["label"].where(table["split"] != "test", 1 - table["label"]))


@pytest.fixture(scope="module")
def run(tmp_path_factory, table):
    return run_table(tmp_path_factory.mktemp("evidence"), table, "dataset.by=genre")


def run_table(directory, table, *overrides):
    arguments = [
        *write_planted_project(directory, table),
        *OVERRIDES,
        "ebm.interactions=0",
        "report.brief=true",
    ]
    return run_in_process(directory / "run", *arguments, *overrides)


def test_default_theories_share_no_series_and_cite_sources():
    theories = compose_plan().detector_config.theories
    assert find_shared_series(theories) == {}
    assert all(proxy.source for proxies in theories.values() for proxy in proxies)
    assert "relief" in find_shared_series(compose_plan("proxies=paper").detector_config.theories)["anger"]


def test_run_logs_verdicts_ranks_shares_and_description(run):
    assert {f"evidence/{theory}/{name}" for theory in THEORIES for name in METRIC_NAMES} <= set(run.scores)
    assert list(run.results["verdicts"]) == THEORIES
    assert run.results["verdicts"]["fruit"] == "supported"
    description = MlflowClient().get_run(run.results["run_id"]).data.tags["mlflow.note.content"]
    assert description.startswith("Fruit ")
    assert f"F1 is {run.scores['test/ensemble/f1']:.2f}" in description


@pytest.mark.model
def test_incongruity_is_supported_on_sample_with_real_backbone(tmp_path):
    overrides = ["dataset.limit=100", "benchmark=none", "theories.names=[incongruity,benign_violation]"]
    run = run_in_process(tmp_path, *overrides, "ebm.outer_bags=1", "ebm.interactions=0", "report.brief=true")
    assert run.results["verdicts"]["incongruity"] == "supported"


def test_subgroup_of_jokes_is_compared_with_all_other_texts(run, table):
    train_dev = table.query("split != 'test'")
    expected = train_dev.query("genre != ''")["genre"].value_counts() + (train_dev["label"] == 0).sum()
    groups = pd.read_csv(run.directory / "groups.csv").query("theory == 'fruit'").set_index("group")
    assert groups["texts"].to_dict() == {"'=talk <b>": expected["=talk <b>"], "prose": expected["prose"]}
    assert run.scores["by/prose/fruit/auroc"] == pytest.approx(groups["auroc"]["prose"])
    assert set(run.results["verdicts_by"]) == set(expected.index)


def test_subgroup_column_with_too_many_values_is_rejected(table, tmp_path):
    with pytest.raises(SystemExit, match=r"300 values, and dataset\.by takes at most 30"):
        run_table(tmp_path, table, "dataset.by=id")


def test_theory_results_do_not_depend_on_test_labels(run, flipped_table, tmp_path):
    def select_theory_metrics(scores):
        return {key: value for key, value in scores.items() if key.startswith(("evidence/", "by/"))}

    flipped_run = run_table(tmp_path, flipped_table, "dataset.by=genre")
    assert select_theory_metrics(flipped_run.scores) == select_theory_metrics(run.scores)


def test_ablation_keeps_other_verdicts_and_compare_prints_them_first(run, table, tmp_path, capfd):
    ablated = run_table(tmp_path, table, "dataset.by=genre", "name=ablated", "ablation.drop.theories=[metal]")
    output = capfd.readouterr().out
    assert output.index("supported") < output.index("F1")
    assert re.search(r"http://127.0.0.1:5000/#/experiments/\d+/runs\?workflowType=machine_learning", output)
    for name in ("auroc", "p", "rank"):
        assert ablated.scores[f"evidence/fruit/{name}"] == run.scores[f"evidence/fruit/{name}"]
    directories = [str(run.directory), str(ablated.directory)]
    main(["compare", *directories])
    output = capfd.readouterr().out
    assert output.index("supported") < output.index("Log loss on") < output.index("F1 on")
    main(["compare", "--json", *directories])
    _, entry = json.loads(capfd.readouterr().out)["runs"]
    test_rows = [result.predictions.query("split == 'test'") for result in (run, ablated)]
    full_loss, ablated_loss = (log_loss(rows["label"], rows["ensemble"]) for rows in test_rows)
    assert entry["finer"]["log_loss"]["difference"]["value"] == pytest.approx(ablated_loss - full_loss)
    assert entry["standings"]["fruit"]["verdict"] == "supported"


def test_survey_of_user_datasets_matches_run(run, table, flipped_table, tmp_path):
    write_planted_project(tmp_path, table)
    flipped_table.to_csv(tmp_path / "flipped.csv", index=False)
    settings_path = tmp_path / "mine/experiment/planted.yaml"
    header, settings = settings_path.read_text().split("\n")
    settings = {
        key: value for key, value in json.loads(settings).items() if key not in ("defaults", "dataset")
    }
    settings_path.write_text(f"{header}\n{json.dumps(settings)}")
    overrides = [f"~dataset@survey.{name}" for name in compose_config("+experiment=survey").survey]
    overrides += ["~survey.humicroedit", "~survey.rjokes"]
    for name in ("planted", "flipped"):
        overrides += [f"+dataset@survey.{name}=file", f"survey.{name}.path={tmp_path}/{name}.csv"]
    overrides += ["+dataset/parts@survey.pairs=written_pairs", "survey.pairs.limit=40"]
    output_directory = tmp_path / "survey"
    arguments = [
        "--config-dir",
        str(tmp_path / "mine"),
        "+experiment=[survey,planted]",
        *overrides,
        *OVERRIDES,
    ]
    survey = run_in_process(output_directory, *arguments)
    assert survey.results["verdicts"]["planted"] == run.results["verdicts"]
    cells = pd.read_csv(output_directory / "survey.csv").set_index(["dataset", "theory"])
    assert cells.loc["planted"].equals(cells.loc["flipped"])
    auroc = [run.scores[f"evidence/fruit/auroc{suffix}"] for suffix in ("", "_low", "_high")]
    markdown = (output_directory / "survey.md").read_text()
    assert "| planted | 250 texts | supported {:.2f} ({:.2f} to {:.2f}) |".format(*auroc) in markdown
    assert "| pairs | 40 pairs |" in markdown
    assert "40 pairs" in (output_directory / "survey.svg").read_text()
