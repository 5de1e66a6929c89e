"""Names of discovered features: the phrases that characterize their firing texts, and a held-out check."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact
from sklearn.feature_extraction.text import CountVectorizer

from thinc_humor.metrics.significance import SIGNIFICANCE_LEVEL
from thinc_humor.runtime.arrays import Array

TOKEN_PATTERN = re.compile(r"\w+(?:'\w+)*|\S")
"""A word, or any other character but whitespace."""
STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
MAX_PHRASE_TOKENS = 4
MIN_PHRASE_TEXTS = 3
PRIOR_COUNT = 20
"""Added to the variance of a phrase's count, which shrinks the scores of rare phrases."""
MAX_PHRASES = 8
MAX_NAME_PHRASES = 3
MIN_NAME_SCORE_RATIO = 0.4
"""A phrase is part of a name only if its score is at least this fraction of the best phrase's."""
LONGER_PHRASE_SCORE_RATIO = 0.9
"""A phrase replaces one that it contains if its score is at least this fraction of that one's."""
MIN_FIRING_CLUSTERS = 5
"""A name is unchecked if the feature fires in fewer clusters of dev."""


class PhraseIndex:
    """A sparse matrix of which phrases occur in which of `texts`."""

    def __init__(self, texts: Sequence[str]) -> None:
        vectorizer = CountVectorizer(analyzer=extract_phrases, dtype=np.float32)
        counts = vectorizer.fit_transform(texts).tocsc()
        text_counts = np.diff(counts.indptr)
        frequent = np.flatnonzero(text_counts >= min(MIN_PHRASE_TEXTS, text_counts.max()))
        self._counts = counts[:, frequent]
        self._phrases: list[str] = vectorizer.get_feature_names_out()[frequent].tolist()

    def find_characteristic_phrases(self, is_firing: Array) -> tuple[list[str], list[str]]:
        """Select phrases greedily, each the best predictor of `is_firing` in the texts without earlier ones.

        Returns
        -------
        name_phrases : list of str
            The first few, high-scoring phrases, which name the feature.
        phrases : list of str
            All selected phrases.
        """
        is_uncovered = np.ones(len(is_firing), np.float32)
        selected: dict[str, float] = {}
        while len(selected) < MAX_PHRASES and (is_firing * is_uncovered).any():
            totals = is_uncovered @ self._counts
            expected = totals * np.average(is_firing, weights=is_uncovered)
            excess = (is_firing * is_uncovered) @ self._counts - expected
            scores = excess / np.sqrt(totals * (1 - totals / is_uncovered.sum()) + PRIOR_COUNT)
            if (best_score := float(scores.max())) <= 0:
                break
            best_phrase = self._phrases[scores.argmax()]
            near_best = np.flatnonzero(scores >= LONGER_PHRASE_SCORE_RATIO * best_score)
            extensions = [index for index in near_best if best_phrase in self._phrases[index]]
            longest = max(extensions, key=lambda index: len(self._phrases[index]))
            selected[self._phrases[longest]] = best_score
            is_uncovered[self._counts[:, [longest]].indices] = 0
        min_score = MIN_NAME_SCORE_RATIO * max(selected.values(), default=0)
        name_phrases = [phrase for phrase, score in selected.items() if score >= min_score]
        return name_phrases[:MAX_NAME_PHRASES], list(selected)


class NameFit(StrEnum):
    """The outcome of a `NameCheck`. The values are those of `name_check` in discovered.csv."""

    FITS = "fits"
    PARTIAL = "fits in part"
    MISFIT = "does not fit"
    UNCHECKED = "unchecked"


@dataclass
class NameCheck:
    """How well a feature's name predicts its firing on dev, which was not used for naming.

    Attributes
    ----------
    firing_count, cluster_count : int
        Number of distinct texts on which the feature fires, and of the clusters that contain them.
    firing_match_rate, other_match_rate : float
        Fraction of the firing texts, and of the other texts, that contain a phrase of the name.
    p : float
        One-sided p value of Fisher's exact test that the first rate is the higher.
    """

    firing_count: int
    cluster_count: int
    firing_match_rate: float
    other_match_rate: float
    p: float

    @property
    def outcome(self) -> NameFit:
        """Whether the name separates the firing texts from the others, and covers half of them."""
        if self.cluster_count < MIN_FIRING_CLUSTERS:
            return NameFit.UNCHECKED
        if self.p >= SIGNIFICANCE_LEVEL or self.firing_match_rate < 2 * self.other_match_rate:
            return NameFit.MISFIT
        return NameFit.FITS if self.firing_match_rate >= 0.5 else NameFit.PARTIAL


def check_name(
    name_phrases: list[str], text_phrases: list[set[str]], is_firing: Array, cluster_ids: pd.Series[int]
) -> NameCheck:
    """Compare how often the `text_phrases` of firing and of other texts include one of `name_phrases`.

    In Fisher's test, a cluster's firing texts together count as one text, and so do its other texts.
    """
    is_match = pd.Series([not phrases.isdisjoint(name_phrases) for phrases in text_phrases], cluster_ids)
    match_rates, counts = [], []
    for matches in (is_match[is_firing], is_match[~is_firing]):
        match_rates.append(float(matches.sum() / max(len(matches), 1)))
        cluster_rates = matches.groupby(level=0).mean()
        match_count = round(cluster_rates.sum())
        counts.append([match_count, len(cluster_rates) - match_count])
    p = float(fisher_exact(counts, alternative="greater").pvalue)
    return NameCheck(int(is_firing.sum()), sum(counts[0]), match_rates[0], match_rates[1], p)


def extract_phrases(text: str) -> set[str]:
    """Return all n-grams of `text` up to `MAX_PHRASE_TOKENS`, in lower case and with straight quotes."""
    normalized = " ".join(text.lower().translate(STRAIGHT_QUOTES).split())
    spans = [token.span() for token in TOKEN_PATTERN.finditer(normalized)]
    return {
        normalized[start:end]
        for index, (start, _) in enumerate(spans)
        for _, end in spans[index : index + MAX_PHRASE_TOKENS]
    }


def quote_phrases(phrases: Iterable[str]) -> str:
    """Join `phrases` into a feature's name, as stored in its proxy and in discovered.csv."""
    return " or ".join(f"\u201c{phrase}\u201d" for phrase in phrases)
