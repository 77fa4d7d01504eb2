"""Learns the motion prior from Gaussian evidence about positions along tracks, given as in `Chain.smooth`."""

from dataclasses import replace

import numpy as np
import scipy

from channelchart.positioning.belief import Belief
from channelchart.positioning.solver.motion import Chain, Motion
from channelchart.positioning.solver.small_matrices import inverse, times

_ROWS_USED = 6000  # Ample for two numbers.


def learn_motion(chain: Chain, information: np.ndarray, shift: np.ndarray) -> Motion:
    """The speed and memory of greatest marginal likelihood, within the speed limit."""
    start, order, gaps_s = chain.motion, chain.order[:_ROWS_USED], chain.gaps_s[:_ROWS_USED]
    if np.isfinite(gaps_s).sum() < 3:
        return start
    part = replace(chain, order=order, gaps_s=gaps_s, noise_scales=np.ones(len(order)))

    def motion(logs: np.ndarray) -> Motion:
        speed_mps, memory_s = np.exp(logs).tolist()
        return replace(start, speed_mps=speed_mps, memory_s=memory_s)

    def cost(logs: np.ndarray) -> float:
        return -replace(part, motion=motion(logs)).log_marginal(information, shift)

    fastest = start.max_speed_mps or 30 * start.speed_mps
    bounds = np.log([(fastest / 1000, fastest), (start.step_s / 2, 1000 * start.step_s)])
    first = np.clip(np.log([start.speed_mps, start.memory_s]), bounds[:, 0] + 0.8, bounds[:, 1])
    simplex = first - np.array([[0, 0], [0.4, 0], [0, 0.8]])
    options = {"initial_simplex": simplex, "xatol": 0.1, "fatol": 1.0}
    return motion(scipy.optimize.minimize(cost, first, method="Nelder-Mead", bounds=bounds, options=options).x)


def cut_at_jumps(chain: Chain, belief: Belief) -> Chain:
    """The chain with a new track begun wherever the belief moves far faster than a user can, as if one was swapped."""
    positions, spreads = belief.positions[chain.order], belief.spreads()[chain.order, -1]
    steps, gaps_s = positions[1:] - positions[:-1], chain.gaps_s.copy()
    possible = 4 * (chain.motion.speed_mps * gaps_s[1:] + spreads[1:] + spreads[:-1])
    gaps_s[1:][np.vecdot(steps, steps) > possible**2] = np.inf
    return replace(chain, gaps_s=gaps_s)


def find_turns(chain: Chain, filtered: Belief, smoothed: Belief) -> Chain:
    """The chain with steps loosened where its states show a turn or a stop, and tightened on straights.

    One fixed-point step for each step's noise scale: (ν q + E) / (ν + γ). Here ν and q are the prior's, E is the
    energy of the smoothed disturbance, and γ the degrees of freedom that the evidence determines in it.
    """
    if len(chain.order) < 2:
        return chain
    step, noise = (chain.on_all_axes(part[1:]) for part in chain.transitions)
    predicted_precision = inverse(step @ filtered.covariance[:-1] @ step.mT + noise)
    innovation = times(predicted_precision, smoothed.positions[1:] - times(step, filtered.positions[:-1]))
    energy = np.vecdot(innovation, times(noise, innovation)) * chain.noise_scales[1:]
    determined = predicted_precision - predicted_precision @ smoothed.covariance[1:] @ predicted_precision
    freedom = np.maximum(np.einsum("nij,nji->n", noise, determined), 0)
    prior = chain.motion
    scales = (prior.turn_freedom * prior.straight_noise + energy) / (prior.turn_freedom + freedom)
    scales[np.isinf(chain.gaps_s[1:])] = 1
    return replace(chain, noise_scales=np.r_[1, np.clip(scales, 1e-2, 1e3)])
