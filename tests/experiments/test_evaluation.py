import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import channelchart as cc
from channelchart.experiments.holdout import held_out

TINY = {"layers": [16], "steps": 30}


def tracks(count, length=10, static=20):
    track = np.r_[np.repeat(np.arange(count), length), np.full(static, -1)]
    return cc.Measurements(np.ones((len(track), 1, 1, 1), complex), timestamps_s=-np.arange(len(track)), track=track)


def test_errors_leave_out_the_training_anchors_in_any_file(small_dataset):
    anchors = small_dataset.reveal_anchors(0.1, seed=5)
    model = cc.fit(small_dataset, "fad", anchors=anchors, settings=TINY)
    errors = np.linalg.norm(model.locate(small_dataset) - small_dataset.positions[:, :2], axis=1)
    result = cc.evaluate(model, small_dataset.rows(slice(None, None, -1)))
    others = np.delete(errors, anchors.index)
    expected = {"mean_m": others.mean(), "median_m": np.median(others), "p95_m": np.quantile(others, 0.95)}
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert result.protocol["anchors_left_out"] == 30


def test_chart_units_are_aligned_and_the_report_says_so(small_dataset):
    model = cc.fit(small_dataset, "plain", settings=TINY)
    assert "after the best affine fit on the scored samples" in str(cc.evaluate(model, small_dataset))
    with pytest.raises(cc.InputError, match="chart units"):
        cc.evaluate(model, small_dataset, align="none")


def test_the_alignment_does_not_see_the_held_out_truth(small_dataset):
    model, held = cc.fit(small_dataset, "plain", settings=TINY), held_out(small_dataset.measurements, 0.3)
    moved = replace(small_dataset, positions=small_dataset.positions + 1000 * held[:, None])
    first, second = (cc.evaluate(model, data, hold_out=0.3).located for data in (small_dataset, moved))
    np.testing.assert_array_equal(first.aligned, second.aligned)
    assert first.is_scored.tolist() == held.tolist()


def test_samples_without_truth_are_not_scored(small_dataset):
    partly = replace(small_dataset, positions=np.where(np.arange(300)[:, None] < 200, small_dataset.positions, np.nan))
    assert cc.evaluate(cc.fit(partly, "fad", settings=TINY), partly).protocol["scored"] == 200


@given(st.integers(2, 9), st.floats(0.05, 0.95), st.integers(0, 99))
def test_tracks_are_held_out_whole(count, fraction, seed):
    data = tracks(count)
    held = held_out(data, fraction, "track", seed)
    sides = [set(data.track[side]) - {-1} for side in (held, ~held)]
    assert all(sides) and not sides[0] & sides[1]


def test_holding_out_by_time_takes_the_end_of_each_track():
    assert np.flatnonzero(held_out(tracks(2, static=0), 0.2, "time")).tolist() == [0, 1, 10, 11]
    with pytest.raises(cc.InputError, match="--split time"):
        held_out(tracks(1, static=0), 0.2, "track")


@pytest.mark.parametrize("silence", [0, np.nan])
def test_silent_samples_are_taken_neither_for_anchors_nor_for_trained_on(small_dataset, silence):
    csi = small_dataset.measurements.csi.copy()
    csi[::3] = silence
    data = cc.Dataset(cc.Measurements(csi), small_dataset.positions)
    model = cc.fit(data.rows(slice(150)), "fingerprint", anchors=cc.Anchors(np.arange(30), data.positions[:30]))
    protocol = cc.evaluate(model, data).protocol
    assert (protocol["anchors_left_out"], protocol["scored_in_training"]) == (20, 100)


def test_a_model_with_own_parts_is_scored_and_drawn_given_their_code(cli, small_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    sample = Path(__file__).parents[1] / "methods/own_parts"
    small_dataset.save(tmp_path / "d.h5")
    files, code = (sample / "model.safetensors", tmp_path / "d.h5"), ("--code", sample / "parts.py")
    assert "--code" in cli("evaluate", *files).err and "mean error" in cli("evaluate", *files, *code).out
    assert cli("plot", *files, *code, "--kind", "errors", "-o", tmp_path / "p.svg").code == 0
