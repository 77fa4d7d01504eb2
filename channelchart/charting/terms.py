"""Loss terms. A term has a weight, samples its own rows, and scores their chart points."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from channelchart.charting.charts import Dense
from channelchart.charting.constraints import Constraints
from channelchart.support.arguments import checked

Draw = tuple[Tensor, Callable[[Tensor], Tensor]]


class Term(nn.Module):
    """One part of the loss. Keep its data in `nn.Buffer`s, so that they follow it to the device."""

    takes_input_noise = True

    @checked
    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def draw(self, generator: torch.Generator) -> Draw:
        """Row numbers of any shape, and the function from their points (*shape, dimensions) to a scalar loss."""
        raise NotImplementedError


def pick(count: int, batch_size: int, generator: torch.Generator) -> Tensor:
    """A random batch of the numbers below `count`, or all of them if they fit in one."""
    if count <= batch_size:
        return torch.arange(count, device=generator.device)
    return torch.randint(count, (batch_size,), generator=generator, device=generator.device)


def smoothed_length(offsets: Tensor, rho: float = 1e-3) -> Tensor:
    """Exact lengths of `offsets` (..., dimensions), whose gradient is offset / (rho + length) and so 0 at 0."""
    fixed = offsets.detach()
    length = torch.linalg.vector_norm(fixed, dim=-1)
    direction = fixed / (length + max(rho, 1e-20)).unsqueeze(-1)
    return length + ((offsets - fixed) * direction).sum(-1)


class Reconstruction(Term):
    """The mean squared error of the features (samples, inputs) that `decoder` rebuilds from the chart."""

    features: Tensor

    def __init__(self, features: np.ndarray, decoder: Dense, batch_size: int, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.features = nn.Buffer(torch.as_tensor(features, dtype=torch.float32))
        self.decoder, self.batch_size = decoder, batch_size

    def draw(self, generator: torch.Generator) -> Draw:
        rows = pick(len(self.features), self.batch_size, generator)
        return rows, lambda points: nn.functional.mse_loss(self.decoder(points), self.features.index_select(0, rows))


class ConstraintTerm(Term):
    """FAD, FRD, MAD or MRD: the weighted mean squared violation of a random batch of the constraints."""

    rows: Tensor
    points: Tensor | None
    distances: Tensor
    weights: Tensor

    def __init__(self, constraints: Constraints, batch_size: int, rho: float = 1e-3, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.rows = nn.Buffer(torch.tensor(constraints.rows))
        self.points = None if constraints.points is None else _float_buffer(constraints.points)
        self.distances, self.weights = _float_buffer(constraints.distances), _float_buffer(constraints.weight)
        self.is_upper_bound, self.batch_size, self.rho = constraints.is_upper_bound, batch_size, rho
        # Noise would lengthen the distance within a pair, and the network would answer by shrinking the whole chart.
        self.takes_input_noise = constraints.points is not None

    def draw(self, generator: torch.Generator) -> Draw:
        chosen = pick(len(self.rows), self.batch_size, generator)

        def score(points: Tensor) -> Tensor:
            ends = points.unbind(1)
            other = ends[1] if self.points is None else self.points[chosen]
            excess = smoothed_length(ends[0] - other, self.rho) - self.distances[chosen]
            violation = excess.relu() if self.is_upper_bound else excess
            return (self.weights[chosen] * violation.square()).mean()

        return self.rows[chosen], score


def _float_buffer(values: np.ndarray) -> Tensor:
    return nn.Buffer(torch.tensor(values, dtype=torch.float32))
