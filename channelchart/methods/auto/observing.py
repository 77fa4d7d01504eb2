"""Reads what all the evidence of a model needs from the CSI, and what several pieces need only once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np

from channelchart.measurements import Measurements
from channelchart.positioning import Bearings, Delays, Elevations, Evidence
from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.support.blocks import joined, row_blocks

_BLOCKS_AT_ONCE = 32  # Of `row_blocks`: enough for evidence to share out among threads.


@dataclass(frozen=True, eq=False)
class _TimedBearings(Bearings):
    """Their links also hold the times of arrival, as in training."""

    def observe(self, measurements: Measurements) -> np.ndarray:
        return self.receiver.read(measurements, [array.manifold for array in self.arrays], toa=True)


def observe(evidence: Evidence, measurements: Measurements) -> np.ndarray:
    """What the evidence reads from each sample, a block at a time."""
    count = len(list(row_blocks(len(measurements), measurements.csi[0].size // _BLOCKS_AT_ONCE)))
    if count == 1:
        return evidence.observe(measurements)
    # Of one size, since a short last block would be copied where the long ones stay lazy.
    blocks = starmap(slice, pairwise(len(measurements) * number // count for number in range(count + 1)))
    return joined((evidence.observe(measurements.rows(rows)) for rows in blocks), len(measurements))


def observe_all(evidence: tuple[Evidence, ...], measurements: Measurements) -> list[np.ndarray]:
    """What each piece reads from each sample."""
    readers = _readers(evidence)
    observed = {id(reader): reader for reader in readers}
    read = {key: observe(reader, measurements) for key, reader in observed.items()}
    return [read[id(reader)] for reader in readers]


def _readers(evidence: Sequence[Evidence]) -> list[Evidence]:
    """For each piece, one whose observations serve it."""
    bearings = next((piece for piece in evidence if type(piece) is Bearings), None)
    if bearings is None:
        return list(evidence)
    is_served = [_reads_as(piece, bearings) for piece in evidence]
    if any(served and isinstance(piece, Delays) for piece, served in zip(evidence, is_served, strict=True)):
        bearings = _TimedBearings(bearings.arrays, bearings.receiver)
    return [bearings if served else piece for piece, served in zip(evidence, is_served, strict=True)]


def _reads_as(piece: Evidence, bearings: Bearings) -> bool:
    if isinstance(piece, Delays):
        is_alike = piece.edge_height == bearings.receiver.edge_height
        return is_alike and _hardware(piece.arrays) == _hardware(bearings.arrays)
    piece = piece.bearings if isinstance(piece, Elevations) else piece
    if type(piece) is not Bearings:
        return False
    return piece.receiver == bearings.receiver and _hardware(piece.arrays) == _hardware(bearings.arrays)


def _hardware(arrays: Sequence[ArrayModel]) -> list[tuple[int, bytes, bytes]]:
    manifolds = (array.manifold for array in arrays)
    return [(one.index, one.layout.tobytes(), one.corrections.tobytes()) for one in manifolds]
