"""Figure 1 of the first paper: parametric Sammon maps, also tried on points that they have not seen."""

from collections.abc import Sequence

from channelchart.charting.autoencoder import train_autoencoder
from channelchart.charting.options import AutoencoderSettings
from channelchart.charting.sammon import sammon_constraints
from channelchart.experiments.reproduce.manifolds import MANIFOLDS, PAPER_POINTS, manifold
from channelchart.experiments.reproduce.reproduction import Outcome, Record
from channelchart.experiments.text import text_table
from channelchart.graph.sammon import sammon_graph, sammon_mapping, sammon_stress
from channelchart.methods.baselines import principal_components
from channelchart.metrics import neighbourhood_scores, paper_sizes
from channelchart.plots.embedding import plot_manifold
from channelchart.plots.style import legend_below, new_figure
from channelchart.support import progress
from channelchart.support.seeds import stream

NETWORK = AutoencoderSettings(
    layers=(64, 64), steps=1000, batch_size=512, learning_rate=0.02, reconstruction_weight=0.003, restarts=3
)


def figure_1(
    seed: int, count: int = PAPER_POINTS, network: AutoencoderSettings = NETWORK, names: Sequence[str] = (*MANIFOLDS,)
) -> Outcome:
    """Trains on `count` points, and compares with Sammon's mapping on all pairs of a fifth as many new ones."""
    records: list[Record] = []
    figure, axes = new_figure(2, len(names), (3.4, 3.7))
    with progress.task("Figure 1", len(names)) as advance:
        for name, (above, below) in zip(names, axes.T, strict=True):
            points, places = manifold(name, count + count // 5, seed)
            seen, new = points[:count], points[count:]
            encoder = train_autoencoder(seen, [sammon_constraints(seen, seed)], network, seed).encoder
            scores = neighbourhood_scores(seen, encoder(seen), paper_sizes(count)[-1:])
            graph = sammon_graph(new, stream(seed, "new pairs"), len(new) ** 2)
            parametric = sammon_stress(graph, encoder(new))
            starts = principal_components(new), encoder(new)
            refitted = min(sammon_stress(graph, sammon_mapping(graph, start)) for start in starts)
            stresses = {"stress_new": parametric, "stress_sammon": refitted, "ratio": parametric / refitted}
            records.append({"dataset": name} | scores | stresses)
            plot_manifold(seen, places[:count], title=name, axes=above)
            title = "\n".join(f"{key} {value:.3f}" for key, value in scores.items())
            plot_manifold(encoder(seen), places[:count], title=title, axes=below)
            advance()
    legend_below(figure, {}, [f"Seed {seed}. Each manifold stands above its map."])
    rows = [[name, *(f"{value:.4g}" for value in values)] for name, *values in map(dict.values, records)]
    return (
        f"{text_table([list(records[0]), *rows])}\n"
        f"stress_new is Sammon's stress of the trained map on {count // 5} new points; stress_sammon is that of "
        "Sammon's mapping\nrun on those points, from the better of two starts.\n"
        "The paper says that the maps almost perfectly unfold all but the broken Swiss roll.",
        records,
        figure,
    )
