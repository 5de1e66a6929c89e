"""The Optuna layer of a sweep: its search space, and a stored study that any number of workers share."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import optuna
import pandas as pd
from optuna.exceptions import ExperimentalWarning, StorageInternalError
from optuna.storages import RDBStorage, fail_stale_trials
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from thinc_humor.harness.overrides import RANGE_FIELDS, format_value
from thinc_humor.runtime.errors import InputError, redact_secrets

MAX_MISSED_HEARTBEATS = 4
STATE_NAMES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
STARTUP_TRIAL_COUNT = 5
"""Number of trials that must be complete before any trial is pruned."""


class TrialFailedError(Exception):
    """A trial failed because of its settings. It counts toward `sweep.trials`, and the sweep continues."""


@dataclass
class Dimension:
    """One searched setting, with either `choices` or `range`.

    Attributes
    ----------
    key : str
        Dotted config key.
    choices : list or None
        Categorical values. Non-numeric values are in Hydra's override grammar, because Optuna stores only
        primitive types.
    range : dict or None
        `low`, `high`, and optionally `log` or `step`.
    """

    key: str
    choices: list[Any] | None = None
    range: dict[str, Any] | None = None

    @classmethod
    def from_settings(cls, key: str, values: Any) -> Self:
        """Validate `values`, the list or range at `sweep.space.KEY`, and return its dimension."""
        if isinstance(values, list) and values:
            choices = [value if _is_number(value) else format_value(value) for value in values]
            return cls(key, choices=choices)
        is_range = isinstance(values, Mapping) and set(values) <= RANGE_FIELDS
        if not (is_range and _is_number(values.get("low")) and _is_number(values.get("high"))):
            raise InputError(
                f"sweep.space.{key} must be a list of values, or a range such as {{low: 8, high: 64}}."
            )
        step, is_log = values.get("step", 1), values.get("log", False)
        if not (_is_number(step) and step > 0):
            raise InputError(f"sweep.space.{key}.step must be a number above 0, not {step}.")
        if is_log not in (True, False):
            raise InputError(f"sweep.space.{key}.log must be true or false, not {is_log}.")
        if not values["low"] <= values["high"] or (is_log and (values["low"] <= 0 or "step" in values)):
            raise InputError(
                f"sweep.space.{key} needs low below high. With log, low must be above 0 and step must be "
                f"omitted. Got {dict(values)}."
            )
        return cls(key, range=dict(values))

    @property
    def boundary_values(self) -> list[Any]:
        """Both ends of the range, or all the choices."""
        return [self.range["low"], self.range["high"]] if self.range else list(self.choices or [])

    def suggest_value(self, trial: optuna.Trial) -> Any:
        """Sample the value of this dimension for `trial`."""
        if not self.range:
            return trial.suggest_categorical(self.key, self.boundary_values)
        is_integer = all(isinstance(value, int) for value in self.range.values())
        return (trial.suggest_int if is_integer else trial.suggest_float)(self.key, **self.range)


def parse_search_space(space: Mapping[str, Any], prefix: str = "") -> list[Dimension]:
    """Return the dimensions of `space`, which is nested like the config. A null removes an inherited key."""
    dimensions = []
    for key, values in space.items():
        if isinstance(values, Mapping) and RANGE_FIELDS.isdisjoint(values):
            dimensions += parse_search_space(values, f"{prefix}{key}.")
        elif values is not None:
            dimensions.append(Dimension.from_settings(prefix + key, values))
    return dimensions


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


@dataclass
class Study:
    """One worker's handle on a stored Optuna study.

    Attributes
    ----------
    optuna_study : optuna.Study
        The study, which persists after the worker exits.
    seed : int
        Seed from which the sampler seed of every trial is derived.
    worker_id : str
        MLflow run id of this worker.
    """

    optuna_study: optuna.Study
    seed: int
    worker_id: str

    @classmethod
    def from_storage(
        cls, storage: RDBStorage, names: list[str], *, minimize: bool, prune: bool, seed: int, worker_id: str
    ) -> Self:
        """Load the first of `names` that exists in `storage`, or create a study called `names[0]`."""
        stored_names = optuna.get_all_study_names(storage)
        optuna_study = optuna.create_study(
            storage=storage,
            study_name=next((name for name in names if name in stored_names), names[0]),
            direction="minimize" if minimize else "maximize",
            pruner=optuna.pruners.MedianPruner(STARTUP_TRIAL_COUNT) if prune else optuna.pruners.NopPruner(),
            load_if_exists=True,
        )
        return cls(optuna_study, seed, worker_id)

    def run_trials(self, objective: Callable[[optuna.Trial], float], trial_count: int) -> bool:
        """Run `objective` until `trial_count` trials have ended, replacing the trials of killed workers.

        Returns
        -------
        bool
            Whether this worker should evaluate the best trial. It should if it ran the last trial, which all
            workers agree on without a lock, or if the study was already complete when it started.
        """

        def run_trial(trial: optuna.Trial) -> float:
            trial.set_user_attr("worker", self.worker_id)
            # With one seed for all trials, a second worker or a resumed sweep would repeat the first trials.
            self.optuna_study.sampler = optuna.samplers.TPESampler(
                seed=(self.seed * 100_003 + trial.number) % 2**32, constant_liar=True
            )
            return objective(trial)

        is_first_check = True
        while True:
            with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
                fail_stale_trials(self.optuna_study)
            trials = self.get_trials()
            if len(trials) < trial_count:
                self.optuna_study.optimize(run_trial, n_trials=1, catch=TrialFailedError)
            elif any(trial.state == TrialState.RUNNING for trial in trials):
                time.sleep(1)
            else:
                last_trial = max(trials, key=lambda trial: (trial.datetime_complete, trial.number))
                return is_first_check or bool(last_trial.user_attrs["worker"] == self.worker_id)
            is_first_check = False

    def get_trials(self) -> list[FrozenTrial]:
        """Return the trials that count toward `sweep.trials`: all except those whose worker was killed."""
        return [
            trial
            for trial in self.optuna_study.get_trials(deepcopy=False)
            if "worker" in trial.user_attrs
            and (trial.state != TrialState.FAIL or "error" in trial.user_attrs)
        ]

    def get_best_trial(self) -> FrozenTrial:
        """Return the best complete trial, or raise InputError with the last error if there is none."""
        trials = self.get_trials()
        if not any(trial.state == TrialState.COMPLETE for trial in trials):
            raise InputError(f"Every trial failed, the last with {trials[-1].user_attrs.get('error')}")
        return self.optuna_study.best_trial

    def build_trial_table(self) -> pd.DataFrame:
        """Return the rows of trials.csv. The column `best` is the best objective value up to that trial."""
        table = pd.DataFrame(
            {"trial": trial.number, "state": STATE_NAMES[trial.state], "value": trial.value, **trial.params}
            | {key: trial.user_attrs.get(key) for key in ("accuracy", "terms", "logits", "error", "run_id")}
            for trial in self.get_trials()
            if trial.state in STATE_NAMES
        )
        values = table["value"].where(table["state"] == "complete")
        best_values = values.cummin() if self.optuna_study.direction.name == "MINIMIZE" else values.cummax()
        return table.assign(value=values, best=best_values.ffill())

    def compute_importances(self) -> dict[str, float]:
        """Return the importance of every searched key, or nothing if the objective never varied."""
        if self.build_trial_table()["value"].nunique() < 2:
            return {}
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Warns about few trials.
            return optuna.importance.get_param_importances(self.optuna_study)


def open_storage(url: str, heartbeat_seconds: int, on_stale: Callable[[FrozenTrial], None]) -> RDBStorage:
    """Open the Optuna database at `url`. `on_stale` is called with every trial whose heartbeat stops."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for retry_delay in (0.5, 1, 2, 0):  # Workers that start together race to create an empty database.
        try:
            with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
                return RDBStorage(
                    url,
                    heartbeat_interval=heartbeat_seconds,
                    grace_period=MAX_MISSED_HEARTBEATS * heartbeat_seconds,
                    heartbeat_stale_trial_callback=lambda _, trial: on_stale(trial),
                )
        except (SQLAlchemyError, StorageInternalError, ImportError) as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            time.sleep(retry_delay)
    raise InputError(
        f"Cannot open sweep.storage={redact_secrets(url)}: {cause} "
        "The value must be an SQLAlchemy URL, and PostgreSQL needs this package's extra [postgres]."
    )
