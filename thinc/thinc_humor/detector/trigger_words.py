"""The trigger word of a joke (`turn` in outputs), located by a conditional logit model over its words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from thinc_humor.datasets.texts import STOP_WORDS
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.tools.series import WORD_PATTERN, Alternative, SeriesBatch, TextSeries, Words

if TYPE_CHECKING:
    import pandas as pd

VERSION = 1
"""Part of the cache key of fitted weights. Increment it when the word features or the fit change."""
DEFAULT_WEIGHTS = {
    "content": 2.2, "content_after": -1.5, "words_after": -0.4, "letters": 0.8, "repeated": -1.3,
    "double_meaning.level": 1.4, "double_sound.level": 3.0, "odd_word.step": 0.7,
}  # fmt: skip
"""The weights if there are fewer than `MIN_EXAMPLES`. They were fitted on pun_location's train split."""
MIN_EXAMPLES = 200
MAX_EXAMPLES = 5000
L2_PENALTY = 30.0
MIN_WORD_PROBABILITY = 1 / 3
"""A word is reported only if it is the trigger word with at least this probability."""
MIN_CLOSENESS = 0.3
"""A text has no trigger word if its probability of a joke is below this fraction of the threshold."""


@dataclass
class WordSpan:
    """A `word`, with the character offsets of its `start` and `end` in the text."""

    word: str
    start: int
    end: int


@dataclass
class TriggerWord(WordSpan):
    """The word at which a joke turns, with its `alternative` sense or sound if a tool has found one."""

    alternative: Alternative | None


@dataclass
class TriggerWordModel:
    """A softmax over a text's words, whose scores are linear in the word features with these `weights`."""

    weights: dict[str, float] = field(default_factory=DEFAULT_WEIGHTS.copy)

    def compute_probabilities(self, text_series: TextSeries) -> Array:
        """Return each word's probability of being the trigger word.

        A feature of a series that `text_series` lacks adds nothing.
        """
        features = compute_word_features(text_series)
        terms = (weight * features[name] for name, weight in self.weights.items() if name in features)
        scores = sum(terms, np.zeros(len(text_series.words)))
        odds = np.exp(scores - scores.max())
        return np.asarray(odds / odds.sum())

    def find_trigger_word(self, text_series: TextSeries, closeness: float) -> TriggerWord | None:
        """Return the trigger word of a text, or None if no word is probable enough.

        `closeness` is the text's probability of being a joke, as a fraction of the decision threshold.
        """
        words = text_series.words
        if len(words) < 2 or closeness < MIN_CLOSENESS:
            return None
        probabilities = self.compute_probabilities(text_series)
        index = int(probabilities.argmax())
        if probabilities[index] < MIN_WORD_PROBABILITY:
            return None
        span = get_word_span(words, index)
        alternative = text_series.alternatives.get(int(words.last_tokens[index]))
        return TriggerWord(span.word, span.start, span.end, alternative)


def train_trigger_model(rows: pd.DataFrame, series: SeriesBatch, cache: Cache) -> TriggerWordModel:
    """Fit the model on the jokes among `rows` with a labeled trigger word. `rows` indexes into `series`."""
    offsets = get_trigger_offsets(rows)
    if len(offsets) < MIN_EXAMPLES:
        return TriggerWordModel()
    examples = list(islice(offsets.items(), MAX_EXAMPLES))

    def fit_examples() -> Arrays:
        texts = ((series[row_index], offset) for row_index, offset in examples)
        return _fit_conditional_logit(
            [
                (compute_word_features(text), get_word_index(text.words, at))
                for text, at in texts
                if text.words
            ]
        )

    weights = cache.fetch(compute_digest("turning", VERSION, series.digest, examples), fit_examples)
    return TriggerWordModel({name: weight.item() for name, weight in sorted(weights.items())})


def get_word_span(words: Words, index: int) -> WordSpan:
    """Return the word at `index` in `words`, with its character offsets."""
    start = int(words.starts[index])
    return WordSpan(words.texts[index], start, start + len(words.texts[index]))


def get_word_index(words: Words, offset: float) -> int:
    """Return the index of the last of `words` that starts at or before the character `offset`."""
    return max(int(np.searchsorted(words.starts, offset, side="right")) - 1, 0)


def compute_word_features(text_series: TextSeries) -> Arrays:
    """Return features of each word: its position and type, and each series' level and steps to and from it.

    The feature names are keys in saved detectors.
    """
    words = text_series.words
    forms = words.normalized
    is_content = np.array([form not in STOP_WORDS for form in forms], dtype=float)
    content_after = is_content[::-1].cumsum()[::-1] - is_content
    words_after = np.arange(len(words))[::-1]
    first_indices = {form: index for index, form in reversed(list(enumerate(forms)))}
    features = {
        "content": is_content,
        "content_after": np.log1p(content_after),
        "last_content": is_content * (content_after == 0),
        "words_after": np.log1p(words_after),
        "last": 1.0 * (words_after == 0),
        "place": np.linspace(0, 1, len(words)),
        "letters": np.log(list(map(len, forms)) + np.ones(len(words))),
        "tokens": np.log1p(words.last_tokens - words.first_tokens),
        "repeated": np.array([first_indices[form] < index for index, form in enumerate(forms)], dtype=float),
    }
    levels = np.array([values[words.last_tokens] for values in text_series.series.values()], dtype=float)
    steps = np.diff(levels, prepend=levels[:, :1])
    steps /= np.sqrt(np.square(steps).mean(axis=1, keepdims=True)) + 1e-9
    next_steps = np.pad(steps[:, 1:], [(0, 0), (0, 1)])
    for suffix, matrix in {"level": np.arcsinh(levels), "step": steps, "next_step": next_steps}.items():
        features |= {f"{name}.{suffix}": row for name, row in zip(text_series.series, matrix, strict=True)}
    return features


def get_trigger_offsets(table: pd.DataFrame) -> dict[Any, Any]:
    """Map the row index of each joke in `table` whose trigger word is labeled to that word's offset.

    The label is the column `turn`, or else the only word in which the joke differs from its minimal pair.
    """
    rows = table.reindex(columns=["text", "label", "pair", "turn"])
    jokes = rows[rows["label"] == 1]
    negatives = dict(rows.loc[rows["label"] == 0, ["pair", "text"]].dropna().to_numpy())
    changed_offsets = {
        row_index: offset
        for row_index, text, pair in jokes[["text", "pair"]].itertuples()
        if pair in negatives and (offset := find_changed_word(text, negatives[pair])) is not None
    }
    return changed_offsets | jokes["turn"].dropna().to_dict()


def find_changed_word(text: str, other_text: str) -> int | None:
    """Return the character offset of the only word of `text` that differs in `other_text`, or else None."""
    words = list(WORD_PATTERN.finditer(text))
    other_words = list(WORD_PATTERN.finditer(other_text))
    if len(words) != len(other_words):
        return None
    offsets = [a.start() for a, b in zip(words, other_words, strict=True) if a[0].lower() != b[0].lower()]
    return offsets[0] if len(offsets) == 1 else None


def _fit_conditional_logit(examples: list[tuple[Mapping[str, Array], int]]) -> Arrays:
    """Return the weight of each word feature. An example has a text's features and its trigger's index."""
    from scipy.optimize import minimize

    names = list(examples[0][0])
    matrix = np.vstack([np.column_stack([features[name] for name in names]) for features, _ in examples])
    lengths = [len(features[names[0]]) for features, _ in examples]
    starts = np.cumsum([0, *lengths[:-1]])
    scales = matrix.std(axis=0) + 1e-9
    matrix /= scales
    trigger_sums = matrix[starts + [index for _, index in examples]].sum(axis=0)

    def compute_loss(weights: Array) -> tuple[float, Array]:
        scores = matrix @ weights
        totals = np.logaddexp.reduceat(scores, starts)
        gradient = np.exp(scores - totals.repeat(lengths)) @ matrix - trigger_sums + L2_PENALTY * weights
        return totals.sum() - trigger_sums @ weights + L2_PENALTY / 2 * weights @ weights, gradient

    optimum = minimize(compute_loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return dict(zip(names, (optimum / scales)[:, None], strict=True))
