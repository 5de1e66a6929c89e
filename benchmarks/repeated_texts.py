"""Measure the false-positive rate of comparing two equally good models on data with one row per rater.

python benchmarks/repeated_texts.py
"""

import numpy as np
import pandas as pd

from thinc_humor.datasets.clusters import compute_cluster_ids
from thinc_humor.metrics.scores import RMSE
from thinc_humor.metrics.significance import bootstrap_metric, compare_configurations, compute_wilson_interval

SIMULATION_COUNT = 1000
RATER_COUNT = 10
TEXT_COUNTS = (15, 60)


def simulate_comparison(seed: int, text_count: int) -> tuple[bool, bool]:
    """Return whether the test of `compare` finds a difference, and whether a run's paired lead excludes 0."""
    rng = np.random.default_rng(seed)
    means = rng.normal(size=text_count)
    text_ids = np.arange(text_count).repeat(RATER_COUNT)
    ratings = rng.normal(means[text_ids])
    first, second = (rng.normal(means, 0.7)[text_ids] for _ in range(2))
    cluster_ids = compute_cluster_ids(pd.DataFrame({"text": text_ids.astype(str)}))
    _, [difference] = compare_configurations(RMSE, ratings, [{0: first}, {0: second}], cluster_ids)
    lead = bootstrap_metric(RMSE, ratings, first, second, cluster_ids)
    return difference.significant, not lead.low <= 0 <= lead.high


def format_rate(outcomes: np.ndarray) -> str:
    rate = compute_wilson_interval(outcomes)
    return f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})"


def main() -> None:
    for text_count in TEXT_COUNTS:
        results = np.array([simulate_comparison(seed, text_count) for seed in range(SIMULATION_COUNT)])
        compare_rate, run_rate = map(format_rate, results.T)
        print(f"{text_count} texts: {compare_rate} in compare, {run_rate} in a run's lead", flush=True)


if __name__ == "__main__":
    main()
