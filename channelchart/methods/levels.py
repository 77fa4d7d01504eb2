"""The level of each sample's CSI, by which a file on another scale and a blocked sample are told."""

import math

import numpy as np

from channelchart.support.blocks import map_blocks
from channelchart.support.errors import InputError
from channelchart.support.lazy_array import LazyArray

_STRETCHES, _STRETCH_ROWS = 16, 16  # Rows in a run, because a file is read in chunks.
_LEAST_POWER = 1e-30  # Squares that are much smaller vanish in single precision.


def sample_levels(csi: np.ndarray) -> np.ndarray:
    """Each sample's RMS magnitude (samples,), over the values that are not missing. 0 means no signal."""
    return map_blocks(_levels, csi)


def quick_levels(csi: np.ndarray) -> np.ndarray:
    """The same to single precision, which is ten times faster."""
    return _levels(np.asarray(csi)) if len(csi) == 1 else map_blocks(_quick_levels, csi)


class LevelMeter:
    """The `quick_levels` of CSI. If that is on disk, they are noted as `csi` is read, which spares them a pass."""

    def __init__(self, csi: np.ndarray) -> None:
        self._source, self.csi = csi, csi
        self._levels = np.full(len(csi), np.nan) if isinstance(csi, LazyArray) else quick_levels(csi)
        if isinstance(csi, LazyArray):
            self.csi = LazyArray(self._read, np.arange(len(csi)), csi[:1])

    def some(self) -> np.ndarray:
        """Those that are quick to get, from all parts of the file."""
        if self.csi is self._source:
            return self._levels
        starts = np.linspace(0, len(self.csi), _STRETCHES, endpoint=False).astype(int)
        rows = np.unique(starts[:, None] + np.arange(_STRETCH_ROWS))
        return self._of(rows[rows < len(self.csi)])

    def all(self) -> np.ndarray:
        return self._levels if self.csi is self._source else self._of(np.arange(len(self.csi)))

    def _of(self, rows: np.ndarray) -> np.ndarray:
        if len(unread := rows[np.isnan(self._levels[rows])]):
            self._levels[unread] = quick_levels(self._source[unread])
        return self._levels[rows]

    def _read(self, rows: np.ndarray) -> np.ndarray:
        block = np.asarray(self._source[rows])
        self._levels[rows] = _quick_levels(block)
        return block


def _quick_levels(csi: np.ndarray) -> np.ndarray:
    parts = np.ascontiguousarray(csi, np.complex64).reshape(len(csi), -1).view(np.float32)
    powers = np.einsum("ij,ij->i", parts, parts).astype(float) / (parts.shape[1] // 2)
    levels, is_doubtful = np.sqrt(powers), ~((powers > _LEAST_POWER) & (powers < np.inf))
    if is_doubtful.any():
        levels[is_doubtful] = _levels(csi[is_doubtful])
    return levels


def _levels(csi: np.ndarray) -> np.ndarray:
    # In double precision, because the square of a tiny or huge float32 is not a float32.
    values = csi.reshape(len(csi), -1).astype(np.complex128)
    if math.isfinite(np.vdot(values, values).real):
        return np.sqrt(np.vecdot(values, values).real / values.shape[1])
    known = ~np.isnan(values)
    if np.isinf(values[known]).any():
        raise InputError("The CSI holds infinite values. Mark missing values with NaN, or scale the CSI down.")
    values[~known] = 0
    return np.sqrt(np.vecdot(values, values).real / np.maximum(known.sum(axis=1), 1))
