"""Compares the built-in generator with Sionna RT on bundled floor plans, and prints tables of docs/generator-checks.md.

Both get the same users, hardware faults and noise. Needs the `raytracing` extra; Linux only.

python benchmarks/generator_walls.py [SITE ...] [--static USERS] [--keep FOLDER]
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import timing

import channelchart as cc

GENERATORS = ("builtin", "sionna")
SILENT_DB = -300


class Run(NamedTuple):
    data: cc.Dataset
    cpu_s: float


def simulate(folder, site, generator, static_users):
    """Runs the whole command on one core. Sionna RT's dataset is slow to make, so one in the folder is used again."""
    path = folder / f"{site}-{static_users or 'tracks'}-{generator}.h5"
    seconds = path.with_suffix(".seconds")
    if generator == "builtin" or not seconds.exists():
        pin = "taskset", "-c", max(os.sched_getaffinity(0))
        settings = [f"users.count={static_users}", "tracks=[]"] if static_users else []
        words = "channelchart", "simulate", site, "-o", path, "--force", "--set", f"channel.generator={generator}"
        seconds.write_text(str(timing.run(*pin, *words, *settings).cpu_s))
    return Run(cc.load_dataset(path), float(seconds.read_text()))


def simulate_both(folder, site, static_users):
    own, traced = (simulate(folder, site, generator, static_users) for generator in GENERATORS)
    if not np.array_equal(own.data.positions, traced.data.positions):
        raise SystemExit(f"The users of {site} have changed since it was traced. Delete its files in {folder}.")
    return own, traced


def levels_db(run):
    """Of each link (samples, arrays)."""
    powers = np.mean(abs(run.data.measurements.csi).astype(float) ** 2, axis=(2, 3))
    return 10 * np.log10(np.maximum(powers, 10 ** (SILENT_DB / 10)))


def profiles(run):
    """Unit vectors (samples, arrays, values) of the magnitudes over angle and delay."""
    csi = run.data.measurements.csi
    magnitudes = abs(np.fft.fft2(csi)).reshape(*csi.shape[:2], -1).astype(float)
    return magnitudes / np.maximum(np.linalg.norm(magnitudes, axis=-1, keepdims=True), 1e-300)


def links(own, traced):
    seen, excess_db = traced.data.line_of_sight, levels_db(own) - levels_db(traced)
    gaps_db = abs(excess_db)
    return {
        "Links": f"{seen.size:,}",
        "In sight": f"{seen.mean():.0%}",
        "Same line of sight in both": f"{np.mean(own.data.line_of_sight == seen):.2%}",
        "Difference in level, median": f"{np.median(gaps_db):.1f} dB",
        "The same, in sight / out of sight": f"{np.median(gaps_db[seen]):.1f} / {np.median(gaps_db[~seen]):.1f} dB",
        "Difference in level, 90th percentile": f"{np.percentile(gaps_db, 90):.1f} dB",
        "Built-in level less Sionna RT's, median": f"{np.median(excess_db):+.1f} dB",
        "Built-in over 10 dB higher / lower": f"{np.mean(excess_db > 10):.1%} / {np.mean(excess_db < -10):.1%}",
        "Likeness over angle and delay, median": f"{np.median((profiles(own) * profiles(traced)).sum(-1) ** 2):.2f}",
        "Links with no path in Sionna RT": f"{np.mean(levels_db(traced) <= SILENT_DB):.1%}",
        "CPU time, built-in / Sionna RT": f"{own.cpu_s:.1f} / {traced.cpu_s:.0f} s",
        "Built-in is faster by": f"{traced.cpu_s / own.cpu_s:.0f}x",
    }


def print_links(runs):
    columns = [links(*pair) for pair in runs.values()]
    timing.print_header("", *(f"`{site}`" for site in runs))
    for row in columns[0]:
        timing.print_row(row, *(column[row] for column in columns))


def print_charts(runs):
    timing.print_header("Error of `auto`", "Built-in, mean", "Sionna RT, mean", "Built-in, median", "Sionna RT, median")
    for site, pair in runs.items():
        scores = [cc.evaluate(cc.fit(run.data.measurements, "auto"), run.data) for run in pair]
        timing.print_row(f"`{site}`", *(f"{each[name]:.2f} m" for name in ("mean_m", "median_m") for each in scores))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sites", nargs="*", default=["office"])
    parser.add_argument("--static", type=int, help="this many static users in place of the tracks, and no charts")
    parser.add_argument("--keep", type=Path, help="a folder that keeps Sionna RT's datasets for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        runs = {site: simulate_both(folder, site, arguments.static) for site in arguments.sites}
        print_links(runs)
        if not arguments.static:
            print_charts(runs)
