"""The fixed-lag smoother: what a few later samples add to a filter's estimate."""

import numpy as np

from channelchart.positioning.belief import Belief
from channelchart.positioning.observed import observations
from channelchart.positioning.solver.motion import Chain


def filter_steps(chain: Chain, states: Belief, belief: Belief) -> np.ndarray:
    """What the smoother needs of each sample (samples,), from the filter's `states` (m,) along the chain.

    That is the state's `mean` and `covariance`, and the `step` F and `noise` Q that led to it. F is 0 where a track
    starts. A sample whose `belief` is not the filter's `has_state` false, and neither learns nor teaches.
    """
    size, rows = chain.dimensions, chain.order
    mean, (covariance, step, noise) = (
        np.zeros((chain.samples, 2 * size)),
        np.zeros((3, chain.samples, 2 * size, 2 * size)),
    )
    mean[:, :size], covariance[:, :size, :size], noise[:] = belief.positions, belief.covariance, np.eye(2 * size)
    is_filtered = (states.positions[:, :size] == belief.positions[rows]).all(1)
    mean[rows[is_filtered]] = states.positions[is_filtered]
    covariance[rows[is_filtered]] = states.covariance[is_filtered]
    has_state = np.zeros(chain.samples, bool)
    has_state[rows] = is_filtered
    is_linked = is_filtered & np.isfinite(chain.gaps_s)
    step[rows[is_linked]], noise[rows[is_linked]] = (chain.on_all_axes(part[is_linked]) for part in chain.transitions)
    return observations(mean=mean, covariance=covariance, step=step, noise=noise, has_state=has_state)


def smoothed(steps: np.ndarray, lags: np.ndarray) -> Belief:
    """The belief about the sample `lags` (n,) before the newest of each window of `steps` (n, length), newest first.

    Rauch, Tung and Striebel: with G = P Fᵀ (F P Fᵀ + Q)⁻¹, a filtered state (x, P) learns from the next smoothed one
    (x', P') as x + G (x' - F x) and P + G (P' - F P Fᵀ - Q) Gᵀ.
    """
    mean, covariance = steps["mean"][:, 0, :, None].copy(), steps["covariance"][:, 0].copy()
    for lag in range(1, lags.max() + 1):
        rows = lags >= lag
        own, later = steps[rows, lag], steps[rows, lag - 1]
        carried = later["step"] @ own["covariance"]
        predicted = carried @ later["step"].mT + later["noise"]
        gain = np.linalg.solve(predicted, carried).mT * own["has_state"][:, None, None]
        mean[rows] = own["mean"][..., None] + gain @ (mean[rows] - later["step"] @ own["mean"][..., None])
        covariance[rows] = own["covariance"] + gain @ (covariance[rows] - predicted) @ gain.mT
    size = mean.shape[1] // 2
    return Belief(mean[:, :size, 0], covariance[:, :size, :size])
