"""Mean errors without anchors, on the bundled halls or on your own files.

    python benchmarks/unanchored_accuracy.py [DATASET.h5 ...] [--seeds N] [--one-array]

Each model is fitted on the first eight ninths of the rows. Charts get one affine map, fitted on those rows.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from timing import print_header, print_row

import channelchart as cc
from channelchart.metrics import align, position_errors

METHODS = ("triplet", "siamese", "geodesic", "auto")


def score(measurements, truth, method, seed=0):
    """Mean errors in m on the fitted and the later rows, and the CPU seconds of the fit."""
    fitted = np.arange(len(truth)) < round(len(truth) * 8 / 9)
    start = time.process_time()
    model = cc.fit(measurements.rows(fitted), method, seed=seed)
    cpu_s = time.process_time() - start
    errors = position_errors(
        truth, align(model.locate(measurements), truth, "none" if model.in_metres else "affine", fitted)
    )
    return f"{errors[fitted].mean():.2f}", f"{errors[~fitted].mean():.2f}", f"{cpu_s:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", help="datasets with true positions")
    parser.add_argument("--seeds", type=int, help="run only geodesic, with this many seeds")
    parser.add_argument("--one-array", action="store_true", help="run only geodesic, on each array alone")
    args = parser.parse_args()
    print_header("Data", "Method", "Fitted rows, m", "Later rows, m", "CPU s")
    for name in args.files or ("hall", "hall-u", "hall-hole"):
        data = cc.load_dataset(name) if args.files else cc.simulate(name, overrides={"users.count": 4500})
        surveyed, truth = replace(data.measurements, anchors=None), data.positions[:, :2]
        blind = replace(surveyed, antenna_positions_m=None)
        if args.seeds:
            for seed in range(args.seeds):
                print_row(name, f"geodesic, seed {seed}", *score(blind, truth, "geodesic", seed))
        elif args.one_array:
            for array in range(blind.csi.shape[1]):
                alone = replace(blind, csi=blind.csi[:, [array]])
                print_row(name, f"geodesic, array {array}", *score(alone, truth, "geodesic"))
        else:
            for method in METHODS:
                print_row(name, method, *score(blind, truth, method))
            if surveyed.antenna_positions_m is not None:
                print_row(name, "bilateration", *score(surveyed, truth, "bilateration"))
                print_row(name, "auto with antenna positions", *score(surveyed, truth, "auto"))


if __name__ == "__main__":
    main()
