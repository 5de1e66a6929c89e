"""Calculators: functions that reduce one series to one number."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import numpy as np

from thinc_humor.runtime.arrays import Array, Ragged
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.tools.series import Words, count_trailing_punctuation

MIN_SERIES_LENGTH = 3
"""Most calculators fail on a shorter series, so all its features are missing."""
LOG_ODDS_EPSILON = 1e-6
TSFRESH_MODULE = "tsfresh.feature_extraction.feature_calculators"


def get_punchline_start(token_count: int) -> int:
    """Return the index at which the last third of `token_count` tokens starts. Calculators see no words."""
    return 2 * token_count // 3


def _get_punchline(matrix: Array) -> Array:
    return matrix[:, get_punchline_start(matrix.shape[1]) :]


def _compute_step_sizes(matrix: Array) -> Array:
    return np.asarray(np.abs(np.diff(matrix)))


def _compute_linear_trend(matrix: Array, attr: str) -> Array:
    from scipy.stats import linregress

    return np.asarray(getattr(linregress(np.indices(matrix.shape)[1], matrix, axis=1), attr))


def _compute_aggregated_trend(matrix: Array, attr: str, chunk_len: int, f_agg: str) -> Array:
    if chunk_len >= matrix.shape[1]:
        return np.full(len(matrix), np.nan)
    chunks = np.split(matrix, range(chunk_len, matrix.shape[1], chunk_len), axis=1)
    return _compute_linear_trend(np.column_stack([getattr(chunk, f_agg)(axis=1) for chunk in chunks]), attr)


BUILTIN_CALCULATORS: dict[str, Callable[[Array], Any]] = {
    "max_change": lambda matrix: _compute_step_sizes(matrix).max(axis=1),
    # The relative position of the token at which the largest step ends.
    "max_change_timing": lambda matrix: (_compute_step_sizes(matrix).argmax(axis=1) + 1) / matrix.shape[1],
    "average": lambda matrix: matrix.mean(axis=1),
    "peak": lambda matrix: matrix.max(axis=1),
    "total": lambda matrix: matrix.sum(axis=1),
    "average_step": lambda matrix: _compute_step_sizes(matrix).mean(axis=1),
    "final": lambda matrix: matrix[:, -1],
    "final_step": lambda matrix: matrix[:, -1] - matrix[:, -2],
    "setup_level": lambda matrix: matrix[:, : get_punchline_start(matrix.shape[1])].mean(axis=1),
    "punchline_level": lambda matrix: _get_punchline(matrix).mean(axis=1),
    "punchline_peak": lambda matrix: _get_punchline(matrix).max(axis=1),
    # The change from the setup's last token to the text's last token.
    "punchline_shift": lambda matrix: matrix[:, -1] - matrix[:, get_punchline_start(matrix.shape[1]) - 1],
}
"""Functions of a matrix with one series per row. Configs and saved detectors refer to the keys.

tsfresh has equivalents of four of them, but a detector that does not import it starts seconds sooner.
"""
VECTORIZED_CALCULATORS: dict[str, Callable[..., Any]] = BUILTIN_CALCULATORS | {
    # These replace tsfresh's slow functions of the same names and parameters, which take one series per call.
    "linear_trend": _compute_linear_trend,
    "agg_linear_trend": _compute_aggregated_trend,
}


@cache
def load_calculator_functions() -> dict[str, Any]:
    """Return the built-in calculators and those of tsfresh by key, except the one that needs a date index."""
    from tsfresh.feature_extraction import feature_calculators

    tsfresh_functions = {
        name: function
        for name, function in vars(feature_calculators).items()
        if hasattr(function, "fctype") and not hasattr(function, "index_type")
    }
    return tsfresh_functions | BUILTIN_CALCULATORS


@dataclass
class SeriesByLength:
    """Series stacked into one matrix per length, which is much faster to compute on and to send to a worker.

    Attributes
    ----------
    series_count : int
        The number of series, including those shorter than `MIN_SERIES_LENGTH`, which are in no matrix.
    matrices : list of (ndarray, ndarray)
        For each length, the indices of its series and their matrix.
    """

    series_count: int
    matrices: list[tuple[Array, Array]]

    @classmethod
    def from_ragged(cls, series: Ragged) -> Self:
        """Group the rows of `series` by their length."""
        lengths = np.diff(series.offsets)
        matrices = []
        for length in np.unique(lengths[lengths >= MIN_SERIES_LENGTH]):
            indices = np.flatnonzero(lengths == length)
            matrices.append((indices, series.values[series.offsets[indices, None] + np.arange(length)]))
        return cls(len(series), matrices)


@dataclass
class Calculator:
    """A function that reduces a series to a number, with its parameters.

    Attributes
    ----------
    function : str
        The key of a built-in calculator, or a function in `tsfresh.feature_extraction.feature_calculators`.
    parameters : dict
        Keyword arguments of the function.
    per_token : bool
        Divide the result by the length of the series, to turn a count into a rate.
    log_odds : bool
        Convert probabilities to log-odds first, since differences are compressed near 0 and 1.
    to_last_word : bool
        Drop the text's trailing punctuation. Otherwise, the last step mostly shows whether there is any.
    by_word : bool
        Use only the last token of each word, so that a word of several tokens is one step.
    """

    function: str
    parameters: dict[str, Any] = field(default_factory=dict)
    per_token: bool = False
    log_odds: bool = False
    to_last_word: bool = False
    by_word: bool = False

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """Build a calculator from `settings` in a config file or from `to_dict`."""
        return cls(**settings)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings under their keys in config files and saved detectors."""
        return {
            "function": self.function,
            "parameters": dict(self.parameters),
            "per_token": self.per_token,
            "log_odds": self.log_odds,
            "to_last_word": self.to_last_word,
            "by_word": self.by_word,
        }

    @property
    def token_selection(self) -> tuple[bool, bool]:
        """The arguments of `Ragged.select_tokens` that give this calculator's input."""
        return self.to_last_word, self.by_word

    @property
    def is_vectorized(self) -> bool:
        """Whether the function processes a matrix of series in one call, without tsfresh."""
        return self.function in VECTORIZED_CALCULATORS

    def validate(self) -> None:
        """Apply the calculator to a random series, so that a bad setting fails before the tools have run."""
        self._get_function()
        try:
            self.apply([np.random.default_rng(0).random(30)])
        except Exception as error:
            is_builtin = self.function in BUILTIN_CALCULATORS
            advice = "It takes none." if is_builtin else f"See {TSFRESH_MODULE}.{self.function}."
            raise InputError(
                f"The calculator {self.function} fails with the parameters {self.parameters} ({error!r}). "
                + advice
            ) from error

    def apply(self, series: Sequence[Array] | SeriesByLength) -> Array:
        """Return one value for each of `series`, or NaN where the function has no finite value."""
        if not isinstance(series, SeriesByLength):
            series = SeriesByLength.from_ragged(Ragged.from_rows(series))
        values = np.full(series.series_count, np.nan)
        with warnings.catch_warnings(action="ignore"):
            for indices, matrix in series.matrices:
                values[indices] = self._apply_to_matrix(matrix.astype(np.float64))
        return np.where(np.isfinite(values), values, np.nan)

    def _get_function(self) -> Any:
        if self.is_vectorized:
            return VECTORIZED_CALCULATORS[self.function]
        check_choice("calculator", self.function, load_calculator_functions())
        return load_calculator_functions()[self.function]

    def _apply_to_matrix(self, matrix: Array) -> Array:
        function = self._get_function()
        if self.log_odds:
            matrix = np.log(matrix + LOG_ODDS_EPSILON) - np.log(1 - matrix + LOG_ODDS_EPSILON)
        if self.is_vectorized:
            values = function(matrix, **self.parameters)
        elif function.fctype == "combiner":
            values = [value for row in matrix for _, value in function(row, param=[self.parameters])]
        else:
            values = [function(row, **self.parameters) for row in matrix]
        if self.function in ("skewness", "kurtosis"):  # For a constant, pandas gives 0 or NaN by version.
            values = np.where(np.ptp(matrix, axis=1) == 0, 0, values)
        return np.asarray(values, dtype=np.float64) / (matrix.shape[1] if self.per_token else 1)


def locate_tokens(calculator: Calculator, series: Array, tokens: Sequence[str] = ()) -> list[int]:
    """Return the indices of the tokens that determine the value of `calculator` on `series`.

    The list is empty if the calculator describes the whole series. `tokens` are the tokens' texts, from which
    word boundaries and trailing punctuation are found.
    """
    if calculator.by_word and tokens:
        word_ends = np.unique(Words.from_tokens(tokens).last_tokens)
        return [int(word_ends[index]) for index in _locate_values(calculator, series[word_ends])]
    if calculator.to_last_word:
        token_starts = np.cumsum([0, *map(len, tokens)])[:-1]
        series = series[: len(series) - count_trailing_punctuation("".join(tokens), token_starts)]
    return _locate_values(calculator, series)


def _locate_values(calculator: Calculator, series: Array) -> list[int]:
    if len(series) < MIN_SERIES_LENGTH:
        return []
    values = series.astype(np.float64)
    parameters = calculator.parameters
    indices = np.arange(len(values))
    punchline_start = get_punchline_start(len(values))
    match calculator.function:
        case "max_change" | "max_change_timing":
            selected = indices[[_compute_step_sizes(values).argmax() + 1]]
        case "final" | "final_step":
            selected = indices[-1:]
        case "setup_level":
            selected = indices[:punchline_start]
        case "punchline_level" | "punchline_shift":
            selected = indices[punchline_start:]
        case "punchline_peak":
            selected = indices[[punchline_start + values[punchline_start:].argmax()]]
        case "peak" | "maximum" | "first_location_of_maximum" | "last_location_of_maximum":
            selected = indices[values == values.max()][[-1 if "last" in calculator.function else 0]]
        case "minimum" | "first_location_of_minimum" | "last_location_of_minimum":
            selected = indices[values == values.min()][[-1 if "last" in calculator.function else 0]]
        case "index_mass_quantile" if values.any():
            selected = indices[np.abs(values).cumsum() / np.abs(values).sum() >= parameters["q"]][:1]
        case "energy_ratio_by_chunks":
            selected = np.array_split(indices, parameters["num_segments"])[parameters["segment_focus"]]
        case "number_crossing_m":
            selected = indices[1:][np.diff(values > parameters["m"])]
        case "ratio_beyond_r_sigma":
            selected = indices[np.abs(values - values.mean()) > parameters["r"] * values.std()]
        case "number_peaks":
            from scipy.signal import argrelmax

            [peaks] = argrelmax(values, order=parameters["n"])
            selected = peaks[(peaks >= parameters["n"]) & (peaks < len(values) - parameters["n"])]
        case "number_cwt_peaks":
            from scipy.signal import find_peaks_cwt

            with np.errstate(all="ignore"):  # SciPy divides by the noise level, which can be zero.
                selected = find_peaks_cwt(values, np.arange(1, parameters["n"] + 1))
        case _:
            return []
    return [int(index) for index in selected]
