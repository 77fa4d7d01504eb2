"""The `[floor_plan]` table: walls with doors, solid obstacles, a floor and a ceiling."""

from typing import Annotated, Literal, Self

import numpy as np
import shapely
from pydantic import BeforeValidator, Field, model_validator
from shapely.ops import substring

from channelchart.scenario.area import Area, Shape
from channelchart.scenario.quantities import Point2, Positive
from channelchart.scenario.surfaces import Slab, Surfaces, segments
from channelchart.support.limits import check_size
from channelchart.support.settings import Settings

MAX_CORNERS = 50_000
SHORTEST_WALL_M = 1e-6

Material = Annotated[
    Literal[
        "concrete",
        "brick",
        "plasterboard",
        "wood",
        "glass",
        "metal",
        "marble",
        "chipboard",
        "plywood",
        "ceiling_board",
        "floorboard",
        "very_dry_ground",
        "medium_dry_ground",
        "wet_ground",
    ],
    BeforeValidator(lambda name: name.strip().lower().removeprefix("itu_") if isinstance(name, str) else name),
]
Thickness = Annotated[float, Field(ge=1e-4, le=5)]


class Upright(Settings):
    """What is left out comes from the floor plan's own keys of the same name."""

    material: Material | None = None
    height_m: Positive | None = None
    thickness_m: Thickness | None = None


class Wall(Upright):
    """A wall along `points_m`. Each of `doors_m` is the middle of a gap that is as high as the wall."""

    points_m: list[Point2] = Field(min_length=2, max_length=MAX_CORNERS)
    doors_m: list[Point2] = Field(default=[], max_length=1000)
    door_width_m: Positive = 1.0

    @model_validator(mode="after")
    def _doors_are_in_it(self) -> Self:
        if len(set(self.points_m)) < 2:
            raise ValueError("points_m needs two different points")
        line = self.line
        for door in self.doors_m:
            if (gap_m := line.distance(shapely.Point(door))) > self.door_width_m / 2:
                raise ValueError(f"the door at {list(door)} is {gap_m:.3g} m from its wall; give a point on the wall")
        return self

    @property
    def line(self) -> shapely.LineString:
        """The wall with its doors shut."""
        return shapely.LineString(self.points_m)

    @property
    def pieces(self) -> shapely.MultiLineString:
        """What stands between the doors."""
        line, half_m = self.line, self.door_width_m / 2
        doors = np.sort([line.project(shapely.Point(door)) for door in self.doors_m])
        if line.is_closed:  # a door at the first point reaches round to the last
            doors = np.concatenate([doors - line.length, doors, doors + line.length])
        spans = np.column_stack([np.r_[0, doors + half_m], np.r_[doors - half_m, line.length]]).clip(0, line.length)
        pieces = [substring(line, start, end) for start, end in spans if end - start > SHORTEST_WALL_M]
        return shapely.MultiLineString(pieces)  # type: ignore[arg-type]


class Obstacle(Shape, Upright):
    """A building, a rack or a pillar: a footprint with walls round it and a flat top. Holes are courtyards."""


class Level(Settings):
    material: Material = "concrete"
    thickness_m: Thickness = 0.2


class Ceiling(Level):
    height_m: Positive


class FloorPlan(Settings):
    """One storey, or the streets of a town. Everything stands on the floor, at z = 0.

    Attributes:
        material, height_m, thickness_m: of the walls and obstacles that give none. Left out, `height_m` is the
            ceiling's, or 3 m.
    """

    walls: list[Wall] = Field(default=[], max_length=MAX_CORNERS)
    obstacles: list[Obstacle] = Field(default=[], max_length=MAX_CORNERS)
    material: Material = "concrete"
    height_m: Positive | None = None
    thickness_m: Thickness = 0.15
    floor: Level | Literal[False] = Field(default_factory=Level)
    ceiling: Ceiling | Literal[False] = False

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if not (self.walls or self.obstacles):
            raise ValueError("give walls, obstacles or a file")
        corners = shapely.get_num_coordinates(self._outlines).sum()
        check_size("The number of corners in the floor plan", corners, MAX_CORNERS, "Simplify it, or cut out a part.")
        return self

    @property
    def enclosure(self) -> Area:
        """What the outer walls enclose, doors shut; or the rectangle round the plan if no walls enclose all of it."""
        everything = shapely.GeometryCollection(self._outlines)
        lines = shapely.union_all([wall.line for wall in self.walls])
        rooms = shapely.union_all(shapely.get_parts(shapely.polygonize(shapely.get_parts(lines))))
        # Walls that were drawn by hand often overshoot the ones they meet.
        if isinstance(rooms, shapely.Polygon) and rooms.buffer(0.5).covers(everything):
            return Area(outline_m=list(rooms.exterior.coords))  # type: ignore[arg-type]
        x0, y0, x1, y1 = everything.bounds
        if x0 == x1 or y0 == y1:
            raise ValueError("the walls enclose nothing; add [area] to say where users may be")
        return Area(x_m=(x0, x1), y_m=(y0, y1))

    @property
    def footprint(self) -> shapely.Geometry:
        """The ground that walls and obstacles take up."""
        walls = [
            wall.pieces.buffer((wall.thickness_m or self.thickness_m) / 2, cap_style="flat", join_style="mitre")
            for wall in self.walls
        ]
        return shapely.union_all([*walls, *(obstacle.polygon for obstacle in self.obstacles)])

    def surfaces(self, area: Area, arrays_m: np.ndarray) -> Surfaces:
        """The plain form. The ceiling covers the plan and the area; the floor also reaches the arrays (n, 2)."""
        covered = shapely.GeometryCollection([*self._outlines, area.polygon])
        ground = shapely.GeometryCollection([covered, shapely.MultiPoint(arrays_m)])
        footprints = [shapely.orient_polygons(obstacle.polygon) for obstacle in self.obstacles]
        ends = [segments(wall.pieces) for wall in self.walls] + [segments(shape.boundary) for shape in footprints]
        builds = [self._build(part) for part in (*self.walls, *self.obstacles)]
        counts = [len(part) for part in ends]
        heights_m, thicknesses_m, materials = (np.repeat(column, counts) for column in zip(*builds, strict=True))
        floor, ceiling = self.floor, self.ceiling
        return Surfaces(
            np.concatenate(ends),
            heights_m,
            thicknesses_m,
            materials,
            obstacle=np.repeat([-1] * len(self.walls) + list(range(len(footprints))), counts),
            roofs=tuple(
                Slab(shape, *build) for shape, build in zip(footprints, builds[len(self.walls) :], strict=True)
            ),
            floor=_slab(ground, 0.0, floor) if floor else None,
            ceiling=_slab(covered, ceiling.height_m, ceiling) if ceiling else None,
        )

    @property
    def _outlines(self) -> list[shapely.Geometry]:
        return [wall.line for wall in self.walls] + [obstacle.polygon for obstacle in self.obstacles]

    def _build(self, part: Upright) -> tuple[float, float, str]:
        """Height, thickness and material."""
        height_m = part.height_m or self.height_m or (self.ceiling.height_m if self.ceiling else 3.0)
        return height_m, part.thickness_m or self.thickness_m, part.material or self.material


def _slab(over: shapely.Geometry, height_m: float, level: Level) -> Slab:
    return Slab(shapely.box(*over.bounds), height_m, level.thickness_m, level.material)
