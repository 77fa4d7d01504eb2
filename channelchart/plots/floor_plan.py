"""Floor plans: a dataset's open ground, and a scenario's walls."""

from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from shapely.geometry.base import BaseGeometry

from channelchart.scenario.surfaces import Surfaces

MATERIAL_COLOURS = {
    "concrete": "0.15",
    "brick": "saddlebrown",
    "plasterboard": "0.55",
    "glass": "deepskyblue",
    "metal": "darkslateblue",
    "wood": "goldenrod",
    "chipboard": "darkkhaki",
    "plywood": "tan",
    "marble": "rosybrown",
}


def draw_floor_plan(axes: Axes, plan: BaseGeometry | None) -> None:
    """Shades the ground where users can be, and draws its edges, which are the walls. None draws nothing."""
    if plan is not None:
        _fill(axes, [plan], facecolor="0.96", edgecolor="0.45", linewidth=0.6, zorder=0)


def draw_surfaces(axes: Axes, surfaces: Surfaces) -> None:
    """Draws a scenario's obstacles and walls, with a colour and a label for each material."""
    _fill(axes, [roof.outline for roof in surfaces.roofs], facecolor="0.8", linewidth=0, zorder=0.1)
    for material in np.unique(surfaces.materials):
        ends_m, colour = surfaces.ends_m[surfaces.materials == material], MATERIAL_COLOURS.get(material, "olive")
        width = 1.3 if len(surfaces) < 500 else 0.4
        walls = LineCollection(list(ends_m), colors=colour, linewidths=width, label=material, zorder=2)
        walls.set_capstyle("projecting")
        axes.add_collection(walls)


def _fill(axes: Axes, shapes: list[BaseGeometry], **style: Any) -> None:
    # matplotlib leaves a hole open only if it runs against its outline.
    rings = shapely.get_rings(shapely.orient_polygons(shapely.get_parts(np.array(shapes, object))))
    if len(rings):
        path = Path.make_compound_path(*(Path(shapely.get_coordinates(ring), closed=True) for ring in rings))
        axes.add_artist(PathPatch(path, **style))
        axes.update_datalim(path.vertices)
