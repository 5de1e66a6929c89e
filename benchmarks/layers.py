"""Compare candidate layers for a backbone's heads by their AUROC on the dev splits of some concepts.

python benchmarks/layers.py heads_xl 6 8 10 12 14
"""

import argparse
from itertools import combinations

import hydra
import numpy as np
import pandas as pd
from hydra.core.config_store import ConfigStore

from thinc_humor.datasets.splits import Splits
from thinc_humor.harness.composition import CONFIG_DIRECTORY, HYDRA_VERSION_BASE, register_configs
from thinc_humor.harness.config import validate_config
from thinc_humor.heads.fitting import StateReader, fit_concept_head
from thinc_humor.heads.training import HeadsConfig
from thinc_humor.runtime.cache import Cache

CONCEPTS = ["tension", "confusion", "annoyance", "metaphor"]
CONCEPTS += ["absurdity", "odd_word", "contradiction", "rule_breaking"]
MAX_TEXTS_PER_CLASS = 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("config")
    parser.add_argument("layers", nargs="+", type=int)
    options = parser.parse_args()
    register_configs()
    ConfigStore.instance().store("heads_schema", HeadsConfig)
    with hydra.initialize_config_dir(CONFIG_DIRECTORY, version_base=HYDRA_VERSION_BASE):
        settings = validate_config(HeadsConfig, hydra.compose(options.config))
    config = settings.recipe
    reader = StateReader(
        config.model, config.revision, options.layers, settings.hardware, Cache.from_environment()
    )
    humor_fingerprints = config.read_humor_fingerprints()
    scores: dict[str, dict[str, float]] = {}
    for name in CONCEPTS:
        concept = config.concepts[name]
        rows = Splits(
            concept.build_examples(config.corpora, humor_fingerprints, config.seed, config.share)
        ).train_dev
        ranks = rows.groupby(["split", "label"]).cumcount()
        rows, ranks = rows[ranks < MAX_TEXTS_PER_CLASS], ranks[ranks < MAX_TEXTS_PER_CLASS]
        # Dev serves as the test split here, so the penalty is chosen on a fifth of train.
        rows = rows.assign(split=np.select([Splits(rows).is_dev, ranks % 5 == 0], ["test", "dev"], "train"))
        states = reader.read_pooled_states(list(rows["text"]), config.pooling, np.zeros(1))
        states_by_layer = dict(zip(options.layers, np.hsplit(states, len(options.layers)), strict=True))
        for layers in [*combinations(states_by_layer, 1), *combinations(states_by_layer, 2)]:
            head = fit_concept_head(
                np.hstack([states_by_layer[layer] for layer in layers]), rows, concept.tolerance
            )
            scores.setdefault(str(list(layers)), {})[name] = head.scores["auroc"]
    table = pd.DataFrame(scores).T
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())


if __name__ == "__main__":
    main()
