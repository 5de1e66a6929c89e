"""Linear maps from a backbone's states to series, and their files: trained heads, and projections."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from thinc_humor.datasets.texts import compute_fingerprint
from thinc_humor.runtime.arrays import Array, Arrays, pack_text, serialize_arrays, unpack_text
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.files import open_atomic_directory
from thinc_humor.runtime.formats import parse_json
from thinc_humor.runtime.hashing import compute_digest

DEFAULT_HEADS_DIRECTORY = Path(__file__).parent / "weights" / "small"
CONTROLS_FILE = "controls.safetensors"
PROJECTIONS_FILE = "directions.safetensors"
PART_OF_SPEECH, LOCAL_SURPRISAL = TOKEN_HEADS = "part_of_speech", "local_surprisal"
"""The heads whose input is a single token's state. The input of a concept head is the pooled state."""
PROJECTION_CHUNK_ROWS = 2000


@dataclass
class Pooling:
    """Causal pooling of token states: the mean of a cumulative and an exponential moving average.

    Attributes
    ----------
    prior_tokens : float
        The cumulative average starts from this many tokens of average prose. Without them, the mean of one
        or two states is noise, and every series has its largest changes in its first words.
    decay : float
        In the moving average, the ratio of a token's weight to the next token's. This average keeps a
        punchline from being diluted by a long setup.
    """

    prior_tokens: float
    decay: float

    def __call__(self, centered: Array) -> Array:
        """Pool `centered`, of shape (..., token_count, width) and 0 for average prose, up to each token."""
        counts = np.arange(1, centered.shape[-2] + 1)[:, None] + self.prior_tokens
        moving_average = (1 - self.decay) * centered.astype(np.float64)
        for token in range(1, centered.shape[-2]):  # SciPy's lfilter would take a second to import.
            moving_average[..., token, :] += self.decay * moving_average[..., token - 1, :]
        pooled: Array = (centered.cumsum(axis=-2) / counts + moving_average) / 2
        return pooled.astype(np.float32)

    def to_dict(self) -> dict[str, float]:
        """Return the stored form, which is also used in cache keys."""
        return {"prior_tokens": self.prior_tokens, "decay": self.decay}

    @classmethod
    def from_dict(cls, stored: dict[str, float]) -> Self:
        """Restore the pooling from `stored`, a result of `to_dict`."""
        return cls(stored["prior_tokens"], stored["decay"])


@dataclass
class Heads:
    """A set of linear heads on the states of one backbone.

    Attributes
    ----------
    model, revision : str
        The backbone: a name on the Hub or a directory, and its revision.
    layers : list of int
        The layers whose concatenated states are the input.
    pooling : Pooling
        How concept heads pool the states up to a token.
    series : dict of str to list of str or None
        For each concept head, the series that each class's probability becomes, or None.
    products : dict of str to list of str
        Series that are the product of other series, and their factors.
    arrays : dict of str to ndarray
        `prior`, the mean state of prose; `HEAD.weight` and `HEAD.bias`, which apply to states minus the
        prior; `HEAD.seen`, the hashes of a user's training texts; `reference.pooled` and `reference.tokens`,
        sample states for placebos; and the tables `sound_alikes`, `ambiguity.words` and `ambiguity.values`.
    controls : dict of str to ndarray
        The `weight` and `bias` of heads that were trained on shuffled labels. Only verdicts use them.
    """

    model: str
    revision: str
    layers: list[int]
    pooling: Pooling
    series: dict[str, list[str | None]]
    products: dict[str, list[str]]
    arrays: Arrays
    controls: Arrays = field(default_factory=dict)

    @property
    def can_predict(self) -> bool:
        """Whether the heads support the series that need the backbone's next-token predictions."""
        return LOCAL_SURPRISAL in self._names

    @cached_property
    def matrix(self) -> Array:
        """All weights, of shape (state_size, output_count). Heads are linear, so pooling can come after."""
        return np.concatenate([self.arrays[f"{head}.weight"] for head in self._names]).T

    def compute_series(self, projected: Array) -> Arrays:
        """Return the series and `LOCAL_SURPRISAL` from `projected`, the centered states times `matrix`."""
        biases = [self.arrays[f"{head}.bias"] for head in self._names]
        ends = np.cumsum([len(bias) for bias in biases])
        pooled = self.pooling(projected)
        logits = {
            head: (projected if head in TOKEN_HEADS else pooled)[..., end - len(bias) : end] + bias
            for head, bias, end in zip(self._names, biases, ends, strict=True)
        }
        values: Arrays = {}
        for head, names in self.series.items():
            probabilities = _softmax(logits[head])
            values |= {name: probabilities[..., index] for index, name in enumerate(names) if name}
        for name, factors in self.products.items():
            values[name] = np.prod([values[factor] for factor in factors], axis=0)
        values["morphosyntactic_ambiguity"] = 1 - _softmax(logits[PART_OF_SPEECH]).max(axis=-1)
        return values | ({LOCAL_SURPRISAL: logits[LOCAL_SURPRISAL][..., 0]} if self.can_predict else {})

    def compute_control_logits(self, projected: Array) -> Array:
        """Return the control heads' logits from `projected`, the centered states times their weights."""
        logits: Array = self.pooling(projected) + self.controls["bias"]
        return logits.astype(np.float16)

    def make_placebo(self, seed: int) -> Self:
        """Return random heads, by `seed`, whose logits keep their mean and spread on the reference states."""
        if "reference.pooled" not in self.arrays:
            raise InputError(
                "A saved detector's heads have no placebo. Set heads to a directory that "
                "`thinc-humor heads` built."
            )
        generator = np.random.default_rng(seed)
        arrays = dict(self.arrays)
        for head in self._names:
            states = arrays["reference.tokens" if head in TOKEN_HEADS else "reference.pooled"].astype(float)
            logits = states @ arrays[f"{head}.weight"].T + arrays[f"{head}.bias"]
            weight = generator.normal(size=arrays[f"{head}.weight"].shape) / states.std(axis=0)
            weight *= (logits.std(axis=0) / (states @ weight.T).std(axis=0))[:, None]
            arrays[f"{head}.weight"] = weight.astype(np.float32)
            arrays[f"{head}.bias"] = (logits - states @ weight.T).mean(axis=0).astype(np.float32)
        return replace(self, arrays=arrays)

    def strip_for_inference(self, keep_concepts: bool) -> Self:
        """Return a copy without controls or reference states. Concept heads stay only if `keep_concepts`."""
        unused = {"reference"} if keep_concepts else {"reference", *self.series}
        arrays = {name: array for name, array in self.arrays.items() if name.partition(".")[0] not in unused}
        if not self.can_predict:
            arrays["sound_alikes"] = arrays["sound_alikes"][:0]
        if keep_concepts:
            return replace(self, arrays=arrays, controls={})
        empty_table = {"ambiguity.words": pack_text(""), "ambiguity.values": np.zeros(1, np.float16)}
        return replace(self, series={}, products={}, arrays=arrays | empty_table, controls={})

    def to_dict(self) -> dict[str, Any]:
        """Return the content of heads.json: everything but the arrays."""
        return {
            "model": self.model,
            "revision": self.revision,
            "layers": self.layers,
            "series": self.series,
            "products": self.products,
            "pooling": self.pooling.to_dict(),
        }

    def save(self, directory: Path, scores: dict[str, Any] | None = None) -> None:
        """Write the heads and any held-out `scores` to `directory`, atomically."""
        with open_atomic_directory(directory) as staging:
            (staging / "heads.json").write_text(json.dumps(self.to_dict(), indent=2) + "\n")
            (staging / "heads.safetensors").write_bytes(serialize_arrays(self.arrays))
            if self.controls:
                (staging / CONTROLS_FILE).write_bytes(serialize_arrays(self.controls))
            if scores:
                (staging / "scores.json").write_text(json.dumps(scores, indent=2) + "\n")

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the heads that `save` wrote to `directory`."""
        controls_path = directory / CONTROLS_FILE
        try:
            stored = parse_json((directory / "heads.json").read_bytes())
            return cls(
                model=stored["model"],
                revision=stored["revision"],
                layers=stored["layers"],
                pooling=Pooling.from_dict(stored["pooling"]),
                series=stored["series"],
                products=stored["products"],
                arrays=safetensors.numpy.load_file(directory / "heads.safetensors"),
                controls=safetensors.numpy.load_file(controls_path) if controls_path.exists() else {},
            )
        except (KeyError, OSError, TypeError, ValueError, safetensors.SafetensorError) as error:
            reason = f"heads.json has no entry {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"No heads in {directory} ({reason}). `thinc-humor heads` builds them."
            ) from error

    @property
    def _names(self) -> list[str]:
        """Names of all heads, in the order of their columns in `matrix`."""
        return [*self.series, *(head for head in TOKEN_HEADS if f"{head}.weight" in self.arrays)]


@dataclass
class Projections:
    """Linear functions of a text's mean state, whose values are discovered features.

    Attributes
    ----------
    names : list of str
        Name of each feature.
    weight : ndarray of shape (state_size, feature_count)
    bias : ndarray of shape (feature_count,)
    seen_hashes : ndarray of shape (text_count,)
        `hash_texts` of the texts whose labels were used to select the features.
    """

    names: list[str]
    weight: Array
    bias: Array
    seen_hashes: Array

    def project(self, states: Array) -> Array:
        """Return the features, of shape (text_count, feature_count), of the texts' mean `states`."""
        return project_states(states, self.weight, self.bias)

    def compute_series(self, token_states: Array, mean_state: Array) -> Arrays:
        """Return, for each feature, the cumulative sum of the contributions of one text's `token_states`.

        The last value is computed from `mean_state`, which is rounded, so that it equals that of training.
        """
        cumulative = (self.project(token_states) / len(token_states)).cumsum(axis=0)
        cumulative[-1] = self.project(mean_state[None])[0]
        return dict(zip(self.names, cumulative.T, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, which is also used in cache keys."""
        return {"names": self.names, "weight": self.weight, "bias": self.bias, "seen": self.seen_hashes}

    def save(self, directory: Path) -> None:
        """Write `PROJECTIONS_FILE` in `directory`."""
        arrays = self.to_dict() | {"names": pack_text(json.dumps(self.names))}
        (directory / PROJECTIONS_FILE).write_bytes(serialize_arrays(arrays))

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read `PROJECTIONS_FILE` from `directory`."""
        arrays = safetensors.numpy.load_file(directory / PROJECTIONS_FILE)
        return cls(json.loads(unpack_text(arrays["names"])), arrays["weight"], arrays["bias"], arrays["seen"])


def project_states(states: Array, weight: Array, bias: Array) -> Array:
    """Return `states @ weight + bias` as float32, summed in float64 so that no row depends on its batch."""
    chunks = np.array_split(states, len(states) // PROJECTION_CHUNK_ROWS + 1)
    return np.concatenate([(chunk.astype(float) @ weight + bias).astype(np.float32) for chunk in chunks])


def hash_texts(texts: Iterable[str]) -> Array:
    """Return an int64 hash of each of `texts`, by which training texts are recognized but not disclosed."""
    return np.array([int(compute_digest(compute_fingerprint(text))[:15], 16) for text in texts], np.int64)


def _softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
