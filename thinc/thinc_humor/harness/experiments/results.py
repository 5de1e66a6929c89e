"""The output of experiments that produce tables of estimates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from thinc_humor.datasets.clusters import compute_cluster_ids
from thinc_humor.harness.tracking import Tracker
from thinc_humor.metrics.significance import Estimate, compute_wilson_interval
from thinc_humor.reporting.formatting import TextTable, format_estimate, format_tables
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.formats import write_csv
from thinc_humor.runtime.hashing import KeyEncoder


def write_markup(tables: Sequence[TextTable], directory: Path, name: str) -> None:
    """Write `tables` to NAME.md and NAME.tex in `directory`."""
    for extension, language in {"md": "markdown", "tex": "latex"}.items():
        (directory / f"{name}.{extension}").write_text(format_tables(tables, language), encoding="utf-8")


def _simplify_key(name: str) -> str:
    return re.sub(r"[^\w/]+", "_", name.replace(" / ", " "))


@dataclass
class ResultTables:
    """An experiment's tables, with an MLflow metric for every estimate in them."""

    tables: list[TextTable] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    _key_encoder: KeyEncoder = field(default_factory=lambda: KeyEncoder(_simplify_key), init=False)

    def record_estimate(self, key: str, estimate: Estimate | None, format_spec: str = ".3f") -> str:
        """Record `estimate` as the metric `key`, and return its table cell, which is empty for None."""
        if estimate is None:
            return ""
        self.metrics |= estimate.metrics(self._key_encoder.encode_name(key))
        return format_estimate(estimate, format_spec)

    def record_proportion(self, key: str, outcomes: Array, rows: pd.DataFrame) -> str:
        """Record the mean of `outcomes`, one for each of `rows`, as the metric `key`, and return its cell."""
        if not len(outcomes):
            return ""
        estimate = compute_wilson_interval(outcomes, compute_cluster_ids(rows))
        self.record_estimate(key, estimate)
        return f"{estimate.value:.1%} ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})"

    def publish(self, tracker: Tracker, name: str, predictions: pd.DataFrame) -> None:
        """Log the metrics, print the tables, and write them and `predictions` to NAME.md, .tex and .csv."""
        tracker.log_metrics(self.metrics)
        with tracker.publish() as directory:
            write_markup(self.tables, directory, name)
            write_csv(predictions, directory / f"{name}.csv")
        for table in self.tables:
            table.print()
        tracker.log_output_paths(tables=f"{name}.md")
