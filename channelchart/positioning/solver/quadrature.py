"""Points at which to sample a likelihood, to integrate it against a standard Gaussian."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy.special import betaincinv, gammaincinv

_REACH = 1.7  # How much wider than the Gaussian the points lie, so that they notice a peak beside it.
# The factor on the number of points, and the blur. Sparse points are for likelihoods that have no narrow peak.
_DENSITIES = {"sparse": (0.25, 0.2), "usual": (1, 0.2), "dense": (2, 0.02)}

type Density = Literal["sparse", "usual", "dense"]


@dataclass(frozen=True, eq=False)
class Quadrature:
    """`points` (k, d) whose mean under exp(`log_weights`) is 0 and covariance I. `products` (k, d²) holds each x xᵀ.

    `blur` is how much a likelihood is widened so that no peak slips between the points.
    """

    points: np.ndarray
    log_weights: np.ndarray
    products: np.ndarray
    blur: float


@cache
def quadrature(dimensions: int, density: Density = "usual") -> Quadrature:
    """A sunflower spiral and its mirror image: usually 64 points in the plane and 256 in space."""
    factor, blur = _DENSITIES[density if dimensions > 1 else "usual"]
    count = round(2 * 4**dimensions * factor)
    turns = np.arange(count) + 0.5
    radii = _REACH * np.sqrt(2 * gammaincinv(dimensions / 2, turns / count))
    angles = np.pi * turns * (np.sqrt(5) - 1) / 2
    directions = np.c_[np.cos(angles), np.sin(angles)]
    for axis in range(2, dimensions):
        heights = 2 * betaincinv(axis / 2, axis / 2, turns * np.sqrt(axis) % 1) - 1
        directions = np.c_[directions * np.sqrt(1 - heights**2)[:, None], heights]
    half = radii[:, None] * directions
    points = np.r_[half, -half]
    log_weights = (points**2).sum(1) * (1 / _REACH**2 - 1) / 2
    covariance = np.cov(points.T, aweights=np.exp(log_weights), ddof=0)
    points = points @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    return Quadrature(points, log_weights, (points[:, :, None] * points[:, None]).reshape(len(points), -1), blur)
