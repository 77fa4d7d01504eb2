"""The subcarriers' frequencies, and their reduction to fewer."""

import numpy as np

from channelchart.importers.options import ImportOptions
from channelchart.importers.recording import Recording
from channelchart.support.errors import InputError

_LOWEST_CARRIER_HZ = 1e4


def absolute_frequencies(stored: np.ndarray | None, recording: Recording, options: ImportOptions) -> np.ndarray | None:
    """(subcarriers,) in the order stored, from what the file holds and the options add; None if they are not known."""
    count, carrier_hz = recording.shape[3], options.carrier_hz
    tones = np.arange(count) - count // 2 if recording.tones is None else recording.tones
    stated_hz = options.spacing_hz or _spacing_hz(recording, tones, options.bandwidth_hz)
    spacing_hz = stated_hz or recording.spacing_hz
    if stored is not None and stored.size == count and not stated_hz:
        if count > 1 and stored.min() <= 0:
            if carrier_hz is None:
                raise InputError("The frequencies are offsets from the carrier. Add --carrier-hz.")
            return _checked(stored + carrier_hz)
        return _checked(stored if carrier_hz is None else stored - np.sort(stored)[count // 2] + carrier_hz)
    if carrier_hz is None and stored is not None:
        carrier_hz = float(np.sort(stored)[stored.size // 2])
    if carrier_hz is not None and (spacing_hz or count == 1):
        return _checked(carrier_hz + tones * (spacing_hz or 0.0))
    if options.carrier_hz or options.bandwidth_hz or options.spacing_hz:
        raise InputError(f"The frequencies of {count} subcarriers need both --carrier-hz and --bandwidth-hz.")
    return None


def _spacing_hz(recording: Recording, tones: np.ndarray, bandwidth_hz: float | None) -> float | None:
    """A Wi-Fi capture knows its spacing, and its subcarriers do not fill the 20 MHz that a user would state."""
    if bandwidth_hz is None or (recording.spacing_hz and recording.tones is not None):
        return None
    return bandwidth_hz / float(np.ptp(tones) + 1)


def _checked(frequencies_hz: np.ndarray) -> np.ndarray:
    if not frequencies_hz.min() >= _LOWEST_CARRIER_HZ:
        raise InputError(
            f"A frequency of {frequencies_hz.min():g} cannot be in Hz. Give them in Hz, "
            "or use --frequencies none with --carrier-hz and --bandwidth-hz."
        )
    return frequencies_hz


class TapWindow:
    """Reduces evenly spaced subcarriers to `kept`, by keeping that many neighbouring delay taps.

    The window follows the signal, for each sample and array, so a timing offset cannot push the signal out of it.
    The taps keep their delays: the result is the response of the same channel at `frequencies_hz`.
    """

    def __init__(self, count: int, kept: int, frequencies_hz: np.ndarray | None) -> None:
        if kept > count:
            raise InputError(f"--subcarriers {kept} is more than the {count} that the data has. Ask for fewer.")
        self.count, self.kept = count, kept
        self.power_seen = self.power_kept = 0.0
        # Each new subcarrier lies in the middle of the old ones that it stands for.
        self._first = (count / kept - 1) / 2
        self.frequencies_hz = None
        if frequencies_hz is not None:
            steps = np.diff(frequencies_hz)
            if count > 1 and np.ptp(steps) > 0.01 * steps.mean():
                raise InputError("--subcarriers needs evenly spaced subcarriers, and these are not. Leave it out.")
            self.frequencies_hz = np.interp(self._first + np.arange(kept) * count / kept, range(count), frequencies_hz)

    def reduce(self, csi: np.ndarray) -> np.ndarray:
        """(samples, arrays, antennas, count) to (samples, arrays, antennas, kept)."""
        from scipy import fft

        taps = fft.ifft(csi)
        starts = self._strongest_windows(self._power(csi, taps))
        delays = (starts[..., None] + np.arange(self.kept))[:, :, None]
        window = np.take_along_axis(taps, delays % self.count, axis=-1)
        window *= np.exp(-2j * np.pi * delays * self._first / self.count)
        # Tap d lands in slot d modulo `kept`, which the fewer subcarriers cannot tell from d.
        slots = (np.arange(self.kept) - delays[..., :1]) % self.kept
        return fft.fft(np.take_along_axis(window, slots, axis=-1))

    def _power(self, csi: np.ndarray, taps: np.ndarray) -> np.ndarray:
        """Each link's power by tap, (samples, arrays, count), at a scale that float32 can square."""
        size = np.abs(taps)
        is_missing = np.isnan(size[..., 0])
        if is_missing.any():
            if np.isfinite(csi[is_missing]).any():
                raise InputError("--subcarriers needs whole bands, and some subcarriers are NaN. Leave it out.")
            size[is_missing] = 0
        size /= np.maximum(size.max(axis=(2, 3), keepdims=True), np.finfo(np.float32).tiny)
        return np.einsum("samt,samt->sat", size, size)

    def _strongest_windows(self, power: np.ndarray) -> np.ndarray:
        """The first tap (samples, arrays) of the best window, as a delay within half the range of zero."""
        wrapped = np.concatenate([power[..., -1:], power, power[..., : self.kept - 1]], axis=-1)
        sums = np.cumsum(wrapped, axis=-1, dtype=np.float64)
        inside = sums[..., self.kept :] - sums[..., : -self.kept]
        self.power_seen += float(power.sum())
        self.power_kept += float(inside.max(axis=-1).sum())
        half = (self.count + self.kept) // 2
        return (inside.argmax(axis=-1) + half) % self.count - half
