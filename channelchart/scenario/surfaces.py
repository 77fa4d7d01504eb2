"""A floor plan as the generators see it: upright rectangles and level slabs, in plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry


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

    @property
    def footprint(self) -> BaseGeometry:
        """The ground that the obstacles and the free walls, at their full thickness, take up."""
        is_free = self.obstacle < 0
        lines = shapely.linestrings(self.ends_m[is_free])
        walls = shapely.buffer(lines, self.thicknesses_m[is_free] / 2, cap_style="square")
        return shapely.union_all([*np.asarray(walls), *(roof.outline for roof in self.roofs)])


def segments(lines: Sequence[BaseGeometry]) -> tuple[np.ndarray, np.ndarray]:
    """The two ends (segments, 2, 2) of every straight piece of these lines, and which line (segments,) it is from."""
    parts, owner = shapely.get_parts(np.array(lines, object), return_index=True)
    points, part = shapely.get_coordinates(parts, return_index=True)
    ends = np.stack([points[:-1], points[1:]], axis=1)
    is_segment = (part[:-1] == part[1:]) & (points[:-1] != points[1:]).any(axis=1)
    return ends[is_segment], owner[part[:-1][is_segment]]
