"""Wrong or rough anchors and a changed site must not give a wrong position with a small radius."""

from dataclasses import replace

import numpy as np
import pytest

import channelchart as cc
from channelchart.methods.auto.wrong_anchors import implausible
from channelchart.positioning.solver import Tracks

QUICK = {"cells": 900, "folds": 3, "evidence": ["bearings", "power", "similarity"]}
SMALL = {"users.count": 800, "radio.subcarriers": 4, "arrays.rows": 1}


@pytest.fixture(scope="module")
def cells():
    return cc.simulate("four-cells", overrides=SMALL)


@pytest.fixture(scope="module")
def bare(cells):
    return replace(cells.measurements, anchors=None)


@pytest.fixture(scope="module")
def model(bare):
    return cc.fit(bare, settings=QUICK)


@pytest.fixture(scope="module")
def cell():
    data = cc.simulate("vanilla-los", overrides={"users.count": 1024})
    return cc.fit(data, settings=QUICK), replace(data.measurements, anchors=None), data.positions


def errors(found, truth):
    return np.linalg.norm(found.positions[:, :2] - truth[:, :2], axis=1)


def confidently_wrong(found, truth):
    return np.mean((errors(found, truth) > found.radius_m) & ~found.unfamiliar)


@pytest.mark.parametrize(
    ("mistype", "has_survey"),
    [(lambda p: p * [1000, 1, 1], False), (lambda p: p + np.array([70, 0, 0]), True), (lambda p: p[[1, 0, 2]], False)],
)
def test_a_mistyped_anchor_is_named_discounted_and_does_not_return(cells, mistype, has_survey):
    anchors = cells.measurements.anchors
    positions = anchors.positions_m.copy()
    positions[7] = mistype(positions[7])
    given = replace(cells.measurements, anchors=cc.Anchors(anchors.index, positions))
    given = given if has_survey else replace(given, antenna_positions_m=None)
    fitted = cc.fit(given, settings=QUICK)
    assert f"outliers, by sample (from 0): {anchors.index[7]}." in " ".join(fitted.notes)
    missed = errors(fitted.estimate(given), cells.positions)
    assert missed.mean() < 3 and missed.max() < 20


def test_a_wrong_anchor_of_the_located_file_is_flagged_and_not_obeyed(model, cells, bare):
    index = np.array([100, 500])
    anchors = cc.Anchors(index, cells.positions[index] + [[0, 0, 0], [300, 0, 0]])
    found = model.estimate(replace(bare, anchors=anchors), all_anchors=True)
    assert found.radius_m[100] == 0 < found.radius_m[500] and found.unfamiliar[500]
    assert errors(found, cells.positions)[490:510].max() < 10


def test_only_a_detour_that_no_user_could_make_is_implausible():
    path = np.c_[np.arange(50.0), np.zeros(50)]
    path[10:] += [30, 0]  # Labels that resume after a gap.
    path[30] += [0, 40]
    walk = cc.Measurements(
        np.ones((50, 1, 1, 1), complex), None, np.arange(50.0), anchors=cc.Anchors(np.arange(50), path)
    )
    assert np.flatnonzero(implausible(Tracks.of(walk), 1.5)).tolist() == [30]


@pytest.mark.parametrize("has_survey", [True, False])
def test_gps_fixes_do_not_make_their_file_worse(model, cells, bare, has_survey):
    index = np.arange(0, 800, 4)
    fixes = cc.Anchors(index, cells.positions[index, :2] + np.random.default_rng(0).normal(0, 8, (200, 2)), 8)
    given = replace(bare, anchors=fixes, antenna_positions_m=bare.antenna_positions_m if has_survey else None)
    fitted = cc.fit(given, settings=QUICK)
    found, without = fitted.estimate(given), errors(model.estimate(bare), cells.positions).mean()
    missed = errors(found, cells.positions)
    assert missed.mean() < (1.15 if has_survey else 1.6) * without and "discounted" not in " ".join(fitted.notes)
    assert (found.radius_m > 0).all() and found.radius_m.mean() < 4 * missed.mean()
    assert np.mean(missed <= found.radius_m) > 0.8


def test_a_rough_anchor_is_weighed_against_its_sample(cell):
    model, given, truth = cell
    index = np.flatnonzero(given.track < 0)
    fixes = cc.Anchors(index, truth[index, :2] + np.random.default_rng(0).normal(0, 10, (len(index), 2)), 10)
    found = model.estimate(replace(given, anchors=fixes), all_anchors=True)
    missed = errors(found, truth)[index]
    assert missed.mean() < 0.8 * min(12.5, errors(model.estimate(given), truth)[index].mean())
    assert 0.8 < np.mean(missed <= found.radius_m[index]) < 0.98


def test_an_unchanged_site_raises_no_alarm(model, cell, caplog):
    new = cc.simulate("four-cells", 1, overrides=SMALL)
    assert model.estimate(replace(new.measurements, anchors=None)).unfamiliar.mean() < 0.05
    single, given, truth = cell
    assert single.estimate(given.rows(truth[:, 1] > 0)).unfamiliar.mean() < 0.05
    assert not caplog.text


@pytest.mark.parametrize(("array", "degrees"), [(0, 2), (2, -4)])
def test_a_turned_array_is_named_and_flagged(model, cells, bare, array, degrees, caplog):
    csi = bare.csi.copy()
    csi[:, array] *= np.exp(1j * np.pi * np.radians(degrees) * np.arange(8))[:, None]
    found = model.estimate(replace(bare, csi=csi))
    assert f"Array {array} (from 0) seems to have turned" in caplog.text
    assert confidently_wrong(found, cells.positions) < 0.1


@pytest.mark.parametrize("gain_db", [-3, 2, 8])
def test_a_changed_gain_is_flagged_with_the_remedy(cell, gain_db, caplog):
    model, given, truth = cell
    louder = replace(given, csi=given.csi * 10 ** (gain_db / 20))
    assert confidently_wrong(model.estimate(louder), truth) < 0.1
    remedy = float(caplog.text.split("--gain-db ")[1].split()[0])
    mended = model.estimate(louder, gain_db=remedy)
    assert remedy == pytest.approx(-gain_db, abs=0.15) and mended.unfamiliar.mean() < 0.05


def test_a_gain_that_moves_no_position_raises_no_warning(model, bare, caplog):
    model.estimate(replace(bare, csi=bare.csi * 1.3))
    assert not caplog.text


@pytest.mark.parametrize("saw_them", [True, False])
@pytest.mark.parametrize("scenario", ["vanilla-los", "berlin-nlos"])
def test_users_beyond_the_anchors_are_flagged(scenario, saw_them):
    data = cc.simulate(scenario)
    ranges = np.linalg.norm(data.positions[:, :2], axis=1)
    is_near = ranges < np.median(ranges)
    index = np.flatnonzero(is_near)[::6]
    given = replace(data.measurements, anchors=cc.Anchors(index, data.positions[index]))
    fitted = cc.fit(given if saw_them else given.rows(is_near), settings=QUICK)
    static = np.setdiff1d(np.flatnonzero(given.track < 0), index)
    assert confidently_wrong(fitted.estimate(given.rows(static)), data.positions[static]) < 0.2
