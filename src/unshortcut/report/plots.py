"""Matplotlib figures for notebooks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from unshortcut.report.summary import Bar
from unshortcut.report.text import escape_controls

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLORS = {
    "shortcut": "#b3261e",
    "suspect": "#b3261e",
    "clear": "#1b6e3c",
    "inconclusive": "#8a5a00",
}
_DEFAULT_COLOR = "#4a5a8a"
_MAX_NAME_LENGTH = 40


class PlotInterval(NamedTuple):
    """An estimate with its confidence interval and its verdict."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    verdict: str


def plot_intervals(intervals: Sequence[PlotInterval], axis_label: str) -> "Figure":
    """Return a figure with a row for each of `intervals`."""
    names = [_format_row_name(interval.name, interval.verdict) for interval in intervals]
    axes = create_axes(names, axis_label=axis_label)
    for index, interval in enumerate(intervals):
        if interval.value is not None and interval.low is not None:
            color = _COLORS.get(interval.verdict, _DEFAULT_COLOR)
            axes.plot([interval.low, interval.high], [index, index], color=color)
            axes.plot(interval.value, index, "o", color=color)
    return axes.figure


def plot_bars(bars: Sequence[Bar], axis_label: str) -> "Figure":
    """Return a horizontal bar chart."""
    names = [_format_row_name(bar.name, bar.status) for bar in bars]
    axes = create_axes(names, axis_label=axis_label)
    for index, bar in enumerate(bars):
        axes.barh(index, bar.value, height=0.6, color=_COLORS.get(bar.status, _DEFAULT_COLOR))
    return axes.figure


def create_axes(row_names: Sequence[str], title: str = "", axis_label: str = "") -> Any:
    """Return empty axes with a row for each of `row_names`, from the top."""
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(8, 1.4 + 0.4 * len(row_names)), layout="constrained")
    pyplot.close(figure)  # a notebook would otherwise display it twice
    axes.set_yticks(range(len(row_names)), list(map(escape_controls, row_names)), parse_math=False)
    axes.set_title(escape_controls(title), parse_math=False, wrap=True)
    axes.set(xlabel=axis_label, ylim=(max(len(row_names), 1) - 0.5, -0.5))
    axes.axvline(0, color="#5a6475", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _format_row_name(name: str, verdict: str) -> str:
    return f"{name[:_MAX_NAME_LENGTH]} ({verdict})"
