"""The serial output of an ESP32, from ESP32-CSI-Tool or Espressif's esp-csi: a CSI_DATA line for each packet.

Only the legacy training field is kept, which every packet has, whatever its type and width.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np

from channelchart.importers.captures.packets import Band, Capture, Packets, channel_hz, each_kind, scaled
from channelchart.importers.captures.recordings import capture_format
from channelchart.importers.captures.records import decoded, file_start, has_read
from channelchart.importers.options import ImportOptions
from channelchart.support.errors import InputError
from channelchart.support.tables import read_text

# Both tools start alike: a role or a number, the MAC address, and 19 numbers of the radio. The first has three more
# numbers and spaces in the list of values, and the second has two and commas. A logger may add its own time.
_LINE = re.compile(
    r"CSI_DATA,[^,]*,(?P<mac>(?:[0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}),(?P<radio>(?:-?\d{1,10},){19})"
    r'(?P<more>(?:[-\d.e+]+,){2,3})"?\[ ?(?P<values>(?:-?\d{1,5}(?:, ?| |(?=\]))){128})[-\d, ]*\]"?'
    r"(?:, ?(?P<logged_s>\d{10}\.\d+))?"
)
_LEGACY_TONES = np.r_[-26:0, 1:27]


def _recognises(path: Path) -> bool:
    start = bytes(file_start(path, 2**16)).replace(b"\0", b"")  # PowerShell saves UTF-16.
    return b"CSI_DATA," in start and b"[" in start


def _decode(csiread: Any, name: str, count: int) -> Any:
    return has_read(csiread.ESP32(name, if_report=False))


def _plain_line(match: re.Match[str]) -> bytes:
    """The one form of line that csiread reads."""
    values = " ".join(match["values"].replace(",", " ").split())
    return f"CSI_DATA,,{match['mac'].lower()},{match['radio']}0,0,128,[{values} ]\n".encode()


def _read(path: Path, options: ImportOptions) -> Capture:
    text = read_text(path)
    matches = list(_LINE.finditer(text))
    if not matches:
        raise InputError(
            f"{path} has no line of ESP32-CSI-Tool or esp-csi with 128 raw values. Log the raw CSI, with the legacy "
            "training field (lltf_en). The shorter lines of the ESP32-C5 and C6 are not read."
        )
    capture = Capture(path, text.count("CSI_DATA,") - text.count(",CSI_DATA,"))
    if all(match["logged_s"] for match in matches):
        capture.logged_s = np.array([float(match["logged_s"]) for match in matches])
    blocks = list(decoded(path, list(map(_plain_line, matches)), _decode))
    # The first four bytes are no CSI, unless esp-csi says that they are. In the FFT's order they include subcarrier 1.
    may_be_invalid = any(not re.fullmatch(r"\d+,0,", match["more"]) for match in matches)
    has_fft_order = any((reader.secondary_channel == 0).any() for _, reader in blocks)
    tones = _LEGACY_TONES[_LEGACY_TONES != 1] if may_be_invalid and has_fft_order else _LEGACY_TONES
    for block, reader in blocks:
        for (channel, secondary), rows in each_kind(reader.channel, reader.secondary_channel):
            # With a secondary channel, the 64 values ascend across the primary one.
            stored = reader.csi[rows][:, tones + 32 if secondary else tones]
            csi, has_level = scaled(stored[..., None, None], 1.0 * reader.rssi[rows, None], options.stream or 0)
            clock_s, senders = reader.local_timestamp[rows] * 1e-6, np.array(reader.mac)[rows]
            packets = Packets(csi, block.start + rows, clock_s, senders, np.full(len(rows), -1), has_level)
            capture.add(Band(tuple(tones), channel_hz(channel)), packets)
    return capture


FORMAT = capture_format("ESP32 captures", _recognises, _read, (".csv", ".txt", ".log"))
