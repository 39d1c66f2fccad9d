"""Line, interval and bar plots as SVG."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any, NamedTuple

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from propter.errors import replace_control_characters

_RC_PARAMS: Any = {
    "text.parse_math": False,  # names may contain "$"
    "svg.fonttype": "none",
    "svg.hashsalt": "propter",  # makes the output deterministic
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4,
}
_COLORS = [colormaps["tab10"](index) for index in range(10)]
_WIDTH_INCHES = 5.6
_MAX_CONFIDENCE_BANDS = 4  # more would hide the lines
_MAX_TICKS = 15


class Point(NamedTuple):
    value: float
    low: float
    high: float


class Line(NamedTuple):
    labels: tuple[str, ...]  # the first determines the color, and the rest the marker
    points: Mapping[float, Point]
    is_published: bool = False


def make_exact_point(value: float) -> Point:
    return Point(value, value, value)


def plot_lines(
    title: str, lines: Sequence[Line], x_label: str, y_label: str, *, at_sizes: bool = False
) -> str:
    """An empty line still reserves its color and marker, so a model has the same style in every plot."""
    measured = [line for line in lines if not line.is_published]
    colors = dict(zip(dict.fromkeys(line.labels[0] for line in measured), cycle(_COLORS), strict=False))
    markers = dict(zip(dict.fromkeys(line.labels[1:] for line in measured), cycle("osv^DPX*"), strict=False))
    line_styles = cycle(["--", ":", "-."])
    lines = [line for line in lines if line.points]
    with create_figure(title, 3.4 + 0.06 * len(lines)) as (axes, svg):
        for line in lines:
            style: dict[str, Any]
            if line.is_published:
                style = {"color": "#333", "linestyle": next(line_styles)}
            else:
                style = {"color": colors[line.labels[0]], "marker": markers[line.labels[1:]]}
            x_values = list(line.points)
            y_values, lows, highs = zip(*line.points.values(), strict=True)
            axes.plot(x_values, y_values, label=format_name("-".join(line.labels)), linewidth=1.3, **style)
            if len(measured) <= _MAX_CONFIDENCE_BANDS:
                axes.fill_between(x_values, lows, highs, color=style["color"], alpha=0.15, linewidth=0)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if at_sizes:
            _set_size_axes(axes, sorted({size for line in lines for size in line.points}))
        _add_legend(axes, axes.lines)
    return svg.getvalue()


def _set_size_axes(axes: Axes, sizes: Sequence[float]) -> None:
    axes.set_ylim(min(0.45, axes.get_ylim()[0]), 1.02)  # from chance, so small differences look small
    if sizes[-1] > 6 * sizes[0] > 0:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        min_tick_ratio = (sizes[-1] / sizes[0]) ** (1 / _MAX_TICKS)
        ticks = [sizes[0]]
        for size in sizes:
            if size / ticks[-1] > min_tick_ratio:
                ticks.append(size)
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks])


def plot_intervals(title: str, points: Mapping[str, Point], x_label: str) -> str:
    values, lows, highs = zip(*points.values(), strict=True)
    rows = range(len(points))
    with create_figure(title, 1.1 + 0.24 * len(points)) as (axes, svg):
        axes.hlines(rows, lows, highs)
        axes.plot(values, rows, "o")
        axes.set_yticks(rows, map(format_name, points), fontsize=8)
        axes.set(xlabel=x_label, ylim=(len(points) - 0.5, -0.5))
    return svg.getvalue()


def plot_bars(title: str, series: Mapping[str, Mapping[str, float]], y_label: str) -> str:
    """Plot grouped bars. `series` maps each legend label to its bar heights by category."""
    bar_width = 0.8 / len(series)
    with create_figure(title, 3.4) as (axes, svg):
        for index, (name, heights) in enumerate(series.items()):
            x_values = [category - 0.4 + bar_width * (index + 0.5) for category in range(len(heights))]
            axes.bar(x_values, list(heights.values()), bar_width, label=format_name(name))
            axes.set_xticks(range(len(heights)), list(heights))
        axes.set(ylabel=y_label)
        _add_legend(axes, axes.containers)
    return svg.getvalue()


@contextmanager
def create_figure(title: str, height_inches: float, grid_size: int = 1) -> Iterator[tuple[Any, io.StringIO]]:
    """Yield the axes, or a square array of them, and a buffer that receives the SVG on exit."""
    svg = io.StringIO()
    with rc_context(_RC_PARAMS):
        figure = Figure((_WIDTH_INCHES, height_inches), layout="constrained")
        figure.suptitle(format_name(title, max_length=64), fontsize=11)
        yield figure.subplots(grid_size, grid_size), svg
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})


def _add_legend(axes: Axes, handles: Sequence[Any]) -> None:
    labels = [handle.get_label() for handle in handles]
    column_count = max(1, 96 // (8 + max(map(len, labels))))
    axes.figure.legend(list(handles), labels, loc="outside lower center", ncols=column_count)


def format_name(name: str, max_length: int = 36) -> str:
    return replace_control_characters(name if len(name) <= max_length else "…" + name[1 - max_length :])
