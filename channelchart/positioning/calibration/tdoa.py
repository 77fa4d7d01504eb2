"""Time differences of arrival (TDoA) between arrays on one clock. The user's own clock drops out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from channelchart.features.delay_search import delay_period_s
from channelchart.features.taps import band_hz
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS, phasor
from channelchart.positioning.calibration.pose import offsets_from, squared_lengths
from channelchart.positioning.likelihood import NO_BLUR
from channelchart.storage import storable

_MATCHED_CABLES = 0.05  # Of the noise: how far even cables that are cut alike may differ.
_REACH_CELLS = 4  # Of delay resolution: about how late the reflections that pass for the direct path come.


class ArrivalTimes(NamedTuple):
    """The measured `ranges_m` and the chances of a line of sight `los`, both (samples, arrays), at arrays whose
    `centres_m` (arrays, 3) have z above the users."""

    ranges_m: np.ndarray
    los: np.ndarray
    centres_m: np.ndarray

    def distances(self, points: np.ndarray) -> np.ndarray:
        """From each array to points (..., 2), as (arrays, ...)."""
        return distances_m(self.centres_m, points)


def distances_m(centres_m: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From centres (arrays, 3) to points (..., 2), as (arrays, ...)."""
    squares = squared_lengths(offsets_from(centres_m, points, np.float32))
    return np.sqrt(squares, out=squares).reshape(len(centres_m), *points.shape[:-1])


class PairFit(NamedTuple):
    """For arrays `a` and `b`: the range difference's `errors` in m, their least-squares `weights`, and the chance
    that both paths are direct."""

    a: int
    b: int
    errors: np.ndarray
    weights: np.ndarray
    is_direct: np.ndarray


class _Pairs(NamedTuple):
    """Each is (pairs, ...)."""

    error: np.ndarray
    width: np.ndarray  # 3 (σ_a² + σ_b²)
    direct: np.ndarray  # The two terms of a pair's density.
    reflected: np.ndarray


@storable("tdoa-model")
@dataclass(frozen=True, eq=False)
class TdoaModel:
    """Array a measures r_a = ‖x - c_a‖ + cables_m[a] + the user's clock, modulo `period_m`. For a pair of arrays,

        p(r_a - r_b | x) = q reach_m t(error; √(σ_a² + σ_b²)) + 1 - q, with q = direct_chance P(LoS_a) P(LoS_b),

    relative to delays from anywhere within `reach_m`. With three degrees of freedom, Student's t is
    t(e; σ) = 2 / (π √3 σ (1 + e² / (3 σ²))²), and an error's least-squares weight is 4 / (3 σ² + e²).

    Attributes:
        spreads_m: (arrays,) σ.
        direct_chance: that the strongest delays of two arrays that see the user are the direct paths'.
        partners: each array is paired with this many that follow it, so the work grows no faster than the arrays.
    """

    cables_m: np.ndarray
    spreads_m: np.ndarray
    period_m: float
    reach_m: float
    direct_chance: float = 0.9
    partners: int = 3

    @classmethod
    def prior(cls, arrays: int, tones_hz: np.ndarray) -> Self:
        """With no cable delays, and noise of a tenth of the resolution of these subcarriers."""
        cell_m = SPEED_OF_LIGHT_MPS / band_hz(tones_hz)
        period_m = SPEED_OF_LIGHT_MPS * delay_period_s(tones_hz)
        return cls(np.zeros(arrays), np.full(arrays, cell_m / 10), period_m, min(_REACH_CELLS * cell_m, period_m))

    @property
    def is_informative(self) -> bool:
        """False where the delays scatter by half a resolution cell, as they do if the clocks are not shared."""
        return bool(np.median(self.spreads_m) < 0.5 * self.reach_m / _REACH_CELLS)

    @property
    def cable_spread_m(self) -> float:
        """The spread of the cables' prior, taken from the cables themselves (empirical Bayes).

        A shift of all users explains a few centimetres as well as the cables do, so multipath decides between the two
        unless cables that prove about equal are drawn together.
        """
        return float(np.hypot(self.cables_m.std(ddof=1), _MATCHED_CABLES * np.median(self.spreads_m)))

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        count = len(self.cables_m)
        return [(a, b) for a in range(count) for b in range(a + 1, count) if min(b - a, count + a - b) <= self.partners]

    @cached_property
    def pair_weight(self) -> float:
        """n arrays hold only n - 1 independent differences."""
        return (len(self.cables_m) - 1) / len(self.pairs)

    def log_density(
        self, ranges_m: np.ndarray, los: np.ndarray, distances: np.ndarray, blur_m: np.ndarray
    ) -> np.ndarray:
        """The log-likelihood (a, b), summed over the pairs. All but the blur are (arrays, a, b), or broadcast to it."""
        _, _, direct, reflected = self._compared(ranges_m, los, distances, blur_m)
        direct += reflected
        return self.pair_weight * np.log(direct, out=direct).sum(0)

    def los_support(self, arrivals: ArrivalTimes, positions: np.ndarray) -> np.ndarray:
        """The factor (samples, arrays) by which the others' delays raise each array's odds of a line of sight."""
        factors = np.ones(arrivals.los.shape)
        directs = self._compared_at(arrivals._replace(los=factors.copy()), positions).direct
        for (a, b), direct in zip(self.pairs, directs, strict=True):
            factors[:, [a, b]] *= 1 + arrivals.los[:, [b, a]] * (direct - self.direct_chance)
        return factors

    def assign(self, arrivals: ArrivalTimes, positions: np.ndarray) -> Iterator[PairFit]:
        """The E-step for each pair, with users at these positions (n, 2)."""
        errors, width, direct, reflected = self._compared_at(arrivals, positions)
        is_direct = direct / (direct + reflected)
        weights = is_direct * 4 / (width + errors**2)
        for slot, (a, b) in enumerate(self.pairs):
            yield PairFit(a, b, errors[slot, :, 0], weights[slot, :, 0], is_direct[slot, :, 0])

    def with_noise_of(self, arrivals: ArrivalTimes, positions: np.ndarray) -> Self:
        """With σ fitted to users at these positions (n, 2), by expectation-maximisation."""
        model = self
        for _ in range(8):
            squares, counts = np.ones((2, len(self.cables_m)))
            for a, b, errors, weights, is_direct in model.assign(arrivals, positions):
                variances = model.spreads_m[[a, b]] ** 2
                shares = variances / variances.sum()
                squares[[a, b]] += shares * (weights @ errors**2)
                counts[[a, b]] += shares * is_direct.sum()
            spreads_m = model.spreads_m * np.sqrt(squares / counts)
            # Pairs tell sums of variances, which would let one array pass all its noise to the others.
            least_m = max(0.5 * np.median(spreads_m), 1e-3)
            model = replace(model, spreads_m=np.clip(spreads_m, least_m, self.reach_m))
        return model

    def with_cables_of(self, arrivals: ArrivalTimes, positions: np.ndarray) -> Self:
        """With the cable delays that users at these positions (n, 2) agree on most, however long the cables are."""
        excess_m = arrivals.ranges_m - np.column_stack(list(arrivals.distances(positions)))
        # As phases round the period, the delays are the leading eigenvector, and the user's clock cancels.
        turns = arrivals.los * np.exp(2j * np.pi * excess_m / self.period_m)
        leading = np.linalg.eigh(turns.T @ turns.conj())[1][:, -1]
        cables_m = np.angle(leading) * self.period_m / (2 * np.pi)
        # Reflections bias that mean, so the window then narrows onto the mode.
        for width_m in np.geomspace(self.reach_m / 4, np.median(self.spreads_m), 12):
            blurred = replace(self, cables_m=cables_m, spreads_m=np.full(len(cables_m), width_m))
            pulls, totals = np.full((2, len(cables_m)), 1e-9)
            for a, b, errors, weights, _ in blurred.assign(arrivals, positions):
                pulls[[a, b]] += np.array([1, -1]) * (weights @ errors)
                totals[[a, b]] += weights.sum()
            cables_m = cables_m + 0.7 * pulls / totals  # Damped, because both ends of a pair move.
        return replace(self, cables_m=cables_m)

    def best_scale(self, arrivals: ArrivalTimes, points: np.ndarray) -> float:
        """The metres in one unit of a chart with these points (samples, 2) and centres, whatever the cable delays."""
        rows = slice(None, None, 1 + len(points) // 500)
        distances = np.column_stack(list(arrivals.distances(points[rows])))
        scales = np.geomspace(self.reach_m / 50, 2 * self.period_m, 200) / points.std(0).max()
        excess_m, scores = arrivals.ranges_m[rows] - scales[:, None, None] * distances, np.zeros(len(scales))
        # Long waves tolerate a bent chart, and short ones are exact. Each divides the period, so wraps do no harm.
        for waves in np.unique(np.ceil(self.period_m / self.reach_m * np.array([0.25, 0.5, 1, 2]))):
            turns = arrivals.los[rows] * phasor(excess_m * (waves / self.period_m))
            scores += abs(turns.swapaxes(1, 2) @ turns.conj()).sum((1, 2))
        return float(scales[scores.argmax()])

    def _compared_at(self, arrivals: ArrivalTimes, positions: np.ndarray) -> _Pairs:
        ranges_m, los = arrivals.ranges_m.T[..., None], arrivals.los.T[..., None]
        return self._compared(ranges_m, los, arrivals.distances(positions[:, None]), NO_BLUR)

    def _compared(self, ranges_m: np.ndarray, los: np.ndarray, distances: np.ndarray, blur_m: np.ndarray) -> _Pairs:
        (a, b), period = self._ends, np.float32(self.period_m)
        excess = (ranges_m - self.cables_m[:, None, None]).astype(np.float32) - distances
        error = excess.take(a, 0)
        error -= excess.take(b, 0)
        misfit = error / period
        error -= np.multiply(np.rint(misfit, out=misfit), period, out=misfit)
        width = (self._widths + 6 * blur_m**2).astype(np.float32, copy=False)
        chance = (self.direct_chance * los.take(a, 0) * los.take(b, 0)).astype(np.float32, copy=False)
        np.multiply(error, error, out=misfit)
        misfit += width
        misfit /= width
        misfit *= misfit
        height = chance * (np.float32(2 / math.pi * self.reach_m) / np.sqrt(width))
        return _Pairs(error, width, np.divide(height, misfit, out=misfit), 1 - chance)

    @cached_property
    def _ends(self) -> tuple[np.ndarray, ...]:
        return tuple(np.array(self.pairs, int).reshape(-1, 2).T.copy())

    @cached_property
    def _widths(self) -> np.ndarray:
        (a, b), variances = self._ends, self.spreads_m[:, None, None] ** 2
        return (3 * (variances[a] + variances[b])).astype(np.float32)
