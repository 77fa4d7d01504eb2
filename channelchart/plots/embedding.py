"""Figures of embeddings: points on a manifold, errors against the truth, and curves of one score."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from channelchart.plots.chart import dot_size
from channelchart.plots.style import (
    SMALL_PT,
    TEXT_PT,
    curve_style,
    figure_and_axes,
    legend_below,
    plain_text,
    set_title,
)


def plot_manifold(points: np.ndarray, places: np.ndarray, *, title: str = "", axes: Axes | None = None) -> Figure:
    """Draws `points` (samples, 2 or 3), coloured by their `places` (samples,) along the manifold."""
    figure, axes = figure_and_axes(axes)
    if points.shape[1] == 3:
        cell = axes.get_subplotspec()
        axes.remove()
        axes = figure.add_subplot(cell, projection="3d", elev=55)
        axes.xaxis.label.set_fontsize(TEXT_PT)
        axes.tick_params(labelsize=SMALL_PT, pad=-3)
        axes.locator_params(nbins=3)
    else:
        axes.set_aspect("equal", adjustable="datalim")
    style: dict[str, Any] = {
        "c": places,
        "s": dot_size(axes, len(points)),
        "cmap": "turbo",
        "linewidths": 0,
        "rasterized": True,
    }
    axes.scatter(*points.T, **style)
    set_title(axes, title)
    return figure


def plot_discrepancies(
    positions: np.ndarray, truth: np.ndarray, *, title: str = "", axes: Axes | None = None
) -> Figure:
    """Joins each of `positions` (nodes, 2), a red star, to its place in `truth`, a green circle."""
    figure, axes = figure_and_axes(axes)
    axes.add_collection(LineCollection(list(np.stack([positions, truth], axis=1)), colors="tab:blue", linewidths=0.5))
    axes.plot(*truth.T, "o", color="tab:green", fillstyle="none", markersize=2.5, markeredgewidth=0.5)
    axes.plot(*positions.T, "*", color="tab:red", markersize=3, markeredgewidth=0)
    axes.set_aspect("equal")
    set_title(axes, title)
    return figure


def plot_curves(
    curves: Mapping[str, tuple[Sequence[float], Sequence[float]]],
    x_label: str,
    y_label: str,
    scale: str = "linear",
    notes: Sequence[str] = (),
) -> Figure:
    """One named line for each (x, y). `scale` is that of both axes."""
    figure, axes = figure_and_axes(None)
    for number, (x, y) in enumerate(curves.values()):
        axes.plot(x, y, **curve_style(number))
    axes.set(xlabel=plain_text(x_label), ylabel=plain_text(y_label), xscale=scale, yscale=scale)
    axes.grid(alpha=0.3)
    legend_below(figure, dict(zip(curves, axes.lines, strict=True)), notes)
    return figure
