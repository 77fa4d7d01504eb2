"""Cuts a scenario into calls to Sionna RT. The cuts and seeds depend on the scenario alone, never on the workers."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Self

import numpy as np
import shapely

from channelchart.channels.paths import Generator, Paths
from channelchart.channels.sionna.process import TracerProcess
from channelchart.channels.sionna.rays import Rays
from channelchart.channels.sionna.site import Site, open_site
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS, phasor
from channelchart.scenario import Placement, Scenario, place_users
from channelchart.scenario.antennas import spots
from channelchart.support import progress
from channelchart.support.blocks import row_blocks
from channelchart.support.seeds import stream

# Of the diagonal of the box round the arrays and the users.
RAYS_PER_METRE = 150
FEWEST_RAYS, MOST_RAYS = 10_000, 100_000
# Sionna keeps some 100 bytes for each ray, bounce and user of a call.
VISITS_PER_CALL = 4_000_000
MOST_USERS_PER_CALL = 100
# Room for the candidate paths of one call, whose users have some hundreds each. It grows if they have more.
FIRST_ROOM = 1_000_000
# With more of an array's links silent than this, the array is probably misplaced.
USUAL_SILENCE = 0.5

_log = logging.getLogger(__name__)


class Sionna(Generator):
    name = "sionna"
    obeys_walls = True

    def __init__(self, scenario: Scenario, users: Placement, seed: int, tracer: TracerProcess, site: Site) -> None:
        super().__init__(scenario, users, seed)
        self.tracer, self.site = tracer, site
        span_m = np.ptp(np.vstack([scenario.area.bounds, *self.antennas_m[..., :2]]), axis=0)
        given = scenario.channel.sionna
        rays = given.rays or int(np.clip(round(RAYS_PER_METRE * np.hypot(*span_m), -3), FEWEST_RAYS, MOST_RAYS))
        self.settings = given.model_copy(update={"rays": rays})
        self.batch = min(max(1, VISITS_PER_CALL // (rays * max(1, given.depth))), MOST_USERS_PER_CALL, len(users))
        self.is_in_sight = np.column_stack(
            [
                tracer.call("line_of_sight", centre_m - site.origin_m, users.positions_m - site.origin_m)
                for centre_m in self.antennas_m.mean(axis=1)
            ]
        )
        self.is_silent = np.zeros_like(self.is_in_sight)

    @classmethod
    def set_up(cls, scenario: Scenario, seed: int, workers: int) -> Self:
        with ExitStack() as on_failure, progress.task("Starting Sionna RT"):
            tracer = on_failure.enter_context(closing(TracerProcess()))
            tracer.call("allot", workers, FIRST_ROOM)
            site = open_site(scenario, tracer)
            users = place_users(site.scenario, seed)
            generator = cls(scenario, replace(users, positions_m=site.on_ground(users.positions_m)), seed, tracer, site)
            on_failure.pop_all()
        return generator

    @property
    def floor_plan(self) -> shapely.Geometry | None:
        return self.site.scenario.open_ground if self.site.scenario.floor_plan else None

    def chunks(self, size: int) -> list[slice]:
        return super().chunks(self.batch)

    def paths(self, chunk: slice, array: int) -> Iterator[Paths]:
        antennas_m, count = self.antennas_m[array], chunk.stop - chunk.start
        is_heard = np.zeros(count, bool)
        for antennas in spots(antennas_m):
            rays = self._trace(chunk, array, antennas_m[antennas].mean(axis=0))
            is_heard |= rays.amplitudes[:count].any(axis=1)
            yield from self._at_antennas(rays, count, array, antennas)
        self.is_silent[chunk, array] = ~is_heard

    def line_of_sight(self, chunk: slice, array: int) -> np.ndarray:
        return self.is_in_sight[chunk, array]

    def close(self) -> None:
        self.tracer.close()
        for array, share in enumerate(self.is_silent.mean(axis=0)):
            if share > USUAL_SILENCE:
                _log.warning(
                    f"No path joins arrays.{array} to {share:.0%} of the samples, so they hold no signal there. "
                    "Check that it stands clear of walls and roofs, or raise channel.sionna.depth and rays."
                )

    def _trace(self, chunk: slice, array: int, spot_m: np.ndarray) -> Rays:
        # The last batch is filled up, since Sionna compiles its kernels anew for each number of users.
        users_m = np.resize(self.users.positions_m[chunk], (self.batch, 3)) - self.site.origin_m
        # One seed for all of an array's calls sends the same rays, so that neighbours find the same paths.
        seed = int(stream(self.scenario.seed_of_site(self.seed), "sionna rays", array).integers(2**31))
        return self.tracer.call("trace", spot_m - self.site.origin_m, users_m, self.settings, seed)

    def _at_antennas(self, rays: Rays, count: int, array: int, antennas: np.ndarray) -> Iterator[Paths]:
        """The first `count` users' paths at these antennas, from those that were traced to their middle."""
        offsets_m = self.antennas_m[array, antennas] - self.antennas_m[array, antennas].mean(axis=0)
        amplitudes = rays.amplitudes * self.scenario.arrays[array].amplitude(rays.directions)
        for rows in row_blocks(count, 8 * len(antennas) * max(1, amplitudes.shape[1])):
            # Each path is a spherical wave from the user's mirror image, so that large arrays see its curvature.
            images_m = rays.directions[rows] * rays.lengths_m[rows, :, None]
            lengths_m = np.linalg.norm(images_m[:, None] - offsets_m[:, None], axis=-1)
            gains = amplitudes[rows, None] * phasor(lengths_m / self.scenario.radio.wavelength_m)
            yield Paths(gains.astype(np.complex64), lengths_m / SPEED_OF_LIGHT_MPS, rows, antennas)
