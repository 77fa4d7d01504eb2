"""Lays the places out in the site's frame, by a map of each place's log-likelihood."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter

from channelchart.positioning.pose_graph.layout import POPULATION, Layouts, Schedule, StepPrior, anneal
from channelchart.positioning.pose_graph.places import Places
from channelchart.positioning.pose_graph.springs import pair_distances
from channelchart.positioning.solver import Grid

_SCHEDULE = Schedule(first_blur=6, last_blur=0.5, hottest=0.6, bend=0.25)
_TURNS = np.exp(2j * np.pi * np.arange(18) / 18)


def lay_out_on_maps(
    places: Places, logs: np.ndarray, grid: Grid, step: StepPrior, guesses: np.ndarray, rng: np.random.Generator
) -> Layouts:
    """For each place's log-likelihood (places, cells) on the grid. `guesses` (k, places, 2) join the first layouts."""
    sharp = logs.reshape(-1, *grid.shape)
    field = _MappedField(sharp, sharp, grid)
    broad = field.blurred(_SCHEDULE.first_blur * places.spacing * step.metres)
    return anneal(places, field, *_placements(places, broad, step, guesses), step, _SCHEDULE, rng)


@dataclass(frozen=True, eq=False)
class _MappedField:
    """A `Field` of `logs` (places, *grid.shape), which are the `sharp` ones, blurred."""

    sharp: np.ndarray
    logs: np.ndarray
    grid: Grid

    def blurred(self, blur_m: float) -> Self:
        top = self.sharp.max((1, 2), keepdims=True)
        chances = np.exp(np.maximum(self.sharp - top, -30))
        logs = np.log(gaussian_filter(chances, blur_m / self.grid.cell_m, mode="nearest", axes=(1, 2))) + top
        logs[:, [0, -1]] -= 1  # Beyond the grid, this slope leads back.
        logs[:, :, [0, -1]] -= 1
        return replace(self, logs=logs)

    def values(self, positions: np.ndarray) -> np.ndarray:
        """The sum (...) over the places at positions (..., places, 2)."""
        cells = self.grid.cells_of(positions.reshape(-1, 2)).reshape(positions.shape[:-1])
        return self.logs.reshape(len(self.logs), -1)[np.arange(len(self.logs)), cells].sum(-1)

    def slopes(self, positions: np.ndarray) -> np.ndarray:
        """The gradient (..., places, 2) of the bilinear interpolant."""
        cells = ((positions - self.grid.corner_m) / self.grid.cell_m).clip(0, np.array(self.grid.shape) - 1.001)
        (i, j), (u, v) = np.moveaxis(cells.astype(int), -1, 0), np.moveaxis(cells % 1, -1, 0)
        a, b, c, d = (self.logs[np.arange(len(self.logs)), i + di, j + dj] for di in (0, 1) for dj in (0, 1))
        return np.stack([(1 - v) * (c - a) + v * (d - b), (1 - u) * (b - a) + u * (d - c)], -1) / self.grid.cell_m


def _placements(
    places: Places, field: _MappedField, step: StepPrior, guesses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """First layouts (layouts, places, 2) and their steps: the guesses, and the unfolded site's best similarities."""
    centres = Grid.around(np.quantile(field.grid.points, [0.3, 0.7], axis=0), 0, 100).points
    scales = step.metres * np.exp(step.spread * np.linspace(-1, 1, 4))
    shape, found = places.unfolded() @ [1, 1j], []
    for turned in np.r_[np.outer(_TURNS, shape), np.outer(_TURNS, shape.conj())]:
        positions = scales[:, None, None, None] * np.c_[turned.real, turned.imag] + centres[:, None]
        values = field.values(positions)
        best = np.unravel_index(values.argmax(), values.shape)
        found.append((values[best], positions[best], scales[best[0]]))
    found.sort(key=lambda one: -one[0])
    _, layouts, steps_m = zip(*found[: POPULATION - len(guesses)], strict=True)
    is_near = (places.between > 0) & (places.between < 4 * places.spacing)
    own_m = np.median(pair_distances(guesses)[:, is_near] / places.between[is_near], axis=1)
    return np.r_[guesses, np.array(layouts)], np.r_[own_m, steps_m]
