"""The pose graph and the layouts, on walks between the rooms of a corridor with made-up features and bearings."""

import numpy as np
import pytest

from channelchart.features.revisits import Revisits
from channelchart.features.timeline import Timeline
from channelchart.metrics import align, position_errors
from channelchart.positioning import Grid, observations
from channelchart.positioning.pose_graph.bearing_field import lay_out_by_bearings
from channelchart.positioning.pose_graph.graph import PoseGraph
from channelchart.positioning.pose_graph.layout import StepPrior
from channelchart.positioning.pose_graph.mapped_field import lay_out_on_maps
from channelchart.positioning.pose_graph.places import Places

ROOMS = np.array([[0, 20], [0, -20], [25, 20], [50, 20], [50, -20], [75, -20]])  # In steps, off a corridor at y = 0.


@pytest.fixture(scope="module")
def truth():
    order = np.concatenate([np.random.default_rng(turn).permutation(len(ROOMS)) for turn in range(3)])
    stops = np.concatenate([[room * [1, 0], room, room * [1, 0]] for room in ROOMS[order]])
    way = np.r_[0, np.linalg.norm(np.diff(stops, axis=0), axis=1).cumsum()]
    return np.column_stack([np.interp(np.arange(way[-1]), way, axis) for axis in stops.T])


@pytest.fixture(scope="module")
def revisits(truth):
    rng, rows = np.random.default_rng(0), np.arange(len(truth))
    waves = np.cos(truth @ rng.normal(size=(2, 48)) / 6 + rng.uniform(0, 7, 48))
    return Revisits.find(waves + 0.1 * rng.normal(size=waves.shape), Timeline(rows, rows * 1.0, 1.0))


@pytest.fixture(scope="module")
def places(revisits):
    every = Places.of(revisits)
    return Places(every.rows[:50], every.steps[:50])


def test_revisits_join_the_same_places(truth, revisits):
    apart = np.linalg.norm(np.subtract(*truth[revisits.pairs.T]), axis=1)
    assert len(np.unique(revisits.pairs)) > 0.9 * len(truth)
    assert np.quantile(apart, 0.99) < 6


def test_what_is_known_on_one_pass_places_the_others(truth, revisits):
    """Only the first third of the walk has evidence, and the rest starts several steps off."""
    graph, is_known = PoseGraph.of(revisits), np.arange(len(truth)) < len(truth) // 3
    positions = truth + np.where(is_known[:, None], 0, [3, -3])
    information = is_known[:, None, None] * np.eye(2)
    for _ in range(4):
        pull = is_known[:, None] * (truth - positions)
        positions = positions + graph.moves(positions, information, pull, np.zeros((len(truth), 2, 0)))[0]
    assert position_errors(truth, positions)[~is_known].mean() < 1
    assert graph.step_m(positions) == pytest.approx(1, abs=0.1)


def test_evidence_on_the_ends_of_the_rooms_lays_out_the_site_in_metres(truth, places):
    step_m = 0.3
    wanted = step_m * truth[places.rows]
    grid = Grid.around(wanted, 0.3, 1500)
    squares = ((grid.points - wanted[:, None]) ** 2).sum(2)
    logs = (abs(wanted[:, 1:]) > 4) * -3 * np.log1p(squares)
    layouts = lay_out_on_maps(places, logs, grid, StepPrior(0.4, 0.35), wanted[None][:0], np.random.default_rng(0))
    assert position_errors(wanted, layouts.positions[0]).mean() < 3 * step_m


@pytest.mark.parametrize("are_direct", [True, False])
def test_bearings_from_unknown_poses_put_rooms_on_their_side_and_reflections_do_not_pass(truth, places, are_direct):
    rng = np.random.default_rng(0)
    offsets = (truth @ [1, 1j])[:, None] - np.array([-8, 83, 25 + 28j, 50 - 28j])
    distances = np.hypot(abs(offsets), 4)
    cosines = (offsets * np.conj([1j, -1j, 1, -1])).real / distances + 0.02 * rng.normal(size=offsets.shape)
    if not are_direct:
        cosines = rng.uniform(-1, 1, (len(places), 4))[places.steps.argmin(0)]
    links = observations(
        2,
        level_db=-30 * np.log10(distances),
        share=np.ones((*offsets.shape, 1)),
        cosines=np.pad(cosines[..., None, None], ((0, 0), (0, 0), (0, 0), (0, 2))),
    )
    layouts, share = lay_out_by_bearings(places, links, rng)
    if are_direct:
        wanted = truth[places.rows]
        assert position_errors(wanted, align(layouts.positions[0], wanted, "similarity")).mean() < 3
    assert (share > 0.5) == are_direct
