"""Compares the built-in generator with Sionna RT on the bundled floor plans. Needs the `sionna` extra; Linux only.

python benchmarks/generator_walls.py links [SITE ...]     line of sight, level, likeness and speed
python benchmarks/generator_walls.py charts [SITE ...]    the errors of `auto` on the data of each
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import timing

import channelchart as cc

GENERATORS = ("builtin", "sionna")
CLEAN = ["radio.snr_db=inf", "impairments.random_phase=false"] + [
    f"impairments.{key}=0"
    for key in ("user_timing_offset_s", "link_timing_offset_s", "gain_error_db", "phase_error_deg")
]


def simulate(folder, site, generator, *settings):
    """The dataset, and the CPU seconds of the whole command on one core. A dataset in the folder is used again."""
    path = folder / f"{'-'.join([site, generator, *settings[:1]])}.h5"
    seconds = path.with_suffix(".seconds")
    if not seconds.exists():
        pin = "taskset", "-c", max(os.sched_getaffinity(0))
        words = "channelchart", "simulate", site, "-o", path, "--force", "--set", f"channel.generator={generator}"
        seconds.write_text(str(timing.run(*pin, *words, *settings).cpu_s))
    return cc.load_dataset(path), float(seconds.read_text())


def profiles(csi):
    """Unit vectors (samples, arrays, values) of the magnitudes over angle and delay."""
    magnitudes = abs(np.fft.fft2(csi)).reshape(*csi.shape[:2], -1).astype(float)
    return magnitudes / np.maximum(np.linalg.norm(magnitudes, axis=-1, keepdims=True), 1e-300)


def links(folder, sites, samples):
    timing.print_header(
        "Site", "In sight", "Same line of sight", "Level apart, median", "In sight / out of sight", "90th percentile",
        "Built-in is higher by", "Likeness", "No path in Sionna RT",
    )  # fmt: skip
    for site in sites:
        own, theirs = (
            simulate(folder, site, generator, f"users.count={samples}", "tracks=[]", *CLEAN)[0]
            for generator in GENERATORS
        )
        csi, seen = [data.measurements.csi for data in (own, theirs)], theirs.line_of_sight
        own_db, their_db = (10 * np.log10(np.mean(abs(c).astype(float) ** 2, axis=(2, 3)) + 1e-30) for c in csi)
        gaps_db = abs(own_db - their_db)
        timing.print_row(
            f"`{site}`",
            f"{seen.mean():.0%}",
            f"{np.mean(own.line_of_sight == seen):.1%}",
            f"{np.median(gaps_db):.1f} dB",
            f"{np.median(gaps_db[seen]):.1f} / {np.median(gaps_db[~seen]):.1f} dB",
            f"{np.percentile(gaps_db, 90):.1f} dB",
            f"{np.median(own_db - their_db):.1f} dB",
            f"{np.median((profiles(csi[0]) * profiles(csi[1])).sum(axis=-1) ** 2):.2f}",
            f"{np.mean(their_db < -299):.1%}",
        )


def charts(folder, sites, samples):
    timing.print_header("Site", "Generator", "Samples", "`simulate`", "Mean error", "Median error")
    for site in sites:
        for generator in GENERATORS:
            data, seconds = simulate(folder, site, generator, *[f"users.count={samples}"] * bool(samples))
            scores = cc.evaluate(cc.fit(data.measurements), data)
            errors = (f"{scores[name]:.2f} m" for name in ("mean_m", "median_m"))
            timing.print_row(f"`{site}`", generator, len(data.positions), f"{seconds:.1f} s", *errors)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["links", "charts"])
    parser.add_argument("sites", nargs="*", default=["office", "warehouse", "city"])
    parser.add_argument("--samples", type=int, help="by default 300 for links, and the site's own for charts")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the datasets for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        if arguments.part == "links":
            links(folder, arguments.sites, arguments.samples or 300)
        else:
            charts(folder, arguments.sites, arguments.samples)
