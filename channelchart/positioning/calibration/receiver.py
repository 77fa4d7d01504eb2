"""Reads angles and times of arrival from the CSI of calibrated arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from channelchart.features.taps import leading_edges, tone_offsets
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

        def read_link(csi: np.ndarray, manifold: ArrayManifold) -> np.ndarray:
            return self._read_link(manifold.corrected(csi), manifold, measurements.frequencies_hz, toa)

        def read_block(rows: slice) -> np.ndarray:
            csi = measurements.csi[rows]
            return np.stack([read_link(csi, manifold) for manifold in manifolds], 1)

        blocks = row_blocks(len(measurements), measurements.csi[0, 0].size)
        return np.concatenate(map_threads(read_block, blocks))

    def _read_link(
        self, csi: np.ndarray, manifold: ArrayManifold, frequencies_hz: np.ndarray | None, toa: bool
    ) -> np.ndarray:
        named = {}
        if toa or self.edge_height < 1:
            edges, delays_s = leading_edges(csi[:, None], tone_offsets(frequencies_hz, csi.shape[2]), self.edge_height)
        if toa:
            named["range_m"] = (SPEED_OF_LIGHT_MPS * delays_s[:, 0]).astype(np.float32)
        if self.edge_height < 1:
            csi, frequencies_hz = edges[:, 0, :, None], None
        if self.paths:
            waves = strongest_waves(csi, manifold.layout, frequencies_hz, self.paths)
            cycles = (waves.delay_s - waves.delay_s[:, :1]) / waves.delay_period_s
            named["share"] = waves.share.astype(np.float32)
            named["delay_cells"] = ((cycles - np.rint(cycles)) * csi.shape[2]).astype(np.float32)
            named["cosines"] = np.pad(waves.cosines, ((0, 0), (0, 0), (0, 3 - manifold.rank))).astype(np.float32)
        return observations(level_db=levels_db(csi, (1, 2))[:, 0], **named)


def is_present(links: np.ndarray) -> np.ndarray:
    """Which links have a signal."""
    return np.isfinite(links["level_db"])
