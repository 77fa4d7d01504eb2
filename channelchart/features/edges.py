"""The leading edge of each link's power delay profile, where the direct path is purest."""

from functools import lru_cache

import numpy as np

from channelchart.features.delay_search import DelaySearch, delay_period_s, each_link, filled, summed_power
from channelchart.features.taps import DelayTaps, band_hz
from channelchart.measurements.arrays import phasor
from channelchart.support.blocks import row_blocks
from channelchart.support.threads import map_threads

MIN_EDGE_TONES = 8  # With fewer, the delay profile wraps round before its edge.
_EDGE_TAPS = np.arange(-24, 1) / 8


def leading_edges(csi: np.ndarray, tones_hz: np.ndarray, height: float) -> tuple[np.ndarray, np.ndarray]:
    """The response (samples, arrays, antennas) and delay in s where each link first rises to `height` of its peak.

    Reflections arrive later than the direct path, so early on the slope it is nearly alone even where the bandwidth
    cannot resolve them. The price is a weaker signal. A `height` of 1 gives the peak itself.
    """
    if height == 1:
        taps, delays_s = DelayTaps(tones_hz, np.zeros(1))(csi)
        return taps[..., 0], delays_s
    slope = _rising_slope(tuple(tones_hz.tolist()))
    found = map_threads(lambda rows: slope.edges(csi[rows], height), row_blocks(len(csi), 2 * csi[0].size))
    return np.concatenate([edges for edges, _ in found]), np.concatenate([delays_s for _, delays_s in found])


class _RisingSlope:
    """The taps up to each link's peak. Without the taper, a side lobe could pass for the edge."""

    def __init__(self, tones_hz: np.ndarray) -> None:
        width_hz, self.search = band_hz(tones_hz), DelaySearch(tones_hz)
        self.offsets_s = _EDGE_TAPS[abs(_EDGE_TAPS) < width_hz * delay_period_s(tones_hz) / 2] / width_hz
        self.taper = np.cos(np.pi * (tones_hz - (tones_hz[0] + tones_hz[-1]) / 2) / width_hz).astype(np.complex64)
        self.taps = phasor(-np.outer(self.offsets_s, tones_hz)) / np.float32(len(tones_hz))
        self.lags = self.taps * self.taps[:, :1].conj()
        self.lags[:, 1:] *= 2  # For the negative lags.

    def edges(self, csi: np.ndarray, height: float) -> tuple[np.ndarray, np.ndarray]:
        csi = filled(csi * self.taper)
        peaks_s, correlation = self.search.with_correlation(csi)
        advance = phasor(-peaks_s[..., None] * self.search.tones_hz)
        if correlation is None:
            power = summed_power(_product(csi * advance[:, :, None], self.taps))
        else:
            power = _product(correlation * advance * advance[..., :1].conj(), self.lags).real
        profile = np.sqrt(np.maximum(power, 0))
        excess = profile - height * profile[..., -1:]
        below = np.maximum((excess > 0).argmax(-1) - 1, 0)
        around = np.array([below, below + 1])
        ends, taps = excess[*each_link(csi), around], self.taps[around]
        part = np.minimum(np.maximum(ends[0] / np.minimum(ends[0] - ends[1], -1e-30), 0), 1)
        weights = advance * (taps[0] + part[..., None] * (taps[1] - taps[0]))
        step_s = self.offsets_s[1] - self.offsets_s[0]
        return np.matvec(csi, weights), peaks_s + self.offsets_s[below] + part * step_s


@lru_cache(maxsize=4)  # A tracker asks again for each sample.
def _rising_slope(tones: tuple[float, ...]) -> _RisingSlope:
    return _RisingSlope(np.array(tones))


def _product(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of values (..., k) with each of the rows (m, k), as one matrix product."""
    return (values.reshape(-1, rows.shape[1]) @ rows.T).reshape(*values.shape[:-1], -1)
