"""A tool whose series are the features that an earlier run discovered, for testing them on other texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self, override

import numpy as np

from thinc_humor.runtime.arrays import Arrays
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.tools.heads import PROJECTIONS_FILE, Projections, hash_texts
from thinc_humor.tools.onepass import OnePass
from thinc_humor.tools.tool import SeenTexts


@dataclass
class Discovered(OnePass):
    """Computes the discovered features of a saved detector as series.

    Attributes
    ----------
    heads : str
        The one-pass tool's directory in a saved detector that has discovered features.
    outputs : dict of str to str
        For each series, the name of its discovered feature.
    """

    outputs: dict[str, str] = field(default_factory=dict)
    states: bool = False
    predictions: bool = False

    key = "Discovered"
    has_fixed_projections = True

    @property
    @override
    def series(self) -> list[str]:
        for feature in self.outputs.values():
            check_choice("discovered feature", feature, self.projections.names)
        return list(self.outputs)

    @cached_property
    @override
    def projections(self) -> Projections:
        directory = Path(self.heads or "").expanduser()
        if not (directory / PROJECTIONS_FILE).is_file():
            raise InputError(
                f"No discovered features in '{directory}'. Set this tool's heads to model/tools/onepass, "
                "in the output directory of a run with discover.features."
            )
        return Projections.load(directory)

    @override
    def read(self, texts: Sequence[str]) -> Iterator[dict[int, Arrays]]:
        sources = self.outputs | {"spans": "spans"}
        for batch in super().read(texts):
            yield {
                index: {name: arrays[source] for name, source in sources.items()}
                for index, arrays in batch.items()
            }

    @override
    def identity(self) -> dict[str, Any]:
        return super().identity() | {"outputs": self.outputs}

    @override
    def find_seen_texts(self, texts: Sequence[str]) -> SeenTexts:
        is_seen = np.isin(hash_texts(texts), self.projections.seen_hashes)
        return super().find_seen_texts(texts)._replace(in_feature_selection=is_seen)

    @override
    def make_placebo(self, seed: int) -> Self:
        return self

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        return super().save(directory) | {"outputs": self.outputs}
