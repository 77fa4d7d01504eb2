"""Captures of nexmon_csi: pcap files with a UDP packet for each antenna (core) and stream of each Wi-Fi frame."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from channelchart.importers.captures.frame_widths import BINS_PER_CHANNEL, filled_tones, without_rotation
from channelchart.importers.captures.packets import Band, Capture, Packets, addresses, channel_hz, scaled
from channelchart.importers.captures.recordings import capture_format
from channelchart.importers.captures.records import decoded, file_start, has_read, read_capture, split_records
from channelchart.importers.options import ImportOptions
from channelchart.support.errors import InputError

Order = Literal["little", "big"]

_PCAP_MAGIC = (0xA1B2C3D4, 0xA1B23C4D)  # with microseconds, and with nanoseconds
_PCAPNG_MAGIC = b"\n\r\r\n"
_FILE_HEADER_BYTES, _RECORD_HEADER_BYTES = 24, 16
_SOURCE, _CHANSPEC, _CHIP, _CSI_START = slice(22, 28), slice(72, 74), slice(74, 76), 76
_CHIPS = {1: "4339", 101: "43455c0", 0xA6DC: "43455c0", 3: "4358", 0xDEAD: "4358", 106: "4366c0", 0xE834: "4366c0"}
_WIDTH_BITS, _WIDTHS_MHZ = 0x3800, {0x1000: 20, 0x1800: 40, 0x2000: 80}
_OLD_MAGIC = 0x11111111  # Newer firmware has the RSSI and the frame's type in the last two of these bytes.
_LONGEST_FRAME_GAP_S = 1e-3


def _order(path: Path) -> Order | None:
    orders: tuple[Order, ...] = ("little", "big")
    return next((order for order in orders if int.from_bytes(file_start(path, 4), order) in _PCAP_MAGIC), None)


def _recognises(path: Path) -> bool:
    return _order(path) is not None or file_start(path, 4) == _PCAPNG_MAGIC


def _size(record: memoryview, order: Order) -> int | None:
    size = int.from_bytes(record[8:12], order)
    return _RECORD_HEADER_BYTES + size if size <= 2**18 else None


def _decode(chip: str, width_mhz: int, csiread: Any, name: str, count: int) -> Any:
    return has_read(csiread.Nexmon(name, chip, width_mhz, if_report=False, bufsize=count))


def _read(path: Path, options: ImportOptions) -> Capture:
    if (order := _order(path)) is None:
        raise InputError(f"{path} is in the pcapng format. Convert it with Wireshark's `editcap -F pcap`.")
    capture, content = Capture(path, has_counter=False), read_capture(path)
    records = split_records(path, content[_FILE_HEADER_BYTES:], partial(_size, order=order), capture.notes)
    by_channel, damaged = defaultdict(list), 0
    for number, record in enumerate(records):
        if record[_SOURCE] == b"NEXMON":
            chanspec = int.from_bytes(record[_CHANSPEC], "little")
            width_mhz = _WIDTHS_MHZ.get(chanspec & _WIDTH_BITS)
            if width_mhz and _CSI_START + 4 * _bins(width_mhz) <= len(record) <= 4096:
                by_channel[chanspec & 0xFF, width_mhz].append(number)
            else:
                damaged += 1
    if not by_channel:
        raise InputError(
            f"{path} has no whole packets of nexmon_csi. Capture UDP port 5500 on the Wi-Fi interface, uncut (-s 0)."
        )
    capture.count = damaged
    for (channel, width_mhz), numbers in by_channel.items():
        chip = options.chip or _chip(path, records[numbers[0]])
        decode, header = partial(_decode, chip, width_mhz), bytes(content[:_FILE_HEADER_BYTES])
        blocks = [_columns(reader) for _, reader in decoded(path, [records[n] for n in numbers], decode, header)]
        columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        matrices, frames = _frames(columns | {"number": np.array(numbers)})
        capture.count += len(matrices)
        for tones, rows in filled_tones(matrices):
            own = {name: values[rows] for name, values in frames.items()}
            filled = without_rotation(matrices[rows][:, tones], tones)
            csi, has_level = scaled(filled, own["level_dbm"][:, None], options.stream or 0)
            packets = Packets(csi, own["number"], own["clock_s"], own["sender"], own["sequence"] >> 4, has_level)
            capture.add(Band(tuple(tones.tolist()), channel_hz(channel)), packets)
    return capture


def _bins(width_mhz: int) -> int:
    return BINS_PER_CHANNEL * width_mhz // 20


def _chip(path: Path, record: memoryview) -> str:
    if (code := int.from_bytes(record[_CHIP], "little")) not in _CHIPS:
        raise InputError(
            f"{path} names the unknown chip {code:#x}. Give it with --chip: 4339, 43455c0, 4358 or 4366c0."
        )
    return _CHIPS[code]


def _columns(reader: Any) -> dict[str, np.ndarray]:
    rssi = (reader.magic >> 16).astype(np.int8)
    has_rssi = (reader.magic != _OLD_MAGIC) & (rssi > -128) & (rssi < 0)
    return {
        "csi": reader.csi.astype(np.complex64),
        "level_dbm": np.where(has_rssi, rssi, np.nan),
        "clock_s": reader.sec + reader.usec * (1e-9 if reader.nano else 1e-6),
        "sender": addresses(reader.src_addr.tolist()),
        "sequence": reader.seq,
        "core": reader.core,
        "stream": reader.spatial,
    }


def _frames(columns: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Gathers the UDP packets of each Wi-Fi frame: its CSI (frames, bins, cores, streams) and its other columns."""
    starts = _frame_starts(columns)
    frame = np.searchsorted(starts, np.arange(len(columns["core"])), side="right") - 1
    shape = (len(starts), columns["csi"].shape[1], columns["core"].max() + 1, columns["stream"].max() + 1)
    matrices = np.zeros(shape, np.complex64)
    matrices[frame, :, columns["core"], columns["stream"]] = columns["csi"]
    return matrices, {name: values[starts] for name, values in columns.items() if name != "csi"}


def _frame_starts(columns: dict[str, np.ndarray]) -> list[int]:
    """Injected frames may all have one sequence number. Then a repeated antenna, or a pause, starts the next."""
    starts: list[int] = []
    seen: set[tuple[int, int]] = set()
    last_frame, last_time_s = None, 0.0
    names = ("sender", "sequence", "core", "stream", "clock_s")
    for row, (sender, sequence, core, stream, time_s) in enumerate(
        zip(*(columns[n].tolist() for n in names), strict=True)
    ):
        starts_over = time_s - last_time_s > _LONGEST_FRAME_GAP_S and (core, stream) < max(seen, default=(0, 0))
        if (sender, sequence) != last_frame or (core, stream) in seen or starts_over:
            starts.append(row)
            seen = set()
        seen.add((core, stream))
        last_frame, last_time_s = (sender, sequence), time_s
    return starts


FORMAT = capture_format("Nexmon captures", _recognises, _read, (".pcap",), options=("chip",))
