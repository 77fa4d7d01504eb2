"""Lays the places out by the bearings of arrays whose poses are unknown, and are fitted anew to each layout.

Distances along the tracks do not tell on which side of a corridor a room lies. Bearings through its walls do.
Points of the plane are complex numbers here, in steps.
"""

from typing import NamedTuple, Self

import numpy as np

from channelchart.positioning.pose_graph.layout import POPULATION, Layouts, Schedule, StepPrior, anneal
from channelchart.positioning.pose_graph.places import Places

_SCHEDULE = Schedule(first_blur=1.5, last_blur=0.7, hottest=3.0, bend=0.45)
_MEMBERS = 5  # The samples that speak for a place.
_HEIGHT = 0.12  # Of the places' spread: a usual array's, above the users.
_FIRST_SPREAD, _LAST_SPREAD, _COOLING = 0.36, 0.06, 0.98  # σ of a cosine, and what a sweep leaves of its excess.
_REFLECTED = 0.1  # The flat part of the likelihood.
_SWEEPS_A_SEARCH = 10
_LOUD_DB = 4.0  # An array is searched for round the places that are about this near to its loudest.
_AXES = np.exp(1j * np.pi * np.arange(16) / 16).astype(np.complex64)  # And their opposites.
_RINGS = np.array([0.12, 0.25, 0.4, 0.6])[:, None] * np.exp(
    2j * np.pi * (np.arange(12) + np.arange(4)[:, None] / 2) / 12
)
_CHECKING = 3  # Two bearings meet anywhere.


def lay_out_by_bearings(places: Places, links: np.ndarray, rng: np.random.Generator) -> tuple[Layouts, float]:
    """Layouts in steps, and the share of the best one's places at which three or more bearings meet.

    The links (samples, arrays) are those of `Receiver.read`, from antennas about half a wavelength apart.
    """
    field, shape = _BearingField(places, links), places.unfolded(4)
    sides = rng.normal(size=(POPULATION, 3))
    across = sides / np.linalg.norm(sides, axis=1, keepdims=True) @ shape[:, 1:].T
    first = np.stack([np.broadcast_to(shape[:, 0], across.shape), across], -1)
    layouts = anneal(places, field, first, np.ones(POPULATION), StepPrior(1.0, 1e-3), _SCHEDULE, rng)
    return layouts, field.checked(layouts.positions[0])


class _Fit(NamedTuple):
    """For (layouts, places, arrays): the cosine's `errors`, their least-squares `weights`, ℓ, and the derivatives of
    the expected cosine by the place and by the array's azimuth."""

    errors: np.ndarray
    weights: np.ndarray
    logs: np.ndarray
    by_place: np.ndarray
    by_azimuth: np.ndarray


class _BearingField:
    """A `Field` with ℓ_a = Σ_k c_ak log(0.1 + 1 / (1 + (û_ak - u_k(x_a))² / σ²)), where c is how pure and how steady
    the bearing û is. It keeps each layout's `centres` and `axes` (layouts, arrays), and narrows σ with each sweep."""

    def __init__(self, places: Places, links: np.ndarray) -> None:
        turns = links["share"][..., 0, None] * np.exp(1j * np.pi * links["cosines"][..., 0, :])
        # The axis whose cosine varies most is the level one.
        level_axis = abs(turns.sum(0)).argmin(1)
        members = places.members(_MEMBERS)
        mean = turns[:, np.arange(links.shape[1]), level_axis][members].mean(1)
        self.turns = (mean * abs(mean)).astype(np.complex64)
        levels_db = np.nan_to_num(links["level_db"], nan=np.nanmin(links["level_db"]))[members].mean(1)
        loud = np.exp((levels_db - levels_db.max(0)) / _LOUD_DB)
        self.loud, self.spacing = loud / loud.sum(0), places.spacing
        self.size = float(np.linalg.norm(places.unfolded().std(0)))
        self.sweeps = 0
        self.centres = self.axes = np.ones((POPULATION, links.shape[1]), complex)

    def blurred(self, blur_m: float) -> Self:
        return self

    def values(self, positions: np.ndarray) -> np.ndarray:
        points = positions @ [1, 1j]
        self._search(points)
        return self._fit(points).logs.sum((1, 2))

    def checked(self, positions: np.ndarray) -> float:
        """The share of these places (places, 2) at which enough clear bearings agree, under the best poses kept."""
        agrees = (abs(self._fit((positions @ [1, 1j])[None]).errors) < _LAST_SPREAD) & (abs(self.turns) > 0.5)
        return float((agrees.sum(2) >= _CHECKING).mean(1).max())

    def slopes(self, positions: np.ndarray) -> np.ndarray:
        points = positions @ [1, 1j]
        if not self.sweeps % _SWEEPS_A_SEARCH:
            self._search(points)
        self.sweeps += 1
        fit = self._polished(points, 1)
        pull = (fit.weights * fit.errors * fit.by_place).sum(2)
        pull /= np.maximum(1, abs(pull) * self.spacing / 2)  # Right under an array it would fling a place away.
        return np.stack([pull.real, pull.imag], -1)

    def _fit(self, points: np.ndarray) -> _Fit:
        offsets, axes = points[..., None] - self.centres[:, None], self.axes[:, None]
        distances = np.sqrt(abs(offsets) ** 2 + (_HEIGHT * self.size) ** 2)
        seen = offsets * axes.conj() / distances
        errors = (np.angle(self.turns) / np.pi - seen.real + 1) % 2 - 1
        spread = _LAST_SPREAD + (_FIRST_SPREAD - _LAST_SPREAD) * _COOLING**self.sweeps
        peak, certainty = 1 / (1 + (errors / spread) ** 2), abs(self.turns)
        weights = certainty * 2 * (peak / spread) ** 2 / (_REFLECTED + peak)
        by_place = (axes - seen.real * offsets / distances) / distances
        return _Fit(errors, weights, certainty * np.log(_REFLECTED + peak), by_place, seen.imag)

    def _polished(self, points: np.ndarray, steps: int) -> _Fit:
        """After so many Gauss-Newton steps on the poses."""
        for _ in range(steps):
            fit = self._fit(points)
            jacobian = np.stack([-fit.by_place.real, -fit.by_place.imag, fit.by_azimuth], -1).swapaxes(1, 2)
            weighted = (fit.weights.swapaxes(1, 2)[..., None] * jacobian).mT
            hessian = weighted @ jacobian + np.diag([0.1, 0.1, 1])
            move = np.linalg.solve(hessian, weighted @ fit.errors.swapaxes(1, 2)[..., None])[..., 0]
            self.centres = self.centres + move[..., 0] + 1j * move[..., 1]
            self.axes = self.axes * np.exp(1j * move[..., 2])
        return self._fit(points)

    def _search(self, points: np.ndarray) -> None:
        """Takes the best pose on a coarse grid wherever, once polished, it beats the one that a layout has."""
        before = self._polished(points, 1).logs.sum(1) if self.sweeps else -np.inf
        centres, axes = self.centres, self.axes
        found = [self._coarse(points.astype(np.complex64), array) for array in range(centres.shape[1])]
        self.centres, self.axes = np.stack(found, -1)
        is_worse = self._polished(points, 3).logs.sum(1) < before
        self.centres, self.axes = np.where(is_worse, centres, self.centres), np.where(is_worse, axes, self.axes)

    def _coarse(self, points: np.ndarray, array: int) -> np.ndarray:
        """Each layout's centre and axis (2, layouts) that best match the cosines as phases, at every other place."""
        centres = ((points @ self.loud[:, array])[:, None] + self.size * np.r_[0, _RINGS.ravel()]).astype(np.complex64)
        offsets, turns = points[:, None, None, ::2] - centres[..., None, None], self.turns[::2, array]
        phases = np.pi * offsets / np.sqrt(abs(offsets) ** 2 + (_HEIGHT * self.size) ** 2)
        phases = phases.real * _AXES.real[:, None] + phases.imag * _AXES.imag[:, None]
        even, odd = np.cos(phases) @ turns.real, np.sin(phases) @ turns.imag
        best = np.concatenate([even + odd, even - odd], 2).reshape(len(points), -1).argmax(1)
        centre, axis = np.divmod(best, 2 * len(_AXES))
        return np.array([centres[np.arange(len(points)), centre], np.r_[_AXES, -_AXES][axis]])
