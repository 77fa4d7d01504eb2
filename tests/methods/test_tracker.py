"""The tracker, mostly on the saved sample models, which need no fitting."""

import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import channelchart as cc

SAMPLES = Path(__file__).parents[1] / "format_2"
KINDS = pytest.mark.parametrize("name", ["hall.auto-surveyed", "cell.fad-mad"])


@cache
def sample(name):
    """A model without its watch over whole files, and measurements in the order of time."""
    model = cc.load_model(SAMPLES / f"{name}.safetensors")
    if model.method == "auto":
        model = replace(model, locator=replace(model.locator, watch=None))
    given = cc.load_dataset(SAMPLES / f"{name.split('.')[0]}.h5").measurements
    return model, given.rows(np.argsort(given.timestamps_s, kind="stable"))


def walk(name):
    model, given = sample(name)
    return model, given.rows(given.track == 0)


def fed(tracker, given, sizes):
    """The results of updates of these sizes and then of the rest, joined."""
    batches = np.split(np.arange(len(given)), np.cumsum(sizes))
    found = [tracker.update(given.csi[rows], given.timestamps_s[rows], given.track[rows]) for rows in batches]
    parts = (None if part[0] is None else np.concatenate(part) for part in zip(*found, strict=True))
    return cc.Estimate(*parts), np.concatenate([one.time_s for one in found])


def assert_same(found, expected):
    tolerance = 2e-3 * expected.positions.std(0).max()
    np.testing.assert_allclose(found.positions, expected.positions, atol=tolerance)
    np.testing.assert_array_equal(found.unfamiliar, expected.unfamiliar)
    if expected.radius_m is not None:
        np.testing.assert_allclose(found.radius_m, expected.radius_m, rtol=0.02)


@pytest.mark.parametrize(
    "name",
    ["hall.auto-surveyed", "hall.auto-self-surveyed", "hall.auto-similarity", "floors.auto", "levels.auto", "cell.pca"],
)
def test_updates_of_any_size_give_what_causal_mode_gives(name):
    model, given = sample(name)
    csi, moving = given.csi.copy(), np.flatnonzero(given.track == 0)
    csi[moving[8]] = np.nan
    if model.method == "auto":
        csi[moving[[3, 4, 12]]] = csi[moving[[2, 2, 11]]]
    given = replace(given, csi=csi)
    assert_same(fed(model.tracker(), given, [1] * 10 + [3, 2, 7, 1])[0], model.estimate(given, causal=True))


@pytest.mark.parametrize("rounds", [1, 2])
def test_with_few_rounds_too_updates_give_what_causal_mode_gives(rounds):
    model, given = walk("hall.auto-surveyed")
    model = replace(model, locator=replace(model.locator, causal_rounds=rounds, sparse=True, smooth_start=False))
    assert_same(fed(model.tracker(), given, [1] * 10 + [3, 2])[0], model.estimate(given, causal=True))


def test_a_poor_stretch_is_flagged_across_updates():
    model, given = walk("hall.auto-surveyed")
    familiarity = replace(model.locator.familiarity, least_fit=-1e9, least_stretch_fit=1e9, stretch=4)
    model = replace(model, locator=replace(model.locator, familiarity=familiarity))
    assert fed(model.tracker(), given, [1, 1, 3, 1])[0].unfamiliar.tolist() == [False] * 3 + [True] * (len(given) - 3)


@KINDS
def test_bad_samples_are_flagged_and_a_late_one_leaves_the_track_alone(name):
    model, given = walk(name)
    csi, times, tracker = given.csi, given.timestamps_s, model.tracker()
    tracker.update(csi[:5], times[:5], "cart")
    assert tracker.update(csi[1], times[1], "cart").unfamiliar
    found = tracker.update(csi[5], times[5], "cart")
    assert found.positions == pytest.approx(model.locate(given.rows(slice(6)), causal=True)[5], abs=0.01)
    assert found.positions.shape == (2,) and found.time_s == times[5] and not found.unfamiliar
    infinite = np.where(np.arange(csi.shape[2])[:, None] == 0, np.inf, csi[9])
    for row, bad in enumerate([csi[5], csi[6] / 1000, 0 * csi[7], np.nan * csi[8], infinite], 5):
        found = tracker.update(bad, times[row], "cart")
        assert found.unfamiliar and np.isfinite(found.positions).all()


def test_a_user_recovers_from_a_time_far_in_the_future():
    model, given = walk("hall.auto-surveyed")
    tracker = model.tracker()
    tracker.update(given.csi[-1], 1e12)
    assert fed(tracker, given, [1, 5])[0].positions == pytest.approx(model.locate(given, causal=True), abs=0.01)


def test_a_lag_answers_for_earlier_samples_and_comes_near_the_smoother():
    model, given = walk("hall.auto-surveyed")
    lagged, times = fed(model.tracker(lag=4), given, [1, 1, 2, 7, 1])
    assert_same(lagged, fed(model.tracker(lag=4), given, [])[0])
    assert times.tolist() == given.timestamps_s[np.maximum(np.arange(len(given)) - 4, 0)].tolist()
    causal, smoothed = model.estimate(given, causal=True), model.locate(given)[:-4]
    assert abs(lagged.positions[4:] - smoothed).mean() < 0.5 * abs(causal.positions[:-4] - smoothed).mean()
    assert lagged.radius_m[4:].mean() < causal.radius_m[:-4].mean()


@KINDS
def test_idle_users_are_forgotten_and_their_number_is_bounded(name):
    model, given = walk(name)
    tracker = model.tracker(forget_after_s=10, max_users=5)
    tracker.update(given.csi[:3], 0, ["a", "b", "c"])
    tracker.update(given.csi[3:5], 8, ["a", -1])
    assert len(tracker) == 3
    tracker.update(given.csi[5], 16, "d")
    assert len(tracker) == 2
    tracker.update(given.csi[:9], 17, np.arange(9))
    assert len(tracker) == 5


def test_a_locator_of_your_own_is_tracked_at_its_own_scale():
    class Level:
        def locate(self, measurements):
            return abs(measurements.csi[:, 0, :2, 0])

    given = sample("cell.pca")[1]
    model = cc.fit(given, lambda measurements, seed: Level())
    assert_same(fed(model.tracker(), given, [1, 4])[0], model.estimate(given, causal=True))


def test_mistakes_of_the_caller_are_named():
    model, given = walk("cell.pca")
    tracker, csi = model.tracker(), given.csi
    for mistake, words in [
        (lambda: tracker.update(csi[0, :, :3], 0), "arrays, antennas, subcarriers"),
        (lambda: tracker.update(csi[:3], [0, 1]), "time_s has shape"),
        (lambda: tracker.update(csi[:3], 0, [0, 1]), "one for each of the 3"),
        (lambda: tracker.update(csi[0], 0, 0.5), "whole number or a name"),
        (lambda: model.tracker(lag=-1), "lag must be"),
        (lambda: model.tracker(max_users=0), "must be positive"),
    ]:
        with pytest.raises(cc.InputError, match=words):
            mistake()
    assert len(tracker) == 0


def test_a_model_that_has_located_can_still_be_sent_to_another_process():
    model, given = walk("hall.auto-surveyed")
    expected = model.locate(given)
    model.tracker().update(given.csi[0], 0.0)
    assert pickle.loads(pickle.dumps(model)).locate(given) == pytest.approx(expected)
