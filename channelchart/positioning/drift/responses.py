"""The part of a sample that shows its arrays' gains and phases."""

from typing import NamedTuple, Self

import numpy as np

from channelchart.positioning.evidence.signatures import main_beams
from channelchart.positioning.observed import levels_db
from channelchart.support.blocks import map_blocks


class Responses(NamedTuple):
    """Each array's principal eigenvector `beams` (n, arrays, antennas), which is 0 where missing and has no arrays for
    lone antennas; its `levels_db` (n, arrays), NaN where missing; and the `positions` (n, 2), NaN where unknown."""

    beams: np.ndarray
    levels_db: np.ndarray
    positions: np.ndarray

    @classmethod
    def of(cls, csi: np.ndarray, positions: np.ndarray) -> Self:
        return cls(map_blocks(main_beams, csi).astype(np.complex64), levels_db(csi, (2, 3)), positions)

    @property
    def has_signal(self) -> np.ndarray:
        return np.isfinite(self.levels_db).any(1)

    def rows(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.beams[rows], self.levels_db[rows], self.positions[rows])
