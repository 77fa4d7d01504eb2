"""The motion prior against dense linear algebra, and the solver against likelihoods with known answers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from channelchart.measurements import Anchors, Measurements
from channelchart.positioning import Belief, Chain, Grid, Motion, combine, solve
from channelchart.positioning.likelihood import squared_distances
from channelchart.positioning.solver import windows
from channelchart.positioning.solver.anchors import interpolate
from channelchart.positioning.solver.motion_fit import learn_motion

MOTION = Motion(speed_mps=2.0, memory_s=8.0, step_s=1.0)
KILOMETRE = Grid.around(np.array([[0.0, 0.0], [1000.0, 1000.0]]))


def chain_of(times, track, motion=MOTION):
    return Chain.build(Measurements(np.ones((len(times), 1, 1, 1), complex), timestamps_s=times, track=track), motion)


def walk(samples, motion=MOTION):
    return chain_of(np.arange(samples), np.zeros(samples, int), motion)


def lone(samples):
    return chain_of(np.full(samples, np.nan), np.full(samples, -1))


def peaks(centres, spread, heights=(1.0,)):
    """A mixture of Gaussians for each sample; centres is (samples, peaks, 2)."""

    def likelihood(rows, points, blur_m):
        variance = spread**2 + blur_m**2
        logs = [
            np.log(h) - squared_distances(points, centres[rows, k, None]) / (2 * variance)
            for k, h in enumerate(heights)
        ]
        return np.logaddexp.reduce(logs).astype(np.float32)

    return likelihood


def dense_posterior(times, seen, noise):
    """Gaussian-process regression with the integrated Ornstein-Uhlenbeck covariance and a vague start."""
    ages = (times - times[0]) / MOTION.memory_s
    a, b = ages[:, None], ages
    shape = 2 * np.minimum(a, b) + np.exp(-a) + np.exp(-b) - np.exp(-abs(a - b)) - 1
    prior = MOTION.speed_mps**2 / 2 * MOTION.memory_s**2 * shape + 1e6
    gain = np.linalg.solve(prior + noise**2 * np.eye(len(times)), prior).T
    return gain @ seen, noise**2 * np.diag(gain)


@given(st.integers(0, 1000))
def test_smoothing_and_filtering_equal_dense_regression_for_uneven_times_in_any_row_order(seed):
    rng = np.random.default_rng(seed)
    times, seen = rng.exponential(1.5, 12).cumsum(), rng.normal(size=(12, 2)).cumsum(0)
    order = rng.permutation(12)
    chain, information = chain_of(times[order], np.zeros(12, int)), np.tile(4 * np.eye(2), (12, 1, 1))
    mean, variance = dense_posterior(times, seen, 0.5)
    smoothed = chain.smooth(information, 4 * seen[order])
    assert smoothed.positions == pytest.approx(mean[order], abs=2e-3)
    assert smoothed.covariance[:, 0, 0] == pytest.approx(variance[order], rel=1e-2)
    assert chain.solve(information, 4 * seen[order, :, None])[..., 0] == pytest.approx(smoothed.positions)
    filtered = chain.smooth(information, 4 * seen[order], causal=True).positions[order.argsort()]
    assert filtered[6] == pytest.approx(dense_posterior(times[:7], seen[:7], 0.5)[0][-1], abs=2e-3)


def test_motion_is_learned_and_stays_within_the_speed_limit():
    rng, chain, state, path = np.random.default_rng(0), walk(3000), np.zeros((2, 2)), []
    step, noise = (part[1] for part in chain.transitions)
    for _ in range(3000):
        state = step @ state + np.linalg.cholesky(noise) @ rng.normal(size=(2, 2))
        path.append(state[0] + rng.normal(size=2))
    evidence = np.tile(np.eye(2), (3000, 1, 1)), np.array(path)
    learned = learn_motion(replace(chain, motion=Motion(8.0, 50.0, 1.0)), *evidence)
    assert (learned.speed_mps, learned.memory_s) == pytest.approx((2.0, 8.0), rel=0.25)
    assert learn_motion(replace(chain, motion=Motion(0.7, 50.0, 1.0, 1.0)), *evidence).speed_mps <= 1.0


def test_anchors_alone_place_the_samples_between_them():
    line = np.linspace([0, 0], [40, 20], 21)
    belief, _ = interpolate(walk(21, Motion(2.0, 500.0, 1.0)), Anchors(np.array([0, 10, 20]), line[::10]))
    assert belief.positions == pytest.approx(line, abs=0.1)


@pytest.mark.parametrize("spread", [0.02, 1.0, 40.0])
@pytest.mark.parametrize("origin", [0.0, 5e6])
def test_a_peak_far_narrower_or_wider_than_a_cell_gets_its_mean_and_spread(spread, origin):
    centres = origin + np.random.default_rng(0).uniform(200, 800, (30, 1, 2))
    belief = solve(peaks(centres, spread), lone(30), Grid.around(origin + np.array([[0, 0], [1e3, 1e3]]))).belief
    assert belief.positions == pytest.approx(centres[:, 0], abs=0.1 * spread)
    assert belief.spreads() == pytest.approx(spread, rel=0.2)


def test_a_track_picks_the_peaks_that_line_up_over_higher_ones_that_do_not():
    rng = np.random.default_rng(0)
    path = np.linspace([300, 300], [400, 350], 60)
    centres = np.stack([path + rng.normal(size=path.shape), rng.uniform(0, 1000, path.shape)], 1)
    belief = solve(peaks(centres, 1.0, (1.0, 5.0)), walk(60), KILOMETRE).belief
    assert np.linalg.norm(belief.positions - path, axis=1).mean() < 0.7


def test_a_jump_beyond_any_speed_starts_a_new_track():
    path = np.r_[np.linspace([100, 100], [150, 100], 30), np.linspace([800, 800], [800, 850], 30)]
    belief = solve(peaks(path[:, None], 1.0), walk(60), KILOMETRE).belief
    assert np.linalg.norm(belief.positions - path, axis=1).max() < 2


def test_a_track_longer_than_the_search_window_has_no_seam():
    turns = np.arange(2300) / 150
    path = 500 + 300 * np.c_[np.cos(turns), np.sin(turns)]
    belief = solve(peaks(path[:, None], 30.0), walk(2300), Grid.around(path, cells=400), rounds=0).belief
    assert np.linalg.norm(belief.positions - path, axis=1)[100:-100].max() < 15


def test_anchors_stay_put_and_weights_move_the_answer():
    first, second = (peaks(np.full((2, 1, 2), place), 5.0) for place in (500.0, 508.0))
    anchors = Anchors(np.array([1]), np.array([[10.0, 20.0]]))
    belief = solve(combine([first, second], [3.0, 1.0]), lone(2), KILOMETRE, anchors).belief
    assert belief.positions == pytest.approx(np.array([[502, 502], [10, 20]]), abs=0.1)
    assert belief.radius()[1] == 0


@given(st.floats(0, 1))
def test_the_radius_holds_nine_tenths_of_a_gaussian_of_any_shape(narrow):
    belief = Belief(np.zeros((20_000, 2)), np.tile(np.diag([narrow**2, 1.0]), (20_000, 1, 1)))
    assert np.mean(np.linalg.norm(belief.draw(), axis=1) <= belief.radius()) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("spread", [0.05, 8.0])
def test_a_peak_in_space_gets_its_mean_and_spread(spread):
    centres = np.random.default_rng(0).uniform(30, 70, (30, 1, 3))
    room = Grid.around(np.array([[0.0, 0, 0], [100, 100, 100]]), cells=8000)
    belief = solve(peaks(centres, spread), replace(lone(30), dimensions=3), room).belief
    assert belief.positions == pytest.approx(centres[:, 0], abs=0.1 * spread)
    assert belief.spreads() == pytest.approx(spread, rel=0.2)


def test_a_track_in_space_is_smoothed_in_height_too_and_passes_through_its_anchor():
    turns = np.arange(200) / 12
    path = np.c_[20 * np.cos(turns), 20 * np.sin(turns), 2 * turns]
    noisy = path + np.random.default_rng(0).normal(size=path.shape)
    chain, anchors = replace(walk(200), dimensions=3), Anchors(np.array([50]), path[50:51])
    belief = solve(peaks(noisy[:, None], 1.0), chain, Grid.around(path, cells=4000), anchors, learn=True).belief
    assert (abs(belief.positions - path).mean(0) < 0.65 * abs(noisy - path).mean(0)).all()
    assert (belief.positions[50] == path[50]).all()


def test_a_track_does_not_cross_a_wall_that_the_moves_forbid():
    def allowed(starts, ends):
        return (starts[:, 0] < 0) == (ends[:, 0] < 0)

    # The user keeps left of the wall. For a while, a reflection on the right fits better.
    path = np.linspace([-3, -20], [-3, 20], 41)
    centres = np.stack([path, path], 1)
    centres[15:26, 1, 0] = 3
    likelihood, room = peaks(centres, 0.7, (1.0, 30.0)), Grid.around(np.array([[-20.1, -20], [20, 20]]))
    free, walled = (solve(likelihood, walk(41), room, allowed=moves).belief for moves in (None, allowed))
    assert free.positions[20, 0] > 2
    assert walled.positions[:, 0] == pytest.approx(-3, abs=0.3)


@given(st.integers(2, 3), st.integers(0, 100))
def test_a_grid_interpolates_a_linear_map_exactly(dimensions, seed):
    rng = np.random.default_rng(seed)
    points, slope = rng.uniform(-5, 5, (20, dimensions)), rng.normal(size=dimensions)
    grid = Grid.around(points, cells=300)
    assert grid.interpolate((grid.points @ slope)[None], points)[0] == pytest.approx(points @ slope, abs=1e-4)


def test_the_median_stays_at_the_heavier_of_two_peaks():
    likelihood = peaks(np.array([[[200.0, 500], [800, 500]]]), 30, heights=(4, 1))
    mean, median = (solve(likelihood, lone(1), KILOMETRE, median=flag).belief.positions[0] for flag in (False, True))
    assert mean == pytest.approx([320, 500], abs=5) and median == pytest.approx([215, 500], abs=15)


@given(st.floats(2, 60), st.floats(2, 60))
def test_a_rough_anchor_and_its_evidence_meet_by_their_precisions(error_m, spread_m):
    apart_m = min(error_m, spread_m)
    anchors = Anchors(np.array([0]), np.array([[500.0, 500]]), error_m)
    found = solve(peaks(np.array([[[500 + apart_m, 500]]]), spread_m), lone(1), KILOMETRE, anchors).belief
    share = error_m**2 / (error_m**2 + spread_m**2)
    assert found.positions[0] == pytest.approx([500 + share * apart_m, 500], abs=0.15 * apart_m)
    assert found.spreads()[0] == pytest.approx(np.sqrt(share) * spread_m, rel=0.2)


def test_a_remembered_likelihood_is_asked_about_the_grid_once():
    calls, likelihood = [], peaks(np.array([[[300.0, 400]], [[700, 100]]]), 40)
    remembered = KILOMETRE.remembered(lambda *given: calls.append(len(given[0])) or likelihood(*given), 2)
    first, second = (solve(remembered, lone(2), KILOMETRE, rounds=0).belief for _ in range(2))
    assert calls == [2] and (first.positions == second.positions).all()
    assert first.positions == pytest.approx(solve(likelihood, lone(2), KILOMETRE, rounds=0).belief.positions, abs=0.1)


@pytest.mark.parametrize("causal", [False, True])
def test_a_long_recording_is_refined_in_windows_to_the_same_positions(monkeypatch, causal):
    rng = np.random.default_rng(0)
    order, times = rng.permutation(300), np.arange(300.0)
    truth = (500 + 60 * np.c_[np.cos(times / 30), np.sin(times / 30)])[order]
    chain = chain_of(times[order], np.repeat([0, 1, -1], [170, 90, 40])[order])
    likelihood = peaks((truth + rng.normal(size=(300, 2)))[:, None], 1.0)
    start, anchors = Belief(truth, np.tile(4 * np.eye(2), (300, 1, 1))), Anchors(np.arange(9), truth[:9])
    whole = solve(likelihood, chain, start, anchors, causal=causal).belief
    monkeypatch.setattr(windows, "WINDOW", 100)
    monkeypatch.setattr(windows, "MARGIN", 30)
    pieced = solve(likelihood, chain, start, anchors, causal=causal).belief
    np.testing.assert_allclose(pieced.positions, whole.positions, atol=0.01)
    np.testing.assert_allclose(pieced.covariance, whole.covariance, atol=0.01)
