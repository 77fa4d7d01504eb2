"""A user's torch module as the encoder. A model's file holds its name and weights, never its code."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from channelchart.charting.devices import seeded_torch, torch_device
from channelchart.storage import storable
from channelchart.support.arguments import signature_of
from channelchart.support.errors import InputError
from channelchart.support.user_code import name_of

if TYPE_CHECKING:
    from torch import nn

_ROWS_AT_ONCE = 1024
_ROWS_WORTH_A_GPU = 20_000


@dataclass(frozen=True)
class EncoderPlan:
    """`encoder` is a module, or makes one from (`shape`, dimensions) or from nothing. `shape` is one sample's."""

    encoder: Callable[..., Any]
    shape: tuple[int, ...]

    def build(self, dimensions: int, rng: np.random.Generator) -> nn.Module:
        """A new module on the CPU from flat features (n, features) to points (n, dimensions)."""
        import torch
        from torch import nn

        name = name_of(self.encoder)
        with seeded_torch(int(rng.integers(2**63)), torch.device("cpu")):
            module = deepcopy(self.encoder) if isinstance(self.encoder, nn.Module) else self._made(dimensions)
            if not isinstance(module, nn.Module):
                raise InputError(f"encoder: {name} must return a torch.nn.Module, not {type(module).__name__}.")
            wanted = f"encoder: {name} must map features {(2, *self.shape)} to points {(2, dimensions)}"
            try:
                with torch.no_grad():  # This also gives lazy layers their size.
                    points = module.to("cpu", torch.float32).eval()(torch.zeros(2, *self.shape))
            except (RuntimeError, ValueError, IndexError) as error:
                raise InputError(f"{wanted}, but it fails: {error}") from error
        if not isinstance(points, torch.Tensor) or points.shape != (2, dimensions):
            raise InputError(f"{wanted}, but it gives {getattr(points, 'shape', type(points).__name__)}.")
        for parameter in module.parameters():
            parameter.data = parameter.data.contiguous()  # The fused Adam walks memory in order.
        return nn.Sequential(nn.Unflatten(1, self.shape), module).train()

    def _made(self, dimensions: int) -> Any:
        parameters = signature_of(self.encoder).parameters.values()
        required = [p for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        if len(required) > 2 or any(p.kind is p.KEYWORD_ONLY for p in required):
            raise InputError(f"encoder: {name_of(self.encoder)} must be a module, or take (shape, dimensions).")
        return self.encoder(*(self.shape, dimensions)[: len(required)])


@storable("own-encoder")
@dataclass(eq=False)
class OwnEncoder:
    """Maps features (samples, inputs) to points = module((features - mean) / spread) * scale + centre.

    Attributes:
        weights: the module's state by name.
        probe, expected: one sample's features and its point, by which the module is recognised when it is given again.
    """

    name: str
    shape: tuple[int, ...]
    weights: dict[str, np.ndarray]
    mean: np.ndarray
    spread: float
    scale: float
    centre: np.ndarray
    probe: np.ndarray
    expected: np.ndarray
    module: Any = field(default=None, init=False)

    @classmethod
    def of(
        cls, plan: EncoderPlan, module: nn.Module, mean: np.ndarray, spread: float, scale: float, centre: np.ndarray
    ) -> Self:
        """From a trained result of `plan.build`."""
        module = module.cpu().eval()
        weights = {key: value.numpy(force=True).copy() for key, value in module.state_dict().items()}
        probe = mean + spread * np.cos(np.arange(len(mean)))[None]
        encoder = cls(name_of(plan.encoder), plan.shape, weights, mean, spread, scale, centre, probe, np.empty(0))
        encoder.module = module
        encoder.expected = encoder(probe)
        return encoder

    def bind(self, encoder: Callable[..., Any]) -> None:
        """Takes the module's code again after loading, if it is the same."""
        import torch

        self.module = EncoderPlan(encoder, self.shape).build(len(self.centre), np.random.default_rng(0)).eval()
        differs = f"encoder: {name_of(encoder)} is not the {self.name} that the model was fitted with"
        try:
            self.module.load_state_dict({key: torch.tensor(value) for key, value in self.weights.items()})
        except RuntimeError as error:
            raise InputError(f"{differs}: their layers differ. Give it as it was then, or fit again.") from error
        if not np.allclose((self(self.probe) - self.expected) / self.scale, 0, atol=1e-3):
            raise InputError(f"{differs}: it gives other points. Give it as it was then, or fit again.")

    def __call__(self, features: np.ndarray, device: str = "cpu") -> np.ndarray:
        import torch

        where = torch_device("cpu" if device == "auto" and len(features) < _ROWS_WORTH_A_GPU else device)
        module = self.module if where.type == "cpu" else deepcopy(self.module).to(where)
        points = np.empty((len(features), len(self.centre)))
        with torch.no_grad():
            for start in range(0, len(features), _ROWS_AT_ONCE):
                block = (features[start : start + _ROWS_AT_ONCE] - self.mean) / self.spread
                found = module(torch.tensor(block, dtype=torch.float32, device=where))
                points[start : start + _ROWS_AT_ONCE] = found.numpy(force=True)
        return points * self.scale + self.centre
