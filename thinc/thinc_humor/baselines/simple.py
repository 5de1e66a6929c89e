"""Baselines that train in seconds: constant predictions, linear models of the text, and a linear probe."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, override

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from thinc_humor.baselines.baseline import Baseline
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.targets.base import Target, find_partners, subtract_partners
from thinc_humor.targets.classification import BinaryTarget, MulticlassTarget
from thinc_humor.targets.pairwise import PairwiseTarget
from thinc_humor.targets.regression import RegressionTarget

CACHE_VERSION = 2
CACHE_KEY_PREFIX = compute_digest(CACHE_VERSION, version("scikit-learn"))
PUNCTUATION_GROUPS = (".", ",", "?", "!", ":", ";", "-\u2013\u2014", '"“”', "'\u2018\u2019", "()", "*", "…")


class AlwaysJoke(Baseline):
    """Labels every text a joke."""

    key = "AlwaysJoke"
    threshold = 0.0

    @override
    def fit_predict(self, train_rows: pd.DataFrame, rows: pd.DataFrame, seed: int, cache: Cache) -> Array:
        return np.ones(len(rows))


class Majority(Baseline):
    """Predicts the weighted class frequencies of the training rows."""

    key = "Majority"
    targets = (BinaryTarget, MulticlassTarget)
    threshold = 0.5

    @override
    def fit_predict(self, train_rows: pd.DataFrame, rows: pd.DataFrame, seed: int, cache: Cache) -> Array:
        labels = train_rows["label"].to_numpy()
        indicators = np.eye(len(self.target.class_names))[labels] if self.target.is_multiclass else labels
        frequencies = np.average(indicators, axis=0, weights=train_rows["weight"])
        return np.full((len(rows), *frequencies.shape), frequencies)


class Mean(Baseline):
    """Predicts the weighted mean rating of the training rows."""

    key = "Mean"
    targets = (RegressionTarget,)
    threshold = 0.0

    @override
    def fit_predict(self, train_rows: pd.DataFrame, rows: pd.DataFrame, seed: int, cache: Cache) -> Array:
        return np.full(len(rows), np.average(train_rows["label"], weights=train_rows["weight"]))


class TextPipeline(Baseline):
    """A baseline that fits a scikit-learn pipeline on the texts."""

    @abstractmethod
    def build_pipeline(self) -> Pipeline:
        """Return an unfitted pipeline whose first step converts raw texts to a feature matrix."""

    @override
    def fit_predict(self, train_rows: pd.DataFrame, rows: pd.DataFrame, seed: int, cache: Cache) -> Array:
        train_texts, texts = list(train_rows["text"]), list(rows["text"])
        labels, weights = train_rows["label"].to_numpy(), train_rows["weight"].to_numpy()

        def compute_predictions() -> Arrays:
            pipeline = self.build_pipeline()
            features = subtract_partners(self.target, pipeline[0].fit_transform(train_texts), train_rows)
            pipeline[1:].fit(features, labels, **{f"{pipeline.steps[-1][0]}__sample_weight": weights})
            return {"answers": _predict_with_estimator(self.target, pipeline, texts)}

        partners = find_partners(self.target, train_rows)
        key = compute_digest(
            CACHE_KEY_PREFIX, self.compute_digest(), train_texts, labels, weights, partners, texts
        )
        return cache.fetch(key, compute_predictions)["answers"]


class NaiveBayes(TextPipeline):
    """Multinomial naive Bayes on word counts."""

    key = "NaiveBayes"
    targets = (BinaryTarget, MulticlassTarget)

    @override
    def build_pipeline(self) -> Pipeline:
        return make_pipeline(CountVectorizer(), MultinomialNB())


class Tfidf(TextPipeline):
    """A linear model of TF-IDF features, for the targets that naive Bayes cannot learn."""

    key = "Tfidf"
    targets = (RegressionTarget, PairwiseTarget)

    @override
    def build_pipeline(self) -> Pipeline:
        return make_pipeline(TfidfVectorizer(), _build_linear_model(self.target, penalty=0.3))


class Surface(TextPipeline):
    """A linear model of a text's length and punctuation counts."""

    key = "Surface"
    targets = (Target,)

    @override
    def build_pipeline(self) -> Pipeline:
        counter = FunctionTransformer(_compute_surface_features)
        return make_pipeline(counter, StandardScaler(), _build_linear_model(self.target, penalty=1))


class Length(TextPipeline):
    """Predicts that the longer text wins, or the shorter one, whichever the training pairs show."""

    key = "Length"
    targets = (PairwiseTarget,)

    @override
    def build_pipeline(self) -> Pipeline:
        counter = FunctionTransformer(lambda texts: _compute_surface_features(texts)[:, :1])
        return make_pipeline(counter, StandardScaler(), _build_linear_model(self.target, penalty=1))


@dataclass
class Probe(Baseline):
    """A linear model of the hidden states from which the series are derived.

    Its lead over the detector measures the information that the theories do not use.

    Attributes
    ----------
    penalty : float
        The L2 penalty on the summed loss. The default was chosen on SemEval's dev split.
    """

    penalty: float = 1 / 0.003

    key = "Probe"
    targets = (Target,)
    input_column = "state"

    @override
    def fit_predict(self, train_rows: pd.DataFrame, rows: pd.DataFrame, seed: int, cache: Cache) -> Array:
        target = self.target
        train_states, states = np.array(list(train_rows["state"])), np.array(list(rows["state"]))
        labels, weights = train_rows["label"].to_numpy(), train_rows["weight"].to_numpy()

        def compute_predictions() -> Arrays:
            scaler = StandardScaler()
            inputs = scaler.fit_transform(
                subtract_partners(target, train_states.astype(np.float32), train_rows)
            )
            model = _build_linear_model(target, self.penalty).fit(inputs, labels, weights)
            predictions = _predict_with_estimator(target, model, scaler.transform(states.astype(np.float32)))
            return {"answers": predictions.astype(np.float64)}

        partners = find_partners(target, train_rows)
        key = compute_digest(
            CACHE_KEY_PREFIX, self.compute_digest(), train_states, labels, partners, weights, states
        )
        return cache.fetch(key, compute_predictions)["answers"]


def _build_linear_model(target: Target, penalty: float) -> Any:
    """Return scikit-learn's linear model for `target`. `penalty` is the L2 penalty for the logistic loss."""
    if target.is_regression:
        # The logistic loss has at most a quarter of the squared error's curvature, and far less once fitted.
        return Ridge(alpha=10 * penalty)
    return LogisticRegression(alpha=penalty, max_iter=1000)


def _predict_with_estimator(target: Target, estimator: Any, inputs: Any) -> Array:
    """Return the ratings, scores or probabilities, by `target`, of a fitted `estimator` for `inputs`."""
    if target.is_regression:
        return np.asarray(estimator.predict(inputs))
    if target.is_pairwise:
        return np.asarray(estimator.decision_function(inputs))
    probabilities: Array = estimator.predict_proba(inputs)
    return probabilities if target.is_multiclass else probabilities[:, 1]


def _compute_surface_features(texts: Sequence[str]) -> Array:
    """Return the log counts of characters, words and each of `PUNCTUATION_GROUPS` in `texts`."""
    counts = [
        [len(text), len(text.split()), *(sum(map(text.count, group)) for group in PUNCTUATION_GROUPS)]
        for text in texts
    ]
    return np.asarray(np.log1p(counts))
