"""Estimated heights against the true ones."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from channelchart.measurements.checks import real_array
from channelchart.measurements.heights import floor_heights, nearest_floor
from channelchart.plots.chart import MAX_POINTS, dot_size
from channelchart.plots.style import figure_and_axes, set_title
from channelchart.support.errors import InputError
from channelchart.support.seeds import stream


def plot_heights(
    positions: ArrayLike, truth: ArrayLike, *, floors_m: np.ndarray | None = None, axes: Axes | None = None
) -> Figure:
    """Each sample's estimated against its true height; both are (samples, 3). Those on a wrong floor are marked.

    `floors_m` are the ascending heights of the floors; by default those that the truth shows, if any.
    """
    samples = len(np.atleast_1d(positions))
    found, true = (real_array(*named, (samples, 3))[:, 2] for named in (("positions", positions), ("truth", truth)))
    found, true = found[np.isfinite(true)], true[np.isfinite(true)]
    if not len(true):
        raise InputError("There are no heights to plot: no sample has a true position.")
    floors_m = floor_heights(true) if floors_m is None else floors_m
    is_right = nearest_floor(found, floors_m) == nearest_floor(true, floors_m)
    shown = stream(0, "plot").permutation(len(true))[:MAX_POINTS]
    figure, axes = figure_and_axes(axes)
    axes.axline((true[0], true[0]), slope=1, color="0.8", linewidth=1, zorder=0)
    colours, size = np.where(is_right[shown], "C0", "C3"), max(3, dot_size(axes, len(shown)))
    axes.scatter(true[shown], found[shown], size, colours, linewidths=0, rasterized=True)
    axes.set(xlabel="True z (m)", ylabel="Estimated z (m)")
    on_floor = f"\n{is_right.mean():.1%} on the right floor" if len(floors_m) else ""
    set_title(axes, f"z is off by {abs(found - true).mean():.2g} m{on_floor}")
    return figure
