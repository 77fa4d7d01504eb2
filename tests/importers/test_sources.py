"""The order of numbered files, formats of other packages, and floor plans."""

import json

import numpy as np
import pytest
from scipy.io import savemat

from channelchart.importers import import_dataset
from channelchart.support.errors import InputError

AXES = "antenna,repeat,sample"
NUMBERS = [1, 2, 10, 11]


@pytest.fixture
def spots(tmp_path):
    for number in NUMBERS:
        savemat(tmp_path / f"spot{number}.mat", {"H": np.full((3, 2), number + 0j)})
    return sorted(tmp_path.glob("spot*.mat"))


def test_a_shells_order_is_not_paired_with_a_table_on_trust(spots, text, tmp_path):
    places = text("x,y\n" + "".join(f"{number},0\n" for number in NUMBERS))
    with pytest.raises(InputError, match=r"spot10.mat comes before spot2.mat.*--order numeric"):
        import_dataset([*spots, places], axes=AXES)
    for files, order in ([*spots, places], "numeric"), ([tmp_path, places], None):
        data = import_dataset(files, axes=AXES, order=order)
        np.testing.assert_array_equal(data.measurements.csi[:, 0, 0, 0], data.positions[:, 0])
    data = import_dataset([*spots, places], axes=AXES, order="listed")
    assert data.measurements.csi[::2, 0, 0, 0].tolist() == [1, 10, 11, 2]


def test_a_table_that_names_the_files_is_paired_by_name(spots, text):
    rows = "File name,x,y\nspot11.mat,11,0\nspot2,2,0\nspot1.mat,1,0\n"
    data = import_dataset([*spots, text(rows + "spot10.mat,10,0\n")], axes=AXES)
    np.testing.assert_array_equal(data.measurements.csi[:, 0, 0, 0], data.positions[:, 0])
    for last, cause in ("spot3.mat,3,0\n", "'spot3.mat', which fits 0"), ("", "lacks .*spot10.mat"):
        with pytest.raises(InputError, match=cause):
            import_dataset([*spots, text(rows + last)], axes=AXES)


PLUGIN = """
import numpy as np
from channelchart.importers import Format, Recording

def open_files(request):
    return [Recording.in_memory(str(p), np.fromfile(p, np.complex64).reshape(-1, 1, 2, 1)) for p in request.files]

FORMAT = Format("raw samples", lambda path, options: path.suffix == ".raw", open_files, suffixes=(".raw",))
"""


@pytest.fixture
def install(tmp_path, text, monkeypatch):
    def package(target):
        (tmp_path / "raw_importer-1.dist-info").mkdir()
        text("Name: raw-importer\nVersion: 1\n", "raw_importer-1.dist-info/METADATA")
        text(f"[channelchart.importers]\nraw = {target}\n", "raw_importer-1.dist-info/entry_points.txt")
        text(PLUGIN, "raw_importer.py")
        monkeypatch.syspath_prepend(tmp_path)

    return package


def test_a_package_adds_a_format(install, tmp_path, text, random_csi):
    random_csi(4, 2).tofile(path := tmp_path / "a.raw")
    with pytest.raises(InputError, match="no known format"):
        import_dataset(path)
    install("raw_importer:FORMAT")
    data = import_dataset([path, text("x,y\n0,0\n1,0\n2,0\n3,0\n")], every=2)
    np.testing.assert_array_equal(data.measurements.csi[:, 0, :, 0], random_csi(4, 2)[::2])
    assert data.positions[:, 0].tolist() == [0, 2]


def test_an_entry_that_is_no_format_is_named(install, spots):
    install("raw_importer:open_files")
    with pytest.raises(InputError, match="importer 'raw'"):
        import_dataset(spots[0], axes=AXES)


def polygon(corners):
    return json.dumps({"type": "Polygon", "coordinates": [[*corners.tolist(), corners[0].tolist()]]})


ROOM = np.array([[0, 0], [8, 0], [8, 5], [0, 5]])


def test_a_floor_plan_is_stored_in_metres_and_kept(cli, spots, text, tmp_path):
    plan, output = text(polygon(1000 * ROOM), "plan.geojson"), tmp_path / "data.h5"
    done = cli("import", spots[0], "--axes", AXES, "--floor-plan", plan, "--position-unit", "mm", "-o", output)
    assert "covers 40 square metres" in done.out
    assert import_dataset(output).measurements.floor_plan.bounds == (0, 0, 8, 5)
    assert import_dataset(output, floor_plan="none").measurements.floor_plan is None


def test_a_floor_plan_in_degrees_is_projected_with_the_positions(spots, text):
    plan = text(polygon([9, 45] + ROOM / [78_847, 111_132]), "plan.geojson")
    data = import_dataset([spots[0], text("lat,lon\n45,9\n")], axes=AXES, floor_plan=plan)
    np.testing.assert_allclose(
        data.measurements.floor_plan.bounds - np.tile(data.positions[0], 2), [0, 0, 8, 5], atol=0.01
    )
