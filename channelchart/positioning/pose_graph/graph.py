"""A prior on whole tracks: users keep a steady speed, seldom turn, and are in one place where their CSI repeats.

Every length is counted in steps s, the mean distance between samples, so the prior favours no size of the site.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve, lapack

from channelchart.features.revisits import Revisits
from channelchart.positioning.evidence.floor_plan import Walls
from channelchart.positioning.pose_graph.splines import Splines

_SPEED_SPREAD, _SPEED_MEMORY = 0.15, 15.0  # Of the mean speed; and in steps.
_FASTEST = 1.6  # Of the mean speed. Beyond it there is no heavy tail.
_TURN_RAD = 0.1  # On a straight, per √step.
_LEAST_OFFSET = 0.5  # Steps: the best match may lie anywhere between two samples.
_REVISIT_SHARE = 0.12  # Successive samples repeat one match, so each counts as this much of one.
_ASIDE = 0.9  # Of a revisit's steps.
_CLEARANCE = 1.5  # Steps.
_DAMPING = 30.0  # Steps: the spread of a prior that holds each knot where it is.


class _Term(NamedTuple):
    """`errors` (k,) and their `weights` (k,), with derivatives by the knots' coordinates (k, 2 knots) and by log s."""

    errors: np.ndarray
    weights: np.ndarray
    by_knots: sparse.csr_array
    by_scale: np.ndarray


@dataclass(frozen=True, eq=False)
class PoseGraph:
    """A `PositionPrior` over the knots of `splines`.

    Attributes:
        revisits, passes: (k, knots) give the offset between the two ends of each revisit, and the second's velocity.
        steps, shares: (k,) how far apart each revisit's CSI says its ends are, and how much it counts.
        walls: a floor plan to stay inside.
    """

    is_scale_free: ClassVar[bool] = True
    splines: Splines
    revisits: sparse.csr_array
    passes: sparse.csr_array
    steps: np.ndarray
    shares: np.ndarray
    walls: Walls | None = None

    @classmethod
    def of(cls, revisits: Revisits) -> Self:
        splines = Splines.of(revisits)
        is_kept = splines.is_covered[revisits.pairs[:, 0]]
        first, second = revisits.pairs[is_kept].T
        basis = splines.basis
        shares = _REVISIT_SHARE / np.sqrt(np.bincount(first)[first])
        return cls(splines, basis[first] - basis[second], splines.slopes[second], revisits.steps[is_kept], shares)

    def step_m(self, positions: np.ndarray) -> float:
        """s."""
        velocities = self.splines.combination(-1, 1) @ self.splines.through(positions) / self.splines.steps
        return float(np.linalg.norm(velocities, axis=1).mean())

    def moves(
        self, positions: np.ndarray, information: np.ndarray, pull: np.ndarray, coupling: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The Gauss-Newton step (samples, 2) under evidence with this `information` (samples, 2, 2) and `pull`
        (samples, 2), and the response (samples, 2, k) to the further pulls `coupling`."""
        knots, basis = self.splines.through(positions), self._planar(self.splines.basis)
        off = (self.splines.basis @ knots - positions) * self.splines.is_covered[:, None]
        hessian, gradient = self._normal_equations(knots, information)
        pulls = np.concatenate([pull[..., None] - information @ off[..., None], coupling], 2)
        rhs = np.pad(basis.T @ pulls.reshape(basis.shape[0], -1), ((0, 1), (0, 0)))
        rhs[:, 0] -= gradient
        solved = cho_solve(cho_factor(hessian.T, overwrite_a=True, check_finite=False), rhs, check_finite=False)
        solved = (basis @ solved[:-1]).reshape(pulls.shape)
        return off + solved[..., 0], solved[..., 1:]

    def covariance(self, positions: np.ndarray, information: np.ndarray) -> np.ndarray:
        """Each sample's (samples, 2, 2), under evidence with this information."""
        hessian, _ = self._normal_equations(self.splines.through(positions), information, damped=False)
        inverse = lapack.dpotri(cho_factor(hessian, overwrite_a=True, check_finite=False)[0])[0]
        east, north, both = inverse.diagonal()[:-1:2], inverse.diagonal()[1::2], inverse.diagonal(1)[::2]
        return (self.splines.basis @ np.c_[east, both, both, north]).reshape(-1, 2, 2)

    def _normal_equations(
        self, knots: np.ndarray, information: np.ndarray, *, damped: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Over the knots' coordinates and then log s."""
        differences = self.splines.combination(-1, 1) / self.splines.steps
        step_m = float(np.linalg.norm(differences @ knots, axis=1).mean()) or 1.0
        speeds = _lengths(differences / step_m, knots)
        terms = [*self._steady(speeds), self._straight(knots, step_m), *self._revisited(knots, step_m)]
        terms += self._inside(knots, step_m)
        errors, weights, by_knots, by_scale = zip(*terms, strict=True)
        jacobian = sparse.hstack([sparse.vstack(by_knots), sparse.csr_array(np.concatenate(by_scale)[:, None])], "csr")
        weighted = jacobian.T * np.concatenate(weights)
        hessian, basis, count = (weighted @ jacobian).toarray(), self._planar(self.splines.basis), len(information)
        blocks = sparse.bsr_array((information, np.arange(count), np.arange(count + 1))).tocsr()
        measured = (basis.T @ blocks @ basis).tocoo()
        hessian[measured.row, measured.col] += measured.data
        # s stays the mean speed. If it were free, all tracks would shrink in its units, as their revisits ask.
        mean = np.r_[speeds.by_knots.mean(0), -1]
        hessian += np.outer(1e6 * mean, mean)
        hessian[np.diag_indices(knots.size)] += (_DAMPING * step_m * (1 if damped else 30)) ** -2
        return hessian, weighted @ np.concatenate(errors)

    def _steady(self, speeds: _Term) -> Iterator[_Term]:
        """The speed over s is 1 plus an Ornstein-Uhlenbeck process, whose kicks have heavy tails for stops."""
        kept = np.exp(-self.splines.steps / _SPEED_MEMORY)
        before = np.flatnonzero(np.diff(self.splines.runs(2)) == 1)
        eye = sparse.eye_array(len(speeds.errors), format="csr")
        kicks = eye[before + 1] - kept * eye[before]
        errors = kicks @ (speeds.errors - 1)
        weights = _student(errors**2, _SPEED_SPREAD**2 * (1 - kept**2), 4)
        yield _Term(errors, weights, kicks @ speeds.by_knots, kicks @ speeds.by_scale)
        excess = speeds.errors - _FASTEST
        yield speeds._replace(errors=excess, weights=(excess > 0) / _SPEED_SPREAD**2)

    def _straight(self, knots: np.ndarray, step_m: float) -> _Term:
        """The angle between successive legs is small, but for a few turns."""
        differences = self.splines.combination(-1, 1)
        legs = differences @ knots
        squares = np.maximum(np.vecdot(legs, legs), (0.3 * step_m * self.splines.steps) ** 2)
        by_heading = _along(differences, legs[:, ::-1] * [-1, 1] / squares[:, None])
        before, headings = np.flatnonzero(np.diff(self.splines.runs(2)) == 1), legs @ [1, 1j]
        turns = np.angle(headings[before + 1] * headings[before].conj())
        weights = _student(turns**2, _TURN_RAD**2 * self.splines.steps, 3)
        return _Term(turns, weights, by_heading[before + 1] - by_heading[before], np.zeros(len(turns)))

    def _revisited(self, knots: np.ndarray, step_m: float) -> Iterator[_Term]:
        """A pass comes closest where it is level with the sample, and is then about the revisit's steps to one side."""
        offsets, along = self.revisits @ knots / step_m, self.passes @ knots
        along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-12
        across = along[:, ::-1] * [-1, 1]
        ahead, aside = np.vecdot(offsets, along), np.vecdot(offsets, across)
        apart = _ASIDE * np.maximum(self.steps - 0.5, 0)
        # The side is unknown, so the mean of both is taken, as probable as each is.
        spreads = np.hypot(_LEAST_OFFSET, self.steps / 2)
        errors = aside - apart * np.tanh(aside * apart / spreads**2)
        weights = self.shares * _student((ahead**2 + errors**2) / 2, spreads**2, 2)
        yield _Term(ahead, weights, _along(self.revisits, along / step_m), -ahead)
        yield _Term(errors, weights, _along(self.revisits, across / step_m), -aside)

    def _inside(self, knots: np.ndarray, step_m: float) -> Iterator[_Term]:
        """Users keep a little away from the walls."""
        if self.walls is None:
            return
        positions = self.splines.basis @ knots
        shortfall = _CLEARANCE - self.walls.clearance(positions) / step_m
        rows = np.flatnonzero((shortfall > 0) & self.splines.is_covered)
        ahead, behind = (self.walls.clearance(positions[rows, None] + side * step_m * np.eye(2)) for side in (1, -1))
        by_knots = _along(self.splines.basis[rows], (behind - ahead) / (2 * step_m**2))
        weights = _student(shortfall[rows] ** 2, 1.0, 4)
        yield _Term(shortfall[rows], weights, by_knots, np.zeros(len(rows)))

    @staticmethod
    def _planar(matrix: sparse.csr_array) -> sparse.csr_array:
        return sparse.kron(matrix, sparse.eye_array(2), "csr")


def _lengths(differences: sparse.csr_array, knots: np.ndarray) -> _Term:
    """Of these differences of the knots, which are in units of s."""
    vectors = differences @ knots
    lengths = np.linalg.norm(vectors, axis=1) + 1e-9
    return _Term(lengths, np.ones(len(lengths)), _along(differences, vectors / lengths[:, None]), -lengths)


def _along(differences: sparse.csr_array, directions: np.ndarray) -> sparse.csr_array:
    """The derivatives (k, 2 knots) of each difference's component along its direction (k, 2)."""
    entries = differences.tocoo()
    values, columns = entries.data[:, None] * directions[entries.row], 2 * entries.col[:, None] + np.arange(2)
    shape = (entries.shape[0], 2 * entries.shape[1])
    return sparse.csr_array((values.ravel(), (entries.row.repeat(2), columns.ravel())), shape)


def _student(squares: np.ndarray, variance: np.ndarray | float, freedom: float) -> np.ndarray:
    """The least-squares weights of errors under Student's t."""
    return (freedom + 1) / (freedom * variance + squares)
