"""The graph of revisits, on features that tell places apart but say nothing of how far apart they are."""

import numpy as np
import pytest

from channelchart.features.timeline import Timeline
from channelchart.methods.unanchored.options import GeodesicSettings
from channelchart.methods.unanchored.routes import find_routes
from channelchart.methods.unanchored.samples import Samples
from channelchart.metrics import align, position_errors

BLOCK = 20  # Steps between junctions.


def walk(rng, blocks, junctions=(4, 3)):
    """Positions along the corridors of a grid of so many junctions, one step apart, with no turning back."""
    axes = np.eye(len(junctions), dtype=int)
    stops = [0 * axes[0], axes[0]]
    while len(stops) <= blocks:
        ahead = stops[-1] + rng.choice(np.r_[axes, -axes])
        if (ahead >= 0).all() and (ahead < junctions).all() and (ahead != stops[-2]).any():
            stops.append(ahead)
    way = np.arange(blocks * BLOCK) / BLOCK
    return BLOCK * np.column_stack([np.interp(way, np.arange(len(stops)), axis) for axis in np.transpose(stops)])


def routes(positions, rng, **settings):
    waves = rng.normal(size=(positions.shape[1], 48)) / 5
    values = np.cos(positions @ waves + rng.uniform(0, 7, 48)) + 0.2 * rng.normal(size=(len(positions), 48))
    rows = np.arange(len(positions))
    samples = Samples(rows, None, None, values, Timeline(rows, rows * 1.0, 1.0), 8, ())
    return find_routes(samples, GeodesicSettings(landmarks=48, **settings), rng)


@pytest.mark.parametrize(("seed", "blocks", "limit"), [(0, 60, 4096), (1, 60, 4096), (2, 300, 1536)])
def test_corridors_are_laid_out_from_revisits_alone(seed, blocks, limit):
    rng = np.random.default_rng(seed)
    positions = walk(rng, blocks)
    found = routes(positions, rng, graph_samples=limit)
    truth = positions[found.rows]
    assert len(truth) <= limit
    assert position_errors(truth, align(found.start, truth, "affine")).mean() < 0.15 * BLOCK


def test_revisits_that_fit_no_plane_are_not_used():
    rng = np.random.default_rng(0)
    assert routes(walk(rng, 90, junctions=(2, 2, 2, 2, 2)), rng) is None


def test_the_published_graph_can_still_be_chosen():
    rng = np.random.default_rng(0)
    assert routes(walk(rng, 60), rng, dissimilarity="adp") is None
