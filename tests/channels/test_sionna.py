"""The Sionna RT generator, against the real thing. Each new kind of call compiles for seconds, so there are few."""

import json
import os
from contextlib import closing
from importlib.util import find_spec

import numpy as np
import psutil
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from channelchart.channels import simulate
from channelchart.channels.sionna import generator, process
from channelchart.channels.sionna.ground import plan_from_triangles
from channelchart.channels.sionna.meshes import meshes
from channelchart.scenario import load_scenario
from channelchart.support.errors import InputError

needs_sionna = pytest.mark.skipif(not find_spec("sionna"), reason="needs Sionna RT")

WAVELENGTH_M = 299_792_458 / 3e9
# Sionna's single precision could not hold these coordinates.
CORNER_M = np.array([500_000, 5_000_000, 0])
USERS_M = np.array([[4, 3, 1.5], [8, 7, 1.5], [12, 2, 1.5], [15, 8, 1.5]])
ORIGIN_M = np.array([2, 5, 2.5])
SCENE = """<scene version="2.1.0">
    <bsdf type="itu-radio-material" id="m"><string name="type" value="{material}"/></bsdf>
    <shape type="obj" id="s"><string name="filename" value="{mesh}"/><ref id="m" name="bsdf"/></shape>
</scene>"""
# Ground that rises by 0.1 m a metre along x, and the four walls of a house from (4, 4) to (8, 8).
HILL = """v 0 0 0\nv 20 0 2\nv 20 10 2\nv 0 10 0\nf 1 2 3 4
v 4 4 0\nv 8 4 0\nv 8 8 0\nv 4 8 0\nv 4 4 6\nv 8 4 6\nv 8 8 6\nv 4 8 6
f 5 6 10 9\nf 6 7 11 10\nf 7 8 12 11\nf 8 5 9 12\n"""


def scenario(offsets_m, corner_m=(0, 0, 0), **settings):
    return {
        "arrays": [{"layout": "free", "offsets_m": offsets_m, "position_m": (ORIGIN_M + corner_m).tolist()}],
        "radio": {"carrier_hz": 3e9, "subcarriers": 5, "bandwidth_hz": 100e6, "snr_db": np.inf},
        "area": {"x_m": [corner_m[0], corner_m[0] + 20], "y_m": [corner_m[1], corner_m[1] + 10]},
        "channel": {"generator": "sionna", "sionna": {"depth": 1, "rays": 500, "diffraction": False}},
    } | settings


def two_rooms(offsets_m):
    """A metal wall at x = 10 that reaches far beyond the area, and no floor."""
    wall = {"points_m": (CORNER_M[:2] + np.array([[10, -20], [10, 30]])).tolist(), "material": "metal", "height_m": 9}
    tracks = [{"kind": "points", "points_m": (USERS_M + CORNER_M).tolist()}]
    return scenario(offsets_m, CORNER_M.tolist(), floor_plan={"walls": [wall], "floor": False}, tracks=tracks)


def closed_form(measurements):
    """The CSI of `two_rooms`: the direct path less that from the mirror image, and nothing through the wall."""
    antennas_m = measurements.antenna_positions_m[0] - CORNER_M
    csi = 0
    for sign, sources_m in ((1, USERS_M), (-1, USERS_M * [-1, 1, 1] + [20, 0, 0])):
        ranges_m = np.linalg.norm(sources_m[:, None] - antennas_m, axis=-1)[..., None]
        phases = np.exp(-2j * np.pi * ranges_m * measurements.frequencies_hz / 299_792_458)
        csi = csi + sign * WAVELENGTH_M / (4 * np.pi * ranges_m) * phases
    return csi * ((USERS_M[:, None, 0] < 10) == (antennas_m[:, 0] < 10))[..., None]


@pytest.fixture(scope="module")
def one_process():
    with closing(process.TracerProcess()) as tracer:
        yield tracer


@pytest.fixture
def real(one_process, monkeypatch):
    """Simulations share one process, which takes seconds to start."""
    monkeypatch.setattr(generator, "TracerProcess", lambda: one_process)
    monkeypatch.setattr(one_process, "close", lambda: None)


@pytest.fixture
def hill(tmp_path):
    def write(material="concrete", mesh="hill.obj"):
        (tmp_path / "hill.obj").write_text(HILL)
        (tmp_path / "hill.xml").write_text(SCENE.format(material=material, mesh=mesh))
        return {"channel.sionna.scene": tmp_path / "hill.xml", "channel.sionna.depth": 0, "users.count": 60}

    return write


@needs_sionna
def test_a_wall_reflects_and_blocks_as_the_closed_form_says(real, monkeypatch):
    monkeypatch.setattr(generator, "MOST_USERS_PER_CALL", 3)
    plan = two_rooms([[0, -0.05, 0], [0.02, 0.05, 0.03]])
    data = simulate(plan, workers=2)
    expected = closed_form(data.measurements)
    np.testing.assert_allclose(data.measurements.csi[:, 0], expected, atol=0.03 * abs(expected).max())
    assert data.line_of_sight[:, 0].tolist() == [True, True, False, False]
    assert data.provenance["generator"] == "sionna"
    assert not shapely.contains_xy(data.measurements.floor_plan, *(CORNER_M[:2] + np.array([10, 5])))
    np.testing.assert_array_equal(simulate(data, workers=1, chunk_size=1).measurements.csi, data.measurements.csi)


@needs_sionna
def test_each_antenna_of_a_wide_array_hears_its_own_room(real, monkeypatch):
    monkeypatch.setattr(generator, "MOST_USERS_PER_CALL", 3)
    data = simulate(two_rooms([[0, 0, 0], [17, 0, 0]]))
    expected = closed_form(data.measurements)
    np.testing.assert_allclose(data.measurements.csi[:, 0], expected, atol=0.01 * abs(expected).max())
    assert data.line_of_sight[:, 0].tolist() == [False, False, True, True]  # The middle is at x = 10.5.


@needs_sionna
def test_users_of_a_scene_file_stand_on_its_ground_outside_its_houses(real, hill, tmp_path, monkeypatch):
    monkeypatch.setattr(generator, "FIRST_ROOM", 16)  # Fewer than are in sight.
    data = simulate(scenario([[0, 0, 0]]), 0, hill())
    house = shapely.box(4, 4, 8, 8)
    np.testing.assert_allclose(data.positions[:, 2], 1.5 + data.positions[:, 0] / 10, atol=2e-3)
    assert shapely.distance(house, shapely.points(data.positions[:, :2])).min() > 0.2
    assert data.measurements.floor_plan.area == pytest.approx(200 - house.area, abs=2)
    sights = shapely.linestrings([[ORIGIN_M[:2], user] for user in data.positions[:, :2]])
    np.testing.assert_array_equal(data.line_of_sight[:, 0], ~shapely.intersects(house, sights))
    np.testing.assert_array_equal(data.measurements.csi.any(axis=(2, 3)), data.line_of_sight)
    assert 16 < data.line_of_sight.sum() < 60

    assert json.loads(data.provenance["scenario"])["channel"]["sionna"]["scene"] == "hill.xml"
    with pytest.raises(InputError, match=r"does not hold its scene, 'hill\.xml'"):
        simulate(data)
    again = simulate(data, overrides={"channel.sionna.scene": tmp_path / "hill.xml"})
    np.testing.assert_array_equal(again.measurements.csi, data.measurements.csi)


@needs_sionna
@pytest.mark.parametrize(
    ("files", "overrides", "message"),
    [
        ({}, {"channel.sionna.scene": "munchen"}, "Did you mean 'munich'"),
        ({}, {"channel.sionna.scene": "absent.xml"}, "does not exist"),
        ({"mesh": "lost.obj"}, {}, "lost.obj.*not found"),
        ({"material": "cheese"}, {}, r"^[^\n]*material type \"cheese\"[^\n]*$"),
        ({}, {"radio.carrier_hz": 0.5e9}, r"concrete.*0\.5 GHz"),
        ({}, {"channel.sionna.scene": "Box", "area.x_m": [100, 110]}, "spans x = -5 to 5 m"),
    ],
)
def test_what_is_wrong_with_a_scene_is_named(real, hill, files, overrides, message):
    with pytest.raises(InputError, match=message):
        simulate(scenario([[0, 0, 0]]), 0, hill(**files) | overrides)


def test_a_missing_package_is_named_and_nothing_stands_in(monkeypatch, cli, tmp_path):
    monkeypatch.setattr(process, "find_spec", lambda name: None)
    outcome = cli("simulate", "munich", "-o", tmp_path / "d.h5")
    assert (outcome.code, "channelchart[raytracing]" in outcome.err) == (2, True)
    assert not list(tmp_path.iterdir())


@needs_sionna
def test_an_abort_by_llvm_gives_advice_and_leaves_no_process(monkeypatch, tmp_path):
    (tmp_path / "drjit.py").write_text("import os; os.write(2, b'LLVM ERROR: Cannot select'); os._exit(134)")
    monkeypatch.syspath_prepend(tmp_path)
    before = psutil.Process(os.getpid()).children()
    with pytest.raises(InputError, match=r"libllvm19.*DRJIT_LIBLLVM_PATH.*Cannot select"):
        simulate("munich")
    assert psutil.Process(os.getpid()).children() == before


def test_there_must_be_something_to_trace():
    with pytest.raises(InputError, match="needs something to trace"):
        load_scenario("hall", {"channel.generator": "sionna"})
    with pytest.raises(InputError, match="only the sionna generator reads"):
        load_scenario("munich", {"channel.generator": "builtin"})


@given(
    st.floats(1, 6), st.floats(1, 3), st.floats(0.5, 4), st.floats(0.1, 2.9), st.sampled_from([False, {"height_m": 3}])
)
def test_cutting_a_plans_meshes_gives_its_ground_again(x_m, y_m, side_m, height_m, ceiling):
    obstacle = {"x_m": [x_m + 3, x_m + 3 + side_m], "y_m": [y_m, y_m + side_m]}
    site = load_scenario(
        scenario([[0, 0, 0]], floor_plan={"obstacles": [obstacle], "ceiling": ceiling}, users={"count": 1})
    )
    triangles_m = np.concatenate([mesh.vertices_m[mesh.faces] for mesh in meshes(site.surfaces, np.zeros(3))])
    plan = plan_from_triangles(triangles_m, height_m, site.area.polygon, 0.2)
    found = site.model_copy(update={"floor_plan": plan}).open_ground
    assert site.open_ground.covers(found)
    assert found.hausdorff_distance(site.open_ground) < 0.15


def test_outdoor_users_keep_from_under_a_house_that_floats():
    area, roof_m = shapely.box(0, 0, 20, 10), np.array([[[2, 2, 9], [8, 2, 9], [2, 8, 9]]], float)
    (obstacle,) = plan_from_triangles(roof_m, 1.5, area, 0.2).obstacles
    assert shapely.Polygon(obstacle.outline_m).hausdorff_distance(shapely.Polygon(roof_m[0, :, :2])) < 0.25
    assert plan_from_triangles(roof_m * [1, 1, 0], 1.5, area, 0.2) is None
