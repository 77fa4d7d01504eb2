"""Puts the direct path, the paths of a floor plan and the clusters together."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from channelchart.channels.builtin import drops
from channelchart.channels.builtin.base_station import BaseStation
from channelchart.channels.builtin.drifting import Segments
from channelchart.channels.builtin.large_scale import LargeScale
from channelchart.channels.builtin.sight import SightMap
from channelchart.channels.builtin.specular import Specular
from channelchart.channels.builtin.walls import Walls
from channelchart.channels.draws import row_uniforms
from channelchart.channels.paths import Generator, Paths
from channelchart.scenario import Placement, Scenario
from channelchart.scenario.link_laws import Links
from channelchart.scenario.loading import bundled_environment
from channelchart.support.seeds import stream

CLUSTER_GAINS_PER_CHUNK = 2**19
# What gets round corners and over roofs where the plan has no path, as a share of the table's power out of sight.
LEAK = 1e-3


class Builtin(Generator):
    """Each array has maps and scatterers of its own, for each state: in sight, and out of sight if that has a table."""

    name = "builtin"
    holds_the_lock = True
    obeys_walls = True

    def __init__(self, scenario: Scenario, users: Placement, seed: int) -> None:
        super().__init__(scenario, users, seed)
        table = scenario.channel.environment
        self.environment = bundled_environment(table) if isinstance(table, str) else table
        self.centres_m = self.antennas_m.mean(axis=1)
        self.states = [self._states(array) for array in range(len(scenario.arrays))]
        carrier_hz, site_seed = scenario.radio.carrier_hz, scenario.seed_of_site(seed)
        self.sight = [
            SightMap(self.environment, centre_m, carrier_hz, stream(site_seed, "sight", array))
            for array, centre_m in enumerate(self.centres_m)
        ]
        self.walls = None if (surfaces := scenario.surfaces) is None else Walls(surfaces, carrier_hz)
        self.specular = [Specular(scenario, array, self.walls) for array in range(len(self.states)) if self.walls]
        self.is_drifting = users.is_drifting | bool(scenario.channel.spatial_consistency_m)

    def chunks(self, size: int) -> list[slice]:
        gains_per_row = max(table.paths for table in self.environment.tables) * self.antennas_m.shape[1]
        return super().chunks(min(size, max(1, CLUSTER_GAINS_PER_CHUNK // gains_per_row)))

    def line_of_sight(self, chunk: slice, array: int) -> np.ndarray | None:
        if self.walls:
            return self.walls.line_of_sight(self.centres_m[array], self._points_m(chunk, array))
        if self.environment.line_of_sight is None:
            return None
        return self.sight[array].at(self._points_m(chunk, array)) > 0.5

    def paths(self, chunk: slice, array: int) -> Iterator[Paths]:
        return self._among_walls(self.walls, chunk, array) if self.walls else self._in_the_open(chunk, array)

    def _in_the_open(self, chunk: slice, array: int) -> Iterator[Paths]:
        """The tables set the power, and the direct path has K / (1 + K) of it."""
        points_m, ranges_m = self._points_m(chunk, array), self.ranges_m(chunk, array)
        direct = np.zeros(ranges_m.shape, np.float32)
        weighted = self._weighted_states(array, self.sight[array].at(points_m))
        for (state, weights), decay in zip(weighted, self._decays(array, points_m, ranges_m), strict=True):
            if len(rows := np.flatnonzero(weights)):
                large, amplitudes = state.station.large_scale.at(points_m[rows]), decay[rows] * weights[rows, None]
                direct[rows] += amplitudes * np.sqrt(large.direct_power)[:, None]
                amplitudes *= np.sqrt(large.scattered_power)[:, None]
                yield from self._scattered(state, chunk, rows, large, amplitudes)
        yield self.direct_path(chunk, array, ranges_m, direct)

    def _among_walls(self, walls: Walls, chunk: slice, array: int) -> Iterator[Paths]:
        """The plan sets the power, and its paths have K / (1 + K) of it. Clusters stand for all that it leaves out."""
        points_m = self._points_m(chunk, array)
        rice_factor = self.states[array][0].station.large_scale.at(points_m).rice_factor
        specular_share = rice_factor / (1 + rice_factor)
        traced = self.specular[array].trace(self.users.positions_m[chunk], np.sqrt(specular_share))
        yield from traced.paths
        powers = traced.powers - specular_share[:, None] * (traced.powers - traced.rest)
        powers += LEAK * self._decays(array, points_m, self.ranges_m(chunk, array))[-1].astype(float) ** 2
        for state, weights in self._weighted_states(array, walls.line_of_sight(self.centres_m[array], points_m)):
            if len(rows := np.flatnonzero(weights)):
                large = state.station.large_scale.at(points_m[rows])
                yield from self._scattered(state, chunk, rows, large, np.sqrt(powers[rows]).astype(np.float32))

    def _decays(self, array: int, points_m: np.ndarray, ranges_m: np.ndarray) -> np.ndarray:
        """The field (states, samples, antennas) after the path loss, which is never less out of sight than in it."""
        links = Links.to(points_m, self.centres_m[array], self.scenario.radio.carrier_hz)
        losses_db = [table.path_loss.decibels(ranges_m, links) for table in self.environment.tables]
        return np.exp(np.float32(-np.log(10) / 20) * np.array(list(accumulate(losses_db, np.maximum))))

    def _states(self, array: int) -> list[Segments]:
        keys = (array,), (array, 1)
        return [
            Segments(BaseStation(self.scenario, array, table, self.seed, key), self.scenario, self.seed)
            for table, key in zip(self.environment.tables, keys, strict=False)
        ]

    def _weighted_states(self, array: int, sight: np.ndarray) -> Iterator[tuple[Segments, np.ndarray]]:
        """Each state with its weights (samples,), whose squares sum to one. `sight` runs from 0 to 1."""
        shares = [sight, 1 - sight] if self.environment.nlos else [np.ones(len(sight))]
        return zip(self.states[array], np.sin(np.pi / 2 * np.array(shares, np.float32)), strict=True)

    def _points_m(self, chunk: slice, array: int) -> np.ndarray:
        return self.users.positions_m[chunk] - self.centres_m[array]

    def _scattered(
        self, state: Segments, chunk: slice, rows: np.ndarray, large: LargeScale, amplitudes: np.ndarray
    ) -> Iterator[Paths]:
        """The clusters of some rows of a chunk, whose total power is the square of `amplitudes` (rows, antennas)."""
        station, is_drifting = state.station, self.is_drifting[chunk][rows]
        points_m = self.users.positions_m[chunk][rows] - station.centre_m
        if len(some := np.flatnonzero(is_drifting)):
            for group in state.paths(points_m[some], self.users.track[chunk][rows[some]]):
                members = some[group.rows]
                yield Paths(group.gains * amplitudes[members, :, None], group.delays_s, rows[members])
        if len(some := np.flatnonzero(~is_drifting)):
            uniforms = row_uniforms(self.seed, "drops", chunk, (drops.DRAWS, station.clusters), *station.keys)
            gains, delays_s = drops.drop(station, points_m[some], large.rows(some), uniforms[rows[some]])
            yield Paths(gains * amplitudes[some, :, None], delays_s, rows[some])
