"""The selection of the report's default worked examples."""

import pandas as pd
import pytest

from thinc_humor.reporting.report import choose_examples
from thinc_humor.targets.classification import BinaryTarget
from thinc_humor.targets.pairwise import PairwiseTarget
from thinc_humor.targets.regression import RegressionTarget

JOKE = "My boss told me to have a good day, so I went home."
PLAIN = "The shop on the corner opens at nine in the morning."
OTHER_PLAIN = "We took the early train to the coast and had lunch there."


def make_predictions(texts, labels, **columns):
    """Return predictions whose first row is the most confident, and whose index starts at 10."""
    table = pd.DataFrame({"text": texts, "label": labels, "ensemble_is_joke": labels} | columns)
    return table.assign(ensemble=table["label"] - table.index / 100).set_axis(table.index + 10)


@pytest.mark.parametrize(
    "text",
    [
        "My boss told me that all of them are stupid.",
        "My boss told me that he is a f*cking id1ot.",
        "My boss told me that he is a zorblat.",  # Stands for a slur that no list has.
        "My boss told me what black people are like.",
        "My boss told me to have a good day \U0001f595",
        "Go home.",
    ],
)
@pytest.mark.parametrize("target", [BinaryTarget(), RegressionTarget()])
def test_neutral_text_is_preferred_to_the_most_confident_one(text, target):
    assert choose_examples(target, make_predictions([text, JOKE, PLAIN], [1, 1, 0])) == [11, 12]


def test_context_counts_as_part_of_the_text():
    predictions = make_predictions([JOKE, JOKE, PLAIN], [1, 1, 0], context=["You idiot.", "Hello.", ""])
    assert choose_examples(BinaryTarget(), predictions) == [11, 12]


def test_correct_prediction_is_preferred():
    predictions = make_predictions([JOKE, JOKE, PLAIN], [1, 1, 0], ensemble_is_joke=[0, 1, 0])
    assert choose_examples(BinaryTarget(), predictions) == [11, 12]


def test_partner_counts_and_no_pair_is_shown_twice():
    texts = [JOKE, "You are a stupid idiot.", JOKE, PLAIN, JOKE, OTHER_PLAIN]
    predictions = make_predictions(texts, [1, 0] * 3, pair=[0, 0, 1, 1, 2, 2])
    assert choose_examples(PairwiseTarget(), predictions) in ([12, 15], [14, 13])


def test_constant_labels_give_two_different_texts():
    assert sorted(choose_examples(RegressionTarget(), make_predictions([JOKE, PLAIN], [2.0, 2.0]))) == [
        10,
        11,
    ]
