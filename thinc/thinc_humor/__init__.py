"""Theory-driven humor detection."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thinc_humor.estimator import Detector
    from thinc_humor.harness.runs import load_run

__all__ = ["Detector", "load_run"]
_DEFINING_MODULES = {"Detector": "estimator", "load_run": "harness.runs"}


def __getattr__(name: str) -> Any:
    """Import the public object `name` on first use, so that `--help` does not import scikit-learn."""
    if name not in _DEFINING_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_DEFINING_MODULES[name]}"), name)
