"""Training, caching, checkpoints and thresholds of the baselines and benchmarks."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest
import torch
from runs import fit_toy_detector, make_toy_table
from sklearn.metrics import log_loss, roc_auc_score
from tiny_models import save_tiny_roberta

from thinc_humor.baselines import cnn, roberta, training
from thinc_humor.baselines.baseline import Baseline, choose_baseline_threshold
from thinc_humor.baselines.simple import Probe
from thinc_humor.baselines.training import compute_weighted_loss, encode_labels
from thinc_humor.datasets.splits import Splits
from thinc_humor.datasets.texts import generate_hard_negatives
from thinc_humor.detector.features import compute_features
from thinc_humor.detector.training import train_detector
from thinc_humor.harness.composition import compose_plan
from thinc_humor.runtime.cache import Cache
from thinc_humor.targets.classification import MulticlassTarget
from thinc_humor.targets.pairwise import PairwiseTarget
from thinc_humor.targets.regression import RegressionTarget
from thinc_humor.tools.executor import Executor

TEXTS = [f"{prefix} number {index}" for prefix in ("Good cake", "Late tax") for index in range(16)]
LABELS = np.repeat([1, 0], 16)


def fit_predict(baseline, train_texts, labels, texts, cache):
    train_rows = pd.DataFrame({"text": train_texts, "label": labels, "weight": 1.0})
    return baseline.fit_predict(train_rows, pd.DataFrame({"text": texts}), 0, cache)


@pytest.fixture(scope="module")
def baselines(tmp_path_factory):
    """The default baselines, a tiny random `roberta` and a small `cnn`."""
    models = dict(compose_plan(*save_tiny_roberta(tmp_path_factory.mktemp("roberta"))).baselines)
    tiny_roberta = replace(models.pop("benchmark"), epochs=20, batch_size=8)
    single_kernel_cnn = compose_plan("benchmark=cnn_single").baselines["benchmark"]
    small_cnn = replace(single_kernel_cnn, tokens=8, embedding=16, batch_size=4, learning_rate=1e-3)
    return models | {"roberta": tiny_roberta, "cnn": small_cnn}


@pytest.fixture(autouse=True)
def narrow_cnn(monkeypatch):
    monkeypatch.setattr(cnn, "CHANNEL_COUNTS", (64, 32))
    monkeypatch.setattr(cnn, "DENSE_WIDTH", 128)


def test_probe_recovers_a_planted_direction(cache):
    states = np.random.default_rng(0).normal(size=(600, 20))
    labels = (states[:, 3] > states[:, 7]).astype(int)
    rows = pd.DataFrame({"state": list(states), "label": labels, "weight": 1.0})
    assert roc_auc_score(labels[500:], Probe().fit_predict(rows[:500], rows[500:], 0, cache)) > 0.95


def test_simple_baselines_use_only_their_features(baselines, cache):
    texts, labels = ["cat sat!"] * 12 + ["dog ran."] * 8, np.repeat([1, 0], [12, 8])

    def predict_with(name):
        return fit_predict(baselines[name], texts, labels, ["cat sat.", "dog ran!"], cache)

    assert predict_with("always_joke").tolist() == [1, 1]
    assert predict_with("majority").tolist() == [0.6, 0.6]
    assert predict_with("naive_bayes").round().tolist() == [1, 0]
    assert predict_with("surface").round().tolist() == [0, 1]


def assert_learns_and_reuses_weights(benchmark, cache, monkeypatch):
    positive, negative = fit_predict(
        benchmark, TEXTS, LABELS, ["Good cake number 50", "Late tax number 50"], cache
    )
    assert positive > 0.8 > 0.2 > negative

    monkeypatch.setattr(roberta.RobertaClassifier, "fit", None)
    long_text = "word " * 600
    texts = ["Good cake number 99", f"A {long_text}", f"B {long_text}"]
    probabilities = fit_predict(benchmark, TEXTS, LABELS, texts, cache)
    assert probabilities[0] > 0.8
    assert probabilities[1] == pytest.approx(probabilities[2], abs=1e-5)  # Truncation drops the start.


def test_tiny_roberta_learns_and_reuses_cached_weights(baselines, cache, monkeypatch):
    assert_learns_and_reuses_weights(baselines["roberta"], cache, monkeypatch)


@pytest.mark.model
def test_pretrained_roberta_learns_and_reuses_cached_weights(cache, monkeypatch):
    benchmark = compose_plan().baselines["benchmark"]
    benchmark = replace(benchmark, frozen_layers=9, epochs=5, learning_rate=2e-4, batch_size=8)
    assert_learns_and_reuses_weights(benchmark, cache, monkeypatch)


@pytest.mark.parametrize("name", ["roberta", "cnn"])
@pytest.mark.parametrize(
    "target", [RegressionTarget(), MulticlassTarget(["a", "b", "c"]), PairwiseTarget()], ids=lambda t: t.key
)
def test_network_learns_the_target(baselines, name, target, cache):
    prefixes = ["Late tax", "Good cake", "Wet dog"][: 2 if target.is_pairwise else 3]
    labels = np.arange(36) % len(prefixes)
    texts = [f"{prefixes[label]} number {index // len(prefixes)}" for index, label in enumerate(labels)]
    train_rows = pd.DataFrame({"text": texts, "pair": np.arange(36) // 2, "weight": 1.0})
    train_rows["label"] = 100.0 + 10 * labels if target.is_regression else labels
    rows = pd.DataFrame({"text": [f"{prefix} number 50" for prefix in prefixes]})
    predictions = baselines[name].bind_target(target).fit_predict(train_rows, rows, 0, cache)
    if target.is_regression:
        assert predictions == pytest.approx([100, 110, 120], abs=4)
    else:
        assert predictions.argmax(axis=0).tolist() == (1 if target.is_pairwise else [0, 1, 2])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("majority", {}),
        ("naive_bayes", {}),
        ("surface", {}),
        ("roberta", {"epochs": 5, "batch_size": 32, "learning_rate": 0.02}),
        ("cnn", {"kernels": [2], "tokens": 3, "dropout": 0, "batch_size": 64, "learning_rate": 0.003}),
    ],
)
def test_dev_is_predicted_from_train_and_test_from_weighted_train_and_dev(baselines, name, settings, cache):
    """All texts are equal. Train has 25% jokes, and train and dev have 75% by weight but 50% by count."""
    rows = [("train", 0, 1.0)] * 150 + [("train", 1, 1.0)] * 50 + [("dev", 1, 4.0)] * 100 + [("test", 0, 1.0)]
    table = pd.DataFrame(rows, columns=["split", "label", "weight"]).assign(text="the same text")
    predictions = replace(baselines[name], **settings).predict_held_out(table, 0, cache)
    assert [predictions["dev"][0], predictions["test"][0]] == pytest.approx([0.25, 0.75], abs=0.1)


def test_weighted_multiclass_loss_matches_scikit_learn():
    rng = np.random.default_rng(0)
    target, labels, weights = MulticlassTarget(list("abc")), np.arange(6) % 3, rng.random(6)
    outputs = torch.tensor(rng.normal(size=(6, 3)))
    encoded_labels = encode_labels(target, labels)
    actual = compute_weighted_loss(
        target, outputs.expand(2, -1, -1), encoded_labels, weights / weights.mean()
    )
    assert float(actual) == pytest.approx(log_loss(labels, outputs.softmax(1), sample_weight=weights))


# RoBERTa has 12 steps, 6 of them in the warm-up. The CNN's first epoch ends after 7 steps.
@pytest.mark.parametrize("completed_step_count", [3, 9])
@pytest.mark.parametrize(("name", "module"), [("roberta", roberta), ("cnn", cnn)])
def test_resumed_training_gives_identical_predictions(
    baselines, name, module, completed_step_count, tmp_path, cache, monkeypatch, caplog
):
    benchmark = replace(baselines[name], epochs=3, **({"warmup": 0.5} if name == "roberta" else {}))
    expected = fit_predict(benchmark, TEXTS, LABELS, TEXTS, Cache(tmp_path / "uninterrupted"))

    def interrupt_steps(steps, *arguments, **options):
        for step in steps:
            if step == completed_step_count:
                raise InterruptedError
            yield step

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(training, "CHECKPOINT_INTERVAL_SECONDS", 0)
        patch.setattr(module, "track_progress", interrupt_steps)
        fit_predict(benchmark, TEXTS, LABELS, TEXTS, cache)
    with caplog.at_level("INFO", training.log.name):
        np.testing.assert_array_equal(fit_predict(benchmark, TEXTS, LABELS, TEXTS, cache), expected)
    assert f"resumes at step {completed_step_count} of" in caplog.text
    assert not list(cache.checkpoint_directory.iterdir())


@dataclass
class RecordingBaseline(Baseline):
    train_ids: list = field(default_factory=list)

    def fit_predict(self, train_rows, rows, seed, cache):
        self.train_ids.append(set(train_rows["id"]))
        return np.linspace(0.1, 0.9, len(rows))


@pytest.mark.parametrize("has_hard_negatives", [False, True])
def test_baseline_threshold_uses_the_folds_of_the_detector(has_hard_negatives, cache):
    table = make_toy_table().drop(range(80, 112)).reset_index(drop=True)  # 8 dev rows remain.
    table = table.assign(id=table.index.astype(str), weight=1.0)
    config = fit_toy_detector().model_.config
    result = train_detector(config, compute_features(config, table, cache, Executor()), cache)
    folds = result.selection_folds[1:]  # As if the detector could not be fitted on the first fold.
    assert folds
    hard_negatives = generate_hard_negatives(Splits(table).train_dev, 100, seed=0)
    assert len(hard_negatives)
    if has_hard_negatives:
        table = pd.concat([table, hard_negatives], ignore_index=True)

    baseline, dev_predictions = RecordingBaseline(), np.full(len(Splits(table).dev), 0.5)
    choose_baseline_threshold(baseline, replace(result, selection_folds=folds), table, dev_predictions, cache)
    for fold, train_ids in zip(folds, baseline.train_ids, strict=True):
        train_rows = Splits(fold).train
        expected = set(train_rows["id"])
        if has_hard_negatives:
            expected |= set(hard_negatives["id"][hard_negatives["joke"].isin(train_rows.index)])
        assert train_ids == expected
