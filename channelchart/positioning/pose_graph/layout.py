"""Lays the places out on the site, by annealing a population of layouts.

A layout y, in steps, stands at x = s y + t. Its energy is

    Σ_{a<b} w_ab (‖y_a - y_b‖ / D_ab - 1)² / 2 + overlaps - Σ_a ℓ_a(x_a) - log p(s),

where D is the distance along the tracks and ℓ_a the evidence on a place. That has many minima, such as a street on the
wrong side of a square. So the evidence is blurred at first, and a third coordinate lets a branch swing over.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter

from channelchart.positioning.pose_graph.places import Places
from channelchart.positioning.solver import Grid

_STIFFNESS = 12.0  # w of two neighbouring places, whose distance is known to about a quarter.
_DETOUR = 8.0  # In spacings. A path this long may well bend, so falling short of it costs half.
_OVERLAP = 1.0  # The energy of two places on one spot, although no user's CSI says that they are one.
_BLURS = np.geomspace(6, 0.5, 8)  # In spacings.
_SWEEPS = 30  # At each blur.
_HOTTEST = 0.6  # The temperature at first, in units of the energy.
_POPULATION = 24
_FLATTENING = (0.02, 2.0)  # The pull of the third coordinate to 0 at first and at last, over that of the evidence.
_SLACK = 0.25  # A long way may exceed the straight line by this share at no cost.
_LOST = 0.25  # Of the population, at each blur.
_TURNS = np.exp(2j * np.pi * np.arange(18) / 18)


class StepPrior(NamedTuple):
    """A step is about `metres` long, give or take this `spread` of its logarithm."""

    metres: float
    spread: float


@dataclass(frozen=True, eq=False)
class Layouts:
    """The `positions` (layouts, places, 2) in m, each layout's `step_m` and its `energy`, lowest first."""

    positions: np.ndarray
    step_m: np.ndarray
    energy: np.ndarray


def unfolded(places: Places, dimensions: int = 2) -> np.ndarray:
    """Classical scaling (places, dimensions) of the distances along the tracks, in steps."""
    squares = places.between.astype(float) ** 2
    squares -= squares.mean(0)
    values, vectors = np.linalg.eigh(-(squares - squares.mean(1, keepdims=True)) / 2)
    return (vectors * np.sqrt(values.clip(0)))[:, : -dimensions - 1 : -1]


def lay_out(
    places: Places, logs: np.ndarray, grid: Grid, step: StepPrior, guesses: np.ndarray, rng: np.random.Generator
) -> Layouts:
    """For each place's log-likelihood (places, cells) on the grid. `guesses` (k, places, 2) join the first layouts."""
    springs, spacing = _Springs.of(places), places.spacing
    field = _Field.blurred(logs, grid, _BLURS[0] * spacing * step.metres)
    flat, scales = _placements(unfolded(places), field, step, guesses, places)
    points = np.dstack([flat / scales[:, None, None], np.tile(unfolded(places, 3)[:, 2], (len(flat), 1))])
    points = points.astype(np.float32)
    for level, blur in enumerate(_BLURS):
        left = 1 - level / (len(_BLURS) - 1)
        field = _Field.blurred(logs, grid, blur * spacing * float(np.median(scales)))
        # Each mode of the springs moves by its own stiffness, so that long branches are as quick as single places.
        hold = 1 / (blur * spacing) ** 2
        flatten = hold * np.geomspace(*_FLATTENING, len(_BLURS))[level]
        give = 1 / (springs.stiffness + hold + flatten)
        for sweep in range(_SWEEPS):
            heat = _HOTTEST * max(0, left - sweep / _SWEEPS / len(_BLURS))
            metres = scales[:, None, None]
            pull = metres * field.slopes(metres * points[..., :2])
            force = springs.forces(points) + np.dstack([pull, -flatten * points[..., 2:]])
            noise = np.sqrt(2 * heat * give)[:, None] * rng.standard_normal(points.shape, np.float32)
            points = points + springs.modes @ (give[:, None] * (springs.modes.T @ force) + noise).astype(np.float32)
            middle = points[..., :2].mean(1, keepdims=True)
            arms = points[..., :2] - middle
            growth = (pull * arms).sum((1, 2)) - np.log(scales / step.metres) / step.spread**2
            growth = np.exp((growth / (0.3 * hold * (arms**2).sum((1, 2)) + step.spread**-2)).clip(-0.03, 0.03))
            scales = scales * growth
            points[..., :2] = arms + middle / growth[:, None, None]
        positions = scales[:, None, None] * points[..., :2]
        energy = (
            springs.energy(points) - field.values(positions) + (np.log(scales / step.metres) / step.spread) ** 2 / 2
        )
        order = energy.argsort()
        if left:  # The worst give way to copies of the best.
            lost = int(len(order) * _LOST)
            order = np.r_[order[:-lost], order[:lost]]
            points, scales = points[order], scales[order]
    return Layouts(positions[order], scales[order], energy[order])


@dataclass(frozen=True, eq=False)
class _Springs:
    """Between all pairs of places: their `lengths`, and their stiffness when `stretched` or `slack`, all (places,
    places); and the `modes` of the stretched springs' Laplacian, with their `stiffness`."""

    lengths: np.ndarray
    shortest: np.ndarray
    stretched: np.ndarray
    slack: np.ndarray
    overlap: np.ndarray
    spacing: float
    modes: np.ndarray
    stiffness: np.ndarray

    @classmethod
    def of(cls, places: Places) -> Self:
        spacing = places.spacing
        lengths = np.maximum(places.between, spacing / 2)
        stretched = _STIFFNESS * (spacing / lengths) ** 2 / lengths**2
        np.fill_diagonal(stretched, 0)
        stiffness, modes = np.linalg.eigh(np.diag(stretched.sum(1)) - stretched)
        slack = stretched / (1 + lengths / (_DETOUR * spacing))
        overlap = np.float32(_OVERLAP) * (lengths > 2.5 * spacing)
        shortest = lengths * (1 - _SLACK * lengths / (lengths + 4 * spacing))
        return cls(lengths, shortest, stretched, slack, overlap, spacing, modes, stiffness.clip(0))

    def _strain(self, distances: np.ndarray) -> np.ndarray:
        return distances - np.clip(distances, self.shortest, self.lengths)

    def energy(self, points: np.ndarray) -> np.ndarray:
        distances = _distances(points)
        strain, closeness = self._strain(distances), np.maximum(1 - distances / (1.5 * self.spacing), 0)
        pairs = np.where(strain > 0, self.stretched, self.slack) * strain**2 / 2 + self.overlap * closeness**2
        return pairs.sum((1, 2)) / 2

    def forces(self, points: np.ndarray) -> np.ndarray:
        """Minus the energy's gradient (layouts, places, 3)."""
        forces, reach = np.empty_like(points), 1.5 * self.spacing
        for number, own in enumerate(points):  # One at a time stays in the cache.
            distances = _distances(own)
            strain = self._strain(distances)
            tension = np.maximum(self.stretched * strain, self.slack * strain)
            tension -= self.overlap * np.maximum(reach - distances, 0) * (2 / reach**2)
            tension /= distances
            forces[number] = tension @ own - tension.sum(1, keepdims=True) * own
        return forces


def _distances(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(-2, keepdims=True)
    squares = np.vecdot(centred, centred)
    return np.sqrt(np.maximum(squares[..., None] + squares[..., None, :] - 2 * centred @ centred.mT, 1e-2))


@dataclass(frozen=True, eq=False)
class _Field:
    """Each place's log-likelihood (places, *grid.shape)."""

    logs: np.ndarray
    grid: Grid

    @classmethod
    def blurred(cls, logs: np.ndarray, grid: Grid, blur_m: float) -> Self:
        """Of a place that may lie this far from where it is put."""
        top = logs.max(1, keepdims=True)
        chances = np.exp(np.maximum(logs - top, -30)).reshape(-1, *grid.shape)
        chances = gaussian_filter(chances, blur_m / grid.cell_m, mode="nearest", axes=(1, 2))
        logs = np.log(chances) + top[..., None]
        logs[:, [0, -1]] -= 1  # Beyond the grid, this slope leads back.
        logs[:, :, [0, -1]] -= 1
        return cls(logs, grid)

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
    shape: np.ndarray, field: _Field, step: StepPrior, guesses: np.ndarray, places: Places
) -> tuple[np.ndarray, np.ndarray]:
    """First layouts (layouts, places, 2) and their steps: the guesses, and the best similarities of the `shape`."""
    centres = Grid.around(np.quantile(field.grid.points, [0.3, 0.7], axis=0), 0, 100).points
    scales = step.metres * np.exp(step.spread * np.linspace(-1, 1, 4))
    found = []
    for turned in np.outer(_TURNS, shape @ [1, 1j]).tolist() + np.outer(_TURNS, shape @ [1, -1j]).tolist():
        positions = scales[:, None, None, None] * np.c_[np.real(turned), np.imag(turned)] + centres[:, None]
        values = field.values(positions)
        best = np.unravel_index(values.argmax(), values.shape)
        found.append((values[best], positions[best], scales[best[0]]))
    found.sort(key=lambda one: -one[0])
    _, layouts, steps_m = zip(*found[: _POPULATION - len(guesses)], strict=True)
    is_near = (places.between > 0) & (places.between < 4 * places.spacing)
    own_m = np.median(_distances(guesses)[:, is_near] / places.between[is_near], axis=1)
    return np.r_[guesses, np.array(layouts)], np.r_[own_m, steps_m]
