"""`Detector`, the scikit-learn estimator. It validates its inputs and delegates to the lower layers."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.validation import check_is_fitted

from thinc_humor.datasets.config import DEFAULT_SPLIT_SEED
from thinc_humor.datasets.labels import MAX_CLASSES, MAX_NUMERIC_CLASSES
from thinc_humor.datasets.splits import complete_splits, remove_split_duplicates
from thinc_humor.detector.config import (
    DEFAULT_VARIANT_COUNT,
    DetectorConfig,
    DiscoveryConfig,
    get_hard_negative_count,
)
from thinc_humor.detector.ebm import EBMConfig
from thinc_humor.detector.ensemble import EnsembleConfig
from thinc_humor.detector.explanation import explain_text, get_proxy_function
from thinc_humor.detector.features import check_dataset, compute_features, normalize_rows, select_usable_rows
from thinc_humor.detector.model import DetectorModel, get_input_error, iterate_feature_chunks
from thinc_humor.detector.serialization import PRETRAINED_DIRECTORIES, load_detector, save_detector
from thinc_humor.detector.training import train_detector
from thinc_humor.discovery.selection import create_provider
from thinc_humor.proxies.proxy import Proxy, ProxySet
from thinc_humor.reporting.explanations import Explanation, FeatureFunctionView
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.runtime.files import read_default_settings
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.targets.base import Target, parse_labels
from thinc_humor.targets.classification import BinaryTarget, MulticlassTarget
from thinc_humor.targets.pairwise import PairwiseTarget, compare_scores
from thinc_humor.targets.regression import RegressionTarget
from thinc_humor.tools.executor import Executor
from thinc_humor.tools.onepass import OnePass
from thinc_humor.tools.tool import Tool

TARGETS_BY_NAME: dict[str, type[Target]] = {"rating": RegressionTarget, "winner": PairwiseTarget}
"""The targets that cannot be inferred from the labels."""


@dataclass(eq=False, repr=False)
class Detector(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A theory-driven humor detector that explains its predictions.

    It classifies jokes against other texts or several classes, or predicts ratings or the winner of a pair.
    A parameter that is not given has the default of `thinc-humor run`.

    Parameters
    ----------
    theories : sequence of str, or mapping from str to list of Proxy, optional
        The names of built-in theories, or each theory's proxies.
    ebm : mapping, optional
        The EBM settings to override, such as `{"interactions": 0}`.
    ensemble : EnsembleConfig, optional
        The method that combines the theories.
    tools : mapping from str to Tool, optional
        The tools that compute the series. The default is the one-pass tool.
    seed : int, default 0
        The seed of the EBMs, the ensemble and the hard negatives.
    threshold : float, optional
        The probability from which a text is classified as a joke. By default, `fit` chooses it.
    target : {"rating", "winner"} or Target, optional
        What to predict. The default is two classes, or several if there are more than two distinct labels.
    checks : bool, default False
        Whether a joke must also pass the sub-models `twist` and `fit`. They are trained on hard negatives:
        training jokes whose ending is removed, or swapped with another's.
    variants : int, default 3000
        With `checks`, the maximum number of jokes from which hard negatives are generated.
    discover : int or DiscoveryConfig, default 0
        The number of features to discover from the theories' residuals.

    Attributes
    ----------
    model_ : DetectorModel
        The trained model, after `fit`, `load` or `pretrained`.

    Examples
    --------
    >>> detector = Detector.pretrained()
    >>> detector.predict(["The shop opens at nine."])
    array([0])
    """

    theories: Sequence[str] | Mapping[str, list[Proxy]] | None = None
    ebm: Mapping[str, Any] | None = None
    ensemble: EnsembleConfig | None = None
    tools: Mapping[str, Tool] | None = None
    seed: int = 0
    threshold: float | None = None
    target: Target | str | None = None
    checks: bool = False
    variants: int = DEFAULT_VARIANT_COUNT
    discover: int | DiscoveryConfig = 0

    @classmethod
    def from_model(cls, model: DetectorModel) -> Self:
        """Return a fitted detector for `model`, whose parameters are those of `model.config`."""
        config = model.config
        detector = cls(
            theories=config.theories,
            ebm=asdict(config.ebm),
            ensemble=config.ensemble,
            tools=config.tools,
            seed=config.seed,
            threshold=config.fixed_threshold,
            target=config.target,
            checks=config.hard_negative_count > 0,
            variants=config.hard_negative_count or DEFAULT_VARIANT_COUNT,
            discover=config.discover,
        )
        detector.model_ = model
        return detector

    @classmethod
    def pretrained(cls, model: str = "bundled", device: str = "auto", precision: str = "auto") -> Self:
        """Load a detector that ships with the package.

        Parameters
        ----------
        model : {"bundled", "large"}, default "bundled"
            `large` is slower and more accurate.
        device, precision : str, default "auto"
            As in `load`.

        Returns
        -------
        Detector
            A fitted detector.
        """
        check_choice("pretrained detector", model, PRETRAINED_DIRECTORIES)
        return cls.load(PRETRAINED_DIRECTORIES[model], device, precision)

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto", precision: str = "auto") -> Self:
        """Load a saved detector.

        Parameters
        ----------
        folder : str or Path
            The directory of a saved detector, or the output directory of a run.
        device, precision : str, default "auto"
            The settings `hardware.device` and `hardware.precision` for the tools' models.

        Returns
        -------
        Detector
            A fitted detector.
        """
        return cls.from_model(load_detector(Path(folder), Hardware(device, precision)))

    def save(self, folder: str | Path) -> None:
        """Save the fitted detector to `folder` as JSON and safetensors, replacing any detector there."""
        save_detector(self._get_model(), Path(folder))

    def fit(
        self,
        texts: Iterable[str],
        labels: Iterable[Any],
        splits: Iterable[str] | None = None,
        pairs: Iterable[object] | None = None,
        groups: Iterable[object] | None = None,
        contexts: Iterable[str] | None = None,
    ) -> Self:
        """Fit the EBMs on train and the ensemble and thresholds on dev, then refit the EBMs on both.

        Parameters
        ----------
        texts : iterable of str, of length n_texts
            The training texts. Their series are cached.
        labels : iterable of length n_texts
            1 for a joke or a winner and otherwise 0, or classes, or ratings.
        splits : iterable of {"train", "dev"}, optional
            The split of each text. By default, a seeded 15% are dev.
        pairs : iterable, optional
            A key that a joke shares with its minimal-pair negative, or a winner with its loser. None for an
            unpaired text.
        groups : iterable, optional
            A key, such as the author, whose texts stay in one split.
        contexts : iterable of str, optional
            The text that precedes each text. Texts with the same context stay in one split.

        Returns
        -------
        Detector
            This detector.
        """
        texts = _to_list(texts)
        contexts = None if contexts is None else _validate_contexts(texts, contexts)
        table = _build_table(texts, label=labels, split=splits, pair=pairs, group=groups, context=contexts)
        table, target = _encode_labels(normalize_rows(table), self.target)
        config = self.build_config(target)
        cache = Cache.from_environment()
        table = complete_splits(target.validate_labels(table, []), DEFAULT_SPLIT_SEED, ["dev"])
        table = select_usable_rows(remove_split_duplicates(table), config.tools, cache)
        table = target.validate_labels(table, ["train", "dev"])
        check_dataset(table, config.tools)
        dataset = compute_features(config, table, cache, Executor())
        self.model_ = train_detector(config, dataset, cache, create_provider).model
        return self

    @property
    def classes_(self) -> Array:
        """The classes in the order of the columns of `predict_proba`. Integer names are integers."""
        names = self._get_target().subtask_names
        if len(names) == 1:
            return np.array([0, 1])
        are_integers = all(re.fullmatch(r"0|-?[1-9]\d{0,8}", name) for name in names)
        return np.array(names).astype(int if are_integers else object)

    def predict_proba(
        self,
        texts: Iterable[str],
        contexts: Iterable[str] | None = None,
        against: Iterable[str] | None = None,
    ) -> Array:
        """Predict class probabilities.

        Parameters
        ----------
        texts, contexts, against : iterable of str
            As in `predict`. A detector of winners requires `against`.

        Returns
        -------
        array of shape (n_texts, n_classes)
            A column for each of `classes_`: not a joke and joke, or loses and wins, or each class.
        """
        target = self._get_model().target
        if target.is_regression:
            raise InputError("Ratings have no probabilities. Call predict().")
        if target.is_pairwise and against is None:
            raise InputError("The probabilities of winners need the other texts. Pass against=TEXTS.")
        predictions = self._compute_predictions(texts, contexts, against)
        return predictions if predictions.ndim > 1 else np.column_stack([1 - predictions, predictions])

    def predict(
        self,
        texts: Iterable[str],
        contexts: Iterable[str] | None = None,
        against: Iterable[str] | None = None,
    ) -> Array:
        """Predict a label for each text.

        Parameters
        ----------
        texts : iterable of str, of length n_texts
            The texts to score. They are not cached.
        contexts : iterable of str, optional
            The text that precedes each text.
        against : iterable of str, optional
            For a detector of winners, the text with which each text is compared.

        Returns
        -------
        array of shape (n_texts,)
            1 for a joke and otherwise 0, or the class, or the rating. For winners, 1 if the text beats its
            text in `against` and otherwise 0, or without `against` the text's score.

        Raises
        ------
        InputError
            If a text cannot be scored. `problems` finds all such texts.
        """
        model = self._get_model()
        predictions = self._compute_predictions(texts, contexts, against)
        if model.target.is_pairwise and against is None:
            return predictions
        decisions = model.decide(predictions)
        return self.classes_[decisions] if predictions.ndim > 1 else decisions

    def score(self, texts: Iterable[str], labels: Any, sample_weight: Any = None, **options: Any) -> float:
        """Return the accuracy on `texts` and `labels`, or R² for ratings. `options` go to `predict`."""
        metric = r2_score if self._get_target().is_regression else accuracy_score
        return float(metric(labels, self.predict(texts, **options), sample_weight=sample_weight))

    def transform(self, texts: Iterable[str], contexts: Iterable[str] | None = None) -> pd.DataFrame:
        """Compute the features of texts. Only discovered features require a fit.

        Parameters
        ----------
        texts, contexts : iterable of str
            As in `predict`.

        Returns
        -------
        DataFrame of shape (n_texts, n_proxies)
            A column for each proxy. It has the index of `texts`, if that is a Series.
        """
        source = self.model_ if hasattr(self, "model_") else self.build_config()
        index = texts.index if isinstance(texts, pd.Series) else None
        texts = _to_list(texts)
        contexts = _validate_contexts(texts, contexts)
        _raise_first_error(
            get_input_error(text, source.tools.values(), context, min_word_count=0)
            for text, context in zip(texts, contexts, strict=True)
        )
        chunks = [np.hstack([*chunk.values()]) for chunk in iterate_feature_chunks(source, texts, contexts)]
        columns = [proxy.name for proxies in source.feature_groups.values() for proxy in proxies]
        table = pd.DataFrame(np.vstack(chunks, dtype=float), index, columns)
        return table.loc[:, ~table.columns.duplicated()]

    def fit_transform(self, texts: Iterable[str], labels: Any = None, **options: Any) -> pd.DataFrame:
        """Return the features of `texts`, after a `fit` with `labels` and `options` if `discover` is set.

        Other features are not learned, so a pipeline fits no EBM for them.
        """
        if not self._get_discovery_config().features:
            return self.transform(texts, **options)
        texts = texts if isinstance(texts, pd.Series) else _to_list(texts)
        if options.get("contexts") is not None:
            options["contexts"] = _to_list(options["contexts"])
        return self.fit(texts, labels, **options).transform(texts, options.get("contexts"))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the column names of `transform`. `input_features` is ignored."""
        return np.asarray(self.transform([]).columns, dtype=object)

    def feature_function(
        self, proxy: str, theory: str | None = None, part: str | None = None
    ) -> FeatureFunctionView:
        """Return the function that maps a proxy's value to its contribution.

        Parameters
        ----------
        proxy : str
            The proxy's name, which is a column of `transform`.
        theory : str, optional
            The default is the first theory that has the proxy.
        part : str, optional
            A class or a check. The default is the first.

        Returns
        -------
        FeatureFunctionView
            A notebook displays it as a figure, and its `table` has the steps.
        """
        model = self._get_model()
        return FeatureFunctionView.from_data(model, get_proxy_function(model, proxy, theory, part))

    def explain(self, text: str, against: str | None = None, context: str = "") -> Explanation:
        """Explain the prediction for one text.

        Parameters
        ----------
        text : str
            The text to explain.
        against : str, optional
            Another text. The explanation's `against` then says why one of the two is ahead.
        context : str, optional
            The text that precedes both.

        Returns
        -------
        Explanation
            The prediction, with its summary, reasons and terms.
        """
        return Explanation.from_data(explain_text(self._get_model(), text, against, context))

    def problems(self, texts: Iterable[str], contexts: Iterable[str] | None = None) -> list[str | None]:
        """Return, for each of `texts` with its context in `contexts`, why it cannot be scored, or None."""
        texts = _to_list(texts)
        rows = zip(texts, _validate_contexts(texts, contexts), strict=True)
        if hasattr(self, "model_"):
            errors = [self.model_.get_text_error(text, context) for text, context in rows]
        else:
            tools = self.build_config().tools.values()
            errors = [get_input_error(text, tools, context) for text, context in rows]
        return [error and f"The text {error}." for error in errors]

    def build_config(self, target: Target | None = None) -> DetectorConfig:
        """Return the validated configuration for the parameters. `target` overrides the parameter."""
        theories = self.theories or read_default_settings("theories")["names"]
        if not isinstance(theories, Mapping):
            proxy_set = ProxySet.from_settings(**read_default_settings("proxies"))
            theories = {name: proxy_set.build_proxies(name) for name in theories}
        ebm_defaults = read_default_settings("ebm")
        for name in self.ebm or {}:
            check_choice("EBM setting", name, ebm_defaults)
        config = DetectorConfig(
            tools=dict(self.tools or {"onepass": OnePass()}),
            theories=dict(theories),
            ebm=EBMConfig(**ebm_defaults | dict(self.ebm or {})),
            ensemble=self.ensemble or EnsembleConfig(**read_default_settings("ensemble")),
            target=target or _resolve_target(self.target),
            seed=self.seed,
            fixed_threshold=self.threshold,
            hard_negative_count=get_hard_negative_count(self.checks, self.variants),
            discover=self._get_discovery_config(),
        )
        return config.validate(Cache.from_environment())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        if self._get_target().is_regression:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        else:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        return tags

    def _compute_predictions(
        self, texts: Iterable[str], contexts: Iterable[str] | None, against: Iterable[str] | None
    ) -> Array:
        """Return the ensemble's predictions or, with `against`, each text's probability of winning."""
        model = self._get_model()
        texts = _to_list(texts)
        contexts = _validate_contexts(texts, contexts)
        _raise_first_error(map(model.get_text_error, texts, contexts, strict=True))
        predictions = model.predict(texts, contexts)
        if against is None:
            return predictions
        against = _to_list(against)
        if len(against) != len(texts):
            raise InputError(f"Give one other text for each of the {len(texts)} texts, not {len(against)}.")
        scores = zip(predictions, self._compute_predictions(against, contexts, None), strict=True)
        return np.array([compare_scores(model.target, *pair)["probability"] for pair in scores])

    def _get_discovery_config(self) -> DiscoveryConfig:
        if isinstance(self.discover, DiscoveryConfig):
            return self.discover
        return DiscoveryConfig(operator.index(self.discover))

    def _get_target(self) -> Target:
        return self.model_.target if hasattr(self, "model_") else _resolve_target(self.target)

    def _get_model(self) -> DetectorModel:
        check_is_fitted(self, msg="This detector is not fitted. Call fit(), or use Detector.pretrained().")
        return self.model_


def _raise_first_error(errors: Iterable[str | None]) -> None:
    for index, error in enumerate(errors):
        if error:
            raise InputError(f"The text at index {index} {error}. problems(texts) lists all invalid texts.")


def _to_list(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | pd.DataFrame):
        raise InputError(f"Pass a list or column of texts, not a {type(texts).__name__}.")
    return list(texts)


def _validate_contexts(texts: list[str], contexts: Iterable[Any] | None) -> list[str]:
    """Return one context for each of `texts`. A missing context becomes an empty string."""
    contexts = [""] * len(texts) if contexts is None else _to_list(contexts)
    if len(contexts) != len(texts):
        raise InputError(f"Give one context for each of the {len(texts)} texts, not {len(contexts)}.")
    return ["" if pd.isna(context) else context for context in contexts]


def _build_table(texts: list[str], **columns: Iterable[Any] | None) -> pd.DataFrame:
    """Build a dataset table from `texts` and those `columns` that are not None."""
    values = {name: list(column) for name, column in columns.items() if column is not None}
    for name, column in values.items():
        if len(column) != len(texts):
            raise InputError(f"Give one {name} for each of the {len(texts)} texts, not {len(column)}.")
    for split in set(values.get("split", ())):
        check_choice("split", split, ["train", "dev"])
    ids = [f"texts[{index}]" for index in range(len(texts))]
    table = pd.DataFrame({"id": ids, "text": texts, "split": "train", "weight": 1.0} | values)
    for name in values.keys() & {"pair", "group"}:
        table[name] = pd.Series(values[name], dtype=object).map(str, na_action="ignore")
    return table


def _resolve_target(target: Target | str | None) -> Target:
    if not isinstance(target, str):
        return target or BinaryTarget()
    check_choice("target", target, TARGETS_BY_NAME)
    return TARGETS_BY_NAME[target]()


def _encode_labels(table: pd.DataFrame, target: Target | str | None) -> tuple[pd.DataFrame, Target]:
    """Infer `target` from the labels if it is None, and convert multiclass labels to class indices."""
    labels = table["label"]
    if target is None and labels.nunique() > 2:
        target = MulticlassTarget(_infer_class_names(labels))
    target = _resolve_target(target)
    if not target.is_multiclass:
        return table, target
    names = labels.map(_format_class_name)
    for name in names.unique():
        check_choice("class", name, target.class_names)
    return table.assign(label=parse_labels(target, names)), target


def _infer_class_names(labels: pd.Series[Any]) -> list[str]:
    values = labels.dropna().infer_objects()
    class_count = values.nunique()
    is_numeric = pd.api.types.is_numeric_dtype(values)
    if is_numeric and (class_count > MAX_NUMERIC_CLASSES or (values % 1).any()):
        raise InputError(
            f"The labels are numbers with {class_count:,} values. To predict them as ratings, use "
            'Detector(target="rating"). If they stand for classes, pass them as strings.'
        )
    if class_count > MAX_CLASSES:
        raise InputError(f"The labels have {class_count:,} values; the limit is {MAX_CLASSES} classes.")
    return list(map(_format_class_name, np.unique(values.to_numpy() if is_numeric else values.to_numpy(str))))


def _format_class_name(label: object) -> str:
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)
