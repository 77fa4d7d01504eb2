import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import channelchart as cc
from channelchart.measurements import Anchors, Measurements
from channelchart.methods.auto.locator import AutoLocator
from channelchart.methods.auto.radius import Familiarity
from channelchart.methods.auto.splits import folds, runs, some_runs
from channelchart.methods.auto.trial import Trial, with_fewer_rounds
from channelchart.positioning.solver import Grid, Tracks
from channelchart.positioning.solver.solution import ROUNDS

QUICK = {"cells": 900, "folds": 2}
THREE_CELLS = {
    "arrays": [
        {"layout": "line", "antennas": 16, "position_m": place, "azimuth_deg": turn}
        for place, turn in (([-40, 100, 10], 0), ([100, -40, 10], 90), ([240, 240, 10], -135))
    ],
    "radio": {"carrier_hz": 2e9, "snr_db": 0, "snr_over": "link"},
    "area": {"x_m": [0, 200], "y_m": [0, 200]},
    "users": {"count": 800, "anchor_fraction": 0.2},
    "tracks": [{"kind": "random-walk", "users": 8, "samples": 50, "speed_mps": 4, "interval_s": 1}],
    "channel": {"generator": "vanilla"},
}


@pytest.fixture(scope="module")
def data():
    return cc.simulate(THREE_CELLS, seed=0)


@pytest.fixture(scope="module")
def fresh():
    other = cc.simulate(THREE_CELLS, seed=1)
    return replace(other.measurements, anchors=None), other.positions[:, :2]


@pytest.fixture(scope="module")
def model(data):
    return cc.fit(data.measurements, settings=QUICK)


def errors(model, measurements, truth, **options):
    return np.linalg.norm(model.locate(measurements, **options) - truth, axis=1)


def test_unseen_users_are_located_far_better_than_by_fingerprinting(model, data, fresh):
    assert model.in_metres
    assert errors(model, *fresh).mean() < 0.3 * errors(cc.fit(data.measurements, "fingerprint"), *fresh).mean()


def test_the_notes_name_the_evidence_and_the_error_that_follows(model, fresh):
    assert "bearings" in model.notes[0]
    expected = next(float(note.split("mean ")[1].split()[0]) for note in model.notes if "lone sample" in note)
    assert errors(model, *fresh)[fresh[0].track < 0].mean() == pytest.approx(expected, rel=0.3)


def test_smoothing_beats_filtering_beats_single_samples(model, fresh):
    measurements, truth = fresh
    moving = measurements.track >= 0
    smoothed, live = (errors(model, *fresh, causal=causal)[moving].mean() for causal in (False, True))
    assert smoothed < live < errors(model, replace(measurements, timestamps_s=None), truth)[moving].mean()


def test_causal_positions_do_not_depend_on_later_samples(model, fresh):
    track = fresh[0].rows(fresh[0].track == 2)
    assert model.locate(track.rows(slice(20)), causal=True) == pytest.approx(
        model.locate(track, causal=True)[:20], abs=1e-3
    )


def test_a_position_depends_on_neither_row_order_nor_other_users(model, fresh):
    rows = np.random.default_rng(0).permutation(np.r_[np.flatnonzero(fresh[0].track == 3), 700:720])
    assert model.locate(fresh[0].rows(rows)) == pytest.approx(model.locate(fresh[0])[rows], abs=1e-2)


@pytest.mark.parametrize("causal", [False, True])
def test_the_radius_holds_for_nine_in_ten_unseen_samples(model, fresh, causal):
    found = model.estimate(fresh[0], causal=causal)
    assert 0.85 <= np.mean(np.linalg.norm(found.positions - fresh[1], axis=1) <= found.radius_m) <= 0.95


def test_channels_unlike_the_training_data_are_flagged(model, fresh):
    lone = fresh[0].rows(fresh[0].track < 0)
    noise = abs(lone.csi) * np.exp(2j * np.pi * np.random.default_rng(0).random(lone.csi.shape))
    assert model.estimate(lone).unfamiliar.mean() < 0.05
    assert model.estimate(replace(lone, csi=noise)).unfamiliar.mean() > 0.95


def test_a_saved_model_locates_the_same_without_torch(model, fresh, tmp_path):
    model.save(tmp_path / "model.safetensors")
    assert np.array_equal(cc.load_model(tmp_path / "model.safetensors").locate(fresh[0]), model.locate(fresh[0]))
    script = (
        "import sys, numpy, channelchart as cc; model = cc.load_model(sys.argv[1]);"
        "model.locate(numpy.ones((1, 3, 16, 1), complex), gain_db=0); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model.safetensors"], check=False).returncode == 0


def test_scale_map_coordinates_and_unix_times_change_nothing(data):
    def located(scale, start_s, shift_m):
        # All changes are exact in binary, since the least rounding can tip a threshold in the fit.
        given = data.measurements.rows(slice(300, 460))
        antennas_m = (given.antenna_positions_m * 2**16).round() / 2**16 + shift_m
        anchors_m = (given.anchors.positions_m[:, :2] * 2**16).round() / 2**16 + shift_m[:2]
        moved = replace(
            given,
            csi=given.csi * scale,
            timestamps_s=given.timestamps_s + start_s,
            antenna_positions_m=antennas_m,
            anchors=Anchors(given.anchors.index, anchors_m),
        )
        return cc.fit(moved, settings=QUICK).locate(moved) - shift_m[:2]

    assert abs(located(2.0**-40, 1.7e9, [5e6, 4e5, 0]) - located(1, 0, [0, 0, 0])).max() < 0.001


@pytest.mark.parametrize("hidden", ["antenna_positions_m", "anchors", "max_speed_mps"])
def test_it_does_without(model, data, fresh, hidden):
    lesser = cc.fit(replace(data.measurements, **{hidden: None}), settings=QUICK)
    assert lesser.in_metres
    assert errors(lesser, *fresh).mean() < 1.3 * errors(model, *fresh).mean()


def test_a_wrong_survey_is_reported_and_replaced(model, data, fresh):
    wrong = replace(data.measurements, antenna_positions_m=data.measurements.antenna_positions_m[:, ::-1])
    mended = cc.fit(wrong, settings=QUICK)
    assert any("do not match" in note for note in mended.notes)
    assert (
        errors(mended, replace(fresh[0], antenna_positions_m=None), fresh[1]).mean()
        < 1.3 * errors(model, *fresh).mean()
    )


def test_unknown_phase_errors_are_calibrated(small_dataset):
    given, truth = small_dataset.measurements, small_dataset.positions[:, :2]
    scrambled = replace(given, csi=given.csi * np.exp(2j * np.pi * np.random.default_rng(0).random((16, 1))))
    clean, mended = (errors(cc.fit(one, settings=QUICK), one, truth).mean() for one in (given, scrambled))
    assert mended < 1.2 * clean


@pytest.mark.slow
def test_a_few_anchors_pin_a_chart_that_was_learned_without_them(set_chart_of_auto):
    set_chart_of_auto(restarts=1)
    hall = cc.simulate("hall", seed=0, overrides={"users.count": 800, "radio.subcarriers": 16})
    given, index = replace(hall.measurements, antenna_positions_m=None), np.arange(50, 800, 150)
    pinned = cc.fit(given, anchors=Anchors(index, hall.positions[index]), settings=QUICK)
    assert pinned.in_metres and "layout and pose were learned: 4" in " ".join(pinned.notes)
    assert errors(pinned, replace(given, anchors=None), hall.positions[:, :2]).mean() < 1.0


def test_a_stretch_of_track_that_fits_poorly_is_flagged_and_gets_a_lone_sample_s_radius(model, fresh):
    strict = replace(model, locator=replace(model.locator, familiarity=Familiarity(-1e9, 1e9)))
    found, moving = strict.estimate(fresh[0]), fresh[0].track >= 0
    assert found.unfamiliar[moving].mean() > 0.6 and not found.unfamiliar[~moving].any()
    assert found.radius_m[found.unfamiliar].min() >= model.locator.radius.astray_m > 0


def test_anchors_in_one_corner_do_not_confine_the_users(model, data, fresh):
    corner = np.flatnonzero((data.positions[:, :2] < 60).all(1))
    local = cc.fit(data.measurements, anchors=Anchors(corner, data.positions[corner]), settings=QUICK)
    assert errors(local, *fresh).mean() < 2 * errors(model, *fresh).mean()


def test_missing_links_silent_samples_and_a_parked_user_get_finite_positions(model, data):
    csi, truth = data.measurements.csi.copy(), data.positions[:, :2].copy()
    csi[::9], csi[1::7, 0], csi[:, 1, 4] = 0, np.nan, 0
    csi[:50], truth[:50] = csi[2], truth[2]
    index = data.measurements.anchors.index
    damaged = replace(data.measurements, csi=csi, anchors=Anchors(index, truth[index]))
    found = cc.fit(damaged, settings=QUICK).estimate(replace(damaged, anchors=None))
    assert np.isfinite(found.positions).all() and np.isfinite(found.radius_m).all()
    assert found.unfamiliar[54::9].all()
    assert np.median(np.linalg.norm(found.positions - truth, axis=1)) < 2 * np.median(
        errors(model, data.measurements, truth)
    )


@pytest.mark.parametrize("index", [[0, 1, 2], [5, 420, 421]])
def test_three_anchors_are_enough_and_it_says_that_its_figures_are_rough(data, fresh, index):
    few = cc.fit(data.measurements, anchors=Anchors(np.array(index), data.positions[index]), settings=QUICK)
    assert any("rough" in note for note in few.notes)
    assert np.median(errors(few, *fresh)) < 5


def test_csi_alone_gives_chart_units_and_says_so(small_dataset):
    bare = cc.fit(small_dataset.measurements.csi)
    assert not bare.in_metres and "chart units" in " ".join(bare.notes)
    assert np.isfinite(bare.locate(small_dataset.measurements.csi)).all()


def test_evidence_can_be_limited_and_an_impossible_limit_is_refused(small_dataset):
    limited = cc.fit(small_dataset.measurements, settings={"evidence": ["similarity"]})
    assert [piece.name for piece in limited.locator.evidence] == ["area", "similarity"]
    one_antenna = Measurements(small_dataset.measurements.csi[:, :, :1], anchors=small_dataset.measurements.anchors)
    with pytest.raises(cc.InputError, match="no bearings"):
        cc.fit(one_antenna, settings={"evidence": ["bearings"]})


@given(st.integers(1, 12), st.integers(40, 300), st.integers(0, 100))
def test_folds_test_each_sample_once_and_never_train_on_its_neighbours_in_time(tracks, length, seed):
    rng, count = np.random.default_rng(seed), tracks * length + 30
    track = np.r_[np.arange(tracks).repeat(length), np.full(30, -1)]
    anchors = Anchors(rng.permutation(count)[:40], rng.random((40, 2)))
    samples = Measurements(np.ones((count, 1, 1, 1), complex), None, np.arange(count), track, anchors=anchors)
    is_anchor = np.isin(np.arange(count), anchors.index)
    splits, pairs = folds(samples, anchors, is_anchor, 5, rng), samples.pairs_in_time(2)[0]
    assert (sum(test.astype(int) for _, test in splits) == 1).all()
    for train, test in splits:
        assert not (train & test).any() and test[anchors.index].any()
        assert not (train[pairs] & test[pairs[:, ::-1]]).any()
    assert min(count, 100) <= some_runs(runs(samples), 100, is_anchor, rng).sum() < 100 + length


def test_a_repeated_report_stays_in_one_place_and_counts_once(model, fresh):
    track = fresh[0].rows(fresh[0].track == 1)
    rows = np.r_[:20, np.full(15, 19), 35:50]
    stale, once = model.estimate(replace(track, csi=track.csi[rows])), model.estimate(track.rows(np.unique(rows)))
    assert np.ptp(stale.positions[19:35], axis=0).max() < 0.1
    assert stale.radius_m[19] == pytest.approx(once.radius_m[19], rel=0.2)
    # The user has walked on meanwhile, and the radius allows for that.
    truth = fresh[1][fresh[0].track == 1]
    assert np.mean(np.linalg.norm(stale.positions - truth[:50], axis=1)[20:35] < stale.radius_m[20:35]) > 0.8


def test_packets_from_one_surveyed_place_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    data = cc.simulate("ceiling", overrides={"users.count": 2400}).rows(slice(None, None, 12))
    csi, truth = np.repeat(data.measurements.csi[:, :, ::4], 5, 0), np.repeat(data.positions[:, :2], 5, 0)
    csi, known = csi * (1 + 0.02 * rng.normal(size=csi.shape)), np.repeat(rng.permutation(200) < 120, 5)
    surveyed = cc.fit(csi[known], anchors=Anchors(np.arange(known.sum()), truth[known]), settings=QUICK)
    found = surveyed.estimate(csi[~known])
    assert np.mean(np.linalg.norm(found.positions - truth[~known], axis=1) <= found.radius_m) > 0.8


def test_one_miswired_array_is_named_and_the_others_carry_on():
    hall = cc.simulate("hall", overrides={"users.count": 400, "radio.subcarriers": 16})
    csi = hall.measurements.csi.copy()
    csi[:, 2] = csi[:, 2, np.random.default_rng(0).permutation(8)]
    miswired = cc.fit(replace(hall.measurements, csi=csi), settings=QUICK)
    assert any("do not match the CSI of array 2 " in note for note in miswired.notes)
    assert errors(miswired, replace(hall.measurements, csi=csi), hall.positions[:, :2]).mean() < 0.15


@pytest.mark.slow
def test_a_chart_is_evidence_that_locates_without_torch(set_chart_of_auto, tmp_path):
    set_chart_of_auto(restarts=1)
    hall = cc.simulate("hall", overrides={"users.count": 1000, "radio.subcarriers": 16})
    mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 8, 16)).view(complex))[0]  # No plane wave is left.
    given = replace(hall.measurements, csi=mixing @ hall.measurements.csi, antenna_positions_m=None)
    anchors = Anchors(np.arange(0, 1000, 130), hall.positions[::130])
    settings = QUICK | {"folds": 3}  # With two, the chart is weighed too roughly to gain.
    charted = cc.fit(given, anchors=anchors, settings=settings)
    without = cc.fit(given, anchors=anchors, settings=settings | {"evidence": ["power", "similarity"]})
    assert "chart (weight" in charted.notes[0]
    with_chart, without_chart = (errors(one, given, hall.positions[:, :2]).mean() for one in (charted, without))
    assert with_chart < 0.9 * without_chart
    charted.save(tmp_path / "model.safetensors")
    script = (
        "import sys, numpy, channelchart as cc; model = cc.load_model(sys.argv[1]);"
        "model.locate(numpy.ones((1, 4, 8, 16), complex), gain_db=0); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model.safetensors"], check=False).returncode == 0


@pytest.mark.parametrize(("spread_m", "rounds"), [(0.3, (3, 1)), (0.0003, (ROUNDS, ROUNDS))])
def test_the_refinement_is_quick_only_where_that_reaches_the_evidence_s_precision(spread_m, rounds):
    places = np.random.default_rng(0).uniform(0, 30, (40, 2))

    def likelihood(rows, points, blur_m):
        return -((points - places[rows, None]) ** 2).sum(2) / (2 * (spread_m**2 + blur_m**2))

    locator = AutoLocator((None,), (1.0,), None, Grid.around(places), smooth_start=False)
    tracks = Tracks.of(Measurements(np.ones((40, 1, 1, 1), complex)))
    quick = with_fewer_rounds(locator, Trial(tracks, [likelihood]))
    assert (quick.rounds, quick.causal_rounds) == rounds
