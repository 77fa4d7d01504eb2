"""`fit`, `locate` and the tracker of `auto` on `hall`, against commit c908108 in the same run. Needs a git checkout.

python benchmarks/live.py [--samples 20000] [--against c908108]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from timing import print_header, print_row, run

ROOT = Path(__file__).resolve().parents[1]
REPEATS = 5
USERS, UPDATES, LAGS = 1000, 200, (0, 2, 5, 10, 20)


def python_of(source):
    """The start of a command that imports the package from this folder."""
    return "env", f"PYTHONPATH={source}:{ROOT / 'benchmarks'}", sys.executable, "-P"


def seconds(call, *arguments):
    """On the wall clock, since CPU time would count the idle threads of BLAS."""
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def measure(version, model_path, data_path):
    """Prints the seconds for each call or sample. It runs in a process of its own, for either version."""
    import numpy as np

    import channelchart as cc

    model, given = cc.load_model(model_path), cc.load_dataset(data_path).measurements
    given = given.rows(np.arange(min(len(given), 10 * USERS)))
    csi, times_s = np.asarray(given.csi), given.timestamps_s
    if version == "old":
        print(np.median([seconds(model.estimate, given.rows(slice(row, row + 5))) for row in range(UPDATES // 4)]))
        return
    update = model.tracker().update
    one_s = np.median([seconds(update, csi[row], times_s[row]) for row in range(UPDATES)])
    # Each user walks their own stretch of the recording.
    update, turns = model.tracker().update, np.arange(len(csi) // USERS * USERS).reshape(USERS, -1).T
    batch_s = np.median([seconds(update, csi[rows], times_s[rows], np.arange(USERS)) for rows in turns][1:])
    print(one_s, batch_s / USERS, seconds(model.estimate, given) / len(given))


def print_lags(model_path, data_path):
    import numpy as np

    import channelchart as cc

    model, data = cc.load_model(model_path), cc.load_dataset(data_path)
    given, truth = data.measurements.rows(np.arange(2000)), data.positions[:2000, :2]
    print_header("Estimate", "Mean error, m", "Within the radius")

    def show(name, found, rows):
        errors_m = np.linalg.norm(found.positions - truth[rows], axis=1)
        print_row(name, f"{errors_m.mean():.4f}", f"{np.mean(errors_m <= found.radius_m):.0%}")

    for lag in LAGS:
        found = model.tracker(lag=lag).update(given.csi, given.timestamps_s)
        show(f"`lag={lag}`", found, np.searchsorted(given.timestamps_s, found.time_s))
    show("`locate`", model.estimate(given), slice(None))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20_000, help="at least 2000")
    parser.add_argument("--against", default="c908108")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, sources = folder / "hall.h5", {"old": folder, "new": ROOT}
        subprocess.run(["git", "archive", "-o", folder / "old.tar", options.against], cwd=ROOT, check=True)
        subprocess.run(["tar", "-xf", "old.tar"], cwd=folder, check=True)
        run(
            *python_of(ROOT),
            "-m",
            "channelchart",
            "simulate",
            "hall",
            "-o",
            data,
            "--set",
            f"users.count={options.samples}",
        )
        fits, locates, calls = {}, defaultdict(list), defaultdict(list)
        for version, source in sources.items():
            python, model = python_of(source), folder / f"{version}.safetensors"
            run(*python, "-m", "compileall", "-q", source / "channelchart")
            fits[version] = run(*python, "-m", "channelchart", "fit", data, "-o", model)
        for version, source in REPEATS * [*sources.items()]:  # In turn, since a machine's speed drifts.
            python, model = python_of(source), folder / f"{version}.safetensors"
            cost = run(*python, "-m", "channelchart", "locate", model, data, "-o", folder / f"{version}.csv", "--force")
            locates[version].append((cost.cpu_s, cost.wall_s))
            call = f"import live; live.measure({version!r}, {str(model)!r}, {str(data)!r})"
            calls[version].append([float(word) for word in run(*python, "-c", call).output.split()])

        import numpy as np

        import channelchart as cc

        print_header("", options.against, "Now", "Ratio")

        def compare(name, old, new):
            print_row(name, f"{old:.3g}", f"{new:.3g}", f"{old / new:.2f}")

        compare("`fit`, CPU s", fits["old"].cpu_s, fits["new"].cpu_s)
        compare("`fit`, wall s", fits["old"].wall_s, fits["new"].wall_s)
        for clock, old, new in zip(("CPU", "wall"), *(np.median(locates[one], 0) for one in sources), strict=True):
            compare(f"`locate`, {clock} s", old, new)
        truth = cc.load_dataset(data).positions[:, :2]
        found = (
            np.loadtxt(folder / f"{version}.csv", delimiter=",", skiprows=1, usecols=(0, 1)) for version in sources
        )
        compare("Mean error, m", *(np.linalg.norm(positions - truth, axis=1).mean() for positions in found))
        one_s, batch_s, whole_s = np.median(calls["new"], 0)
        compare("A window of five then, an update now, ms", 1e3 * np.median(calls["old"]), 1e3 * one_s)
        print(
            f"\n{USERS} users at once: {1e6 * batch_s:.0f} µs each, {whole_s / batch_s:.2f} of `locate`'s throughput."
        )
        print_lags(folder / "new.safetensors", data)


if __name__ == "__main__":
    main()
