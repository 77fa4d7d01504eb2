"""Step 4, judge: tunes the solver, calibrates the radius and finds wrong anchors, on things that were held out."""

from dataclasses import dataclass, replace

import numpy as np

from channelchart.measurements import NO_ANCHORS
from channelchart.methods.auto.changes import Checked, SiteWatch
from channelchart.methods.auto.guess import Start
from channelchart.methods.auto.locator import AutoLocator
from channelchart.methods.auto.radius import Familiarity, InheritedError
from channelchart.methods.auto.radius_fit import RadiusPrior, fit_radius
from channelchart.methods.auto.refine import Round
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.trial import ANCHORS_TO_COMPARE, Misses, Trial, tuned, with_fewer_rounds
from channelchart.methods.auto.wrong_anchors import contradicted
from channelchart.methods.unanchored.methods import best_turn
from channelchart.positioning import Bearings, Belief, Power, combine
from channelchart.positioning.drift.baseline import Baseline
from channelchart.positioning.likelihood import log_likelihood_at
from channelchart.positioning.observed import levels_db
from channelchart.positioning.solver import Tracks

_LINKS_IN_A_FIT = 4  # Twice what a position takes.
_ANCHORS_TO_WATCH = 50  # Enough for a mean.


@dataclass(frozen=True, eq=False)
class Verdict:
    """The finished `locator`; the held-out anchors' errors in m on tracks and alone; a typical sample's radius; and
    the study's rows of the anchors that their CSI contradicts."""

    locator: AutoLocator
    track_errors_m: np.ndarray
    lone_errors_m: np.ndarray
    typical_radius: float
    contradicted: np.ndarray


def judge(study: Study, start: Start, rounds: list[Round]) -> Verdict:
    tracks = study.tracks if start.in_metres else replace(study.tracks, anchors=NO_ANCHORS)
    trial = Trial(tracks, rounds[-1].held_out)
    locator, belief, misses = tuned(rounds[-1].locator, trial)
    optimism = _optimism(rounds, locator, tracks, misses)
    inherited = None if start.shared_m is None else InheritedError.of(belief.positions, start.shared_m)
    groups = [group.without_label_errors() for group in _by_use(locator, trial, misses)]
    lone, tracked, causal = (group._replace(errors_m=start.honest(optimism * group.errors_m)) for group in groups)

    prior = RadiusPrior.of(study, start, belief, len(misses.without_label_errors().errors_m))
    radius = replace(fit_radius(start, tracks, prior, lone, tracked, causal), inherited=inherited)
    radii_m = radius(belief, replace(tracks, anchors=NO_ANCHORS), np.zeros(len(tracks), bool), causal=False)
    locator = replace(
        with_fewer_rounds(locator, trial) if start.is_triangulated else locator,
        radius=radius if start.has_scale else None,
        familiarity=_familiarity(locator, trial, belief),
        frame=None if start.in_metres else _chart_view(start, belief),
        watch=_watch(study, start, locator, rounds[-1], belief) if start.has_scale else None,
        baseline=_baseline(study, locator, rounds[-1], belief),
    )
    wrong = _contradicted(tracks, belief, misses, prior.scale * np.hypot(misses.radii_m, prior.shared_m))
    wrong = np.setdiff1d(wrong, start.confirmed)
    return Verdict(locator, tracked.errors_m, lone.errors_m, float(np.median(radii_m)), wrong)


def _contradicted(tracks: Tracks, belief: Belief, misses: Misses, radii_m: np.ndarray) -> np.ndarray:
    """The rows of the wrong anchors. Their radii are scaled by the other anchors' errors, which are mostly right."""
    rows, errors_m = tracks.anchors.index, misses.errors_m
    if not len(rows):
        return rows
    share = 0.9 if len(rows) >= 2 * ANCHORS_TO_COMPARE else 0.5
    scale, usual_m = np.quantile([errors_m / radii_m, errors_m], share, axis=1, method="lower")
    return rows[contradicted(tracks, belief.positions[rows], np.maximum(max(scale, 1) * radii_m, usual_m))]


def _familiarity(locator: AutoLocator, trial: Trial, belief: Belief) -> Familiarity:
    """Many links that are each a little off sum to a poor fit but hardly move a position, so they are averaged."""
    links = [len(piece.losses) if isinstance(piece, Power) else 1 for piece in locator.evidence]
    weights = tuple((np.array(locator.weights) * np.minimum(1, _LINKS_IN_A_FIT / np.array(links))).tolist())
    return Familiarity.of(log_likelihood_at(combine(trial.likelihoods, weights), belief), trial.tracks, weights)


def _watch(study: Study, start: Start, locator: AutoLocator, last: Round, belief: Belief) -> SiteWatch:
    """From the samples that outline the area: all where geometry places them, or else the anchors or references."""
    levels, index = levels_db(study.measurements.csi, (1, 2, 3))[:, 0], study.tracks.anchors.index
    rows = index if len(index) >= _ANCHORS_TO_WATCH else np.flatnonzero(last.is_reference[: len(belief)])
    if start.places_lone_samples:
        rows = np.arange(len(belief))
    return SiteWatch.of(Checked.of(locator, last.observed, levels, belief.positions, rows), levels[np.isfinite(levels)])


def _baseline(study: Study, locator: AutoLocator, last: Round, belief: Belief) -> Baseline:
    pieces = zip(locator.evidence, last.observed, strict=True)
    bearings = next(((piece, links) for piece, links in pieces if type(piece) is Bearings), None)
    manifolds = study.front_end.manifolds if study.front_end else ()
    return Baseline.of(study.measurements.csi, belief.positions, manifolds, bearings)


def _by_use(locator: AutoLocator, trial: Trial, misses: Misses) -> tuple[Misses, Misses, Misses]:
    """The anchors' misses as lone samples, on tracks, and on tracks in causal mode."""
    is_linked = trial.tracks.is_linked()
    on_track = is_linked[trial.tracks.anchors.index]
    lone, tracked = misses.rows(~on_track), misses.rows(on_track)
    if not on_track.any():
        return lone, tracked, tracked
    if len(lone.errors_m) < ANCHORS_TO_COMPARE:  # Anchors on tracks stand in, located one by one.
        _, lone = trial.part(trial.tracks.is_anchor).run(replace(locator, motion=None))
    return lone, tracked, trial.part(is_linked).run(locator, causal=True)[1]


def _optimism(rounds: list[Round], last: AutoLocator, tracks: Tracks, misses: Misses) -> float:
    """The factor by which the last round's errors at anchors may be too small.

    A held-out anchor has shaped the first round's maps, and through them the estimates that the second round learns
    from. So what the second round seems to gain is not believed, as far as it rests on estimates.
    """
    if len(rounds) < 2 or not len(tracks.anchors):
        return 1.0
    first = replace(
        rounds[0].locator, rounds=last.rounds, track_weight=last.track_weight, pauses=last.pauses, median=last.median
    )
    _, earlier = Trial(tracks, rounds[0].held_out).run(first)
    return max(1.0, float(earlier.errors_m.mean() / (misses.errors_m.mean() + 1e-12))) ** rounds[-1].estimated_share


def _chart_view(start: Start, belief: Belief) -> np.ndarray:
    """A frame (3, 2) that centres free positions and turns them like the chart, so other seeds give the same view."""
    points = start.chart.observed["point"][: len(belief)] if start.chart else start.belief.positions
    turn = best_turn(belief.positions, points)
    return np.vstack([turn, -belief.positions.mean(0) @ turn])
