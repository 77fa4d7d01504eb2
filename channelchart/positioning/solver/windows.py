"""Refines a long recording a window at a time, since the smoother holds about 2 kB for each sample."""

from dataclasses import replace

import numpy as np

from channelchart.measurements import Anchors
from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood, renumbered
from channelchart.positioning.solver.motion import Chain
from channelchart.positioning.solver.refinement import Schedule, refine

WINDOW, MARGIN = 2**15, 2**10  # Rows kept, and rows on either side that inform them: many times a track's memory.


def refine_in_windows(
    likelihood: Likelihood,
    chain: Chain,
    start: Belief,
    anchors: Anchors,
    is_final: np.ndarray,
    cell_m: float,
    schedule: Schedule,
) -> tuple[Belief, Chain]:
    """As `refine`. The first window learns the motion for all, and the chain that is returned has no turns."""
    if chain.samples <= WINDOW:
        return refine(likelihood, chain, start, anchors, is_final, cell_m, schedule)[:2]
    order = chain.whole_order
    positions, covariance = np.empty_like(start.positions), np.empty_like(start.covariance)
    for first in range(0, len(order), WINDOW):
        span = slice(max(first - MARGIN, 0), first + WINDOW + MARGIN)
        rows = order[span]
        inputs = start.rows(rows), anchors.among(rows, chain.samples), is_final[rows], cell_m
        own, part = renumbered(likelihood, rows), _part(chain, span, len(rows))
        belief, part, _ = refine(own, part, *inputs, schedule._replace(learn=schedule.learn and not first))
        chain, kept = replace(chain, motion=part.motion), slice(first - span.start, first - span.start + WINDOW)
        positions[rows[kept]], covariance[rows[kept]] = belief.positions[kept], belief.covariance[kept]
    return Belief(positions, covariance), chain


def _part(chain: Chain, span: slice, samples: int) -> Chain:
    """The chain over this span of its order, numbered from 0. The rest of the `samples` are on no track."""
    gaps_s = chain.gaps_s[span].copy()
    gaps_s[:1] = np.inf
    order = np.arange(len(gaps_s))
    return replace(chain, samples=samples, order=order, gaps_s=gaps_s, noise_scales=chain.noise_scales[span])
