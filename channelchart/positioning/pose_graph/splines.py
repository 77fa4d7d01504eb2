"""Tracks as quadratic B-splines, which have several times fewer unknowns than they have samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from channelchart.features.revisits import LONGEST_GAP, Revisits

_KNOTS, _CLOSEST = 800, 3.0  # Solving costs the cube of the first. The second is in steps.


@dataclass(frozen=True, eq=False)
class Splines:
    """Positions are `basis` (samples, knots) @ control points, which lie `steps` apart in time.

    Velocities, per step, are `slopes` @ control points. `track` (knots,) numbers the unbroken stretches.
    A sample on none of them has a row of zeros.
    """

    basis: sparse.csr_array
    slopes: sparse.csr_array
    steps: float
    track: np.ndarray

    @classmethod
    def of(cls, revisits: Revisits) -> Self:
        """For the samples that the revisits connect."""
        is_kept = revisits.is_connected()[revisits.timeline.rows]
        rows, clock = revisits.timeline.rows[is_kept], revisits.timeline.clock[is_kept]
        is_start = np.diff(clock, prepend=-np.inf) > LONGEST_GAP
        track, first = np.cumsum(is_start) - 1, np.flatnonzero(is_start)
        age = clock - clock[first][track]
        spans = np.maximum.reduceat(age, first)
        steps = max(_CLOSEST, float(spans.sum()) / _KNOTS)
        counts = (spans / steps).astype(int) + 3
        part, whole = np.modf(age / steps)
        columns = ((counts.cumsum() - counts)[track] + whole.astype(int))[:, None] + np.arange(3)
        entries, shape = (rows.repeat(3), columns.ravel()), (revisits.samples, counts.sum())
        values = np.c_[(1 - part) ** 2 / 2, 0.5 + part * (1 - part), part**2 / 2]
        slopes = np.c_[part - 1, 1 - 2 * part, part] / steps
        basis, derivative = (sparse.csr_array((own.ravel(), entries), shape) for own in (values, slopes))
        return cls(basis, derivative, steps, np.arange(len(counts)).repeat(counts))

    @property
    def is_covered(self) -> np.ndarray:
        """Which samples (samples,) lie on a spline."""
        return np.diff(self.basis.indptr) > 0

    def runs(self, length: int) -> np.ndarray:
        """The first knots of all runs of this many on one stretch."""
        return np.flatnonzero(self.track[: 1 - length] == self.track[length - 1 :])

    def combination(self, *factors: float) -> sparse.csr_array:
        """(runs, knots): these multiples of the successive knots of each run."""
        size = len(self.track)
        offsets = range(len(factors))
        return sparse.diags_array(factors, offsets=offsets, shape=(size, size), format="csr", dtype=float)[
            self.runs(len(factors))
        ]

    def through(self, positions: np.ndarray) -> np.ndarray:
        """The control points (knots, 2) that come closest to positions (samples, 2)."""
        bends = self.combination(1, -2, 1)  # They settle the knots that hardly any sample depends on.
        normal = self.basis.T @ self.basis + 1e-4 * bends.T @ bends + 1e-10 * sparse.eye_array(len(self.track))
        return spsolve(sparse.csc_array(normal), self.basis.T @ positions)
