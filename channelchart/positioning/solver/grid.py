"""A regular grid over the region where users may be, in two or three dimensions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver.small_matrices import identity
from channelchart.storage import storable
from channelchart.support.blocks import row_blocks
from channelchart.support.threads import map_threads

CELLS = 2500  # 50 x 50: enough to tell peaks apart. Precision comes from the refinement.
_MEDIAN_STEPS = 4  # Further ones no longer lower the error.


@storable("grid")
@dataclass(frozen=True, eq=False)
class Grid:
    """Square or cubic cells of side `cell_m`; the first has its centre at `corner_m` (d,)."""

    corner_m: np.ndarray
    cell_m: float
    shape: tuple[int, ...]

    @classmethod
    def around(cls, points_m: np.ndarray, margin: float = 0.1, cells: int = CELLS) -> Self:
        """Covers the points (n, d), and `margin` times their largest extent beyond them."""
        low, high = points_m.min(0), points_m.max(0)
        size = high - low + 2 * margin * ((high - low).max() or 1.0)
        cell_m = float((size.prod() / cells) ** (1 / len(size)))
        counts = np.ceil(size / cell_m).astype(int) + 1
        return cls((low + high - cell_m * (counts - 1)) / 2, cell_m, tuple(counts.tolist()))

    @property
    def dimensions(self) -> int:
        return len(self.shape)

    @cached_property
    def points(self) -> np.ndarray:
        """The cells' centres (cells, d)."""
        return self.corner_m + self.cell_m * np.indices(self.shape).reshape(self.dimensions, -1).T

    @property
    def blur_m(self) -> float:
        """How much a likelihood is widened so that no peak slips between the cells."""
        return self.cell_m / 3

    def cells_of(self, points: np.ndarray) -> np.ndarray:
        """The number (n,) of the cell nearest to each point (n, d)."""
        places = np.rint((points - self.corner_m) / self.cell_m).astype(int)
        return np.ravel_multi_index(tuple(places.T), self.shape, mode="clip")

    def evaluate(self, likelihood: Likelihood, rows: np.ndarray) -> np.ndarray:
        """The log-likelihood (rows, cells)."""
        result = np.empty((len(rows), len(self.points)), np.float32)

        def fill(block: slice) -> None:
            result[block] = likelihood(rows[block], self.points[None], np.full((1, 1), self.blur_m))

        map_threads(fill, row_blocks(len(rows), len(self.points)))
        return result

    def remembered(self, likelihood: Likelihood, samples: int) -> Likelihood:
        """The same, but what `evaluate` asks of it is computed once. That is kept up to a constant a row."""
        values, is_known = np.empty((samples, len(self.points)), np.float16), np.zeros(samples, bool)

        def recalled(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            if not np.may_share_memory(points, self.points):
                return likelihood(rows, points, blur_m)
            if len(new := rows[~is_known[rows]]):
                logs = likelihood(new, points, blur_m)
                values[new], is_known[new] = np.maximum(logs - logs.max(1, keepdims=True), -1e4), True
            return values[rows].astype(np.float32)

        return recalled

    def tabulated(self, prior: Likelihood, values: np.ndarray) -> Likelihood:
        """A likelihood that all samples share, which gives these known `values` (1, cells) when `evaluate` asks."""

        def looked_up(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            return values if np.may_share_memory(points, self.points) else prior(rows, points, blur_m)

        return looked_up

    def interpolate(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Multilinear look-up of maps (k, cells) at points (..., d), as (k, ...). The edge's values hold beyond it."""
        if points.ndim == 3 and 0 < points.strides[0] < points.strides[1]:  # Quicker in the order of memory.
            return self.interpolate(values, points.swapaxes(0, 1)).swapaxes(1, 2)
        last, strides, corner_steps = self._layout
        places = np.subtract(points.reshape(-1, len(last)).T, self.corner_m[:, None], order="C").astype(np.float32)
        places = np.minimum(np.maximum(places / self.cell_m, 0), last)
        below = np.floor(places)
        places -= below
        corners = values.take((strides @ below).astype(np.intp) + corner_steps, axis=1, mode="clip")
        for axis in range(len(last)):
            half = corners.shape[1] // 2
            low = corners[:, :half]
            corners = low + places[axis] * (corners[:, half:] - low)
        return corners.reshape(len(values), *points.shape[:-1])

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The last place (d, 1) that starts a box, in cells; the steps (d,) of a cell's number along the axes; and the
        steps (2^d, 1) to the corners of the box that it starts."""
        strides = np.array([math.prod(self.shape[axis + 1 :]) for axis in range(self.dimensions)])
        corners = np.indices([2] * self.dimensions).reshape(self.dimensions, -1)
        last = np.array(self.shape, np.float32)[:, None] - np.float32(1.001)
        return last, strides.astype(np.float32), (strides @ corners)[:, None]

    def smoothed(self, values: np.ndarray, cells: float) -> np.ndarray:
        """A map (cells,) blurred over this many cells."""
        return scipy.ndimage.gaussian_filter(values.reshape(self.shape), cells).ravel()

    def moments(self, weights: np.ndarray) -> Belief:
        """The mean and covariance of weights (n, cells), each spread evenly over its cell."""
        size, middle = self.dimensions, np.array(self.shape) / 2
        sums = (weights @ self._powers).astype(float)
        mean, second = sums[:, 1 : 1 + size] / sums[:, :1], sums[:, 1 + size :] / sums[:, :1]
        covariance = second.reshape(-1, size, size) - mean[:, :, None] * mean[:, None] + identity(size) / 12
        return Belief(self.corner_m + self.cell_m * (mean + middle), self.cell_m**2 * covariance)

    @cached_property
    def _powers(self) -> np.ndarray:
        """1, x and x xᵀ of each cell (cells, 1 + d + d²), in cells from the middle."""
        places = (self.points - self.corner_m) / self.cell_m - np.array(self.shape) / 2
        products = (places[:, :, None] * places[:, None]).reshape(len(places), -1)
        return np.c_[np.ones(len(places)), places, products].astype(np.float32)

    def medians(self, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
        """The points (n, d) of least mean distance under weights (n, cells), by Weiszfeld's steps from their means."""
        found, size = (means - self.corner_m) / self.cell_m - np.array(self.shape) / 2, self.dimensions
        lines = [np.arange(count, dtype=np.float32) - np.float32(count / 2) for count in self.shape]
        for rows in row_blocks(len(weights), 4 * len(self.points)):
            for _ in range(_MEDIAN_STEPS):
                squares = np.full((len(found[rows]), 1), 0.5, np.float32)  # In cells², with a cell's own spread.
                for line, along in zip(lines, found[rows].T.astype(np.float32), strict=True):
                    squares = (squares[..., None] + (line - along[:, None, None]) ** 2).reshape(len(along), -1)
                sums = np.divide(weights[rows], np.sqrt(squares, out=squares), out=squares) @ self._powers
                found[rows] = sums[:, 1 : 1 + size] / sums[:, :1]
        return self.corner_m + self.cell_m * (found + np.array(self.shape) / 2)
