"""A chart, coloured by where its samples really are."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from channelchart.measurements.checks import real_array, whole_numbers
from channelchart.plots.style import figure_and_axes, map_axes, position_colours
from channelchart.support.seeds import stream

MAX_POINTS = 30_000
MOST_VECTOR_DOTS = 500
MOVING_COLOUR = "#1846ff"


def plot_chart(
    chart: ArrayLike,
    truth: ArrayLike | None = None,
    *,
    track: ArrayLike | None = None,
    held_out: ArrayLike | None = None,
    in_metres: bool = True,
    title: str | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draws the x and y of `chart` (samples, 2 or 3); of a very large one, a random 30,000 samples.

    Args:
        truth: true positions, which give the colours: red grows with x and green with y.
        track: track numbers (samples,). Moving users among mostly static ones, like the vip curve, are marked.
        held_out: a mask (samples,) of those that training never saw. The others are drawn pale.
        in_metres: label the axes in metres rather than chart units; pass `model.in_metres`.
    """
    samples = len(np.atleast_1d(chart))
    points = real_array("chart", chart, (samples, 2), (samples, 3))
    colours = position_colours(points if truth is None else real_array("truth", truth, (samples, 2), (samples, 3)))
    numbers = None if track is None else whole_numbers("track", track, samples)
    held = None if held_out is None else real_array("held_out", np.asarray(held_out) * 1, (samples,)) > 0
    figure, axes = figure_and_axes(axes)
    draw_samples(axes, points, colours, marked_rows(numbers), held)
    map_axes(axes, in_metres, title)
    return figure


def marked_rows(track: np.ndarray | None) -> np.ndarray:
    """The rows of moving users, if most users are static."""
    is_moving = np.zeros(1, bool) if track is None else track >= 0
    return np.flatnonzero(is_moving & (is_moving.mean() < 0.5))


def draw_samples(
    axes: Axes, points: np.ndarray, colours: np.ndarray, marked: np.ndarray, held: np.ndarray | None = None
) -> None:
    """Dots in RGB `colours` (samples, 3), under the `marked` rows in blue. All but the mask `held` are pale."""
    shown = stream(0, "plot").permutation(len(points))[:MAX_POINTS]
    size = dot_size(axes, len(shown))
    blue = np.broadcast_to(to_rgb(MOVING_COLOUR), colours.shape)
    is_pale = np.zeros(len(points), bool) if held is None else ~held
    # The moving users lie above the anchors too, so that their curve can be read.
    for rows, own, area, zorder in ((shown, colours, size, 1), (marked[:MAX_POINTS], blue, max(size, 1.3), 4)):
        rows = rows[np.argsort(~is_pale[rows], kind="stable")]
        shades = np.where(is_pale[rows, None], paled(own[rows]), own[rows])
        if len(rows):
            look: dict[str, Any] = {"linewidths": 0, "zorder": zorder, "rasterized": len(rows) > MOST_VECTOR_DOTS}
            axes.scatter(points[rows, 0], points[rows, 1], area, shades, **look)


def paled(colours: ArrayLike) -> np.ndarray:
    return 1 - 0.25 * (1 - np.asarray(colours))


def dot_size(axes: Axes, count: int) -> float:
    """The area in pt² at which this many dots cover about a third of a panel."""
    width_pt = 72 * axes.bbox.width / axes.figure.dpi
    return float(np.clip(0.3 * width_pt**2 / max(1, count), 0.6, width_pt / 20))
