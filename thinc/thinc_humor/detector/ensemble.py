"""The ensemble: the weights that combine the logits of the feature groups into one prediction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.errors import check_choice, check_minimum
from thinc_humor.targets.base import Target

METHODS = ("soft_vote", "stacked", "joint")
L2_PENALTY = 1.0
"""The penalty on the weights of logits. It keeps them finite if a small dev split is separable."""


@dataclass
class EnsembleConfig:
    """The `ensemble` settings.

    Attributes
    ----------
    method : {"soft_vote", "stacked", "joint"}
        `soft_vote` is the paper's weighted mean of probabilities, and `stacked` a weighted sum of logits.
        With `joint`, the theories are boosted as one model, whose logit is then only calibrated.
    restarts : int
        The number of random restarts of the soft vote's search. The search can stall, since average
        precision is piecewise constant.
    """

    method: str
    restarts: int = 8

    def __post_init__(self) -> None:
        check_choice("ensemble.method", self.method, METHODS)
        check_minimum("ensemble.restarts", self.restarts, 0)

    def get_joint_groups(self, theory_names: Collection[str]) -> list[list[str]]:
        """Partition `theory_names` into the sets that are boosted as one model and share a weight."""
        return [list(theory_names)] if self.method == "joint" else [[name] for name in theory_names]


@dataclass
class EnsembleWeights:
    """A fitted ensemble.

    Attributes
    ----------
    weights : dict of float
        The non-negative weight of each feature group.
    bias : float or None
        The ensemble's logit is `bias` plus the weighted logits. None for a soft vote, which has no logit.
    """

    weights: dict[str, float]
    bias: float | None

    @property
    def is_soft_vote(self) -> bool:
        """Whether the ensemble averages predictions, and so has no logit."""
        return self.bias is None

    def predict(self, target: Target, logits: Arrays) -> Arrays:
        """Return the predictions of the ensemble and of each feature group, from the groups' `logits`."""
        predictions = {name: target.apply_link(values) for name, values in logits.items()}
        if self.is_soft_vote:
            votes = [predictions[name] for name in self.weights]
            combined = np.average(votes, axis=0, weights=[*self.weights.values()])
        else:
            combined = target.apply_link(self.combine_logits(logits))
        return {"ensemble": combined} | predictions

    def combine_logits(self, logits: Arrays) -> Array:
        """Return the bias plus the weighted sum of the feature groups' `logits`."""
        assert self.bias is not None
        rows = np.array([logits[name] for name in self.weights])
        return np.asarray(self.bias + np.array([*self.weights.values()]) @ rows)

    def get_term_weight(self, group: str) -> float:
        """Return the factor by which the terms of the feature `group` are reported.

        A soft vote has no logit, so its terms are reported in the group's logit, unweighted.
        """
        return 1.0 if self.is_soft_vote else self.weights[group]

    def transform_logit(self, scale: float, shift: float) -> EnsembleWeights:
        """Return the ensemble whose logit is `scale` times this ensemble's logit, plus `shift`."""
        assert self.bias is not None
        weights = {name: scale * weight for name, weight in self.weights.items()}
        return EnsembleWeights(weights, scale * self.bias + shift)

    def to_dict(self) -> dict[str, Any]:
        """Return the entries of the ensemble in detector.json."""
        return {"weights": self.weights, "bias": self.bias}


def fit_ensemble(
    config: EnsembleConfig,
    target: Target,
    logits: Arrays,
    joint_groups: Sequence[Sequence[str]],
    labels: Array,
    sample_weights: Array,
    seed: int,
) -> EnsembleWeights:
    """Fit the ensemble weights on held-out rows.

    Parameters
    ----------
    config : EnsembleConfig
        The ensemble method.
    target : Target
        The target of a single additive model.
    logits : dict of arrays of shape (n_rows,)
        The logits of each feature group.
    joint_groups : sequence of sequences of str
        A partition of the feature groups. The members of each set share one weight.
    labels, sample_weights : array of shape (n_rows,)
        The soft vote ignores `sample_weights`, as in the paper.
    seed : int
        The seed of the soft vote's restarts.
    """
    rows = np.array([np.sum([logits[name] for name in names], axis=0) for names in joint_groups])
    bias = None
    if config.method == "soft_vote":
        weights = _fit_soft_vote(target, labels, target.apply_link(rows), config.restarts, seed)
    else:
        weights, bias = fit_logit_weights(target, labels, rows, sample_weights)
    shared_weights = zip(joint_groups, weights.tolist(), strict=True)
    return EnsembleWeights({name: weight for names, weight in shared_weights for name in names}, bias)


def fit_logit_weights(
    target: Target, labels: Array, logits: Array, sample_weights: Array
) -> tuple[Array, float]:
    """Return the non-negative weights of the rows of `logits`, and the bias, that minimize `target`'s loss.

    The constraint ensures that a term that raises a theory's logit also raises the ensemble's. scikit-learn's
    logistic regression has no such constraint. `logits` has the shape (n_models, n_rows).
    """
    if not target.is_regression:
        return _minimize_loss(target, labels, logits, sample_weights)
    # In standard units, the optimizer's step size suits both the weights and the bias.
    centers = logits.mean(axis=1)
    scale = labels.std() or 1
    standard_labels = (labels - labels.mean()) / scale
    standard_logits = (logits - centers[:, None]) / scale
    weights, bias = _minimize_loss(target, standard_labels, standard_logits, sample_weights)
    return weights, float(labels.mean() + scale * bias - weights @ centers)


def calibrate_product(logits: Array, labels: Array, sample_weights: Array) -> list[list[float]]:
    """Return a scale and a shift for each row of `logits`, so that their sigmoids' product fits `labels`.

    The sub-models are trained separately. Without calibration, each would lower the product again for the
    same uncertainty about a joke.
    """
    from scipy.optimize import minimize

    counts = sample_weights / sample_weights.mean()
    identity = np.repeat([1.0, 0.0], len(logits))

    def compute_loss(parameters: Array) -> float:
        scales, shifts = parameters.reshape(2, -1, 1)
        surprisal = np.logaddexp(0, -(scales * logits + shifts)).sum(axis=0).clip(min=1e-12)
        losses = np.where(labels, surprisal, -np.log(-np.expm1(-surprisal)))
        return float(counts @ losses + L2_PENALTY / 2 * np.square(parameters - identity).sum())

    bounds = [*[(0, None)] * len(logits), *[(None, None)] * len(logits)]
    optimum: Array = minimize(compute_loss, identity, bounds=bounds).x
    return list(optimum.reshape(2, -1).T.tolist())


def _minimize_loss(
    target: Target, labels: Array, logits: Array, sample_weights: Array
) -> tuple[Array, float]:
    from scipy.optimize import minimize

    counts = sample_weights / sample_weights.mean()

    def compute_loss(parameters: Array) -> tuple[float, Array]:
        bias, weights = parameters[0], parameters[1:]
        losses, slopes = target.compute_loss(labels, bias + weights @ logits)
        gradient = np.append((counts * slopes).sum(), logits @ (counts * slopes) + L2_PENALTY * weights)
        return float(counts @ losses + L2_PENALTY / 2 * weights @ weights), gradient

    bounds = [(None, None), *[(0, None)] * len(logits)]
    optimum = minimize(compute_loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return optimum[1:], float(optimum[0])


def _fit_soft_vote(target: Target, labels: Array, votes: Array, restart_count: int, seed: int) -> Array:
    """Return the non-negative weights, with a mean of 1, of the best weighted mean of the rows of `votes`.

    For a binary target they maximize average precision, as in the paper. Otherwise they minimize the loss.
    """
    from scipy.optimize import minimize

    def compute_loss(parameters: Array) -> float:
        if not parameters.any():
            return np.inf
        weights = np.abs(parameters)
        predictions = weights @ votes / weights.sum()
        if target.has_threshold:
            return -target.metrics["average_precision"](labels, predictions)
        return float(target.compute_loss(labels, predictions)[0].mean())

    def search_from(start: Array) -> Any:
        # SciPy's default simplex is 5% wide, and can lie on a single step of the loss.
        simplex = start + np.vstack([np.zeros(len(start)), np.eye(len(start))])
        options = {"initial_simplex": simplex, "xatol": 0.01}
        return minimize(compute_loss, start, method="Nelder-Mead", options=options)

    uniform = np.ones(len(votes))
    random_starts = np.random.default_rng(seed).dirichlet(uniform, restart_count) * len(votes)
    best = min(map(search_from, [uniform, *random_starts]), key=lambda result: result.fun)
    best_weights: Array = np.abs(best.x)
    return best_weights / float(best_weights.mean())
