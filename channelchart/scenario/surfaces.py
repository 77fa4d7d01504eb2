"""A floor plan as the generators see it: upright rectangles and level slabs, in plain arrays."""

from dataclasses import dataclass

import numpy as np
import shapely


@dataclass(frozen=True, eq=False)
class Slab:
    """A level surface: the floor, the ceiling, or the top of an obstacle. `outline` may have holes."""

    outline: shapely.Polygon
    height_m: float
    thickness_m: float
    material: str


@dataclass(frozen=True, eq=False)
class Surfaces:
    """Every wall is a sheet that stands on z = 0. Its thickness sets its loss and its reflection, not its shape.

    Attributes:
        ends_m: (walls, 2, 2), the two ends [x, y] of each. Doors are gaps between walls.
        heights_m, thicknesses_m: (walls,).
        materials: (walls,), names of ITU-R P.2040 as Sionna RT spells them.
        obstacle: (walls,), the index in `roofs` of the obstacle whose side this is, or -1 for a free wall.
            An obstacle lies to the left of its sides, seen from the first end towards the second.
        roofs: the top of each obstacle.
    """

    ends_m: np.ndarray
    heights_m: np.ndarray
    thicknesses_m: np.ndarray
    materials: np.ndarray
    obstacle: np.ndarray
    roofs: tuple[Slab, ...]
    floor: Slab | None
    ceiling: Slab | None

    def __len__(self) -> int:
        return len(self.ends_m)


def segments(lines: shapely.Geometry) -> np.ndarray:
    """The two ends (segments, 2, 2) of every straight piece of a line or of several."""
    points, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    ends = np.stack([points[:-1], points[1:]], axis=1)[line[:-1] == line[1:]]
    return ends[(ends[:, 0] != ends[:, 1]).any(axis=1)]
