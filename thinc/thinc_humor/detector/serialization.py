"""Saving and loading a detector as a directory of JSON and safetensors files, with checksums.

Loading never imports a module that the saved files name.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import safetensors.numpy

from thinc_humor.detector.config import DISCOVERED_GROUP, FIT, TWIST, DetectorConfig, DiscoveryConfig
from thinc_humor.detector.ebm import EBM, EBMConfig
from thinc_humor.detector.ensemble import EnsembleConfig, EnsembleWeights
from thinc_humor.detector.model import DetectorModel, Submodel
from thinc_humor.detector.trigger_words import DEFAULT_WEIGHTS, TriggerWordModel
from thinc_humor.migrations.detectors import upgrade_description
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.arrays import serialize_arrays
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.runtime.files import list_files, open_atomic_directory
from thinc_humor.runtime.formats import parse_json
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.targets.registry import load_target

# Importing the built-in tools adds them to Tool.registry.
from thinc_humor.tools import causal, conceptnet, discovered, lexicon, prefixes, tagger  # noqa: F401
from thinc_humor.tools.language import preload_identifier
from thinc_humor.tools.onepass import replace_projections
from thinc_humor.tools.tool import Tool, is_english_only

FORMAT_VERSION = 3
DESCRIPTION_FILE = "detector.json"
PRETRAINED_DIRECTORIES = {
    "bundled": Path(__file__).parent / "bundled",
    "large": Path(__file__).parent / "bundled_large",
}
IMPORTS_VARIABLE = "THINC_HUMOR_IMPORTS"


def save_detector(model: DetectorModel, directory: Path) -> None:
    """Write `model` to `directory`, replacing any detector there.

    The tools' pretrained models are not written, but referenced by name and revision.
    """
    obsolete_paths = []
    if (directory / DESCRIPTION_FILE).exists():
        obsolete_paths = [*directory.glob("theories/**/*.safetensors"), *list_files(directory / "tools")]
    with open_atomic_directory(directory, obsolete_paths) as staging:
        for name, ebm_directory in _get_ebm_directories(staging, model.target.subtask_names, model.submodels):
            ebm_directory.mkdir(parents=True, exist_ok=True)
            for group, ebm in model.submodels[name].ebms.items():
                (ebm_directory / f"{group}.safetensors").write_bytes(serialize_arrays(ebm.arrays))
        tools = {name: _save_tool(tool, staging / "tools" / name) for name, tool in model.tools.items()}
        # The checksum is of the parsed JSON, whose keys are strings and can therefore sort differently.
        description = json.loads(json.dumps(_build_description(model, tools)))
        description["checksums"] = _compute_checksums(description, staging)
        (staging / DESCRIPTION_FILE).write_text(json.dumps(description, indent=2) + "\n")


def load_detector(directory: Path, hardware: Hardware) -> DetectorModel:
    """Load the detector in `directory`, or in its subdirectory model/, with its tools on `hardware`.

    Raises
    ------
    InputError
        If a file is missing or modified, the format is too new, or a custom tool's class is not imported.
    """
    if (directory / "model" / DESCRIPTION_FILE).exists():
        directory /= "model"
    if not (directory / DESCRIPTION_FILE).exists():
        raise InputError(f"No detector.json in {directory}. Name the directory of a run or a saved detector.")
    try:
        description = parse_json((directory / DESCRIPTION_FILE).read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{directory} has format {description['format_version']}. Upgrade thinc-humor to open it."
            )
        _verify_checksums(description, directory)
        return _load_model(upgrade_description(description), directory, hardware)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"The detector in {directory} is damaged: the entry {error} is missing.") from error
    except (AttributeError, OSError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"The detector in {directory} is incomplete or damaged: {error}") from error


def import_tool_modules(module_names: Iterable[str] = ()) -> None:
    """Import `module_names` and the comma-separated modules in `THINC_HUMOR_IMPORTS`."""
    for name in [*os.environ.get(IMPORTS_VARIABLE, "").replace(",", " ").split(), *module_names]:
        if not _is_module_name(name):
            raise InputError(
                f"Cannot import '{name}': expected a module name, not a path. "
                "For mine/parts.py, name the module parts and set PYTHONPATH=mine."
            )
        try:
            import_module(name)
        except ImportError as error:
            raise InputError(
                f"Cannot import '{name}': {error}. Install the module, or add its directory to PYTHONPATH."
            ) from error


def get_tool_class(key: str, module_name: str | None) -> type[Tool]:
    """Return the tool class that is registered under `key`.

    `module_name` is where the class was defined when it was saved, or None if that was not recorded.
    It comes from the saved file, so it is shown in the error and never imported.
    """
    tool_class = Tool.registry.get(key)
    # A custom class can have the key of a built-in one, which would compute other series.
    if tool_class and (
        module_name is None or _is_built_in(module_name) == _is_built_in(tool_class.__module__)
    ):
        return tool_class
    if module_name and _is_built_in(module_name):
        raise InputError(
            f"The detector uses the built-in tool {key!r}, which is missing or hidden by a custom class of "
            "that name. Upgrade thinc-humor, or do not import that class."
        )
    if not (module_name and _is_module_name(module_name)) or module_name == "__main__":
        module_name = "MODULE"
    raise InputError(
        f"The detector uses the custom tool {key!r}, and loading never imports code by itself. If you trust "
        f"the module that defines it, pass `--import {module_name}`, set {IMPORTS_VARIABLE}={module_name}, "
        f"or in Python run `import {module_name}` first."
    )


def _build_description(model: DetectorModel, tools: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content of detector.json. The fields of the settings dataclasses are config keys."""
    config = model.config
    other_submodels = {
        name: submodel.ensemble.to_dict()
        for name, submodel in model.submodels.items()
        if submodel is not model.primary_submodel
    }
    return {
        "format_version": FORMAT_VERSION,
        "threshold": model.threshold,
        "theory_thresholds": {group: model.thresholds[group] for group in model.feature_groups},
        **model.target.to_dict(),
        **model.primary_submodel.ensemble.to_dict(),
        "checks": other_submodels,
        "variants": config.hard_negative_count,
        "discover": asdict(config.discover),
        "turning": {"weights": model.trigger_model.weights},
        "longest_text": model.max_word_count,
        "with_context": model.context_fraction,
        "ebm": asdict(config.ebm),
        "ensemble": asdict(config.ensemble),
        "seed": config.seed,
        "tools": tools,
        "theories": {name: list(map(Proxy.to_dict, proxies)) for name, proxies in model.theories.items()},
        "discovered": list(map(Proxy.to_dict, model.extra_groups.get(DISCOVERED_GROUP, []))),
    }


def _load_model(description: Mapping[str, Any], directory: Path, hardware: Hardware) -> DetectorModel:
    tools = {
        name: _load_tool(entry, directory / "tools" / name, hardware)
        for name, entry in description["tools"].items()
    }
    if is_english_only(tools.values()):
        preload_identifier()
    theories = {
        name: list(map(Proxy.from_dict, entries)) for name, entries in description["theories"].items()
    }
    discovered_proxies = list(map(Proxy.from_dict, description["discovered"]))
    extra_groups = {DISCOVERED_GROUP: discovered_proxies} if discovered_proxies else {}
    feature_groups = theories | extra_groups
    # Without checksums, a missing optional file of a tool shows only in the tool's series.
    required_series = {proxy.series for proxies in feature_groups.values() for proxy in proxies}
    if missing_series := required_series.difference(*(tool.series for tool in tools.values())):
        raise InputError(
            f"The detector in {directory} is incomplete: no tool gives the series '{min(missing_series)}', "
            "so a file below tools/ is missing. Copy it again."
        )
    config = DetectorConfig(
        tools={name: replace_projections(tool, None) for name, tool in tools.items()},
        theories=theories,
        ebm=EBMConfig(**description["ebm"]),
        ensemble=EnsembleConfig(**description["ensemble"]),
        target=load_target(description),
        seed=description["seed"],
        fixed_threshold=None,
        hard_negative_count=description["variants"],
        discover=DiscoveryConfig(**description["discover"]),
    )
    return DetectorModel(
        config=config,
        tools=tools,
        submodels=_load_submodels(description, directory, config.target.subtask_names, list(feature_groups)),
        thresholds={"ensemble": description["threshold"], **description["theory_thresholds"]},
        max_word_count=description["longest_text"],
        context_fraction=description["with_context"],
        trigger_model=TriggerWordModel(dict(description["turning"].get("weights", DEFAULT_WEIGHTS))),
        extra_groups=extra_groups,
    )


def _load_submodels(
    description: Mapping[str, Any], directory: Path, subtask_names: Sequence[str], groups: Sequence[str]
) -> dict[str, Submodel]:
    entries = {subtask_names[0]: description, **description["checks"]}
    submodels = {}
    for name, ebm_directory in _get_ebm_directories(directory, subtask_names, entries):
        paths = {group: ebm_directory / f"{group}.safetensors" for group in groups}
        ebms = {group: EBM(safetensors.numpy.load_file(path)) for group, path in paths.items()}
        submodels[name] = Submodel(ebms, EnsembleWeights(entries[name]["weights"], entries[name]["bias"]))
    return submodels


def _get_ebm_directories(
    directory: Path, subtask_names: Sequence[str], submodel_names: Iterable[str]
) -> list[tuple[str, Path]]:
    """Pair each sub-model with its EBMs' directory. A class has an index, since its name can be any text."""
    subdirectories = {name: f"class_{index}" if index else "" for index, name in enumerate(subtask_names)}
    for name in submodel_names:
        if name not in subtask_names:
            check_choice("check", name, [TWIST, FIT])
            subdirectories[name] = name
    return [(name, directory / "theories" / subdirectory) for name, subdirectory in subdirectories.items()]


def _save_tool(tool: Tool, directory: Path) -> dict[str, Any]:
    return {
        "kind": tool.key,
        "module": type(tool).__module__,
        "settings": tool.save(directory),
        "multilingual": tool.multilingual,
    }


def _load_tool(entry: Mapping[str, Any], directory: Path, hardware: Hardware) -> Tool:
    tool = get_tool_class(entry["kind"], entry["module"]).load(directory, entry["settings"], hardware)
    tool.multilingual |= entry["multilingual"]
    return tool


def _is_module_name(name: str) -> bool:
    return not name.endswith(".py") and all(part.isidentifier() for part in name.split("."))


def _is_built_in(module_name: str) -> bool:
    return module_name.startswith("thinc_humor.")


def _compute_checksums(description: Mapping[str, Any], directory: Path) -> dict[str, str]:
    """Map detector.json and each file below theories/ and tools/ to its checksum."""
    paths = [*list_files(directory / "theories"), *list_files(directory / "tools")]
    checksums = {path.relative_to(directory).as_posix(): _hash_file(path) for path in paths}
    return {DESCRIPTION_FILE: _hash_description(description)} | checksums


def _verify_checksums(description: Mapping[str, Any], directory: Path) -> None:
    """Raise `InputError` if a file is missing or modified. A detector without checksums passes."""
    for name, expected in description.get("checksums", {}).items():
        path = directory / name
        if not path.is_file():
            raise InputError(f"The detector in {directory} is incomplete: {name} is missing. Copy it again.")
        if name == DESCRIPTION_FILE and _hash_description(description) != expected:
            raise InputError(
                f"The detector in {directory} is damaged: {name} does not match its checksum. "
                'Copy it again or, if you edited it on purpose, delete its entry under "checksums".'
            )
        if name != DESCRIPTION_FILE and _hash_file(path) != expected:
            raise InputError(
                f"The detector in {directory} is damaged: {name} does not match its checksum. Copy it again."
            )


def _hash_description(description: Mapping[str, Any]) -> str:
    return compute_digest({key: value for key, value in description.items() if key != "checksums"})


def _hash_file(path: Path) -> str:
    """Return the SHA-256 of `path`. JSON line endings are normalized, since Git on Windows converts them."""
    content = path.read_bytes()
    return hashlib.sha256(content.replace(b"\r\n", b"\n") if path.suffix == ".json" else content).hexdigest()
