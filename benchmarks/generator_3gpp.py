"""Compares the built-in generator's 3GPP TR 38.901 tables and channels with Sionna's. Needs `pip install sionna`.

python benchmarks/generator_3gpp.py tables
python benchmarks/generator_3gpp.py channels
"""

import argparse
from itertools import product

import numpy as np
import sionna.phy
import torch
from sionna.phy.channel import tr38901

from channelchart.channels.builtin import Builtin
from channelchart.channels.paths import Paths, frequency_response
from channelchart.scenario import load_scenario, place_users
from channelchart.scenario.link_laws import Links
from channelchart.scenario.loading import bundled_environment

# The array's height, and the users' ranges of x and y, in metres.
CELLS = {
    "uma": (25, (35, 500), (-300, 300)),
    "umi": (10, (10, 200), (-120, 120)),
    "indoor-office": (3, (1, 50), (-25, 25)),
    "indoor-open-office": (3, (1, 100), (-25, 25)),
}
SIONNA_ORDER = ["ds", "asd", "asa", "sf", "k", "esa", "esd"]
ANTENNAS, SEEDS, USERS = 16, 8, 250
OFFSETS_HZ = np.linspace(-50e6, 50e6, 32)


def sionna_model(name, carrier_hz, points_m, los):
    """One independent drop for each point. `los` is True, False, or "random"."""
    user, base = (tr38901.PanelArray(1, count, "single", "V", "omni", carrier_hz) for count in (1, ANTENNAS))
    if name.startswith("indoor"):
        model = tr38901.InH(carrier_hz, user, base, "uplink", "open" if "open" in name else "mixed")
    else:
        model = {"uma": tr38901.UMa, "umi": tr38901.UMi}[name](carrier_hz, "low", user, base, "uplink")
    users = torch.tensor(points_m[:, None], dtype=torch.float32)
    still, indoors = torch.zeros_like(users), torch.full(users.shape[:2], name.startswith("indoor"))
    model.set_topology(users, still + torch.tensor([0, 0, CELLS[name][0]]), still, still, still, indoors, los)
    return model


def table_gaps(name, carrier_hz, state):
    """The largest difference from Sionna in each kind of entry, over 200 links."""
    height_m, xs, ys = CELLS[name]
    points_m = np.random.default_rng(0).uniform([xs[0], ys[0], 1.5], [xs[1], ys[1], height_m / 2 + 0.4], (200, 3))
    model = sionna_model(name, carrier_hz, points_m, los=state == 0)
    theirs, environment = model._scenario, bundled_environment(name)
    table, offsets_m = environment.tables[state], points_m - [0, 0, height_m]
    links = Links.to(offsets_m, np.array([0, 0, height_m]), carrier_hz)
    ranges_m = np.linalg.norm(offsets_m, axis=1, keepdims=True)
    losses_db = [part.path_loss.decibels(ranges_m, links)[:, 0] for part in environment.tables[: state + 1]]
    pairs = [
        ("path loss, dB", np.max(losses_db, axis=0), theirs.basic_pathloss),
        ("chance of sight", environment.line_of_sight.at(links), theirs.los_probability),
        (
            "lift, deg",
            -np.degrees(table.lift.radians(table.for_formulas(links))) if table.lift else 0,
            theirs.zod_offset,
        ),
    ]
    keys = {key: key.upper().replace("ES", "ZS") for key in SIONNA_ORDER if getattr(table, key)}
    listed = (theirs._params_los, theirs._params_nlos)[state]
    for key, their_key in keys.items():
        variable, column = getattr(table, key), SIONNA_ORDER.index(key)
        means, stds = variable.moments(table.for_formulas(links)) / (10 if key in ("k", "sf") else 1)
        pairs += [("means", means, theirs.lsp_log_mean[..., column]), ("stds", stds, theirs.lsp_log_std[..., column])]
        pairs.append(("constants", variable.decorrelation_m, listed[f"corrDist{their_key}"]))
        for other, their_other in keys.items():
            if (entry := f"corr{their_key}vs{their_other}") in listed:
                ours = table.correlation.get(f"{key}_{other}", table.correlation.get(f"{other}_{key}", 0))
                pairs.append(("constants", ours, listed[entry]))
    spreads = table.cluster_spread_deg
    ours = table.paths - 1, table.delay_factor, spreads.asd, spreads.asa, spreads.esa
    pairs.append(
        ("constants", np.array(ours), [listed[key] for key in ("numClusters", "rTau", "cASD", "cASA", "cZSA")])
    )
    return [(kind, abs(ours - np.ravel(values)).max()) for kind, ours, values in pairs]


def tables():
    worst = {}
    for case in product(CELLS, (0.9e9, 3.5e9, 28e9, 100e9), (0, 1)):
        for kind, gap in table_gaps(*case):
            worst[kind] = max(worst.get(kind, 0), gap)
    for kind, gap in worst.items():
        print(f"{kind}: at most {gap:.1e} from Sionna's")


def link_statistics(groups, points_m, height_m):
    """Of each link: its gain, its delay spread, and its strongest beam's share of the power and error of bearing."""
    moments = np.zeros((3, len(points_m)))
    for group in groups:
        powers = np.mean(abs(group.gains).astype(float) ** 2, axis=1)
        moments[:, group.rows] += [np.sum(powers * group.delays_s[:, 0] ** order, axis=1) for order in range(3)]
    spreads_s = np.sqrt(moments[2] / moments[0] - (moments[1] / moments[0]) ** 2)
    csi = frequency_response(groups, len(points_m), ANTENNAS, OFFSETS_HZ) / np.sqrt(moments[0])[:, None, None]
    beams = np.mean(abs(np.fft.fft(csi, 512, axis=1)) ** 2, axis=2)
    sines = 2 * np.fft.fftfreq(512)[beams.argmax(axis=1)]
    true_sines = points_m[:, 1] / np.linalg.norm(points_m - [0, 0, height_m], axis=1)
    errors_deg = np.degrees(abs(np.arcsin(sines) - np.arcsin(true_sines)))
    shares = beams.max(axis=1) / beams.mean(axis=1) / ANTENNAS
    return np.array([10 * np.log10(moments[0]), 1e9 * spreads_s, 100 * shares, errors_deg])


def both_generators(name, carrier_hz, seed):
    """For each generator (5, links): the line of sight, and the rows of `link_statistics`."""
    height_m, xs, ys = CELLS[name]
    array = {"layout": "line", "antennas": ANTENNAS, "position_m": [0, 0, height_m]}
    site = {"arrays": [array], "area": {"x_m": xs, "y_m": ys}, "users": {"count": USERS}}
    scenario = load_scenario(site, {"radio.carrier_hz": carrier_hz, "channel.environment": name})
    users, rows = place_users(scenario, seed), slice(0, USERS)
    builtin = Builtin(scenario, users, seed)
    own = link_statistics(list(builtin.paths(rows, 0)), users.positions_m, height_m)
    sionna.phy.config.seed = seed
    model = sionna_model(name, carrier_hz, users.positions_m, "random")
    gains, delays_s = (part.numpy() for part in model(1, 1.0))
    paths = Paths(gains[:, 0, :, 0, 0, :, 0], delays_s[:, 0].astype(float), rows)
    theirs = link_statistics([paths], users.positions_m, height_m)
    return np.vstack([builtin.line_of_sight(rows, 0), own]), np.vstack([model._scenario.los.ravel(), theirs])


def channels():
    print("Each cell is built-in / Sionna.")
    print(
        "| Table | GHz | State | Links, % | Gain, dB | Its deviation | Delay spread, ns | Beam, % | Bearing error, ° |"
    )
    for name, carrier_hz in product(list(CELLS)[:3], (3.5e9, 28e9)):
        runs = np.concatenate([both_generators(name, carrier_hz, seed) for seed in range(SEEDS)], axis=-1)
        for state, label in ((1, "LoS"), (0, "NLoS")):
            parts = [run[1:, run[0] == state] for run in runs]
            columns = [
                [100 * part.shape[1] / (SEEDS * USERS), np.median(part[0]), part[0].std(), *np.median(part[1:], axis=1)]
                for part in parts
            ]
            cells = [f"{a:.{n}f} / {b:.{n}f}" for a, b, n in zip(*columns, (0, 1, 1, 0, 0, 1), strict=True)]
            print(f"| `{name}` | {carrier_hz / 1e9:g} | {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["tables", "channels"])
    {"tables": tables, "channels": channels}[parser.parse_args().part]()
