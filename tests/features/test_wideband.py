from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from channelchart.features.delay_search import DelaySearch
from channelchart.features.dissimilarity import adp_dissimilarity, fused_dissimilarity, time_dissimilarity
from channelchart.features.edges import leading_edges
from channelchart.features.slow import SlowFeatures
from channelchart.features.taps import DelayTaps, tone_offsets
from channelchart.features.timeline import Timeline
from channelchart.features.wideband import WidebandFeatures, angle_delay_profile, antenna_pairs, covariance_features
from channelchart.measurements import Measurements

EVEN_HZ = 1.25e9 + 1.5625e6 * np.arange(32)
WIFI_HZ = 5.3e9 + 312.5e3 * np.r_[-28:-1:2, -1:28:2, 28]
CELL_S = 20e-9


def noise(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)


def channel(gains, delays_s, frequencies_hz=EVEN_HZ):
    """gains (..., paths) to CSI (..., subcarriers)."""
    return (gains @ np.exp(-2j * np.pi * np.outer(delays_s, frequencies_hz))).astype(np.complex64)


@given(st.integers(0, 99), st.sampled_from(["even", "wifi"]), st.booleans(), st.sampled_from(["covariance", "profile"]))
def test_features_ignore_each_samples_phase_and_clock(seed, tones, shared_clock, kind):
    rng, hertz = np.random.default_rng(seed), EVEN_HZ if tones == "even" else WIFI_HZ
    csi = channel(noise(rng, 12, 3, 4, 3) * [1, 0.4, 0.2], [10e-9, 45e-9, 90e-9], hertz)
    offsets_s = rng.uniform(-300e-9, 300e-9, (12, 1 if shared_clock else 3, 1, 1))
    moved = csi * np.exp(2j * np.pi * (rng.random((12, 3, 1, 1)) - offsets_s * hertz))
    features = WidebandFeatures.fitted(Measurements(csi, hertz, shared_clock=shared_clock), kind)
    np.testing.assert_allclose(features(moved.astype(np.complex64)), features(csi), atol=5e-3)


@given(st.floats(-300e-9, 300e-9))
def test_the_delay_of_one_path_is_found_between_the_taps(delay_s):
    csi = channel(np.ones((1, 1, 2, 1)), [delay_s])
    assert DelaySearch(tone_offsets(EVEN_HZ, 32))(csi)[0, 0] == pytest.approx(delay_s, abs=0.005 * CELL_S)


def test_taps_are_kept_where_the_power_is():
    rng = np.random.default_rng(0)
    csi = channel(noise(rng, 200, 1, 8, 2) * [1, 0.4], [0, 7 * CELL_S]) + 0.05 * noise(rng, 200, 1, 8, 32)
    np.testing.assert_allclose(DelayTaps.fitted(csi, EVEN_HZ, 3).offsets_s / CELL_S, [-0.65, 0, 7], atol=1e-6)


def test_the_leading_edge_holds_less_of_a_reflection_too_close_to_resolve():
    direct, reflected = np.exp(2j * np.pi * np.outer([0, 0.25], np.arange(4)))
    csi = channel(np.c_[direct, 0.7 * reflected], [0, 0.5 * CELL_S])[None, None]
    leaks = {}
    for height in (1, 0.2):
        vector = leading_edges(csi, tone_offsets(EVEN_HZ, 32), height)[0][0, 0]
        leaks[height] = abs(vector @ reflected.conj()) / abs(vector @ direct.conj())
    assert leaks[0.2] < 0.3 * leaks[1]


def test_a_silent_array_is_missing_and_leaves_the_others_alone():
    csi = channel(noise(np.random.default_rng(0), 5, 2, 4, 2), [0, 50e-9])
    features = WidebandFeatures.fitted(Measurements(csi, EVEN_HZ))
    whole = features(csi).reshape(5, 2, -1)
    csi[1, 0], csi[2, 1] = 0, np.nan
    whole[1, 0] = whole[2, 1] = np.nan
    np.testing.assert_allclose(features(csi).reshape(5, 2, -1), whole, atol=1e-5)


def test_the_profile_of_a_plane_wave_is_one_beam():
    taps = np.exp(2j * np.pi * 3 * np.arange(8) / 8).reshape(1, 1, 8, 1)
    np.testing.assert_allclose(angle_delay_profile(taps).ravel(), 8 * np.eye(8)[3], atol=1e-4)


@given(st.integers(0, 99))
def test_adp_follows_its_formula_and_is_a_distance_between_covariances(seed):
    taps = noise(np.random.default_rng(seed), 2, 3, 4, 5)
    a, b = taps
    expected = (1 - abs((a.conj() * b).sum(1)) ** 2 / (abs(a) ** 2).sum(1) / (abs(b) ** 2).sum(1)).sum()
    np.testing.assert_allclose(adp_dissimilarity(taps, np.array([[0, 1], [1, 1]])), [expected, 0], atol=1e-4)
    first, second = covariance_features(taps, antenna_pairs(4, 99))
    assert ((first - second) ** 2).sum() / 2 == pytest.approx(expected, rel=1e-4)


def test_time_links_only_samples_of_one_track():
    given = Measurements(np.ones((6, 1, 1, 1), complex), None, [0, 2, 1, 5, 6, np.nan], [0, 0, 1, -1, -1, 0])
    gaps_s = time_dissimilarity(given, np.array([[0, 1], [1, 2], [3, 4], [0, 5]]))
    np.testing.assert_array_equal(gaps_s, [2, np.inf, np.inf, np.inf])
    np.testing.assert_array_equal(fused_dissimilarity(np.full(4, 7.0), gaps_s, 3), [6, 7, 7, 7])


@pytest.mark.parametrize("epoch_s", [0, 1.7e9])
def test_the_timeline_bridges_neither_tracks_nor_gaps(epoch_s):
    times = epoch_s + np.array([0.2, 0, 0.1, 9, 9.1, 0, 0.1])
    timeline = Timeline.of(Measurements(np.ones((7, 1, 1, 1), complex), None, times, [0, 0, 0, 0, 0, 1, 1]))
    assert timeline.runs(0, 1)[0].tolist() == [[1, 2], [2, 0], [3, 4], [5, 6]]
    values = np.array([[1.0], [1], [1], [2], [2], [3], [3]])
    np.testing.assert_allclose(timeline.smoothed(values, 3), values)


def test_slow_features_find_a_slow_turn_under_fading():
    rng, turn = np.random.default_rng(0), np.sin(np.arange(1000) / 40)
    csi = np.exp(0.5j * np.outer(turn, np.arange(6))) + 0.5 * noise(rng, 1000, 1) * np.exp(2j * np.arange(6))
    given = Measurements(csi[:, None, :, None], timestamps_s=np.arange(1000.0))
    wideband = WidebandFeatures.fitted(given)
    slow = SlowFeatures.fitted(wideband, *wideband.taps(given.csi), given.pairs_in_time()[0])(given.csi)
    assert abs(np.corrcoef(slow[:, 0], turn)[0, 1]) > 0.95
    assert slow[:, 0].std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("shape", [(1, 1), (4, 32)])
def test_a_link_that_heard_nothing_is_unknown_unless_it_has_a_level(shape):
    csi = noise(np.random.default_rng(0), 12, 3, *shape)
    wideband = WidebandFeatures.fitted(Measurements(csi))
    csi[0, 1] = np.nan
    unknown, weak = (
        features(csi).reshape(12, 3, -1) for features in (wideband, replace(wideband, unheard_db=np.full(3, -30.0)))
    )
    assert np.isnan(unknown[0, 1]).all()
    assert np.nansum(np.exp(weak[0, 1])) == pytest.approx(1e-3, rel=1e-4)
    np.testing.assert_array_equal(weak[1:], unknown[1:])


def test_one_sample_has_the_delays_that_it_has_among_many():
    csi = np.random.default_rng(0).normal(size=(40, 2, 4, 64)).astype(np.float32).view(np.complex64)
    search = DelaySearch(tone_offsets(EVEN_HZ, 32))
    assert np.concatenate([search(one[None]) for one in csi]) == pytest.approx(search(csi), abs=1e-3 * CELL_S)
