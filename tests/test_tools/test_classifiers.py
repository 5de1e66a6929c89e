"""The prefix classifiers and the causal model give the results of transformers."""

import numpy as np
import pytest
import torch
from runs import read_series
from tiny_models import save_tiny_classifier, save_tiny_llama, save_tiny_roberta
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer, pipeline

from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools.causal import CausalModel
from thinc_humor.tools.prefixes import Classifier, ZeroShot
from thinc_humor.tools.tool import compute_tool_digest

FP32 = Hardware("cpu", "fp32")
PRETRAINED_MODELS = {
    "sentiment": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "inference": ZeroShot.model,
    "causal": "distilbert/distilgpt2",
    "masked": "FacebookAI/roberta-base",
}
TEXT = "The walrus counted all the chairs."
TEXTS = [
    "I don\u2019t like it 🤷\u200d♀️ at all",
    "I don\u2019t like \u201ccafés\u201d,\n  but 😀😀",
    "I don\u2019t",
    "Hi",
    "Hi",
]
"""A byte-level tokenizer splits their emojis and curly quotes into several tokens."""
FOOD_DESCRIPTION = "This text is about food."


@pytest.fixture(scope="module")
def tiny_models(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    save_tiny_classifier(directory / "sentiment", id2label={0: "NEGATIVE", 1: "POSITIVE"})
    save_tiny_classifier(
        directory / "inference", id2label={0: "contradiction", 1: "entailment", 2: "neutral"}
    )
    save_tiny_llama(directory / "causal")
    save_tiny_roberta(directory / "masked")
    return {name: str(directory / name) for name in PRETRAINED_MODELS}


@pytest.fixture(params=["tiny", pytest.param("pretrained", marks=pytest.mark.model)])
def models(request, tiny_models):
    return tiny_models if request.param == "tiny" else PRETRAINED_MODELS


@torch.no_grad()
def compute_prefix_logits(model_name, texts, *hypothesis):
    """Return each text's logits from one call of transformers per prefix."""
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModelForSequenceClassification.from_pretrained(model_name)
    logits = []
    for text in texts:
        spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
        inputs = [tokenizer(text[:end], *hypothesis, return_tensors="pt") for _, end in spans]
        logits.append(torch.cat([model(**prefix).logits for prefix in inputs]))
    return logits


def compute_pipeline_scores(model, **options):
    scores = pipeline("text-classification", model, device="cpu")(TEXT, top_k=None, **options)
    return {score["label"]: score["score"] for score in scores}


def compute_final_values(tool):
    [arrays] = read_series(tool, [TEXT])
    return {name: arrays[name][-1] for name in tool.series}


@pytest.mark.parametrize(
    ("model", "outputs", "columns"),
    [
        ("sentiment", {"positivity": "Positive", "negativity": 0}, [1, 0]),
        ("inference", {"neutral": "neutral"}, [2]),
    ],
)
def test_classifier_matches_a_loop_over_prefixes(models, model, outputs, columns):
    tool = Classifier(models[model], outputs, hardware=FP32, token_budget=64)
    for arrays, logits in zip(
        read_series(tool, TEXTS), compute_prefix_logits(tool.model, TEXTS), strict=True
    ):
        for name, column in zip(outputs, columns, strict=True):
            np.testing.assert_allclose(arrays[name], logits.softmax(dim=1)[:, column], atol=1e-4)


def test_shared_prefix_is_scored_once(tiny_models, monkeypatch):
    scored, compute_logits = [], Classifier._compute_logits

    def record_prefixes(tool, prefixes):
        scored.extend(prefixes)
        return compute_logits(tool, prefixes)

    monkeypatch.setattr("thinc_humor.tools.prefixes.CHUNK_SIZE", 1)
    monkeypatch.setattr(Classifier, "_compute_logits", record_prefixes)
    texts = ["The clerk carried", "a", "The clerk on", "The clerk"]
    read_series(Classifier(tiny_models["sentiment"], {"positivity": 1}, hardware=FP32), texts)
    assert sorted(scored) == ["The", "The clerk", "The clerk carried", "The clerk on", "a"]


@pytest.mark.model
def test_long_prefix_is_truncated_from_the_left():
    tool = Classifier(PRETRAINED_MODELS["sentiment"], {"positivity": "Positive"}, hardware=FP32)
    positive, negative = "What a wonderful day! " * 110, "This is the worst meal ever. " * 110
    assert tool._score_prefixes([positive + negative, negative + positive])[:, 0].round().tolist() == [0, 1]


@pytest.mark.parametrize(
    ("problem_type", "label_count"),
    [
        ("regression", 3),
        ("regression", 1),
        ("multi_label_classification", 3),
        ("single_label_classification", 3),
        (None, 1),
        (None, 2),
    ],
)
def test_new_and_reloaded_classifiers_match_the_pipeline(tmp_path, problem_type, label_count):
    model = save_tiny_classifier(tmp_path, label_count=label_count, problem_type=problem_type)
    expected = compute_pipeline_scores(model)
    tool = Classifier(model, {name: name for name in expected}, hardware=FP32)
    for classifier in (tool, Classifier.load(tmp_path, tool.save(tmp_path), FP32)):
        assert compute_final_values(classifier) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("label_count", "activation"), [(3, "softmax"), (1, "sigmoid")])
def test_regression_tool_of_an_earlier_release_keeps_its_activation(tmp_path, label_count, activation):
    model = save_tiny_classifier(tmp_path, label_count=label_count, problem_type="regression")
    expected = compute_pipeline_scores(model, function_to_apply=activation)
    settings = {"model": model, "outputs": {name: name for name in expected}}
    loaded = Classifier.load(tmp_path, settings, FP32)
    for classifier in (loaded, Classifier.load(tmp_path, loaded.save(tmp_path), FP32)):
        assert compute_final_values(classifier) == pytest.approx(expected, abs=1e-5)
    assert compute_tool_digest(loaded) != compute_tool_digest(Classifier(**settings, hardware=FP32))


def test_zero_shot_series_is_entailment_against_contradiction(models):
    tool = ZeroShot(models["inference"], {"food": FOOD_DESCRIPTION}, hardware=FP32)
    [arrays], [logits] = (
        read_series(tool, TEXTS[:1]),
        compute_prefix_logits(tool.model, TEXTS[:1], FOOD_DESCRIPTION),
    )
    np.testing.assert_allclose(arrays["food"], logits[:, :2].softmax(dim=1)[:, 1], atol=1e-4)


@pytest.mark.model
def test_zero_shot_series_is_high_where_the_description_holds():
    tool = ZeroShot(descriptions={"food": FOOD_DESCRIPTION}, hardware=FP32)
    meal, train = read_series(tool, ["We had soup and bread.", "The train is late."])
    assert meal["food"][-1] > 0.5 > train["food"][-1]


def test_causal_model_matches_transformers(models):
    name = models["causal"]
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
    for text, arrays in zip(TEXTS, read_series(CausalModel(name, hardware=FP32), TEXTS), strict=True):
        token_ids = torch.tensor([tokenizer.bos_token_id, *tokenizer(text)["input_ids"]])
        with torch.no_grad():
            distribution = torch.distributions.Categorical(logits=model(token_ids[None]).logits[0, :-1])
        np.testing.assert_allclose(
            arrays["token_probability"], distribution.log_prob(token_ids[1:]).exp(), atol=1e-4
        )
        np.testing.assert_allclose(arrays["surprisal"], -distribution.log_prob(token_ids[1:]), atol=1e-3)
        np.testing.assert_allclose(arrays["entropy"], distribution.entropy(), atol=1e-3)


@pytest.mark.parametrize(
    ("tool_class", "model", "settings", "message"),
    [
        (Classifier, "sentiment", {"outputs": {"joy": "glad"}}, "Choose from: negative, positive"),
        (Classifier, "sentiment", {"outputs": {"joy": 2}}, "has outputs 0 to 1"),
        (Classifier, "sentiment", {}, "must map series to labels or indices"),
        (Classifier, "causal", {"outputs": {"joy": 0}}, "not a trained classifier"),
        (Classifier, "sentiment", {"outputs": {"is_funny": 1}}, "names humor"),
        (ZeroShot, "inference", {"descriptions": {"wit": "This is a joke."}}, "names humor"),
        (
            ZeroShot,
            "sentiment",
            {"descriptions": {"food": "It is about food."}},
            "Unknown output.*contradiction",
        ),
        (CausalModel, "masked", {}, "not a causal language model"),
    ],
)
def test_unsuitable_model_or_output_is_rejected(models, tool_class, model, settings, message):
    with pytest.raises(InputError, match=message):
        read_series(tool_class(models[model], **settings), [TEXT])
