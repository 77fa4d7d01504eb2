"""What the CSI says of a survey with no position at all: the antennas' order, their scale, and the phase's sign."""

import numpy as np

from channelchart.features.edges import MIN_EDGE_TONES
from channelchart.features.taps import DelayTaps, band_hz, tone_offsets
from channelchart.positioning.calibration.layout import misfit, unexplained
from channelchart.positioning.calibration.survey import layout_of

_CLEARLY_CLEANER = 0.75  # Of what plane waves leave unexplained. Chance moves that by a few percent.
_FAR_FROM_CHANCE = 0.6  # Of the same, against random phases. Antennas over a ceiling reach about 0.9.
_ECHO_CELLS = np.arange(1, 6)  # Of delay resolution, either side of the strongest path.
_MOSTLY = 0.4  # The lead of one side in the votes. Where the direct path is weak, echoes may be even on both.
_FAINTEST_ECHO = 0.002  # Of the strongest path's power. Less is its own side lobe, which interpolation leaves.


def better_order(vectors: np.ndarray, offsets: np.ndarray) -> np.ndarray | None:
    """The surveyed antenna (antennas,) that each of the CSI's is, if one list runs by rows and the other by columns.

    vectors: (samples, antennas), the responses to the strongest paths. offsets: (antennas, 3), in wavelengths.
    """
    layout, count = layout_of(offsets)[0], len(offsets)
    orders = [np.arange(count).reshape(rows, -1).T.ravel() for rows in range(2, count) if not count % rows]
    if not orders:
        return None
    left, best = min(((unexplained(vectors, layout[order]), order) for order in orders), key=lambda pair: pair[0])
    if left > _CLEARLY_CLEANER * unexplained(vectors, layout):
        return None
    # Fixed phase errors can look like another order from one direction, but not from all.
    return best if misfit(vectors, layout[best]) < _CLEARLY_CLEANER * misfit(vectors, layout) else None


def is_compact(vectors: np.ndarray, offsets: np.ndarray) -> bool:
    """Whether responses (samples, antennas) are plane waves on these offsets (antennas, 3), at some scale."""
    layout = layout_of(offsets)[0]
    scrambled = vectors * np.exp(2j * np.pi * np.random.default_rng(0).random(vectors.shape)).astype(np.complex64)
    has_freedom = len(layout) > layout.shape[1] + 1
    return has_freedom and misfit(vectors, layout) < _FAR_FROM_CHANCE * misfit(scrambled, layout)


def echoes_come_first(csi: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
    """Which arrays (arrays,) of csi (samples, arrays, antennas, subcarriers) have their delays reversed in time."""
    if len(frequencies_hz) < MIN_EDGE_TONES:
        return np.zeros(csi.shape[1], bool)
    tones_hz = tone_offsets(frequencies_hz, len(frequencies_hz))
    cells = _ECHO_CELLS[: (len(tones_hz) - 1) // 2]
    power = (abs(DelayTaps(tones_hz, np.r_[0, -cells, cells] / band_hz(tones_hz))(csi)[0]) ** 2).sum(2)
    peak, early, late = (part.sum(2) for part in np.split(power, [1, 1 + len(cells)], 2))
    is_loud = peak > np.quantile(peak, 2 / 3, axis=0)  # In these the strongest path is likeliest to be the first.
    votes = (np.sign(early - late) * (abs(early - late) > _FAINTEST_ECHO * peak) * is_loud).sum(0)
    voters = is_loud.sum(0)
    if _is_clear(votes.sum(), voters.sum()) and not _is_clear(-votes, voters).any():
        return np.ones(len(votes), bool)
    return _is_clear(votes, voters)


def _is_clear(lead: np.ndarray, voters: np.ndarray) -> np.ndarray:
    return lead > _MOSTLY * voters + 2 * np.sqrt(voters)  # Two standard deviations of a coin.
