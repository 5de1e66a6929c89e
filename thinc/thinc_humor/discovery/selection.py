"""Selection of the candidates that predict the theories' errors on train, as one more feature group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from joblib import cpu_count
from scipy.stats import norm

from thinc_humor.datasets.clusters import compute_cluster_ids
from thinc_humor.datasets.splits import Splits, assign_folds
from thinc_humor.datasets.texts import get_texts_with_context
from thinc_humor.detector.config import DISCOVERED_GROUP
from thinc_humor.detector.ebm import EBM, fit_ebms
from thinc_humor.detector.training import TrainingSets
from thinc_humor.discovery.autoencoder import CandidateFeatures
from thinc_humor.discovery.naming import PhraseIndex, quote_phrases
from thinc_humor.proxies.calculators import Calculator
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.parallel import run_in_threads
from thinc_humor.targets.base import Target, subtract_partners
from thinc_humor.tools.heads import Projections, hash_texts
from thinc_humor.tools.onepass import replace_projections
from thinc_humor.tools.tool import Tool

FOLD_COUNT = 3
MAX_TRAINING_TEXTS = 20_000
"""The autoencoders and the names are fitted on a seeded sample of at most this many train texts."""
RIDGE_TEXT_COUNT = 40
"""The ridge penalty on each weight equals the curvature of the loss of this many texts."""
ROUND_COUNT = 3
SWAP_SWEEP_COUNT = 2
NEWTON_STEP_COUNT = 8
COLLINEARITY_TOLERANCE = 1e-4
"""A standardized column whose residual has a smaller standard deviation differs only by rounding error."""


@dataclass
class ResidualModel:
    """A ridge model of one sub-model's labels, from the theories' logits and a subset of the features.

    Attributes
    ----------
    target : Target
        Defines the loss.
    rows : DataFrame
        The texts, with their labels and weights.
    logits : ndarray of shape (row_count, theory_group_count)
        The theories' out-of-fold logits.
    features : ndarray of shape (row_count, feature_count)
        The features to select from.
    """

    target: Target
    rows: pd.DataFrame
    logits: Array
    features: Array

    def compute_offsets(self) -> Array:
        """Return the theories' centered part of each row's logit, in the model with all features."""
        weights = self._fit_weights(self.get_columns(range(self.features.shape[1])))
        theory_columns = self.get_columns([])[1:]
        return np.asarray(self._design[:, theory_columns] @ weights[theory_columns].clip(min=0))

    def get_columns(self, feature_indices: Sequence[int]) -> list[int]:
        """Return the design matrix columns of the intercept, the theories and `feature_indices`."""
        offset = 1 + self.logits.shape[1]
        return [*range(offset), *(offset + index for index in feature_indices)]

    def build_normal_equations(self, selected: Sequence[int]) -> tuple[Array, Array]:
        """Return the normal equations of all columns, for the quadratic loss at the fit with `selected`."""
        columns = self.get_columns(selected)
        logits = self._design[:, columns] @ self._fit_weights(columns)
        gradients, curvatures = self._compute_derivatives(logits)
        return self._compute_hessian(self._design, curvatures), self._design.T @ (
            curvatures * logits - gradients
        )

    def score_features(
        self, selected: Sequence[int], candidates: Sequence[int]
    ) -> tuple[Array, Array, Array]:
        """Return the gain, sign and z statistic of adding each of `candidates` to the model with `selected`.

        The gain and sign are those of the ridge fit. z is a cluster-robust score test, positive if it agrees
        with the sign. It tests only the part of a feature that is orthogonal to the model's columns: the
        ridge leaves some of their effect in the errors, which a mere copy of a column would predict.
        """
        columns = self.get_columns(selected)
        design = self._design[:, columns]
        added = self._design[:, self.get_columns(candidates)[-len(candidates) :]]
        gradients, curvatures = self._compute_derivatives(design @ self._fit_weights(columns))
        weighted = design.T * curvatures
        cross_products = weighted @ added
        ridge_residuals = added - design @ np.linalg.solve(
            self._compute_hessian(design, curvatures), cross_products
        )
        scores = -gradients @ ridge_residuals
        gains = scores**2 / (curvatures @ ridge_residuals**2 + self._ridge_penalty)
        signs = np.where(scores > 0, 1, -1)

        residuals = added - design @ np.linalg.lstsq(weighted @ design, cross_products)[0]
        residuals[:, residuals.std(axis=0) < COLLINEARITY_TOLERANCE] = 0
        cluster_scores = np.zeros((self._cluster_ids.max() + 1, len(candidates)))
        np.add.at(cluster_scores, self._cluster_ids, -gradients[:, None] * residuals)
        z = cluster_scores.sum(axis=0) / np.linalg.norm(cluster_scores, axis=0).clip(min=1e-12)
        return gains, signs, signs * z

    def _fit_weights(self, columns: list[int]) -> Array:
        design = self._design[:, columns]
        weights = np.zeros(len(columns))
        for _ in range(NEWTON_STEP_COUNT):
            logits = design @ weights
            gradients, curvatures = self._compute_derivatives(logits)
            hessian = self._compute_hessian(design, curvatures)
            weights = np.linalg.solve(hessian, (curvatures * logits - gradients) @ design)
        return weights

    def _compute_hessian(self, design: Array, curvatures: Array) -> Array:
        """Return the Hessian of the ridge loss. Column 0 of `design`, the intercept, has no penalty."""
        penalties = np.append(1e-9, np.ones(design.shape[1] - 1)) * self._ridge_penalty
        return np.asarray((design.T * curvatures) @ design + np.diag(penalties))

    def _compute_derivatives(self, logits: Array) -> tuple[Array, Array]:
        """Return the first and second derivatives of each row's weighted loss at `logits`."""
        labels, weights = self.rows["label"].to_numpy(), self.rows["weight"].to_numpy()
        below, gradients, above = (
            self.target.compute_loss(labels, logits + step)[1] for step in (-0.01, 0, 0.01)
        )
        return gradients * weights / weights.mean(), (above - below) / 0.02 * weights / weights.mean()

    @cached_property
    def _design(self) -> Array:
        """The design matrix: an intercept, the standardized logits, and the standardized features."""
        inputs = subtract_partners(
            self.target, np.hstack([self.logits, self.features], dtype=np.float32), self.rows
        )
        standardized = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0).clip(min=1e-6)
        return np.column_stack([np.ones(len(inputs), np.float32), standardized])

    @cached_property
    def _ridge_penalty(self) -> float:
        return RIDGE_TEXT_COUNT * float(self._compute_derivatives(np.zeros(len(self.rows)))[1].mean())

    @cached_property
    def _cluster_ids(self) -> Array:
        return compute_cluster_ids(self.rows)


@dataclass
class SelectedFeature:
    """A selected candidate, and its test.

    Attributes
    ----------
    candidate_index : int
        Its index among the candidates.
    submodel_name : str
        The class or check for which its effect is most significant.
    sign : int
        The sign of its weight in that sub-model.
    p : float
        The p value of its adding nothing to the theories and the earlier features, or an earlier feature's
        if that is larger. It has Bonferroni's correction for all candidates and sub-models.
    """

    candidate_index: int
    submodel_name: str
    sign: int
    p: float


def select_features(models: Mapping[str, ResidualModel], feature_count: int) -> list[SelectedFeature]:
    """Select `feature_count` features that minimize the summed loss of `models`, in order of added gain."""
    remaining = _find_best_subset([*models.values()], feature_count)
    test_count = sum(model.features.shape[1] for model in models.values())
    selections: list[SelectedFeature] = []
    p = 0.0
    while remaining:
        selected = [selection.candidate_index for selection in selections]
        gains, signs, z = np.stack(
            [model.score_features(selected, remaining) for model in models.values()], axis=1
        )
        best = int(gains.sum(axis=0).argmax())
        submodel = int(z[:, best].argmax())
        p = min(max(p, test_count * 2 * float(norm.sf(z[submodel, best]))), 1.0)
        selections.append(
            SelectedFeature(remaining.pop(best), [*models][submodel], int(signs[submodel, best]), p)
        )
    return selections


@dataclass
class DiscoveredFeature:
    """A selected feature with its name.

    Attributes
    ----------
    proxy : Proxy
        The proxy that reads the feature's series in the detector.
    threshold : float
        The value from which the feature fires.
    name_phrases, phrases : list of str
        The phrases that name it, and a longer list of phrases that characterize its firing texts.
    """

    proxy: Proxy
    selection: SelectedFeature
    threshold: float
    name_phrases: list[str]
    phrases: list[str]


@dataclass
class FeatureSearch:
    """The `FeatureGroupProvider` of the discovered features. It selects them on the train rows of `sets`."""

    sets: TrainingSets
    name: str = DISCOVERED_GROUP

    @cached_property
    def training_indices(self) -> Array:
        """The indices of the rows that the autoencoders and the names are fitted on."""
        train = drop_repeated_texts(Splits(self.sets.original_rows).train)
        return np.sort(train.sample(min(len(train), MAX_TRAINING_TEXTS), random_state=0).index.to_numpy())

    @cached_property
    def discovered_features(self) -> list[DiscoveredFeature]:
        """The selected features, starting with the one that adds most."""
        values = self._candidates.transform(self.sets.states)
        # Clipped at the mean, so that a feature is selected for the texts on which it fires.
        rectified = values.clip(min=0)
        models = {
            name: self._build_residual_model(name, rectified, ["train"]) for name in self.sets.submodel_rows
        }
        phrase_index = PhraseIndex(get_texts_with_context(self.sets.table.loc[self.training_indices]))
        features = []
        for number, selection in enumerate(
            select_features(models, self.sets.config.discover.features), start=1
        ):
            threshold = float(self._candidates.thresholds[selection.candidate_index])
            is_firing = values[self.training_indices, selection.candidate_index] >= threshold
            name_phrases, phrases = phrase_index.find_characteristic_phrases(is_firing)
            proxy = _build_proxy(number, name_phrases, selection.sign)
            features.append(DiscoveredFeature(proxy, selection, threshold, name_phrases, phrases))
        return features

    @property
    def proxies(self) -> list[Proxy]:
        """The proxy of each discovered feature."""
        return [feature.proxy for feature in self.discovered_features]

    @cached_property
    def projections(self) -> Projections:
        """The map from a state to the discovered features."""
        indices = [feature.selection.candidate_index for feature in self.discovered_features]
        weight, bias = self._candidates.weight[:, indices], self._candidates.bias[indices]
        names = [proxy.name for proxy in self.proxies]
        return Projections(names, weight, bias, hash_texts(self.sets.original_rows["text"]))

    @cached_property
    def features(self) -> Array:
        """The values of the discovered features, with a row for each row of `sets.states`."""
        return self.projections.project(self.sets.states).astype(float)

    def fit_ebm(self, submodel_name: str, splits: Sequence[str]) -> EBM:
        """Fit the group's EBM for `submodel_name` on `splits`, with the theories' logits as offsets.

        The theories' EBMs are therefore the same with and without discovery.
        """
        config = self.sets.config
        model = self._build_residual_model(submodel_name, self.features, splits)
        labels, weights = model.rows["label"].to_numpy(), model.rows["weight"].to_numpy()
        ebm_config = replace(config.ebm, monotone=False, interactions=0)
        offsets = model.compute_offsets()
        [ebm] = fit_ebms(
            model.target,
            [model.features],
            [],
            labels,
            weights,
            ebm_config,
            config.seed,
            self.sets.cache,
            offsets,
        )
        return ebm

    def extend_tools(self, tools: Mapping[str, Tool]) -> dict[str, Tool]:
        """Return `tools`, with the discovered series added to the tool that gives the states."""
        name = [*tools][self.sets.config.state_tool_index]
        return {**tools, name: replace_projections(tools[name], self.projections)}

    def fit_candidates(self, seed: int) -> CandidateFeatures:
        """Return the candidate features of the rows at `training_indices`, for `seed`."""
        states = self.sets.states[self.training_indices]
        return CandidateFeatures.from_states(states, self.sets.config.discover.random, seed, self.sets.cache)

    @cached_property
    def _candidates(self) -> CandidateFeatures:
        return self.fit_candidates(self.sets.config.seed)

    @cached_property
    def _cluster_ids(self) -> pd.Series[int]:
        """The cluster of each row. A hard negative is in the cluster of the joke that it was made from."""
        original_rows = self.sets.original_rows
        cluster_ids = pd.Series(compute_cluster_ids(original_rows), original_rows.index)
        joke_indices = self.sets.table["joke"].drop(original_rows.index).astype(int)
        return pd.concat([cluster_ids, joke_indices.map(cluster_ids)])

    def _build_residual_model(
        self, submodel_name: str, features: Array, splits: Sequence[str]
    ) -> ResidualModel:
        """Cross-fit the theories on the rows of `submodel_name` in `splits`, and add their `features`."""
        config = self.sets.config
        rows = self.sets.submodel_rows[submodel_name]
        rows = rows[rows["split"].isin(splits)]
        if config.hard_negative_count:
            rows = rows.assign(group=self._cluster_ids)
        folds = assign_folds(rows, FOLD_COUNT, config.seed).to_numpy()
        # One bag without interactions makes nearly the errors of the full EBMs, in a fraction of the time.
        ebm_config = replace(config.ebm, monotone=config.is_monotone, outer_bags=1, interactions=0)
        groups = config.ensemble.get_joint_groups(config.theories)
        logits = np.zeros((len(rows), len(groups)))

        def predict_fold(job: tuple[Array, int]) -> None:
            is_held_out, group_index = job
            if rows["label"][~is_held_out].nunique() < 2:
                raise InputError(
                    f"discover.features cross-validates on {FOLD_COUNT} folds of train, and without one of "
                    "them train has only one label. Add texts of other groups or contexts."
                )
            held_out = self.sets.select_features(rows[is_held_out])
            for name, ebm in self.sets.fit_theory_ebms(
                groups[group_index], rows[~is_held_out], ebm_config
            ).items():
                logits[is_held_out, group_index] += ebm.compute_logits(held_out[name]) - ebm.intercept

        jobs = [(folds == fold, index) for fold in np.unique(folds) for index in range(len(groups))]
        list(run_in_threads(predict_fold, jobs, cpu_count()))
        return ResidualModel(config.target.subtask_target, rows, logits, features[rows.index])


def create_provider(sets: TrainingSets) -> FeatureSearch | None:
    """Return the lazy search on `sets` for `train_detector`, or None if `discover.features` is 0."""
    return FeatureSearch(sets) if sets.config.discover.features else None


def drop_repeated_texts(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the first of `rows` for each exact text and context. Its repeats have the same state."""
    return rows[~pd.Index(get_texts_with_context(rows)).duplicated()]


def _find_best_subset(models: Sequence[ResidualModel], feature_count: int) -> list[int]:
    """Select by forward selection and then by swaps, with a new quadratic approximation in each round."""
    selected: list[int] = []

    def find_best_addition(others: list[int]) -> int:
        gains = [
            _compute_column_gains(*equations, model.get_columns(others))
            for equations, model in zip(normal_equations, models, strict=True)
        ]
        feature_gains = np.sum(gains, axis=0)[len(models[0].get_columns([])) :]
        feature_gains[others] = -1
        return int(feature_gains.argmax())

    for _ in range(ROUND_COUNT):
        normal_equations = [model.build_normal_equations(selected) for model in models]
        while len(selected) < feature_count:
            selected.append(find_best_addition(selected))
        for index in [*range(feature_count)] * SWAP_SWEEP_COUNT:
            selected[index] = find_best_addition(selected[:index] + selected[index + 1 :])
    return selected


def _compute_column_gains(hessian: Array, right_side: Array, columns: list[int]) -> Array:
    """Return the reduction in quadratic loss from adding each column to the model with `columns`."""
    coefficients = np.linalg.solve(hessian[np.ix_(columns, columns)], hessian[columns])
    residual_curvatures = hessian.diagonal() - (hessian[columns] * coefficients).sum(axis=0)
    residual_scores = right_side - right_side[columns] @ coefficients
    return np.asarray(residual_scores**2 / np.maximum(residual_curvatures, 1e-9 * hessian.diagonal()))


def _build_proxy(number: int, name_phrases: list[str], sign: int) -> Proxy:
    """Return the proxy of discovered feature `number`. Its text fields are stored in a saved detector."""
    name = f"{DISCOVERED_GROUP}_{number}"
    similar_to = (
        f"texts with {quote_phrases(name_phrases)}"
        if name_phrases
        else f"the typical texts of feature {number}"
    )
    return Proxy(
        name=name,
        series=name,
        calculator=Calculator("final"),
        meaning=f"the likeness to {similar_to}",
        hypothesis=name,
        claim="Discovered in the training texts, and no theory's claim.",
        direction="higher" if sign > 0 else "lower",
        similar_to=similar_to,
    )
