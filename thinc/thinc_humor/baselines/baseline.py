"""The interfaces of baselines and benchmarks, and the choice of their thresholds."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self, override

import numpy as np

from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.hardware import Hardware, omit_code_path
from thinc_humor.runtime.hashing import compute_digest, get_settings
from thinc_humor.targets.base import Target
from thinc_humor.targets.classification import BinaryTarget

if TYPE_CHECKING:
    import pandas as pd

    from thinc_humor.detector.training import TrainingResult


@dataclass
class Baseline(ABC):
    """A model that is scored next to the detector. A subclass is a dataclass whose fields are its settings.

    Attributes
    ----------
    key : str
        Identifies the class in digests. It defaults to the class name.
    targets : tuple of type
        The target classes that the model can learn. A run with another target skips it.
    input_column : {"text", "state"}
        The column that the model learns from. A run without that column skips it.
    stage : str
        The name under which the training time is logged.
    threshold : float or None
        The fixed threshold of a rule that ignores the texts. With None, it is chosen on held-out rows.
    learns_ranks : bool
        Whether labels may lie between 0 and 1. The Reddit study then passes the rank of each score.
    """

    key: ClassVar[str]
    targets: ClassVar[tuple[type[Target], ...]] = (BinaryTarget,)
    input_column: ClassVar[str] = "text"
    stage: ClassVar[str] = "baselines"
    threshold: ClassVar[float | None] = None
    learns_ranks: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.key = vars(cls).get("key", cls.__name__)

    @property
    def target(self) -> Target:
        """The target of the current run. Set by `bind_target`; not configurable."""
        return vars(self).get("_target") or BinaryTarget()

    def supports_target(self, target: Target) -> bool:
        """Return whether `target` is an instance of a class in `targets`."""
        return isinstance(target, self.targets)

    def bind_target(self, target: Target) -> Self:
        """Return a copy of the model that learns `target`."""
        baseline = copy(self)
        vars(baseline)["_target"] = target
        return baseline

    @abstractmethod
    def fit_predict(self, train_rows: pd.DataFrame, rows: pd.DataFrame, seed: int, cache: Cache, /) -> Array:
        """Fit the model on `train_rows`, and predict `rows`.

        Parameters
        ----------
        train_rows : DataFrame
            Has the columns `label`, `weight` and `input_column`.
        rows : DataFrame
            Has only `input_column`.
        seed : int
            The seed of all random draws.
        cache : Cache
            The store for expensive results.

        Returns
        -------
        ndarray of shape (row_count,) or (row_count, class_count)
            Probabilities, ratings or pairwise scores, depending on `target`.
        """

    def predict_held_out(self, table: pd.DataFrame, seed: int, cache: Cache) -> Arrays:
        """Predict the dev rows of `table` after fitting train, and any test rows after fitting both."""
        from thinc_humor.datasets.splits import Splits

        splits = Splits(table)
        return {
            split: self.fit_predict(train_rows, rows[[self.input_column]], seed, cache)
            for split, train_rows in {"dev": splits.train, "test": splits.train_dev}.items()
            if len(rows := splits[split])
        }

    def identity(self) -> dict[str, Any]:
        """Return every setting that affects the predictions, as JSON values."""
        return get_settings(self)

    def compute_digest(self) -> str:
        """Return a digest of `key` and `identity` that does not depend on the CPU's instruction set."""
        return compute_digest(self.key, omit_code_path(self.identity()))


@dataclass
class Benchmark(Baseline):
    """An expensive black-box baseline, whose training is timed as a separate stage.

    Attributes
    ----------
    hardware : Hardware
        The device and precision of training and inference.
    """

    hardware: Hardware = field(default_factory=Hardware, kw_only=True, compare=False)

    stage = "benchmark"
    cache_version: ClassVar[int] = 2
    """Increase it in a subclass to invalidate that model's cached results."""

    @override
    def identity(self) -> dict[str, Any]:
        return super().identity() | {"version": self.cache_version} | self.hardware.get_identity()


def choose_baseline_threshold(
    baseline: Baseline, training: TrainingResult, table: pd.DataFrame, dev_predictions: Array, cache: Cache
) -> float:
    """Choose the threshold of `baseline` on the same held-out rows as the detector's.

    Parameters
    ----------
    baseline : Baseline
        The model. It is refitted on each of the detector's selection folds.
    training : TrainingResult
        The detector's training, which gives the folds, the seed and the threshold rule.
    table : DataFrame
        The rows that `baseline` was given. Hard negatives among them join the fold of their `joke`.
    dev_predictions : ndarray
        The predictions of `baseline` for the dev rows of `table`.
    cache : Cache
        The store for the folds' results.
    """
    import pandas as pd

    from thinc_humor.datasets.splits import Splits

    if baseline.threshold is not None:
        return baseline.threshold
    config = training.model.config
    rows, predictions = [Splits(table).dev], [dev_predictions]
    for fold in [] if config.fixed_threshold else training.selection_folds:
        fold_table = training.dataset.to_baseline_table().loc[fold.index].assign(split=fold["split"])
        if "joke" in table and "joke" not in fold_table:
            hard_negatives = table[table["joke"].isin(fold.index)]
            hard_negatives = hard_negatives.assign(split=hard_negatives["joke"].map(fold["split"]))
            fold_table = pd.concat([fold_table, hard_negatives], ignore_index=True)
        rows.append(Splits(fold_table).dev)
        predictions.append(baseline.predict_held_out(fold_table, config.seed, cache)["dev"])
    return config.choose_threshold(pd.concat(rows), np.concatenate(predictions))
