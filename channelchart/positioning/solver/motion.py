"""The motion prior: an integrated Ornstein-Uhlenbeck process, dv = -v dt / τ + s √(2 / (d τ)) dW and dx = v dt.

It is exact for any gap in time, and its precision matrix over the states (position, velocity) is banded, so all work
is linear in the samples. Evidence enters in information form, as exp(shift·x - x·information·x / 2) for each sample.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import scipy

from channelchart.measurements import Timed
from channelchart.positioning.belief import Belief
from channelchart.positioning.solver import banded
from channelchart.positioning.solver.small_matrices import identity, inverse, times
from channelchart.storage import storable

_JITTER = 1e-5  # Variance, relative to a step's, that keeps repeated timestamps solvable.


@storable("motion")
@dataclass(frozen=True)
class Motion:
    """Users move at the RMS speed s = `speed_mps`, and hold their velocity for about τ = `memory_s`.

    Attributes:
        step_s: the usual time between samples.
        max_speed_mps: bounds the speed that is learned.
        turn_freedom, straight_noise: each step's noise is scaled by a factor with a heavy-tailed prior, which has
            these degrees of freedom and this usual value. Both are small, so straights are smooth and turns sharp.
    """

    speed_mps: float
    memory_s: float
    step_s: float
    max_speed_mps: float | None = None
    turn_freedom: float = 0.3
    straight_noise: float = 0.3

    @classmethod
    def guess(cls, samples: Timed, step_m: float, max_speed_mps: float | None = None) -> Self:
        """A start for `learn_motion`, from the top speed or, without one, from a likely step."""
        gaps_s = samples.pairs_in_time()[1]
        step_s = float(np.median(gaps_s[gaps_s > 0])) if (gaps_s > 0).any() else 1.0
        speed_mps = 0.7 * max_speed_mps if max_speed_mps else step_m / step_s
        return cls(speed_mps, 20 * step_s, step_s, max_speed_mps)


@dataclass(frozen=True, eq=False)
class Chain:
    """The motion prior over a set of samples. Samples on no track are left as their evidence has them.

    Attributes:
        order: (m,) the rows on tracks, by track and time.
        gaps_s: (m,) the time since the row before; infinite where a track starts.
        noise_scales: (m,) the factor on the process noise of each step, above 1 in a sharp turn.
        dimensions: d, of a position.
    """

    is_scale_free: ClassVar[bool] = False
    motion: Motion
    samples: int
    order: np.ndarray
    gaps_s: np.ndarray
    noise_scales: np.ndarray
    dimensions: int = 2

    @classmethod
    def build(cls, samples: Timed, motion: Motion | None, dimensions: int = 2) -> Self:
        """With no `motion`, each sample is located on its own."""
        order = samples.time_order() if motion else np.zeros(0, int)
        times_s, track, gaps_s = samples.timestamps_s[order], samples.track[order], np.full(len(order), np.inf)
        np.subtract(times_s[1:], times_s[:-1], out=gaps_s[1:], where=track[1:] == track[:-1])
        return cls(motion or Motion(1.0, 1.0, 1.0), len(samples), order, gaps_s, np.ones(len(order)), dimensions)

    @cached_property
    def is_linked(self) -> np.ndarray:
        """Whether each sample (samples,) has an earlier one on its track."""
        linked = np.zeros(self.samples, bool)
        linked[self.order] = np.isfinite(self.gaps_s)
        return linked

    @property
    def whole_order(self) -> np.ndarray:
        """All rows (samples,): those on tracks in their `order`, and then the others."""
        is_lone = np.ones(self.samples, bool)
        is_lone[self.order] = False
        return np.concatenate([self.order, np.flatnonzero(is_lone)])

    @property
    def anchor_spread_m(self) -> float:
        """The error allowed an anchor: small, but enough for one that is slightly off not to fling its track."""
        return 0.05 * self.motion.speed_mps * self.motion.step_s

    def repeats(self, persistence_m: float) -> np.ndarray:
        """How many successive samples (samples,) share one error that persists over this distance.

        For a correlation of exp(-distance / persistence) that is coth(step / (2 persistence)), which this follows.
        """
        steps_m = np.full(self.samples, np.inf)
        steps_m[self.order] = self.motion.speed_mps * np.maximum(self.gaps_s, 0.01 * self.motion.step_s)
        return np.hypot(1, 2 * persistence_m / steps_m)

    def solve(self, information: np.ndarray, rhs: np.ndarray) -> np.ndarray:
        """(prior precision + information (n, d, d))⁻¹ rhs (n, d, k), with the velocities eliminated."""
        result = np.linalg.pinv(information, hermitian=True) @ rhs
        if len(self.order):
            factor = banded.cholesky(*self._precision(information))
            states = np.pad(rhs[self.order], ((0, 0), (0, self.dimensions), (0, 0)))
            solved = scipy.linalg.cho_solve_banded((factor, True), states.reshape(-1, rhs.shape[2]))
            result[self.order] = solved.reshape(states.shape)[:, : self.dimensions]
        return result

    def moves(
        self, positions: np.ndarray, information: np.ndarray, pull: np.ndarray, coupling: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As a `PositionPrior`."""
        centred = positions - positions.mean(0)
        shift = information @ centred[..., None] + pull[..., None]
        solved = self.solve(information, np.concatenate([shift, coupling], 2))
        return solved[..., 0] - centred, solved[..., 1:]

    def smooth(self, information: np.ndarray, shift: np.ndarray, *, causal: bool = False) -> Belief:
        """The posterior, for `information` (n, d, d) that is positive definite. If `causal`, it is the filter's."""
        return self.belief(information, shift, self.states(information, shift, causal=causal))

    def belief(self, information: np.ndarray, shift: np.ndarray, states: Belief) -> Belief:
        """Of all samples, given the `states` of those on tracks."""
        positions, covariance, position = np.empty_like(shift), np.empty_like(information), slice(self.dimensions)
        positions[self.order] = states.positions[:, position]
        covariance[self.order] = states.covariance[:, position, position]
        if len(self.order) < self.samples:
            lone = self.whole_order[len(self.order) :]
            covariance[lone] = np.linalg.inv(information[lone])
            positions[lone] = np.matvec(covariance[lone], shift[lone])
        return Belief(positions, covariance)

    def states(
        self, information: np.ndarray, shift: np.ndarray, *, causal: bool, known: Belief | None = None
    ) -> Belief:
        """Position and velocity (m,) along the order: the filter's if `causal`, or else the two-filter smoother's.

        The first k samples may be the starts of tracks whose states are `known` (k,), in place of their evidence.
        """
        (diagonal, below), own = self._precision(information), self._state_shift(shift)
        _, leaving, _ = self._prior_blocks
        if known:
            slots = self.order < len(known)
            known_precision = np.linalg.inv(known.covariance[self.order[slots]])
            diagonal[slots] = leaving[slots] + known_precision
            own[slots] = np.matvec(known_precision, known.positions[self.order[slots]])
        precision, total = banded.eliminate(diagonal, below, own)
        return _gaussian(precision - leaving, total) if causal else _smoothed(diagonal, below, own, precision, total)

    def both_states(self, information: np.ndarray, shift: np.ndarray) -> tuple[Belief, Belief]:
        """The filter's `states` and the smoother's, which share the forward pass."""
        (diagonal, below), own = self._precision(information), self._state_shift(shift)
        _, leaving, _ = self._prior_blocks
        precision, total = banded.eliminate(diagonal, below, own)
        return _gaussian(precision - leaving, total), _smoothed(diagonal, below, own, precision, total)

    def log_marginal(self, information: np.ndarray, shift: np.ndarray) -> float:
        """The log marginal likelihood of the evidence under this prior, up to a constant."""
        factor = banded.cholesky(*self._precision(information))
        whitened = banded.whiten(factor, self._state_shift(shift))
        noise = self.transitions[1][np.isfinite(self.gaps_s)]
        starts = len(self.order) - len(noise)
        log_det_of_one_axis = np.log(np.linalg.det(noise)).sum() + starts * np.log(self._velocity_variance)
        return float((whitened**2).sum() / 2 - np.log(factor[0]).sum() - self.dimensions * log_det_of_one_axis / 2)

    def pausing(self, is_paused: np.ndarray) -> Self:
        """With these linked samples (a mask) held where the one before is. Their time passes to the next step."""
        paused = (is_paused & self.is_linked)[self.order]
        if not paused.any():
            return self
        held_s = np.bincount(np.cumsum(~paused), np.where(paused, self.gaps_s, 0), minlength=1)
        gaps_s = np.zeros(len(paused))
        gaps_s[~paused] = self.gaps_s[~paused] + held_s[:-1]
        return replace(self, gaps_s=gaps_s)

    @cached_property
    def transitions(self) -> tuple[np.ndarray, np.ndarray]:
        """Transition matrices F and process noise Q (m, 2, 2) of one axis' (position, velocity), into each row.

        With a = gap / τ, l = 1 - exp(-a) and k = 1 - exp(-2 a): F = [[1, τ l], [0, 1 - l]], and
        Q = s² / d [[τ² (2 a - 4 l + k), τ l²], [τ l², k]].
        """
        memory_s = self.motion.memory_s
        age = np.where(np.isfinite(self.gaps_s), self.gaps_s, memory_s) / memory_s
        lost, lost_twice = -np.expm1(-age), -np.expm1(-2 * age)
        step, noise = np.zeros((len(age), 2, 2)), np.empty((len(age), 2, 2))
        step[:, 0, 0], step[:, 0, 1], step[:, 1, 1] = 1, memory_s * lost, 1 - lost
        noise[:, 0, 0], noise[:, 1, 1] = memory_s**2 * np.maximum(2 * age - 4 * lost + lost_twice, 0), lost_twice
        noise[:, 0, 1] = noise[:, 1, 0] = memory_s * lost * lost
        jitter = np.array([[_JITTER * self.motion.step_s**2, 0], [0, _JITTER]])
        return step, self._velocity_variance * (noise * self.noise_scales[:, None, None] + jitter)

    def on_all_axes(self, blocks: np.ndarray) -> np.ndarray:
        """Matrices (m, 2 d, 2 d) of the whole state, from those (m, 2, 2) of one axis."""
        size = self.dimensions
        result = np.zeros((len(blocks), 2 * size, 2 * size))
        for axis in range(size):
            result[:, axis::size, axis::size] = blocks
        return result

    @property
    def _velocity_variance(self) -> float:
        return self.motion.speed_mps**2 / self.dimensions

    @cached_property
    def _prior_blocks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The prior's precision: Q⁻¹ of the step in plus Fᵀ Q⁻¹ F of the step out; the latter; -Q⁻¹ F between rows."""
        step, noise = self.transitions
        starts = np.isinf(self.gaps_s)
        arriving = np.where(starts[:, None, None], 0, inverse(noise))
        between = -arriving @ step
        leaving = np.zeros(arriving.shape)
        leaving[:-1] = -step[1:].mT @ between[1:]
        arriving[starts, 1, 1] = 1 / self._velocity_variance
        # The excess on the diagonal keeps rounding from making the matrix indefinite.
        diagonal = (arriving + leaving) * (1 + 1e-14 * identity(2))
        return self.on_all_axes(diagonal), self.on_all_axes(leaving), self.on_all_axes(between[1:])

    def _precision(self, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        diagonal, _, between = self._prior_blocks
        diagonal = diagonal.copy()
        diagonal[:, : self.dimensions, : self.dimensions] += information[self.order]
        return diagonal, between

    def _state_shift(self, shift: np.ndarray) -> np.ndarray:
        return np.concatenate([shift[self.order], np.zeros((len(self.order), self.dimensions))], 1)


def _smoothed(
    diagonal: np.ndarray, below: np.ndarray, own: np.ndarray, precision: np.ndarray, total: np.ndarray
) -> Belief:
    """Adds the backward pass over a system to the `precision` and `total` of its forward pass."""
    later, later_total = banded.eliminate(diagonal[::-1], below[::-1].mT, own[::-1])
    return _gaussian(precision + (later[::-1] - diagonal), total + (later_total[::-1] - own))


def _gaussian(precision: np.ndarray, shift: np.ndarray) -> Belief:
    covariance = inverse(precision)
    return Belief(times(covariance, shift), covariance)
