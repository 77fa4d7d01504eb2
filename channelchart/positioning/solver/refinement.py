"""Expectation propagation (Minka): in turn, smooths the samples' Gaussian sites and matches each to its likelihood."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from channelchart.measurements import Anchors
from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver.anchors import anchor_information
from channelchart.positioning.solver.memory import Memory
from channelchart.positioning.solver.motion import Chain
from channelchart.positioning.solver.motion_fit import find_turns, learn_motion
from channelchart.positioning.solver.quadrature import Quadrature, quadrature
from channelchart.positioning.solver.sites import Sites
from channelchart.positioning.solver.small_matrices import inverse, times
from channelchart.support import progress
from channelchart.support.blocks import row_blocks
from channelchart.support.threads import map_threads

_TRACK_DAMPING = 0.7  # Neighbours on a track update at once, and would overshoot together.
# A site on a track that changed or moved by less than this share of itself is left as it is. A filter needs less care,
# since its sites do not pull on earlier ones.
_SLIGHT, _SLIGHT_IF_CAUSAL = 0.04, 0.25
# A likelihood is nearly quadratic across a posterior that is much narrower than both it and a cell of the maps.
_SMALL_SHARE, _SHARP_CELLS = 0.4, 0.7


class Schedule(NamedTuple):
    """How to refine. `solve` describes the fields."""

    rounds: int
    causal: bool
    learn: bool
    sparse: bool
    smooth_start: bool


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
    cell_m: float,
    schedule: Schedule,
    memory: Memory | None = None,
) -> Refined:
    """Rows that are `is_final` stay. With `memory`, each round's filter goes on from where that round's stopped."""
    origin = start.positions[chain.order[0] if len(chain.order) else 0]  # Keeps the precision of map coordinates.
    state_origin = np.concatenate([origin, np.zeros_like(origin)])
    is_free = ~is_final
    is_free[anchors.index] = is_free[: len(memory.past) if memory else 0] = False
    sites = _first_sites(chain, start, anchors, origin)
    rounds, causal = schedule.rounds, schedule.causal
    sparse_below_m = _SHARP_CELLS * cell_m if schedule.sparse else 0.0
    matching = _Matching(likelihood, chain, sites, origin, is_free, sparse_below_m, schedule)
    recalled, history = memory.recall("states") if memory else np.zeros(0), list[np.ndarray]()
    belief, turning = Belief(start.positions - origin, start.covariance), None
    with progress.task("Refining positions", rounds) as advance:
        for done in range(0 if schedule.smooth_start else 1, rounds + 1):  # Round 0 only smooths.
            if done:
                matching.update(belief, is_first=done == 1)
                advance()
            if schedule.learn and done == rounds // 2 + 1:
                chain = replace(chain, motion=learn_motion(chain, *sites))
                turning = None if causal else chain.both_states(*sites)
            if turning:
                chain = find_turns(chain, *turning)
            turning = chain.both_states(*sites) if not causal and rounds // 2 <= done < rounds else None
            before = recalled[:, len(history)] if len(recalled) else None
            known = None if before is None else Belief(before[:, 0] - state_origin, before[:, 1:])
            states = turning[1] if turning else chain.states(*sites, causal=causal, known=known)
            belief = chain.belief(*sites, states)
            if memory:
                history.append(np.concatenate([(states.positions + state_origin)[:, None], states.covariance], 1))
    if memory:
        memory.keep("states", np.stack(history, 1), chain.order)
    states = Belief(states.positions + state_origin, states.covariance)
    return Refined(Belief(belief.positions + origin, belief.covariance), chain, states)


def _first_sites(chain: Chain, start: Belief, anchors: Anchors, origin: np.ndarray) -> Sites:
    information = inverse(start.covariance)
    information[chain.order] /= 4  # The start has already counted each sample's neighbours.
    shift = times(information, start.positions - origin)
    if len(anchors):
        known = Sites(*anchor_information(anchors, chain.anchor_spread_m, np.broadcast_to(origin, shift.shape)))
        information[anchors.index], shift[anchors.index] = known.rows(anchors.index)
    return Sites(information, shift)


class _Matching:
    """Updates the `sites` of the free samples in place, and skips those that have settled."""

    def __init__(
        self,
        likelihood: Likelihood,
        chain: Chain,
        sites: Sites,
        origin: np.ndarray,
        is_free: np.ndarray,
        sparse_below_m: float,
        schedule: Schedule,
    ) -> None:
        self.likelihood, self.sites, self.origin, self.is_free = likelihood, sites, origin, is_free
        self.sparse_below_m, self.schedule = sparse_below_m, schedule
        self.slight = _SLIGHT_IF_CAUSAL if schedule.causal else _SLIGHT
        self.is_on_track, self.is_settled = np.zeros((2, chain.samples), bool)
        self.is_on_track[chain.order] = True
        self.matched_at = np.zeros_like(sites.shift)

    def update(self, belief: Belief, *, is_first: bool) -> None:
        is_due, jobs = self.is_free if is_first else self._is_due(belief), []
        for is_chosen, nodes in self._quadratures(belief, is_first=is_first):
            (rows,) = (is_due & is_chosen).nonzero()
            jobs += [(rows[block], nodes) for block in row_blocks(len(rows), 8 * len(nodes.points))]
        map_threads(lambda job: self._match(belief, *job, is_first=is_first), jobs)

    def _is_due(self, belief: Belief) -> np.ndarray:
        moves = belief.positions - self.matched_at
        has_moved = np.vecdot(moves, times(self.sites.information, moves)) > self.slight**2
        return self.is_free & (~self.is_settled | (self.is_on_track & has_moved))

    def _quadratures(self, belief: Belief, *, is_first: bool) -> list[tuple[np.ndarray | bool, Quadrature]]:
        """Which samples (a mask) take which points. A filter's first round needs many, and most if it is alone."""
        size, causal = len(self.origin), self.schedule.causal
        if not self.sparse_below_m or (causal and is_first):
            return [(True, quadrature(size, "dense" if self.schedule.rounds == 1 else "usual"))]
        is_smooth = belief.covariance.trace(0, 1, 2) < self.sparse_below_m**2
        is_smooth &= self.is_on_track if causal else self.sites.shares(belief) < _SMALL_SHARE * size
        return [(~is_smooth, quadrature(size)), (is_smooth, quadrature(size, "sparse"))]

    def _match(self, belief: Belief, rows: np.ndarray, nodes: Quadrature, *, is_first: bool) -> None:
        now, old = belief.rows(rows), self.sites.rows(rows)
        is_round = is_first and not self.schedule.smooth_start
        new = old.matched(self.likelihood, rows, now, self.origin, nodes, is_round=is_round)
        if not is_first:
            is_on_track = self.is_on_track[rows]
            is_settled = new.differences(old, now) <= self.slight
            if not is_on_track.all():
                is_settled = np.where(is_on_track, is_settled, new.are_like(now))
            step = np.where(is_on_track & ~is_settled, _TRACK_DAMPING, 1)[:, None]
            information = old.information + step[..., None] * (new.information - old.information)
            new, self.is_settled[rows] = Sites(information, old.shift + step * (new.shift - old.shift)), is_settled
        self.sites.information[rows], self.sites.shift[rows] = new
        self.matched_at[rows] = now.positions
