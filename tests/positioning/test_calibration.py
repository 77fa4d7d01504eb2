from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import channelchart as cc
from channelchart.features.taps import tone_offsets
from channelchart.measurements.arrays import grid_offsets
from channelchart.positioning import Chain, Motion
from channelchart.positioning.calibration.adjustment import FreePositions, adjust
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.front_end import FrontEnd
from channelchart.positioning.calibration.layout import learn_layouts, learn_phases, unexplained
from channelchart.positioning.calibration.line_of_sight import LineOfSight
from channelchart.positioning.calibration.manifold import ArrayManifold
from channelchart.positioning.calibration.pose import Pose
from channelchart.positioning.calibration.receiver import Receiver
from channelchart.positioning.calibration.tdoa import ArrivalTimes, TdoaModel

CIRCLE = 0.65 * np.exp(2j * np.pi * np.arange(8) / 8)[:, None].view(float)
LAYOUTS = {"line": grid_offsets(1, 8, 0.5)[:, 1:2], "grid": grid_offsets(2, 4, 0.5)[:, 1:], "circle": CIRCLE}
CENTRES = np.array([[0, 0, 1.5], [20, 0, 1.5], [20, 15, 1.5], [0, 15, 1.5]])


@pytest.mark.parametrize("shape", LAYOUTS)
def test_a_layout_is_learned_from_shuffled_antennas_with_any_phases(shape):
    rng = np.random.default_rng(0)
    true = rng.permutation(LAYOUTS[shape])
    waves = np.exp(2j * np.pi * (rng.uniform(-0.5, 0.5, (1500, true.shape[1])) @ true.T + rng.random(8)))
    vectors = (waves + 0.05 * rng.normal(size=(1500, 16)).view(complex)).astype(np.complex64)
    (layout,) = learn_layouts(vectors[:, None])
    assert layout.shape == true.shape
    assert abs(layout @ np.linalg.lstsq(layout, true)[0] - true).max() < 0.03
    assert unexplained(vectors * learn_phases(vectors, layout, trusted=False), layout) < 0.01


def test_a_silent_array_has_no_layout():
    assert learn_layouts(np.zeros((100, 1, 8), np.complex64)) == [None]


def test_cable_delays_and_scale_are_found_whatever_the_users_clock():
    rng, cables_m = np.random.default_rng(0), np.array([0, 70, -35, 3.0])
    users, seen = rng.uniform(2, 13, (400, 2)), np.ones((400, 4))
    ranges = np.linalg.norm(np.pad(users, ((0, 0), (0, 1)))[:, None] - CENTRES, axis=2) + cables_m
    ranges += rng.uniform(0, 500, (400, 1)) + rng.normal(0, 0.2, (400, 4))
    prior = TdoaModel.prior(4, 1.5625e6 * np.arange(32))
    arrivals = ArrivalTimes(ranges % prior.period_m, seen, CENTRES)
    assert prior.best_scale(arrivals._replace(centres_m=CENTRES / 7), users / 7) == pytest.approx(7, rel=0.03)
    tdoa = prior.with_cables_of(arrivals, users).with_noise_of(arrivals, users)
    misses = tdoa.cables_m - tdoa.cables_m[0] - cables_m
    assert abs((misses + 50) % prior.period_m - 50).max() < 0.1
    assert tdoa.is_informative
    for _ in range(3):
        tdoa = tdoa.with_noise_of(arrivals._replace(ranges_m=rng.uniform(0, prior.period_m, (400, 4))), users)
    assert not tdoa.is_informative


def test_the_line_of_sight_learns_the_level_of_a_wall():
    levels_db, places = np.linspace(-40, 0, 500), np.zeros((1, 2))
    model = LineOfSight.prior(np.r_[levels_db, np.nan], places)
    for _ in range(4):
        model = model.refit(levels_db, (levels_db > -25).astype(float), places)
    np.testing.assert_allclose(model.chance(np.array([-32, -18, np.nan])), [0, 1, 0], atol=0.1)


def test_joint_steps_turn_a_miscalibrated_array_back():
    data = cc.simulate("hall", overrides={"users.count": 500, "impairments.phase_error_deg": 0})
    given, truth = data.measurements, data.positions[:, :2]
    front_end = FrontEnd.learn(given)
    links = front_end.receiver.read(given, front_end.manifolds, toa=True)
    tdoa = TdoaModel.prior(4, tone_offsets(given.frequencies_hz, 32))
    deployment = Deployment(front_end.surveyed).with_walls(links, truth).with_clock(tdoa, links, truth)
    only_offsets = Pose(np.zeros(3), np.zeros((2, 3)), np.full(2, 0.1))
    turned = [
        replace(array, pose=replace(array.pose, offsets=np.array([0.05, -0.05])), prior_spread=only_offsets)
        for array in deployment.arrays
    ]
    deployment, positions = replace(deployment, arrays=tuple(turned)), truth + 0.3
    chain = Chain.build(given, Motion.guess(given, 0.1, given.max_speed_mps))
    free = FreePositions(chain, given.anchors, chain.anchor_spread_m, np.full(500, 0.5))
    for _ in range(8):
        deployment, positions = adjust(deployment, links, positions, free)
    assert max(abs(array.pose.offsets).max() for array in deployment.arrays) < 0.02
    assert np.linalg.norm(positions - truth, axis=1).mean() < 0.1


@pytest.mark.parametrize(("longest_m", "most_missed_m"), [(0, 0.003), (0.5, 0.03), (30, 0.03)])
def test_cables_are_drawn_together_only_where_they_prove_about_equal(longest_m, most_missed_m):
    data, cables_m = cc.simulate("hall", overrides={"users.count": 300}), longest_m * np.array([0, 1, -0.8, 0.5])
    given, positions = data.measurements, data.positions[:, :2]
    front_end = FrontEnd.learn(given)
    links = front_end.receiver.read(given, front_end.manifolds, toa=True)
    links["range_m"] += cables_m
    tdoa = TdoaModel.prior(4, tone_offsets(given.frequencies_hz, 32))
    deployment = Deployment(front_end.surveyed).with_clock(tdoa, links, positions)
    chain = Chain.build(given, Motion.guess(given, 0.1, given.max_speed_mps))
    free = FreePositions(chain, given.anchors, chain.anchor_spread_m, np.ones(300), survey_weight=30)
    for _ in range(8):
        deployment, positions = adjust(deployment.with_errors_of(links, positions, 1), links, positions, free)
    assert np.std(deployment.tdoa.cables_m - cables_m) < most_missed_m


def test_mirrored_layouts_are_read_together_as_each_is_alone():
    rng, grid = np.random.default_rng(0), LAYOUTS["grid"]
    layouts = [grid, -grid, grid * [1, -1], LAYOUTS["line"]]
    manifolds = [ArrayManifold(index, layout, np.ones(8, np.complex64)) for index, layout in enumerate(layouts)]
    cosines = rng.uniform(-0.6, 0.6, (20, 2))
    waves = np.stack([np.exp(2j * np.pi * cosines[:, : one.shape[1]] @ one.T) for one in layouts], 1)
    found = Receiver(paths=1).read(cc.Measurements(waves[..., None]), manifolds)["cosines"][:, :, 0]
    assert found[:, :3, :2] == pytest.approx(np.repeat(cosines[:, None], 3, 1), abs=1e-3)
    assert found[:, 3, 0] == pytest.approx(cosines[:, 0], abs=1e-3)


def test_noise_is_not_taken_for_phase_errors():
    data = cc.simulate("vanilla-los", overrides={"radio.snr_db": -20})
    assert np.degrees(FrontEnd.learn(data.measurements).manifolds[0].phase_error_rad) < 4


def test_antennas_spread_over_a_ceiling_are_no_array():
    data = cc.simulate("ceiling", overrides={"users.count": 1000})
    assert FrontEnd.learn(replace(data.measurements, antenna_positions_m=None)) is None


@given(st.integers(0, 100), st.integers(1, 3))
def test_a_pose_has_its_jacobian_and_sees_the_same_after_a_change_of_frame(seed, rank):
    rng = np.random.default_rng(seed)
    pose, users = Pose.of_vector(rng.normal(size=3 + 4 * rank)), 5 + rng.random((4, 2))
    step = 1e-6 * rng.normal(size=len(pose.vector))
    change = Pose.of_vector(pose.vector + step).cosines(users) - pose.cosines(users)
    assert change == pytest.approx(pose.jacobian(users) @ step, abs=1e-9)
    frame = np.vstack([3 * np.linalg.qr(rng.normal(size=(2, 2)))[0], rng.normal(size=2)])
    assert pose.mapped(frame).cosines(users @ frame[:2] + frame[2]) == pytest.approx(pose.cosines(users), abs=1e-6)
