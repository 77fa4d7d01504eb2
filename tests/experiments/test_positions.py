"""Positions from another tool, in place of a model."""

import json
import os

import numpy as np
import pytest

import channelchart as cc


@pytest.fixture
def found(small_dataset):
    """5 m off everywhere but at the anchors, which must not count."""
    positions = small_dataset.positions[:, :2] + [3, 4]
    positions[small_dataset.measurements.anchors.index] -= [3, 4]
    return positions


def test_an_array_is_scored_in_metres_without_the_anchors(found, small_dataset):
    for positions in (found, found.tolist()):
        result = cc.evaluate(positions, small_dataset)
        assert (result["mean_m"], result.protocol["anchors_left_out"]) == (pytest.approx(5), 60)


def test_chart_units_are_pointed_out_and_can_be_aligned(small_dataset):
    chart = small_dataset.positions[:, 1::-1] / 100
    assert "give --align affine" in str(cc.evaluate(chart, small_dataset))
    assert "--align" not in str(cc.evaluate(small_dataset.positions, small_dataset))
    assert cc.evaluate(chart, small_dataset, align="similarity")["mean_m"] == pytest.approx(0, abs=1e-9)


def test_samples_without_a_position_are_counted_and_not_scored(found, small_dataset):
    found[100:] = np.nan
    result = cc.evaluate(found, small_dataset)
    assert result["mean_m"] == pytest.approx(5) and "200 samples have no position" in str(result)


@pytest.mark.parametrize(
    "write",
    [
        lambda path, xy: np.savetxt(path, xy),
        lambda path, xy: np.savetxt(path, xy, delimiter=","),
        lambda path, xy: np.savetxt(path, xy, header="x y"),
        lambda path, xy: np.savetxt(path, 100 * xy[:, ::-1], delimiter=";", header="Y (cm);X (cm)", comments=""),
        lambda path, xy: np.savetxt(path, np.c_[np.arange(300), xy][:99:-1], delimiter=",", header="index,x,y"),
    ],
)
def test_tables_are_read_as_tools_write_them(found, small_dataset, tmp_path, write):
    write(tmp_path / "found.csv", found)
    assert cc.evaluate(tmp_path / "found.csv", small_dataset)["mean_m"] == pytest.approx(5)


@pytest.mark.parametrize("method", ["fingerprint", "pca"])
def test_what_locate_wrote_scores_as_its_model_and_can_be_drawn(small_dataset, cli, tmp_path, monkeypatch, method):
    monkeypatch.chdir(tmp_path)
    small_dataset.save("d.h5")
    cc.fit(small_dataset, method).save("m.safetensors")
    cli("locate", "m.safetensors", "d.h5", "-o", "p.csv")
    of_model, of_table = (
        json.loads(cli("evaluate", name, "d.h5", "--json").out) for name in ("m.safetensors", "p.csv")
    )
    assert of_table["scores"] == pytest.approx(of_model["scores"])
    assert cli("plot", "p.csv", "d.h5", "--kind", "errors", "-o", "p.svg").code == 0


def test_a_numpy_file_is_read_and_never_unpickled(found, small_dataset, tmp_path):
    np.save(tmp_path / "p.npy", found)
    assert cc.evaluate(tmp_path / "p.npy", small_dataset)["mean_m"] == pytest.approx(5)
    np.save(tmp_path / "p.npy", found.astype(object))
    with pytest.raises(cc.InputError, match="not an array of numbers"):
        cc.evaluate(tmp_path / "p.npy", small_dataset)


def test_what_cannot_be_scored_is_named(found, small_dataset, tmp_path):
    np.savetxt(tmp_path / "counted.csv", np.c_[np.arange(300), found], delimiter=",")
    for positions, options, message in [
        (found.T, {}, r"needs \(300, 2 or 3\)"),
        (found * np.inf, {}, "infinity"),
        (found * np.nan, {}, "3 or more samples"),
        (found * 1j, {}, "real positions"),
        (found, {"causal": True}, "no effect on positions"),
        (found, {"code": "mine.py"}, "no effect here"),
        (tmp_path / "counted.csv", {}, "count the rows"),
    ]:
        with pytest.raises(cc.InputError, match=message):
            cc.evaluate(positions, small_dataset, **options)


def test_files_whose_names_are_not_utf_8_are_scored_and_drawn(found, small_dataset, tmp_path):
    data, positions = tmp_path / os.fsdecode(b"caf\xe9.h5"), tmp_path / os.fsdecode(b"caf\xe9.npy")
    small_dataset.save(data)
    np.save(positions, found)
    assert cc.plot_model(positions, small_dataset, "errors").axes[0].get_title() == r"caf\xe9.npy"
    assert cc.compare(data, "pca").records()[0]["dataset"] == r"caf\xe9.h5"
