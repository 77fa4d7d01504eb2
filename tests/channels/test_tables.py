"""The parameter tables: their dependence on the carrier, and the mix of links in and out of sight."""

import numpy as np
import pytest

from channelchart.channels import simulate
from channelchart.channels.builtin import Builtin
from channelchart.channels.builtin.sight import SightMap
from channelchart.scenario import load_scenario, place_users
from channelchart.scenario.link_laws import Links
from channelchart.scenario.loading import ENVIRONMENTS, bundled_environment
from channelchart.support.errors import InputError

CELL = {
    "arrays": [{"layout": "line", "antennas": 2, "position_m": [0, 0, 25]}],
    "radio": {"carrier_hz": 3.5e9},
    "area": {"x_m": [35, 500], "y_m": [-300, 300]},
    "users": {"count": 200},
}
CONSISTENT = {"channel.environment": "umi", "channel.spatial_consistency_m": 20}


def links(ground_m, carrier_hz=3.5e9, array_m=25.0, user_m=1.5):
    ground_m = np.atleast_1d(ground_m).astype(float)
    return Links(carrier_hz, array_m, ground_m, np.full(len(ground_m), user_m))


def powers_and_spreads(overrides):
    """Each link's power in dB and delay spread in seconds, summed over its paths; and the generator."""
    scenario = load_scenario(CELL, overrides)
    generator, moments = Builtin(scenario, place_users(scenario), 0), np.zeros((3, scenario.samples))
    for group in generator.paths(slice(0, scenario.samples), 0):
        powers = abs(group.gains[:, 0]).astype(float) ** 2
        moments[:, group.rows] += [(powers * group.delays_s[:, 0] ** order).sum(axis=1) for order in range(3)]
    return 10 * np.log10(moments[0]), np.sqrt(moments[2] / moments[0] - (moments[1] / moments[0]) ** 2), generator


def at_points(points, overrides, seed=0, **options):
    tracks = [{"kind": "points", "points_m": np.asarray(points).tolist()}]
    return simulate(CELL, seed, {"tracks": tracks, "users.count": len(points)} | overrides, **options)


@pytest.mark.parametrize("name", sorted(path.stem for path in ENVIRONMENTS.glob("*.toml")))
def test_every_table_loses_about_20_db_more_at_ten_times_the_carrier(name):
    low, high = (
        powers_and_spreads({"channel.environment": name, "radio.carrier_hz": hz, "users.count": 20})[0]
        for hz in (14e9, 140e9)
    )
    assert np.median(low - high) == pytest.approx(22.5, abs=2.6)


def test_a_table_of_ones_own_follows_the_carrier_as_free_space_does():
    table = bundled_environment("berlin-los").model_dump(exclude={"line_of_sight"})
    table["path_loss"] = {"at_1_m_db": 40, "per_decade_db": 20}
    site = CELL | {"channel": {"environment": table}}
    low, high = (simulate(site, 0, {"radio.carrier_hz": hz}) for hz in (2e9, 20e9))
    ratio = np.mean(abs(low.measurements.csi) ** 2) / np.mean(abs(high.measurements.csi) ** 2)
    assert ratio == pytest.approx(100, rel=0.3)
    assert low.line_of_sight is None


def test_path_losses_are_those_of_table_7_4_1_1():
    ground, log_f = np.array([50.0, 2000]), np.log10(3.5)
    ranges = np.hypot(ground, 22.5)
    log_d, bend = np.log10(ranges), np.log10((4 * 24 * 1.5 * 3.5 / 0.299792458) ** 2 + 22.5**2)
    expected = {
        "uma": ([28 + 22 * log_d[0], 28 + 40 * log_d[1] - 9 * bend] + 20 * log_f, 12.94 + 39.08 * log_d + 20 * log_f),
        "umi": (
            [32.4 + 21 * log_d[0], 32.4 + 40 * log_d[1] - 9.5 * bend] + 20 * log_f,
            22.1 + 35.3 * log_d + 21.3 * log_f,
        ),
        "indoor-office": (32.4 + 17.3 * log_d + 20 * log_f, 17.3 + 38.3 * log_d + 24.9 * log_f),
    }
    for name, losses in expected.items():
        for table, loss in zip(bundled_environment(name).tables, losses, strict=True):
            found = table.path_loss.decibels(ranges[:, None], links(ground, user_m=2.5))
            np.testing.assert_allclose(found[:, 0], loss, atol=1e-3)


def test_close_by_a_link_out_of_sight_is_no_stronger_than_one_in_sight():
    near = {"area.x_m": [1, 1.5], "area.y_m": [0, 0.5], "arrays.position_m": [0, 0, 1.5]}
    calm = {"channel.environment": "indoor-office-nlos", "channel.environment.nlos.sf.std": 0}
    powers, _, generator = powers_and_spreads(near | calm)
    ranges = generator.ranges_m(slice(None), 0)[:, 0]
    np.testing.assert_allclose(-powers, 32.4 + 17.3 * np.log10(ranges) + 20 * np.log10(3.5), atol=0.01)


@pytest.mark.parametrize(("carrier_hz", "ghz"), [(0.9e9, 6), (28e9, 28)])
def test_the_delay_spread_follows_the_carrier_from_6_ghz_up(carrier_hz, ghz):
    calm = {"channel.environment": "uma-nlos", "channel.environment.nlos.ds.std": 0, "radio.carrier_hz": carrier_hz}
    np.testing.assert_allclose(powers_and_spreads(calm)[1], 10 ** (-6.47 - 0.134 * np.log10(ghz)), rtol=0.01)


@pytest.mark.parametrize(
    ("name", "ground_m", "user_m", "chance"),
    [
        ("uma", 10, 1.5, 1),
        ("uma", 100, 1.5, 0.18 + 0.82 * np.exp(-100 / 63)),
        ("uma", 100, 23, (0.18 + 0.82 * np.exp(-100 / 63)) * (1 + 1.25 * np.exp(-100 / 150))),
        ("umi", 60, 1.5, 0.3 + 0.7 * np.exp(-60 / 36)),
        ("indoor-office", 4, 1, np.exp(-2.8 / 4.7)),
        ("indoor-office", 20, 1, 0.32 * np.exp(-13.5 / 32.6)),
        ("indoor-open-office", 80, 1, 0.54 * np.exp(-31 / 211.7)),
    ],
)
def test_links_are_in_sight_as_often_as_table_7_4_2_1_says(name, ground_m, user_m, chance):
    environment, rng, bearings = bundled_environment(name), np.random.default_rng(0), np.arange(12) * np.pi / 6
    assert environment.line_of_sight.at(links(ground_m, user_m=user_m)) == pytest.approx(chance)
    ring = np.c_[ground_m * np.cos(bearings), ground_m * np.sin(bearings), np.full(12, user_m)]
    seen = [SightMap(environment, np.zeros(3), 3.5e9, rng).at(ring) > 0.5 for _ in range(300)]
    assert np.mean(seen) == pytest.approx(chance, abs=0.05)


def test_each_link_has_the_level_of_the_state_that_is_reported():
    calm = {f"channel.environment.{state}sf.std": 0 for state in ("", "nlos.")}
    powers, _, generator = powers_and_spreads({"channel.environment": "uma", "users.count": 600} | calm)
    log_d, seen = np.log10(generator.ranges_m(slice(None), 0)[:, 0]), generator.line_of_sight(slice(None), 0)
    losses = np.where(seen, 28 + 22 * log_d, 13.54 + 39.08 * log_d) + 20 * np.log10(3.5)
    assert 20 < seen.sum() < 200
    assert np.mean(abs(powers + losses) < 0.1) > 0.95  # the others are between the states


def test_sight_comes_and_goes_in_patches_and_the_channel_does_not_jump():
    along = np.arange(10, 300, 0.25)
    points = np.c_[along, np.zeros(len(along))]
    seen = at_points(points, CONSISTENT).line_of_sight[:, 0]
    changes = np.flatnonzero(np.diff(seen))
    assert 1 <= len(changes) <= 10
    close = at_points(np.linspace(*points[changes[0] : changes[0] + 2], 250), CONSISTENT)
    csi = close.measurements.csi.ravel()[::2]
    assert np.ptp(close.line_of_sight.astype(int)) == 1
    assert abs(np.diff(csi)).max() < 0.2 * abs(csi).max()


@pytest.mark.parametrize("consistency_m", [0, 20])
def test_a_mix_does_not_depend_on_the_chunks(consistency_m):
    overrides = CONSISTENT | {"channel.spatial_consistency_m": consistency_m, "users.count": 30, "area.x_m": [5, 60]}
    whole, cut = (simulate(CELL, 1, overrides | {"area.y_m": [0, 60]}, chunk_size=size) for size in (30, 7))
    assert 0 < whole.line_of_sight.mean() < 1
    np.testing.assert_array_equal(whole.measurements.csi, cut.measurements.csi)


def test_the_site_seed_keeps_the_place_and_its_hardware():
    points, site = [[60, 5], [200, -40], [90, 90]], CONSISTENT | {"impairments.phase_error_deg": 30}
    monday, tuesday, elsewhere = (
        at_points(points, site | {"site_seed": site_seed}, seed).measurements.csi
        for site_seed, seed in ((5, 0), (5, 1), (6, 0))
    )
    np.testing.assert_array_equal(monday, tuesday)
    assert np.linalg.norm(monday - elsewhere) > 0.3 * np.linalg.norm(monday)


@pytest.mark.parametrize(("name", "seen"), [("berlin-los", True), ("berlin-nlos", False), ("uma-nlos", False)])
def test_a_table_of_one_state_reports_it(name, seen):
    assert (at_points([[60, 5], [200, -40]], {"channel.environment": name}).line_of_sight == seen).all()


def test_a_chance_of_sight_needs_a_second_table():
    chance = {"decays": [{"length_m": 30}], "decorrelation_m": 10}
    with pytest.raises(InputError, match="needs the table nlos"):
        load_scenario("berlin-los", {"channel.environment.line_of_sight": chance})
