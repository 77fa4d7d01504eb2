"""Figures of a model or of another tool's positions on a dataset, and of a dataset or scenario on its own."""

from typing import Any, Literal, get_args

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from channelchart import metrics
from channelchart.dataset import Dataset
from channelchart.experiments.holdout import Split, held_out
from channelchart.experiments.locating import Given, Located, against_truth, locate, true_floors, true_positions
from channelchart.experiments.positions import ModelOrPositions, model_or_positions
from channelchart.experiments.protocol import located_with
from channelchart.experiments.trial import Source, dataset_of, source_name
from channelchart.methods.model import Model
from channelchart.metrics.alignment import Alignment
from channelchart.plots.chart_rows import ChartRow, plot_chart_rows
from channelchart.plots.errors import plot_error_distribution, plot_error_map, plot_tracks
from channelchart.plots.heights import plot_heights
from channelchart.plots.maps import NO_LANDMARKS, Landmarks, View, draw_landmarks, fit_height
from channelchart.plots.scenario import plot_scenario
from channelchart.plots.style import COLUMN_INCHES, legend_below, new_figure
from channelchart.scenario import Scenario
from channelchart.support.errors import InputError, unknown_name
from channelchart.support.files import PathLike

Kind = Literal["chart", "errors", "error-map", "tracks"]


def plot_model(
    model: ModelOrPositions,
    data: Dataset,
    kind: Kind = "chart",
    *,
    align: Alignment | None = None,
    hold_out: float = 0.0,
    split: Split = "track",
    seed: int | None = None,
    given: Given = "all",
    code: PathLike | None = None,
    **options: Any,
) -> Figure:
    """The chart, beside the truth if there is one; or its errors without the anchors.

    The arguments are those of `evaluate`, so positions from any tool may stand for the model. The chart marks the
    samples that are held out, and the other kinds show those alone. Where the model and the truth both have a z, a
    further panel shows it.
    """
    if kind not in get_args(Kind):
        raise unknown_name("kind of plot", kind, get_args(Kind))
    source = model_or_positions(model, data, code)
    seed = source.seed if seed is None else seed
    held = held_out(data, hold_out, split, seed) if hold_out else None
    located = locate(source, data, held, given, **options)
    notes = [f"Seed {source.seed}."] if isinstance(source, Model) else []
    if held is not None:
        notes.append(
            f"{hold_out:.0%} held out by {split} with seed {seed}{'' if kind == 'chart' else ', shown alone'}."
        )
    if located.context:
        notes.append(f"Located {located_with(located.context)}.")
    has_truth = data.positions is not None and bool(np.isfinite(data.positions).all(axis=1).any())
    if kind == "chart" and not has_truth:
        in_metres = source.in_metres and align in (None, "none")
        landmarks = _landmarks(data, located) if in_metres else NO_LANDMARKS
        row = ChartRow("", [(source.method, located.aligned)], data.measurements.track, landmarks, held, in_metres)
        return plot_chart_rows([row], [" ".join(notes)])
    # A chart keeps its shape unless the user asks otherwise; errors are those of `evaluate`.
    align = align or ("similarity" if kind == "chart" and not source.in_metres else None)
    located = against_truth(located, data, source.in_metres, align)
    fit = {"none": "", "similarity": ", after a similarity fit", "affine": ", after an affine fit"}[located.alignment]
    if kind == "chart":
        return _chart_and_truth(located, data, source.method + fit, " ".join(notes))
    return _errors(located, data, kind, source.method + fit, " ".join(notes))


def plot_source(source: Source, seed: int = 0) -> Figure:
    """A scenario's layout, or a dataset's true positions."""
    if isinstance(source, Scenario):
        return plot_scenario(source, seed)
    data = dataset_of(source, seed)
    given = data.measurements
    landmarks = Landmarks.of(given.antenna_positions_m, given.anchors.positions_m, given.floor_plan)
    row = ChartRow("", [(source_name(source), true_positions(data))], given.track, landmarks)
    return plot_chart_rows([row], [f"Seed {data.provenance['seed']}."] if "seed" in data.provenance else [])


def _landmarks(data: Dataset, located: Located) -> Landmarks:
    """With the anchors that the model was told: at their true place, or else at the one that it gave them."""
    places = located.aligned[:, :2]
    if data.positions is not None:
        places = np.where(np.isfinite(data.positions[:, :2]), data.positions[:, :2], places)
    return Landmarks.of(data.measurements.antenna_positions_m, places[located.is_anchor], data.measurements.floor_plan)


def _chart_and_truth(located: Located, data: Dataset, title: str, note: str) -> Figure:
    truth, rows = true_positions(data), located.is_scored & ~located.is_anchor
    has_height = _has_height(located, data) and bool(rows.any())
    charts = [("ground truth", truth), (title, located.aligned)]
    row = ChartRow("", charts, data.measurements.track, _landmarks(data, located), located.held)

    def draw_heights(axes: Axes) -> None:
        plot_heights(located.aligned[rows], truth[rows], floors_m=true_floors(data), axes=axes)

    return plot_chart_rows([row], [note], draw_heights if has_height else None)


def _errors(located: Located, data: Dataset, kind: Kind, title: str, note: str) -> Figure:
    measurements, has_height = data.measurements, _has_height(located, data)
    rows = located.is_scored & (measurements.track >= 0 if kind == "tracks" else ~located.is_anchor)
    if kind != "tracks" and not rows.any():
        raise InputError("Every sample with a true position is an anchor, so there are no errors to plot.")
    found, true = located.aligned[rows], true_positions(data)[rows]
    landmarks = _landmarks(data, located)
    view = View.around(true, landmarks, [found] if kind == "tracks" else [])
    figure, grid = new_figure(1, 1 + has_height, (COLUMN_INCHES, 2.5))
    first, *second = grid[0]
    maps = [] if kind == "errors" else [first]
    if kind == "errors":
        horizontal = metrics.position_errors(true, found[:, :2])
        named = {"horizontal": horizontal, "vertical": abs(found - true)[:, 2]} if has_height else {"": horizontal}
        plot_error_distribution(named, title=title, axes=first)
    elif kind == "tracks":
        track = np.where(rows, measurements.track, -1)
        on_page = view.on_page(located.aligned), view.on_page(true_positions(data))
        plot_tracks(*on_page, track, measurements.timestamps_s, title=title, axes=first)
    else:
        plot_error_map(view.on_page(found), view.on_page(true), title=title + ", horizontal" * has_height, axes=first)
    if has_height and kind == "error-map":
        plot_error_map(
            view.on_page(found), view.on_page(true), vertical=True, title=f"{title}, vertical", axes=second[0]
        )
        maps += second
    elif has_height:
        plot_heights(found, true, floors_m=true_floors(data), axes=second[0])
    entries: dict[str, Artist] = {}
    if kind == "tracks":  # Below the map, where it hides nothing.
        first.get_legend().remove()
        entries = {lines.get_label().lower(): lines for lines in first.collections}
    for axes in maps:
        entries |= draw_landmarks(axes, view, landmarks)
        view.frame(axes)
    legend_below(figure, entries, [note])
    if maps:
        fit_height(figure, grid)
    return figure


def _has_height(located: Located, data: Dataset) -> bool:
    return min(located.aligned.shape[1], true_positions(data).shape[1]) == 3
