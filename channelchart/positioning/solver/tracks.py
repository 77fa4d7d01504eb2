"""All that the solver needs of the samples besides their evidence."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.measurements import Anchors, Measurements, Timed
from channelchart.support.blocks import map_blocks, row_blocks

_VALUES_AT_A_GLANCE = 8


@dataclass(frozen=True, eq=False)
class Tracks(Timed):
    """`timestamps_s`, `track` and `anchors` are as in `Measurements`.

    `is_repeat` (samples,) marks CSI that exactly repeats the sample before it: one measurement, told twice.
    """

    timestamps_s: np.ndarray
    track: np.ndarray
    anchors: Anchors
    is_repeat: np.ndarray

    @classmethod
    def of(cls, measurements: Measurements, glance: np.ndarray | None = None) -> Self:
        """A caller who has the CSI's `glance_at` already spares it another reading."""
        is_repeat = _repeats(measurements, glance)
        return cls(measurements.timestamps_s, measurements.track, measurements.anchors, is_repeat)

    def rows(self, index: np.ndarray | slice) -> Self:
        """These samples, with the anchors among them renumbered."""
        anchors = self.anchors.among(index, len(self))
        return type(self)(self.timestamps_s[index], self.track[index], anchors, self.is_repeat[index])

    @property
    def is_anchor(self) -> np.ndarray:
        return np.isin(np.arange(len(self)), self.anchors.index)

    def is_linked(self, *, causal: bool = False) -> np.ndarray:
        """Which samples (samples,) have a neighbour on their track; if `causal`, an earlier one."""
        linked = np.zeros(len(self), bool)
        pairs = self.pairs_in_time()[0]
        linked[pairs[:, 1] if causal else pairs] = True
        return linked

    def repeating_s(self) -> np.ndarray:
        """For how long (samples,) each sample's report has been repeated, since new CSI or an anchor."""
        order, seconds = self.time_order(), np.zeros(len(self))
        is_old = (self.is_repeat & ~self.is_anchor)[order]
        newest = np.maximum.accumulate(np.where(is_old, 0, np.arange(len(order))))
        seconds[order] = self.timestamps_s[order] - self.timestamps_s[order[newest]]
        return seconds

    def some_rows(self, limit: int) -> np.ndarray:
        """At most so many rows, a track at a time. Static samples are taken only where the tracks run out."""
        return np.argsort(self.track, kind="stable")[-limit:]

    def stretches(self, length: int) -> np.ndarray:
        """The rows (stretches, length) of every run of this many successive samples on one track."""
        order = self.time_order()
        stretches = order[np.arange(len(order) - length + 1)[:, None] + np.arange(length)]
        return stretches[self.track[stretches[:, 0]] == self.track[stretches[:, -1]]]


def glance_at(csi: np.ndarray) -> np.ndarray:
    """A few values (samples, at most 8) of each sample, which rule out nearly all repeats."""
    rows = csi.reshape(len(csi), -1)
    return rows[:, :: rows.shape[1] // _VALUES_AT_A_GLANCE + 1].copy()


def _repeats(measurements: Measurements, glance: np.ndarray | None) -> np.ndarray:
    pairs, csi = measurements.pairs_in_time()[0], measurements.csi
    is_repeat = np.zeros(len(csi), bool)
    if not len(pairs):
        return is_repeat
    # The glance spares a file on disk from being read in the order of time.
    glance = map_blocks(glance_at, csi) if glance is None else glance
    pairs = pairs[_has_nothing_new(glance[pairs[:, 0]], glance[pairs[:, 1]])]
    for block in row_blocks(len(pairs), math.prod(csi.shape[1:])):
        before, after = (csi[rows].reshape(len(rows), -1) for rows in pairs[block].T)
        has_signal = ((before == after) & (after != 0)).any(1)
        is_repeat[pairs[block, 1]] = _has_nothing_new(before, after) & has_signal
    return is_repeat


def _has_nothing_new(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return ((before == after) | np.isnan(after)).all(1)
