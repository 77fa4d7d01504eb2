"""Refuses arrays and given routes that contradict the floor plan."""

import numpy as np
import shapely

from channelchart.scenario.antennas import spots
from channelchart.scenario.schema import Scenario
from channelchart.scenario.surfaces import Surfaces, segments
from channelchart.scenario.tracks import Points, Waypoints
from channelchart.support.errors import InputError

FARTHEST_ARRAY_M = 50e3
ON_A_WALL_M = 0.005


def check_against_plan(scenario: Scenario) -> None:
    """Raises InputError if an array is walled in, on a wall or far away, or if a user would pass through a wall."""
    if (surfaces := scenario.surfaces) is None:
        return
    _check_arrays(scenario, surfaces)
    if surfaces.ceiling and not 0 < scenario.users.height_m < surfaces.ceiling.height_m:
        raise InputError(
            f"users.height_m must lie between the floor and the ceiling at {surfaces.ceiling.height_m:g} m."
        )
    _check_tracks(scenario)


def _check_arrays(scenario: Scenario, surfaces: Surfaces) -> None:
    walls = shapely.STRtree(np.asarray(shapely.linestrings(surfaces.ends_m)))
    roofs = shapely.STRtree([roof.outline for roof in surfaces.roofs])
    for number, antennas_m in enumerate(scenario.antenna_positions_m):
        for x, y, z in (antennas_m[some].mean(axis=0) for some in spots(antennas_m)):
            spot = shapely.Point(x, y)
            if not len(walls.query_nearest(spot, max_distance=FARTHEST_ARRAY_M)):
                raise InputError(
                    f"arrays.{number} is over {FARTHEST_ARRAY_M / 1e3:g} km from the floor plan, which starts at "
                    f"{tuple(surfaces.ends_m.min(axis=(0, 1)).tolist())}. Give both in the same frame."
                )
            tops_m = [surfaces.roofs[roof].height_m for roof in roofs.query(spot, predicate="within")]
            if tops_m and z <= max(tops_m):
                raise InputError(
                    f"arrays.{number} is inside an obstacle. Move it, or raise it above {max(tops_m):g} m. "
                    'If the polygons of a GeoJSON file are rooms, set floor_plan.polygons = "walls".'
                )
            if (z <= surfaces.heights_m[walls.query(spot, predicate="dwithin", distance=ON_A_WALL_M)]).any():
                raise InputError(
                    f"arrays.{number} is on the line of a wall at ({x:.7g}, {y:.7g}), and would see both sides of it. "
                    "Move it about 0.1 m towards the side on which it is mounted."
                )


def _check_tracks(scenario: Scenario) -> None:
    given = {n: track for n, track in enumerate(scenario.tracks) if isinstance(track, Waypoints | Points)}
    if not given:
        return
    ground = scenario.open_ground
    shapely.prepare(ground)
    for number, track in given.items():
        if isinstance(track, Waypoints):
            parts = np.asarray(shapely.linestrings(segments([shapely.LineString(track.route)])[0]))
        else:  # Listed points may lie far apart, with the way between them unknown.
            parts = np.asarray(shapely.points(np.array(track.points_m)[:, :2]))
        if len(outside := parts[~shapely.covers(ground, parts)]):
            x, y = shapely.get_coordinates(outside[0].difference(ground) or outside[0])[0]
            raise InputError(
                f"tracks.{number} meets a wall or an obstacle, or leaves the area, at ({x:.7g}, {y:.7g}). "
                'Lead it through a door, or let kind = "goals" find the way.'
            )
