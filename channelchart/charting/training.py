"""The one training loop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from channelchart.charting.charts import Chart, Dense
from channelchart.charting.devices import reporting_memory, seeded_torch, threads_for, torch_device
from channelchart.charting.terms import Term
from channelchart.support import progress
from channelchart.support.errors import InputError
from channelchart.support.heap import release_freed_memory

# Reading a loss waits for the device, so it is done only now and then.
STEPS_PER_CHECK = 25
_TORCH_LAYERS = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d


@dataclass(frozen=True)
class Schedule:
    """A learning rate that rises over the first `warm_up` share of the steps, then falls to 0 along a cosine.

    Adam moves every weight by about the rate, so a unit with many inputs takes a far larger step than one with few.
    Layers with more than `full_rate_inputs` inputs get a rate smaller in proportion, which lets the rest go faster.
    """

    steps: int
    learning_rate: float
    warm_up: float = 0.1
    full_rate_inputs: float = math.inf

    def rate(self, step: int) -> float:
        rise = min(1.0, (step + 1) / max(1.0, self.warm_up * self.steps))
        return self.learning_rate * rise * (1 + math.cos(math.pi * step / self.steps)) / 2


@reporting_memory()
def train(
    chart: Chart, terms: Sequence[Term], schedule: Schedule, rng: np.random.Generator, device: str = "cpu"
) -> float:
    """Minimises the weighted sum of the terms with Adam, in place. Returns the mean loss of the last tenth."""
    terms = [term for term in terms if term.weight]
    if not terms:
        raise InputError("Every loss term has weight 0, so there is nothing to learn. Give one a positive weight.")
    release_freed_memory()
    where = torch_device(device)
    parameters = [p for p in nn.ModuleList([chart, *terms]).to(where).parameters() if p.requires_grad]
    if not parameters:
        raise InputError("The encoder has no weights that can be trained. Let some of them require a gradient.")
    optimiser = _Adam(parameters, _rate_shares([chart, *terms], parameters, schedule.full_rate_inputs))
    seed = int(rng.integers(2**63))
    generator = torch.Generator(where).manual_seed(seed)
    losses = torch.zeros(schedule.steps, device=where)
    with seeded_torch(seed + 1, where):
        rows = sum(_drawn(term, torch.Generator(where), chart) for term in terms)
    threads = threads_for(rows * sum(parameter.numel() for parameter in parameters))
    with (
        progress.task("Training", schedule.steps) as advance,
        chart.loaded(where),
        torch.enable_grad(),
        threads,
        seeded_torch(seed + 1, where),
    ):
        for start in range(0, schedule.steps, STEPS_PER_CHECK):
            steps = range(start, min(start + STEPS_PER_CHECK, schedule.steps))
            for step in steps:
                loss = total_loss(chart, terms, generator)
                optimiser.step(torch.autograd.grad(loss, parameters, materialize_grads=True), schedule.rate(step))
                losses[step] = loss.detach()
            _check_finite(losses[start : steps.stop], start)
            advance(len(steps))
    return float(losses[-max(1, schedule.steps // 10) :].mean())


def total_loss(chart: Chart, terms: Sequence[Term], generator: torch.Generator) -> Tensor:
    """One random estimate of the loss. All terms' rows go through the chart in a single pass."""
    terms = sorted(terms, key=lambda term: not term.takes_input_noise)
    draws = [term.draw(generator) for term in terms]
    counts = [rows.numel() for rows, _ in draws]
    noisy_rows = sum(count for term, count in zip(terms, counts, strict=True) if term.takes_input_noise)
    points = chart(torch.cat([rows.reshape(-1) for rows, _ in draws]), generator, noisy_rows)
    shares = points.split(counts)
    losses = [
        term.weight * score(share.view(*rows.shape, points.shape[1]))
        for term, (rows, score), share in zip(terms, draws, shares, strict=True)
    ]
    return sum(losses[1:], losses[0])


def _drawn(term: Term, generator: torch.Generator, chart: Chart) -> int:
    """The number of rows in one checked draw. On a GPU, a row that does not exist would end the process."""
    match term.draw(generator):
        case (Tensor() as rows, score) if callable(score) and rows.dtype in (torch.int32, torch.int64):
            if not rows.numel() or (rows.min() >= 0 and rows.max() < chart.samples):
                return rows.numel()
    raise InputError(
        f"terms: `draw` of {type(term).__name__} must return a tensor of row numbers from 0 to {chart.samples - 1}, "
        "and a function that scores their points."
    )


def _rate_shares(modules: Sequence[nn.Module], parameters: Sequence[Tensor], full_rate_inputs: float) -> list[float]:
    parts = [part for module in modules for part in module.modules()]
    inputs = {id(weight): len(weight) for part in parts if isinstance(part, Dense) for weight in part.weights}
    inputs |= {id(part.weight): part.weight[0].numel() for part in parts if isinstance(part, _TORCH_LAYERS)}
    return [min(1.0, full_rate_inputs / inputs.get(id(parameter), 1)) for parameter in parameters]


class _Adam:
    """torch's fused Adam, called as a function: its Optimizer class would load the compiler, as slow as a fit."""

    def __init__(self, parameters: Sequence[Tensor], rate_shares: Sequence[float]) -> None:
        self.parameters = list(parameters)
        self.groups = {share: [i for i, own in enumerate(rate_shares) if own == share] for share in rate_shares}
        self.means = [torch.zeros_like(p) for p in parameters]
        self.squares = [torch.zeros_like(p) for p in parameters]
        self.counts = [p.new_zeros(()) for p in parameters]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        # The fused kernel walks memory in order, so each gradient must be laid out like its parameter.
        dense = [gradient.contiguous() for gradient in gradients]
        for share, members in self.groups.items():
            parameters, slopes, means, squares, counts = (
                [values[i] for i in members]
                for values in (self.parameters, dense, self.means, self.squares, self.counts)
            )
            adam(
                parameters, slopes, means, squares, [], counts, fused=True,
                amsgrad=False, beta1=0.9, beta2=0.99, lr=share * rate, weight_decay=0.0, eps=1e-8, maximize=False,
            )  # fmt: skip


def _check_finite(losses: Tensor, first_step: int) -> None:
    broken = torch.nonzero(~losses.isfinite())
    if len(broken):
        raise InputError(
            f"Training diverged: the loss is not finite at step {first_step + int(broken[0]) + 1}. "
            "Lower learning_rate or the terms' weights."
        )
