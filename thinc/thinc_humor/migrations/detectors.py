"""Conversion of the detector.json files of earlier releases."""

from collections.abc import Mapping
from typing import Any

PROXY_DEFAULTS = {"source": "", "like": ""}
TOOL_DEFAULTS = {"module": None, "multilingual": False}


def upgrade_description(description: Mapping[str, Any]) -> dict[str, Any]:
    """Add the keys that an earlier release did not write to `description`, the content of detector.json.

    Formats 2 and 3 only added keys, and format 3 gained more of them without a new version number. So each
    missing key gets the value that reproduces the earlier behavior, whatever the `format_version`.
    """
    defaults = {
        "target": "TwoClasses",
        "target_settings": {},
        "theory_thresholds": {},
        "checks": {},
        "variants": 0,
        "discover": {},
        "turning": {},
        "with_context": 0.0,
        "discovered": [],
    }
    upgraded = {**defaults, **description}
    shared_thresholds = dict.fromkeys(upgraded["theories"], upgraded["threshold"])
    return upgraded | {
        "theory_thresholds": shared_thresholds | upgraded["theory_thresholds"],
        "ebm": {"monotone": False} | upgraded["ebm"],
        "tools": {name: TOOL_DEFAULTS | tool for name, tool in upgraded["tools"].items()},
        "theories": {
            name: [PROXY_DEFAULTS | proxy for proxy in proxies]
            for name, proxies in upgraded["theories"].items()
        },
    }
