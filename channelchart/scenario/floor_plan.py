"""The `[floor_plan]` table: walls with doors, solid obstacles, a floor and a ceiling."""

from typing import Annotated, Literal, Self, get_args

import numpy as np
import shapely
from pydantic import BeforeValidator, Field, model_validator
from shapely.geometry.base import BaseGeometry
from shapely.ops import substring

from channelchart.scenario.area import MAX_CORNERS, Area, Shape
from channelchart.scenario.overlaps import uncovered
from channelchart.scenario.quantities import Coordinate, Point2, Positive
from channelchart.scenario.surfaces import Slab, Surfaces, segments
from channelchart.support.limits import check_size
from channelchart.support.settings import Settings

DEFAULT_HEIGHT_M = 3.0
DOOR_WIDTH_M = 1.0
# Walls that were drawn by hand often miss or overshoot the ones that they meet.
SLACK_M = 0.25

MaterialName = Literal[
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
]
MATERIALS = get_args(MaterialName)
Material = Annotated[
    MaterialName,
    BeforeValidator(lambda name: name.strip().lower().removeprefix("itu_") if isinstance(name, str) else name),
]
Door = Annotated[list[Coordinate], Field(min_length=2, max_length=3)]
Thickness = Annotated[float, Field(ge=1e-4, le=5)]


class Upright(Settings):
    """What is left out comes from the floor plan's own keys of the same name."""

    material: Material | None = None
    height_m: Positive | None = None
    thickness_m: Thickness | None = None


class Wall(Upright):
    """A wall along `points_m`. Each of `doors_m` is a gap up to its top: the middle [x, y], or [x, y, width]."""

    points_m: list[Point2] = Field(min_length=2, max_length=MAX_CORNERS)
    doors_m: list[Door] = Field(default=[], max_length=1000)

    @model_validator(mode="after")
    def _doors_are_in_it(self) -> Self:
        if len(set(self.points_m)) < 2:
            raise ValueError("points_m needs two different points")
        line = self.line
        for middle, width_m in self._doors:
            if width_m <= 0:
                raise ValueError(f"the door at ({middle.x:g}, {middle.y:g}) needs a width above 0")
            if (gap_m := line.distance(middle)) > width_m / 2:
                raise ValueError(f"the door at ({middle.x:g}, {middle.y:g}) is {gap_m:.3g} m off its wall; move it on")
        return self

    @property
    def line(self) -> shapely.LineString:
        """The wall with its doors shut."""
        return shapely.LineString(self.points_m)

    @property
    def doorways(self) -> list[BaseGeometry]:
        """The stretches of the wall that are doors."""
        line = self.line
        spans = np.reshape([line.project(at) + width_m * np.array([-0.5, 0.5]) for at, width_m in self._doors], (-1, 2))
        if line.is_closed:  # a door at the first point reaches round to the last
            spans = np.concatenate([spans - line.length, spans, spans + line.length])
        return [substring(line, start, end) for start, end in spans.clip(0, line.length) if end > start]

    @property
    def _doors(self) -> list[tuple[shapely.Point, float]]:
        return [(shapely.Point(x, y), width[0] if width else DOOR_WIDTH_M) for x, y, *width in self.doors_m]


class Obstacle(Shape, Upright):
    """A building, a rack or a pillar: a footprint with walls round it and a flat top. Holes are courtyards."""

    @model_validator(mode="after")
    def _is_one_piece(self) -> Self:
        if not isinstance(polygon := self.polygon, shapely.Polygon) or polygon.is_empty:
            raise ValueError("the footprint is empty or crosses itself; give its corners in order")
        return self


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
        clearance_m: how far users keep from walls and obstacles.
    """

    walls: list[Wall] = Field(default=[], max_length=MAX_CORNERS)
    obstacles: list[Obstacle] = Field(default=[], max_length=MAX_CORNERS)
    material: Material = "concrete"
    height_m: Positive | None = None
    thickness_m: Thickness = 0.15
    clearance_m: float = Field(default=0.2, ge=0.01, le=100)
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
        lines = [wall.line for wall in self.walls]
        walls = shapely.union_all(shapely.buffer(lines, SLACK_M, cap_style="square", join_style="mitre"))
        for part in shapely.get_parts(walls):
            inside = shapely.Polygon(part.exterior).buffer(-SLACK_M, join_style="mitre")
            if isinstance(inside, shapely.Polygon) and inside.buffer(2 * SLACK_M).covers(everything):
                return Area(outline_m=[(x, y) for x, y in inside.exterior.coords])
        x0, y0, x1, y1 = everything.bounds
        if x0 == x1 or y0 == y1:
            raise ValueError("the walls enclose nothing; add [area] to say where users may be")
        return Area(x_m=(x0, x1), y_m=(y0, y1))

    def surfaces(self, area: Area, arrays_m: np.ndarray) -> Surfaces:
        """The plain form. The ceiling covers the plan and the area; the floor also reaches the arrays (n, 2)."""
        footprints = shapely.orient_polygons([obstacle.polygon for obstacle in self.obstacles])
        wall_ends, wall = self._standing_walls()
        side_ends, obstacle = segments(shapely.boundary(footprints).tolist())
        builds = [self._build(part) for part in (*self.walls, *self.obstacles)]
        part = np.concatenate([wall, len(self.walls) + obstacle])
        heights_m, thicknesses_m, materials = (np.array(column)[part] for column in zip(*builds, strict=True))
        covered = shapely.GeometryCollection([*self._outlines, area.outline])
        ground = shapely.GeometryCollection([covered, shapely.MultiPoint(arrays_m)])
        return Surfaces(
            np.concatenate([wall_ends, side_ends]),
            heights_m,
            thicknesses_m,
            materials,
            obstacle=np.concatenate([np.full(len(wall), -1), obstacle]),
            roofs=tuple(Slab(top, *build) for top, build in zip(footprints, builds[len(self.walls) :], strict=True)),
            floor=_slab(ground, 0.0, self.floor) if self.floor else None,
            ceiling=_slab(covered, self.ceiling.height_m, self.ceiling) if self.ceiling else None,
        )

    def _standing_walls(self) -> tuple[np.ndarray, np.ndarray]:
        """Segments (n, 2, 2), and the wall (n,) of each. A wall replaces earlier ones along it; a door opens all."""
        doorways = [doorway for wall in self.walls for doorway in wall.doorways]
        ends_m, owner = segments([*(wall.line for wall in self.walls), *doorways])
        pieces_m, source = uncovered(ends_m, owner)
        is_wall = owner[source] < len(self.walls)
        return pieces_m[is_wall], owner[source][is_wall]

    @property
    def _outlines(self) -> list[BaseGeometry]:
        return [wall.line for wall in self.walls] + [obstacle.polygon for obstacle in self.obstacles]

    def _build(self, part: Upright) -> tuple[float, float, str]:
        """Height, thickness and material."""
        height_m = part.height_m or self.height_m or (self.ceiling.height_m if self.ceiling else DEFAULT_HEIGHT_M)
        return height_m, part.thickness_m or self.thickness_m, part.material or self.material


def _slab(over: BaseGeometry, height_m: float, level: Level) -> Slab:
    return Slab(shapely.box(*over.bounds), height_m, level.thickness_m, level.material)
