import numpy as np
import pytest

from channelchart.dataset import Dataset
from channelchart.experiments.usability import summarize
from channelchart.measurements import Anchors, Measurements


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_faults_are_counted_in_memory_and_in_a_file(tmp_path, scale):
    csi = np.full((10, 2, 4, 5), scale, np.complex64)
    csi[:, 0, 1], csi[..., 2], csi[3], csi[4, 1] = 0, 0, 0, np.nan
    csi[:, 1, 3] *= 0.01
    data = Dataset(Measurements(csi))
    data.save(tmp_path / "d.h5")
    summary = summarize(tmp_path / "d.h5")
    assert summary == summarize(data)
    health = summary.csi
    assert (health.dead_antennas, health.weak_antennas, health.dead_subcarriers) == ([(0, 1)], [(1, 3)], [2])
    assert (health.missing_share, health.silent_samples, health.silent_links) == (0.05, 1, 1)
    assert "dead antennas (array, antenna; from 0): (0, 1)" in str(summary)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_no_method_runs_without_a_signal(value):
    summary = summarize(Measurements(np.full((9, 1, 2, 1), value, np.complex64)))
    assert all(summary.methods.values())
    assert "can run" not in str(summary)


def test_gaps_are_judged_by_each_tracks_own_rate():
    times = 1.7e9 + np.array([0, 1, 2, 3, 13, 0, 40, 20, 40, np.nan, 5])
    track = np.array([0] * 5 + [4] * 5 + [-1])
    tracks = summarize(Measurements(np.ones((11, 1, 1, 1), complex), timestamps_s=times, track=track)).tracks
    assert (tracks.tracks, tracks.moving_samples, tracks.gaps, tracks.longest_gap_s) == (2, 10, 1, 10)
    assert (tracks.untimed_samples, tracks.repeated_times, tracks.is_in_time_order) == (1, 1, False)


def test_anchor_coverage_at_map_coordinates():
    grid = 5e6 + np.indices((4, 4)).reshape(2, -1).T
    data = Dataset(Measurements(np.ones((16, 1, 1, 1), complex)), grid)

    def coverage(*index):
        return summarize(data.with_anchors(Anchors(np.array(index), grid[list(index)]))).anchors

    half = coverage(0, 3, 4, 7)
    assert half.share_enclosed == 0.5 and half.extent_m == [1, 3]
    np.testing.assert_allclose(half.distance_to_nearest_m, [1, 5**0.5])
    assert coverage(0, 5, 10).is_collinear


def test_junk_is_named_from_a_file_of_several_blocks(tmp_path, random_csi):
    csi = random_csi(1200, 2, 4, 128)
    csi[..., [0, 64]], csi[:, 1, 3] = 9, csi[:, 1, 0]
    Dataset(Measurements(csi)).save(tmp_path / "d.h5")
    text = str(summarize(tmp_path / "d.h5"))
    assert "subcarriers that hold constants or copies (from 0): 0, 64" in text
    assert "antennas that are copies of each other (array, antenna; from 0): (1, 0) = (1, 3)" in text
