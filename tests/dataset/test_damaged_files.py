"""What fuzzing the dataset and model readers found."""

import contextlib

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channelchart.dataset import load_dataset
from channelchart.experiments.usability import summarize
from channelchart.importers import import_dataset
from channelchart.methods.fitting import fit
from channelchart.methods.model import load_model
from channelchart.support.errors import InputError


@pytest.fixture(scope="module")
def saved(tmp_path_factory, small_dataset):
    folder, data = tmp_path_factory.mktemp("damaged"), small_dataset.rows(slice(40))
    data.save(folder / "data.h5")
    fit(data, "fingerprint").save(folder / "model.safetensors")
    return folder, data


def changed(path, at, value):
    content = bytearray(path.read_bytes())
    content[at % len(content)] = value
    (copy := path.with_stem("changed")).write_bytes(content)
    return copy


@pytest.mark.parametrize("reader", [load_dataset, summarize, import_dataset])
def test_a_damaged_chunk_index_does_not_give_zeros(saved, reader):
    path = saved[0] / "data.h5"
    with h5py.File(path) as file:
        address = file["csi"].id.get_chunk_info(0).byte_offset.to_bytes(8, "little")
    node = path.read_bytes().rindex(b"TREE", 0, path.read_bytes().index(address))
    with pytest.raises(InputError, match="damaged"):
        reader(changed(path, node + 6, 0))  # the node's number of entries


def test_a_damaged_number_format_does_not_rescale_the_csi(saved):
    path = saved[0] / "data.h5"
    exponent_bias = path.read_bytes().index(bytes([23, 8, 0, 23, 127])) + 4
    with pytest.raises(InputError, match="damaged"):
        load_dataset(changed(path, exponent_bias, 126))


@pytest.mark.parametrize("chunks", [None, (1, 1, 64, 64)])
def test_a_tiny_file_that_claims_hundreds_of_gigabytes_is_not_scanned(tmp_path, chunks):
    with h5py.File(tmp_path / "hollow.h5", "w") as file:
        file.create_dataset("csi", (10**7, 1, 64, 64), np.complex64, chunks=chunks)
    with pytest.raises(InputError, match="never written"):
        summarize(tmp_path / "hollow.h5")
    with pytest.raises(InputError, match="never written"):
        import_dataset(tmp_path / "hollow.h5", axes="sample,array,antenna,subcarrier", every=10**6)


@given(share=st.floats(0, 0.999))
def test_a_file_cut_anywhere_is_refused(saved, share):
    for name, reader in {"data.h5": load_dataset, "model.safetensors": load_model}.items():
        whole = (saved[0] / name).read_bytes()
        (saved[0] / "cut").write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError):
            reader(saved[0] / "cut")


@settings(max_examples=100)
@given(at=st.integers(0, 3000), value=st.integers(0, 255))
def test_a_changed_byte_never_changes_a_models_positions(saved, at, value):
    folder, data = saved
    with contextlib.suppress(InputError):
        positions = load_model(changed(folder / "model.safetensors", at, value)).locate(data)
        np.testing.assert_array_equal(positions, load_model(folder / "model.safetensors").locate(data))


@pytest.mark.parametrize(
    ("dtype", "attributes"), [("c8", {"version": [1, 2]}), ("c8", {"format": [1, 2]}), ([("r", "S3"), ("i", "S3")], {})]
)
def test_odd_types_are_input_errors(tmp_path, dtype, attributes):
    with h5py.File(tmp_path / "odd.h5", "w") as file:
        file["csi"] = np.zeros((4, 1, 2, 1), dtype)
        file.attrs.update(attributes)
    with pytest.raises(InputError):
        load_dataset(tmp_path / "odd.h5")
