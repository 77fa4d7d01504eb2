"""From a scenario to a dataset: a generator gives paths, which become CSI, which the hardware impairs."""

from channelchart.channels.simulation import simulate, simulate_blocks
from channelchart.channels.sources import scenario_and_seed, stored_scenario

__all__ = ["scenario_and_seed", "simulate", "simulate_blocks", "stored_scenario"]
