"""The configuration of a detector: everything that training needs, except the data."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from thinc_humor.detector.ebm import EBMConfig
from thinc_humor.detector.ensemble import EnsembleConfig
from thinc_humor.proxies.proxy import Proxy, validate_calculators
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError, check_choice, check_minimum, check_seed
from thinc_humor.targets.base import Target
from thinc_humor.tools.onepass import supports_projections
from thinc_humor.tools.tool import Tool

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_VARIANT_COUNT = 3000
"""The default of the setting `variants`. More jokes take longer to process, and add little accuracy."""
DISCOVERED_GROUP = "discovered"
"""The name of the feature group of discovered features, in outputs and in saved detectors."""
CANDIDATE_COUNT = 256
"""The number of candidates from which discovered features are selected."""
MAX_RANDOM_DIRECTIONS = 4 * CANDIDATE_COUNT
TWIST = "twist"
FIT = "fit"
"""The names of the two sub-models that the setting `checks` adds to the binary target's `voice`."""


@dataclass
class DiscoveryConfig:
    """The `discover` settings.

    Attributes
    ----------
    features : int
        The number of discovered features to add to the detector. 0 disables discovery.
    random : int
        If positive, the features are selected from this many random directions in place of the
        autoencoders' features, as a control.
    """

    features: int = 0
    random: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.features <= CANDIDATE_COUNT:
            raise InputError(f"discover.features must be from 0 to {CANDIDATE_COUNT}, not {self.features}.")
        if self.random and not self.features <= self.random <= MAX_RANDOM_DIRECTIONS:
            raise InputError(
                f"discover.random must be from discover.features ({self.features}) to "
                f"{MAX_RANDOM_DIRECTIONS:,}, not {self.random}."
            )


@dataclass
class DetectorConfig:
    """The configuration from which `train_detector` fits a model.

    Attributes
    ----------
    tools : dict of Tool
        The tools that compute the series, by name.
    theories : dict of lists of Proxy
        The proxies of each theory.
    ebm : EBMConfig
        The boosting settings.
    ensemble : EnsembleConfig
        The method that combines the theories.
    target : Target
        What the detector predicts.
    seed : int
        The seed of the EBMs, the ensemble and the hard negatives.
    fixed_threshold : float or None
        The decision threshold of every model. If None, each threshold is chosen on held-out rows.
    hard_negative_count : int
        The maximum number of jokes from which hard negatives are generated, to train the sub-models `twist`
        and `fit`. If 0, a binary detector has only the sub-model `voice`.
    discover : DiscoveryConfig
        The settings of the provider of discovered features.
    """

    tools: dict[str, Tool]
    theories: dict[str, list[Proxy]]
    ebm: EBMConfig
    ensemble: EnsembleConfig
    target: Target
    seed: int
    fixed_threshold: float | None
    hard_negative_count: int = field(default=0, kw_only=True)
    discover: DiscoveryConfig = field(default_factory=DiscoveryConfig, kw_only=True)

    @property
    def feature_groups(self) -> dict[str, list[Proxy]]:
        """The proxies of each feature group that exists before training, which are the theories."""
        return self.theories

    @property
    def series_names(self) -> set[str]:
        """The names of the series that the theories' proxies read."""
        return {proxy.series for proxies in self.theories.values() for proxy in proxies}

    @property
    def state_tool_index(self) -> int:
        """The index of the first tool that can project its hidden states onto new directions."""
        return [supports_projections(tool) for tool in self.tools.values()].index(True)

    @property
    def is_monotone(self) -> bool:
        """Whether the detector's feature functions are constrained to their hypotheses' directions."""
        return self.ebm.monotone and self.target.is_directed

    def validate(self, cache: Cache) -> Self:
        """Check the settings before any tool runs, and return a copy with only the tools that are needed.

        Each remaining tool is restricted to the series that the proxies read. `cache` stores which
        calculators are valid.
        """
        check_seed(self.seed)
        self._check_setting_combinations()
        self._check_tools()
        self._check_theories(cache)
        required_series = self.series_names
        tools = {name: tool for name, tool in self.tools.items() if required_series & set(tool.series)}
        if self.discover.features and not any(map(supports_projections, tools.values())):
            raise InputError(
                "discover.features needs the hidden states of the one-pass tool, and no proxy reads that "
                "tool. Add a theory that does, such as relief."
            )
        restricted_tools = {name: tool.restrict_series(required_series) for name, tool in tools.items()}
        return replace(self, tools=restricted_tools)

    def make_placebo(self) -> Self:
        """Return a copy in which the tools' trained heads are replaced by control heads."""
        tools = {name: tool.make_placebo(self.seed) for name, tool in self.tools.items()}
        if all(tools[name] is tool for name, tool in self.tools.items()):
            raise InputError("A placebo replaces the one-pass tool's heads, and this run uses none of them.")
        return replace(self, tools=tools)

    def build_selection_folds(self, table: pd.DataFrame) -> list[pd.DataFrame]:
        """Return the folds of `table`'s train split whose held-out rows supplement a small dev split."""
        from thinc_humor.datasets.splits import build_selection_folds

        return build_selection_folds(table) if self.target.has_threshold else []

    def choose_threshold(self, rows: pd.DataFrame, predictions: Array) -> float:
        """Return the decision threshold of a model that gives `predictions` for the held-out `rows`."""
        if self.fixed_threshold is not None:
            return self.fixed_threshold
        return self.target.choose_threshold(rows["label"].to_numpy(), predictions, rows["weight"].to_numpy())

    def _check_setting_combinations(self) -> None:
        if self.fixed_threshold is not None and not 0 < self.fixed_threshold < 1:
            raise InputError(f"threshold must lie between 0 and 1, not {self.fixed_threshold}.")
        for name, value in {"threshold": self.fixed_threshold, "checks": self.hard_negative_count}.items():
            if value and not self.target.has_threshold:
                raise InputError(
                    f"The setting '{name}' applies only to two classes, and has no meaning for "
                    f"{self.target.task_name}. Remove it."
                )
        for name, value in {
            "checks": self.hard_negative_count,
            "discover.features": self.discover.features,
        }.items():
            if value and self.ensemble.method == "soft_vote":
                raise InputError(
                    f"The setting '{name}' needs an ensemble that adds logits, and a soft vote does not. "
                    "Use ensemble=stacked or ensemble=joint."
                )

    def _check_tools(self) -> None:
        for name, tool in self.tools.items():
            for series, texts in tool.known.items():
                check_choice(f"series in tools.{name}.known", series, tool.series)
                if len(texts) != 2:
                    raise InputError(
                        f"tools.{name}.known.{series} takes two texts, not {len(texts)}: one with a high "
                        "value, then one with a low value."
                    )
        for series, count in Counter(name for tool in self.tools.values() for name in tool.series).items():
            if count > 1:
                raise InputError(f"More than one tool gives the series '{series}'. Keep one.")

    def _check_theories(self, cache: Cache) -> None:
        available_series = [name for tool in self.tools.values() for name in tool.series]
        for name, proxies in self.theories.items():
            if name in ("ensemble", DISCOVERED_GROUP) or not re.fullmatch(r"\w+", name):
                raise InputError(
                    f"Rename the theory '{name}': use letters, digits and _, and not 'ensemble' or "
                    f"'{DISCOVERED_GROUP}'."
                )
            for proxy in proxies:
                check_choice(f"series (no tool gives it) in {name}:", proxy.series, available_series)
        calculators = [proxy.calculator for proxies in self.theories.values() for proxy in proxies]
        validate_calculators(calculators, cache)


def get_hard_negative_count(checks: bool, variants: int) -> int:
    """Convert the user's settings `checks` and `variants` to `DetectorConfig.hard_negative_count`."""
    check_minimum("variants", variants, 1)
    return variants if checks else 0
