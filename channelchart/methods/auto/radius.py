"""How far to trust a position: its 90% error radius, and whether the sample is like those of training."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from channelchart.positioning.belief import RADIUS_IN_SPREADS, Belief
from channelchart.positioning.solver import Grid, Tracks
from channelchart.storage import storable

_UNFAMILIAR_SHARE = 0.01  # Of familiar samples, flagged all the same.
_POOR_SHARE = 0.03  # A stretch must also be this poor for single samples: one that is only a little off is still right.
_STRETCHES_NEEDED = 1000  # They overlap, so fewer cannot give a 1% quantile.
_ERRORS_TO_SHRINK = 20  # Fewer may show that a radius is too small, but not that it is too large.
_ERRORS_FOR_A_FLOOR = 100  # Ten of them exceed the radius.
_FLOORS = np.array([0, 0.5, 1, 2])  # Of the median radius.
_MAP_CELLS, _MAP_NEIGHBOURS = 1000, 16
_NEVER = -1e30  # JSON has no infinity.


@storable("inherited-error")
@dataclass(frozen=True, eq=False)
class InheritedError:
    """The 90% radius `radii_m` (cells,) of the training positions in each cell of a grid, which maps pass on."""

    grid: Grid
    radii_m: np.ndarray

    @classmethod
    def of(cls, positions: np.ndarray, radii_m: np.ndarray) -> Self:
        """From training positions (n, 2) and their radii (n,). A cell takes the mean of those nearest to it."""
        grid = Grid.around(positions, 0.1, _MAP_CELLS)
        nearest = scipy.spatial.KDTree(positions).query(grid.points, _MAP_NEIGHBOURS)[1]
        return cls(grid, grid.smoothed(radii_m[nearest].mean(1), 1.0).astype(np.float32))

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        return self.grid.interpolate(self.radii_m[None], positions)[0]


@storable("error-radius")
@dataclass(frozen=True, eq=False)
class ErrorRadius:
    """The radius is scale √((r² + floor²) (1 + h)), where r is the posterior's 90% radius.

    An anchor's is at most that of its own error.

    Attributes:
        lone, tracked, causal: the scale for a sample on its own, on a track, and on a track in causal mode.
        floors_m: for the same three, the error that no posterior shows, however sharp.
        astray_m: the least radius on a stretch of track that fits poorly, where smoothing has earned nothing.
        leverage: (3, 3), or None unless anchors give the frame. Its error grows away from them, with
            h = [x, 1] leverage [x, 1]ᵀ.
        inherited: added to the radius in quadrature.
    """

    lone: float
    tracked: float
    causal: float
    floors_m: tuple[float, float, float]
    astray_m: float = 0.0
    leverage: np.ndarray | None = None
    inherited: InheritedError | None = None

    def __call__(self, belief: Belief, tracks: Tracks, is_astray: np.ndarray, *, causal: bool) -> np.ndarray:
        scale, floor_m = (self.causal, self.floors_m[2]) if causal else (self.tracked, self.floors_m[1])
        is_linked, anchors = tracks.is_linked(causal=causal), tracks.anchors
        scales, floors_m = np.where(is_linked, scale, self.lone), np.where(is_linked, floor_m, self.floors_m[0])
        radius_m = np.maximum(self._scaled(belief, scales, floors_m), is_astray * self.astray_m)
        if len(anchors):
            # The scale speaks of the evidence. Below 1, it must not shrink what an anchor's own error gives.
            at_anchors_m = np.maximum(radius_m[anchors.index], belief.rows(anchors.index).radius())
            radius_m[anchors.index] = np.minimum(at_anchors_m, RADIUS_IN_SPREADS * anchors.error_m)
        return radius_m

    def of_lone(self, belief: Belief) -> np.ndarray:
        """The radius (samples,) of samples that were located one by one."""
        return self._scaled(belief, self.lone, self.floors_m[0])

    def of_causal(self, belief: Belief) -> np.ndarray:
        """The radius (samples,) of samples that a filter has located."""
        return self._scaled(belief, self.causal, self.floors_m[2])

    def _scaled(self, belief: Belief, scale: float | np.ndarray, floor_m: float | np.ndarray) -> np.ndarray:
        radius_m = scale * np.hypot(belief.radius(), floor_m)
        if self.leverage is not None:
            points = np.c_[belief.positions, np.ones(len(belief))]
            radius_m *= np.sqrt(1 + np.vecdot(points @ self.leverage, points))
        return np.hypot(radius_m, self.inherited(belief.positions)) if self.inherited else radius_m


def leverage_of(anchors_m: np.ndarray) -> np.ndarray:
    """(XᵀX)⁻¹ of an affine fit to anchors (k, 2). Its ridge keeps it finite beside anchors that lie on one line."""
    design = np.c_[anchors_m, np.ones(len(anchors_m))]
    ridge = 0.05 * len(anchors_m) * anchors_m.var(0).sum() + 1e-12
    return np.linalg.inv(design.T @ design + np.diag([ridge, ridge, 0]))


def radius_floor(errors_m: np.ndarray, radii_m: np.ndarray, least_m: float) -> float:
    """The floor under which the 90% quantile of the errors (k,) follows the posterior's radii (k,) best.

    The loss is the pinball loss of their log ratio, so that the sharp samples count as much as the vague ones.
    """
    if len(errors_m) < _ERRORS_FOR_A_FLOOR:
        return least_m
    floors_m = np.maximum(least_m, np.median(radii_m) * _FLOORS)
    logs = np.log((errors_m + 1e-12) / np.hypot(radii_m, floors_m[:, None]))
    excess = logs - np.quantile(logs, 0.9, axis=1, keepdims=True)
    return float(floors_m[np.maximum(0.9 * excess, -0.1 * excess).mean(1).argmin()])


def radius_scale(ratios: np.ndarray, prior: float) -> float:
    """The 90% quantile of held-out errors over their radius, drawn towards the `prior` as far as it is uncertain."""
    if not len(ratios):
        return prior
    # Averaging the quantiles round it takes out some of its noise.
    quantiles = np.quantile(ratios, np.linspace(0.85, 0.95, 5), method="weibull")
    surprise = float(np.log(np.maximum(quantiles, 1e-3) / prior).mean())
    if surprise < 0 and len(ratios) < _ERRORS_TO_SHRINK:
        return prior
    # In logs, the prior is usually off by 0.3, or by as much as it seems to be, and the quantile by 0.8 / √n.
    prior_variance, noise_variance = max(0.3, abs(surprise)) ** 2, 0.8**2 / len(ratios)
    return prior * float(np.exp(surprise * prior_variance / (prior_variance + noise_variance)))


def overconfidence(whole: Belief, parts: Iterable[Belief]) -> float:
    """How much more positions move than they should when some evidence is held out, as in each of the `parts`.

    Were the model right, the move's covariance would be the growth of the posterior's.
    """
    ratios = [np.zeros(1)]
    for part in parts:
        growth, axes = np.linalg.eigh(part.covariance - whole.covariance)
        moves = abs(np.vecdot(part.positions - whole.positions, axes[:, :, -1]))
        is_telling = growth[:, -1] > 0.1 * whole.spreads()[:, 0] ** 2
        ratios.append(moves[is_telling] / np.sqrt(growth[is_telling, -1]))
    return max(1.0, float(np.quantile(np.concatenate(ratios), 0.8)) / 1.28)  # That quantile of |N(0, 1)|.


@storable("familiarity")
@dataclass(frozen=True)
class Familiarity:
    """A sample is unfamiliar if its log-likelihood at its position is below `least_fit`, or if the mean over the
    `stretch` samples round it on its track is below `least_stretch_fit`.

    The log-likelihood has these `weights`, or else the locator's.
    """

    least_fit: float = _NEVER
    least_stretch_fit: float = _NEVER
    stretch: int = 16
    weights: tuple[float, ...] | None = None

    @classmethod
    def of(cls, fits: np.ndarray, tracks: Tracks, weights: tuple[float, ...]) -> Self:
        """The thresholds that flag one in a hundred of these held-out log-likelihoods (samples,)."""
        means, least_stretch_fit = fits[tracks.stretches(cls.stretch)].mean(1), _NEVER
        if len(means) >= _STRETCHES_NEEDED:
            least_stretch_fit = min(_lowest_usual(means), float(np.quantile(fits, _POOR_SHARE)))
        return cls(_lowest_usual(fits), least_stretch_fit, weights=weights)

    def is_astray(self, fits: np.ndarray, tracks: Tracks, *, causal: bool) -> np.ndarray:
        """Which samples (samples,) are in the middle of a stretch that fits poorly; if `causal`, at its end."""
        stretches = tracks.stretches(self.stretch)
        poor = stretches[fits[stretches].mean(1) < self.least_stretch_fit]
        return np.isin(np.arange(len(fits)), poor[:, -1 if causal else self.stretch // 2])


def _lowest_usual(fits: np.ndarray) -> float:
    """The 1% quantile; lower if too few were seen to tell."""
    lowest = np.quantile(fits, _UNFAMILIAR_SHARE)
    return float(lowest - max(0, 1 - len(fits) * _UNFAMILIAR_SHARE) * (np.median(fits) - lowest))
