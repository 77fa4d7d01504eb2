"""The clusters of scatterers that a user sees: delays, powers and directions."""

from dataclasses import dataclass

import numpy as np

from channelchart.channels.builtin.large_scale import LargeScale
from channelchart.measurements.arrays import angles, direction, rotation
from channelchart.scenario.environment import Table

# 3GPP TR 38.901, table 7.5-3: the angles of a cluster's rays, in units of its spread.
_HALF = np.array([0.0447, 0.1413, 0.2492, 0.3715, 0.5129, 0.6797, 0.8844, 1.1481, 1.5195, 2.1551])
RAY_OFFSETS = np.concatenate([_HALF, -_HALF])
RAYS = len(RAY_OFFSETS)
DRAWS_PER_CLUSTER = 5
MAX_STRETCH = np.array([3, 3, 1.5, 1.5], np.float32)


@dataclass(frozen=True, eq=False)
class Clusters:
    """Clusters of some points.

    Attributes:
        delays_s: (points, clusters), after the direct path.
        shares: (points, clusters), of the scattered power.
        angles: (points, 4, clusters) from the direct path, in radians: azimuth of departure and of arrival,
            then elevation of departure and of arrival.
    """

    delays_s: np.ndarray
    shares: np.ndarray
    angles: np.ndarray

    def departures(self, direct_m: np.ndarray) -> np.ndarray:
        """Unit vectors (points, clusters, 3) from the array, which sees the points at `direct_m` (points, 3)."""
        return _turned_onto(direct_m, self.angles[:, 0], self.angles[:, 2])

    def arrivals(self, direct_m: np.ndarray) -> np.ndarray:
        """Unit vectors (points, clusters, 3) from each point."""
        return _turned_onto(-direct_m, self.angles[:, 1], self.angles[:, 3])


def make_clusters(uniforms: np.ndarray, large: LargeScale, table: Table) -> Clusters:
    """Clusters from `uniforms` (points, DRAWS_PER_CLUSTER, clusters), stretched to the large-scale spreads."""
    delays = -np.log(1 - uniforms[:, :1])
    bearings = np.pi * (uniforms[:, 1:] - 0.5)
    shares = np.exp(
        -(table.delay_factor - 1) * delays[:, 0]
        - 0.56 * (bearings[:, 0] ** 2 + bearings[:, 1] ** 2)
        - 0.76 * (abs(bearings[:, 2]) + abs(bearings[:, 3]))
    )
    shares /= shares.sum(axis=-1, keepdims=True)
    powers = (shares / (1 + large.rice_factor[:, None]))[:, None]
    delays *= (large.delay_spread_s[:, None] / _spread(delays, powers))[..., None]
    bearings *= np.minimum(large.angle_spreads / _spread(bearings, powers), MAX_STRETCH)[..., None]
    bearings[:, 2] += large.lift[:, None]
    return Clusters(delays[:, 0], shares, bearings)


def draw_ray_offsets(table: Table, median_esd_deg: float, rng: np.random.Generator) -> np.ndarray:
    """Each ray's angles (4, clusters, RAYS) from its cluster's centre, with the four kinds coupled at random."""
    spread = table.cluster_spread_deg
    esd = 3 / 8 * median_esd_deg if spread.esd is None else spread.esd
    spreads = np.radians([spread.asd, spread.asa, esd, spread.esa])
    offsets = np.broadcast_to(RAY_OFFSETS, (4, table.paths - 1, RAYS))
    return (spreads[:, None, None] * rng.permuted(offsets, axis=-1)).astype(np.float32, order="C")


def rays(centres: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Unit vectors (..., clusters, RAYS, 3) round `centres`, at `offsets` (2, clusters, RAYS) of azimuth, elevation."""
    azimuth, elevation = angles(centres)
    return direction(azimuth[..., None] + offsets[0], elevation[..., None] + offsets[1])


def _spread(values: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Power-weighted deviation along the last axis. The direct path has the remaining power, at value zero."""
    weighted = powers * values
    return np.sqrt(np.maximum((weighted * values).sum(axis=-1) - weighted.sum(axis=-1) ** 2, 1e-12))


def _turned_onto(targets: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    return direction(azimuth, elevation) @ rotation(*angles(targets)).mT.astype(np.float32)
