"""Heights, on several floors or in the air: a second search, along the vertical through each sample's position."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from channelchart.measurements import NO_ANCHORS, Anchors
from channelchart.measurements.heights import floor_heights, nearest_floor
from channelchart.positioning import Belief, Chain, Evidence, Grid, Likelihood, solve
from channelchart.positioning.solver.memory import Memory
from channelchart.storage import storable

_CELLS = 64  # A dozen for each of five floors.
_STOREY = 0.1  # Of the horizontal extent: beyond the reach of any smoothing.
_KNOWN_HEIGHTS = 256  # Quantiles: enough for every floor that has a share of the anchors.


@storable("heights")
@dataclass(frozen=True, eq=False)
class Heights:
    """The estimate on the 1-D `grid`, moved to the nearest of `known_m` (k,) so that none lies between floors.

    Evidence sees heights above `usual_m` and times `stretch`, since a floor parts two places as a long distance does.
    """

    grid: Grid
    known_m: np.ndarray
    usual_m: float
    stretch: float

    @classmethod
    def of(cls, anchors: Anchors, usual_m: float | None) -> Self | None:
        """None where all users are at about one height."""
        if not anchors.differ_in_height:
            return None
        heights_m = anchors.positions_m[:, 2]
        known_m = np.unique(np.quantile(heights_m, np.linspace(0, 1, _KNOWN_HEIGHTS), method="nearest"))
        storeys_m, stretch = np.diff(floor_heights(heights_m)), 1.0
        if len(storeys_m):
            stretch = max(1.0, _STOREY * float(np.ptp(anchors.positions_m[:, :2], axis=0).max() / storeys_m.min()))
        usual_m = float(np.median(heights_m)) if usual_m is None else usual_m
        return cls(Grid.around(known_m[:, None], 0.1, _CELLS), known_m, usual_m, stretch)

    def seen(self, heights_m: np.ndarray) -> np.ndarray:
        """As evidence sees them."""
        return self.stretch * (heights_m - self.usual_m)

    def __call__(
        self,
        likelihood: Likelihood,
        chain: Chain,
        belief: Belief,
        anchors: Anchors,
        *,
        causal: bool = False,
        memory: Memory | None = None,
    ) -> np.ndarray:
        """z (samples,) of samples at the horizontal `belief`, from a likelihood of points in space."""
        spreads_m = belief.spreads()[:, -1:]

        def vertical(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            lines = np.empty((len(rows), points.shape[1], 3))
            lines[..., :2], lines[..., 2:] = belief.positions[rows, None], self.seen(points)
            return likelihood(rows, lines, np.hypot(self.stretch * blur_m, spreads_m[rows]))

        known = NO_ANCHORS
        if anchors.positions_m.shape[1] == 3:  # The solver reads as many coordinates as its chain has dimensions.
            known = replace(anchors, positions_m=anchors.positions_m[:, ::-1])
        found = solve(
            vertical,
            replace(chain, dimensions=1),
            self.grid,
            known,
            causal=causal,
            rounds=0,
            median=True,
            memory=memory,
        ).belief
        nearest = nearest_floor(found.positions[:, 0], self.known_m)
        return np.where(found.is_certain, found.positions[:, 0], self.known_m[nearest])


def knows_heights(evidence: Evidence) -> bool:
    """Whether it was fitted to positions in space, and so takes points in space."""
    return bool(getattr(evidence, "knows_heights", False))
