"""Routes from goal to goal through doors and along streets.

The ground is cut into triangles. A route is the shortest way from the side of one triangle to the next, pulled
straight and then rounded. Unlike a grid, this finds every door, at a cost that depends only on the number of corners.
"""

import logging

import numpy as np
import shapely

from channelchart.scenario.region import NO_ROOM, Region
from channelchart.scenario.routes import Router, mileage
from channelchart.support.errors import InputError
from channelchart.support.limits import check_size

MAX_GOALS = 1_000_000
LOOK_AHEAD = 48
# Shares of a corner's full cut, tried in turn. The last leaves the corner as it is.
CUTS = np.array([1, 0.5, 0.25, 0.1, 0])
CURVE_POINTS = 7
# With less of the ground in one piece, a door was probably forgotten.
USUAL_REACH = 0.8

_log = logging.getLogger(__name__)


class Mesh:
    """The triangles of a polygon, and a graph whose nodes are their sides.

    Attributes:
        triangles: (triangles, 3, 2).
        sides: (triangles, 3), the node of each side.
        ends: (nodes, 2, 2), the ends of each node's side.
    """

    def __init__(self, polygon: shapely.Polygon) -> None:
        from scipy.sparse import csr_array

        # Long edges give long thin triangles, whose middles zigzag. Area over perimeter is half a corridor's width.
        longest_m = max(4 * polygon.area / polygon.length, polygon.length / 20_000)
        parts = shapely.get_parts(shapely.constrained_delaunay_triangles(polygon.segmentize(longest_m)))
        self.triangles = shapely.get_coordinates(parts).reshape(-1, 4, 2)[:, :3]
        self.area_below = np.cumsum(shapely.area(parts))
        corners, corner = np.unique(self.triangles.reshape(-1, 2), axis=0, return_inverse=True)
        corner = corner.reshape(-1, 3)
        pairs = np.sort(np.stack([corner, np.roll(corner, 1, axis=1)], axis=-1)).reshape(-1, 2)
        nodes, node = np.unique(pairs, axis=0, return_inverse=True)
        self.sides, self.ends = node.reshape(-1, 3), corners[nodes]
        first, second = self.sides.ravel(), np.roll(self.sides, 1, axis=1).ravel()
        middles = self.ends.mean(axis=1)
        lengths_m = np.linalg.norm(middles[first] - middles[second], axis=1)
        both_ways = np.r_[first, second], np.r_[second, first]
        self.graph = csr_array((np.tile(lengths_m, 2), both_ways), shape=(len(nodes), len(nodes)))

    def draw(self, rng: np.random.Generator) -> tuple[int, np.ndarray]:
        """A uniform point (2,), after the number of its triangle."""
        triangle = int(np.searchsorted(self.area_below, rng.random() * self.area_below[-1]))
        return triangle, rng.dirichlet(np.ones(3)) @ self.triangles[triangle]

    def way(self, start: int, goal: int, share: float) -> np.ndarray:
        """Points (n, 2) from a side of one triangle to a side of another, at `share` of each side that is crossed."""
        from scipy.sparse.csgraph import dijkstra

        if start == goal:
            return np.empty((0, 2))
        distances_m, onward, _ = dijkstra(self.graph, indices=self.sides[goal], min_only=True, return_predecessors=True)
        nodes = [self.sides[start][distances_m[self.sides[start]].argmin()]]
        while onward[nodes[-1]] >= 0:
            nodes.append(onward[nodes[-1]])
        return np.array([share, 1 - share]) @ self.ends[nodes]


def goal_to_goal(region: Region, turn_m: float) -> Router:
    """Goes to uniform goals in the region's largest piece. Turns start up to `turn_m` before their corner."""
    if region.shape.is_empty:
        raise InputError(NO_ROOM)
    piece = max(shapely.get_parts(region.shape), key=shapely.area)
    if (reach := piece.area / region.shape.area) < USUAL_REACH:
        _log.warning(
            f"Users who go to goals can reach only {reach:.0%} of the area, since walls shut off the rest. "
            "Add doors, or lower floor_plan.clearance_m."
        )
    mesh = Mesh(piece)

    def route(length_m: float, rng: np.random.Generator) -> np.ndarray:
        check_size("The number of goals in a walk", 2 * length_m / piece.area**0.5, MAX_GOALS, "Lower its speed_mps.")
        triangle, point = mesh.draw(rng)
        legs = [point[None]]
        while length_m >= -turn_m:
            start, (triangle, point) = triangle, mesh.draw(rng)
            way = mesh.way(start, triangle, share=rng.uniform(0.25, 0.75))
            leg = straightened(np.vstack([legs[-1][-1], way, point]), region)
            legs.append(leg[1:])
            # Rounding takes at most `turn_m` from each corner, and at most half of a leg.
            leg_m = mileage(leg)[-1]
            length_m -= max(leg_m / 2, leg_m - turn_m * len(leg))
        return with_round_corners(np.concatenate(legs), region, turn_m)

    return route


def straightened(route: np.ndarray, region: Region) -> np.ndarray:
    """The route (points, 2) without the points that a straight line can skip."""
    kept = [0]
    while (at := kept[-1]) < len(route) - 1:
        ahead = route[at + 1 : at + 1 + LOOK_AHEAD]
        is_clear = region.is_clear(np.stack(np.broadcast_arrays(route[at], ahead), axis=1))
        kept.append(at + 1 + int(np.flatnonzero(is_clear).max(initial=0)))
    return route[kept]


def with_round_corners(route: np.ndarray, region: Region, turn_m: float) -> np.ndarray:
    """Each corner becomes the widest quadratic Bezier curve that stays in the region."""
    corners = route[1:-1]
    arms = np.stack([route[:-2], route[2:]], axis=1) - corners[:, None]
    arms *= turn_m / np.maximum(np.linalg.norm(arms, axis=-1, keepdims=True), 2 * turn_m)  # at most half a leg
    t = np.linspace(0, 1, CURVE_POINTS)
    bends = np.column_stack([(1 - t) ** 2, t**2]) @ arms
    curves = corners[:, None] + bends
    blocked = np.arange(len(corners))
    for cut in CUTS[1:]:
        blocked = blocked[~region.is_clear(curves[blocked])]
        curves[blocked] = corners[blocked, None] + cut * bends[blocked]
    return np.vstack([route[0], curves.reshape(-1, 2), route[-1]])
