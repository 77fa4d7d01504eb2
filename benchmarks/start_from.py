"""How well and how fast `fit --start-from` follows a change: python benchmarks/start_from.py [DATASET ...]

A model is fitted on some users, and brought up to date from 2000 unlabelled samples of others. Without a dataset,
`four-cells` is simulated, and again with a mast turned. A dataset needs true positions and a survey; its last 2000
samples are the new ones, and its turn is made from the CSI.
"""

import argparse
import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from timing import print_header, print_row

import channelchart as cc
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS

NEW_SAMPLES, TURN_DEG = 2000, 3
TWICE_THE_USERS = {"users.count": 4096, "tracks.0.users": 20, "tracks.1.users": 12}


def four_cells():
    """The dataset, a mask of its old samples, and its CSI after the turn."""
    data = cc.simulate("four-cells", overrides=TWICE_THE_USERS)
    turned = cc.simulate("four-cells", overrides=TWICE_THE_USERS | {"arrays.1.azimuth_deg": 135 + TURN_DEG})
    track = data.measurements.track
    return data, np.where(track < 0, np.arange(len(track)), track) % 2 == 0, turned.measurements.csi


def recorded(path):
    """The same for a file. The turn is the linear map that takes the users' plane waves to the turned array's."""
    data = cc.load_dataset(path, in_memory=True)
    given = data.measurements
    antennas_m = given.antenna_positions_m[1]
    centre_m = antennas_m.mean(0)
    offsets = (antennas_m - centre_m) * given.frequencies_hz.mean() / SPEED_OF_LIGHT_MPS
    towards = np.c_[data.positions[:, :2], np.ones(len(given))] - centre_m
    towards /= np.linalg.norm(towards, axis=1, keepdims=True)
    before = np.exp(2j * np.pi * towards @ offsets.T)
    after = np.exp(2j * np.pi * towards @ Rotation.from_euler("z", TURN_DEG, degrees=True).apply(offsets).T)
    slope = np.diag(np.exp(1j * np.angle(np.vecdot(before, after, axis=0))))
    turn = slope + np.linalg.pinv(before, rtol=0.05) @ (after - before @ slope)
    csi = given.csi.copy()
    csi[:, 1] = turn.T @ csi[:, 1]
    return data, np.arange(len(given)) < len(given) - NEW_SAMPLES, csi


def timed(call, *arguments, **options):
    start = time.process_time()
    return call(*arguments, **options), time.process_time() - start


def report(name, data, is_old, turned_csi):
    model, fit_s = timed(cc.fit, data.measurements.rows(is_old))
    rows = np.flatnonzero(~is_old)[:NEW_SAMPLES]
    new, truth = replace(data.measurements, anchors=None).rows(rows), data.positions[rows, :2]
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random((*new.csi.shape[1:3], 1)))

    def score(fitted, given):
        found = fitted.estimate(given, gain_db=0.0)
        errors_m = np.linalg.norm(found.positions[:, :2] - truth, axis=1)
        return errors_m.mean(), np.mean(errors_m <= found.radius_m)

    old_m, old_held = score(model, new)
    print(f"\n{name}: fitted in {fit_s:.1f} CPU seconds; error {old_m:.3g} m, {old_held:.0%} within the radius")
    print_header("Change", "Error, stale / old", "Error, updated / old", "Within the radius", "Time / fit", "Notes")
    for change, csi in {"None": new.csi, "A turn": turned_csi[rows], "New phases": new.csi * phases}.items():
        given = replace(new, csi=csi)
        try:
            updated, update_s = timed(cc.fit, given, start_from=model)
        except cc.InputError as error:
            print_row(change, *[""] * 4, f"Refused: {error}")
            continue
        stale_m = old_m if csi is new.csi else score(model, given)[0]
        error_m, held = (stale_m, old_held) if updated.site.corrections is None else score(updated, given)
        ratios = f"{stale_m / old_m:.2f}", f"{error_m / old_m:.2f}", f"{held:.0%}", f"{update_s / fit_s:.2f}"
        print_row(change, *ratios, " ".join(updated.notes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", type=Path)
    paths = parser.parse_args().datasets
    logging.disable(logging.WARNING)  # The stale models warn, as they should.
    if not paths:
        report("four-cells", *four_cells())
    for path in paths:
        report(path.stem, *recorded(path))
