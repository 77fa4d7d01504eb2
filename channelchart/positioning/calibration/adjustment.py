"""The one calibration: bundle adjustment of the arrays' poses, their cable delays and the users' positions.

It minimises Σ weight error² over all angles and time differences, plus the priors: the survey on the poses, and the
anchors and the motion on the positions. All move in one Gauss-Newton step, with the positions eliminated by
their Schur complement. Fitting each in turn would crawl: a turned array and a bent chart make up for each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from channelchart.measurements import Anchors
from channelchart.positioning.belief import Belief
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.pose import Pose
from channelchart.positioning.solver.anchors import anchor_information

_LARGEST_MOVE = 0.1  # Of the users' spread, in one step: beyond it the assignment of paths no longer holds.
_OWN_HEIGHT = 0.03  # Of the spread of a guessed height: how well a survey gives one array's height against another's.
_DAMPINGS = 6.0 ** np.arange(10) - 1  # Tried in turn, in units of the prior's precision.


class PositionPrior(Protocol):
    """All that is known of the positions besides the arrays' measurements."""

    @property
    def is_scale_free(self) -> bool:
        """False if it favours a small chart."""

    def moves(
        self, positions: np.ndarray, information: np.ndarray, pull: np.ndarray, coupling: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The Gauss-Newton step (n, 2) under evidence with this `information` (n, 2, 2) and `pull` (n, 2), and the
        response (n, 2, k) to the further pulls `coupling` (n, 2, k)."""


@dataclass(frozen=True, eq=False)
class FreePositions:
    """The `prior` and the `anchors` of positions that are free to move, the `weights` (samples,) of each sample's
    measurements, and the `survey_weight`, a factor on the precision of surveyed poses and of the cables.

    An exact anchor is allowed `anchor_spread_m`.
    """

    prior: PositionPrior
    anchors: Anchors
    anchor_spread_m: float
    weights: np.ndarray
    survey_weight: float = 1.0


class _Rows(NamedTuple):
    """One linearised measurement a sample: its `errors` and `weights` (n,), and its derivatives by the position
    (n, 2) and by the parameters (n, k) that stand in these `columns` (k,)."""

    errors: np.ndarray
    weights: np.ndarray
    by_position: np.ndarray
    by_parameters: np.ndarray
    columns: np.ndarray


class _Reduced(NamedTuple):
    """The normal equations over the parameters alone. After a step s the positions move by settling - following s."""

    hessian: np.ndarray
    gradient: np.ndarray
    settling: np.ndarray
    following: np.ndarray


def adjust(
    deployment: Deployment, links: np.ndarray, positions: np.ndarray, free: FreePositions | None = None
) -> tuple[Deployment, np.ndarray]:
    """The arrays and the positions (n, 2) after one step. Without `free`, the positions are known and stay."""
    parameters = _Parameters(deployment)
    if free is None and not parameters.spreads.any():
        return deployment, positions
    system, angles = _linearised(parameters, links, positions, free)
    step = _damped_step(system, parameters, angles, positions) if free is None else _limited_step(system, positions)
    return parameters.moved(step), positions + system.settling - system.following @ step


def shared_covariance(
    deployment: Deployment, links: np.ndarray, positions: np.ndarray, free: FreePositions
) -> np.ndarray:
    """What the doubt about the poses adds to each position's covariance (n, 2, 2): F C⁻¹ Fᵀ, with F = A⁻¹ B."""
    system, _ = _linearised(_Parameters(deployment), links, positions, free)
    return free.survey_weight * system.following @ np.linalg.inv(system.hessian) @ system.following.swapaxes(1, 2)


def position_information(
    deployment: Deployment, links: np.ndarray, positions: np.ndarray, free: FreePositions
) -> np.ndarray:
    """What the measurements and the anchors say (n, 2, 2) of each position."""
    return _on_positions(_rows(_Parameters(deployment), links, positions, free)[0], positions, free)[0]


def fit_at(deployment: Deployment, links: np.ndarray, belief: Belief, rounds: int) -> Deployment:
    """The poses and the errors for users whose positions are given, by expectation-maximisation."""
    drawn = belief.draw()
    for _ in range(rounds):
        deployment = adjust(deployment, links, belief.positions)[0].with_errors_of(links, drawn, steps=1)
    return deployment


class _Parameters:
    """Every pose's vector and then the cable delays, in one row, each in units of its prior's spread."""

    def __init__(self, deployment: Deployment) -> None:
        arrays, tdoa = deployment.arrays, deployment.tdoa
        self.deployment = deployment
        spreads = [array.prior_spread.vector for array in arrays]
        strayed = [array.pose.vector - array.prior.vector for array in arrays]
        spreads.append(np.full(len(arrays), tdoa.cable_spread_m) if tdoa else np.zeros(0))
        strayed.append(tdoa.cables_m - tdoa.cables_m.mean() if tdoa else np.zeros(0))
        self.spreads = np.concatenate(spreads)
        self.strayed = np.concatenate(strayed) / np.where(self.spreads > 0, self.spreads, 1)
        *self.poses, self.cables = np.split(
            np.arange(len(self.spreads)), np.cumsum([*map(len, spreads[:-1])], dtype=int)
        )

    def precision(self, survey_weight: float = 1.0) -> np.ndarray:
        """The prior's (parameters, parameters). A survey's heights share one error: that of the users' height."""
        precision, heights = np.eye(len(self.spreads)), []
        for array, columns in zip(self.deployment.arrays, self.poses, strict=True):
            if array.is_surveyed:
                precision[columns, columns] = survey_weight
                heights.append(columns[2])
        precision[self.cables, self.cables] = survey_weight
        if heights:
            shared = np.full((len(heights), len(heights)), 1 / len(heights))
            apart = (np.eye(len(heights)) - shared) / _OWN_HEIGHT**2
            precision[np.ix_(heights, heights)] = survey_weight * (shared / len(heights) + apart)
        return precision

    def moved(self, step: np.ndarray) -> Deployment:
        change, tdoa = step * self.spreads, self.deployment.tdoa
        arrays = [
            replace(array, pose=Pose.of_vector(array.pose.vector + change[columns]))
            for array, columns in zip(self.deployment.arrays, self.poses, strict=True)
        ]
        return Deployment(tuple(arrays), tdoa and replace(tdoa, cables_m=tdoa.cables_m + change[self.cables]))


def _linearised(
    parameters: _Parameters, links: np.ndarray, positions: np.ndarray, free: FreePositions | None
) -> tuple[_Reduced, list[_Rows]]:
    """The normal equations, and the rows of the angles."""
    rows, angles = _rows(parameters, links, positions, free)
    return _reduced(rows, parameters, positions, free, has_scale=parameters.deployment.tdoa is not None), angles


def _rows(
    parameters: _Parameters, links: np.ndarray, positions: np.ndarray, free: FreePositions | None
) -> tuple[list[_Rows], list[_Rows]]:
    """Of all measurements, and of the angles alone."""
    deployment = parameters.deployment
    los = deployment.los_posterior(links, positions)
    angles = list(_angle_rows(deployment, links, positions, los, parameters))
    rows = [*angles, *_delay_rows(deployment, links, positions, los, parameters)]
    if free is not None:
        rows = [part._replace(weights=part.weights * free.weights) for part in rows]
    return rows, angles


def _angle_rows(
    deployment: Deployment, links: np.ndarray, positions: np.ndarray, los: np.ndarray, parameters: _Parameters
) -> Iterator[_Rows]:
    """One for each axis of each array. A link's paths merge into their weighted mean."""
    for slot, (array, link) in enumerate(deployment.each(links)):
        errors, _, weights = array.aoa.assign(link, array.pose.cosines(positions))
        total = weights.sum(1)
        mean = (weights * errors).sum(1) / np.maximum(total, 1e-300)
        columns = parameters.poses[slot]
        for axis, slopes in enumerate(array.pose.jacobian(positions).swapaxes(0, 1)):
            by_pose = slopes * parameters.spreads[columns]
            yield _Rows(mean[:, axis], los[:, slot] * total[:, axis], -slopes[:, :2], by_pose, columns)


def _delay_rows(
    deployment: Deployment, links: np.ndarray, positions: np.ndarray, los: np.ndarray, parameters: _Parameters
) -> Iterator[_Rows]:
    """One for each pair of arrays: the difference ‖x - c_a‖ - ‖x - c_b‖ + cable_a - cable_b."""
    if (tdoa := deployment.tdoa) is None:
        return
    units = [array.pose.towards(positions)[0] for array in deployment.arrays]
    ones = np.ones(len(positions))
    for a, b, errors, weights, _ in tdoa.assign(deployment.arrivals(links, los), positions):
        columns = np.r_[parameters.poses[a][:3], parameters.poses[b][:3], parameters.cables[[a, b]]]
        slopes = np.c_[-units[a], units[b], ones, -ones] * parameters.spreads[columns]
        yield _Rows(errors, tdoa.pair_weight * weights, (units[a] - units[b])[:, :2], slopes, columns)


def _reduced(
    rows: list[_Rows], parameters: _Parameters, positions: np.ndarray, free: FreePositions | None, *, has_scale: bool
) -> _Reduced:
    """From the normal equations [[A, B], [Bᵀ, C]] [dx, s] = [a, c] to (C - Bᵀ A⁻¹ B) s = c - Bᵀ A⁻¹ a."""
    hessian = parameters.precision(free.survey_weight if free else 1)
    gradient = -hessian @ parameters.strayed
    for part in rows:
        weighted = part.weights[:, None] * part.by_parameters
        hessian[np.ix_(part.columns, part.columns)] += part.by_parameters.T @ weighted
        gradient[part.columns] += part.errors @ weighted
    coupling = np.zeros((*positions.shape, len(gradient)))
    if free is None:
        return _Reduced(hessian, gradient, np.zeros_like(positions), coupling)

    information, pull = _on_positions(rows, positions, free)
    for part in rows:
        weighted = part.weights[:, None] * part.by_position
        coupling[:, :, part.columns] += weighted[:, :, None] * part.by_parameters[:, None]
    settling, following = free.prior.moves(positions, information, pull, coupling)
    # Only delays hold the scale against a prior that favours a small chart; otherwise that prior has no vote.
    has_vote = has_scale or free.prior.is_scale_free
    drift = settling if has_vote else np.linalg.solve(information, pull[..., None])
    drawn = following if has_vote else np.linalg.solve(information, coupling)
    flat = coupling.reshape(positions.size, -1)
    return _Reduced(hessian - flat.T @ drawn.reshape(flat.shape), gradient - drift.ravel() @ flat, settling, following)


def _on_positions(rows: list[_Rows], positions: np.ndarray, free: FreePositions) -> tuple[np.ndarray, np.ndarray]:
    """The information (n, 2, 2) and the pull (n, 2) of these rows and the anchors."""
    information, pull = anchor_information(free.anchors, free.anchor_spread_m, positions)
    information += np.eye(2) / _size(positions) ** 2 * (not free.prior.is_scale_free)
    for part in rows:
        weighted = part.weights[:, None] * part.by_position
        information += weighted[:, :, None] * part.by_position[:, None]
        pull += part.errors[:, None] * weighted
    return information, pull


def _limited_step(system: _Reduced, positions: np.ndarray) -> np.ndarray:
    """The Gauss-Newton step, shortened if it would move the positions far."""
    step = np.linalg.solve(system.hessian, system.gradient)
    move = np.sqrt(np.mean((system.following @ step) ** 2))
    return step / max(1, move / (_LARGEST_MOVE * _size(positions)))


def _damped_step(system: _Reduced, parameters: _Parameters, angles: list[_Rows], positions: np.ndarray) -> np.ndarray:
    """The least damped step that lowers the cost (Levenberg-Marquardt). Few known positions leave an array's range
    and height so weakly determined that a plain step overshoots."""

    def cosines(deployment: Deployment) -> np.ndarray:
        return np.array([cosine for array in deployment.arrays for cosine in array.pose.view(positions)[0]])

    before, precision = cosines(parameters.deployment), parameters.precision()
    for damping in _DAMPINGS:
        step = np.linalg.solve(system.hessian + damping * np.eye(len(system.gradient)), system.gradient)
        growth = step @ precision @ (step + 2 * parameters.strayed)
        for part, change in zip(angles, cosines(parameters.moved(step)) - before, strict=True):
            growth += part.weights @ (change * (change - 2 * part.errors))
        if growth <= 0:
            return step
    return np.zeros_like(step)


def _size(positions: np.ndarray) -> float:
    return float(positions.std(0).max()) or 1.0
