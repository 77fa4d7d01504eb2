"""Peak memory and time of the commands on datasets that stay on disk. Linux.

    python benchmarks/out_of_core.py [--files hall wide] [--methods auto ...] [--only fit locate ...] [--anchors SHARE]

`hall` is 200,000 samples of the hall (1.6 GB). `wide` is 40,000 samples of it with 1024 subcarriers (10.5 GB). Both
have 10% anchors, and are one track that goes back and forth along a simulated walk with fresh noise. Each command
runs under a memory cap of 2 GB.
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from itertools import product
from pathlib import Path

from timing import print_header, print_row, run

CAP_BYTES = 2_000_000_000
FILES = {"hall": (4000, 32, 50), "wide": (1000, 1024, 40)}  # Samples of the walk, subcarriers, and repeats.
COMMANDS = {
    "fit": "fit {data} --method {method} --anchors {anchors} -o {model} --force",
    "locate": "locate {model} {data} -o p.csv --force",
    "evaluate": "evaluate {model} {data}",
    "plot": "plot {model} {data} -o p.png --force",
    "compare": "compare {data} --methods {method} --anchors {anchors} -o results --force",
}


def write(name):
    import numpy as np

    import channelchart as cc
    from channelchart.dataset import write_dataset

    samples, subcarriers, repeats = FILES[name]
    overrides = {"users.count": samples, "radio.subcarriers": subcarriers, "users.anchor_fraction": 0.1}
    walk = cc.simulate("hall", overrides=overrides)
    given = walk.measurements
    noise = np.random.default_rng(0).standard_normal((samples + repeats, *given.csi.shape[1:], 2), np.float32)
    noise = noise.view(np.complex64)[..., 0] * (0.02 * abs(given.csi).mean())

    def again(number):
        leg = walk.rows(slice(None, None, -1 if number % 2 else 1))
        csi = leg.measurements.csi + noise[number : number + samples]
        times_s = (number * samples + np.arange(samples)) * np.diff(given.timestamps_s).mean()
        leg = cc.Dataset(replace(leg.measurements, csi=csi, timestamps_s=times_s), leg.positions)
        return leg.with_anchors(leg.reveal_anchors(0.1, number))

    write_dataset(f"{name}.h5", map(again, range(repeats)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--methods", nargs="+", default=["auto", "fad-mad", "geodesic"])
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--anchors", default="0.1", help="the share that training is given")
    parser.add_argument("--folder", type=Path, help="keeps the files, which are otherwise deleted")
    parser.add_argument("--write", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        return write(options.write)
    script = Path(__file__).resolve()
    with tempfile.TemporaryDirectory() as temporary, chdir(options.folder or temporary):
        print_header("File", "Method", "Command", "Peak memory, GB", "CPU, s")
        for name in options.files:
            if not (data := Path(f"{name}.h5")).exists():
                subprocess.run([sys.executable, script, "--write", name], check=True)
            for method, job in product(options.methods, options.only):
                model = f"{name}-{method}.safetensors"
                words = COMMANDS[job].format(data=data, method=method, model=model, anchors=options.anchors).split()
                cost = run("prlimit", f"--data={CAP_BYTES}", sys.executable, "-m", "channelchart", *words)
                Path(f"{name}-{method}-{job}.txt").write_text(cost.output)
                size = f"{name}, {data.stat().st_size / 1e9:.1f} GB"
                print_row(size, method, job, f"{cost.peak_mb * 2**20 / 1e9:.2f}", f"{cost.cpu_s:.0f}")
    return None


if __name__ == "__main__":
    main()
