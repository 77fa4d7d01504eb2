"""The layouts here are those that Sionna 2.2 and DeepMIMO 3 and 4 return."""

from types import SimpleNamespace

import numpy as np
import pytest

from channelchart.importers import from_deepmimo, from_sionna
from channelchart.support.errors import InputError

OFFSETS_HZ = np.arange(-3, 3) * 1e6
RADIO = {"offsets_hz": OFFSETS_HZ, "carrier_hz": 2e9}


def test_sionna_response_with_users_on_either_side(random_csi):
    response = random_csi(5, 2, 3, 4, 2, 6)
    downlink = from_sionna((response.real, response.imag), users="rx", user_antenna=1, **RADIO).measurements
    np.testing.assert_array_equal(downlink.csi, response[:, 1, :, :, 0])
    np.testing.assert_array_equal(downlink.frequencies_hz, 2e9 + OFFSETS_HZ)
    assert not downlink.shared_clock
    batches = np.stack([response, 2 * response])
    uplink = from_sionna(batches, users="tx", time_step=1, positions=np.ones((2, 3, 3)), **RADIO)
    assert uplink.positions.shape == (6, 3)
    np.testing.assert_array_equal(uplink.measurements.csi[4], 2 * response[:, :, 1, 0, 1])


@pytest.mark.parametrize("is_per_antenna", [False, True])
def test_sionna_gains_and_delays_skip_missing_paths(random_csi, is_per_antenna):
    gains, delays_s = random_csi(2, 1, 1, 4, 2, 1), np.array([[[1e-7, -1]], [[-1, -1]]])
    if is_per_antenna:
        delays_s = np.broadcast_to(delays_s[:, None, :, None], gains.shape[:-1])
    csi = from_sionna(((gains.real, gains.imag), delays_s), users="rx", **RADIO).measurements.csi
    np.testing.assert_allclose(csi[0, 0], gains[0, 0, 0, :, 0] * np.exp(-2j * np.pi * 1e-7 * OFFSETS_HZ), atol=1e-5)
    assert np.isnan(csi[1]).all()


def test_sionna_paths_keep_their_true_delays_and_the_scene_gives_the_geometry(random_csi):
    def cir(normalize_delays, out_type):
        return random_csi(1, 1, 1, 4, 1, 1), np.full((1, 1, 1), 0 if normalize_delays else 1e-7)

    def devices(*position):
        return {"only": SimpleNamespace(position=np.array(position)[:, None], orientation=None)}

    panel = SimpleNamespace(num_ant=4, rotate=lambda wavelength, orientation: np.array([[0, 0], [-1, 1], [0, 0]]))
    scene = SimpleNamespace(
        frequency=np.array([2e9]),
        wavelength=0.15,
        tx_array=panel,
        receivers=devices(1, 2, 3),
        transmitters=devices(0, 0, 9),
    )
    data = from_sionna(SimpleNamespace(cir=cir), users="rx", offsets_hz=OFFSETS_HZ, scene=scene)
    csi = data.measurements.csi
    np.testing.assert_allclose(csi[..., 1] / csi[..., 0], np.exp(-0.2j * np.pi), atol=1e-5)
    assert data.measurements.shared_clock and data.positions.tolist() == [[1, 2, 3]]
    assert data.measurements.antenna_positions_m.tolist() == [[[0, -1, 9], [0, 1, 9]] * 2]


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((5, 4, 6), {}, "as Sionna returned it"),
        ((5, 1, 1, 4, 1, 7), {}, "7 frequencies"),
        ((5, 1, 1, 4, 1, 6), {"user_antenna": 1}, "from 0 to 0"),
        ((5, 1, 1, 4, 1, 6), {"offsets_hz": 2e9 + OFFSETS_HZ}, "offsets from that carrier"),
    ],
)
def test_sionna_mistakes(random_csi, shape, options, cause):
    with pytest.raises(InputError, match=cause):
        from_sionna(random_csi(*shape), users="rx", **RADIO | options)


def test_sionna_paths_evolve_to_the_time_step():
    def cir(normalize_delays, out_type, num_time_steps=1, sampling_frequency=1.0):
        doppler = np.exp(2j * np.pi * 10 * np.arange(num_time_steps) / sampling_frequency)
        return np.ones((1, 1, 1, 2, 1, 1)) * doppler, np.zeros((1, 1, 1))

    data = from_sionna(SimpleNamespace(cir=cir), users="rx", time_step=25, sampling_frequency_hz=1e3, **RADIO)
    np.testing.assert_allclose(data.measurements.csi, 1j, atol=1e-6)


def base_station(channel, users_m=None, mast_m=(0, 0, 5), **ofdm):
    return SimpleNamespace(
        channel=channel,
        rx_pos=np.eye(3) if users_m is None else users_m,
        tx_pos=np.array([mast_m]),
        rt_params={"frequency": 299_792_458},
        ch_params={
            "freq_domain": 1,
            "ofdm": {"subcarriers": 10, "bandwidth": 1e7, "selected_subcarriers": [0, 4]} | ofdm,
            "bs_antenna": {"shape": [2, 2], "spacing": 0.5, "rotation": [0, 0, 90]},
        },
    )


def test_deepmimo_keeps_blocked_users_and_places_the_antennas(random_csi):
    channel = random_csi(3, 1, 4, 2)
    channel[1] = 0
    station = base_station(channel)
    found = from_deepmimo(SimpleNamespace(datasets=[station, station])).measurements
    np.testing.assert_array_equal(found.csi[[0, 2], 1], channel[[0, 2], 0])
    assert np.isnan(found.csi[1]).all() and channel[1].sum() == 0
    assert np.diff(found.frequencies_hz).tolist() == [4e6]
    np.testing.assert_allclose(found.antenna_positions_m[0, 1:3], [[-0.5, 0, 5], [0, 0, 5.5]], atol=1e-12)
    station.ch_params["freq_domain"] = 0
    with pytest.raises(InputError, match="freq_domain=True"):
        from_deepmimo(station)


@pytest.mark.parametrize("stations", [1, 2])
def test_deepmimo_snapshots_follow_each_other_as_samples(random_csi, stations):
    channels = random_csi(2, 3, 1, 4, 2)
    scenes = [base_station(channel, np.eye(3) + n) for n, channel in enumerate(channels)]
    if stations > 1:
        scenes = [SimpleNamespace(datasets=[scene] * stations) for scene in scenes]
    data = from_deepmimo(SimpleNamespace(datasets=scenes, n_scenes=2, timestamps=np.array([0, 0.5])))
    found = data.measurements
    np.testing.assert_array_equal(found.csi, channels.reshape(6, 1, 4, 2).repeat(stations, axis=1))
    assert found.track.tolist() == [0, 1, 2] * 2 and found.timestamps_s.tolist() == [0] * 3 + [0.5] * 3
    assert data.positions[:, 0].tolist() == [1, 0, 0, 2, 1, 1]


def test_deepmimo_snapshots_need_fixed_base_stations(random_csi):
    scenes = [base_station(random_csi(3, 1, 4, 2), mast_m=(x, 0, 5)) for x in (0, 1)]
    with pytest.raises(InputError, match="moves between the snapshots"):
        from_deepmimo(SimpleNamespace(datasets=scenes, n_scenes=2))


def test_deepmimo_receive_filter_folds_the_upper_subcarriers_below_the_carrier():
    count, delay_taps = 64, 30.4
    response = np.fft.fft(np.sinc(np.arange(count) - delay_taps))
    station = base_station(
        np.tile(response, (3, 1, 4, 1)), subcarriers=count, selected_subcarriers=range(count), rx_filter=1
    )
    found = from_deepmimo(station).measurements
    offsets_hz = found.frequencies_hz - 299_792_458
    assert offsets_hz[[0, 32]].tolist() == [-5e6, 0]
    path = np.exp(-2j * np.pi * offsets_hz * delay_taps / 1e7)
    np.testing.assert_allclose(found.csi[0, 0, 0, 4:-4], path[4:-4], atol=0.1)


def test_deepmimo_version_3_needs_only_its_frequencies(random_csi):
    channel = random_csi(3, 1, 4, 6)
    result = [{"user": {"channel": channel, "location": np.eye(3)}, "location": np.ones(3)}] * 2
    with pytest.raises(InputError, match="`frequencies_hz` for the 6 subcarriers"):
        from_deepmimo(result)
    data = from_deepmimo(result, frequencies_hz=2e9 + OFFSETS_HZ)
    np.testing.assert_array_equal(data.measurements.csi, channel.repeat(2, axis=1))
    np.testing.assert_array_equal(data.positions, np.eye(3))
