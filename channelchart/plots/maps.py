"""Maps of a site as they are printed: shared limits, the long side along the page, and its arrays and anchors."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from shapely.geometry.base import BaseGeometry

from channelchart.plots.floor_plan import draw_floor_plan
from channelchart.support.seeds import stream

TURN_ABOVE = 1.3  # A site that is this much taller than wide is turned.
FLATTEST = 0.35  # The least height of a map over its width, which leaves room for the labels.
MAX_ANCHORS = 300
_MARGIN = 0.04


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The x and y of a site's `antennas_m` and `anchors_m`, both (points, 2), and its `floor_plan`."""

    antennas_m: np.ndarray
    anchors_m: np.ndarray
    floor_plan: BaseGeometry | None = None

    @classmethod
    def of(cls, antennas_m: np.ndarray | None, anchors_m: np.ndarray, floor_plan: BaseGeometry | None) -> Self:
        """From positions as `Measurements` hold them. Anchors whose place is NaN are left out."""
        antennas_m = np.empty((0, 3)) if antennas_m is None else antennas_m.reshape(-1, 3)
        return cls(antennas_m[:, :2], _finite(anchors_m), floor_plan)


NO_LANDMARKS = Landmarks(np.empty((0, 2)), np.empty((0, 2)))


@dataclass(frozen=True, eq=False)
class View:
    """What a map shows, from `low` to `high` in x and y.

    One that `is_turned` has x upwards and y to the left: a quarter turn, not a mirror image.
    """

    low: np.ndarray
    high: np.ndarray
    is_turned: bool

    @classmethod
    def around(cls, points: np.ndarray, landmarks: Landmarks = NO_LANDMARKS, charts: Iterable[np.ndarray] = ()) -> Self:
        """Holds all `points` (samples, 2 or 3); and the landmarks and the bulk of each chart, if they are near."""
        points = _finite(points) if len(_finite(points)) else np.zeros((1, 2))
        low, high = points.min(axis=0), points.max(axis=0)
        reach = (high - low).max() or 1.0
        around = np.vstack([landmarks.antennas_m, landmarks.anchors_m, shapely.get_coordinates(landmarks.floor_plan)])
        held = [low, high, around[((around >= low - reach) & (around <= high + reach)).all(axis=1)]]
        for chart in filter(len, map(_finite, charts)):
            held.append(np.quantile(chart, [0.002, 0.998], axis=0).clip(low - reach / 4, high + reach / 4))
        low, high = np.vstack(held).min(axis=0), np.vstack(held).max(axis=0)
        size = high - low + 2 * _MARGIN * reach
        size = np.maximum(size, FLATTEST * size.max())
        return cls((low + high - size) / 2, (low + high + size) / 2, bool(size[1] > TURN_ABOVE * size[0]))

    @property
    def aspect(self) -> float:
        """The height on the page over the width."""
        width, height = self.on_page(self.high - self.low)
        return float(height / width)

    def on_page(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 2 or 3) with the coordinate that runs along the page first."""
        return points[..., [1, 0, 2][: points.shape[-1]]] if self.is_turned else points

    def outside(self, points: np.ndarray) -> np.ndarray:
        """Which of the points (samples, 2 or 3) are off the map."""
        return np.any((points[:, :2] < self.low) | (points[:, :2] > self.high), axis=1)

    def frame(self, axes: Axes, in_metres: bool = True) -> None:
        """Sets the limits and labels of a panel whose points are `on_page`."""
        (left, bottom), (right, top) = self.on_page(self.low), self.on_page(self.high)
        labels = [f"{name} ({'m' if in_metres else 'chart units'})" for name in ("yx" if self.is_turned else "xy")]
        axes.set_aspect("equal", adjustable="box")
        axes.set(xlim=(right, left) if self.is_turned else (left, right), ylim=(bottom, top))
        axes.set(xlabel=labels[0], ylabel=labels[1])
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 4, 5, 10], min_n_ticks=3))


def draw_landmarks(axes: Axes, view: View, landmarks: Landmarks, *, with_anchors: bool = True) -> dict[str, Artist]:
    """Draws them in a panel whose points are `view.on_page`, and returns the entries for a legend."""
    draw_floor_plan(axes, shapely.transform(landmarks.floor_plan, view.on_page))
    entries: dict[str, Artist] = {}

    def draw(label: str, points: np.ndarray, marker: str, size: float, face: str, edge: str) -> None:
        if len(points):
            (entries[label],) = axes.plot(*view.on_page(points).T, marker, clip_on=False, zorder=3)
            entries[label].set(markersize=size, markerfacecolor=face, markeredgecolor=edge, markeredgewidth=0.3)

    is_far = view.outside(landmarks.antennas_m)
    draw("array", landmarks.antennas_m[~is_far], "^", 5, "crimson", "white")
    draw("array beyond the edge", landmarks.antennas_m[is_far].clip(view.low, view.high), "^", 5, "white", "crimson")
    if with_anchors:
        anchors_m = landmarks.anchors_m[~view.outside(landmarks.anchors_m)]
        label = "anchor" if len(anchors_m) <= MAX_ANCHORS else f"anchor (at most {MAX_ANCHORS} drawn)"
        width_pt = 72 * axes.bbox.width / axes.figure.dpi
        size = float(np.clip(0.2 * width_pt / np.sqrt(np.clip(len(anchors_m), 1, MAX_ANCHORS)), 1.3, 3))
        draw(label, stream(0, "plot").permutation(anchors_m)[:MAX_ANCHORS], "o", size, "white", "black")
    return entries


def fit_height(figure: Figure, grid: np.ndarray) -> None:
    """Makes the figure just so tall that the first map in each row of its `grid` of axes fills its width."""
    aspects = [row[0].get_data_ratio() for row in grid]
    grid[0, 0].get_gridspec().set_height_ratios(aspects)
    maps = [axes for axes in grid.flat if axes.get_aspect() != "auto"]
    for axes in maps:  # So that the layout tells the room that there is, and not the part that a map uses.
        axes.set_aspect("auto")
    engine = figure.get_layout_engine()
    assert engine is not None
    figure.set_figheight(1.5 + sum(aspects) * figure.get_figwidth() / grid.shape[1] + 0.4 * len(grid))
    engine.execute(figure)
    lacking = [aspect * axes.bbox.width - axes.bbox.height for aspect, axes in zip(aspects, grid[:, 0], strict=True)]
    figure.set_figheight(figure.get_figheight() + sum(lacking) / figure.dpi)
    engine.execute(figure)
    figure.set_layout_engine("none")  # Or every `savefig` would do it again.
    for axes in maps:
        axes.set_aspect("equal")


def _finite(points: np.ndarray) -> np.ndarray:
    return points[np.isfinite(points[:, :2]).all(axis=1), :2]
