from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import channelchart as cc
from channelchart.experiments.figures import plot_model
from channelchart.measurements.heights import floor_heights
from channelchart.methods.recipe import Estimate


def building(heights):
    """Levels at 12 receivers from 400 users at these heights, of whom the first 300 are anchors."""
    rng = np.random.default_rng(0)
    users = np.c_[rng.uniform(0, 20, (400, 2)), rng.choice(heights, 400)]
    ranges = np.linalg.norm(users[:, None] - rng.uniform(0, [20, 20, 10], (12, 3)), axis=2)
    csi = (1 / ranges).astype(complex)[..., None, None]
    given = cc.Measurements(csi, timestamps_s=np.arange(400), anchors=cc.Anchors(np.arange(300), users[:300]))
    return cc.Dataset(given, users)


FLOORS = building([1.0, 5.0, 9.0])


def test_floors_are_found_only_where_heights_are_levels():
    rng = np.random.default_rng(0)
    with_stairs = np.r_[rng.choice([1.3, 4.3, 7.3], 900) + rng.normal(0, 0.1, 900), rng.uniform(1.3, 7.3, 100)]
    assert floor_heights(with_stairs) == pytest.approx([1.3, 4.3, 7.3], abs=0.05)
    for heights in (rng.uniform(0, 3, 500), rng.uniform(0, 60, 500), rng.uniform(0, 60, 6), np.full(9, 1.5)):
        assert len(floor_heights(heights)) == 0


def test_fingerprint_keeps_to_a_floor_also_when_saved(tmp_path):
    cc.fit(FLOORS, "fingerprint").save(tmp_path / "m.safetensors")
    model = cc.load_model(tmp_path / "m.safetensors")
    assert set(model.locate(FLOORS)[:, 2].round(9)) == {1, 5, 9}
    assert cc.evaluate(model, FLOORS)["right_floor"] > 0.75


def test_fingerprint_gives_a_height_in_the_air_and_none_on_the_ground():
    air = building(np.linspace(0, 10, 200))
    scores = cc.evaluate(cc.fit(air, "fingerprint"), air).scores
    assert scores["vertical_mean_m"] < 1.5 and "right_floor" not in scores
    ground = building([1.4, 1.5])
    assert cc.fit(ground, "fingerprint").locate(ground).shape == (400, 2)


@pytest.fixture
def known_errors():
    """A model that is 3 m off horizontally, with a radius of 4 m, and a floor off for a quarter of the samples."""

    offsets = np.where(np.arange(400)[:, None] % 4, [3, 0, 0], [3, 0, 4])
    offsets[FLOORS.positions[:, 2] > 8, 2] *= -1
    off = SimpleNamespace(locate=lambda new: Estimate(FLOORS.positions + offsets, np.full(400, 4.0)), in_metres=True)
    return cc.fit(FLOORS, lambda measurements, seed: off)


def test_scores_part_horizontal_from_vertical_error(known_errors):
    scores = cc.evaluate(known_errors, FLOORS).scores
    expected = {"mean_m": 3.5, "horizontal_mean_m": 3, "vertical_mean_m": 1, "right_floor": 0.75, "radius_coverage": 1}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    flat = cc.evaluate(known_errors, replace(FLOORS, positions=FLOORS.positions[:, :2])).scores
    assert flat["mean_m"] == pytest.approx(3) and "vertical_mean_m" not in flat


def test_a_model_without_a_height_is_said_to_have_none():
    model = cc.fit(FLOORS, "fingerprint", anchors=cc.Anchors(np.arange(300), FLOORS.positions[:300, :2]))
    assert "errors are horizontal" in str(cc.evaluate(model, FLOORS))


@pytest.mark.parametrize("kind", ["chart", "errors", "tracks"])
def test_plots_show_the_height(known_errors, kind):
    assert plot_model(known_errors, FLOORS, kind).axes[-1].get_title() == "z is off by 1 m\n75.0% on the right floor"


def test_the_error_map_has_a_vertical_panel(known_errors):
    horizontal, vertical = plot_model(known_errors, FLOORS, "error-map").axes[:2]
    assert [axes.collections[0].get_array().mean() for axes in (horizontal, vertical)] == pytest.approx([3, 1])
