"""Ray-traces nine sites where walls block most paths, to develop and check positioning on.

    python benchmarks/walls_sites.py FOLDER [office1 warehouse2 city3 ...]

It uses Sionna RT directly and none of channelchart, so that no method can come to lean on the
habits of the package's own simulator. Each site has eight users of 600 samples and no noise.
The CSI is ``(iq[..., 0] + 1j * iq[..., 1]) * scale[..., None, None]``.
"""

import argparse
import itertools
import tempfile
import time
import zlib
from pathlib import Path

import mitsuba as mi
import numpy as np
import shapely
from scipy.ndimage import distance_transform_edt, gaussian_filter, gaussian_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from sionna import rt
from walls_layouts import SITES, Building, City, Site

USERS, SAMPLES, BATCH = 8, 600, 100
SPEED_OF_LIGHT = 299_792_458.0


def building_scene(building: Building, folder: Path) -> rt.Scene:
    """Each wall is one upright sheet, with its thickness in its material."""
    x0, y0, x1, y1 = building.outline.bounds
    top, corners = building.height, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
    surfaces = [
        ("concrete", 0.2, [[(x, y, 0) for x, y in corners]]),
        (building.ceiling, 0.2, [[(x, y, top) for x, y in corners]]),
    ]
    for material, thickness, height, lines in building.walls:
        quads = []
        for line in shapely.get_parts(lines):
            ends = shapely.get_coordinates(line)
            quads += [[(*a, 0), (*b, 0), (*b, height), (*a, height)] for a, b in itertools.pairwise(ends)]
        surfaces.append((material, thickness, quads))
    xml = ""
    for index, (material, thickness, quads) in enumerate(surfaces):
        mesh = folder / f"{index}.obj"
        mesh.write_text(
            "".join(f"v {x} {y} {z}\n" for quad in quads for x, y, z in quad)
            + "".join(f"f {k} {k + 1} {k + 2} {k + 3}\n" for k in range(1, 4 * len(quads), 4))
        )
        xml += f"""
        <bsdf type="itu-radio-material" id="material{index}">
            <string name="type" value="{material}"/><float name="thickness" value="{thickness}"/>
        </bsdf>
        <shape type="obj" id="shape{index}">
            <string name="filename" value="{mesh}"/><boolean name="face_normals" value="true"/>
            <ref id="material{index}" name="bsdf"/>
        </shape>"""
    return rt.load_scene_from_string(f'<scene version="2.1.0">{xml}</scene>')


def heights(scene: rt.Scene, points: np.ndarray) -> np.ndarray:
    """The height of the highest surface over each of the points (n, 2)."""
    above = np.c_[points, np.full(len(points), 500.0)]
    hit = scene.mi_scene.ray_intersect(mi.Ray3f(mi.Point3f(above.T), mi.Vector3f(0, 0, -1)))
    return 500 - hit.t.numpy()


def streets(scene: rt.Scene, city: City) -> shapely.Polygon:
    """The largest connected piece of open ground in the city's square, to one metre."""
    steps = np.arange(-150, 150)
    cells = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2) + city.centre
    x, y = cells[abs(heights(scene, cells)) < 0.5].T
    ground = shapely.coverage_union_all(shapely.box(x - 0.5, y - 0.5, x + 0.5, y + 0.5))
    return max(shapely.get_parts(ground.buffer(0)), key=lambda part: part.area).simplify(0.75)


def walks(plan: shapely.Geometry, site: Site, rng: np.random.Generator) -> np.ndarray:
    """Positions (USERS * SAMPLES, 2) of users who go from one random goal to the next."""
    cell = site.radio.cell
    x0, y0, x1, y1 = plan.bounds
    grid = np.stack(np.mgrid[x0 - cell : x1 + cell : cell, y0 - cell : y1 + cell : cell], -1)
    clearance = distance_transform_edt(shapely.contains_xy(plan, grid[..., 0], grid[..., 1]))
    free = clearance > 2
    points, node = grid[free], np.full(free.shape, -1)
    node[free] = np.arange(len(points))
    pairs = np.concatenate(
        [
            np.c_[node[free], np.roll(node, step, (0, 1))[free]]
            for step in [(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (2, -1), (1, -2)]
        ]
    )
    first, second = pairs[pairs[:, 1] >= 0].T.astype(np.int32)
    lengths = np.linalg.norm(points[first] - points[second], axis=1)
    goals = np.flatnonzero(clearance[free] > 4)

    def wobble(shape: tuple[int, ...], width: float) -> np.ndarray:
        noise = gaussian_filter(rng.normal(size=shape), width, mode="wrap")
        return noise / noise.std()

    def walk() -> np.ndarray:
        speeds = site.radio.speed * np.clip(1 + 0.26 * wobble((SAMPLES,), 8), 0.3, 1.6)
        travelled = np.cumsum(speeds) * site.radio.interval
        route = [rng.choice(goals)]
        while len(route) < 1.5 * travelled[-1] / cell:
            # Each leg keeps off the walls and has its own whims, so that no two coincide.
            cost = (1 + (4 / clearance[free]) ** 2) * np.exp(0.5 * wobble(free.shape, 8)[free])
            graph = coo_array((lengths * cost[first], (first, second)), (len(points),) * 2)
            _, towards = dijkstra(graph, False, rng.choice(goals), return_predecessors=True)
            while towards[route[-1]] >= 0:
                route.append(towards[route[-1]])
        curve = gaussian_filter1d(points[route], 2.0, axis=0, mode="nearest")
        along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))]
        return np.stack([np.interp(travelled, along, axis) for axis in curve.T], 1)

    return np.concatenate([walk() for _ in range(USERS)])


def place_arrays(scene: rt.Scene, site: Site) -> np.ndarray:
    """Puts a transmitter at each array. Returns the antennas' positions (arrays, antennas, 3)."""
    scene.frequency = site.radio.carrier
    rows, columns = site.radio.panel
    scene.tx_array = rt.PlanarArray(num_rows=rows, num_cols=columns, pattern="tr38901", polarization="V")
    scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    antennas = []
    for index, (*position, azimuth) in enumerate(site.arrays):
        orientation = mi.Point3f(float(np.radians(azimuth)), 0, 0)
        scene.add(rt.Transmitter(f"array{index}", position=position, orientation=orientation))
        antennas.append(scene.tx_array.rotate(scene.wavelength, orientation).numpy().T)
    return np.array(antennas, float) + np.array(site.arrays)[:, None, :3]


def trace(
    scene: rt.Scene, site: Site, positions: np.ndarray, offsets: np.ndarray, rays: int
) -> tuple[np.ndarray, np.ndarray]:
    """The CSI (samples, arrays, antennas, subcarriers) and line of sight (samples, arrays)."""
    radio = site.radio
    receivers = [rt.Receiver(f"user{index}", position=[0, 0, 0]) for index in range(BATCH)]
    scene.add(receivers)
    solver, csi, line_of_sight = rt.PathSolver(), [], []
    for batch in positions.reshape(-1, BATCH, 3):
        for receiver, position in zip(receivers, batch.tolist(), strict=True):
            receiver.position = position
        paths = solver(
            scene,
            max_depth=4,
            samples_per_src=rays,
            max_num_paths_per_src=BATCH * 20_000,
            refraction=radio.refraction,
            diffraction=radio.diffraction,
        )
        response = paths.cfr(mi.Float(offsets), normalize_delays=False, out_type="numpy")
        csi.append(response[:, 0, :, :, 0])
        direct = paths.valid.numpy() & ~paths.interactions.numpy().any(axis=0)
        line_of_sight.append(direct.any(axis=-1))
    return np.concatenate(csi), np.concatenate(line_of_sight)


def make(name: str, folder: Path, effort: float) -> None:
    site, start = SITES[name], time.perf_counter()
    radio = site.radio
    if isinstance(site.place, City):
        scene = rt.load_scene(getattr(rt.scene, site.place.scene))
        plan = streets(scene, site.place)
    else:
        with tempfile.TemporaryDirectory() as meshes:
            scene = building_scene(site.place, Path(meshes))
        plan = site.place.floor_plan
    ground = walks(plan, site, np.random.default_rng(zlib.crc32(name.encode())))
    positions = np.c_[ground, np.full(len(ground), radio.user_height)]
    antennas = place_arrays(scene, site)
    offsets = (np.arange(radio.subcarriers) - (radio.subcarriers - 1) / 2) * radio.spacing
    csi, line_of_sight = trace(scene, site, positions, offsets, round(radio.rays * effort))

    parts = np.stack([csi.real, csi.imag], -1)
    scale = abs(parts).max(axis=(2, 3, 4)) / 127
    track, step = np.divmod(np.arange(len(csi)), SAMPLES)
    np.savez_compressed(
        folder / f"{name}.npz",
        floor_plan=shapely.to_geojson(plan),
        iq=np.round(parts / np.where(scale > 0, scale, 1)[..., None, None, None]).astype(np.int8),
        scale=scale.astype(np.float32),
        positions=positions,
        timestamps=1000.0 * track + radio.interval * step,
        track=track,
        antenna_positions=antennas,
        frequencies=radio.carrier + offsets,
        line_of_sight=line_of_sight,
    )
    print(
        f"{name}: {line_of_sight.mean():.0%} of links in sight, {np.mean(scale == 0):.0%} with no "
        f"path, {time.perf_counter() - start:.0f} s on {mi.variant()}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Ray-traces sites where walls block most paths.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("sites", nargs="*", default=list(SITES))
    parser.add_argument("--effort", type=float, default=1, help="scales the number of rays")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for site_name in arguments.sites:
        make(site_name, arguments.folder, arguments.effort)
