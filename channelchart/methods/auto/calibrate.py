"""Refines the arrays and the positions together: move both in one step, solve, fit the errors, and repeat."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from channelchart.measurements import Anchors
from channelchart.methods.auto.radius import overconfidence
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.weighted import WeightedEvidence
from channelchart.positioning import Bearings, Belief, Chain, Delays, Evidence, Grid, Motion
from channelchart.positioning.calibration.adjustment import FreePositions, adjust, shared_covariance
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.receiver import is_present
from channelchart.positioning.likelihood import combine, log_likelihood_at
from channelchart.support import progress

_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 7  # The errors' spreads take three rounds to leave their prior.
_FEWEST_CELLS = 800  # Coarser cells merge a lone sample's peaks, and refining then picks one by chance.
_SETTLED = 0.3  # Of the radius: a typical move in the last round.
_JOINT_STEPS = 5  # Between two solves, which cost more than all of them.
_INDEPENDENT_PLACES = 100  # About how many places of one site have multipath of their own.
_LEAST_FIT = 0.4  # For each link of a typical sample: its log-likelihood, over that of unrelated bearings.
_UNCHECKED = 1.6  # Two arrays leave none to hold out. Their errors are usually this much above the likelihood's.
_ROWS_SCORED, _ROWS_CHECKED = 300, 1500  # Enough for a mean, and for a quantile.


@dataclass(frozen=True, eq=False)
class Calibrated:
    """Arrays, where they put the study's samples, and the distance along a track over which their errors persist."""

    study: Study
    deployment: Deployment
    belief: Belief
    motion: Motion
    persistence_m: float = 0.0

    @property
    def links(self) -> np.ndarray:
        return self.study.links_of(self.deployment)

    @property
    def bearings(self) -> Bearings:
        assert self.study.front_end is not None
        return Bearings(self.deployment.arrays, self.study.front_end.receiver, self.persistence_m)

    def evidence(self) -> list[Evidence]:
        """Bearings and, on a shared clock, delays. Both take the `links` as their observations."""
        bearings, tdoa = self.bearings, self.deployment.tdoa
        if tdoa is None:
            return [bearings]
        return [bearings, Delays(bearings.arrays, tdoa, bearings.receiver.edge_height, self.persistence_m)]

    def locator(self, grid: Grid) -> WeightedEvidence:
        evidence = self.evidence()
        return WeightedEvidence(tuple(evidence), (1.0,) * len(evidence), self.motion, grid)

    def solved(self, grid: Grid, anchors: Anchors) -> Calibrated:
        """With the positions and the motion found afresh."""
        locator, links = self.locator(grid), self.links
        likelihoods = [piece.likelihood(links) for piece in locator.evidence]
        solution = locator.solve(likelihoods, self.study.tracks, anchors, learn=True)
        return replace(self, belief=solution.belief, motion=solution.motion)

    def mapped(self, frame: np.ndarray) -> Calibrated:
        """In the coordinates [x, y, 1] @ frame, for a similarity `frame` (3, 2)."""
        scale = float(np.linalg.norm(frame[0]))
        motion = replace(self.motion, speed_mps=scale * self.motion.speed_mps)
        deployment, belief = self.deployment.mapped(frame), self.belief.mapped(frame)
        return Calibrated(self.study, deployment, belief, motion, scale * self.persistence_m)

    def bearings_meet(self) -> bool:
        """Whether a typical sample's links fit its position far better than unrelated ones would."""
        links = self.links
        fits = log_likelihood_at(combine([piece.likelihood(links) for piece in self.evidence()]), self.belief)
        present = is_present(links).sum(1)
        return bool(np.median(fits[present > 0] / present[present > 0]) > _LEAST_FIT)

    def score(self) -> float:
        """How well the arrays predict each other: the mean log of a sample's likelihood, averaged over the area."""
        links = self.links[:: 1 + len(self.belief) // _ROWS_SCORED]
        likelihood = combine([piece.likelihood(links) for piece in self.evidence()])
        logs = Grid.around(self.belief.positions, 0.05, 10_000).evaluate(likelihood, np.arange(len(links)))
        return float(np.mean(logsumexp(logs, axis=1, b=1 / logs.shape[1])))

    def pose_error_m(self, anchors: Anchors) -> float:
        """The 90% radius that the doubt about the poses alone gives a typical position."""
        free = _free_positions(Chain.build(self.study.tracks, self.motion), anchors, self.persistence_m)
        covariance = shared_covariance(self.deployment, self.links, self.belief.positions, free)
        return float(np.median(Belief(self.belief.positions, covariance).radius()))

    def overconfidence(self) -> float:
        """The `overconfidence` of the positions, when one array at a time is held out."""
        if len(self.deployment.arrays) < 3 or not self.deployment.can_triangulate:
            return _UNCHECKED if self.deployment.can_triangulate else 1.0
        rows = self.study.tracks.some_rows(_ROWS_CHECKED)
        tracks, locator = (
            self.study.tracks.rows(rows),
            self.locator(search_grid(outline(self.belief.positions), self.study)),
        )

        def solved(links: np.ndarray, start: Belief | None) -> Belief:
            return locator.solve([piece.likelihood(links) for piece in locator.evidence], tracks, start=start).belief

        whole, parts = solved(self.links[rows], None), []
        for slot in range(min(len(self.deployment.arrays), 4)):
            fewer = self.links[rows]
            fewer["level_db"][:, slot] = np.nan
            parts.append(solved(fewer, Belief(whole.positions, 2 * whole.covariance)))
        return overconfidence(whole, parts)


def outline(positions: np.ndarray) -> np.ndarray:
    """Two corners (2, 2) round all but the stray ones of these positions (samples, 2)."""
    return np.quantile(positions, [0.005, 0.995], axis=0)


def search_grid(region_m: np.ndarray, study: Study) -> Grid:
    """Round these points (k, 2). A start needs only a third of the final grid's cells, which is that much faster."""
    cells = study.settings.cells
    return Grid.around(region_m, 0.15, max(cells // 3, min(cells, _FEWEST_CELLS)))


def calibrate(found: Calibrated, anchors: Anchors, region_m: np.ndarray | None = None) -> Calibrated:
    """From rough positions, until they settle. `anchors` are those that are in the positions' frame.

    Users are searched for round the points `region_m`, or else wherever the positions move.
    """
    study, links = found.study, found.links
    with progress.task("Calibrating the arrays") as advance:
        found = with_persistence(found)
        for done in range(1, _MOST_ROUNDS + 1):
            free = _free_positions(Chain.build(study.tracks, found.motion), anchors, found.persistence_m)
            deployment, positions, before = found.deployment, found.belief.positions, found.belief
            for _ in range(_JOINT_STEPS):
                deployment, positions = adjust(deployment, links, positions, free)
            grid = search_grid(outline(positions) if region_m is None else region_m, study)
            found = replace(found, deployment=deployment).solved(grid, anchors)
            deployment = deployment.with_errors_of(links, found.belief.draw())
            if deployment.tdoa and not deployment.tdoa.is_informative:
                deployment = replace(deployment, tdoa=None)
            found = with_persistence(replace(found, deployment=deployment))
            advance()
            moves = np.linalg.norm(found.belief.positions - before.positions, axis=1)
            if done >= _FEWEST_ROUNDS and np.median(moves) <= _SETTLED * np.median(found.belief.radius()):
                break
    return found


def _free_positions(chain: Chain, anchors: Anchors, persistence_m: float) -> FreePositions:
    """Each sample counts by its share of an independent error. Anchors lie farther apart, so theirs is larger."""
    weights = 1 / chain.repeats(persistence_m)
    # Multipath repeats at every visit to a place, which the survey and the anchors must not be outvoted by.
    excess = max(1.0, weights.sum() / _INDEPENDENT_PLACES)
    # A few anchors may all lie where reflections bend the bearings, so they earn their full say only in numbers.
    most = max(1.0, excess * len(anchors) / (len(anchors) + 10))
    weights[anchors.index] = np.minimum(most, weights[anchors.index] * chain.samples / max(1, len(anchors)))
    return FreePositions(chain, anchors, chain.anchor_spread_m, weights, excess)


def with_persistence(found: Calibrated) -> Calibrated:
    """From the integrated autocorrelation time of the strongest paths' errors."""
    links, positions = found.links, found.belief.positions
    los, residuals = found.deployment.los_posterior(links, positions), []
    for (array, link), chance in zip(found.deployment.each(links), los.T, strict=True):
        errors = (array.aoa.assign(link, array.pose.cosines(positions)).errors / array.aoa.spreads(link))[:, 0]
        residuals.append(chance[:, None] * errors / (1 + errors**2 / 9))  # Outliers are brought back to zero.
    values, repeats = np.hstack(residuals), 1.0
    for lag in range(1, 9):
        before, after = values[found.study.tracks.pairs_in_time(lag)[0].T]
        correlation = (before * after).mean() / ((values**2).mean() + 1e-300) if len(before) else 0
        if correlation < 0.03:
            break
        repeats += 2 * correlation
    step_m = found.motion.speed_mps * found.motion.step_s
    return replace(found, persistence_m=float(step_m * np.sqrt(repeats**2 - 1) / 2))  # Inverts `Chain.repeats`.
