"""Conversion of the runs and Optuna studies that earlier releases stored.

A stored config.yaml holds every resolved value, so the removal of a config option, such as `ebm=smooth` or
`proxies=overlapping`, needs no conversion. The option's name remains in the run's `choices`, as a label.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thinc_humor.runtime.files import list_files
from thinc_humor.runtime.formats import map_strings
from thinc_humor.runtime.hashing import compute_digest

if TYPE_CHECKING:
    import pandas as pd

MOVED_TARGETS = {
    f"thinc_humor.{stored_path}": f"thinc_humor.{current_path}"
    for stored_path, current_path in {
        "models.benchmark.CNN": "baselines.cnn.CNN",
        "models.benchmark.Roberta": "baselines.roberta.Roberta",
        "harness.experiments.checkup.Checkup": "harness.experiments.robustness.Checkup",
        "harness.experiments.reception.Reception": "reddit.reception.Reception",
        "harness.experiments.survey.Survey": "harness.experiments.cross_dataset.Survey",
        "harness.experiments.transfer.Transfer": "harness.experiments.cross_dataset.Transfer",
    }.items()
}
"""Maps each stored `_target_` whose class has moved to its current path."""
BUILT_IN_SWITCHES = {
    "ablations.seeds",
    "sweep.trials",
    "transfer",
    "survey",
    "robustness",
    "checkup",
    "reception",
}
"""The values of `when` with which the second release declared its built-in experiments."""

FIRST_RELEASE_THRESHOLD = 0.5
FIRST_RELEASE_DATASET_DEFAULTS = {
    "header": True,
    **dict.fromkeys(["delimiter", "quotes", "by", "turn", "rating", "decimal", "winner", "context", "group"]),
}
FIRST_RELEASE_CALCULATOR_DEFAULTS = {"to_last_word": False, "by_word": False}
FIRST_RELEASE_DEFAULTS = {
    "threshold": FIRST_RELEASE_THRESHOLD,
    "checks": False,
    "variants": 3000,
    "discover": {"features": 0, "random": 0},
}
"""The values that reproduce the first release's behavior, for settings that were added later."""
FIRST_RELEASE_BASELINES = {
    "always_joke": "AlwaysJoke",
    "majority": "Majority",
    "naive_bayes": "NaiveBayes",
    "surface": "Surface",
    "probe": "Probe",
}
"""The class of each baseline for a run of the first release, which stored only its benchmark."""
FIRST_RELEASE_FILES = re.compile(
    r"(results|word_scores)\.json|config\.yaml|report\.html|comparison\.(json|md|tex|svg)"
    r"|(predictions|verdicts|duplicates|feature_functions|clusters|sweep/trials)\.csv"
    r"|(reception|robustness|transfer)\.(md|tex|csv)"
    r"|(figures/[\w-]+/[\w-]+|sweep/(history|against_size|importances))\.(svg|pdf|png)"
    r"|model/(detector\.json|MLmodel|theories/\w+\.safetensors|tools/.+)"
)


def is_first_release(results: Mapping[str, Any]) -> bool:
    """Return whether `results`, the content of a results.json, is from before runs had an identity."""
    return "identity" not in results


def upgrade_results(results: Mapping[str, Any]) -> dict[str, Any]:
    """Return `results`, the content of a results.json, with defaults for the keys that it lacks."""
    return {"choices": {}, "target": "TwoClasses", "target_settings": {}, "verdicts": {}, **results}


def upgrade_config(stored_config: dict[str, Any]) -> dict[str, Any]:
    """Convert `stored_config`, the content of a config.yaml of any release, to the current schema."""
    config: dict[str, Any] = map_strings(lambda text: MOVED_TARGETS.get(text, text), stored_config)
    if "tools" not in config:  # The settings of `thinc-humor corpus`.
        return config
    if "baselines" not in config:
        config = _add_later_settings(config)
    return _remove_experiment_switches(config)


def upgrade_predictions(predictions: pd.DataFrame, results: Mapping[str, Any]) -> pd.DataFrame:
    """Return `predictions` with the column `is_joke`, if `results` is from the release that lacked it."""
    if not is_first_release(results) or "is_joke" in predictions:
        return predictions
    return predictions.assign(is_joke=(predictions["ensemble"] >= FIRST_RELEASE_THRESHOLD).astype(int))


def build_first_release_identity(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return a substitute identity for a run of the first release, from its flattened `settings`."""
    return {"code": "first release", "stored settings": compute_digest(settings)}


def list_first_release_files(directory: Path) -> set[Path]:
    """Return the files in `directory` that a run of the first release, which had no manifest, wrote."""
    run_directories = [directory]
    if (directory / "comparison.tex").exists():
        run_directories += directory.glob("*/seed*/")
    elif any((directory / f"{name}.tex").exists() for name in ("transfer", "robustness")):
        run_directories += directory.glob("*/")
    return {
        path
        for run_directory in filter(_contains_run, run_directories)
        for path in list_files(run_directory)
        if FIRST_RELEASE_FILES.fullmatch(path.relative_to(run_directory).as_posix())
    }


def compute_first_release_study_key(
    train_dev_rows: pd.DataFrame,
    tool_identities: Mapping[str, Mapping[str, Any]],
    baseline_identity: Mapping[str, Any] | None,
    detector_settings: Mapping[str, Any],
    space: Mapping[str, Any],
    objective: str,
) -> str:
    """Return the digest from which the first release derived the name of an Optuna study.

    Parameters
    ----------
    train_dev_rows : DataFrame
        The train and dev rows, without normalization or removal of duplicates.
    tool_identities : mapping
        The identity of each tool by its name, without the processor's code path.
    baseline_identity : mapping or None
        The identity of the baseline that `objective` names, if it names one.
    detector_settings : mapping
        `theories` (a list of proxy identities for each name), `ebm`, `ensemble` and `seed`.
    space, objective
        The values of `sweep.space` and `sweep.objective`.
    """
    tools = {
        name: {key: value for key, value in identity.items() if key != "controls"}
        for name, identity in tool_identities.items()
    }
    theories = {
        name: list(map(_remove_later_calculator_settings, proxies))
        for name, proxies in detector_settings["theories"].items()
    }
    ebm = {key: value for key, value in detector_settings["ebm"].items() if key != "monotone"}
    return compute_digest(
        train_dev_rows[["text", "label", "split", "weight"]].to_numpy().tolist(),
        tools,
        baseline_identity,
        [theories, ebm, detector_settings["ensemble"], detector_settings["seed"], space, objective],
    )


def _add_later_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Complete a `config` of the first release with the settings that were added after it."""
    calculators = {
        name: FIRST_RELEASE_CALCULATOR_DEFAULTS | calculator
        for name, calculator in config["proxies"]["calculators"].items()
    }
    baselines = {
        name: {"_target_": f"thinc_humor.baselines.simple.{class_name}"}
        for name, class_name in FIRST_RELEASE_BASELINES.items()
    }
    completed_sections = {
        "dataset": FIRST_RELEASE_DATASET_DEFAULTS | config["dataset"],
        "proxies": config["proxies"] | {"calculators": calculators},
        "ebm": {"monotone": False} | config["ebm"],
        "baselines": {"benchmark": config.get("benchmark"), **baselines},
    }
    return FIRST_RELEASE_DEFAULTS | config | completed_sections


def _remove_experiment_switches(config: dict[str, Any]) -> dict[str, Any]:
    """Resolve the `when` of each entry in `experiments`, which named the setting that enabled the entry.

    Built-in entries are removed, since their sections now select them. A custom entry is kept if it was
    enabled. Its top-level section is removed, as the entry's `settings` already hold the resolved values.
    """
    experiments = {}
    custom_sections = set()
    for name, entry in config.get("experiments", {}).items():
        switch = entry.get("when") if entry else None
        if name == "run" or switch in BUILT_IN_SWITCHES:
            continue
        if not switch:
            experiments[name] = entry
            continue
        custom_sections.add(switch.partition(".")[0])
        if _get_nested_value(config, switch):
            experiments[name] = {key: value for key, value in entry.items() if key != "when"}
    sections = {name: section for name, section in config.items() if name not in custom_sections}
    return sections | {"experiments": experiments}


def _get_nested_value(config: Any, dotted_key: str) -> Any:
    for key in dotted_key.split("."):
        config = config.get(key) if isinstance(config, dict) else None
    return config


def _remove_later_calculator_settings(proxy: Mapping[str, Any]) -> dict[str, Any]:
    calculator = {
        key: value
        for key, value in proxy["calculator"].items()
        if value or key not in FIRST_RELEASE_CALCULATOR_DEFAULTS
    }
    return {**proxy, "calculator": calculator}


def _contains_run(directory: Path) -> bool:
    results_path = directory / "results.json"
    return results_path.is_file() and results_path.read_bytes().startswith(b'{\n  "run_id": ')
