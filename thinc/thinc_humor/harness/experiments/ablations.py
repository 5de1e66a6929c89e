"""The experiment that runs every ablation of one configuration and compares the results."""

import logging
import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import override

import pandas as pd

from thinc_humor.detector.config import DetectorConfig
from thinc_humor.evidence.scores import RunRecord, compare_records
from thinc_humor.harness.config import AblationConfig, AblationsConfig, DropConfig
from thinc_humor.harness.experiments.experiment import Experiment
from thinc_humor.harness.experiments.results import write_markup
from thinc_humor.harness.experiments.run import run_child
from thinc_humor.harness.identity import NAME_SUFFIX_PATTERN
from thinc_humor.harness.overrides import reject_unused_overrides
from thinc_humor.harness.plan import Plan, append_seed
from thinc_humor.harness.runs import read_run_record
from thinc_humor.harness.tracking import Tracker
from thinc_humor.reporting.comparison import (
    build_comparison_tables,
    format_comparison_json,
    print_comparison_scores,
    shorten_run_names,
    write_comparison_plot,
)
from thinc_humor.runtime.errors import InputError, check_seed
from thinc_humor.runtime.hashing import KeyEncoder

log = logging.getLogger(__name__)


@dataclass
class Ablations(AblationsConfig, Experiment):
    """One child run for every ablation and seed, compared with the full detector."""

    @override
    def validate(self, plan: Plan) -> None:
        condition = "with +experiment=ablations, which takes ablations.seeds"
        reject_unused_overrides(plan.overrides, condition, ["seed"])
        for seed in self.seeds:
            check_seed(seed)
        if plan.config.ablation != AblationConfig():
            raise InputError("+experiment=ablations takes no +ablation. Use drop.theories or drop.series.")

    @override
    def run(self, plan: Plan, table: pd.DataFrame, tracker: Tracker) -> None:
        records = self._run_children(plan, tracker)
        comparison = compare_records(records, records[0], resample_count=plan.config.evidence.resample_count)
        key_encoder = KeyEncoder(partial(re.sub, r"\W", "_"))
        for name, run in shorten_run_names(comparison).items():
            key = key_encoder.encode_name(re.sub(NAME_SUFFIX_PATTERN, "", name))
            tracker.log_metrics(run.to_metrics(key, comparison.metric))
        theories = records[0].theories
        tracker.metadata["verdicts"] = {name: str(result.verdict.label) for name, result in theories.items()}
        with tracker.publish() as directory:
            (directory / "comparison.json").write_text(format_comparison_json(comparison), encoding="utf-8")
            write_markup(build_comparison_tables(comparison), directory, "comparison")
            write_comparison_plot(comparison, directory / f"comparison.{plan.config.report.format}")
        print_comparison_scores(comparison)
        tracker.log_output_paths(tables="comparison.md")

    def build_ablations(self, config: DetectorConfig) -> dict[str, AblationConfig]:
        """Return the distinct ablations of `config` that keep some series, the full detector first."""
        theories = list(config.theories)
        ablations = {"full": AblationConfig()}
        if len(theories) > 1:
            ablations |= {f"no_{name}": AblationConfig(DropConfig(theories=[name])) for name in theories}
        if len(theories) > 2:
            ablations |= {f"only_{name}": AblationConfig(only=[name]) for name in theories}
        tool_series = [(name, tool.series) for name, tool in config.tools.items()]
        for name, series in [*tool_series, *self.series.items()]:
            dropped_series = sorted(config.series_names.intersection(series))
            ablation = AblationConfig(DropConfig(series=dropped_series))
            if 0 < len(dropped_series) < len(config.series_names) and ablation not in ablations.values():
                ablations[f"no_{name}_series" if f"no_{name}" in ablations else f"no_{name}"] = ablation
        if any(tool.make_placebo(0) is not tool for tool in config.tools.values()):
            ablations["placebo"] = AblationConfig(placebo=True)
        return ablations

    def _run_children(self, plan: Plan, tracker: Tracker) -> list[RunRecord]:
        config = plan.config
        jobs = list(product(self.build_ablations(plan.detector_config).items(), self.seeds))
        records = []
        for number, ((name, ablation), seed) in enumerate(jobs, start=1):
            child_plan = plan.child(
                {} if name == "full" else {"ablation": name},
                ablation=ablation,
                seed=seed,
                name=config.name and append_seed(f"{config.name}/{name}", seed),
                # Only the first child writes a report and a model, which takes half a minute.
                report=replace(config.report, brief=config.report.brief or number > 1),
            )
            subdirectory = f"{name}/seed{seed}"
            run_child(child_plan, tracker, subdirectory, logging.INFO if number == 1 else logging.DEBUG)
            records.append(read_run_record(tracker.directory / subdirectory))
            log.info("%d of %d: %s", number, len(jobs), append_seed(records[-1].name, seed))
        return records
