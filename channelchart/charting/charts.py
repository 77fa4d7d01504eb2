"""What the training loop moves: a network of the features, or free coordinates. Both map rows to chart points."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from channelchart.charting.network import Activation, Network, forward
from channelchart.charting.own_encoder import EncoderPlan, OwnEncoder
from channelchart.support.lazy_array import LazyArray


class Dense(nn.Module):
    """Dense layers of the given `widths`, input and output included, with Glorot's initial weights."""

    def __init__(self, widths: Sequence[int], activation: Activation, rng: np.random.Generator) -> None:
        super().__init__()
        starts = [rng.normal(0, np.sqrt(2 / sum(shape)), shape) for shape in pairwise(widths)]
        self.weights = [nn.Parameter(torch.tensor(start, dtype=torch.float32)) for start in starts]
        self.biases = [nn.Parameter(torch.zeros(width)) for width in widths[1:]]
        # Plain lists index ten times faster than a ParameterList, which only has to register them.
        self.registered = nn.ParameterList([*self.weights, *self.biases])
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        return forward(torch, x, self.weights, self.biases, self.activation)

    def frozen(self) -> Network:
        weights, biases = (tuple(p.numpy(force=True).copy() for p in group) for group in (self.weights, self.biases))
        return Network(weights, biases, self.activation, 1.0, np.zeros(len(biases[-1])))


class Chart(nn.Module):
    """Maps row numbers (n,) to points (n, dimensions). Input noise goes on the first `noisy_rows`, by default all."""

    samples: float = math.inf

    def forward(self, rows: Tensor, generator: torch.Generator, noisy_rows: int | None = None) -> Tensor:
        raise NotImplementedError

    @contextmanager
    def loaded(self, where: torch.device) -> Iterator[None]:
        """Holds on this device, for the time of one training, what is too large to hold for longer."""
        yield


class NetworkChart(Chart):
    """A network of `features` (samples, inputs); `widths` are its hidden layers and then the chart's dimensions.

    With the `plan` of a user's encoder, that takes the place of the hidden layers. Lazy features are in memory only
    while it trains.
    """

    features: Tensor

    def __init__(
        self,
        features: np.ndarray,
        widths: Sequence[int],
        activation: Activation,
        rng: np.random.Generator,
        input_noise: float = 0.0,
        plan: EncoderPlan | None = None,
    ) -> None:
        super().__init__()
        self.unread = features if isinstance(features, LazyArray) else None
        self.features = nn.Buffer(torch.as_tensor(features if self.unread is None else (), dtype=torch.float32))
        self.encoder = plan.build(widths[-1], rng) if plan else Dense([features.shape[1], *widths], activation, rng)
        self.samples, self.input_noise, self.plan = len(features), input_noise, plan

    def forward(self, rows: Tensor, generator: torch.Generator, noisy_rows: int | None = None) -> Tensor:
        x = self.features.index_select(0, rows)
        if self.input_noise:
            x[:noisy_rows] += torch.empty_like(x[:noisy_rows]).normal_(0, self.input_noise, generator=generator)
        return self.encoder(x)

    @contextmanager
    def loaded(self, where: torch.device) -> Iterator[None]:
        before = self.features
        if self.unread is not None:
            self.features = torch.as_tensor(np.asarray(self.unread), dtype=torch.float32, device=where)
        try:
            yield
        finally:
            self.features = before

    def frozen(self) -> Network:
        assert isinstance(self.encoder, Dense)
        return self.encoder.frozen()

    def frozen_between(self, mean: np.ndarray, spread: float, scale: float, centre: np.ndarray) -> Network | OwnEncoder:
        """The map from raw features, of which the chart saw (raw - mean) / spread, to its points * scale + centre."""
        if self.plan:
            return OwnEncoder.of(self.plan, self.encoder, mean, spread, scale, centre)
        return self.frozen().on_raw_features(mean, spread).rescaled(scale, centre)


class FreeChart(Chart):
    """One free point a sample, from `start` (samples, dimensions)."""

    def __init__(self, start: np.ndarray) -> None:
        super().__init__()
        self.samples, self.points = len(start), nn.Parameter(torch.tensor(start, dtype=torch.float32))

    def forward(self, rows: Tensor, generator: torch.Generator, noisy_rows: int | None = None) -> Tensor:
        return self.points.index_select(0, rows)

    def frozen(self) -> np.ndarray:
        return self.points.numpy(force=True).astype(np.float64)
