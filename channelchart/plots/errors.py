"""Pictures of position error. All take plain arrays in metres; rows whose truth is NaN are left out."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from channelchart.measurements.checks import real_array, whole_numbers
from channelchart.plots.chart import dot_size
from channelchart.plots.style import LINE_STYLES, figure_and_axes, map_axes, plain_text, set_title, text_pt
from channelchart.support.errors import InputError

_CURVE_POINTS = 500
_MOST_DOTS = 5000


def plot_error_distribution(
    errors_m: ArrayLike | Mapping[str, ArrayLike], *, title: str | None = None, axes: Axes | None = None
) -> Figure:
    """The share of samples within each error. Give errors (samples,), or a mapping of names to them."""
    figure, axes = figure_and_axes(axes)
    named = errors_m if isinstance(errors_m, Mapping) else {"": errors_m}
    shares, medians, labels = np.linspace(0, 1, _CURVE_POINTS), [], []
    lines: list[Line2D] = []
    for name, values in named.items():
        errors = real_array("errors_m", np.ravel(values), (np.size(values),))
        errors = errors[np.isfinite(errors)]
        if not len(errors):
            raise InputError("There are no errors to plot: no sample has a true position.")
        lines += axes.plot(np.quantile(errors, shares), shares, linestyle=LINE_STYLES[len(lines) % 4], linewidth=1.2)
        labels.append(f"{plain_text(str(name))}{': ' * bool(name)}mean {errors.mean():.3g} m")
        medians.append(np.median(errors))
    if not medians:
        raise InputError("There are no errors to plot: the mapping is empty.")
    if max(medians) > 5 * min(medians) > 0:
        axes.set_xscale("log")
        axes.set_xlim(left=min(medians) / 10)
    else:
        axes.set_xlim(left=0)
    axes.set(xlabel="Position error (m)", ylabel="Share of samples within it", ylim=(0, 1))
    set_title(axes, title)
    axes.grid(alpha=0.3)
    axes.legend(lines, labels, loc="best", fontsize=text_pt(axes) - 1, labelspacing=0.25)
    return figure


def plot_error_map(
    positions: ArrayLike,
    truth: ArrayLike,
    *,
    vertical: bool = False,
    title: str | None = None,
    axes: Axes | None = None,
) -> Figure:
    """The horizontal or `vertical` error at each true x and y; both are (samples, 2 or 3).

    Large sets show the mean in hexagons.
    """
    found, true = _planar(positions, truth)
    offsets = found - true
    if vertical:
        offsets = real_array("positions", positions, (len(true), 3)) - real_array("truth", truth, (len(true), 3))
        offsets = offsets[:, 2:]
    known = np.isfinite(true).all(1) & np.isfinite(offsets).all(1)
    errors, (x, y) = np.linalg.norm(offsets, axis=1)[known], true[known].T
    figure, axes = figure_and_axes(axes)
    top = float(np.quantile(errors, 0.98)) or 1.0
    if len(errors) > _MOST_DOTS:
        marks: Collection = axes.hexbin(x, y, errors, gridsize=50, linewidths=0.1, vmin=0, vmax=top)
        label = "Mean error (m)"
    else:
        order = errors.argsort()
        size = dot_size(axes, len(errors))
        marks = axes.scatter(x[order], y[order], s=size, c=errors[order], linewidths=0, vmin=0, vmax=top)
        label = "Error (m)"
    bar = figure.colorbar(marks, ax=axes, extend="max", pad=0.02)
    bar.set_label(label, fontsize=text_pt(axes))
    bar.ax.tick_params(labelsize=text_pt(axes) - 1, length=2, pad=1.5)
    map_axes(axes, title=title)
    return figure


def plot_tracks(
    positions: ArrayLike,
    truth: ArrayLike,
    track: ArrayLike,
    timestamps_s: ArrayLike | None = None,
    *,
    title: str | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Estimated tracks in colour over the true ones in grey. Without timestamps, rows are taken to be in time order."""
    found, true = _planar(positions, truth)
    track = whole_numbers("track", track, len(found))
    times = np.arange(len(found)) if timestamps_s is None else real_array("timestamps_s", timestamps_s, (len(found),))
    moving = np.flatnonzero((track >= 0) & np.isfinite(times))
    if not len(moving):
        raise InputError("There are no tracks to plot: every sample is static or has no time. Plot the error map.")
    moving = moving[np.lexsort((times[moving], track[moving]))]
    runs = np.split(moving, np.flatnonzero(np.diff(track[moving])) + 1)
    figure, axes = figure_and_axes(axes)
    colours = [f"C{number}" for number in (0, 1, 2, 3, 4, 5, 6, 8, 9)]
    axes.add_collection(LineCollection([true[rows] for rows in runs], colors="0.8", linewidths=2, label="True"))
    axes.add_collection(
        LineCollection([found[rows] for rows in runs], colors=colours, linewidths=0.6, label="Estimated")
    )
    axes.autoscale()
    axes.legend(loc="best", fontsize=text_pt(axes) - 1, labelspacing=0.25)
    map_axes(axes, title=title)
    return figure


def _planar(positions: ArrayLike, truth: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    samples = len(np.atleast_1d(positions))
    found = real_array("positions", positions, (samples, 2), (samples, 3))[:, :2]
    true = real_array("truth", truth, (samples, 2), (samples, 3))[:, :2]
    if not np.isfinite(true).all(1).any():
        raise InputError("There are no errors to plot: no sample has a true position.")
    return found, true
