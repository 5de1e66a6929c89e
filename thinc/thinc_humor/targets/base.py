"""The interface of a prediction target, and the table operations that follow from its attributes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from thinc_humor.metrics.scores import Metric
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.hashing import get_settings

if TYPE_CHECKING:
    import pandas as pd

MIN_SPLIT_SIZES = {"train": 10, "dev": 2, "test": 2}
"""The minimum number of texts per class, of rated texts, or of pairs in each split."""
VOICE = "voice"
"""The stored name of a binary target's only subtask, which separates jokes from other texts."""

type OutputFields = dict[str, Any]
"""One prediction as JSON values, by output column."""
type ErrorKind = Literal[
    "false_negative", "false_positive", "too_low", "too_high", "wrong_class", "wrong_winner"
]


@dataclass
class PredictionSummary:
    """The decision for one text, with the quantities from which its explanation is built.

    Attributes
    ----------
    fields : dict
        The columns that `predict` adds to the text's row.
    primary_field : str
        The key in `fields` of the numeric prediction.
    strength : float
        The value by which two texts are compared.
    details : dict
        Further JSON values of an explanation, such as the threshold.
    direction : int
        1 if the reasons are the terms that raise the prediction, and -1 if they are those that lower it.
    subtask_index : int
        The index in `Target.subtask_names` of the model whose terms give the reasons.
    closeness : float
        The probability of a joke as a fraction of the threshold, up to 1. It scales trigger word scores.
    shows_trigger_word : bool
        Whether the explanation names the word on which the joke turns.
    """

    fields: OutputFields
    primary_field: str
    strength: float
    details: OutputFields = field(default_factory=dict)
    direction: int = 1
    subtask_index: int = 0
    closeness: float = 0.0
    shows_trigger_word: bool = False


class Target(ABC):
    """What a detector predicts: the labels, the loss, the metrics and the decision rule.

    A subclass is a dataclass. Its fields, except `compare=False` ones, are saved with a detector.

    Attributes
    ----------
    key : str
        Identifies the class in saved detectors and runs. It defaults to the class name.
    stored_field_names : dict of str to str
        The saved name of each field whose name in Python differs.
    task_name : str
        Identifies the task in error messages.
    metrics : dict of str to Metric
        The metrics of every model, by their names in results.
    primary_metric : str
        The metric that gets confidence intervals and leads each table.
    secondary_metrics : tuple of str
        Metrics that resolve smaller differences than the primary one. Comparisons include them.
    report_metrics : tuple of str
        The metrics that the report shows next to the primary one.
    sweep_metric : str
        The default objective of a sweep.
    chance_metric : str
        The name in results of the p-value against chance.
    trivial_baseline : str
        The name of the first baseline that a detector must beat.
    decision_column : str
        The name of the column of decisions.
    class_names : sequence of str
        For a multiclass target, the name of each label.
    has_threshold : bool
        Whether decisions depend on a threshold that users can see and set.
    is_directed : bool
        Whether the hypotheses predict the direction of the label, so that models can be monotone in it.
    is_multiclass, is_regression, is_pairwise : bool
        Whether a label is one of several classes, a real number, or the outcome of a comparison of two rows.
    is_one_vs_rest : bool
        Whether this is the target of one subtask of a multiclass target.
    """

    registry: ClassVar[dict[str, type[Target]]] = {}
    key: ClassVar[str]
    stored_field_names: ClassVar[dict[str, str]] = {}
    task_name: ClassVar[str]
    metrics: ClassVar[dict[str, Metric]]
    primary_metric: ClassVar[str]
    secondary_metrics: ClassVar[tuple[str, ...]] = ()
    report_metrics: ClassVar[tuple[str, ...]]
    sweep_metric: ClassVar[str]
    chance_metric: ClassVar[str]
    trivial_baseline: ClassVar[str]
    decision_column: ClassVar[str]
    has_threshold: ClassVar[bool] = False
    is_directed: ClassVar[bool] = True
    is_multiclass: ClassVar[bool] = False
    is_regression: ClassVar[bool] = False
    is_pairwise: ClassVar[bool] = False
    is_one_vs_rest: ClassVar[bool] = False
    class_names: Sequence[str] = ()

    def __init_subclass__(cls) -> None:
        cls.key = vars(cls).get("key", cls.__name__)
        Target.registry[cls.key] = cls

    @property
    @abstractmethod
    def subtask_names(self) -> list[str]:
        """The names of the additive models from which predictions are combined."""

    @property
    def subtask_target(self) -> Target:
        """The target of each of the additive models in `subtask_names`."""
        return self

    def to_dict(self) -> dict[str, Any]:
        """Return the `target` and `target_settings` entries of a saved detector or run."""
        names = self.stored_field_names
        settings = {names.get(name, name): value for name, value in get_settings(self).items()}
        return {"target": self.key, "target_settings": settings}

    @abstractmethod
    def validate_labels(self, table: pd.DataFrame, splits: Sequence[str]) -> pd.DataFrame:
        """Return `table` with a numeric `label` column.

        Raises
        ------
        InputError
            If a label is invalid, or one of `splits` is smaller than `MIN_SPLIT_SIZES` allows.
        """

    def fit(self, labels: Array) -> Self:
        """Return a target that has the statistics of the training `labels`, without modifying this one."""
        return self

    def apply_link(self, logits: Array) -> Array:
        """Convert an additive model's `logits`, the sums of its terms, to predictions."""
        return logits

    def compute_loss(self, labels: Array, logits: Array) -> tuple[Array, Array]:
        """Compute the loss of an additive model. The default is the logistic loss.

        Parameters
        ----------
        labels, logits : ndarray of shape (row_count,)

        Returns
        -------
        losses, gradients : ndarray of shape (row_count,)
            Each row's loss, and its derivative with respect to the logit.
        """
        return np.logaddexp(0, logits) - labels * logits, compute_sigmoid(logits) - labels

    def choose_threshold(self, labels: Array, predictions: Array, weights: Array) -> float:
        """Choose the `threshold` argument of `decide` from a model's held-out predictions.

        Parameters
        ----------
        labels, weights : ndarray of shape (row_count,)
        predictions : ndarray of shape (row_count,) or (row_count, class_count)
        """
        return 0.0

    @abstractmethod
    def decide(self, predictions: Array, threshold: float) -> Array:
        """Convert `predictions` to predicted labels, given the model's `threshold`."""

    def build_columns(self, rows: pd.DataFrame, model: str, predictions: Array, threshold: float) -> Arrays:
        """Return the columns of a prediction table for the `predictions` of `model` on `rows`."""
        return {model: predictions, get_decision_column(self, model): self.decide(predictions, threshold)}

    def compute_agreements(self, rows: pd.DataFrame, model: str) -> Array:
        """Return how well each prediction of `model` in `rows` agrees with its label. Chance has mean 0."""
        ranks = rows[[model, "label"]].rank(pct=True)
        return np.asarray((ranks - ranks.mean()).prod(axis=1))

    @abstractmethod
    def find_errors(self, rows: pd.DataFrame) -> dict[ErrorKind, pd.DataFrame]:
        """Return the ensemble's errors in the prediction table `rows`, by kind and with the worst first."""

    @abstractmethod
    def summarize_prediction(self, prediction: Any, threshold: float) -> PredictionSummary:
        """Summarize the `prediction` for one text: a number, or an array of class probabilities."""


def compute_sigmoid(logits: Array) -> Array:
    """Apply the logistic function to `logits`. Importing SciPy's `expit` would slow down `explain`."""
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def format_labels(target: Target, labels: Array) -> Array:
    """Convert numeric `labels` or decisions to their values in a file: class names, if `target` has them."""
    return np.array(target.class_names, dtype=object)[labels] if target.is_multiclass else labels


def parse_labels(target: Target, cells: pd.Series[str]) -> Array:
    """Convert `cells` that `format_labels` wrote back to the numeric labels of `target`."""
    if target.is_multiclass:
        cells = cells.map(target.class_names.index)
    return cells.to_numpy(float if target.is_regression else int)


def split_into_subtasks(target: Target, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return `rows` for each subtask of `target`, with the labels that its additive model learns."""
    if not target.is_multiclass:
        return dict.fromkeys(target.subtask_names, rows)
    names = enumerate(target.subtask_names)
    return {name: rows.assign(label=(rows["label"] == label).astype(int)) for label, name in names}


def combine_subtask_predictions(predictions: Sequence[Array]) -> Array:
    """Return the only array in `predictions`, or normalize several to one probability column per class."""
    if len(predictions) == 1:
        return predictions[0]
    matrix = np.column_stack(predictions)
    return np.asarray(matrix / matrix.sum(axis=1, keepdims=True))


def find_partners(target: Target, rows: pd.DataFrame) -> Array | None:
    """Return the index of the other row of each pair in `rows`, or None unless `target` is pairwise."""
    if not target.is_pairwise:
        return None
    pairs = np.argsort(rows["pair"].to_numpy(), kind="stable").reshape(-1, 2)
    partners = np.empty(len(rows), dtype=int)
    partners[pairs] = pairs[:, ::-1]
    return partners


def subtract_partners(target: Target, values: Array, rows: pd.DataFrame) -> Array:
    """Return the `values` of `rows`, minus those of each row's partner if `target` is pairwise."""
    partners = find_partners(target, rows)
    return values if partners is None else values - values[partners]


def get_decision_column(target: Target, model: str) -> str:
    """Return the name of the column with the decisions of `model` in a prediction table."""
    return f"{model}_{target.decision_column}"


def get_metric_input(target: Target, rows: pd.DataFrame, model: str, metric: str) -> Array:
    """Return the decisions or predictions of `model` in `rows`, whichever the named `metric` scores."""
    if target.metrics[metric].uses_decisions:
        return rows[get_decision_column(target, model)].to_numpy()
    if target.is_multiclass:
        return rows[[f"{model}:{name}" for name in target.class_names]].to_numpy()
    return rows[model].to_numpy()
