"""Explainable boosting machines (EBMs) as plain arrays, and their fitting with InterpretML.

InterpretML, scikit-learn and joblib are imported only for a fit, so inference needs NumPy alone.
"""

import io
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from importlib.metadata import version
from itertools import combinations
from threading import Lock
from typing import Any, override

import numpy as np

from thinc_humor.detector.ensemble import fit_logit_weights
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError, check_minimum
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.parallel import exit_with_parent
from thinc_humor.targets.base import Target

VERSION = 2
"""Part of the cache key of a fitted EBM. Increment it when the arrays of a fit change."""
NUMPY_MODULES = ("numpy", "numpy._core.multiarray", "numpy._core.numeric")
NUMPY_CONSTRUCTORS = {"_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar"}
EXECUTOR_LOCK = Lock()
"""joblib creates its shared executor in two steps, and a thread that gets it between them fails."""


@dataclass
class EBMConfig:
    """The `ebm` settings. All are explicit, since InterpretML's defaults change between releases.

    Attributes
    ----------
    max_bins : int
        The maximum number of bins of a feature function.
    max_interaction_bins : int
        The maximum number of bins on each axis of an interaction.
    interactions : int or "all"
        The number of pairwise interactions. No interaction spans two theories.
    outer_bags : int
        The number of models that are averaged, each with a different validation split.
    inner_bags : int
        The number of bootstrap samples that are averaged in each boosting step. 0 disables them.
    learning_rate : float
        The shrinkage of each boosting step, between 0 and 1.
    validation_size : float
        The fraction of rows that each outer bag holds out for early stopping.
    max_rounds : int
        The maximum number of boosting rounds.
    early_stopping_rounds : int
        The number of rounds without an improvement after which boosting stops.
    early_stopping_tolerance : float
        The smallest decrease in the validation loss that counts as an improvement.
    max_leaves : int
        The maximum number of leaves of each tree.
    min_samples_leaf : int
        The minimum number of rows in a leaf.
    min_hessian : float
        The minimum sum of Hessians in a leaf.
    smoothing_rounds : int
        The number of initial rounds with random splits, which give smooth feature functions.
    interaction_smoothing_rounds : int
        The number of initial rounds with random splits for the interactions.
    greedy_ratio : float
        The ratio of greedy to cyclic boosting steps.
    monotone : bool
        Whether feature functions and interactions are constrained to their hypotheses' directions.
    """

    max_bins: int
    max_interaction_bins: int
    interactions: Any  # OmegaConf cannot merge a union of int and str.
    outer_bags: int
    inner_bags: int
    learning_rate: float
    validation_size: float
    max_rounds: int
    early_stopping_rounds: int
    early_stopping_tolerance: float
    max_leaves: int
    min_samples_leaf: int
    min_hessian: float
    smoothing_rounds: int
    interaction_smoothing_rounds: int
    greedy_ratio: float
    monotone: bool = False

    def __post_init__(self) -> None:
        if self.interactions != "all" and (type(self.interactions) is not int or self.interactions < 0):
            raise InputError(
                f"ebm.interactions must be a non-negative integer or 'all', not '{self.interactions}'."
            )
        minimums = {
            "max_bins": 3,
            "max_interaction_bins": 3,
            "max_leaves": 2,
            "outer_bags": 1,
            "max_rounds": 1,
        }
        for name, value in asdict(self).items():
            if name != "interactions":
                check_minimum(f"ebm.{name}", value, minimums.get(name, 0))
        for name in ("learning_rate", "validation_size"):
            if not 0 < getattr(self, name) < 1:
                raise InputError(f"ebm.{name} must lie between 0 and 1, not {getattr(self, name)}.")


@dataclass
class FeatureFunction:
    """A step function of one feature. Bin 0 is for missing values, and the outer steps are unbounded.

    Attributes
    ----------
    cuts : array of shape (n_bins - 2,)
        The boundaries between the steps.
    logits : array of shape (n_bins,)
        The function's value in each bin.
    min_logits, max_logits : array of shape (n_bins,)
        The range of the function's value over the outer bags.
    text_counts : array of shape (n_bins,)
        The number of training texts in each bin.
    bounds : array of shape (2,)
        The minimum and maximum of the feature in the training texts.
    """

    cuts: Array
    logits: Array
    min_logits: Array
    max_logits: Array
    text_counts: Array
    bounds: Array

    def to_bins(self, values: Array) -> Array:
        """Return the bin index of each of the feature's `values`."""
        return _to_bins(values, self.cuts)


@dataclass
class InteractionFunction:
    """A step function of two features: their `cuts` and `bounds`, and `logits` indexed by their bins."""

    cuts: list[Array]
    bounds: list[Array]
    logits: Array


@dataclass
class EBM:
    """A fitted EBM: an intercept, a step function of each feature, and pairwise interactions.

    Attributes
    ----------
    arrays : dict of arrays
        The content of the EBM's safetensors file: `intercept`; for feature I, `feature.I.cuts`, `.logits`,
        `.lowest`, `.highest`, `.texts`, `.bounds` and `.pair_cuts` (the coarser cuts of interactions);
        `pairs`, with the two features of each interaction; and `pair.J.logits`, the table of interaction J.
    """

    arrays: Arrays

    @property
    def intercept(self) -> float:
        """The logit before any term is added."""
        return float(self.arrays["intercept"][0])

    @cached_property
    def terms(self) -> list[tuple[int, ...]]:
        """The feature indices of each term: first the feature functions, then the interactions."""
        main_effects = [(feature,) for feature in range(self._feature_count)]
        return [*main_effects, *map(tuple, self.arrays["pairs"].tolist())]

    @cached_property
    def _feature_count(self) -> int:
        return sum(name.endswith(".bounds") for name in self.arrays)

    def get_term_names(self, proxies: Sequence[Proxy]) -> list[str]:
        """Return the name of each term, such as "a" or "a & b", where `proxies` are the EBM's features."""
        return [" & ".join(proxies[feature].name for feature in term) for term in self.terms]

    def scale_terms(self, factor: float) -> EBM:
        """Return a copy whose terms and bag ranges are multiplied by a non-negative `factor`."""
        suffixes = (".logits", ".lowest", ".highest")
        # Adding 0 turns the -0.0 of a zero factor into 0.0.
        scaled = {name: factor * array + 0 for name, array in self.arrays.items() if name.endswith(suffixes)}
        return EBM(self.arrays | scaled)

    def get_feature_function(self, feature_index: int) -> FeatureFunction:
        """Return the step function of the feature at `feature_index`."""
        keys = ("cuts", "logits", "lowest", "highest", "texts", "bounds")
        return FeatureFunction(*(self.arrays[f"feature.{feature_index}.{key}"] for key in keys))

    def get_interaction_function(self, term_index: int) -> InteractionFunction:
        """Return the step function of the interaction at `term_index` in `terms`."""
        features = self.terms[term_index]
        return InteractionFunction(
            cuts=[self.arrays[f"feature.{feature}.pair_cuts"] for feature in features],
            bounds=[self.arrays[f"feature.{feature}.bounds"] for feature in features],
            logits=self.arrays[f"pair.{term_index - self._feature_count}.logits"],
        )

    def compute_contributions(self, features: Array) -> Iterator[Array]:
        """Yield, for each term, the logit that it adds to each row of `features`."""
        for feature, values in enumerate(features.T):
            bins = _to_bins(values, self.arrays[f"feature.{feature}.cuts"])
            yield self.arrays[f"feature.{feature}.logits"][bins]
        pairs = self.arrays["pairs"].tolist()
        coarse_bins = {
            feature: _to_bins(features[:, feature], self.arrays[f"feature.{feature}.pair_cuts"])
            for feature in {feature for pair in pairs for feature in pair}
        }
        for index, (first, second) in enumerate(pairs):
            yield self.arrays[f"pair.{index}.logits"][coarse_bins[first], coarse_bins[second]]

    def compute_logits(self, features: Array) -> Array:
        """Return the sum of the intercept and all terms for each row of `features`."""
        return sum(self.compute_contributions(features), np.full(len(features), self.intercept))


def fit_ebms(
    target: Target,
    matrices: Sequence[Array],
    signs: Sequence[int],
    labels: Array,
    weights: Array,
    config: EBMConfig,
    seed: int,
    cache: Cache,
    offsets: Array | None = None,
) -> list[EBM]:
    """Boost several feature groups as one model, and split that model into one EBM per group.

    Parameters
    ----------
    target : Target
        The target of a single additive model, which selects the loss.
    matrices : sequence of arrays of shape (n_rows, n_features)
        The features of each group.
    signs : sequence of int
        The hypothesized direction, 1 or -1, of every feature. Only a monotone fit uses them.
    labels, weights : array of shape (n_rows,)
        The label and the sample weight of each row.
    config : EBMConfig
        The boosting settings.
    seed : int
        The seed of the bags.
    cache : Cache
        Stores the fitted EBMs, and each finished bag until the fit is complete.
    offsets : array of shape (n_rows,), optional
        Initial logits. Only an unconstrained fit uses them.

    Returns
    -------
    list of EBM
        For each group, its terms and the intercept of the whole model.
    """
    widths = [matrix.shape[1] for matrix in matrices]
    features = np.hstack(matrices)
    ends = np.cumsum(widths).tolist()
    column_ranges = [range(end - width, end) for width, end in zip(widths, ends, strict=True)]
    library = [*_select_booster(target), VERSION, version("interpret-core")]
    constraints = signs if config.monotone else None
    fit_key = compute_digest(library, matrices, constraints, labels, weights, config, seed)
    if offsets is not None:
        fit_key = compute_digest(fit_key, offsets)

    def fit_missing(missing_ranges: list[range]) -> Iterator[dict[int, Arrays]]:
        # InterpretML warns that its plots omit missing values, and if a feature is always missing.
        warnings.filterwarnings("ignore", module=r"interpret\.")
        with cache_bag_results(cache, fit_key):
            estimator = build_estimator(config, target, widths, seed)
            if config.monotone:
                models = _fit_monotone(estimator, signs, target, features, labels, weights)
            else:
                estimator.fit(features, labels, weights, init_score=offsets)
                models = estimator, estimator
        yield dict(enumerate(_extract_arrays(*models, features, columns) for columns in missing_ranges))

    keys = [compute_digest(fit_key, end) for end in ends]
    return list(map(EBM, cache.fetch_many(keys, column_ranges, fit_missing)))


def build_estimator(config: EBMConfig, target: Target, widths: Sequence[int], seed: int) -> Any:
    """Build InterpretML's unconstrained estimator for feature groups with `widths` columns each.

    Interactions between two groups are excluded.
    """
    from interpret import glassbox

    group_indices = np.repeat(range(len(widths)), widths).tolist()
    pairs = list(combinations(range(len(group_indices)), 2))
    allowed_pairs = [(a, b) for a, b in pairs if group_indices[a] == group_indices[b]]
    parameters = asdict(config)
    del parameters["monotone"]
    if config.interactions == "all" or config.interactions >= len(allowed_pairs):
        parameters["interactions"] = allowed_pairs or 0
    class_name, step_limits = _select_booster(target)
    return getattr(glassbox, class_name)(
        **parameters,
        **step_limits,
        exclude=[(a, b) for a, b in pairs if group_indices[a] != group_indices[b]] or None,
        feature_types=["continuous"] * len(group_indices),
        random_state=seed,
        n_jobs=-1,
    )


@contextmanager
def cache_bag_results(cache: Cache, fit_key: str) -> Iterator[None]:
    """Cache the result of each joblib job of the block, so that a killed fit loses only its running bags.

    The nth job runs only if `cache` has no nth result for `fit_key`. The results are deleted on success.
    """
    from joblib import parallel_config
    from joblib.parallel import LokyBackend

    job_keys: list[str] = []

    class CachingBackend(LokyBackend):  # type: ignore[misc]
        def configure(self, *args: Any, **kwargs: Any) -> Any:
            with EXECUTOR_LOCK:
                return super().configure(*args, **kwargs)

        def compute_batch_size(self) -> int:
            return 1

        def submit(self, func: Callable[[], Any], callback: Callable[..., None] | None = None) -> Any:
            job_keys.append(compute_digest(fit_key, "job", len(job_keys)))
            return super().submit(partial(_run_cached_job, func, cache, job_keys[-1]), callback)

    with parallel_config(CachingBackend(nesting_level=0, initializer=exit_with_parent)):
        yield
    cache.delete(job_keys)


class _ArrayUnpickler(pickle.Unpickler):
    """An unpickler of NumPy arrays only, so that write access to a shared cache cannot execute code."""

    @override
    def find_class(self, module: str, name: str) -> Any:
        if module in NUMPY_MODULES and name in NUMPY_CONSTRUCTORS:
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"{module}.{name}")


def _run_cached_job(job: Callable[[], Any], cache: Cache, key: str) -> Any:
    # A failed job returns its exception, which the unpickler rejects, so the job runs again.
    with suppress(KeyError, pickle.UnpicklingError):
        return _ArrayUnpickler(io.BytesIO(cache.get([key])[key]["result"].tobytes())).load()
    result = job()
    cache.put({key: {"result": np.frombuffer(pickle.dumps(result), np.uint8)}})
    return result


def _select_booster(target: Target) -> tuple[str, dict[str, float]]:
    """Return the name of InterpretML's estimator for `target`, and the parameters that bound its steps.

    A regression step is a mean of errors. A classification step can be 1e9 or more if a class is rare.
    """
    if target.is_regression:
        return "ExplainableBoostingRegressor", {}
    step_limits: dict[str, float] = {"max_delta_step": 20}
    if target.is_one_vs_rest:
        step_limits["reg_lambda"] = 2
    return "ExplainableBoostingClassifier", step_limits


def _fit_monotone(
    template: Any, signs: Sequence[int], target: Target, features: Array, labels: Array, weights: Array
) -> tuple[Any, Any]:
    """Fit two clones of `template`, for the main effects and the interactions, whose sum is monotone.

    InterpretML can constrain only main effects. So the interactions are boosted without constraints on the
    residuals, and each table is then made monotone. That changes the marginal effects of its two features,
    so the main effects and each interaction get a new non-negative weight.
    """
    from sklearn.base import clone

    main_model = clone(template).set_params(monotone_constraints=list(signs), interactions=0)
    main_model.fit(features, labels, weights)
    if not template.interactions:
        return main_model, main_model
    logits = main_model.eval_terms(features).sum(axis=1) + main_model.intercept_
    excluded_terms = [*(template.exclude or ()), *main_model.term_features_]
    interaction_model = clone(template).set_params(exclude=excluded_terms)
    interaction_model.fit(features, labels, weights, init_score=logits)
    for table, term in zip(interaction_model.term_scores_, interaction_model.term_features_, strict=True):
        table[:-1, :-1] = _make_table_monotone(table[:-1, :-1], *(signs[feature] for feature in term))
    components = np.column_stack([logits - main_model.intercept_, interaction_model.eval_terms(features)])
    means = np.average(components, axis=0, weights=weights)
    factors, bias = fit_logit_weights(target, labels, (components - means).T, weights)
    main_model.intercept_ = np.array([bias - factors[0] * means[0]])
    for term in range(len(main_model.term_features_)):
        main_model.scale(term, factors[0])
    for table, mean, factor in zip(interaction_model.term_scores_, means[1:], factors[1:], strict=True):
        table[:] = factor * (table - mean)
    interaction_model.remove_terms(np.flatnonzero(factors[1:] == 0).tolist())
    return main_model, interaction_model


def _make_table_monotone(table: Array, row_sign: int, column_sign: int) -> Array:
    """Return the nearest table that is monotone in both signs. Row and column 0 are for missing values."""
    result = table.copy()
    result[1:, 1:] = _make_increasing(table[1:, 1:][::row_sign, ::column_sign])[::row_sign, ::column_sign]
    result[1:, 0] = _make_increasing(table[1:, 0][::row_sign])[::row_sign]
    result[0, 1:] = _make_increasing(table[0, 1:][::column_sign])[::column_sign]
    return result


def _make_increasing(values: Array) -> Array:
    """Average the running maximum of `values` and their reverse running minimum, along every axis."""
    upper = values
    lower = np.flip(values)
    for axis in range(values.ndim):
        upper = np.maximum.accumulate(upper, axis)
        lower = np.minimum.accumulate(lower, axis)
    return np.asarray((upper + np.flip(lower)) / 2)


def _extract_arrays(main_model: Any, interaction_model: Any, features: Array, columns: range) -> Arrays:
    """Return the `EBM.arrays` of the features in `columns`, without InterpretML's unseen-value bin."""
    arrays: Arrays = {"intercept": np.ravel(main_model.intercept_)}
    pairs: list[tuple[int, int]] = []
    for term, table in zip(interaction_model.term_features_, interaction_model.term_scores_, strict=True):
        if len(term) == 2 and term[0] in columns:
            arrays[f"pair.{len(pairs)}.logits"] = table[:-1, :-1]
            pairs.append(term)
    for column in columns:
        term_index = main_model.term_features_.index((column,))
        cuts = main_model.bins_[column][0]
        bag_logits = main_model.bagged_scores_[term_index][:, :-1]
        fields = {
            "cuts": cuts,
            "logits": main_model.term_scores_[term_index][:-1],
            "lowest": bag_logits.min(axis=0),
            "highest": bag_logits.max(axis=0),
            "texts": np.bincount(_to_bins(features[:, column], cuts), minlength=len(cuts) + 2),
            "bounds": main_model.feature_bounds_[column],
            "pair_cuts": (interaction_model.bins_[column] or [cuts])[-1],
        }
        arrays |= {f"feature.{column - columns.start}.{key}": array for key, array in fields.items()}
    return arrays | {"pairs": np.array(pairs, dtype=np.int64).reshape(-1, 2) - columns.start}


def _to_bins(values: Array, cuts: Array) -> Array:
    return np.where(np.isnan(values), 0, np.searchsorted(cuts, values, side="right") + 1)
