"""The image method: the direct path and the mirror reflections between one spot and any user.

Walls are upright and the floor and the ceiling level, so a path is a way over the ground, from a beam, together with an
image of the user's height. Its field is wavelength / (4 pi length) times a factor for each surface that it meets.
"""

from dataclasses import dataclass

import numpy as np

from channelchart.channels.builtin.beams import BeamTree, Meetings
from channelchart.channels.builtin.walls import Walls

# An image's height is sign * the user's + storeys * the ceiling's; then its bounces on the floor and on the ceiling.
HEIGHT_IMAGES = np.array([(1, 0, 0, 0), (-1, 0, 1, 0), (-1, 2, 0, 1), (1, 2, 1, 1), (1, -2, 1, 1)])
# About how much power is left to a path that needs the ceiling to get over a wall.
SHARE_BY_THE_CEILING = 0.1


@dataclass(frozen=True, eq=False)
class Images:
    """The users as the spot sees them.

    Attributes:
        rows: (ways,), the point to which each way over the ground leads.
        ground_m, heights_m: (ways, 2) and (height images, ways), from the spot.
        amplitudes: (height images, ways), complex, without the phase of the length.
    """

    rows: np.ndarray
    ground_m: np.ndarray
    heights_m: np.ndarray
    amplitudes: np.ndarray


class ImageMethod:
    """The paths from `origin_m` (3,). Beams are chosen for users at `user_height_m`, and serve any height."""

    def __init__(self, walls: Walls, origin_m: np.ndarray, user_height_m: float, wavelength_m: float) -> None:
        self.walls, self.origin_m, self.user_height_m, self.wavelength_m = walls, origin_m, user_height_m, wavelength_m
        surfaces = walls.surfaces
        is_under_ceiling = surfaces.ceiling is not None and origin_m[2] <= surfaces.ceiling.height_m
        self.ceiling_m = surfaces.ceiling.height_m if surfaces.ceiling and is_under_ceiling else 0.0
        self.height_images = HEIGHT_IMAGES[
            (HEIGHT_IMAGES[:, 2:] <= [bool(surfaces.floor), is_under_ceiling]).all(axis=1)
        ]
        self.ends_m = surfaces.ends_m - origin_m[:2]
        self.extent_m = np.linalg.norm(np.ptp(self.ends_m.reshape(-1, 2), axis=0))
        crossings_m = np.repeat(walls.crossings_m[:, None] - origin_m[:2], 2, axis=1)
        self.tree = BeamTree(np.concatenate([self.ends_m, crossings_m]), self._shares)

    def images(self, offsets_m: np.ndarray) -> Images:
        """The images of points (points, 3) given from the origin. The first ways are the straight ones, in order."""
        straight = np.arange(len(offsets_m))
        rows, beams = self.tree.lighting(offsets_m[:, :2])
        ground_m = np.concatenate([offsets_m[:, :2], self.tree.unfolded(offsets_m[rows, :2], beams)])
        rows = np.r_[straight, rows]
        signs, storeys = self.height_images.T[:2, :, None]
        heights_m = signs * (offsets_m[rows, 2] + self.origin_m[2]) + storeys * self.ceiling_m - self.origin_m[2]
        rises_m = heights_m.astype(np.float32)
        lengths_m = np.maximum(np.sqrt((ground_m**2).sum(axis=1, dtype=np.float32) + rises_m**2), self.wavelength_m)
        amplitudes = self._by_slabs(offsets_m, rows, abs(rises_m) / lengths_m)
        amplitudes *= np.float32(self.wavelength_m / (4 * np.pi)) / lengths_m
        reflected, meetings = self.tree.meetings(beams)
        for ways, met in (self.walls.on_the_way(self.origin_m, offsets_m), (reflected + len(straight), meetings)):
            if len(starts := np.flatnonzero(np.diff(ways, prepend=-1))):
                factors = self._by_walls(met, ground_m[ways], rises_m.take(ways, 1), lengths_m.take(ways, 1))
                amplitudes[:, ways[starts]] *= np.multiply.reduceat(factors, starts, axis=1)
        return Images(rows, ground_m, heights_m, amplitudes)

    def _by_walls(self, met: Meetings, ground_m: np.ndarray, rises_m: np.ndarray, lengths_m: np.ndarray) -> np.ndarray:
        """The factors (height images, meetings). A path above a wall goes on whole, and none comes back."""
        across_m = ground_m[:, 0] * met.normals[:, 0] + ground_m[:, 1] * met.normals[:, 1]
        heights_m = abs(np.float32(self.origin_m[2]) + (met.distances_m / across_m).astype(np.float32) * rises_m)
        if self.ceiling_m:
            heights_m = abs(np.minimum(heights_m, 2 * self.ceiling_m - heights_m))
        factors = self.walls.upright.at(met.walls, met.reflects, abs(across_m).astype(np.float32) / lengths_m)
        return np.where(heights_m <= self.walls.surfaces.heights_m[met.walls], factors, ~met.reflects)

    def _by_slabs(self, offsets_m: np.ndarray, rows: np.ndarray, sines: np.ndarray) -> np.ndarray:
        """The factors (height images, ways) of the level surfaces, for paths at these sines of elevation."""
        level, surfaces = self.walls.level, self.walls.surfaces
        factors, ceiling = np.ones(sines.shape, np.complex64), int(surfaces.floor is not None)
        users_m = offsets_m[rows, 2] + self.origin_m[2]
        for image, (_, _, on_floor, on_ceiling) in enumerate(self.height_images):
            if on_floor:
                factors[image] *= level.at(0, True, sines[image]) * (np.minimum(users_m, self.origin_m[2]) >= 0)
            if on_ceiling:
                factors[image] *= level.at(ceiling, True, sines[image]) * (users_m <= self.ceiling_m)
        points, slabs = self.walls.slabs_on_the_way(self.origin_m, offsets_m)
        through, is_roof = (
            level.at(slabs, False, sines[0, points]),
            slabs >= len(self.walls.slabs) - len(surfaces.roofs),
        )
        # A roof shades the straight way only, but no way gets round a floor or a ceiling.
        np.multiply.at(factors.T, points[is_roof], through[is_roof, None])
        shade = np.ones(len(offsets_m), np.complex64)
        np.multiply.at(shade, points[~is_roof], through[~is_roof])
        return factors * shade[rows]

    def _shares(self, walls: np.ndarray, cosines: np.ndarray, ranges_m: np.ndarray, images_m: np.ndarray) -> np.ndarray:
        """The most power (2, strips) that may go on past these walls, and come back from them."""
        shares = abs(self.walls.upright.at(walls, np.array([[False], [True]]), cosines)) ** 2
        tops_m, array_m = self.walls.surfaces.heights_m[walls], self.origin_m[2]
        falls_m = (array_m - self.user_height_m) * ranges_m / (ranges_m + self.extent_m)
        is_low = tops_m < np.maximum(array_m - falls_m, self.user_height_m)
        shares[0] = np.maximum(shares[0], np.where(is_low, 1, SHARE_BY_THE_CEILING * (tops_m < self.ceiling_m)))
        sides = self.ends_m[walls] @ [1, 1j] - (images_m @ [1, 1j])[:, None]
        is_inside = (self.walls.surfaces.obstacle[walls] >= 0) & ((sides[:, 0].conj() * sides[:, 1]).imag > 0)
        shares[1, is_inside] = 0
        return shares
