"""What the Sionna RT generator costs, and what four times the rays would change. Needs the `raytracing` extra.

python benchmarks/walls_rays.py
"""

import os

import numpy as np
import timing

import channelchart as cc

# The samples, which fill whole calls, and the rays that each site gets by default.
SITES = {"office": (100, 10_000), "munich": (30, 64_000)}
CLEAN = {"channel.generator": "sionna", "tracks": [], "radio.snr_db": np.inf}


def trace(site, samples, rays):
    """The power of each link, and the CPU seconds of this process and the tracer's."""
    start = sum(os.times()[:4])
    data = cc.simulate(site, 0, CLEAN | {"users.count": samples, "channel.sionna.rays": rays}, workers=1)
    return np.mean(abs(data.measurements.csi).astype(float) ** 2, axis=(2, 3)), sum(os.times()[:4]) - start


if __name__ == "__main__":
    timing.print_header(
        "Site", "Rays", "Start", "A sample", "Level moves by, median", "90th percentile", "No path", "With 4x the rays"
    )
    for site, (samples, rays) in SITES.items():
        trace(site, samples, rays)  # Compiles the kernels.
        usual, short_s = trace(site, samples, rays)
        sample_s = (trace(site, 3 * samples, rays)[1] - short_s) / (2 * samples)
        thorough, _ = trace(site, samples, 4 * rays)
        is_heard = (usual > 0) & (thorough > 0)
        moves_db = abs(10 * np.log10(usual[is_heard] / thorough[is_heard]))
        timing.print_row(
            f"`{site}`",
            f"{rays:,}",
            f"{short_s - samples * sample_s:.0f} s",
            f"{1e3 * sample_s:.0f} ms",
            *(f"{np.percentile(moves_db, percent):.2f} dB" for percent in (50, 90)),
            *(f"{np.mean(power == 0):.0%}" for power in (usual, thorough)),
        )
