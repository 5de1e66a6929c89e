"""The default experiment, with a real MLflow store."""

import json
import signal

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from runs import THEORIES, run_in_process, write_sample_project, write_toy_project
from scipy.special import logit
from sklearn.metrics import f1_score

from thinc_humor import Detector
from thinc_humor.datasets import splits
from thinc_humor.runtime.formats import write_csv
from thinc_humor.tools.onepass import OnePass

COMMON_MODELS = ["ensemble", *THEORIES, "always_joke", "majority", "naive_bayes", "surface"]
METRICS = ["f1", "precision", "recall", "accuracy", "macro_f1", "average_precision", "auroc", "f1_low"]


def get_latest_run():
    client = MlflowClient()
    return client.search_runs([client.get_experiment_by_name("thinc-humor").experiment_id])[0]


def list_score_keys(models):
    return {
        f"{split}/{model}/{metric}" for split in ("dev", "test") for model in models for metric in METRICS
    }


def assert_equal_models(run, other_run):
    paths = list((run.directory / "model").rglob("*.*"))
    assert "detector.json" in [path.name for path in paths]  # It holds the weights and the threshold.
    for path in paths:
        assert (other_run.directory / path.relative_to(run.directory)).read_bytes() == path.read_bytes()


@pytest.fixture(scope="module")
def benchmark_arguments(toy_arguments, benchmark_overrides):
    return [*toy_arguments, *benchmark_overrides]


@pytest.fixture(scope="module")
def benchmark_run(benchmark_arguments, tmp_path_factory):
    return run_in_process(tmp_path_factory.mktemp("benchmark_run"), *benchmark_arguments)


def test_mlflow_has_metrics_parameters_provenance_and_artifacts(reference_run):
    client = MlflowClient()
    run = client.get_run(reference_run.results["run_id"])
    assert (run.info.run_name, run.info.status) == (reference_run.results["name"], "FINISHED")
    assert run.data.metrics == pytest.approx(reference_run.results["metrics"])
    assert set(run.data.metrics) >= {
        *list_score_keys([*COMMON_MODELS, "probe"]),
        *(f"{prefix}/{theory}" for prefix in ("weight", "proxies", "supported") for theory in THEORIES),
        *(f"seconds/{stage}" for stage in ("data", "series", "proxies", "theories")),
    }
    assert run.data.params.items() >= {"dataset": "toy", "ebm.max_bins": "100", "seed": "0"}.items()
    assert run.data.tags["tools.onepass.revision"] == "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"
    assert {"data.sha256", "version.torch"} <= set(run.data.tags)
    assert {artifact.path for artifact in client.list_artifacts(run.info.run_id)} == {
        *("results.json", "config.yaml", "predictions.csv", "feature_functions.csv", "verdicts.csv"),
        *("report.html", "figures", "model", "paper"),
    }


def test_mlflow_has_benchmark_scores_time_and_revision(benchmark_run):
    run = MlflowClient().get_run(benchmark_run.results["run_id"])
    assert set(run.data.metrics) >= {*list_score_keys(["benchmark"]), "seconds/benchmark"}
    assert "benchmark.revision" in run.data.tags


def test_f1_follows_from_predictions(reference_run, benchmark_run):
    for run, extra_model in [(reference_run, "probe"), (benchmark_run, "benchmark")]:
        test = run.predictions.query("split == 'test'")
        for model in [*COMMON_MODELS, extra_model]:
            expected = f1_score(test["label"], test[model] >= run.scores[f"threshold/{model}"])
            assert run.scores[f"test/{model}/f1"] == pytest.approx(expected)


def test_soft_vote_is_weighted_mean_of_theories(reference_run):
    test = reference_run.predictions.query("split == 'test'")
    weights = [reference_run.scores[f"weight/{theory}"] for theory in THEORIES]
    np.testing.assert_allclose(test["ensemble"], test[THEORIES] @ weights / sum(weights))


def test_every_feature_function_is_fitted_on_train_and_dev(reference_run):
    functions = pd.read_csv(reference_run.directory / "feature_functions.csv")
    assert functions.groupby(["theory", "proxy"])["texts"].sum().tolist() == [60] * 155


def test_same_seed_gives_same_results_from_empty_cache_and_loads_dataset_once(
    benchmark_run, benchmark_arguments, tmp_path, monkeypatch
):
    monkeypatch.setenv("THINC_HUMOR_CACHE", str(tmp_path / "cache"))
    calls = []
    find_duplicates = splits.find_split_duplicates
    monkeypatch.setattr(
        splits, "find_split_duplicates", lambda table: calls.append(1) or find_duplicates(table)
    )
    repeated = run_in_process(tmp_path / "out", *benchmark_arguments)
    assert repeated.scores == benchmark_run.scores
    assert repeated.predictions.equals(benchmark_run.predictions)
    assert len(calls) == 1


def test_flipped_test_labels_change_no_prediction_weight_or_threshold(
    toy_run, benchmark_run, benchmark_overrides, tmp_path, monkeypatch
):
    monkeypatch.setenv("THINC_HUMOR_CACHE", str(tmp_path / "cache"))
    arguments = write_toy_project(tmp_path / "data", flip_test_labels=True)
    flipped = run_in_process(tmp_path / "out", *arguments, *benchmark_overrides)
    assert flipped.predictions.drop(columns="label").equals(benchmark_run.predictions.drop(columns="label"))
    assert_equal_models(toy_run, flipped)
    expected = 1 - benchmark_run.scores["test/ensemble/accuracy"]
    assert flipped.scores["test/ensemble/accuracy"] == pytest.approx(expected)


@pytest.mark.model
def test_backbone_run_is_reproducible_and_ignores_test_labels(reference_run, tmp_path, monkeypatch):
    monkeypatch.setenv("THINC_HUMOR_CACHE", str(tmp_path / "cache"))
    flipped = run_in_process(
        tmp_path / "out", *write_sample_project(tmp_path / "data", flip_test_labels=True)
    )
    assert flipped.predictions.drop(columns="label").equals(reference_run.predictions.drop(columns="label"))
    assert_equal_models(reference_run, flipped)
    expected = {key: value for key, value in reference_run.scores.items() if not key.startswith("test/")}
    assert {key: flipped.scores[key] for key in expected} == expected


def test_ablation_reuses_cached_series_ebms_and_benchmark(
    benchmark_run, benchmark_arguments, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("thinc_humor.detector.ebm.build_estimator", None)
    monkeypatch.setattr("thinc_humor.baselines.roberta.RobertaClassifier", None)
    ablated = run_in_process(tmp_path, *benchmark_arguments, "+ablation=no_relief")
    assert ablated.results["name"].startswith("toy/no_relief")
    assert not any("relief" in key for key in ablated.scores)
    columns = ["incongruity", "benchmark"]
    assert ablated.predictions[columns].equals(benchmark_run.predictions[columns])
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("ensemble")]
    f1, low, high = (f"{ablated.scores[f'test/ensemble/{key}']:.3f}" for key in ("f1", "f1_low", "f1_high"))
    assert line.split()[:5] == ["ensemble", f1, low, "to", high]


@pytest.mark.model
def test_ablation_does_not_run_backbone(reference_run, sample_arguments, tmp_path, monkeypatch):
    monkeypatch.setattr(OnePass, "read", None)
    monkeypatch.setattr("thinc_humor.detector.ebm.build_estimator", None)
    ablated = run_in_process(tmp_path, *sample_arguments, "+ablation=no_relief", "report.brief=true")
    assert ablated.predictions["incongruity"].equals(reference_run.predictions["incongruity"])


@pytest.mark.parametrize("method", ["stacked", "joint"])
@pytest.mark.integration
def test_ensemble_is_weighted_sum_of_logits_and_ignores_test_labels(method, tmp_path, monkeypatch):
    monkeypatch.setattr("thinc_humor.harness.experiments.run.render_report", lambda *_: "")
    monkeypatch.setattr("thinc_humor.harness.experiments.run.write_paper", lambda *_: None)
    overrides = [f"ensemble={method}", "dataset.dev_weight=3", "drop.series=[weather]"]
    run, flipped = (
        run_in_process(tmp_path / f"{flip}/out", *write_toy_project(tmp_path / f"{flip}", flip), *overrides)
        for flip in (False, True)
    )
    assert flipped.predictions.drop(columns="label").equals(run.predictions.drop(columns="label"))
    saved = json.loads((run.directory / "model/detector.json").read_text())
    weighted_sum = logit(run.predictions[list(saved["weights"])]) @ list(saved["weights"].values())
    biases = (logit(run.predictions["ensemble"]) - weighted_sum).groupby(run.predictions["split"])
    np.testing.assert_allclose(biases.get_group("test"), saved["bias"], atol=1e-6)
    dev_biases = biases.get_group("dev")  # A joint model's bias changes when it is refitted.
    np.testing.assert_allclose(
        dev_biases, saved["bias"] if method == "stacked" else dev_biases.mean(), atol=1e-6
    )
    expected = run.scores["test/ensemble/f1"] - run.scores["test/naive_bayes/f1"]
    assert run.scores["test/naive_bayes/f1_behind"] == pytest.approx(expected)


@pytest.mark.model
def test_placebo_changes_series_but_not_states_and_is_saved(reference_run, sample_arguments, tmp_path):
    run = run_in_process(tmp_path, *sample_arguments, "+ablation=placebo", "theories.names=[superiority]")
    assert run.results["name"] == "toy/placebo"
    np.testing.assert_allclose(run.predictions["probe"], reference_run.predictions["probe"], atol=1e-3)
    assert not np.allclose(
        run.predictions["superiority"], reference_run.predictions["superiority"], atol=0.05
    )
    test = run.predictions.query("split == 'test'")
    probabilities = Detector.load(tmp_path, precision="fp32").predict_proba(test["text"])[:, 1]
    np.testing.assert_allclose(probabilities, test["ensemble"], atol=0.02)


def test_failed_run_is_tagged_with_its_error(toy_arguments, tmp_path):
    with pytest.raises(SystemExit, match="10 of each"):
        run_in_process(tmp_path, *toy_arguments, "dataset.limit=6")
    assert get_latest_run().info.status == "FAILED"
    assert "10 of each" in get_latest_run().data.tags["error"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_run_is_marked_as_killed(toy_arguments, tmp_path, monkeypatch, signal_number):
    monkeypatch.setattr(
        "thinc_humor.detector.features.compute_series", lambda *_: signal.raise_signal(signal_number)
    )
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    with pytest.raises(SystemExit) as exit_info:
        run_in_process(tmp_path, *toy_arguments)
    signal.signal(signal.SIGINT, previous_handler)
    assert (exit_info.value.code, get_latest_run().info.status) == (128 + signal_number, "KILLED")


def test_write_csv_escapes_formulas(tmp_path):
    texts = ["=1+1", "-2", "@me", "'=x", " =1", "'tis", "a\r=b", 'say "é",\nok']
    write_csv(pd.DataFrame({"text": texts, "logit": -1.5}), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["text"].tolist() == ["'=1+1", "-2", "'@me", "''=x", "' =1", *texts[5:]]
    assert written["logit"].tolist() == [-1.5] * 8
