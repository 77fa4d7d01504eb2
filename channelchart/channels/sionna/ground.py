"""Finds where users can walk in a scene, by cutting it at their height."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from channelchart.scenario.floor_plan import FloorPlan, Obstacle
from channelchart.support.errors import InputError

# Half of a cut's width. It also closes the cracks between walls that were meant to meet.
HALF_WIDTH_M = 0.05
# So low that no array is taken to be inside an obstacle.
TOKEN_HEIGHT_M = 1e-3
# Upright triangles cover nothing.
SMALLEST_ROOF_M2 = 1e-4


def cuts(triangles_m: np.ndarray, height_m: float) -> np.ndarray:
    """The ends (cuts, 2, 2) of the lines along which triangles (n, 3, 3) pass through this height."""
    starts_m, ends_m = triangles_m, np.roll(triangles_m, 1, axis=1)
    # A triangle that passes through does so with exactly two of its sides.
    crosses = (starts_m[..., 2] > height_m) != (ends_m[..., 2] > height_m)
    starts_m, ends_m = starts_m[crosses], ends_m[crosses]
    shares = (height_m - starts_m[:, 2:]) / (ends_m[:, 2:] - starts_m[:, 2:])
    return (starts_m + shares * (ends_m - starts_m))[:, :2].reshape(-1, 2, 2)


def plan_from_triangles(
    triangles_m: np.ndarray, height_m: float, area: BaseGeometry, clearance_m: float
) -> FloorPlan | None:
    """A plan that leaves open the largest connected piece of the area, or None if nothing stands in it.

    Meshes have no inside, so the other pieces are taken for buildings, courtyards and locked rooms. The plan only
    steers the users: its obstacles have neither the scene's heights nor its materials.
    """
    lines = _meeting(area, np.asarray(shapely.linestrings(cuts(triangles_m, height_m))))
    ground = _largest_piece(area, shapely.union_all(shapely.buffer(lines, HALF_WIDTH_M, cap_style="square")))
    overhead = np.asarray(shapely.polygons(triangles_m[triangles_m[..., 2].min(axis=1) > height_m, :, :2]))
    roofs = shapely.union_all(_meeting(ground, overhead[shapely.area(overhead) > SMALLEST_ROOF_M2]))
    # Outdoors, users keep from under roofs too: a house on a slope may have walls that end above their heads.
    if roofs.intersection(ground).area < ground.area / 2:
        ground = _largest_piece(ground, roofs.buffer(HALF_WIDTH_M, join_style="mitre"))
    if ground.equals(area):
        return None
    # Obstacles reach beyond the area, so that rounding leaves no sliver of ground along its edge.
    blocked = area.difference(ground).buffer(HALF_WIDTH_M / 2, join_style="mitre").simplify(HALF_WIDTH_M / 5)
    obstacles = [
        Obstacle(outline_m=list(part.exterior.coords), holes_m=[list(hole.coords) for hole in part.interiors])
        for part in shapely.get_parts(blocked)
    ]
    return FloorPlan(obstacles=obstacles, height_m=TOKEN_HEIGHT_M, clearance_m=clearance_m)


def _meeting(area: BaseGeometry, shapes: np.ndarray) -> np.ndarray:
    return shapes[shapely.STRtree(shapes).query(area, "intersects")]


def _largest_piece(area: BaseGeometry, blocked: BaseGeometry) -> BaseGeometry:
    if (pieces := area.difference(blocked)).is_empty:
        raise InputError("The scene's walls fill the whole area. Move or widen [area].")
    return max(shapely.get_parts(pieces), key=shapely.area)
