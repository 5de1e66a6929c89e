"""The structured config of a run, and the conversion of composed settings to validated dataclasses."""

import re
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, cast

import yaml
from hydra.utils import get_class
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.detector.config import DEFAULT_VARIANT_COUNT, DiscoveryConfig
from thinc_humor.detector.ebm import EBMConfig
from thinc_humor.detector.ensemble import EnsembleConfig
from thinc_humor.evidence.config import EvidenceConfig
from thinc_humor.proxies.proxy import ProxySet
from thinc_humor.runtime.errors import InputError, check_choice, redact_secrets
from thinc_humor.runtime.formats import map_strings
from thinc_humor.runtime.hardware import Hardware

EXPERIMENT_SECTIONS = ("ablations", "checkup", "reception", "robustness", "survey", "sweep", "transfer")
"""The fields of `RunConfig` that configure a built-in experiment."""
EXPERIMENT_CLASSES = {
    "run": "thinc_humor.harness.experiments.run.Run",
    "ablations": "thinc_humor.harness.experiments.ablations.Ablations",
    "sweep": "thinc_humor.harness.experiments.sweep.Sweep",
    "transfer": "thinc_humor.harness.experiments.cross_dataset.Transfer",
    "survey": "thinc_humor.harness.experiments.cross_dataset.Survey",
    "robustness": "thinc_humor.harness.experiments.robustness.Robustness",
    "checkup": "thinc_humor.harness.experiments.robustness.Checkup",
    "rjokes": "thinc_humor.reddit.reception.Reception",
}
"""The `_target_` of each built-in experiment. Only the selected class is imported, which saves time."""


@dataclass
class TheoriesConfig:
    """The settings under `theories`.

    Attributes
    ----------
    names : list of str
        The theories of the detector. Each must have a hypothesis in `proxies`.
    """

    names: list[str]


@dataclass
class DropConfig:
    """The settings under `drop`.

    Attributes
    ----------
    theories : list of str
        The theories to exclude.
    series : list of str
        The series whose proxies are excluded. A theory that loses all its proxies is excluded too.
    """

    theories: list[str] = field(default_factory=list)
    series: list[str] = field(default_factory=list)


@dataclass
class AblationConfig:
    """The settings under `ablation`, which the config group of that name sets.

    Attributes
    ----------
    drop : DropConfig
        Exclusions in addition to the top-level `drop`. As separate keys, neither overrides the other.
    only : list of str
        If not empty, the only theories to keep.
    placebo : bool
        Whether to replace each trained head by a random direction with the same logit mean and variance.
    """

    drop: DropConfig = field(default_factory=DropConfig)
    only: list[str] = field(default_factory=list)
    placebo: bool = False


@dataclass
class ReportConfig:
    """The settings under `report`.

    Attributes
    ----------
    examples : list of str
        The IDs of the texts to show as worked examples. By default, two test texts of neutral vocabulary.
    format : str
        The format of the files in figures/: `svg`, `pdf` or `png`.
    brief : bool
        Whether to write only scores, predictions and verdicts, and no report, figures or detector.
    """

    examples: list[str] = field(default_factory=list)
    format: str = "svg"
    brief: bool = False

    def __post_init__(self) -> None:
        check_choice("report.format", self.format, ["svg", "pdf", "png"])


@dataclass
class AblationsConfig:
    """The settings under `ablations`. The experiment runs if `seeds` is not empty.

    Attributes
    ----------
    seeds : list of int
        The seeds with which each ablation is run.
    series : dict of str to list of str
        Named groups of series to exclude in turn, in addition to each tool's series.
    """

    seeds: list[int] = field(default_factory=list)
    series: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class SweepConfig:
    """The settings under `sweep`. The Optuna search runs if `trials` is not 0.

    Attributes
    ----------
    trials : int
        The number of trials that the study should have. Pruned and failed trials count; killed ones do not.
    space : dict
        Has the shape of the settings, with a list of values or a range for each key to search.
    objective : str
        The metric to optimize, as `dev/MODEL/METRIC`. By default, the ensemble's average precision, RMSE or
        log loss, depending on the target.
    prune : bool
        Whether to stop a trial whose first theories score below the median of the completed trials.
    storage : str
        The SQLAlchemy URL of the study's database.
    worker : int
        A label without other effect. A multirun over it starts several workers on one study.
    heartbeat : int
        The interval between a worker's heartbeats, in seconds.
    """

    trials: int = 0
    space: Any = field(default_factory=dict)  # Untyped, since an override sets it to null to replace it.
    objective: str = ""
    prune: bool = True
    storage: str = field(default="sqlite:///optuna.db", compare=False)
    worker: int = field(default=0, compare=False)
    heartbeat: int = field(default=10, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.space, dict):
            raise InputError(f"sweep.space must map settings to lists or ranges, not be {self.space!r}.")


@dataclass
class RobustnessConfig:
    """The settings under `robustness`. The experiment runs if the section is not null.

    Attributes
    ----------
    model : str or None
        A saved detector to evaluate: `bundled`, a run ID or a directory. By default, one is trained.
    slices : dict of str to dict
        Named subsets of the test texts, each as a value of `dataset.where`.
    genres : DatasetConfig or None
        A dataset of jokes whose first column in `keep` is the genre.
    """

    model: str | None = None
    slices: dict[str, dict[str, str]] = field(default_factory=dict)
    genres: DatasetConfig | None = None


@dataclass
class ReceptionConfig:
    """The settings under `reception`. The experiment `rjokes` runs if the section is not null.

    Attributes
    ----------
    rows : dict of str to int
        The maximum number of rows of each split.
    benchmarks : dict
        The benchmarks to train, each with a `_target_`.
    """

    rows: dict[str, int] = field(default_factory=dict)
    benchmarks: dict[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class TrackedConfig:
    """The settings of every command that MLflow tracks.

    Attributes
    ----------
    dataset : DatasetConfig
        The texts and their labels.
    seed : int
        The seed of the models and searches. It does not change the splits.
    name : str or None
        The run's name in MLflow. By default, it is derived from the dataset, experiment and ablation.
    mlflow_experiment : str
        The MLflow experiment that the run belongs to.
    """

    dataset: DatasetConfig
    seed: int = 0
    name: str | None = None
    mlflow_experiment: str = "thinc-humor"


@dataclass
class RunConfig(TrackedConfig):
    """The settings of `thinc-humor run`.

    Attributes
    ----------
    tools : dict
        The tools by name. Each has a `_target_`: the dataclass whose fields are its other settings.
    proxies : ProxySet
        The calculators, and each theory's hypotheses.
    theories : TheoriesConfig
        The theories of the detector.
    ebm : EBMConfig
        The hyperparameters of the EBMs.
    ensemble : EnsembleConfig
        How the theories are combined.
    threshold : float or None
        The probability from which a text is classified as a joke. By default, each model's is chosen on dev.
    extra : dict of str to DatasetConfig
        Datasets whose train and dev rows are added to those of `dataset`.
    unseen : dict of str to DatasetConfig
        Datasets whose test texts are excluded from training, in whichever dataset they occur.
    checks : bool
        Whether a joke must also pass the sub-models `twist` and `fit`.
    variants : int
        The number of training jokes from which hard negatives are generated for those sub-models.
    discover : DiscoveryConfig
        The search for additional features.
    benchmark : dict
        The black-box model that `baselines.benchmark` refers to, with a `_target_`.
    baselines : dict
        The models that are scored beside the detector, by name. Each has a `_target_`.
    experiments : dict
        A custom experiment, as `NAME: {_target_: CLASS, settings: {...}}`. It runs unless it is null.
    executor : dict
        Where the tools run, with a `_target_`.
    folds : int
        The number of cross-validation folds, or 0 for no cross-validation.
    ablation : AblationConfig
        The ablation of this run.
    drop : DropConfig
        Theories and series to exclude, in addition to the ablation's.
    evidence : EvidenceConfig
        The sample counts of intervals and significance tests.
    report : ReportConfig
        The report and its figures.
    hardware : Hardware
        The device and precision of the pretrained models.
    ablations : AblationsConfig
        The experiment that runs every ablation.
    checkup : bool
        Whether to run the experiment that scores the detector on hard negatives and on `unseen`.
    reception : ReceptionConfig or None
        The experiment that predicts the scores of Reddit posts.
    robustness : RobustnessConfig or None
        The experiment that scores a detector on edited texts, slices and genres.
    survey : dict of str to DatasetConfig
        If not empty, the theories are tested on each of these datasets, and no detector is trained.
    sweep : SweepConfig
        The hyperparameter search.
    transfer : dict of str to DatasetConfig
        If not empty, a detector is trained on each of these datasets and scored on all of them.
    """

    tools: dict[str, Any]
    proxies: ProxySet
    theories: TheoriesConfig
    ebm: EBMConfig
    ensemble: EnsembleConfig
    threshold: float | None = None
    extra: dict[str, DatasetConfig] = field(default_factory=dict)
    unseen: dict[str, DatasetConfig] = field(default_factory=dict)
    checks: bool = False
    variants: int = DEFAULT_VARIANT_COUNT
    discover: DiscoveryConfig = field(default_factory=DiscoveryConfig)
    benchmark: dict[str, Any] = field(default_factory=dict)
    baselines: dict[str, Any] = field(default_factory=dict)
    experiments: dict[str, Any] = field(default_factory=dict)
    executor: dict[str, Any] = field(default_factory=dict)
    folds: int = 0
    ablation: AblationConfig = field(default_factory=AblationConfig)
    drop: DropConfig = field(default_factory=DropConfig)
    evidence: EvidenceConfig = field(default_factory=EvidenceConfig)
    report: ReportConfig = field(default_factory=ReportConfig)
    hardware: Hardware = field(default_factory=Hardware)
    ablations: AblationsConfig = field(default_factory=AblationsConfig)
    checkup: bool = False
    reception: ReceptionConfig | None = None
    robustness: RobustnessConfig | None = None
    survey: dict[str, DatasetConfig] = field(default_factory=dict)
    sweep: SweepConfig = field(default_factory=SweepConfig)
    transfer: dict[str, DatasetConfig] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.folds < 0 or self.folds == 1:
            raise InputError(f"folds must be 0, for no cross-validation, or at least 2, not {self.folds}.")
        for name, entry in self.experiments.items():
            if name in EXPERIMENT_CLASSES:
                raise InputError(f"Rename experiments.{name}: a built-in experiment has that name.")
            for key in entry or {}:
                check_choice(f"key in experiments.{name}", key, ["_target_", "settings"])

    def select_experiment(self) -> tuple[str, dict[str, Any]]:
        """Return the name of the configured experiment, and its settings with their `_target_`.

        The default is `run`. Raises `InputError` if several experiments are configured.
        """
        experiments = {
            name: {"_target_": EXPERIMENT_CLASSES[name], **settings}
            for name, settings in self._collect_built_in_experiments().items()
        }
        experiments |= {
            name: {"_target_": entry.get("_target_", ""), **entry.get("settings", {})}
            for name, entry in self.experiments.items()
            if entry is not None
        }
        if len(experiments) > 1:
            raise InputError(f"A command runs one experiment. Run {' and '.join(experiments)} separately.")
        return next(iter(experiments.items()), ("run", {"_target_": EXPERIMENT_CLASSES["run"]}))

    def _collect_built_in_experiments(self) -> dict[str, dict[str, Any]]:
        experiments: dict[str, dict[str, Any]] = {}
        if self.ablations.seeds:
            experiments["ablations"] = asdict(self.ablations)
        if self.sweep.trials:
            experiments["sweep"] = asdict(self.sweep)
        for name, datasets in {"transfer": self.transfer, "survey": self.survey}.items():
            if datasets:
                experiments[name] = {"datasets": {key: asdict(dataset) for key, dataset in datasets.items()}}
        if self.robustness:
            experiments["robustness"] = asdict(self.robustness)
        if self.checkup:
            experiments["checkup"] = {}
        if self.reception:
            experiments["rjokes"] = asdict(self.reception)
        return experiments


def validate_config[Schema](schema: type[Schema], settings: DictConfig | dict[str, Any]) -> Schema:
    """Convert `settings` to the dataclass `schema`. Raise `InputError` for an invalid key or value."""
    try:
        if isinstance(settings, DictConfig):
            values = OmegaConf.to_container(settings, resolve=True, throw_on_missing=True)
        else:
            values = settings
        literal_values = map_strings(escape_interpolations, values)
        merged = OmegaConf.unsafe_merge(OmegaConf.structured(schema), literal_values)
        return cast(Schema, OmegaConf.to_object(merged))
    except OmegaConfBaseException as error:
        raise convert_config_error(error) from error


def build_component[Component](base: type[Component], key: str, settings: dict[str, Any]) -> Component:
    """Instantiate the dataclass that `settings["_target_"]` names, which must derive from `base`.

    `key` is the config key of `settings`, for error messages.
    """
    settings = dict(settings)
    try:
        schema = get_class(settings.pop("_target_", ""))
    except (ImportError, ValueError) as error:
        raise InputError(f"{key}._target_ must name a class that can be imported: {error}") from error
    if not (issubclass(schema, base) and is_dataclass(schema)):
        raise InputError(f"{key}._target_ must name a dataclass that derives from {base.__name__}.")
    return cast(Component, validate_config(schema, settings))


def escape_interpolations(text: str) -> str:
    """Escape each `${` in `text`, so that OmegaConf reads the string literally."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def convert_config_error(error: OmegaConfBaseException) -> InputError:
    """Return an `InputError` for OmegaConf's `error`. For an unknown key, it lists the valid keys."""
    if isinstance(error, ConfigAttributeError | ConfigKeyError) and error.parent_node is not None:
        schema = error.object_type
        keys = [field.name for field in fields(schema)] if is_dataclass(schema) else error.parent_node.keys()
        prefix = str(error.full_key).removesuffix(str(error.key))
        try:
            check_choice("setting", str(error.full_key), [prefix + key for key in keys])
        except InputError as unknown_key_error:
            return unknown_key_error
    return InputError(f"Invalid setting {error.full_key}: {str(error).splitlines()[0]}")


def write_config(settings: Any, path: Path) -> None:
    """Write `settings`, nested dicts and lists, to `path` as YAML, with secrets redacted."""
    text = yaml.dump(redact_secrets(settings), Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
    path.write_text(text, encoding="utf-8")
