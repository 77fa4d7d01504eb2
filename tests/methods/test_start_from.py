"""`fit(start_from=)` follows drifting hardware, changes nothing without cause, and refuses what it cannot explain."""

import re
from dataclasses import replace

import numpy as np
import pytest

import channelchart as cc
from channelchart.measurements import Anchors, Measurements

QUICK = {"cells": 400, "evidence": ["bearings", "delays", "power"]}
CENTRES_M = np.array([[-5.0, -5, 4], [45, -5, 4], [45, 45, 4], [-5, 45, 4]])
FREQUENCIES_HZ = 2e9 + 5e6 * np.arange(16)


def record(seed, count=200, arrays=4, turn_deg=0.0, move_m=0.0):
    """Static users seen by line arrays on one clock, of which the second may have turned or moved; and their places."""
    rng = np.random.default_rng(seed)
    users = np.c_[rng.uniform(0, 40, (count, 2)), np.zeros(count)]
    angles = np.radians(np.array([135, 225 + turn_deg, 315, 45]))
    centres_m = CENTRES_M + np.outer([0, 1, 0, 0], [move_m, move_m, 0])
    along = np.c_[np.cos(angles), np.sin(angles), np.zeros(4)]
    antennas = (centres_m[:, None] + 0.073 * (np.arange(8) - 3.5)[:, None] * along[:, None])[:arrays]
    ranges = np.linalg.norm(users[:, None, None] - antennas, axis=3)[..., None]
    csi = np.exp(-2j * np.pi * ranges * FREQUENCIES_HZ / 299_792_458) / ranges
    csi += 0.01 * rng.normal(size=(*csi.shape, 2)).view(complex)[..., 0]
    known = {"antenna_positions_m": antennas, "shared_clock": True, "user_height_m": 0.0}
    return Measurements(csi, FREQUENCIES_HZ, **known), users[:, :2]


def times(measurements, factors):
    return replace(measurements, csi=measurements.csi * factors)


def random_phases(arrays=4):
    return np.exp(2j * np.pi * np.random.default_rng(5).random((arrays, 8, 1)))


def error_m(model, measurements, truth):
    return np.linalg.norm(model.locate(measurements) - truth, axis=1).mean()


def number(model, pattern):
    return float(re.search(pattern, " ".join(model.notes))[1])


@pytest.fixture(scope="module")
def model():
    return cc.fit(record(0, 300)[0], settings=QUICK)


@pytest.fixture(scope="module")
def old_error_m(model):
    return error_m(model, *record(1))


def test_an_unchanged_site_changes_nothing(model):
    result = cc.fit(record(1)[0], start_from=model)
    assert result.notes == ("The hardware shows no change that moves a position, so the model is as it was.",)
    assert result.locator is model.locator
    assert result.site.corrections is None


def test_a_turned_array_is_named_and_followed(model, old_error_m):
    new, truth = record(1, turn_deg=3)
    result = cc.fit(replace(new, antenna_positions_m=None), start_from=model)
    assert len(result.notes) == 1
    assert number(result, r"Array 1 has turned by (\S+) degrees anticlockwise") == pytest.approx(3, abs=0.2)
    assert error_m(result, replace(new, antenna_positions_m=None), truth) < 1.15 * old_error_m


def test_new_phases_and_gains_are_undone_and_saved(model, old_error_m, cli, tmp_path):
    new, truth = record(1)
    new = times(new, 30 * random_phases() * np.array([1, 1, 0.5, 1])[:, None, None])
    model.save(tmp_path / "old.safetensors")
    cc.Dataset(new).save(tmp_path / "new.h5")
    path = tmp_path / "new.safetensors"
    outcome = cli("fit", tmp_path / "new.h5", "--start-from", tmp_path / "old.safetensors", "-o", path)
    assert outcome.code == 0
    assert outcome.out.count("has new antenna phases") == 4
    result = cc.load_model(path)
    assert number(result, r"overall gain has changed by (\S+) dB") == pytest.approx(29.5, abs=0.5)
    assert number(result, r"gain of array 2 has changed by (\S+) dB") == pytest.approx(23.5, abs=0.5)
    found = result.estimate(new)
    errors_m = np.linalg.norm(found.positions - truth, axis=1)
    assert errors_m.mean() < 1.3 * old_error_m
    assert np.mean(errors_m < found.radius_m) > 0.8
    assert found.unfamiliar.mean() < 0.1
    assert result.tracker().update(new.csi[0], 0.0).positions.ravel() == pytest.approx(truth[0], abs=0.5)
    assert cc.fit(new, start_from=result).notes[0].startswith("The hardware shows no change")


def test_a_longer_cable_is_named(model):
    delays_s = np.array([0, 0, 0, 8e-9])[:, None, None]
    result = cc.fit(times(record(1)[0], np.exp(-2j * np.pi * delays_s * FREQUENCIES_HZ)), start_from=model)
    assert number(result, r"delay of array 3 has changed by (\S+) ns") == pytest.approx(8, abs=0.5)


def test_a_moved_array_is_refused_and_not_taken_for_a_turn(model):
    moved = replace(record(1, move_m=1.0)[0], antenna_positions_m=None)
    with pytest.raises(cc.InputError, match=r"[Aa]rray 1 \(from 0\).*fit a new model"):
        cc.fit(moved, start_from=model)


def test_rewired_antennas_are_refused(model):
    new = record(1)[0]
    csi = new.csi.copy()
    csi[:, 2] = csi[:, 2, [3, 0, 6, 1, 7, 4, 2, 5]]
    with pytest.raises(cc.InputError, match=r"array 2 \(from 0\) no longer"):
        cc.fit(replace(new, csi=csi), start_from=model)


def test_a_lone_array_with_new_phases_needs_anchors():
    (old, places), (new, truth) = record(0, 300, arrays=1), record(1, arrays=1)
    lone = cc.fit(old, anchors=Anchors(np.arange(300), places), settings=QUICK)
    rephased = times(new, random_phases(1))
    with pytest.raises(cc.InputError, match="Add ten or so anchors"):
        cc.fit(rephased, start_from=lone)
    result = cc.fit(rephased, anchors=Anchors(np.arange(10), truth[:10]), start_from=lone)
    assert error_m(result, rephased, truth) < 1.3 * error_m(lone, new, truth)


def test_what_cannot_be_updated_is_refused_with_the_cause(model):
    new = record(1)[0]
    for start, given, options, cause in [
        (model, new.rows(slice(50)), {}, "at least 100 samples"),
        (model, record(1, arrays=3)[0], {}, "but the model was fitted on"),
        (model, new, {"method": "pca", "max_speed": 2.0}, "keeps the model's own method, max_speed"),
        (cc.fit(new, "pca"), new, {}, "Only a model of auto"),
        (replace(model, locator=replace(model.locator, baseline=None)), new, {}, "older version"),
    ]:
        with pytest.raises(cc.InputError, match=cause):
            cc.fit(given, start_from=start, **options)
