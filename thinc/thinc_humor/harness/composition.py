"""Composition of a run's settings with Hydra, and their conversion to a validated `Plan`."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.harness.config import RunConfig, convert_config_error, validate_config
from thinc_humor.harness.overrides import merge_overrides
from thinc_humor.harness.plan import Plan
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.files import PACKAGE, ROOT

CONFIG_DIRECTORY = str(ROOT / "conf")
HYDRA_VERSION_BASE = "1.3"


@functools.cache
def register_configs() -> None:
    """Register the schemas, the config group `experiment` and the resolver `package` with Hydra."""
    store = ConfigStore.instance()
    schema = OmegaConf.structured(RunConfig)
    # OmegaConf cannot set a key inside a typed section that is null. `build_plan` checks the types.
    with open_dict(schema):
        for section in ("reception", "robustness"):
            del schema[section]
            schema[section] = None
    store.store("run_schema", schema)
    store.store("dataset_schema", DatasetConfig)
    # Hydra would name the group after its directory, experiments/, and users type +experiment.
    for path in (ROOT / "experiments").glob("*.yaml"):
        store.store(path.stem, OmegaConf.load(path), group="experiment", package="_global_")
    OmegaConf.register_new_resolver("package", lambda path: str(PACKAGE / path), replace=True)


def compose_plan(*overrides: str) -> Plan:
    """Return the plan that `thinc-humor run` builds from `overrides`, for use in scripts and tests."""
    register_configs()
    with hydra.initialize_config_dir(CONFIG_DIRECTORY, version_base=HYDRA_VERSION_BASE):
        return _compose_plan(overrides, Cache.from_environment())


def compose_config(*overrides: str) -> RunConfig:
    """Return the validated settings that `thinc-humor run` composes from `overrides`."""
    return compose_plan(*overrides).config


def recompose_plan(plan: Plan, additional_overrides: Sequence[str]) -> Plan:
    """Return the plan of `plan`'s command with `additional_overrides`. Call it only within a Hydra job."""
    return _compose_plan(merge_overrides(plan.overrides, additional_overrides), plan.cache)


def build_plan(
    settings: DictConfig, cache: Cache, choices: Mapping[str, Any], overrides: Sequence[str] = ()
) -> Plan:
    """Validate the composed `settings` and return their plan.

    `choices` maps config groups to their selected options, and `overrides` are the command's.
    """
    options = {group: name for group, name in choices.items() if name and not group.startswith("hydra/")}
    return Plan(validate_config(RunConfig, settings), cache, options, list(overrides))


@contextmanager
def convert_hydra_errors() -> Iterator[None]:
    """Convert a `HydraException` in the block to an `InputError` with a short message."""
    try:
        yield
    except HydraException as error:
        if isinstance(error.__cause__, OmegaConfBaseException):
            raise convert_config_error(error.__cause__) from error
        message = str(error).partition("Config search path")[0].strip()
        if "Could not find 'hydra/launcher/" in message:
            message += "\nHydra's other launchers come with this package's extras [joblib] and [slurm]."
        raise InputError(message) from error


def _compose_plan(overrides: Sequence[str], cache: Cache) -> Plan:
    with convert_hydra_errors():
        settings = hydra.compose("config", list(overrides), return_hydra_config=True)
    with open_dict(settings):
        hydra_settings = settings.pop("hydra")
    return build_plan(settings, cache, hydra_settings.runtime.choices, overrides)
