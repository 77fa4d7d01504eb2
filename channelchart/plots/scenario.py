"""A scenario from above: its area, walls, arrays, static users and tracks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from channelchart.measurements import STATIC
from channelchart.plots.floor_plan import draw_floor_plan, draw_surfaces
from channelchart.plots.maps import fit_height
from channelchart.plots.style import figure_and_axes, map_axes, position_colours, text_pt
from channelchart.scenario import Placement, Scenario, ScenarioLike, load_scenario, place_users

MAX_STATIC_POINTS = 20_000
ARRAY_COLOUR = "crimson"
# Unlike the walls' greys and browns, and the arrays' red.
TRACK_COLOURS = ["tab:blue", "tab:orange", "tab:green", "tab:purple", "tab:pink", "tab:olive", "tab:cyan", "teal"]
# The least and the most height of a map, over its width.
FLATTEST, TALLEST = 0.3, 1.2


def plot_scenario(
    scenario: ScenarioLike, seed: int = 0, overrides: Mapping[str, Any] | None = None, *, axes: Axes | None = None
) -> Figure:
    """Draws where `simulate` would put everything with this seed. No channel is computed."""
    scenario = load_scenario(scenario, overrides)
    is_own_figure = axes is None
    figure, axes = figure_and_axes(axes)
    draw_floor_plan(axes, scenario.area.polygon)
    if surfaces := scenario.surfaces:
        draw_surfaces(axes, surfaces)
    if scenario.channel.sionna.scene and not scenario.floor_plan:  # Only the ray tracer knows where its houses are.
        note = "scene and users not drawn"
    else:
        note = f"seed {seed}"
        _draw_users(axes, place_users(scenario, seed))
    _draw_arrays(axes, scenario)
    map_axes(axes, title=f"{scenario.name}, {note}")
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=3.2,  # in font sizes, so that it clears the axis label in a panel of any height
        ncols=2,
        frameon=False,
        fontsize=text_pt(axes) - 1,
        columnspacing=0.8,
        handlelength=1.2,
        handletextpad=0.3,
    )
    if is_own_figure:
        _fit_to_the_site(figure, axes)
    return figure


def _fit_to_the_site(figure: Figure, axes: Axes) -> None:
    """Leaves no empty bands above and below the site, unless it is very long."""
    axes.margins(0.02)
    width_m, height_m = np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())
    size_m = max(width_m, height_m / TALLEST), max(height_m, width_m * FLATTEST)
    middle_m = np.mean([axes.get_xlim(), axes.get_ylim()], axis=1)
    axes.update_datalim(middle_m + np.outer([-0.5, 0.5], size_m))
    axes.margins(0)
    fit_height(figure, np.array([[axes]]))


def _extent_m(scenario: Scenario) -> np.ndarray:
    """The sides (2,) of the box round the area and the antennas."""
    return np.ptp(np.vstack([scenario.antenna_positions_m.reshape(-1, 3)[:, :2], scenario.area.bounds]), axis=0)


def _draw_users(axes: Axes, users: Placement) -> None:
    is_static = users.track == STATIC
    if is_static.any():
        points = users.positions_m[is_static][:MAX_STATIC_POINTS, :2]
        label = _counted(is_static.sum(), "static user")
        axes.scatter(
            points[:, 0], points[:, 1], s=2, c=position_colours(points), linewidths=0, label=label, rasterized=True
        )
    if not is_static.all():
        order = np.lexsort((users.timestamps_s, users.track))[is_static.sum() :]
        lines = np.split(users.positions_m[order, :2], 1 + np.flatnonzero(np.diff(users.track[order])))
        colours = TRACK_COLOURS if len(lines) > 1 else ["navy"]
        label = f"{_counted(len(lines), 'track')}, {_counted(len(order), 'sample')}"
        axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.5, alpha=0.8, label=label, zorder=1))
        starts = np.array([line[0] for line in lines])
        axes.scatter(starts[:, 0], starts[:, 1], s=6, c=np.resize(colours, len(lines)).tolist(), zorder=3)


def _draw_arrays(axes: Axes, scenario: Scenario) -> None:
    _, arrays, antennas, _ = scenario.csi_shape
    points = scenario.antenna_positions_m.reshape(-1, 3)[:, :2]
    label = f"{_counted(arrays, 'array')} of {_counted(antennas, 'antenna')}"
    axes.scatter(points[:, 0], points[:, 1], marker="^", s=24, color=ARRAY_COLOUR, linewidths=0, label=label, zorder=4)
    arrow_m = 0.08 * _extent_m(scenario).max()
    for array in scenario.arrays:
        if array.layout != "free" or array.element != "omni":  # only those have a front
            ahead = arrow_m * array.pose[:2, 0]
            sizes = {"width": arrow_m / 60, "head_width": arrow_m / 6}
            axes.arrow(*array.position_m[:2], *ahead, color=ARRAY_COLOUR, zorder=4, **sizes)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
