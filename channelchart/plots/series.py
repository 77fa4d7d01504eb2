"""Curves with error bars, in panels."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.artist import setp
from matplotlib.figure import Figure

from channelchart.plots.style import (
    COLUMN_INCHES,
    PAGE_INCHES,
    curve_style,
    legend_below,
    new_figure,
    plain_text,
    set_title,
)

Curve = Mapping[str, tuple[float, float | None]]
MAX_COLUMNS = 3
_UNITS = {"db": "dB", "m": "m", "hz": "Hz", "s": "s", "mps": "m/s", "deg": "degrees"}


def plot_series(
    panels: Mapping[str, Mapping[str, Curve]], setting: str, y_label: str, notes: Sequence[str] = ()
) -> Figure:
    """Draws {panel title: {curve name: {value of the setting, as text: (mean, spread)}}}.

    Values that are all finite numbers share a numeric axis, which is logarithmic if they span a factor of 20.
    """
    texts = list(dict.fromkeys(text for curves in panels.values() for curve in curves.values() for text in curve))
    numbers = _finite_numbers(texts)
    places = dict(zip(texts, numbers or range(len(texts)), strict=True))
    names = list(dict.fromkeys(name for curves in panels.values() for name in curves))
    columns = min(len(panels), MAX_COLUMNS)
    rows, width = math.ceil(len(panels) / columns), COLUMN_INCHES if columns == 1 else PAGE_INCHES
    figure, grid = new_figure(rows, columns, (width / columns, 2.2), sharey="row")
    lines = {}
    for axes, (title, curves) in zip(grid.flat, panels.items(), strict=False):
        for name, curve in curves.items():
            x, y, spread = zip(*sorted((places[t], mean, std or 0.0) for t, (mean, std) in curve.items()), strict=True)
            lines[name] = axes.errorbar(x, y, spread, capsize=2, **curve_style(names.index(name))).lines[0]
        if numbers and 0 < 20 * min(numbers) <= max(numbers):
            axes.set_xscale("log")
        if not numbers or len(texts) <= 8:
            axes.set_xticks(list(places.values()), list(map(plain_text, texts)))
            axes.set_xticks([], minor=True)
        if not numbers and len(texts) * max(map(len, texts)) > 12 * width / columns:
            setp(axes.get_xticklabels(), rotation=30, horizontalalignment="right", rotation_mode="anchor")
        axes.set_xlabel(_axis_label(setting))
        set_title(axes, title)
        axes.grid(alpha=0.3, linewidth=0.5)
    for axes in grid[:, 0]:
        axes.set_ylabel(y_label)
    for axes in grid.flat[len(panels) :]:
        axes.set_visible(False)
    legend_below(figure, {name: lines[name] for name in names}, notes)
    figure.set_figheight(figure.get_figheight() + figure.legends[0].get_window_extent().height / figure.dpi)
    return figure


def _finite_numbers(texts: list[str]) -> list[float] | None:
    try:
        numbers = list(map(float, texts))
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers)) else None


def _axis_label(setting: str) -> str:
    """For example, SNR (dB) from radio.snr_db."""
    stem, _, suffix = setting.rpartition("_")
    if suffix not in _UNITS:
        return plain_text(setting)
    return plain_text(f"{stem.rpartition('.')[2].replace('_', ' ').replace('snr', 'SNR')} ({_UNITS[suffix]})")
