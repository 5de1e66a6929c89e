"""A minimal project whose runs use one word list and only relative paths, so that they take seconds."""

import json
from functools import cache
from itertools import product

import pandas as pd

from thinc_humor import Detector
from thinc_humor.proxies.proxy import Hypothesis, ProxySet
from thinc_humor.tools.lexicon import Lexicon

ANIMALS = ["walrus", "llama", "penguin", "ferret"]
PEOPLE = ["clerk", "driver", "teacher", "manager"]
LEXICON = {
    "_target_": "thinc_humor.tools.lexicon.Lexicon",
    "path": "animals.txt",
    "outputs": {"signal": None},
}
RUN_ARGUMENTS = ["--config-dir", "config", "+experiment=words", "ebm.outer_bags=1"]


def make_labelled_texts():
    """A text has the label 1 if it names an animal."""
    combinations = product(ANIMALS + PEOPLE, ["counted", "painted", "carried"], ["chairs", "boxes", "cups"])
    rows = [(f"The {noun} {verb} all the {item}.", int(noun in ANIMALS)) for noun, verb, item in combinations]
    return pd.DataFrame(rows, columns=["text", "label"])


def write_project(directory, table=None, tools=None):
    (directory / "config/experiment").mkdir(parents=True)
    (directory / "animals.txt").write_text("\n".join(ANIMALS))
    (make_labelled_texts() if table is None else table).to_csv(directory / "labels.csv", index=False)
    hypothesis = {
        "theory": "custom",
        "series": "signal",
        "hypothesis": "More.",
        "proxies": {"peak": "higher"},
    }
    settings = {
        "defaults": [{"override /dataset": "file"}, {"override /benchmark": "none"}],
        "dataset": {"path": "labels.csv"},
        "tools": tools or {"source": LEXICON},
        "proxies": {"hypotheses": {"more": hypothesis}},
        "theories": {"names": ["custom"]},
    }
    (directory / "config/experiment/words.yaml").write_text(f"# @package _global_\n{json.dumps(settings)}")


@cache
def fit_detector():
    """Return a detector that calls a text a joke if it names an animal."""
    hypothesis = Hypothesis("custom", "signal", "More.", {"peak": "higher"})
    theories = {"custom": ProxySet({}, {"more": hypothesis}).build_proxies("custom")}
    tools = {"source": Lexicon(words={"signal": ANIMALS})}
    table = make_labelled_texts()
    detector = Detector(theories, {"outer_bags": 1}, tools=tools, threshold=0.5)
    return detector.fit(table["text"], table["label"])
