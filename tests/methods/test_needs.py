"""`info` lists the methods that `fit` accepts, and no others."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import channelchart as cc
from channelchart.dataset.excerpt import WHOLE_UP_TO
from channelchart.measurements import NO_ANCHORS
from channelchart.methods.needs import TOP_SPEED
from channelchart.methods.registry import METHOD_NAMES, get_method

QUICK = {"steps": 1, "layers": [2], "restarts": 1, "cells": 100, "folds": 2}


def with_csi(given, rows, value):
    csi = given.csi.copy()
    csi[rows] = value
    return replace(given, csi=csi)


def with_anchors(given, positions_m):
    return replace(given, anchors=cc.Anchors(given.anchors.index, positions_m))


FLAWS = {
    "no speed": lambda m: replace(m, max_speed_mps=None),
    "no anchors": lambda m: replace(m, anchors=NO_ANCHORS),
    "two anchors": lambda m: replace(m, anchors=m.anchors.chosen(slice(2))),
    "degrees": lambda m: with_anchors(m, m.anchors.positions_m[:, :2] * 1e-5 + [48.1, 11.5]),
    "no times": lambda m: replace(m, timestamps_s=None, track=None),
    "one time": lambda m: replace(m, timestamps_s=np.zeros(len(m))),
    "shuffled": lambda m: replace(m, csi=np.random.default_rng(0).permutation(m.csi)),
    "parked": lambda m: with_csi(m, slice(None), m.csi[0]),
    "phase alone": lambda m: replace(m, csi=m.csi[:1] * np.exp(1j * np.arange(len(m)))[:, None, None, None]),
    "silent anchors": lambda m: with_csi(m, m.anchors.index, np.nan),
    "mostly silent": lambda m: with_csi(m, slice(10, None), 0),
    "three samples": lambda m: m.rows(slice(3)),
    "infinite": lambda m: with_csi(m, 0, np.inf),
}


def is_accepted(measurements, method):
    known = get_method(method).settings.model_fields
    try:
        cc.fit(measurements, method, settings={name: value for name, value in QUICK.items() if name in known})
    except cc.InputError:
        return False
    return True


def check(measurements, methods=METHOD_NAMES):
    lacking = cc.summarize(measurements).methods
    assert {name: not lacking[name] for name in methods} == {name: is_accepted(measurements, name) for name in methods}
    return lacking


@settings(max_examples=8)
@given(flaws=st.lists(st.sampled_from(list(FLAWS)), max_size=3, unique=True), more=st.sampled_from(METHOD_NAMES))
@example(flaws=["shuffled"], more="geodesic")
@example(flaws=["phase alone"], more="geodesic")
@example(flaws=["silent anchors", "no speed"], more="fad")
@example(flaws=["degrees"], more="auto")
def test_the_methods_said_to_run_are_those_that_do(small_dataset, flaws, more):
    measurements = small_dataset.measurements.rows(slice(20, 80))
    for flaw in flaws:
        measurements = FLAWS[flaw](measurements)
    lacking = cc.summarize(measurements).methods
    for name in {"fad-mad", "triplet", "fingerprint", "pca", more}:
        # `auto` could place samples that are all alike at their anchors, but `info` does not advise it.
        assert is_accepted(measurements, name) == (not lacking[name]) or (name == "auto" and lacking[name]), name


@cache
def hall():
    return cc.simulate("hall", overrides={"users.count": 60, "radio.subcarriers": 8}).measurements


@pytest.mark.parametrize("speed_mps", [1e300, 1e-30])
def test_an_impossible_top_speed_is_refused_but_its_file_still_opens(small_dataset, speed_mps, tmp_path):
    cc.Dataset(replace(small_dataset.measurements, max_speed_mps=speed_mps)).save(tmp_path / "d.h5")
    assert cc.summarize(tmp_path / "d.h5").methods["auto"] == ["a possible top speed (--max-speed)"]
    with pytest.raises(cc.InputError, match="top speed must be between"):
        cc.fit(cc.load_dataset(tmp_path / "d.h5"))
    assert cc.fit(cc.load_dataset(tmp_path / "d.h5"), "fingerprint", max_speed=3).max_speed_mps == 3


def test_auto_is_not_listed_for_a_survey_that_it_refuses():
    lacking = check(replace(hall(), antenna_positions_m=1000 * hall().antenna_positions_m), ["auto", "pca"])
    assert "antenna positions" in lacking["auto"][0]


def test_a_large_file_is_judged_by_an_excerpt_with_its_few_anchors_and_its_one_track(small_dataset):
    whole = small_dataset.measurements
    walk = np.linspace(0, 59, 400)[:, None, None, None]
    first, share = whole.csi[walk.astype(int).ravel()], walk % 1
    csi = np.concatenate([np.tile(whole.csi[60:], (WHOLE_UP_TO // 100, 1, 1, 1)), first * (1 + share / 100)])
    times = np.r_[np.full(len(csi) - 400, np.nan), np.arange(400.0)]
    large = cc.Measurements(csi, timestamps_s=times, anchors=cc.Anchors([7, 8, 9], np.eye(3, 2)), max_speed_mps=1)
    lacking = check(large, ["fad-mad", "triplet"])
    assert [name for name in lacking if lacking[name]] == ["bilateration"]  # It needs three arrays.


def test_an_own_method_declares_its_needs_as_ours_do(small_dataset):
    def ours(measurements, seed):
        return SimpleNamespace(locate=None)

    ours.needs = [TOP_SPEED, cc.Need("a floor plan", lambda given: given.floor_plan is not None, "Draw one.")]
    with pytest.raises(cc.InputError, match=r"^ours needs a floor plan\. Draw one\.$"):
        cc.fit(small_dataset, ours)
