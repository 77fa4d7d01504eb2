"""Solves log p(x_1 ... x_N) = Σ_i ℓ_i(x_i) + log p_motion(x_1 ... x_N) for each sample's mean and covariance."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from channelchart.measurements import NO_ANCHORS, Anchors
from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver.anchors import with_anchors
from channelchart.positioning.solver.fixed_lag import filter_steps
from channelchart.positioning.solver.grid import Grid
from channelchart.positioning.solver.memory import Memory
from channelchart.positioning.solver.motion import Chain, Motion
from channelchart.positioning.solver.motion_fit import cut_at_jumps
from channelchart.positioning.solver.moves import AllowedMoves
from channelchart.positioning.solver.refinement import Schedule, refine
from channelchart.positioning.solver.search import search
from channelchart.positioning.solver.thinning import search_thinned
from channelchart.positioning.solver.windows import refine_in_windows
from channelchart.support.threads import own_threads

ROUNDS = 7  # Each can shrink the posterior about threefold, so seven reach a thousandth of a cell.


@dataclass(frozen=True, eq=False)
class Solution:
    """The posterior of each sample, and the motion prior that was used or learned.

    A solution with memory that was refined also has the `filtered` chain, and the states along it.
    """

    belief: Belief
    motion: Motion
    filtered: tuple[Chain, Belief] | None = None

    def steps(self) -> np.ndarray | None:
        """What the fixed-lag smoother needs of each sample."""
        return self.filtered and filter_steps(*self.filtered, self.belief)


@own_threads()
def solve(
    likelihood: Likelihood,
    chain: Chain,
    start: Grid | Belief,
    anchors: Anchors = NO_ANCHORS,
    *,
    causal: bool = False,
    learn: bool = False,
    rounds: int = ROUNDS,
    allowed: AllowedMoves | None = None,
    median: bool = False,
    memory: Memory | None = None,
    thin: bool = False,
    sparse: bool = False,
    smooth_start: bool = True,
) -> Solution:
    """Positions with their spread, from the evidence and the motion prior, in the chain's dimensions.

    Args:
        likelihood: of all samples; `combine` adds several.
        start: a grid to search, or positions to refine with a covariance wide enough to hold the answer.
        anchors: samples of known position, which guide the tracks through them. The exact ones stay where they are.
        causal: use no later sample of a track for an earlier one.
        learn: fit the motion prior's speed and memory too.
        rounds: of refinement; 0 gives the grid's answer.
        allowed: the moves between adjacent cells that the search may take; by default all.
        median: give a vague lone sample its geometric median, which a far second peak pulls less than the mean.
        memory: of a causal solution from a grid, to go on from and to fill.
        thin: search dense tracks at every few samples, where the solution is refined and not causal.
        sparse: sample the likelihood at fewer points where it is nearly quadratic across the posterior.
        smooth_start: smooth the start along the tracks before refining it. That steadies evidence that is still being
            calibrated. The search has smoothed it once already, so finished evidence does better without.
    """
    exact = anchors
    if anchors.error_m.any():
        likelihood = with_anchors(likelihood, anchors.chosen(anchors.error_m > 0), chain.samples)
        exact = anchors.chosen(anchors.error_m == 0)
    if isinstance(start, Grid):
        pinned = with_anchors(likelihood, exact, chain.samples)
        searching = partial(search, grid=start, causal=causal, allowed=allowed, median=median, memory=memory)
        if thin and rounds and not causal:
            first = search_thinned(searching, pinned, chain, start.cell_m, anchors.index)
        else:
            first = searching(pinned, chain)
        cell_m, chain = start.cell_m, cut_at_jumps(chain, first)
    else:
        first, cell_m = start, np.inf
    belief, spreads, filtered = first, first.spreads(), None
    if rounds:
        # The grid is exact for a lone posterior wider than its cells, which may have several peaks.
        is_final = (spreads[:, 0] > cell_m) | (median & (spreads[:, -1] > 2 * cell_m))
        is_final[chain.order] = False
        schedule = Schedule(rounds, causal, learn, sparse, smooth_start)
        inputs = likelihood, chain, first, exact, is_final, cell_m, schedule
        if memory:
            belief, chain, states = refine(*inputs, memory)
            filtered = chain, states
        else:
            belief, chain = refine_in_windows(*inputs)
        # With next to no evidence, nothing but the grid's edge holds a sample in the area.
        is_lost = belief.spreads()[:, -1] > 1.5 * spreads[:, -1] + cell_m
        if is_lost.any():
            belief = belief.updated(is_lost, first.rows(is_lost))
    if len(exact):
        belief = belief.updated(exact.index, Belief.certain(exact.positions_m, chain.dimensions))
    return Solution(belief, chain.motion, filtered)
