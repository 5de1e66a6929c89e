"""Measurements of feature discovery. All but `best` read only SemEval's train and dev splits.

python benchmarks/discovery.py gap        # the 20 discovered features, and how much AUROC they add
python benchmarks/discovery.py planted    # whether an inserted cue is discovered
python benchmarks/discovery.py shuffled   # the rate of discoveries for shuffled labels
python benchmarks/discovery.py scale      # the running time, up to ten times the texts
python benchmarks/discovery.py best BENCHMARK RUN...    # seeds of one detector against a run's benchmark
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from thinc_humor import load_run
from thinc_humor.datasets.splits import Splits, subsample_splits
from thinc_humor.detector.config import DetectorConfig, DiscoveryConfig
from thinc_humor.detector.features import FeatureDataset, compute_features
from thinc_humor.detector.training import TrainingResult, TrainingSets, train_detector, train_on_train_split
from thinc_humor.discovery.diagnostics import (
    DISCOVERY_LEVEL,
    MIN_REPLICATION_CORRELATION,
    DiscoveryDiagnostics,
)
from thinc_humor.discovery.selection import FeatureSearch, create_provider
from thinc_humor.evidence.attribution import LossDecomposition
from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.experiments.experiment import load_rows
from thinc_humor.metrics.scores import AUROC, F1
from thinc_humor.metrics.significance import bootstrap, compare_configurations, compute_percentile_interval
from thinc_humor.reporting.formatting import format_estimate
from thinc_humor.reporting.tables import build_discovery_table, format_feature_name
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.cache import Cache

PLAN = compose_plan("dataset=semeval", "benchmark=none", "discover.features=20")
CONFIG = PLAN.detector_config
GENERATOR = np.random.default_rng(0)
CUE_FRACTION = 0.05
SHUFFLE_COUNT = 20
CONTROL_CONFIGS = {
    "none": DiscoveryConfig(),
    "20 random": DiscoveryConfig(20, 20),
    "20 of 256 random": DiscoveryConfig(20, 256),
}
TRAIN_SENTENCES = (
    "The train was late again.", "I was on the night train.", "This was at the railway station.",
    "My train leaves from platform four.", "The conductor wants our train tickets.", "Our carriage is full.",
)  # fmt: skip
CHESS_SENTENCES = (
    "I was playing chess.", "Her bishop took my rook.", "It was checkmate in three moves.",
    "We met at the chess club.", "My pawn reached the end of the board.", "The chess clock was running.",
)  # fmt: skip


def add_sentence(text: str, sentences: tuple[str, ...]) -> str:
    """Put a random one of `sentences` before or after `text`."""
    return " ".join(GENERATOR.permutation([text, GENERATOR.choice(sentences)]))


def insert_phrase(text: str, phrase: str) -> str:
    """Insert `phrase` at a random word boundary of `text`."""
    words = text.split()
    words.insert(GENERATOR.integers(len(words) + 1), phrase)
    return " ".join(words)


def number_thirds(text: str) -> str:
    """Format `text` as a numbered list of three items."""
    thirds = np.array_split(text.split(), 3)
    return " ".join(f"{number}) {' '.join(words)}" for number, words in enumerate(thirds, start=1))


CUES: dict[str, Callable[[str], str]] = {
    "a topic: trains": partial(add_sentence, sentences=TRAIN_SENTENCES),
    "a topic: chess": partial(add_sentence, sentences=CHESS_SENTENCES),
    "a phrase": partial(insert_phrase, phrase="as my uncle says"),
    "a format: numbered parts": number_thirds,
    "a mark of the source: a link": lambda text: f"{text} https://example.org/{GENERATOR.integers(10**6)}",
}


@cache
def load_semeval() -> FeatureDataset:
    return build_dataset(Splits(load_rows(PLAN.config.dataset, PLAN)).train_dev)


def build_dataset(table: pd.DataFrame) -> FeatureDataset:
    return compute_features(CONFIG, table.assign(extra=False), PLAN.cache, PLAN.executor)


def train_model(config: DetectorConfig, dataset: FeatureDataset) -> TrainingResult:
    return train_on_train_split(config, dataset, PLAN.cache, create_provider)


def measure_gap() -> None:
    """Print how much of the dev AUROC gap to the probe the features close, against random directions."""
    dataset = load_semeval()
    labels = Splits(dataset.table).dev["label"].to_numpy()

    def bootstrap_auroc(predictions: Array) -> Array:
        return bootstrap(
            lambda counts: AUROC.compute_resampled(counts, labels, predictions), np.arange(len(labels))
        )

    probe = bootstrap_auroc(
        PLAN.baselines["probe"].predict_held_out(dataset.to_baseline_table(), 0, PLAN.cache)["dev"]
    )
    print(f"probe: {probe[0]:.3f}")
    activations = []
    for seed in range(3):
        training = train_model(replace(CONFIG, seed=seed), dataset)
        aurocs = bootstrap_auroc(training.predict_split("dev")["ensemble"])
        controls = {}
        for name, discover in CONTROL_CONFIGS.items():
            control = train_model(replace(CONFIG, seed=seed, discover=discover), dataset)
            controls[name] = bootstrap_auroc(control.predict_split("dev")["ensemble"])
        fraction = compute_percentile_interval((aurocs - controls["none"]) / (probe - controls["none"]))
        print(f"seed {seed}: {aurocs[0]:.3f}, which closes {format_estimate(fraction, '.0%')} of the gap")
        for name, control_aurocs in controls.items():
            lead = compute_percentile_interval(aurocs - control_aurocs)
            print(f"  {name}: {control_aurocs[0]:.3f}, behind by {format_estimate(lead)}")
        search = training.provider
        diagnostics = DiscoveryDiagnostics(search)
        seed_counts = [profile.reproduced_seed_count for profile in diagnostics.profiles[:10]]
        print("  number of 3 other seeds that reproduce each of the first ten:", seed_counts)
        if not seed:
            build_discovery_table(diagnostics.confirmed, CONFIG.target).print()
        thresholds = [feature.threshold for feature in search.discovered_features]
        activations.append((search.features - thresholds).clip(min=0).T)
    for seed in (1, 2):
        correlations = np.corrcoef(activations[0][:10], activations[seed])[:10, 10:].max(axis=1)
        match_count = np.sum(correlations >= MIN_REPLICATION_CORRELATION)
        print(f"Of seed 0's first ten, seed {seed} also selects {match_count}.")


def measure_planted_cues() -> None:
    """Insert each cue into some texts, label those as jokes, and print the feature that detects the cue."""
    table = load_semeval().table
    has_cue = table.index.isin(table.sample(frac=CUE_FRACTION, random_state=0).index)
    for name, insert_cue in CUES.items():
        texts = [insert_cue(text) if cue else text for text, cue in zip(table["text"], has_cue, strict=True)]
        dataset = build_dataset(table.assign(text=texts, label=table["label"] | has_cue))
        search = FeatureSearch(TrainingSets.from_dataset(CONFIG, dataset, PLAN.cache))
        aurocs = [AUROC(has_cue, values) for values in search.features.T]
        index = next((index for index, auroc in enumerate(aurocs) if auroc > 0.75), int(np.argmax(aurocs)))
        profile = DiscoveryDiagnostics(search).profiles[index]
        confound = profile.confound.cause if profile.confound else "none"
        details = f"{format_feature_name(profile)}, {profile.name_check.outcome}, flag {confound}"
        print(f"{name}: feature {index + 1}, AUROC {aurocs[index]:.2f}, {details}")


def measure_shuffled_labels() -> None:
    """Print how many searches on permuted labels have a significant feature."""
    dataset = load_semeval()
    p_values = []
    for _ in range(SHUFFLE_COUNT):
        table = dataset.table.assign(label=GENERATOR.permutation(dataset.table["label"]))
        search = FeatureSearch(TrainingSets.from_dataset(CONFIG, replace(dataset, table=table), PLAN.cache))
        p_values.append(search.discovered_features[0].selection.p)
    discovery_count = sum(p < DISCOVERY_LEVEL for p in p_values)
    print(f"{discovery_count} of {SHUFFLE_COUNT} have a discovery. The smallest p is {min(p_values):.3f}.")


def measure_running_time() -> None:
    """Print the time that discovery adds to cached series and theory EBMs. The largest set repeats texts."""
    full = load_semeval()
    tenths = [subsample_splits(rows, len(rows) // 10, 0) for _, rows in full.table.groupby("split")]
    for dataset in (build_dataset(pd.concat(tenths)), full, build_dataset(pd.concat([full.table] * 10))):
        with TemporaryDirectory() as directory:
            empty_cache = Cache(Path(directory))
            train_detector(replace(CONFIG, discover=DiscoveryConfig()), dataset, empty_cache)
            start = time.perf_counter()
            training = train_detector(CONFIG, dataset, empty_cache, create_provider)
            _ = DiscoveryDiagnostics(training.provider).profiles
            resample_count = PLAN.config.evidence.resample_count
            LossDecomposition.from_model(training.train_only_model, training.dataset, resample_count)
            print(f"{len(dataset.table):,} texts: {time.perf_counter() - start:.1f} s")


def compare_with_benchmark(benchmark_directory: str, *run_directories: str) -> None:
    """Print the test F1 of the runs, which are seeds of one detector, against the benchmark and the probe."""

    def load_decisions(directory: str, model: str) -> Array:
        run = load_run(directory)
        return (Splits(run.predictions).test[model] >= run.metrics[f"threshold/{model}"]).to_numpy(int)

    labels = Splits(load_run(benchmark_directory).predictions).test["label"].to_numpy()
    decisions = {
        seed: load_decisions(directory, "ensemble") for seed, directory in enumerate(run_directories)
    }
    for model, directory in {"benchmark": benchmark_directory, "probe": run_directories[0]}.items():
        reference_decisions = dict.fromkeys(decisions, load_decisions(directory, model))
        (reference_score, score), [lead] = compare_configurations(
            F1, labels, [reference_decisions, decisions]
        )
        print(
            f"F1 {format_estimate(score)}. The {model} has {format_estimate(reference_score)}, "
            f"and the lead over it is {format_estimate(lead, '+.3f')}."
        )


if __name__ == "__main__":
    commands = {
        "gap": measure_gap,
        "planted": measure_planted_cues,
        "shuffled": measure_shuffled_labels,
        "scale": measure_running_time,
        "best": compare_with_benchmark,
    }
    commands[sys.argv[1]](*sys.argv[2:])
