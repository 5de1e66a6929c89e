"""Fitting linear heads on the backbone's hidden states, and scoring them on held-out examples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, log_loss, recall_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from torch import Tensor

from thinc_humor.datasets.splits import Splits
from thinc_humor.heads.concepts import DEFAULT_TOLERANCE
from thinc_humor.metrics.scores import AUROC
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.hub import resolve_revision
from thinc_humor.tools.backends.backbone import Backbone, Batch
from thinc_humor.tools.heads import LOCAL_SURPRISAL, PART_OF_SPEECH, Heads, Pooling

STATE_CACHE_VERSION = 3
CONCEPT_PENALTIES = (30, 10, 3, 1, 0.3, 0.1, 0.03)
"""Candidate L2 penalties, relative to the mean loss on standardized states."""
TAGGER_PENALTY = 0.003
REGRESSION_PENALTY = 0.1
MAX_LOGIT_STD = 2
"""Limit on the standard deviation of a head's logits. An easy corpus would saturate its series at 0 or 1."""
LOCAL_CONTEXT_TOKENS = 2
"""Number of preceding tokens on which the local surprisal is conditioned."""
MAX_LOCAL_WINDOWS = 12_000
CONTROL_TEXTS_PER_CLASS = {"train": 150, "dev": 30, "test": 2}
"""A control head only learns the directions in which a corpus varies, for which a few texts suffice."""
MIN_CONTROL_HEADS = 40
"""With fewer concepts, some get several control heads."""


@dataclass
class StateReader:
    """Runs the backbone on texts and caches the results, so that refitting a head needs no forward pass.

    Attributes
    ----------
    model, revision : str
        Name and revision of the backbone.
    layers : list of int
        The layers whose hidden states are concatenated.
    hardware : Hardware
        Device and precision.
    cache : Cache
        Storage for the results.
    predicts : bool
        Whether all layers run, which `read_surprisals` requires.
    """

    model: str
    revision: str
    layers: list[int]
    hardware: Hardware
    cache: Cache
    predicts: bool = False

    @cached_property
    def backbone(self) -> Backbone:
        """The model, loaded on first use."""
        return Backbone(self.model, self.revision, self.layers, self.hardware, self.predicts)

    def read_token_states(self, texts: Sequence[str]) -> list[Arrays]:
        """Return per text the token states as `values`, of shape (tokens, features), and their `spans`."""
        return self._fetch_entries("tokens", texts, lambda batch: batch.states, np.copy)

    def read_pooled_states(self, texts: Sequence[str], pooling: Pooling, prior: Array) -> Array:
        """Return the pooled state at the last token, centered on `prior`, with shape (texts, features)."""

        def pool_states(states: Array) -> Array:
            # The extra column is the tokens' total weight, so `prior` can be subtracted after caching.
            row: Array = pooling(np.column_stack([states, np.ones(len(states))]))[-1].copy()
            return row

        entries = self._fetch_entries(pooling.to_dict(), texts, lambda batch: batch.states, pool_states)
        rows = np.stack([entry["values"] for entry in entries])
        centered_states: Array = rows[:, :-1] - rows[:, -1:] * prior
        return centered_states

    def read_surprisals(self, texts: Sequence[str]) -> list[Arrays]:
        """Return per text the token surprisals as `values`, and their `spans`."""
        return self._fetch_entries(
            "surprisal", texts, lambda batch: self.backbone.predict(batch).surprisal[batch.rows], np.copy
        )

    def _fetch_entries(
        self,
        output_key: object,
        texts: Sequence[str],
        compute_values: Callable[[Batch], Tensor],
        reduce_values: Callable[[Array], Array],
    ) -> list[Arrays]:
        """Cache under `output_key` the `reduce_values` of each text's unpadded row of `compute_values`."""

        def process_batch(batch: Batch) -> dict[int, Arrays]:
            rows = zip(batch.text_indices, batch.spans, compute_values(batch).cpu().numpy(), strict=True)
            return {
                index: {"values": reduce_values(padded[: len(spans)]), "spans": spans}
                for index, spans, padded in rows
            }

        def compute_entries(uncached_texts: list[str]) -> Iterator[dict[int, Arrays]]:
            return self.backbone.process_texts(uncached_texts, None, process_batch)

        revision = resolve_revision(self.model, self.revision)
        hardware = self.hardware.get_identity(can_quantize=True)
        digest = compute_digest(
            "states", STATE_CACHE_VERSION, self.model, revision, self.layers, hardware, output_key
        )
        return self.cache.fetch_many([compute_digest(digest, text) for text in texts], texts, compute_entries)


@dataclass
class FittedHead:
    """A linear map from unstandardized states to logits or values.

    Attributes
    ----------
    weight : ndarray of shape (outputs, features)
        The coefficients.
    bias : ndarray of shape (outputs,)
        The intercepts.
    scores : dict of str to float
        Test metrics, and the example counts `trained_on` and `scored_on`.
    """

    weight: Array
    bias: Array
    scores: dict[str, float]


def fit_concept_head(
    states: Array, examples: pd.DataFrame, tolerance: float = DEFAULT_TOLERANCE
) -> FittedHead:
    """Choose the L2 penalty and the logit scale on dev, refit on train and dev, and score on test.

    Classes are weighted equally, so that a series does not depend on a base rate.

    Parameters
    ----------
    states : ndarray of shape (examples, features)
        The pooled states.
    examples : pandas.DataFrame
        The `label` and `split` of the rows of `states`.
    tolerance : float
        The strongest penalty whose dev AUROC is within `tolerance` of the best is chosen, since a strong
        penalty generalizes better to other domains.
    """
    splits, labels = Splits(examples), examples["label"].to_numpy()
    is_train, is_dev, is_train_dev = splits.is_train, splits.is_dev, splits.is_train_dev
    scaler = StandardScaler().fit(states[is_train_dev])
    scaled_states = scaler.transform(states)
    model = LogisticRegression(class_weight="balanced", max_iter=1000, warm_start=True)
    dev_probabilities = {}
    aurocs = {}
    for penalty in CONCEPT_PENALTIES:
        model.set_params(alpha=penalty * is_train.sum()).fit(scaled_states[is_train], labels[is_train])
        dev_probabilities[penalty] = model.predict_proba(scaled_states[is_dev])
        aurocs[penalty] = _compute_macro_auroc(labels[is_dev], dev_probabilities[penalty])
    penalty = max(penalty for penalty, auroc in aurocs.items() if auroc >= max(aurocs.values()) - tolerance)
    scale = _fit_logit_scale(labels[is_dev], dev_probabilities[penalty])
    model.set_params(alpha=penalty * is_train_dev.sum(), warm_start=False)
    model.fit(scaled_states[is_train_dev], labels[is_train_dev])
    model.coef_, model.intercept_ = scale * model.coef_, scale * model.intercept_
    return _export_classifier(model, scaler, states, splits)


def fit_token_heads(
    treebank: pd.DataFrame, reader: StateReader, seed: int, fits_local_surprisal: bool
) -> tuple[dict[str, FittedHead], Array, Array]:
    """Fit the heads that read one token's state: part of speech and, optionally, local surprisal.

    Returns
    -------
    heads : dict of str to FittedHead
        The heads by name.
    prior : ndarray of shape (features,)
        The mean token state of the train and dev sentences of `treebank`.
    states : ndarray of shape (tokens, features)
        The states of all its tokens, minus `prior`.
    """
    texts = list(treebank["text"])
    entries = reader.read_token_states(texts)
    spans = [entry["spans"] for entry in entries]
    tags = list(map(align_token_tags, texts, treebank["words"], spans, strict=True))
    split_names = treebank["split"].to_numpy().repeat(list(map(len, tags)))
    tokens = pd.DataFrame({"label": np.concatenate(tags), "split": split_names})
    states = np.concatenate([entry["values"] for entry in entries])
    prior = states[Splits(tokens).is_train_dev].mean(axis=0)
    states -= prior
    heads = {PART_OF_SPEECH: _fit_tagger(states, Splits(tokens))}
    if fits_local_surprisal:
        indices, surprisals = _sample_local_surprisals(texts, spans, replace(reader, predicts=True), seed)
        heads[LOCAL_SURPRISAL] = _fit_regressor(states[indices], surprisals, Splits(tokens.iloc[indices]))
    return heads, prior, states


def fit_control_heads(
    heads: Heads, examples: Mapping[str, pd.DataFrame], reader: StateReader, seed: int
) -> Arrays:
    """Fit heads on the concepts' `examples` with shuffled labels, as a null distribution for `heads`.

    Returns
    -------
    dict of str to ndarray
        `weight` and `bias`, with one row per control head. Its logits have a mean of 0 and the standard
        deviation of the real head's.
    """
    generator = np.random.default_rng(seed)
    weights = []
    biases = []
    for name, table in islice(cycle(examples.items()), max(len(examples), MIN_CONTROL_HEADS)):
        limits = table["split"].map(CONTROL_TEXTS_PER_CLASS)
        rows = table[table.groupby(["split", "label"]).cumcount() < limits]
        states = reader.read_pooled_states(list(rows["text"]), heads.pooling, heads.arrays["prior"])
        shuffled_labels = rows.groupby("split")["label"].transform(generator.permutation)
        control = fit_concept_head(states, rows.assign(label=shuffled_labels))
        real_weight = heads.arrays[f"{name}.weight"]
        weight = control.weight[-1] - control.weight[0]
        weight *= (states @ (real_weight[-1] - real_weight[0])).std() / (states @ weight).std()
        weights.append(weight)
        biases.append(-(states @ weight).mean())
    return {"weight": np.array(weights, np.float32), "bias": np.array(biases, np.float32)}


def align_token_tags(text: str, words: Sequence[tuple[str, str]], spans: Array) -> Array:
    """Tag each of the token `spans` of `text` like the last of `words` that starts before its end."""
    word_starts = []
    offset = 0
    for form, _ in words:
        word_starts.append(text.index(form, offset))
        offset = word_starts[-1] + len(form)
    return np.array([tag for _, tag in words])[np.searchsorted(word_starts, spans[:, 1]) - 1]


def _sample_local_surprisals(
    texts: Sequence[str], spans: Sequence[Array], reader: StateReader, seed: int
) -> tuple[Array, Array]:
    """Return the indices of sampled tokens, and their surprisals given only `LOCAL_CONTEXT_TOKENS` tokens."""
    windows = [
        text[text_spans[max(0, index - LOCAL_CONTEXT_TOKENS), 0] : end]
        for text, text_spans in zip(texts, spans, strict=True)
        for index, end in enumerate(text_spans[:, 1])
    ]
    indices = np.random.default_rng(seed).permutation(len(windows))[:MAX_LOCAL_WINDOWS]
    entries = reader.read_surprisals([windows[index] for index in indices])
    return indices, np.array([entry["values"][-1] for entry in entries])


def _fit_logit_scale(labels: Array, probabilities: Array) -> float:
    """Return the inverse temperature with the lowest class-balanced log loss, within `MAX_LOGIT_STD`."""
    logits = np.log(probabilities.astype(np.float64))
    weights = compute_sample_weight("balanced", labels)
    scale: float = minimize_scalar(
        lambda scale: log_loss(labels, softmax(scale * logits, axis=1), sample_weight=weights),
        bounds=(0, MAX_LOGIT_STD / (logits[:, -1] - logits[:, 0]).std()),
    ).x
    return scale


def _fit_tagger(states: Array, splits: Splits) -> FittedHead:
    train_states = states[splits.is_train_dev]
    scaler = StandardScaler().fit(train_states)
    model = LogisticRegression(alpha=TAGGER_PENALTY * splits.is_train_dev.sum(), max_iter=1000, tol=1e-3)
    model.fit(scaler.transform(train_states), splits.train_dev["label"].to_numpy())
    return _export_classifier(model, scaler, states, splits)


def _fit_regressor(states: Array, values: Array, splits: Splits) -> FittedHead:
    train_states = states[splits.is_train_dev]
    scaler = StandardScaler().fit(train_states)
    model = Ridge(alpha=REGRESSION_PENALTY * splits.is_train_dev.sum())
    model.fit(scaler.transform(train_states), values[splits.is_train_dev])
    predictions = model.predict(scaler.transform(states[splits.is_test]))
    correlation = np.corrcoef(predictions, values[splits.is_test])[0, 1]
    return _export_linear_model(model, scaler, splits, {"correlation": correlation})


def _export_classifier(
    model: LogisticRegression, scaler: StandardScaler, states: Array, splits: Splits
) -> FittedHead:
    """Score `model` on the test split, and return it with one row of weights per class."""
    test_states = scaler.transform(states[splits.is_test])
    labels = splits.test["label"].to_numpy()
    predictions, probabilities = model.predict(test_states), model.predict_proba(test_states)
    scores = {
        "macro_recall": recall_score(labels, predictions, average="macro"),
        "macro_f1": f1_score(labels, predictions, average="macro"),
        "auroc": _compute_macro_auroc(np.searchsorted(model.classes_, labels), probabilities),
    }
    head = _export_linear_model(model, scaler, splits, scores)
    if len(head.bias) == 1:  # scikit-learn omits the first of two classes, whose logit is 0.
        head.weight, head.bias = np.insert(head.weight, 0, 0, axis=0), np.insert(head.bias, 0, 0)
    return head


def _export_linear_model(
    model: LogisticRegression | Ridge, scaler: StandardScaler, splits: Splits, scores: dict[str, float]
) -> FittedHead:
    """Fold `scaler` into the coefficients of `model`."""
    weight = np.atleast_2d(model.coef_) / scaler.scale_
    bias = model.intercept_ - weight @ scaler.mean_
    counts: dict[str, float] = {"trained_on": len(splits.train_dev), "scored_on": len(splits.test)}
    rounded_scores = {name: round(float(value), 3) for name, value in scores.items()}
    return FittedHead(weight.astype(np.float32), bias.astype(np.float32), counts | rounded_scores)


def _compute_macro_auroc(class_indices: Array, probabilities: Array) -> float:
    aurocs = [AUROC(class_indices == index, probabilities[:, index]) for index in np.unique(class_indices)]
    return float(np.mean(aurocs))
