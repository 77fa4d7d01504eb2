"""Weighted evidence, a motion prior and an area to search: all that it takes to solve for positions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from channelchart.measurements import NO_ANCHORS, Anchors
from channelchart.methods.auto.heights import Heights, knows_heights
from channelchart.methods.auto.observing import Observer
from channelchart.positioning.belief import Belief
from channelchart.positioning.evidence import Evidence, persistence_of
from channelchart.positioning.evidence.area import VisitedArea
from channelchart.positioning.evidence.bearings import Bearings
from channelchart.positioning.evidence.delays import Delays
from channelchart.positioning.evidence.floor_plan import Walls
from channelchart.positioning.likelihood import Likelihood, combine
from channelchart.positioning.solver import Chain, Grid, Motion, Solution, Tracks, solve
from channelchart.positioning.solver.coarse_to_fine import coarse_to_fine
from channelchart.positioning.solver.memory import Memory
from channelchart.positioning.solver.solution import ROUNDS


@dataclass(frozen=True, eq=False)
class WeightedEvidence:
    """The evidence holds all that was learned.

    Attributes:
        weights: one for each piece of evidence.
        motion: None locates each sample on its own.
        track_weight: a further factor along tracks, below 1 where successive samples repeat each other's errors.
        track_shares: the same for each piece of evidence; None is 1 for all.
        rounds: of the solver's refinement; 0 where the grid's many-peaked answer validated better.
        median: as for `solve`.
        pauses: whether a user is held still while their CSI exactly repeats. If not, the track goes on without it.
        heights: None where all users are at one height.
        causal_rounds: in place of `rounds` in causal mode; None for as many.
        sparse, smooth_start: as for `solve`.
    """

    evidence: tuple[Evidence, ...]
    weights: tuple[float, ...]
    motion: Motion | None
    grid: Grid
    track_weight: float = 1.0
    track_shares: tuple[float, ...] | None = None
    rounds: int = ROUNDS
    median: bool = False
    pauses: bool = True
    heights: Heights | None = None
    causal_rounds: int | None = None
    sparse: bool = False
    smooth_start: bool = True

    @cached_property
    def observe(self) -> Observer:
        """Gives what each piece of evidence reads from some measurements."""
        return Observer(self.evidence)

    def likelihoods(self, observed: Sequence[np.ndarray]) -> list[Likelihood]:
        """From what each piece of evidence observed."""
        return [piece.likelihood(own) for piece, own in zip(self.evidence, observed, strict=True)]

    def solve(
        self,
        likelihoods: Sequence[Likelihood],
        tracks: Tracks,
        anchors: Anchors = NO_ANCHORS,
        *,
        start: Belief | None = None,
        causal: bool = False,
        learn: bool = False,
        prune: bool = False,
        memory: Memory | None = None,
    ) -> Solution:
        """Solves with one likelihood for each piece of evidence. With `prune`, the search skips what cannot matter.

        Training does without that, since it searches the same samples many times and remembers their grids.
        """
        chain, weights = self._weighted(tracks, anchors)
        first = self.grid if start is None else start
        total = self._pruned(likelihoods, weights, chain) if prune and self.rounds else combine(likelihoods, weights)
        allowed = next((piece.allowed for piece in self.evidence if isinstance(piece, Walls)), None)
        return solve(
            total,
            chain,
            first,
            anchors,
            causal=causal,
            learn=learn,
            rounds=self.causal_rounds if causal and self.causal_rounds and self.rounds else self.rounds,
            allowed=allowed,
            median=self.median,
            memory=memory,
            thin=prune,
            sparse=self.sparse,
            smooth_start=self.smooth_start,
        )

    def solve_heights(
        self,
        likelihoods: Sequence[Likelihood],
        tracks: Tracks,
        belief: Belief,
        anchors: Anchors = NO_ANCHORS,
        *,
        causal: bool = False,
        memory: Memory | None = None,
    ) -> np.ndarray:
        """z (samples,) of samples at the horizontal `belief`."""
        assert self.heights is not None
        chain, weights = self._weighted(tracks, anchors)
        able = [number for number, piece in enumerate(self.evidence) if knows_heights(piece)]
        total = combine([likelihoods[number] for number in able], [weights[number] for number in able])
        return self.heights(
            total, chain, belief, anchors, causal=causal, memory=memory and replace(memory, prefix="z ")
        )

    def _pruned(self, likelihoods: Sequence[Likelihood], weights: Sequence[np.ndarray], chain: Chain) -> Likelihood:
        """Only geometry is smooth enough for a coarse grid. A map or a wall may have a feature between its points."""
        geometric = [slot for slot, piece in enumerate(self.evidence) if isinstance(piece, Bearings | Delays)]
        if not geometric:
            return combine(likelihoods, weights)
        others = [slot for slot in range(len(likelihoods)) if slot not in geometric]
        geometry = combine([likelihoods[slot] for slot in geometric], [weights[slot] for slot in geometric])
        scales = np.where(chain.is_linked, np.max([weights[slot] for slot in geometric], 0), 1)
        priors = {slot: self.grid.tabulated(likelihoods[slot], values) for slot, values in self._priors.items()}
        parts = [priors.get(slot, likelihoods[slot]) for slot in others]
        return combine([coarse_to_fine(geometry, self.grid, scales), *parts], [1.0, *(weights[at] for at in others)])

    @cached_property
    def _priors(self) -> dict[int, np.ndarray]:
        """By slot, the values (1, cells) on the grid of the likelihoods that are the same for all samples."""
        areas = {slot: piece for slot, piece in enumerate(self.evidence) if isinstance(piece, VisitedArea)}
        return {
            slot: self.grid.evaluate(area.likelihood(np.zeros(0)), np.zeros(1, int)) for slot, area in areas.items()
        }

    def _weighted(self, tracks: Tracks, anchors: Anchors) -> tuple[Chain, list[np.ndarray]]:
        """The motion prior, and each piece's weights (samples,), which count errors that repeat along a track once."""
        chain = Chain.build(tracks, self.motion, self.grid.dimensions)
        is_repeat = tracks.is_repeat & chain.is_linked
        is_repeat[anchors.index] = False
        chain = chain.pausing(is_repeat & self.pauses)
        weights, shares = [], self.track_shares or (1.0,) * len(self.weights)
        for piece, weight, share in zip(self.evidence, self.weights, shares, strict=True):
            on_tracks = np.where(chain.is_linked, share * self.track_weight, 1) * ~is_repeat
            weights.append(weight * on_tracks / chain.repeats(persistence_of(piece)))
        return chain, weights
