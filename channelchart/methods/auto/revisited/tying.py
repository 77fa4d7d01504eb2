"""Bundle adjustment under the pose graph: tracks, poses, and where each array is seen directly, all together."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from channelchart.measurements import NO_ANCHORS, Anchors
from channelchart.methods.auto.network import Network
from channelchart.methods.auto.study import Study
from channelchart.positioning import Grid
from channelchart.positioning.calibration.adjustment import FreePositions, adjust, position_information
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.evidence.floor_plan import Walls
from channelchart.positioning.pose_graph.graph import PoseGraph
from channelchart.positioning.pose_graph.places import Places
from channelchart.support import progress
from channelchart.support.seeds import stream

_ROUNDS = 12
_LONGEST_MOVE = 4.0  # Steps, in one round: the linearised turns and speeds hold no farther.
_SURVEY_WEIGHT = 4.0  # Reflections repeat at every visit, and must not outvote the survey.
_ANCHOR_SPREAD = 0.3  # Steps: about what the splines miss.
_HOLD = 6.0  # In spacings of the places.
_MAP_CELLS = 1500


@dataclass(frozen=True, eq=False)
class Tied:
    """The `positions` (samples, 2) and the arrays, and what they are adjusted under.

    `weights` (samples,) are those of each sample's measurements. The deployment may be empty.
    """

    study: Study
    graph: PoseGraph
    anchors: Anchors
    weights: np.ndarray
    deployment: Deployment
    positions: np.ndarray
    hold: Anchors | None = None

    @classmethod
    def of(
        cls,
        study: Study,
        network: Network,
        deployment: Deployment,
        positions: np.ndarray,
        anchors: Anchors,
        walls: Walls | None,
        trust: float,
    ) -> Self:
        """Each place counts as `trust` independent measurements, however often it was visited."""
        graph = replace(network.graph, walls=walls)
        weights = trust * network.places.shares() * graph.splines.is_covered
        return cls(study, graph, anchors, weights, deployment, positions)

    @property
    def step_m(self) -> float:
        return self.graph.step_m(self.positions)

    @property
    def links(self) -> np.ndarray:
        return self.study.links_of(self.deployment)

    def held(self, places: Places) -> Self:
        """With the places kept near where they are. A layout has weighed what no step of this kind can."""
        rows = np.setdiff1d(places.rows, self.anchors.index)
        errors_m = np.full(len(rows), _HOLD * places.spacing * self.step_m)
        return replace(self, hold=Anchors(rows, self.positions[rows], errors_m))

    def settled(self, rounds: int = _ROUNDS) -> Self:
        """From rough positions. Errors are fitted to positions that are blurred less in each round."""
        tied, rng = self, stream(self.study.seed, "tying")
        with progress.task("Tying the tracks together", rounds) as advance:
            for done in range(rounds):
                tied = tied.moved(slack=5 * 0.6**done)
                if done % 2 and done > 1 and tied.deployment.arrays:
                    blur_m = tied.step_m * (0.3 + 2 * 0.75**done)
                    tied = tied._with_errors(tied.positions + rng.normal(0, blur_m, tied.positions.shape), done)
                advance()
        return tied

    def moved(self, slack: float = 0.0) -> Self:
        """After one step, in which the anchors are allowed so many steps of `slack`."""
        deployment, positions = adjust(self.deployment, self.links, self.positions, self._free(slack))
        moves = positions - self.positions
        length = np.sqrt(np.vecdot(moves, moves).mean()) / (_LONGEST_MOVE * self.step_m)
        return replace(self, deployment=deployment, positions=self.positions + moves / max(1, length))

    def covariance(self) -> np.ndarray:
        """(samples, 2, 2), were the model right."""
        information = position_information(self.deployment, self.links, self.positions, self._free())
        return self.graph.covariance(self.positions, information)

    def _free(self, slack: float = 0.0) -> FreePositions:
        spread_m = (_ANCHOR_SPREAD + slack) * self.step_m
        anchors, hold = self.anchors, self.hold or NO_ANCHORS
        positions_m = np.r_[anchors.positions_m[:, :2], hold.positions_m]
        both = Anchors(np.r_[anchors.index, hold.index], positions_m, np.r_[anchors.error_m, hold.error_m])
        return FreePositions(self.graph, both, spread_m, self.weights, _SURVEY_WEIGHT)

    def _with_errors(self, drawn: np.ndarray, done: int) -> Self:
        deployment, links = self.deployment, self.links
        if done == 3 and deployment.tdoa is None and (tdoa := self.study.tdoa_prior(deployment)):
            deployment = deployment.with_clock(tdoa, links, self.positions)
        deployment = deployment.with_errors_of(links, drawn, steps=2)
        if deployment.tdoa and not deployment.tdoa.is_informative:
            deployment = replace(deployment, tdoa=None)
        los = deployment.los_posterior(links, drawn)
        deployment = deployment.with_like_errors(los.sum(0))
        if done % 4 == 3:
            deployment = self._with_maps(deployment, los)
        return replace(self, deployment=deployment)

    def _with_maps(self, deployment: Deployment, los: np.ndarray) -> Deployment:
        grid, walls, arrays = Grid.around(self.positions, 0.1, _MAP_CELLS), self.graph.walls, []
        for (array, link), chances in zip(deployment.each(self.links), los.T, strict=True):
            assert array.line_of_sight is not None
            hint = walls.sight_log_odds(array.pose.centre_m, grid.points) if walls else 0.0
            mapped = array.line_of_sight.with_map(link["level_db"], chances, self.positions, grid, hint)
            arrays.append(replace(array, line_of_sight=mapped))
        return replace(deployment, arrays=tuple(arrays))
