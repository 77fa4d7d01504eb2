"""The samples of all tracks on one clock: who lies a given time apart, and averages over time."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from channelchart.measurements import Measurements
from channelchart.support.blocks import row_blocks

_TICKS = 64  # To a step. Times are rounded to ticks, so that the last digits of Unix timestamps change nothing.
_LONGEST_GAP = 2.0**24  # Steps; also the gap between two tracks.
_TOLERANCE = 0.5


@dataclass(frozen=True, eq=False)
class Timeline:
    """`rows` (m,) are the samples on tracks, by track and time. `clock` (m,) is their time in steps of `step_s`."""

    rows: np.ndarray
    clock: np.ndarray
    step_s: float

    @classmethod
    def of(cls, measurements: Measurements) -> Self:
        rows = measurements.time_order()
        times, track = measurements.timestamps_s[rows], measurements.track[rows]
        gaps, is_start = np.diff(times, prepend=0), np.diff(track, prepend=-1) != 0
        steps = gaps[~is_start & (gaps > 0)]
        step_s = float(f"{np.median(steps):.3g}") if len(steps) else 1.0
        ticks = np.rint((times - times[np.searchsorted(track, track)]) * (_TICKS / step_s))
        advances = np.where(is_start, _LONGEST_GAP, np.diff(ticks, prepend=0) / _TICKS)
        return cls(rows, np.cumsum(np.minimum(advances, _LONGEST_GAP)), step_s)

    def times(self, samples: int) -> np.ndarray:
        """The clock (samples,) by row; NaN for a sample on no track."""
        times = np.full(samples, np.nan)
        times[self.rows] = self.clock
        return times

    def runs(self, *lags: float) -> tuple[np.ndarray, np.ndarray]:
        """Rows (runs, lags) that lie about these many steps from one sample of a track, and their exact lags."""
        if not len(self.rows):
            return np.empty((0, len(lags)), int), np.empty((0, len(lags)))
        wanted = np.array(lags, float)
        places = np.searchsorted((self.clock[1:] + self.clock[:-1]) / 2, self.clock[:, None] + wanted)
        found = self.clock[places] - self.clock[:, None]
        near = (abs(found - wanted) <= _TOLERANCE * abs(wanted)).all(1)
        return self.rows[places[near]], found[near]

    def smoothed(self, values: np.ndarray, steps: float) -> np.ndarray:
        """`values` (samples, k) averaged along each track, over a triangle that reaches twice `steps` each way."""
        first = np.searchsorted(self.clock, self.clock - steps)
        last = np.searchsorted(self.clock, self.clock + steps, "right")
        result = values.copy()
        for columns, _ in product(row_blocks(values.shape[1], len(values)), range(2)):
            sums = np.pad(np.cumsum(result[self.rows, columns], 0, dtype=float), ((1, 0), (0, 0)))
            result[self.rows, columns] = (sums[last] - sums[first]) / (last - first)[:, None]
        return result
