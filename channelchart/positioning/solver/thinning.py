"""Searches a densely sampled track at every few samples, and in between only where that leaves doubt."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood, renumbered
from channelchart.positioning.solver.motion import Chain

_WALK_CELLS, _MOST_SKIPPED = 2.5, 16  # A user goes about this far between the samples that are searched.
_SHARP_CELLS = 1.15  # A posterior with a smaller spread has one peak. From about 1.5, skipping can change the answer.
_CONTEXT = 3  # Searched samples on either side that inform a doubtful stretch.


def search_thinned(
    search: Callable[[Likelihood, Chain], Belief], likelihood: Likelihood, chain: Chain, cell_m: float, kept: np.ndarray
) -> Belief:
    """A start for the refinement, from a `search` of a grid with this cell. The rows `kept` are never skipped.

    Between two searched samples that are sharp and within reach of each other, the others start on the line.
    """
    starts = np.isinf(chain.gaps_s)
    steps_m = chain.motion.speed_mps * np.where(starts, 0, chain.gaps_s)
    slots, walked_m = np.arange(len(starts)), np.cumsum(steps_m)
    first = np.maximum.accumulate(slots * starts)
    legs = (walked_m - walked_m[first]) // (_WALK_CELLS * cell_m)
    is_searched = ((slots - first) % _MOST_SKIPPED == 0) | np.roll(starts, -1) | np.isin(chain.order, kept)
    is_searched |= (legs != np.roll(legs, 1)) | (np.roll(steps_m, -1) > _WALK_CELLS * cell_m / 2)
    if is_searched.all():
        return search(likelihood, chain)

    def searched(is_chosen: np.ndarray, lone: np.ndarray) -> tuple[np.ndarray, Belief]:
        chosen = slots[is_chosen]
        gaps_s = np.diff(walked_m[chosen], prepend=0) / chain.motion.speed_mps
        gaps_s[np.diff(first[chosen], prepend=-1) != 0] = np.inf
        rows, order = np.concatenate([chain.order[chosen], lone]), np.arange(len(chosen))
        part = replace(chain, samples=len(rows), order=order, gaps_s=gaps_s, noise_scales=chain.noise_scales[chosen])
        return rows, search(renumbered(likelihood, rows), part)

    size = chain.dimensions
    belief = Belief(np.zeros((chain.samples, size)), np.zeros((chain.samples, size, size)))
    belief = belief.updated(*searched(is_searched, chain.whole_order[len(slots) :]))
    legs = np.cumsum(is_searched) - 1
    before, after = (slots[is_searched][leg[~is_searched]] for leg in (legs, legs + 1))
    ends, apart_m = (
        (belief.rows(chain.order[before]), belief.rows(chain.order[after])),
        walked_m[after] - walked_m[before],
    )
    shares = (walked_m[~is_searched] - walked_m[before]) / np.maximum(apart_m, 1e-300)
    belief = belief.updated(chain.order[~is_searched], _between(*ends, shares, apart_m))

    is_sure = np.linalg.norm(ends[1].positions - ends[0].positions, axis=1) < 1.5 * (apart_m + cell_m)
    is_sure &= np.maximum(*(end.spreads()[:, -1] for end in ends)) < _SHARP_CELLS * cell_m
    if is_sure.all():
        return belief
    doubtful = np.unique(legs[~is_searched][~is_sure])
    is_doubtful = np.isin(legs, doubtful) | (is_searched & np.isin(legs - 1, doubtful))
    is_context = is_searched & np.isin(legs, doubtful[:, None] + np.arange(-_CONTEXT, _CONTEXT + 2))
    rows, again = searched(is_doubtful | is_context, slots[:0])
    is_redone = is_doubtful[is_doubtful | is_context]
    return belief.updated(rows[is_redone], again.rows(is_redone))


def _between(before: Belief, after: Belief, shares: np.ndarray, apart_m: np.ndarray) -> Belief:
    """These shares (n,) of the way along walks of this length (n,), which may bend."""
    bends = (shares * (1 - shares) * apart_m)[:, None, None] ** 2 * np.eye(before.positions.shape[1])
    positions = before.positions + shares[:, None] * (after.positions - before.positions)
    return Belief(positions, (before.covariance + after.covariance) / 2 + bends)
