"""Captures of the Atheros CSI Tool.

A record is its length (2 bytes), a status of 25 bytes, the CSI and the frame, in the byte order of the receiver.
Newer loggers start the file with one byte that gives this order.
"""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from channelchart.importers.captures.packets import (
    Band,
    Capture,
    Packets,
    each_kind,
    scaled,
    senders_and_sequences,
    tones_in_use,
)
from channelchart.importers.captures.recordings import capture_format
from channelchart.importers.captures.records import decoded, file_start, logged_times, read_capture, split_records
from channelchart.importers.options import ImportOptions

Order = Literal["little", "big"]

_HEADER_BYTES = 27
_CSI_BYTES, _CHANNEL_MHZ, _FRAME_BYTES = slice(10, 12), slice(12, 14), slice(25, 27)
_WIDTHS_MHZ = {56: 20, 114: 40}  # by the number of subcarriers
_NOISE_FLOOR_DBM = -95  # The driver's RSSI counts from it.
_NO_RSSI = 128


def _size(record: memoryview, order: Order) -> int | None:
    if len(record) < _HEADER_BYTES:
        return _HEADER_BYTES
    size = _HEADER_BYTES + int.from_bytes(record[_CSI_BYTES], order) + int.from_bytes(record[_FRAME_BYTES], order)
    return size if abs(int.from_bytes(record[:2], order) + 2 - size) <= 2 else None


def _layout(path: Path) -> tuple[int, Order] | None:
    """Where the first record starts, and the byte order."""
    content = file_start(path, _HEADER_BYTES + 1)
    layouts: list[tuple[int, Order]] = [(0, "little"), (0, "big"), (1, "little"), (1, "big")]
    for start, order in layouts if len(content) > _HEADER_BYTES else ():
        if _size(content[start:], order) and 2000 < int.from_bytes(content[start:][_CHANNEL_MHZ], order) < 7000:
            return start, order
    return None


def _is_whole(record: memoryview, order: Order) -> bool:
    """Each value has 20 bits. csiread has room for 4096 bytes of them."""
    has_error, (tones, antennas, streams) = record[14], record[18:21]
    is_known = not has_error and tones in _WIDTHS_MHZ and {antennas, streams} <= {1, 2, 3}
    return is_known and 2.5 * tones * antennas * streams <= int.from_bytes(record[_CSI_BYTES], order) <= 4096


def _decode(order: Order, csiread: Any, name: str, count: int) -> Any:
    reader = csiread.Atheros(name, nrxnum=3, ntxnum=3, tones=114, if_report=False, bufsize=count)
    reader.read(endian=order)
    return reader


def _without_frame(record: memoryview, csi_end: int, order: Order) -> bytes:
    """An aggregated frame can be longer than csiread's buffer."""
    return (csi_end - 2).to_bytes(2, order) + record[2 : _FRAME_BYTES.start] + bytes(2) + record[_HEADER_BYTES:csi_end]


def _read(path: Path, options: ImportOptions) -> Capture:
    start, order = _layout(path) or (0, "little")
    capture = Capture(path)
    records = split_records(path, read_capture(path)[start:], partial(_size, order=order), capture.notes)
    capture.count, capture.logged_s = len(records), logged_times(path, len(records))
    numbers = np.flatnonzero([_is_whole(record, order) for record in records])
    whole = [(records[n], _HEADER_BYTES + int.from_bytes(records[n][_CSI_BYTES], order)) for n in numbers]
    senders, sequences = senders_and_sequences(record[csi_end:] for record, csi_end in whole)
    trimmed = [_without_frame(record, csi_end, order) for record, csi_end in whole]
    for block, reader in decoded(path, trimmed, partial(_decode, order)):
        # Each chain has its own gain control.
        rssi = np.column_stack([reader.rssi_1, reader.rssi_2, reader.rssi_3])
        level_dbm = np.where(rssi < _NO_RSSI, rssi + _NOISE_FLOOR_DBM, np.nan)
        for (tones, channel_mhz), rows in each_kind(reader.num_tones, reader.tx_channel):
            csi, has_level = scaled(reader.csi[rows, :tones], level_dbm[rows], options.stream or 0)
            at = block.start + rows
            # At 40 MHz the record names the primary channel, and not on which side of it the band lies.
            band = Band(tuple(tones_in_use(_WIDTHS_MHZ[tones])), 1e6 * channel_mhz if tones == 56 else None)
            clock_s = reader.timestamp[rows] * 1e-6
            capture.add(band, Packets(csi, numbers[at], clock_s, senders[at], sequences[at], has_level))
    return capture


FORMAT = capture_format("Atheros captures", lambda path: _layout(path) is not None, _read, (".dat",))
