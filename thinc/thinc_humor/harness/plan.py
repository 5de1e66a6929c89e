"""The plan of a run: its validated settings, and the objects that are built from them."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from thinc_humor.baselines.baseline import Baseline
from thinc_humor.detector.config import DISCOVERED_GROUP, DetectorConfig, get_hard_negative_count
from thinc_humor.harness.config import AblationsConfig, RunConfig, SweepConfig, build_component
from thinc_humor.harness.overrides import reject_unused_overrides
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.runtime.files import check_file_names
from thinc_humor.tools.executor import Executor
from thinc_humor.tools.tool import Tool

RESERVED_COLUMNS = ("id", "split", "text", "label", "fold", "pair", "ensemble", DISCOVERED_GROUP)
"""The columns of predictions.csv, whose other columns are named after the theories and baselines."""
log = logging.getLogger(__name__)


@dataclass
class Plan:
    """What a run will do. Construction validates the settings, before any text is read.

    Attributes
    ----------
    config : RunConfig
        The run's settings.
    cache : Cache
        The cache of every stage of the run.
    choices : dict of str to str
        The selected option of each config group.
    overrides : list of str
        The Hydra overrides of the command.
    experiment_name : str
        `run`, another built-in experiment, or a key of `config.experiments`.
    experiment_settings : dict
        The experiment's `_target_` and fields.
    executor : Executor
        Runs the tools.
    hardware : Hardware
        The hardware of this machine, which can lack the device of the executor's workers.
    detector_config : DetectorConfig
        The detector to train, after any ablation.
    original_detector_config : DetectorConfig
        The same, before a placebo replaces the heads.
    """

    config: RunConfig
    cache: Cache
    choices: dict[str, str] = field(default_factory=dict)
    overrides: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.experiment_name, self.experiment_settings = self.config.select_experiment()
        self.executor = build_component(Executor, "executor", self.config.executor)
        self.hardware = self.executor.get_local_hardware(self.config.hardware)
        self.original_detector_config = self._build_detector_config()
        self.detector_config = self.original_detector_config
        if self.config.ablation.placebo:
            self.detector_config = self.original_detector_config.make_placebo()
        self._check_model_names(self.detector_config.theories)
        check_file_names("theory", self.detector_config.theories)
        check_file_names("tool", self.detector_config.tools)

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        """The baselines that support the target. They are built on first use, as their imports are slow."""
        baselines = self.build_baselines("baselines", self.config.baselines)
        self._check_model_names([*self.detector_config.theories, *baselines])
        return baselines

    @property
    def variant_name(self) -> str:
        """What distinguishes the run from a default one, such as `only_relief+no_anger`, or `full`."""
        drop = self.config.drop
        labels = [self.choices[group] for group in ("experiment", "ablation") if group in self.choices]
        labels += [f"no_{name}" for name in drop.theories + drop.series]
        if self.experiment_name != "run":
            labels.append(self.experiment_name)
        return "+".join(dict.fromkeys(labels)) or "full"

    @property
    def settings(self) -> dict[str, Any]:
        """The settings as nested dicts, as config.yaml stores them."""
        return asdict(self.config)

    def format_run_name(self, default_name: str) -> str:
        """Return the setting `name` if it is set, and otherwise `default_name` with the seed."""
        return self.config.name or append_seed(default_name, self.config.seed)

    def build_baselines(self, key: str, entries: dict[str, Any]) -> dict[str, Baseline]:
        """Build those of `entries`, the settings under the config `key`, that support the run's target."""
        target = self.detector_config.target
        baselines = {}
        for name, settings in entries.items():
            if not settings:
                continue
            if settings.get("hardware") == asdict(self.config.hardware):  # Baselines run on this machine.
                settings = settings | {"hardware": asdict(self.hardware)}
            baseline = build_component(Baseline, f"{key}.{name}", settings)
            if baseline.supports_target(target):
                baselines[name] = baseline.bind_target(target)
            elif not type(baseline).__module__.startswith("thinc_humor."):
                log.warning("%s.%s is skipped: its `targets` lack %s.", key, name, type(target).__name__)
        return baselines

    def child(self, choices: dict[str, str], **changes: Any) -> Self:
        """Return the plan of a plain run, without this plan's experiment, for use with `run_child`.

        Parameters
        ----------
        choices : dict of str to str
            Config group options to record for the child. `experiment` and `ablation` appear in its name.
        **changes
            New values for fields of `RunConfig`.
        """
        plain_config = replace(
            self.config,
            experiments={},
            ablations=AblationsConfig(),
            checkup=False,
            reception=None,
            robustness=None,
            survey={},
            sweep=SweepConfig(),
            transfer={},
        )
        inherited_choices = {
            group: option
            for group, option in self.choices.items()
            if option != self.experiment_name and "@" not in group
        }
        return type(self)(replace(plain_config, **changes), self.cache, inherited_choices | choices)

    def check_overrides(self) -> None:
        """Raise `InputError` if the command sets a key that its other settings leave without effect."""
        config = self.config
        dataset = config.dataset
        is_ablated = config.drop.theories or config.drop.series or "ablation" in self.choices
        unused_tools = [
            f"tools.{name}"
            for name, tool in config.tools.items()
            if tool and name not in self.detector_config.tools
        ]
        rules = {
            "with dataset.pair": (dataset.pair, ["dataset.text", "dataset.label"]),
            "with dataset.rating": (dataset.rating, ["dataset.label"]),
            "with dataset.score": (dataset.score, ["dataset.label"]),
            "without dataset.score": (not dataset.score, ["dataset.posts"]),
            "without ensemble=soft_vote": (config.ensemble.method != "soft_vote", ["ensemble.restarts"]),
            "without checks=true": (not config.checks, ["variants"]),
            "without discover.features": (not config.discover.features, ["discover.random"]),
            "with report.brief=true": (config.report.brief, ["report.examples"]),
            "while no proxy reads this tool's series": (not is_ablated, unused_tools),
            "without ablations.seeds": (not config.ablations.seeds, ["ablations.series"]),
        }
        for condition, (applies, keys) in rules.items():
            if applies:
                reject_unused_overrides(self.overrides, condition, keys)
        if not config.sweep.trials:
            allowed = ["sweep", "sweep.trials"]
            reject_unused_overrides(self.overrides, "without sweep.trials", ["sweep"], allowed)

    def _build_detector_config(self) -> DetectorConfig:
        config = self.config
        tools = {
            name: build_component(Tool, f"tools.{name}", {"hardware": asdict(self.hardware)} | settings)
            for name, settings in config.tools.items()
            if settings is not None
        }
        detector_config = DetectorConfig(
            tools,
            _select_theories(config),
            config.ebm,
            config.ensemble,
            config.dataset.target,
            config.seed,
            config.threshold,
            hard_negative_count=get_hard_negative_count(config.checks, config.variants),
            discover=config.discover,
        )
        return detector_config.validate(self.cache)

    def _check_model_names(self, model_names: Iterable[str]) -> None:
        dataset_columns = [name for name in ("context", "group") if getattr(self.config.dataset, name)]
        decision_column = self.detector_config.target.decision_column
        columns = [*RESERVED_COLUMNS, *dataset_columns, decision_column, *model_names]
        for name in columns:
            if columns.count(name) > 1:
                raise InputError(f"Rename the theory or baseline '{name}': the results use that name.")


def append_seed(run_name: str, seed: int) -> str:
    """Return `run_name` with the suffix `/seedN`, unless `seed` is 0."""
    return f"{run_name}/seed{seed}" if seed else run_name


def _select_theories(config: RunConfig) -> dict[str, list[Proxy]]:
    """Return the proxies of each theory that remain after `config.drop` and `config.ablation`."""
    names = config.theories.names
    ablation = config.ablation
    theories = {name: config.proxies.build_proxies(name) for name in names}
    dropped_theories = config.drop.theories + ablation.drop.theories
    dropped_series = config.drop.series + ablation.drop.series
    for name in dropped_theories + ablation.only:
        check_choice("theory", name, names)
    series_names = {proxy.series for proxies in theories.values() for proxy in proxies}
    for name in dropped_series:
        check_choice("series of these theories", name, series_names)
    selected_theories = {}
    for name, proxies in theories.items():
        remaining_proxies = [proxy for proxy in proxies if proxy.series not in dropped_series]
        if remaining_proxies and name not in dropped_theories and name in (ablation.only or names):
            selected_theories[name] = remaining_proxies
    if not selected_theories:
        raise InputError("No theory is left with a proxy. Shorten drop.theories or drop.series.")
    return selected_theories
