"""The ground that users may stand on."""

from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from channelchart.support.errors import InputError

DRAWS_PER_ROUND = 2**14
NO_ROOM = "The area leaves users next to no room. Check area.outline_m and area.holes_m, and the floor_plan if any."


@dataclass(frozen=True, eq=False)
class Region:
    """A `shape` of one or more polygons, and the lowest and highest corner (2, 2) of a box round it."""

    shape: BaseGeometry
    bounds: np.ndarray

    def __post_init__(self) -> None:
        shapely.prepare(self.shape)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Whether (n,) each point (n, 2) lies inside."""
        return shapely.contains_xy(self.shape, points[:, 0], points[:, 1])

    def is_clear(self, lines: np.ndarray) -> np.ndarray:
        """Whether (...) each polyline (..., points, 2) stays inside without touching an edge."""
        return np.asarray(shapely.contains_properly(self.shape, shapely.linestrings(lines)))

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform points (count, 2). A larger count adds points and leaves the first ones where they were."""
        low, high = self.bounds
        rounds, found = [np.empty((0, 2))], 0
        while found < count:
            points = rng.uniform(low, high, (DRAWS_PER_ROUND, 2))
            rounds.append(points[self.contains(points)])
            found += len(rounds[-1])
            if found < len(rounds):
                raise InputError(NO_ROOM)
        return np.concatenate(rounds)[:count]
