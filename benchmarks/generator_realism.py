"""Compares the built-in generator's channels with QuaDRiGa's, and prints the tables of docs/generator-checks.md.

    QUADRIGA_PATH=... python benchmarks/generator_realism.py [--cache FOLDER]

QuaDRiGa's share takes about six CPU minutes; --cache keeps it for the next run.
"""

import argparse
import hashlib
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np

from channelchart.channels.paths import frequency_response
from channelchart.channels.simulation import GENERATORS
from channelchart.scenario import load_scenario, place_users

COLUMNS = list(product(("berlin-los", "berlin-nlos"), ("quadriga", "builtin")))
WIDEBAND = {"radio.subcarriers": 33, "radio.bandwidth_hz": 10e6}
CARRIER = 16
SEEDS = range(6)


def channels(environment, generator, seed, overrides, cache):
    """Clean CSI (samples, antennas, subcarriers), each sample's RMS delay spread, and its distances to the antennas."""
    scenario = load_scenario(environment, {**WIDEBAND, **overrides, "channel.generator": generator})
    key = hashlib.sha256(f"{scenario.to_json()} {seed}".encode()).hexdigest()[:16]
    stored = cache / f"{key}.npz" if cache and generator == "quadriga" else None
    if stored and stored.exists():
        return tuple(np.load(stored).values())
    users = place_users(scenario, seed)
    csi, moments = [], np.zeros((3, len(users)))
    with closing(GENERATORS[generator](scenario, users, seed)) as model:
        for chunk in model.chunks(512):
            groups = list(model.paths(chunk, 0))
            csi.append(frequency_response(groups, chunk.stop - chunk.start, 32, scenario.radio.offsets_hz))
            for group, order in product(groups, range(3)):
                moments[order, chunk][group.rows] += (abs(group.gains) ** 2 * group.delays_s**order).sum(axis=(1, 2))
        spread_s = np.sqrt(moments[2] / moments[0] - (moments[1] / moments[0]) ** 2)
        results = np.concatenate(csi), spread_s, model.ranges_m(slice(None), 0)
    if stored:
        np.savez(stored, *results)
    return results


def static_statistics(run):
    csi, spread_s, ranges_m = run({"tracks": [], "users.count": 320})
    csi = csi[..., CARRIER].astype(complex)
    power = np.mean(abs(csi) ** 2, axis=1)
    decades = np.log10(ranges_m.mean(axis=1) / 400)
    line, (squares,), *_ = np.polyfit(decades, 10 * np.log10(power), 1, full=True)
    direct = abs(np.mean(csi * np.exp(2j * np.pi * ranges_m * 2e9 / 299_792_458), axis=1)) ** 2
    beams = abs(np.fft.fft(csi)) ** 2
    return {
        "Gain at 400 m, dB": line[1],
        "Scatter about the path loss, dB": np.sqrt(squares / len(csi)),
        "Power along the direct path over the rest, dB": np.mean(10 * np.log10(direct / (power - direct))),
        "Strongest beam's share of the power, %": 100 * np.mean(beams.max(axis=1) / beams.sum(axis=1)),
        "Delay spread, median, ns": 1e9 * np.median(spread_s),
        "Delay spread, deviation of log10": np.log10(spread_s).std(),
    }


def likeness(first, second):
    """Mean squared cosine between pairs of samples."""
    first, second = (x.reshape(len(x), -1) / np.linalg.norm(x, axis=(1, 2))[:, None] for x in (first, second))
    return np.mean(abs(np.sum(first.conj() * second, axis=1)) ** 2)


def profile(csi):
    """Magnitudes over angle and delay."""
    return abs(np.fft.fft2(csi.astype(complex)))


def lines(run, rng, count, marks_m, *, moving, overrides=None):
    """CSI (lines, marks, antennas, subcarriers) and delay spreads, at these distances along random straight lines."""
    starts, headings = rng.uniform([200, -400], [500, 400], (count, 2)), rng.uniform(0, 2 * np.pi, count)
    points = starts[:, None] + np.c_[np.cos(headings), np.sin(headings)][:, None] * marks_m[:, None]
    track = {"kind": "points", "points_m": points.reshape(-1, 2).tolist()}
    if moving:
        track |= {"times_s": np.tile(marks_m, count).tolist(), "user": np.arange(count).repeat(len(marks_m)).tolist()}
    csi, spread_s, _ = run({"tracks": [track], "users.count": points[..., 0].size, **(overrides or {})})
    return csi.reshape(count, len(marks_m), *csi.shape[1:]), spread_s


def track_statistics(run, rng):
    # Bursts of close samples, every 2 m, show the fast fading and the slow drift in one run.
    close_m = np.array([0, 0.04, 0.15, 0.6])
    csi, spread_s = lines(run, rng, 3, (2 * np.arange(32)[:, None] + close_m).ravel(), moving=True)

    def apart(lag, measure, stride=4):
        pairs = csi[:, :-lag:stride], csi[:, lag::stride]
        return likeness(*(measure(x.reshape(-1, *csi.shape[2:])) for x in pairs))

    rows = {"Delay spread, median, ns": 1e9 * np.median(spread_s)}
    for lag, metres in ((1, 0.04), (2, 0.15), (3, 0.6), (4, 2), (20, 10)):
        rows[f"CSI, {metres:g} m apart"] = apart(lag, np.asarray)
    for metres in (2, 6, 10, 20, 40):
        rows[f"Angle-delay profile, {metres} m apart"] = apart(2 * metres, profile)
    return rows


def consistency_statistics(run, rng):
    marks_m = np.array([0, 0.15, 2, 6, 10, 20, 40])
    csi, _ = lines(run, rng, 18, marks_m, moving=False, overrides={"channel.spatial_consistency_m": 20})
    return {"CSI, 0.15 m apart": likeness(csi[:, 0], csi[:, 1])} | {
        f"Angle-delay profile, {metres:g} m apart": likeness(profile(csi[:, 0]), profile(csi[:, mark]))
        for mark, metres in enumerate(marks_m)
        if metres > 1
    }


def print_table(title, statistics, cache):
    results = []
    for environment, generator in COLUMNS:
        runs = []
        for seed in SEEDS:

            def run(overrides, setting=(environment, generator, seed)):
                return channels(*setting, overrides, cache)

            runs.append(statistics(run, np.random.default_rng(seed)))
        results.append({name: np.array([values[name] for values in runs]) for name in runs[0]})
    print(f"\n| {title} | LoS, QuaDRiGa | LoS, built-in | NLoS, QuaDRiGa | NLoS, built-in |\n|---|---|---|---|---|")
    for name in results[0]:
        digits = 2 if abs(results[0][name].mean()) < 1 else 0 if "ns" in name else 1
        cells = (f"{r[name].mean():.{digits}f} ± {r[name].std(ddof=1) / len(SEEDS) ** 0.5:.{digits}f}" for r in results)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cache", type=Path, help="an existing folder for QuaDRiGa's channels")
    folder = parser.parse_args().cache
    print_table("Along a track", track_statistics, folder)
    print_table("Spatial consistency", consistency_statistics, folder)
    print_table("Static users", lambda run, rng: static_statistics(run), folder)
