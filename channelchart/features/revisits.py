"""Finds where users pass a place again, by the likeness of their CSI."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.ndimage import minimum_filter1d
from scipy.sparse.csgraph import connected_components

from channelchart.features.timeline import Timeline
from channelchart.support.blocks import row_blocks

LONGEST_GAP = 4.0  # Steps. A track that is silent for longer is taken as two.
_SMOOTHING = 2.0  # Steps over which fading is averaged.
_RULER = 6  # Steps. A revisit is more alike than two samples this far apart on a track.
_PASS = 12  # Steps on either side of its best match that belong to one pass.
_MOST_PASSES = 6
_GROWTH = 1.5  # The features saturate, so the distance on the ground grows as this power of theirs.


@dataclass(frozen=True, eq=False)
class Revisits:
    """The `pairs` (k, 2) of rows that are about `steps` (k,) apart, on a `timeline` of so many `samples`.

    A step is the distance that users usually cover between two samples.
    """

    timeline: Timeline
    samples: int
    pairs: np.ndarray
    steps: np.ndarray

    @classmethod
    def find(cls, features: np.ndarray, timeline: Timeline) -> Self:
        """Pairs each sample with its best match on each other pass, by these features (samples, k)."""
        points = timeline.smoothed(features, _SMOOTHING)
        rulers = _rulers(points, timeline)[timeline.rows]
        points = points[timeline.rows]
        squares, pairs, ratios = np.vecdot(points, points), [], []
        for block in row_blocks(len(points), len(points)):
            own = np.arange(len(points))[block]
            distances = squares[own, None] + squares - 2 * points[own] @ points.T
            is_best = distances == minimum_filter1d(distances, 2 * _PASS + 1, axis=1)
            is_best &= abs(timeline.clock[own, None] - timeline.clock) > _PASS
            distances = np.where(is_best, distances, np.inf)
            nearest = np.argpartition(distances, _MOST_PASSES, axis=1)[:, :_MOST_PASSES]
            ratio = np.sqrt(np.take_along_axis(distances, nearest, 1).clip(0)) / np.minimum(
                rulers[own, None], rulers[nearest]
            )
            first, rank = np.nonzero(ratio < 1)
            pairs.append(np.c_[own[first], nearest[first, rank]])
            ratios.append(ratio[first, rank])
        steps = _RULER * np.concatenate(ratios) ** _GROWTH
        return cls(timeline, len(features), timeline.rows[np.concatenate(pairs)], steps)

    def graph(self) -> sparse.csr_array:
        """The steps (samples, samples) between successive samples and across revisits; each pair is there once."""
        rows, gaps = self.timeline.rows, np.diff(self.timeline.clock)
        is_near = gaps <= LONGEST_GAP
        pairs = np.sort(np.r_[np.c_[rows[:-1], rows[1:]][is_near], self.pairs], axis=1)
        pairs, first = np.unique(pairs, axis=0, return_index=True)
        # Half a step keeps a path from gaining ground by hopping between passes.
        steps = np.r_[np.maximum(gaps[is_near], 0.01), self.steps + 0.5][first]
        return sparse.csr_array((steps, pairs.T), shape=(self.samples, self.samples))

    def is_connected(self) -> np.ndarray:
        """Which samples (samples,) are in the largest part of the graph."""
        parts = connected_components(self.graph(), directed=False)[1]
        return parts == np.bincount(parts).argmax()


def _rulers(points: np.ndarray, timeline: Timeline) -> np.ndarray:
    """How far (samples,) the features move in `_RULER` steps: as they do there, or less if that is unusually far."""
    rows = timeline.runs(-_RULER, 0, _RULER)[0]
    before, here, after = points[rows.T]
    local = (np.linalg.norm(before - here, axis=1) + np.linalg.norm(after - here, axis=1)) / 2
    usual = float(np.median(local)) if len(local) else 0.0
    rulers = np.full(len(points), usual)
    rulers[rows[:, 1]] = np.minimum(local, np.sqrt(local * usual))
    return rulers + 1e-12
