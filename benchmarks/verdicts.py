"""The false-positive rate of the verdicts, and whether verdicts and shares recover a planted theory.

python benchmarks/verdicts.py shuffled|placebo|planted

Each runs on SemEval's train and dev texts, with the default proxies.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from thinc_humor.datasets.splits import Splits
from thinc_humor.detector.features import compute_features
from thinc_humor.detector.training import compute_theory_logits
from thinc_humor.evidence.attribution import (
    FOLD_COUNT,
    CrossFitting,
    TheoryShare,
    compute_gains,
    estimate_shares,
)
from thinc_humor.evidence.scores import build_auroc_estimator
from thinc_humor.evidence.theory_tests import ClaimTester, TheoryTester, standardize_proxies
from thinc_humor.evidence.verdicts import Verdict, VerdictLabel, correct_verdicts
from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.experiments.experiment import load_rows
from thinc_humor.heads.fitting import StateReader
from thinc_humor.metrics.ranking import AurocEstimator
from thinc_humor.proxies.calculators import MIN_SERIES_LENGTH, SeriesByLength
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import NullCache
from thinc_humor.targets.base import VOICE
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY, Heads

DRAW_COUNT = 200
DEV_DRAW_COUNT = 50
SLOPE = 1.05
"""Labels whose log-odds rise by this much per standard deviation of a score give it an AUROC of 0.75."""
PLAN = compose_plan("dataset=semeval", "benchmark=none")
THEORIES = PLAN.detector_config.theories


class SemEvalSample:
    """SemEval's train and dev rows, with their features and control series."""

    def __init__(self) -> None:
        table = Splits(load_rows(PLAN.config.dataset, PLAN)).train_dev
        self.dataset = compute_features(PLAN.detector_config, table, PLAN.cache, PLAN.executor)
        self.labels = self.dataset.table["label"].to_numpy()
        self._row_indices = np.arange(len(table))
        self._sampler = TheoryTester(self.dataset, self._row_indices, NullCache()).control_sampler
        self._estimator = build_auroc_estimator(self.dataset.table)

    def build_tester(self, labels: Array) -> ClaimTester:
        """Return a tester for the rows with their labels replaced by `labels`."""
        rows = pd.DataFrame({"label": labels})
        estimator = AurocEstimator.from_rows(rows, self._estimator.cluster_ids, self._estimator.text_ids)
        return ClaimTester(self._row_indices, estimator, self._sampler)


def measure_shuffled_labels(sample: SemEvalSample) -> None:
    """Print the rates of verdicts for randomly permuted labels."""
    permutations = (np.random.default_rng(seed).permutation(sample.labels) for seed in range(DRAW_COUNT))
    print_verdict_rates((sample.build_tester(labels), sample.dataset.features) for labels in permutations)


def measure_placebo_heads(sample: SemEvalSample) -> None:
    """Print the verdict rates for placebo heads. Series without a head stay, as in `+ablation=placebo`."""
    heads = Heads.load(DEFAULT_HEADS_DIRECTORY)
    reader = StateReader(heads.model, heads.revision, heads.layers, PLAN.hardware, NullCache())
    entries = reader.read_token_states(list(sample.dataset.table["text"]))
    states = [entry["values"] - heads.arrays["prior"] for entry in entries]
    del entries
    lengths = np.array(list(map(len, states)))
    if all(any(proxy.calculator.token_selection) for proxies in THEORIES.values() for proxy in proxies):
        lengths -= next(iter(sample.dataset.series.series.values())).trailing_punctuation_counts
    groups = [
        np.flatnonzero(lengths == length) for length in np.unique(lengths) if length >= MIN_SERIES_LENGTH
    ]
    state_stacks = [np.stack([states[row][: lengths[row]] for row in rows]) for rows in groups]

    def compute_placebo_features(seed: int) -> Arrays:
        placebo = heads.make_placebo(seed)
        outputs = [placebo.compute_series(np.tensordot(stack, placebo.matrix, 1)) for stack in state_stacks]
        features = {name: matrix.copy() for name, matrix in sample.dataset.features.items()}
        for name, proxies in THEORIES.items():
            for column, proxy in enumerate(proxies):
                if proxy.series in outputs[0]:
                    matrices = [
                        (rows, output[proxy.series]) for rows, output in zip(groups, outputs, strict=True)
                    ]
                    features[name][:, column] = proxy.calculator.apply(SeriesByLength(len(states), matrices))
        return features

    tester = sample.build_tester(sample.labels)
    print_verdict_rates((tester, compute_placebo_features(seed)) for seed in range(DRAW_COUNT))


def decide_theories(tester: ClaimTester, features: Arrays) -> dict[str, Verdict]:
    """Return the corrected verdict of each theory."""
    return correct_verdicts(
        {name: tester.test_claims(THEORIES[name], features[name], lambda _: "")[""] for name in THEORIES}
    )


def print_verdict_rates(draws: Iterator[tuple[ClaimTester, Arrays]]) -> None:
    """Print how often theories and hypotheses are supported or contradicted, over `draws`."""
    records = []
    for draw, (tester, features) in enumerate(draws):
        for theory, verdict in decide_theories(tester, features).items():
            records.append((draw, "theories", theory, verdict.label, verdict.auroc.value))
            hypotheses = tester.test_claims(
                THEORIES[theory], features[theory], lambda proxy: proxy.hypothesis
            )
            for name, hypothesis in correct_verdicts(hypotheses).items():
                records.append((draw, "hypotheses", name, hypothesis.label, hypothesis.auroc.value))
    table = pd.DataFrame(records, columns=["draw", "kind", "name", "label", "auroc"])
    print(table.groupby("kind")["auroc"].describe(percentiles=[0.025, 0.975]).round(3))
    for label in (VerdictLabel.SUPPORTED, VerdictLabel.CONTRADICTED):
        for kind, rows in table.assign(has_label=table["label"] == label).groupby("kind"):
            rates = rows.groupby("draw")["has_label"].mean()
            highest_rates = rows.groupby("name")["has_label"].mean().nlargest(6)
            print(f"{kind} {label}: {rates.mean():.2%}, with a standard error of {rates.sem():.2%}")
            print(f"  in {(rates > 0).sum()} of {len(rates)} runs")
            print("  most often:", ", ".join(f"{name} {rate:.1%}" for name, rate in highest_rates.items()))


def measure_planted_theories(sample: SemEvalSample) -> None:
    """Draw labels from each theory in turn, and print its verdict and the coverage of the shares' intervals.

    The EBMs are fitted on 5,000 texts. The true shares are theirs on the other texts, each labeled ten times.
    """
    generator = np.random.default_rng(0)
    dataset = sample.dataset
    is_train = generator.permutation(len(sample.labels)) < 5000
    held_out = np.flatnonzero(~is_train)
    records = []
    for name, proxies in THEORIES.items():
        scores = standardize_proxies(proxies, dataset.features[name]).mean(axis=0)
        probabilities = expit(SLOPE * scores / scores.std())
        labels = generator.binomial(1, probabilities)
        verdict = decide_theories(sample.build_tester(labels), dataset.features)[name]
        reversed_verdict = decide_theories(sample.build_tester(1 - labels), dataset.features)[name]
        table = dataset.table.assign(label=labels, split=np.where(is_train, "train", "dev"), weight=1.0)
        logits = compute_theory_logits(PLAN.detector_config, replace(dataset, table=table), PLAN.cache)[VOICE]
        true_shares = draw_shares(logits, probabilities, np.tile(held_out, 10), generator)
        draws = [
            draw_shares(logits, probabilities, generator.choice(held_out, 1000), generator)
            for _ in range(DEV_DRAW_COUNT)
        ]
        win_count = sum(
            shares[name].share.value == max(s.share.value for s in shares.values()) for shares in draws
        )
        for theory in THEORIES:
            for measure in ("share", "unique"):
                # With infinite data, no theory has a negative share.
                expected = max(getattr(true_shares[theory], measure).value, 0)
                estimates = [getattr(shares[theory], measure) for shares in draws]
                records += [
                    (measure, theory == name, estimate.low <= expected <= estimate.high)
                    for estimate in estimates
                ]
        print(
            f"{name}: AUROC {verdict.auroc.value:.3f}, {verdict.label}; reversed, {reversed_verdict.label}. "
            f"True share {true_shares[name].share.value:.0%}, "
            f"the largest in {win_count} of {DEV_DRAW_COUNT} draws.",
            flush=True,
        )
    coverage = pd.DataFrame(records, columns=["measure", "is_planted", "is_covered"])
    print(coverage.pivot_table("is_covered", "measure", "is_planted", margins=True).round(3))


def draw_shares(
    logits: Arrays, probabilities: Array, row_indices: Array, generator: np.random.Generator
) -> dict[str, TheoryShare]:
    """Draw labels for `row_indices` from `probabilities`, and estimate the shares of `logits` on them."""
    rows = pd.DataFrame({"label": generator.binomial(1, probabilities[row_indices])})
    ids = np.arange(len(rows))
    cross_fitting = CrossFitting(
        PLAN.detector_config.target, AurocEstimator.from_rows(rows, ids, ids), ids % FOLD_COUNT
    )
    config = PLAN.config.evidence
    row_logits = {name: values[row_indices] for name, values in logits.items()}
    gains = compute_gains(cross_fitting, row_logits, config.permutation_count)
    return estimate_shares([gains], config.resample_count)[1]


if __name__ == "__main__":
    commands = {
        "shuffled": measure_shuffled_labels,
        "placebo": measure_placebo_heads,
        "planted": measure_planted_theories,
    }
    commands[sys.argv[1]](SemEvalSample())
