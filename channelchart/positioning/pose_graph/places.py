"""Groups the samples into places, whose distances along the tracks outline the site."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from channelchart.features.revisits import Revisits

_PLACES = 200  # Enough for a dozen rooms or streets. Laying them out costs the square of this.
_REACH = 1.0  # Of the places' spacing: the width of the kernel that interpolates between them.


@dataclass(frozen=True, eq=False)
class Places:
    """Evenly spread samples, the `rows` (places,), and the `steps` (places, samples) from each to every sample.

    `steps` is infinite for a sample that no track or revisit connects to them.
    """

    rows: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, revisits: Revisits) -> Self:
        """By farthest-point sampling."""
        graph, is_connected = revisits.graph(), revisits.is_connected()
        graph = sparse.csr_array(graph + graph.T)
        rows, steps, nearest = [], [], np.where(is_connected, np.inf, -1)
        for _ in range(min(_PLACES, is_connected.sum() // 4)):
            rows.append(nearest.argmax())
            steps.append(dijkstra(graph, indices=rows[-1]))
            nearest = np.minimum(nearest, steps[-1])
        return cls(np.array(rows), np.array(steps, np.float32))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def between(self) -> np.ndarray:
        """The steps (places, places) between them."""
        return self.steps[:, self.rows]

    @property
    def spacing(self) -> float:
        """The usual steps from a place to the next."""
        return float(np.median(np.sort(self.between, axis=1)[:, 1]))

    def members(self, count: int) -> np.ndarray:
        """The rows (places, count) of the samples that are nearest to each."""
        return np.argpartition(self.steps, count, axis=1)[:, :count]

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """From values at the places (..., places, k) to all samples (..., samples, k)."""
        steps = np.minimum(self.steps, 1e6).T / (_REACH * self.spacing)
        weights = np.exp(np.maximum(steps.min(1, keepdims=True) ** 2 - steps**2, -40))
        return weights / weights.sum(1, keepdims=True) @ values

    def shares(self) -> np.ndarray:
        """Each sample's share (samples,) of its place; 0 if it has none."""
        nearest, is_connected = self.steps.argmin(0), np.isfinite(self.steps[0])
        sizes = self.interpolate(np.bincount(nearest[is_connected], minlength=len(self))[:, None])[:, 0]
        return is_connected / sizes

    def unfolded(self, dimensions: int = 2) -> np.ndarray:
        """Classical scaling (places, dimensions) of the distances along the tracks, in steps."""
        squares = self.between.astype(float) ** 2
        squares -= squares.mean(0)
        values, vectors = np.linalg.eigh(-(squares - squares.mean(1, keepdims=True)) / 2)
        return (vectors * np.sqrt(values.clip(0)))[:, : -dimensions - 1 : -1]
