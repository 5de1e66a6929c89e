"""CUDA results match the CPU's, on models of realistic size with random weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from tiny_models import save_tiny_classifier, save_tiny_llama, save_tiny_roberta

from thinc_humor.baselines import training
from thinc_humor.baselines.cnn import CNN
from thinc_humor.baselines.roberta import Roberta
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.runtime.cache import Cache, NullCache
from thinc_humor.runtime.files import PACKAGE
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hub import load_tokenizer
from thinc_humor.tools.causal import CausalModel
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY, Heads
from thinc_humor.tools.onepass import BACKBONE_SERIES, OnePass
from thinc_humor.tools.prefixes import Classifier

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
SMOLLM2_CONFIG = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "initializer_range": 0.02,
}
ENCODER_CONFIG = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 2,
    "num_attention_heads": 12,
    "initializer_range": 0.02,
}


@pytest.fixture(scope="module")
def texts():
    rows = DatasetConfig(path=str(PACKAGE / "datasets/sample/dialogue.csv")).read_rows()
    return [*rows["text"], "So it went on. " * 1500]


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    heads = Heads.load(DEFAULT_HEADS_DIRECTORY)
    save_tiny_llama(directory / "llama", **SMOLLM2_CONFIG)
    load_tokenizer(heads.model, heads.revision).save_pretrained(directory / "llama")
    replace(heads, model=str(directory / "llama")).save(directory / "heads")
    save_tiny_classifier(directory / "classifier", **ENCODER_CONFIG)
    return directory


def compute_max_errors(tool, texts, precision):
    """Return each series' largest difference between CUDA at `precision` and the CPU in fp32."""
    expected, actual = (
        compute_series([replace(tool, hardware=hardware)], texts, NullCache()).series
        for hardware in (Hardware("cpu", "fp32"), Hardware("cuda", precision))
    )
    errors = {name: np.abs(actual[name].values - expected[name].values).max() for name in tool.series}
    print(tool.key, precision, len(texts), "texts:", errors)
    return errors


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.03)])
def test_series_match_the_cpu(model_directory, texts, precision, tolerance):
    assert Hardware().resolve().device == "cuda"
    errors = compute_max_errors(OnePass(str(model_directory / "heads")), texts, precision)
    assert all(error < tolerance * (10 if name in BACKBONE_SERIES else 1) for name, error in errors.items())
    classifier = Classifier(str(model_directory / "classifier"), {"first": 0})
    assert compute_max_errors(classifier, texts[:20], precision)["first"] < tolerance
    causal_model = CausalModel(str(model_directory / "llama"))
    assert compute_max_errors(causal_model, texts[:20], precision)["surprisal"] < 10 * tolerance


@pytest.mark.parametrize("name", ["roberta", "cnn"])
def test_benchmark_resumes_and_learns(name, tmp_path, monkeypatch):
    save_tiny_roberta(tmp_path / "roberta", **ENCODER_CONFIG)
    benchmark = {
        "roberta": Roberta(str(tmp_path / "roberta"), "main", 10, 1e-4, 8, 0.01, 0.1, 0, 0.3, 5),
        "cnn": CNN([4], [2], 20, 100, 16, 0.2, 10, 1e-3, 8),
    }[name]
    train_texts = [f"{prefix} number {index}" for prefix in ("Good cake", "Late tax") for index in range(16)]
    train_rows = pd.DataFrame({"text": train_texts, "label": np.repeat([1, 0], 16), "weight": 1.0})
    test_rows = pd.DataFrame({"text": ["Good cake number 50", "Late tax number 50"]})
    expected = benchmark.fit_predict(train_rows, test_rows, 0, Cache(tmp_path / "uninterrupted"))
    save_checkpoint, steps = training.Checkpoint._save, []

    def save_and_interrupt(checkpoint, state):
        save_checkpoint(checkpoint, state)
        steps.append(state["step"])
        if len(steps) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(training.Checkpoint, "_save", save_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        benchmark.fit_predict(train_rows, test_rows, 0, Cache(tmp_path))
    resumed = benchmark.fit_predict(train_rows, test_rows, 0, Cache(tmp_path))
    assert steps[4:6] == [5, 6]
    assert resumed[0] > 0.8 > 0.2 > resumed[1]
    np.testing.assert_allclose(resumed, expected, atol=1e-3)
