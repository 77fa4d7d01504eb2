"""Shortest paths along the routes that users took, which lead round walls because the users did."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from channelchart.features.revisits import Revisits
from channelchart.features.timeline import Timeline
from channelchart.graph import DistanceGraph, LandmarkPaths, classical_scaling, find_pieces, landmark_paths
from channelchart.methods.unanchored.geodesics import Geodesics
from channelchart.methods.unanchored.options import SiameseSettings, TripletSettings
from channelchart.methods.unanchored.samples import Samples

_FEATURES = 48
_NODES_PER_HORIZON = 10
_STRETCH = 256  # Nodes in a row, of a recording that has too many.
_LEAST_NODES = 500  # Fewer hardly ever pass a place twice.
_CONFIRMED_WITHIN = 2  # Steps.
_LEAST_CONNECTED = 0.9
_MOST_STRESS = 0.04  # Buildings and streets leave 0.003 to 0.02.
_SOFTENING = 0.6  # Horizons.
_ROUNDS, _PLACING_ROUNDS = 80, 10


def find_routes(samples: Samples, settings: TripletSettings, rng: np.random.Generator) -> Geodesics | None:
    """Through successive samples and revisits.

    None if the settings ask for another graph, or if revisits do not join the samples into one plane.
    """
    if not isinstance(settings, SiameseSettings) or settings.dissimilarity != "revisits" or samples.reach < 1:
        return None
    rows, graph = _route_graph(samples, settings.graph_samples)
    largest = np.flatnonzero(find_pieces(graph) == 0)
    if len(largest) < max(_LEAST_NODES, _LEAST_CONNECTED * len(rows)):
        return None
    rows, paths = rows[largest], landmark_paths(graph.subgraph(largest), settings.landmarks, rng)
    start, stress = _laid_out(paths)
    return Geodesics(rows, paths, start, ()) if stress < _MOST_STRESS else None


def _route_graph(samples: Samples, limit: int) -> tuple[np.ndarray, DistanceGraph]:
    """At most `limit` samples, and the distances in horizons among them."""
    assert samples.horizon
    whole, stride = samples.timeline, max(1, round(samples.horizon / _NODES_PER_HORIZON))
    nodes = _in_stretches(np.arange(0, len(whole.rows), stride), limit)
    rows = whole.rows[nodes]
    values = whole.smoothed(samples.values[:, :_FEATURES], stride // 2)[rows]
    timeline = Timeline(np.arange(len(rows)), whole.clock[nodes] / stride, whole.step_s * stride)
    steps = _confirmed(Revisits.find(values, timeline)).graph().tocoo()
    return rows, DistanceGraph.from_pairs(np.c_[steps.coords], steps.data * (stride / samples.horizon), len(rows))


def _in_stretches(nodes: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of the nodes. Whole stretches keep their steps, which every k-th node would not."""
    if len(nodes) <= limit:
        return nodes
    length = min(_STRETCH, limit)
    starts = np.linspace(0, len(nodes) - length, limit // length).astype(int)
    return nodes[(starts[:, None] + np.arange(length)).ravel()]


def _confirmed(revisits: Revisits) -> Revisits:
    """Those that both passes agree on. One false revisit is a short cut for every path, and is seldom mutual."""
    is_mutual = KDTree(revisits.pairs[:, ::-1]).query(revisits.pairs, p=np.inf)[0] <= _CONFIRMED_WITHIN
    return replace(revisits, pairs=revisits.pairs[is_mutual], steps=revisits.steps[is_mutual])


def _laid_out(paths: LandmarkPaths) -> tuple[np.ndarray, float]:
    """Points (nodes, 2) whose distances follow the paths, and the stress that is left among the landmarks.

    Classical scaling alone would lay all the rooms off a corridor on one line. SMACOF swings them apart.
    """
    lengths = paths.lengths.astype(float)
    among = lengths[:, paths.landmarks]
    marks, stress = _least_stress(classical_scaling(among), among)
    points, weights = marks[lengths.argmin(0)], _weights(lengths)
    for _ in range(_PLACING_ROUNDS):
        points = (weights.T @ marks + _pushes(points, marks, weights * lengths)) / weights.sum(0)[:, None]
    return points, stress


def _least_stress(points: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, float]:
    """SMACOF from these points (n, 2): the points, and Σ w (distance - D)² / Σ w D² for the `lengths` D (n, n)."""
    weights = _weights(lengths)
    yielding = np.linalg.pinv(np.diag(weights.sum(0)) - weights, rcond=1e-9, hermitian=True)
    for _ in range(_ROUNDS):
        points = yielding @ _pushes(points, points, weights * lengths)
    return points, float((weights * (cdist(points, points) - lengths) ** 2).sum() / (weights * lengths**2).sum())


def _weights(lengths: np.ndarray) -> np.ndarray:
    """Short paths count most, since a long one has gone round corners."""
    return (lengths + _SOFTENING) ** -2


def _pushes(points: np.ndarray, marks: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """For each point, the sum of the unit vectors to it from the marks, times `strengths` (marks, points)."""
    distances = cdist(marks, points)
    shares = np.divide(strengths, distances, out=np.zeros_like(distances), where=distances > 1e-9)
    return shares.sum(0)[:, None] * points - shares.T @ marks
