"""Removes the timing offset that each antenna has in each packet, where the receivers share no sampling clock."""

import numpy as np

_STEPS_PER_TAP = 8
_TAPS_BEFORE_PEAK = 4  # how much earlier than the strongest path the first may be
_EDGE = 0.5  # of the strongest path's amplitude
_EDGE_TO_PEAK_TAPS = 0.6034  # for a lone path: sinc(0.6034) = 0.5


def aligned_to_first_path(csi: np.ndarray) -> np.ndarray:
    """Evenly spaced, ascending subcarriers (..., K), each link delayed so that its first strong path is at 0.

    Subcarrier k is multiplied by exp(j 2 pi (k - K // 2) d / K) for a first path at d taps. The phase at the carrier,
    which is what the antennas have in common, stays as it is.
    """
    from scipy import fft

    count = csi.shape[-1]
    steps = fft.next_fast_len(_STEPS_PER_TAP * count)
    size = np.abs(fft.ifft(np.nan_to_num(csi), steps))
    window = size.argmax(axis=-1, keepdims=True) + np.arange(-_TAPS_BEFORE_PEAK * _STEPS_PER_TAP, 1)
    rise = np.take_along_axis(size, window % steps, axis=-1)
    edge = _EDGE * rise[..., -1:]
    above = np.maximum((rise >= edge).argmax(axis=-1, keepdims=True), 1)
    low, high = np.take_along_axis(rise, above - 1, axis=-1), np.take_along_axis(rise, above, axis=-1)
    fraction = np.divide(edge - low, high - low, out=np.zeros_like(low), where=high > low).clip(0, 1)
    delay_taps = (window[..., :1] + above - 1 + fraction) * count / steps + _EDGE_TO_PEAK_TAPS
    phase = (2 * np.pi / count * delay_taps).astype(np.float32) * (np.arange(count, dtype=np.float32) - count // 2)
    return csi * np.exp(1j * phase)
