"""Where users can be: a polygon in the metres of the antenna positions, whose edges and holes are walls."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import shapely

from channelchart.support.errors import InputError
from channelchart.support.files import existing_file
from channelchart.support.limits import check_size

FloorPlan = shapely.Polygon | shapely.MultiPolygon

MAX_PLAN_BYTES = 20_000_000
_SIMPLIFY = "Simplify it, or cut it down to the site."
_WANTED = "Give a GeoJSON Polygon or MultiPolygon of the area where users can be."


def as_floor_plan(given: Any) -> FloorPlan:
    """The plan in a shapely geometry, or in GeoJSON: text, a dict or a file's path. Several polygons are joined."""
    if isinstance(given, FloorPlan) and given.is_valid and not given.has_z and given.area > 0:
        return given
    geometry = given if isinstance(given, shapely.Geometry) else from_geojson(_geojson(given))
    if not np.isfinite(shapely.get_coordinates(geometry)).all():
        raise InputError("The floor plan has a coordinate that is not a finite number.")
    # Twice, since a collection's parts may have parts.
    parts = shapely.get_parts(shapely.get_parts(shapely.force_2d(geometry)))
    if len(others := [part.geom_type for part in parts if part.geom_type not in ("Polygon", "Point")]):
        raise InputError(f"The floor plan holds a {others[0]}, which has no inside. {_WANTED} Its edges are the walls.")
    polygons = [part for part in parts if isinstance(part, shapely.Polygon)]
    plan = shapely.union_all(shapely.make_valid(polygons, method="structure", keep_collapsed=False))
    if not isinstance(plan, FloorPlan) or plan.area <= 0:
        raise InputError(f"The floor plan has no area. {_WANTED}")
    return plan


def _geojson(given: Any) -> str | bytes:
    if isinstance(given, Mapping):
        return json.dumps(given, default=np.ndarray.tolist)
    if isinstance(given, str) and given.lstrip().startswith("{"):
        check_size("The floor plan's size in bytes", len(given), MAX_PLAN_BYTES, _SIMPLIFY)
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"floor_plan must be GeoJSON, a file or a shapely polygon, not a {type(given).__name__}.")
    path = existing_file(given)
    check_size(f"The size of {path} in bytes", path.stat().st_size, MAX_PLAN_BYTES, _SIMPLIFY)
    return path.read_bytes()


def from_geojson(geojson: str | bytes) -> shapely.Geometry:
    """The geometry in GeoJSON text, which is never taken for a file's name."""
    try:
        # By way of `json`, which reads every encoding that editors save.
        return shapely.from_geojson(json.dumps(json.loads(geojson)))
    except (ValueError, RecursionError, shapely.errors.ShapelyError) as error:
        raise InputError(f"The floor plan is not valid GeoJSON ({error}). {_WANTED}") from None
