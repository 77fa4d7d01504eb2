"""The built-in generator in a floor plan, against closed forms and a search through every chain of mirrors."""

import pickle
from itertools import product

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import fresnel

from channelchart.channels import simulate
from channelchart.channels.builtin import Builtin
from channelchart.channels.builtin.materials import MATERIALS, permittivity, slab
from channelchart.channels.paths import frequency_response
from channelchart.scenario import Placement, load_scenario, place_users
from channelchart.scenario.floor_plan import Material

CARRIER_HZ = 3e9
WAVELENGTH_M = 299_792_458 / CARRIER_HZ
NO_CLUSTERS = {"channel.environment.k.mean": 100, "channel.environment.path_loss.at_1_m_db": 200}


def site(plan, points, array=(0, 0, 2), **overrides):
    values = {
        "arrays": [{"layout": "line", "antennas": 1, "position_m": list(array)}],
        "radio": {"carrier_hz": CARRIER_HZ},
        "area": {"x_m": [array[0] - 30, array[0] + 30], "y_m": [array[1] - 30, array[1] + 30]},
        "floor_plan": {"floor": False, "height_m": 1e4} | plan,  # so high that nothing bends over the walls
        "tracks": [{"kind": "points", "points_m": np.asarray(points, float).tolist()}],
        "channel": {"environment": "indoor-office"},
    }
    return load_scenario(values, overrides)


def traced(plan, points, array=(0, 0, 2), overrides=NO_CLUSTERS):
    """The CSI (points,) and the line of sight, also where `simulate` would let no user stand."""
    count, rows = len(points), slice(0, len(points))
    users = Placement(np.array(points, float), np.full(count, np.nan), np.full(count, -1), np.zeros(count, bool))
    generator = Builtin(site(plan, points, array, **overrides), users, 0)
    return frequency_response(generator.paths(rows, 0), count, 1, np.zeros(1)).ravel(), generator.line_of_sight(rows, 0)


def wave(length_m):
    return WAVELENGTH_M / (4 * np.pi * length_m) * np.exp(-2j * np.pi * length_m / WAVELENGTH_M)


def factors(material, thickness_m, cosine, upright=True):
    return slab(material, thickness_m, CARRIER_HZ, np.array(cosine), upright)


def wall_at(x, **keys):
    return {"walls": [{"points_m": [[x, -20], [x, 20]], **keys}]}


def test_every_material_of_a_plan_has_a_law_that_makes_no_energy():
    assert set(MATERIALS) == set(Material.__origin__.__args__)
    for case in product(MATERIALS, (0.01, 0.3), (1e6, 2e9, 140e9, 1e13), [np.linspace(0.001, 1, 20)], (True, False)):
        assert (abs(slab(*case)) ** 2).sum(axis=0).max() <= 1 + 1e-9


def test_slabs_follow_the_textbook():
    concrete = 5.24 - 17.98j * 0.0462 * 3**0.7822 / 3
    assert permittivity("concrete", CARRIER_HZ) == pytest.approx(concrete, rel=1e-4)
    assert factors("concrete", 5, 1)[1] == pytest.approx((1 - concrete**0.5) / (1 + concrete**0.5), rel=1e-3)
    assert abs(factors("concrete", 5, 1 / np.sqrt(6.24), upright=False)[1]) < 0.04  # Brewster's angle
    assert abs(factors("glass", WAVELENGTH_M / 2 / np.sqrt(6.31), 1)[0]) > 0.96  # half a wave thick
    assert factors("metal", 0.01, 0.5) == pytest.approx([0, -1], abs=1e-3)


@pytest.mark.parametrize(("material", "thickness_m"), [("plasterboard", 0.1), ("concrete", 0.1), ("concrete", 0.3)])
def test_a_wall_weakens_the_direct_path_by_its_build_and_the_angle(material, thickness_m):
    csi, seen = traced(wall_at(3, material=material, thickness_m=thickness_m), [[5, 0, 2], [5, 12, 2]])
    expected = wave(np.array([5, 13])) * factors(material, thickness_m, [1, 5 / 13])[0]
    np.testing.assert_allclose(csi, expected, rtol=0.01)
    assert not seen.any()


def test_a_wall_is_a_mirror_but_only_as_far_as_it_reaches():
    csi, seen = traced(wall_at(-4, material="metal", height_m=3), [[4, 5, 2], [-3, 29, 2], [4, 0, 8]])
    np.testing.assert_allclose(csi, [wave(41**0.5) - wave(13), wave(850**0.5), wave(52**0.5)], rtol=0.01)
    assert seen.all()


def test_paths_go_over_a_low_wall_and_through_a_door():
    plan = wall_at(5, material="metal", height_m=1.6, doors_m=[[5, 5]])
    csi, seen = traced(plan, [[10, 0, 1.3], [10, 0, 1.1], [10, 10, 1.1], [10, 12, 1.1]])
    assert seen.tolist() == [True, False, True, False]
    np.testing.assert_allclose(csi[seen], wave(np.sqrt([100.49, 200.81])), rtol=1e-3)
    assert (abs(csi[~seen]) < 0.5 * abs(csi[seen])).all()


@pytest.mark.parametrize("height_m", [2.01, 2.5, 4])
def test_the_shadow_of_a_wall_is_that_of_fresnels_knife_edge(height_m):
    sine, cosine = fresnel((height_m - 2) * np.sqrt(2 / WAVELENGTH_M * (1 / 10 + 1 / 15)))
    expected = abs(wave(25)) * np.hypot(0.5 - sine, 0.5 - cosine) / np.sqrt(2)
    csi, _ = traced(wall_at(10, material="metal", height_m=height_m), [[25, 0, 2]])
    assert abs(csi) == pytest.approx(expected, rel=0.1)
    assert csi / abs(csi) == pytest.approx(
        np.exp(1j * np.angle(wave(np.hypot([10, 15], height_m - 2).sum()))), abs=1e-3
    )


def test_nothing_bends_over_a_wall_that_reaches_the_ceiling():
    plan = wall_at(3, material="metal", height_m=3) | {"ceiling": {"height_m": 3}}
    assert abs(traced(plan, [[5, 0, 2]])[0]) < 1e-9


def test_the_floor_and_the_ceiling_reflect():
    plan = wall_at(25, height_m=0.01) | {"floor": {}, "ceiling": {"height_m": 3, "material": "metal"}}
    rises = np.array([1, 3, 3, 5, 7])  # straight, floor, ceiling, and the two ways by both
    lengths = np.hypot(4, rises)
    floor = factors("concrete", 0.2, rises / lengths, upright=False)[1]
    expected = wave(lengths) @ np.where([0, 1, 0, 1, 1], floor, 1)
    assert traced(plan, [[4, 0, 1]])[0] == pytest.approx(expected, rel=0.01)


def test_a_building_hides_the_street_behind_it_from_a_mast_on_its_roof():
    plan = {"obstacles": [{"x_m": [-5, 5], "y_m": [-5, 5], "height_m": 10, "material": "wood", "thickness_m": 0.05}]}
    csi, seen = traced(plan, [[9, 0, 0], [11, 0, 0]], array=(0, 0, 20))
    length = np.hypot(9, 20)
    through = factors("wood", 0.05, 9 / length)[0] * factors("wood", 0.05, 20 / length, upright=False)[0]
    assert seen.tolist() == [False, True]
    np.testing.assert_allclose(csi, [wave(length) * through, wave(np.hypot(11, 20))], rtol=0.1)


def test_a_path_through_the_joint_of_two_walls_meets_one():
    bent = {"walls": [{"points_m": [[3, -9], [3, 0], [3, 9]]}]}
    assert traced(bent, [[5, 0, 2]])[0] == pytest.approx(traced(wall_at(3), [[5, 0, 2]])[0])


def by_every_chain(ends, point):
    """The field from the origin after up to two reflections in glass, by brute force in the complex plane."""
    lines, total = shapely.linestrings(ends), 0
    starts, alongs = ends[:, 0] @ [1, 1j], np.diff(ends, axis=1)[:, 0] @ [1, 1j]
    for chain in [(), *product(range(len(ends))), *(p for p in product(range(len(ends)), repeat=2) if p[0] != p[1])]:
        images = [0j]
        for wall in chain:
            images.append(starts[wall] + alongs[wall] * np.conj((images[-1] - starts[wall]) / alongs[wall]))
        field, here, left = wave(abs(point - images[-1])), point, None
        for image, wall in zip(images[::-1], [*chain[::-1], None], strict=True):
            leg = shapely.LineString([(here.real, here.imag), (image.real, image.imag)])
            if wall is not None and not leg.intersects(lines[wall]):
                break
            there = 0j if wall is None else complex(*leg.intersection(lines[wall]).coords[0])
            leg = shapely.LineString([(here.real, here.imag), (there.real, there.imag)])
            through, back = factors("glass", 0.01, abs(np.sin(np.angle((there - here) / alongs))))
            field *= through[
                [n for n, line in enumerate(lines) if n not in (wall, left) and leg.intersects(line)]
            ].prod()
            field, here, left = field * (1 if wall is None else back[wall]), there, wall
        else:
            total += field
    return total


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 1000))
def test_beams_find_every_path_among_walls_that_cross(seed):
    rng = np.random.default_rng(seed)
    ends, points = rng.uniform(-10, 10, (5, 2, 2)), rng.uniform(-10, 10, (6, 2))
    plan = {"material": "glass", "thickness_m": 0.01, "walls": [{"points_m": wall.tolist()} for wall in ends]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("channelchart.channels.builtin.beams.MAX_REFLECTIONS", 2)
        patch.setattr("channelchart.channels.builtin.specular.LEAST_SHARE", 1e-12)
        csi, _ = traced(plan, np.c_[points, np.full(6, 2)])
    expected = [by_every_chain(ends, point) for point in points @ [1, 1j]]
    np.testing.assert_allclose(csi, expected, atol=0.01 * abs(csi).max())


def test_clusters_share_the_power_that_the_walls_leave():
    points = np.c_[np.full(200, 4.0), np.linspace(-1, 1, 200), np.full(200, 2)]
    levels_db = [
        10 * np.log10(np.mean(abs(simulate(site(wall_at(3, material=name), points)).measurements.csi) ** 2))
        for name in ("plasterboard", "concrete", "metal")
    ]
    expected = [20 * np.log10(abs(wave(4) * factors(name, 0.15, 1)[0])) for name in ("plasterboard", "concrete")]
    assert levels_db[:2] == pytest.approx(expected, abs=1)
    assert -110 < levels_db[2] < expected[1] - 10  # no path at all, and yet no link is silent


def test_the_antennas_of_a_wide_array_each_meet_their_own_walls():
    array = {"layout": "free", "position_m": [0, 0, 2], "offsets_m": [[0, 0, 0], [8, 0, 0], [0, 0.1, 0]]}
    plan = wall_at(3, material="metal")
    csi = simulate(site(plan, [[6, 0, 2]], arrays=[array], **NO_CLUSTERS)).measurements.csi.ravel()
    np.testing.assert_allclose(csi, [0, wave(2) - wave(8), 0], atol=1e-5)


def test_map_coordinates_give_the_same_channel():
    def shifted(x, y):
        room = [[x - 3, y - 2], [x + 6, y - 2], [x + 6, y + 5], [x - 3, y + 5], [x - 3, y - 2]]
        return traced({"walls": [{"points_m": room}]}, [[x + 4, y + 1.3, 1], [x + 8, y, 1]], (x, y, 2))[0]

    np.testing.assert_allclose(shifted(4e5, 5.8e6), shifted(0, 0), rtol=1e-3)


def test_an_array_on_a_wall_or_a_user_on_the_array_gets_finite_csi():
    csi, _ = traced(wall_at(0) | {"floor": {}}, [[0, 0, 2], [0, 0, 1], [0, 5, 2], [3, 0, 2]], overrides={})
    assert np.isfinite(csi).all()
    assert abs(csi).min() > 0


@pytest.mark.parametrize("name", ["office", "warehouse", "city"])
def test_a_site_does_not_depend_on_the_chunks(name):
    scenario = load_scenario(name, {"users.count": 24})
    scenario = scenario.model_copy(update={"arrays": scenario.arrays[:1]})
    whole, cut = (simulate(scenario, chunk_size=size, workers=1) for size in (24, 5))
    np.testing.assert_array_equal(whole.measurements.csi, cut.measurements.csi)
    np.testing.assert_array_equal(whole.line_of_sight, cut.line_of_sight)


def test_the_generator_can_be_sent_to_a_process():
    scenario = site(wall_at(3), [[2, 1, 1], [5, 0, 1]])
    copy = pickle.loads(pickle.dumps(Builtin(scenario, place_users(scenario), 0)))
    assert copy.line_of_sight(slice(0, 2), 0).tolist() == [True, False]
