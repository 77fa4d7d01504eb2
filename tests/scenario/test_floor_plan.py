import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from channelchart.scenario import load_scenario, place_users
from channelchart.support.errors import InputError

OUTER = {"points_m": [[0, 0], [10, 0], [10, 4], [0, 4], [0, 0]]}
PARTITION = {"points_m": [[5, 0], [5, 4]], "doors_m": [[5, 3]]}
GOALS = {"kind": "goals", "speed_mps": 1.5, "interval_s": 0.2}


def site(plan, tracks=(), count=200, array_m=(1, 1, 2), **others):
    arrays = [{"layout": "line", "antennas": 2, "position_m": array_m}]
    values = {"arrays": arrays, "floor_plan": plan, "users": {"count": count}, "tracks": list(tracks)}
    return load_scenario(values | others)


def walls_of(scenario):
    return shapely.MultiLineString(list(scenario.surfaces.ends_m))


def test_walls_take_their_own_keys_then_the_plans_then_the_ceilings():
    plan = {
        "walls": [OUTER, PARTITION | {"material": "itu_Glass", "height_m": 1.8, "thickness_m": 0.01}],
        "obstacles": [{"x_m": [7, 8], "y_m": [1, 2], "material": "metal"}],
        "material": "brick",
        "ceiling": {"height_m": 2.7},
    }
    surfaces = site(plan).surfaces
    assert surfaces.ends_m[4:6].tolist() == [[[5, 0], [5, 2.5]], [[5, 3.5], [5, 4]]]
    assert surfaces.materials.tolist() == ["brick"] * 4 + ["glass"] * 2 + ["metal"] * 4
    assert surfaces.heights_m.tolist() == [2.7] * 4 + [1.8] * 2 + [2.7] * 4
    assert surfaces.thicknesses_m.tolist() == [0.15] * 4 + [0.01] * 2 + [0.15] * 4
    assert surfaces.obstacle.tolist() == [-1] * 6 + [0] * 4
    assert (surfaces.roofs[0].outline.area, surfaces.floor.height_m, surfaces.ceiling.outline.area) == (1, 0, 40)


@pytest.mark.parametrize("order", [1, -1])
def test_an_obstacle_lies_to_the_left_of_its_sides(order):
    block = {"outline_m": [[2, 2], [8, 2], [8, 8], [2, 8]][::order], "holes_m": [[[4, 4], [6, 4], [5, 6]]]}
    surfaces = site({"obstacles": [block]}).surfaces
    x, y = (surfaces.ends_m[:, 1] - surfaces.ends_m[:, 0]).T
    left = surfaces.ends_m.mean(axis=1) + 0.01 * np.column_stack([-y, x])
    assert shapely.contains_xy(surfaces.roofs[0].outline, *left.T).sum() == 7


@given(st.floats(0, 6.3))
def test_two_rooms_share_one_wall_and_its_door_and_a_window_replaces_the_wall(angle):
    def turned(*points):
        return (np.array(points) @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]).tolist()

    walls = [
        {"points_m": turned([0, 0], [5, 0], [5, 4], [0, 4], [0, 0]), "doors_m": turned([5, 3])},
        {"points_m": turned([5, 0], [10, 0], [10, 4], [5, 4], [5, 0])},
        {"points_m": turned([1, 0], [3, 0]), "material": "glass"},
    ]
    surfaces = site({"walls": walls}).surfaces
    lengths_m = np.linalg.norm(np.diff(surfaces.ends_m, axis=1)[:, 0], axis=1)
    assert [lengths_m[surfaces.materials == name].sum() for name in ("concrete", "glass")] == pytest.approx([29, 2])


def test_a_door_may_lie_across_the_first_corner_of_a_closed_wall():
    assert walls_of(site({"walls": [OUTER | {"doors_m": [[0, 0, 2]]}]})).length == pytest.approx(26)


def test_the_area_is_what_the_outer_walls_enclose_or_else_the_box():
    bent = {"points_m": [[0, 0], [10, 0], [10, 4], [4, 4], [4, 9], [0, 9], [0, 0.1]], "doors_m": [[5, 0]]}
    assert site({"walls": [bent]}).area.polygon.area == pytest.approx(60)
    beside = {"walls": [bent], "obstacles": [{"x_m": [11, 12], "y_m": [0, 1]}]}
    assert site(beside).area.bounds.tolist() == [[0, 0], [12, 9]]
    assert load_scenario(site(beside), {"floor_plan.obstacles": []}).area.polygon.area == pytest.approx(60)


def test_the_environment_suits_the_plan_unless_it_is_given():
    wide = {"walls": [{"points_m": [[0, 0], [200, 0], [200, 90]]}]}
    sites = site({"walls": [OUTER]}), site(wide), site(wide | {"ceiling": {"height_m": 9}})
    assert [scenario.channel.environment for scenario in sites] == ["indoor-office", "umi", "indoor-office"]
    assert site(wide, channel={"environment": "berlin-los"}).channel.environment == "berlin-los"


@pytest.mark.parametrize("name", ["office", "warehouse", "city"])
def test_users_of_the_bundled_sites_roam_at_varying_speed_and_meet_no_wall(name):
    scenario = load_scenario(name)
    tracks = place_users(scenario).positions_m[:, :2].reshape(8, -1, 2)
    assert not shapely.intersects(shapely.linestrings(tracks), walls_of(scenario)).any()
    assert shapely.contains_xy(scenario.open_ground, *tracks.T).all()
    assert np.histogram2d(*tracks.reshape(-1, 2).T, 3, scenario.area.bounds.T)[0].all()
    shares = np.linalg.norm(np.diff(tracks, axis=1), axis=-1) / scenario.tracks[0].step_m
    assert shares.max() <= 1 and np.quantile(shares, 0.1) < 0.55 and np.quantile(shares, 0.9) > 0.8


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([[GOALS], [GOALS | {"kind": "random-walk"}], []]))
def test_in_any_plan_users_keep_their_clearance(seed, tracks):
    rng = np.random.default_rng(seed)
    walls = [{"points_m": ends.tolist(), "doors_m": [ends.mean(0).tolist()]} for ends in rng.uniform(0, 9, (6, 2, 2))]
    scenario = site({"walls": walls, "clearance_m": 0.3}, tracks)
    points = place_users(scenario, seed).positions_m[:, :2]
    assert shapely.MultiPoint(points).distance(walls_of(scenario)) > 0.3
    assert not (tracks and shapely.LineString(points).intersects(walls_of(scenario)))


def test_users_find_the_one_door_and_more_samples_only_lengthen_their_walk():
    few, many = (place_users(site({"walls": [OUTER, PARTITION]}, [GOALS], count)).positions_m for count in (90, 900))
    np.testing.assert_allclose(few, many[:90])
    crossings = np.flatnonzero(np.diff(many[:, 0] > 5))
    assert len(crossings) > 10 and (abs(many[crossings, 1] - 3) < 0.5).all()


def test_a_forgotten_door_is_pointed_out(caplog):
    x = place_users(site({"walls": [OUTER, {"points_m": [[4, 0], [4, 4]]}]}, [GOALS])).positions_m[:, 0]
    assert x.min() > 4 and "only 61% of the area" in caplog.text


def test_waypoints_may_use_a_door_but_not_a_wall():
    def walk(y):
        return site({"walls": [OUTER, PARTITION]}, [GOALS | {"kind": "waypoints", "points_m": [[1, y], [9, y]]}], None)

    assert len(place_users(walk(3))) == 27
    with pytest.raises(InputError, match=r"tracks.0 meets a wall .* at \(4.925, 1\)"):
        place_users(walk(1))


def test_an_array_is_judged_by_where_its_antennas_are():
    plan = {"walls": [OUTER, PARTITION | {"height_m": 2}], "obstacles": [{"x_m": [7, 8], "y_m": [1, 2]}]}

    def spread(*offsets_m):
        return site(plan, arrays=[{"layout": "free", "position_m": [0, 0, 0], "offsets_m": offsets_m}])

    assert len(place_users(spread([1, 1, 1], [9, 1, 1], [5, 1, 2.5]))) == 200
    with pytest.raises(InputError, match="inside an obstacle"):
        place_users(spread([1, 1, 1], [7.5, 1.5, 1]))


@pytest.mark.parametrize(
    ("plan", "others", "message"),
    [
        ({"fille": "a.geojson"}, {}, "Did you mean 'file'"),
        ({"walls": [OUTER], "unit": "mm"}, {}, "always in metres"),
        ({}, {}, "give walls, obstacles or a file"),
        ({"walls": [PARTITION]}, {}, r"add \[area\]"),
        ({"walls": [OUTER | {"material": "steel"}]}, {}, "walls.0.material.*'metal'"),
        ({"walls": [OUTER | {"doors_m": [[5, 2]]}]}, {}, "2 m off its wall"),
        ({"obstacles": [{"outline_m": [[0, 0], [4, 4], [4, 0], [0, 4]]}]}, {}, "crosses itself"),
        ({"walls": [OUTER], "obstacles": [{"x_m": [0, 2], "y_m": [0, 2]}]}, {}, "raise it above 3 m"),
        ({"walls": [OUTER, PARTITION]}, {"array_m": (5, 1, 2)}, r"line of a wall at \(5, 1\)"),
        ({"walls": [OUTER]}, {"array_m": (690e3, 5330e3, 2)}, "same frame"),
        ({"walls": [OUTER], "ceiling": {"height_m": 1}}, {}, "users.height_m"),
        ({"walls": [OUTER], "clearance_m": 2}, {"tracks": [GOALS]}, "no room"),
        ({"walls": [OUTER]}, {"tracks": [GOALS | {"min_speed_mps": 2}]}, "top speed"),
        ({"walls": [OUTER]}, {"tracks": [GOALS | {"speed_mps": 1e6}]}, "number of goals"),
        ({"walls": [OUTER]}, {"tracks": [{"kind": "points", "points_m": [[1, 1], [11, 1]]}]}, r"at \(11, 1\)"),
    ],
)
def test_a_contradictory_plan_is_refused(plan, others, message):
    with pytest.raises(InputError, match=message):
        place_users(site(plan, **others))
