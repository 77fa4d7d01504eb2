"""The loss terms of Taner, Palhares and Studer (arXiv:2406.13722), which tie a chart to surveyed receivers."""

import numpy as np
import torch
from torch import Tensor, nn

from channelchart.charting.terms import Draw, Term, pick, smoothed_length


class Bilateration(Term):
    """The mean of max(0, distance to the stronger receiver - distance to the weaker + margin).

    `trios` (k, 3) are a sample, its stronger receiver and its weaker one. `places` (receivers, 2) are in chart units.
    """

    trios: Tensor
    places: Tensor

    def __init__(self, trios: np.ndarray, places: np.ndarray, margin: float, batch_size: int, weight: float) -> None:
        super().__init__(weight)
        self.trios = nn.Buffer(torch.as_tensor(trios, dtype=torch.int32))
        self.places = nn.Buffer(torch.tensor(places, dtype=torch.float32))
        self.margin, self.batch_size = margin, batch_size

    def draw(self, generator: torch.Generator) -> Draw:
        trios = self.trios[pick(len(self.trios), self.batch_size, generator)]

        def score(points: Tensor) -> Tensor:
            to_stronger, to_weaker = smoothed_length(points[:, None] - self.places[trios[:, 1:]]).unbind(1)
            return (to_stronger - to_weaker + self.margin).relu().mean()

        return trios[:, 0], score


class WithinBox(Term):
    """The mean squared distance of the samples `rows` (k,) from their `boxes` (k, 2, 2): lower and upper corners."""

    rows: Tensor
    boxes: Tensor

    def __init__(self, rows: np.ndarray, boxes: np.ndarray, batch_size: int, weight: float) -> None:
        super().__init__(weight)
        self.rows = nn.Buffer(torch.tensor(rows, dtype=torch.int64))
        self.boxes = nn.Buffer(torch.tensor(boxes, dtype=torch.float32))
        self.batch_size = batch_size

    def draw(self, generator: torch.Generator) -> Draw:
        chosen = pick(len(self.rows), self.batch_size, generator)
        lower, upper = self.boxes[chosen].unbind(1)
        return self.rows[chosen], lambda points: (points - points.clamp(lower, upper)).square().sum(1).mean()
