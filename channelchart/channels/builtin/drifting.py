"""Fixed scatterers, past which delays, angles and phases drift and clusters fade.

The ground is a grid of square segments. Each has scatterers of its own, and neighbours are cross-faded, so a channel
is a continuous function of position however a user got there.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from channelchart.channels.builtin.base_station import BaseStation
from channelchart.channels.builtin.clusters import DRAWS_PER_CLUSTER, RAYS, make_clusters, rays
from channelchart.channels.builtin.fields import Fields
from channelchart.channels.paths import Paths
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS, distances, phasor, spherical_response
from channelchart.scenario.schema import MIN_SEGMENT_M, Scenario
from channelchart.support.blocks import row_blocks
from channelchart.support.seeds import stream

OVERLAP = 0.5


class Segments:
    """The scatterers around one array: shared by all users with spatial consistency, and else each track's own."""

    def __init__(self, station: BaseStation, scenario: Scenario, seed: int) -> None:
        channel = scenario.channel
        self.station, self.side_m, self.seed = station, channel.segment_length_m, seed
        self.height_m = scenario.users.height_m - station.centre_m[2]
        self.fields = None
        if channel.spatial_consistency_m:
            # Scatterers that stayed put for longer would make neighbours more alike than was asked for.
            self.side_m = min(self.side_m, max(channel.spatial_consistency_m / 2, MIN_SEGMENT_M))
            lengths_m = np.full(DRAWS_PER_CLUSTER * station.clusters, max(channel.spatial_consistency_m, self.side_m))
            self.seed = scenario.seed_of_site(seed)
            self.fields = Fields.draw(lengths_m, stream(self.seed, "cluster fields", *station.keys))

    def paths(self, points_m: np.ndarray, track: np.ndarray) -> Iterator[Paths]:
        """Scattered paths, of unit mean power in all, to points (n, 3) given from the station's centre."""
        owner = track if self.fields is None else np.zeros_like(track)
        rows, cells, weights = cross_fade(points_m[:, :2] / self.side_m)
        keys, members = np.unique(np.column_stack([owner[rows], cells]), axis=0, return_inverse=True)
        groups = np.split(members.argsort(kind="stable"), np.bincount(members).cumsum()[:-1])
        for batch in row_blocks(len(keys), 8 * self.station.clusters * RAYS):
            for group, scatterers in zip(groups[batch], zip(*self._scatterers(keys[batch]), strict=True), strict=True):
                gains, delays_s = self._through(points_m[rows[group]], *scatterers)
                yield Paths(gains * weights[group, None, None], delays_s, rows[group])

    def _scatterers(self, keys: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each segment: the first and last bounces of its clusters, the way between them, and the rays' gains.

        Bounces are (segments, clusters, 1 + RAYS, 3), with the cluster's centre first.
        """
        station = self.station
        centres_m = np.column_stack([keys[:, 1:] * self.side_m, np.full(len(keys), self.height_m)])
        streams = (stream(self.seed, "segments", *station.keys, *(int(part) % 2**32 for part in key)) for key in keys)
        draws = np.array([rng.random((DRAWS_PER_CLUSTER + RAYS, station.clusters), np.float32) for rng in streams])
        uniforms, phases = draws[:, :DRAWS_PER_CLUSTER], draws[:, DRAWS_PER_CLUSTER:].mT
        if self.fields is not None:
            uniforms = _normal_cdf(self.fields.at(centres_m)).reshape(uniforms.shape)
        clusters = make_clusters(uniforms, station.large_scale.at(centres_m), station.table)
        direct_m = np.linalg.norm(centres_m, axis=1, keepdims=True)
        lengths_m = direct_m + np.maximum(SPEED_OF_LIGHT_MPS * clusters.delays_s, 1e-3)
        first, out_m = _bounces(clusters.departures(centres_m), station.departure_offsets, centres_m, lengths_m)
        last, in_m = _bounces(clusters.arrivals(centres_m), station.arrival_offsets, -centres_m, lengths_m)
        gains = np.sqrt(clusters.shares / RAYS)[..., None] * phasor(phases)
        gains *= station.array.amplitude(first[:, :, 1:])
        return first, last + centres_m[:, None, None], lengths_m - out_m - in_m, gains

    def _through(
        self, points_m: np.ndarray, first_m: np.ndarray, last_m: np.ndarray, between_m: np.ndarray, gains: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gains and delays by way of one segment's scatterers, shaped as in `Paths`."""
        station = self.station
        to_array = gains[..., None] * spherical_response(first_m[:, 1:], station.offsets_m, station.radio.carrier_hz)
        to_user_m = distances(points_m, last_m.reshape(-1, 3)).reshape(len(points_m), station.clusters, -1)
        to_user = phasor(to_user_m[:, :, None, 1:] / station.radio.wavelength_m)
        to_array_m = distances(first_m[:, 0], station.offsets_m if station.has_own_delays else np.zeros((1, 3))).T
        lengths_m = to_array_m + between_m + to_user_m[:, None, :, 0]
        return (to_user @ to_array)[:, :, 0].mT, lengths_m / SPEED_OF_LIGHT_MPS


def cross_fade(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells of a unit grid that points (n, 2) hear: rows, cell centres, and weights whose squares sum to one."""
    low = np.floor(points)
    upper_share = np.clip((points - low - 0.5) / OVERLAP + 0.5, 0, 1)
    weights = np.sin(np.pi / 2 * np.stack([1 - upper_share, upper_share]))
    corners = np.array(list(product((0, 1), repeat=2)))
    weights = (weights[corners[:, 0], :, 0] * weights[corners[:, 1], :, 1]).astype(np.float32)
    corner, rows = np.nonzero(weights)
    return rows, low[rows].astype(int) + corners[corner], weights[corner, rows]


def _bounces(
    centres: np.ndarray, offsets: np.ndarray, other_end_m: np.ndarray, lengths_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Scatterers along these directions from one end of a link, at the range where one bounce gives the length."""
    centres = centres.astype(float)
    direct_m = np.linalg.norm(other_end_m, axis=1, keepdims=True)
    along_m = np.minimum((centres * other_end_m[:, None]).sum(axis=-1), direct_m)
    ranges_m = (lengths_m**2 - direct_m**2) / (2 * (lengths_m - along_m))
    return ranges_m[..., None, None] * rays(centres, np.pad(offsets, ((0, 0), (0, 0), (1, 0)))), ranges_m


def _normal_cdf(values: np.ndarray) -> np.ndarray:
    from scipy.special import ndtr  # slow to import, and needed only with spatial consistency

    return np.minimum(ndtr(values), np.float32(1 - 1e-7))
