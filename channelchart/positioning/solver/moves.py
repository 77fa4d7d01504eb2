"""How a user may get from one cell of the grid to the next: diffusion, where the moves are allowed."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
import scipy

from channelchart.positioning.solver.grid import Grid

AllowedMoves = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""f(starts (k, d), ends (k, d)) -> whether a user can walk straight between each pair of points (k,), either way."""

Transition = Callable[[np.ndarray], np.ndarray]


@lru_cache(maxsize=4)  # A tracker asks again for each sample.
def transitions(grid: Grid, allowed: AllowedMoves | None) -> Callable[[float], Transition]:
    """f(variance)(weights) spreads weights (cells,) by that variance along each axis, in cells².

    This solves the heat equation dw/dt = L w / 2 up to t = variance, with L the Laplacian of the graph of moves.
    """
    if allowed is None:
        return cache(lambda variance: _in_the_open(grid, variance))
    laplacian = _laplacian(grid, allowed)
    return cache(lambda variance: _along_graph(laplacian, variance))


def _in_the_open(grid: Grid, variance: float) -> Transition:
    """With nothing in the way, the solution is the discrete Gaussian exp(-t) I_n(t) along each axis in turn."""
    tails = [scipy.special.ive(np.arange(count), variance) for count in grid.shape]
    # Cut off where float32 products would turn subnormal, which is slow.
    kernels = [scipy.linalg.toeplitz(np.where(tail > 1e-5 * tail[0], tail, 0)).astype(np.float32) for tail in tails]

    def spread(weights: np.ndarray) -> np.ndarray:
        for kernel in kernels:  # Each product moves the first axis to the end.
            weights = weights.reshape(len(kernel), -1).T @ kernel
        return weights.ravel()

    return spread


def _along_graph(laplacian: scipy.sparse.csc_array, variance: float) -> Transition:
    """One implicit Euler step, which is stable however long the step."""
    factors = scipy.sparse.linalg.splu(
        scipy.sparse.eye_array(laplacian.shape[0], format="csc") - variance / 2 * laplacian
    )
    return lambda weights: factors.solve(weights.astype(float)).astype(np.float32)


def _laplacian(grid: Grid, allowed: AllowedMoves) -> scipy.sparse.csc_array:
    cells = np.arange(len(grid.points)).reshape(grid.shape)
    axes = range(grid.dimensions)
    starts = np.concatenate([np.delete(cells, -1, axis).ravel() for axis in axes])
    ends = np.concatenate([np.delete(cells, 0, axis).ravel() for axis in axes])
    is_open = np.asarray(allowed(grid.points[starts], grid.points[ends]), float)
    edges = scipy.sparse.csc_array((is_open, (starts, ends)), shape=(cells.size, cells.size))
    edges = edges + edges.T
    return scipy.sparse.csc_array(edges - scipy.sparse.diags_array(edges.sum(axis=0)))
