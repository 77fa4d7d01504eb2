"""Captures of the Linux 802.11n CSI Tool, for the Intel 5300.

A record is its length (2 bytes, big-endian), a code and a body. Code 0xbb is CSI; 0xc1 is the frame that it came from.
"""

from pathlib import Path
from typing import Any

import numpy as np

from channelchart.importers.captures.packets import Band, Capture, Packets, each_kind, scaled, senders_and_sequences
from channelchart.importers.captures.recordings import capture_format
from channelchart.importers.captures.records import (
    decoded,
    file_start,
    has_read,
    logged_times,
    read_capture,
    split_records,
)
from channelchart.importers.options import ImportOptions

_CSI, _FRAME = 0xBB, 0xC1
_IS_40_MHZ = 0x800  # a bit of the rate
# The card reports 30 groups of subcarriers: every second one at 20 MHz, and every fourth at 40 MHz.
_TONES = {0: (*range(-28, 0, 2), -1, *range(1, 28, 2), 28), _IS_40_MHZ: tuple(range(-58, 59, 4))}
_LONGEST_RECORD = 2**13


def _size(record: memoryview) -> int | None:
    size = 2 + int.from_bytes(record[:2])
    return size if len(record) < 3 or 3 <= size <= _LONGEST_RECORD else None


def _is_whole_csi(record: memoryview) -> bool:
    """The header has 23 bytes, with the numbers of antennas and streams."""
    if len(record) < 23 or record[2] != _CSI or not {record[11], record[12]} <= {1, 2, 3}:
        return False
    csi_bytes = 60 * record[11] * record[12] + 12
    return int.from_bytes(record[19:21], "little") == csi_bytes and 23 + csi_bytes <= len(record) <= 1024


def _recognises(path: Path) -> bool:
    content = file_start(path)
    while len(content) > 2 and content[2] in (_CSI, _FRAME) and (size := _size(content)):
        if _is_whole_csi(content[:size]):
            return True
        content = content[size:]
    return False


def _decode(csiread: Any, name: str, count: int) -> Any:
    # An antenna's number has two bits, so there must be room for four.
    return has_read(csiread.Intel(name, nrxnum=4, ntxnum=3, if_report=False, bufsize=count))


def _read(path: Path, options: ImportOptions) -> Capture:
    capture = Capture(path)
    records = split_records(path, read_capture(path), _size, capture.notes)
    places = [place for place, record in enumerate(records) if record[2] == _CSI]
    capture.count, capture.logged_s = len(places), logged_times(path, len(places))
    numbers = np.flatnonzero([_is_whole_csi(records[place]) for place in places])
    whole = [places[number] for number in numbers]
    # Where frames are logged too, each comes just before its CSI.
    frames = [records[place - 1][3:] if place and records[place - 1][2] == _FRAME else b"" for place in whole]
    senders, sequences = senders_and_sequences(frames)
    for block, reader in decoded(path, [records[place] for place in whole], _decode):
        has_rssi = (reader.rssi_a + reader.rssi_b + reader.rssi_c) > 0
        level_dbm = np.where(has_rssi, reader.get_total_rss(), np.nan)
        csi, has_level = scaled(reader.csi, level_dbm[:, None], options.stream or 0)
        packets = Packets(csi, numbers[block], reader.timestamp_low * 1e-6, senders[block], sequences[block], has_level)
        for (width,), rows in each_kind(reader.rate & _IS_40_MHZ):
            capture.add(Band(_TONES[width]), packets.chosen(rows))
    return capture


FORMAT = capture_format("Intel 5300 captures", _recognises, _read, (".dat",))
