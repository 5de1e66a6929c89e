"""An explanation as Python attributes, JSON and notebook HTML, and the files of its figures."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from runs import THEORIES, fit_toy_detector

from thinc_humor.reporting.rendering import FigureWriter
from thinc_humor.reporting.svg_plots import plot_series

JOKE = "The walrus carried the purple banana to the office on a busy day."
PLAIN = "The clerk carried the purple banana to the office on a busy day."
TOKENS = ["$x$", r"$\frac{$", "<script>", "😂", "\x00"]


def test_json_has_the_documented_keys():
    document = json.loads(json.dumps(fit_toy_detector().explain(JOKE, against=PLAIN).to_dict()))
    assert " ".join(document) == (
        "text probability is_joke threshold is_unsure context summary caution turn reasons contrary checks "
        "tokens series theories discovered bias against"
    )
    voice = document["checks"]["voice"]
    assert " ".join(voice) == "probability outcome bias theories discovered"
    assert [document[key] for key in ("theories", "bias", "discovered")] == [
        voice["theories"],
        voice["bias"],
        None,
    ]
    assert list(voice["theories"]) == THEORIES
    theory = voice["theories"]["relief"]
    assert " ".join(theory) == "probability threshold weight intercept contributions"
    assert " ".join(theory["contributions"][0]) == "term value logit"
    assert (
        " ".join(document["reasons"][0])
        == "check theory term logit sentence words hypothesis as_hypothesised series"
    )
    assert " ".join(document["against"]) == "other summary reasons is_ahead"
    assert document["against"]["other"].keys() == document.keys()


def test_prediction_fields_are_attributes_after_unpickling():
    detector = fit_toy_detector()
    explanation = pickle.loads(pickle.dumps(detector.explain(JOKE)))
    assert explanation.probability == pytest.approx(detector.predict_proba([JOKE])[0, 1])
    assert (explanation.is_joke, explanation.threshold) == (True, detector.model_.threshold)
    with pytest.raises(AttributeError, match="predicted_rating"):
        _ = explanation.predicted_rating


def test_contrast_quotes_a_single_replaced_word_in_either_order():
    first = fit_toy_detector().explain(JOKE, against=PLAIN).against
    second = fit_toy_detector().explain(PLAIN, against=JOKE).against
    assert (first.is_ahead, second.is_ahead) == (False, True)
    assert first.summary.endswith('It has "walrus" for "clerk".')
    assert second.summary.endswith('It has "walrus" for "clerk".')
    assert first.reasons[0].sentence == "The key word is higher in animal than in the other text."
    assert first.reasons[0].source == "Superiority says: Jokes contain more animal words."


def test_contrast_of_equal_texts_has_no_reasons():
    contrast = fit_toy_detector().explain(JOKE, against=JOKE).against
    assert (contrast.summary, contrast.reasons) == (
        "The detector sees no difference between the two texts.",
        [],
    )


def test_notebook_html_escapes_the_text_and_has_no_script():
    detector = fit_toy_detector()
    explanation = detector.explain(f"{JOKE} <script>", against=PLAIN, context="<b>Tell me.")
    fragment = explanation._repr_html_()
    assert explanation.details in fragment
    assert explanation.against.reasons[0].sentence in fragment
    assert "&lt;b&gt;Tell me." in fragment
    assert "<script" not in fragment
    assert '<img src="data:image/svg+xml' in detector.feature_function("animal_peak")._repr_html_()


@pytest.mark.parametrize("file_format", ["svg", "pdf", "png"])
def test_plot_file_keeps_tokens_as_text(file_format, tmp_path):
    plot = plot_series("anger", TOKENS, np.arange(5.0), [2])
    [image] = FigureWriter(directory=tmp_path, file_format=file_format).embed_plots("plots", {"a/b c": plot})
    content = (tmp_path / f"plots/a-b-c.{file_format}").read_bytes()
    assert file_format.encode() in content[:200].lower()
    assert image.url.startswith("data:image/svg+xml")
    assert set(TOKENS[:4]) <= set(ElementTree.fromstring(plot.to_svg()).itertext())
