"""What stays fixed around one array."""

import numpy as np

from channelchart.channels.builtin.clusters import draw_ray_offsets
from channelchart.channels.builtin.large_scale import LargeScaleMap
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS
from channelchart.scenario import Scenario
from channelchart.scenario.environment import Table
from channelchart.scenario.radio import Radio
from channelchart.support.seeds import stream

# The phase error, in cycles at the band's edge, up to which all antennas share a path's delay.
MAX_SQUINT_CYCLES = 0.05


class BaseStation:
    """One array, its maps and its rays for one table. Coordinates are offsets from `centre_m`, its middle.

    `keys` set its random streams apart from those of other arrays and tables.
    """

    def __init__(self, scenario: Scenario, number: int, table: Table, seed: int, keys: tuple[int, ...]) -> None:
        self.array, self.table, self.radio = scenario.arrays[number], table, scenario.radio
        antennas_m = self.array.antenna_positions_m(self.radio.wavelength_m)
        self.centre_m = antennas_m.mean(axis=0)
        self.offsets_m = antennas_m - self.centre_m
        self.clusters = table.paths - 1
        self.keys, site_seed = keys, scenario.seed_of_site(seed)
        self.large_scale = LargeScaleMap(table, scenario, self.centre_m, stream(site_seed, "maps", *keys))
        ray_offsets = draw_ray_offsets(table, self.large_scale.median_esd_deg, stream(site_seed, "rays", *keys))
        self.departure_offsets, self.arrival_offsets = ray_offsets[[0, 2]], ray_offsets[[1, 3]]
        self.has_own_delays = needs_own_delays(self.offsets_m, self.radio)


def needs_own_delays(offsets_m: np.ndarray, radio: Radio) -> bool:
    """Whether antennas this far (antennas, 3) from their middle cannot share one delay across the band."""
    radius_s = np.linalg.norm(offsets_m, axis=1).max() / SPEED_OF_LIGHT_MPS
    return radius_s * radio.offsets_hz[-1] > MAX_SQUINT_CYCLES
