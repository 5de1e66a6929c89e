"""Plots of a fitted model and its explanations, written directly as SVG.

These plots bypass matplotlib because a user would wait for it. On one core of a 2 GHz Xeon, a feature
function takes 3 ms here, and in matplotlib 140 ms (320 ms with its layout engine) after a 0.6 s import. A
SemEval report has about 230 such plots, and each explanation that the server returns has nine or more.
`draw_canvas` passes a finished plot to matplotlib when a PDF or PNG file is requested.

All lengths are in points, and the origin is the top left corner.
"""

import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from thinc_humor.detector.ebm import FeatureFunction, InteractionFunction
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.reporting.formatting import format_name, to_single_line
from thinc_humor.runtime.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, LIGHT_GRAY, DARK_GRAY = "#0072b2", "#d55e00", "#cfcfcf", "#8c8c8c"
PLOT_WIDTH, PLOT_HEIGHT = 317, 223
POINTS_PER_INCH = 72
FONT_SIZE, SMALL_FONT_SIZE = 8.5, 7.5
LINE_SPACING = 1.2
AXIS_LINE_WIDTH = 0.6
TICK_LENGTH = 3.5
MAX_TICK_COUNT = 6
MAX_BAR_COUNT = 8
MAX_LABELED_TOKENS = 90
MIN_LOGIT_LIMIT = 0.05
"""The smallest half-range of a logit axis, so that a negligible function looks flat."""
COLOR_LEVEL_COUNT = 16
"""The number of levels in each of a heat map's two colors."""

type Anchor = Literal["start", "middle", "end"]


@dataclass
class Shape:
    """Polylines with one style. Each is an array of shape (point_count, 2)."""

    polylines: list[Array]
    stroke: str
    stroke_width: float
    fill: str = "none"
    is_dashed: bool = False

    def to_svg(self) -> str:
        """Return a `path` element. Horizontal and vertical segments take one coordinate, to save space."""
        commands = []
        for polyline in self.polylines:
            points = polyline.round(1).tolist()
            commands.append("M{:g} {:g}".format(*points[0]))
            for (start_x, start_y), (x, y) in pairwise(points):
                commands.append(f"H{x:g}" if y == start_y else f"V{y:g}" if x == start_x else f"L{x:g} {y:g}")
        style = f'fill="{self.fill}" stroke="{self.stroke}" stroke-width="{self.stroke_width}"'
        dashes = ' stroke-dasharray="4 2"' if self.is_dashed else ""
        return f'<path d="{"".join(commands)}" {style}{dashes}/>'


@dataclass
class Label:
    """One line of text. `x` and `y` locate its anchor on the baseline."""

    x: float
    y: float
    text: str
    anchor: Anchor
    size: float
    is_rotated: bool
    color: str

    def to_svg(self) -> str:
        """Return a `text` element."""
        x, y = f"{self.x:.1f}", f"{self.y:.1f}"
        position = f'transform="translate({x} {y}) rotate(-90)"' if self.is_rotated else f'x="{x}" y="{y}"'
        fill = "" if self.color == "black" else f' fill="{self.color}"'
        style = f'text-anchor="{self.anchor}" font-size="{self.size}"{fill}'
        return f"<text {position} {style}>{escape(self.text)}</text>"


@dataclass
class LinearScale:
    """A linear map from data values in [`low`, `high`] to coordinates in [`start`, `end`]."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, values: Any) -> Array:
        """Return the coordinates of `values`."""
        fractions = (np.asarray(values, dtype=float) - self.low) / (self.high - self.low)
        return np.asarray(self.start + fractions * (self.end - self.start))

    def compute_ticks(self) -> dict[str, float]:
        """Return the labels and coordinates of ticks that are 1, 2 or 5 times a power of ten apart."""
        min_step = (self.high - self.low) / MAX_TICK_COUNT
        power = 10.0 ** math.floor(math.log10(min_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)
        values = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * step
        return {f"{value:g}".replace("-", "\u2212"): float(self(value)) for value in values}


@dataclass
class SvgCanvas:
    """A plot as a list of shapes and a list of labels. Coordinates `x` and `y` are broadcast together."""

    width: float
    height: float
    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def add_line(
        self, x: Any, y: Any, color: str = "black", width: float = AXIS_LINE_WIDTH, is_dashed: bool = False
    ) -> None:
        """Add a polyline through the points `x`, `y`."""
        self.shapes.append(Shape([_stack_points(x, y)], color, width, is_dashed=is_dashed))

    def add_polygon(self, x: Any, y: Any, color: str) -> None:
        """Add a filled polygon with the vertices `x`, `y`."""
        self.shapes.append(Shape([_stack_points(x, y)], "none", 0, color))

    def add_rectangles(self, rectangles: Sequence[Sequence[Any]], color: str) -> None:
        """Add `rectangles` given as (left, right, top, bottom). A thin stroke hides their seams."""
        polylines = [
            _stack_points([left, right, right, left, left], [top, top, bottom, bottom, top])
            for left, right, top, bottom in rectangles
        ]
        self.shapes.append(Shape(polylines, color, 0.4, color))

    def add_dot(self, x: Any, y: Any, color: str, radius: float = 3.2) -> None:
        """Add a filled circle centered on `x`, `y`."""
        angles = np.linspace(0, 2 * math.pi, 4 * math.ceil(radius) + 1)
        self.add_polygon(x + radius * np.cos(angles), y + radius * np.sin(angles), color)

    def add_text(
        self,
        x: Any,
        y: Any,
        text: str,
        anchor: Anchor = "middle",
        size: float = FONT_SIZE,
        is_rotated: bool = False,
        color: str = "black",
    ) -> None:
        """Add the lines of `text`, centered as a block on `x`, `y`. Rotated text reads upward."""
        lines = text.split("\n")
        for index, line in enumerate(lines):
            offset = size * (LINE_SPACING * (index - (len(lines) - 1) / 2) + 0.35)
            position = (float(x + offset), float(y)) if is_rotated else (float(x), float(y + offset))
            self.labels.append(Label(*position, line, anchor, size, is_rotated, color))

    def add_x_axis(self, scale: LinearScale, y: float, title: str) -> None:
        """Add a horizontal axis for `scale` at the coordinate `y`."""
        self.add_line([scale.start, scale.end], y)
        for text, x in scale.compute_ticks().items():
            self.shapes[-1].polylines.append(_stack_points(x, [y, y + TICK_LENGTH]))
            self.add_text(x, y + 11, text)
        title_y = y + 24 + FONT_SIZE * LINE_SPACING * title.count("\n") / 2
        self.add_text((scale.start + scale.end) / 2, title_y, title)

    def add_y_axis(self, scale: LinearScale, x: float, title: str) -> None:
        """Add a vertical axis for `scale` at the coordinate `x`."""
        self.add_line(x, [scale.start, scale.end])
        for text, y in scale.compute_ticks().items():
            self.shapes[-1].polylines.append(_stack_points([x - TICK_LENGTH, x], y))
            self.add_text(x - 6, y, text, "end")
        title_x = 8 + FONT_SIZE * LINE_SPACING * title.count("\n") / 2
        self.add_text(title_x, (scale.start + scale.end) / 2, title, is_rotated=True)

    def to_svg(self) -> bytes:
        """Return the plot as an SVG document in UTF-8."""
        width, height = math.ceil(self.width), math.ceil(self.height)
        size = f'width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}"'
        font = 'font-family="DejaVu Sans, sans-serif"'
        elements = ['<rect width="100%" height="100%" fill="white"/>']
        elements += [shape.to_svg() for shape in self.shapes] + [label.to_svg() for label in self.labels]
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{"".join(elements)}</svg>'.encode()


def draw_canvas(figure: Figure, canvas: SvgCanvas) -> None:
    """Draw the shapes and labels of `canvas` on an empty matplotlib `figure`."""
    figure.set_size_inches(canvas.width / POINTS_PER_INCH, canvas.height / POINTS_PER_INCH)
    figure.set_layout_engine(None)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, canvas.width), ylim=(canvas.height, 0))
    axes.set_axis_off()
    for shape in canvas.shapes:
        style: Any = {"linewidth": shape.stroke_width, "linestyle": "--" if shape.is_dashed else "-"}
        for polyline in shape.polylines:
            axes.fill(*polyline.T, facecolor=shape.fill, edgecolor=shape.stroke, closed=False, **style)
    alignments = {"start": "left", "middle": "center", "end": "right"}
    for label in canvas.labels:
        style = {"ha": alignments[label.anchor], "size": label.size, "color": label.color}
        axes.text(label.x, label.y, label.text, style, rotation=90 * label.is_rotated, rotation_mode="anchor")


def plot_feature_function(
    proxy: Proxy, function: FeatureFunction, value: float | None, unit_name: str
) -> SvgCanvas:
    """Plot the feature function of `proxy` above a histogram of the training texts, and mark any `value`.

    This corresponds to Figures 2 and 3 of the THInC paper. `unit_name` labels the vertical axis.
    """
    canvas = SvgCanvas(PLOT_WIDTH, PLOT_HEIGHT)
    edges = _compute_bin_edges(function.cuts, function.bounds, value)
    min_logits, max_logits = function.min_logits[1:], function.max_logits[1:]  # Bin 0 is for missing values.
    limit = max(np.abs(min_logits).max(), np.abs(max_logits).max(), MIN_LOGIT_LIMIT)
    x = LinearScale(edges[0], edges[-1], 52, PLOT_WIDTH - 12)
    y = LinearScale(-1.1 * limit, 1.1 * limit, 156, 25)
    canvas.add_line([x.start, x.end], y(0), "#999999", 0.5)
    band = np.hstack([_trace_steps(x(edges), y(max_logits)), _trace_steps(x(edges), y(min_logits))[:, ::-1]])
    steps = _trace_steps(x(edges), y(function.logits[1:]))
    canvas.add_polygon(band[0], band[1], LIGHT_GRAY)
    canvas.add_line(steps[0], steps[1], "black", 1.3)
    canvas.add_y_axis(y, x.start, _wrap_label(unit_name, 32))

    canvas.add_rectangles([(14, 26, 8, 14)], LIGHT_GRAY)
    canvas.add_text(30, 11, "range of bags", "start", SMALL_FONT_SIZE)
    canvas.add_line([98, 110], 11, "black", 1.3)
    canvas.add_text(114, 11, "learned", "start", SMALL_FONT_SIZE)
    if not proxy.similar_to:  # A discovered feature has no hypothesis.
        canvas.add_line([x.start, x.end], y(proxy.sign * limit * np.array([-0.7, 0.7])), BLUE, 1, True)
        canvas.add_line([160, 172], 11, BLUE, 1, is_dashed=True)
        canvas.add_text(176, 11, "hypothesis", "start", SMALL_FONT_SIZE)
    if value is not None:
        canvas.add_dot(x(value), y(function.logits[function.to_bins(np.array(value))]), ORANGE)
        canvas.add_dot(236, 11, ORANGE)
        canvas.add_text(244, 11, "this text", "start", SMALL_FONT_SIZE)

    # The function's bins are quantiles with equal counts, so the histogram uses bins of equal width.
    grid = np.linspace(edges[0], edges[-1], 41)
    counts = np.diff(np.interp(grid, edges, np.append(0, function.text_counts[1:].cumsum())))
    count_scale = LinearScale(0, counts.max() or 1, 182, 161)
    baseline = [[x.end, x.start], [count_scale.start, count_scale.start]]
    histogram = np.hstack([_trace_steps(x(grid), count_scale(counts)), baseline])
    canvas.add_polygon(histogram[0], histogram[1], DARK_GRAY)
    canvas.add_text(x.start - 6, 172, "texts", "end")
    canvas.add_x_axis(x, count_scale.start, _wrap_label(proxy.meaning, 52))
    return canvas


def plot_interaction(proxies: Sequence[Proxy], function: InteractionFunction, unit_name: str) -> SvgCanvas:
    """Plot the interaction term of two `proxies` as a heat map, with `unit_name` on the color bar."""
    canvas = SvgCanvas(PLOT_WIDTH, PLOT_HEIGHT)
    x_edges, y_edges = map(_compute_bin_edges, function.cuts, function.bounds, strict=True)
    x = LinearScale(x_edges[0], x_edges[-1], 58, PLOT_WIDTH - 68)
    y = LinearScale(y_edges[0], y_edges[-1], 180, 8)
    logits = function.logits[1:, 1:]
    limit = max(np.abs(logits).max(), MIN_LOGIT_LIMIT)
    rectangles_by_level = defaultdict(list)
    for column, levels in enumerate((COLOR_LEVEL_COUNT * logits / limit).round()):
        for level, equal_rows in groupby(range(len(levels)), levels.__getitem__):
            rows = list(equal_rows)
            rectangle = [*x(x_edges[[column, column + 1]]), *y(y_edges[[rows[0], rows[-1] + 1]])]
            rectangles_by_level[level].append(rectangle)
    color_bar = LinearScale(-limit, limit, y.start, y.end)
    for level in range(-COLOR_LEVEL_COUNT, COLOR_LEVEL_COUNT + 1):
        top, bottom = color_bar(
            limit * (np.array([level - 0.5, level + 0.5]) / COLOR_LEVEL_COUNT).clip(-1, 1)
        )
        swatch = [x.end + 9, x.end + 18, top, bottom]
        canvas.add_rectangles([*rectangles_by_level[level], swatch], _compute_level_color(level))
    for text, tick_y in color_bar.compute_ticks().items():
        canvas.add_text(x.end + 21, tick_y, text, "start")
    canvas.add_text(PLOT_WIDTH - 8, color_bar(0), to_single_line(unit_name), is_rotated=True)
    canvas.add_x_axis(x, y.start, _wrap_label(proxies[0].meaning, 45))
    canvas.add_y_axis(y, x.start, _wrap_label(proxies[1].meaning, 34))
    return canvas


def plot_contributions(
    name: str, intercept: float, logits: Mapping[str, float], unit: str, axis_label: str
) -> SvgCanvas:
    """Plot the `intercept` and the terms' `logits`, which sum to the output of the model `name`.

    This corresponds to Figure 4 of the THInC paper. The smallest terms share one bar.
    """
    largest = _select_largest(logits, MAX_BAR_COUNT - 1)
    bars = {"intercept": intercept, **largest}
    if remaining := [logit for term, logit in logits.items() if term not in largest]:
        bars[f"{len(remaining):,} other terms"] = sum(remaining)
    colors = {term: BLUE if logit > 0 else ORANGE for term, logit in largest.items()}
    return _plot_bars(f"{name}: {unit} {sum(bars.values()):+.2f}", axis_label, bars, colors, "+.2f")


def plot_importances(
    theory: str, grouping: str, importances: Mapping[str, float], unit_name: str
) -> SvgCanvas:
    """Plot the largest `importances` of `theory`, whose keys are of the kind `grouping`, such as "series".

    This corresponds to Figure 6 of the THInC paper.
    """
    largest = _select_largest(importances, MAX_BAR_COUNT)
    title = f"{theory}: importance by {grouping}"
    if len(largest) < len(importances):
        title += f", top {len(largest)} of {len(importances):,}"
    axis_label = f"mean absolute effect on the {unit_name}"
    return _plot_bars(title, axis_label, largest, dict.fromkeys(largest, BLUE), ".3f")


def plot_series(
    name: str, tokens: Sequence[str], values: Array, selected_indices: Sequence[int]
) -> SvgCanvas:
    """Plot the `values` of the series `name` by token, and mark the tokens at `selected_indices`.

    This corresponds to Figure 5 of the THInC paper. A long text has token indices on the axis.
    """
    has_labels = len(tokens) <= MAX_LABELED_TOKENS
    labels = [to_single_line(token).strip() for token in tokens]
    label_height = max(map(_estimate_label_width, labels)) + 12 if has_labels else 34
    canvas = SvgCanvas(max(PLOT_WIDTH, 9 * len(tokens) + 62) if has_labels else 504, 172 + label_height)
    margin = 0.05 * np.ptp(values) or 0.5
    x = LinearScale(-0.7, len(tokens) - 0.3, 54, canvas.width - 8)
    y = LinearScale(values.min() - margin, values.max() + margin, 172, 22)
    canvas.add_line(x(range(len(tokens))), y(values), "black", 1)
    canvas.add_y_axis(y, x.start, _wrap_label(name, 30))
    if has_labels:
        canvas.add_line([x.start, x.end], y.start)
        for index, label in enumerate(labels):
            color = ORANGE if index in selected_indices else "black"
            canvas.add_dot(x(index), y(values[index]), "black", 1.5)
            canvas.add_text(x(index), y.start + 5, label, "end", SMALL_FONT_SIZE, True, color)
    else:
        canvas.add_x_axis(x, y.start, "token")
    for index in selected_indices:
        canvas.add_dot(x(index), y(values[index]), ORANGE, 2.7)
    if selected_indices:
        canvas.add_dot(x.end - 84, 10, ORANGE, 2.7)
        canvas.add_text(x.end - 78, 10, "picked by the proxy", "start", SMALL_FONT_SIZE)
    return canvas


def _plot_bars(
    title: str, axis_label: str, bars: Mapping[str, float], colors: Mapping[str, str], format_spec: str
) -> SvgCanvas:
    labels = [format_name(to_single_line(name)).replace(" & ", "\n& ") for name in bars]
    left = max(map(_estimate_label_width, labels)) + 8
    bottom = 30 + 20 * len(bars)
    canvas = SvgCanvas(max(353, left + 170), bottom + 34)
    canvas.add_text(canvas.width / 2, 14, _wrap_label(title, 66), size=9)
    low, high = min(0, *bars.values()), max(0, *bars.values())
    padding = 0.25 * (high - low) or 1  # Space for the numbers at the ends of the bars.
    x = LinearScale(low - padding * (low < 0), high + padding, left, canvas.width - 10)
    for row, (label, (name, value)) in enumerate(zip(labels, bars.items(), strict=True)):
        y = 39 + 20 * row
        canvas.add_text(left - 4, y, label, "end", SMALL_FONT_SIZE)
        canvas.add_rectangles([(x(0), x(value), y - 6.5, y + 6.5)], colors.get(name, DARK_GRAY))
        anchor: Anchor = "end" if value < 0 else "start"
        canvas.add_text(
            x(value) + (-3 if value < 0 else 3), y, format(value, format_spec), anchor, SMALL_FONT_SIZE
        )
    canvas.add_line(x(0), [28, bottom])
    canvas.add_x_axis(x, bottom, to_single_line(axis_label))
    return canvas


def _compute_bin_edges(cuts: Array, bounds: Array, value: float | None = None) -> Array:
    """Return bin edges that include `value`. The outer bins are truncated, as outliers would widen them."""
    left, right = np.nan_to_num(bounds)
    if len(cuts) > 2:
        margin = np.ptp(cuts) * 0.05
        left, right = max(left, cuts[0] - margin), min(right, cuts[-1] + margin)
    if value is not None:
        left, right = min(left, value), max(right, value)
    return np.array([left, *cuts, right] if left < right else [left - 0.5, right + 0.5])


def _trace_steps(edges: Array, levels: Array) -> Array:
    """Return the vertices of a step function, shape (2, point_count). Adjacent equal levels are merged."""
    starts = np.flatnonzero(np.diff(levels.round(1), prepend=np.inf))
    return np.array([np.repeat(edges[[*starts, -1]], 2)[1:-1], np.repeat(levels[starts], 2)])


def _stack_points(x: Any, y: Any) -> Array:
    return np.column_stack(np.broadcast_arrays(np.asarray(x, dtype=float), y))


def _compute_level_color(level: int) -> str:
    """Interpolate from white at `level` 0 to blue (positive) or orange (negative)."""
    channels = bytes.fromhex((BLUE if level > 0 else ORANGE)[1:])
    return "#" + bytes(255 - (255 - channel) * abs(level) // COLOR_LEVEL_COUNT for channel in channels).hex()


def _select_largest(values: Mapping[str, float], count: int) -> dict[str, float]:
    return dict(sorted(values.items(), key=lambda item: -abs(item[1]))[:count])


def _wrap_label(text: str, width: int) -> str:
    return textwrap.fill(format_name(to_single_line(text)).removeprefix("the "), width)


def _estimate_label_width(text: str) -> float:
    """Estimate the width of the longest line of `text` in the small font."""
    return 0.58 * SMALL_FONT_SIZE * max(map(len, text.split("\n")))
