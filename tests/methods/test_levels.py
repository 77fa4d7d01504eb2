"""`auto` on levels alone: surveyed single antennas, links that are not heard, and floors."""

from dataclasses import replace

import numpy as np
import pytest

import channelchart as cc

QUICK = {"cells": 900, "folds": 2}


def building(seed, receivers=10, floors=1, sensitivity_db=-200, users=8, steps=60):
    """Walks at 1 m/s in 30 x 20 m, under log-distance path loss with shadowing, fading and 15 dB for each floor."""
    site, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    places = np.c_[site.random((receivers, 2)) * [30, 20], 4 * (np.arange(receivers) % floors) + 2.5]
    headings = np.cumsum(0.2 * rng.normal(size=(users, steps)), 1) + 7 * rng.random((users, 1))
    walks = rng.random((users, 1, 2)) * [30, 20] + np.cumsum(np.dstack([np.cos(headings), np.sin(headings)]), 1)
    folded = abs((walks.reshape(-1, 2) + np.array([30, 20])) % [60, 40] - [30, 20])
    track = np.arange(users).repeat(steps)
    truth = np.c_[folded, 4 * (track % floors) + 1.0]
    levels_db = site.normal(-40, 3, receivers) - 28 * np.log10(np.linalg.norm(truth[:, None] - places, axis=2))
    levels_db += 2 * np.sin(folded @ site.normal(0, 0.3, (2, receivers)) + 7 * site.random(receivers))
    levels_db += rng.normal(0, 2, levels_db.shape) - 15 * abs(truth[:, 2:] + 1.5 - places[:, 2]) / 4
    csi = np.where(levels_db > sensitivity_db, 10 ** (levels_db / 20), np.nan)[..., None, None] + 0j
    times = np.tile(np.arange(steps, dtype=float), users)
    return cc.Measurements(csi, None, times, track, places[:, None], max_speed_mps=2), truth


def located(model, given, truth):
    found = model.estimate(replace(given, antenna_positions_m=None))
    errors = np.linalg.norm(found.positions[:, :2] - truth[:, :2], axis=1)
    return errors.mean(), np.mean(errors <= found.radius_m), found


@pytest.mark.parametrize("sensitivity_db", [-200, -72])
def test_surveyed_receivers_give_metres_with_no_anchors(sensitivity_db):
    model = cc.fit(building(0, sensitivity_db=sensitivity_db)[0], settings=QUICK)
    error, held, found = located(model, *building(1, sensitivity_db=sensitivity_db))
    assert model.in_metres and error < 2 and held > 0.8 and found.radius_m.mean() < 5 * error
    assert found.positions.shape[1] == 2 and "do not match" not in " ".join(model.notes)
    # Missing links are taken as weak only where they are.
    assert sensitivity_db == -200 or model.locator.evidence[0].deaf > 0.5


def test_swapped_receivers_are_named_and_left_out():
    given, _ = building(0, receivers=14)
    first, last = np.argsort(given.antenna_positions_m[:, 0, 0])[[1, -2]]
    order = np.arange(14)
    order[[first, last]] = last, first
    model = cc.fit(replace(given, antenna_positions_m=given.antenna_positions_m[order]), settings=QUICK)
    assert f"levels of receiver {min(first, last)}, {max(first, last)} " in " ".join(model.notes)
    assert located(model, *building(1, receivers=14))[0] < 2


def test_a_survey_in_centimetres_is_refused_by_the_users_pace():
    given, _ = building(0)
    with pytest.raises(cc.InputError, match="centimetres"):
        cc.fit(replace(given, antenna_positions_m=100 * given.antenna_positions_m), settings=QUICK)


def test_levels_that_ignore_the_survey_give_no_metres():
    given, _ = building(0, receivers=16, users=4)
    noise = np.random.default_rng(0).permuted(given.csi, axis=0)
    model = cc.fit(cc.Measurements(noise, antenna_positions_m=given.antenna_positions_m), settings=QUICK)
    assert not model.in_metres and "do not match the levels" in " ".join(model.notes)


@pytest.fixture(scope="module")
def three_floors():
    site = {"receivers": 90, "floors": 3, "sensitivity_db": -75}
    given, truth = building(0, users=24, **site)
    anchors = cc.Anchors(np.arange(len(truth)), truth)
    model = cc.fit(replace(given, antenna_positions_m=None), anchors=anchors, settings=QUICK)
    return model, *building(1, users=6, **site)


def test_anchors_on_floors_give_the_floor(three_floors, tmp_path):
    model, given, truth = three_floors
    model.save(tmp_path / "m.safetensors")
    error, held, found = located(cc.load_model(tmp_path / "m.safetensors"), given, truth)
    assert error < 1.2 and held > 0.8
    assert set(found.positions[:, 2]) == {1, 5, 9} and np.mean(found.positions[:, 2] == truth[:, 2]) > 0.98


def test_which_links_are_heard_tells_the_place_even_without_their_levels():
    site = {"receivers": 60, "sensitivity_db": -66}
    (given, truth), (new, new_truth) = building(0, users=20, **site), building(1, **site)
    jitter = np.random.default_rng(0).normal(1, 0.1, given.csi.shape)
    model = cc.fit(np.sign(given.csi.real) * jitter + 0j, anchors=cc.Anchors(np.arange(1200), truth), settings=QUICK)
    assert located(model, cc.Measurements(np.sign(new.csi.real) + 0j), new_truth)[0] < 2


def test_a_scan_that_broke_off_gets_a_wider_radius_and_not_a_wrong_place(three_floors):
    model, given, truth = three_floors
    csi = given.csi.copy()
    csi[np.cumsum(np.isfinite(csi), 1) > 2] = np.nan
    _, held, cut = located(model, cc.Measurements(csi), truth)
    assert held > 0.8 and np.median(cut.radius_m) > 2 * np.median(model.estimate(given.csi).radius_m)


def test_receivers_that_training_never_heard_change_nothing():
    (given, truth), (new, new_truth) = building(0), building(1)
    csi = given.csi.copy()
    csi[:, :2] = np.nan
    model = cc.fit(replace(given, csi=csi), anchors=cc.Anchors(np.arange(480), truth), settings=QUICK)
    error, _, found = located(model, new, new_truth)
    assert error < 2 and found.unfamiliar.mean() < 0.1


def test_anchors_in_the_air_give_heights():
    small = {"users.count": 300, "radio.subcarriers": 8, "tracks": []}
    heights = np.linspace(0.5, 4, 8)
    layers = [
        cc.simulate("hall", n, overrides={**small, "users.height_m": z}).rows(slice(100)) for n, z in enumerate(heights)
    ]
    truth = np.concatenate([layer.positions for layer in layers])
    csi = np.concatenate([layer.measurements.csi for layer in layers])
    given = cc.Measurements(
        csi, layers[0].measurements.frequencies_hz, None, None, layers[0].measurements.antenna_positions_m
    )
    known = np.arange(0, 800, 4)
    found = cc.fit(given, anchors=cc.Anchors(known, truth[known]), settings=QUICK).estimate(given)
    errors = np.delete(found.positions - truth, known, axis=0)
    assert abs(errors[:, 2]).mean() < 0.3 and np.linalg.norm(errors[:, :2], axis=1).mean() < 0.5


def test_a_few_anchors_on_floors_give_heights_unless_no_evidence_could():
    given, truth = building(0, receivers=16, floors=2, users=4, steps=30)
    anchors = cc.Anchors(np.arange(0, 120, 10), truth[::10])
    found = cc.fit(given, anchors=anchors, settings=QUICK | {"evidence": ["ranges", "radio map"]}).locate(given)
    assert np.mean(found[:, 2] == truth[:, 2]) > 0.95
    assert cc.fit(given, anchors=anchors, settings=QUICK | {"evidence": ["power"]}).locate(given).shape == (120, 2)


def test_antennas_spread_over_a_ceiling_give_metres_with_or_without_anchors():
    data = cc.simulate("ceiling", 126, overrides={"users.count": 400})
    for anchors in (data.reveal_anchors(0), data.reveal_anchors(0.04)):
        model = cc.fit(data, anchors=anchors, settings=QUICK)
        assert located(model, replace(data.measurements, anchors=None), data.positions)[0] < 1.5
