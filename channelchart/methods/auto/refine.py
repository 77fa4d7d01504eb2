"""Step 3, refine: fits all evidence to the samples that are placed well, weighs it, solves again, and repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from channelchart.measurements import NO_ANCHORS
from channelchart.methods.auto.calibrate import outline
from channelchart.methods.auto.candidates import Candidate, area_candidate, gather
from channelchart.methods.auto.guess import Start
from channelchart.methods.auto.heights import Heights
from channelchart.methods.auto.locator import AutoLocator
from channelchart.methods.auto.splits import folds
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.weighing import Targets, choose_weights
from channelchart.positioning import Belief, Chain, Evidence, Grid, Likelihood, Motion
from channelchart.positioning.solver.anchors import interpolate
from channelchart.support import progress
from channelchart.support.errors import InputError
from channelchart.support.seeds import stream

_ROUNDS = 2  # More would let the maps confirm their own mistakes.
_MINOR_WEIGHT, _MINOR_REFERENCES = 0.4, 5000  # Evidence that only assists is not worth a search through more.
_SHRINKAGE = 0.2  # Of the extent: rough estimates lie about this far inside the area.
_FEWEST_REFERENCES = 25  # With fewer anchors, a reference is still placed to within a tenth of the area.


@dataclass(frozen=True, eq=False)
class Round:
    """The result of one round.

    Attributes:
        held_out: for each piece of the locator's evidence, the likelihood of the solved samples, fitted without them.
        observed: what each piece observed of all samples.
        is_reference: the samples that the evidence was fitted to.
        unused: the names of the evidence that added too little.
        estimated_share: of all samples, those that were learned from at an estimated position.
    """

    locator: AutoLocator
    held_out: list[Likelihood]
    observed: list[np.ndarray]
    is_reference: np.ndarray
    unused: list[str]
    estimated_share: float


def refine(study: Study, start: Start, own: Sequence[Evidence]) -> list[Round]:
    """The rounds that it took. `own` is the user's evidence."""
    anchors = study.tracks.anchors if start.in_metres else NO_ANCHORS
    heights = Heights.of(study.all_tracks.anchors, study.measurements.user_height_m) if start.in_metres else None
    heights_m = None
    if heights:
        heights_m = np.full(len(study.all_tracks), np.nan)
        heights_m[study.all_tracks.anchors.index] = heights.seen(study.all_tracks.anchors.positions_m[:, 2])
    candidates = gather(study, start, own, heights_m, is_in_the_air=bool(heights and heights.stretch == 1))
    if not candidates:
        kinds = " or ".join(study.settings.evidence) or "evidence"
        raise InputError(f"These measurements give no {kinds}. Leave `evidence` unset.")
    if all(candidate.heights_m is None for candidate in candidates):
        heights = None  # The settings allow no evidence that tells them.
    belief, motion, may_teach = _of_all_samples(study, start), start.motion, _may_teach(study, start)
    labels, solved, rounds = _labels(study, start, belief), slice(len(study.tracks)), list[Round]()
    belief = belief.settled(labels)
    for done in range(1, _ROUNDS + 1):
        weighed = _weighed(study, start, candidates, belief, _references(belief, may_teach), motion)
        solution = weighed.locator.solve(weighed.held_out, study.tracks, anchors, learn=True)
        before, belief, motion = belief, belief.updated(solved, solution.belief).settled(labels), solution.motion
        locator = replace(weighed.locator, motion=motion, heights=heights)
        rounds.append(replace(weighed, locator=locator))
        is_final = start.network or not start.can_teach_maps  # Revisits have placed the tracks better than maps can.
        if done == _ROUNDS or is_final or _has_settled(before, belief, may_teach):
            break
        if heights and heights_m is not None:  # The candidates share this array.
            found_m = locator.solve_heights(weighed.held_out, study.tracks, solution.belief, anchors)
            heights_m[solved] = heights.seen(found_m)
    return rounds


def _labels(study: Study, start: Start, belief: Belief) -> np.ndarray:
    """The rows of the anchors that evidence is judged against: all but those that are rougher than the geometry."""
    anchors = study.all_tracks.anchors if start.in_metres else NO_ANCHORS
    is_outdone = start.places_lone_samples & (belief.rows(anchors.index).spreads()[:, -1] < anchors.error_m / 2)
    return anchors.index[~is_outdone]


def _of_all_samples(study: Study, start: Start) -> Belief:
    """The start, and for the samples that are not solved for, what the anchors and the motion say."""
    tracks = study.all_tracks
    if len(tracks) == len(start.belief):
        return start.belief
    between, _ = interpolate(Chain.build(tracks, start.motion), tracks.anchors)
    return between.updated(slice(len(start.belief)), start.belief)


def _may_teach(study: Study, start: Start) -> np.ndarray:
    """Which samples (a mask) are placed by more than the maps alone, which would only confirm themselves."""
    tracks = study.all_tracks
    return tracks.is_anchor | tracks.is_linked() | (start.places_lone_samples or start.chart is not None)


def _references(belief: Belief, may_teach: np.ndarray) -> np.ndarray:
    """Which samples (a mask) evidence learns from: the anchors, and others placed better than those lie apart."""
    spreads_m, anchors = belief.spreads()[:, -1], int(belief.is_certain.sum())
    extent_m = np.ptp(_region(belief), axis=0).mean()
    limit_m = 0.5 * extent_m / np.sqrt(max(anchors, _FEWEST_REFERENCES))
    return may_teach & (spreads_m <= max(limit_m, np.sort(spreads_m[may_teach])[2]))


def _region(belief: Belief) -> np.ndarray:
    """Points that outline where the anchors and all but the stray samples are."""
    return np.r_[belief.positions[belief.is_certain], outline(belief.positions)]


def _weighed(
    study: Study, start: Start, candidates: list[Candidate], belief: Belief, is_reference: np.ndarray, motion: Motion
) -> Round:
    """The evidence fitted at these positions, with the weights under which it best predicts held-out ones."""
    count = len(study.tracks)
    anchors = study.all_tracks.anchors if belief.is_certain.any() else NO_ANCHORS
    splits = folds(study.all_tracks, anchors, is_reference, study.settings.folds, stream(study.seed, "folds"))
    fitted, held_out = [], []
    candidates = [area_candidate(belief), *candidates] if start.can_teach_maps and not start.walls else candidates
    with progress.task("Weighing the evidence", len(candidates)) as advance:
        for candidate in candidates:
            fitted.append(candidate.refit(belief, is_reference))
            held_out.append(fitted[-1].held_out(belief, is_reference, splits, count))
            advance()
    margin = _margin(study, is_reference) + (_SHRINKAGE if start.ranges else 0)
    grid = Grid.around(_region(belief), margin, study.settings.cells)
    targets = Targets.of(belief.rows(slice(count)), is_reference[:count])
    weights = choose_weights(held_out, [candidate.is_optional for candidate in fitted], targets, grid)
    kept = np.flatnonzero(weights)
    evidence = tuple(_trimmed(fitted[piece], weights[piece], belief, is_reference) for piece in kept)
    pauses = study.measurements.csi[0, 0].size > 1  # Levels that repeat are a cached scan.
    locator = AutoLocator(evidence, tuple(weights[kept].tolist()), motion, grid, pauses=pauses, smooth_start=False)
    unused = [candidate.evidence.name for candidate, weight in zip(fitted, weights, strict=True) if not weight]
    observed, estimated_share = [fitted[piece].observed for piece in kept], np.mean(is_reference & ~belief.is_certain)
    held_out = [grid.remembered(held_out[piece], count) for piece in kept]  # Judging searches the grid many times.
    return Round(locator, held_out, observed, is_reference, unused, float(estimated_share))


def _trimmed(candidate: Candidate, weight: float, belief: Belief, is_reference: np.ndarray) -> Evidence:
    rows = np.flatnonzero(is_reference)
    if weight >= _MINOR_WEIGHT or len(rows) <= _MINOR_REFERENCES:
        return candidate.evidence
    surest = rows[belief.rows(rows).surest(_MINOR_REFERENCES)]
    return candidate.refit(belief, np.isin(np.arange(len(belief)), surest)).evidence


def _margin(study: Study, is_reference: np.ndarray) -> float:
    """How far beyond n independent positions the area may reach, as a share of their extent: about 2 / n."""
    on_track = study.all_tracks.is_linked() & ~study.all_tracks.is_anchor
    independent = np.count_nonzero(is_reference & ~on_track) + np.count_nonzero(is_reference & on_track) / 100
    return 0.05 + 2 / max(independent, 3)


def _has_settled(before: Belief, after: Belief, may_teach: np.ndarray) -> bool:
    """Whether another round would learn from about the same samples, at about the same places."""
    was_reference, is_reference = _references(before, may_teach), _references(after, may_teach)
    moves_m = np.linalg.norm(after.positions - before.positions, axis=1)[is_reference]
    has_moved = moves_m.mean() > 0.01 * np.linalg.norm(after.positions.std(0))
    return not has_moved and is_reference.sum() < 1.2 * was_reference.sum()
