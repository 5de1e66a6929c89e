"""`thinc-humor corpus`: its settings, its tracked run and its HTML report.

pandas, scikit-learn, matplotlib and MLflow are imported only after the settings are validated.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.texts import get_text_error
from thinc_humor.harness.config import TrackedConfig, validate_config
from thinc_humor.harness.identity import build_identity
from thinc_humor.harness.launch import Job
from thinc_humor.harness.overrides import reject_unused_overrides
from thinc_humor.reporting.rendering import ChartArguments, FigureWriter, render_page
from thinc_humor.reporting.svg_plots import BLUE, ORANGE
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.errors import InputError, check_minimum, check_seed
from thinc_humor.runtime.formats import flatten_dict, write_csv

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from thinc_humor.reddit.analysis import CorpusAnalysis

UNUSED_DATASET_KEYS = (
    *("label", "rating", "context", "group", "by", "weight", "dev_weight"),
    *("posts.least_score", "posts.most_words", "posts.join_reposts"),
)
LISTED_WORD_COUNT = 20
EXAMPLE_COUNT = 4
MAX_PLOTTED_JOKES = 5000
TOP_JOKE_FRACTION = 0.1
TYPICAL_WORD_COUNT = 20
"""A word's effect shrinks with the number of other words, so it is reported for a joke of this many."""
CLUSTER_COLORS = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]


@dataclass
class CorpusConfig(TrackedConfig):
    """Settings of `thinc-humor corpus`.

    Attributes
    ----------
    clusters : int
        Number of K-means clusters.
    components : int
        Number of principal components of the TF-IDF vectors that the jokes are clustered on.
    """

    clusters: int
    components: int

    def __post_init__(self) -> None:
        """Validate the settings."""
        check_seed(self.seed)
        if not self.dataset.score:
            raise InputError("corpus needs texts with scores. Name their column with dataset.score.")
        check_minimum("clusters", self.clusters, 1)
        check_minimum("components", self.components, 2)


def run_corpus_job(job: Job) -> None:
    """Analyze the dataset of `job`, and write report.html, word_scores.json and clusters.csv."""
    config = validate_config(CorpusConfig, job.settings)
    unused_keys = [f"dataset.{key}" for key in UNUSED_DATASET_KEYS]
    reject_unused_overrides(job.overrides, "on corpus, which reads every post whole", unused_keys)

    from thinc_humor.harness.tracking import track_run
    from thinc_humor.reddit.analysis import (
        CorpusAnalysis,
        WordCounts,
        cluster_jokes,
        fit_word_scores,
        has_score_bands,
    )

    dataset = config.dataset
    run_name = config.name or f"{dataset.name}/corpus"
    with track_run(config.mlflow_experiment, run_name, job.output_directory, job.cache) as tracker:
        tracker.settings = asdict(config)
        tracker.log_params(flatten_dict(tracker.settings))
        with tracker.time_stage("data"):
            rows = _read_jokes(dataset)
        texts, scores = list(rows["text"]), rows["score"].to_numpy()
        settings = [config.clusters, config.components]
        tracker.claim_name(
            build_identity(data=[texts, scores], settings=settings, seed=config.seed), config.seed
        )
        with tracker.time_stage("words"):
            counts = WordCounts.from_texts(texts)
            word_scores = fit_word_scores(dataset.name, texts, scores, counts)
            word_scores.has_score_bands = has_score_bands(dataset.format, scores)
        with tracker.time_stage("clusters"):
            clustering = cluster_jokes(counts, config.clusters, config.components, config.seed)
        analysis = CorpusAnalysis(rows, counts, clustering, word_scores)
        tracker.log_metrics(analysis.compute_metrics())
        with tracker.publish() as directory, tracker.time_stage("files"):
            page = _render_report(tracker.name, analysis, FigureWriter(directory=directory / "figures"))
            (directory / "report.html").write_text(page, encoding="utf-8")
            word_scores.save(directory)
            clusters = rows[["id", "score", "words"]].assign(cluster=clustering.labels + 1)
            write_csv(clusters.assign(**dict(analysis.get_score_columns())), directory / "clusters.csv")
        tracker.log_output_paths(report="report.html")


def _read_jokes(dataset: DatasetConfig) -> pd.DataFrame:
    """Return the validated rows of `dataset`, or a seeded sample of `dataset.limit` of them."""
    rows = dataset.read_rows()
    for text_id, text in zip(rows["id"], rows["text"], strict=True):
        if error := get_text_error(text):
            raise InputError(f"The text with the id {text_id} {error}. Edit or remove it.")
    return rows.sample(min(dataset.limit or len(rows), len(rows)), random_state=dataset.seed).sort_index()


def _render_report(run_name: str, analysis: CorpusAnalysis, figures: FigureWriter) -> str:
    counts, clustering, word_scores = analysis.counts, analysis.clustering, analysis.word_scores
    scores = analysis.rows["score"].to_numpy()
    min_top_score = np.quantile(scores, 1 - TOP_JOKE_FRACTION, method="higher")
    best_words = {
        formula: sorted(table.items(), key=lambda item: -item[1])[:LISTED_WORD_COUNT]
        for formula, table in word_scores.scores.items()
    }
    frequency_charts: dict[str, ChartArguments] = {
        title: (counts.get_most_frequent(LISTED_WORD_COUNT, include_stop_words), title)
        for title, include_stop_words in {"with stop words": True, "without stop words": False}.items()
    }
    plotted_indices = np.random.default_rng(0).permutation(len(scores))[:MAX_PLOTTED_JOKES]
    cluster_chart = clustering.points[plotted_indices], clustering.labels[plotted_indices]
    return render_page(
        Path(__file__).parent / "templates/corpus.html",
        name=run_name,
        metrics=analysis.compute_metrics(),
        has_bands=word_scores.has_score_bands,
        format_score=analysis.format_score,
        length_images=figures.embed_charts("", _draw_length_curve, _build_length_charts(analysis)),
        frequency_images=figures.embed_charts("", _draw_frequencies, frequency_charts),
        cluster_images=figures.embed_charts("", _draw_clusters, {"clusters": cluster_chart}),
        min_top_score=min_top_score,
        top_words=counts.find_distinctive_words(scores >= min_top_score, LISTED_WORD_COUNT).to_dict(
            "records"
        ),
        highest_means=best_words["study"],
        largest_gains=[
            (word, math.expm1(score / math.sqrt(TYPICAL_WORD_COUNT))) for word, score in best_words["shrunk"]
        ],
        typical_word_count=TYPICAL_WORD_COUNT,
        plotted_count=len(plotted_indices),
        clusters=[
            analysis.summarize_cluster(label, LISTED_WORD_COUNT, EXAMPLE_COUNT)
            for label in np.unique(clustering.labels)
        ],
    )


def _build_length_charts(analysis: CorpusAnalysis) -> dict[str, ChartArguments]:
    """Return the arguments of `_draw_length_curve` for the mean score, typical score and joke count."""
    bins = analysis.summarize_lengths()
    margin = 1.96 * bins["standard_error"]
    low, typical, high = np.expm1([bins["mean_log_score"] + sign * margin for sign in (-1, 0, 1)])
    curves = {
        "mean score": (bins["mean_score"].to_numpy(), None),
        "typical score": (typical, np.array([low.clip(0), high])),
        "jokes": (bins["joke_count"].to_numpy(), None),
    }
    score_name = "rounded-down score" if analysis.word_scores.has_score_bands else "score"
    lengths = bins["median_length"].to_numpy()
    return {
        f"{name} against length": (name.replace("score", score_name), lengths, *curve)
        for name, curve in curves.items()
    }


def _draw_length_curve(
    figure: Figure, label: str, lengths: Array, values: Array, interval: Array | None
) -> None:
    from matplotlib.ticker import ScalarFormatter

    figure.set_size_inches(3.3, 2.5)
    axes = figure.add_subplot()
    if interval is not None:
        axes.fill_between(lengths, *interval, color="0.85")
    axes.plot(lengths, values, "o-", color=BLUE, markersize=4)
    axes.set(xscale="log", xlabel="words in the joke", ylabel=label, ylim=(0, None))
    axes.xaxis.set_major_formatter(ScalarFormatter())  # The default formatter needs mathtext, which is off.
    axes.xaxis.set_minor_formatter("")


def _draw_frequencies(figure: Figure, counts: Mapping[str, float], title: str) -> None:
    from matplotlib.ticker import EngFormatter

    figure.set_size_inches(4.4, 0.8 + 0.18 * len(counts))
    axes = figure.add_subplot()
    axes.barh([word[:25] for word in counts], list(counts.values()), 0.7, color=BLUE)
    axes.set(title=title, xlabel="times used", ylim=(len(counts) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_clusters(figure: Figure, points: Array, labels: Array) -> None:
    figure.set_size_inches(4.9, 3.8)
    axes = figure.add_subplot()
    for label in np.unique(labels).tolist():
        x, y = points[labels == label, :2].T
        color = CLUSTER_COLORS[label % len(CLUSTER_COLORS)]
        axes.scatter(x, y, s=4, color=color, alpha=0.5, linewidths=0, rasterized=True, label=label + 1)
    axes.set(xlabel="main difference in words", ylabel="second difference", xticks=[], yticks=[])
    figure.legend(title="cluster", loc="outside right upper", markerscale=3)
