"""The image method: the direct, reflected and diffracted paths between one spot and any user.

Walls are upright and the floor and the ceiling level, so a path is a way over the ground, from a beam, together with a
course in height: straight to an image of the user, or bent over the tops of the walls.
Its field is wavelength / (4 pi length) times a factor for each surface that it meets.
"""

from dataclasses import dataclass

import numpy as np

from channelchart.channels.builtin.beams import BeamTree, Meetings
from channelchart.channels.builtin.knife_edge import over_the_top
from channelchart.channels.builtin.walls import Walls

# An image's height is sign * the user's + storeys * the ceiling's; then its bounces on the floor and on the ceiling.
HEIGHT_IMAGES = np.array([(1, 0, 0, 0), (-1, 0, 1, 0), (-1, 2, 0, 1), (1, 2, 1, 1), (1, -2, 1, 1)])
# About the most power that gets over a high wall, by way of the ceiling or the wall's top edge.
SHARE_OVER_THE_TOP = 0.1
# A path that grazes a wall's top is above it.
GRAZING_M = 1e-4


@dataclass(frozen=True, eq=False)
class Images:
    """The users as the spot sees them.

    Attributes:
        rows: (ways,), the point to which each way over the ground leads.
        ground_m, rises_m: (ways, 2) and (courses, ways). A path leaves the spot along [*ground, rise].
        stretches: (courses, ways), its length over that of this vector.
        amplitudes: (courses, ways), complex, without the phase of the length.
    """

    rows: np.ndarray
    ground_m: np.ndarray
    rises_m: np.ndarray
    stretches: np.ndarray
    amplitudes: np.ndarray

    def points_m(self, courses: np.ndarray, ways: np.ndarray) -> np.ndarray:
        """Where (paths, 3) these paths seem to come from."""
        return np.column_stack([self.ground_m[ways], self.rises_m[courses, ways]]) * self.stretches[courses, ways, None]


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
        self.headroom_m = self.ceiling_m or np.inf
        self.tops_m = surfaces.heights_m
        self.has_free_top = self.tops_m < self.headroom_m
        self.ends_m = surfaces.ends_m - origin_m[:2]
        self.extent_m = np.linalg.norm(np.ptp(self.ends_m.reshape(-1, 2), axis=0))
        crossings_m = np.repeat(walls.crossings_m[:, None] - origin_m[:2], 2, axis=1)
        self.tree = BeamTree(np.concatenate([self.ends_m, crossings_m]), self._shares)

    def images(self, offsets_m: np.ndarray) -> Images:
        """The images of points (points, 3) given from the origin. The first ways are the straight ones, in order."""
        rows, ground_m, ways, met = self._ways(offsets_m)
        spans_m = np.hypot(*ground_m.T)
        signs, storeys = self.height_images.T[:2, :, None]
        rises_m = signs * (offsets_m[rows, 2] + self.origin_m[2]) + storeys * self.ceiling_m - self.origin_m[2]
        lengths_m = np.maximum(np.sqrt(spans_m**2 + rises_m**2), self.wavelength_m).astype(np.float32)
        across_m = ground_m[ways, 0] * met.normals[:, 0] + ground_m[ways, 1] * met.normals[:, 1]
        fractions = met.distances_m / across_m
        heights_m = fractions.astype(np.float32) * rises_m.astype(np.float32).take(ways, axis=1)
        factors = self._by_walls(met, heights_m, abs(across_m).astype(np.float32) / lengths_m.take(ways, axis=1))
        fields = self._by_slabs(offsets_m, rows, abs(rises_m) / lengths_m) * _products(factors, ways, len(rows))
        fields, stretches = fields / lengths_m, np.ones(fields.shape)
        if self.has_free_top.any():
            in_the_way = self.has_free_top[met.walls] & ~met.reflects
            tops_m = np.where(in_the_way, self.tops_m[met.walls] - self.origin_m[2], -np.inf)
            bend = over_the_top(ways, fractions, tops_m, spans_m, rises_m[0], self.wavelength_m)
            bent_m = np.maximum(bend.lengths_m, self.wavelength_m)
            bent = _products(
                self._by_walls(met, bend.heights_m + GRAZING_M, abs(across_m) / bent_m[ways]), ways, len(rows)
            )
            # An edge casts only as much of a shadow as its wall holds back.
            bent *= 1 - abs(_products(np.where(in_the_way, factors[0], 1), ways, len(rows)))
            bent *= bend.factors / bent_m * (self.origin_m[2] + bend.apexes_m < self.headroom_m)
            stretch = bent_m / np.maximum(np.hypot(spans_m, bend.rises_m), self.wavelength_m)
            rises_m, stretches, fields = map(np.vstack, ([rises_m, bend.rises_m], [stretches, stretch], [fields, bent]))
        return Images(rows, ground_m, rises_m, stretches, fields * np.float32(self.wavelength_m / (4 * np.pi)))

    def _ways(self, offsets_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, Meetings]:
        """`rows` and `ground_m` as in `Images`; and all meetings with walls, after the way that each belongs to."""
        rows, beams = self.tree.lighting(offsets_m[:, :2])
        ground_m = np.concatenate([offsets_m[:, :2], self.tree.unfolded(offsets_m[rows, :2], beams)])
        straight_ways, straight = self.walls.on_the_way(self.origin_m, offsets_m)
        ways, reflected = self.tree.meetings(beams)
        met = Meetings(*map(np.concatenate, zip(vars(straight).values(), vars(reflected).values(), strict=True)))
        return np.r_[np.arange(len(offsets_m)), rows], ground_m, np.r_[straight_ways, len(offsets_m) + ways], met

    def _by_walls(self, met: Meetings, rises_m: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """The factors (..., meetings) of paths at these unfolded heights over the origin. Above a wall, all goes on."""
        heights_m = abs(np.float32(self.origin_m[2]) + rises_m)
        if self.ceiling_m:
            heights_m = abs(np.minimum(heights_m, 2 * self.ceiling_m - heights_m))
        factors = self.walls.upright.at(met.walls, met.reflects, cosines)
        return np.where(heights_m <= self.tops_m[met.walls], factors, ~met.reflects)

    def _by_slabs(self, offsets_m: np.ndarray, rows: np.ndarray, sines: np.ndarray) -> np.ndarray:
        """The factors (courses, ways) of the level surfaces, for paths at these sines of elevation."""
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
        tops_m, array_m = self.tops_m[walls], self.origin_m[2]
        falls_m = (array_m - self.user_height_m) * ranges_m / (ranges_m + self.extent_m)
        is_low = tops_m < np.maximum(array_m - falls_m, self.user_height_m)
        shares[0] = np.maximum(shares[0], np.where(is_low, 1, SHARE_OVER_THE_TOP * self.has_free_top[walls]))
        sides = self.ends_m[walls] @ [1, 1j] - (images_m @ [1, 1j])[:, None]
        is_inside = (self.walls.surfaces.obstacle[walls] >= 0) & ((sides[:, 0].conj() * sides[:, 1]).imag > 0)
        shares[1, is_inside] = 0
        return shares


def _products(factors: np.ndarray, ways: np.ndarray, count: int) -> np.ndarray:
    """The products (..., count) of the factors (..., meetings) that belong to each way; `ways` is sorted."""
    products = np.ones((*factors.shape[:-1], count), np.complex64)
    starts = np.flatnonzero(np.diff(ways, prepend=-1))
    products[..., ways[starts]] = np.multiply.reduceat(factors, starts, axis=-1)
    return products
