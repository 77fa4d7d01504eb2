"""The error model of an array's angles of arrival (AoA)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from channelchart.positioning.calibration.manifold import beam_widths, grating_periods
from channelchart.storage import storable

# Priors, which only matter with few samples. The direct path tends to be strong and first, and is seldom absent.
_PRIOR_ODDS = np.array([1.0, 1.0, 0.0, -2.0, 0.0])
_PRIOR_LOG_SPREAD = math.log(0.25)  # Beam widths.
_PRIOR_GROWTH = 0.4  # In plain noise it is 0.5.


class Assignment(NamedTuple):
    """The E-step: each path's `errors` (n, paths, axes); the chance (n, paths + 1) that it, or none, `is_direct`; and
    the errors' least-squares `weights` (n, paths, axes)."""

    errors: np.ndarray
    is_direct: np.ndarray
    weights: np.ndarray


@storable("aoa-model")
@dataclass(frozen=True, eq=False)
class AoaModel:
    """Any one of a link's strongest paths û_k may be the direct one, or none:

        p(link | u) = π_0 + V Σ_k π_k t(û_k - u; σ_k), relative to paths from anywhere in the volume V of all cosines.

    Differences are modulo the grating lobes. Student's t has ν = 4 - axes degrees of freedom, so that it falls with
    the square of 1 + ‖(û - u) / σ‖² / ν for any array. Links are as `Receiver.read` gives them, for one array.

    Attributes:
        widths, periods: (axes,) of the beam, and between grating lobes, as cosines.
        log_spreads, growth: σ = widths exp(log_spreads) ((1 - share) / share)^growth.
        odds: (5,) π is the softmax of these times the features of `_path_features`.
        usual_level_db: the level against which a link counts as weak.
    """

    widths: np.ndarray
    periods: np.ndarray
    log_spreads: np.ndarray
    growth: float
    odds: np.ndarray
    usual_level_db: float = 0.0

    @classmethod
    def prior(cls, layout: np.ndarray) -> Self:
        log_spreads = np.full(layout.shape[1], _PRIOR_LOG_SPREAD)
        return cls(beam_widths(layout), grating_periods(layout), log_spreads, _PRIOR_GROWTH, _PRIOR_ODDS)

    @classmethod
    def stacked(cls, models: Sequence[Self]) -> Self:
        """Models of one rank as one, whose `constants` take links (n, models)."""
        parts: dict[str, Any] = {
            part.name: np.array([getattr(one, part.name) for one in models]) for part in fields(cls)
        }
        return cls(**parts)

    def with_spread(self, spread: float, growth: float) -> Self:
        """With σ about this cosine, whatever the beam's width."""
        return replace(self, log_spreads=np.log(spread / self.widths), growth=growth)

    @property
    def usual_log_spread(self) -> float:
        """log σ in beam widths, of a path that holds 95% of its link's power."""
        return float(self.log_spreads.mean() + self.growth * math.log(0.05 / 0.95))

    def within(self, other: AoaModel, factor: float) -> Self:
        """With a usual σ, in beam widths, of at most this factor times the other's."""
        excess = max(0, self.usual_log_spread - other.usual_log_spread - math.log(factor))
        return replace(self, log_spreads=self.log_spreads - excess)

    def spreads(self, link: np.ndarray) -> np.ndarray:
        """σ (n, paths, axes), from a thousandth of a beam to twenty."""
        logs = self.log_spreads[..., None, :] + (np.asarray(self.growth)[..., None] * _weakness(link))[..., None]
        return self.widths[..., None, :] * np.exp(logs.clip(-7, 3))

    def density(self, link: np.ndarray, cosines: np.ndarray, blur: np.ndarray) -> np.ndarray:
        """p(link | u) (n, P), for cosines (axes, n or 1, P), with σ widened by `blur` (n or 1, P)."""
        periods = self.periods[:, None, None].astype(np.float32)
        cycles = (cosines / periods).astype(np.float32, copy=False)
        return mixture_density(self.constants(link)[..., None], cycles, (blur / periods).astype(np.float32, copy=False))

    def constants(self, link: np.ndarray) -> np.ndarray:
        """What `mixture_density` needs of each link (2 + 2 axes, paths, [models,] n), with cosines in periods.

        That is π_0 and each path's height, and for each axis its centre and ν σ².
        """
        freedom, axes, chances = self._freedom, self.widths.shape[-1], self._chances(link).T
        result, periods = np.empty((2 + 2 * axes, *chances[1:].shape), np.float32), self.periods[..., None, :]
        result[0] = chances[-1]
        result[1] = chances[:-1] * ((self._peak * freedom ** (axes / 2))[..., None] / periods.prod(-1))
        result[2::2] = (link["cosines"][..., :axes] / periods).T
        result[3::2] = freedom * (self.spreads(link) / periods).T ** 2
        return result

    def assign(self, link: np.ndarray, cosines: np.ndarray) -> Assignment:
        """For users seen at these cosines (n, axes). A weight is P(direct) (ν + axes) / (ν + ‖error / σ‖²) / σ²."""
        spreads = self.spreads(link)
        errors = link["cosines"][..., : len(self.widths)] - cosines[:, None]
        errors -= self.periods * np.rint(errors / self.periods)
        misfit = 1 + ((errors / spreads) ** 2).sum(2) / self._freedom
        is_direct = self._chances(link)
        is_direct[:, :-1] *= self._peak / (misfit**2 * spreads.prod(2))
        is_direct /= is_direct.sum(1, keepdims=True)
        weights = is_direct[:, :-1] * 4 / (self._freedom * misfit)
        return Assignment(errors, is_direct, weights[..., None] / spreads**2)

    def improved(self, link: np.ndarray, cosines: np.ndarray, counts: np.ndarray) -> Self:
        """After one round of expectation-maximisation, in which each link counts this much (n,)."""
        model = replace(self, usual_level_db=float(np.median(link["level_db"])))
        errors, is_direct, weights = model.assign(link, cosines)
        is_direct, squares = counts[:, None] * is_direct, counts[:, None, None] * weights * errors**2
        return model._with_better_spreads(link, is_direct[:, :-1], squares)._with_better_odds(link, is_direct)

    def _with_better_spreads(self, link: np.ndarray, is_direct: np.ndarray, squares: np.ndarray) -> Self:
        """A Fisher-scoring step on log σ, whose gradient is Σ (weight error² - P(direct))."""
        rank = len(self.widths)
        design = np.zeros((*squares.shape, rank + 1))
        design[..., :rank] = np.eye(rank)
        design[..., rank] = _weakness(link)[..., None]
        design, counts = design.reshape(-1, rank + 1), is_direct.repeat(rank)
        values = np.r_[self.log_spreads, self.growth]
        prior = np.r_[np.full(rank, _PRIOR_LOG_SPREAD), _PRIOR_GROWTH]
        prior_precision = np.r_[np.full(rank, 0.5), 10]
        fisher = 1.3 * design.T @ (counts[:, None] * design)  # 2 for a Gaussian; heavy tails tell less.
        gradient = (squares.ravel() - counts) @ design + prior_precision * (prior - values)
        values += _shortened(np.linalg.solve(fisher + np.diag(prior_precision), gradient), 0.5)
        return replace(self, log_spreads=values[:-1], growth=float(values[-1]))

    def _with_better_odds(self, link: np.ndarray, is_direct: np.ndarray) -> Self:
        """A Newton step of multinomial logistic regression, with a prior of unit variance."""
        chances, features = self._chances(link), self._path_features(link)
        centred = (features - chances[:, None] @ features).reshape(chances.size, -1)
        expected = (chances * is_direct.sum(1, keepdims=True)).reshape(-1, 1)
        hessian = centred.T @ (expected * centred) + np.eye(len(self.odds))
        gradient = is_direct.ravel() @ centred + _PRIOR_ODDS - self.odds
        return replace(self, odds=self.odds + _shortened(np.linalg.solve(hessian, gradient), 1.0))

    @property
    def _freedom(self) -> int:
        return 4 - self.widths.shape[-1]

    @cached_property
    def _peak(self) -> np.ndarray:
        """V times the standard t's density at 0."""
        at_zero = 1 / (math.gamma(self._freedom / 2) * (self._freedom * math.pi) ** (self.widths.shape[-1] / 2))
        return np.asarray(at_zero * np.minimum(self.periods, 2).prod(-1))

    def _chances(self, link: np.ndarray) -> np.ndarray:
        """π (n, paths + 1); the last is that no path is direct."""
        logits = np.einsum("...pf,...f->...p", self._path_features(link), self.odds)
        logits[..., :-1][link["share"] <= 0] = -60
        odds = np.exp(logits - logits.max(-1, keepdims=True))
        return odds / odds.sum(-1, keepdims=True)

    def _path_features(self, link: np.ndarray) -> np.ndarray:
        """(n, paths + 1, 5). A path has its log share, being strongest and being early; "none" has 1 and being weak."""
        share, delay, weakness = link["share"], link["delay_cells"], (self.usual_level_db - link["level_db"]) / 10
        features = np.zeros((*link.shape, share.shape[-1] + 1, self.odds.shape[-1]))
        features[..., :-1, 0] = np.log(np.maximum(share, 1e-6))
        features[..., 0, 1] = 1
        features[..., :-1, 2] = -np.tanh(delay - delay.min(-1, keepdims=True))
        features[..., -1, 3] = 1
        features[..., -1, 4] = np.where(np.isnan(weakness), 0, weakness.clip(-2, 2))
        return features


def mixture_density(constants: np.ndarray, cosines: np.ndarray, blurs: np.ndarray) -> np.ndarray:
    """p(link | u) (...) from `AoaModel.constants` (2 + 2 axes, paths, ...), for one array or for a stack of them.

    The `cosines` and their `blurs` (axes, ...) are float32, and in periods. This is the solver's inner loop.
    """
    added = (4 - len(cosines)) * blurs * blurs
    for axis in range(len(cosines)):
        error = cosines[axis] - constants[2 + 2 * axis]
        error -= np.rint(error)
        error *= error
        variance = constants[3 + 2 * axis] + added[axis]
        error /= variance
        if axis == 0:
            misfit, volume = np.add(error, 1, out=error), variance
        else:
            misfit += error
            volume *= variance
    misfit *= misfit
    misfit *= np.sqrt(volume, out=volume)
    return np.divide(constants[1], misfit, out=misfit).sum(0) + constants[0, 0]


def _weakness(link: np.ndarray) -> np.ndarray:
    """Log of the power outside each path over the power in it."""
    share = link["share"].astype(float).clip(1e-4, 1 - 1e-4)
    return np.log((1 - share) / share)


def _shortened(step: np.ndarray, limit: float) -> np.ndarray:
    return step / max(1, abs(step).max() / limit)
