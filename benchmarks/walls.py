"""Scores `auto` on the sites that walls_sites.py has traced, and prints a row of a table for each.

    python benchmarks/walls.py FOLDER/office3.npz [...]

Each antenna is off by about 1 dB and 10 degrees, each sample has its own phase and delay, and the
noise lies 25 dB under the median link. The model is fitted on six tracks and locates all eight.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import channelchart as cc
from channelchart.metrics import align, position_errors


def received(path: Path, rng: np.random.Generator) -> tuple[cc.Measurements, np.ndarray]:
    file, shared_clock = np.load(path), path.stem.startswith("warehouse")
    csi = (file["iq"] @ [1, 1j]) * file["scale"][..., None, None]
    samples, arrays, antennas, tones = csi.shape
    errors = rng.normal(size=(arrays, antennas, 1, 2)) @ [np.log(10) / 20, 1j * np.radians(10)]
    taps = rng.uniform(-2, 2, (samples, 1 if shared_clock else arrays, 1, 1))
    turns = rng.random((samples, arrays, 1, 1)) - taps * np.arange(tones) / tones
    noise = np.sqrt(np.median((abs(csi) ** 2).mean((2, 3))) / 2) * 10 ** (-25 / 20)
    csi = csi * np.exp(errors + 2j * np.pi * turns) + noise * rng.normal(size=(*csi.shape, 2)) @ [1, 1j]
    measurements = cc.Measurements(
        csi,
        frequencies_hz=file["frequencies"],
        timestamps_s=file["timestamps"],
        track=file["track"],
        antenna_positions_m=file["antenna_positions"],
        shared_clock=shared_clock,
        max_speed_mps=12.0 if path.stem.startswith("city") else 2.0,
        floor_plan=str(file["floor_plan"]),
    )
    return measurements, file["positions"][:, :2]


def row(path: Path) -> str:
    rng = np.random.default_rng(0)
    whole, truth = received(path, rng)
    surveyed, fitted = replace(whole, floor_plan=None), np.flatnonzero(whole.track < 6)
    known = np.sort(rng.choice(fitted, len(fitted) // 50, replace=False))
    cases = [replace(surveyed, antenna_positions_m=None), surveyed, whole]
    cells = [f"`{path.stem}`"]
    for given in [*cases, replace(surveyed, anchors=cc.Anchors(known, truth[known]))]:
        model = cc.fit(given.rows(fitted))
        found = model.estimate(cases[0])
        if model.in_metres:
            errors_m = position_errors(truth, found.positions)
            cells.append(f"{errors_m.mean():.3g} ({np.mean(errors_m < found.radius_m):.0%})")
        else:
            cells.append(f"{position_errors(truth, align(found.positions, truth, 'affine', fitted)).mean():.3g}")
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| Site | CSI and time | Survey | Survey and plan | Survey and 2% anchors |\n|---|---|---|---|---|")
    for name in sys.argv[1:]:
        print(row(Path(name)), flush=True)
