"""Delay taps around each link's strongest arrival, which no unknown clock offset can move."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from channelchart.features.delay_search import (
    OVERSAMPLING,
    DelaySearch,
    advanced,
    delay_period_s,
    filled,
)
from channelchart.measurements.arrays import phasor
from channelchart.storage import storable
from channelchart.support.blocks import row_blocks
from channelchart.support.lazy_array import LazyArray
from channelchart.support.threads import map_threads

_ROWS_SURVEYED = 512
# The tap before the peak lies on its rising slope, where the direct path is purest, not in the null a whole cell away.
_CANDIDATE_TAPS = np.r_[-4, -3, -2, -0.65, 0:17]
_ABOVE_NOISE = 2.0


def tone_offsets(frequencies_hz: np.ndarray | None, subcarriers: int) -> np.ndarray:
    """Each subcarrier's distance (subcarriers,) in Hz from their mean. Unknown ones count as 1 Hz apart."""
    hertz = np.arange(float(subcarriers)) if frequencies_hz is None else frequencies_hz
    return hertz - hertz.mean()


def band_hz(tones_hz: np.ndarray) -> float:
    """The bandwidth, whose inverse is one cell of delay resolution."""
    return float(np.ptp(tones_hz)) + 1 / delay_period_s(tones_hz)


def candidate_offsets_s(tones_hz: np.ndarray) -> np.ndarray:
    """The delays from the strongest arrival at which taps may be taken: about one cell apart, within one period."""
    cell_s = 1 / band_hz(tones_hz)
    return cell_s * _CANDIDATE_TAPS[abs(_CANDIDATE_TAPS - 0.25) * cell_s < delay_period_s(tones_hz) / 2]


def surveyed_rows(csi: np.ndarray) -> np.ndarray:
    """A few evenly spread samples of `csi` that have a signal."""
    live = np.flatnonzero(np.nan_to_num(csi[:, :, :, csi.shape[3] // 4]).any((1, 2)))
    return csi[live[:: 1 + len(live) // _ROWS_SURVEYED]] if len(live) else csi[:_ROWS_SURVEYED]


@storable("delay-taps")
@dataclass(frozen=True, eq=False)
class DelayTaps:
    """Takes the response at `offsets_s` (taps,) from each link's strongest delay; `tones_hz` as `tone_offsets`."""

    tones_hz: np.ndarray
    offsets_s: np.ndarray
    oversampling: int = OVERSAMPLING

    @classmethod
    def fitted(cls, csi: np.ndarray, frequencies_hz: np.ndarray | None, count: int) -> Self:
        """The `count` taps, about one resolution cell apart, that hold most power; fewer if the others are noise."""
        tones_hz = tone_offsets(frequencies_hz, csi.shape[3])
        if len(tones_hz) == 1:
            return cls(tones_hz, np.zeros(1))
        candidates_s = candidate_offsets_s(tones_hz)
        power = (abs(cls(tones_hz, candidates_s)(surveyed_rows(csi))[0]) ** 2).sum(2)
        shares = (power / np.maximum(power.sum(-1, keepdims=True), 1e-30)).mean((0, 1))
        kept = max(1, min(count, np.count_nonzero(shares > _ABOVE_NOISE * shares.min())))
        return cls(tones_hz, np.sort(candidates_s[np.argsort(-shares, kind="stable")[:kept]]))

    def __call__(self, csi: np.ndarray, *, may_be_lazy: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Taps (samples, arrays, antennas, taps) and the strongest delays (samples, arrays) in s. NaN counts as 0.

        If they `may_be_lazy`, large taps are a `LazyArray`, which takes them again at the known delays.
        """
        example, delays_s = np.zeros((1, *csi.shape[1:3], len(self.offsets_s)), np.complex64), np.empty(csi.shape[:2])
        transform = self._transform

        def taken(block: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
            aligned = advanced(block, delays_s[rows], self.tones_hz)
            return (aligned.reshape(-1, len(transform)) @ transform).reshape(-1, *example.shape[1:])

        def fill(rows: slice) -> None:
            block = filled(csi[rows])
            delays_s[rows] = self._search(block)
            if isinstance(taps, np.ndarray):
                taps[rows] = taken(block, rows)

        taps: Any = LazyArray(lambda rows: taken(filled(csi[rows]), rows), np.arange(len(csi)), example, csi[0].size)
        taps = taps if may_be_lazy and taps.is_large else np.empty(taps.shape, taps.dtype)
        map_threads(fill, row_blocks(len(csi), self.oversampling * csi[0].size))
        return taps, delays_s

    @cached_property
    def _search(self) -> DelaySearch:
        return DelaySearch(self.tones_hz, self.oversampling)

    @cached_property
    def _transform(self) -> np.ndarray:
        return phasor(-np.outer(self.tones_hz, self.offsets_s)) / np.float32(len(self.tones_hz))
