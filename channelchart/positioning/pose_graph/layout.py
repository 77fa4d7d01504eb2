"""Lays the places out by annealing a population of layouts.

A layout y, in steps, stands at x = s y. Its energy is that of the `Springs` at y, less Σ_a ℓ_a(x_a) + log p(s), where
ℓ_a is the evidence on a place. That has many minima, such as a street on the wrong side of a square. So the evidence
is blurred at first, and a third coordinate lets a branch swing over.
"""

from typing import NamedTuple, Protocol, Self

import numpy as np

from channelchart.positioning.pose_graph.places import Places
from channelchart.positioning.pose_graph.springs import Springs

POPULATION = 24
_LEVELS, _SWEEPS = 8, 30  # Of blur, and at each.
_FLATTENING = (0.02, 2.0)  # The pull of the third coordinate to 0 at first and at last, over that of the evidence.
_LOST = 0.25  # Of the population, at most, at each level.
_HOPELESS = 25.0  # In energy. Layouts that are less far behind stay, to show how much is in doubt.


class Field(Protocol):
    """The evidence on the places."""

    def blurred(self, blur_m: float) -> Self:
        """For places that may lie this far from where they are put."""

    def values(self, positions: np.ndarray) -> np.ndarray:
        """Σ_a ℓ_a (layouts,) at positions (layouts, places, 2)."""

    def slopes(self, positions: np.ndarray) -> np.ndarray:
        """Its gradient (layouts, places, 2)."""


class StepPrior(NamedTuple):
    """A step is about `metres` long, give or take this `spread` of its logarithm."""

    metres: float
    spread: float


class Schedule(NamedTuple):
    """The blurs are in spacings of the places, and the first temperature in units of the energy. `bend` is as for
    `Springs.of`."""

    first_blur: float
    last_blur: float
    hottest: float
    bend: float


class Layouts(NamedTuple):
    """The `positions` (layouts, places, 2) in m, and each layout's `energy`, lowest first, less the hopeless."""

    positions: np.ndarray
    energy: np.ndarray


def anneal(
    places: Places,
    field: Field,
    first_m: np.ndarray,
    steps_m: np.ndarray,
    step: StepPrior,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Layouts:
    """By Langevin steps from these first layouts (layouts, places, 2), whose s are `steps_m` (layouts,)."""
    springs, spacing = Springs.of(places, schedule.bend), places.spacing
    third = np.tile(places.unfolded(3)[:, 2], (len(first_m), 1))
    points = np.dstack([first_m / steps_m[:, None, None], third]).astype(np.float32)
    blurs = spacing * np.geomspace(schedule.first_blur, schedule.last_blur, _LEVELS)
    for level, (blur, flattening) in enumerate(zip(blurs, np.geomspace(*_FLATTENING, _LEVELS), strict=True)):
        field, hold = field.blurred(blur * float(np.median(steps_m))), 1 / blur**2
        # Each mode of the springs moves by its own stiffness, so that long branches are as quick as single places.
        give = 1 / (springs.stiffness + hold * (1 + flattening))[:, None]
        for sweep in range(_SWEEPS):
            heat = schedule.hottest * max(0, 1 - level / (_LEVELS - 1) - sweep / (_SWEEPS * _LEVELS))
            pull = steps_m[:, None, None] * field.slopes(steps_m[:, None, None] * points[..., :2])
            force = springs.forces(points) + np.dstack([pull, -hold * flattening * points[..., 2:]])
            noise = np.sqrt(2 * heat * give) * rng.standard_normal(points.shape, np.float32)
            points += springs.modes @ (give * (springs.modes.T @ force) + noise).astype(np.float32)
            points[..., :2], steps_m = _rescaled(points[..., :2], steps_m, pull, hold, step)
        positions = steps_m[:, None, None] * points[..., :2]
        unusual = np.log(steps_m / step.metres) / step.spread
        energy = springs.energy(points) - field.values(positions) + unusual**2 / 2
        order = energy.argsort()
        # The worst give way to copies of the best. The others keep their slots, by which a field may know them.
        lost = order[-int(len(order) * _LOST) :]
        lost = lost[energy[lost] > energy.min() + _HOPELESS]
        points[lost], steps_m[lost] = points[order[: len(lost)]], steps_m[order[: len(lost)]]
    order = order[energy[order] <= energy.min() + _HOPELESS]
    return Layouts(positions[order], energy[order])


def _rescaled(
    points: np.ndarray, steps_m: np.ndarray, pull: np.ndarray, hold: float, step: StepPrior
) -> tuple[np.ndarray, np.ndarray]:
    """After a Newton step on log s, which grows each layout about its middle and strains no spring."""
    middle = points.mean(1, keepdims=True)
    arms = points - middle
    slope = (pull * arms).sum((1, 2)) - np.log(steps_m / step.metres) / step.spread**2
    curvature = 0.3 * hold * (arms**2).sum((1, 2)) + step.spread**-2
    growth = np.exp((slope / curvature).clip(-0.03, 0.03))
    return arms + middle / growth[:, None, None], steps_m * growth
