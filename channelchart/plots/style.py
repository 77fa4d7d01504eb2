"""What all figures share: their look, the paper's position colours, and saving."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from channelchart.support.errors import InputError
from channelchart.support.files import PathLike, atomic_output

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
PRINT_DPI = 400
# IEEEtran's column and page are 252 and 516 TeX points, a little under the 3.5 and 7.16 in that IEEE quotes.
# A figure is printed as large as it is drawn, so that its text stays at 8 pt.
COLUMN_INCHES, PAGE_INCHES = 3.48, 7.13
TEXT_PT, SMALL_PT = 8, 7
LINE_STYLES = ("-", "--", "-.", ":")  # Curves must stay apart in a grey print.

_PANEL_INCHES = (COLUMN_INCHES, 2.8)
_LOOK: dict[Any, float] = {"font.size": TEXT_PT, "axes.labelsize": TEXT_PT, "axes.labelpad": 2, "axes.linewidth": 0.5}


class _PrintedFigure(Figure):
    """A figure that a notebook displays although pyplot, with its global state, never saw it."""

    def _repr_png_(self) -> bytes:
        from io import BytesIO

        self.savefig(picture := BytesIO(), format="png", dpi=130)
        return picture.getvalue()

    def savefig(self, fname: Any, **options: Any) -> None:
        """At a printer's resolution unless told otherwise, and in TrueType, since publishers refuse Type 3 fonts."""
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            options.setdefault("dpi", PRINT_DPI)
            super().savefig(fname, **options)


def new_figure(
    rows: int = 1, columns: int = 1, panel_inches: tuple[float, float] = _PANEL_INCHES, **grid: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and its axes (rows, columns). Panels shrink in proportion if they would be wider than a page."""
    width, height = np.multiply(panel_inches, (columns, rows)) * min(1, PAGE_INCHES / columns / panel_inches[0])
    with rc_context(_LOOK):
        figure = _PrintedFigure(figsize=(width, height))
        figure.set_layout_engine("constrained", w_pad=0.02, h_pad=0.02, wspace=0.01, hspace=0.01)
        panels = figure.subplots(rows, columns, squeeze=False, **grid)
    for axes in panels.flat:
        axes.tick_params(labelsize=SMALL_PT, length=2, width=0.5, pad=1.5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.offsetText.set_fontsize(SMALL_PT)
    return figure, panels


def figure_and_axes(axes: Axes | None, panel_inches: tuple[float, float] = _PANEL_INCHES) -> tuple[Figure, Axes]:
    """The given axes with their figure, or a new single panel."""
    panel: Axes = new_figure(panel_inches=panel_inches)[1][0, 0] if axes is None else axes
    figure = panel.get_figure(root=True)
    assert figure is not None
    return figure, panel


def text_pt(axes: Axes) -> float:
    """The size of a panel's labels, which its other text follows, in our figures and in a user's own."""
    return float(axes.xaxis.label.get_fontsize())


def set_title(axes: Axes, title: str | None) -> None:
    if title:
        axes.set_title(plain_text(title), fontsize=text_pt(axes), pad=3)


def map_axes(axes: Axes, in_metres: bool = True, title: str | None = None) -> None:
    """Equal aspect, units on both axes, and a title."""
    unit = "m" if in_metres else "chart units"
    axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    axes.set_aspect("equal", adjustable="datalim")
    set_title(axes, title)


def legend_below(figure: Figure, entries: Mapping[str, Artist], notes: Sequence[str] = ()) -> None:
    """A legend under all panels, headed by `notes`."""
    width_pt = 72 * figure.get_figwidth()
    letters = int(width_pt / (0.54 * SMALL_PT))
    lines = [line for note in notes for line in textwrap.wrap(note, letters)]
    labels = [plain_text(textwrap.fill(label, letters - 6)) for label in entries]
    lengths = [len(label) + 5 for label in labels]
    columns = len(labels) if sum(lengths) <= letters else max(1, letters // max(lengths))
    handles = list(entries.values())
    look: dict[str, Any] = {"frameon": False, "borderpad": 0, "borderaxespad": 0.2, "labelspacing": 0.25}
    spacing: dict[str, Any] = {"handlelength": 1.4, "handletextpad": 0.4, "columnspacing": 1.0}
    title: dict[str, Any] = {"title": plain_text("\n".join(lines)), "title_fontsize": SMALL_PT}
    legend = figure.legend(
        handles, labels, loc="outside lower center", ncols=max(1, columns), fontsize=SMALL_PT, **look | spacing | title
    )
    legend.get_title().set_multialignment("center")


def curve_style(number: int) -> dict[str, Any]:
    """The colour, line and marker of a figure's curve."""
    marker = {"marker": "os^Dv<>P"[number % 8], "markersize": 3.5, "markeredgewidth": 0.8, "fillstyle": "none"}
    return {"color": f"C{number}", "linestyle": LINE_STYLES[number % 4], "linewidth": 1, **marker}


def plain_text(text: str) -> str:
    """Users' text, escaped so that matplotlib does not read it as mathematics."""
    return text.replace("$", r"\$")


def position_colours(positions: np.ndarray) -> np.ndarray:
    """RGB (samples, 3), as in the paper: red grows with x and green with y. Unknown positions are grey."""
    xy = positions[:, :2]
    known = np.isfinite(xy).all(axis=1)
    colours = np.full((len(xy), 3), 0.7)
    if known.any():
        low, span = xy[known].min(axis=0), np.ptp(xy[known], axis=0)
        colours[known, :2], colours[known, 2] = (xy[known] - low) / np.where(span > 0, span, 1), 0.0
    return colours


def check_figure_name(path: PathLike) -> str:
    """The picture format that a file name asks for."""
    suffix = Path(path).suffix.lower()
    if suffix not in FIGURE_SUFFIXES:
        raise InputError(f"Cannot tell the picture format of {path}. End its name in {', '.join(FIGURE_SUFFIXES)}.")
    return suffix[1:]


def save_figure(figure: Figure, path: PathLike, *, force: bool = False) -> None:
    """Writes PNG, PDF or SVG, atomically."""
    kind = check_figure_name(path)
    with atomic_output(path, force=force) as partial:
        figure.savefig(partial, format=kind)
