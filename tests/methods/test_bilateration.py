from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import channelchart as cc
from channelchart.metrics import position_errors

CORNERS_M = np.array([[0, 0], [40, 0], [40, 40], [0, 40], [20, 20]]) + np.array([500, -300])
QUICK = {"steps": 100}


@cache
def square():
    """Straight walks in a 40 m square, and their noisy levels at five receivers."""
    rng = np.random.default_rng(0)
    headings = np.repeat(rng.uniform(0, 2 * np.pi, 30), 30)
    truth = abs(np.cumsum(np.c_[np.cos(headings), np.sin(headings)], axis=0) % 80 - 40) + CORNERS_M[0]
    levels_db = -15 * np.log10(((truth[:, None] - CORNERS_M) ** 2).sum(2) + 9) + rng.normal(size=(900, 5))
    antennas_m = np.c_[CORNERS_M, np.full(5, 3)][:, None]
    csi = 10 ** (levels_db[:, :, None, None] / 20) + 0j
    return cc.Measurements(csi, timestamps_s=np.arange(900.0), antenna_positions_m=antennas_m), truth


def test_the_chart_is_in_the_metres_of_the_survey():
    given, truth = square()
    model = cc.fit(given, "bilateration", settings=QUICK)
    assert model.in_metres and model.notes == ()
    assert position_errors(truth, model.locate(given)).mean() < 6


def test_boxes_hold_the_samples_that_their_receiver_hears_best():
    given, _ = square()
    reach_m = [[0, 4, 0, 12], *[[50, 50, 50, 50]] * 4]
    model = cc.fit(given, "bilateration", settings=QUICK | {"reach_m": reach_m, "box_weight": 10})
    x, y = (model.locate(given)[abs(given.csi[:, :, 0, 0]).argmax(1) == 0] - CORNERS_M[0]).T
    assert np.mean((x > -2) & (x < 6) & (y > -2) & (y < 14)) > 0.85


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"antenna_positions_m": None}, {}, "three arrays that are not in a line"),
        ({"antenna_positions_m": np.arange(15.0).reshape(5, 1, 3)}, {}, "not in a line"),
        ({"timestamps_s": None, "track": None}, {}, "bilateration learns from time"),
        ({}, {"gap_db": 90}, "Lower gap_db"),
        ({}, {"reach_m": [[1, 1, 1, 1]]}, "there are 5 arrays"),
    ],
)
def test_what_cannot_give_metres_is_refused(changes, settings, message):
    with pytest.raises(cc.InputError, match=message):
        cc.fit(replace(square()[0], **changes), "bilateration", settings=settings)
