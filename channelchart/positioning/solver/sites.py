"""The Gaussian site that stands in for a sample's likelihood, and whether it needs matching again.

A site is chosen so that the posterior has the mean and covariance that it would have with the true likelihood in its
place. That takes the likelihood's values only, no derivatives.
"""

from typing import NamedTuple

import numpy as np

from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver.quadrature import Quadrature
from channelchart.positioning.solver.small_matrices import eigh, identity, inverse, times

_LEAST_INFORMATION = 1e-4  # Of the posterior's; it keeps a site positive definite.
_FARTHEST_PULL = 15  # In spreads of the posterior: how far off a site's mean may lie.
_SETTLED = 0.2  # Of the posterior's volume and variance: a change that leaves the next one negligible.


class Sites(NamedTuple):
    """exp(shift·x - x·information·x / 2) for each sample, with `information` (n, d, d) and `shift` (n, d)."""

    information: np.ndarray
    shift: np.ndarray

    def rows(self, index: np.ndarray) -> Sites:
        return Sites(self.information[index], self.shift[index])

    def shares(self, belief: Belief) -> np.ndarray:
        """How many (n,) of the posterior's d dimensions each site determines. Its neighbours determine the rest."""
        return np.einsum("nij,nji->n", self.information, belief.covariance)

    def squared_pulls(self, belief: Belief) -> np.ndarray:
        """How far (n,) each site's slope moves the posterior, squared and in its spreads."""
        slopes = self.shift - times(self.information, belief.positions)
        return np.vecdot(slopes, times(belief.covariance, slopes))

    def are_like(self, belief: Belief) -> np.ndarray:
        """Whether each site (n,) is about the posterior that it was matched under, as a lone sample's ends up."""
        growth = np.linalg.det(self.information @ belief.covariance) - 1
        return (abs(growth) <= _SETTLED) & (self.squared_pulls(belief) <= _SETTLED)

    def differences(self, other: Sites, belief: Belief) -> np.ndarray:
        """From the other sites (n,), as a share of these sites' own curvature or width, whichever is more."""
        change, shares = Sites(self.information - other.information, self.shift - other.shift), self.shares(belief)
        growth = change.information @ belief.covariance
        squares = np.maximum(np.einsum("nij,nji->n", growth, growth) / shares, change.squared_pulls(belief))
        return np.sqrt(abs(squares / shares))

    def matched(
        self,
        likelihood: Likelihood,
        rows: np.ndarray,
        now: Belief,
        origin: np.ndarray,
        nodes: Quadrature,
        *,
        is_round: bool,
    ) -> Sites:
        """In place of these, which are those of the `rows` whose posterior is `now`, about this origin.

        The work is in whitened coordinates, where the posterior is N(0, I). If it `is_round`, as the search's often
        is, the points do not turn with its axes, which rounding alone would choose.
        """
        variances, axes = np.linalg.eigh(now.covariance)
        spreads = np.sqrt(np.maximum(variances, 1e-8 * variances[:, -1:]))
        colouring, whitening = (axes * spreads[:, None]).mT, axes / spreads[:, None]
        if is_round:
            colouring, whitening = axes @ colouring, whitening @ axes.mT

        curvature = colouring @ self.information @ colouring.mT
        slope = times(colouring, self.shift - times(self.information, now.positions))
        log_site = slope @ nodes.points.T - curvature.reshape(len(rows), -1) @ nodes.products.T / 2
        # Laid out (d, points, rows), which is how the likelihoods are fastest.
        points = (nodes.points @ np.ascontiguousarray(colouring.T) + (origin + now.positions).T[:, None]).T
        log_tilted = likelihood(rows, points, nodes.blur * spreads[:, :1]) - log_site + nodes.log_weights
        curvature, slope = _site_for_moments(curvature, slope, *_moments(log_tilted, nodes))

        information = whitening @ curvature @ whitening.mT
        return Sites(information, times(whitening, slope) + times(information, now.positions))


def _moments(log_weights: np.ndarray, nodes: Quadrature) -> tuple[np.ndarray, np.ndarray]:
    """The mean (n, d) and precision (n, d, d) of the quadrature's points under these weights (n, points)."""
    dimensions = nodes.points.shape[1]
    weights = np.exp(log_weights - log_weights.max(1, keepdims=True))
    weights /= weights.sum(1, keepdims=True)
    mean = weights @ nodes.points
    second = (weights @ nodes.products).reshape(-1, dimensions, dimensions)
    # Where few points carry the weight they understate the spread, which is then about their spacing.
    squares = weights * weights
    spacing = 0.1 * np.vecdot(squares, squares)[:, None, None] * identity(dimensions)
    return mean, inverse(second - mean[:, :, None] * mean[:, None] + spacing)


def _site_for_moments(
    curvature: np.ndarray, slope: np.ndarray, mean: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The site that, in place of this one, moves a posterior of N(0, I) to this mean and precision."""
    wanted = curvature + precision - identity(mean.shape[1])
    gradient = slope + times(precision - wanted, mean)
    values, vectors = eigh(wanted)
    # In a likelihood's tail there is slope without curvature, which would push a run of samples on for ever.
    least = _LEAST_INFORMATION + abs(times(vectors.swapaxes(1, 2), gradient)) / _FARTHEST_PULL
    curvature = (vectors * np.maximum(values, least)[:, None]) @ vectors.swapaxes(1, 2)
    return curvature, gradient + times(curvature, mean)
