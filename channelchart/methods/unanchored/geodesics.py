"""The fused geodesic dissimilarity: shortest paths through a sparse graph of similar or successive samples."""

from dataclasses import dataclass

import numpy as np

from channelchart.features.dissimilarity import adp_dissimilarity, fused_dissimilarity
from channelchart.features.wideband import covariance_features
from channelchart.graph import DistanceGraph, LandmarkPaths, isomap, join_pieces, landmark_paths, nearest_other_rows
from channelchart.methods.unanchored.options import SiameseSettings
from channelchart.methods.unanchored.samples import Samples

_PATHS = 20_000
_SPREAD_IN_HORIZONS = 3.0  # The size that a chart without time is given, so that one set of weights suits both.
_TIME_SLACK = 1.5  # A time gap bounds a distance; an edge of the mean speed would undercut half of the true ones.


@dataclass(frozen=True, eq=False)
class Geodesics:
    """Shortest paths among the samples `rows`, and their Isomap `start` (rows, 2). Lengths are in horizons."""

    rows: np.ndarray
    paths: LandmarkPaths
    start: np.ndarray
    notes: tuple[str, ...]

    def waypoints(self, hops: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Random shortest paths: the samples (paths, hops + 1) that cut each into equal parts, and their lengths."""
        source, node = (rng.integers(count, size=_PATHS) for count in self.paths.lengths.shape)
        lengths, stops = self.paths.lengths[source, node], [node]
        for hop in range(hops - 1, 0, -1):
            node = node.copy()
            while (short := np.flatnonzero(self.paths.lengths[source, node] > lengths * (hop / hops))).size:
                node[short] = self.paths.predecessors[source[short], node[short]]
            stops.append(node)
        return self.rows[np.column_stack([*stops, self.paths.landmarks[source]])], lengths


def find_geodesics(
    samples: Samples, embedding: np.ndarray | None, settings: SiameseSettings, rng: np.random.Generator
) -> Geodesics:
    """By distances in `embedding` (samples, k), or by the ADP dissimilarity if that is None."""
    rows = _graph_rows(samples, settings.graph_samples)
    if embedding is None and samples.taps.shape[2] == 1:
        embedding = samples.steady_values  # One antenna has no angles, which leaves only the other features.
    if embedding is None:
        points = covariance_features(samples.taps[rows], samples.features.features.pairs).reshape(len(rows), -1)
    else:
        points = embedding[rows]
    near = nearest_other_rows(points, min(settings.neighbours, max(3, len(rows) // 20)))[1]
    links = np.column_stack([np.repeat(np.arange(len(rows)), near.shape[1]), near.ravel()])
    times = samples.timeline.times(len(samples.values))[rows] / (samples.horizon or np.nan)
    successive = np.flatnonzero(np.diff(times) <= 1)
    links = np.r_[links, np.c_[successive, successive + 1]]
    graph, notes = join_pieces(DistanceGraph.from_pairs(links, np.ones(len(links)), len(rows)), points)

    def channel(pairs: np.ndarray) -> np.ndarray:
        if embedding is None:
            return adp_dissimilarity(samples.taps, pairs)
        return np.linalg.norm(np.subtract(*embedding[pairs.T]), axis=1)

    lengths = channel(rows[graph.pairs])
    if samples.horizon:
        pairs, lags = samples.runs(0, 0.5)
        pairs, lags = (pairs, lags) if len(pairs) else samples.runs(0, 1)
        pace = np.full(len(samples.values), np.nan)
        pace[pairs[:, 0]] = channel(pairs) / lags[:, 1]
        pace = _local_pace(pace[rows], near, float(np.nanmean(pace)))
        gaps = np.nan_to_num(abs(np.subtract(*times[graph.pairs.T])), nan=np.inf)
        lengths = fused_dissimilarity(lengths / pace[graph.pairs].mean(1), gaps, _TIME_SLACK)
    paths = landmark_paths(DistanceGraph(graph.size, graph.pairs, lengths), settings.landmarks, rng)
    start = isomap(paths)
    start *= np.where((start**3).sum(0) < 0, -1, 1)  # Otherwise rounding may mirror it, and training ends elsewhere.
    if not samples.horizon:
        scale = np.float32(_SPREAD_IN_HORIZONS / (start.std() or 1))
        paths, start = LandmarkPaths(paths.landmarks, paths.lengths * scale, paths.predecessors), start * scale
    return Geodesics(rows, paths, start, notes)


def _graph_rows(samples: Samples, limit: int) -> np.ndarray:
    """At most `limit` samples, in the order of the tracks and evenly spaced. A stop counts as one sample."""
    tracked = samples.timeline.rows
    order = np.r_[tracked, np.setdiff1d(np.arange(len(samples.values)), tracked)]
    steps = np.ones(len(order))
    if samples.horizon:
        lengths = np.linalg.norm(np.diff(samples.steady_values[tracked, :8], axis=0), axis=1)
        steps[1 : len(tracked)] = lengths > 0.3 * np.quantile(lengths, 0.75)
    way = np.cumsum(steps)
    return order[np.unique(np.searchsorted(way, np.linspace(1, way[-1], min(limit, int(way[-1])))))]


def _local_pace(pace: np.ndarray, near: np.ndarray, usual: float) -> np.ndarray:
    """How fast the dissimilarity grows with time around each node: the mean of `pace` over two rings of neighbours."""
    pace = np.nan_to_num(pace, nan=usual)
    return np.maximum(pace[near].mean(1)[near].mean(1), 0.2 * usual + 1e-12)
