"""MATLAB's cells and struct arrays, and tables of records."""

import h5py
import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from channelchart.importers import import_dataset
from channelchart.support.errors import InputError

AXES = "sample,antenna,subcarrier"
POSITIONS = np.arange(18.0).reshape(6, 3)


def cells(items, shape=(1, -1)):
    array = np.empty(len(items), object)
    for at, item in enumerate(items):
        array[at] = item
    return array.reshape(shape)


def save_v73(path, variables):
    """A cell array, and each field of a struct array, holds references into the group #refs#."""

    def store(group, name, value):
        if isinstance(value, dict):
            inner = group.create_group(name)
            for field, own in value.items():
                store(inner, field, own)
            return inner
        if value.dtype.names:
            return store(group, name, {field: value[field] for field in value.dtype.names})
        stored = value.T
        if value.dtype.hasobject:
            refs = file.require_group("#refs#")
            links = [store(refs, str(next(numbers)), np.atleast_2d(item)).ref for item in stored.flat]
            return group.create_dataset(name, data=np.array(links, h5py.ref_dtype).reshape(stored.shape))
        is_complex = np.iscomplexobj(value)
        dataset = group.create_dataset(
            name, data=np.rec.fromarrays([stored.real, stored.imag], names="real,imag") if is_complex else stored
        )
        if not value.size:
            dataset.attrs["MATLAB_empty"] = 1
        return dataset

    numbers = iter(range(1000))
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            store(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.fixture(params=[savemat, save_v73])
def mat(request, tmp_path):
    return lambda **variables: request.param(tmp_path / "a.mat", variables) or tmp_path / "a.mat"


def test_a_cell_for_each_user_and_an_empty_cell(mat, random_csi):
    csi = random_csi(6, 4, 5)
    data = import_dataset(mat(H=cells([*csi[:5], np.zeros((0, 0))]), rx_position=POSITIONS.T), axes=AXES)
    np.testing.assert_array_equal(data.measurements.csi[:5, 0], csi[:5])
    assert np.isnan(data.measurements.csi[5]).all()
    np.testing.assert_array_equal(data.positions, POSITIONS)


def test_a_grid_of_cells(mat, random_csi):
    csi = random_csi(6, 2, 4, 5)
    data = import_dataset(mat(H=cells(csi.reshape(12, 4, 5), (6, 2))), axes="sample,array,antenna,subcarrier")
    np.testing.assert_array_equal(data.measurements.csi, csi)


def test_a_struct_for_each_packet(mat, random_csi):
    csi, packets = random_csi(6, 4, 5), np.empty((1, 6), [("csi", object), ("pos", object), ("time", object)])
    packets[0] = [(csi[n], POSITIONS[n], n / 2) for n in range(6)]
    data = import_dataset(mat(trace=packets), axes=AXES)
    np.testing.assert_array_equal(data.measurements.csi[:, 0], csi)
    np.testing.assert_array_equal(data.positions, POSITIONS)
    assert data.measurements.timestamps_s[3] == 1.5


def test_cells_of_unequal_shape_do_not_let_the_positions_pass_for_the_csi(mat, random_csi):
    with pytest.raises(InputError, match=r"Entry 2 of H has shape \(4, 3\)"):
        import_dataset(mat(H=cells([random_csi(4, 5), random_csi(4, 3)]), xyz=POSITIONS), axes="sample,antenna")


@pytest.mark.parametrize(("others", "cause"), [({"H": sparse.eye(6).tocsc()}, "full"), ({"H": "text"}, "--csi")])
def test_positions_are_never_the_csi(tmp_path, others, cause):
    savemat(tmp_path / "a.mat", others | {"rx_position": POSITIONS})
    with pytest.raises(InputError, match=cause):
        import_dataset(tmp_path / "a.mat", axes="sample,antenna")


@pytest.mark.parametrize("name", ["table.h5", "table.npy"])
def test_a_table_of_records(tmp_path, random_csi, name):
    fields = [("response", "c8", (4, 5)), ("timestamp_ms", "f8"), ("x", "f8"), ("y", "f8"), ("label", "S4")]
    records = np.zeros(6, fields)
    records["response"], records["timestamp_ms"], records["x"] = random_csi(6, 4, 5), 200 * np.arange(6), range(6)
    np.save(tmp_path / "table.npy", records)
    with h5py.File(tmp_path / "table.h5", "w") as file:
        file["run/records"] = records
    data = import_dataset(tmp_path / name, axes=AXES, every=2)
    np.testing.assert_array_equal(data.measurements.csi[:, 0], records["response"][::2])
    assert data.measurements.timestamps_s.tolist() == [0, 0.4, 0.8] and data.positions[:, 0].tolist() == [0, 2, 4]
