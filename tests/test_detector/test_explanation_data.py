"""Explanations of single texts: their sums, reasons, comparisons, token locations and plots."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from runs import JOKE, fit_toy_detector
from scipy.special import expit, logit

from thinc_humor import Detector
from thinc_humor.cli.serve import EXAMPLES
from thinc_humor.detector.explanation import classify_outcome, explain_text
from thinc_humor.detector.model import compute_text_features
from thinc_humor.harness.composition import compose_config
from thinc_humor.proxies.calculators import Calculator, SeriesByLength, locate_tokens
from thinc_humor.proxies.proxy import ProxySet
from thinc_humor.reporting.rendering import render_chart
from thinc_humor.reporting.svg_plots import draw_canvas, plot_series
from thinc_humor.reporting.wording import describe_proxy_value
from thinc_humor.runtime.arrays import Ragged
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.files import read_default_settings
from thinc_humor.tools.series import SeriesBatch

TOY_JOKE = "The walrus carried the purple banana to the office on a busy day."


@pytest.fixture(scope="module")
def calculators():
    return compose_config("proxies=paper").proxies.calculators


@pytest.mark.parametrize("name", ["peaks", "wavelet_peaks", "crossings_50", "beyond_1_sigma"])
def test_counting_calculator_locates_as_many_tokens_as_tsfresh_counts(calculators, name):
    series = np.random.default_rng(0).random(40)
    expected_count = round(calculators[name].apply([series])[0] * len(series))
    assert 0 < len(locate_tokens(calculators[name], series)) == expected_count


def test_calculators_locate_their_tokens(calculators):
    series = np.array([0.2, 0.1, 0.3, 0.9, 1.0, 0.5])
    assert locate_tokens(Calculator("max_change"), series) == [3]
    assert locate_tokens(Calculator("first_location_of_minimum"), series) == [1]
    assert locate_tokens(calculators["mass_quarter"], series) == [3]
    assert locate_tokens(calculators["energy_last_third"], series) == [4, 5]
    assert locate_tokens(Calculator("punchline_peak"), series) == [4]
    assert locate_tokens(calculators["slope"], series) == []
    tokens = ["So", " it", " goes", " on", ".", '"']
    assert locate_tokens(Calculator("final_step", to_last_word=True), series, tokens) == [3]


def test_by_word_calculator_reads_and_locates_last_token_of_words():
    tokens = ["So", " it", " ex", "plo", "ded", "!"]
    series = np.array([0.1, 0.2, 0.9, 0.5, 0.6, 0.0])
    ragged = Ragged(series, np.array([0, 6]), word_ends=np.array([1, 1, 0, 0, 1, 0], dtype=bool))
    step = Calculator("final_step", by_word=True)
    word_series = SeriesByLength.from_ragged(ragged.select_tokens(*step.token_selection))
    assert step.apply(word_series) == pytest.approx([0.6 - 0.2])
    assert locate_tokens(Calculator("peak", by_word=True), series, tokens) == [4]


@pytest.mark.parametrize(
    ("name", "value", "reference_value", "expected"),
    [
        ("anger_opening", 1, 0, "The opening is angrier than in most texts."),
        ("irony_level", 1, 0, "The text is more ironic than most texts."),
        ("anger_shift", -1, 0.2, "The ending makes the text less angry."),
        ("anger_last_step", 0.1, 0.2, "The last word does little to make the text angrier."),
        ("word_surprisal_last_word", 2, 8, "The last word is easier to guess than in most texts."),
    ],
)
def test_reason_sentence_describes_proxy_value(name, value, reference_value, expected):
    proxy_set = ProxySet.from_settings(**read_default_settings("proxies"))
    proxies = [proxy for theory in proxy_set.theories for proxy in proxy_set.build_proxies(theory)]
    [proxy] = [proxy for proxy in proxies if proxy.name == name]
    assert describe_proxy_value(proxy, value, reference_value) == expected


def test_series_are_aligned_to_tokens_of_first_tool():
    spans = {"fine": [np.array([[0, 2], [2, 4], [4, 7]])], "coarse": [np.array([[0, 4], [5, 7]])]}
    text_series = SeriesBatch(["abcd ef"], {"fine": [np.arange(3)], "coarse": [np.array([7, 9])]}, spans, {})[
        0
    ]
    assert text_series.tokens == ["ab", "cd", " ef"]
    assert text_series.series["coarse"].tolist() == [7, 7, 9]


@pytest.mark.parametrize("file_format", ["svg", "pdf", "png"])
def test_series_plot_renders_markup_in_tokens_as_text(file_format):
    tokens = ["$x$", r"$\frac{$", "<script>", "\x00", "😂"]
    canvas = plot_series("anger", tokens, np.arange(5.0), [2])
    content = canvas.to_svg() if file_format == "svg" else render_chart(draw_canvas, [canvas], file_format)
    assert file_format.encode() in content[:200].lower()
    if file_format == "svg":
        assert {*tokens[:3], "😂"} <= set(ElementTree.fromstring(content).itertext())


def test_joke_fails_no_submodel_and_other_text_does_not_pass_all():
    for probabilities in np.random.default_rng(0).random((500, 3)) ** 0.3:
        outcomes = {classify_outcome(probability, 0.4, 3) for probability in probabilities}
        assert "failed" not in outcomes if probabilities.prod() >= 0.4 else outcomes != {"passed"}


def test_reasons_name_cue_words_and_lead_with_strongest_theory():
    data = explain_text(fit_toy_detector().model_, TOY_JOKE)
    assert data.best_theory == data.leading_group == data.reasons[0].group == "superiority"
    assert [[span.word for span in reason.words] for reason in data.reasons[:2]] == [["walrus"], ["banana"]]


def test_comparison_attributes_lead_to_changed_word_in_either_order():
    model = fit_toy_detector().model_
    plain = TOY_JOKE.replace("walrus", "clerk")
    forward, backward = (
        explain_text(model, *texts).comparison for texts in [(TOY_JOKE, plain), (plain, TOY_JOKE)]
    )
    assert (forward.is_other_ahead, backward.is_other_ahead) == (False, True)
    assert forward.reasons == backward.reasons
    assert [span.word for reason in forward.reasons for span in reason.words] == ["walrus"]
    assert explain_text(model, plain, plain).comparison.is_tie


def test_prediction_near_threshold_is_reported_as_unsure():
    model = fit_toy_detector().model_
    [probability] = model.predict([TOY_JOKE])
    openings = []
    for distance in (-1, -0.2, 0.2, 1):
        thresholds = model.thresholds | {"ensemble": expit(logit(probability) + distance)}
        summary = Detector.from_model(replace(model, thresholds=thresholds)).explain(TOY_JOKE).summary
        openings.append(summary.partition("joke")[0] + "joke")
    assert openings == ["A joke", "Unsure, but rather a joke", "Unsure, but rather not a joke", "Not a joke"]


@pytest.mark.parametrize("names", [["voice"], ["voice", "twist", "fit"]])
def test_explanation_terms_sum_to_prediction(bundled_detector, names):
    model = bundled_detector.model_
    model = replace(model, submodels={name: model.submodels[name] for name in names})
    detector = Detector.from_model(model)
    text = "  I’m told my “cooking” is 🔥.\nThe fire brigade agrees. "  # noqa: RUF001
    output = json.loads(json.dumps(detector.explain(text).to_dict(), allow_nan=False))
    theories = output["theories"]
    for theory in theories.values():
        total = theory["intercept"] + sum(term["logit"] for term in theory["contributions"])
        assert total == pytest.approx(logit(theory["probability"]), abs=1e-6)
    weighted_logits = [theory["weight"] * logit(theory["probability"]) for theory in theories.values()]
    voice = output["checks"]["voice"]
    assert voice["bias"] + sum(weighted_logits) == pytest.approx(logit(voice["probability"]), abs=1e-6)
    assert output["bias"] == (voice["bias"] if names == ["voice"] else None)
    _, features = compute_text_features(model, [text], [])
    for name, logits in model.primary_submodel.compute_logits(features).items():
        assert theories[name]["probability"] == pytest.approx(expit(logits[0]))
    assert output["probability"] == pytest.approx(detector.predict_proba([text])[0, 1])
    assert "".join(output["tokens"]) == output["text"] == text
    assert {len(values) for values in output["series"].values()} == {len(output["tokens"])}
    trigger = output["turn"]
    assert text[trigger["start"] : trigger["end"]] == trigger["word"]


@pytest.fixture(scope="module")
def explanations(bundled_detector):
    tables = [
        compose_config(f"dataset={name}", "dataset.limit=30").dataset.load().table
        for name in ("parts/twins", "sample")
    ]
    return [bundled_detector.explain(text) for table in tables for text in table["text"][::6]]


@pytest.mark.model
def test_submodel_terms_sum_to_logits_and_probabilities_multiply(bundled_detector, explanations):
    for explanation in explanations:
        submodels = json.loads(json.dumps(explanation.to_dict(), allow_nan=False))["checks"].values()
        for submodel in submodels:
            weighted_logits = [
                theory["weight"]
                * (theory["intercept"] + sum(term["logit"] for term in theory["contributions"]))
                for theory in submodel["theories"].values()
            ]
            expected = logit(submodel["probability"])
            assert submodel["bias"] + sum(weighted_logits) == pytest.approx(expected, abs=1e-6)
        product = np.prod([submodel["probability"] for submodel in submodels])
        assert product == pytest.approx(explanation.probability)
    probabilities = bundled_detector.predict_proba([explanation.text for explanation in explanations])[:, 1]
    np.testing.assert_allclose(
        probabilities, [explanation.probability for explanation in explanations], atol=1e-9
    )


@pytest.mark.model
def test_only_contrary_reasons_contradict_their_hypothesis(bundled_detector, explanations):
    """A value's direction is taken from the numbers of training texts below and above it."""
    model = bundled_detector.model_
    assert {explanation.is_joke for explanation in explanations} == {True, False}
    for explanation in explanations:
        direction = 1 if explanation.is_joke else -1
        assert len({reason.hypothesis for reason in explanation.reasons}) == 3
        for reason in [*explanation.reasons, *explanation.contrary]:
            proxies = model.theories[reason.theory]
            index = [proxy.name for proxy in proxies].index(reason.term)
            function = model.submodels[reason.check].ebms[reason.theory].get_feature_function(index)
            value = explanation.checks[reason.check].groups[reason.theory].contributions[index].value
            step = function.to_bins(np.array(value))
            sign = np.sign(function.text_counts[1:step].sum() - function.text_counts[step + 1 :].sum())
            assert (sign * proxies[index].sign == direction) == (reason in explanation.reasons)
            assert direction * reason.logit > 0
            assert reason.words
            assert all(explanation.text[span.start : span.end] == span.word for span in reason.words)


@pytest.mark.model
def test_contrast_identifies_joke_in_either_order(bundled_detector):
    joke, plain = EXAMPLES["Twins"]
    forward = bundled_detector.explain(joke, against=plain).against
    backward = bundled_detector.explain(plain, against=joke).against
    joke_word, plain_word = (text.split()[-1][:-1] for text in (joke, plain))
    assert forward.summary.startswith("The first text is the joke")
    assert backward.summary.startswith("The second text is the joke")
    assert f'"{joke_word}" for "{plain_word}"' in forward.summary
    assert forward.reasons == backward.reasons != []
    assert {span.word for reason in forward.reasons for span in reason.words} == {joke_word}
    assert forward.other.to_dict() == bundled_detector.explain(plain).to_dict()
    assert bundled_detector.explain(joke, against=joke).against.reasons == []


def test_comparison_rejects_invalid_other_text():
    with pytest.raises(InputError, match="The other text has one word"):
        fit_toy_detector().explain(JOKE, against="Hello")


@pytest.mark.model
def test_served_examples_match_their_button_labels(bundled_detector):
    explanations = {name: bundled_detector.explain(text) for name, (text, _) in EXAMPLES.items()}
    jokes = [name for name, explanation in explanations.items() if explanation.is_joke]
    assert jokes == ["A twist", "A pun", "Twins"]
    assert explanations["A pun"].turn.other
    assert explanations["A wrong ending"].checks["fit"].outcome == "failed"
    assert explanations["A plain text"].turn is None
