"""What the results of all simulators share."""

from typing import Any

import numpy as np

from channelchart.dataset import Dataset
from channelchart.measurements import Measurements
from channelchart.support.errors import InputError


def as_dataset(source: str, csi: np.ndarray, frequencies_hz: np.ndarray, positions: Any, known: Any) -> Dataset:
    order = np.argsort(frequencies_hz)
    csi = np.ascontiguousarray(csi[..., order], np.complex64)
    is_blocked = ~csi.any(axis=(2, 3))
    csi[is_blocked] = np.nan
    notes = f"{is_blocked.sum()} of {is_blocked.size} links have no path and are NaN"
    measurements = Measurements(csi, frequencies_hz[order], **known)
    return Dataset(measurements, positions, {"imported_from": source, "import_notes": notes})


def entry(values: np.ndarray, axis: int, index: int, name: str) -> np.ndarray:
    if not 0 <= index < values.shape[axis]:
        raise InputError(f"`{name}` must be from 0 to {values.shape[axis] - 1}, not {index}.")
    return np.moveaxis(values, axis, 0)[index]
