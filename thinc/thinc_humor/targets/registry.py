"""Resolves the target keys in saved detectors and runs."""

from collections.abc import Mapping
from typing import Any

from thinc_humor.targets import classification, pairwise, regression  # noqa: F401 (registers the targets)
from thinc_humor.targets.base import Target


def get_target_type(key: str) -> type[Target]:
    """Return the target class that is registered under `key`."""
    return Target.registry[key]


def load_target(description: Mapping[str, Any]) -> Target:
    """Rebuild a target from a `description` with the entries of `Target.to_dict`. The default is binary."""
    target_type = get_target_type(description.get("target", classification.BinaryTarget.key))
    field_names = {stored_name: name for name, stored_name in target_type.stored_field_names.items()}
    settings = description.get("target_settings", {})
    return target_type(**{field_names.get(name, name): value for name, value in settings.items()})
