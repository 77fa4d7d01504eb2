"""`auto` behind walls, and floor plans as evidence."""

import numpy as np
import pytest
import shapely
from shapely.affinity import affine_transform, scale, translate

import channelchart as cc
from channelchart.methods.auto.wrong_plan import check_moves, checked_plan
from channelchart.positioning import Grid, Walls


@pytest.fixture(scope="module")
def office():
    return cc.simulate("office", overrides={"users.count": 2400, "tracks.0.users": 6, "radio.subcarriers": 16})


@pytest.fixture(scope="module")
def plan(office):
    return office.measurements.floor_plan


@pytest.mark.slow
def test_users_behind_walls_are_located_inside_the_plan_and_within_their_radius(office, plan):
    given = office.measurements
    model = cc.fit(given.rows(np.flatnonzero(given.track < 5)), settings={"folds": 2, "cells": 1200})
    assert "tracks were tied together" in " ".join(model.notes)
    assert "floor plan" in model.notes[0]
    found = model.estimate(given)
    errors_m = np.linalg.norm(found.positions - office.positions[:, :2], axis=1)
    assert errors_m[given.track < 5].mean() < 0.35
    assert errors_m[given.track == 5].mean() < 0.5
    assert np.mean(errors_m < found.radius_m) > 0.85
    assert found.radius_m.mean() < 5 * errors_m.mean()
    assert shapely.contains_xy(plan, *found.positions.T).mean() > 0.99


def checked(plan, office):
    positions = office.positions[:, :2] + np.random.default_rng(0).normal(0, 0.2, (len(office.positions), 2))
    centres_m = office.measurements.antenna_positions_m.mean(1)[:, :2]
    return checked_plan(Walls.of(plan), positions, np.full(len(positions), 0.45), centres_m)


def test_the_right_plan_passes_and_so_does_one_of_the_whole_building(office, plan):
    checked(plan, office)
    building = shapely.union_all([plan, translate(plan, 24), shapely.box(0, 17, 48, 500)])
    assert checked(building, office).clearance(np.array([3.5, 6])) > 0.25  # A door stays open.


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda plan: scale(plan, 100, 100, origin=(0, 0)), "centimetres"),
        (lambda plan: scale(plan, 1 / 0.3048, 1 / 0.3048, origin=(0, 0)), "feet"),
        (lambda plan: scale(plan, 500, 500, origin=(0, 0)), "cut it down"),
        (lambda plan: translate(plan, 690_000, 5_335_000), "100% of the samples"),
        (lambda plan: translate(plan, 1.5, 1), "shifted"),
        (lambda plan: scale(plan, 1, -1), "mirrored"),
        (lambda plan: affine_transform(plan, [0, 1, 1, 0, 0, 0]), "outside|swapped"),
    ],
)
def test_a_plan_in_another_unit_or_frame_is_refused(office, plan, spoil, cause):
    with pytest.raises(cc.InputError, match=cause):
        checked(spoil(plan), office)


def test_a_plan_that_drags_rough_positions_away_or_cannot_hold_them_is_refused(office, plan):
    walls, truth = Walls.of(plan), office.positions[:, :2]
    radii_m = np.full(len(truth), 5.0)
    check_moves(walls, truth + 2, radii_m, truth)
    with pytest.raises(cc.InputError, match="move 100% of the samples"):
        check_moves(walls, truth + 4, radii_m, truth)
    with pytest.raises(cc.InputError, match="do not fit into it"):
        check_moves(walls, truth + 8, radii_m, truth + 8)


def test_a_wall_thinner_than_a_cell_blocks_moves_and_sight_but_its_door_does_not():
    walls = Walls.of(shapely.box(0, 0, 10, 10) - shapely.box(4.99, 0, 5.01, 8))
    starts = np.array([[4.7, 3], [4.7, 9], [1, 3]])
    assert walls.allowed(starts, starts + np.array([0.5, 0])).tolist() == [False, True, True]
    assert walls.is_in_sight(np.array([-0.1, 9, 2]), np.array([[3, 2], [7, 2], [9, 9]])).tolist() == [True, False, True]


def test_the_plan_costs_nothing_inside_and_a_bounded_amount_outside(plan):
    grid = Grid.around(np.reshape(plan.bounds, (2, 2)), 0.5, 10_000)
    logs = grid.evaluate(Walls.of(plan).likelihood(np.zeros(0)), np.zeros(1, int))[0]
    assert logs[shapely.contains_xy(plan.buffer(-1), *grid.points.T)].min() > -0.01
    assert logs[~shapely.contains_xy(plan.buffer(2), *grid.points.T)] == pytest.approx(-8)
