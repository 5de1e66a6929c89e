"""The sample texts with inserted words that determine each target. Runs on them need only word lists."""

import json
from functools import cache

import numpy as np
import pandas as pd

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.runtime.files import PACKAGE

WORDS = {
    "fruit": ["quince", "guava", "lychee", "damson"],
    "metal": ["pewter", "cobalt", "osmium", "bismuth"],
    "birds": ["avocet", "dunlin", "bittern", "shrike"],
}
CLASSES = {"fruit": "Fruit & veg", "metal": "=metal", "birds": "NA"}
"""Class names that need escaping in a file name, a spreadsheet or pandas."""
TARGET_OVERRIDES = {
    "rating": ["dataset.rating=stars"],
    "classes": ["dataset.label=kind", "dataset.classes=['=metal','Fruit & veg',NA]"],
    "winner": ["dataset.pair=[text,other]", "dataset.winner=won"],
}


@cache
def load_sample_texts():
    """Return the texts of the bundled sample in a fixed random order."""
    paths = sorted((PACKAGE / "datasets/sample").glob("*.csv"))
    texts = [text for path in paths for text in DatasetConfig(path=str(path)).read_rows()["text"]]
    return np.random.default_rng(0).permutation(texts).tolist()


def make_planted_table(row_count=450, seed=0):
    """Return rows in which a fruit word raises `stars` and wins. `kind` is the word's list, with noise."""
    generator = np.random.default_rng(seed)

    def insert_word(text, list_name):
        words = text.split()
        words.insert(generator.integers(1, len(words)), generator.choice(WORDS[list_name]))
        return " ".join(words)

    list_names = generator.choice(list(WORDS), (2, row_count))
    texts = list(map(insert_word, load_sample_texts()[: 2 * row_count], list_names.ravel(), strict=True))
    scores, other_scores = 2 * (list_names == "fruit") + generator.normal(0, 0.5, list_names.shape)
    kinds = np.where(generator.random(row_count) < 0.9, list_names[0], list_names[1])
    return pd.DataFrame(
        {
            "text": texts[:row_count],
            "other": texts[row_count:],
            "stars": (2 + scores).round(1),
            "kind": [CLASSES[kind] for kind in kinds],
            "won": np.where(scores > other_scores, "A", "B"),
            "split": np.resize(["train"] * 4 + ["dev", "test"], row_count),
        }
    )


def write_planted_project(directory, table):
    """Write `table` and one theory per word list. Return a run's arguments, without `TARGET_OVERRIDES`."""
    (directory / "mine/experiment").mkdir(parents=True, exist_ok=True)
    table.to_csv(directory / "planted.csv", index=False)
    hypotheses = {
        name: {"theory": name, "series": name, "hypothesis": f"More {name}.", "proxies": {"peak": "higher"}}
        for name in WORDS
    }
    settings = {
        "defaults": [{"override /dataset": "file"}, {"override /benchmark": "none"}],
        "dataset": {"path": str(directory / "planted.csv")},
        "tools": {"lists": {"_target_": "thinc_humor.tools.lexicon.Lexicon", "words": WORDS}},
        "proxies": {"hypotheses": hypotheses},
        "theories": {"names": list(WORDS)},
    }
    (directory / "mine/experiment/planted.yaml").write_text(f"# @package _global_\n{json.dumps(settings)}")
    return ["--config-dir", str(directory / "mine"), "+experiment=planted", "ebm.outer_bags=1"]
