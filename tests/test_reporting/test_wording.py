"""The sentences for predictions, proxies, tools and conclusions."""

import numpy as np
import pytest

from thinc_humor.datasets.clusters import RowCounts
from thinc_humor.detector.model import PredictionResult, TextTooLong, UnexpectedContext
from thinc_humor.evidence.verdicts import (
    SampleSummary,
    SkipReason,
    TheoryResult,
    TheoryResults,
    Verdict,
    VerdictLabel,
)
from thinc_humor.metrics.significance import Estimate
from thinc_humor.proxies.calculators import Calculator
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.reporting import wording
from thinc_humor.reporting.paper import describe_tool
from thinc_humor.reporting.summary import describe_conclusion
from thinc_humor.reporting.tables import describe_lead, describe_verdict, format_share
from thinc_humor.targets.classification import BinaryTarget, MulticlassTarget
from thinc_humor.targets.pairwise import PairwiseTarget
from thinc_humor.targets.regression import RegressionTarget
from thinc_humor.tools.lexicon import Lexicon
from thinc_humor.tools.series import Sense, SensePair, SoundAlike

BINARY, PAIRWISE, RATING = BinaryTarget(), PairwiseTarget(), RegressionTarget(1, 5)
CLASSES = MulticlassTarget(["pun", "irony", "plain"], [0.1, 0.8, 0.1])


def make_proxy(series, function, name="proxy", **fields):
    return Proxy(name, series, Calculator(function), "the measure", "name", "Claim.", "higher", **fields)


def make_verdict(auroc, p=0.5, label=VerdictLabel.INCONCLUSIVE, **fields):
    return Verdict(auroc=Estimate(auroc, auroc - 0.05, auroc + 0.05), p=p, label=label, p_holm=p, **fields)


@pytest.mark.parametrize(
    ("target", "prediction", "threshold", "expected_headline", "expected_details"),
    [
        (BINARY, 0.9, 0.4, "A joke", "The probability of a joke is 0.90. The threshold is 0.40."),
        (BINARY, 0.1, 0.4, "Not a joke", "The probability of a joke is 0.10. The threshold is 0.40."),
        (BINARY, 0.42, 0.4, "Unsure, but rather a joke", "0.42. The threshold is 0.40."),
        (BINARY, 0.38, 0.4, "Unsure, but rather not a joke", "0.38. The threshold is 0.40."),
        (
            RATING,
            2.5,
            3,
            "A rating of 2.50, below the average",
            "is 3.00, and the training texts were rated from 1 to 5.",
        ),
        (
            RATING,
            5.5,
            3,
            "A rating of 5.00, above the average",
            "Its terms add up to 5.50, beyond the scale.",
        ),
        (RegressionTarget(0, 5000), 1234.5678, 900, "A rating of 1,235, above the average", "0 to 5000."),
        (PAIRWISE, np.log(3), 0, "A score of +1.10, above the average of 0", "with a probability of 0.75."),
        (CLASSES, np.array([0.1, 0.6, 0.3]), 0, 'Of the class "irony"', 'is 0.60. "plain" has 0.30.'),
        (
            CLASSES,
            np.array([0.3, 0.6, 0.1]),
            1,
            'Of the class "pun"',
            '"irony" has 0.60, but it is a larger class, and so needs more.',
        ),
    ],
)
def test_prediction_sentences(target, prediction, threshold, expected_headline, expected_details):
    summary = target.summarize_prediction(prediction, threshold)
    headline, details = wording.describe_prediction(target, prediction, summary)
    assert headline == expected_headline
    assert details.endswith(expected_details)


@pytest.mark.parametrize(
    ("target", "predictions", "expected"),
    [
        (BINARY, [0.9, 0.1], "The second text is the joke, and the first is not."),
        (BINARY, [0.9, 0.8], "Both texts are jokes, but the second is likelier to be one."),
        (BINARY, [0.2, 0.1], "Neither text is a joke, but the second is likelier to be one."),
        (RATING, [7.0, 2.0], "The second text is rated higher: 5.00 against 2.00."),
        (PAIRWISE, [np.log(3), 0], "The second text wins, with a probability of 0.75."),
        (
            CLASSES,
            [[0.8, 0.1, 0.1], [0.6, 0.2, 0.2]],
            'Both texts are of the class "pun", but the second more clearly.',
        ),
        (
            CLASSES,
            [[0.8, 0.1, 0.1], [0.2, 0.2, 0.6]],
            'The second text is of the class "pun", and the first of "plain".',
        ),
    ],
)
def test_contrast_sentence(target, predictions, expected):
    leading, trailing = (target.summarize_prediction(row, 0.5) for row in np.array(predictions))
    assert wording.describe_contrast(target, leading, trailing, is_second_ahead=True) == expected


@pytest.mark.parametrize(
    ("target", "label", "expected"),
    [(BINARY, 0, "not a joke"), (PAIRWISE, 1, "winner"), (RATING, 2.25, "rated 2.25"), (CLASSES, 1, "irony")],
)
def test_label_phrase(target, label, expected):
    assert wording.format_label(target, label) == expected


@pytest.mark.parametrize(
    ("proxy", "value", "reference_value", "expected"),
    [
        (make_proxy("anger", "setup_level"), 1, 0, "The opening is angrier than in most texts."),
        (make_proxy("irony", "final"), 1, 0, "The text is more ironic than most texts."),
        (make_proxy("anger", "punchline_shift"), -1, 0.2, "The ending makes the text less angry."),
        (make_proxy("anger", "final_step"), 0.1, 0.2, "The last word does little to make the text angrier."),
        (
            make_proxy("misfit", "final", "misfit_last_word"),
            8,
            2,
            "The last word is more out of place than in most texts.",
        ),
        (
            make_proxy("context_gain", "average"),
            0,
            1,
            "The ending is less prepared by the setup than in most texts.",
        ),
        (make_proxy("sea_life", "average"), 1, 0, "The text is higher in sea life than most texts."),
        (make_proxy("joy", "first_location_of_maximum"), 1, 0, "The measure is later than in most texts."),
        (make_proxy("d", "final", similar_to="recipes"), 0, 1, "More than most texts, it is unlike recipes."),
    ],
)
def test_proxy_sentence(proxy, value, reference_value, expected):
    assert wording.describe_proxy_value(proxy, value, reference_value) == expected
    comparison = wording.describe_proxy_value(proxy, value, reference_value, is_comparison=True)
    assert comparison == expected.replace("most texts", "the other text")


def test_alternative_reading_phrases():
    assert wording.describe_alternative(SoundAlike("dear")) == 'sounds like "dear"'
    senses = SensePair(Sense("money", "loan"), Sense("river", None))
    assert wording.describe_alternative(senses) == 'can be about "money" (see "loan") or about "river"'


@pytest.mark.parametrize(
    ("error", "caution", "expected"),
    [
        (None, None, None),
        ("The text is empty.", None, "The text is empty."),
        (
            None,
            TextTooLong(1200, 60),
            "The text has 1,200 words, and the longest training text had 60. "
            "All of it was read, but the answer is an extrapolation.",
        ),
        (
            None,
            UnexpectedContext(),
            "The text was read after its context, but the detector learned from texts without one.",
        ),
    ],
)
def test_serialized_prediction_has_the_error_or_caution_as_its_note(error, caution, expected):
    result = PredictionResult({"probability": 0.5}, error, caution)
    assert wording.serialize_prediction(result) == {"probability": 0.5, "note": expected}


def test_lexicon_description_counts_distinct_entries():
    assert (
        describe_tool(Lexicon(words={"a": ["cat", "dog"], "b": ["dog", "eel"]})) == "a lexicon of 3 entries"
    )


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        (make_verdict(0.7, 0.001, VerdictLabel.SUPPORTED), "the texts are as predicted"),
        (make_verdict(0.3, 0.001, VerdictLabel.CONTRADICTED), "the texts go the other way"),
        (make_verdict(0.6, 0.03, family_size=4), "p is 0.03, but not significant among 4 tests"),
        (make_verdict(0.5), "the test cannot tell it from chance"),
        *((make_verdict(0.5, 1, skip_reason=reason), "not tested, because") for reason in SkipReason),
    ],
)
def test_verdict_reason(verdict, expected):
    assert describe_verdict(verdict).startswith(expected)


@pytest.mark.parametrize(
    ("verdicts", "minority_count", "expected_headline", "expected_confidence"),
    [
        (
            [make_verdict(0.9)],
            10,
            "There are too few texts to judge a theory.",
            "30 jokes and 30 other texts",
        ),
        (
            [make_verdict(0.5, 1, skip_reason=SkipReason.NO_CONTROLS)],
            50,
            "No theory could be tested.",
            "do not depend",
        ),
        (
            [make_verdict(0.5)] * 2,
            50,
            "No theory is supported.",
            "On these 100 texts, none predicts these jokes",
        ),
        (
            [make_verdict(0.7, 0.005, VerdictLabel.SUPPORTED)],
            50,
            "Benign violation is supported.",
            "less than once in 100.",
        ),
        (
            [make_verdict(0.5), make_verdict(0.7, 0.031, VerdictLabel.SUPPORTED)],
            50,
            "Relief explains these jokes best.",
            "at most 4 times in 100, allowing for the 2 theories that were tested. No other theory is",
        ),
        (
            [make_verdict(auroc, 0.0001, VerdictLabel.SUPPORTED) for auroc in (0.7, 0.8)],
            50,
            "Relief and benign violation explain these jokes best.",
            "The texts cannot say which is first.",
        ),
    ],
)
def test_conclusion_sentences(verdicts, minority_count, expected_headline, expected_confidence):
    names = ["benign_violation", "relief"]
    theories = {name: TheoryResult(verdict, 0.5) for name, verdict in zip(names, verdicts, strict=False)}
    sample = SampleSummary(RowCounts(100, 100, False, False), 100, minority_count, 100, minority_count)
    headline, confidence = describe_conclusion(TheoryResults(theories, sample), wording.BINARY_TEXT)
    assert headline == expected_headline
    assert expected_confidence in confidence


def test_lead_phrase_follows_the_interval():
    assert describe_lead(Estimate(0.2, 0.1, 0.3)) == "ahead by 0.200 (0.100 to 0.300)"
    assert describe_lead(Estimate(-0.2, -0.3, -0.1)) == "behind by 0.200 (0.100 to 0.300)"
    assert describe_lead(Estimate(0.1, -0.1, 0.3)) == "about level (0.100 behind to 0.300 ahead)"


def test_share_is_clipped_or_omitted():
    assert format_share(Estimate(-0.02, -0.1, 0.3)) == "0% (0% to 30%)"
    assert format_share(Estimate(0.5, -0.1, 1.2)) == format_share(None) == ""
