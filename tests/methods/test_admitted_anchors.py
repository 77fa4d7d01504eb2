"""Which anchors of a located file may guide."""

from dataclasses import replace

import numpy as np
import pytest

import channelchart as cc
from channelchart.methods.recipe import Estimate


class Echo:
    """A locator that gives the anchors it was handed a radius of 0, and every other sample one of 1."""

    def locate(self, measurements):
        radius_m = np.ones(len(measurements))
        radius_m[measurements.anchors.index] = 0
        return Estimate(np.zeros((len(measurements), 2)), radius_m)


def echo(data, **options):
    return replace(cc.fit(data, "fingerprint", **options), locator=Echo(), method="auto")


def guides(model, data, **options):
    return np.flatnonzero(model.estimate(data, **options).radius_m == 0).tolist()


@pytest.fixture
def data(small_dataset):
    return small_dataset.with_anchors(cc.Anchors([1, 2, 3, 4, 250], small_dataset.positions[[1, 2, 3, 4, 250]]))


def test_only_new_samples_and_unchanged_labels_guide(data, caplog):
    positions = data.positions[[1, 2, 3, 9]] + [[0], [300], [0], [0]]
    model = echo(data.rows(slice(200)), anchors=cc.Anchors([1, 2, 3, 9], positions, [0, 0, 5, 0]))
    assert guides(model, data) == [1, 250]
    assert "3 of the 5 anchors are not used" in caplog.text and "--all-anchors" in caplog.text
    assert guides(model, data.rows(slice(None, None, -1))) == [49, 298]
    assert np.flatnonzero(cc.evaluate(model, data).located.estimate.radius_m == 0).tolist() == [1, 250]


def test_all_guide_if_they_are_those_of_training_or_are_asked_for(data, caplog):
    assert guides(echo(data), data) == [1, 2, 3, 4, 250]
    other = echo(data, anchors=cc.Anchors([9], data.positions[[9]]))
    assert guides(other, data, all_anchors=True) == [1, 2, 3, 4, 250]
    assert cc.evaluate(other, data, all_anchors=True).protocol["anchors_left_out"] == 6
    assert not caplog.text


def test_a_model_that_recorded_no_labels_takes_all(data):
    model = echo(data, anchors=cc.Anchors([9], data.positions[[9]]))
    assert len(guides(replace(model, history=replace(model.history, labels=None)), data)) == 5


def test_a_silent_anchor_goes_with_the_others_of_its_file(data):
    csi = data.measurements.csi.copy()
    csi[[4, 250]] = 0
    data = replace(data, measurements=replace(data.measurements, csi=csi))
    model = echo(data.rows(slice(200)), anchors=cc.Anchors([9], data.positions[[9]]))
    assert guides(model, data) == []
    assert guides(model, data.rows(slice(200, None))) == [50]
