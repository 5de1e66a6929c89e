"""Build the neutral words that select the report's worked examples, and evaluate the selection on SemEval.

python benchmarks/example_selection.py           # measure, on the jokes of train and dev
python benchmarks/example_selection.py --build   # first rewrite reporting/neutral_words.json
"""

import json
import sys
from collections import Counter
from dataclasses import replace

import hydra
import numpy as np
import pandas as pd
from hydra.core.config_store import ConfigStore

from thinc_humor.datasets.splits import Splits
from thinc_humor.datasets.texts import extract_words
from thinc_humor.harness.composition import (
    CONFIG_DIRECTORY,
    HYDRA_VERSION_BASE,
    compose_config,
    register_configs,
)
from thinc_humor.harness.config import validate_config
from thinc_humor.heads.training import HeadsConfig
from thinc_humor.reporting.report import NEUTRAL_WORDS_PATH, compute_offense_risk
from thinc_humor.runtime.files import PACKAGE

MAX_OFFENSIVE_RATE = 0.6
MIN_COUNT = 2
DRAW_COUNT = 2000


def load_offense_labels() -> pd.DataFrame:
    """Return the texts of SBIC and TweetEval with people's labels of offensiveness, from 0 to 1."""
    register_configs()
    ConfigStore.instance().store("heads_schema", HeadsConfig)
    with hydra.initialize_config_dir(CONFIG_DIRECTORY, version_base=HYDRA_VERSION_BASE):
        corpora = validate_config(HeadsConfig, hydra.compose("heads")).recipe.corpora
    ratings = replace(corpora["sbic"], label=None, classes=[], ignore=[], keep=["offensiveYN"]).read_rows()
    posts = ratings.assign(label=pd.to_numeric(ratings["offensiveYN"], errors="coerce"))
    tweets = corpora["tweeteval_offensive"].read_rows()
    return pd.concat([posts, tweets]).groupby("text", as_index=False)["label"].mean().dropna()


def build_neutral_words() -> dict[str, int]:
    """Count the words of the package's texts, except those that occur mostly in offensive texts elsewhere."""
    paths = [path for name in ("written", "sample") for path in (PACKAGE / "datasets" / name).glob("*.csv")]
    counts = Counter(word for path in paths for word in extract_words(path.read_text(encoding="utf-8")))
    labels = load_offense_labels()
    occurrences = labels.assign(word=[list(set(extract_words(text))) for text in labels["text"]]).explode(
        "word"
    )
    totals = occurrences.groupby("word")["label"].agg(["sum", "size"])
    excluded = set(totals.index[(totals["sum"] + 1) / (totals["size"] + 2) > MAX_OFFENSIVE_RATE])
    return {
        word: count for word, count in sorted(counts.items()) if count >= MIN_COUNT and word not in excluded
    }


def measure_selection() -> None:
    word_counts = json.loads(NEUTRAL_WORDS_PATH.read_text(encoding="utf-8"))
    rows = compose_config("dataset=semeval", "dataset.keep=[offense_rating]").dataset.read_rows()
    jokes = Splits(rows).train_dev.query("label == 1")
    ratings = jokes["offense_rating"].to_numpy(float)
    risks = np.array([compute_offense_risk(text, word_counts) for text in jokes["text"]])
    generator = np.random.default_rng(0)
    for pool_size in (1, 10, 30, 100, 600):
        pools = np.array([generator.choice(len(jokes), pool_size, replace=False) for _ in range(DRAW_COUNT)])
        selected = ratings[pools[np.arange(DRAW_COUNT), risks[pools].argmin(axis=1)]]
        print(
            f"{pool_size} jokes: mean offense {selected.mean():.2f}, {(selected >= 2).mean():.1%} from 2 up"
        )


if __name__ == "__main__":
    if "--build" in sys.argv:
        NEUTRAL_WORDS_PATH.write_text(json.dumps(build_neutral_words()) + "\n", encoding="utf-8")
    measure_selection()
