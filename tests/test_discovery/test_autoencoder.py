"""Candidate features of synthetic states with planted directions."""

import numpy as np
import pytest

from thinc_humor.detector.config import CANDIDATE_COUNT
from thinc_humor.discovery.autoencoder import CandidateFeatures
from thinc_humor.runtime.cache import NullCache


def test_autoencoders_recover_planted_directions():
    generator = np.random.default_rng(0)
    is_present = generator.random((1200, 12)) < 0.08
    states = is_present @ generator.normal(size=(12, 100)) + generator.normal(0, 0.5, (1200, 100))
    candidates = CandidateFeatures.from_states(states, 0, 0, NullCache())
    values = candidates.transform(states)
    assert values.shape == (1200, CANDIDATE_COUNT)
    np.testing.assert_allclose([values.mean(axis=0), values.std(axis=0) - 1], 0, atol=1e-3)
    agreement = (is_present.T[:, None] == (values >= candidates.thresholds).T).mean(axis=-1)
    assert agreement.max(axis=1).min() > 0.98


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.simulation) for seed in (1, 2))])
def test_frequent_cue_in_small_sample_gets_one_feature(seed):
    """Autoencoders of 32 or more features split this cue: their best correlation is 0.7 to 0.8."""
    generator = np.random.default_rng(0)
    has_cue = generator.random(240) < 0.3
    factors = np.column_stack([1.2 * has_cue, generator.random((240, 12)) < 0.15])
    states = factors @ generator.normal(size=(13, 100)) + generator.normal(size=(240, 100))
    states += np.random.default_rng(seed).normal(size=states.shape) * 0.03 * states.std(axis=0)
    values = CandidateFeatures.from_states(states, 0, seed, NullCache()).transform(states)
    assert np.corrcoef(has_cue, values.T)[0, 1:].max() > 0.85


@pytest.mark.parametrize(
    ("text_count", "random_count", "expected_minimum"), [(6, 0, 3), (60, 0, 5), (30, 256, 5), (5000, 256, 10)]
)
def test_every_candidate_fires_on_some_texts(text_count, random_count, expected_minimum):
    """With two kinds of text, some units are dead, and no value is two standard deviations above the mean."""
    generator = np.random.default_rng(0)
    kinds = np.arange(text_count) % 2
    states = generator.normal(size=(2, 20))[kinds] + generator.normal(0, 0.01, (text_count, 20))
    candidates = CandidateFeatures.from_states(states, random_count, 0, NullCache())
    firing_counts = (candidates.transform(states) > candidates.thresholds).sum(axis=0)
    assert firing_counts.min() >= expected_minimum
