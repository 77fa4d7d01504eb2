"""Tells the user what `auto` chose, what error to expect, and what looked wrong."""

from collections.abc import Iterator, Sequence

import numpy as np

from channelchart.methods.auto.guess import Frame, Start
from channelchart.methods.auto.judge import Verdict
from channelchart.methods.auto.range_start import surveyed_ranges
from channelchart.methods.auto.refine import Round
from channelchart.methods.auto.study import Study
from channelchart.positioning.calibration.survey import surveyed_arrays

_ANCHORS_FOR_A_FIGURE = 20  # With fewer, a mean error is uncertain by a sixth or more.
_MOST_NAMED = 30


def describe(study: Study, start: Start, last: Round, verdict: Verdict) -> tuple[str, ...]:
    return (
        _evidence(last),
        *study.notes,
        *_unused_survey(study, start),
        *_arrays(start),
        *_network(study, start),
        *_ranges(start),
        *_chart(start, last),
        *_motion(study, start, verdict),
        *_expected_error(study, start, verdict),
        *_frame(start),
    )


def describe_discounted(rows: np.ndarray) -> Iterator[str]:
    if len(rows):
        yield (
            f"Anchors discounted as outliers, by sample (from 0): {_some(rows)}. "
            "They lie far from where the other anchors, their track or their CSI put them. Check their positions."
        )


def _evidence(last: Round) -> str:
    weighted = zip(last.locator.evidence, last.locator.weights, strict=True)
    chosen = ", ".join(f"{piece.name} (weight {weight:.2f})" for piece, weight in weighted)
    return f"Evidence: {chosen}." + (f" No gain from {', '.join(last.unused)}." if last.unused else "")


def _arrays(start: Start) -> Iterator[str]:
    if start.arrays is None:
        return
    arrays = start.arrays.deployment.arrays
    surveyed = [array.manifold for array in arrays if array.is_surveyed]
    learned = [array.manifold.index for array in arrays if not array.is_surveyed]
    if surveyed:
        error_deg = np.degrees(np.mean([manifold.phase_error_rad for manifold in surveyed]))
        yield f"Arrays used as surveyed: {len(surveyed)}, corrected for phase errors of about {error_deg:.0f} degrees."
    if learned:
        yield f"Arrays whose layout and pose were learned: {len(learned)}."


def _unused_survey(study: Study, start: Start) -> Iterator[str]:
    """Of surveyed arrays or receivers that did not place the users, where the survey's check has not said why."""
    surveyed = set(surveyed_arrays(study.measurements)) if "bearings" in study.settings.evidence else set()
    arrays = start.arrays.deployment.arrays if start.arrays else ()
    unused = sorted(surveyed - {array.manifold.index for array in arrays if array.is_surveyed})
    advice = "the order of the arrays and antennas, whether any is mirrored, and the sign of the CSI's phase."
    if study.notes:
        unused = []
    if unused and arrays:
        yield f"The antenna positions do not match the CSI of array {_some(unused)} (from 0), so they were not used."
        yield f"Check {advice}"
    elif len(unused) > 1:
        yield f"The bearings place nobody, as behind walls, in noise or with grating lobes. Otherwise, check {advice}"
    elif start.frame is Frame.FREE and not study.notes and surveyed_ranges(study):
        yield "The antenna positions do not match the levels, which do not fall with the distance. Check their order."
    if start.ranges and start.ranges.misplaced:
        yield (
            f"The antenna positions do not match the levels of receiver {_some(start.ranges.misplaced)} (from 0), so "
            "they were left out. Check whether they are swapped, or have moved."
        )


def _some(numbers: Sequence[int] | np.ndarray) -> str:
    more = f" and {len(numbers) - _MOST_NAMED} more" if len(numbers) > _MOST_NAMED else ""
    return ", ".join(map(str, numbers[:_MOST_NAMED])) + more


def _network(study: Study, start: Start) -> Iterator[str]:
    if start.network:
        share = len(np.unique(start.network.revisits.pairs)) / len(study.tracks)
        yield f"Many links are blocked, so tracks were tied together where they meet: at {share:.0%} of the samples."
    if start.network and start.arrays:
        seen = start.arrays.deployment.los_posterior(start.arrays.links, start.belief.positions).mean(0)
        yield f"Share of the samples whose direct path each array hears: {', '.join(f'{own:.0%}' for own in seen)}."
    if study.measurements.floor_plan is not None and not start.walls:
        yield "The floor plan was not used, because neither a survey nor anchors tie the positions to its frame."


def _ranges(start: Start) -> Iterator[str]:
    if start.ranges is not None:
        ranges = start.ranges.evidence
        yield f"Path loss calibrated from {len(ranges.links)} surveyed receivers: {ranges.slope_db:.0f} dB a decade."


def _chart(start: Start, last: Round) -> Iterator[str]:
    if start.chart is not None and any(piece.name == "chart" for piece in last.locator.evidence):
        yield f"The chart is a `{start.chart.method}` chart."
        yield from start.chart.notes


def _motion(study: Study, start: Start, verdict: Verdict) -> Iterator[str]:
    motion = verdict.locator.motion
    if motion and start.has_scale and study.tracks.is_linked().any():
        yield (
            f"Motion: {motion.speed_mps:.3g} m/s, holding its course for about {motion.memory_s:.3g} s. "
            f"Evidence along a track has weight {verdict.locator.track_weight:.2g}."
        )


def _expected_error(study: Study, start: Start, verdict: Verdict) -> Iterator[str]:
    for kind, errors_m in (("a new track", verdict.track_errors_m), ("a lone sample", verdict.lone_errors_m)):
        if len(errors_m):
            yield (
                f"Expected error for {kind}: mean {errors_m.mean():.3g} m, median {np.median(errors_m):.3g} m, "
                f"90% within {np.quantile(errors_m, 0.9):.3g} m (on {len(errors_m)} held-out anchors)."
            )
    if not len(verdict.lone_errors_m) and start.has_scale:
        yield (
            f"Expected error: 90% within about {verdict.typical_radius:.3g} m for a typical sample "
            "(no anchors check it)."
        )
    elif start.in_metres and len(study.tracks.anchors) < _ANCHORS_FOR_A_FIGURE:
        yield "With so few anchors, the expected error and the error radius are rough."


def _frame(start: Start) -> Iterator[str]:
    if start.frame is not Frame.FREE:
        return
    if start.has_scale:
        yield "One chart unit is about a metre, but the origin, rotation and mirror are arbitrary."
    yield (
        "Positions are in chart units. For metres in the site's frame, give three or more anchors, or the antenna "
        "positions and frequencies of two or more arrays, or the positions of three or more single antennas."
    )
