"""Evidence from angles of arrival (AoA)."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from channelchart.measurements import Measurements
from channelchart.positioning.belief import Belief
from channelchart.positioning.calibration.adjustment import fit_at
from channelchart.positioning.calibration.array_model import ArrayModel, joint_likelihood
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.front_end import FrontEnd
from channelchart.positioning.calibration.pose_search import best_pose
from channelchart.positioning.calibration.receiver import Receiver
from channelchart.positioning.evidence.residuals import Cause, Residuals
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver import Grid
from channelchart.positioning.solver.coarse_to_fine import coarse_to_fine
from channelchart.storage import storable

_ROWS_FITTED = 1500  # Ample for a dozen parameters an array.


@storable("bearings")
@dataclass(frozen=True, eq=False)
class Bearings:
    """ℓ(x) = Σ_arrays log p(link | x), as `ArrayModel` has it. It observes the links of `Receiver.read`."""

    name: ClassVar[str] = "bearings"
    arrays: tuple[ArrayModel, ...]
    receiver: Receiver
    persistence_m: float = 0.0

    @classmethod
    def surveyed(cls, measurements: Measurements) -> Self | None:
        """From the antenna positions and frequencies; None without them, or if no array gives a direction."""
        front_end = FrontEnd.learn(measurements)
        if front_end is None or not any(front_end.surveyed):
            return None
        return cls(tuple(array for array in front_end.surveyed if array), front_end.receiver)

    @classmethod
    def from_anchors(cls, measurements: Measurements) -> Self | None:
        """For arrays at unknown places; None if no array's directions follow the anchors."""
        front_end = FrontEnd.learn(measurements)
        if front_end is None or not len(measurements.anchors):
            return None
        links = front_end.receiver.read(measurements.rows(measurements.anchors.index), front_end.manifolds)
        places = measurements.anchors.positions_m[:, :2]
        found = [best_pose(manifold, link, places) for manifold, link in zip(front_end.manifolds, links.T, strict=True)]
        return cls(tuple(array for array in found if array), front_end.receiver) if any(found) else None

    def observe(self, measurements: Measurements) -> np.ndarray:
        return self.receiver.read(measurements, [array.manifold for array in self.arrays])

    def refit(self, observed: np.ndarray, belief: Belief) -> Self:
        deployment, rows = Deployment(self.arrays), belief.surest(_ROWS_FITTED)
        if not deployment.can_triangulate and belief.is_certain.any():
            rows = rows[belief.is_certain[rows]]  # An estimate's direction is then this very bearing, or far rougher.
        return replace(self, arrays=fit_at(deployment, observed[rows], belief.rows(rows), 4).arrays)

    def likelihood(self, observed: np.ndarray) -> Likelihood:
        return joint_likelihood(self.arrays, observed)

    def residuals(self, observed: np.ndarray, positions: np.ndarray) -> Residuals:
        """Of the strongest path along each axis, for the links that are likely to have a line of sight."""
        errors, spreads, causes = [], [], list[Cause]()
        for array, link in zip(self.arrays, observed.T, strict=True):
            own = array.aoa.assign(link, array.pose.cosines(positions)).errors[:, 0]
            errors.append(np.where(array.los_prior(link, positions)[:, None] > 0.5, own, np.nan))
            spreads.append(array.aoa.spreads(link)[:, 0])
            causes += [Cause.turn(array.manifold, axis) for axis in range(array.manifold.rank)]
        return Residuals(np.hstack(errors), np.hstack(spreads) ** 2, causes)

    def crossings(self, observed: np.ndarray) -> np.ndarray:
        """Two corners (2, 2) of the region where the bearings meet, searched for well beyond the arrays."""
        wide = Grid.around(Deployment(self.arrays).centres_m[:, :2], 1.5, 10_000)
        few = observed[:: 1 + len(observed) // 500]
        logs = wide.evaluate(coarse_to_fine(self.likelihood(few), wide, np.ones(len(few))), np.arange(len(few)))
        chances = np.exp(np.maximum(logs - logs.max(1, keepdims=True), -30))
        # The users' density, by expectation-maximisation: chance crossings and mirror images seldom recur.
        density = np.ones(len(wide.points), np.float32)
        for _ in range(10):
            density = wide.smoothed(density * ((1 / (chances @ density)) @ chances), 2.0)
        found = wide.points[(chances * density).argmax(1)]
        return np.quantile(found, [0.01, 0.99], axis=0) + wide.cell_m * np.array([[-1], [1]])
