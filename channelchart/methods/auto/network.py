"""The network of a study's tracks: its revisits, its places and its pose graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.features.multipath import MultipathFeatures
from channelchart.features.revisits import Revisits
from channelchart.features.slow import SlowFeatures
from channelchart.features.timeline import Timeline
from channelchart.features.wideband import WidebandFeatures
from channelchart.methods.auto.study import Study
from channelchart.positioning.pose_graph.graph import PoseGraph
from channelchart.positioning.pose_graph.layout import StepPrior
from channelchart.positioning.pose_graph.places import Places

_FEWEST_SAMPLES = 500  # Fewer seldom pass a place twice.
_SLOW_STEPS, _SLOW_FEATURES = 3, 48
_CONNECTED, _CLOSELY_REVISITED = 0.8, 0.2  # Shares of the samples.
_CLOSE_STEPS = 2.5
_SMALLEST_SITE = 40  # Steps across. In a smaller one, a revisit is no closer than chance.


@dataclass(frozen=True, eq=False)
class Network:
    """Of the study's solved samples. `features` are those that found the revisits."""

    features: SlowFeatures
    revisits: Revisits
    places: Places
    graph: PoseGraph

    @classmethod
    def of(cls, study: Study) -> Self | None:
        """None unless most samples lie on tracks that clearly pass the same places."""
        solved = study.measurements.rows(slice(len(study.tracks)))
        timeline = Timeline.of(solved)
        pairs = timeline.runs(0, _SLOW_STEPS)[0]
        if len(pairs) < max(_FEWEST_SAMPLES, _CONNECTED * len(solved)) or min(solved.csi.shape[2:]) < 2:
            return None
        multipath = MultipathFeatures.extending(WidebandFeatures.fitted(solved), solved)
        taps = multipath.taps(solved.csi)
        features = SlowFeatures.fitted(multipath, *taps, pairs)
        revisits = Revisits.find(features.of_taps(*taps)[:, :_SLOW_FEATURES], timeline)
        revisited = len(np.unique(revisits.pairs[revisits.steps < _CLOSE_STEPS])) / len(solved)
        if revisited < _CLOSELY_REVISITED or revisits.is_connected().mean() < _CONNECTED:
            return None
        places = Places.of(revisits)
        if places.between.max() < _SMALLEST_SITE:
            return None
        return cls(features, revisits, places, PoseGraph.of(revisits))

    @property
    def reach(self) -> float:
        """The steps from the middle of the unfolded site to its farthest place."""
        return float(np.linalg.norm(self.places.unfolded(), axis=1).max())

    def step_prior(self, max_speed_mps: float | None, landmarks_m: np.ndarray) -> StepPrior:
        """Half the top speed or, without one, such that the site is about as large as its landmarks (k, 2) say."""
        if max_speed_mps:
            return StepPrior(0.5 * max_speed_mps * self.revisits.timeline.step_s, 0.35)
        reach_m = np.linalg.norm(landmarks_m - landmarks_m.mean(0), axis=1).max() if len(landmarks_m) else self.reach
        return StepPrior(float(reach_m) / self.reach, 0.5)

    def strain(self, positions: np.ndarray) -> float:
        """How far positions (samples, 2) are from any steady walk: the spread of the logarithm of nearby places'
        distances over those along the tracks."""
        places, points = self.places, positions[self.places.rows]
        a, b = np.nonzero((places.between > places.spacing) & (places.between < 4 * places.spacing))
        logs = np.log(np.linalg.norm(points[a] - points[b], axis=1) / places.between[a, b] + 1e-12)
        return float(abs(logs - np.median(logs)).mean())
