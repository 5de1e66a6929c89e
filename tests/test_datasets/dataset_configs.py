"""Composition of the dataset settings alone, which is much faster than that of a whole run."""

import hydra
from hydra.core.config_store import ConfigStore

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.harness.composition import CONFIG_DIRECTORY, HYDRA_VERSION_BASE, register_configs
from thinc_humor.harness.config import validate_config

register_configs()
ConfigStore.instance().store("dataset_only", {"defaults": ["dataset_schema@dataset", {"dataset": "sample"}]})


def compose_dataset(*overrides):
    with hydra.initialize_config_dir(CONFIG_DIRECTORY, version_base=HYDRA_VERSION_BASE):
        return validate_config(DatasetConfig, hydra.compose("dataset_only", list(overrides)).dataset)
