import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import logm

from channelchart.features.multipath import MultipathFeatures, log_covariance
from channelchart.features.wideband import WidebandFeatures
from channelchart.measurements import Measurements

HERTZ = 1.25e9 + 1.5625e6 * np.arange(32)


def noise(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)


def three_paths(rng):
    gains = noise(rng, 12, 3, 4, 3) * [1, 0.4, 0.2]
    csi = gains @ np.exp(-2j * np.pi * np.outer([10e-9, 45e-9, 90e-9], HERTZ))
    return (csi + 0.1 * noise(rng, *csi.shape)).astype(np.complex64)


def fitted(csi):
    measurements = Measurements(csi, HERTZ)
    return MultipathFeatures.extending(WidebandFeatures.fitted(measurements), measurements)


@given(st.integers(0, 99), st.integers(1, 6), st.integers(1, 6))
def test_the_log_covariance_is_the_matrix_logarithm(seed, antennas, count):
    taps = noise(np.random.default_rng(seed), antennas, count)
    expected = logm(np.eye(antennas) + taps.astype(complex) @ taps.conj().T / 0.1)
    np.testing.assert_allclose(log_covariance(taps, 0.1), expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_features_ignore_each_links_phase_and_clock(seed):
    rng = np.random.default_rng(seed)
    csi = three_paths(rng)
    moved = csi * np.exp(2j * np.pi * (rng.random((12, 3, 1, 1)) - rng.uniform(-3e-7, 3e-7, (12, 3, 1, 1)) * HERTZ))
    features = fitted(csi)
    np.testing.assert_allclose(features(moved.astype(np.complex64)), features(csi), atol=0.02)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_unit_of_the_csi_only_shifts_the_features(scale):
    csi = three_paths(np.random.default_rng(0))
    plain, scaled = (fitted(given)(given) for given in (csi, csi * np.float32(scale)))
    np.testing.assert_allclose(scaled - scaled.mean(0), plain - plain.mean(0), atol=0.02)
