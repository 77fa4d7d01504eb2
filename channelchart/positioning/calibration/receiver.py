"""Reads angles and times of arrival from the CSI of calibrated arrays."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from channelchart.features.edges import leading_edges
from channelchart.features.taps import tone_offsets
from channelchart.measurements import Measurements
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS
from channelchart.positioning.calibration.manifold import ArrayManifold
from channelchart.positioning.calibration.plane_waves import strongest_waves
from channelchart.positioning.observed import levels_db, observations
from channelchart.storage import storable
from channelchart.support.blocks import row_blocks
from channelchart.support.threads import map_threads


@storable("receiver")
@dataclass(frozen=True)
class Receiver:
    """Reads each link where its delay profile first rises to `edge_height` of its peak, as `leading_edges` does.

    At a height of 1 the `paths` strongest plane waves are searched for over all delays instead.
    """

    edge_height: float = 1.0
    paths: int = 3

    def read(self, measurements: Measurements, manifolds: Sequence[ArrayManifold], *, toa: bool = False) -> np.ndarray:
        """Links (samples, arrays), each with these named observations:

        level_db: NaN for a missing link.
        share (paths,): the part of the link's power in each path; 0 for a missing link.
        delay_cells (paths,): each path's delay after the strongest, in cells of delay resolution.
        cosines (paths, 3): each path's direction cosines, of which the array's axes use the first.
        range_m: only with `toa`; the time of arrival times the speed of light, with the user's clock in it.
        """
        indices = [one.index for one in manifolds]
        chosen = slice(len(indices)) if indices == list(range(len(indices))) else indices  # A slice spares a copy.
        corrections = np.array([one.corrections for one in manifolds], np.complex64)

        def read_block(rows: slice) -> np.ndarray:
            csi = measurements.csi[rows][:, chosen] * corrections[..., None]
            return self._read_links(csi, manifolds, measurements.frequencies_hz, toa)

        blocks = row_blocks(len(measurements), math.prod(measurements.csi.shape[1:]))
        return np.concatenate(map_threads(read_block, blocks))

    def _read_links(
        self, csi: np.ndarray, manifolds: Sequence[ArrayManifold], frequencies_hz: np.ndarray | None, toa: bool
    ) -> np.ndarray:
        named = {}
        if toa or self.edge_height < 1:
            edges, delays_s = leading_edges(csi, tone_offsets(frequencies_hz, csi.shape[3]), self.edge_height)
        if toa:
            named["range_m"] = (SPEED_OF_LIGHT_MPS * delays_s).astype(np.float32)
        if self.edge_height < 1:
            csi, frequencies_hz = edges[..., None], None
        if self.paths:
            named |= self._read_paths(csi, manifolds, frequencies_hz)
        return observations(2, level_db=levels_db(csi, (2, 3)), **named)

    def _read_paths(
        self, csi: np.ndarray, manifolds: Sequence[ArrayManifold], frequencies_hz: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        """Arrays of one layout are searched together."""
        share, delay_cells = np.zeros((2, *csi.shape[:2], self.paths), np.float32)
        cosines = np.zeros((*share.shape, 3), np.float32)
        for layout, slots, signs in _alike(tuple(manifolds)):
            shape = (len(csi), len(slots), self.paths)
            waves = strongest_waves(csi[:, slots].reshape(-1, *csi.shape[2:]), layout, frequencies_hz, self.paths)
            cycles = (waves.delay_s - waves.delay_s[:, :1]) / waves.delay_period_s
            share[:, slots] = waves.share.reshape(shape)
            delay_cells[:, slots] = ((cycles - np.rint(cycles)) * csi.shape[3]).reshape(shape)
            cosines[:, slots, :, : layout.shape[1]] = signs * waves.cosines.reshape(*shape, -1)
        return {"share": share, "delay_cells": delay_cells, "cosines": cosines}


@lru_cache(maxsize=4)  # A tracker asks again for each sample.
def _alike(manifolds: tuple[ArrayManifold, ...]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each layout, the slots (k,) of the arrays that have it, and the signs (k, 1, axes) of their axes in it."""
    signs, alike = [], defaultdict(list)
    for slot, manifold in enumerate(manifolds):
        places = manifold.layout.round(6)
        signs.append(np.where(places[(places != 0).argmax(0), range(manifold.rank)] < 0, -1, 1))
        alike[(places * signs[slot] + 0.0).tobytes()].append(slot)  # Adding 0 turns -0 into 0.
    return [
        (manifolds[slots[0]].layout * signs[slots[0]], np.array(slots), np.array([[signs[slot]] for slot in slots]))
        for slots in alike.values()
    ]


def is_present(links: np.ndarray) -> np.ndarray:
    """Which links have a signal."""
    return np.isfinite(links["level_db"])
