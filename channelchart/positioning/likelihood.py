"""The log-likelihood of positions, which is all that the solver asks of evidence."""

from collections.abc import Callable, Sequence

import numpy as np

from channelchart.positioning.belief import Belief
from channelchart.support.blocks import VALUES_PER_BLOCK, row_blocks

Likelihood = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""f(rows (n,), points (n or 1, P, d) in m, blur_m (n or 1, 1)) -> log-likelihood (n, P), up to a constant a row.

The points are about `blur_m` apart, so a peak narrower than that must be widened or it would be missed.
"""

NO_BLUR = np.zeros((1, 1))


def combine(likelihoods: Sequence[Likelihood], weights: Sequence[float | np.ndarray] | None = None) -> Likelihood:
    """The weighted sum. A weight is one number, or one (samples,) for each sample."""
    factors = [np.asarray(weight, np.float32) for weight in ([1.0] * len(likelihoods) if weights is None else weights)]
    weighted = list(zip(likelihoods, factors, strict=True))

    def total(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
        result = np.zeros((len(rows), points.shape[1]), np.float32)
        for likelihood, weight in weighted:
            result += (weight[rows, None] if weight.ndim else weight) * likelihood(rows, points, blur_m)
        return result

    return total


def in_blocks(likelihood: Likelihood, width: int) -> Likelihood:
    """The same, asked for few rows at a time, since it holds about `width` values for each result."""

    def log_likelihood(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
        if len(rows) * points.shape[1] * width <= VALUES_PER_BLOCK:
            return likelihood(rows, points, blur_m)
        result = np.empty((len(rows), points.shape[1]), np.float32)
        for block in row_blocks(len(rows), width * points.shape[1]):
            places, blur = (values if len(values) == 1 else values[block] for values in (points, blur_m))
            result[block] = likelihood(rows[block], places, blur)
        return result

    return log_likelihood


def elementwise(kernel: Likelihood, table: np.ndarray, width: int) -> Likelihood:
    """The likelihood of a `kernel` that takes each sample's constants from a `table` (..., samples) in place of rows.

    The kernel gets constants (..., a, b), points (a, b, d) and blur (a, b) that broadcast against each other, and
    holds about `width` values for each result. The longer of rows and points is put last, where NumPy is fastest.
    """

    def log_likelihood(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
        constants, blur_m = table.take(rows, -1), blur_m.astype(np.float32)
        if len(rows) <= points.shape[1]:
            return kernel(constants[..., None], points, blur_m)
        return kernel(constants[..., None, :], np.ascontiguousarray(points.T).transpose(1, 2, 0), blur_m.T).T

    return in_blocks(log_likelihood, width)


def renumbered(likelihood: Likelihood, index: np.ndarray) -> Likelihood:
    """The likelihood of the samples `index`, counted from 0."""
    return lambda rows, points, blur_m: likelihood(index[rows], points, blur_m)


def log_likelihood_at(likelihood: Likelihood, belief: Belief) -> np.ndarray:
    """Each sample's log-likelihood (samples,) where it is thought to be."""
    rows, blur_m = np.arange(len(belief)), belief.spreads()[:, :1]
    blocks = row_blocks(len(rows), 64)
    return np.concatenate([likelihood(rows[at], belief.positions[at, None], blur_m[at])[:, 0] for at in blocks])


def squared_distances(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """From points (..., d) to a centre (..., d or more), as float32. It subtracts first, for map coordinates."""
    total = np.square((points[..., 0] - centre[..., 0]).astype(np.float32))
    for axis in range(1, points.shape[-1]):
        total += np.square((points[..., axis] - centre[..., axis]).astype(np.float32))
    return total
