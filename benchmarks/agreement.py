"""Measure how closely two one-pass series follow the tools that they replace, on SemEval's dev texts.

Sentiment is compared with a classifier that runs on every prefix, and the part-of-speech head with spaCy's
tagger (`python -m spacy download en_core_web_sm`), at the offsets where both tools end a token.

    python benchmarks/agreement.py --texts 300
"""

import argparse

import numpy as np
import pandas as pd

from thinc_humor.datasets.splits import Splits
from thinc_humor.harness.composition import compose_config
from thinc_humor.proxies.calculators import Calculator
from thinc_humor.runtime.cache import Cache
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.onepass import OnePass
from thinc_humor.tools.prefixes import Classifier
from thinc_humor.tools.series import SeriesBatch
from thinc_humor.tools.tagger import Tagger

SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def align_series(batches: list[SeriesBatch], name: str, index: int) -> pd.DataFrame:
    """Return the series `name` of text `index`, with a column per batch and a row per common token end."""
    columns = [
        pd.Series(batch.series[name][index], batch.spans[name][index][:, 1]).groupby(level=0).last()
        for batch in batches
    ]
    return pd.concat(columns, axis=1, join="inner")


def compute_correlation(table: pd.DataFrame) -> float:
    """Return Spearman's correlation between the two columns of `table`."""
    return table.corr("spearman").iat[0, 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--texts", type=int, default=300, help="size of the seeded subsample")
    text_count = parser.parse_args().texts
    dev_rows = Splits(compose_config("dataset=semeval").dataset.load().table_with_duplicates).dev
    texts = list(dev_rows["text"].sample(text_count, random_state=0))
    cache = Cache.from_environment()
    onepass = compute_series([OnePass()], texts, cache)
    reference = compute_series(
        [Classifier(SENTIMENT_MODEL, {"positivity": "positive"}), Tagger()], texts, cache
    )
    # The classifier has no neutral class.
    positivity = onepass.series["positivity"].values
    positivity /= positivity + onepass.series["negativity"].values

    for name in reference.series:
        tables = [align_series([onepass, reference], name, index) for index in range(len(texts))]
        correlations = {
            "all tokens": compute_correlation(pd.concat(tables)),
            "within a text, median": np.nanmedian(list(map(compute_correlation, tables))),
        }
        series_by_tool = [[table[column].to_numpy() for table in tables] for column in (0, 1)]
        for function in ("final", "average", "max_change"):
            features = pd.DataFrame([Calculator(function).apply(series) for series in series_by_tool]).T
            correlations[function] = compute_correlation(features)
        print(f"{name}, Spearman on {sum(map(len, tables)):,} tokens:")
        print("\n".join(f"  {title:22} {value:+.2f}" for title, value in correlations.items()))


if __name__ == "__main__":
    main()
