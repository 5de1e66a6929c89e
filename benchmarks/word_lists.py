"""How often a theory on a meaningless word list gets a verdict on SemEval's train and dev texts.

python benchmarks/word_lists.py

Each list is tested alone, so no correction for multiple tests applies.
"""

import numpy as np
import pandas as pd
from scipy.stats import norm

from thinc_humor.datasets.splits import Splits
from thinc_humor.datasets.texts import STOP_WORDS, extract_words
from thinc_humor.detector.features import FeatureDataset
from thinc_humor.evidence.scores import build_auroc_estimator
from thinc_humor.evidence.theory_tests import ClaimTester, TheoryTester
from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.experiments.experiment import load_rows
from thinc_humor.metrics.significance import SIGNIFICANCE_LEVEL
from thinc_humor.proxies.calculators import Calculator
from thinc_humor.proxies.proxy import Proxy, compute_proxy_features
from thinc_humor.runtime.cache import NullCache
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.lexicon import Lexicon

RANDOM_LIST_COUNT = 30
RANDOM_LIST_SIZES = (50, 500)
MIN_WORD_COUNT = 5
FREQUENT_WORD_COUNT = 100
FUNCTION_WORDS = {
    "indefinite articles": "a an",
    "definite article": "the",
    "demonstratives": "this that these those",
    "first person singular": "i me my mine myself",
    "first person plural": "we us our ours",
    "second person": "you your yours",
    "masculine": "he him his",
    "feminine": "she her hers",
    "third person plural": "they them their",
    "neuter": "it its",
    "be": "am is are was were be been being",
    "have": "have has had",
    "do": "do does did",
    "modals": "can could may might must shall should will would",
    "negations": "not no never nor",
    "coordinators": "and or but",
    "subordinators": "because if although while unless",
    "prepositions of location": "in on at",
    "prepositions of direction": "to from into",
    "other prepositions": "of with by for",
    "question words": "what who where when why how which",
    "quantifiers": "all some any many much few",
    "particles": "up down out off",
    "degree adverbs": "very so too just",
}


def evaluate_lists(table: pd.DataFrame, lists: dict[str, list[str]]) -> pd.DataFrame:
    """Return each list's AUROC, its p, and its p against shuffled labels alone."""
    theories = {name: [Proxy(name, name, Calculator("average"), "", name, "", "higher")] for name in lists}
    batch = compute_series([Lexicon(words=lists)], list(table["text"]), NullCache())
    dataset = FeatureDataset(table, batch, compute_proxy_features(theories, batch.series, NullCache()))
    row_indices = np.arange(len(table))
    sampler = TheoryTester(dataset, row_indices, NullCache()).control_sampler
    tester = ClaimTester(row_indices, build_auroc_estimator(table), sampler)
    results = {}
    for name, proxies in theories.items():
        [verdict] = tester.test_claims(proxies, dataset.features[name], lambda _: "").values()
        z = abs(verdict.auroc.value - 0.5) / verdict.null.shuffled_standard_error if verdict.null else 0
        results[name] = {"auroc": verdict.auroc.value, "p": verdict.p, "shuffled_p": 2 * norm.sf(z)}
    return pd.DataFrame(results).T


def print_counts(title: str, results: pd.DataFrame) -> None:
    counts = (results[["p", "shuffled_p"]] < SIGNIFICANCE_LEVEL).sum()
    print(
        f"{title}: {counts['p']} of {len(results)} get a verdict, "
        f"and {counts['shuffled_p']} against shuffled labels alone",
        flush=True,
    )


def main() -> None:
    for dataset in ("semeval", "semeval_humor"):
        plan = compose_plan(f"dataset={dataset}", "benchmark=none")
        table = Splits(load_rows(plan.config.dataset, plan)).train_dev.reset_index(drop=True)
        results = evaluate_lists(table, {name: words.split() for name, words in FUNCTION_WORDS.items()})
        print(results.sort_values("p").head().round(4))
        print_counts(f"{dataset}, function words", results)
        counts = table["text"].map(extract_words).explode().value_counts()
        lists = {f"list_{word}": [word] for word in counts.index[:FREQUENT_WORD_COUNT]}
        print_counts(f"{dataset}, each frequent word alone", evaluate_lists(table, lists))
        frequent_words = counts.index[counts >= MIN_WORD_COUNT]
        vocabulary = sorted(word for word in frequent_words if word.isascii() and word not in STOP_WORDS)
        for size in RANDOM_LIST_SIZES:
            generator = np.random.default_rng(0)
            lists = {
                f"list{index}": generator.choice(vocabulary, size, replace=False).tolist()
                for index in range(RANDOM_LIST_COUNT)
            }
            print_counts(f"{dataset}, {size} random words", evaluate_lists(table, lists))


if __name__ == "__main__":
    main()
