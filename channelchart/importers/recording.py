"""What every reader hands to the import, and the checks on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from channelchart.support.errors import InputError

PER_SAMPLE = ("positions", "timestamps_s", "track", "line_of_sight")
COORDINATES = ("positions", "antenna_positions_m", "anchors")

Fields = dict[str, Any]  # under the names that Measurements gives them, and "positions" for the truth


@dataclass(frozen=True)
class Recording:
    """One run of samples, still on disk.

    Attributes:
        name: the file, for messages.
        shape: (samples, arrays, antennas, subcarriers).
        read: gives the "csi" of ascending row numbers, and the fields stored among it.
        known: the fields that are at hand without reading the CSI, in SI units or degrees.
        notes: what was inferred.
        chunk_rows: the rows that are best read together.
        spacing_hz: the subcarrier spacing, where the format fixes it.
        repeats: how many consecutive rows share one entry of a side file.
        streams_tracks: whether `read` gives the "track".
        read_positions: where `read` gives the "positions", gives those alone.
        may_be_degrees: the fields of coordinates whose unit the format leaves to the user.
        degrees: the order of latitude and longitude, where the format says that the positions are degrees.
        crs: the map projection that the file names.
        tones: (subcarriers,), their numbers counted from the carrier, where they are not evenly spaced around it.
        csi_unit: what real values were taken for. Recordings to be joined must agree on it.
    """

    name: str
    shape: tuple[int, ...]
    read: Callable[[np.ndarray], Fields]
    known: Fields = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    chunk_rows: int = 1
    spacing_hz: float | None = None
    repeats: int = 1
    streams_tracks: bool = False
    read_positions: Callable[[np.ndarray], np.ndarray] | None = None
    may_be_degrees: tuple[str, ...] = ()
    degrees: str | None = None
    crs: str | None = None
    tones: np.ndarray | None = None
    csi_unit: str | None = None

    @classmethod
    def in_memory(cls, name: str, csi: np.ndarray, **known: Any) -> Self:
        """Of CSI (samples, arrays, antennas, subcarriers) that has been read, with any fields that are `known`."""
        if np.ndim(csi) != 4 or not np.size(csi):
            raise InputError(
                f"{name} gives CSI of shape {np.shape(csi)}, not (samples, arrays, antennas, subcarriers)."
            )
        fields = {field: np.asarray(value) if isinstance(value, list) else value for field, value in known.items()}
        return cls(name, csi.shape, lambda rows: {"csi": csi[rows]}, fields, may_be_degrees=COORDINATES)


def single_precision(name: str, rows: np.ndarray, stored: np.ndarray) -> np.ndarray:
    csi = np.ascontiguousarray(stored, np.complex64)
    if (is_infinite := np.isinf(csi.view(np.float32))).any():
        row = rows[is_infinite.any(axis=(1, 2, 3)).argmax()]
        raise InputError(
            f"{name}: sample {row} (from 0) is infinite or beyond 3e38. "
            "Scale the CSI down, and mark missing values with NaN."
        )
    if stored.dtype != csi.dtype and not (np.abs(csi) > 1e-33).any() and (np.abs(stored) > 0).any():
        raise InputError(f"{name}: the CSI is below 1e-33, too small for single precision. Scale it up.")
    return csi


def check_alike(first: Recording, other: Recording) -> None:
    if (first.shape[1:], first.repeats) != (other.shape[1:], other.repeats):
        raise InputError(
            f"A sample has shape {first.shape[1:]} in {first.name} and {other.shape[1:]} in {other.name}. "
            "Import them separately."
        )
    if first.csi_unit != other.csi_unit and first.csi_unit and other.csi_unit:
        raise InputError(
            f"The values seem to be {first.csi_unit} in {first.name} and {other.csi_unit} in {other.name}. "
            "Say what they are with --csi-unit."
        )
    if not np.array_equal(first.tones, other.tones):  # type: ignore[arg-type]
        raise InputError(f"{first.name} and {other.name} have different subcarriers. Import them separately.")
    for name in ("frequencies_hz", "antenna_positions_m", "shared_clock"):
        if not np.array_equal(first.known.get(name, False), other.known.get(name, False)):
            what = "calibration or clock" if name == "shared_clock" else name
            raise InputError(f"{first.name} and {other.name} differ in {what}. Import them separately.")
