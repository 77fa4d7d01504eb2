"""Which subcarriers each Wi-Fi frame fills, where the receiver reports its whole band whatever the frame.

A band of 40 or 80 MHz is made of 20 MHz channels. A beacon fills one of them and leaves noise in the others, and an
acknowledgement repeats a legacy frame in each, with gaps between.
"""

from collections.abc import Iterator

import numpy as np

from channelchart.importers.captures.packets import PILOTS, each_kind, tones_in_use

BINS_PER_CHANNEL = 64

# Pilots do not follow the channel in frames of several streams. A legacy frame at 20 MHz ends at subcarrier 26.
_LEFT_OUT = PILOTS | {20: (*PILOTS[20], 27, 28)}
_LEGACY_NULLS = np.r_[-32:-26, 0, 27:32]
# Shares of the strongest channel's power: below the first a channel may be noise, and below the second it is.
_WEAK, _EMPTY = 0.25, 0.003
_LEAST_COHERENCE = 0.5  # between neighbouring subcarriers; noise has about 0.15
_DEEPEST_FADE = 0.05  # of the null subcarriers together
_ROTATED_BELOW = -64


def data_tones(width_mhz: int) -> np.ndarray:
    tones = tones_in_use(width_mhz)
    return tones[~np.isin(np.abs(tones), _LEFT_OUT[width_mhz])]


def filled_tones(csi: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The subcarriers' numbers for each kind of frame, and the rows of that kind.

    `csi` is (frames, bins, antennas, streams), the bins in the FFT's order so that a negative number indexes them.
    """
    channels, legacy = csi.shape[1] // BINS_PER_CHANNEL, data_tones(20)
    centres = BINS_PER_CHANNEL * np.arange(channels) - (csi.shape[1] - BINS_PER_CHANNEL) // 2
    power = np.sum(csi.real**2 + csi.imag**2, axis=(2, 3))
    levels = np.median(power[:, centres[:, None] + legacy], axis=-1)
    strongest = levels.max(axis=1, keepdims=True)
    is_smooth = np.column_stack([np.abs(_mean_step(csi, centre + legacy)) > _LEAST_COHERENCE for centre in centres])
    is_filled = levels >= np.where(is_smooth, _EMPTY, _WEAK) * strongest
    for filled, rows in each_kind(*is_filled.T):
        # A frame fills one, two or four neighbouring channels; one among them may have faded.
        own = np.flatnonzero(filled)
        count = 1 << int(own[0] ^ own[-1]).bit_length()
        own_centres = centres[own[0] // count * count :][:count]
        wide = data_tones(20 * count) + own_centres.sum() // count
        gaps = np.intersect1d(wide, own_centres[:, None] + _LEGACY_NULLS)
        is_repeated = np.zeros(len(rows), bool)
        if len(gaps):
            is_repeated = np.median(power[rows][:, gaps], axis=1) < _DEEPEST_FADE * np.median(power[rows][:, wide], 1)
        for tones, own_rows in (wide, rows[~is_repeated]), (np.setdiff1d(wide, gaps), rows[is_repeated]):
            if len(own_rows):
                yield tones, own_rows


def without_rotation(csi: np.ndarray, tones: np.ndarray) -> np.ndarray:
    """(frames, tones, antennas, streams). 802.11ac negates the lowest quarter of an 80 MHz frame against the rest.

    That is undone where the frames show it, since some firmware may have done so already.
    """
    edge = int(np.searchsorted(tones, _ROTATED_BELOW))
    if not edge or tones[-1] < 0:
        return csi
    across = _mean_step(csi, np.array([edge - 1, edge]))
    usual = _mean_step(csi, np.arange(len(tones))[edge:])
    expected = np.abs(usual) * np.exp(1j * np.angle(usual) * (tones[edge] - tones[edge - 1]))
    if np.mean((across * expected.conj()).real) > -0.3:
        return csi
    return np.concatenate([-csi[:, :edge], csi[:, edge:]], axis=1)


def _mean_step(csi: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """(frames,): the mean of exp(j phase step) from each of the bins to the next."""
    steps = np.sum(csi[:, bins[1:]] * csi[:, bins[:-1]].conj(), axis=(2, 3))
    return np.sign(steps).mean(axis=1)
