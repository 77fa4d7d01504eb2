from dataclasses import dataclass, replace

import numpy as np
import pytest

import channelchart as cc
from channelchart.storage import classes, model_file


@pytest.fixture(scope="module")
def model(small_dataset):
    return cc.fit(small_dataset, "fad", settings={"layers": [16], "steps": 30})


def test_a_position_does_not_depend_on_the_other_rows(model, small_dataset):
    csi = small_dataset.measurements.csi
    one_by_one = np.concatenate([model.locate(csi[row : row + 1]) for row in range(len(csi))])
    np.testing.assert_allclose(one_by_one, model.locate(csi), atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: cc.Measurements(m.csi[:, :, :8]), r"\(1, 8, 1\).*\(1, 16, 1\)"),
        (lambda m: replace(m, frequencies_hz=[2.1e9]), "100 MHz"),
        (lambda m: replace(m, antenna_positions_m=m.antenna_positions_m + 3), "3 m"),
        (lambda m: replace(m, csi=m.csi * 10), "20 dB above.*--gain-db"),
        (lambda m: replace(m, csi=m.csi / 10), "20 dB below"),
        (lambda m: replace(m, csi=m.csi + np.inf), "infinite"),
    ],
)
def test_data_that_does_not_fit_is_refused(model, small_dataset, change, message):
    with pytest.raises(cc.InputError, match=message):
        model.locate(change(small_dataset.measurements))


def test_a_stated_gain_undoes_another_scale(model, small_dataset):
    estimate = model.estimate(small_dataset.measurements.csi * 1000, gain_db=-60)
    np.testing.assert_allclose(estimate.positions, model.locate(small_dataset), atol=1e-3)
    assert not estimate.unfamiliar.any()


def test_the_same_seed_gives_the_same_file(model, small_dataset, tmp_path):
    model.save(tmp_path / "a.safetensors")
    cc.fit(small_dataset, "fad", settings=model.settings).save(tmp_path / "b.safetensors")
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()


def test_storage_keeps_arrays_that_are_not_contiguous(tmp_path):
    values = {"a": np.arange(6.0).reshape(2, 3).T, "b": (np.arange(9)[::2], None, {"c": np.array(1j, np.complex64)})}
    model_file.write_tree(tmp_path / "t", values)
    np.testing.assert_equal(model_file.read_tree(tmp_path / "t"), values)


def test_a_file_can_build_only_the_classes_that_are_marked(model, tmp_path, monkeypatch):
    @dataclass
    class Foreign:
        command: str

    monkeypatch.setitem(classes._tags, Foreign, "os.system")
    replace(model, locator=Foreign("true")).save(tmp_path / "m.safetensors")
    with pytest.raises(cc.InputError, match="cannot read"):
        cc.load_model(tmp_path / "m.safetensors")


def test_a_newer_model_asks_for_an_upgrade(model, tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(model_file, "VERSION", model_file.VERSION + 1)
        model.save(tmp_path / "m.safetensors")
    with pytest.raises(cc.InputError, match=rf"format {model_file.VERSION + 1}.*Upgrade"):
        cc.load_model(tmp_path / "m.safetensors")


def test_junk_is_left_out_of_fitting_and_of_locating(small_dataset, tmp_path):
    empty = small_dataset.measurements.csi * (np.arange(16) != 5)[:, None]
    stuck, other = (empty + value * (np.arange(16) == 5)[:, None] for value in (3j, 500))
    models = [cc.fit(csi, "fingerprint", anchors=small_dataset.measurements.anchors) for csi in (empty, stuck)]
    models[1].save(tmp_path / "m.safetensors")
    model = cc.load_model(tmp_path / "m.safetensors")
    assert "stuck at a constant (array, antenna; from 0): (0, 5)" in model.notes[0]
    assert model.site.level == models[0].site.level
    np.testing.assert_equal(model.estimate(other), models[0].estimate(empty))


def test_anchors_in_degrees_are_refused(small_dataset):
    anchors = small_dataset.measurements.anchors
    with pytest.raises(cc.InputError, match="latitude"):
        cc.fit(small_dataset, "fad", anchors=cc.Anchors(anchors.index, [9.1, 48.7] + anchors.positions_m[:, :2] / 1e5))
