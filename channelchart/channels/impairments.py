"""What a receiver does to the clean CSI. Each fault has its own random stream."""

import numpy as np

from channelchart.channels.draws import row_uniforms
from channelchart.measurements.arrays import delay_response, phasor
from channelchart.scenario import Scenario
from channelchart.support.seeds import stream


def link_powers(csi: np.ndarray) -> np.ndarray:
    """Mean power (samples, arrays) of CSI (samples, arrays, antennas, subcarriers)."""
    parts = csi.view(np.float32).reshape(*csi.shape[:2], -1)
    return 2 * np.square(parts, dtype=float).mean(axis=-1)


def impair(clean: np.ndarray, rows: slice, scenario: Scenario, seed: int, set_power: float | None) -> np.ndarray:
    """The measured CSI of these rows. Noise is set against `set_power`, or each link's own power if that is None."""
    radio, faults = scenario.radio, scenario.impairments
    _, arrays, antennas, _ = clean.shape

    def uniforms(stage: str, *shape: int) -> np.ndarray:
        return row_uniforms(seed, stage, rows, shape)

    csi = clean
    if faults.gain_error_db or faults.phase_error_deg:
        gain, phase = stream(scenario.seed_of_site(seed), "calibration").normal(size=(2, arrays, antennas, 1))
        errors = 10 ** (faults.gain_error_db * gain / 20) * phasor(faults.phase_error_deg * phase / 360)
        csi = csi * errors.astype(np.complex64)
    if faults.random_phase:
        csi = csi * phasor(uniforms("link phase", arrays, 1, 1))
    if faults.user_timing_offset_s or faults.link_timing_offset_s:
        delays_s = faults.user_timing_offset_s * (2 * uniforms("user clock", 1, 1) - 1)
        delays_s = delays_s + faults.link_timing_offset_s * (2 * uniforms("link clock", arrays, 1) - 1)
        csi = csi * delay_response(delays_s, radio.offsets_hz)
    if radio.noise_share:
        power = link_powers(clean)[..., None, None] if set_power is None else set_power
        # Complex Gaussian noise has exponential power and uniform phase.
        draws = uniforms("noise", 2, *clean.shape[1:])
        level = np.sqrt(radio.noise_share * power).astype(np.float32)
        csi = csi + level * np.sqrt(-np.log(1 - draws[:, 0])) * phasor(draws[:, 1])
    if faults.missing_fraction:
        csi = np.where(uniforms("missing", arrays, antennas, 1) < faults.missing_fraction, np.nan, csi)
    return csi
