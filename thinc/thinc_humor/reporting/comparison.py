"""A comparison of runs as tables, as JSON or as a forest plot."""

import json
from collections import defaultdict
from pathlib import Path
from textwrap import shorten

from thinc_humor.datasets.clusters import RowCounts
from thinc_humor.evidence.scores import ComparedRun, Comparison, MetricResult
from thinc_humor.metrics.significance import Difference
from thinc_humor.reporting.charts import draw_forest_plot
from thinc_humor.reporting.formatting import (
    TextTable,
    format_counts,
    format_estimate,
    format_name,
    format_p_value,
    format_tables,
)
from thinc_humor.reporting.rendering import render_chart
from thinc_humor.reporting.tables import build_theory_table, define_theory_columns, print_theory_table
from thinc_humor.runtime.errors import check_choice
from thinc_humor.runtime.files import write_atomically
from thinc_humor.targets.registry import get_target_type

MAX_LISTED_SETTINGS = 4
"""If more settings of one config section differ, the table gives only their count."""


def print_comparison(comparison: Comparison, output_format: str | None, plot_path: Path | None) -> None:
    """Print `comparison` as "json", "markdown", "latex" or terminal tables (None), and write any plot."""
    if plot_path:
        write_comparison_plot(comparison, plot_path)
    if output_format == "json":
        print(format_comparison_json(comparison))
    elif output_format:
        print(format_tables(build_comparison_tables(comparison), output_format))
    else:
        print_comparison_scores(comparison)
        for table in _build_configuration_tables(comparison):
            table.print()


def print_comparison_scores(comparison: Comparison) -> None:
    """Print the baseline's verdicts, the verdicts that differ from them, and the scores of all runs."""
    baseline = comparison.runs[0]
    if baseline.theories:
        title = f"The theories in {baseline.name}, on train and dev."
        print_theory_table(title, baseline.theories, get_target_type(comparison.target_key))
    for table in _build_result_tables(comparison):
        table.print()


def format_comparison_json(comparison: Comparison) -> str:
    """Return `comparison` as indented JSON."""
    return json.dumps(comparison.to_dict(), indent=2)


def build_comparison_tables(comparison: Comparison) -> list[TextTable]:
    """Return the non-empty tables of verdicts, scores, weights and settings, for Markdown or LaTeX."""
    baseline = comparison.runs[0]
    definitions = define_theory_columns(get_target_type(comparison.target_key))
    title = f"The theories in {baseline.name}, on train and dev, with 95% intervals. "
    title += " ".join(f"{column}: {definition}" for column, definition in definitions.items())
    tables = [build_theory_table(title, baseline.theories)] if baseline.theories else []
    return [*tables, *_build_result_tables(comparison), *_build_configuration_tables(comparison)]


def write_comparison_plot(comparison: Comparison, path: Path) -> None:
    """Write a forest plot of the differences from the baseline. The suffix of `path` selects the format."""
    file_format = path.suffix.lower().lstrip(".")
    check_choice("ending of the plot's file", file_format, ["svg", "pdf", "png"])
    runs = shorten_run_names(comparison)
    differences = {name: run.difference for name, run in runs.items() if run.difference}
    axis_label = f"{comparison.title} on {comparison.split}, less that of {comparison.runs[0].name}"
    metric = get_target_type(comparison.target_key).metrics[comparison.metric]
    content = render_chart(draw_forest_plot, (differences, axis_label, metric.lower_is_better), file_format)
    write_atomically(path, content)


def shorten_run_names(comparison: Comparison) -> dict[str, ComparedRun]:
    """Return the runs of `comparison` by name, without the "DATASET/" prefix if all of them share it."""
    prefix = comparison.runs[0].name.rpartition("/")[0] + "/"
    is_shared = all(run.name.startswith(prefix) for run in comparison.runs)
    return {run.name.removeprefix(prefix) if is_shared else run.name: run for run in comparison.runs}


def _build_result_tables(comparison: Comparison) -> list[TextTable]:
    """Return any verdicts that differ from the baseline's, then a table per metric, the primary one last."""
    runs = shorten_run_names(comparison)
    baseline = comparison.runs[0]
    baseline_labels = {theory: result.verdict.label for theory, result in baseline.theories.items()}
    verdict_rows = [
        [
            name,
            format_name(theory),
            verdict.label,
            format_estimate(verdict.auroc, ".2f"),
            format_p_value(verdict.p_holm),
        ]
        for name, run in runs.items()
        for theory, result in run.theories.items()
        if (verdict := result.verdict).label != baseline_labels.get(theory)
    ]
    header = ["Run", "Theory", "Verdict", "AUROC", "Corrected p"]
    tables = [TextTable(f"Verdicts that {baseline.name} does not have.", header, verdict_rows)]
    results_by_metric = [
        {name: run.secondary_metrics[metric] for name, run in runs.items()}
        for metric in baseline.secondary_metrics
    ]
    results_by_metric.append(
        {name: MetricResult(comparison.title, run.score, run.difference) for name, run in runs.items()}
    )
    is_rated = get_target_type(comparison.target_key).is_regression
    counts = RowCounts(comparison.text_count, comparison.row_count, False, is_rated)
    for results in results_by_metric:
        metric_title = next(iter(results.values())).title
        title = (
            f"{metric_title} on {format_counts(counts, comparison.split)}, against {baseline.name}, with 95% "
            f"intervals. p allows for the number of runs ({len(runs) - 1}), and * marks one under 0.05."
        )
        rows = [
            [
                name,
                str(len(runs[name].seeds)),
                format_estimate(result.score),
                *_format_difference(result.difference),
            ]
            for name, result in results.items()
        ]
        tables.append(TextTable(title, ["Run", "Seeds", metric_title, "Difference", "p"], rows))
    return [table for table in tables if table.rows]


def _build_configuration_tables(comparison: Comparison) -> list[TextTable]:
    runs = shorten_run_names(comparison)
    groups = list(dict.fromkeys(group for run in runs.values() for group in run.weights))
    weight_rows = [
        [name, *(f"{run.weights[group]:.2f}" if group in run.weights else "" for group in groups)]
        for name, run in runs.items()
    ]
    setting_rows = [[name, _format_changes(run)] for name, run in runs.items() if run.difference]
    tables = [
        TextTable("The weights in the ensemble.", ["Run", *map(format_name, groups)], weight_rows),
        TextTable(f"Settings that differ from {comparison.runs[0].name}.", ["Run", "Settings"], setting_rows),
    ]
    return [table for table in tables if table.rows]


def _format_difference(difference: Difference | None) -> list[str]:
    if difference is None:
        return ["", ""]
    asterisk = "*" if difference.significant else ""
    return [format_estimate(difference, "+.3f"), format_p_value(difference.corrected_p) + asterisk]


def _format_changes(run: ComparedRun) -> str:
    """List the settings in which `run` differs from the baseline, and the changes that no setting shows."""
    overrides_by_section = defaultdict(list)
    for key, value in run.settings.items():
        text = f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)
        overrides_by_section[key.partition(".")[0]].append(f"{key}={shorten(text, 50, placeholder=' ...')}")
    setting_texts = [
        "; ".join(overrides)
        if len(overrides) <= MAX_LISTED_SETTINGS
        else f"{section}={run.choices.get(section) or '...'} ({len(overrides)} settings)"
        for section, overrides in overrides_by_section.items()
    ]
    other_changes = [f"other {part}" for part in run.changes if part == "code" or not setting_texts]
    return "; ".join([*setting_texts, *other_changes]) or "none"
