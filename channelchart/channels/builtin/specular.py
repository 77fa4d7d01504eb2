"""The paths that a floor plan gives one array, at each of its antennas."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from channelchart.channels.builtin.base_station import needs_own_delays
from channelchart.channels.builtin.beams import ragged
from channelchart.channels.builtin.images import ImageMethod, Images
from channelchart.channels.builtin.walls import Walls
from channelchart.channels.paths import Paths
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS, distances, phasor
from channelchart.scenario import Scenario
from channelchart.scenario.antennas import spots
from channelchart.support.blocks import row_blocks

# Paths fade out from twice this share of their link's power down to it, and the clusters take over what they had.
LEAST_SHARE = 2e-3
# Rows of paths are padded to a multiple of this: a width that depended on the chunk would change the rounding.
WIDTH_STEP = 8


@dataclass(frozen=True, eq=False)
class Traced:
    """`powers` (points, antennas) is that of all paths found at isotropic antennas, and `rest` of those not listed."""

    paths: list[Paths]
    powers: np.ndarray
    rest: np.ndarray


class Specular:
    def __init__(self, scenario: Scenario, number: int, walls: Walls) -> None:
        self.array, self.radio = scenario.arrays[number], scenario.radio
        self.antennas_m = self.array.antenna_positions_m(self.radio.wavelength_m)
        self.spots = [
            (
                ImageMethod(
                    walls, self.antennas_m[some].mean(axis=0), scenario.users.height_m, self.radio.wavelength_m
                ),
                some,
            )
            for some in spots(self.antennas_m)
        ]

    def trace(self, positions_m: np.ndarray, scales: np.ndarray) -> Traced:
        """The paths to these positions (points, 3), with their gains multiplied by `scales` (points,)."""
        traced = Traced([], *np.zeros((2, len(positions_m), len(self.antennas_m))))
        for method, antennas in self.spots:
            offsets_m = self.antennas_m[antennas] - method.origin_m
            for block in row_blocks(len(positions_m), max(len(method.tree.beams), 64 * len(antennas))):
                images = method.images(positions_m[block] - method.origin_m)
                powers = images.amplitudes.real.astype(float) ** 2 + images.amplitudes.imag.astype(float) ** 2
                totals = np.bincount(images.rows, powers.sum(axis=0))
                kept = np.clip(powers / np.maximum(LEAST_SHARE * totals, 1e-300)[images.rows] - 1, 0, 1)
                traced.powers[block, antennas] = totals[:, None]
                traced.rest[block, antennas] = np.bincount(images.rows, (powers * (1 - kept)).sum(axis=0))[:, None]
                for rows, points_m, amplitudes in _in_rows(images, kept):
                    rows += block.start
                    gains, delays_s = self._at_antennas(points_m, amplitudes * scales[rows, None], offsets_m)
                    traced.paths.append(Paths(gains, delays_s, rows, antennas))
        return traced

    def _at_antennas(
        self, images_m: np.ndarray, amplitudes: np.ndarray, offsets_m: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gains and delays, shaped as in `Paths`, of spherical waves from images (points, paths, 3)."""
        lengths_m = distances(images_m, offsets_m)
        gains = (amplitudes * self.array.amplitude(images_m))[..., None] * phasor(lengths_m / self.radio.wavelength_m)
        if not needs_own_delays(offsets_m, self.radio):
            lengths_m = distances(images_m, np.zeros((1, 3)))
        return gains.astype(np.complex64).mT, lengths_m.mT / SPEED_OF_LIGHT_MPS


def _in_rows(images: Images, kept: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Points with about as many paths each: their rows, their images (rows, width, 3), and their amplitudes."""
    courses, ways = np.nonzero(kept)
    order = np.argsort(images.rows[ways], kind="stable")
    courses, ways = courses[order], ways[order]
    counts = np.bincount(images.rows[ways])
    widths, places = -(-counts // WIDTH_STEP) * WIDTH_STEP, ragged(counts)
    shape = len(counts), widths.max(initial=0)
    points_m, amplitudes = np.zeros((*shape, 3)), np.zeros(shape, np.complex64)
    points_m[places] = images.points_m(courses, ways)
    amplitudes[places] = images.amplitudes[courses, ways] * np.sqrt(kept[courses, ways])
    for width in np.unique(widths[widths > 0]):
        rows = np.flatnonzero(widths == width)
        yield rows, points_m[rows, :width], amplitudes[rows, :width]
