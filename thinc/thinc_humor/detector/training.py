"""Training of a detector. No function here reads a label of the test split.

The EBMs are fitted on train, and the ensemble weights and thresholds on dev. The EBMs are then refitted on
train and dev.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import pandas as pd
from joblib import cpu_count

from thinc_humor.datasets.splits import Splits
from thinc_humor.datasets.texts import HARD_NEGATIVE_KINDS, generate_hard_negatives, get_contexts
from thinc_humor.detector.config import FIT, TWIST, DetectorConfig, DiscoveryConfig
from thinc_humor.detector.ebm import EBM, EBMConfig, fit_ebms
from thinc_humor.detector.ensemble import EnsembleConfig, EnsembleWeights, calibrate_product, fit_ensemble
from thinc_humor.detector.features import FeatureDataset, compute_features
from thinc_humor.detector.model import DetectorModel, Submodel, count_words
from thinc_humor.detector.trigger_words import train_trigger_model
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError, ResourceUnavailableError
from thinc_humor.runtime.parallel import run_in_threads, track_progress
from thinc_humor.targets.base import VOICE, split_into_subtasks, subtract_partners
from thinc_humor.tools.tool import Tool

AUXILIARY_NEGATIVE_WEIGHT = 0.3
"""The relative weight of minimal-pair negatives in `voice`, and of all other negatives in `twist`."""

type EBMsBySubmodel = dict[str, dict[str, EBM]]
"""EBMs by sub-model, and then by feature group."""
type ProviderFactory = Callable[[TrainingSets], FeatureGroupProvider | None]
"""Creates the provider for the dataset, and for each selection fold. None adds no feature group."""


class FeatureGroupProvider(Protocol):
    """A source of one more feature group, which is learned from the training sets after the theories."""

    @property
    def name(self) -> str:
        """The name of the feature group."""

    @property
    def proxies(self) -> list[Proxy]:
        """The proxy of each feature."""

    @property
    def features(self) -> Array:
        """The feature matrix, with the same rows as the matrices of `TrainingSets.features`."""

    def fit_ebm(self, submodel_name: str, splits: Sequence[str]) -> EBM:
        """Fit the group's EBM for the sub-model `submodel_name`, on its rows in `splits`."""

    def extend_tools(self, tools: Mapping[str, Tool]) -> dict[str, Tool]:
        """Return `tools`, extended to compute the series that `proxies` read."""


@dataclass
class TrainingSets:
    """The rows that each sub-model learns from. None is in the test split, or derived from a test text.

    Attributes
    ----------
    config : DetectorConfig
        The configuration that is trained.
    cache : Cache
        The cache of series, features and EBMs.
    dataset : FeatureDataset
        The original dataset.
    table : DataFrame
        The train and dev rows, then any hard negatives. An index label is a row index in `features`.
    submodel_rows : dict of DataFrame
        The rows of `table` for each sub-model, with its labels and sample weights.
    features : dict of arrays
        Each theory's features, for all rows of `dataset` and then for the hard negatives.
    hard_negatives : FeatureDataset or None
        The jokes with a removed or swapped ending, if `config` requests any.
    """

    config: DetectorConfig
    cache: Cache
    dataset: FeatureDataset
    table: pd.DataFrame
    submodel_rows: dict[str, pd.DataFrame]
    features: Arrays
    hard_negatives: FeatureDataset | None = None

    @classmethod
    def from_dataset(cls, config: DetectorConfig, dataset: FeatureDataset, cache: Cache) -> Self:
        """Select the rows of `dataset`, and generate any hard negatives with their features."""
        rows = Splits(dataset.table).train_dev
        if not config.hard_negative_count:
            return cls(
                config, cache, dataset, rows, split_into_subtasks(config.target, rows), dataset.features
            )
        negatives = generate_hard_negatives(rows, config.hard_negative_count, config.seed)
        negatives = negatives.set_axis(range(len(dataset.table), len(dataset.table) + len(negatives)))
        submodel_rows = _build_contrast_sets(rows, negatives)
        for name, contrast_set in submodel_rows.items():
            try:
                config.target.validate_labels(contrast_set, ["train", "dev"])
            except InputError as error:
                raise InputError(
                    f"The {name} check needs more jokes of four words or more. {error}"
                ) from error
        added = compute_features(config, negatives, cache, dataset.executor)
        features = {
            name: np.vstack([dataset.features[name], added.features[name]]) for name in added.features
        }
        return cls(config, cache, dataset, pd.concat([rows, negatives]), submodel_rows, features, added)

    @property
    def original_rows(self) -> pd.DataFrame:
        """The rows of `table` without the hard negatives."""
        return self.table[self.table.index < len(self.dataset.table)]

    @cached_property
    def states(self) -> Array:
        """The hidden states of the tool at `config.state_tool_index`, with the same rows as `features`."""
        index = self.config.state_tool_index
        states = self.dataset.series.states[index]
        return (
            np.vstack([states, self.hard_negatives.series.states[index]]) if self.hard_negatives else states
        )

    def select_features(self, rows: pd.DataFrame) -> Arrays:
        """Return each theory's features for `rows`, a subset of `table`."""
        return {name: matrix[rows.index] for name, matrix in self.features.items()}

    def fit_theory_ebms(
        self, theory_names: Sequence[str], rows: pd.DataFrame, ebm_config: EBMConfig
    ) -> dict[str, EBM]:
        """Boost the theories `theory_names` as one model on `rows`, and return each theory's EBM."""
        config = self.config
        ebms = fit_ebms(
            config.target.subtask_target,
            [self.features[name][rows.index] for name in theory_names],
            [proxy.sign for name in theory_names for proxy in config.theories[name]],
            rows["label"].to_numpy(),
            rows["weight"].to_numpy(),
            ebm_config,
            config.seed,
            self.cache,
        )
        return dict(zip(theory_names, ebms, strict=True))


@dataclass
class TrainingResult:
    """A trained model, with what its evaluation needs.

    Attributes
    ----------
    model : DetectorModel
        The final model.
    train_only_model : DetectorModel
        The model before its EBMs were refitted on train and dev.
    dataset : FeatureDataset
        The training dataset, with the features of any extra feature group.
    provider : FeatureGroupProvider or None
        The provider of the extra feature group.
    selection_folds : list of DataFrame
        The folds of train whose dev rows supplemented a small dev split, indexed as `dataset.table`.
    """

    model: DetectorModel
    train_only_model: DetectorModel
    dataset: FeatureDataset
    provider: FeatureGroupProvider | None
    selection_folds: list[pd.DataFrame]

    def predict_split(self, split: str) -> Arrays:
        """Return the predictions for the rows of `split`. Those for dev come from `train_only_model`."""
        indices = Splits(self.dataset.table)[split].index
        model = self.train_only_model if split == "dev" else self.model
        return model.predict_features(
            {name: matrix[indices] for name, matrix in self.dataset.features.items()}
        )


@dataclass
class _EBMFit:
    """EBMs that were fitted on `sets`. `provider` is set only if `ebms` include its feature group."""

    sets: TrainingSets
    ebms: EBMsBySubmodel
    provider: FeatureGroupProvider | None = None

    def select_features(self, rows: pd.DataFrame) -> Arrays:
        extra_features = {self.provider.name: self.provider.features[rows.index]} if self.provider else {}
        return self.sets.select_features(rows) | extra_features


def train_detector(
    config: DetectorConfig,
    dataset: FeatureDataset,
    cache: Cache,
    create_provider: ProviderFactory | None = None,
) -> TrainingResult:
    """Train a detector on the train and dev rows of `dataset`.

    Parameters
    ----------
    config : DetectorConfig
        A validated configuration.
    dataset : FeatureDataset
        The rows, with the features of `config`'s theories.
    cache : Cache
        The cache of EBMs, and of the series and features of hard negatives.
    create_provider : ProviderFactory, optional
        Creates the provider of an extra feature group. Required if `config.discover.features` is positive.

    Returns
    -------
    TrainingResult
        The model, whose weights and thresholds are fitted on dev and whose EBMs on train and dev.
    """
    sets = TrainingSets.from_dataset(config, dataset, cache)
    result = _fit_on_train(sets, create_provider)
    model = result.train_only_model
    if config.target.has_threshold:  # Only jokes have a trigger word.
        model = replace(model, trigger_model=train_trigger_model(sets.original_rows, dataset.series, cache))
    refit = _get_last(_iterate_fits(sets, result.provider, ["train", "dev"]))
    submodels = {
        name: _replace_ebms(config, submodel, refit.ebms[name]) for name, submodel in model.submodels.items()
    }
    return replace(result, model=replace(model, submodels=submodels), train_only_model=model)


def train_on_train_split(
    config: DetectorConfig,
    dataset: FeatureDataset,
    cache: Cache,
    create_provider: ProviderFactory | None = None,
) -> TrainingResult:
    """Train as `train_detector` does, but without the refit on dev and without the trigger word model."""
    return _fit_on_train(TrainingSets.from_dataset(config, dataset, cache), create_provider)


def train_stepwise(
    config: DetectorConfig,
    dataset: FeatureDataset,
    cache: Cache,
    create_provider: ProviderFactory | None = None,
) -> Iterator[TrainingResult]:
    """Yield a result for the feature groups so far after each EBM fit, so that a sweep can prune a trial.

    The parameters are those of `train_detector`. The last result equals that of `train_on_train_split`.
    """
    sets = TrainingSets.from_dataset(config, dataset, cache)
    fold_fits = _fit_selection_folds(sets, create_provider)
    for fit in _iterate_fits(sets, _start_provider(sets, create_provider), ["train"]):
        yield _build_result(fit, fold_fits)


def compute_theory_logits(config: DetectorConfig, dataset: FeatureDataset, cache: Cache) -> dict[str, Arrays]:
    """Fit each theory alone on train, and return its logits for all rows of `dataset`, by subtask.

    `config.ebm.monotone` applies even to an undirected target, since a theory gets credit only for what it
    predicts. For most configurations, `train_detector` has already cached these EBMs.
    """
    config = replace(
        config, ensemble=EnsembleConfig("stacked"), hard_negative_count=0, discover=DiscoveryConfig()
    )
    sets = TrainingSets.from_dataset(config, dataset, cache)
    fit = _get_last(_iterate_fits(sets, None, ["train"], force_monotone=config.ebm.monotone))
    return {
        subtask: {theory: ebm.compute_logits(dataset.features[theory]) for theory, ebm in ebms.items()}
        for subtask, ebms in fit.ebms.items()
    }


def _build_contrast_sets(rows: pd.DataFrame, hard_negatives: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the rows of `voice`, `twist` and `fit`: the jokes, and the negatives that lack that property."""

    def reduce_weight(negatives: pd.DataFrame) -> pd.DataFrame:
        return negatives.assign(weight=AUXILIARY_NEGATIVE_WEIGHT * negatives["weight"])

    jokes = rows[rows["label"] == 1]
    is_paired = rows.reindex(columns=["pair"])["pair"].notna()
    paired = rows[(rows["label"] == 0) & is_paired]
    unpaired = rows[(rows["label"] == 0) & ~is_paired]
    cut, swapped = (hard_negatives[hard_negatives["kind"] == kind] for kind in HARD_NEGATIVE_KINDS)
    return {
        VOICE: pd.concat([jokes, unpaired, reduce_weight(paired)]),
        TWIST: pd.concat([jokes, paired, cut, reduce_weight(unpaired)]),
        FIT: pd.concat([jokes, swapped]),
    }


def _start_provider(
    sets: TrainingSets, create_provider: ProviderFactory | None
) -> FeatureGroupProvider | None:
    if create_provider:
        return create_provider(sets)
    if sets.config.discover.features:
        raise TypeError("create_provider is required, since config.discover.features is positive.")
    return None


def _fit_on_train(sets: TrainingSets, create_provider: ProviderFactory | None) -> TrainingResult:
    fit = _get_last(_iterate_fits(sets, _start_provider(sets, create_provider), ["train"]))
    return _build_result(fit, _fit_selection_folds(sets, create_provider))


def _iterate_fits(
    sets: TrainingSets,
    provider: FeatureGroupProvider | None,
    splits: Sequence[str],
    force_monotone: bool = False,
) -> Iterator[_EBMFit]:
    """Fit the EBMs on `splits`, and yield those so far after each fit. `provider`'s group comes last."""
    config = sets.config
    ebm_config = replace(config.ebm, monotone=config.is_monotone or force_monotone)
    joint_groups = config.ensemble.get_joint_groups(config.theories)
    training_rows = {name: rows[rows["split"].isin(splits)] for name, rows in sets.submodel_rows.items()}

    def fit_theories(theories: list[str]) -> EBMsBySubmodel:
        return {
            name: sets.fit_theory_ebms(theories, rows, ebm_config) for name, rows in training_rows.items()
        }

    worker_count = math.ceil(cpu_count() / ebm_config.outer_bags)  # A fit occupies one core per bag.
    results = run_in_threads(fit_theories, joint_groups, worker_count)
    ebms: EBMsBySubmodel = {name: {} for name in training_rows}
    for new_ebms in track_progress(results, f"EBMs on {' + '.join(splits)}", len(joint_groups)):
        ebms = {name: ebms[name] | new_ebms[name] for name in ebms}
        yield _EBMFit(sets, ebms)
    if provider:
        ebms = {name: ebms[name] | {provider.name: provider.fit_ebm(name, splits)} for name in ebms}
        yield _EBMFit(sets, ebms, provider)


def _get_last(fits: Iterator[_EBMFit]) -> _EBMFit:
    return deque(fits, maxlen=1).pop()


def _fit_selection_folds(sets: TrainingSets, create_provider: ProviderFactory | None) -> list[_EBMFit]:
    """Fit the EBMs of each selection fold. There are folds only if the dev split is small."""
    table = sets.dataset.table
    fits = []
    for fold in sets.config.build_selection_folds(table):
        fold_table = table.assign(split=fold["split"].reindex(table.index, fill_value="test"))
        try:
            fold_sets = TrainingSets.from_dataset(
                sets.config, replace(sets.dataset, table=fold_table), sets.cache
            )
            fits.append(
                _get_last(_iterate_fits(fold_sets, _start_provider(fold_sets, create_provider), ["train"]))
            )
        except ResourceUnavailableError:
            raise
        except InputError:  # Without the fold, train can be too small for hard negatives or the provider.
            continue
    return fits


def _build_result(fit: _EBMFit, fold_fits: Sequence[_EBMFit]) -> TrainingResult:
    """Build the model of `fit`, with weights and thresholds from its dev rows and those of `fold_fits`."""
    sets = fit.sets
    config = sets.config
    fits = [fit, *fold_fits]
    submodels = {name: Submodel(ebms, _fit_weights(name, fits)) for name, ebms in fit.ebms.items()}
    if sets.hard_negatives:
        submodels = _calibrate_submodels(submodels, fit)
    rows = sets.original_rows
    model = DetectorModel(
        config=replace(config, target=config.target.fit(Splits(rows).train["label"].to_numpy())),
        tools=config.tools,
        submodels=submodels,
        thresholds={},
        max_word_count=max(map(count_words, rows["text"])),
        context_fraction=sum(map(bool, get_contexts(rows))) / len(rows),
    )
    dataset = sets.dataset
    if provider := fit.provider:
        tools = provider.extend_tools(config.tools)
        model = replace(model, tools=tools, extra_groups={provider.name: provider.proxies})
        extra_features = {provider.name: provider.features[: len(dataset.table)]}
        dataset = replace(dataset, features=dataset.features | extra_features)
    model = replace(model, thresholds=_choose_thresholds(model, fits))
    selection_folds = [Splits(fold_fit.sets.dataset.table).train_dev for fold_fit in fold_fits]
    return TrainingResult(model, model, dataset, provider, selection_folds)


def _fit_weights(submodel_name: str, fits: Sequence[_EBMFit]) -> EnsembleWeights:
    """Fit a sub-model's ensemble on the pooled dev rows of `fits`, for the first fit's feature groups."""
    config = fits[0].sets.config
    groups = list(fits[0].ebms[submodel_name])
    target = config.target.subtask_target
    tables = []
    logits = defaultdict(list)
    for fit in fits:
        dev_rows = Splits(fit.sets.submodel_rows[submodel_name]).dev
        tables.append(dev_rows)
        features = fit.select_features(dev_rows)
        for group in groups:
            group_logits = fit.ebms[submodel_name][group].compute_logits(features[group])
            logits[group].append(subtract_partners(target, group_logits, dev_rows))
    joint_groups = config.ensemble.get_joint_groups([group for group in groups if group in config.theories])
    joint_groups += [[group] for group in groups if group not in config.theories]
    rows = pd.concat(tables)
    pooled_logits = {group: np.concatenate(arrays) for group, arrays in logits.items()}
    labels, weights = rows["label"].to_numpy(), rows["weight"].to_numpy()
    return fit_ensemble(config.ensemble, target, pooled_logits, joint_groups, labels, weights, config.seed)


def _calibrate_submodels(submodels: Mapping[str, Submodel], fit: _EBMFit) -> dict[str, Submodel]:
    """Calibrate the product of `submodels` on the dev rows of `fit`, including their hard negatives."""
    rows = Splits(fit.sets.table).dev
    features = fit.select_features(rows)
    logits = [
        submodel.ensemble.combine_logits(submodel.compute_logits(features)) for submodel in submodels.values()
    ]
    transforms = calibrate_product(np.array(logits), *rows[["label", "weight"]].to_numpy().T)
    return {
        name: Submodel(submodel.ebms, submodel.ensemble.transform_logit(scale, shift))
        for (name, submodel), (scale, shift) in zip(submodels.items(), transforms, strict=True)
    }


def _choose_thresholds(model: DetectorModel, fits: Sequence[_EBMFit]) -> dict[str, float]:
    """Choose thresholds on the pooled dev rows of `fits`, scored by their EBMs with `model`'s weights."""
    tables = []
    predictions = defaultdict(list)
    for fit in fits:
        dev_rows = Splits(fit.sets.table).dev
        tables.append(dev_rows)
        features = fit.select_features(dev_rows)
        logits = {
            name: {group: fit.ebms[name][group].compute_logits(features[group]) for group in submodel.ebms}
            for name, submodel in model.submodels.items()
        }
        for name, values in model.predict_logits(logits).items():
            predictions[name].append(values)
    rows = pd.concat(tables)
    is_original = rows.index < len(fits[0].sets.dataset.table)
    thresholds = {}
    for name, arrays in predictions.items():
        # The ensemble's threshold would accept the hard negatives if it were chosen without them.
        is_used = is_original | (name == "ensemble")
        thresholds[name] = model.config.choose_threshold(rows[is_used], np.concatenate(arrays)[is_used])
    return thresholds


def _replace_ebms(config: DetectorConfig, submodel: Submodel, ebms: dict[str, EBM]) -> Submodel:
    """Return `submodel` with the refitted `ebms`.

    Jointly boosted theories each have a copy of their model's intercept. The bias cancels the change in all
    copies but the first, so that the change counts once.
    """
    _, *copies = config.ensemble.get_joint_groups(config.theories)[0]
    if not copies:
        return Submodel(ebms, submodel.ensemble)
    weights = submodel.ensemble.weights
    changes = [weights[name] * (ebms[name].intercept - submodel.ebms[name].intercept) for name in copies]
    return Submodel(ebms, submodel.ensemble.transform_logit(1, -sum(changes)))
