"""The global search: a hidden Markov model on the grid, solved along each track by the forward-backward algorithm."""

from collections.abc import Callable

import numpy as np

from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver.grid import Grid
from channelchart.positioning.solver.memory import Memory
from channelchart.positioning.solver.motion import Chain
from channelchart.positioning.solver.moves import AllowedMoves, transitions
from channelchart.support import progress

_WINDOW, _LOOK_AHEAD = 2048, 256  # Rows held at once, and later rows that inform them: memory stays bounded.
_LOWEST_LOG = -25  # No single sample rules a cell out, and float32 products stay normal numbers.
_JUMP = np.float32(1e-14)  # The chance of appearing anywhere, by which a lost track recovers.


def search(
    likelihood: Likelihood,
    chain: Chain,
    grid: Grid,
    *,
    causal: bool = False,
    allowed: AllowedMoves | None = None,
    median: bool = False,
    memory: Memory | None = None,
) -> Belief:
    """Each sample's posterior mean and covariance, to about a cell. If `causal`, later samples are not used.

    With `median`, a sample on no track gets its geometric median in place of its mean.

    The posterior of row i is α_i β_i, where α_i = p_i T_i α_(i-1) and β_i = T_(i+1) p_(i+1) β_(i+1), with p the
    likelihood on the grid and T the transition.
    """
    order, size = chain.whole_order, grid.dimensions
    gaps_s = np.concatenate([chain.gaps_s, np.full(len(order) - len(chain.order), np.inf)])
    belief = Belief(np.empty((len(order), size)), np.empty((len(order), size, size)))
    past, earlier = memory.each("posterior") if memory else [], np.concatenate([order[:1], order[:-1]])
    if memory and past:
        belief.positions[: len(past)], belief.covariance[: len(past)] = map(memory.recall, ("mean", "covariance"))
        order, gaps_s, earlier = (values[order >= len(past)] for values in (order, gaps_s, earlier))
    is_linked = np.concatenate([np.isfinite(gaps_s), [False]])
    carry = _carrier(grid, gaps_s * chain.motion.speed_mps / grid.cell_m, allowed)
    before = np.ones(len(grid.points), np.float32)
    with progress.task("Searching the area", len(order)) as advance:
        for start in range(0, len(order), _WINDOW):
            stop = min(start + _WINDOW, len(order))
            ahead = _LOOK_AHEAD if is_linked[stop] and not causal else 0
            backward, rows = grid.evaluate(_chances(likelihood), order[start : stop + ahead]), order[start:stop]
            posterior = backward if causal else backward[: len(rows)].copy()
            for i in np.flatnonzero(is_linked[start:stop]).tolist():
                if (row := earlier[start + i]) < len(past):
                    posterior[i] *= carry(past[row], start + i)
                else:
                    posterior[i] *= carry(posterior[i - 1] if i else before, start + i)
            before = posterior[-1].copy()
            if memory:
                memory.keep("posterior", posterior, rows)
            if not causal:
                for i in np.flatnonzero(is_linked[start + 1 : start + len(backward)])[::-1].tolist():
                    later = carry(backward[i + 1], start + i + 1)
                    backward[i] *= later
                    if i < len(rows):
                        posterior[i] *= later
            found = grid.moments(posterior)
            if median:
                lone = slice(max(len(chain.order) - len(past) - start, 0), None)
                found.positions[lone] = grid.medians(posterior[lone], found.positions[lone])
            belief.positions[rows], belief.covariance[rows] = found.positions, found.covariance
            advance(stop - start)
    if memory:
        memory.keep("mean", belief.positions)
        memory.keep("covariance", belief.covariance)
    return belief


def _chances(likelihood: Likelihood) -> Likelihood:
    """In place of their logs, the likelihoods relative to each row's greatest."""

    def chances(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
        logs = likelihood(rows, points, blur_m)
        logs = np.subtract(logs, logs.max(1, keepdims=True), dtype=np.float32)
        return np.exp(np.maximum(logs, _LOWEST_LOG, out=logs), out=logs)

    return chances


def _carrier(grid: Grid, steps: np.ndarray, allowed: AllowedMoves | None) -> Callable[[np.ndarray, int], np.ndarray]:
    """f(weights, i) carries weights over step i, whose length is steps[i] cells."""
    # A walk of steps shorter than a cell must still be able to cross one in time.
    variances = (np.maximum(steps**2, steps) / grid.dimensions).clip(1e-4, 1e6)
    # Rounded to half octaves, so that few transitions have to be built.
    rounded = (2 ** (np.rint(2 * np.log2(variances)) / 2)).tolist()
    transition = transitions(grid, allowed)
    return lambda weights, i: transition(rounded[i])(weights / weights.max() + _JUMP)
