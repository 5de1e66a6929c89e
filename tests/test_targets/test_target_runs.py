"""Regression, multiclass and pairwise targets through every interface, on texts with a planted effect."""

import json
from dataclasses import dataclass, replace

import mlflow
import numpy as np
import pandas as pd
import pytest
from planted import CLASSES, TARGET_OVERRIDES, WORDS, make_planted_table, write_planted_project
from runs import TOY_EVIDENCE, RunDirectory, run_in_process
from scipy.stats import spearmanr
from sklearn.metrics import f1_score, root_mean_squared_error

from thinc_humor import Detector, load_run
from thinc_humor.cli.main import main
from thinc_humor.cli.serve import create_app
from thinc_humor.datasets.splits import Splits, append_extra_rows
from thinc_humor.detector.features import compute_features
from thinc_humor.evidence.config import EvidenceConfig
from thinc_humor.evidence.theory_tests import TheoryEvaluator, TheoryTester
from thinc_humor.harness.composition import compose_config
from thinc_humor.reddit.word_scores import JokeScorer, WordScoreTable
from thinc_humor.reporting.wording import get_task_text
from thinc_humor.runtime.cache import NullCache
from thinc_humor.tools.executor import Executor

FRUIT_TEXT, METAL_TEXT = "We had a ripe quince after lunch.", "We had a shiny pewter mug at lunch."
PRIMARY_METRICS = {"rating": "rmse", "classes": "macro_f1", "winner": "pair_accuracy"}
EVIDENCE_OVERRIDES = [f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()]
MINIMAL_OVERRIDES = ["ebm.interactions=0", "~baselines.surface", "~baselines.tfidf", "~baselines.naive_bayes"]


@dataclass
class TargetCase:
    kind: str
    arguments: list
    run: RunDirectory

    def run_variant(self, directory, *overrides, table=None):
        arguments = self.arguments if table is None else write_project(directory, table, self.kind)
        return run_in_process(directory / "out", *arguments, "report.brief=true", *overrides)


def write_project(directory, table, kind):
    return [*write_planted_project(directory, table), *TARGET_OVERRIDES[kind], *EVIDENCE_OVERRIDES]


def select_supported(verdicts):
    return [theory for theory, verdict in verdicts.items() if verdict == "supported"]


@pytest.fixture(scope="module", params=TARGET_OVERRIDES)
def case(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    arguments = write_project(directory, make_planted_table(), request.param)
    return TargetCase(request.param, arguments, run_in_process(directory / "out", *arguments))


@pytest.fixture
def run_command(capfd):
    def capture_output(*arguments):
        capfd.readouterr()
        main(list(map(str, arguments)))
        return capfd.readouterr().out

    return capture_output


@pytest.mark.integration
def test_run_recovers_the_planted_effect(case):
    results, scores = case.run.results, case.run.scores
    if case.kind == "classes":
        supported = {
            name: select_supported(verdicts) for name, verdicts in results["verdicts_by_class"].items()
        }
        assert supported == {class_name: [theory] for theory, class_name in CLASSES.items()}
        assert set(results["verdicts"].values()) == {"supported"}
        assert sum(scores[f"evidence/{theory}/share"] for theory in WORDS) == pytest.approx(1)
    else:
        assert select_supported(results["verdicts"]) == ["fruit"]
        assert scores["evidence/fruit/share"] > 0.9
    trivial_baseline = {"rating": "mean", "classes": "majority", "winner": "length"}[case.kind]
    assert scores[f"test/{trivial_baseline}/{PRIMARY_METRICS[case.kind]}_behind_low"] > 0
    assert not [key for key in scores if "always_joke" in key or key.startswith("threshold/")]


def test_scores_match_the_saved_predictions(case):
    result = load_run(case.run.directory)
    rows = result.predictions.query("split == 'test'")
    if case.kind == "rating":
        expected = {
            "rmse": root_mean_squared_error(rows["label"], rows["predicted_rating"]),
            "spearman": spearmanr(rows["label"], rows["ensemble"]).statistic,
        }
        assert expected["rmse"] < 0.6  # The noise has a standard deviation of 0.5.
    elif case.kind == "classes":
        expected = {"macro_f1": f1_score(rows["label"], rows["predicted_class"], average="macro")}
        confusion = result.tables["confusion"].set_index("class")
        crosstab = pd.crosstab(rows["label"], rows["predicted_class"])
        np.testing.assert_array_equal(confusion, crosstab.loc[confusion.index, confusion.index])
    else:
        win_probabilities = rows["ensemble"][rows["label"] == 1]
        expected = {"pair_accuracy": (win_probabilities > 0.5).mean() + (win_probabilities == 0.5).mean() / 2}
    assert {name: case.run.scores[f"test/ensemble/{name}"] for name in expected} == pytest.approx(expected)


@pytest.mark.simulation
def test_false_positive_rate_on_shuffled_labels_is_at_most_five_percent(case):
    model = Detector.load(case.run.directory).model_
    path = case.run.directory.parent / "planted.csv"
    config = compose_config("dataset=file", f"dataset.path={path}", *TARGET_OVERRIDES[case.kind])
    rows = append_extra_rows(config.dataset.load().table, {})
    dataset = compute_features(model, rows, NullCache(), Executor())
    tester = TheoryTester(dataset, np.flatnonzero(Splits(rows).is_train_dev), NullCache())
    rng = np.random.default_rng(0)
    false_positive_count = 0
    for _ in range(100):
        labels = rng.permutation(rows["label"])
        if case.kind == "winner":
            labels = rows["label"] ^ rng.integers(2, size=len(rows) // 2).repeat(2)
        shuffled = replace(dataset, table=rows.assign(label=labels))
        evaluator = TheoryEvaluator(model.target, model.theories, shuffled, NullCache(), EvidenceConfig())
        evaluator._tester = tester  # The control series do not depend on the labels, and are slow to draw.
        false_positive_count += "supported" in evaluator.evaluate_all_rows().verdict_labels.values()
    assert false_positive_count <= 0.05 * 100


@pytest.mark.integration
def test_test_labels_do_not_affect_predictions(case, tmp_path):
    table = make_planted_table()
    is_test, label_columns = table["split"] == "test", ["stars", "kind", "won"]
    table.loc[is_test, label_columns] = make_planted_table(seed=1).loc[is_test, label_columns]
    table.loc[is_test, "stars"] *= 10
    expected, actual = case.run.predictions, case.run_variant(tmp_path, table=table).predictions
    assert not expected["label"].equals(actual["label"])
    columns = expected.columns.difference(["id", "label", "pair"])
    assert actual.columns.equals(expected.columns)
    assert actual[columns].equals(expected[columns])


def test_saved_detector_reproduces_the_run_in_python_and_in_predict(case, tmp_path, run_command):
    Detector.load(case.run.directory).save(tmp_path / "saved")
    detector = Detector.load(tmp_path / "saved")
    rows = load_run(case.run.directory).predictions.query("split == 'test'")
    keywords, options = {}, ["--model", tmp_path / "saved", "--theories"]
    if case.kind == "winner":
        rows = rows.assign(partner=rows["text"].to_numpy().reshape(-1, 2)[:, ::-1].ravel())
        keywords, options = {"against": rows["partner"]}, [*options, "--against", "partner"]
    decision_column = {"rating": "predicted_rating", "classes": "predicted_class", "winner": "wins"}[
        case.kind
    ]
    assert detector.predict(rows["text"], **keywords).tolist() == rows[decision_column].tolist()

    rows.filter(["text", "partner"]).to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    lines = run_command("predict", tmp_path / "new.jsonl", *options).splitlines()
    predictions = pd.DataFrame(map(json.loads, lines))
    primary_field = "predicted_rating" if case.kind == "rating" else "probability"
    assert predictions[primary_field].tolist() == rows["ensemble"].tolist()
    if case.kind == "classes":
        assert predictions["fruit"][predictions["predicted_class"] == CLASSES["fruit"]].min() > 0.5
    else:
        assert predictions["fruit"].tolist() == rows["fruit"].tolist()


def test_explanation_names_the_planted_word_and_sums_to_the_prediction(case, run_command, tmp_path):
    arguments = ["explain", FRUIT_TEXT, "--model", case.run.directory]
    html_path = tmp_path / "explanation.html"
    explanation = json.loads(run_command(*arguments, "--json", "--against", METAL_TEXT, "--html", html_path))
    assert [word["word"] for word in explanation["reasons"][0]["words"]] == ["quince"]
    [submodel] = explanation["checks"].values()
    logit = submodel["bias"] + sum(
        theory["weight"] * (theory["intercept"] + sum(term["logit"] for term in theory["contributions"]))
        for theory in submodel["theories"].values()
    )
    if case.kind == "classes":
        assert explanation["predicted_class"] == CLASSES["fruit"]
        assert submodel["probability"] == pytest.approx(1 / (1 + np.exp(-logit)))
    else:
        primary_field = "predicted_rating" if case.kind == "rating" else "predicted_score"
        assert explanation[primary_field] == pytest.approx(logit)
        assert explanation["against"]["summary"].startswith("The first text")
    outputs = [run_command(*arguments, "--details"), html_path.read_text()]
    assert not [output for output in outputs if "of a joke" in output or "for a joke" in output]


def test_server_and_mlflow_model_give_equal_predictions(case):
    detector = Detector.load(case.run.directory).model_
    client = create_app(detector, JokeScorer(WordScoreTable.load()), "localhost").test_client()
    page = client.post("/", data={"text": FRUIT_TEXT, "twin": METAL_TEXT}).text
    assert get_task_text(detector.target).question in page
    texts = [FRUIT_TEXT, "Hi"]
    against = {"against": [METAL_TEXT, METAL_TEXT]} if case.kind == "winner" else {}
    predictions = client.post("/api/predict", json={"texts": texts, **against}).json["answers"]
    error = "The text has one word; the minimum is 3."
    assert set(predictions[1].values()) == {None, error}
    mlflow_model = mlflow.pyfunc.load_model(f"runs:/{case.run.results['run_id']}/model")
    assert mlflow_model.predict(pd.DataFrame({"text": texts, **against})).to_dict("records") == predictions
    assert client.post("/api/predict", json={"texts": [FRUIT_TEXT], "against": []}).status_code == 400


@pytest.mark.simulation
def test_cross_validated_ablations_identify_the_planted_theory(case, tmp_path, run_command):
    overrides = ["ablations.seeds=[0]", "folds=2", "theories.names=[fruit,metal]"]
    case.run_variant(tmp_path, *overrides, *MINIMAL_OVERRIDES)
    comparison = json.loads((tmp_path / "out/comparison.json").read_text())
    assert (comparison["metric"], comparison["split"]) == (PRIMARY_METRICS[case.kind], "cv")
    assert "no_fruit" in comparison["runs"][1]["name"]
    assert comparison["runs"][1]["difference"]["significant"]
    assert "no_fruit" in run_command("compare", tmp_path / "out", "--plot", tmp_path / "plot.svg")
    for index, directory in enumerate(["out", "out/no_fruit/seed0"] if case.kind == "rating" else []):
        assert "are the same as" in run_command("rerun", tmp_path / directory, "-o", tmp_path / str(index))


@pytest.mark.simulation
def test_subgroups_and_surveyed_datasets_get_verdicts(case, tmp_path):
    table = make_planted_table().assign(half=lambda rows: np.where(rows.index < 225, "early", "late"))
    results = case.run_variant(tmp_path, "dataset.by=half", *MINIMAL_OVERRIDES, table=table).results
    fruit_verdicts = {half: verdicts["fruit"] for half, verdicts in results["verdicts_by"].items()}
    assert fruit_verdicts == {"early": "supported", "late": "supported"}
    arguments = [arg for arg in write_planted_project(tmp_path, table) if not arg.startswith("ebm.")]
    arguments += [override.replace("dataset.", "survey.mine.") for override in TARGET_OVERRIDES[case.kind]]
    arguments += [
        "+dataset@survey.mine=file",
        f"survey.mine.path={tmp_path}/planted.csv",
        *EVIDENCE_OVERRIDES,
    ]
    verdicts = run_in_process(tmp_path / "survey", *arguments).results["verdicts"]
    assert verdicts[f"mine/{CLASSES['fruit']}" if case.kind == "classes" else "mine"]["fruit"] == "supported"


@pytest.mark.simulation
def test_sweep_optimizes_the_target_metric_and_can_be_rerun(case, tmp_path, run_command):
    space = "+sweep.space={ensemble:[soft_vote,joint]}"
    storage = f"sweep.storage=sqlite:///{tmp_path}/optuna.db"
    run = case.run_variant(tmp_path, "sweep.trials=2", space, storage, *MINIMAL_OVERRIDES)
    trials = pd.read_csv(run.directory / "sweep/trials.csv")
    assert set(trials["state"]) == {"complete"}
    metric = "rmse" if case.kind == "rating" else "log_loss"
    assert run.scores[f"dev/ensemble/{metric}"] == pytest.approx(trials["value"].min())
    assert "are the same as" in run_command("rerun", run.directory, "-o", tmp_path / "rerun")


def test_paper_export_matches_the_results(case):
    directory = case.run.directory / "paper"
    metric = PRIMARY_METRICS[case.kind]
    score = case.run.scores[f"test/ensemble/{metric}"]
    table = pd.read_csv(directory / "results.csv").set_index(["split", "model"])
    assert table.loc[("test", "ensemble"), metric] == pytest.approx(score)
    assert f"ensemble & {score:.3f} (" in (directory / "results.tex").read_text()
    assert "fruit & supported" in (directory / "evidence.tex").read_text()
    verdicts = pd.read_csv(directory / "evidence.csv").set_index("theory")["verdict"]
    assert verdicts.to_dict() == case.run.results["verdicts"]
    for path in [directory / "evidence.pdf", *directory.glob("*.pdf")]:
        assert path.read_bytes().startswith(b"%PDF")
    assert f"numpy {np.__version__}" in (directory / "methods.md").read_text()
    if case.kind == "classes":
        assert r"Fruit \& veg" in (directory / "confusion.tex").read_text()


@pytest.mark.parametrize("override", ["threshold=0.5", "checks=true", "checkup=true"])
@pytest.mark.integration
def test_binary_only_setting_is_rejected(case, override, tmp_path):
    with pytest.raises(
        SystemExit, match=r"applies only to two classes|needs a dataset of jokes and other texts"
    ):
        case.run_variant(tmp_path, override)
