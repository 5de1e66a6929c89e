"""Candidate features of the texts' mean states, from sparse autoencoders. No label is used."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.tools.heads import project_states

CACHE_VERSION = 3


class Architecture(NamedTuple):
    """The size of one autoencoder.

    Attributes
    ----------
    feature_count : int
        Number of hidden units.
    active_count : int
        Mean number of units that fire for a text.
    component_count : int
        Number of principal components in the input.
    whitening : float
        Each component is divided by its singular value to this power.
    """

    feature_count: int
    active_count: int
    component_count: int
    whitening: float = 0.0


ARCHITECTURES = (Architecture(32, 4, 32), Architecture(64, 4, 64), Architecture(160, 4, 256, 0.5))
"""The first two find broad kinds of text, which explain most. The third finds rare topics and phrases."""
SMALL_SAMPLE_SIZE = 2000
SMALL_SAMPLE_ARCHITECTURES = (
    Architecture(8, 2, 32),
    Architecture(16, 2, 32),
    Architecture(16, 4, 32),
    *ARCHITECTURES[:2],
    Architecture(120, 4, 256, 0.5),
)
"""Used for fewer than `SMALL_SAMPLE_SIZE` texts, with the same total number of features.

There, 32 features overfit: they split a frequent cue along sampling noise, differently for each seed and
rounding error. The smaller autoencoders have no spare feature to split it with.
"""
MIN_FIRING_TEXTS = 5
MIN_FIRING_FRACTION = 0.002
MIN_STEPS = 300
MAX_STEPS = 1500
BATCH_SIZE = 256
LEARNING_RATE = 3e-3
RANDOM_DIRECTION_THRESHOLD = 2.0
"""The firing threshold of a random direction, in standard deviations."""


@dataclass
class CandidateFeatures:
    """Affine functions of a state, each standardized over the states that it was fitted on.

    Attributes
    ----------
    weight : ndarray of shape (state_size, candidate_count)
    bias : ndarray of shape (candidate_count,)
    thresholds : ndarray of shape (candidate_count,)
        The value from which each feature fires.
    """

    weight: Array
    bias: Array
    thresholds: Array

    @classmethod
    def from_states(cls, states: Array, random_count: int, seed: int, cache: Cache) -> Self:
        """Train the autoencoders on `states`, or if `random_count` is positive, draw random directions."""

        def compute_entry() -> Arrays:
            generator = np.random.default_rng(seed)
            standardized = states.astype(np.float32)
            mean, scale = standardized.mean(axis=0), standardized.std(axis=0).clip(min=1e-3)
            standardized -= mean
            standardized /= scale
            if random_count:
                weight, thresholds = generator.normal(size=(len(mean), random_count)), None
            else:
                weight, thresholds = _train_autoencoders(standardized, generator)
            output_scale = (standardized @ weight.astype(np.float32)).std(axis=0).clip(min=1e-6)
            weight = (weight / output_scale / scale[:, None]).astype(np.float32)
            bias = -(mean.astype(float) @ weight)
            scaled_thresholds = (
                RANDOM_DIRECTION_THRESHOLD if thresholds is None else thresholds / output_scale
            )
            max_thresholds = _compute_max_thresholds(project_states(states, weight, bias))
            return {
                "weight": weight,
                "bias": bias,
                "fires_from": np.minimum(scaled_thresholds, max_thresholds),
            }

        entry = cache.fetch(
            compute_digest("candidates", CACHE_VERSION, states, random_count, seed), compute_entry
        )
        return cls(entry["weight"], entry["bias"], entry["fires_from"])

    def transform(self, states: Array) -> Array:
        """Return the value of every candidate for each row of `states`."""
        return project_states(states, self.weight, self.bias)


def _compute_max_thresholds(values: Array) -> Array:
    """Return for each column of `values` the highest threshold at which enough texts fire.

    A dead autoencoder unit never reaches its learned threshold, but its graded value can still predict the
    label. The threshold lies between two texts' values, so that rounding changes neither's side.
    """
    text_count = len(values)
    firing_count = min(max(MIN_FIRING_TEXTS, int(MIN_FIRING_FRACTION * text_count)), (text_count + 1) // 2)
    return np.asarray(np.sort(values, axis=0)[-firing_count - 1 :][:2].mean(axis=0, dtype=float))


def _train_autoencoders(states: Array, generator: np.random.Generator) -> tuple[Array, Array]:
    """Return the weights of all features on the standardized `states`, and their firing thresholds."""
    from sklearn.utils.extmath import randomized_svd

    architectures = SMALL_SAMPLE_ARCHITECTURES if len(states) < SMALL_SAMPLE_SIZE else ARCHITECTURES
    rank = max(architecture.component_count for architecture in architectures)
    svd_seed = int(generator.integers(2**31))
    _, singular_values, axes = randomized_svd(states, rank, n_iter=2, random_state=svd_seed)
    # With few texts, the matrix has a lower rank and its last singular values are 0.
    singular_values = singular_values.clip(min=1e-3 * singular_values[0] + 1e-9)
    weights, thresholds = [], []
    for feature_count, active_count, component_count, whitening in architectures:
        basis = axes[:component_count].T / singular_values[:component_count] ** whitening
        inputs = states @ basis
        rms_norm = np.sqrt(np.square(inputs).sum(axis=1).mean()) + 1e-9
        inputs = (inputs / rms_norm).astype(np.float32)
        with threadpool_limits(1, "blas"):  # Threads slow down matrix products of this size.
            weight, threshold = _train_autoencoder(inputs, feature_count, active_count, generator)
        weights.append(basis @ weight / rms_norm)
        thresholds.append(threshold)
    return np.hstack(weights), np.concatenate(thresholds)


def _train_autoencoder(
    inputs: Array, feature_count: int, active_count: int, generator: np.random.Generator
) -> tuple[Array, Array]:
    """Train a BatchTopK autoencoder (Bussmann, Leask and Nanda, 2024), and return its encoder and thresholds.

    The gradients and Adam are written in NumPy, since a run with cached series does not import torch. For
    8,000 texts, the three autoencoders take 6 CPU seconds here and 10 with `torch.optim.Adam`, which also
    takes 4 to import, and a run trains them for four seeds.
    """
    decoder = inputs[generator.choice(len(inputs), feature_count, replace=len(inputs) < feature_count)]
    decoder /= np.linalg.norm(decoder, axis=1, keepdims=True) + 1e-9
    encoder = 0.3 * decoder.T
    encoder_bias, decoder_bias = np.zeros(feature_count, np.float32), np.zeros_like(inputs[0])
    parameters: list[Array] = [encoder, encoder_bias, decoder, decoder_bias]
    moments = [np.zeros((2, *parameter.shape), np.float32) for parameter in parameters]
    step_count = int(np.clip(len(inputs) // 4, MIN_STEPS, MAX_STEPS))
    top_count = active_count * BATCH_SIZE
    mean_cutoff = 0.0
    for step in range(1, step_count + 1):
        batch = inputs[generator.integers(len(inputs), size=BATCH_SIZE)]
        preactivations = batch @ encoder + encoder_bias
        cutoff = max(float(np.partition(preactivations.ravel(), -top_count)[-top_count]), 0)
        mean_cutoff += 0.05 * (cutoff - mean_cutoff)
        is_active = preactivations >= cutoff
        codes = preactivations * is_active
        errors = (codes @ decoder + decoder_bias - batch) / BATCH_SIZE
        code_gradients = errors @ decoder.T * is_active
        gradients = [
            batch.T @ code_gradients,
            code_gradients.sum(axis=0),
            codes.T @ errors,
            errors.sum(axis=0),
        ]
        rate = LEARNING_RATE * min(1, 4 * (1 - step / step_count))
        for parameter, gradient, (mean, mean_square) in zip(parameters, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            mean_square += 0.01 * (gradient**2 - mean_square)
            parameter -= rate * mean / (np.sqrt(mean_square / (1 - 0.99**step)) + 1e-9)
        decoder /= np.linalg.norm(decoder, axis=1, keepdims=True) + 1e-9
    return encoder, mean_cutoff - encoder_bias
