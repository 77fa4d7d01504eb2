"""Evidence that similar channels come from similar places: fingerprinting, for hardware with no calibration."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from channelchart.measurements import Measurements
from channelchart.positioning.belief import Belief
from channelchart.positioning.evidence.metric import Visits, learn_metric
from channelchart.positioning.evidence.mixture import covered_area_m2, mixture_likelihood, student
from channelchart.positioning.evidence.references import References
from channelchart.positioning.evidence.signatures import Features, Signature
from channelchart.positioning.likelihood import Likelihood, squared_distances
from channelchart.positioning.observed import observations
from channelchart.storage import storable
from channelchart.support.blocks import map_blocks
from channelchart.support.threads import map_threads

_MOST_REFERENCES = 20_000  # The time to locate a sample grows with them.
_ROWS_TUNED = 400  # Ample for five numbers.


@storable("similarity")
@dataclass(frozen=True, eq=False)
class Similarity:
    """ℓ(x) = log(ρ_0 + S Σ_j ρ_j t(x - x_j; width_m)) over the `neighbours` references x_j most like the sample.

    S is `area_m2`, and ρ_j ∝ exp(-D_j) for the dissimilarity D = sharpness · (d, g). Here d is the distance between
    features in the learned metric, and g is one minus the squared cosine of the main beams, which keeps each
    antenna's phase. The flat term ρ_0 has D = floor[0] + floor[1] min D. It observes the sample's `signature`,
    and its `track` and `time_s`.

    Attributes:
        mean, metric: (features,) and (features, dimensions).
        points, beams, positions: the references in the metric, their main beams, and where they are, with or
            without their heights.
    """

    name: ClassVar[str] = "similarity"
    signature: Signature
    mean: np.ndarray
    metric: np.ndarray
    points: np.ndarray
    beams: np.ndarray
    positions: np.ndarray
    sharpness: np.ndarray
    floor: np.ndarray
    width_m: float
    area_m2: float
    neighbours: int = 16

    @classmethod
    def blank(cls, measurements: Measurements, learned: Features | None = None) -> Self:
        """One that can `observe`, and is ready for `refit`."""
        none = np.zeros(0)
        signature = replace(Signature.for_shape(*measurements.csi.shape[1:]), learned=learned)
        return cls(signature, none, none, none, none, none, none, none, 1.0, 1.0)

    @classmethod
    def from_anchors(cls, measurements: Measurements) -> Self:
        """With the anchors as its references."""
        known, blank = measurements.rows(measurements.anchors.index), cls.blank(measurements)
        return blank.refit(blank.observe(known), Belief.certain(known.anchors.positions_m))

    @property
    def persistence_m(self) -> float:
        return self.width_m

    @property
    def knows_heights(self) -> bool:
        return self.positions.shape[-1] == 3

    def observe(self, measurements: Measurements) -> np.ndarray:
        signature = self.signature(measurements.csi)
        return observations(signature=signature, track=measurements.track, time_s=measurements.timestamps_s)

    def refit(self, observed: np.ndarray, belief: Belief) -> Self:
        rows = belief.surest(_MOST_REFERENCES)
        signatures, positions = observed["signature"][rows], belief.positions[rows]
        visits = Visits.of(observed["track"][rows], observed["time_s"][rows], positions)
        mean = np.ma.masked_invalid(signatures["features"]).mean(0).filled(0).astype(np.float32)
        features = np.nan_to_num(signatures["features"] - mean)
        metric = learn_metric(features, positions, visits)
        references = {"points": features @ metric, "beams": signatures["beams"].copy(), "positions": positions}
        return replace(self, mean=mean, metric=metric, area_m2=covered_area_m2(positions), **references)._tuned(visits)

    def likelihood(self, observed: np.ndarray) -> Likelihood:
        return mixture_likelihood(self.positions, *self._nearest(observed["signature"]), self.width_m, self.area_m2)

    def _nearest(self, signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's most similar references (samples, neighbours), and ρ (samples, neighbours + 1)."""
        samples, count = len(signatures), min(self.neighbours, len(self.points))
        nearest, weights = np.empty((samples, count), np.int32), np.empty((samples, count + 1), np.float32)

        def find(rows: np.ndarray) -> None:
            nearest[rows], dissimilarity = self._references.nearest(points[rows], signatures["beams"][rows], count)
            weights[rows] = _mixture(dissimilarity, self.floor)

        points = map_blocks(lambda block: np.nan_to_num(block - self.mean) @ self.metric, signatures["features"])
        map_threads(find, self._references.batches(points))
        return nearest, weights

    @cached_property
    def _references(self) -> References:
        return References.of(self.points, self.beams, self.sharpness)

    def _tuned(self, visits: Visits) -> Self:
        """With the sharpness, floor and width under which other visits best predict each reference's position."""
        rows = np.arange(0, len(self.points), 1 + len(self.points) // _ROWS_TUNED)
        distances = self._references.distances(self.points[rows], self.beams[rows])
        distances[:, visits.together(rows)] = 1e3
        count = min(4 * self.neighbours, len(self.points))
        nearest = np.argpartition(distances.sum(0), count - 1, axis=1)[:, :count]
        distances = np.take_along_axis(distances, nearest[None], 2).astype(float)
        squares = squared_distances(self.positions[nearest, :2], self.positions[rows, None]) / self.area_m2

        # The logs of the sharpness, the floor, and the log of the width as a share of the area's side.
        prior = np.array([2.5, 1.5, 4.0, 0.8, np.log(0.05)])
        bounds = [(-3, 6), (-3, 6), (-10, 30), (0, 1), (np.log(0.003), 0)]

        def cost(values: np.ndarray) -> float:
            weights = _mixture(np.tensordot(np.exp(values[:2]), distances, 1), values[2:4])
            variance = np.exp(2 * values[4])
            bumps = student(1 + squares / (4 * variance)) / (2 * np.pi * variance)
            density = (weights[:, :-1] * bumps).sum(1) + weights[:, -1]
            return float(((values - prior) ** 2).sum() / 8 - np.log(density).sum()) / len(rows)

        best = minimize(cost, prior, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-4, "maxiter": 30}).x
        width_m = float(np.exp(best[4]) * self.area_m2**0.5)
        return replace(self, sharpness=np.exp(best[:2]), floor=best[2:4], width_m=width_m)


def _mixture(dissimilarity: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """ρ (samples, neighbours + 1); the last is the flat term's, which never vanishes."""
    flat = floor[0] + floor[1] * dissimilarity.min(1, keepdims=True)
    weights = softmax(-np.c_[dissimilarity, flat], axis=1)
    weights[:, -1] += 1e-4
    return weights
