import json

import h5py
import numpy as np
import pytest
import shapely

import channelchart as cc
from channelchart.measurements.floor_plan import as_floor_plan

ROOM = shapely.box(0, 0, 10, 6).difference(shapely.box(4, 2, 6, 4))
GEOMETRY = json.loads(shapely.to_geojson(ROOM))


def feature(geometry):
    return {"type": "Feature", "properties": {"name": "Büro"}, "geometry": json.loads(shapely.to_geojson(geometry))}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rooms_saved_as_features_are_joined(tmp_path, encoding):
    halves = [ROOM.intersection(shapely.box(x, 0, x + 5, 6)) for x in (0, 5)]
    features = [feature(shapely.force_3d(half)) for half in halves] + [feature(shapely.Point(1, 1))]
    text = json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)
    (tmp_path / "plan.geojson").write_text(text, encoding)
    assert as_floor_plan(tmp_path / "plan.geojson").equals(ROOM)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("{not json", "not valid GeoJSON"),
        (shapely.LineString([(0, 0), (1, 1)]), "LineString"),
        (shapely.Polygon(), "no area"),
        (3, "floor_plan must be"),
        ("absent.geojson", "does not exist"),
    ],
)
def test_what_is_no_plan_is_refused(given, cause):
    with pytest.raises(cc.InputError, match=cause):
        as_floor_plan(given)


def test_a_dataset_keeps_its_plan_and_line_of_sight(tmp_path):
    is_seen = np.arange(10).reshape(5, 2) % 3 == 0
    data = cc.Dataset(cc.Measurements(np.ones((5, 2, 1, 1), complex), floor_plan=GEOMETRY), line_of_sight=is_seen)
    data.rows(slice(1, None)).save(tmp_path / "d.h5")
    loaded = cc.load_dataset(tmp_path / "d.h5")
    assert loaded.measurements.floor_plan.equals(ROOM)
    assert np.array_equal(loaded.line_of_sight, is_seen[1:])


def test_a_dataset_cannot_name_a_file_as_its_plan(tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps(GEOMETRY))
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file["csi"], file["floor_plan"] = np.ones((5, 2, 1, 1), np.complex64), str(tmp_path / "plan.json")
    with pytest.raises(cc.InputError, match="not valid GeoJSON"):
        cc.load_dataset(tmp_path / "d.h5")
