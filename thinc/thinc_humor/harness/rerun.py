"""`thinc-humor rerun`: repeats a run from its stored settings, and compares the results."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from hydra.core.hydra_config import HydraConfig

from thinc_humor.harness.config import RunConfig, escape_interpolations, validate_config
from thinc_humor.harness.launch import execute_plan, open_hydra
from thinc_humor.harness.overrides import format_value
from thinc_humor.harness.plan import Plan
from thinc_humor.harness.runs import RunResult, load_run
from thinc_humor.migrations.runs import is_first_release
from thinc_humor.reporting.formatting import replace_control_characters
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.files import PACKAGE
from thinc_humor.runtime.formats import map_strings
from thinc_humor.targets.registry import load_target

RELATIVE_TOLERANCE = 1e-9
"""Allows for rounding that depends on the order in which threads add numbers."""
IGNORED_COLUMNS = ["id", "pair", "why"]
"""`id` and `pair` can contain a file path, and a release can reword `why`."""
PACKAGE_DATA_PATH = re.compile(r"/thinc_humor/((datasets|tools)/.*)")
"""Matches the stored path of a file that ships in the package, wherever that was installed."""
IDENTITY_PART_TITLES = {
    "data": "the data",
    "tools": "a tool's model or word list",
    "baselines": "a baseline's model",
    "experiment": "what the experiment reads",
    "code": "the code of thinc-humor, or a library's version",
}


def repeat_run(reference: str, output_directory: Path | None, cache: Cache, fresh: bool) -> bool:
    """Repeat a run, print how its results differ, and return whether they are equal.

    Parameters
    ----------
    reference : str
        The run's directory, or its ID in MLflow.
    output_directory : Path or None
        Where the new run's files go. By default, a new directory in the project's outputs/.
    cache : Cache
        The cache of the new run.
    fresh : bool
        Whether to use an empty temporary cache instead.
    """
    original = load_run(reference)
    overrides = []
    if output_directory:
        if output_directory.resolve().is_relative_to(original.directory.resolve()):
            raise InputError(
                f"{output_directory} would overwrite the original run. Choose another directory."
            )
        overrides.append(
            f"hydra.run.dir={format_value(escape_interpolations(str(output_directory.absolute())))}"
        )
    project_directory = _find_project_directory(original)
    settings = _relocate_settings(original, project_directory)

    def run_task(_: object) -> RunResult:
        plan = Plan(validate_config(RunConfig, settings), cache, original.results["choices"])
        if is_first_release(original.results) and plan.experiment_name != "run":
            raise InputError(
                f"The first release's {plan.experiment_name} cannot be repeated. Name one of its child runs."
            )
        directory = Path(HydraConfig.get().runtime.output_dir)
        execute_plan(plan, directory, {"rerun_of": original.run_id})
        return RunResult(directory)

    with ExitStack() as stack:
        stack.enter_context(chdir(project_directory))
        if fresh:
            cache = Cache(Path(stack.enter_context(TemporaryDirectory())))
        repetition = stack.enter_context(open_hydra()).run("common", run_task, overrides).return_value
    differences = [
        *_describe_table_differences(original, repetition),
        *_describe_score_differences(original, repetition),
    ]
    _print_outcome(original, differences, list(_describe_input_changes(original.results, repetition.results)))
    return not differences


def _find_project_directory(run: RunResult) -> Path:
    """Return the working directory of `run`, which may have been moved or copied with the run inside it."""
    current_directory = Path.cwd()
    stored_paths = run.results.get("places")
    if not stored_paths:
        return current_directory
    working_directory, output_directory = Path(stored_paths["working"]), Path(stored_paths["output"])
    is_downloaded = run.temporary_directory is not None
    if not is_downloaded and output_directory.is_relative_to(working_directory):
        relative_parts = output_directory.relative_to(working_directory).parts
        parts = run.directory.resolve().parts
        root_length = len(parts) - len(relative_parts)
        if parts[root_length:] == relative_parts:
            candidate = Path(*parts[:root_length])
            is_project = candidate == current_directory or _has_store(candidate)
            return candidate if is_project or not working_directory.is_dir() else working_directory
    is_project = is_downloaded and _has_store(current_directory)
    return current_directory if is_project or not working_directory.is_dir() else working_directory


def _has_store(directory: Path) -> bool:
    return (directory / "mlflow.db").exists()


def _relocate_settings(run: RunResult, project_directory: Path) -> dict[str, Any]:
    """Return the settings of `run`, with paths into the project and the package updated."""
    working_directory = run.results.get("places", {}).get("working", project_directory)

    def relocate_path(text: str) -> str:
        if Path(text).is_absolute() and (match := PACKAGE_DATA_PATH.search(text)):
            return str(PACKAGE / match[1])
        if Path(text).is_relative_to(working_directory):
            return str(project_directory / Path(text).relative_to(working_directory))
        return text

    if "tools" not in run.config:
        raise InputError(f"{run.name} is not from `thinc-humor run`, and only those can be repeated.")
    settings: dict[str, Any] = map_strings(relocate_path, run.config)
    if "sweep" in settings:  # A sweep has stored the settings of its best trial, which is repeated alone.
        settings["sweep"]["trials"] = 0
    return settings


def _describe_table_differences(original: RunResult, repetition: RunResult) -> Iterator[str]:
    """Yield a line per differing table. Only shared columns count, as a release can add a column."""
    for name, old_table in original.tables.items():
        if name == "duplicates" or name not in repetition.tables:
            continue
        new_table = repetition.tables[name]
        if len(old_table) != len(new_table):
            yield f"{name}.csv has {len(new_table):,} rows, and had {len(old_table):,}."
            continue
        is_equal = np.ones(len(old_table), dtype=bool)
        for column in old_table.columns.intersection(new_table.columns).difference(IGNORED_COLUMNS):
            is_equal &= _compare_values(old_table[column].to_numpy(), new_table[column].to_numpy())
        if not is_equal.all():
            yield f"{name}.csv differs in {(~is_equal).sum():,} of {len(old_table):,} rows."


def _describe_score_differences(original: RunResult, repetition: RunResult) -> Iterator[str]:
    """Yield a line for the differing metrics that both runs have, and one per differing verdict."""
    keys = [key for key in original.metrics if key in repetition.metrics and not key.startswith("seconds/")]
    old_values, new_values = (np.array([run.metrics[key] for key in keys]) for run in (original, repetition))
    changed_keys = [keys[index] for index in np.flatnonzero(~_compare_values(old_values, new_values))]
    if changed_keys:
        primary_key = f"test/ensemble/{load_target(repetition.results).primary_metric}"
        key = primary_key if primary_key in changed_keys else changed_keys[0]
        yield (
            f"{len(changed_keys):,} of {len(keys):,} metrics differ. "
            f"{key} is {repetition.metrics[key]:.6g}, and was {original.metrics[key]:.6g}."
        )
    for name, verdict in original.verdicts.items():
        if repetition.verdicts.get(name) != verdict:
            yield f"The verdict on {name} is {repetition.verdicts.get(name)}, and was {verdict}."


def _compare_values(old_values: Array, new_values: Array) -> Array:
    """Return for each element whether it is equal in both arrays, for numbers within the tolerance."""
    if old_values.dtype.kind in "if" and new_values.dtype.kind in "if":
        return np.isclose(
            old_values, new_values, rtol=RELATIVE_TOLERANCE, atol=RELATIVE_TOLERANCE**2, equal_nan=True
        )
    return np.asarray(old_values.astype(str) == new_values.astype(str))


def _describe_input_changes(old_results: dict[str, Any], new_results: dict[str, Any]) -> Iterator[str]:
    """Yield a line per differing part of the identity, with the inputs that have changed in it."""
    if is_first_release(old_results):
        yield f"{IDENTITY_PART_TITLES['code']}. The first release did not record its data and models."
        return
    old_inputs = old_results.get("inputs", {})
    for part, digest in old_results["identity"].items():
        if new_results["identity"].get(part) == digest:
            continue
        details = [
            _describe_input_change(key, old_inputs[key], value)
            for key, value in new_results["inputs"].items()
            if key.startswith(f"{part}.") and old_inputs.get(key, value) != value
        ]
        title = IDENTITY_PART_TITLES.get(part, f"the {part}")
        yield f"{title}: {'; '.join(details)}" if details else title


def _describe_input_change(key: str, old_value: Any, new_value: Any) -> str:
    name = key.partition(".")[2]
    is_digest = re.fullmatch("[0-9a-f]{64}", str(new_value))
    return name if is_digest else f"{name} was {old_value!s:.12} and is {new_value!s:.12}"


def _print_outcome(original: RunResult, differences: list[str], input_changes: list[str]) -> None:
    relation = "differ from" if differences else "are the same as"
    lines = [f"\nThe numbers {relation} those of {original.name} ({original.run_id})."]
    lines += [f"  {difference}" for difference in differences]
    if input_changes:
        lines += ["What has changed since:", *(f"  {change}" for change in input_changes)]
    elif differences:
        lines.append("No change of data, model or code is recorded. Another processor can round differently.")
    print(replace_control_characters("\n".join(lines)))
