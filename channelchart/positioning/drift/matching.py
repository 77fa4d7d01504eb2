"""Finds the antennas' new gains and phases by matching new samples to training's, as ICP aligns point clouds.

A sample's beam is b = D b_j and its levels are l = l_j + g, for some reference j from about the same place. The
matches and the drift (D, g) are estimated in turn. That needs no line of sight and no layout.
"""

from typing import NamedTuple, Self

import numpy as np

from channelchart.positioning.drift.parts import site_parts
from channelchart.positioning.drift.responses import Responses
from channelchart.positioning.likelihood import squared_distances

_NEIGHBOURS, _BLIND_NEIGHBOURS = 3, 24
_ROWS_TRIED, _TRIAL_ROUNDS, _FINAL_ROUNDS = 250, 10, 8
_ALIKE = 0.05  # Of a beam's power: a smaller miss is noise.
_ALIKE_DB = 3.0
_ANCHOR_SAY = 5.0  # In arrays.
_HEAD_START = 0.02  # In the mean log miss of an array: a later start must be this much better.


class Drift(NamedTuple):
    """The factors `shapes` (arrays, antennas) by which the beams have changed, and the `gains_db` (arrays,)."""

    shapes: np.ndarray
    gains_db: np.ndarray

    @classmethod
    def none(cls, like: Responses) -> Self:
        return cls(np.ones(like.beams.shape[1:], np.complex64), np.zeros(like.levels_db.shape[1]))

    def undone(self, new: Responses) -> Responses:
        beams = new.beams * np.exp(-1j * np.angle(self.shapes)).astype(np.complex64)
        return Responses(beams, new.levels_db - self.gains_db.astype(np.float32), new.positions)


class Match(NamedTuple):
    """The `drift` of all samples, and that of each of the site's `parts`."""

    drift: Drift
    parts: list[Drift]


def match(new: Responses, old: Responses) -> Match:
    """From three starts: no change, the gains that align the median levels, and those gains with unknown phases."""
    few = new.rows(np.union1d(np.arange(0, len(new.beams), 1 + len(new.beams) // _ROWS_TRIED), _anchors(new)))
    unchanged = Drift.none(new)
    levelled = unchanged._replace(gains_db=_median(new.levels_db) - _median(old.levels_db))
    blind = _fitted(few, old, _nearest(levelled.undone(few), old, _BLIND_NEIGHBOURS, by_beams=False)[0], None)
    trials = [_aligned(few, old, start, _TRIAL_ROUNDS) for start in (unchanged, levelled, blind)]
    costs = [cost + number * _HEAD_START for number, (_, _, cost) in enumerate(trials)]
    drift, nearest, _ = _aligned(new, old, trials[np.argmin(costs)][0], _FINAL_ROUNDS)
    parts = site_parts(old.positions[nearest[:, 0]])
    return Match(drift, [_fitted(new.rows(rows), old, nearest[rows], drift) for rows in parts])


def _aligned(new: Responses, old: Responses, drift: Drift, rounds: int) -> tuple[Drift, np.ndarray, float]:
    """The drift after so many rounds, with the last matches and their cost."""
    for _ in range(rounds):
        nearest, cost = _nearest(drift.undone(new), old, _NEIGHBOURS)
        drift = _fitted(new, old, nearest, drift)
    return drift, nearest, cost


def _nearest(new: Responses, old: Responses, count: int, *, by_beams: bool = True) -> tuple[np.ndarray, float]:
    """The references (n, count) most like each sample, and their mean cost for one array.

    The cost is Σ_arrays log(ε + 1 - |b_jᴴ b|²) + arrays / 2 log(1 + mean (l - l_j)² / σ²). The logs need no scale.
    """
    is_heard = np.isfinite(new.levels_db).any(0) & np.isfinite(old.levels_db).any(0)
    floor_db, arrays = np.nanmin(old.levels_db[:, is_heard], axis=0), max(1, is_heard.sum())
    ours, theirs = (np.fmax(own.levels_db[:, is_heard] - floor_db, 0) / _ALIKE_DB for own in (new, old))
    squares = (ours**2).sum(1)[:, None] + (theirs**2).sum(1) - 2 * ours @ theirs.T
    costs = np.log1p(np.maximum(squares, 0) / float(arrays)) * float(arrays / 2)
    for array in range(new.beams.shape[1] if by_beams else 0):
        cosines = np.ascontiguousarray(new.beams[:, array]) @ old.beams[:, array].conj().T
        costs += np.log(1 + _ALIKE - cosines.real**2 - cosines.imag**2)
    anchors, spacing_m2 = _anchors(new), np.ptp(old.positions, axis=0).max() ** 2 / len(old.positions) + 1e-12
    costs[anchors] += _ANCHOR_SAY * np.log1p(
        squared_distances(new.positions[anchors, None], old.positions) / spacing_m2
    )
    nearest = np.argpartition(costs, min(count, costs.shape[1]) - 1, axis=1)[:, :count]
    return nearest, float(np.take_along_axis(costs, nearest, 1).mean() / arrays)


def _fitted(new: Responses, old: Responses, nearest: np.ndarray, last: Drift | None) -> Drift:
    """D has the phases of the principal eigenvector of Σ w z zᴴ, with z = b ∘ b_j* and w = 1 / (ε + the last miss)."""
    gains_db = _median((new.levels_db[:, None] - old.levels_db[nearest]).reshape(-1, new.levels_db.shape[1]))
    shapes = np.ones(new.beams.shape[1:], np.complex64)
    for array in range(len(shapes)):
        ours, theirs = new.beams[:, array].repeat(nearest.shape[1], 0), old.beams[nearest.ravel(), array]
        products, weights = ours * theirs.conj(), np.ones(len(ours), np.float32)
        if last is not None:
            weights /= 1 + _ALIKE - abs(products @ np.exp(-1j * np.angle(last.shapes[array]))) ** 2
        if not products.any():
            continue
        principal = np.linalg.eigh((weights * products.T) @ products.conj())[1][:, -1]
        powers = [(weights * products.any(1)) @ abs(beams) ** 2 + 1e-6 for beams in (ours, theirs)]
        phases = np.where(products.any(0), np.angle(principal * principal.sum().conj()), 0)
        shapes[array] = np.sqrt(powers[0] / powers[1]) * np.exp(1j * phases)
    return Drift(shapes, gains_db)


def _anchors(responses: Responses) -> np.ndarray:
    return np.flatnonzero(np.isfinite(responses.positions[:, 0]))


def _median(values: np.ndarray) -> np.ndarray:
    """Of each column, without NaN; 0 for one that has nothing else."""
    return np.nanmedian(np.where(np.isfinite(values).any(0), values, 0), axis=0)
