"""Finds the strongest delay in the power delay profile of each link."""

from functools import partial

import numpy as np
import scipy.fft

from channelchart.features.transform import Transform
from channelchart.measurements.arrays import phasor

OVERSAMPLING = 4  # Enough for a parabola through three taps to find the peak.
_AROUND = np.arange(-1, 2)[:, None, None]


def delay_period_s(tones_hz: np.ndarray) -> float:
    """The delay after which the response of these subcarriers repeats, or nearly does."""
    gaps = np.sort(tones_hz[1:] - tones_hz[:-1])
    return 1 / float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 1.0


class DelaySearch:
    """Finds the delay (samples, arrays) in s at which each link's power peaks, for finite CSI on these tones."""

    def __init__(self, tones_hz: np.ndarray, oversampling: int = OVERSAMPLING) -> None:
        self.tones_hz, self.period_s = tones_hz, delay_period_s(tones_hz)
        gaps = np.diff(tones_hz) if len(tones_hz) > 1 else np.ones(1)
        self.lattice_hz = max(gaps.min(), (tones_hz[-1] - tones_hz[0]) / (8 * len(tones_hz)))
        self.bins = np.rint((tones_hz - tones_hz[0]) / self.lattice_hz).astype(int)
        self.size = scipy.fft.next_fast_len(oversampling * int(self.bins[-1] + 1))
        self.is_even = np.ptp(gaps) < 1e-6 * self.lattice_hz and self.size >= 2 * len(self.bins)
        self.is_usual_gap = abs(gaps * self.period_s - 1) <= 0.01
        lags, taps = len(tones_hz), scipy.fft.next_fast_len(2 * len(tones_hz))
        self.to_taps = Transform(partial(scipy.fft.fft, n=taps), lags, np.complex64)
        self.to_lags = Transform(partial(_first_lags, lags), taps, np.float32)
        self.to_profile = Transform(partial(scipy.fft.irfft, n=self.size), lags, np.complex64)

    def __call__(self, csi: np.ndarray) -> np.ndarray:
        return self.with_correlation(csi)[0] if len(self.tones_hz) > 1 else np.zeros(csi.shape[:2])

    def with_correlation(self, csi: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The delays and, on evenly spaced tones, Σ H(f + k) H(f)* (samples, arrays, lags k) over all antennas."""
        correlation = self.to_lags(summed_power(self.to_taps(csi))) if self.is_even else None
        mean_s, power = self._profile(csi) if correlation is None else self._even_profile(correlation)
        peak = power.argmax(-1)
        around = np.sqrt(np.maximum(power[*each_link(power), (peak + _AROUND) % self.size], 0))
        before, top, after = around[0], around[1], around[2]
        place = (peak + (after - before) / np.maximum(4 * top - 2 * before - 2 * after, 1e-30)) / self.size
        return mean_s + (place - np.rint(place)) / self.lattice_hz, correlation

    def _profile(self, csi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each link's mean delay in s, and its power (samples, arrays, size) from there on.

        Such a grid moves with the clock, so the clock's offset drops out exactly.
        """
        turns = (csi[..., :-1] * csi[..., 1:].conj()).sum(2) @ self.is_usual_gap.astype(csi.dtype)
        mean_s = np.angle(turns).astype(float) * (self.period_s / (2 * np.pi))
        padded = np.zeros((*csi.shape[:3], self.size), np.complex64)
        padded[..., self.bins] = advanced(csi, mean_s, self.tones_hz)
        return mean_s, summed_power(scipy.fft.ifft(padded, overwrite_x=True))

    def _even_profile(self, correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same as the correlation's transform, which oversamples each link once, and not each antenna."""
        mean_s = np.angle(correlation[..., 1]).astype(float) * (-self.period_s / (2 * np.pi))
        turned = correlation * phasor(mean_s[..., None] * -self.lattice_hz * self.bins)
        return mean_s, self.to_profile(turned)


def _first_lags(count: int, power: np.ndarray) -> np.ndarray:
    return scipy.fft.ihfft(power)[..., :count]


def summed_power(values: np.ndarray) -> np.ndarray:
    """Of (samples, arrays, antennas, k), over the antennas."""
    parts = np.ascontiguousarray(values).view(values.real.dtype)
    squares = np.einsum("ijak,ijak->ijk", parts, parts)
    return squares[..., ::2] + squares[..., 1::2]


def each_link(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An index that picks from each link of values (samples, arrays, ...) on its own."""
    return np.arange(len(values))[:, None], np.arange(values.shape[1])


def advanced(csi: np.ndarray, delays_s: np.ndarray, tones_hz: np.ndarray) -> np.ndarray:
    """The CSI with each link's delay (samples, arrays) taken off."""
    return csi * phasor(-delays_s[..., None, None] * tones_hz)


def filled(csi: np.ndarray) -> np.ndarray:
    """With 0 for NaN."""
    return np.where(np.isnan(csi), 0, csi) if np.isnan(np.vdot(csi, csi)) else csi
