"""Figures as they are printed."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

import channelchart as cc
from channelchart.experiments.holdout import held_out
from channelchart.plots.maps import Landmarks, View


def legend(figure):
    (box,) = figure.legends
    return box.get_title().get_text(), [text.get_text() for text in box.get_texts()]


def test_a_comparison_fills_a_page_on_shared_limits_and_marks_what_was_held_out(small_dataset):
    data = replace(small_dataset, measurements=replace(small_dataset.measurements, floor_plan=shapely.box(0, 0, 9, 9)))
    figure = cc.compare(data, ["fingerprint", "pca"], seeds=[7], hold_out=0.2).figure()
    assert figure.get_figwidth() == pytest.approx(7.13)
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in figure.axes}) == 1
    note, entries = legend(figure)
    assert note.startswith("Seed 7") and {"array", "anchor", "held out"} <= set(entries)
    for axes in figure.axes:
        is_pale = axes.collections[0].get_facecolors()[:, 2] > 0
        assert (~is_pale).sum() == held_out(data, 0.2, seed=7).sum() and len(axes.patches) == 1
        assert axes.get_position().bounds == pytest.approx(axes.get_position(original=True).bounds, abs=0.01)


def test_a_tall_site_is_turned_and_not_mirrored():
    truth = np.array([[0, 0], [10, 0], [0, 100]])
    axes = cc.plot_model(truth, cc.Dataset(cc.Measurements(np.ones((3, 1, 1, 1), complex)), truth)).axes[0]
    origin, east, north = axes.transData.transform(truth[:, ::-1])
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("y (m)", "x (m)")
    assert np.linalg.det([east - origin, north - origin]) > 0
    assert sorted(axes.collections[0].get_offsets().tolist()) == sorted(truth[:, ::-1].tolist())


def test_a_far_array_or_a_stray_point_does_not_shrink_the_map(small_dataset):
    truth = small_dataset.positions
    view = View.around(truth, Landmarks(np.array([[-5e3, 0], [0, 0]]), np.empty((0, 2))), [truth * 1e3])
    assert (view.high - view.low).max() < 300 and view.outside(np.array([[-5e3, 0], [0, 0]])).tolist() == [True, False]
    stray = np.where(np.arange(300)[:, None] == 5, 1e6, truth[:, :2])
    assert [text.get_text() for text in cc.plot_model(stray, small_dataset).axes[1].texts] == ["1 outside"]


@pytest.mark.parametrize("kind", ["errors", "error-map", "tracks"])
def test_a_figure_of_errors_fits_a_column_and_names_its_seed(small_dataset, kind):
    figure = cc.plot_model(cc.fit(small_dataset, "fingerprint", seed=3), small_dataset, kind)
    assert figure.get_figwidth() == 3.48 and legend(figure)[0] == "Seed 3."
