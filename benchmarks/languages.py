"""Measure how often the language check rejects English texts, and foreign texts of at least six words.

    python benchmarks/languages.py [FILE ...]

Each file has one foreign text per line.
"""

import sys
from pathlib import Path

import numpy as np

from thinc_humor.datasets.splits import Splits
from thinc_humor.harness.composition import compose_config
from thinc_humor.metrics.significance import compute_wilson_interval
from thinc_humor.tools.language import get_language_error

MIN_WORD_COUNT = 6


def main() -> None:
    config = compose_config("+experiment=robustness")
    corpora = {
        "SemEval's dev split": list(Splits(config.dataset.load().table_with_duplicates).dev["text"]),
        "wocka": list(config.robustness.genres.read_rows()["text"]),
    }
    for path in map(Path, sys.argv[1:]):
        lines = path.read_text(encoding="utf-8").split("\n")
        corpora[path.name] = [line for line in lines if len(line.split()) >= MIN_WORD_COUNT]
    for name, texts in corpora.items():
        is_rejected = np.array([get_language_error(text) is not None for text in texts])
        rate = compute_wilson_interval(is_rejected)
        print(
            f"{name:28} {is_rejected.sum():5,} of {len(texts):5,} rejected: "
            f"{rate.value:.2%} [{rate.low:.2%}, {rate.high:.2%}]"
        )


if __name__ == "__main__":
    main()
