"""Expectation propagation (Minka): a Gaussian site stands in for each sample's likelihood.

A site is chosen so that the posterior has the mean and covariance that it would have with the true likelihood in its
place. That takes the likelihood's values only, no derivatives.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from channelchart.measurements import Anchors
from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver.anchors import anchor_information
from channelchart.positioning.solver.memory import Memory
from channelchart.positioning.solver.motion import Chain
from channelchart.positioning.solver.motion_fit import find_turns, learn_motion
from channelchart.positioning.solver.quadrature import quadrature
from channelchart.support import progress
from channelchart.support.blocks import row_blocks
from channelchart.support.threads import map_threads

_BLUR = 0.2  # Of the posterior's narrowest spread: about the spacing of the quadrature's points.
_TRACK_DAMPING = 0.7  # Neighbours on a track update at once, and would overshoot together.
_LEAST_INFORMATION = 1e-4  # Of the posterior's; it keeps a site positive definite.
_FARTHEST_PULL = 15  # In spreads of the posterior: how far off a site's mean may lie.
_SETTLED = 0.2  # Of the posterior's volume and variance: a change that leaves the next one negligible.


class Refined(NamedTuple):
    """The posterior; the chain with its turns and any learned motion; and the `states` (m,) along its order."""

    belief: Belief
    chain: Chain
    states: Belief


def refine(
    likelihood: Likelihood,
    chain: Chain,
    start: Belief,
    anchors: Anchors,
    is_final: np.ndarray,
    *,
    causal: bool,
    learn: bool,
    rounds: int,
    memory: Memory | None = None,
) -> Refined:
    """Rows that are `is_final` stay. With `memory`, each round's filter goes on from where that round's stopped."""
    origin = start.positions[chain.order[0] if len(chain.order) else 0]  # Keeps the precision of map coordinates.
    damping = np.ones(chain.samples)
    damping[chain.order] = _TRACK_DAMPING
    information = np.linalg.inv(start.covariance)
    information[chain.order] /= 4  # The start has already counted each sample's neighbours.
    shift = _times(information, start.positions - origin)
    known_information, known_shift = anchor_information(
        anchors, chain.anchor_spread_m, np.broadcast_to(origin, shift.shape)
    )
    information[anchors.index], shift[anchors.index] = known_information[anchors.index], known_shift[anchors.index]
    is_free = ~is_final
    is_free[anchors.index] = is_free[: len(memory.past) if memory else 0] = False
    free, state_origin = np.flatnonzero(is_free), np.concatenate([origin, np.zeros_like(origin)])
    recalled = memory.recall("states") if memory else np.zeros(0)
    filtered = []

    def states(done: int) -> tuple[np.ndarray, np.ndarray]:
        known = Belief(recalled[:, done, 0] - state_origin, recalled[:, done, 1:]) if len(recalled) else None
        means, covariances = chain.states(information, shift, causal=causal, known=known)
        if memory:
            filtered.append(np.concatenate([(means + state_origin)[:, None], covariances], 1))
        return means, covariances

    values_per_row = 8 * len(quadrature(chain.dimensions).points)
    with progress.task("Refining positions", rounds) as advance:
        for done in range(rounds):
            belief = chain.belief(information, shift, *states(done))
            blocks = [free[block] for block in row_blocks(len(free), values_per_row)]
            match = partial(_matched_sites, likelihood, belief, origin, information, shift)
            for rows, (new_information, new_shift) in zip(blocks, map_threads(match, blocks), strict=True):
                step = damping[rows, None] if done else np.ones((1, 1))
                information[rows] += step[..., None] * (new_information - information[rows])
                shift[rows] += step * (new_shift - shift[rows])
            if done:
                is_settled = _is_settled(belief.rows(free), information[free], shift[free])
                free = free[(damping[free] < 1) | ~is_settled]
            if learn and done == rounds // 2:
                chain = replace(chain, motion=learn_motion(chain, information, shift))
            if done >= rounds // 2 and not causal:
                chain = find_turns(chain, information, shift)
            advance()
    means, covariances = states(rounds)
    if memory:
        memory.keep("states", np.stack(filtered, 1), chain.order)
    belief = chain.belief(information, shift, means, covariances)
    return Refined(
        Belief(belief.positions + origin, belief.covariance), chain, Belief(means + state_origin, covariances)
    )


def _is_settled(belief: Belief, information: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Whether each new site (n,) is about the posterior that it was matched under, as a lone sample's ends up."""
    growth = np.linalg.det(information @ belief.covariance) - 1
    pull = shift - _times(information, belief.positions)
    squared_move = np.vecdot(pull, _times(belief.covariance, pull))
    return (abs(growth) <= _SETTLED) & (squared_move <= _SETTLED)


def _matched_sites(
    likelihood: Likelihood,
    belief: Belief,
    origin: np.ndarray,
    information: np.ndarray,
    shift: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """New sites for these rows. The work is in whitened coordinates, where their posterior is N(0, I)."""
    now, information, shift = belief.rows(rows), information[rows], shift[rows]
    variances, axes = np.linalg.eigh(now.covariance)
    spreads = np.sqrt(np.maximum(variances, 1e-8 * variances[:, -1:]))
    colouring = (axes * spreads[:, None]).swapaxes(1, 2)
    whitening = axes / spreads[:, None]

    nodes = quadrature(len(origin))
    curvature = colouring @ information @ colouring.swapaxes(1, 2)
    slope = _times(colouring, shift - _times(information, now.positions))
    log_site = slope @ nodes.points.T - curvature.reshape(len(rows), -1) @ nodes.products.T / 2
    points = (origin + now.positions)[:, None] + nodes.points @ colouring
    log_tilted = likelihood(rows, points, _BLUR * spreads[:, :1]) - log_site + nodes.log_weights
    curvature, slope = _site_for_moments(curvature, slope, *_moments(log_tilted, len(origin)))

    information = whitening @ curvature @ whitening.swapaxes(1, 2)
    return information, _times(whitening, slope) + _times(information, now.positions)


def _moments(log_weights: np.ndarray, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean (n, d) and precision (n, d, d) of the quadrature's points under these weights (n, points)."""
    nodes = quadrature(dimensions)
    weights = np.exp(log_weights - log_weights.max(1, keepdims=True))
    weights /= weights.sum(1, keepdims=True)
    mean = weights @ nodes.points
    second = (weights @ nodes.products).reshape(-1, dimensions, dimensions)
    # Where few points carry the weight they understate the spread, which is then about their spacing.
    spacing = 0.1 * (weights**4).sum(1)[:, None, None] * np.eye(dimensions)
    return mean, np.linalg.inv(second - mean[:, :, None] * mean[:, None] + spacing)


def _site_for_moments(
    curvature: np.ndarray, slope: np.ndarray, mean: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The site that, in place of this one, moves a posterior of N(0, I) to this mean and precision."""
    wanted = curvature + precision - np.eye(mean.shape[1])
    gradient = slope + _times(precision - wanted, mean)
    values, vectors = np.linalg.eigh(wanted)
    # In a likelihood's tail there is slope without curvature, which would push a run of samples on for ever.
    least = _LEAST_INFORMATION + abs(_times(vectors.swapaxes(1, 2), gradient)) / _FARTHEST_PULL
    curvature = (vectors * np.maximum(values, least)[:, None]) @ vectors.swapaxes(1, 2)
    return curvature, gradient + _times(curvature, mean)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->ni", matrices, vectors)
