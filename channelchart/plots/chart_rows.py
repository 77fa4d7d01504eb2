"""Rows of charts, each row beside the truth of its site and on the same limits."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from channelchart.plots.chart import MOVING_COLOUR, draw_samples, marked_rows, paled
from channelchart.plots.maps import NO_LANDMARKS, Landmarks, View, draw_landmarks, fit_height
from channelchart.plots.style import (
    COLUMN_INCHES,
    PAGE_INCHES,
    SMALL_PT,
    TEXT_PT,
    legend_below,
    new_figure,
    plain_text,
    position_colours,
    set_title,
)

MAX_COLUMNS = 5
_LETTERS_PER_INCH = 15


@dataclass(frozen=True, eq=False)
class ChartRow:
    """A site's `charts`, each a title and points (samples, 2 or 3) in one frame.

    The first gives the colours and the limits and shows the anchors, so it is the truth if there is one.
    `held` is a mask (samples,) of those that are held out.
    """

    name: str
    charts: Sequence[tuple[str, np.ndarray]]
    track: np.ndarray
    landmarks: Landmarks = NO_LANDMARKS
    held: np.ndarray | None = None
    in_metres: bool = True


def plot_chart_rows(
    rows: Sequence[ChartRow], notes: Sequence[str] = (), beside: Callable[[Axes], None] | None = None
) -> Figure:
    """A column wide for one chart, and otherwise a page. A long row wraps. `beside` draws a further panel."""
    spare_columns = int(beside is not None)
    longest = max(len(row.charts) for row in rows)
    lines_each = math.ceil(longest / MAX_COLUMNS)
    columns = math.ceil(longest / lines_each)
    width = (COLUMN_INCHES if longest + spare_columns == 1 else PAGE_INCHES) / (columns + spare_columns)
    figure, grid = new_figure(len(rows) * lines_each, columns + spare_columns, (width, width))
    entries: dict[str, Artist] = {}
    for row, panels in zip(rows, np.split(grid[:, :columns], len(rows)), strict=True):
        entries |= _draw_row(row, panels, int(_LETTERS_PER_INCH * width) - 2)
    _drop_repeats(grid[:, :columns])
    if beside is not None:
        beside(grid[0, -1])
    legend_below(figure, entries, notes)
    fit_height(figure, grid)
    return figure


def _draw_row(row: ChartRow, panels: np.ndarray, letters: int) -> dict[str, Artist]:
    first, *others = (points for _, points in row.charts)
    view, colours, marked = View.around(first, row.landmarks, others), position_colours(first), marked_rows(row.track)
    entries: dict[str, Artist] = {}
    for number, (axes, (title, points)) in enumerate(zip(panels.flat, row.charts, strict=False)):
        draw_samples(axes, view.on_page(points), colours, marked, row.held)
        entries |= draw_landmarks(axes, view, row.landmarks, with_anchors=number == 0)
        view.frame(axes, row.in_metres)
        set_title(axes, "\n".join(textwrap.fill(line, letters) for line in title.splitlines()))
        _count_strays(axes, int(view.outside(points).sum()))
        if number % panels.shape[1]:
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
        elif row.name:
            axes.set_ylabel(f"{plain_text(textwrap.fill(row.name, 16))}\n{axes.get_ylabel()}", fontsize=TEXT_PT)
    for axes in panels.flat[len(row.charts) :]:
        axes.set_visible(False)
    if len(marked):
        entries["moving user"] = _dot(MOVING_COLOUR)
    if row.held is not None:
        entries |= {"held out": _dot((0.5, 0.5, 0)), "not held out (pale)": _dot(tuple(paled((0.5, 0.5, 0))))}
    return entries


def _drop_repeats(grid: np.ndarray) -> None:
    """A column says once what holds for all of it: its heading at the top, and its axis label at the bottom."""
    for column in grid.T:
        shown = [axes for axes in column if axes.get_visible()]
        titles = [axes.get_title().split("\n") for axes in shown]
        for upper, lower, above, own in zip(shown, shown[1:], titles, titles[1:], strict=False):
            if upper.get_xlabel() == lower.get_xlabel():
                upper.set_xlabel("")
            if own[:-1] == above[:-1]:  # The last line has the panel's own scores.
                lower.title.set_text(own[-1])


def _count_strays(axes: Axes, count: int) -> None:
    """The limits hold the bulk of a chart, and what they cut off must not vanish unsaid."""
    if count:
        axes.text(
            0.99, 0.01, f"{count} outside", transform=axes.transAxes, fontsize=SMALL_PT - 1, ha="right", va="bottom"
        )


def _dot(colour: ColorType) -> Line2D:
    return Line2D([], [], linestyle="", marker="o", markersize=3, markeredgewidth=0, color=colour)
