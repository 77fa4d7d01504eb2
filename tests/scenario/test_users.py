import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from channelchart.scenario import load_scenario, place_users
from channelchart.support.errors import InputError

STEADY = {"speed_mps": 2, "interval_s": 0.25}
WANDERERS = [{"kind": "random-walk", **STEADY}, {"kind": "street-grid", "block_m": 2, **STEADY}]


def placed(tracks, count=None, name="hall", seed=0):
    return place_users(load_scenario(name, {"tracks": tracks, "users.count": count}), seed)


@given(st.sampled_from(["hall-u", "hall-hole"]), st.sampled_from([[], *([w] for w in WANDERERS)]), st.integers(0, 999))
def test_nobody_leaves_the_area(name, tracks, seed):
    points = placed(tracks, 300, name, seed).positions_m[:, :2]
    area = load_scenario(name).area
    outline, holes = area.outline_m or [(0, 0), (16, 0), (16, 16), (0, 16)], area.holes_m
    assert Path(outline).contains_points(points).all()
    assert not any(Path(hole).contains_points(points).any() for hole in holes)


@given(st.sampled_from(WANDERERS), st.integers(1, 200), st.integers(1, 9))
def test_wanderers_share_the_count_and_keep_their_speed(kind, count, users):
    result = placed([kind | {"users": users}], count)
    sizes = np.bincount(result.track)
    assert (sizes.sum(), len(sizes)) == (count, min(count, users))
    assert np.ptp(sizes) <= 1
    same = np.diff(result.track) == 0
    assert (np.linalg.norm(np.diff(result.positions_m, axis=0), axis=1)[same] <= 0.5 + 1e-9).all()
    np.testing.assert_allclose(np.diff(result.timestamps_s)[same], 0.25)


@pytest.mark.parametrize("kind", WANDERERS)
def test_a_long_route_covers_the_area(kind):
    points = placed([kind], 3000).positions_m
    assert (np.histogram2d(points[:, 0], points[:, 1], 4, [[0, 16], [0, 16]])[0] > 30).all()


def test_streets_run_along_the_axes():
    x, y, _ = placed(WANDERERS[1:], 200).positions_m.T
    assert (np.isclose(x % 2, 1) | np.isclose(y % 2, 1)).all()


def test_static_users_fill_what_the_tracks_leave():
    result = placed([WANDERERS[0] | {"users": 2, "samples": 3}, WANDERERS[1] | {"samples": 2}], 10)
    assert result.track.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, -1, -1]
    assert np.isnan(result.timestamps_s).tolist() == [False] * 8 + [True] * 2


@pytest.mark.parametrize("count", [100, 234, 1000])
def test_a_smaller_count_gives_the_first_samples(count):
    few, many = (place_users(load_scenario("vanilla-los", {"users.count": n})) for n in (count, 2048))
    np.testing.assert_array_equal(few.positions_m, many.positions_m[:count])


def test_waypoints_are_followed_once_or_to_and_fro():
    track = {"kind": "waypoints", "points_m": [[0, 0], [1, 0]], **STEADY}
    assert placed([track]).positions_m[:, 0].tolist() == [0, 0.5, 1]
    assert placed([track | {"samples": 6}]).positions_m[:, 0].tolist() == [0, 0.5, 1, 0.5, 0, 0.5]


def test_a_closed_route_goes_round_again():
    track = {"kind": "waypoints", "points_m": [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], "samples": 16, **STEADY}
    points = placed([track]).positions_m
    np.testing.assert_allclose(points[:8], points[8:])


@pytest.mark.parametrize(
    ("extra", "message"),
    [({"times_s": [1, 1]}, "same time"), ({"user": [0, 0]}, "needs a time"), ({"times_s": [1]}, "1 entries for 2")],
)
def test_listed_points_must_make_sense(extra, message):
    with pytest.raises(InputError, match=message):
        placed([{"kind": "points", "points_m": [[0, 0], [1, 1]], **extra}])


def test_samples_asked_for_by_number_are_never_dropped():
    listed = {"kind": "points", "points_m": [[0, 0], [1, 1], [2, 2]]}
    with pytest.raises(InputError, match="tracks ask for 3 samples"):
        placed([listed], 2)
    long_way = {"kind": "waypoints", "points_m": [[0, 0], [99, 0]], **STEADY}
    assert placed([long_way, listed], 5).track.tolist() == [0, 0, -1, -1, -1]


def test_an_area_without_room_is_refused():
    with pytest.raises(InputError, match="no room"):
        place_users(load_scenario("hall", {"area.holes_m": [[[-1, -1], [40, -1], [-1, 40]]]}))
    with pytest.raises(InputError, match="Lower block_m"):
        placed([WANDERERS[1] | {"block_m": 100}], 10)
