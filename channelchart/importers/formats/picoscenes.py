"""The .csi files of PicoScenes. A record is its length (4 bytes, little-endian), a magic word and its segments."""

from pathlib import Path
from typing import Any

import numpy as np

from channelchart.importers.captures.packets import (
    PILOTS,
    WIFI_SPACING_HZ,
    Band,
    Capture,
    Packets,
    addresses,
    each_kind,
    scaled,
)
from channelchart.importers.captures.recordings import capture_format
from channelchart.importers.captures.records import decoded, file_start, has_read, read_capture, split_records
from channelchart.importers.options import ImportOptions
from channelchart.support.errors import InputError

_MAGIC = (0x20150315).to_bytes(4, "little")
_LARGEST_CSI = (2048, 4, 4)  # subcarriers, antennas, streams
_INTEL_5300, _ATHEROS_9300 = 0x5300, 0x9300
_INTEL_AX = (0x2000, 0x2100)  # AX200 and AX210
_WIDTHS_MHZ = {56: 20, 114: 40, 242: 80}  # by the number of subcarriers in 802.11n and ac
_EARLIEST_UNIX_NS = 1e18  # A software radio has the Unix time in nanoseconds, and a card counts microseconds.


def _size(record: memoryview) -> int | None:
    return 4 + int.from_bytes(record[:4], "little") if len(record) < 8 or record[4:8] == _MAGIC else None


def _decode(csiread: Any, name: str, count: int) -> Any:
    return has_read(csiread.Picoscenes(name, {"CSI": _LARGEST_CSI}, if_report=False, bufsize=count))


def _read(path: Path, options: ImportOptions) -> Capture:
    capture = Capture(path)
    records = split_records(path, read_capture(path), _size, capture.notes)
    capture.count = len(records)
    for block, reader in decoded(path, records, _decode, most_records=128):
        info, radio, header = reader.raw["CSI"]["Info"], reader.raw["RxSBasic"], reader.raw["StandardHeader"]
        if not (info["NumTones"].any() and radio["DeviceType"].any()):
            raise _unreadable(path, "the version of PicoScenes that wrote")
        capture.has_counter = radio["Timestamp"].max() < _EARLIEST_UNIX_NS
        clock_s = radio["Timestamp"] * (1e-6 if capture.has_counter else 1e-9)
        senders, sequences = addresses(header["Addr2"].tolist()), header["Sequence"].astype(int)
        kinds = each_kind(info["NumTones"], info["CarrierFreq"], info["SubcarrierBandwidth"], info["DeviceType"])
        for (count, carrier_hz, spacing_hz, device), rows in kinds:
            tones = reader.raw["CSI"]["SubcarrierIndex"][rows[0], :count]
            if not len(kept := _usable_places(tones, device, spacing_hz)):
                continue
            tones, stored = tones[kept], reader.raw["CSI"]["CSI"][:, :count][rows][:, kept]
            if device == _INTEL_5300:
                stored = _by_antenna(stored, info["ANTSEL"][rows], info["NumRx"][rows])
            csi, has_level = scaled(stored, _levels_dbm(radio[rows], device), options.stream or 0)
            packets = Packets(csi, block.start + rows, clock_s[rows], senders[rows], sequences[rows], has_level)
            capture.add(Band(tuple(tones.tolist()), float(carrier_hz), float(spacing_hz)), packets)
    if not capture.by_band and not options.stream:
        raise _unreadable(path, "the frames in")
    return capture


def _unreadable(path: Path, what: str) -> InputError:
    return InputError(
        f"csiread cannot read {what} {path}. Export the CSI with the PicoScenes toolbox for MATLAB or Python, "
        "and import that."
    )


def _usable_places(tones: np.ndarray, device: int, spacing_hz: int) -> np.ndarray:
    """Where among a frame's subcarriers csiread's values are right."""
    if device not in _INTEL_AX:
        return np.arange(len(tones) if (np.diff(tones) > 0).all() else 0)
    # It misplaces the values of these cards' legacy frames, and marks the rest of its parser as unchecked.
    if len(tones) not in _WIDTHS_MHZ or spacing_hz != WIFI_SPACING_HZ:
        return np.arange(0)
    # It means to skip the pilots, which hold no CSI, but skips their neighbours and repeats the last number.
    from_centre = tones[: tones.argmax() + 1] - (tones[0] + tones[-1]) // 2
    return np.flatnonzero(~np.isin(np.abs(from_centre), PILOTS[_WIDTHS_MHZ[len(tones)]]))


def _by_antenna(csi: np.ndarray, selection: np.ndarray, chains: np.ndarray) -> np.ndarray:
    """The Intel 5300 sorts its antennas by strength; two bits of `selection` give the antenna of each chain."""
    ordered = np.zeros_like(csi)
    for chain in range(3):
        rows = np.flatnonzero(chains > chain)
        ordered[rows, :, (selection[rows] >> 2 * chain) & 3] = csi[rows, :, chain]
    return ordered


def _levels_dbm(radio: np.ndarray, device: int) -> np.ndarray:
    """(packets, 1), or (packets, 4) where each chain has its own gain control. A software radio gives 0."""
    # Only the total of an Intel 5300 allows for its gain.
    names = ("RSSI1", "RSSI2", "RSSI3", "RSSI") if device == _ATHEROS_9300 else ("RSSI",)
    levels = np.column_stack([radio[name] for name in names])
    return np.where((levels < 0) & (levels > -128), levels, np.nan)


FORMAT = capture_format("PicoScenes captures", lambda path: file_start(path, 8)[4:] == _MAGIC, _read, (".csi",))
