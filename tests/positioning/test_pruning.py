"""The solver's short cuts against the long way round."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from channelchart.measurements import Anchors, Measurements
from channelchart.positioning import Chain, Grid, Motion, solve
from channelchart.positioning.likelihood import elementwise, squared_distances
from channelchart.positioning.solver import small_matrices
from channelchart.positioning.solver.coarse_to_fine import coarse_to_fine
from channelchart.positioning.solver.solution import ROUNDS

ROOM = Grid.around(np.array([[0.0, 0.0], [40.0, 30.0]]), cells=1200)


def two_peaks(first, second, spreads, calls=None):
    """Heavy-tailed, at places (samples, 2), with spreads (samples,). The second is a little higher."""

    def kernel(constants, points, blur_m):
        variance = constants[4] ** 2 + blur_m**2
        misfits = (squared_distances(points, np.moveaxis(constants[at : at + 2], 0, -1)) for at in (0, 2))
        low, high = ((1 + misfit / (8 * variance)) ** -5 / variance for misfit in misfits)
        if calls is not None:
            calls.append(low.size)
        return np.log(low + 1.5 * high + 1e-9)

    return elementwise(kernel, np.c_[first, second, spreads].T, 1)


@given(st.integers(0, 1000))
def test_a_coarse_grid_leaves_the_posterior_of_sharp_and_vague_samples_as_it_is(seed):
    rng, rows = np.random.default_rng(seed), np.arange(8)
    likelihood = two_peaks(*rng.uniform(0, 30, (2, 8, 2)), np.geomspace(0.05, 20, 8))
    whole, pruned = (
        ROOM.moments(np.exp(ROOM.evaluate(one, rows)))
        for one in (likelihood, coarse_to_fine(likelihood, ROOM, np.ones(8)))
    )
    assert (np.linalg.norm(pruned.positions - whole.positions, axis=1) < 0.02 * whole.radius()).all()


def test_the_quick_refinement_of_a_dense_track_is_cheaper_and_as_accurate():
    rng, times, calls = np.random.default_rng(0), np.arange(400.0), []
    path = np.c_[20 + 12 * np.cos(times / 80), 15 + 12 * np.sin(times / 80)]
    seen = path + 0.2 * rng.normal(size=path.shape)
    likelihood = two_peaks(seen, seen, np.full(400, 0.2), calls)
    chain = Chain.build(Measurements(np.ones((400, 1, 1, 1), complex), None, times), Motion(0.15, 30.0, 1.0))
    errors, costs = [], []
    for rounds in (0, 3, ROUNDS):
        calls.clear()
        found = solve(likelihood, chain, ROOM, rounds=rounds, sparse=rounds == 3).belief
        errors.append(np.linalg.norm(found.positions - path, axis=1).mean())
        costs.append(sum(calls))
    assert errors[1] < 1.05 * errors[2]
    assert costs[1] - costs[0] < 0.2 * (costs[2] - costs[0])


def test_thinning_saves_work_and_changes_no_position_despite_reflections_a_jump_and_an_anchor():
    rng, times = np.random.default_rng(0), np.arange(400.0)
    path = np.c_[20 + 12 * np.cos(times / 80), 15 + 12 * np.sin(times / 80)]
    path[203:] = [40, 30] - path[203:]
    seen = path + 0.2 * rng.normal(size=path.shape)
    reflected = np.where(((times > 60) & (times < 110))[:, None], rng.uniform(0, 30, path.shape), seen)
    order, calls = rng.permutation(400), []
    samples = Measurements(
        np.ones((400, 1, 1, 1), complex), None, times[order], np.repeat([0, 1, -1], [300, 90, 10])[order]
    )
    likelihood = two_peaks(seen[order], reflected[order], np.full(400, 0.2), calls)
    chain, anchors = Chain.build(samples, Motion(0.15, 30.0, 1.0)), Anchors(np.array([7]), path[order[7:8]])
    whole = solve(likelihood, chain, ROOM, anchors).belief
    cost = sum(calls)
    thinned = solve(likelihood, chain, ROOM, anchors, thin=True).belief
    assert sum(calls) - cost < 0.6 * cost
    assert (np.linalg.norm(thinned.positions - whole.positions, axis=1) <= 0.1 * whole.radius()).all()


@given(st.integers(1, 6), st.integers(0, 100))
def test_formulas_across_many_small_matrices_equal_lapack(size, seed):
    roots = np.random.default_rng(seed).normal(size=(400, size, size + 2)) * np.geomspace(1, 1e4, size)[:, None]
    matrices = roots @ roots.mT
    np.testing.assert_allclose(small_matrices.inverse(matrices), np.linalg.inv(matrices), rtol=1e-6)
    values, vectors = small_matrices.eigh(matrices)
    assert (np.diff(values) >= 0).all()
    assert abs((vectors * values[:, None]) @ vectors.mT - matrices).max() == pytest.approx(0, abs=1e-12 * values.max())
