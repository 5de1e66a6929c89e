"""Matplotlib charts of verdicts, run comparisons and sweeps.

Each `draw_` function fills an empty figure. `rendering.render_chart` creates the figure and saves it.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from thinc_humor.evidence.verdicts import TheoryResult, TheoryResults, VerdictLabel, is_informative
from thinc_humor.metrics.significance import Difference
from thinc_humor.reporting.formatting import format_name, replace_control_characters, to_single_line
from thinc_humor.reporting.svg_plots import BLUE, FONT_SIZE, ORANGE, SMALL_FONT_SIZE
from thinc_humor.reporting.tables import clip_share, format_sample_size
from thinc_humor.runtime.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CHANCE_COLOR = "0.88"
PANEL_SPACING = {"wspace": 0.1}
MAX_PANEL_COLUMNS = 4
MAX_LABEL_LENGTH = 20
VERDICT_STYLES: dict[VerdictLabel, dict[str, Any]] = {
    VerdictLabel.SUPPORTED: {"color": BLUE, "marker": "o", "markerfacecolor": BLUE},
    VerdictLabel.INCONCLUSIVE: {"color": "0.35", "marker": "o", "markerfacecolor": "white"},
    VerdictLabel.CONTRADICTED: {"color": ORANGE, "marker": "s", "markerfacecolor": ORANGE},
}
"""The marker's shape and fill distinguish the verdicts in grayscale print."""

type TheoryItems = Sequence[tuple[str, TheoryResult]]
"""Theories in display order. It is not a dict, because a chart's cache key ignores the order of a dict."""


def draw_verdict_overview(figure: Figure, theories: TheoryItems) -> None:
    """Draw the AUROC of each of `theories` and any shares, narrow enough for a phone."""
    figure.set_size_inches(4.1, 1.35 + 0.31 * len(theories))
    shares = [clip_share(result.share) for _, result in theories if result.share]
    has_shares = len(shares) == len(theories) > 1 and any(map(is_informative, shares))
    panels = figure.subplots(1, 1 + has_shares, sharey=True, squeeze=False, gridspec_kw=PANEL_SPACING)[0]
    _draw_aurocs(panels[0], "Do its\npredictions hold?", theories)
    _draw_verdict_legend(figure)
    if not has_shares:
        return
    axes = panels[1]
    for row, (share, (_, result)) in enumerate(zip(shares, theories, strict=True)):
        color = VERDICT_STYLES[result.verdict.label]["color"]
        axes.barh(row, share.value, 0.6, color=color, alpha=0.3)
        axes.plot([share.low, share.high], [row, row], color=color, linewidth=1.2)
        axes.annotate(
            f"{share.value:.0%}", (share.high, row), (3, 0), textcoords="offset points", va="center"
        )
    axes.set(title="How much does\nit explain?", xlabel="share")
    axes.set_xlim(0, 1.35 * max(share.high for share in shares))
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.locator_params("x", nbins=3)
    axes.tick_params(axis="y", length=0)


def build_panels(results_by_name: Mapping[str, TheoryResults]) -> list[tuple[str, TheoryItems]]:
    """Return a title and the theories for each of `results_by_name`, for `draw_verdict_panels`."""
    return [
        (f"{_truncate_label(name)}\n{format_sample_size(results)}", list(results.theories.items()))
        for name, results in results_by_name.items()
    ]


def draw_verdict_panels(figure: Figure, panels: Sequence[tuple[str, TheoryItems]]) -> None:
    """Draw a grid with the theories' AUROCs in each of `panels`, which `build_panels` returns."""
    column_count = min(MAX_PANEL_COLUMNS, len(panels))
    row_count = math.ceil(len(panels) / column_count)
    theory_count = len(panels[0][1])
    figure.set_size_inches(
        max(1.1 + 1.5 * column_count, 4.1), 0.55 + row_count * (0.65 + 0.27 * theory_count)
    )
    grid = figure.subplots(row_count, column_count, sharey=True, squeeze=False, gridspec_kw=PANEL_SPACING)
    for axes, (title, theories) in zip(grid.flat, panels, strict=False):
        _draw_aurocs(axes, title, theories)
    for axes in grid.flat[len(panels) :]:
        axes.set_visible(False)
    _draw_verdict_legend(figure)


def draw_confusion_matrix(figure: Figure, class_names: Sequence[str], counts: Array) -> None:
    """Draw `counts` with a row for each true class. A cell's shade is its fraction of the row."""
    figure.set_size_inches(1.7 + 0.32 * len(class_names), 1.5 + 0.32 * len(class_names))
    axes = figure.add_subplot()
    ticks, labels = range(len(class_names)), list(map(_truncate_label, class_names))
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    axes.pcolormesh(ticks, ticks, fractions, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*counts.nonzero(), strict=True):
        color = "white" if fractions[row, column] > 0.55 else "black"
        axes.text(
            column, row, str(counts[row, column]), ha="center", va="center", color=color, size=SMALL_FONT_SIZE
        )
    axes.set_xticks(ticks, labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(ticks, labels)
    axes.set(xlabel="predicted class", ylabel="true class")
    axes.invert_yaxis()


def draw_forest_plot(
    figure: Figure, differences: Mapping[str, Difference], axis_label: str, lower_is_better: bool
) -> None:
    """Draw `differences` with their intervals. A significant one is blue if it is an improvement."""
    figure.set_size_inches(6.4, 0.9 + 0.22 * len(differences))
    axes = figure.add_subplot()
    for row, difference in enumerate(differences.values()):
        color, fill = "0.4", "white"
        if difference.significant:
            color = fill = BLUE if (difference.value < 0) == lower_is_better else ORANGE
        axes.plot([difference.low, difference.high], [row, row], color=color, linewidth=1.2)
        axes.plot(difference.value, row, "o", color=color, markerfacecolor=fill)
    axes.axvline(0, color="black", linewidth=0.6, zorder=0)
    axes.set_yticks(range(len(differences)), list(map(replace_control_characters, differences)))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set(ylim=(len(differences) - 0.4, -0.6))
    caption = "95% intervals. A filled dot has a corrected p under 0.05."
    figure.supxlabel(f"{replace_control_characters(axis_label)}\n{caption}", size=FONT_SIZE)


def draw_sweep_history(figure: Figure, trials: pd.DataFrame, objective: str) -> None:
    """Draw the `objective` of each of `trials` and its running best. Ticks mark pruned and failed trials."""
    figure.set_size_inches(4.9, 3.1)
    axes = figure.add_subplot()
    complete = trials[trials["state"] == "complete"]
    axes.plot(complete["trial"], complete["value"], "o", color="black", markersize=4, label="complete")
    axes.step(complete["trial"], complete["best"], where="post", color=BLUE, label="best so far")
    for state, marker in {"pruned": "|", "failed": "x"}.items():
        numbers = trials["trial"][trials["state"] == state]
        if len(numbers):
            heights = np.full(len(numbers), 0.03)
            axes.plot(
                numbers, heights, marker, color=ORANGE, label=state, transform=axes.get_xaxis_transform()
            )
    axes.margins(y=0.15)
    axes.set(xlabel="trial", ylabel=objective)
    axes.locator_params("x", integer=True)
    figure.legend(loc="outside upper center", ncols=4)


def draw_sweep_importances(figure: Figure, importances: Mapping[str, float]) -> None:
    """Draw a bar for each setting of `importances`, which are fractions."""
    figure.set_size_inches(4.9, 0.9 + 0.28 * len(importances))
    axes = figure.add_subplot()
    bars = axes.barh(list(importances), list(importances.values()), 0.65, color=BLUE)
    axes.bar_label(bars, fmt="{:.2f}", padding=2)
    axes.set(xlabel="importance for the objective", xlim=(0, 1.1))
    axes.invert_yaxis()


def draw_sweep_model_sizes(figure: Figure, trials: pd.DataFrame, objective: str) -> None:
    """Draw the `objective` and any accuracy of the complete `trials` against their model sizes."""
    figure.set_size_inches(4.9, 4.6)
    complete = trials[trials["state"] == "complete"].sort_values("logits")
    best = complete.loc[complete["best"].eq(complete["value"])].nlargest(1, "trial")
    labels = {"value": objective, "accuracy": "dev/ensemble/accuracy"}
    labels = {column: label for column, label in labels.items() if complete[column].notna().any()}
    panels = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
    for axes, (column, label) in zip(panels, labels.items(), strict=True):
        axes.plot(complete["logits"], complete[column], "o", color="black", markersize=4)
        axes.plot(best["logits"], best[column], "o", color=ORANGE, markersize=6, label="best trial")
        axes.set(xlim=(0, None), ylabel=label)
        axes.xaxis.set_major_formatter("{x:,.0f}")
    panels[-1].set(xlabel="model size: logits in all feature functions and pairs")
    panels[-1].legend(frameon=True)  # Without a frame, its marker looks like a trial.


def _draw_aurocs(axes: Axes, title: str, theories: TheoryItems) -> None:
    for row, (_, result) in enumerate(theories):
        auroc, chance, style = (
            result.verdict.auroc,
            result.verdict.chance,
            VERDICT_STYLES[result.verdict.label],
        )
        axes.barh(row, chance.high - chance.low, 0.7, chance.low, color=CHANCE_COLOR)
        axes.plot([auroc.low, auroc.high], [row, row], color=style["color"], linewidth=1.2)
        axes.plot(auroc.value, row, markersize=5, clip_on=False, **style)
    axes.axvline(0.5, color="0.5", linewidth=0.6)
    labels = [textwrap.fill(format_name(name), 14) for name, _ in theories]
    axes.set_yticks(range(len(theories)), labels, linespacing=0.9)
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set(title=title, xlabel="AUROC", xlim=(0, 1), ylim=(len(theories) - 0.45, -0.55))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _draw_verdict_legend(figure: Figure) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    markers = [Line2D([], [], markersize=5, linestyle="none", **style) for style in VERDICT_STYLES.values()]
    spacing = {"columnspacing": 0.9, "handletextpad": 0.3, "handlelength": 1.2, "fontsize": 8}
    handles = [*markers, Patch(color=CHANCE_COLOR)]
    figure.legend(handles, [*VERDICT_STYLES, "chance"], loc="outside lower center", ncols=4, **spacing)


def _truncate_label(name: str) -> str:
    return to_single_line(name if len(name) <= MAX_LABEL_LENGTH else name[: MAX_LABEL_LENGTH - 1] + "…")
