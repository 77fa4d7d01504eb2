"""Evidence from a radio map: at each place, which links are heard and how loudly. It takes any number of links."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import softmax

from channelchart.measurements import Measurements
from channelchart.positioning.belief import Belief
from channelchart.positioning.evidence.links import link_levels_db
from channelchart.positioning.evidence.metric import Visits
from channelchart.positioning.evidence.mixture import covered_area_m2, mixture_likelihood, student
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.observed import observations
from channelchart.storage import storable
from channelchart.support.blocks import row_blocks

_MOST_PLACES = 1500  # Smoothing costs the square of this, and the model's size grows with it.
_FINEST_CELL = 0.005  # Of the area's extent.
_BANDWIDTHS = (0.5, 1.0, 2.0, 4.0)  # Of the spacing of the places.
_FAR_WEIGHT = 1e-3  # The kernel's heavy tail, which gives a link a level where it was never heard.
_PRIOR_SAMPLES = 5  # What the variance over all places counts for at each.
_RARE = 0.05  # Samples' worth of hearing that every place has, of the links as they are heard anywhere.
_NEVER = 1e-3  # The same, of any link.
_ROWS_TUNED, _PARTS_TUNED = 600, 3  # Ample for five numbers.
_STIFFNESS = 8.0  # Of the prior on their logs. It is firm, because the rows of one visit repeat each other.
_LEAST_FLAT = 1e-4  # No place is ruled out.


@storable("radio-map")
@dataclass(frozen=True, eq=False)
class RadioMap:
    """ℓ(x) = log(ρ_0 + S Σ_j ρ_j t(x - x_j; width_m)) over the likeliest `neighbours` places x_j, with the rest in ρ_0:

        log ρ_j = a log N(levels; means_j, variances_j) + b log N(levels - g; ...) + c Σ log shares_jl + const,

    over the links that were heard. The sample's own gain g has a Gaussian prior of `gain_spread_db`, as phones differ.
    A link that was not heard counts through the shares, which sum to 1 at each place. So a scan that merely broke off
    says little, and rules nothing out. It observes each link's `level_db`, and the sample's `track` and `time_s`.

    Attributes:
        places_m: (places, 2 or 3), the means of the references in cells of side `cell_m`.
        means_db, variances, shares: (places, links), by kernel regression with the bandwidth `reach_m`.
        trust: (a, b, c) times (1 + links heard)^`redundancy`, since links repeat each other. c is near 0 where links
            go missing at any place.
    """

    name: ClassVar[str] = "radio map"
    by_antenna: bool
    places_m: np.ndarray
    means_db: np.ndarray
    variances: np.ndarray
    shares: np.ndarray
    trust: np.ndarray
    cell_m: float = 0.0
    reach_m: float = 0.0
    width_m: float = 0.0
    neighbours: int = 32
    gain_spread_db: float = 5.0
    redundancy: float = 0.5

    @classmethod
    def blank(cls, by_antenna: bool = False) -> Self:
        """One that can `observe`, and is ready for `refit`."""
        return cls(by_antenna, *np.zeros((5, 0)))

    @property
    def persistence_m(self) -> float:
        return self.width_m

    @property
    def knows_heights(self) -> bool:
        return self.places_m.shape[-1] == 3

    def observe(self, measurements: Measurements) -> np.ndarray:
        level_db = link_levels_db(measurements.csi, self.by_antenna)
        return observations(level_db=level_db, track=measurements.track, time_s=measurements.timestamps_s)

    def refit(self, observed: np.ndarray, belief: Belief) -> Self:
        """The first call also settles the bandwidth, the trust and the width, which later ones keep."""
        tuned = self if self.cell_m else self._tuned(observed, belief.positions)
        return tuned._mapped(_Cells.of(observed["level_db"], belief.positions, tuned.cell_m))

    def likelihood(self, observed: np.ndarray) -> Likelihood:
        count = min(self.neighbours, len(self.places_m))
        nearest, weights = np.empty((len(observed), count), int), np.empty((len(observed), count + 1), np.float32)
        for rows in row_blocks(len(observed), len(self.places_m) // 4):
            chances = softmax(np.tensordot(self.trust, self._scores(observed["level_db"][rows]), 1), axis=1)
            nearest[rows] = np.argpartition(-chances, count - 1, axis=1)[:, :count]
            kept = np.take_along_axis(chances, nearest[rows], 1)
            weights[rows] = np.c_[kept, np.maximum(1 - kept.sum(1), _LEAST_FLAT)]
        return mixture_likelihood(self.places_m, nearest, weights, self.width_m, covered_area_m2(self.places_m))

    def _scores(self, levels_db: np.ndarray) -> np.ndarray:
        """The three sums (3, samples, places) of log ρ, as matrix products."""
        is_heard, levels, precisions = np.isfinite(levels_db), np.nan_to_num(levels_db), 1 / self.variances
        constants = self.means_db**2 * precisions + np.log(self.variances)
        squares = levels**2 @ precisions.T - 2 * levels @ (self.means_db * precisions).T + is_heard @ constants.T
        excess = levels @ precisions.T - is_heard @ (self.means_db * precisions).T
        by_gain = excess**2 / (is_heard @ precisions.T + self.gain_spread_db**-2)
        sums = np.stack([-squares / 2, (by_gain - squares) / 2, is_heard @ np.log(self.shares).T])
        return sums / (1 + is_heard.sum(1, keepdims=True, dtype=np.float32)) ** self.redundancy

    def _mapped(self, cells: _Cells) -> Self:
        squares = (cdist(cells.places_m, cells.places_m, "sqeuclidean") / self.reach_m**2).astype(np.float32)
        kernel = np.exp(-np.minimum(squares / 2, 30)) + _FAR_WEIGHT / (1 + squares / 4) ** 2
        heard, total, total_squares = kernel @ cells.sums
        offsets = total / (heard + 1e-6)
        scatter = np.maximum(total_squares - heard * offsets**2, 0)
        usual = max(float(scatter.sum() / max(heard.sum() - np.minimum(heard, 1).sum(), 1)), 0.1)
        # The second factor is the uncertainty of the mean itself.
        variances = (scatter + _PRIOR_SAMPLES * usual) / (heard + _PRIOR_SAMPLES) * (1 + 1 / (heard + 0.3))
        shares = heard + _RARE * cells.sums[0].sum(0) / cells.sums[0].sum(0).max(initial=1) + _NEVER
        shares /= shares.sum(1, keepdims=True)
        means_db = cells.means_db + offsets
        return replace(self, places_m=cells.places_m, means_db=means_db, variances=variances, shares=shares)

    def _tuned(self, observed: np.ndarray, positions: np.ndarray) -> Self:
        """With the numbers under which the maps of other visits best predict the references' positions."""
        cell_m, spacing_m = _cell_size(positions)
        part = Visits.of(observed["track"], observed["time_s"], positions).parts(_PARTS_TUNED)
        splits = [
            (_Cells.of(observed["level_db"][~test], positions[~test], cell_m), np.flatnonzero(test))
            for test in (part == number for number in np.unique(part))
            if not test.all()
        ] or [(_Cells.of(observed["level_db"], positions, cell_m), np.arange(len(part)))]
        options = []
        for bandwidth in _BANDWIDTHS:
            trial, tests = replace(self, cell_m=cell_m, reach_m=bandwidth * spacing_m), []
            for cells, rows in splits:
                rows = rows[:: 1 + len(part) // _ROWS_TUNED]
                scores = trial._mapped(cells)._scores(observed["level_db"][rows])
                tests.append((scores, cdist(positions[rows], cells.places_m, "sqeuclidean").astype(np.float32)))
            cost, trust, width_m = _best_trust(tests, trial.reach_m, covered_area_m2(positions))
            options.append((cost, replace(trial, trust=trust, width_m=width_m)))
            if cost > options[0][0]:
                break
        return min(options, key=lambda option: option[0])[1]


@dataclass(frozen=True, eq=False)
class _Cells:
    """For each cell and link, the `sums` (3, cells, links) of 1, level - `means_db` and its square, where heard."""

    places_m: np.ndarray
    means_db: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, levels_db: np.ndarray, positions: np.ndarray, cell_m: float) -> Self:
        cell = _cell_of(positions, cell_m)
        members = sparse.csr_array((np.ones(len(cell), np.float32), (cell, np.arange(len(cell)))))
        is_heard = np.isfinite(levels_db).astype(np.float32)
        means_db = np.nansum(levels_db, 0) / np.maximum(is_heard.sum(0), 1)
        offsets = np.nan_to_num(levels_db - means_db)
        sums = np.stack([members @ values for values in (is_heard, offsets, offsets**2)])
        return cls(members @ positions / np.bincount(cell)[:, None], means_db, sums)


def _cell_of(positions: np.ndarray, cell_m: float) -> np.ndarray:
    """The number (n,) of each position's cell, among the cells that hold any."""
    steps = ((positions - positions.min(0)) / cell_m).astype(int)
    return np.unique(np.ravel_multi_index(tuple(steps.T), steps.max(0) + 1), return_inverse=True)[1]


def _cell_size(positions: np.ndarray) -> tuple[float, float]:
    """The side of the finest cells that are few enough, and the usual distance between those in use."""
    cell_m = _FINEST_CELL * (float(np.ptp(positions, axis=0).max()) or 1.0)
    while (cell := _cell_of(positions, cell_m)).max() >= _MOST_PLACES:
        cell_m *= 1.15
    places_m = positions[np.unique(cell, return_index=True)[1]]
    gaps_m = KDTree(places_m).query(places_m, [min(3, len(places_m))])[0]
    return cell_m, max(cell_m, float(np.median(gaps_m)))


def _best_trust(
    tests: list[tuple[np.ndarray, np.ndarray]], reach_m: float, area_m2: float
) -> tuple[float, np.ndarray, float]:
    """The least mean of -ℓ at the true positions, and its trust and width.

    Each test has its scores (3, samples, places), and the squared distances from its samples to the places.
    """
    prior = np.log([1.0, 1.0, 2.0, reach_m])
    count = sum(len(squares) for _, squares in tests)

    def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
        trust, variance = np.exp(logs[:-1]).astype(np.float32), float(np.exp(2 * logs[-1]))
        value, gradient = _STIFFNESS * ((logs - prior) ** 2).sum() / 2, _STIFFNESS * (logs - prior)
        for scores, squares in tests:
            exponents = np.tensordot(trust, scores, 1)
            chances = softmax(np.maximum(exponents - exponents.max(1, keepdims=True), -30), axis=1)
            misfit = 1 + squares / (4 * variance)
            terms = chances * student(misfit) * (area_m2 / (2 * np.pi * variance))
            density = terms.sum(1, keepdims=True) + 100 * _LEAST_FLAT  # A few gross misses must not set the width.
            posterior = terms / density
            value -= np.log(density).sum()
            gradient[:-1] -= trust * np.tensordot(scores, posterior - chances * posterior.sum(1, keepdims=True), 2)
            gradient[-1] -= (posterior * (4 - 6 / misfit)).sum()
        return value / count, gradient / count

    bounds = [(-6, 2)] * 3 + [(prior[-1] - 0.7, prior[-1] + 3)]  # Any narrower, and only revisits would count.
    best = minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-3, "maxiter": 15})
    return float(best.fun), np.exp(best.x[:-1]).astype(np.float32), float(np.exp(best.x[-1]))
