"""Beam tracing over the ground: the mirror images of an array, and the part of the plan that each one lights.

A beam is the wedge from an image through a window on a wall. A point is image + a u + b v, where u and v lead to the
window's ends, so it is in the beam if a >= 0, b >= 0 and a + b > 1. Its `bearing` b / (a + b) runs from 0 to 1 across
the beam, and its `nearness` 1 / (a + b) is linear in the bearing along any straight wall. The walls that a beam meets
first cut it into strips, and each strip has two children: one through its wall, and one mirrored in it.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from channelchart.support.blocks import row_blocks

MAX_REFLECTIONS = 4
MAX_GENERATIONS = 16
MAX_BEAMS_IN_A_GENERATION = 400
# A beam's share of the array's power, below which it is given up.
LEAST_SHARE = 1e-7
FIRST_WINDOW_M = 1e-3
# Keeps a window's own wall out of its beam.
MARGIN = 1e-7


@dataclass(frozen=True, eq=False)
class Meetings:
    """Where paths meet walls, in the frame in which a path is one straight line from the array.

    Attributes:
        walls, reflects: (...), which wall, and whether the path is mirrored in it or goes on.
        normals, distances_m: (..., 2) and (...). The wall's image is the line x . normal = distance.
    """

    walls: np.ndarray
    reflects: np.ndarray
    normals: np.ndarray
    distances_m: np.ndarray


@dataclass(frozen=True, eq=False)
class Beams:
    """Beams along the first axis.

    Attributes:
        images_m: (2,), the array's image.
        windows_m: (2, 2), the rows u and v.
        unfoldings: (2, 2), which turns a row vector from the image into the direction that left the array.
        powers: an estimate of the share that the walls so far have left.
        depths: how many walls those are. `walls` to `distances_m` list them, padded, as in `Meetings`.
    """

    images_m: np.ndarray
    windows_m: np.ndarray
    unfoldings: np.ndarray
    powers: np.ndarray
    depths: np.ndarray
    walls: np.ndarray
    reflects: np.ndarray
    normals: np.ndarray
    distances_m: np.ndarray

    @classmethod
    def round_the_origin(cls) -> Self:
        # The seams between the four are askew, so that no plan has a wall or a row of users along one.
        bearings = 0.3 + np.pi / 2 * (np.arange(4)[:, None] + [0, 1])
        windows_m = FIRST_WINDOW_M * np.stack([np.cos(bearings), np.sin(bearings)], axis=-1)
        shape = 4, MAX_GENERATIONS
        history = np.zeros(shape, int), np.zeros(shape, bool), np.zeros((*shape, 2)), np.zeros(shape)
        return cls(np.zeros((4, 2)), windows_m, np.tile(np.eye(2), (4, 1, 1)), np.ones(4), np.zeros(4, int), *history)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.powers)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        return type(self)(*(values[index] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Strips:
    """The parts of beams that end on one wall, by beam and bearing. `bearings` and `nearness` are (strips, 2)."""

    beams: np.ndarray
    walls: np.ndarray
    bearings: np.ndarray
    nearness: np.ndarray


# (walls, cosines of incidence, ranges from the image, images) -> the shares of power (2, strips) that go on and back.
Shares = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class BeamTree:
    """The strongest beams that walls have reflected, from an array at the origin.

    `ends_m` (walls, 2, 2) must also list each point at which two walls cross, as a wall of no length.
    """

    def __init__(self, ends_m: np.ndarray, shares: Shares) -> None:
        generations, strips, count = [Beams.round_the_origin()], [], 0
        while len(beams := generations[-1]):
            ends = _strips(beams, ends_m)
            strips.append((ends.beams + count, ends.bearings, ends.nearness))
            count += len(beams)
            is_last = len(generations) > MAX_GENERATIONS
            generations.append(beams[:0] if is_last else _children(beams, ends, ends_m, shares))
        self.beams = Beams.joined(generations)
        self._strip_beams, self._bearings, self._nearness = map(np.concatenate, zip(*strips, strict=True))
        self._reflected = np.flatnonzero(self.beams.reflects.any(axis=1))
        self._inverses = np.linalg.inv(self.beams.windows_m)
        inverses, images_m = self._inverses[self._reflected], self.beams.images_m[self._reflected]
        self._planes = np.concatenate([inverses, -images_m[:, None] @ inverses], axis=1).T.astype(np.float32, order="C")

    def lighting(self, points_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of a point (points, 2) and a reflected beam that reaches it, as two indices, in order of point."""
        x, y = points_m.T.astype(np.float32)[..., None]
        a, b = (x * plane[0] + y * plane[1] + plane[2] for plane in self._planes)
        pairs = np.flatnonzero((np.minimum(a, b) >= 0) & (a + b > 1))
        rows, beams = np.divmod(pairs, max(len(self._reflected), 1))
        beams, a, b = self._reflected[beams], a.take(pairs).astype(float), b.take(pairs).astype(float)
        bearings, nearness = b / (a + b), 1 / (a + b)
        strips = np.searchsorted(2 * self._strip_beams + self._bearings[:, 0], 2 * beams + bearings, side="right") - 1
        is_lit = nearness > _along(self._bearings[strips], self._nearness[strips], bearings)
        return rows[is_lit], beams[is_lit]

    def unfolded(self, points_m: np.ndarray, beams: np.ndarray) -> np.ndarray:
        """Where (pairs, 2) the array sees each point by way of its beam."""
        offsets_m, unfoldings = points_m - self.beams.images_m[beams], self.beams.unfoldings[beams]
        return offsets_m[:, :1] * unfoldings[:, 0] + offsets_m[:, 1:] * unfoldings[:, 1]

    def meetings(self, beams: np.ndarray) -> tuple[np.ndarray, Meetings]:
        """The walls on the way to each of these beams, and for each meeting its place in `beams`."""
        owners, steps = ragged(self.beams.depths[beams])
        index, tree = beams[owners] * MAX_GENERATIONS + steps, self.beams
        normals = tree.normals.reshape(-1, 2).take(index, axis=0)
        return owners, Meetings(
            tree.walls.take(index), tree.reflects.take(index), normals, tree.distances_m.take(index)
        )


def ragged(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of these lengths laid end to end, each entry's row and its place in the row."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]


def lines_through(ends_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit normals (n, 2) and distances (n,) of the lines x . normal = distance through pairs of points (n, 2, 2)."""
    normals = (ends_m[:, 1] - ends_m[:, 0])[:, ::-1] * [1, -1]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return normals, (normals * ends_m[:, 0]).sum(axis=1)


def _along(bearings: np.ndarray, nearness: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The nearness at one more bearing of lines that are given by two (n, 2)."""
    slopes = (nearness[:, 1] - nearness[:, 0]) / (bearings[:, 1] - bearings[:, 0])
    return nearness[:, 0] + slopes * (at - bearings[:, 0])


def _walls_within(beams: Beams, ends_m: np.ndarray) -> Strips:
    """The piece of every wall that lies in each beam, hidden or not."""
    inverses, found = np.linalg.inv(beams.windows_m), []
    for block in row_blocks(len(beams), 8 * len(ends_m)):
        a, b = np.moveaxis((ends_m.reshape(-1, 2) - beams.images_m[block, None]) @ inverses[block], -1, 0)
        insides = np.stack([a, b, a + b - 1 - MARGIN]).reshape(3, len(a), -1, 2)
        numbers, walls = np.nonzero((np.maximum(insides[..., 0], insides[..., 1]) > 0).all(axis=0))
        found.append((numbers + block.start, walls, insides[:, numbers, walls].swapaxes(0, 1)))
    numbers, walls, insides = map(np.concatenate, zip(*found, strict=True))
    first, second = insides[..., 0], insides[..., 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = first / (first - second)
    spans = np.stack([np.where(first < 0, crossings, 0).max(axis=1), np.where(second < 0, crossings, 1).min(axis=1)], 1)
    kept = spans[:, 0] < spans[:, 1]
    a, b = (first[kept, side, None] + spans[kept] * (second - first)[kept, side, None] for side in (0, 1))
    return Strips(numbers[kept], walls[kept], np.clip(b / (a + b), 0, 1), 1 / (a + b))


def _strips(beams: Beams, ends_m: np.ndarray) -> Strips:
    """Cuts each beam at the ends of all walls in it, and finds the nearest wall of each slice. -1 stands for none."""
    pieces = _walls_within(beams, ends_m)
    # One sorted axis holds all beams: twice the beam's number plus the bearing. Rounding joins cuts that are one.
    keys = np.round(2 * pieces.beams[:, None] + pieces.bearings, 9)
    cuts = np.unique(np.r_[keys.ravel(), np.arange(2 * len(beams))])
    firsts, lasts = np.sort(np.searchsorted(cuts, keys), axis=1).T
    covering, steps = ragged(lasts - firsts)
    slices = firsts[covering] + steps
    middles = (cuts[slices] + cuts[slices + 1]) / 2 % 2
    nearness = _along(pieces.bearings[covering], pieces.nearness[covering], middles)
    nearest, winners = np.zeros(len(cuts) - 1), np.full(len(cuts) - 1, len(pieces.walls))
    np.maximum.at(nearest, slices, nearness)
    # Of walls that lie on each other, the first in the list wins throughout.
    is_nearest = nearness >= nearest[slices] * (1 - MARGIN)
    np.minimum.at(winners, slices[is_nearest], covering[is_nearest])
    starts = np.flatnonzero((np.diff(winners, prepend=-1) != 0) | (cuts[:-1] % 1 == 0))
    bounds = np.column_stack([cuts[starts], cuts[np.r_[starts[1:], -1]]])
    is_beam = bounds[:, 0] % 2 < 1
    bounds, winners = bounds[is_beam], winners[starts[is_beam]]
    numbers = (bounds[:, 0] // 2).astype(int)
    strips = Strips(numbers, np.full(len(numbers), -1), bounds - 2 * numbers[:, None], np.zeros(bounds.shape))
    ends = winners < len(pieces.walls)
    strips.walls[ends] = pieces.walls[winners[ends]]
    lines = pieces.bearings[winners[ends]], pieces.nearness[winners[ends]]
    strips.nearness[ends] = np.column_stack([_along(*lines, at) for at in strips.bearings[ends].T])
    return strips


def _children(parents: Beams, strips: Strips, ends_m: np.ndarray, shares: Shares) -> Beams:
    """The strongest of the beams that go on through the strips' walls or come back from them."""
    ends = np.flatnonzero((strips.nearness > 0).all(axis=1) & (np.diff(strips.bearings)[:, 0] > 1e-6))
    beams, walls, bearings = parents[strips.beams[ends]], strips.walls[ends], strips.bearings[ends]
    beams.windows_m[:] = np.stack([1 - bearings, bearings], axis=-1) @ beams.windows_m / strips.nearness[ends, :, None]
    normals, distances_m = lines_through(ends_m[walls] - beams.images_m[:, None])
    edges = beams.windows_m @ [1, 1j]
    ranges_m = abs(edges.mean(axis=1))
    powers = beams.powers * shares(walls, abs(distances_m) / ranges_m, ranges_m, beams.images_m)
    powers[1, beams.reflects.sum(axis=1) == MAX_REFLECTIONS] = 0
    carried = (powers * abs(np.angle(edges[:, 1] / edges[:, 0])) / (2 * np.pi)).ravel()
    strongest = np.argsort(-carried, kind="stable")[:MAX_BEAMS_IN_A_GENERATION]
    reflects, chosen = np.divmod(strongest[carried[strongest] > LEAST_SHARE], max(len(ends), 1))
    children, normals, distances_m = beams[chosen], normals[chosen], distances_m[chosen]
    step = parents.depths[0]
    children.walls[:, step], children.reflects[:, step] = walls[chosen], reflects
    children.normals[:, step], children.distances_m[:, step] = (
        (normals[:, None] @ children.unfoldings)[:, 0],
        distances_m,
    )
    children.powers[:], children.depths[:] = powers[reflects, chosen], step + 1
    normals *= reflects[:, None]
    mirrors = np.eye(2) - 2 * normals[:, :, None] * normals[:, None]
    children.images_m[:] += 2 * distances_m[:, None] * normals
    children.windows_m[:], children.unfoldings[:] = children.windows_m @ mirrors, mirrors @ children.unfoldings
    return children
