"""A floor plan as triangles, which is all that a ray tracer knows."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import shapely

from channelchart.scenario.surfaces import Slab, Surfaces


@dataclass(frozen=True, eq=False)
class Mesh:
    """Sheets of one material and thickness: `vertices_m` (n, 3), and `faces` (m, 3) that index them."""

    material: str
    thickness_m: float
    vertices_m: np.ndarray
    faces: np.ndarray


def meshes(surfaces: Surfaces, origin_m: np.ndarray) -> list[Mesh]:
    """The walls, roofs, floor and ceiling, with `origin_m` (3,) moved to zero.

    Sionna diffracts only at an edge that two faces of one mesh share and pass in opposite directions. So equal
    vertices are joined, and all faces of an obstacle look outwards.
    """
    groups = defaultdict(list)
    for triangles, material, thickness_m in zip(
        _walls(surfaces), surfaces.materials, surfaces.thicknesses_m, strict=True
    ):
        groups[str(material), float(thickness_m)].append(triangles)
    for slab in (*surfaces.roofs, surfaces.floor, surfaces.ceiling):
        if slab is not None:
            groups[slab.material, slab.thickness_m].append(_level(slab))
    result = []
    for (material, thickness_m), parts in groups.items():
        vertices_m, corners = np.unique(np.concatenate(parts).reshape(-1, 3), axis=0, return_inverse=True)
        result.append(Mesh(material, thickness_m, vertices_m - origin_m, corners.reshape(-1, 3)))
    return result


def _walls(surfaces: Surfaces) -> np.ndarray:
    """Two triangles for each wall, (walls, 2, 3, 3), which look to its right."""
    heights_m = surfaces.heights_m[:, None] * [0, 0, 1, 1]
    corners_m = np.dstack([surfaces.ends_m[:, [0, 1, 1, 0]], heights_m])
    return corners_m[:, [[0, 1, 2], [0, 2, 3]]]


def _level(slab: Slab) -> np.ndarray:
    """Triangles (n, 3, 3) that look upwards."""
    triangles = shapely.orient_polygons(shapely.get_parts(shapely.constrained_delaunay_triangles(slab.outline)))
    corners_m = shapely.get_coordinates(shapely.force_3d(triangles, slab.height_m), include_z=True)
    return corners_m.reshape(-1, 4, 3)[:, :3]
