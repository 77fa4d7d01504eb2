"""Reads a GeoJSON drawing into the walls and obstacles that a scenario could have typed."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely
from pydantic import Field
from shapely.geometry.base import BaseGeometry, BaseMultipartGeometry

from channelchart.measurements.floor_plan import MAX_PLAN_BYTES
from channelchart.scenario.area import MAX_CORNERS, mended
from channelchart.scenario.floor_plan import DOOR_WIDTH_M, MATERIALS, FloorPlan, Obstacle, Wall
from channelchart.scenario.surfaces import segments
from channelchart.support.errors import InputError, unknown_name
from channelchart.support.limits import check_size
from channelchart.support.settings import Settings, validate
from channelchart.support.tables import read_text
from channelchart.support.units import METRES_PER_UNIT

STOREY_M = 3.0
WIDEST_SITE_DEG = 0.5
FARTHEST_FROM_ORIGIN_M = 100e3
LONGEST_USUAL_WALL_M = 300.0
KINDS = ("wall", "obstacle", "door")

_LENGTH = re.compile(r"(\d+(?:[.,]\d*)?)\s*([a-z']*)")
_log = logging.getLogger(__name__)


class Origin(Settings):
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)


class Drawing(Settings):
    """The keys of `[floor_plan]` that say how to read its `file`.

    Attributes:
        unit: of the coordinates, and of the properties that name none.
        origin: for coordinates in degrees, the place that becomes x = y = 0, with x east and y north.
        polygons: what a polygon is, unless its own `kind` says.
    """

    unit: Literal["m", "cm", "mm", "ft", "in"] | None = None
    origin: Origin | None = None
    polygons: Literal["obstacles", "walls"] = "obstacles"


@dataclass(frozen=True)
class Feature:
    """A point, a line or a polygon, with its properties under lower-case names. `name` is for messages."""

    name: str
    geometry: BaseGeometry
    properties: Mapping[str, Any]
    unit: str = "m"

    def length_m(self, key: str) -> float | None:
        """The property `key`_m in metres, or `key` in the file's unit. Text may name its own, as in "40 ft"."""
        name, unit = (f"{key}_m", "m") if f"{key}_m" in self.properties else (key, self.unit)
        if name not in self.properties:
            return None
        match = _LENGTH.fullmatch(str(self.properties[name]).strip().lower())
        if not match or (unit := match[2].replace("'", "ft") or unit) not in METRES_PER_UNIT:
            raise InputError(f"{self.name} has the {name} {self.properties[name]!r:.40}. Give a number, such as 2.5.")
        return float(match[1].replace(",", ".")) * METRES_PER_UNIT[unit]

    @property
    def build(self) -> dict[str, Any]:
        """Material, height and thickness. A map's storeys and facade stand in for them; 0 is its word for unknown."""
        facade = self.properties.get("building:material")
        storeys = replace(self, unit="m").length_m("building:levels") or 0
        return {
            "material": self.properties.get("material", facade if facade in MATERIALS else None),
            "height_m": self.length_m("height") or STOREY_M * storeys or None,
            "thickness_m": self.length_m("thickness"),
        }

    def checked(self, kind: type[Wall | Obstacle], **shape: Any) -> dict[str, Any]:
        values = self.build | shape
        try:
            validate(kind, values)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        return values


def check_keys(plan: Mapping[str, Any]) -> None:
    """Checks the keys of a `[floor_plan]` table as it is typed, which has more of them than `FloorPlan`."""
    known = ["file", *Drawing.model_fields, *FloorPlan.model_fields]
    for key in plan:
        if key not in known:
            raise unknown_name("floor_plan key", str(key), known)
        if key in Drawing.model_fields and "file" not in plan:
            raise InputError(f"floor_plan.{key} says how to read floor_plan.file. Typed walls are always in metres.")


def with_drawing(plan: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """The `[floor_plan]` table with the contents of its file in front of the typed walls and obstacles."""
    drawing = validate(Drawing, {key: value for key, value in plan.items() if key in Drawing.model_fields})
    features = _in_metres(_built_features(_read_features(path), path), drawing, path)
    kinds: dict[str, list[Feature]] = {kind: [] for kind in KINDS}
    for feature in features:
        kinds[_kind(feature, drawing)].append(feature)
    drawn = {"walls": _walls(kinds["wall"], kinds["door"]), "obstacles": _obstacles(kinds["obstacle"])}
    plan = {key: value for key, value in plan.items() if key not in ("file", *Drawing.model_fields)}
    return plan | {
        key: [*parts, *typed] for key, parts in drawn.items() if isinstance(typed := plan.get(key, []), list)
    }


def _read_features(path: Path) -> list[Feature]:
    check_size(f"The size of {path} in bytes", path.stat().st_size, MAX_PLAN_BYTES, "Cut out the site.")
    text, features = read_text(path), []
    try:
        root = json.loads(text)
        for number, entry in enumerate(root.get("features", [root]), 1):
            geometry = entry.get("geometry", entry)
            if geometry is None:
                continue
            given = (entry.get("properties") or {}).items()
            properties = {key.strip().lower(): value for key, value in given if value not in (None, "")}
            parts = _simple_parts(shapely.force_2d(shapely.geometry.shape(geometry)))
            features += [Feature(f"Feature {number} of {path}", part, properties) for part in parts]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} is not valid GeoJSON ({error}). Export lines and polygons as GeoJSON.") from None
    if re.search(r"\b(3857|900913)\b", str(root.get("crs"))):
        raise InputError(f"{path} is in Web Mercator, which stretches lengths. Export it in WGS 84 or in UTM.")
    return features


def _simple_parts(geometry: BaseGeometry) -> list[BaseGeometry]:
    if isinstance(geometry, BaseMultipartGeometry):
        return [simple for part in geometry.geoms for simple in _simple_parts(part)]
    return [] if geometry.is_empty else [geometry]


def _built_features(features: list[Feature], path: Path) -> list[Feature]:
    """Leaves out labels, and the roads and parks that a map holds beside its buildings."""

    def is_building(feature: Feature) -> bool:
        return feature.properties.get("building", "no") not in ("no", False)

    is_map = any(map(is_building, features))
    built = [
        feature
        for feature in features
        if "kind" in feature.properties
        or (not isinstance(feature.geometry, shapely.Point) and (is_building(feature) or not is_map))
    ]
    if not built:
        raise InputError(f"{path} holds no line or polygon. Draw walls as lines, and buildings as polygons.")
    if skipped := len(features) - len(built):
        _log.warning(
            f"{path}: left out {skipped:,} of {len(features):,} features as no wall, building or door. "
            'Set "kind" to keep one.'
        )
    corners = shapely.get_coordinates([feature.geometry for feature in built])
    check_size(f"The number of corners in {path}", len(corners), MAX_CORNERS, "Simplify it, or cut out the site.")
    if not (np.abs(corners) < 1e11).all():
        raise InputError(f"{path} has a coordinate that is not a finite number of usual size.")
    return built


def _in_metres(features: list[Feature], drawing: Drawing, path: Path) -> list[Feature]:
    shapes = np.array([feature.geometry for feature in features])
    if drawing.origin and drawing.unit:
        raise InputError("floor_plan.origin is for a file in degrees, which has no other unit. Leave one of them out.")
    if drawing.origin:
        shapes = _projected(shapes, drawing.origin, path)
    elif drawing.unit:
        shapes = shapely.transform(shapes, lambda points: points * METRES_PER_UNIT[str(drawing.unit)])
    else:
        _check_metres(shapes, path)
    unit = drawing.unit or "m"
    return [replace(feature, geometry=shape, unit=unit) for feature, shape in zip(features, shapes, strict=True)]


def _projected(shapes: np.ndarray, origin: Origin, path: Path) -> np.ndarray:
    from pyproj import Proj

    project = Proj(proj="aeqd", lat_0=origin.latitude, lon_0=origin.longitude, ellps="WGS84")
    # To the millimetre, which keeps the stored scenario short.
    shapes = shapely.transform(shapes, lambda degrees: np.column_stack(project(*degrees.T)).round(3))
    if not (np.abs(shapely.get_coordinates(shapes)) < FARTHEST_FROM_ORIGIN_M).all():
        raise InputError(
            f"{path} reaches over {FARTHEST_FROM_ORIGIN_M / 1e3:g} km from floor_plan.origin. Check the origin, and "
            "that the file gives longitude before latitude. A file in metres needs no origin."
        )
    return shapes


def _check_metres(shapes: np.ndarray, path: Path) -> None:
    corners = shapely.get_coordinates(shapes)
    if np.ptp(corners, axis=0).max() < WIDEST_SITE_DEG and (np.abs(corners) <= (180, 90)).all():
        longitude, latitude = (corners.min(axis=0) + corners.max(axis=0)) / 2
        raise InputError(
            f"{path} looks like longitude and latitude. Say which place is x = y = 0 in [floor_plan]; its middle is "
            f"origin = {{ latitude = {latitude:.6f}, longitude = {longitude:.6f} }}. "
            'If it is in metres, set unit = "m".'
        )
    ends, _ = segments([_lines(shape) for shape in shapes])
    if len(ends) and (usual := np.median(np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1))) > LONGEST_USUAL_WALL_M:
        raise InputError(
            f"A typical wall in {path} is {usual:,.0f} long, which is a lot for metres. "
            'Set floor_plan.unit to "mm", "cm", "in" or "m".'
        )


def _kind(feature: Feature, drawing: Drawing) -> str:
    shape, dimension = feature.geometry.geom_type, shapely.get_dimensions(feature.geometry)
    allowed = [("door",), ("wall", "door"), ("obstacle", "wall")][dimension]
    usual = "wall" if dimension and drawing.polygons == "walls" else allowed[0]
    kind = str(feature.properties.get("kind", usual)).strip().lower()
    if kind not in allowed:
        raise InputError(f"{feature.name} has the kind {kind!r:.40}, but a {shape} can be: {', '.join(allowed)}.")
    return kind


def _walls(features: list[Feature], doors: list[Feature]) -> list[dict[str, Any]]:
    """Each door goes to the nearest wall. A door that is drawn as a line is as wide as that line."""
    lines = [(feature, line) for feature in features for line in shapely.get_parts(_lines(feature.geometry))]
    walls = [feature.checked(Wall, points_m=_corners(line)) for feature, line in lines]
    tree = shapely.STRtree([line for _, line in lines])
    for door in doors:
        middle = door.geometry.centroid
        width_m = door.length_m("width") or door.geometry.length or DOOR_WIDTH_M
        if not len(near := tree.query_nearest(middle, max_distance=width_m / 2)):
            raise InputError(f"{door.name} is a door, but no wall passes through it. Move it onto a wall.")
        walls[near[0]].setdefault("doors_m", []).append([middle.x, middle.y, width_m])
    return walls


def _obstacles(features: list[Feature]) -> list[dict[str, Any]]:
    return [
        feature.checked(
            Obstacle, outline_m=_corners(part.exterior), holes_m=[_corners(ring) for ring in part.interiors]
        )
        for feature in features
        for part in shapely.get_parts(mended([feature.geometry]))  # type: ignore[list-item]
        if part
    ]


def _lines(geometry: BaseGeometry) -> BaseGeometry:
    return geometry.boundary if isinstance(geometry, shapely.Polygon) else geometry


def _corners(line: BaseGeometry) -> list[list[float]]:
    return shapely.get_coordinates(line).tolist()
