"""Decision thresholds are chosen on held-out rows, and chance-level models are reported."""

import json

import numpy as np
import pandas as pd
import pytest
from runs import JOKE, TOY_EVIDENCE, run_in_process
from scipy.special import expit
from sklearn.metrics import f1_score
from tiny_models import write_tiny_onepass

from thinc_humor import Detector
from thinc_humor.cli.main import main
from thinc_humor.harness.composition import compose_config, compose_plan
from thinc_humor.metrics.significance import compute_agreement_p_value
from thinc_humor.targets.classification import BinaryTarget


@pytest.mark.parametrize("bias", [-4, -2, 1])
def test_threshold_of_calibrated_probabilities_is_half_the_best_f1(bias):
    """Lipton, Elkan and Naryanaswamy (2014) prove this property."""
    random = np.random.default_rng(0)
    probabilities = expit(random.normal(bias, 1.5, 50_000))
    labels = (random.random(50_000) < probabilities).astype(int)
    threshold, scaled_threshold = (
        BinaryTarget().choose_threshold(labels, predictions, np.ones(50_000))
        for predictions in (probabilities, probabilities / 3)
    )
    assert threshold == pytest.approx(f1_score(labels, probabilities >= threshold) / 2, abs=0.01)
    assert scaled_threshold == pytest.approx(threshold / 3, abs=0.02)


def test_constant_model_gets_threshold_zero_unless_threshold_is_fixed():
    rows = pd.DataFrame({"label": np.arange(40) % 4 == 0, "weight": 1.0})
    predictions = np.full(40, 0.25)
    assert compose_plan().detector_config.choose_threshold(rows, predictions) == 0
    assert compose_plan("threshold=0.5").detector_config.choose_threshold(rows, predictions) == 0.5


def test_chance_test_accepts_noise_and_rejects_weak_signal():
    random = np.random.default_rng(0)
    labels = np.arange(300) % 2

    def is_at_chance_level(signal):
        rows = pd.DataFrame({"label": labels, "model": expit(random.normal(signal * labels))})
        agreements = BinaryTarget().compute_agreements(rows, "model")
        return compute_agreement_p_value(agreements, np.arange(300)) >= 0.05

    assert np.mean([is_at_chance_level(0) for _ in range(100)]) >= 0.9
    assert not any(is_at_chance_level(0.6) for _ in range(20))


@pytest.fixture(scope="module")
def rare_class_run(tmp_path_factory):
    """A run in which a fifth of the texts are jokes, independently of their content."""
    directory = tmp_path_factory.mktemp("rare")
    table = compose_config("dataset.limit=60").dataset.load().table
    table.assign(label=(np.arange(180) % 5 == 0).astype(int)).to_csv(directory / "a.csv")
    options = ["dataset=file", f"dataset.path={directory}/a.csv", "benchmark=none", "hardware.precision=fp32"]
    options += ["+ablation=only_relief", "ebm.outer_bags=1", "ebm.interactions=0", "drop.series=[joy]"]
    options += [f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()]
    return run_in_process(directory / "out", *options, *write_tiny_onepass(directory / "tool"))


@pytest.mark.integration
def test_every_model_decides_by_its_threshold_with_rare_class(rare_class_run):
    scores = rare_class_run.scores
    rows = rare_class_run.predictions.query("split == 'test'")
    for model in ("ensemble", "relief", "naive_bayes", "surface", "probe", "always_joke", "majority"):
        decisions = rows[model] >= scores[f"threshold/{model}"]
        assert scores[f"test/{model}/f1"] == pytest.approx(f1_score(rows["label"], decisions))
    assert rows["ensemble"].max() < 0.5
    assert scores["test/ensemble/recall"] > 0.5
    assert (scores["test/always_joke/f1"], scores["test/majority/f1"]) == (pytest.approx(1 / 3), 0)
    assert "so no sign of learning: ensemble" in (rare_class_run.directory / "report.html").read_text()


@pytest.mark.integration
def test_thresholds_are_saved_and_used_by_compare(rare_class_run, capfd):
    scores = rare_class_run.scores
    explanation = Detector.load(rare_class_run.directory).explain(JOKE)
    assert explanation.threshold == scores["threshold/ensemble"]
    assert explanation.checks["voice"].groups["relief"].threshold == scores["threshold/relief"]
    capfd.readouterr()
    main(["compare", "--json", str(rare_class_run.directory)])
    [run] = json.loads(capfd.readouterr().out)["runs"]
    assert run["score"]["value"] == pytest.approx(scores["test/ensemble/f1"])
