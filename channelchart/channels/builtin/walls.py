"""A floor plan's effect on straight paths: which surfaces they meet, and what is left of them afterwards."""

import numpy as np
import shapely

from channelchart.channels.builtin.beams import Meetings, lines_through
from channelchart.channels.builtin.materials import SlabFactors
from channelchart.scenario.surfaces import Surfaces


class Walls:
    """The surfaces of a plan at one carrier. Points are in the plan's own coordinates."""

    def __init__(self, surfaces: Surfaces, carrier_hz: float) -> None:
        self.surfaces = surfaces
        self.upright = SlabFactors(list(zip(surfaces.materials, surfaces.thicknesses_m, strict=True)), carrier_hz, True)
        self.slabs = [slab for slab in (surfaces.floor, surfaces.ceiling, *surfaces.roofs) if slab]
        self.level = SlabFactors([(slab.material, slab.thickness_m) for slab in self.slabs], carrier_hz, False)
        self._slab_heights_m = np.array([slab.height_m for slab in self.slabs])
        self._slab_tree = shapely.STRtree([slab.outline for slab in self.slabs])
        self._wall_tree = shapely.STRtree(np.asarray(shapely.linestrings(surfaces.ends_m)))

    @property
    def crossings_m(self) -> np.ndarray:
        """The points (n, 2) at which two walls cross."""
        lines = self._wall_tree.geometries
        first, second = self._wall_tree.query(lines, predicate="crosses")
        return shapely.get_coordinates(shapely.intersection(lines[first], lines[second])[first < second])

    def on_the_way(self, origin_m: np.ndarray, offsets_m: np.ndarray) -> tuple[np.ndarray, Meetings]:
        """The walls, of any height, between the origin and points (points, 3) given from it; and each one's point."""
        rows, walls = self._wall_tree.query(_lines(origin_m, offsets_m))
        ends_m = self.surfaces.ends_m[walls] - origin_m[:2]
        # A corner on the path counts as being to its right, so that just one of two walls that join there is met.
        is_left = offsets_m[rows, :1] * ends_m[..., 1] > offsets_m[rows, 1:2] * ends_m[..., 0]
        across = np.flatnonzero(is_left[:, 0] != is_left[:, 1])
        rows, walls, (normals, distances_m) = rows[across], walls[across], lines_through(ends_m[across])
        beyond_m = (offsets_m[rows, :2] * normals).sum(axis=1) - distances_m
        met = (beyond_m * distances_m > 0) & (abs(distances_m) > 1e-6)
        return rows[met], Meetings(walls[met], np.zeros(met.sum(), bool), normals[met], distances_m[met])

    def slabs_on_the_way(self, origin_m: np.ndarray, offsets_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of a point and a level slab that its straight path goes through, as two indices."""
        rows, slabs = self._slab_tree.query(_lines(origin_m, offsets_m))
        rises_m = self._slab_heights_m[slabs] - origin_m[2]
        between = rises_m * (offsets_m[rows, 2] - rises_m) > 0
        rows, slabs = rows[between], slabs[between]
        points_m = origin_m + offsets_m[rows] * (rises_m[between] / offsets_m[rows, 2])[:, None]
        met = shapely.contains_xy(self._slab_tree.geometries[slabs], *points_m[:, :2].T)
        return rows[met], slabs[met]

    def line_of_sight(self, origin_m: np.ndarray, offsets_m: np.ndarray) -> np.ndarray:
        """Whether (points,) nothing stands between the origin and points (points, 3) given from it."""
        rows, meetings = self.on_the_way(origin_m, offsets_m)
        fractions = meetings.distances_m / (offsets_m[rows, :2] * meetings.normals).sum(axis=1)
        is_blocked = origin_m[2] + fractions * offsets_m[rows, 2] < self.surfaces.heights_m[meetings.walls]
        is_clear = np.ones(len(offsets_m), bool)
        is_clear[rows[is_blocked]] = is_clear[self.slabs_on_the_way(origin_m, offsets_m)[0]] = False
        return is_clear


def _lines(origin_m: np.ndarray, offsets_m: np.ndarray) -> np.ndarray:
    return shapely.linestrings(origin_m[:2] + offsets_m[:, None, :2] * [[0], [1]])
