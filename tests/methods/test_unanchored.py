from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import channelchart as cc
from channelchart.graph import DistanceGraph, landmark_paths
from channelchart.methods.unanchored.checks import chart_warnings
from channelchart.methods.unanchored.options import GeodesicSettings
from channelchart.methods.unanchored.samples import prepare
from channelchart.methods.unanchored.silence import unheard_db
from channelchart.metrics import align, position_errors

QUICK = {"restarts": 1, "steps": 200}
TINY = {"restarts": 1, "steps": 30}
QUICK_AUTO = {"cells": 600, "folds": 2}


@cache
def hall(samples=1500):
    area = {"area.x_m": [3, 13], "area.y_m": [3, 13]}
    return cc.simulate("hall", overrides={"users.count": samples, "radio.subcarriers": 16, **area})


def changed(data, **fields):
    return replace(data, measurements=replace(data.measurements, **fields))


def error_m(model, data, alignment="affine"):
    truth = data.positions[:, :2]
    return position_errors(truth, align(model.locate(data), truth, alignment)).mean()


@pytest.mark.parametrize(("method", "limit_m"), [("geodesic", 0.6), ("siamese", 1.0), ("triplet", 1.2)])
def test_a_chart_from_csi_and_time_holds_for_later_samples(method, limit_m):
    model = cc.fit(hall().rows(slice(1300)), method, settings=QUICK)
    assert error_m(model, hall()) < limit_m
    assert not model.in_metres
    assert model.notes == ()


def test_geodesic_keeps_the_aisles_of_a_warehouse_apart():
    data = cc.simulate("warehouse", overrides={"users.count": 2400, "radio.subcarriers": 16})
    assert error_m(cc.fit(data, "geodesic", settings=QUICK), data) < 2.5


def test_without_timestamps_geodesic_uses_the_adp_and_says_so():
    data = changed(hall(), timestamps_s=None, track=None)
    model = cc.fit(data, "geodesic", settings=QUICK)
    assert "time is of no use" in model.notes[0]
    assert error_m(model, data) < 1.5


def test_timestamps_in_a_wrong_order_are_not_trusted():
    data = changed(hall(), timestamps_s=np.random.default_rng(0).permutation(hall().measurements.timestamps_s))
    with pytest.raises(cc.InputError, match="hardly more alike"):
        cc.fit(data, "triplet", settings=TINY)


@pytest.mark.parametrize("horizon_s", [0.1, 1e5])
def test_a_horizon_that_links_no_samples_is_refused(horizon_s):
    with pytest.raises(cc.InputError, match=r"sample interval, 0\.4 s"):
        cc.fit(hall(300), "triplet", settings={"horizon_s": horizon_s})


def test_the_horizon_is_a_time_and_not_a_number_of_samples():
    dense, sparse = (prepare(hall().measurements.rows(slice(0, None, step)), GeodesicSettings()) for step in (1, 2))
    assert dense.horizon * dense.timeline.step_s == pytest.approx(sparse.horizon * sparse.timeline.step_s, rel=0.3)


def levels_db(silence, samples=1200):
    """Positions in a 40 m square along straight walks, and the levels there of 24 access points, some missing."""
    rng = np.random.default_rng(0)
    velocities = np.repeat(rng.normal(size=(samples // 30, 2)), 30, axis=0)
    way = np.cumsum(velocities / np.linalg.norm(velocities, axis=1, keepdims=True), axis=0)
    positions = abs(way % 80 - 40)
    squares = ((positions[:, None] - rng.uniform(0, 40, (24, 2))) ** 2).sum(2)
    levels = -15 * np.log10(squares + 9) + 3 * rng.normal(size=squares.shape)
    is_missing = {
        "weak": levels < np.quantile(levels, 0.7),
        "lost": rng.random(levels.shape) < 0.3,
        "off": np.repeat(rng.random((6, 24)) < 0.3, samples // 6, axis=0),
    }[silence]
    return positions, np.where(is_missing, np.nan, levels)


def of_levels(levels, tracked=1.0):
    rows = np.arange(len(levels))
    track = np.where(rows < tracked * len(rows), 0, -1)
    return cc.Measurements(10 ** (levels[:, :, None, None] / 20) + 0j, None, rows * 1.0, track)


@pytest.mark.parametrize(("silence", "is_weak"), [("weak", True), ("lost", False), ("off", False)])
def test_what_silence_means_is_learned_from_the_levels(silence, is_weak):
    levels = levels_db(silence)[1]
    unheard = unheard_db(np.c_[levels, np.full(len(levels), np.nan)])
    assert (unheard is not None) == is_weak
    if is_weak:
        assert (unheard[:-1] < np.nanmin(levels, axis=0)).all() and np.isnan(unheard[-1])


@pytest.mark.parametrize(
    ("method", "silence", "tracked", "limit_m"),
    [
        ("geodesic", "weak", 1.0, 3.7),
        ("geodesic", "weak", 0.0, 4.6),
        ("geodesic", "lost", 0.3, 4.9),
        ("geodesic", "off", 1.0, 4.6),
        ("siamese", "weak", 1.0, 3.3),
        ("triplet", "weak", 1.0, 4.0),
    ],
)
def test_levels_alone_give_a_chart(method, silence, tracked, limit_m, tmp_path):
    positions, levels = levels_db(silence)
    given = of_levels(levels, tracked)
    model = cc.fit(given, method, settings=QUICK)
    assert (model.settings["horizon_s"] is not None) == (tracked > 0)
    chart = model.locate(given)
    assert position_errors(positions, align(chart, positions, "affine")).mean() < limit_m
    model.save(tmp_path / "m.safetensors")
    np.testing.assert_array_equal(cc.load_model(tmp_path / "m.safetensors").locate(given), chart)


def test_levels_change_the_defaults_but_not_what_the_user_set():
    settings = {"restarts": 2, "steps": 30, "acceleration_weight": 0.2}
    used = cc.fit(of_levels(levels_db("weak", 300)[1]), "geodesic", settings=settings).settings
    assert used["acceleration_weight"] == 0.2 and used["coverage_weight"] > 0


def test_a_short_track_among_static_samples_is_used_and_does_not_bend_the_chart():
    data = changed(hall(), track=np.where(np.arange(1500) < 320, 0, -1))
    model = cc.fit(data, "geodesic", settings=QUICK)
    assert model.settings["horizon_s"]
    assert error_m(model, data) < 0.75


def test_two_places_with_no_link_are_reported_as_pieces():
    data = hall(300)
    csi = data.measurements.csi.copy()
    csi[200:] *= np.exp(2j * np.pi * np.random.default_rng(0).random((4, 8, 1))).astype(np.complex64)
    model = cc.fit(changed(data, csi=csi, timestamps_s=None, track=None), "siamese", settings=TINY)
    assert any("2 pieces, of 200 and 100 samples" in note for note in model.notes)


def test_a_folded_or_collapsed_chart_is_known_without_the_truth():
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (800, 2))
    paths = landmark_paths(DistanceGraph.from_neighbours(points, 10), 30, rng)
    assert chart_warnings(points @ [[1, 0.3], [0, 0.7]] + 0.1 * np.sin(3 * points), paths) == ()
    assert "folded" in chart_warnings(np.c_[abs(points[:, 0]), points[:, 1]], paths)[0]
    assert "collapsed" in chart_warnings(points * [1, 0.02], paths)[0]
    assert "collapsed" in chart_warnings(0 * points, paths)[0]


def test_auto_finds_metres_from_antenna_positions_despite_their_calibration():
    model = cc.fit(hall(600), settings=QUICK_AUTO)
    assert model.in_metres
    assert "delays (weight" in model.notes[0]
    assert error_m(model, hall(600), "none") < 0.12


def test_auto_drops_the_delays_if_the_clock_is_not_shared_after_all():
    given = hall(600).measurements
    offsets_s = np.random.default_rng(0).uniform(0, 300e-9, (600, 4, 1, 1))
    data = changed(hall(600), csi=given.csi * np.exp(-2j * np.pi * offsets_s * given.frequencies_hz))
    model = cc.fit(data, settings=QUICK_AUTO)
    assert "delays" not in model.notes[0]
    assert error_m(model, data, "none") < 0.3


@pytest.mark.parametrize("surveyed", [False, True])
@pytest.mark.slow
def test_auto_surveys_arrays_whose_antennas_have_any_order_and_phase(surveyed, set_chart_of_auto, tmp_path):
    set_chart_of_auto(restarts=1)
    rng, given = np.random.default_rng(0), hall(900).measurements
    csi = given.csi[:, :, rng.permutation(8)] * np.exp(2j * np.pi * rng.random((4, 8, 1)))
    data = changed(hall(900), csi=csi, antenna_positions_m=given.antenna_positions_m if surveyed else None)
    cc.fit(data, settings=QUICK_AUTO).save(tmp_path / "m.safetensors")
    model = cc.load_model(tmp_path / "m.safetensors")
    assert model.in_metres == surveyed
    assert error_m(model, data, "none" if surveyed else "similarity") < 0.2
    chart = model.locate(data)
    assert np.linalg.norm(chart.std(0)) == pytest.approx(np.linalg.norm(data.positions[:, :2].std(0)), rel=0.05)
    if not surveyed:
        np.testing.assert_array_equal(model.locate(data.with_anchors(data.reveal_anchors(0.1))), chart)


@pytest.mark.slow
def test_auto_keeps_the_geodesic_chart_where_the_antennas_form_no_array(set_chart_of_auto):
    set_chart_of_auto(restarts=1)
    rng, data = np.random.default_rng(0), hall(600)
    mixing = np.linalg.qr(rng.normal(size=(4, 8, 16)).view(complex))[0]
    data = changed(data, csi=mixing @ data.measurements.csi, antenna_positions_m=None, shared_clock=False)
    model = cc.fit(data, settings=QUICK_AUTO)
    assert "bearings" not in model.notes[0] and "`geodesic` chart" in " ".join(model.notes)
    assert error_m(model, data) < 1.0
