"""Where users may be: a rectangle or a polygon, less its holes."""

from typing import Annotated, Self

import numpy as np
import shapely
from pydantic import Field, model_validator

from channelchart.scenario.quantities import Point2
from channelchart.support.errors import InputError
from channelchart.support.settings import Settings

Polygon = Annotated[list[Point2], Field(min_length=3, max_length=10_000)]
DRAWS_PER_ROUND = 2**14


class Shape(Settings):
    """Either the rectangle `x_m` by `y_m`, or the corners of `outline_m` in order, less its holes."""

    x_m: Point2 | None = None
    y_m: Point2 | None = None
    outline_m: Polygon | None = None
    holes_m: list[Polygon] = Field(default=[], max_length=10_000)

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        sides = {"x_m": self.x_m, "y_m": self.y_m}
        if any((side is None) == (self.outline_m is None) for side in sides.values()):
            raise ValueError("give either x_m and y_m, or outline_m")
        for name, side in sides.items():
            if side and side[0] >= side[1]:
                raise ValueError(f"{name} must be [low, high], not {list(side)}")
        return self

    @property
    def polygons(self) -> list[np.ndarray]:
        """The corners (corners, 2) of the outline, and then of each hole."""
        outline = self.outline_m
        if self.x_m and self.y_m:
            outline = [(self.x_m[i], self.y_m[j]) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]
        return [np.array(corners) for corners in (outline, *self.holes_m)]

    @property
    def polygon(self) -> shapely.Polygon:
        outline, *holes = self.polygons
        return shapely.Polygon(outline, holes)


class Area(Shape):
    @property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest corner (2, 2) of the box round the outline."""
        outline = self.polygons[0]
        return np.array([outline.min(axis=0), outline.max(axis=0)])

    @property
    def walls(self) -> np.ndarray:
        """The two ends (walls, 2, 2) of every edge of the outline and the holes."""
        return np.concatenate([_edges(corners) for corners in self.polygons])

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Whether each point (n, 2) lies within the outline and in no hole."""
        outline, *holes = self.polygons
        inside = _within(points, outline)
        for hole in holes:
            inside &= ~_within(points, hole)
        return inside

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform points (count, 2). A larger count adds points and leaves the first ones where they were."""
        low, high = self.bounds
        rounds, found = [np.empty((0, 2))], 0
        while found < count:
            points = rng.uniform(low, high, (DRAWS_PER_ROUND, 2))
            rounds.append(points[self.contains(points)])
            found += len(rounds[-1])
            if found < len(rounds):
                raise InputError("The area leaves users next to no room. Check area.outline_m and area.holes_m.")
        return np.concatenate(rounds)[:count]


def hits_wall(starts: np.ndarray, ends: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Whether (...) each straight move from `starts` to `ends` (..., 2) crosses or touches one of the walls."""
    a, b, c, d = (
        point[..., 0] + 1j * point[..., 1]
        for point in (starts[..., None, :], ends[..., None, :], walls[:, 0], walls[:, 1])
    )
    move, wall = (b - a).conj(), (d - c).conj()
    straddles_move = (move * (c - a)).imag * (move * (d - a)).imag <= 0
    straddles_wall = (wall * (a - c)).imag * (wall * (b - c)).imag <= 0
    return (straddles_move & straddles_wall & ((move * wall.conj()).imag != 0)).any(axis=-1)


def _edges(corners: np.ndarray) -> np.ndarray:
    return np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)


def _within(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The even-odd rule, along rays towards +x."""
    x, y = points.T
    inside = np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in _edges(corners):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside
