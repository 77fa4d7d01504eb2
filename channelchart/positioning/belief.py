"""Where samples are thought to be: a Gaussian for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

RADIUS_IN_SPREADS = 2.146  # A round Gaussian in the plane has 90% within this many standard deviations.
_SIDES = np.array([-1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Belief:
    """`positions` (n, d) in m and their `covariance` (n, d, d) in m², in two or three dimensions."""

    positions: np.ndarray
    covariance: np.ndarray

    @classmethod
    def certain(cls, positions_m: np.ndarray, dimensions: int = 2) -> Self:
        """Exactly known positions (n, `dimensions` or more), such as the anchors'."""
        positions = np.asarray(positions_m, float)[:, :dimensions]
        return cls(positions, np.zeros((len(positions), dimensions, dimensions)))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def is_certain(self) -> np.ndarray:
        """Which samples (n,) are known exactly."""
        return np.trace(self.covariance, axis1=1, axis2=2) == 0

    def rows(self, index: np.ndarray | slice) -> Self:
        return type(self)(self.positions[index], self.covariance[index])

    def surest(self, limit: int) -> np.ndarray:
        """At most `limit` ascending rows: the exactly known ones first, and then others, both evenly spread."""
        known = _evenly(np.flatnonzero(self.is_certain), limit)
        return np.union1d(known, _evenly(np.flatnonzero(~self.is_certain), limit - len(known)))

    def updated(self, index: np.ndarray | slice, other: Belief) -> Self:
        """A copy in which the rows `index` are those of `other`."""
        positions, covariance = self.positions.copy(), self.covariance.copy()
        positions[index], covariance[index] = other.positions, other.covariance
        return type(self)(positions, covariance)

    def settled(self, index: np.ndarray) -> Self:
        """A copy in which the rows `index` count as exactly known."""
        return self.updated(index, self.certain(self.positions[index], self.positions.shape[1]))

    def raised(self, heights_m: np.ndarray) -> Self:
        """In space, at these heights (n,), which count as known."""
        return type(self)(np.c_[self.positions, heights_m], np.pad(self.covariance, ((0, 0), (0, 1), (0, 1))))

    def mapped(self, frame: np.ndarray) -> Self:
        """In the coordinates [x, 1] @ frame, for a `frame` of (d + 1, d)."""
        linear, shift = frame[:-1], frame[-1]
        return type(self)(self.positions @ linear + shift, linear.T @ self.covariance @ linear)

    def spreads(self) -> np.ndarray:
        """Standard deviations (n, d) in m along each sample's principal axes, narrowest first."""
        return self._spreads

    def radius(self) -> np.ndarray:
        """The horizontal radius (n,) in m that holds 90% of each Gaussian.

        It runs from 1.645 σ for a line to 2.146 σ for a circle; the power 2.9 fits the shapes between within 1%.
        """
        narrow, wide = (self._spreads if self.covariance.shape[1] == 2 else _spreads_of(self.covariance[:, :2, :2])).T
        roundness = narrow / np.maximum(wide, 1e-300)
        return wide * (1.645 + 0.501 * roundness**2.9)

    def draw(self) -> np.ndarray:
        """One plausible position (n, d) a sample. Fitting noise to these, not to the means, keeps it honest."""
        variances, axes = np.linalg.eigh(self.covariance)
        steps = np.sqrt(np.maximum(variances, 0)) * np.random.default_rng(0).standard_normal(variances.shape)
        return self.positions + (axes @ steps[..., None])[..., 0]

    @cached_property
    def _spreads(self) -> np.ndarray:
        spreads = _spreads_of(self.covariance)
        spreads.flags.writeable = False
        return spreads


def _evenly(rows: np.ndarray, limit: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(limit, len(rows))).astype(int)]


def _spreads_of(covariance: np.ndarray) -> np.ndarray:
    if covariance.shape[1] != 2:
        return np.sqrt(np.maximum(np.linalg.eigvalsh(covariance), 0))
    # In the plane, a formula is several times quicker than LAPACK.
    first, second = covariance[:, :1, 0], covariance[:, 1:, 1]
    middle = (first + second) / 2
    return np.sqrt(np.maximum(middle + np.hypot(first - middle, covariance[:, 1:, 0]) * _SIDES, 0))
