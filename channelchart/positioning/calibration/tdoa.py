"""Time differences of arrival (TDoA) between arrays on one clock. The user's own clock drops out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from channelchart.features.taps import band_hz, delay_period_s
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS, phasor
from channelchart.positioning.likelihood import NO_BLUR, squared_distances
from channelchart.storage import storable

_REACH_CELLS = 4  # Of delay resolution: about how late the reflections that pass for the direct path come.


class ArrivalTimes(NamedTuple):
    """The measured `ranges_m` and the chances of a line of sight `los`, both (samples, arrays), at arrays whose
    `centres_m` (arrays, 3) have z above the users. Where it depends on the point, `los` is (samples, P, arrays)."""

    ranges_m: np.ndarray
    los: np.ndarray
    centres_m: np.ndarray

    def distances(self, points: np.ndarray) -> list[np.ndarray]:
        """From each array to points (..., 2)."""
        return [np.sqrt(squared_distances(points, centre) + np.float32(centre[2] ** 2)) for centre in self.centres_m]


class PairFit(NamedTuple):
    """For arrays `a` and `b`: the range difference's `errors` in m, their least-squares `weights`, and the chance
    that both paths are direct."""

    a: int
    b: int
    errors: np.ndarray
    weights: np.ndarray
    is_direct: np.ndarray


class _Pair(NamedTuple):
    a: int
    b: int
    error: np.ndarray
    variance: np.ndarray
    direct: np.ndarray  # The two terms of the pair's density.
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
    def pairs(self) -> list[tuple[int, int]]:
        count = len(self.cables_m)
        return [(a, b) for a in range(count) for b in range(a + 1, count) if min(b - a, count + a - b) <= self.partners]

    @property
    def pair_weight(self) -> float:
        """n arrays hold only n - 1 independent differences."""
        return (len(self.cables_m) - 1) / len(self.pairs)

    def log_density(self, arrivals: ArrivalTimes, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
        """The log-likelihood (n, P) of points (n or 1, P, 2), summed over the pairs."""
        total = np.zeros((len(arrivals.ranges_m), points.shape[1]), np.float32)
        for pair in self._compared(arrivals, points, blur_m):
            total += np.log(pair.direct + pair.reflected)
        return np.float32(self.pair_weight) * total

    def los_support(self, arrivals: ArrivalTimes, positions: np.ndarray) -> np.ndarray:
        """The factor (samples, arrays) by which the others' delays raise each array's odds of a line of sight."""
        factors = np.ones(arrivals.los.shape)
        for pair in self._compared(arrivals._replace(los=factors.copy()), positions[:, None], NO_BLUR):
            factors[:, [pair.a, pair.b]] *= 1 + arrivals.los[:, [pair.b, pair.a]] * (pair.direct - self.direct_chance)
        return factors

    def assign(self, arrivals: ArrivalTimes, positions: np.ndarray) -> Iterator[PairFit]:
        """The E-step for each pair, with users at these positions (n, 2)."""
        for pair in self._compared(arrivals, positions[:, None], NO_BLUR):
            is_direct = pair.direct / (pair.direct + pair.reflected)
            weights = is_direct * 4 / (3 * pair.variance + pair.error**2)
            yield PairFit(pair.a, pair.b, pair.error[:, 0], weights[:, 0], is_direct[:, 0])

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
        excess_m = arrivals.ranges_m - np.column_stack(arrivals.distances(positions))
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
        distances = np.column_stack(arrivals.distances(points[rows]))
        scales = np.geomspace(self.reach_m / 50, 2 * self.period_m, 200) / points.std(0).max()
        excess_m, scores = arrivals.ranges_m[rows] - scales[:, None, None] * distances, np.zeros(len(scales))
        # Long waves tolerate a bent chart, and short ones are exact. Each divides the period, so wraps do no harm.
        for waves in np.unique(np.ceil(self.period_m / self.reach_m * np.array([0.25, 0.5, 1, 2]))):
            turns = arrivals.los[rows] * phasor(excess_m * (waves / self.period_m))
            scores += abs(turns.swapaxes(1, 2) @ turns.conj()).sum((1, 2))
        return float(scales[scores.argmax()])

    def _compared(self, arrivals: ArrivalTimes, points: np.ndarray, blur_m: np.ndarray) -> Iterator[_Pair]:
        distances, period = arrivals.distances(points), np.float32(self.period_m)
        ranges = (arrivals.ranges_m - self.cables_m).astype(np.float32)
        for a, b in self.pairs:
            error = (ranges[:, a] - ranges[:, b])[:, None] - (distances[a] - distances[b])
            error -= period * np.rint(error / period)
            variance = (self.spreads_m[a] ** 2 + self.spreads_m[b] ** 2 + 2 * blur_m**2).astype(np.float32)
            chance = (self.direct_chance * arrivals.los[..., a] * arrivals.los[..., b]).astype(np.float32)
            chance = chance.reshape(len(error), -1)
            height = chance * (np.float32(2 / math.pi * self.reach_m) / np.sqrt(3 * variance))
            direct = height / np.square(1 + error * error / (3 * variance))
            yield _Pair(a, b, error, variance, direct, 1 - chance)
