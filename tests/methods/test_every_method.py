"""What must hold for every method: no use of the truth, and the right result on inputs that break other tools."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import channelchart as cc
from channelchart.methods.registry import METHOD_NAMES, get_method

QUICK = {"steps": 40, "layers": [16], "restarts": 1, "batch_size": 64, "cells": 400, "folds": 2}
# `auto` has other evidence to work with in each kind of dataset, so it is tried on each.
CASES = [(name, "anchored") for name in METHOD_NAMES] + [("auto", site) for site in ("surveyed", "blind", "one-cell")]
pytestmark = pytest.mark.parametrize(("method", "site"), CASES)


@pytest.fixture(autouse=True)
def quick_chart_in_auto(set_chart_of_auto):
    set_chart_of_auto(**QUICK)


@cache
def dataset(site):
    if site == "one-cell":
        return cc.simulate("berlin-los", overrides={"users.count": 320, "arrays.antennas": 16})
    data = cc.simulate("hall", overrides={"users.count": 240, "radio.subcarriers": 8, "tracks.interval_s": 0.8})
    given = data.measurements
    three = replace(given, csi=given.csi[:, :3], antenna_positions_m=given.antenna_positions_m[:3])
    data = cc.Dataset(three, data.positions)
    if site == "blind":
        return changed(data, antenna_positions_m=None)
    return data if site == "surveyed" else data.with_anchors(data.reveal_anchors(0.15))


def changed(data, **fields):
    return replace(data, measurements=replace(data.measurements, **fields))


def fitted(method, data):
    known = get_method(method).settings.model_fields
    return cc.fit(data, method, settings={name: value for name, value in QUICK.items() if name in known})


@cache
def reference(method, site):
    model = fitted(method, dataset(site))
    return model, model.locate(dataset(site))


def assert_same_chart(chart, expected, share=0.02):
    assert np.linalg.norm(chart - expected, axis=1).mean() < share * expected.std(axis=0).max()


def test_scrambling_the_unrevealed_truth_changes_nothing(method, site):
    data = dataset(site)
    scrambled = replace(data, positions=np.random.default_rng(0).permutation(data.positions))
    np.testing.assert_array_equal(fitted(method, scrambled).locate(scrambled), reference(method, site)[1])


def test_a_saved_model_gives_the_same_estimate(method, site, tmp_path):
    model = reference(method, site)[0]
    model.save(tmp_path / "m.safetensors")
    np.testing.assert_equal(
        cc.load_model(tmp_path / "m.safetensors").estimate(dataset(site)), model.estimate(dataset(site))
    )


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_scale_of_the_csi_does_not_matter(method, site, factor):
    data = changed(dataset(site), csi=dataset(site).measurements.csi * factor)
    assert_same_chart(fitted(method, data).locate(data), reference(method, site)[1])


def test_unix_times_and_map_coordinates_give_the_same_chart(method, site):
    given, shift = dataset(site).measurements, np.array([5e5, 5e6, 0])
    data = changed(
        dataset(site),
        timestamps_s=given.timestamps_s + 1.7e9,
        antenna_positions_m=None if site == "blind" else given.antenna_positions_m + shift,
        anchors=cc.Anchors(
            given.anchors.index, given.anchors.positions_m + shift[: given.anchors.positions_m.shape[1]]
        ),
    )
    model = fitted(method, data)
    assert_same_chart(model.locate(data) - shift[:2] * model.in_metres, reference(method, site)[1])


def test_the_order_of_the_located_rows_does_not_matter(method, site):
    model, chart = reference(method, site)
    order = np.random.default_rng(0).permutation(len(chart))
    assert_same_chart(model.locate(dataset(site).rows(order)), chart[order], share=1e-3)


def test_zeros_and_gaps_leave_every_row_finite_and_are_flagged(method, site):
    csi = dataset(site).measurements.csi.copy()
    csi[3], csi[7], csi[:, 0, 1], csi[20:30, 0], csi[40, 0, 2, 0] = 0, np.nan, 0, np.nan, np.nan
    csi[..., 1:2] = 0
    data = changed(dataset(site), csi=csi)
    estimate = fitted(method, data).estimate(data)
    assert estimate.positions.shape == (len(data), 2)
    assert np.isfinite(estimate.positions).all()
    assert estimate.unfamiliar[[3, 7]].all() and estimate.unfamiliar.mean() < 0.25


def test_a_parked_user_stays_finite_and_in_one_place(method, site):
    given, rows = dataset(site), np.r_[:100, np.full(60, 100), 100 : len(dataset(site)) - 60]
    data = changed(given.rows(rows), timestamps_s=given.measurements.timestamps_s, track=given.measurements.track)
    chart = fitted(method, data).locate(data)
    assert np.isfinite(chart).all()
    assert chart[110:150].std(axis=0).max() < 0.05 * chart.std(axis=0).max()


@pytest.mark.parametrize("samples", [1, 5, 19])
def test_a_handful_of_samples_gives_a_chart_or_a_message(method, site, samples):
    data = dataset(site).rows(slice(samples))
    assert np.isfinite(reference(method, site)[0].locate(data, gain_db=0)).all()
    data = data.with_anchors(data.reveal_anchors(0 if site in ("surveyed", "blind") else 0.6))
    try:
        model = fitted(method, data)
    except cc.InputError as error:
        assert "sample" in str(error)
    else:
        assert np.isfinite(list(cc.evaluate(model, data).scores.values())).all()
