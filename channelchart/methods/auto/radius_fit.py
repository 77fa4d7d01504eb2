"""Calibrates the error radius on held-out anchors, and on held-out arrays as far as the anchors are few."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.methods.auto.guess import Frame, Start
from channelchart.methods.auto.radius import ErrorRadius, leverage_of, radius_floor, radius_scale
from channelchart.methods.auto.range_start import range_overconfidence
from channelchart.methods.auto.splits import runs
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.trial import ANCHORS_TO_COMPARE, Misses
from channelchart.positioning import Belief
from channelchart.positioning.solver import Tracks

_ANCHORS_TO_OVERRULE = 100  # So many leave a prior on the radius no say, so it is not worth computing.
_LONGEST_ROUTE, _NEW_ROUTE = 512, 3.0  # Samples; and the margin, over the number of routes.


@dataclass(frozen=True)
class RadiusPrior:
    """The `scale` and the floor `shared_m` that the radius has where no anchor says otherwise."""

    scale: float
    shared_m: float

    @classmethod
    def of(cls, study: Study, start: Start, belief: Belief, anchors: int) -> Self:
        """For samples at this `belief`, with so many anchors to check them."""
        shared_m = _shared_error(start, belief, anchors)
        if start.network:  # The error that maps inherit is added place by place, so anchors need no floor for it.
            return cls(1.0, shared_m if anchors < ANCHORS_TO_COMPARE else 0.0)
        if anchors >= _ANCHORS_TO_OVERRULE:
            return cls(1.0, shared_m)
        if start.ranges:
            scale = range_overconfidence(study, start)
        else:
            scale = start.arrays.overconfidence() if start.arrays else 1.0
        is_surveyed = start.is_triangulated and start.frame is Frame.SURVEY
        pose_m = start.arrays.pose_error_m(study.tracks.anchors) if start.arrays and is_surveyed else 0
        return cls(scale, float(np.hypot(shared_m, pose_m / scale)))  # The radius multiplies its floor by the scale.


def fit_radius(
    start: Start, tracks: Tracks, prior: RadiusPrior, lone: Misses, tracked: Misses, causal: Misses
) -> ErrorRadius:
    """From the held-out anchors' misses as lone samples, on tracks, and on tracks in causal mode."""
    has_anchored_frame = start.frame is Frame.ANCHORS

    def calibrated(group: Misses) -> tuple[float, float]:
        errors_m, radii_m, _ = group if len(group.errors_m) else lone
        floor_m = radius_floor(errors_m, radii_m, prior.shared_m)
        if has_anchored_frame and 0 < len(errors_m) < ANCHORS_TO_COMPARE and not start.places_lone_samples:
            floor_m = max(floor_m, float(np.median(errors_m)))  # Maps of so few places have no spread worth trusting.
        return radius_scale(errors_m / np.hypot(radii_m, floor_m), prior.scale), floor_m

    scales, floors_m = zip(*map(calibrated, (lone, tracked, causal)), strict=True)
    margin = _few_tracks(start, tracks)
    astray_m = float(np.quantile(lone.errors_m, 0.9)) if len(lone.errors_m) else 0.0
    leverage = leverage_of(tracks.anchors.positions_m[:, :2]) if has_anchored_frame else None
    return ErrorRadius(scales[0], margin * scales[1], margin * scales[2], floors_m, astray_m, leverage)


def _few_tracks(start: Start, tracks: Tracks) -> float:
    """A factor on the radius along tracks. The next track may leave the few routes that the maps were learned on."""
    routes = len(np.unique(runs(tracks, _LONGEST_ROUTE)[tracks.is_anchor & tracks.is_linked()]))
    return 1.0 if start.arrays or start.ranges or not routes else 1 + _NEW_ROUTE / max(routes, 4)


def _shared_error(start: Start, belief: Belief, anchors: int) -> float:
    """Maps that were learned from the start's positions repeat its errors, so they earn no smaller radius than it had.

    Only anchors tell them anything new, so this fades as those become many.
    """
    before, after = np.median(start.belief.radius()), np.median(belief.radius())
    if before > np.linalg.norm(belief.positions.std(0)):  # The start placed too few samples for maps to learn from.
        return 0.0
    return float(np.sqrt(max(before**2 - after**2, 0) / (1 + anchors / _ANCHORS_TO_OVERRULE)))
