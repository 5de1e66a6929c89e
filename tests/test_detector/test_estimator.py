"""`Detector`: scikit-learn's conventions, its agreement with a run, and input validation."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from runs import JOKE, fit_toy_detector, make_toy_table, run_in_process
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from thinc_humor import Detector
from thinc_humor.detector.ebm import build_estimator
from thinc_humor.detector.features import predict_table
from thinc_humor.detector.model import compute_text_features
from thinc_humor.detector.training import train_detector
from thinc_humor.harness.composition import compose_config, compose_plan
from thinc_humor.proxies.proxy import compute_proxy_features
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.classification import BinaryTarget
from thinc_humor.tools.backends.llama import LlamaBackend
from thinc_humor.tools.executor import Executor, compute_series

EBM_SETTINGS = {"interactions": 3, "outer_bags": 2, "max_rounds": 300}


@pytest.fixture(scope="module")
def mood_samples():
    """Texts whose label is determined by their sentiment."""
    objects = [
        f"{determiner} {noun}"
        for determiner in ("the", "your", "that", "our")
        for noun in ("car", "cake", "plan", "shop", "song", "job")
    ]
    texts = [
        f"{start} {item} {end}"
        for start, end in [("I hate", "and I am furious."), ("We love", "and feel so glad.")]
        for item in objects
    ]
    return pd.Series(texts, index=range(100, 148)), np.repeat([True, False], 24)


def test_clone_and_cross_validation_accept_raw_texts():
    detector = clone(fit_toy_detector())
    table = make_toy_table()
    assert clone(detector).get_params() == detector.get_params()
    scores = cross_val_score(
        detector, table["text"], table["label"], cv=2, scoring="roc_auc", error_score="raise"
    )
    assert scores.min() > 0.8
    with pytest.raises(NotFittedError, match="pretrained"):
        detector.predict([JOKE])


@pytest.mark.model
def test_cross_validation_with_default_tool_separates_moods(mood_samples, onepass):
    detector = Detector(theories=["relief"], ebm=EBM_SETTINGS, tools={"onepass": onepass})
    assert cross_val_score(detector, *mood_samples, cv=2, scoring="roc_auc", error_score="raise").min() > 0.9


def test_default_config_equals_default_run_config():
    assert Detector().build_config() == compose_plan().detector_config


def test_no_texts_give_empty_outputs():
    detector = fit_toy_detector()
    assert detector.predict_proba([]).shape == (0, 2)
    assert detector.transform([]).shape == (0, 4)


def test_problems_rejects_single_string():
    with pytest.raises(InputError, match="Pass a list or column of texts, not a str"):
        fit_toy_detector().problems(JOKE)


@pytest.mark.model
def test_fit_reproduces_run_with_same_texts_splits_and_seed(onepass, tmp_path, monkeypatch):
    table = compose_config("dataset.limit=24").dataset.load().table_with_duplicates.copy()
    edge_cases = [
        " Padded at both ends, this one. ",
        "Two\r\nlines of a cafe\u0301 sign",
        "Too short",
        "Wie geht es dir heute?",
    ]
    table.loc[table.query("split == 'train'").index[:4], "text"] = edge_cases
    table[["text", "label", "split"]].to_parquet(tmp_path / "a.parquet")
    options = ["dataset=file", f"dataset.path={tmp_path}/a.parquet", "benchmark=none", "report.brief=true"]
    run = run_in_process(
        tmp_path, *options, "seed=3", "hardware.precision=fp32", "theories.names=[benign_violation]"
    )
    results = []

    def record_training(*arguments):
        results.append(train_detector(*arguments))
        return results[-1]

    monkeypatch.setattr("thinc_humor.estimator.train_detector", record_training)
    rows = table.query("split != 'test'")
    detector = Detector(["benign_violation"], tools={"onepass": onepass}, seed=3)
    detector.fit(rows["text"], rows["label"], rows["split"])
    assert detector.model_.threshold == run.scores["threshold/ensemble"]
    for split, model in {"dev": results[0].train_only_model, "test": detector.model_}.items():
        expected = run.predictions[run.predictions["split"] == split]
        predictions = predict_table(model, expected, Cache.from_environment(), Executor()).predictions
        np.testing.assert_allclose(predictions["ensemble"], expected["ensemble"], atol=1e-12)
    # predict_proba does not use the run's cached series, and other batches give other rounding errors.
    np.testing.assert_allclose(
        detector.predict_proba(expected["text"])[:, 1], expected["ensemble"], atol=0.02
    )


def test_clone_of_loaded_detector_is_unfitted_with_same_settings(bundled_detector):
    bundled_detector.predict([JOKE])
    copy = clone(bundled_detector)
    assert not hasattr(copy, "model_")
    assert (copy.theories, copy.ebm) == (bundled_detector.theories, bundled_detector.ebm)
    assert any("_readout" in vars(tool) for tool in bundled_detector.tools.values())
    assert not any("_readout" in vars(tool) for tool in copy.tools.values())


@pytest.mark.model
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_reloaded_detector_equals_interpretml(mood_samples, bundled_detector, tmp_path):
    texts, labels = mood_samples
    tools = bundled_detector.tools
    Detector(["relief"], EBM_SETTINGS | {"monotone": False}, tools=tools).fit(texts, labels).save(tmp_path)
    model = Detector.load(tmp_path, precision="fp32").model_
    cache = Cache.from_environment()  # It has the features that the fit used.
    series = compute_series(tools.values(), list(texts), cache).series
    features = compute_proxy_features(model.theories, series, cache)["relief"]
    reference = build_estimator(model.config.ebm, BinaryTarget(), [features.shape[1]], 0)
    reference.set_params(n_jobs=1).fit(features, labels.astype(int))
    new_texts = list(compose_config("dataset.limit=10").dataset.load().table["text"])
    new_features = compute_text_features(model, new_texts, [])[1]["relief"]
    probabilities = expit(model.primary_submodel.ebms["relief"].compute_logits(new_features))
    np.testing.assert_allclose(probabilities, reference.predict_proba(new_features)[:, 1], atol=1e-9, rtol=0)


@pytest.mark.model
def test_moved_detector_reproduces_run_without_packaged_heads(reference_run, tmp_path, monkeypatch):
    directory = shutil.copytree(reference_run.directory / "model", tmp_path / "moved")
    assert {path.suffix for path in directory.rglob("*.*")} == {".json", ".safetensors"}
    monkeypatch.setattr("thinc_humor.tools.onepass.DEFAULT_HEADS_DIRECTORY", tmp_path / "missing")
    detector = Detector.load(directory, precision="fp32")
    shutil.rmtree(directory)
    expected = reference_run.predictions.query("split == 'test'")
    np.testing.assert_allclose(
        detector.predict_proba(expected["text"])[:, 1], expected["ensemble"], atol=0.02
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "is empty"),
        (" \n", "is empty"),
        ("Supercalifragilistic!", "has one word"),
        ("😂 😂 🎉 🔥", "has no words"),
        ("Шёл медведь по лесу и увидел машину.", "English only"),
        ("今天天气很好我们去公园吧", "English only"),
        ("word " * 9000, "has 9,001 tokens"),
        ("x" * 100_001, "100,001 characters"),
        ("caf\udce9 au lait", "not valid"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_invalid_text_is_rejected_with_cause(bundled_detector, text, expected):
    with pytest.raises(InputError, match=expected):
        bundled_detector.explain(text)
    with pytest.raises(InputError, match=f"index 1 .*{expected}"):
        bundled_detector.predict([JOKE, text])
    no_error, error = bundled_detector.problems(["A naïve café owner, Zoë, said да.", text])
    assert no_error is None
    assert expected in error


def test_whitespace_and_unicode_variants_get_same_prediction(bundled_detector):
    text = "The caf\u00e9 ran out of coffee, so we ordered a nap."
    expected = bundled_detector.explain(text).probability
    variants = [
        f" {text} \n",
        text.replace(" ", "\u00a0"),
        text.replace("\u00e9", "e\u0301"),
        f"{text}\0\r\n",
    ]
    for variant in variants:
        explanation = bundled_detector.explain(variant)
        assert (explanation.text, explanation.probability) == (variant, expected)


@pytest.mark.model
def test_long_text_is_not_truncated_and_gets_caution(bundled_detector):
    explanation = bundled_detector.explain("The committee met again today. " * 60 + "Then it exploded.")
    assert explanation.tokens[-2:] == [" exploded", "."]
    assert "303 words" in explanation.caution
    assert bundled_detector.explain(JOKE).caution is None


@pytest.mark.model
def test_threads_share_detector_without_changing_torch_thread_count(bundled_detector, monkeypatch):
    texts = [
        f"My {count} dogs ate {'all of ' * count}my diary, and now they judge me." for count in range(24)
    ]
    expected = bundled_detector.predict_proba(texts)
    expected_thread_count = torch.get_num_threads()
    thread_counts = []
    compute_attention = LlamaBackend._apply_attention

    def record_thread_count(*arguments):
        with ThreadPoolExecutor(1) as executor:  # A new thread starts with the process-wide count.
            thread_counts.append(executor.submit(torch.get_num_threads).result())
        return compute_attention(*arguments)

    monkeypatch.setattr(LlamaBackend, "_apply_attention", record_thread_count)
    with ThreadPoolExecutor(3) as pool:
        for probabilities in pool.map(bundled_detector.predict_proba, [texts] * 3):
            np.testing.assert_array_equal(probabilities, expected)
    assert set(thread_counts) == {expected_thread_count}


def test_inference_writes_nothing_to_cache(bundled_detector, tmp_path, monkeypatch):
    bundled_detector.predict(["Loads the model, whose digest is cached."])
    monkeypatch.setenv("THINC_HUMOR_CACHE", str(tmp_path))
    bundled_detector.predict([JOKE])
    bundled_detector.explain(JOKE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("detector", "labels", "expected"),
    [
        (Detector(), ["joke", "plain"] * 24, "1 or True for a joke"),
        (Detector(), [1] * 48, "All 48 texts are jokes"),
        (Detector(), [0, 1], "one label for each of the 48 texts, not 2"),
        (Detector(theories=["releif"]), [0, 1] * 24, "Did you mean 'relief'"),
        (Detector(ebm={"bins": 3}), [0, 1] * 24, "max_bins"),
    ],
)
def test_fit_rejects_invalid_labels_and_parameters(mood_samples, detector, labels, expected):
    with pytest.raises(InputError, match=expected):
        detector.fit(mood_samples[0], labels)
