"""The classic baseline: each sample is put at the mean position of the anchors with the most similar features."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from channelchart.features.angular import AngularFeatures
from channelchart.graph import nearest_rows
from channelchart.measurements import Measurements
from channelchart.measurements.heights import floor_heights, nearest_floor
from channelchart.methods.levels import sample_levels
from channelchart.methods.needs import LIVE_ANCHORS
from channelchart.methods.recipe import Estimate, Fitted, LocateOptions, Method
from channelchart.storage import storable
from channelchart.support.settings import Settings


class FingerprintSettings(Settings):
    """`neighbours` anchors are averaged, weighted by inverse distance. `sigma` and `bands` are as in `fad`."""

    neighbours: Annotated[int, Field(ge=1, le=1000)] = 5
    sigma: Annotated[float, Field(ge=0.1)] = 1.0
    bands: Annotated[int, Field(ge=1)] | None = None


@storable("fingerprint-locator")
@dataclass(frozen=True, eq=False)
class FingerprintLocator:
    """Each anchor's `fingerprints` (anchors, features) and `positions_m` (anchors, 2 or 3).

    Where the anchors lie on floors, `floors` (anchors,) numbers them, and only neighbours on one floor are averaged.
    """

    features: AngularFeatures
    fingerprints: np.ndarray
    positions_m: np.ndarray
    neighbours: int
    floors: np.ndarray | None = None

    def estimate(self, measurements: Measurements, options: LocateOptions) -> Estimate:
        distances, nearest = nearest_rows(self.fingerprints, self.features(measurements.csi), self.neighbours)
        weights = 1 / (distances.astype(float) + 1e-12)
        if self.floors is not None:
            weights *= _are_on_likeliest_floor(self.floors[nearest], weights)
        return Estimate(np.einsum("nk,nki->ni", weights / weights.sum(1, keepdims=True), self.positions_m[nearest]))


def _are_on_likeliest_floor(floors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Which neighbours are on the floor that has the most weight; all are (samples, neighbours)."""
    votes = np.column_stack([(weights * (floors == floor)).sum(axis=1) for floor in range(floors.max() + 1)])
    return floors == votes.argmax(axis=1, keepdims=True)


def _fit(measurements: Measurements, settings: FingerprintSettings, seed: int, device: str) -> Fitted:
    anchors = measurements.anchors.chosen(sample_levels(measurements.csi[measurements.anchors.index]) > 0)
    features = AngularFeatures.fitted(measurements.csi, settings.sigma, settings.bands)
    fingerprints = features(measurements.csi[anchors.index])
    positions_m, floors, notes = anchors.positions_m[:, :2], None, []
    if anchors.differ_in_height:
        positions_m = anchors.positions_m
        floors_m = floor_heights(positions_m[:, 2])
        floors = nearest_floor(positions_m[:, 2], floors_m) if len(floors_m) else None
        reason = f"lie on {len(floors_m)} floors" if len(floors_m) else "differ in height"
        notes.append(f"The anchors {reason}, so positions have a z.")
    locator = FingerprintLocator(features, fingerprints, positions_m, settings.neighbours, floors)
    return Fitted(locator, True, tuple(notes), settings.model_copy(update={"bands": features.bands}))


FINGERPRINT = Method(FingerprintSettings, _fit, (LIVE_ANCHORS,))
