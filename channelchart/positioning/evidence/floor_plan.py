"""Evidence from a floor plan: users stay inside it and do not cross its walls, which also hide them from arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import scipy
import shapely
from shapely.geometry.base import BaseGeometry

from channelchart.measurements import Measurements
from channelchart.measurements.floor_plan import FloorPlan
from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver import Grid
from channelchart.storage import storable

_CELLS = 250_000  # A door is several cells wide, even in a large building.
_OUTSIDE = 8.0  # The most that it costs in log-likelihood, so that sharp evidence can overrule a plan that is stale.
_RAYS = 720
_SIGHT = 1.5  # In log-odds: what a plan says of a line of sight. It knows neither heights nor materials.


@storable("floor-plan")
@dataclass(frozen=True, eq=False)
class Walls:
    """ℓ(x) = -min(log(1 + exp(-2 d(x) / σ)), 8), for the `clearance` d inside the plan, and σ the blur.

    Attributes:
        polygon: the plan as well-known text, which is never taken for a file's name.
    """

    name: ClassVar[str] = "floor plan"
    polygon: str

    @classmethod
    def of(cls, plan: FloorPlan) -> Self:
        return cls(plan.wkt)

    def near(self, points: np.ndarray) -> Self | None:
        """The part round these points (n, 2), small enough for its raster to resolve doors; None if it is empty."""
        reach_m = np.ptp(points, axis=0).max()
        box = shapely.box(*(points.min(0) - reach_m), *(points.max(0) + reach_m))
        if box.covers(self.plan):
            return self
        part = self.plan.intersection(box).buffer(0)  # Without the lines in which it only touches the box.
        return None if part.is_empty else type(self)(part.wkt)

    @cached_property
    def plan(self) -> BaseGeometry:
        plan = shapely.from_wkt(self.polygon)
        shapely.prepare(plan)
        return plan

    @property
    def corners_m(self) -> np.ndarray:
        """(2, 2), of the box round the plan."""
        return np.reshape(self.plan.bounds, (2, 2))

    @cached_property
    def _raster(self) -> tuple[Grid, np.ndarray]:
        grid = Grid.around(self.corners_m, 0.2, _CELLS)
        is_inside = shapely.contains_xy(self.plan, *grid.points.T)
        # A wall may be thinner than a cell.
        is_inside[grid.cells_of(shapely.get_coordinates(self.plan.boundary.segmentize(grid.cell_m / 2)))] = False
        is_inside = is_inside.reshape(grid.shape)
        inside, outside = map(scipy.ndimage.distance_transform_edt, (is_inside, ~is_inside))
        cells = inside - outside + ~is_inside
        return grid, grid.cell_m * cells.reshape(1, -1).astype(np.float32)

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """The distance (...) in m from points (..., 2) to the nearest wall; negative outside the plan."""
        grid, clearance_m = self._raster
        return grid.interpolate(clearance_m, points)[0]

    def allowed(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Whether no wall stands between each pair of points (k, 2), which are neighbours on a grid.

        A point just inside a wall counts as on its nearer side. Far outside the plan, every move is allowed.
        """
        ends_m = np.stack([starts, ends], 1)
        clearance_m, gap_m = self.clearance(ends_m), float(np.linalg.norm(ends[0] - starts[0]))
        is_close = (clearance_m.min(1) < gap_m) & (clearance_m.max(1) > -gap_m)
        ends_m, result = ends_m[is_close], np.ones(len(starts), bool)
        is_out = ~shapely.contains_xy(self.plan, *np.moveaxis(ends_m, 2, 0))
        ends_m[is_out] = shapely.get_coordinates(shapely.shortest_line(self.plan, shapely.points(ends_m[is_out])))[::2]
        result[is_close] = shapely.covers(self._widened, shapely.linestrings(ends_m))
        return result

    @cached_property
    def _widened(self) -> BaseGeometry:
        """By a millimetre, so that a move along a wall stays inside."""
        plan = self.plan.buffer(0.001, join_style="mitre")
        shapely.prepare(plan)
        return plan

    def is_in_sight(self, centre_m: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Whether an array sees points (n, 2) past no wall but the one that it is mounted on or behind."""
        reach_m = np.linalg.norm(points - centre_m[:2], axis=1)
        angles = 2 * np.pi * np.arange(_RAYS) / _RAYS
        grid, _ = self._raster
        along_m = np.arange(0, reach_m.max() + grid.cell_m, grid.cell_m / 2)
        rays = centre_m[:2] + along_m[:, None, None] * np.c_[np.cos(angles), np.sin(angles)]
        clearance_m = self.clearance(rays)
        has_entered = np.maximum.accumulate(clearance_m > grid.cell_m)
        ends_m = np.where(has_entered & (clearance_m < grid.cell_m / 2), along_m[:, None], np.inf).min(0)
        east, north = (points - centre_m[:2]).T
        return reach_m < ends_m[np.rint(np.arctan2(north, east) / angles[1]).astype(int) % _RAYS]

    def sight_log_odds(self, centre_m: np.ndarray, points: np.ndarray) -> np.ndarray:
        """What the plan adds (n,) to the log-odds that an array has a line of sight to points (n, 2)."""
        return np.where(self.is_in_sight(centre_m, points), _SIGHT, -_SIGHT)

    def observe(self, measurements: Measurements) -> np.ndarray:
        return np.zeros((len(measurements), 0))

    def refit(self, observed: np.ndarray, belief: Belief) -> Self:
        return self

    def likelihood(self, observed: np.ndarray) -> Likelihood:
        def log_likelihood(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            depth = -2 * self.clearance(points[..., :2]) / (blur_m + self._raster[0].cell_m)
            return np.broadcast_to(-np.minimum(np.logaddexp(0, depth), _OUTSIDE), (len(rows), points.shape[1]))

        return log_likelihood
