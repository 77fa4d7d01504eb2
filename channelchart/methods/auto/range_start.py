"""First positions from levels alone: surveyed receivers calibrate their own path-loss law."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from channelchart.methods.auto.calibrate import search_grid
from channelchart.methods.auto.guess import Frame, Ranged, Start
from channelchart.methods.auto.observing import observe
from channelchart.methods.auto.radius import overconfidence
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.weighted import WeightedEvidence
from channelchart.positioning import Belief, Chain, Grid, Motion, Ranges, solve
from channelchart.positioning.evidence.links import are_spread_out
from channelchart.positioning.solver import Tracks
from channelchart.support import progress
from channelchart.support.errors import InputError
from channelchart.support.seeds import stream

_ROUNDS, _ROWS_CALIBRATED = 8, 1000  # The law has settled by then, and has one number a link.
_REFINEMENTS = 4  # Of the solver. Levels are too rough to need more.
_ROWS_CHECKED = 1500  # Enough for a quantile.
_SELF_CALIBRATION = 1.35  # The law was fitted to all receivers, and its own errors move both halves alike.
_LONGEST_LAG = 64  # Samples. Longer lags add more noise than sum.
_LEAST_CORRELATION = 0.02  # Less is lost in its own noise.
_ROWS_SCORED = 300  # Enough for a mean.
_LEAST_GAIN = 0.02  # In log-likelihood. A law that is fitted to shuffled receivers gains nearly this much.
_LEAST_SLOPE_DB = 8.0  # A decade. Not even a tunnel loses less.
_MISPLACED = 0.2  # Of the typical gain: a receiver that the others predict so much worse than chance stands elsewhere.
_STRIDE = 16  # Samples. Over so many, the estimates' noise does not pass for speed.
_STEPS_FOR_A_SPEED, _TOO_FAST = 200, 2.5  # Fewer steps give no speed; and that times the top speed is no rounding.


def surveyed_ranges(study: Study) -> Ranged | None:
    """None unless surveyed receivers span a plane."""
    given = study.measurements
    if "ranges" not in study.settings.evidence or given.antenna_positions_m is None:
        return None
    ranges = Ranges.surveyed(given, are_spread_out(given.csi))
    return None if ranges is None else Ranged(ranges, observe(ranges, given))


def range_start(study: Study, ranged: Ranged) -> Start | None:
    """None if the levels do not fall with the distance from the surveyed places."""
    tracks, observed = study.tracks, ranged.observed[: len(study.tracks)]
    grid = search_grid(np.r_[ranged.evidence.places_m[:, :2], tracks.anchors.positions_m[:, :2]], study)
    rows = np.union1d(tracks.anchors.index, np.arange(0, len(tracks), 1 + len(tracks) // _ROWS_CALIBRATED))
    ranges = _calibrated(ranged.evidence, observed[rows], tracks.rows(rows), grid)
    gains = _predictability(ranges, observed[rows], grid)
    if ranges.slope_db < _LEAST_SLOPE_DB or (len(gains) > 3 and np.quantile(gains, 0.75) < _LEAST_GAIN):
        return None
    is_misplaced = gains < -_MISPLACED * max(float(np.median(gains)), _LEAST_GAIN)
    if is_misplaced.any() and np.count_nonzero(~is_misplaced) >= 3:
        ranges = _calibrated(ranged.evidence.only(~is_misplaced), observed[rows], tracks.rows(rows), grid)

    ranges, motion = _along_tracks(ranges, observed, tracks, grid)
    locator = WeightedEvidence((ranges,), (1.0,), motion, grid, rounds=_REFINEMENTS)
    solution = locator.solve([ranges.likelihood(observed)], tracks, tracks.anchors)
    if top_mps := study.measurements.max_speed_mps:
        _check_speed(tracks, solution.belief.positions, top_mps)
        motion = replace(motion, speed_mps=min(motion.speed_mps, top_mps), max_speed_mps=top_mps)
    misplaced = tuple(np.setdiff1d(ranged.evidence.links, ranges.links).tolist())
    found = Ranged(ranges, ranged.observed, misplaced, len(tracks.anchors))
    return Start(Frame.SURVEY, solution.belief, motion, ranges=found)


def range_overconfidence(study: Study, start: Start) -> float:
    """How much more positions move than they should when half of the receivers are held out."""
    assert start.ranges is not None
    rows = study.tracks.some_rows(_ROWS_CHECKED)
    ranges, observed, tracks = start.ranges.evidence, start.ranges.observed[rows], study.tracks.rows(rows)
    grid = search_grid(ranges.places_m[:, :2], study)

    def solved(evidence: Ranges) -> Belief:
        locator = WeightedEvidence((evidence,), (1.0,), start.motion, grid, rounds=0)
        return locator.solve([evidence.likelihood(observed)], tracks).belief

    orders = stream(study.seed, "receivers").permuted(np.tile(np.arange(len(ranges.links)), (2, 1)), axis=1)
    halves = [solved(ranges.only(order[half::2])) for order in orders for half in (0, 1)]
    return _SELF_CALIBRATION * overconfidence(solved(ranges), halves)


def _calibrated(ranges: Ranges, observed: np.ndarray, samples: Tracks, grid: Grid) -> Ranges:
    """By expectation-maximisation on these samples, each located on its own."""
    ranges = ranges.from_centroids(observed)
    with progress.task("Calibrating the path loss", _ROUNDS) as advance:
        for _ in range(_ROUNDS):
            found = solve(ranges.likelihood(observed), Chain.build(samples, None), grid, samples.anchors, rounds=0)
            ranges = ranges.refit(observed, found.belief)
            advance()
    return ranges


def _along_tracks(ranges: Ranges, observed: np.ndarray, samples: Tracks, grid: Grid) -> tuple[Ranges, Motion]:
    """The law refitted to smoothed tracks, and their motion. That and the errors' persistence depend on each other."""
    motion, rows = Motion.guess(samples, grid.cell_m / 3), np.flatnonzero(samples.is_linked())
    if not len(rows):
        return ranges, motion
    moving = samples.rows(rows)
    belief = solve(ranges.likelihood(observed), Chain.build(samples, None), grid, samples.anchors, rounds=0).belief
    for _ in range(3):
        locator = WeightedEvidence((ranges,), (1.0,), motion, grid, rounds=_REFINEMENTS)
        found = locator.solve([ranges.likelihood(observed[rows])], moving, moving.anchors, learn=True)
        motion, belief = found.motion, belief.updated(rows, found.belief)
        residuals = np.nan_to_num(ranges.residuals(observed[rows], found.belief.positions).errors)
        ranges = replace(ranges.refit(observed, belief), persistence_m=_persistence_m(moving, residuals, motion))
    return ranges, motion


def _predictability(ranges: Ranges, observed: np.ndarray, grid: Grid) -> np.ndarray:
    """For each link (k,), the mean of log p(its level | the others') - log p(its level)."""
    rows = np.arange(0, len(observed), 1 + len(observed) // _ROWS_SCORED)

    def on_grid(slots: np.ndarray) -> np.ndarray:
        return grid.evaluate(ranges.only(slots).likelihood(observed), rows)

    slots = np.arange(len(ranges.links))
    prior, whole = on_grid(slots[:0]), on_grid(slots)
    both = logsumexp(whole, axis=1) + logsumexp(prior, axis=1)
    alone = (on_grid(slots[[slot]]) for slot in slots)
    return np.array([np.mean(both - logsumexp(own, axis=1) - logsumexp(whole - own + prior, axis=1)) for own in alone])


def _check_speed(tracks: Tracks, positions: np.ndarray, max_speed_mps: float) -> None:
    """Levels do not tell the survey's unit, but the users' pace does."""
    pairs, gaps_s = tracks.pairs_in_time(_STRIDE)
    if len(pairs) < _STEPS_FOR_A_SPEED or not gaps_s.all():
        return
    speed_mps = np.median(np.linalg.norm(np.subtract(*positions[pairs.T]), axis=1) / gaps_s)
    if speed_mps > _TOO_FAST * max_speed_mps:
        raise InputError(
            f"By the levels and the antenna positions, users move at {speed_mps:.3g} m/s, but their top speed "
            f"is {max_speed_mps:g} m/s. Are the positions in millimetres, centimetres or feet "
            "(import --position-unit), or the times not in seconds? Otherwise give a higher --max-speed."
        )


def _persistence_m(tracks: Tracks, residuals: np.ndarray, motion: Motion) -> float:
    """From the integrated autocorrelation time of residuals (samples, links).

    Only its root is counted. Shadowing does not average out, so smoothing any harder would only cut corners.
    """
    repeats = 1.0
    for lag in range(1, _LONGEST_LAG):
        before, after = residuals[tracks.pairs_in_time(lag)[0].T]
        correlation = (before * after).sum() / ((before**2).sum() + 1e-300)
        if correlation < _LEAST_CORRELATION:
            break
        repeats += 2 * correlation
    return float(motion.speed_mps * motion.step_s * np.sqrt(repeats - 1) / 2)  # Inverts `Chain.repeats`.
