"""Trains a network with a user's parts under a method's own loss, from the chart that the method has found."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn

from channelchart.charting.autoencoder import chart_frame, standardised
from channelchart.charting.charts import NetworkChart
from channelchart.charting.constraints import Constraints
from channelchart.charting.terms import ConstraintTerm, Draw, Term
from channelchart.charting.training import Schedule, train
from channelchart.methods.chart_locator import ChartLocator
from channelchart.methods.parts import Features, Parts

_LAYERS = (128,)
_BATCH_SIZE = 256
_FULL_RATE_INPUTS = 64
_SHAPING_PACE = 0.2  # At the full rate, the sharp motion terms would throw the start away.
_CONSTRAINTS_PLACED = 2000  # Of each kind. Plenty for four numbers.


class _Reframed(Term):
    """A method's `term` of the samples `rows`, which sees each point as point @ matrix + shift."""

    rows: Tensor
    matrix: Tensor
    shift: Tensor

    def __init__(self, term: Term, rows: np.ndarray, matrix: np.ndarray, shift: np.ndarray) -> None:
        super().__init__(term.weight)
        self.term, self.rows, self.takes_input_noise = term, nn.Buffer(torch.tensor(rows)), term.takes_input_noise
        self.matrix, self.shift = (nn.Buffer(torch.tensor(part, dtype=torch.float32)) for part in (matrix, shift))

    def draw(self, generator: torch.Generator) -> Draw:
        rows, score = self.term.draw(generator)
        return self.rows[rows], lambda points: score(points @ self.matrix + self.shift)


class Charted(NamedTuple):
    """What a method has found from its `features`: the `points` (n, 2) of the samples `rows` (n,).

    Its last `terms` number those samples from 0. `steps` and `learning_rate` are its settings.
    """

    features: Features
    rows: np.ndarray
    points: np.ndarray
    terms: Sequence[Term]
    steps: int
    learning_rate: float


def train_with_parts(
    parts: Parts, csi: np.ndarray, charted: Charted, rng: np.random.Generator, device: str
) -> ChartLocator:
    """The network first learns the chart, and then goes on under the method's terms and the user's."""
    usual, rows, points, terms, steps, rate = charted
    for group in parts.constraints:
        group.check_fits(len(csi), 2)
    whole = np.tile(points.mean(0), (len(csi), 1))
    whole[rows] = points
    placed = _placed(whole, parts.constraints)[rows]
    centre, scale = placed.mean(0), float(np.sqrt(placed.var(0).mean())) or 1.0
    start = (placed - centre) / scale
    back = np.linalg.lstsq(np.c_[start, np.ones(len(start))], points)[0]

    features, values, plan = parts.inputs(csi, usual)
    inputs, mean, spread = standardised(values)
    chart = NetworkChart(inputs, (*_LAYERS, 2), "relu", rng, plan=plan)
    schedule = Schedule(steps, rate, full_rate_inputs=_FULL_RATE_INPUTS)
    train(chart, [ConstraintTerm(Constraints.fad(rows, start), 2 * _BATCH_SIZE)], schedule, rng, device)
    loss = [
        *(_Reframed(term, rows, back[:2], back[2]) for term in terms),
        *(ConstraintTerm(group.normalised(centre, scale), _BATCH_SIZE) for group in parts.constraints),
        *deepcopy(parts.terms),
    ]
    shaping = Schedule(steps, _SHAPING_PACE * rate, full_rate_inputs=_FULL_RATE_INPUTS)
    train(chart, loss, shaping, rng, device)
    return ChartLocator(features, chart.frozen_between(mean, spread, scale, centre))


def _placed(points: np.ndarray, constraints: Sequence[Constraints]) -> np.ndarray:
    """The points (samples, 2) after the shift, turn, mirror and scale that best meet the constraints."""
    if not constraints:
        return points
    centre, scale = chart_frame(constraints, 2)
    groups = [group.normalised(centre, scale) for group in constraints]
    plane = (points - points.mean(0)) @ np.array([1, 1j])
    plane /= plane.std() or 1.0

    def moved(values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        return values * np.exp(numbers[0] + 1j * numbers[1]) + numbers[2] + 1j * numbers[3]

    def misfit(numbers: np.ndarray, view: np.ndarray) -> float:
        total = 0.0
        for group in groups:
            few = slice(None, None, 1 + len(group) // _CONSTRAINTS_PLACED)
            ends = moved(view[group.rows[few]], numbers)
            other = ends[:, 1] if group.points is None else group.points[few] @ np.array([1, 1j])
            excess = abs(ends[:, 0] - other) - group.distances[few]
            total += np.mean(group.weight[few] * (excess.clip(0) if group.is_upper_bound else excess) ** 2)
        return total

    starts = product((plane, plane.conj()), np.arange(4) * np.pi / 2)
    limits = [(-20, 20), (None, None), (None, None), (None, None)]
    tries = [(minimize(misfit, [0, turn, 0, 0], (view,), bounds=limits), view) for view, turn in starts]
    best, view = min(tries, key=lambda found: found[0].fun)
    placed = moved(view, best.x)
    return np.c_[placed.real, placed.imag] * scale + centre
