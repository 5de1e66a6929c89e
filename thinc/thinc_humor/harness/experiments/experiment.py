"""The base class of experiments, and the loading of their rows."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.files import SPLITS
from thinc_humor.datasets.splits import append_extra_rows, exclude_texts
from thinc_humor.datasets.texts import get_texts_with_context
from thinc_humor.detector.features import check_dataset, select_usable_rows
from thinc_humor.harness.config import build_component
from thinc_humor.harness.identity import (
    collect_code_tags,
    collect_input_digests,
    collect_parameters,
    compute_run_identity,
)
from thinc_humor.harness.plan import Plan
from thinc_humor.harness.tracking import Tracker
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.formats import flatten_dict
from thinc_humor.runtime.hashing import get_settings
from thinc_humor.tools.executor import run_preflight


@dataclass
class Experiment(ABC):
    """A procedure that is tracked as one MLflow run.

    A subclass is a dataclass whose fields are its settings. Declare a field that cannot change a result with
    `field(compare=False)`, which excludes it from the run's identity. A subclass implements `run`, and
    overrides `read` if it needs other rows than the dataset's.
    """

    @abstractmethod
    def run(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> Any:
        """Compute the results, log the metrics, and write the output files within `tracker.publish()`.

        Parameters
        ----------
        plan : Plan
            The validated settings, with the tools, baselines and cache that they describe.
        table : DataFrame
            The rows that `read` returned.
        tracker : Tracker
            The active MLflow run and its output directory.

        Returns
        -------
        object
            Any value. `start` returns it.
        """

    def read(self, plan: Plan) -> pd.DataFrame:
        """Load and validate the rows for `run`. They are part of the run's identity.

        Parameters
        ----------
        plan : Plan
            The validated settings.

        Returns
        -------
        DataFrame
            The rows of `dataset` and `extra`, with the columns `id`, `text`, `label`, `split` and `weight`.
            Test texts of the `unseen` datasets are removed from train and dev.
        """
        config = plan.config
        tools, target = plan.detector_config.tools, plan.detector_config.target
        for name, dataset in config.extra.items():
            if dataset.target != target:
                raise InputError(
                    f"extra.{name} must have the dataset's kind of labels, and the same classes."
                )
        extra_tables = {name: load_rows(dataset, plan) for name, dataset in config.extra.items()}
        unseen_texts = [
            text for dataset in config.unseen.values() for text in dataset.load_test_rows()["text"]
        ]
        table = append_extra_rows(load_rows(config.dataset, plan), extra_tables)
        table = target.validate_labels(exclude_texts(table, unseen_texts), SPLITS)
        if missing_ids := set(config.report.examples) - set(table["id"]):
            raise InputError(
                f"No text has the id '{min(missing_ids)}'. "
                f"Set report.examples to ids such as '{table['id'].iloc[0]}'."
            )
        check_dataset(table, tools)
        run_preflight(tools, get_texts_with_context(table), plan.cache, plan.executor)
        return table

    def validate(self, plan: Plan) -> None:  # noqa: B027
        """Raise InputError if the settings of `plan` do not suit this experiment. It runs before any work."""

    def get_identity(self) -> Any:
        """Return the JSON-serializable values, besides the plan and the rows, that can change the results."""
        return get_settings(self)

    def get_run_name(self, plan: Plan) -> str:
        """Return the MLflow run name for `plan`, such as `semeval/full` or `sample/only_relief/seed1`."""
        return plan.format_run_name(f"{plan.config.dataset.name}/{plan.variant_name}")

    def log_settings(self, plan: Plan, tracker: Tracker) -> None:
        """Log the settings of `plan`, the library versions and the hardware to `tracker`."""
        detector_config = plan.detector_config
        tracker.settings = plan.settings
        tracker.metadata |= {"choices": plan.choices, **detector_config.target.to_dict()}
        parameters = collect_parameters(tracker.settings, plan.choices)
        tracker.log_params(parameters | {"theories.used": list(detector_config.theories)})
        baselines = {name: baseline.identity() for name, baseline in plan.baselines.items()}
        hardware = plan.hardware.resolve(any(tool.can_quantize for tool in detector_config.tools.values()))
        tracker.log_tags(collect_code_tags() | flatten_dict({"hardware": asdict(hardware), **baselines}))

    def start(self, plan: Plan, tracker: Tracker) -> Any:
        """Log the settings of `plan`, read the rows, record the run's identity, and return `run`'s result."""
        self.log_settings(plan, tracker)
        with tracker.time_stage("data"):
            table = self.read(plan)
        tracker.metadata["inputs"] = collect_input_digests(plan, table)
        tracker.claim_name(compute_run_identity(plan, table, self), plan.config.seed)
        return self.run(plan, table, tracker)


def build_experiment(plan: Plan) -> Experiment:
    """Instantiate the experiment that `plan` selects."""
    return build_component(Experiment, plan.experiment_name, plan.experiment_settings)


def require_binary_target(command: str, *datasets: DatasetConfig) -> None:
    """Raise InputError unless all `datasets` have two classes. `command` is the setting that needs them."""
    for dataset in datasets:
        if not dataset.target.has_threshold:
            raise InputError(
                f"{command} needs a dataset of jokes and other texts, "
                f"but {dataset.name} has {dataset.target.task_name}."
            )


def load_rows(dataset: DatasetConfig, plan: Plan) -> pd.DataFrame:
    """Return the deduplicated, normalized rows of `dataset` that the tools of `plan` can be trained with."""
    tools = plan.detector_config.tools
    return select_usable_rows(dataset.load().table, tools, plan.cache, dataset.is_published)
