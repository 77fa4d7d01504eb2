"""Angle and delay estimation: the strongest plane waves in an array's CSI, by matching pursuit."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from channelchart.measurements.arrays import phasor
from channelchart.positioning.calibration.manifold import beam_widths
from channelchart.support.blocks import row_blocks
from channelchart.support.threads import map_threads

MAX_DIRECTIONS = 20_000  # A search of more would take milliseconds a sample.
_TAPS_SEARCHED = 4  # The strongest wave lies at one of the few strongest delays.
_NEWTON_STEPS = 4  # From within half a beam, these converge to float32's precision.
_TINY = np.array(1e-20, np.complex64)


@dataclass(frozen=True)
class PlaneWaves:
    """Plane waves of each sample, in the order found, which is about that of their power.

    cosines: (samples, paths, axes), the direction's component along each of the array's axes.
    delay_s: (samples, paths), known up to multiples of `delay_period_s`.
    share: (samples, paths), the part of the sample's power in each. Zero for a missing sample.
    """

    cosines: np.ndarray
    delay_s: np.ndarray
    share: np.ndarray
    delay_period_s: float


def search_size(offsets: np.ndarray) -> float:
    """How many directions `strongest_waves` has to try; keep it under MAX_DIRECTIONS."""
    return float(np.prod(np.ceil(2.5 / beam_widths(offsets)) + 1))


def strongest_waves(csi: np.ndarray, offsets: np.ndarray, frequencies_hz: np.ndarray | None, count: int) -> PlaneWaves:
    """Finds the (u, τ) that maximise |a(u)ᴴ H exp(j 2π f τ)|, subtracts that wave from H, and repeats.

    Each peak is found on a grid and refined off it by Newton steps.

    csi: (samples, antennas, subcarriers) of one array, at any scale, NaN where missing.
    offsets: (antennas, axes), in wavelengths along the array's axes.
    frequencies_hz: None takes the subcarriers as 1 Hz apart.
    """
    hertz = np.arange(csi.shape[2]) if frequencies_hz is None else frequencies_hz
    pursuit = _pursuit(tuple(map(tuple, offsets.tolist())), tuple(hertz.tolist()))
    blocks = row_blocks(len(csi), max(csi[0].size, len(pursuit.directions)))
    found = map_threads(lambda rows: pursuit.run(csi[rows], count), blocks)
    cosines, delays, shares = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return PlaneWaves(cosines, delays / pursuit.spacing_hz, shares, 1 / pursuit.spacing_hz)


@lru_cache(maxsize=16)  # A tracker asks again for each sample.
def _pursuit(offsets: tuple[tuple[float, ...], ...], hertz: tuple[float, ...]) -> _Pursuit:
    return _Pursuit(np.array(offsets) - np.mean(offsets, 0), np.array(hertz))


class _Pursuit:
    """The search grids of one array. Delays are in cycles per subcarrier spacing."""

    def __init__(self, offsets: np.ndarray, hertz: np.ndarray) -> None:
        usual_hz = float(np.median(np.diff(hertz))) if len(hertz) > 1 else 1.0
        self.spacing_hz = max(usual_hz, np.ptp(hertz) / (8 * len(hertz)))
        tones = (hertz - hertz[0]) / self.spacing_hz
        counts = np.ceil(2.5 / beam_widths(offsets)).astype(int) + 1
        mesh = np.meshgrid(*(np.linspace(-1, 1, count) for count in counts))
        directions = np.stack(mesh, -1).reshape(-1, len(counts))
        self.directions = directions[np.linalg.norm(directions, axis=1) <= 1 + 2 / counts.min()].astype(np.float32)
        self.beams = phasor(offsets @ self.directions.T)
        self.across = _Aperture(offsets)
        self.bins = np.rint(tones).astype(int)
        self.along = _Aperture((tones - tones.mean())[:, None]) if len(tones) > 1 else None
        self.taps = scipy.fft.next_fast_len(2 * int(self.bins[-1]) + 2)

    def run(self, csi: np.ndarray, count: int) -> list[np.ndarray]:
        """Direction cosines (samples, count, axes), and delays and shares (samples, count)."""
        present = np.isfinite(csi) & (csi != 0)
        rest = np.where(present, csi, 0).astype(np.complex64)
        peak = abs(rest).max((1, 2), keepdims=True)
        rest /= np.where(peak > 0, peak, 1)
        values = np.maximum(present.sum((1, 2), dtype=np.float32), 1)
        power = np.maximum((abs(rest) ** 2).sum((1, 2)), 1)
        directions = np.empty((len(csi), count, self.directions.shape[1]), np.float32)
        delays, gains = np.empty((len(csi), count), np.float32), np.empty((len(csi), count), np.complex64)
        for path in range(count):
            cosines, delay = self._coarse_peak(rest)
            beam, ramp = self.across.response(cosines), self.along.response(-delay) if self.along else None
            for _ in range(_NEWTON_STEPS):
                across = rest[..., 0] if ramp is None else (rest @ ramp[..., None])[..., 0]
                cosines += self.across.newton_step(across * beam)
                beam = self.across.response(cosines)
                if self.along:
                    delay -= self.along.newton_step((beam[:, None] @ rest)[:, 0] * ramp)
                    ramp = self.along.response(-delay)
            wave = beam[..., None] if ramp is None else beam[..., None] * ramp[:, None]
            gain = np.einsum("ijk,ijk->i", rest, wave) / values
            if path + 1 < count:
                rest -= present * (gain[:, None, None] * wave.conj())
            directions[:, path], delays[:, path], gains[:, path] = cosines, delay[:, 0], gain
        return [directions, delays % 1, abs(gains) ** 2 * (values / power)[:, None]]

    def _coarse_peak(self, csi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.along:
            direction = abs(csi[..., 0] @ self.beams).argmax(1)
            return self.directions[direction], np.zeros((len(csi), 1), np.float32)
        rows, spread = np.arange(len(csi)), np.zeros((len(csi), self.taps, csi.shape[1]), np.complex64)
        spread[:, self.bins] = csi.mT
        taps = scipy.fft.ifft(spread, axis=1, overwrite_x=True)
        parts = taps.view(np.float32)
        best = np.einsum("ijk,ijk->ij", parts, parts).argsort(1)[:, -_TAPS_SEARCHED:]
        spectrum = abs(taps[rows[:, None], best].reshape(-1, taps.shape[2]) @ self.beams).reshape(len(csi), -1)
        tap, direction = np.divmod(spectrum.argmax(1), len(self.directions))
        return self.directions[direction], (best[rows, tap][:, None] / self.taps).astype(np.float32)


class _Aperture:
    """Centred `places` p (values, axes), of antennas or of subcarriers."""

    def __init__(self, places: np.ndarray) -> None:
        self.radians = (-2 * np.pi * places.T).astype(np.float32)
        whitened = places @ np.linalg.pinv(places.T @ places / len(places)) / (2 * np.pi)
        self.sums = np.c_[np.ones(len(places)), whitened].T.astype(np.complex64)
        self.most = (0.7 / (2 * np.pi) / places.std(0)).astype(np.float32)[:, None]
        self.least = -self.most

    def response(self, slopes: np.ndarray) -> np.ndarray:
        """exp(-j 2π p·u) (samples, values), for slopes u (samples, axes) in cycles."""
        radians = slopes @ self.radians
        result = np.empty(radians.shape, np.complex64)
        result.real, result.imag = np.cos(radians), np.sin(radians)
        return result

    def newton_step(self, aligned: np.ndarray) -> np.ndarray:
        """The phase slope (samples, axes) left in values v (samples, values), kept within the main lobe.

        It is Newton's step on |Σ v exp(-j 2π p·u)|² from u = 0: cov(p)⁻¹ Im(Σ p v / Σ v) / 2π.
        """
        sums = self.sums @ aligned.T
        step = (sums[1:] / (sums[0] + _TINY)).imag
        return np.minimum(np.maximum(step, self.least), self.most).T
