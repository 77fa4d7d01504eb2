"""A dataset that stays on disk gives the results of one in memory, and is never read whole."""

import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

import channelchart as cc
from channelchart.dataset import reading, stored_csi
from channelchart.experiments import trial
from channelchart.measurements import junk
from channelchart.methods.registry import get_method
from channelchart.methods.unanchored import samples
from channelchart.support import blocks, lazy_array
from channelchart.support.lazy_array import LazyArray

QUICK = {
    "steps": 3,
    "layers": [4],
    "restarts": 1,
    "cells": 100,
    "folds": 2,
    "evidence": ["bearings", "power", "similarity"],
}


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    """With a stuck antenna, a missing link and a repeated sample."""
    data = cc.simulate("hall", overrides={"users.count": 120, "radio.subcarriers": 8, "users.anchor_fraction": 0.1})
    csi = data.measurements.csi
    csi[:, 0, 0], csi[5, 1] = csi[0, 0, 0], np.nan
    csi[31] = csi[30]
    data.save(path := tmp_path_factory.mktemp("hall") / "d.h5")
    return data, path


@pytest.fixture
def tiny_memory(monkeypatch, hall):
    """Everything above half of the hall's CSI counts as large, and must not be loaded."""
    csi, load = hall[0].measurements.csi, LazyArray.__array__
    monkeypatch.setattr(blocks, "VALUES_PER_BLOCK", csi.size // 8)
    monkeypatch.setattr(stored_csi, "_SLAB_VALUES", csi.size // 20)
    monkeypatch.setattr(junk, "PROBE_VALUES", 1)
    monkeypatch.setattr(samples, "_PAIRS_COMPARED", 30)
    monkeypatch.setattr(reading, "LARGEST_LOADED_BYTES", csi.nbytes // 2)
    monkeypatch.setattr(lazy_array, "LARGEST_PART_BYTES", csi.nbytes // 2)

    def load_small(self, *arguments, **options):
        assert self.nbytes <= csi.nbytes // 2, f"{self} was read whole"
        return load(self, *arguments, **options)

    monkeypatch.setattr(LazyArray, "__array__", load_small)


@pytest.mark.parametrize("method", ["auto", "fad-mad", "geodesic", "fingerprint", "pca"])
def test_a_method_fits_and_locates_from_disk_as_from_memory(hall, tiny_memory, monkeypatch, method):
    data, on_disk = hall[0], cc.load_dataset(hall[1])
    assert isinstance(on_disk.measurements.csi, LazyArray)
    settings = {name: value for name, value in QUICK.items() if name in get_method(method).settings.model_fields}
    model = cc.fit(on_disk, method, settings=settings)
    found = model.locate(on_disk)
    monkeypatch.undo()
    assert model.site.left_out.any() and model.recognise(data)[0].all()
    if method != "auto":  # Whose fit takes seconds.
        model = cc.fit(data, method, settings=settings)
    np.testing.assert_allclose(found, model.locate(data), atol=0.01 * found.std())


@pytest.mark.parametrize("method", ["geodesic", "siamese", "triplet", "bilateration"])
def test_features_that_are_set_aside_give_the_same_chart(hall, monkeypatch, method):
    data, settings = hall[0], {"steps": 3, "layers": [4], "restarts": 1, "features": "covariance"}
    expected = cc.fit(data, method, settings=settings).locate(data)
    monkeypatch.setattr(lazy_array, "LARGEST_IDLE_BYTES", 0)
    np.testing.assert_array_equal(cc.fit(data, method, settings=settings).locate(data), expected)


def test_compare_trains_a_network_on_a_large_file_in_another_process(hall, monkeypatch):
    options = {
        "methods": {"fad": ("fad", {"steps": 3})},
        "anchors": 0.3,
        "hold_out": 0.2,
        "split": "time",
        "seeds": [1],
    }
    expected = cc.compare(hall[1], **options).runs()[0]
    monkeypatch.setattr(reading, "LARGEST_LOADED_BYTES", 0)
    monkeypatch.setattr(trial, "fit", None)
    assert cc.compare(hall[1], **options).runs()[0]["mean_m"] == pytest.approx(expected["mean_m"], rel=1e-3)


def test_compare_keeps_to_the_data_that_it_opened_if_the_file_goes(hall, monkeypatch, tmp_path):
    path = shutil.copy(hall[1], tmp_path / "d.h5")
    monkeypatch.setattr(reading, "LARGEST_LOADED_BYTES", 0)

    def deleting(measurements, seed):
        path.unlink()
        return cc.fit(measurements, "pca")

    assert len(cc.compare(path, {"first": deleting, "fad": ("fad", {"steps": 3})}).runs()) == 2


def test_the_commands_read_in_blocks(hall, tiny_memory, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in (
        "fit DATA -o m.safetensors --method fingerprint --anchors 0.9 --hold-out 0.2 --split time",
        "locate m.safetensors DATA -o p.csv",
        "evaluate m.safetensors DATA --hold-out 0.2 --split time",
    ):
        assert cli(*(hall[1] if word == "DATA" else word for word in line.split())).code == 0
    assert cc.compare(hall[1], "fingerprint", max_speed=2).runs()[0]["mean_m"] < 8
    assert cc.plot_model("m.safetensors", cc.load_dataset(hall[1])).axes


def test_a_users_code_gets_arrays_for_data_in_memory_and_blocks_for_data_on_disk(hall, tiny_memory):
    data, kinds = hall[0], []

    class Ours:
        def __init__(self, measurements, seed):
            self.locate(measurements)

        def locate(self, measurements):
            kinds.append(type(measurements.csi))
            return abs(measurements.csi[:, 2, :2, 0])

    def features(csi):
        assert isinstance(csi, np.ndarray)
        return abs(csi[:, 2, :, 0])

    found = [cc.fit(given, Ours).locate(given) for given in (data, cc.load_dataset(hall[1]))]
    np.testing.assert_array_equal(*found)
    assert kinds == [np.ndarray] * 2 + [LazyArray] * 2
    assert cc.fit(cc.load_dataset(hall[1]), "fad", settings={"steps": 1}, features=features).in_metres


@pytest.mark.parametrize("options", [{}, {"chunks": (50, 1, 2, 3), "compression": "gzip"}])
def test_any_layout_gives_any_rows(hall, tiny_memory, tmp_path, options):
    csi = hall[0].measurements.csi
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file.create_dataset("csi", data=csi.astype(complex).view([("real", float), ("imag", float)]), **options)
    rows = np.random.default_rng(0).integers(len(csi), size=50)
    np.testing.assert_array_equal(cc.load_dataset(tmp_path / "d.h5").measurements.csi[rows], csi[rows])


def test_a_dataset_on_disk_can_be_saved_over_its_own_file_and_outlives_it(hall, tiny_memory, tmp_path):
    data = cc.load_dataset(path := shutil.copy(hall[1], tmp_path))
    changed = replace(data, measurements=replace(data.measurements, csi=data.measurements.csi.conj()))
    changed.rows(slice(1, None)).save(path, force=True)
    csi = hall[0].measurements.csi
    np.testing.assert_array_equal(cc.load_dataset(path, in_memory=True).measurements.csi, csi[1:].conj())
    (tmp_path / "d.h5").unlink()
    np.testing.assert_array_equal(data.measurements.csi[-50:], csi[-50:])


def test_a_file_that_is_damaged_or_overwritten_is_named(hall, tmp_path):
    data = cc.load_dataset(path := shutil.copy(hall[1], tmp_path), in_memory=False)
    content = hall[1].read_bytes()
    value = hall[0].measurements.csi[-1, -1].tobytes()
    (tmp_path / "d.h5").write_bytes(content.replace(value, value[::-1]))
    with pytest.raises(cc.InputError, match=r"d\.h5.*(changed while|damaged)"):
        cc.fit(data, "pca")
    del data
    with pytest.raises(cc.InputError, match=r"d\.h5.*damaged"):
        cc.fit(cc.load_dataset(shutil.copy(path, tmp_path / "bad.h5"), in_memory=False), "pca")


def test_the_file_is_closed_once_the_dataset_is_gone(hall, tmp_path):
    for in_memory in (True, False):
        cc.fit(cc.load_dataset(path := shutil.copy(hall[1], tmp_path), in_memory=in_memory), "fingerprint")
        h5py.File(path, "r+").close()
