"""The entry point of the commands whose arguments Hydra reads. Slow imports wait for valid settings."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any, cast, override

import hydra
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from thinc_humor.harness.composition import (
    CONFIG_DIRECTORY,
    HYDRA_VERSION_BASE,
    build_plan,
    convert_hydra_errors,
    register_configs,
)
from thinc_humor.harness.config import write_config
from thinc_humor.harness.overrides import translate_arguments
from thinc_humor.harness.plan import Plan
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError, exit_on_user_error, redact_secrets
from thinc_humor.runtime.files import open_atomic_directory
from thinc_humor.runtime.formats import flatten_dict
from thinc_humor.runtime.parallel import exit_with_parent

JOB_NAME = "commands"
"""Hydra names the log file after it."""
MULTIRUN_OVERRIDE = "hydra.mode=MULTIRUN"
INFO_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


@dataclass(frozen=True)
class Job:
    """One job of a command. A multirun has several.

    Attributes
    ----------
    settings : DictConfig
        The composed settings, not yet validated.
    choices : dict
        The selected option of each config group.
    overrides : list of str
        The job's Hydra overrides.
    output_directory : Path
        Where the job writes its files.
    cache : Cache
        The cache that the environment names.
    """

    settings: DictConfig
    choices: dict[str, Any]
    overrides: list[str]
    output_directory: Path
    cache: Cache


class RedactSecrets(Callback):
    """A Hydra callback that keeps secrets out of multirun.yaml. Each job composes its settings again."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        """Redact the secrets in `config` before Hydra saves it."""
        _redact_settings(config)


class _MultirunRequested(Exception):
    """The composed settings have `hydra.mode=MULTIRUN`, and the command has no `--multirun`."""


class Application(Hydra):
    """Hydra's application object, extended to detect the run mode while it composes a single job.

    `hydra.main` composes the settings an additional time for that, which takes about half a second.
    """

    _expects_single_job = False

    def run_jobs(
        self, config_name: str, task: Callable[[DictConfig], None], overrides: list[str], is_multirun: bool
    ) -> None:
        """Run `task` once, or as a multirun if `is_multirun` or the setting `hydra.mode` requests one."""
        if not is_multirun:
            self._expects_single_job = True
            with suppress(_MultirunRequested):
                self.run(config_name, task, overrides)
                return
        self._expects_single_job = False
        self.multirun(config_name, task, [*overrides, MULTIRUN_OVERRIDE])

    @override
    def compose_config(self, *args: Any, **kwargs: Any) -> DictConfig:
        settings = super().compose_config(*args, **kwargs)
        if self._expects_single_job and settings.hydra.mode == RunMode.MULTIRUN:
            raise _MultirunRequested
        return settings


def launch(config_name: str, command: Callable[[Job], None], arguments: Sequence[str]) -> None:
    """Compose conf/`config_name`.yaml with `arguments`, and call `command` for each resulting job.

    `arguments` are Hydra's flags and overrides, as typed after the subcommand.
    """

    def run_task(settings: DictConfig) -> None:
        _run_job(command, settings)

    parser = _build_parser()
    options = parser.parse_intermixed_args(arguments)
    config_name = options.config_name or config_name
    is_multirun = options.multirun or MULTIRUN_OVERRIDE in [item.lstrip("+") for item in options.overrides]
    overrides = options.overrides = translate_arguments(options.overrides, is_multirun)
    with convert_hydra_errors(), open_hydra(options.config_dir) as application:
        if options.help:
            application.app_help(config_name, parser, options)
        elif options.hydra_help:
            application.hydra_help(config_name, parser, options)
        elif options.shell_completion:
            application.shell_completion(config_name, overrides)
        elif options.cfg:
            with _redact_stdout():
                application.show_cfg(config_name, overrides, options.cfg, options.package, options.resolve)
        elif options.info:
            with _redact_stdout():
                application.show_info(options.info, config_name, overrides)
        else:
            application.run_jobs(config_name, run_task, overrides, is_multirun)


@contextmanager
def open_hydra(config_directory: Path | None = None) -> Iterator[Application]:
    """Yield Hydra's application object, which searches conf/ and then any `config_directory`."""
    register_configs()
    hydra.version.setbase(HYDRA_VERSION_BASE)
    search_path = create_config_search_path(CONFIG_DIRECTORY)
    if config_directory:
        if not config_directory.is_dir():
            raise InputError(f"--config-dir {config_directory.absolute()} is not a directory.")
        uri = f"file://{config_directory.resolve()}"
        search_path.prepend("command-line", uri, SearchPathQuery(provider="schema"))
    application = cast(Application, Application.create_main_hydra2(JOB_NAME, search_path))
    try:
        yield application
    finally:
        GlobalHydra.instance().clear()


def run_command(job: Job) -> None:
    """Validate the settings of `job` and run its experiment, for `thinc-humor run`."""
    plan = build_plan(job.settings, job.cache, job.choices, job.overrides)
    plan.check_overrides()
    execute_plan(plan, job.output_directory, {})


def execute_plan(plan: Plan, output_directory: Path, tags: dict[str, str]) -> None:
    """Run the experiment of `plan` as an MLflow run with `tags` and files in `output_directory`."""
    from thinc_humor.harness.experiments.experiment import build_experiment
    from thinc_humor.harness.tracking import track_run

    experiment = build_experiment(plan)
    experiment.validate(plan)
    _ = plan.baselines  # Building them validates their settings before a run is created.
    run_name = experiment.get_run_name(plan)
    with track_run(plan.config.mlflow_experiment, run_name, output_directory, plan.cache) as tracker:
        tracker.log_tags(tags)
        experiment.start(plan, tracker)


def _build_parser() -> ArgumentParser:
    """Return a parser of Hydra's flags. Hydra 1.3 cannot build its own parser on Python 3.14."""
    parser = ArgumentParser(description="Hydra", add_help=False)
    parser.add_argument("overrides", nargs="*", help="settings, as KEY=VALUE")
    parser.add_argument("--config-dir", "-cd", type=Path, help="add a directory to the config search path")
    parser.add_argument("--config-name", "-cn", help="replace the primary config")
    parser.add_argument("--resolve", action="store_true", help="with --cfg, resolve interpolations")
    parser.add_argument("--package", "-p", help="with --cfg, print only this key")
    parser.add_argument("--help", "-h", action="store_true", help="show the command's help")
    parser.add_argument("--hydra-help", action="store_true", help="show this help")
    parser.add_argument("--version", action="version", version=f"Hydra {hydra.__version__}")
    actions = parser.add_mutually_exclusive_group()
    actions.add_argument("--run", "-r", action="store_true", help="run one job (the default)")
    actions.add_argument("--multirun", "-m", action="store_true", help="run a job for each combination")
    actions.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="print the settings")
    actions.add_argument(
        "--info", "-i", nargs="?", const="all", choices=INFO_TOPICS, help="print diagnostics"
    )
    actions.add_argument(
        "--shell-completion", "-sc", action="store_true", help="install or remove completion"
    )
    return parser


def _run_job(command: Callable[[Job], None], settings: DictConfig) -> None:
    exit_with_parent()  # This process can be a launcher's worker.
    hydra_settings = HydraConfig.get()
    runtime = hydra_settings.runtime
    output_directory = Path(runtime.output_dir)
    hydra_directory = output_directory / ".hydra"
    is_reused = hydra_directory.exists()  # It then describes the earlier run until this one has succeeded.
    # In a multirun, errors propagate, so that Hydra reports which job has failed.
    with exit_on_user_error() if hydra_settings.mode == RunMode.RUN else nullcontext():
        if not is_reused:
            _write_hydra_files(settings, hydra_directory)
        try:
            with chdir(runtime.cwd):  # With hydra.job.chdir=true, Hydra has entered the output directory.
                choices, overrides = dict(runtime.choices), list(hydra_settings.overrides.task)
                command(Job(settings, choices, overrides, output_directory, Cache.from_environment()))
        finally:
            _redact_settings(settings)  # The Slurm launcher saves them with the job's result.
        if is_reused:
            _write_hydra_files(settings, hydra_directory)


def _write_hydra_files(settings: DictConfig, directory: Path) -> None:
    """Write the files of .hydra/ to `directory`, with secrets redacted, which Hydra would not do."""
    hydra_settings = _to_container(HydraConfig.get())
    contents = {
        "config": _to_container(settings),
        "hydra": {"hydra": hydra_settings},
        "overrides": hydra_settings["overrides"]["task"],
    }
    with open_atomic_directory(directory) as staging:
        for name, content in contents.items():
            write_config(content, staging / f"{name}.yaml")


def _redact_settings(settings: DictConfig) -> None:
    """Redact the secrets in `settings` in place."""
    for key, value in flatten_dict(_to_container(settings)).items():
        if not key.startswith("hydra.") and redact_secrets(value) != value:
            OmegaConf.update(settings, key, redact_secrets(value))


@contextmanager
def _redact_stdout() -> Iterator[None]:
    """Buffer the block's standard output, and print it with secrets redacted."""
    with redirect_stdout(StringIO()) as buffer:
        yield
    print(redact_secrets(buffer.getvalue()), end="")


def _to_container(config: Any) -> Any:
    return OmegaConf.to_container(config, enum_to_str=True)
