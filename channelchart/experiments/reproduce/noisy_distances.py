"""The figures of Biswas, "Dimensionality Reduction using Noisy Distance Data". Its text gives rankings, not values."""

import time

import numpy as np
from scipy.spatial import KDTree

from channelchart.experiments.reproduce.reproduction import Outcome, Record
from channelchart.experiments.text import text_table
from channelchart.graph import DistanceGraph, embed, find_pieces
from channelchart.metrics import align, position_errors
from channelchart.plots.embedding import plot_curves, plot_discrepancies
from channelchart.plots.maps import fit_height
from channelchart.plots.style import legend_below, new_figure
from channelchart.support import progress
from channelchart.support.seeds import stream

METHODS = ("isomap", "eigenmaps", "mvu", "auto")
GRAPHS = 15
_MEAN_NEIGHBOURS = 7.5
_LARGEST_EXACT = 150
_DRAWS = 200


def noisy_ranges(
    size: int, radius: float, noise: float, generator: np.random.Generator
) -> tuple[np.ndarray, DistanceGraph]:
    """Points in the unit square, and the pairs within `radius` with lengths |d (1 + noise N(0, 1))|.

    Points are drawn until they are connected. Where that does not happen, the last draw's largest piece is kept.
    """
    for _ in range(_DRAWS):
        points = generator.uniform(-0.5, 0.5, (size, 2))
        pairs = KDTree(points).query_pairs(radius, output_type="ndarray")
        graph = DistanceGraph.from_pairs(pairs, np.zeros(len(pairs)), size)
        kept = np.flatnonzero(find_pieces(graph) == 0)
        if len(kept) == size:
            break
    graph, points = graph.subgraph(kept), points[kept]
    lengths = abs(graph.spans(points) * (1 + noise * generator.normal(size=len(graph.pairs))))
    return points, DistanceGraph(graph.size, graph.pairs, lengths)


def rmsd(truth: np.ndarray, positions: np.ndarray) -> float:
    """The root-mean-square error after the best affine map, as in the paper."""
    return float(np.sqrt(np.mean(position_errors(truth, align(positions, truth)) ** 2)))


def figure_1(seed: int, graphs: int = GRAPHS) -> Outcome:
    return _example(50, 0.4, 0.1, ("mvu", "isomap", "eigenmaps"), seed, graphs)


def figure_2(seed: int, graphs: int = GRAPHS) -> Outcome:
    return _example(250, 0.1, 0.6, ("eigenmaps", "mvu", "isomap"), seed, graphs)


def figure_3a(seed: int, sizes: tuple[int, ...] = (25, 50, 100, 150, 400, 800, 1600, 3200)) -> Outcome:
    records: list[Record] = []
    methods = (*METHODS, "exact-mvu")
    for method in methods:  # The first call also loads libraries.
        embed([[0, 1], [1, 2], [0, 2]], [3, 4, 5], method)
    with progress.task("Timing", len(sizes)) as advance:
        for size in sizes:
            radius = float(np.sqrt(_MEAN_NEIGHBOURS / (np.pi * size)))
            points, graph = noisy_ranges(size, radius, 0.1, stream(seed, "ranges", size))
            for method in methods if size <= _LARGEST_EXACT else METHODS:
                start = time.process_time()
                positions = embed(graph.pairs, graph.lengths, method, radius=radius, seed=seed).positions
                seconds, error = time.process_time() - start, rmsd(points, positions)
                records.append({"points": graph.size, "method": method, "cpu_s": seconds, "rmsd": error})
            advance()
    claim = "CPU seconds. The paper: (exact) MVU is by far the slowest, and too slow for large sets."
    return _curves(records, "points", "cpu_s", ("points", "CPU seconds", "log"), claim, seed)


def figure_3b(
    seed: int, graphs: int = GRAPHS, noises: tuple[float, ...] = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)
) -> Outcome:
    records: list[Record] = []
    for noise in noises:
        errors, _ = _trials(150, 0.15, noise, seed, graphs)
        records += [{"noise": noise, "method": name, "rmsd": float(np.median(own))} for name, own in errors.items()]
    claim = (
        f"Median RMSD over {graphs} graphs of 150 points, radius 0.15.\n"
        "The paper: MVU is best at low noise; from 50%, eigenmaps are best and Isomap is worst."
    )
    return _curves(records, "noise", "rmsd", ("noise, as a share of the distance", "RMSD", "linear"), claim, seed)


def _trials(
    size: int, radius: float, noise: float, seed: int, graphs: int
) -> tuple[dict[str, list[float]], dict[str, np.ndarray]]:
    """Each method's errors, and the first graph's truth and aligned positions."""
    errors: dict[str, list[float]] = {method: [] for method in METHODS}
    first: dict[str, np.ndarray] = {}
    with progress.task(f"Noise {noise:.0%}", graphs) as advance:
        for number in range(graphs):
            points, graph = noisy_ranges(size, radius, noise, stream(seed, "ranges", number))
            first.setdefault("truth", points)
            for method in METHODS:
                positions = embed(graph.pairs, graph.lengths, method, radius=radius, seed=seed).positions
                errors[method].append(rmsd(points, positions))
                first.setdefault(method, align(positions, points))
            advance()
    return errors, first


def _example(size: int, radius: float, noise: float, ranking: tuple[str, ...], seed: int, graphs: int) -> Outcome:
    errors, first = _trials(size, radius, noise, seed, graphs)
    medians = {method: float(np.median(own)) for method, own in errors.items()}
    ours = sorted(ranking, key=medians.__getitem__)
    figure, axes = new_figure(1, len(METHODS), (3.4, 3.4), sharex=True, sharey=True)
    records, rows = [], [["method", "RMSD, drawn", f"RMSD, median of {graphs}", "rank", "paper's rank"]]
    for method, panel in zip(METHODS, axes[0], strict=True):
        drawn = errors[method][0]
        rank, paper = (order.index(method) + 1 if method in order else None for order in (ours, ranking))
        plot_discrepancies(first[method], first["truth"], title=f"{method}, RMSD {drawn:.3f}", axes=panel)
        records.append({"method": method, "rmsd": drawn, "median_rmsd": medians[method], "rank": rank, "paper": paper})
        rows.append([method, f"{drawn:.4f}", f"{medians[method]:.4f}", str(rank or ""), str(paper or "")])
    setup = f"{size} points, radius {radius}, noise {noise:.0%}"
    legend_below(figure, dict(zip(("true", "found"), panel.lines, strict=True)), [f"Seed {seed}; {setup}."])
    panel.locator_params(nbins=3)
    fit_height(figure, axes)
    return f"{setup}\n{text_table(rows)}", records, figure


def _curves(records: list[Record], x: str, y: str, axes: tuple[str, str, str], claim: str, seed: int) -> Outcome:
    curves: dict[str, tuple[list[float], list[float]]] = {}
    rows: dict[float, list[str]] = {}
    for record in records:
        xs, ys = curves.setdefault(record["method"], ([], []))
        xs.append(record[x])
        ys.append(record[y])
        rows.setdefault(record[x], []).append(f"{record[y]:.4f}")
    cells = [[f"{key:g}", *row, *[""] * (len(curves) - len(row))] for key, row in rows.items()]
    return f"{text_table([[x, *curves], *cells])}\n{claim}", records, plot_curves(curves, *axes, [f"Seed {seed}."])
