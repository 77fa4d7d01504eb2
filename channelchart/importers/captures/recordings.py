"""Recordings from captures: keeps the packets of one band, and joins the files as runs or as receivers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from channelchart.importers.captures.packets import Band, Capture, Packets, with_antennas
from channelchart.importers.captures.receivers import joined_by_time, on_one_clock
from channelchart.importers.format import Format, Request
from channelchart.importers.options import CAPTURE_OPTIONS, ImportOptions
from channelchart.importers.recording import Recording
from channelchart.importers.transmitters import sent_by
from channelchart.support.errors import InputError

_SENDERS_SHOWN = 5


def capture_format(
    name: str,
    recognises: Callable[[Path], bool],
    read: Callable[[Path, ImportOptions], Capture],
    suffixes: tuple[str, ...],
    options: tuple[str, ...] = (),
) -> Format:
    def open_captures(request: Request) -> list[Recording]:
        return _recordings(name, [read(path, request.options) for path in request.files], request.options)

    return Format(name, lambda path, _: recognises(path), open_captures, (*CAPTURE_OPTIONS, *options), suffixes)


def _recordings(kind: str, captures: Sequence[Capture], options: ImportOptions) -> list[Recording]:
    wanted = [_wanted(capture, options) for capture in captures]
    band = sum((Counter({band: len(own[band]) for band in own}) for own in wanted), Counter()).most_common(1)[0][0]
    width_mhz = (band.tones[-1] - band.tones[0] + 1) * band.spacing_hz / 1e6
    notes = [f"{kind}: {len(band.tones)} subcarriers over {width_mhz:.3g} MHz, of stream {options.stream or 0}"]
    files = [_usable(capture, own, band, notes) for capture, own in zip(captures, wanted, strict=True)]
    files = _with_antennas_in_use(files)
    notes += _sender_notes(files)
    names = [str(capture.path) for capture in captures]
    if len(files) == 1 or (options.join or _how_joined(captures, files)) == "runs":
        notes += ["The files are runs of one receiver, one after another (--join)"] * (len(files) > 1)
        return [
            _recording(name, packets.csi[:, None], packets.clock_s, packets.sender, band, notes)
            for name, packets in zip(names, files, strict=True)
        ]
    for name, packets in zip(names, files, strict=True):
        if np.isnan(packets.clock_s).any():
            raise InputError(f"The clock in {name} stands still, so it cannot be joined by time. Use --join runs.")
    if not all(capture.knows_the_time for capture in captures):
        files = on_one_clock(files, names, notes)
    csi, times_s, senders = joined_by_time(files)
    is_heard = np.isfinite(csi[..., 0]).any(axis=2)
    if is_heard.sum(axis=1).max() < 2:
        raise InputError(
            f"{names[0]} and {names[1]} have no packets of one transmitter at the same time. Check the receivers' "
            "clocks, or use --join runs."
        )
    notes.append(
        f"The files are receivers joined by time, each an array; all heard {is_heard.all(axis=1).mean():.0%} of the "
        "samples, and the gaps are NaN (--join)"
    )
    return [_recording(" with ".join(names), csi, times_s, senders, band, notes)]


def _wanted(capture: Capture, options: ImportOptions) -> dict[Band, Packets]:
    """The packets of each band, from the transmitters that the user wants."""
    by_band = {band: Packets.joined(parts) for band, parts in capture.by_band.items()}
    if not by_band:
        stream = f" of stream {options.stream}. Choose another --stream" if options.stream else ". Check the capture"
        raise InputError(f"{capture.path} has no packet with CSI{stream}.")
    if (lost := capture.count - sum(map(len, by_band.values()))) > 0:
        capture.notes.append(f"{capture.path}: {lost:,} packets cannot be read or lack the stream, and are left out")
    capture.by_band.clear()
    if options.transmitter is None:
        return by_band
    senders = np.concatenate([packets.sender for packets in by_band.values()])
    chosen = senders[sent_by(capture.path, senders, options.transmitter)]
    by_band = {band: packets.chosen(np.isin(packets.sender, chosen)) for band, packets in by_band.items()}
    return {band: packets for band, packets in by_band.items() if len(packets)}


def _usable(capture: Capture, by_band: dict[Band, Packets], band: Band, notes: list[str]) -> Packets:
    """The packets that can be compared with each other, with their times in place of the raw clock."""
    if band not in by_band:
        raise InputError(f"{capture.path} is of another channel or width than the other files. Import it separately.")
    packets = by_band[band]
    notes += capture.notes
    if others := sum(map(len, by_band.values())) - len(packets):
        notes.append(f"{capture.path}: {others:,} packets of another channel, width or type are left out")
    if not packets.has_level.any():
        notes.append("The capture has no received levels, so the CSI keeps the receiver's changing gain")
    elif not packets.has_level.all():
        notes.append(f"{capture.path}: {np.sum(~packets.has_level):,} packets with no received level are left out")
        packets = packets.chosen(packets.has_level)
    times_s = capture.times_s(packets)
    if len(packets) > 1 and not np.ptp(times_s):
        notes.append(f"The clock in {capture.path} stands still, so the times are unknown (--timestamps FILE)")
        times_s = np.full(len(packets), np.nan)
    return replace(packets, clock_s=times_s)


def _with_antennas_in_use(files: Sequence[Packets]) -> list[Packets]:
    count = max(packets.csi.shape[1] for packets in files)
    padded = [with_antennas(packets.csi, count) for packets in files]
    is_used = np.any([np.isfinite(csi[..., 0]).any(axis=0) for csi in padded], axis=0)
    return [replace(packets, csi=csi[:, is_used]) for packets, csi in zip(files, padded, strict=True)]


def _how_joined(captures: Sequence[Capture], files: Sequence[Packets]) -> str:
    """One receiver cannot make two captures at once."""
    if all(capture.knows_the_time for capture in captures):
        spans = [(packets.clock_s.min(), packets.clock_s.max()) for packets in files]
        overlaps = {bool(max(one[0], other[0]) < min(one[1], other[1])) for one, other in combinations(spans, 2)}
        if len(overlaps) == 1:
            return "receivers" if overlaps.pop() else "runs"
    raise InputError(
        f"The clocks of these {len(files)} captures do not tell whether they were made one after another or at the "
        "same time. Say which: --join runs, or --join receivers."
    )


def _sender_notes(files: Sequence[Packets]) -> list[str]:
    counts = Counter(sender for packets in files for sender in packets.sender.tolist())
    if counts.keys() == {""}:
        return ["The capture names no transmitter, so all its packets are one track"]
    shown = [f"{sender or 'unnamed'} ({count:,} packets)" for sender, count in counts.most_common(_SENDERS_SHOWN)]
    more = f" and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else ""
    return [f"Each transmitter is a track (--transmitter keeps one): {', '.join(shown)}{more}"]


def _recording(
    name: str, csi: np.ndarray, times_s: np.ndarray, senders: np.ndarray, band: Band, notes: list[str]
) -> Recording:
    _, first, kind = np.unique(senders, return_index=True, return_inverse=True)
    track = np.argsort(np.argsort(first))[kind]  # numbered as they appear
    carrier = {"frequencies_hz": np.array([band.carrier_hz])} if band.carrier_hz else {}
    recording = Recording.in_memory(name, csi, timestamps_s=times_s, track=track, **carrier)
    return replace(recording, notes=notes, spacing_hz=band.spacing_hz, tones=np.array(band.tones))
