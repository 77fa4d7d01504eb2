import json

import numpy as np
import pytest
from pyproj import Geod

import channelchart as cc
from channelchart.scenario import geojson, load_scenario

SCENARIO = """
arrays = [{ layout = "line", antennas = 2, position_m = [1, 1, 2] }]
users = { count = 20 }
tracks = [{ kind = "goals", speed_mps = 1, interval_s = 1 }]
floor_plan = { file = "plan.geojson" }
"""
ROOM = np.array([[0, 0], [10, 0], [10, 4], [0, 4], [0, 0]])
PILLAR = np.array([[7, 1], [8, 1], [8, 2], [7, 2], [7, 1]])


def feature(shape, coordinates, **properties):
    geometry = {"type": shape, "coordinates": np.array(coordinates).tolist()}
    return {"type": "Feature", "geometry": geometry, "properties": properties or None}


def flat(scale=1):
    return [
        feature("Polygon", [ROOM * scale], kind="wall"),
        feature("MultiLineString", np.array([[[5, 0, 0], [5, 4, 0]]]) * scale, Material="glass", height=2 * scale),
        feature("Point", np.array([5, 3]) * scale, kind="door", width=0.8 * scale),
        feature("Polygon", [PILLAR * scale], height_m=1.5, material=None),
    ]


@pytest.fixture
def drawn(tmp_path):
    """Writes features beside a scenario, and gives that scenario's path."""

    def write(features, encoding="utf-8", **members):
        text = json.dumps({"type": "FeatureCollection", "features": features, **members})
        (tmp_path / "plan.geojson").write_text(text, encoding)
        (tmp_path / "site.toml").write_text(SCENARIO)
        return tmp_path / "site.toml"

    return write


@pytest.mark.parametrize(
    ("scale", "encoding", "overrides"),
    [(1, "utf-8-sig", {}), (1, "utf-16", {}), (1000, "utf-8", {"floor_plan.unit": "mm"})],
)
def test_a_drawing_gives_what_could_have_been_typed(drawn, scale, encoding, overrides):
    walls = [
        {"points_m": ROOM.tolist()},
        {"points_m": [[5, 0], [5, 4]], "doors_m": [[5, 3, 0.8]], "material": "glass", "height_m": 2},
    ]
    typed = {"walls": walls, "obstacles": [{"outline_m": PILLAR.tolist(), "height_m": 1.5}]}
    found = load_scenario(drawn(flat(scale), encoding), overrides).surfaces
    expected = load_scenario({"base": "hall", "floor_plan": typed}).surfaces
    np.testing.assert_allclose(found.ends_m, expected.ends_m)
    np.testing.assert_allclose(found.heights_m, expected.heights_m)
    assert found.materials.tolist() == expected.materials.tolist()


def test_typed_walls_add_to_a_file_and_a_file_replaces_inherited_walls(drawn):
    path = drawn([feature("Polygon", [ROOM])])
    extra = {"floor_plan.polygons": "walls", "floor_plan.walls": [{"points_m": [[5, 0], [5, 4]]}]}
    assert len(load_scenario(path, extra).surfaces) == 5
    swapped = load_scenario(
        "office", {"floor_plan.file": path.with_name("plan.geojson"), "floor_plan.polygons": "walls"}
    )
    assert (len(swapped.surfaces), swapped.area.polygon.area) == (4, 40)


def test_a_map_in_degrees_gives_its_buildings_in_metres(drawn, caplog):
    def degrees(points):
        x, y = np.transpose(points)
        start = np.full(len(x), 11.5), np.full(len(x), 48.1)
        return np.column_stack(Geod(ellps="WGS84").fwd(*start, np.degrees(np.arctan2(x, y)), np.hypot(x, y))[:2])

    tags = [{"height": "12,5 m"}, {"height": "40'"}, {"building:levels": "4", "building:material": "stone"}, {}]
    buildings = [feature("Polygon", [degrees(ROOM + 20 * n)], building="yes", **tag) for n, tag in enumerate(tags)]
    path = drawn([*buildings, feature("LineString", degrees(ROOM), highway="path"), {"geometry": None}])
    with pytest.raises(cc.InputError, match=r"origin = \{ latitude = 48.100\d+, longitude = 11.500"):
        load_scenario(path)
    with pytest.raises(cc.InputError, match="longitude before latitude"):
        load_scenario(path, {"floor_plan.origin": {"latitude": 11.5, "longitude": 48.1}})
    roofs = load_scenario(path, {"floor_plan.origin": {"latitude": 48.1, "longitude": 11.5}}).surfaces.roofs
    assert [roof.height_m for roof in roofs] == pytest.approx([12.5, 12.192, 12, 3])
    assert roofs[3].outline.bounds == pytest.approx((60, 60, 70, 64), abs=2e-3)
    assert "left out 1 " in caplog.text


def test_a_saved_dataset_is_made_again_without_the_drawing(drawn, tmp_path, cli):
    saved = tmp_path / "saved.h5"
    assert cli("simulate", drawn(flat()), "--seed", 7, "-o", saved).code == 0
    assert cli("simulate", tmp_path / "site.toml", "-o", tmp_path / "plan.geojson", "--force").code == 2
    (tmp_path / "plan.geojson").unlink()
    first = cc.load_dataset(saved)
    assert first.measurements.floor_plan.area == pytest.approx(9.85 * 3.85 - 0.15 * (3.85 - 0.65) - 1)
    for source in (saved, str(saved), first):
        np.testing.assert_array_equal(cc.simulate(source).measurements.csi, first.measurements.csi)
    assert (cc.simulate(saved, seed=0).positions != first.positions).any()


@pytest.mark.parametrize(
    ("features", "members", "message"),
    [
        (flat(1000), {}, "floor_plan.unit"),
        (flat(), {"crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}}, "Web Mercator"),
        ([], {}, "no line or polygon"),
        ([3], {}, "not valid GeoJSON"),
        ([feature("LineString", [[0, 0]])], {}, "not valid GeoJSON"),
        ([feature("LineString", [[0, 0], [np.inf, 1]])], {}, "finite"),
        ([feature("LineString", ROOM, height="tall")], {}, "Feature 1 .* height 'tall'"),
        ([feature("LineString", ROOM, material="straw")], {}, "Feature 1 .*material"),
        ([feature("LineString", ROOM, kind="obstacle")], {}, "can be: wall, door"),
        ([*flat(), feature("Point", [2, 2], kind="door")], {}, "Feature 5 .* no wall passes"),
        ([feature("Polygon", [ROOM])], {}, 'polygons = "walls"'),
    ],
)
def test_a_faulty_drawing_is_refused(drawn, features, members, message):
    with pytest.raises(cc.InputError, match=message):
        cc.simulate(drawn(features, **members))


def test_a_drawing_past_the_limit_is_refused(drawn, monkeypatch):
    monkeypatch.setattr(geojson, "MAX_CORNERS", 10)
    with pytest.raises(cc.InputError, match="number of corners"):
        load_scenario(drawn(flat()))
