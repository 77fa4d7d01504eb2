"""Locates training samples as if they were new, and tunes the solver by the errors of their anchors."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from channelchart.methods.auto.locator import AutoLocator
from channelchart.positioning import Belief, Likelihood, RadioMap, Similarity
from channelchart.positioning.evidence.residuals import is_modelled
from channelchart.positioning.likelihood import renumbered
from channelchart.positioning.solver import Tracks

ANCHORS_TO_COMPARE = 10  # Fewer cannot tell two settings apart.
_CLEAR_GAIN = 0.03  # Of the mean error. Less is not worth leaving the default for.
_FASTER = 1.6  # One speed serves all tracks, and too low a one loses the fast ones.
_ROUGHEST = 0.6  # Of the median miss. A rougher label shows little but its own error.
_ANCHORS_FOR_THE_MEDIAN = 300  # It gains a few per cent, which fewer cannot show.
_RAISED, _MUTED = 1.7, 0.1  # Factors on the weights of physical models and of the rest.
_QUICK_ROUNDS, _CAUSAL_ROUNDS = 3, (1, 2, 4)  # A filter needs fewer, since it has no turns to find.
_ROWS_COMPARED = 500
_SLIGHT_MOVE, _SLIGHT_GROWTH = 0.1, 0.03  # Of the radius. Such a move adds about 1% to the error.


class Misses(NamedTuple):
    """Held-out anchors' `errors_m`, the posterior's 90% `radii_m` there, and the labels' own `error_m`."""

    errors_m: np.ndarray
    radii_m: np.ndarray
    label_errors_m: np.ndarray

    def rows(self, chosen: np.ndarray) -> Misses:
        return Misses(*(values[chosen] for values in self))

    def without_label_errors(self) -> Misses:
        """As if the labels were exact, which takes 2 σ² off the mean square; less the labels that are too rough."""
        if not self.label_errors_m.any():
            return self
        kept = self.rows(self.label_errors_m <= _ROUGHEST * np.median(self.errors_m))
        share = 2 * (kept.label_errors_m**2).sum() / ((kept.errors_m**2).sum() + 1e-12)
        return kept._replace(errors_m=np.sqrt(max(1 - share, 0.25)) * kept.errors_m)


@dataclass(frozen=True, eq=False)
class Trial:
    """Samples, with likelihoods that were fitted without them."""

    tracks: Tracks
    likelihoods: list[Likelihood]

    def part(self, chosen: np.ndarray) -> Self:
        rows = np.flatnonzero(chosen)
        return type(self)(self.tracks.rows(rows), [renumbered(one, rows) for one in self.likelihoods])

    def run(self, locator: AutoLocator, *, causal: bool = False) -> tuple[Belief, Misses]:
        """Locates the samples without their anchors' help."""
        belief, anchors = locator.solve(self.likelihoods, self.tracks, causal=causal).belief, self.tracks.anchors
        found = belief.rows(anchors.index)
        errors_m = np.linalg.norm(found.positions - anchors.positions_m[:, :2], axis=1)
        return belief, Misses(errors_m, found.radius(), anchors.error_m)


def tuned(locator: AutoLocator, trial: Trial) -> tuple[AutoLocator, Belief, Misses]:
    """The locator with the alternatives that lower the anchors' errors, and its result for all samples."""
    is_linked, is_anchor = trial.tracks.is_linked(), trial.tracks.is_anchor
    if np.count_nonzero(is_anchor & ~is_linked) >= _ANCHORS_FOR_THE_MEDIAN:
        lone, options = trial.part(is_anchor & ~is_linked), (locator, replace(locator, median=True))
        locator = min(options, key=lambda option: lone.run(option)[1].errors_m.mean())
    if np.count_nonzero(is_anchor & is_linked) >= ANCHORS_TO_COMPARE:
        moving = trial.part(is_linked)
        locator, belief, misses = _best(locator, moving, _along_tracks(locator, moving))
        if is_linked.all():
            return locator, belief, misses
    return locator, *trial.run(locator)


def _best(
    locator: AutoLocator, trial: Trial, alternatives: dict[str, tuple[Any, ...]]
) -> tuple[AutoLocator, Belief, Misses]:
    """Takes each field's values for as long as they lower the mean error clearly, and by more than chance."""
    belief, best = trial.run(locator)
    for name, values in alternatives.items():
        for value in values:
            other = replace(locator, **{name: value})
            other_belief, misses = trial.run(other)
            gains_m = best.errors_m - misses.errors_m
            if gains_m.mean() <= max(_CLEAR_GAIN * best.errors_m.mean(), gains_m.std() / np.sqrt(len(gains_m))):
                break
            locator, belief, best = other, other_belief, misses
    return locator, belief, best


def _along_tracks(locator: AutoLocator, moving: Trial) -> dict[str, tuple[Any, ...]]:
    """The other ways to smooth these tracks."""
    alternatives: dict[str, tuple[Any, ...]] = {}
    is_physical = np.array([is_modelled(piece) for piece in locator.evidence])
    if is_physical.any() and any(isinstance(piece, RadioMap | Similarity) for piece in locator.evidence):
        # A false match of fingerprints can last for a long stretch, and then outweighs the rest.
        raised = np.minimum(_RAISED, 1 / np.array(locator.weights))
        alternatives["track_shares"] = (tuple(np.where(is_physical, raised, _MUTED).tolist()),)
    if moving.tracks.is_anchor.mean() > 0.5:  # The motion then fits the labels' jitter, which no evidence can see.
        motion = locator.solve(moving.likelihoods, moving.tracks, learn=True).motion
        faster = replace(motion, speed_mps=min(_FASTER * motion.speed_mps, motion.max_speed_mps or np.inf))
        alternatives["motion"] = (motion, faster)
    if moving.tracks.is_repeat.any():
        alternatives["pauses"] = (not locator.pauses,)
    # The grid's own answer suits posteriors with many peaks, and a lighter weight errors that persist unnoticed.
    return alternatives | {"rounds": (0,), "track_weight": (0.4, 0.15, 0.05)}


def with_fewer_rounds(locator: AutoLocator, trial: Trial) -> AutoLocator:
    """With the quickest refinements, smoothed and causal, that hardly change some of these samples."""
    if locator.rounds <= _QUICK_ROUNDS:
        return locator
    some = trial.part(np.isin(np.arange(len(trial.tracks)), trial.tracks.some_rows(_ROWS_COMPARED)))

    def first_alike(options: list[AutoLocator], *, causal: bool) -> AutoLocator:
        exact = some.run(locator, causal=causal)[0]
        return next((one for one in options if _is_alike(some.run(one, causal=causal)[0], exact)), locator)

    quick = first_alike([replace(locator, rounds=_QUICK_ROUNDS, sparse=True)], causal=False)
    options = [replace(quick, causal_rounds=rounds) for rounds in (*_CAUSAL_ROUNDS, locator.rounds)]
    return first_alike(options, causal=True)


def _is_alike(rough: Belief, exact: Belief) -> bool:
    move_m, radius_m = np.linalg.norm(rough.positions - exact.positions, axis=1).mean(), exact.radius().mean()
    growth_m = abs(rough.radius().mean() - radius_m)
    return bool(move_m <= _SLIGHT_MOVE * radius_m and growth_m <= _SLIGHT_GROWTH * radius_m)
