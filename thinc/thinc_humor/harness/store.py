"""Access to the MLflow store: opening, searching, error conversion, and path repair after a move."""

import re
import shlex
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from textwrap import shorten

from filelock import FileLock
from mlflow import MlflowClient, get_tracking_uri
from mlflow.artifacts import download_artifacts
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path
from sqlalchemy import create_engine, make_url
from sqlalchemy.exc import SQLAlchemyError

from thinc_humor.runtime.errors import InputError, ResourceUnavailableError, iterate_causes, redact_secrets

STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error)
"""The exceptions that a failing store raises."""


class RunSearch:
    """A search over all experiments of the store that `client` is connected to."""

    def __init__(self, client: MlflowClient) -> None:
        self.client = client
        with convert_store_errors():
            self._experiment_ids = [experiment.experiment_id for experiment in client.search_experiments()]

    def find_runs(self, filter_string: str, max_results: int) -> list[Run]:
        """Return up to `max_results` runs that match `filter_string`, the newest first."""
        with convert_store_errors():
            return list(self.client.search_runs(self._experiment_ids, filter_string, max_results=max_results))

    def get_run(self, run_id: str) -> Run:
        """Return the run `run_id`, or raise `InputError` if it does not exist or was deleted."""
        runs = self.find_runs(f"attributes.run_id = '{run_id}'", 1)
        if not runs:
            raise InputError(f"No run has the id {run_id}.")
        return runs[0]


@contextmanager
def convert_store_errors() -> Iterator[None]:
    """Convert any of `STORE_ERRORS` in the block to a one-line `ResourceUnavailableError`."""
    try:
        yield
    except STORE_ERRORS as error:
        *_, root_cause = iterate_causes(error)
        message = shorten(redact_secrets(str(root_cause)), 200)
        raise ResourceUnavailableError(
            f"Cannot use MLflow's store at {get_store_uri()}: {message}. "
            "Finished work is kept. Check the server or the disk, or set MLFLOW_TRACKING_URI."
        ) from error


def get_store_uri() -> str:
    """Return MLflow's tracking URI, with any password redacted."""
    return str(redact_secrets(get_tracking_uri()))


def format_ui_instructions(experiment_id: str) -> str:
    """Return instructions for opening the table of runs of `experiment_id` in MLflow's web interface."""
    # Without `workflowType`, a browser that has not visited MLflow opens a view that lists no runs.
    page = f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    uri = get_store_uri()
    if uri.startswith(("http://", "https://")):
        return f"The table of runs:\n{re.sub(r'//[^/]*@', '//', uri).rstrip('/')}{page}"
    database_path = _get_sqlite_path()
    is_default = database_path is not None and database_path.resolve() == Path("mlflow.db").resolve()
    option = "" if is_default else f" --backend-store-uri {shlex.quote(uri)}"
    return f"For the table of runs, start `mlflow ui{option}` and open:\nhttp://127.0.0.1:5000{page}"


def open_experiment(name: str) -> tuple[MlflowClient, str]:
    """Return a client and the ID of the MLflow experiment `name`, which is created if needed."""
    with _lock_store():
        client = _create_client()
        if client.get_experiment_by_name(name) is None:
            with suppress(MlflowException):  # Another machine may have created it in the meantime.
                # Without this tag, MLflow's web interface expects traces instead of runs.
                client.create_experiment(name, tags={"mlflow.experimentKind": "custom_model_development"})
            _repair_artifact_paths()  # MLflow does not escape characters such as # in the new path.
        experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage == "deleted":
        raise InputError(
            f"The MLflow experiment '{name}' was deleted, or cannot be created. "
            "Restore it, or set mlflow_experiment."
        )
    return client, str(experiment.experiment_id)


def open_existing_store() -> MlflowClient:
    """Return a client for reading. Raise `InputError` where MLflow would create an empty store."""
    with convert_store_errors():
        database_path = _get_sqlite_path()
        if database_path and not database_path.exists():
            raise InputError(
                f"No MLflow store at {database_path}. "
                "Run this command in the directory that contains mlflow.db, or set MLFLOW_TRACKING_URI."
            )
        return _create_client()


def build_name_filter(run_name: str, suffix_pattern: str = "") -> str:
    """Return the filter for runs named `run_name`, followed by the SQL `LIKE` pattern `suffix_pattern`."""
    # MLflow's filters cannot escape a quote, so special characters become the wildcard `_`.
    return f"attributes.run_name LIKE '{re.sub(r'[^\w/+-]', '_', run_name)}{suffix_pattern}'"


def download_run(run_id: str, directory: Path) -> Path:
    """Download all artifacts of the run `run_id` into `directory`, and return their root."""
    client = open_existing_store()
    RunSearch(client).get_run(run_id)
    with convert_store_errors():
        return Path(client.download_artifacts(run_id, "", str(directory)))


def download_files(run: Run, file_names: Sequence[str], directory: Path) -> None:
    """Download the artifacts `file_names` of `run` into `directory`."""
    try:
        for file_name in file_names:
            # The client's method would query the run twice per file.
            download_artifacts(f"{run.info.artifact_uri}/{file_name}", dst_path=str(directory))
    except (MlflowException, OSError) as error:
        raise InputError(f"Cannot read the files of {run.info.run_name}: {error}") from error


def download_model(run_id: str, directory: Path) -> Path:
    """Download the saved detector of the run `run_id` into `directory`, and return its path."""
    client = open_existing_store()
    with convert_store_errors():
        try:
            return Path(client.download_artifacts(run_id, "model", str(directory)))
        except MlflowException as error:
            if isinstance(error.__context__, OSError):  # A network failure.
                raise
            raise InputError(
                f"No detector of the run {run_id} in {get_store_uri()}: {error.message}"
            ) from error


def _create_client() -> MlflowClient:
    if get_tracking_uri().startswith(("postgresql", "mysql", "mssql")):
        engine = create_engine(get_tracking_uri())  # MLflow would retry an unreachable server for minutes.
        engine.connect().close()
        engine.dispose()
    client = MlflowClient()
    _repair_artifact_paths()
    return client


def _get_sqlite_path() -> Path | None:
    uri = get_tracking_uri()
    return Path(str(make_url(uri).database)) if uri.startswith("sqlite:///") else None


def _lock_store() -> AbstractContextManager[object]:
    """Return a lock on an SQLite store, so that no job reads tables that another is still migrating."""
    database_path = _get_sqlite_path()
    return FileLock(f"{database_path}.lock") if database_path else nullcontext()


def _repair_artifact_paths() -> None:
    """Update the absolute paths in an SQLite store after its project directory was moved or copied.

    Only artifacts in `mlruns/` beside the database are affected.
    """
    database_path = _get_sqlite_path()
    if database_path is None:
        return
    project_directory = database_path.absolute().parent
    with closing(sqlite3.connect(database_path, timeout=60)) as connection, connection:
        runs = connection.execute("SELECT run_uuid, experiment_id, artifact_uri FROM runs").fetchall()
        for run_id, experiment_id, stored_uri in runs:
            directory = project_directory / "mlruns" / str(experiment_id) / run_id / "artifacts"
            if _has_moved(stored_uri, directory, project_directory) and directory.exists():
                query = "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?"
                connection.execute(query, (_format_artifact_uri(directory), run_id))
        experiments = connection.execute(
            "SELECT experiment_id, artifact_location FROM experiments"
        ).fetchall()
        for experiment_id, stored_uri in experiments:
            directory = project_directory / "mlruns" / str(experiment_id)
            if _has_moved(stored_uri, directory, project_directory) and (
                directory.exists() or project_directory.samefile(Path.cwd())
            ):
                query = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"
                connection.execute(query, (_format_artifact_uri(directory), experiment_id))


def _has_moved(stored_uri: str, directory: Path, project_directory: Path) -> bool:
    """Return whether `stored_uri` is the path that `directory` had under another project directory."""
    is_local = stored_uri.startswith("file:") or "://" not in stored_uri
    has_same_suffix = stored_uri.endswith(directory.relative_to(project_directory).as_posix())
    return is_local and has_same_suffix and stored_uri != _format_artifact_uri(directory)


def _format_artifact_uri(directory: Path) -> str:
    """Return `directory` as a path, or as a URI if MLflow would misparse a character such as # or %."""
    path = str(directory)
    return path if local_file_uri_to_path(path) == path and "#" not in path else directory.as_uri()
