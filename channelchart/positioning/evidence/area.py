"""Evidence that users stay about where users have been."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import scipy

from channelchart.measurements import Measurements
from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver import Grid
from channelchart.storage import storable

_OUTSIDE, _IN_A_HOLE = 8.0, 4.0  # The most that either costs in log-likelihood, so that sharp evidence can overrule.
_CELLS = 12_000  # Finer than the search's grid, so that an edge stays an edge.
_MOST_POINTS = 1000  # More are likely to lie along tracks, and say no more of the gaps between them.
_USUAL_GAP = 1.3  # Of the mean spacing: chance seldom leaves a place farther than this from all points.
_POINTS_FOR_A_ROOM = 50  # Fewer cannot tell a rectangle from any other convex shape.


@storable("area")
@dataclass(frozen=True, eq=False)
class VisitedArea:
    """A prior that is flat over the convex hull of the users, and falls outside it and in holes too large for chance.

    Attributes:
        log_prior: (cells,) on `grid`.
        visited_m: (k, 2) places that every `refit` keeps inside, besides the exactly known positions.
        persistence_m: a track is about one draw from the area, not one a sample.
    """

    name: ClassVar[str] = "area"
    grid: Grid
    log_prior: np.ndarray
    visited_m: np.ndarray
    persistence_m: float

    @classmethod
    def around(cls, positions_m: np.ndarray, visited_m: np.ndarray | None = None) -> Self:
        """Round positions (n, 2) and further places (k, 2), which together are about evenly spread over the area."""
        visited_m = np.zeros((0, 2)) if visited_m is None else visited_m
        grid = Grid.around(np.r_[positions_m, visited_m], 0.3, _CELLS)
        users, points = np.r_[positions_m, visited_m] - grid.corner_m, grid.points - grid.corner_m
        # Three close points a position give a hull even to positions on one line.
        triangles = users[:, None] + 0.01 * grid.cell_m * np.array([[1, 0], [0, 1], [-1, -1]])
        hull = scipy.spatial.ConvexHull(triangles.reshape(-1, 2))
        sides, reach_m = _outline(hull, len(users))
        reach_m = max(reach_m, grid.cell_m / 4)
        outside = np.maximum((points @ sides[:, :2].T + sides[:, 2]).max(1), 0) / reach_m
        spacing_in_plane = np.sqrt(hull.volume / min(len(users), _MOST_POINTS))
        spacing_on_line = np.ptp(users, axis=0).max() / len(users)
        gaps = scipy.spatial.KDTree(users).query(points)[0] / max(spacing_in_plane, spacing_on_line, reach_m)
        hole = 3 * np.maximum(gaps - _USUAL_GAP, 0) ** 2
        cost = np.maximum(np.minimum(outside, _OUTSIDE), np.minimum(hole, _IN_A_HOLE))
        return cls(grid, -cost.astype(np.float32), visited_m, grid.cell_m * max(grid.shape) / 10)

    def opened(self, grid: Grid, reach_m: float) -> Self:
        """On another grid, and falling only as exp(-distance / reach_m) outside."""
        inside = self.grid.points[self.log_prior >= min(-1, self.log_prior.max())]
        # A coarse cell may reach in.
        distances_m = np.maximum(scipy.spatial.KDTree(inside).query(grid.points)[0] - grid.cell_m, 0)
        return replace(
            self, grid=grid, log_prior=(-distances_m / reach_m).astype(np.float32), visited_m=self.visited_m[:0]
        )

    def observe(self, measurements: Measurements) -> np.ndarray:
        return np.zeros((len(measurements), 0))

    def refit(self, observed: np.ndarray, belief: Belief) -> Self:
        known_m = belief.positions[belief.is_certain]
        return self.around(known_m, self.visited_m) if len(known_m) else self

    def likelihood(self, observed: np.ndarray) -> Likelihood:
        def log_likelihood(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            values = self.grid.interpolate(self.log_prior[None], points)[0]
            return values if len(values) == len(rows) else np.broadcast_to(values, (len(rows), points.shape[1]))

        return log_likelihood


def _outline(hull: scipy.spatial.ConvexHull, count: int) -> tuple[np.ndarray, float]:
    """The sides (k, 3) of the region of `count` users, as `hull.equations`, and about how far in m it reaches beyond.

    A hull cuts the corners off a room, so the smallest rectangle is used where chance explains the difference.
    """
    normals = hull.equations[:, :2]
    turned = normals @ np.array([[0, 1], [-1, 0]])
    rectangles = np.stack([normals, turned, -normals, -turned], 1)
    support = (rectangles @ hull.points[hull.vertices].T).max(2)
    areas = (support[:, :2] + support[:, 2:]).prod(1)
    best = areas.argmin()
    # On average, the hull of n points in a rectangle misses the share 8 ln(n) / (3 n) of it.
    if 1 - hull.volume / areas[best] < 4 * np.log(count) / count and count >= _POINTS_FOR_A_ROOM:
        return np.c_[rectangles[best], -support[best]], 1.5 * np.sqrt(areas[best]) / count
    # In any convex region, that share is the number of the hull's corners over n (Efron).
    return hull.equations, hull.volume / hull.area * min(len(hull.vertices) / count, 1)
