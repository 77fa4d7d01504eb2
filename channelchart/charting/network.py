"""A trained feed-forward network, held in NumPy so that locating does not have to load torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from channelchart.charting.devices import torch_device
from channelchart.storage import storable
from channelchart.support.blocks import row_blocks

Activation = Literal["relu", "tanh"]
# Below this many rows, loading torch to look for a GPU takes longer than the whole job does on the CPU.
ROWS_WORTH_A_GPU = 500_000

_ACTIVATIONS: dict[str, Callable[[ModuleType, Any], Any]] = {
    "relu": lambda library, x: np.maximum(x, 0, out=x) if library is np else x.relu_(),
    "tanh": lambda library, x: np.tanh(x, out=x) if library is np else x.tanh_(),
}


def forward(library: ModuleType, x: Any, weights: Sequence[Any], biases: Sequence[Any], activation: str) -> Any:
    """Dense layers with a linear last one, on arrays of `library`: numpy or torch."""
    last, activate = len(weights) - 1, _ACTIVATIONS[activation]
    for depth, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        x = x.dot(weight) + bias if library is np else library.addmm(bias, x, weight)
        if depth < last:
            x = activate(library, x)
    return x


@storable("network")
@dataclass(frozen=True)
class Network:
    """Maps features (samples, inputs) to points (samples, outputs) = layers(features) * scale + centre."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    activation: Activation
    scale: float
    centre: np.ndarray

    def __call__(self, features: np.ndarray, device: str = "cpu") -> np.ndarray:
        on_cpu = device == "cpu" or (device == "auto" and len(features) < ROWS_WORTH_A_GPU)
        points = self._on_cpu(features) if on_cpu else self._on_device(features, device)
        return points * np.float64(self.scale) + self.centre

    def rescaled(self, scale: float, centre: ArrayLike = 0.0) -> Self:
        """The network whose points are this one's times `scale`, plus `centre`."""
        return replace(self, scale=self.scale * scale, centre=self.centre * scale + np.asarray(centre))

    def on_raw_features(self, mean: np.ndarray, spread: float) -> Self:
        """The network that first takes (features - mean) / spread, folded into its first layer."""
        weight = self.weights[0].astype(np.float64) / spread
        bias = self.biases[0] - mean @ weight
        weights, biases = (weight.astype(np.float32), *self.weights[1:]), (bias.astype(np.float32), *self.biases[1:])
        return replace(self, weights=weights, biases=biases)

    def _on_cpu(self, features: np.ndarray) -> np.ndarray:
        if len(features) == 1:  # Live use: spare it the bookkeeping of blocks.
            return self._of_block(features)
        points = np.empty((len(features), len(self.centre)), np.float32)
        for rows in row_blocks(len(features), max(map(len, self.weights))):
            points[rows] = self._of_block(features[rows])
        return points

    def _of_block(self, features: np.ndarray) -> np.ndarray:
        return forward(np, features.astype(np.float32, copy=False), self.weights, self.biases, self.activation)

    def _on_device(self, features: np.ndarray, device: str) -> np.ndarray:
        import torch

        where = torch_device(device)
        weights, biases = ([torch.tensor(a, device=where) for a in group] for group in (self.weights, self.biases))
        blocks = torch.tensor(np.asarray(features, np.float32)).split(16_384)
        return torch.cat([forward(torch, x.to(where), weights, biases, self.activation) for x in blocks]).cpu().numpy()
