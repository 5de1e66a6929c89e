"""Statistics of a corpus of jokes with scores: word counts, word scores, clusters and score bands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from thinc_humor.datasets.texts import STOP_WORDS, extract_words
from thinc_humor.reddit.word_scores import AUDIENCE_WORDS, FORMULAS, VOTE_REQUEST_PATTERN, WordScoreTable
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.errors import InputError

LENGTH_BIN_EDGES = [0, 5, 10, 15, 20, 30, 45, 70, 100, 150, 250, 500, np.inf]
CLUSTER_VOCABULARY_SIZE = 20_000
SCORE_VOCABULARY_SIZE = 3000
RIDGE_PENALTY = 10
"""Penalty of the word score regression. A word in 150 typical jokes keeps about half of its effect."""
PERCENTILE_SAMPLE_SIZE = 20_000


@dataclass
class WordCounts:
    """The document-term matrix of a corpus.

    Attributes
    ----------
    words : ndarray of shape (word_count,)
        The vocabulary, in order of decreasing frequency.
    matrix : scipy.sparse.csr_matrix of shape (joke_count, word_count)
        Number of occurrences of every word in every joke.
    """

    words: Array
    matrix: Any

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> Self:
        """Count the words of `texts`."""
        vectorizer = CountVectorizer(analyzer=extract_words, dtype=np.float32)
        try:
            matrix = vectorizer.fit_transform(texts)
        except ValueError as error:
            raise InputError("The texts have no words. Check the column that dataset.text names.") from error
        order = np.argsort(-_sum_columns(matrix), kind="stable")
        return cls(vectorizer.get_feature_names_out()[order], matrix[:, order])

    @cached_property
    def is_content_word(self) -> Array:
        """Boolean mask of the words that are not stop words."""
        return np.array([word not in STOP_WORDS for word in self.words])

    @cached_property
    def document_frequencies(self) -> Array:
        """Number of jokes that contain every word."""
        return np.bincount(self.matrix.indices, minlength=len(self.words))

    def get_most_frequent(self, word_count: int, include_stop_words: bool) -> dict[str, float]:
        """Return the `word_count` most frequent words with their numbers of occurrences."""
        columns = np.flatnonzero(self.is_content_word | include_stop_words)[:word_count]
        return dict(zip(self.words[columns], _sum_columns(self.matrix[:, columns]).tolist(), strict=True))

    def find_distinctive_words(self, is_member: Array, word_count: int) -> pd.DataFrame:
        """Return up to `word_count` content words that are overrepresented in the jokes of mask `is_member`.

        The columns `inside` and `outside` are the fractions of member and other jokes that contain the
        `word`. The rows are sorted by `z`, the two-proportion z-score.
        """
        member_frequencies = np.bincount(self.matrix[is_member].indices, minlength=len(self.words))
        member_count = is_member.sum()
        other_count = max((~is_member).sum(), 1)
        inside = member_frequencies / member_count
        outside = (self.document_frequencies - member_frequencies) / other_count
        pooled = self.document_frequencies / len(is_member)
        standard_error = np.sqrt(pooled * (1 - pooled) * (1 / member_count + 1 / other_count)) + 1e-12
        z_scores = (inside - outside) / standard_error
        table = pd.DataFrame({"word": self.words, "inside": inside, "outside": outside, "z": z_scores})
        return table[(table["z"] > 0) & self.is_content_word].nlargest(word_count, "z")


def _sum_columns(matrix: Any) -> Array:
    return np.bincount(matrix.indices, matrix.data, minlength=matrix.shape[1])


def compute_log_scores(scores: Array) -> Array:
    """Return log(1 + `scores`). Scores span five orders of magnitude, so outliers dominate their mean."""
    return np.asarray(np.log1p(np.maximum(scores, 0)))


def get_band_limits(scores: Array) -> tuple[Array, Array]:
    """Return the lowest and highest true score of the band of every value in `scores`.

    rJokes' TSV files store floor(ln(score)), which the reader converts to ceil(exp(...)). The first band,
    read as 1, is 0 to 2.
    """
    logs = np.floor(np.log(np.maximum(scores, 1)))
    return np.where(logs > 0, np.ceil(np.exp(logs)), 0).astype(int), np.floor(np.exp(logs + 1)).astype(int)


def has_score_bands(file_format: str, scores: Array) -> bool:
    """Return whether `scores` are from rJokes' TSV files. Its JSON has that `file_format`, but raw scores."""
    return file_format == "rjokes" and bool((scores == np.maximum(get_band_limits(scores)[0], 1)).all())


def fit_word_scores(
    source: str, texts: Sequence[str], scores: Array, counts: WordCounts | None = None
) -> WordScoreTable:
    """Fit the word scores of both formulas to `texts` and their `scores`.

    `source` names the corpus. `counts` are the word counts of `texts`, if they are already computed.
    """
    counts = counts or WordCounts.from_texts(texts)
    words = counts.words[:SCORE_VOCABULARY_SIZE]
    occurrences = counts.matrix[:, :SCORE_VOCABULARY_SIZE].sign().astype(np.float64)
    mean_scores = occurrences.T @ scores / counts.document_frequencies[:SCORE_VOCABULARY_SIZE]
    is_scored = np.array([not (word in AUDIENCE_WORDS or VOTE_REQUEST_PATTERN.match(word)) for word in words])
    ridge = Ridge(RIDGE_PENALTY).fit(normalize(occurrences[:, is_scored]), compute_log_scores(scores))
    word_scores = {
        "shrunk": dict(zip(words[is_scored], ridge.coef_.round(4).tolist(), strict=True)),
        "study": dict(zip(words, mean_scores.round(2).tolist(), strict=True)),
    }
    table = WordScoreTable(source, len(texts), round(float(ridge.intercept_), 4), word_scores, {})
    sample_indices = np.random.default_rng(0).permutation(len(texts))[:PERCENTILE_SAMPLE_SIZE]
    sample = [texts[index] for index in sample_indices]
    for formula in FORMULAS:
        quantiles = np.quantile(table.predict(sample, formula), np.linspace(0, 1, 1001))
        table.quantiles[formula] = quantiles.round(5).tolist()
    return table


@dataclass
class Clustering:
    """K-means clusters of jokes, in the principal components of their TF-IDF vectors.

    Attributes
    ----------
    labels : ndarray of shape (joke_count,)
        Cluster index of every joke. Cluster 0 is the largest.
    points : ndarray of shape (joke_count, component_count)
        Principal components, scaled to unit length.
    distances : ndarray of shape (joke_count,)
        Distance from every point to the center of its cluster.
    explained_variance : float
        Fraction of the TF-IDF variance that the components retain.
    """

    labels: Array
    points: Array
    distances: Array
    explained_variance: float


def cluster_jokes(counts: WordCounts, cluster_count: int, component_count: int, seed: int) -> Clustering:
    """Cluster the jokes of `counts` by the content words that occur in more than one joke."""
    is_shared = counts.is_content_word & (counts.document_frequencies > 1)
    columns = np.flatnonzero(is_shared)[:CLUSTER_VOCABULARY_SIZE]
    joke_count = counts.matrix.shape[0]
    if min(len(columns), joke_count) <= max(cluster_count, 2):
        raise InputError(
            f"{joke_count} jokes that share {len(columns)} words are too few for {cluster_count} clusters."
        )
    weights = TfidfTransformer(sublinear_tf=True).fit_transform(counts.matrix[:, columns])
    # ARPACK centers the matrix implicitly, so it stays sparse.
    pca = PCA(min(component_count, min(weights.shape) - 1), svd_solver="arpack", random_state=seed)
    components = pca.fit_transform(weights)
    # Without normalization, one cluster takes nearly all jokes, because they lie near the origin.
    points = components / (np.linalg.norm(components, axis=1, keepdims=True) + 1e-12)
    kmeans = KMeans(cluster_count, n_init=5, random_state=seed).fit(points)
    size_ranks = np.argsort(np.argsort(-np.bincount(kmeans.labels_, minlength=cluster_count), kind="stable"))
    distances = np.linalg.norm(points - kmeans.cluster_centers_[kmeans.labels_], axis=1)
    explained_variance = float(pca.explained_variance_ratio_.sum())
    return Clustering(size_ranks[kmeans.labels_], points, distances, explained_variance)


@dataclass
class CorpusAnalysis:
    """The results of `thinc-humor corpus`.

    Attributes
    ----------
    rows : DataFrame
        One row per joke, with its `text`, `score` and number of `words`.
    counts : WordCounts
    clustering : Clustering
    word_scores : WordScoreTable
    """

    rows: pd.DataFrame
    counts: WordCounts
    clustering: Clustering
    word_scores: WordScoreTable

    def compute_metrics(self) -> dict[str, float]:
        """Return the metrics that are logged to MLflow."""
        rows = self.rows
        score_columns = self.get_score_columns().items()
        cluster_fractions = enumerate(np.bincount(self.clustering.labels) / len(rows), start=1)
        return {
            "jokes": len(rows),
            "distinct_words": len(self.counts.words),
            "median_words": rows["words"].median(),
            **{f"median_{name}": self._compute_median(scores) for name, scores in score_columns},
            "length_spearman": float(np.nan_to_num(rows["words"].rank().corr(rows["score"].rank()))),
            "explained_variance": self.clustering.explained_variance,
            **{f"cluster/{number}/share": fraction for number, fraction in cluster_fractions},
        }

    def get_score_columns(self) -> pd.DataFrame:
        """Return every joke's `score`, and for score bands also the band's `score_min` and `score_max`."""
        scores = self.rows[["score"]]
        if not self.word_scores.has_score_bands:
            return scores
        lowest, highest = get_band_limits(scores["score"].to_numpy())
        return scores.assign(score_min=lowest, score_max=highest)

    def format_score(self, score: float) -> str:
        """Format `score` as a number, or as the limits of its band if the corpus has score bands."""
        if not self.word_scores.has_score_bands:
            return f"{score:,.10g}"
        lowest, highest = get_band_limits(np.array(score))
        return f"{lowest:,} to {highest:,}"

    def summarize_lengths(self) -> pd.DataFrame:
        """Return the joke count, median length and mean scores of every non-empty bin of joke lengths."""
        rows = self.rows.assign(log_score=compute_log_scores(self.rows["score"].to_numpy()))
        table = rows.groupby(pd.cut(rows["words"], LENGTH_BIN_EDGES)).agg(
            joke_count=("score", "size"),
            median_length=("words", "median"),
            mean_score=("score", "mean"),
            mean_log_score=("log_score", "mean"),
            standard_error=("log_score", "sem"),
        )
        return table[table["joke_count"] > 0].fillna(0)

    def summarize_cluster(self, label: int, word_count: int, example_count: int) -> dict[str, object]:
        """Return the size, median score, distinctive words and most central jokes of cluster `label`."""
        is_member = self.clustering.labels == label
        rows = self.rows[is_member].assign(distance=self.clustering.distances[is_member])
        examples = rows.nsmallest(100, "distance").drop_duplicates("text")[:example_count]
        return {
            "joke_count": len(rows),
            "median_score": self._compute_median(rows["score"]),
            "words": self.counts.find_distinctive_words(is_member, word_count)["word"].tolist(),
            "examples": examples.to_dict("records"),
        }

    def _compute_median(self, scores: pd.Series[float]) -> float:
        """Return the median of `scores`. The median of score bands is a band, so it is not interpolated."""
        has_bands = self.word_scores.has_score_bands
        return float(scores.quantile(0.5, interpolation="lower" if has_bands else "linear"))
