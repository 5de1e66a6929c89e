"""A run's identity and provenance.

The identity has one digest for each kind of input that can change the run's results. Run names, `compare`
and the names of Optuna studies depend on it. Provenance, such as the commit, is only recorded.
"""

import inspect
import json
import platform
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from thinc_humor.datasets.splits import Splits, append_extra_rows
from thinc_humor.migrations.runs import FIRST_RELEASE_THRESHOLD, compute_first_release_study_key
from thinc_humor.runtime.files import PACKAGE, ROOT
from thinc_humor.runtime.formats import flatten_dict
from thinc_humor.runtime.hardware import omit_code_path
from thinc_humor.runtime.hashing import compute_digest, compute_file_digest, get_settings
from thinc_humor.tools.tool import Tool, compute_tool_digest

if TYPE_CHECKING:
    import pandas as pd

    from thinc_humor.harness.plan import Plan

type Identity = dict[str, str]

RESULTS_VERSION = 1
"""Increment this when a code change alters the results of a run with the same inputs and settings."""
NAME_SUFFIX_PATTERN = "-[0-9a-f]{6}"
"""Matches the suffix that a run's name gets if a run with another identity already has the name."""
NUMERICAL_LIBRARIES = (
    "interpret-core",
    "numpy",
    "scikit-learn",
    "scipy",
    "spacy",
    "torch",
    "transformers",
    "tsfresh",
)
"""The libraries whose versions are part of the identity."""
RECORDED_LIBRARIES = ("thinc-humor", "hydra-core", "mlflow", "optuna", "pandas", *NUMERICAL_LIBRARIES)
IDENTITY_COLUMNS = (
    "text",
    "label",
    "score",
    "split",
    "weight",
    "pair",
    "repost",
    "extra",
    "source",
    "by",
    "turn",
    "context",
    "group",
)
"""The columns of a dataset that can change a result. Study names depend on their order."""


class Identifiable(Protocol):
    """What `compute_run_identity` needs of an experiment."""

    def get_identity(self) -> Any:
        """Return everything about the object that can change a result, in a form that can be digested."""


def compute_run_identity(plan: Plan, table: pd.DataFrame, experiment: Identifiable) -> Identity:
    """Return the identity of running `experiment` with the settings of `plan` on the rows of `table`.

    Stored studies are found by these digests, so the structure of each part must not change.
    """
    config = plan.config
    detector_config = plan.original_detector_config
    tool_digests = [
        [compute_tool_digest(tool, is_portable=True), _compute_custom_code_digest(tool)]
        for tool in detector_config.tools.values()
    ]
    theories = [
        [
            name,
            [
                [proxy.series, proxy.calculator.to_dict(), proxy.hypothesis, proxy.direction]
                for proxy in proxies
            ],
        ]
        for name, proxies in detector_config.theories.items()
    ]
    return build_identity(
        data=[detector_config.target.key, _extract_identity_cells(table)],
        tools=[tool_digests, config.ablation.placebo],
        proxies=theories,
        settings=[
            detector_config.ebm,
            detector_config.ensemble,
            detector_config.fixed_threshold,
            detector_config.hard_negative_count,
            detector_config.discover,
            [config.folds, config.dataset.seed] if config.folds else None,
        ],
        baselines={
            name: [baseline.compute_digest(), _compute_custom_code_digest(baseline)]
            for name, baseline in plan.baselines.items()
        },
        evidence=config.evidence,
        experiment=[plan.experiment_name, experiment.get_identity(), _compute_custom_code_digest(experiment)],
        seed=config.seed,
    )


def build_identity(**parts: object) -> Identity:
    """Return a digest of each of `parts`, and under `code` one of `RESULTS_VERSION` and the libraries."""
    versions = get_library_versions()
    parts["code"] = [RESULTS_VERSION, [versions[name] for name in NUMERICAL_LIBRARIES]]
    return {name: compute_digest(part)[:16] for name, part in parts.items()}


def omit_keys[Value](mapping: Mapping[str, Value], *keys: str) -> dict[str, Value]:
    """Return a copy of `mapping` without `keys`."""
    return {key: value for key, value in mapping.items() if key not in keys}


def get_detector_identity(identity: Identity) -> Identity:
    """Return the parts of `identity` that runs must share to be pooled as seeds of one detector."""
    return omit_keys(identity, "seed", "baselines", "evidence", "experiment")


def compute_study_keys(plan: Plan, identity: Identity, space: Mapping[str, Any], objective: str) -> list[str]:
    """Return the digests that can name a sweep's study: the current one, then any of the first release.

    They exclude the code, so that a study survives an upgrade, and every baseline but the objective's.

    Parameters
    ----------
    plan : Plan
        The plan of the sweep.
    identity : Identity
        The identity of the sweep's run.
    space : mapping
        The value of `sweep.space`.
    objective : str
        The metric to optimize, as `dev/MODEL/METRIC`.
    """
    _, model_name, metric_name = objective.split("/")
    baseline = plan.baselines.get(model_name)
    parts = omit_keys(identity, "code", "baselines", "evidence", "experiment")
    keys = [compute_digest(parts, baseline.compute_digest() if baseline else None, space, objective)]
    if _is_first_release_sweep(plan, metric_name):
        detector_config = plan.detector_config
        extra_tables = {
            name: dataset.load().table_with_duplicates for name, dataset in plan.config.extra.items()
        }
        table = append_extra_rows(plan.config.dataset.load().table_with_duplicates, extra_tables)
        detector_settings = {
            "theories": {
                name: [proxy.identity() for proxy in proxies]
                for name, proxies in detector_config.theories.items()
            },
            "ebm": get_settings(detector_config.ebm),
            "ensemble": get_settings(detector_config.ensemble),
            "seed": detector_config.seed,
        }
        first_release_key = compute_first_release_study_key(
            Splits(table).train_dev,
            {name: omit_code_path(tool.identity()) for name, tool in detector_config.tools.items()},
            omit_code_path(baseline.identity()) if baseline else None,
            detector_settings,
            space,
            objective,
        )
        keys.append(first_release_key)
    return keys


def collect_parameters(settings: Mapping[str, Any], choices: Mapping[str, str]) -> dict[str, Any]:
    """Return `choices` and the flattened `settings` as MLflow parameters.

    The long lists of proxies and dataset files are omitted; config.yaml has them.
    """
    flat_settings = flatten_dict(omit_keys(settings, "proxies", "experiments"))
    parameters = {key: value for key, value in flat_settings.items() if not key.endswith(".files")}
    # Hydra writes GROUP@PACKAGE for an option in another package, and MLflow rejects @ in a key.
    options = {group.replace("@", "_at_"): option for group, option in choices.items()}
    return {"ablation": "none", **options, **parameters}


def collect_code_tags() -> dict[str, Any]:
    """Return the MLflow tags that record this package's commit and the versions of its libraries."""
    version_tags = flatten_dict(get_library_versions(), "version.")
    return {"mlflow.source.name": "thinc-humor run", **_collect_commit_tags(), **version_tags}


def collect_data_tags(table: pd.DataFrame, tools: Mapping[str, Tool]) -> dict[str, Any]:
    """Return the MLflow tags of a run that scores a detector with `tools` on `table`.

    `compare` finds runs on the same rows by the tag `data.sha256`.
    """
    data = {
        "sha256": compute_digest(table[["text", "label", "split"]].to_numpy().tolist()),
        "rows": table["split"].value_counts().to_dict(),
    }
    return flatten_dict({"data": data, "tools": {name: tool.identity() for name, tool in tools.items()}})


def collect_input_digests(plan: Plan, table: pd.DataFrame) -> dict[str, Any]:
    """Return the datasets, models and versions behind the identity, so that `rerun` can name a change."""
    dataset = plan.config.dataset
    paths = filter(None, [dataset.path, dataset.train, dataset.dev, dataset.test])
    default_name = " or ".join(Path(path).name for path in paths) or dataset.name
    # The first of these columns that an experiment has added names each row's dataset.
    dataset_names = table.filter(["dataset", "scored_on", "source"]).assign(default="").iloc[:, 0].fillna("")
    inputs = {
        "data": {
            str(name or default_name): compute_digest(_extract_identity_cells(rows))
            for name, rows in table.groupby(dataset_names.to_numpy())
        },
        "tools": {name: tool.identity() for name, tool in plan.detector_config.tools.items()},
        "baselines": {name: baseline.identity() for name, baseline in plan.baselines.items()},
        "code": {"results_version": RESULTS_VERSION, **get_library_versions()},
    }
    return flatten_dict(inputs)


@cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of Python and of `RECORDED_LIBRARIES`."""
    return {"python": platform.python_version()} | {name: version(name) for name in RECORDED_LIBRARIES}


def _extract_identity_cells(table: pd.DataFrame) -> Any:
    """Return the values of `IDENTITY_COLUMNS`. Pairs are numbered, as their keys can contain a file path."""
    numbered_table = table.assign(pair=table["pair"].factorize()[0]) if "pair" in table else table
    return numbered_table.filter(IDENTITY_COLUMNS).to_numpy().tolist()


def _compute_custom_code_digest(component: object) -> str | None:
    """Return the digest of the module that defines `component`, unless `RESULTS_VERSION` covers it."""
    path = Path(inspect.getfile(type(component)))
    return None if path.is_relative_to(PACKAGE) else compute_file_digest(path)


def _is_first_release_sweep(plan: Plan, metric_name: str) -> bool:
    """Return whether the first release could have optimized `metric_name` with the settings of `plan`."""
    config = plan.config
    target = plan.detector_config.target
    if target.metrics[metric_name].uses_decisions and config.threshold != FIRST_RELEASE_THRESHOLD:
        return False
    later_settings = [
        config.dataset.context,
        config.dataset.group,
        config.ebm.monotone,
        config.checks,
        config.discover.features,
        config.unseen,
    ]
    return target.has_threshold and not any(later_settings)


def _collect_commit_tags() -> dict[str, Any]:
    """Return the commit of this package's checkout or git URL, never that of the working directory."""
    if (ROOT / ".git").exists() and (ROOT / "thinc").is_dir() and shutil.which("git"):
        command = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
        description = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()
        commit, _, dirty_suffix = description.partition("-")
        return {"mlflow.source.git.commit": commit, "uncommitted_changes": bool(dirty_suffix)}
    origin = json.loads(distribution("thinc-humor").read_text("direct_url.json") or "{}")
    return {"mlflow.source.git.commit": origin["vcs_info"]["commit_id"]} if "vcs_info" in origin else {}
