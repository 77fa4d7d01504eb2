"""A radio map of one link: a log-distance path-loss law, and a Gaussian process for the shadowing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dsytrd
from scipy.spatial.distance import cdist

from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import squared_distances
from channelchart.positioning.solver import Grid
from channelchart.storage import storable

_ROWS_TUNED = 250  # Tuning costs the cube of this, eight times.
_MOST_SITES = 900  # Beyond this, samples are averaged in cells, so the cost stops growing.
_LENGTHS = (0.02, 0.045, 0.1, 0.22)  # Of the area's extent. Shorter looks like noise, and longer like the law.
_SHADOW_RATIOS = np.r_[0, np.geomspace(0.03, 100, 16)]  # The shadowing's variance over the noise's.
_SHADOW_PRICE = 4.0  # Twice the log-likelihood that shadowing must add before it is believed: 2 for each parameter.
_SHARING = 30  # About how many estimated positions share one error.
_ANCHORS_FOR_A_LAW = 8  # Its three terms, and enough more to see the scatter.
_SURVEY_HEAD_START = 1.5  # A free place fits some of the shadowing too, but predicts new places worse.
_LEAST_VARIANCE = 1e-3  # dB². No receiver is steadier.


@storable("path-loss")
@dataclass(frozen=True, eq=False)
class PathLoss:
    """Level in dB = law · (1, r, r²) + shadowing + noise, with r = log10 of the range over `range_m`.

    Attributes:
        source_m: (3,) the antennas, with z above the users.
        shadow, length_m: the shadowing's variance in dB², and the length of its Matérn 3/2 correlation.
        noise, noise_growth: the noise's variance in dB² is noise 10^(noise_growth r).
    """

    source_m: np.ndarray
    range_m: float
    law: np.ndarray
    shadow: float
    length_m: float
    noise: float
    noise_growth: float

    @classmethod
    def tuned(cls, levels_db: np.ndarray, belief: Belief, source_m: np.ndarray) -> Self:
        """The variances and length of greatest marginal likelihood."""
        range_m = float(np.sqrt(np.median(squared_distances(belief.positions, source_m)) + source_m[2] ** 2)) or 1.0
        plain = cls(source_m, range_m, np.zeros(3), 0, 1, 1, 0)
        rows = np.flatnonzero(plain._is_placed_well(levels_db, belief))
        rows = rows[belief.rows(rows).surest(_ROWS_TUNED)]
        levels_db, positions = levels_db[rows], belief.positions[rows]
        design, gaps = plain._design(positions), cdist(positions, positions)
        residuals = levels_db - design @ _regress(design, levels_db, levels_db.var() / 20)
        options = []
        for growth in (0.0, 2.0):  # Fading is the same at any range; thermal noise grows with it.
            scale = 10 ** (-growth / 2 * design[:, 1])
            for share in _LENGTHS:
                length_m = share * float(gaps.max() or 1.0)
                cost, noise, ratio = _best_ratio(_matern(gaps / length_m), residuals, scale)
                options.append((cost, noise * ratio, length_m, noise, growth))
        _, shadow, length_m, noise, growth = min(options)
        return replace(plain, shadow=shadow, length_m=length_m, noise=noise, noise_growth=growth)

    def mapped(self, levels_db: np.ndarray, belief: Belief, grid: Grid) -> tuple[Self, np.ndarray]:
        """With its law fitted; and by kriging, the shadowing's mean and the level's variance on the grid (2, cells)."""
        positions = belief.positions
        design = self._design(positions)
        noise = self._noise(design) + _SHARING * self._misplacing_db(belief) ** 2
        if len(positions) > _MOST_SITES:
            means, counts = _cell_means(positions, [positions, design, levels_db[:, None], noise[:, None]])
            positions, design, levels_db, noise = means[0], means[1], means[2][:, 0], means[3][:, 0] / counts
        root = cholesky(self._covariance(cdist(positions, positions)) + np.diag(noise), lower=True)
        white_design, white_levels = (solve_triangular(root, values, lower=True) for values in (design, levels_db))
        law = _regress(white_design, white_levels, 1.0)
        towards_grid = self._covariance(np.sqrt(squared_distances(positions[:, None], grid.points)))
        gains = solve_triangular(root.astype(np.float32), towards_grid, lower=True, check_finite=False)
        shadowing = (white_levels - white_design @ law) @ gains
        variance = np.maximum(self.shadow - (gains**2).sum(0), 0) + self._noise(self._design(grid.points))
        return replace(self, law=law), np.stack([shadowing, variance], dtype=np.float32)

    def trend(self, points: np.ndarray) -> np.ndarray:
        """The law's level in dB at points (..., 2)."""
        decades, (level, slope, bend) = self._decades(points), self.law.tolist()
        return level + decades * (slope + bend * decades)

    def _misplacing_db(self, belief: Belief) -> np.ndarray:
        """The error (n,) in the level that each position's spread causes: about 10 dB for one range."""
        return 10 * np.sqrt(np.trace(belief.covariance, axis1=1, axis2=2)) / self.range_m

    def _is_placed_well(self, levels_db: np.ndarray, belief: Belief) -> np.ndarray:
        """Which samples' misplacing is small beside the anchors' scatter about the law, and cannot pass for it."""
        known = belief.is_certain
        if np.count_nonzero(known) < _ANCHORS_FOR_A_LAW:
            return np.ones(len(belief), bool)
        design, levels_db = self._design(belief.positions[known]), levels_db[known]
        scatter_db = (levels_db - design @ _regress(design, levels_db, levels_db.var() / 20)).std()
        return self._misplacing_db(belief) <= scatter_db / 5

    def _decades(self, points: np.ndarray) -> np.ndarray:
        height = max(abs(float(self.source_m[2])), 1e-3 * self.range_m)
        return np.log10((squared_distances(points, self.source_m) + height**2) / self.range_m**2) / 2

    def _design(self, points: np.ndarray) -> np.ndarray:
        return np.vander(self._decades(points).astype(float), 3, increasing=True)

    def _noise(self, design: np.ndarray) -> np.ndarray:
        return self.noise * 10 ** (self.noise_growth * np.clip(design[:, 1], -1, 1))

    def _covariance(self, gaps_m: np.ndarray) -> np.ndarray:
        return self.shadow * _matern(gaps_m / self.length_m)


def find_source(levels_db: np.ndarray, positions: np.ndarray, surveyed_m: np.ndarray) -> np.ndarray:
    """The place (3,) from which the level falls most steadily with the log of the range.

    That is above the `surveyed_m` place (2,), unless it is NaN or fits far worse than another.
    """
    few = slice(None, None, 1 + len(positions) // 400)
    places = np.r_[Grid.around(positions, 0.3, 600).points, surveyed_m[None][np.isfinite(surveyed_m[:1])]]
    extent_m = float(np.ptp(positions, axis=0).max()) or 1.0
    squares = squared_distances(positions[few], places[:, None])
    falls = levels_db[few].mean() - levels_db[few]
    options = []
    for height_m in extent_m * np.array([0.01, 0.03, 0.1, 0.3]):
        logs = np.log(squares + height_m**2)
        logs -= logs.mean(1, keepdims=True)
        match = logs @ falls / (np.linalg.norm(logs, axis=1) + 1e-9)
        match[-1] *= _SURVEY_HEAD_START if np.isfinite(surveyed_m[0]) else 1
        options.append((match.max(), *places[match.argmax()], height_m))
    return np.array(max(options)[1:])


def _best_ratio(correlation: np.ndarray, residuals: np.ndarray, scale: np.ndarray) -> tuple[float, float, float]:
    """For residuals (n,) of covariance noise (ratio correlation + diag(scale⁻²)): the least -2 log-likelihood, and
    the noise and ratio that reach it. One reduction to a tridiagonal matrix serves all ratios."""
    count = len(residuals)
    # With the residuals as a border, the reduction turns them onto its first axis.
    bordered = np.zeros((count + 1, count + 1), order="F")
    bordered[1:, 0], bordered[1:, 1:] = scale * residuals, correlation * scale * scale[:, None]
    _, diagonal, beside, _, _ = dsytrd(bordered, lower=True, lwork=32 * (count + 1), overwrite_a=True)
    # Eliminating from the last row up leaves pivots whose product is the determinant, and 1 / inverse[0, 0] on top.
    pivots = 1 + _SHADOW_RATIOS * diagonal[1:, None]
    couplings = (_SHADOW_RATIOS * beside[1:, None]) ** 2
    for row in reversed(range(count - 1)):
        pivots[row] -= couplings[row] / pivots[row + 1]
    noises = beside[0] ** 2 / pivots[0] / max(count - 2, 1) + _LEAST_VARIANCE
    costs = count * np.log(noises) + np.log(pivots).sum(0) - 2 * np.log(scale).sum()
    best = (costs + _SHADOW_PRICE * (_SHADOW_RATIOS > 0)).argmin()
    return float(costs[best] + _SHADOW_PRICE * (best > 0)), float(noises[best]), float(_SHADOW_RATIOS[best])


def _cell_means(positions: np.ndarray, tables: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each table's (n, k) mean over the samples of each cell that has any, and their number."""
    cells = Grid.around(positions, 0.01, _MOST_SITES).cells_of(positions)
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return [np.column_stack([np.bincount(cell, column) / counts for column in table.T]) for table in tables], counts


def _regress(design: np.ndarray, levels: np.ndarray, variance: float) -> np.ndarray:
    """Least squares, with priors of 30 dB a decade on the slope and 5 dB on the bend that a noise floor gives."""
    ridge = np.diag([1e-9, 30.0**-2, 5.0**-2]) * (variance + 1e-9)
    return np.linalg.solve(design.T @ design + ridge, design.T @ levels)


def _matern(gaps: np.ndarray) -> np.ndarray:
    scaled = 3**0.5 * gaps
    return (1 + scaled) * np.exp(-scaled)
