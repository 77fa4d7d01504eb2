"""A user's features, encoder, loss terms and constraints in our methods."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import channelchart as cc
from channelchart.storage.model_file import read_tree, write_tree

SAMPLE = Path(__file__).parent / "own_parts"
beams, Net = map(runpy.run_path(str(SAMPLE / "parts.py")).get, ("beams", "Net"))
QUICK = {"steps": 40, "layers": [16], "restarts": 1}
WALK = np.c_[np.arange(50), np.arange(10, 60)]


class Together(cc.Term):
    """Draws the last two samples to one point."""

    def draw(self, generator):
        rows = torch.tensor([298, 299], device=generator.device)
        return rows, lambda points: (points[0] - points[1]).square().sum()


def fit(data, method="fad", steps=40, **parts):
    return cc.fit(data, method, settings=QUICK | {"steps": steps}, **parts)


@pytest.fixture(scope="module")
def saved(small_dataset, tmp_path_factory):
    model, path = fit(small_dataset, features=beams, encoder=Net), tmp_path_factory.mktemp("parts") / "m.safetensors"
    model.save(path)
    return model, path


@pytest.mark.parametrize("method", ["plain", "siamese"])
def test_all_parts_at_once_give_metres_at_map_coordinates_and_survive_saving(small_dataset, method, tmp_path):
    given, shift = small_dataset.measurements, np.array([5e5, 5e6, 0])
    csi = given.csi.copy()
    csi[0] = np.nan  # The methods without anchors leave it out, which must not shift the rows that parts name.
    moved = replace(given, csi=csi, antenna_positions_m=given.antenna_positions_m + shift, anchors=None)
    data = cc.Dataset(moved, small_dataset.positions + shift)
    known = cc.Constraints.fad(np.arange(1, 300, 3), data.positions[1::3, :2], weight=10)
    model = fit(data, method, 120, features=beams, encoder=Net, terms=Together(0.01), constraints=known)
    assert model.in_metres and cc.evaluate(model, data)["median_m"] < 25  # Half the error of guessing the centre.
    model.save(tmp_path / "m.safetensors")
    loaded = cc.load_model(tmp_path / "m.safetensors", features=beams, encoder=Net)
    np.testing.assert_array_equal(loaded.locate(data), model.locate(data))


@pytest.mark.parametrize("method", ["plain", "geodesic"])
def test_odometry_gives_the_scale_but_no_frame_and_a_term_has_its_effect(small_dataset, method):
    walked = np.linalg.norm(np.subtract(*small_dataset.positions[WALK.T]), axis=1)
    model = fit(small_dataset, method, 100, constraints=[cc.Constraints.frd(WALK, walked, 10)], terms=[Together(10)])
    chart = model.locate(small_dataset)
    assert not model.in_metres
    assert np.linalg.norm(np.subtract(*chart[WALK.T]), axis=1).mean() == pytest.approx(walked.mean(), rel=0.3)
    assert np.linalg.norm(chart[298] - chart[299]) < 0.3 * chart.std(0).max()  # In truth they are 2.2 apart.


def test_the_seed_settles_a_users_layers_and_leaves_torchs_generator_alone(small_dataset, saved):
    state = torch.get_rng_state()
    again = fit(small_dataset, features=beams, encoder=Net)
    assert torch.equal(state, torch.get_rng_state())
    np.testing.assert_array_equal(again.locate(small_dataset), saved[0].locate(small_dataset))
    np.testing.assert_allclose(again.locate(small_dataset.rows([5])), again.locate(small_dataset)[[5]], atol=1e-3)


def test_a_module_is_copied_and_its_frozen_weights_stay(small_dataset):
    module = nn.Sequential(nn.Linear(16, 8).requires_grad_(False), nn.Tanh(), nn.Linear(8, 2))
    before = [weight.detach().numpy().copy() for weight in (module[0].weight, module[2].weight)]
    trained = fit(small_dataset, encoder=module).locator.encoder.weights
    np.testing.assert_array_equal(module[2].weight.detach(), before[1])
    np.testing.assert_array_equal(trained["1.0.weight"], before[0])
    assert abs(trained["1.2.weight"] - before[1]).max() > 0.01


class Beyond(cc.Term):
    def draw(self, generator):
        return torch.tensor([300]), torch.sum


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"features": lambda csi: csi}, "features: .* real numbers"),
        ({"features": lambda csi: beams(csi) - beams(csi).mean(0)}, "other features alone than among others"),
        ({"features": lambda csi: np.ones((len(csi), 3))}, "the same features"),
        ({"encoder": nn.Linear(7, 2)}, r"must map features \(2, 16\) to points \(2, 2\), but it fails"),
        ({"encoder": nn.Linear(16, 5)}, "but it gives"),
        ({"encoder": lambda shape, dimensions: None}, "must return a torch.nn.Module"),
        ({"encoder": lambda: nn.Linear(2**30, 2**20)}, "^Out of memory"),
        ({"terms": [Beyond()]}, "row numbers from 0 to 299"),
        ({"constraints": cc.Constraints.frd([[0, 300]], 1), "method": "plain"}, "the rows are 0 to 299"),
        ({"features": beams, "method": "pca", "settings": {}}, "pca takes no features.*plain, fad, fad-mad, geodesic"),
    ],
)
def test_a_mistake_in_a_part_is_named(small_dataset, parts, message):
    with pytest.raises(cc.InputError, match=message):
        cc.fit(small_dataset, **{"method": "fad", "settings": QUICK} | parts)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "your own features, 'beams'.*--code"),
        ({"features": beams}, "your own encoder, 'Net'"),
        ({"features": lambda csi: beams(2 * csi), "encoder": Net}, "does not give the features"),
        ({"features": beams, "encoder": nn.Sequential(nn.Flatten(), nn.Linear(16, 2))}, "layers differ"),
        ({"features": beams, "encoder": lambda shape, size: Net(shape, size).append(nn.Tanh())}, "other points"),
    ],
)
def test_loading_needs_the_same_parts(saved, given, message):
    with pytest.raises(cc.InputError, match=message):
        cc.load_model(saved[1], **given)


def test_loading_runs_no_code_that_the_file_names(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("named.py").write_text("open('ran', 'w').close()")
    Path("given.py").write_text("from os import system")
    monkeypatch.setattr("channelchart.storage.model_file.to_stored", lambda stored: stored)
    for name in ("named", "named.py:ours", "named:ours", "system"):
        tree = read_tree(saved[1]) | {"method": name}
        tree["locator"].fields["features"].fields["name"] = name
        write_tree("m.safetensors", tree, force=True)
        with pytest.raises(cc.InputError, match="whose code a model does not hold"):
            cc.load_model("m.safetensors", code="given.py")
    assert not Path("ran").exists() and "named" not in sys.modules


def test_a_released_model_with_parts_locates_from_the_command_line(cli, small_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    small_dataset.rows(slice(3)).save(tmp_path / "d.h5")
    words = ("locate", SAMPLE / "model.safetensors", tmp_path / "d.h5", "-o", tmp_path / "p.csv")
    assert "--code" in cli(*words).err
    assert cli(*words, "--code", SAMPLE / "parts.py").code == 0
    found = np.loadtxt(tmp_path / "p.csv", delimiter=",", skiprows=1)[:, :2]
    np.testing.assert_allclose(found, np.loadtxt(SAMPLE / "positions.txt"), atol=0.01)
