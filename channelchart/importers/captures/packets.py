"""The packets of one capture, in the same terms for every make of receiver."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from channelchart.importers.times import COUNTER_RANGE

WIFI_SPACING_HZ = 312.5e3
PILOTS = {20: (7, 21), 40: (11, 25, 53), 80: (11, 39, 75, 103)}  # on both sides of the carrier, by width in MHz
# The highest and the lowest number of a subcarrier in use, for each width in MHz (IEEE 802.11n and ac).
_EDGES = {20: (28, 1), 40: (58, 2), 80: (122, 2)}


@dataclass(frozen=True)
class Band:
    """The subcarriers of a packet: their numbers from the carrier, which not every capture names."""

    tones: tuple[int, ...]
    carrier_hz: float | None = None
    spacing_hz: float = WIFI_SPACING_HZ


@dataclass(frozen=True)
class Packets:
    """Packets of one band. Every array has a row for each.

    Attributes:
        csi: (packets, antennas, subcarriers), as `scaled` gives it.
        number: each one's place in the file.
        clock_s: when it arrived.
        sender: its transmitter's MAC address, or "".
        sequence: its 802.11 sequence number, or -1.
        has_level: whether its CSI is scaled to a received level.
    """

    csi: np.ndarray
    number: np.ndarray
    clock_s: np.ndarray
    sender: np.ndarray
    sequence: np.ndarray
    has_level: np.ndarray

    def __len__(self) -> int:
        return len(self.csi)

    def chosen(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, own.name)[rows] for own in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """In the order of the file."""
        antennas = max(part.csi.shape[1] for part in parts)
        parts = [replace(part, csi=with_antennas(part.csi, antennas)) for part in parts]
        packets = cls(*(np.concatenate([getattr(part, own.name) for part in parts]) for own in fields(cls)))
        return packets.chosen(np.argsort(packets.number))


@dataclass
class Capture:
    """One file, as its reader fills it in.

    Attributes:
        count: the packets with CSI in the file, whether they could be used or not.
        has_counter: whether the clock is the receiver's own microsecond counter, which wraps and has any origin.
        logged_s: the Unix time of each packet by its number, if a logger noted it beside the counter.
    """

    path: Path
    count: int = 0
    has_counter: bool = True
    logged_s: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    by_band: dict[Band, list[Packets]] = field(default_factory=dict)

    @property
    def knows_the_time(self) -> bool:
        return not self.has_counter or self.logged_s is not None

    def add(self, band: Band, packets: Packets) -> None:
        """Leaves out the packets with no signal, such as those that lack the stream."""
        if len(packets := packets.chosen(np.isfinite(packets.csi).any(axis=(1, 2)))):
            self.by_band.setdefault(band, []).append(packets)

    def times_s(self, packets: Packets) -> np.ndarray:
        """(packets,). A step back of over a second is a wrap or a restart of the counter, so it counts forward."""
        if not self.has_counter:
            return packets.clock_s
        steps_s = (np.diff(packets.clock_s) + 1) % (COUNTER_RANGE * 1e-6) - 1
        times_s = packets.clock_s[0] + np.concatenate([[0], np.cumsum(steps_s)])
        # The counter is the more exact; a logger's clock gives only its origin.
        return times_s if self.logged_s is None else times_s + np.median(self.logged_s[packets.number] - times_s)


def tones_in_use(width_mhz: int) -> np.ndarray:
    highest, lowest = _EDGES[width_mhz]
    return np.r_[-highest : 1 - lowest, lowest : highest + 1]


def channel_hz(channel: int) -> float:
    """The centre of a Wi-Fi channel at 2.4 or 5 GHz."""
    return 1e6 * (2484 if channel == 14 else (2407 if channel < 14 else 5000) + 5 * channel)


def scaled(csi: np.ndarray, level_dbm: np.ndarray, stream: int) -> tuple[np.ndarray, np.ndarray]:
    """Undoes the receiver's gain control, so that |H|² is a power in mW.

    Args:
        csi: (packets, subcarriers, antennas, streams), zero for an antenna or stream that is absent.
        level_dbm: the received level (packets, 1) of all antennas together, or (packets, antennas); NaN if unknown.
        stream: the one to keep.

    Returns:
        complex64 (packets, antennas, subcarriers), NaN for an absent antenna, and whether each packet had a level.
        The mean of |H|² over the subcarriers, summed over the streams and antennas that a level covers, is that level.
    """
    power = np.mean(csi.real**2 + csi.imag**2, axis=1).sum(axis=-1)
    has_level = (np.isfinite(level_dbm) & (power > 0)).any(axis=1)
    covered = power if level_dbm.shape == power.shape else power.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        gain = np.where(has_level[:, None], np.sqrt(10 ** (level_dbm / 10) / covered), 1)
        kept = csi[..., stream : stream + 1].sum(axis=-1).transpose(0, 2, 1)
        kept = np.where(kept.any(axis=-1, keepdims=True), kept * gain[..., None], np.nan)
    return kept.astype(np.complex64), has_level


def with_antennas(csi: np.ndarray, count: int) -> np.ndarray:
    """(packets, count, subcarriers), filled up with NaN."""
    missing = count - csi.shape[1]
    return np.pad(csi, [(0, 0), (0, missing), (0, 0)], constant_values=np.nan) if missing else csi


def addresses(octets: Iterable[Any]) -> np.ndarray:
    """Text such as 0a:ee:f5:00:00:01 for each six numbers, and "" for none."""
    return np.array([bytes(list(own)).hex(":") for own in octets], "U17")


def senders_and_sequences(frames: Iterable[bytes | memoryview]) -> tuple[np.ndarray, np.ndarray]:
    """From 802.11 frames, which may be empty. The header has the second address at byte 10 and the number at 22."""
    headers = [frame if len(frame) >= 24 else b"" for frame in frames]
    sequences = [int.from_bytes(header[22:24], "little") >> 4 if header else -1 for header in headers]
    return addresses(header[10:16] for header in headers), np.array(sequences)


def each_kind(*columns: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Each combination of values in the columns (packets,), and the rows that have it."""
    kinds, kind_of = np.unique(np.column_stack(columns).astype(np.int64), axis=0, return_inverse=True)
    for number, kind in enumerate(kinds.tolist()):
        yield kind, np.flatnonzero(kind_of == number)
