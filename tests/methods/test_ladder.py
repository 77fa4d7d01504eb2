"""More true information never costs `auto` more than a fifth of its accuracy."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import channelchart as cc

pytestmark = pytest.mark.slow

QUICK = {"cells": 600, "folds": 2}
SITES = {
    "hall": ("hall", {"users.count": 400, "radio.subcarriers": 16}),
    "cells": ("four-cells", {"users.count": 640, "radio.subcarriers": 4, "arrays.rows": 2}),
}
MOST_ANCHORS = 200


@cache
def site(name):
    data = cc.simulate(SITES[name][0], overrides=SITES[name][1])
    return data, np.random.default_rng(0).permutation(len(data))


@cache
def error_m(name, anchors, without=None):
    """The mean error of the samples that are never anchors."""
    data, turn = site(name)
    lacking = {
        None: {},
        "survey": {"antenna_positions_m": None},
        "clock": {"shared_clock": False},
        "tracks": {"timestamps_s": None, "track": None},
    }
    given, index = replace(data.measurements, anchors=None, **lacking[without]), np.flatnonzero(turn < anchors)
    model = cc.fit(given, anchors=cc.Anchors(index, data.positions[index]), settings=QUICK)
    assert model.in_metres
    return np.linalg.norm(model.locate(given) - data.positions[:, :2], axis=1)[turn >= MOST_ANCHORS].mean()


@pytest.mark.parametrize("name", SITES)
def test_more_anchors_never_hurt(name):
    errors = np.array([error_m(name, anchors) for anchors in (0, 3, 10, 40, MOST_ANCHORS)])
    assert (errors[1:] <= 1.2 * np.minimum.accumulate(errors)[:-1]).all(), errors


@pytest.mark.parametrize(
    ("name", "anchors", "extra"),
    [
        ("hall", 40, "survey"),
        ("cells", 10, "survey"),
        ("cells", MOST_ANCHORS, "survey"),
        ("hall", 0, "clock"),
        ("hall", 40, "clock"),
        ("hall", 3, "tracks"),
        ("cells", 0, "tracks"),
        ("cells", 40, "tracks"),
    ],
)
def test_a_survey_a_shared_clock_or_tracks_never_hurt(name, anchors, extra):
    assert error_m(name, anchors) <= 1.2 * error_m(name, anchors, without=extra)
