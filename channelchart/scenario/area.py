"""Shapes on the ground, as a scenario gives them: a rectangle or a polygon, less its holes."""

from typing import Annotated, Self

import numpy as np
import shapely
from pydantic import Field, model_validator
from shapely.geometry.base import BaseGeometry

from channelchart.scenario.quantities import Point2
from channelchart.scenario.region import Region
from channelchart.support.settings import Settings

MAX_CORNERS = 50_000
Corners = Annotated[list[Point2], Field(min_length=3, max_length=MAX_CORNERS)]


class Shape(Settings):
    """Either the rectangle `x_m` by `y_m`, or the corners of `outline_m` in order, less its holes."""

    x_m: Point2 | None = None
    y_m: Point2 | None = None
    outline_m: Corners | None = None
    holes_m: list[Corners] = Field(default=[], max_length=10_000)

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
    def outline(self) -> shapely.Polygon:
        if self.x_m and self.y_m:
            return shapely.box(self.x_m[0], self.y_m[0], self.x_m[1], self.y_m[1])
        return shapely.Polygon(self.outline_m)

    @property
    def polygon(self) -> BaseGeometry:
        """The outline less the holes, which may overlap each other and its edge."""
        outline, *holes = mended([self.outline, *map(shapely.Polygon, self.holes_m)])
        return outline.difference(shapely.union_all(holes)) if holes else outline


class Area(Shape):
    """Where users may be, walls aside."""

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest corner (2, 2) of the box round the outline."""
        return np.reshape(self.outline.bounds, (2, 2))

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform points (count, 2)."""
        return Region(self.polygon, self.bounds).scatter(count, rng)


def mended(polygons: list[shapely.Polygon]) -> list[BaseGeometry]:
    """Valid polygons in place of ones that cross themselves. One without an inside becomes empty."""
    return list(shapely.make_valid(polygons, method="structure", keep_collapsed=False))
