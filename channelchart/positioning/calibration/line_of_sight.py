"""Whether a link has a line of sight (LoS), judged by its level and by where the user is.

Behind a wall the strongest path is a reflection. It may be as strong and as clean as a direct one, but it is so over
a whole area, in which it points the wrong way.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from channelchart.positioning.solver import Grid
from channelchart.storage import storable

_PRIOR = np.array([4.0, 0.36])  # Even odds 11 dB below the bright level, about what a wall costs.
_PRIOR_PRECISION = np.diag([1.0, 25.0])  # As much as a few links would tell.
_PLACES = 32  # Enough to outline an area, once blurred.
_MAP_CELLS, _MAP_BLUR = 2500, 1.2  # The blur is in cells.
_MAP_SPREAD = 3.0  # In log-odds: how far a place may depart from what its level says.


@storable("line-of-sight")
@dataclass(frozen=True, eq=False)
class LineOfSight:
    """P(LoS | level, x) = ceiling / (1 + exp(-log_odds - slope_per_db (level - bright_db) - m(x))).

    Attributes:
        bright_db: the level that a tenth of the links exceed.
        places_m: (k, 2) where users go. Without LoS, a link's paths are as likely as from any one of these.
        ceiling: below 1, so that no link is beyond doubt.
        grid, visibility: the map m (cells,) of where the array is seen directly. Without a grid, m is 0.
    """

    bright_db: float
    log_odds: float
    slope_per_db: float
    places_m: np.ndarray
    ceiling: float = 0.995
    grid: Grid | None = None
    visibility: np.ndarray | None = None

    @classmethod
    def prior(cls, levels_db: np.ndarray, positions: np.ndarray, least_bright_db: float = -np.inf) -> Self:
        """For links of these levels (n,), NaN where missing, from users at about these positions (k, 2)."""
        bright_db = max(bright_level_db(levels_db), least_bright_db)
        return cls(bright_db, float(_PRIOR[0]), float(_PRIOR[1]), _some(positions))

    def chance(self, levels_db: np.ndarray, points: np.ndarray | None = None) -> np.ndarray:
        """P(LoS) (...) for levels (...) at points (..., 2), or else by the level alone. It is 0 for a missing link."""
        logits = self.log_odds + self.slope_per_db * (levels_db - self.bright_db)
        chances = np.fmax(self.ceiling * expit(logits), 0, dtype=np.float32)  # Which turns NaN into 0.
        return chances if points is None else self.placed(chances, points)

    def placed(self, chances: np.ndarray, points: np.ndarray) -> np.ndarray:
        """These chances (...) by the level alone, for users at points (..., 2)."""
        if self.grid is None:
            return chances
        against = np.maximum(self.ceiling - chances, 0) * np.exp(-self._map_at(points))
        return self.ceiling * chances / (chances + against)

    def refit(self, levels_db: np.ndarray, chances: np.ndarray, positions: np.ndarray) -> Self:
        """By logistic regression of these chances (n,) on levels that are all present."""
        design, mapped = np.c_[np.ones(len(levels_db)), levels_db - self.bright_db], self._map_at(positions)
        values = np.array([self.log_odds, self.slope_per_db])
        for _ in range(6):
            guess = expit(design @ values + mapped)
            hessian = design.T @ ((guess * (1 - guess))[:, None] * design) + _PRIOR_PRECISION
            gradient = (chances - guess) @ design + _PRIOR_PRECISION @ (_PRIOR - values)
            step = np.linalg.solve(hessian, gradient)
            values = values + step / max(1, abs(np.sqrt(_PRIOR_PRECISION) @ step).max())
            values[1] = max(values[1], 0)  # More power never makes a line of sight rarer.
        return replace(self, log_odds=float(values[0]), slope_per_db=float(values[1]), places_m=_some(positions))

    def with_map(
        self,
        levels_db: np.ndarray,
        chances: np.ndarray,
        positions: np.ndarray,
        grid: Grid,
        hint: np.ndarray | float = 0.0,
    ) -> Self:
        """With m on this grid, by local logistic regression of these chances (n,), about a prior mean `hint`."""
        logits = self.log_odds + self.slope_per_db * (levels_db - self.bright_db)
        is_present = np.isfinite(logits)
        logits, chances, cells = logits[is_present], chances[is_present], grid.cells_of(positions[is_present])
        visibility = np.zeros(len(grid.points)) + hint

        def nearby(values: np.ndarray) -> np.ndarray:
            return 2 * np.pi * _MAP_BLUR**2 * grid.smoothed(np.bincount(cells, values, len(visibility)), _MAP_BLUR)

        for _ in range(6):
            guess = expit(logits + visibility[cells])
            curvature = guess * (1 - guess) + 0.02
            total = nearby(chances - guess + curvature * visibility[cells]) + hint / _MAP_SPREAD**2
            visibility = total / (nearby(curvature) + 1 / _MAP_SPREAD**2)
        return replace(self, grid=grid, visibility=visibility.astype(np.float32))

    def mapped(self, frame: np.ndarray) -> Self:
        """In the coordinates [x, y, 1] @ frame, without the map, which does not turn."""
        return replace(self, places_m=self.places_m @ frame[:2] + frame[2], grid=None, visibility=None)

    def _map_at(self, points: np.ndarray) -> np.ndarray:
        if self.grid is None or self.visibility is None:
            return np.zeros(points.shape[:-1], np.float32)
        return self.grid.interpolate(self.visibility[None], points)[0]


def bright_level_db(levels_db: np.ndarray) -> float:
    """The level that a tenth of the present links exceed."""
    present = levels_db[np.isfinite(levels_db)]
    return float(np.quantile(present, 0.9)) if len(present) else 0.0


def _some(positions: np.ndarray) -> np.ndarray:
    return positions[np.linspace(0, len(positions) - 1, _PLACES).astype(int)]
