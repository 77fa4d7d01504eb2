"""Describes a channel without any calibration, and without its unknown phase and timing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.positioning.observed import levels_db, observations
from channelchart.storage import storable
from channelchart.support.blocks import map_blocks

type Features = Callable[[np.ndarray], np.ndarray]

_MOST_LEVELS, _MOST_BANDS = 128, 32  # The metric is learned from a few thousand rows, which bounds its features.
_MOST_LAGS = 5  # Beyond 16 antennas apart, the correlation turns too fast with the direction.


@storable("signature")
@dataclass(frozen=True)
class Signature:
    """Reads two things from each sample:

    features: each array's level; if `by_antenna`, the fading over its antennas; the correlation of antennas 1, 2,
        4, ... apart, for that many `lags`; and the fading over `bands` parts of the band. NaN where missing.
        A fade counts as `deepest_fade_db` at most, since deeper ones are noise. Any `learned` features follow.
    beams: (arrays, antennas), each array's principal eigenvector; zero where missing, and none for lone antennas.
    """

    by_antenna: bool
    lags: int
    bands: int
    deepest_fade_db: float = 25.0
    learned: Features | None = None

    @classmethod
    def for_shape(cls, arrays: int, antennas: int, subcarriers: int) -> Self:
        bands = min(subcarriers, _MOST_BANDS, max(2, _MOST_LEVELS // arrays)) if subcarriers > 1 else 0
        by_antenna = antennas > 1 and arrays * antennas <= _MOST_LEVELS
        return cls(by_antenna, min(_MOST_LAGS, int(np.log2(antennas))), bands)

    def __call__(self, csi: np.ndarray) -> np.ndarray:
        return map_blocks(lambda block: observations(features=self._features(block), beams=main_beams(block)), csi)

    def _features(self, csi: np.ndarray) -> np.ndarray:
        level = levels_db(csi, (2, 3))
        parts = [level]
        if self.by_antenna:
            parts.append(np.maximum(levels_db(csi, (3,)) - level.repeat(csi.shape[2], 1), -self.deepest_fade_db))
        unit = _unit_arrays(csi)
        for lag in 2 ** np.arange(self.lags):
            products = (unit[:, :, lag:] * unit[:, :, :-lag].conj()).sum((2, 3))
            parts += [products.real, products.imag]
        for band in np.array_split(csi, self.bands, axis=3) if self.bands else ():
            parts.append(np.maximum(levels_db(band, (2, 3)) - level, -self.deepest_fade_db))
        if self.learned:
            parts.append(self.learned(csi))
        return np.concatenate(parts, axis=1, dtype=np.float32)


def main_beams(csi: np.ndarray) -> np.ndarray:
    """By power iteration from the strongest subcarrier."""
    if csi.shape[2] == 1:
        return np.zeros((len(csi), 0, 1), np.complex64)
    unit = _unit_arrays(csi)
    strongest = (abs(unit) ** 2).sum(2, keepdims=True).argmax(3, keepdims=True)
    beam = np.take_along_axis(unit, strongest, 3)
    for _ in range(4 if csi.shape[3] > 1 else 0):
        gains = beam.conj().swapaxes(2, 3) @ unit
        beam = _unit_arrays(unit @ gains.conj().swapaxes(2, 3))
    return beam[..., 0]


def _unit_arrays(csi: np.ndarray) -> np.ndarray:
    filled = np.nan_to_num(csi)
    size = np.sqrt((abs(filled).astype(float) ** 2).sum((2, 3), keepdims=True))
    return filled / np.where(size > 0, size, 1).astype(np.float32)
