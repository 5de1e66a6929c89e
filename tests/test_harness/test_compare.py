"""`compare`, the ablations and cross-validation, on real runs in a separate store."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from mlflow import MlflowClient
from runs import RunDirectory, get_child_runs, run_in_process
from sklearn.metrics import f1_score

from thinc_humor.cli.main import main
from thinc_humor.datasets.splits import append_extra_rows, build_fold_tables
from thinc_humor.datasets.texts import compute_fingerprint
from thinc_humor.harness.composition import compose_config, compose_plan
from thinc_humor.harness.experiments.experiment import build_experiment
from thinc_humor.reporting.formatting import TextTable

THEORY_OVERRIDE = "theories.names=[superiority,incongruity,relief]"


@pytest.fixture(scope="module")
def runs(tmp_path_factory, toy_arguments):
    directory = tmp_path_factory.mktemp("compared")
    variants = {
        "other_rows": ["dataset.limit=36", 'name="it\'s 100% <other>"'],
        "earlier_full": [],
        "full": [],
        "full1": ["seed=1"],
        "coarse": ["ebm.max_bins=4", "name=coarse"],
        "no_relief": ["+ablation=no_relief"],
        "no_relief1": ["+ablation=no_relief", "seed=1"],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{directory}/mlflow.db")
        yield {
            name: run_in_process(directory / name, *toy_arguments, THEORY_OVERRIDE, *overrides)
            for name, overrides in variants.items()
        }


@pytest.fixture
def run_compare(capfd):
    """Return a function that runs `thinc-humor compare` and returns its output."""

    def run_compare(*arguments):
        capfd.readouterr()
        main(["compare", *map(str, arguments)])
        return capfd.readouterr().out

    return run_compare


@pytest.fixture
def compare_rows(run_compare):
    return lambda *arguments: json.loads(run_compare("--json", *arguments))["runs"]


def get_run_ids(runs, *names):
    return [runs[name].results["run_id"] for name in names]


@pytest.mark.integration
def test_default_pools_the_latest_seeds_against_the_unablated_run(runs, compare_rows):
    def compute_seed_mean(key, name):
        return np.mean([runs[name].scores[key], runs[f"{name}1"].scores[key]])

    full, coarse, ablated = compare_rows()
    assert full["run_ids"] == get_run_ids(runs, "full", "full1")
    assert ablated["run_ids"] == get_run_ids(runs, "no_relief", "no_relief1")
    full_f1, ablated_f1 = (compute_seed_mean("test/ensemble/f1", name) for name in ("full", "no_relief"))
    assert full["score"]["value"] == pytest.approx(full_f1)
    assert ablated["difference"]["value"] == pytest.approx(ablated_f1 - full_f1)
    assert ablated["weights"] == pytest.approx(
        {
            theory: compute_seed_mean(f"weight/{theory}", "no_relief")
            for theory in ("superiority", "incongruity")
        }
    )
    assert coarse["settings"] == {"ebm.max_bins": 4}
    assert ablated["settings"] == {"ablation.drop.theories": ["relief"]}


def test_runs_are_selected_by_name_id_or_directory(runs, compare_rows):
    rows = compare_rows("toy/no_relief", "toy/full")
    assert rows == compare_rows(*get_run_ids(runs, "full", "no_relief", "full1", "no_relief1"))
    assert rows == compare_rows(
        *(runs[name].directory for name in ("full", "full1", "no_relief", "no_relief1"))
    )
    assert rows == compare_rows("toy/no_relief")
    assert [row["seeds"] for row in rows] == [[0, 1], [0, 1]]
    assert compare_rows("it's 100% <other>")[0]["run_ids"] == get_run_ids(runs, "other_rows")


def test_baseline_metric_and_split_are_options(runs, compare_rows):
    coarse, _ = compare_rows("toy/full", "--baseline", "coarse", "--metric", "auroc", "--split", "dev")
    assert coarse["score"]["value"] == pytest.approx(runs["coarse"].scores["dev/ensemble/auroc"])


def test_repeated_seed_is_not_pooled(runs, compare_rows):
    earlier, later = compare_rows(*get_run_ids(runs, "earlier_full", "full"))
    assert earlier["name"] != later["name"]
    assert (later["difference"]["value"], later["difference"]["p"]) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["toy/full", "it's 100% <other>"], "different test rows: 36 and 40, with 36 in common"),
        (["toy/ful"], "Did you mean 'toy/full'?"),
        (["0" * 32], "No run has the id"),
        (["."], "does not hold the files of a finished run"),
        (["--split", "cv"], "folds=5"),
        (["--plot", "forest.doc"], "pdf, png, svg"),
    ],
)
def test_invalid_comparison_is_rejected(runs, run_compare, arguments, expected_message):
    with pytest.raises(SystemExit, match=expected_message):
        run_compare(*arguments)


def test_runs_with_different_labels_are_not_paired(runs, run_compare, tmp_path):
    flipped_run = RunDirectory(shutil.copytree(runs["no_relief"].directory, tmp_path / "flipped"))
    predictions = flipped_run.predictions
    predictions.assign(label=1 - predictions["label"]).to_csv(flipped_run.directory / "predictions.csv")
    with pytest.raises(SystemExit, match="different test rows"):
        run_compare(runs["full"].directory, flipped_run.directory)


def test_compare_creates_no_store(run_compare, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    with pytest.raises(SystemExit, match="No MLflow store"):
        run_compare()
    assert not list(tmp_path.iterdir())


def test_every_output_format_has_the_same_scores(runs, run_compare, compare_rows, tmp_path):
    score = "{value:.3f} ({low:.3f} to {high:.3f})".format(**compare_rows()[2]["score"])
    terminal_output = run_compare("--plot", tmp_path / "forest.svg")
    assert score in terminal_output and "ebm.max_bins=4" in terminal_output
    assert f"| toy/no_relief | 2 | {score} |" in run_compare("--markdown")
    assert rf"toy/no\_relief & 2 & {score} &" in run_compare("--latex")
    assert {"coarse", "toy/no_relief"} <= set(ElementTree.parse(tmp_path / "forest.svg").getroot().itertext())


def test_run_name_is_escaped_in_every_table_format(capsys):
    table = TextTable("t", ["Run"], [["a|b <i> *_x_ \\input{y} 5%\n[red]\x1b"]])
    assert r"| a\|b \<i> \*\_x\_ \\input{y} 5% \[red\]" in table.to_markdown()
    expected_latex = (
        r"a\textbar{}b \textless{}i\textgreater{} {*}\_x\_ \textbackslash{}input\{y\} 5\% {[}red]"
    )
    assert expected_latex in table.to_latex()
    table.print()
    assert "5% [red]\ufffd" in capsys.readouterr().out


def test_ablations_cover_every_theory_and_series():
    plan = compose_plan("+experiment=ablations")
    theories = plan.detector_config.theories
    ablations = build_experiment(plan).build_ablations(plan.detector_config)
    assert {f"{kind}_{theory}" for kind in ("no", "only") for theory in theories} < set(ablations)
    dropped_series = [name for ablation in ablations.values() for name in ablation.drop.series]
    assert sorted(dropped_series) == sorted(
        {proxy.series for proxies in theories.values() for proxy in proxies}
    )
    assert ablations["placebo"].placebo


@pytest.mark.parametrize("has_heads", [False, pytest.param(True, marks=pytest.mark.model)])
@pytest.mark.integration
def test_ablations_are_children_of_a_run_that_holds_their_comparison(
    has_heads, compare_rows, request, tmp_path, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    if has_heads:
        arguments = [*request.getfixturevalue("sample_arguments"), "report.brief=true", "ensemble=stacked"]
        arguments += ["theories.names=[relief,incongruity]", "+ablations.series.group=[anger]"]
        variants = ["full", "no_relief", "no_incongruity", "no_group", "placebo"]
        row_count, text_count = 90, 90
    else:
        arguments = [*request.getfixturevalue("toy_arguments"), "theories.names=[relief,incongruity]"]
        arguments += ["threshold=0.5"]
        variants = ["full", "no_relief", "no_incongruity"]
        row_count, text_count = 160, 159  # One text is a duplicate.
    arguments += ["evidence.resample_count=2000"]  # The count that `compare` uses.
    parent = run_in_process(tmp_path, *arguments, "ablations.seeds=[0]", "folds=2")
    client, run_id = MlflowClient(), parent.results["run_id"]
    names = [f"toy/{variant}" for variant in variants]
    assert [child.info.run_name for child in get_child_runs(client, run_id)] == names
    comparison = json.loads((tmp_path / "comparison.json").read_text())
    assert (comparison["split"], comparison["texts"]) == ("cv", text_count)
    assert comparison["runs"] == compare_rows(run_id) == compare_rows("toy/ablations")
    assert {row["name"] for row in compare_rows(tmp_path)} == set(names)
    artifact_names = {artifact.path for artifact in client.list_artifacts(run_id)}
    assert {f"comparison.{extension}" for extension in ("json", "md", "tex", "svg")} < artifact_names
    assert parent.scores[f"{variants[-1]}/difference"] == comparison["runs"][-1]["difference"]["value"]

    full_run = RunDirectory(tmp_path / "full/seed0")
    rows = full_run.predictions.query("split == 'cv'")
    assert rows["id"].nunique() == row_count
    assert rows["fold"].value_counts().tolist() == pytest.approx([row_count / 2] * 2, abs=1)
    assert full_run.scores["cv/ensemble/f1"] == pytest.approx(
        f1_score(rows["label"], rows["ensemble"] >= 0.5)
    )


def test_folds_keep_duplicates_and_pairs_in_one_split():
    config = compose_config("dataset=parts/written_pairs", "+dataset/parts@extra.more=everyday")
    rows = config.dataset.load().table.copy()
    rows.loc[100:119, "text"] = rows["text"][:20].str.upper().tolist()
    table = append_extra_rows(rows, {name: dataset.load().table for name, dataset in config.extra.items()})
    folds = build_fold_tables(table, 5, seed=0)
    assert sum(fold["split"] == "test" for fold in folds).tolist() == (~table["extra"] * 1).tolist()
    for fold in folds:
        assert fold.groupby("pair")["split"].nunique().max() == 1
        assert fold.groupby(fold["text"].map(compute_fingerprint))["split"].nunique().max() == 1
