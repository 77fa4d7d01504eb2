"""Dissimilarities of given pairs of samples. None of them builds a matrix of all pairs."""

import numpy as np

from channelchart.features.wideband import unit_taps
from channelchart.measurements import Measurements
from channelchart.support.blocks import row_blocks
from channelchart.support.lazy_array import map_lazily


def adp_dissimilarity(taps: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The sum (pairs,) over arrays and taps of 1 - the squared cosine between the two antenna vectors.

    `taps` is (samples, arrays, antennas, taps), and `pairs` (pairs, 2) holds row numbers.
    """
    rows, pairs = np.unique(pairs, return_inverse=True)  # So that lazy taps are read once, if the rows are few.
    unit, result = map_lazily(unit_taps, taps[rows]), np.empty(len(pairs))
    for block in row_blocks(len(pairs), taps[0].size):
        first, second = (unit[ends] for ends in pairs[block].T)
        result[block] = (1 - abs((first * second.conj()).sum(2)) ** 2).sum((1, 2))
    return np.maximum(result, 0)


def time_dissimilarity(measurements: Measurements, pairs: np.ndarray) -> np.ndarray:
    """The seconds (pairs,) between two samples of one track; infinite for any other pair."""
    first, second = measurements.track[pairs.T]
    gaps_s = abs(np.subtract(*measurements.timestamps_s[pairs.T]))
    return np.where((first == second) & (first >= 0) & np.isfinite(gaps_s), gaps_s, np.inf)


def fused_dissimilarity(channel: np.ndarray, time: np.ndarray, rate: float) -> np.ndarray:
    """The smaller of a channel dissimilarity and `rate` times the time gap."""
    return np.minimum(channel, rate * time)
