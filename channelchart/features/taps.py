"""Delay taps around each link's strongest arrival, which no unknown clock offset can move."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np
import scipy.fft

from channelchart.features.transform import Transform
from channelchart.measurements.arrays import phasor
from channelchart.storage import storable
from channelchart.support.blocks import row_blocks
from channelchart.support.lazy_array import LazyArray
from channelchart.support.threads import map_threads

MIN_EDGE_TONES = 8  # With fewer, the delay profile wraps round before its edge.
_EDGE_TAPS = np.arange(-24, 1) / 8
_OVERSAMPLING = 4  # Enough for a parabola through three taps to find the peak.
_AROUND = np.arange(-1, 2)[:, None, None]
_ROWS_SURVEYED = 512
# The tap before the peak lies on its rising slope, where the direct path is purest, not in the null a whole cell away.
_CANDIDATE_TAPS = np.r_[-4, -3, -2, -0.65, 0:17]
_ABOVE_NOISE = 2.0


def tone_offsets(frequencies_hz: np.ndarray | None, subcarriers: int) -> np.ndarray:
    """Each subcarrier's distance (subcarriers,) in Hz from their mean. Unknown ones count as 1 Hz apart."""
    hertz = np.arange(float(subcarriers)) if frequencies_hz is None else frequencies_hz
    return hertz - hertz.mean()


def delay_period_s(tones_hz: np.ndarray) -> float:
    """The delay after which the response of these subcarriers repeats, or nearly does."""
    gaps = np.sort(tones_hz[1:] - tones_hz[:-1])
    return 1 / float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 1.0


def band_hz(tones_hz: np.ndarray) -> float:
    """The bandwidth, whose inverse is one cell of delay resolution."""
    return float(np.ptp(tones_hz)) + 1 / delay_period_s(tones_hz)


def candidate_offsets_s(tones_hz: np.ndarray) -> np.ndarray:
    """The delays from the strongest arrival at which taps may be taken: about one cell apart, within one period."""
    cell_s = 1 / band_hz(tones_hz)
    return cell_s * _CANDIDATE_TAPS[abs(_CANDIDATE_TAPS - 0.25) * cell_s < delay_period_s(tones_hz) / 2]


def surveyed_rows(csi: np.ndarray) -> np.ndarray:
    """A few evenly spread samples of `csi` that have a signal."""
    live = np.flatnonzero(np.nan_to_num(csi[:, :, :, csi.shape[3] // 4]).any((1, 2)))
    return csi[live[:: 1 + len(live) // _ROWS_SURVEYED]] if len(live) else csi[:_ROWS_SURVEYED]


class DelaySearch:
    """Finds the delay (samples, arrays) in s at which each link's power peaks, for finite CSI on these tones."""

    def __init__(self, tones_hz: np.ndarray, oversampling: int = _OVERSAMPLING) -> None:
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
        if len(self.tones_hz) == 1:
            return np.zeros(csi.shape[:2])
        mean_s, power = self._even_profile(csi) if self.is_even else self._profile(csi)
        peak = power.argmax(-1)
        around = np.sqrt(np.maximum(power[*_links(power), (peak + _AROUND) % self.size], 0))
        before, top, after = around[0], around[1], around[2]
        place = (peak + (after - before) / np.maximum(4 * top - 2 * before - 2 * after, 1e-30)) / self.size
        return mean_s + (place - np.rint(place)) / self.lattice_hz

    def _profile(self, csi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each link's mean delay in s, and its power (samples, arrays, size) from there on.

        Such a grid moves with the clock, so the clock's offset drops out exactly.
        """
        turns = (csi[..., :-1] * csi[..., 1:].conj()).sum(2) @ self.is_usual_gap.astype(csi.dtype)
        mean_s = np.angle(turns).astype(float) * (self.period_s / (2 * np.pi))
        padded = np.zeros((*csi.shape[:3], self.size), np.complex64)
        padded[..., self.bins] = _advanced(csi, mean_s, self.tones_hz)
        return mean_s, _summed_power(scipy.fft.ifft(padded, overwrite_x=True))

    def _even_profile(self, csi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same from the correlation Σ H(f + k) H(f)* over all antennas at each lag k, which is the profile's
        transform. So each link is oversampled once, and not each antenna."""
        correlation = self.to_lags(_summed_power(self.to_taps(csi)))
        mean_s = np.angle(correlation[..., 1]).astype(float) * (-self.period_s / (2 * np.pi))
        turned = correlation * phasor(mean_s[..., None] * -self.lattice_hz * self.bins)
        return mean_s, self.to_profile(turned)


def _first_lags(count: int, power: np.ndarray) -> np.ndarray:
    return scipy.fft.ihfft(power)[..., :count]


def _summed_power(values: np.ndarray) -> np.ndarray:
    """Of (samples, arrays, antennas, k), over the antennas."""
    parts = np.ascontiguousarray(values).view(values.real.dtype)
    squares = np.einsum("ijak,ijak->ijk", parts, parts)
    return squares[..., ::2] + squares[..., 1::2]


@storable("delay-taps")
@dataclass(frozen=True, eq=False)
class DelayTaps:
    """Takes the response at `offsets_s` (taps,) from each link's strongest delay; `tones_hz` as `tone_offsets`."""

    tones_hz: np.ndarray
    offsets_s: np.ndarray
    oversampling: int = _OVERSAMPLING

    @classmethod
    def fitted(cls, csi: np.ndarray, frequencies_hz: np.ndarray | None, count: int) -> Self:
        """The `count` taps, about one resolution cell apart, that hold most power; fewer if the others are noise."""
        tones_hz = tone_offsets(frequencies_hz, csi.shape[3])
        if len(tones_hz) == 1:
            return cls(tones_hz, np.zeros(1))
        candidates_s = candidate_offsets_s(tones_hz)
        power = (abs(cls(tones_hz, candidates_s)(surveyed_rows(csi))[0]) ** 2).sum(2)
        shares = (power / np.maximum(power.sum(-1, keepdims=True), 1e-30)).mean((0, 1))
        kept = max(1, min(count, np.count_nonzero(shares > _ABOVE_NOISE * shares.min())))
        return cls(tones_hz, np.sort(candidates_s[np.argsort(-shares, kind="stable")[:kept]]))

    def __call__(self, csi: np.ndarray, *, may_be_lazy: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Taps (samples, arrays, antennas, taps) and the strongest delays (samples, arrays) in s. NaN counts as 0.

        If they `may_be_lazy`, large taps are a `LazyArray`, which takes them again at the known delays.
        """
        example, delays_s = np.zeros((1, *csi.shape[1:3], len(self.offsets_s)), np.complex64), np.empty(csi.shape[:2])
        transform = self._transform

        def taken(block: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
            aligned = _advanced(block, delays_s[rows], self.tones_hz)
            return (aligned.reshape(-1, len(transform)) @ transform).reshape(-1, *example.shape[1:])

        def fill(rows: slice) -> None:
            block = _filled(csi[rows])
            delays_s[rows] = self._search(block)
            if isinstance(taps, np.ndarray):
                taps[rows] = taken(block, rows)

        taps: Any = LazyArray(lambda rows: taken(_filled(csi[rows]), rows), np.arange(len(csi)), example, csi[0].size)
        taps = taps if may_be_lazy and taps.is_large else np.empty(taps.shape, taps.dtype)
        map_threads(fill, row_blocks(len(csi), self.oversampling * csi[0].size))
        return taps, delays_s

    @cached_property
    def _search(self) -> DelaySearch:
        return DelaySearch(self.tones_hz, self.oversampling)

    @cached_property
    def _transform(self) -> np.ndarray:
        return phasor(-np.outer(self.tones_hz, self.offsets_s)) / np.float32(len(self.tones_hz))


def leading_edges(csi: np.ndarray, tones_hz: np.ndarray, height: float) -> tuple[np.ndarray, np.ndarray]:
    """The response (samples, arrays, antennas) and delay in s where each link first rises to `height` of its peak.

    Reflections arrive later than the direct path, so early on the slope it is nearly alone even where the bandwidth
    cannot resolve them. The price is a weaker signal. A `height` of 1 gives the peak itself.
    """
    if height == 1:
        taps, delays_s = DelayTaps(tones_hz, np.zeros(1))(csi)
        return taps[..., 0], delays_s
    slope, taper = _rising_slope(tuple(tones_hz.tolist()))
    (taps, peaks_s), offsets_s = slope(csi * taper), slope.offsets_s
    profile = np.sqrt(_summed_power(taps))
    excess = profile - height * profile[..., -1:]
    below = np.maximum((excess > 0).argmax(-1) - 1, 0)
    links, around = _links(csi), np.array([below, below + 1])
    (low, high), (early, late) = excess[*links, around], taps[*links, :, around]
    part = np.minimum(np.maximum(-low / np.maximum(high - low, 1e-30), 0), 1)
    delays_s = offsets_s[below] + part * (offsets_s[1] - offsets_s[0])
    return early + part[..., None] * (late - early), peaks_s + delays_s


@lru_cache(maxsize=4)  # A tracker asks again for each sample.
def _rising_slope(tones: tuple[float, ...]) -> tuple[DelayTaps, np.ndarray]:
    """The taps up to the peak, and a taper (subcarriers,), without which a side lobe could pass for the edge."""
    tones_hz = np.array(tones)
    width_hz = band_hz(tones_hz)
    offsets_s = _EDGE_TAPS[abs(_EDGE_TAPS) < width_hz * delay_period_s(tones_hz) / 2] / width_hz
    taper = np.cos(np.pi * (tones_hz - (tones_hz[0] + tones_hz[-1]) / 2) / width_hz)
    return DelayTaps(tones_hz, offsets_s), taper.astype(np.complex64)


def _links(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An index that picks from each link of values (samples, arrays, ...) on its own."""
    return np.arange(len(values))[:, None], np.arange(values.shape[1])


def _advanced(csi: np.ndarray, delays_s: np.ndarray, tones_hz: np.ndarray) -> np.ndarray:
    return csi * phasor(-delays_s[..., None, None] * tones_hz)


def _filled(csi: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(csi), 0, csi) if np.isnan(np.vdot(csi, csi)) else csi
