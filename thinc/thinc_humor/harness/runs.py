"""Finished runs: loading them from a directory or from MLflow, and selecting them for a comparison.

MLflow is imported only for a run that is not given as a directory.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from thinc_humor.datasets.texts import normalize_text
from thinc_humor.evidence.scores import (
    Comparison,
    RunRecord,
    build_score_table,
    compare_records,
    find_unablated_run,
)
from thinc_humor.evidence.verdicts import read_theory_results
from thinc_humor.harness.identity import NAME_SUFFIX_PATTERN, Identity, get_detector_identity
from thinc_humor.harness.mlflow_model import RUN_ID_PATTERN, is_run_id
from thinc_humor.migrations import runs as migrations
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.runtime.files import read_yaml
from thinc_humor.runtime.formats import flatten_dict, parse_json, read_csv
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.targets.base import parse_labels
from thinc_humor.targets.registry import load_target

if TYPE_CHECKING:
    from mlflow.entities import Run

    from thinc_humor.estimator import Detector
    from thinc_humor.harness.store import RunSearch
    from thinc_humor.reporting.summary import EvidenceView

TEXT_COLUMNS = (
    *("id", "context", "text", "pair", "group", "class", "predicted_class"),
    *("theory", "proxy", "hypothesis", "part"),
)
"""The columns of a run's tables that stay strings, even if they look like numbers."""
RECORD_FILES = ("results.json", "config.yaml", "predictions.csv")
"""The files that `read_run_record` reads."""
COMPARED_SETTINGS = re.compile(
    r"proxies\.(?!.*\.source$)"
    r"|(dataset|extra|unseen|checks|variants|discover|theories|ablation|drop|ebm|ensemble|threshold|folds)\b"
    r"|hardware\.precision\b"
    r"|tools\.\w+\.(?!hardware|known|token_budget|multilingual)"
)
"""Matches the keys that a comparison lists if their values differ."""
MAX_SEARCHED_RUNS = 200
"""The number of recent runs that are considered for one name or one dataset."""
FINISHED_FILTER = "attributes.status = 'FINISHED'"
SCORED_FILTER = f"{FINISHED_FILTER} and tags.`data.sha256` != ''"


@dataclass
class RunResult:
    """A finished run, as `load_run` returns it. Files of earlier releases are converted as they are read.

    Attributes
    ----------
    directory : Path
        The directory with the run's files.
    temporary_directory : TemporaryDirectory or None
        For a run from MLflow, holds the downloaded files for as long as this object exists.
    results : dict
        The content of results.json.
    name : str
        The run's name.
    metrics : dict of str to float
        The metrics, under keys such as `test/ensemble/f1`.
    verdicts : dict
        The verdict on each theory.
    """

    directory: Path
    temporary_directory: TemporaryDirectory[str] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        try:
            self.results = migrations.upgrade_results(
                parse_json((self.directory / "results.json").read_bytes())
            )
            self.run_id: str = self.results["run_id"]
            self.name: str = self.results["name"]
            self.metrics: dict[str, float] = self.results["metrics"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise _make_invalid_run_error(self.directory, error) from error
        self.verdicts: dict[str, Any] = self.results["verdicts"]

    @cached_property
    def config(self) -> dict[str, Any]:
        """The run's settings, as nested dicts."""
        return migrations.upgrade_config(read_yaml(self.directory / "config.yaml"))

    @cached_property
    def evidence(self) -> EvidenceView:
        """The evidence on each theory. It displays itself in a notebook, and `.table` is a DataFrame."""
        from thinc_humor.reporting.summary import EvidenceView

        return EvidenceView(
            self.name, load_target(self.results), read_theory_results(self.verdicts, self.metrics)
        )

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each model's metrics on each split."""
        return build_score_table(self.metrics)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each CSV file of the run by its stem, such as `verdicts` or `feature_functions`."""
        text_columns = [*TEXT_COLUMNS, "label"] if load_target(self.results).is_multiclass else TEXT_COLUMNS
        return {path.stem: read_csv(path, text_columns) for path in sorted(self.directory.glob("*.csv"))}

    @property
    def predictions(self) -> pd.DataFrame:
        """Each model's prediction for each dev and test text."""
        if "predictions" not in self.tables:
            raise InputError(f"{self.name} has no predictions. Its tables are: {', '.join(self.tables)}.")
        return self.tables["predictions"]

    @cached_property
    def detector(self) -> Detector:
        """The detector that the run has saved."""
        from thinc_humor.estimator import Detector

        return Detector.load(self.directory)

    def _repr_html_(self) -> str | None:
        return self.evidence._repr_html_() if read_theory_results(self.verdicts, self.metrics) else None


def load_run(run: str | Path) -> RunResult:
    """Load a finished run.

    Parameters
    ----------
    run : str or Path
        The run's output directory, or its ID in MLflow.

    Returns
    -------
    RunResult
        The run's settings, metrics, tables and detector.
    """
    if not is_run_id(str(run)):
        return RunResult(Path(run).expanduser().absolute())

    from thinc_humor.harness.store import download_run

    temporary_directory = TemporaryDirectory()
    return RunResult(download_run(str(run), Path(temporary_directory.name)), temporary_directory)


def read_run_record(directory: Path) -> RunRecord:
    """Read what a comparison needs from the `RECORD_FILES` in `directory`."""
    run = RunResult(directory)
    try:
        seed = run.config["seed"]
        settings = {
            key: value for key, value in flatten_dict(run.config).items() if COMPARED_SETTINGS.match(key)
        }
        target = load_target(run.results)
        text_columns = ["text", "context", "pair", "repost", "group", "label", target.decision_column]
        rows = migrations.upgrade_predictions(
            read_csv(directory / "predictions.csv", text_columns), run.results
        )
        rows = rows.assign(text=rows["text"].map(normalize_text), label=parse_labels(target, rows["label"]))
        rows[f"ensemble_{target.decision_column}"] = parse_labels(target, rows[target.decision_column])
        identity = run.results.get("identity") or migrations.build_first_release_identity(settings)
        return RunRecord(
            run_id=run.run_id,
            name=run.name.removesuffix(f"/seed{seed}"),
            seed=seed,
            identity=get_detector_identity(identity),
            settings=settings,
            choices=run.results["choices"],
            weights=_select_by_prefix(run.metrics, "weight/"),
            theories=read_theory_results(run.verdicts, run.metrics),
            target=target,
            predictions=rows.sort_values(["text", "label"], kind="stable"),
        )
    except (OSError, ValueError, KeyError, yaml.YAMLError) as error:
        raise _make_invalid_run_error(directory, error) from error


def compare_runs(
    references: Sequence[str], baseline: str | None, metric: str | None, split: str | None
) -> Comparison:
    """Compare finished runs with a baseline run.

    Parameters
    ----------
    references : sequence of str
        Run IDs, names or directories. If empty, the latest runs on the data of the latest run.
    baseline : str or None
        The reference of the baseline. By default, the unablated run.
    metric : str or None
        The metric to compare. By default, the target's primary metric.
    split : str or None
        `test`, `dev` or `cv`. By default, `cv` if every run has it, and otherwise `test`.
    """
    finder = RunFinder({*references, baseline} if baseline else references)
    records = [record for reference in references for record in finder.resolve_reference(reference)]
    records = records or finder.find_latest_runs()
    if baseline:
        baseline_records = finder.resolve_reference(baseline)
        return compare_records([*baseline_records, *records], baseline_records[0], metric, split)
    main_record = records[0]
    if not references:
        main_record = next((record for record in reversed(records) if record.is_ablated), main_record)
    elif main_record.is_ablated and all(record.identity == main_record.identity for record in records):
        candidates = finder.find_latest_runs(main_record.run_id)
        identity = find_unablated_run(candidates, main_record).identity
        records += [record for record in candidates if record.identity == identity and not record.is_ablated]
    return compare_records(records, find_unablated_run(records, main_record), metric, split)


@dataclass
class RunFinder:
    """Resolves the references of one `compare` command to run records.

    Attributes
    ----------
    references : collection of str
        All references of the command. A name does not match a run that another reference names.
    """

    references: Collection[str]

    def resolve_reference(self, reference: str) -> list[RunRecord]:
        """Return the runs of `reference`. A name includes its other seeds, and a parent its children."""
        if reference and Path(reference).is_dir():
            return _read_directory_records(Path(reference))
        is_id = RUN_ID_PATTERN.fullmatch(reference)
        runs = [self._search.get_run(reference)] if is_id else self._find_named_runs(reference)
        newest_run = runs[0]
        if "data.sha256" not in newest_run.data.tags or newest_run.info.status != "FINISHED":
            return self._find_children(newest_run)
        identity = _get_tagged_identity(newest_run)
        seed_runs = [
            run for run in runs if "data.sha256" in run.data.tags and _get_tagged_identity(run) == identity
        ]
        records = list(_download_distinct_records(seed_runs))
        return [record for record in records if record.identity == records[0].identity]

    def find_latest_runs(self, run_id: str | None = None) -> list[RunRecord]:
        """Return the latest run of each configuration and seed, oldest first.

        Only runs on the same data as the run `run_id` count, or by default as the latest of all runs.
        """
        anchor_runs = self._search.find_runs(
            f"attributes.run_id = '{run_id}'" if run_id else SCORED_FILTER, 1
        )
        if not anchor_runs:
            raise InputError(
                "MLflow has no finished run to compare with. Name two runs or their directories."
            )
        checksum = anchor_runs[0].data.tags["data.sha256"]
        runs = self._find_runs(f"{FINISHED_FILTER} and tags.`data.sha256` = '{checksum}'")
        return list(_download_distinct_records(runs))[::-1]

    @cached_property
    def _search(self) -> RunSearch:
        from thinc_humor.harness.store import RunSearch, open_existing_store

        return RunSearch(open_existing_store())

    def _find_runs(self, filter_string: str) -> list[Run]:
        return self._search.find_runs(filter_string, MAX_SEARCHED_RUNS)

    def _find_children(self, parent: Run) -> list[RunRecord]:
        info = parent.info
        children = self._find_runs(f"{SCORED_FILTER} and tags.mlflow.parentRunId = '{info.run_id}'")
        if not children:
            raise InputError(f"{info.run_name} ({info.status.lower()}) has no test scores to compare.")
        return list(map(_download_record, reversed(children)))

    def _find_named_runs(self, name: str) -> list[Run]:
        """Return the runs named `name` with any suffix and seed, the newest first."""
        from thinc_humor.harness.store import build_name_filter

        # A sweep's trials, and its workers that scored nothing, lack the parameter `mlflow_experiment`.
        filter_string = (
            f"{FINISHED_FILTER} and {build_name_filter(name, '%')} and params.mlflow_experiment != ''"
        )
        name_pattern = re.compile(rf"{re.escape(name)}({NAME_SUFFIX_PATTERN})?(/seed\d+)?")
        other_references = set(self.references) - {name}
        runs = [
            run
            for run in self._find_runs(filter_string)
            if name_pattern.fullmatch(run.info.run_name)
            and _get_name_without_seed(run) not in other_references
        ]
        if not runs:
            check_choice(
                "run", name, set(map(_get_name_without_seed, self._find_runs(SCORED_FILTER))) - {name}
            )
        return runs


def _make_invalid_run_error(directory: Path, error: Exception) -> InputError:
    return InputError(f"{directory} does not hold the files of a finished run ({error!r}).")


def _select_by_prefix[Value](values: dict[str, Value], prefix: str) -> dict[str, Value]:
    return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}


def _read_directory_records(directory: Path) -> list[RunRecord]:
    """Return the record of the run in `directory`, or those of its children if it has no predictions."""
    child_paths = sorted(directory.glob("*/predictions.csv")) + sorted(
        directory.glob("*/seed*/predictions.csv")
    )
    if (directory / "predictions.csv").exists() or not child_paths:
        return [read_run_record(directory)]
    return [read_run_record(path.parent) for path in child_paths]


def _get_name_without_seed(run: Run) -> str:
    return re.sub(r"/seed\d+$", "", run.info.run_name)


def _get_tagged_identity(run: Run) -> Identity:
    """Return the identity of `run`'s detector from its tags. It is empty for the first release."""
    return get_detector_identity(_select_by_prefix(run.data.tags, "identity."))


def _download_distinct_records(runs: Sequence[Run]) -> Iterator[RunRecord]:
    """Yield the first of `runs` for each identity and seed. A duplicate by its tags is not downloaded."""
    seen_keys = set()
    for run in runs:
        if compute_digest(_get_tagged_identity(run), run.data.params["seed"]) in seen_keys:
            continue
        record = _download_record(run)
        key = compute_digest(record.identity, str(record.seed))
        if key not in seen_keys:
            seen_keys.add(key)
            yield record


def _download_record(run: Run) -> RunRecord:
    from thinc_humor.harness.store import download_files

    with TemporaryDirectory() as directory:
        download_files(run, RECORD_FILES, Path(directory))
        return read_run_record(Path(directory))
