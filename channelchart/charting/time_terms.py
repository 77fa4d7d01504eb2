"""Terms that learn from time alone. Their unit of length is the distance that a user covers in one horizon."""

import numpy as np
import torch
from torch import Tensor, nn

from channelchart.charting.terms import Draw, Term, pick, smoothed_length


class TrackTerm(Term):
    """Scores `rows` (runs, k) of one track each, whose times are `lags` (runs, k), in horizons."""

    rows: Tensor
    lags: Tensor

    def __init__(self, rows: np.ndarray, lags: np.ndarray, batch_size: int, weight: float = 1.0) -> None:
        super().__init__(weight if len(rows) else 0.0)
        self.rows = nn.Buffer(torch.as_tensor(rows, dtype=torch.int32))
        self.lags = nn.Buffer(torch.as_tensor(lags, dtype=torch.float32))
        self.batch_size = batch_size

    def draw(self, generator: torch.Generator) -> Draw:
        chosen = pick(len(self.rows), self.batch_size, generator)
        return self.rows[chosen], lambda points: self.score(points, self.lags[chosen])

    def score(self, points: Tensor, lags: Tensor) -> Tensor:
        raise NotImplementedError


class Triplet(TrackTerm):
    """For pairs close in time: a hinge that puts the partner nearer than a random sample, by a margin of 1."""

    def score(self, points: Tensor, lags: Tensor) -> Tensor:
        anchor, near = points.unbind(1)
        far = torch.stack([near.roll(shift, 0) for shift in range(1, 9)])
        return (smoothed_length(anchor - near) - smoothed_length(anchor - far) + 1).relu().mean()


class Contrast(TrackTerm):
    """For pairs close in time: the cross-entropy of picking the partner from the batch by its distance."""

    def score(self, points: Tensor, lags: Tensor) -> Tensor:
        return _picking_loss(-3 * (_squared_distances(*points.unbind(1)) + 1e-4).sqrt())


class Acceleration(TrackTerm):
    """For triples: a Cauchy penalty on the middle point's distance from steady, straight motion between the ends.

    Alone it would flatten the chart to a line, where nothing turns. So the prediction must also tell the middle
    point from the other samples of the batch, which no flat or folded chart allows.
    `spread` is the usual distance, as a share of the way between the ends.
    """

    CONTRAST_WIDTH, CONTRAST_WEIGHT = 2.0, 1.5  # The width is in spreads.
    CANDIDATES = 256

    def __init__(
        self, rows: np.ndarray, lags: np.ndarray, batch_size: int, weight: float = 1.0, spread: float = 0.025
    ) -> None:
        super().__init__(rows, lags, batch_size, weight)
        self.spread = spread

    def score(self, points: Tensor, lags: Tensor) -> Tensor:
        before, middle, after = points.unbind(1)
        span = lags[:, 2:] - lags[:, :1]
        predicted = before.lerp(after, (lags[:, 1:2] - lags[:, :1]) / span)
        swerve = ((middle - predicted) / (self.spread * span)).square().sum(1).log1p().mean()
        few = slice(self.CANDIDATES)
        squares = _squared_distances(predicted[few], middle[few]) / span[few].square()
        width = self.CONTRAST_WIDTH * self.spread
        return swerve + self.CONTRAST_WEIGHT * _picking_loss(-2 * (squares / width**2).log1p())


class SteadySpeed(TrackTerm):
    """For pairs: a Cauchy penalty on a speed other than the usual one, so that stops and sprints cost little."""

    SPREAD = 0.3

    def score(self, points: Tensor, lags: Tensor) -> Tensor:
        speed = smoothed_length(points[:, 1] - points[:, 0]) / (lags[:, 1] - lags[:, 0])
        return ((speed - 1) / self.SPREAD).square().log1p().mean()


def _squared_distances(first: Tensor, second: Tensor) -> Tensor:
    centre = second.detach().mean(0)
    first, second = first - centre, second - centre
    return torch.addmm(first.square().sum(1, keepdim=True) + second.square().sum(1), first, second.T, alpha=-2).relu()


def _picking_loss(logits: Tensor) -> Tensor:
    """The cross-entropy of the diagonal. Columns are normalised first, or the busy parts of an area would swell."""
    return -logits.log_softmax(0).log_softmax(1).diagonal().mean()
