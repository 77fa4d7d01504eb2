"""The forms in which CSI is stored, other than one complex frequency response."""

import numpy as np
import pytest

from channelchart.importers import import_dataset
from channelchart.support.errors import InputError

AXES = "sample,antenna,subcarrier"


@pytest.fixture
def csi(random_csi):
    return random_csi(12, 3, 8).astype(complex)


@pytest.fixture
def imported(tmp_path):
    def run(variables, axes=AXES, **options):
        np.savez(tmp_path / "data.npz", **variables)
        return import_dataset(tmp_path / "data.npz", axes=axes, **options).measurements.csi[:, 0]

    return run


def decibels(csi):
    with np.errstate(divide="ignore"):
        return 20 * np.log10(np.abs(csi))


@pytest.mark.parametrize(
    ("first", "second"),
    [("gain_amp", "gain_phase"), ("csiAmplitude", "csiPhase"), ("mag", "angle"), ("H_abs", "H_arg"), ("A", "P")],
)
@pytest.mark.parametrize("in_degrees", [False, True])
def test_amplitude_with_phase(imported, csi, first, second, in_degrees):
    options = {"csi": "A", "phase": "P"} if first == "A" else {}
    found = imported({first: abs(csi), second: np.angle(csi, in_degrees)}, **options)
    np.testing.assert_allclose(found, csi, rtol=1e-5)


def test_amplitude_in_db_with_an_unwrapped_phase(imported, csi):
    found = imported({"mag_db": decibels(csi), "phase": np.unwrap(np.angle(csi))})
    np.testing.assert_allclose(found, csi, rtol=1e-5)


def test_amplitude_and_phase_along_an_axis(imported, csi):
    variables = {"H": np.stack([abs(csi), np.angle(csi)], -1)}
    np.testing.assert_allclose(imported(variables, f"{AXES},polar"), csi, rtol=1e-5)
    with pytest.raises(InputError, match="`polar` in place of `part`"):
        imported(variables, f"{AXES},part")


@pytest.mark.parametrize("second", ["phase", "B"])
def test_a_phase_is_not_taken_for_an_imaginary_part(imported, csi, second):
    with pytest.raises(InputError, match="--phase in place of --imag"):
        imported({"A": abs(csi), second: np.angle(csi)}, csi="A", imag=second)


@pytest.mark.parametrize(("name", "scale"), [("levels", 1e-3), ("H", 0.3), ("csi_dB", 1e3), ("rssi", 1e3)])
def test_levels_in_db_become_amplitudes(imported, csi, name, scale):
    csi[5, 0, 7] = 0 if scale < 1 else 1
    np.testing.assert_allclose(imported({name: decibels(scale * csi)}), scale * abs(csi), rtol=1e-5)


def test_real_values_that_may_be_db_are_asked_about(imported, csi):
    with pytest.raises(InputError, match="--csi-unit db"):
        imported({"H": decibels(3 * csi)})
    np.testing.assert_allclose(imported({"H": decibels(3 * csi)}, csi_unit="dB"), 3 * abs(csi), rtol=1e-5)


def test_amplitudes_and_powers(imported, csi):
    for variables in {"H": abs(csi)}, {"power": abs(csi) ** 2}:
        np.testing.assert_allclose(imported(variables), abs(csi), rtol=1e-5)


@pytest.mark.parametrize("count", [15, 16])
def test_a_tap_is_a_delay_at_ascending_frequencies(tmp_path, count):
    np.save(tmp_path / "cir.npy", np.eye(count)[[3, 5], None] * 1j)
    found = import_dataset(tmp_path / "cir.npy", axes="sample,tap", carrier_hz=2e9, bandwidth_hz=1e8).measurements
    expected = 1j * np.exp(-2j * np.pi * np.outer([30e-9, 50e-9], found.frequencies_hz - 2e9))
    np.testing.assert_allclose(found.csi[:, 0, 0], expected, atol=1e-5)


def test_an_impulse_response_is_not_taken_for_subcarriers(imported, csi):
    with pytest.raises(InputError, match="impulse response"):
        imported({"cir": csi[:, 0], "pos": np.ones((12, 2))}, axes=None)


def test_flattened_axes(imported, csi):
    interleaved = csi.view(float).reshape(12, -1)
    for stored, axes in [
        (csi.reshape(12, -1), "sample,antenna=3+subcarrier"),
        (csi.transpose(2, 1, 0).reshape(-1, 12), "subcarrier+antenna=3,sample"),
        (csi.reshape(-1, 8), "sample+antenna=3,subcarrier"),
        (interleaved, "sample,antenna=3+subcarrier+part=2"),
    ]:
        np.testing.assert_allclose(imported({"H": stored}, axes, every=5), csi[::5], rtol=1e-6)
    with pytest.raises(InputError, match="does not fit the axis of length 24"):
        imported({"H": csi.reshape(12, -1)}, "sample,antenna=5+subcarrier")
