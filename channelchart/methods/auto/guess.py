"""What a start is: first positions, the frame that they are in, and what they came from."""

from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from channelchart.methods.auto.calibrate import Calibrated
from channelchart.methods.auto.network import Network
from channelchart.positioning import Belief, Motion, Ranges, TrainedChart, Walls

CHART_ERROR = 0.05  # Of the users' spread. Charts are seldom better, so none is trained for positions that are.
ANCHORS_TO_CHECK = 20  # So many outvote the estimates, and show an error that all samples share.


class Frame(Enum):
    """What ties the positions to the site."""

    SURVEY = "survey"
    ANCHORS = "anchors"
    FREE = "free"


@dataclass(frozen=True, eq=False)
class Charted:
    """A trained chart as evidence, what it observed of the study, its method's name, and that method's warnings."""

    evidence: TrainedChart
    observed: np.ndarray
    method: str
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Ranged:
    """A path-loss law for surveyed receivers, what it observed, the links left out, and the anchors that it had."""

    evidence: Ranges
    observed: np.ndarray
    misplaced: tuple[int, ...] = ()
    anchors: int = 0


@dataclass(frozen=True, eq=False)
class Start:
    """First positions of the study's solved samples, and the arrays, the chart, the ranges and the network of
    tracks that gave them. `shared_m` (samples,) is the 90% radius of an error that the `belief` leaves out, because
    all samples at a place share it. `walls` is the floor plan, once it has been checked. `confirmed` are
    the rows of the anchors that the network bears out.

    Anchors that fix the frame have moved all these positions, which no fold undoes. So errors at anchors come out too
    small, by a factor of at most `optimism`, and in quadrature by at most `optimism_m`.
    """

    frame: Frame
    belief: Belief
    motion: Motion
    arrays: Calibrated | None = None
    chart: Charted | None = None
    ranges: Ranged | None = None
    network: Network | None = None
    shared_m: np.ndarray | None = None
    walls: Walls | None = None
    confirmed: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    optimism: float = 1.0
    optimism_m: float = np.inf

    @classmethod
    def of(cls, arrays: Calibrated, frame: Frame) -> Start:
        # Time differences leave a similarity open, which uses up two anchors. Bearings alone leave a homography: four.
        used_up = 2 if arrays.deployment.tdoa else 4
        leverage = min(used_up / len(arrays.study.tracks.anchors), 2 / 3) if frame is Frame.ANCHORS else 0
        return cls(frame, arrays.belief, arrays.motion, arrays, optimism=1 / (1 - leverage))

    def honest(self, errors_m: np.ndarray) -> np.ndarray:
        """What these errors at anchors would be had the start not seen them."""
        return np.minimum(self.optimism * errors_m, np.hypot(errors_m, self.optimism_m))

    @property
    def is_sharp(self) -> bool:
        """Whether nine samples in ten are already placed better than a chart would place them."""
        spread_m = np.linalg.norm(self.belief.positions.std(0))
        return bool(np.quantile(self.belief.radius(), 0.9) < CHART_ERROR * spread_m)

    @property
    def in_metres(self) -> bool:
        """Whether positions are in the site's frame."""
        return self.frame is not Frame.FREE

    @property
    def is_triangulated(self) -> bool:
        """Whether the arrays' bearings alone place a sample."""
        return self.arrays is not None and self.arrays.deployment.can_triangulate

    @property
    def places_lone_samples(self) -> bool:
        """Whether a sample is placed by geometry, with no help from anchors or tracks."""
        return self.is_triangulated or self.ranges is not None

    @property
    def can_teach_maps(self) -> bool:
        """False if the positions rest on a path-loss law alone. Maps would learn its errors, and repeat them."""
        return self.ranges is None or self.ranges.anchors >= ANCHORS_TO_CHECK

    @property
    def has_scale(self) -> bool:
        """Whether lengths are metres, which time differences settle even in a free frame."""
        return self.in_metres or (self.arrays is not None and self.arrays.deployment.tdoa is not None)
