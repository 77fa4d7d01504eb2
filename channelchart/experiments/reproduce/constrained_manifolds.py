"""Table 2 of the first paper: a small autoencoder on four manifolds, under each kind of constraint."""

import csv
import textwrap
from collections.abc import Sequence
from importlib.resources import files

import numpy as np
from scipy.spatial.distance import cdist

from channelchart.charting.autoencoder import standardised, train_autoencoder
from channelchart.charting.charts import Dense
from channelchart.charting.constraints import Constraints
from channelchart.charting.noisy_reconstruction import NoisyReconstruction
from channelchart.charting.options import AutoencoderSettings
from channelchart.experiments.reproduce.manifolds import MANIFOLDS, PAPER_POINTS, manifold
from channelchart.experiments.reproduce.reproduction import Outcome, Record
from channelchart.experiments.text import text_table
from channelchart.graph import classical_scaling
from channelchart.methods.baselines import principal_components
from channelchart.metrics import kruskal_stress, neighbourhood_scores, paper_sizes
from channelchart.plots.embedding import plot_manifold
from channelchart.plots.style import legend_below, new_figure
from channelchart.support import progress
from channelchart.support.seeds import stream

NETWORK = AutoencoderSettings(layers=(9, 7, 3), steps=400, batch_size=256, learning_rate=0.02, restarts=4)
CELLS = (("none", 0), *((kind, percent) for kind in ("FAD", "FRD", "MAD", "MRD") for percent in (1, 10)))
_CONSTRAINT_WEIGHT = 20.0
_CHART_NOISE = 0.25


def table_2(
    seed: int, count: int = PAPER_POINTS, network: AutoencoderSettings = NETWORK, names: Sequence[str] = (*MANIFOLDS,)
) -> Outcome:
    published, records, texts = published_table(), [], []
    figure, axes = new_figure(len(names), len(CELLS) + 1, (1.0, 1.25))
    with progress.task("Table 2", axes.size) as advance:
        for name, panels in zip(names, axes, strict=True):
            points, places = manifold(name, count, seed)
            own: list[Record] = []
            for (kind, percent), panel in zip((*CELLS, ("PCA", 0)), panels, strict=True):
                chart = principal_components(points) if kind == "PCA" else _chart(points, kind, percent, network, seed)
                scores = neighbourhood_scores(points, chart, paper_sizes(count)) | {"KS": kruskal_stress(points, chart)}
                cell, paper = {"dataset": name, "constraint": kind, "percent": percent}, published[name, kind, percent]
                own += [cell | {"score": key, "value": value, "paper": paper.get(key)} for key, value in scores.items()]
                heading = f"{_label(kind, percent)}\n" if name == names[0] else ""
                plot_manifold(chart, places, title=f"{heading}KS {scores['KS']:.2f}", axes=panel)
                panel.set(xticks=[], yticks=[])
                advance()
            panels[0].set_ylabel("\n".join(textwrap.wrap(name, 10)))
            records += own
            texts += [_cell_table(name, own), _mean_table(own)]
    legend_below(figure, {}, [f"Seed {seed}. The colour runs along each manifold."])
    texts.append("In brackets: the paper's Table 2. Of each cell's restarts, the one of lowest training loss is kept.")
    return "\n\n".join(texts), records, figure


def published_table() -> dict[tuple[str, str, int], dict[str, float]]:
    """The paper's scores by dataset, constraint and percent; none for PCA."""
    lines = files(__package__).joinpath("table_2.csv").read_text(encoding="utf-8").splitlines()
    header, *rows = csv.reader(line for line in lines if not line.startswith("#"))
    table = {(row[0], row[1], int(row[2])): dict(zip(header[3:], map(float, row[3:]), strict=True)) for row in rows}
    return table | {(name, "PCA", 0): {} for name in MANIFOLDS}


def known_distances(kind: str, points: np.ndarray) -> Constraints:
    """Constraints among `points`, the first rows of a dataset: their distances, and their classical scaling."""
    distances = cdist(points, points)
    if kind in ("FAD", "MAD"):
        rows, others = np.indices(distances.shape).reshape(2, -1)
        absolute = Constraints.fad if kind == "FAD" else Constraints.mad
        return absolute(rows, classical_scaling(distances)[others], distances.ravel(), _CONSTRAINT_WEIGHT)
    pairs, relative = np.triu_indices(len(points), 1), Constraints.frd if kind == "FRD" else Constraints.mrd
    return relative(np.column_stack(pairs), distances[pairs], _CONSTRAINT_WEIGHT)


def _chart(points: np.ndarray, kind: str, percent: int, network: AutoencoderSettings, seed: int) -> np.ndarray:
    if not percent:
        return train_autoencoder(points, [], network, seed).encoder(points)
    decoder = Dense((2, *reversed(network.layers), 3), network.activation, stream(seed, "decoder"))
    reconstruction = NoisyReconstruction(standardised(points)[0], decoder, network.batch_size, _CHART_NOISE)
    constraints = known_distances(kind, points[: len(points) * percent // 100])
    network = network.model_copy(update={"reconstruction_weight": 0.0})
    return train_autoencoder(points, [constraints], network, seed, terms=[reconstruction]).encoder(points)


def _label(kind: str, percent: int) -> str:
    return f"{kind} {percent}%" if percent else kind


def _beside(value: float, paper: float | None) -> str:
    return f"{value:.3f} " + (" " * 7 if paper is None else f"({paper:.3f})")


def _cell_table(name: str, records: list[Record]) -> str:
    rows: dict[str, list[str]] = {name: list(dict.fromkeys(record["score"] for record in records))}
    for r in records:
        rows.setdefault(_label(r["constraint"], r["percent"]), []).append(_beside(r["value"], r["paper"]))
    return text_table([[label, *cells] for label, cells in rows.items()])


def _mean_table(records: list[Record]) -> str:
    means = []
    for score in ("TW", "CT", "KS"):
        chosen = [record for record in records if record["percent"] and record["score"].startswith(score)]
        ours, paper = ([record[column] for record in chosen] for column in ("value", "paper"))
        means.append(f"{score} {_beside(float(np.mean(ours)), None if None in paper else float(np.mean(paper)))}")
    return "Means of the constrained cells: " + ", ".join(means)
