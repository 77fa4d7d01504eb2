"""Figures 2 and 3 and Table 3 of the first paper."""

import numpy as np

from channelchart.channels import simulate
from channelchart.experiments.comparison import DEFAULT_SCENARIOS, compare
from channelchart.experiments.figures import plot_source
from channelchart.experiments.locating import true_positions
from channelchart.experiments.reproduce.reproduction import Outcome
from channelchart.experiments.text import text_table
from channelchart.measurements import STATIC
from channelchart.methods.registry import PAPER_METHODS
from channelchart.scenario import load_scenario


def figure_2(seed: int) -> Outcome:
    scenario = load_scenario(DEFAULT_SCENARIOS[0])
    data = simulate(scenario, seed)
    positions_m, tracks = true_positions(data), data.measurements.track
    depth_m, width_m = np.ptp(positions_m[:, :2], axis=0)
    rows = [
        ["", "ours", "paper"],
        ["users", str(len(data)), "2048"],
        ["area", f"{width_m:.0f} m x {depth_m:.0f} m", "1000 m x 500 m"],
        ["antennas", str(scenario.csi_shape[2]), "32"],
        ["array's height", f"{scenario.antenna_positions_m[..., 2].mean():.0f} m", "10 m"],
    ]
    records = [
        {"x_m": x, "y_m": y, "z_m": z, "on_vip_curve": track != STATIC}
        for (x, y, z), track in zip(positions_m.tolist(), tracks.tolist(), strict=True)
    ]
    return text_table(rows), records, plot_source(data)


def table_3(seed: int) -> Outcome:
    """Also Figure 3, which draws the charts that the table scores."""
    comparison = compare(methods=PAPER_METHODS, seeds=(seed,))
    return str(comparison), comparison.records(), comparison.figure()
