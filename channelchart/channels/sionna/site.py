"""Gives the tracer its scene, which is the scenario's floor plan or a scene file, and learns where users can stand."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely

from channelchart.channels.sionna.ground import plan_from_triangles
from channelchart.channels.sionna.meshes import meshes
from channelchart.channels.sionna.process import TracerProcess
from channelchart.scenario import Scenario
from channelchart.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Site:
    """
    Attributes:
        scenario: the one that places the users; where a scene came without a floor plan, it has gained one.
        origin_m: (3,), the point of the scenario that is the tracer's zero.
        ground_m: gives the ground's height (n,) at points (n, 2).
    """

    scenario: Scenario
    origin_m: np.ndarray
    ground_m: Callable[[np.ndarray], np.ndarray | float]

    def on_ground(self, positions_m: np.ndarray) -> np.ndarray:
        """Positions (n, 3) whose heights counted from the ground, in the scene's coordinates."""
        return np.column_stack([positions_m[:, :2], positions_m[:, 2] + self.ground_m(positions_m[:, :2])])


def open_site(scenario: Scenario, tracer: TracerProcess) -> Site:
    site = _from_scene(scenario, tracer) if scenario.channel.sionna.scene else _from_plan(scenario, tracer)
    tracer.call("tune", scenario.radio.carrier_hz)
    return site


def _from_plan(scenario: Scenario, tracer: TracerProcess) -> Site:
    surfaces = scenario.surfaces
    assert surfaces is not None
    # Sionna works in single precision, which map coordinates would overwhelm.
    origin_m = np.array([*scenario.area.bounds.mean(axis=0), 0])
    tracer.call("build", meshes(surfaces, origin_m))
    return Site(scenario, origin_m, lambda points_m: 0.0)


def _from_scene(scenario: Scenario, tracer: TracerProcess) -> Site:
    settings, area = scenario.channel.sionna, scenario.area.polygon
    (x0, y0, _), (x1, y1, _) = tracer.call("load", settings.scene)
    if not area.intersects(shapely.box(x0, y0, x1, y1)):
        raise InputError(
            f"The area misses the scene, which spans x = {x0:.7g} to {x1:.7g} m and y = {y0:.7g} to {y1:.7g} m. "
            "Give [area] and the arrays in the scene's coordinates."
        )
    if scenario.floor_plan is None:
        plan = plan_from_triangles(tracer.call("triangles_m"), scenario.users.height_m, area, settings.clearance_m)
        scenario = scenario.model_copy(update={"floor_plan": plan})
    return Site(scenario, np.zeros(3), lambda points_m: tracer.call("ground_m", points_m))
