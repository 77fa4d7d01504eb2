"""Reads what all the evidence of a model needs from the CSI, and what several pieces need only once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Protocol

import numpy as np

from channelchart.measurements import Measurements
from channelchart.positioning import Bearings, Delays, Elevations, Evidence
from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.support.blocks import row_blocks
from channelchart.support.threads import map_threads

_BLOCKS_AT_ONCE = 4  # Of `row_blocks`: on fewer, threads mostly wait for each other between NumPy's calls.


class Reader(Protocol):
    def observe(self, measurements: Measurements) -> np.ndarray:
        """One row for each sample."""


@dataclass(frozen=True, eq=False)
class _TimedBearings(Bearings):
    """Their links also hold the times of arrival, as in training."""

    def observe(self, measurements: Measurements) -> np.ndarray:
        return self.receiver.read(measurements, [array.manifold for array in self.arrays], toa=True)


class Observer:
    """Reads what each of the `pieces` needs from each sample, in one pass over the CSI and a block at a time."""

    def __init__(self, pieces: Sequence[Reader]) -> None:
        readers = _readers(pieces)
        distinct = {id(reader): reader for reader in readers}
        self._readers, self._slots = list(distinct.values()), [list(distinct).index(id(one)) for one in readers]

    def __call__(self, measurements: Measurements) -> list[np.ndarray]:
        read = self._read(measurements)
        return [read[slot] for slot in self._slots]

    def _read(self, measurements: Measurements) -> list[np.ndarray]:
        samples, wholes, lock = len(measurements), list[np.ndarray](), Lock()
        blocks = list(row_blocks(samples, math.prod(measurements.csi.shape[1:]) // _BLOCKS_AT_ONCE))
        if len(blocks) == 1 and isinstance(measurements.csi, np.ndarray):
            return [reader.observe(measurements) for reader in self._readers]

        def fill(rows: slice) -> None:
            block = measurements.rows(rows)
            parts = [reader.observe(block) for reader in self._readers]
            with lock:
                if not wholes:
                    wholes.extend(np.empty((samples, *part.shape[1:]), part.dtype) for part in parts)
            for whole, part in zip(wholes, parts, strict=True):
                whole[rows] = part

        map_threads(fill, blocks)
        return wholes


def observe(evidence: Evidence, measurements: Measurements) -> np.ndarray:
    """What one piece of evidence reads from each sample."""
    return Observer([evidence])(measurements)[0]


def _readers(pieces: Sequence[Reader]) -> list[Reader]:
    """For each piece, one whose observations serve it."""
    bearings = next((piece for piece in pieces if type(piece) is Bearings), None)
    if bearings is None:
        return list(pieces)
    is_served = [_reads_as(piece, bearings) for piece in pieces]
    if any(served and isinstance(piece, Delays) for piece, served in zip(pieces, is_served, strict=True)):
        bearings = _TimedBearings(bearings.arrays, bearings.receiver)
    return [bearings if served else piece for piece, served in zip(pieces, is_served, strict=True)]


def _reads_as(piece: Reader, bearings: Bearings) -> bool:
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
