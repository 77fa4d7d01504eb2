"""Cuts a scenario into calls to QuaDRiGa. The cuts and seeds depend on the scenario alone, never on the workers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from channelchart.channels.paths import Generator, Paths
from channelchart.channels.quadriga.installation import find_quadriga, quadriga_scenario
from channelchart.channels.quadriga.octave import OctavePool
from channelchart.measurements import STATIC
from channelchart.scenario import Placement, Scenario
from channelchart.scenario.routes import mileage
from channelchart.support.seeds import stream

# Larger calls save no time, since QuaDRiGa loops over its users; small ones keep every worker busy.
STATIC_ROWS = 64
TRACK_ROWS = 1024
MIN_SEGMENT_SAMPLES = 4
REFERENCE_POINTS = 128
ELEMENTS = {"omni": "omni", "sector": "3gpp"}
# QuaDRiGa's model of building loss for each family of *_O2I scenarios, the share of low-loss buildings, and how far
# users are from the outer wall at most (TR 38.901, 7.4.3.1). The 3GPP_3D family has the loss in its path loss.
BUILDINGS = {
    "3GPP_38.901_UM": {"model": "3GPP_38.901", "low_loss_share": 0.5, "depth_m": 25.0},
    "3GPP_38.901_RMa": {"model": "3GPP_38.901", "low_loss_share": 1.0, "depth_m": 10.0},
    "mmMAGIC": {"model": "mmMAGIC", "low_loss_share": 0.5, "depth_m": 25.0},
}


class Quadriga(Generator):
    name = "quadriga"

    def __init__(self, scenario: Scenario, users: Placement, seed: int) -> None:
        super().__init__(scenario, users, seed)
        source = find_quadriga(scenario.channel.quadriga_path)
        self.environment = quadriga_scenario(source, scenario.channel.environment)
        self.track = np.where(users.is_drifting, users.track, STATIC)
        self.in_time_order = np.lexsort((users.timestamps_s, self.track))
        # QuaDRiGa's maps are in single precision, which map coordinates would overwhelm.
        self.origin_m = np.array([*scenario.arrays[0].position_m[:2], 0])
        self.sites = [self._site(number) for number in range(len(scenario.arrays))]
        self.octave = OctavePool([source, Path(__file__).parent])

    def chunks(self, size: int) -> list[slice]:
        cuts = [0]
        while (start := cuts[-1]) < len(self.track):
            ahead = self.track[start : start + TRACK_ROWS]
            # End with a track, so that its segments are not made twice.
            ends = 1 + np.flatnonzero((np.diff(ahead) != 0) | (ahead[1:] == STATIC))
            cuts.append(start + int(min(ends[ends >= STATIC_ROWS], default=len(ahead))))
        return list(map(slice, cuts, cuts[1:], strict=False))

    def paths(self, chunk: slice, array: int) -> Iterator[Paths]:
        for track in np.unique(self.track[chunk]):
            rows = chunk.start + np.flatnonzero(self.track[chunk] == track)
            if track == STATIC:
                gains, delays_s = self._call(array, self.users.positions_m[rows], [], [self._seed(array, rows[0])])
            else:
                gains, delays_s = self._along_track(array, track, rows)
            yield Paths(gains, delays_s, rows - chunk.start)

    def close(self) -> None:
        self.octave.close()

    def _along_track(self, array: int, track: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Runs the segments that hold these rows, and one more at each end for the cross-fades."""
        whole = self.in_time_order[self.track[self.in_time_order] == track]
        starts = segment_starts(self.users.positions_m[whole], self.scenario.channel.segment_length_m)
        by_row = whole.argsort()
        steps = by_row[np.searchsorted(whole, rows, sorter=by_row)]
        first, last = np.searchsorted(starts, [steps.min(), steps.max()], side="right") - 1
        *starts, stop = np.r_[starts, len(whole)][max(first - 1, 0) : last + 3]
        points_m = self.users.positions_m[whole[starts[0] : stop]]
        if np.linalg.norm(points_m[-1] - points_m[0]) < 1e-3:  # QuaDRiGa would take it for a loop, and join its ends
            points_m = np.vstack([points_m, points_m[-1] + [0.01, 0, 0]])
        seeds = [self._seed(array, whole[start]) for start in starts]
        gains, delays_s = self._call(array, points_m, [1 + start - starts[0] for start in starts], seeds)
        return gains[steps - starts[0]], delays_s[steps - starts[0]]

    def _call(
        self, array: int, points_m: np.ndarray, starts: list[int], seeds: list[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        arguments = (points_m - self.origin_m).T, np.array(starts, float), np.array(seeds)
        results = self.octave.call("channelchart_paths", self.sites[array], *arguments, outputs=2)
        # Octave drops trailing axes of length one.
        shape = self.antennas_m.shape[1], -1, len(points_m)
        gains, delays_s = (np.reshape(values, shape).transpose(2, 0, 1) for values in results)
        return gains.astype(np.complex64), delays_s

    def _site(self, number: int) -> dict[str, Any]:
        scenario, array = self.scenario, self.scenario.arrays[number]
        rng = stream(scenario.seed_of_site(self.seed), "quadriga maps", number)
        reference_m = scenario.area.scatter(REFERENCE_POINTS, rng) - self.origin_m[:2]
        consistency_m = scenario.channel.spatial_consistency_m
        return {
            "number": number + 1.0,
            "scenario": self.environment,
            "carrier_hz": scenario.radio.carrier_hz,
            "consistency_m": np.array([] if consistency_m is None else [consistency_m]),
            "element": ELEMENTS[array.element],
            "offsets": array.local_offsets_m(scenario.radio.wavelength_m).T,
            "position": array.position_m - self.origin_m,
            "orientation": np.radians([array.roll_deg, -array.downtilt_deg, array.azimuth_deg]),
            "reference_points": np.vstack([reference_m.T, np.full(REFERENCE_POINTS, scenario.users.height_m)]),
            "seed": float(rng.integers(2**32 - 1)),
        } | self._buildings()

    def _buildings(self) -> dict[str, Any]:
        """Their seed is the same for all arrays, which see a user in one building."""
        seed = float(stream(self.scenario.seed_of_site(self.seed), "quadriga buildings").integers(2**32 - 1))
        for family, buildings in BUILDINGS.items():
            if self.environment.startswith(family) and self.environment.endswith("_O2I"):
                return {"buildings": buildings | {"seed": seed}}
        return {}

    def _seed(self, array: int, row: int) -> float:
        return float(stream(self.seed, "quadriga users", array, int(row)).integers(2**32 - 1))


def segment_starts(points_m: np.ndarray, length_m: float) -> np.ndarray:
    """The first point of each segment of a track. A segment is longer than `length_m` where it has too few points."""
    marks_m, starts = mileage(points_m), [0]
    while True:
        start = max(int(np.searchsorted(marks_m, marks_m[starts[-1]] + length_m)), starts[-1] + MIN_SEGMENT_SAMPLES)
        if start + MIN_SEGMENT_SAMPLES > len(points_m):
            return np.array(starts)
        starts.append(start)
