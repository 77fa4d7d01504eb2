"""Joins what several receivers heard at the same time into samples with an array for each receiver."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from channelchart.importers.captures.packets import Packets
from channelchart.importers.times import usual_step

_LEAST_SHARED_PACKETS = 5
_CLOCK_SCATTER_S = 0.05


def on_one_clock(receivers: Sequence[Packets], names: Sequence[str], notes: list[str]) -> list[Packets]:
    """Moves counters of any origin to the first receiver's."""
    moved = [receivers[0]]
    for packets, name in zip(receivers[1:], names[1:], strict=True):
        offset_s = _offset_by_sequence_s(receivers[0], packets)
        if offset_s is None:
            offset_s = receivers[0].clock_s[0] - packets.clock_s[0]
            notes.append(f"{name} has no sequence numbers in common with {names[0]}: both are taken to start together")
        else:
            notes.append(f"{name} was put on the clock of {names[0]} by the packets' sequence numbers")
        moved.append(replace(packets, clock_s=packets.clock_s + offset_s))
    return moved


def joined_by_time(receivers: Sequence[Packets]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The CSI (samples, receivers, antennas, subcarriers), times and senders, in order of time.

    Every packet is in one sample, and a receiver that missed it is NaN there.
    """
    sample_of = [np.empty(len(packets), int) for packets in receivers]
    times_s: list[np.ndarray] = []
    senders: list[str] = []
    for sender in np.unique(np.concatenate([packets.sender for packets in receivers])):
        known_s = np.empty(0)
        for packets, samples in zip(receivers, sample_of, strict=True):
            own = np.flatnonzero(packets.sender == sender)
            matches = _matches(packets.clock_s[own], known_s)
            is_new = matches < 0
            matches[is_new] = len(known_s) + np.arange(is_new.sum())
            samples[own] = len(senders) + matches
            known_s = np.concatenate([known_s, packets.clock_s[own[is_new]]])
        times_s.append(known_s)
        senders += [sender] * len(known_s)
    order = np.argsort(np.concatenate(times_s), kind="stable")
    row_of = np.argsort(order)
    csi = np.full((len(order), len(receivers), *receivers[0].csi.shape[1:]), np.nan, np.complex64)
    for array, (packets, samples) in enumerate(zip(receivers, sample_of, strict=True)):
        csi[row_of[samples], array] = packets.csi
    return csi, np.concatenate(times_s)[order], np.array(senders)[order]


def _matches(times_s: np.ndarray, known_s: np.ndarray) -> np.ndarray:
    """For each time, the known one of which it is the nearest and which is nearest to it, within a step; or -1."""
    if not len(times_s) or not len(known_s):
        return np.full(len(times_s), -1)
    nearest, back = _nearest(times_s, known_s), _nearest(known_s, times_s)
    # Below a whole step, so that a packet which only one receiver heard is not paired with the next.
    reach_s = np.nan_to_num(0.75 * np.fmax(usual_step(times_s), usual_step(known_s)), nan=_CLOCK_SCATTER_S)
    is_match = (back[nearest] == np.arange(len(times_s))) & (np.abs(known_s[nearest] - times_s) <= reach_s)
    return np.where(is_match, nearest, -1)


def _nearest(times_s: np.ndarray, among_s: np.ndarray) -> np.ndarray:
    order = np.argsort(among_s)
    ascending = among_s[order]
    return order[np.searchsorted(ascending[:-1] + np.diff(ascending) / 2, times_s)]


def _offset_by_sequence_s(reference: Packets, other: Packets) -> float | None:
    """What to add to the other's clock, if the packets that both heard agree on it.

    The numbers repeat after 4096 packets, so the captures must start within half as many of each other.
    """
    keys = [np.char.add(packets.sender, packets.sequence.astype(str)) for packets in (reference, other)]
    _, first, second = np.intersect1d(keys[0], keys[1], return_indices=True)
    offsets_s = (reference.clock_s[first] - other.clock_s[second])[reference.sequence[first] >= 0]
    if len(offsets_s) < _LEAST_SHARED_PACKETS:
        return None
    offset_s = float(np.quantile(offsets_s, 0.5, method="lower"))
    return offset_s if np.mean(np.abs(offsets_s - offset_s) < _CLOCK_SCATTER_S) >= 0.5 else None
