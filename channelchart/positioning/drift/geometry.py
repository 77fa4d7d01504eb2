"""How the arrays' poses have changed, from how their bearings meet, with the users' positions left free."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.positioning.calibration.pose import Pose
from channelchart.positioning.calibration.receiver import is_present
from channelchart.positioning.drift.normal import Normal
from channelchart.positioning.drift.parts import SURE, site_parts

# An array's terms: a turn about the vertical and a tilt in radians, a move in m, and a slope of its phases as cosines.
TERMS = 7
TURN, TILT, MOVE, SLOPE = 0, 1, slice(2, 4), slice(4, 7)
_STEP = 1e-5
_SETTLING_STEPS, _STEPS = 3, 8
_VISIBLE = 0.02  # Of a term's information: what must be left once the positions have moved.


def changed(pose: Pose, terms: np.ndarray) -> Pose:
    """The pose after the change that these terms (TERMS,) describe."""
    level_axis = pose.axes[np.linalg.norm(pose.axes[:, :2], axis=1).argmax()] * [1, 1, 0]
    tilt = scipy.spatial.transform.Rotation.from_rotvec(terms[TILT] * level_axis / (np.linalg.norm(level_axis) + 1e-12))
    axes = pose.axes @ (scipy.spatial.transform.Rotation.from_rotvec([0, 0, terms[TURN]]) * tilt).as_matrix().T
    return Pose(pose.centre_m + np.r_[terms[MOVE], 0], axes, pose.offsets + terms[SLOPE][: len(axes)])


def link_fits(arrays: Sequence[ArrayModel], links: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each array's mean log-likelihood (parts, arrays) in each part of the site, over that of unrelated bearings.

    A missing link counts as the mean of the others. An array that hears nothing has NaN.
    """
    fits = np.full(links.shape, np.nan)
    for slot, (array, link) in enumerate(zip(arrays, links.T, strict=True)):
        if (heard := is_present(link)).any():
            fits[heard, slot] = np.log(np.add(*array.los_terms(link[heard], positions[heard])) + 1e-12)
            fits[~heard, slot] = fits[heard, slot].mean()
    return np.array([fits[rows].mean(0) for rows in site_parts(positions)])


class PoseChanges(NamedTuple):
    """The `terms` (arrays, TERMS), their standard `errors`, and whether each `is_visible`; the RMS `doubt_m` that the
    errors leave in a typical position; and for each array, the `moves_m` of its centre that are sure."""

    terms: np.ndarray
    errors: np.ndarray
    is_visible: np.ndarray
    doubt_m: float
    moves_m: np.ndarray


@dataclass(frozen=True, eq=False)
class Geometry:
    """The `links` (n, arrays) of users at about these `positions` (n, 2).

    A sample's residuals are r = J dx + A θ + noise of precision W. Without dx, Aᵀ M A θ = Aᵀ M r, where
    M = W - W J (Jᵀ W J + I / s²)⁻¹ Jᵀ W. `spreads_m` (n,) is s, which is small for an anchor.
    """

    arrays: Sequence[ArrayModel]
    links: np.ndarray
    positions: np.ndarray
    spreads_m: np.ndarray | float = np.inf

    def mean_scores(self) -> np.ndarray:
        """Aᵀ M r (arrays * TERMS,) of an average sample, with nothing changed."""
        geometry, terms = self, np.zeros((len(self.arrays), TERMS))
        for _ in range(_SETTLING_STEPS):
            normal, geometry = geometry._linearised(terms)
        return normal.scores.sum(0) / len(self.positions)

    def changes(self, slopes: np.ndarray, is_rephased: np.ndarray, pulls: np.ndarray) -> PoseChanges:
        """From a start at these `slopes` (arrays, 3), which stay free for the arrays whose phases are new.

        `pulls` are training's `mean_scores`.
        """
        terms, kinds = np.zeros((len(self.arrays), TERMS)), np.tile(np.arange(TERMS), len(self.arrays))
        terms[:, SLOPE] = slopes
        geometry, start, is_slope = self, terms.flatten(), kinds >= SLOPE.start
        for step in range(_SETTLING_STEPS + _STEPS):
            normal, geometry = geometry._linearised(terms)
            held = np.where(normal.is_visible, 0, start)  # What the bearings cannot show stays at the start.
            scores = normal.scores - pulls * len(self.positions) / len(normal.scores)
            normal = normal._replace(scores=scores + normal.information @ (terms.ravel() - held))
            free = is_slope & normal.is_visible
            if step >= _SETTLING_STEPS:
                free = normal.chosen(free & is_rephased.repeat(TERMS), kinds <= TILT)
                free = normal.chosen(free, is_slope & free.reshape(terms.shape).any(1).repeat(TERMS))
            values, errors = normal.solved(free)
            before, terms = terms, (values + held).reshape(terms.shape)
            if step > _SETTLING_STEPS and (abs(terms - before).ravel() <= errors / 3).all():
                break
        errors, is_visible = errors.reshape(terms.shape), normal.is_visible.reshape(terms.shape)
        moves_m = np.array([_move_m(normal, free, slot) for slot in range(len(terms))])
        return PoseChanges(terms, errors, is_visible, normal.doubt_m(free), moves_m)

    def _linearised(self, terms: np.ndarray) -> tuple[Normal, Geometry]:
        """The normal equations for a step from these terms, and the geometry after a step of the positions."""
        count, size_m = len(self.positions), float(self.positions.std(0).max()) or 1.0
        columns = [self._columns(slot, own) for slot, own in enumerate(terms)]
        # Each array's [J A r]ᵀ W [J A r] (n, arrays, 10, 10). A is block-diagonal, so this grows as the arrays do.
        products = np.stack([(weights[..., None] * own).mT @ own for own, weights in columns], 1)
        spreads_m = np.broadcast_to(np.minimum(self.spreads_m, size_m), count)
        covariance = np.linalg.inv(products[..., :2, :2].sum(1) + np.eye(2) / spreads_m[:, None, None] ** 2)
        coupling = products[..., :2, 2:-1].swapaxes(1, 2).reshape(count, 2, -1)
        steps_m, moves_m = covariance @ products[..., :2, -1:].sum(1), covariance @ coupling
        direct, parts = products[..., 2:-1, 2:-1], site_parts(self.positions)
        taken_up = [np.tensordot(coupling[rows], moves_m[rows], ((0, 1), (0, 1))) for rows in parts]
        information = np.stack([scipy.linalg.block_diag(*direct[rows].sum(0)) for rows in parts]) - taken_up
        by_sample = products[..., 2:-1, -1].reshape(count, -1) - (coupling * steps_m).sum(1)
        scores = np.stack([by_sample[rows].sum(0) for rows in parts])
        gross = direct.sum(0).diagonal(axis1=1, axis2=2).ravel()
        is_loose = spreads_m >= size_m
        least_share = _VISIBLE if is_loose.all() else min(_VISIBLE, np.mean(~is_loose) / 10)
        is_visible = information.sum(0).diagonal() > least_share * gross + 1e-9
        moved = self.positions + is_loose[:, None] * np.clip(steps_m[..., 0], -size_m / 10, size_m / 10)
        return Normal(information, scores, gross / count, is_visible, moves_m), replace(self, positions=moved)

    def _columns(self, slot: int, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One array's [J A r] (n, axes, 2 + TERMS + 1), and W (n, axes)."""
        link, old = self.links[:, slot], self.arrays[slot]
        array = replace(old, pose=changed(old.pose, terms))
        direct, blocked = array.los_terms(link, self.positions)
        paths = array.aoa.assign(link, array.pose.cosines(self.positions))
        weights = paths.weights.sum(1)
        errors = (paths.weights * paths.errors).sum(1) / (weights + 1e-12)
        by_pose = array.pose.jacobian(self.positions)
        nudged = np.stack([changed(old.pose, terms + _STEP * unit).vector for unit in np.eye(TERMS)], 1)
        by_terms = by_pose @ (nudged - array.pose.vector[:, None]) / _STEP
        by_terms[..., TILT] *= array.manifold.rank > 1  # A line has none, but rounding would make it a turn.
        weights *= (direct / (direct + blocked + 1e-12))[:, None]
        return np.concatenate([-by_pose[..., :2], by_terms, errors[..., None]], 2), weights


def _move_m(normal: Normal, free: np.ndarray, slot: int) -> float:
    """How far this array has surely moved. Turns take up most of a move, so it is tested with its whole pose free."""
    free = free.reshape(-1, TERMS).copy()
    free[slot, : MOVE.stop] = True
    solution = normal.solved(free.ravel() & normal.is_visible)
    distance_m, error_m = (float(np.linalg.norm(part.reshape(-1, TERMS)[slot, MOVE])) for part in solution)
    return distance_m * (distance_m > SURE * error_m)
