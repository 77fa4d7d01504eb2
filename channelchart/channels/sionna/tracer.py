"""Every call to Sionna RT. Only the process of `process.py` imports this module."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import drjit as dr
import mitsuba as mi
import numpy as np
from sionna import rt
from sionna.rt.path_solvers.sb_candidate_generator import SBCandidateGenerator
from sionna.rt.path_solvers.sb_deterministic import SBDeterministicCandidateGenerator

from channelchart.channels.sionna.meshes import Mesh
from channelchart.channels.sionna.rays import Rays
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS, direction
from channelchart.scenario.ray_tracing import RayTracing, is_scene_file
from channelchart.support.errors import InputError, unknown_name
from channelchart.support.files import existing_file

BUNDLED = {path.stem: path for path in sorted(Path(rt.__file__).parent.glob("scenes/*/*.xml"))}
# Sionna drops a path whose hash collides with another's. Its own table, a tenth of this, loses 2% of them in an office.
SBCandidateGenerator.MIN_SPEC_COUNT_SIZE = 10_000_019
# The ground is sought from just above z = 0, so that a floor at 0 is found and not the underside of its slab.
ABOVE_ZERO_M = 0.01
HERE_M = np.zeros((1, 2))
BESIDE_M = 0.02 * np.array([[3, 1], [-1, 3], [-3, -1], [1, -3]])


class _AllCandidates(SBDeterministicCandidateGenerator):
    """Sionna silently drops the candidates for which it has no room. This traces again with more."""

    def __init__(self, room: int) -> None:
        super().__init__()
        self.room = room

    def __call__(self, **arguments: Any) -> Any:
        while True:
            candidates = super().__call__(**arguments | {"max_num_paths_per_src": self.room})
            if candidates.paths_counter[0] < self.room:
                return candidates
            del candidates
            self.room *= 2


class Tracer:
    """One scene, traced from one point to many."""

    def __init__(self) -> None:
        self.scene = rt.Scene()
        self.solver = rt.PathSolver(deterministic=True)

    def allot(self, threads: int, room: int) -> None:
        dr.set_thread_count(threads)
        self.solver._candidate_generator = _AllCandidates(room)

    def build(self, meshes: list[Mesh]) -> None:
        self.scene = rt.Scene()
        self.scene.edit(add=[_scene_object(mesh, f"mesh{number}") for number, mesh in enumerate(meshes)])

    def load(self, name: str) -> np.ndarray:
        """Opens a bundled scene or a file, and returns its lowest and highest corner (2, 3)."""
        is_file = is_scene_file(name)
        if not is_file and name.lower() not in BUNDLED:
            error = unknown_name("scene", name, BUNDLED)
            raise InputError(f"{error} A scene of your own is a Mitsuba file whose name ends in .xml.")
        path = existing_file(name) if is_file else BUNDLED[name.lower()]
        try:
            self.scene = rt.load_scene(str(path))
        except (ParseError, RuntimeError, TypeError, ValueError) as error:
            # A material's fault comes wrapped in a whole traceback.
            cause = str(error).strip().splitlines()[-1]
            raise InputError(f"Sionna RT cannot load {path}: {cause}") from None
        if not self.scene.objects:
            raise InputError(f"{path} holds no shapes. Export the scene in Mitsuba's format, with its meshes.")
        box = self.scene.mi_scene.bbox()
        return np.array([box.min, box.max], float)

    def tune(self, carrier_hz: float) -> None:
        try:
            self.scene.frequency = carrier_hz
        except ValueError as error:
            raise InputError(
                f"{error}, {carrier_hz / 1e9:g} GHz. Change radio.carrier_hz or the material: ITU-R P.2040 covers "
                "most from 1 to 40 GHz, the kinds of ground up to 10 GHz, and floorboard from 50 GHz."
            ) from None
        self.scene.tx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
        self.scene.rx_array = self.scene.tx_array

    def ground_m(self, points_m: np.ndarray, steps_m: np.ndarray = HERE_M) -> np.ndarray:
        """The height (n,) of the first surface below z = 0 at points (n, 2); failing that above; failing that 0.

        It is the lowest of those found at these steps (k, 2) from each point.
        """
        origins = mi.Point3f(*(points_m[:, None] + steps_m).reshape(-1, 2).T, ABOVE_ZERO_M)
        below_m, above_m = (
            self.scene.mi_scene.ray_intersect(mi.Ray3f(origins, mi.Vector3f(0, 0, sign))).t.numpy() for sign in (-1, 1)
        )
        heights_m = ABOVE_ZERO_M + np.where(np.isfinite(below_m), -below_m, above_m).astype(float)
        lowest_m = heights_m.reshape(len(points_m), -1).min(axis=1)
        return np.nan_to_num(lowest_m, posinf=0).round(3)  # Level ground must give equal heights.

    def triangles_m(self) -> np.ndarray:
        """All the scene's triangles (n, 3, 3), with heights that count from the ground."""
        triangles = []
        for mesh in self.scene.mi_scene.shapes():
            vertices_m = mesh.vertex_positions_buffer().numpy().reshape(-1, 3).astype(float)
            # Beside each vertex, since a ray along a wall may or may not hit it.
            vertices_m[:, 2] -= self.ground_m(vertices_m[:, :2], BESIDE_M)
            triangles.append(vertices_m[mesh.faces_buffer().numpy().reshape(-1, 3)])
        return np.concatenate(triangles)

    def line_of_sight(self, centre_m: np.ndarray, users_m: np.ndarray) -> np.ndarray:
        """Whether (n,) nothing cuts the straight path from a point (3,) to the users (n, 3)."""
        starts = mi.Point3f(np.broadcast_to(centre_m, users_m.shape).T)
        return ~self.scene.mi_scene.ray_test(rt.utils.spawn_ray_to(starts, mi.Point3f(users_m.T))).numpy()

    def trace(self, centre_m: np.ndarray, users_m: np.ndarray, settings: RayTracing, seed: int) -> Rays:
        """The paths from a point (3,) to the users (n, 3)."""
        for name in [*self.scene.transmitters, *self.scene.receivers]:
            self.scene.remove(name)
        self.scene.add(rt.Transmitter("array", centre_m.tolist()))
        self.scene.add([rt.Receiver(f"user{number}", user) for number, user in enumerate(users_m.tolist())])
        paths = self.solver(
            self.scene,
            max_depth=settings.depth,
            samples_per_src=settings.rays,
            refraction=settings.transmission,
            diffraction=settings.diffraction,
            seed=seed,
        )
        is_valid, real, imaginary, delays_s, zeniths, azimuths = (
            values.numpy().reshape(len(users_m), -1)
            for values in (paths.valid, *paths.a, paths.tau, paths.theta_t, paths.phi_t)
        )
        return Rays(
            amplitudes=np.where(is_valid, real + 1j * imaginary, 0),
            lengths_m=np.where(is_valid, delays_s.astype(float) * SPEED_OF_LIGHT_MPS, 0),
            directions=direction(azimuths, np.pi / 2 - zeniths),
        )


def _scene_object(mesh: Mesh, name: str) -> rt.SceneObject:
    shape = mi.Mesh(name, len(mesh.vertices_m), len(mesh.faces))
    parameters = mi.traverse(shape)
    parameters["vertex_positions"] = mesh.vertices_m.ravel()
    parameters["faces"] = mesh.faces.ravel()
    parameters.update()
    material = rt.ITURadioMaterial(f"{name}-material", mesh.material, mesh.thickness_m)
    return rt.SceneObject(shape, name, radio_material=material)
