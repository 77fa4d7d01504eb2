"""Step 2, start: first positions from the survey and the anchors, and from revisits or a chart if need be."""

from dataclasses import replace

import numpy as np

from channelchart.features.timeline import Timeline
from channelchart.measurements import ANCHORS_FOR_A_FRAME, Measurements
from channelchart.methods.auto.calibrate import Calibrated
from channelchart.methods.auto.chart_start import chart_start, placed_by_chart, train_chart
from channelchart.methods.auto.guess import ANCHORS_TO_CHECK, Frame, Start
from channelchart.methods.auto.network import Network
from channelchart.methods.auto.poses import from_site
from channelchart.methods.auto.range_start import range_start, surveyed_ranges
from channelchart.methods.auto.revisited.start import revisit_start
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.wrong_plan import checked_plan
from channelchart.methods.unanchored.samples import is_tracked
from channelchart.positioning import Chain, Motion
from channelchart.positioning.calibration.line_of_sight import LineOfSight
from channelchart.positioning.evidence.floor_plan import Walls
from channelchart.positioning.evidence.links import link_levels_db
from channelchart.positioning.solver import Tracks
from channelchart.positioning.solver.anchors import interpolate

_ANCHORS_FOR_POSES, _ANCHORS_FOR_A_MAP = 100, 250  # So many give either better than a chart does.
_PINNING_SHARE = 0.05  # Of the samples on tracks: anchors this dense lie within the motion's memory of each other.
_OFTEN_BLOCKED = 0.3  # Of the links. Distance alone seldom weakens so many.
_LEAST_SCORE = 0.1  # Unrelated bearings score 0, give or take this.
_CLEARLY_BETTER = 1.2  # Learned poses fit some multipath too, so they must win by this factor.


def find_start(study: Study, measurements: Measurements, device: str) -> Start:
    """From revisits behind walls, and otherwise from the arrays, the anchors or a chart. A floor plan is checked."""
    network, plan = Network.of(study) if _is_behind_walls(study) else None, study.measurements.floor_plan
    walls = None if plan is None else Walls.of(plan)
    arrays = from_site(study, trusts_survey=network is not None)
    direct = arrays if arrays and arrays.deployment.can_triangulate else None
    if network and (tied := revisit_start(study, network, direct, walls)):
        return tied
    start = _start_in_the_open(study, measurements, arrays, device)
    if walls is None or not start.in_metres:
        return start
    centres_m = start.arrays.deployment.centres_m[:, :2] if start.arrays else np.zeros((0, 2))
    return replace(start, walls=checked_plan(walls, start.belief.positions, start.belief.radius(), centres_m))


def _is_behind_walls(study: Study) -> bool:
    """Whether many links are far weaker than their array's best, and the settings let revisits make up for it."""
    if not {"similarity", "chart"} <= set(study.settings.evidence) or study.all_tracks.anchors.differ_in_height:
        return False
    levels_db = link_levels_db(study.measurements.csi, by_antenna=False)
    chances = [LineOfSight.prior(own, np.zeros((1, 2))).chance(own) for own in levels_db.T]
    return bool(np.mean(np.less(chances, 0.5)) > _OFTEN_BLOCKED)


def _start_in_the_open(study: Study, measurements: Measurements, arrays: Calibrated | None, device: str) -> Start:
    """The better of two starts. The chart's takes seconds, so it is only made if it could help."""
    direct = _direct_start(study, arrays)
    has_time = is_tracked(Timeline.of(measurements), len(measurements))
    # Without time, a chart knows nothing that similarity does not.
    may_help = has_time and "chart" in study.settings.evidence and len(measurements.anchors) < _ANCHORS_FOR_A_MAP
    is_enough = direct is not None and (direct.is_sharp or not may_help)
    if direct and not direct.can_teach_maps:
        is_enough = study.front_end is None  # A chart adds little to a law, but arrays may survey themselves by it.
    if direct and is_enough and study.settings.evidence != ("chart",):
        return direct
    chart = train_chart(study, measurements, has_time, study.seed, device)
    if direct is None or not _knows_the_arrays(direct, study):
        charted = chart_start(study, chart)
        if direct is None or _is_better(charted, direct):
            return replace(charted, chart=chart)
    return replace(direct if direct.places_lone_samples else placed_by_chart(study, direct, chart), chart=chart)


def _direct_start(study: Study, arrays: Calibrated | None) -> Start | None:
    """From the anchors and the survey alone; None if they settle no frame."""
    anchors = study.tracks.anchors
    has_frame = len(anchors) >= ANCHORS_FOR_A_FRAME
    if arrays is not None and arrays.deployment.can_triangulate and _is_credible(arrays, len(anchors)):
        return Start.of(arrays, Frame.SURVEY if _survey_triangulates(arrays) else Frame.ANCHORS)
    if arrays is not None and (arrays.deployment.can_triangulate or not has_frame):
        arrays = None  # What is left is one mast among anchors, whose bearings still help.
    ranged = surveyed_ranges(study) if _needs_a_law(study.tracks) else None
    if ranged and (start := range_start(study, ranged)):
        return replace(start, arrays=arrays)
    if not has_frame:
        return None
    step_m = float(np.ptp(anchors.positions_m[:, :2], axis=0).max() or 1.0) / 50
    motion = Motion.guess(study.tracks, step_m, study.measurements.max_speed_mps)
    return Start(Frame.ANCHORS, *interpolate(Chain.build(study.tracks, motion), anchors), arrays)


def _needs_a_law(tracks: Tracks) -> bool:
    """Not on floors, of which a law in the plane knows nothing; nor where the anchors place samples better."""
    is_linked = tracks.is_linked()
    on_tracks = np.count_nonzero(is_linked & tracks.is_anchor)
    is_pinned = on_tracks >= max(ANCHORS_TO_CHECK, _PINNING_SHARE * is_linked.sum())
    return len(tracks.anchors) < _ANCHORS_FOR_A_MAP and not is_pinned and not tracks.anchors.differ_in_height


def _is_credible(arrays: Calibrated, anchors: int) -> bool:
    """Whether bearings may place the users. Behind walls or under a wrong survey they meet, but in the wrong places."""
    if anchors >= ANCHORS_TO_CHECK:
        return True
    if anchors < ANCHORS_FOR_A_FRAME and not arrays.bearings_meet():
        return False
    return arrays.score() > _LEAST_SCORE


def _survey_triangulates(arrays: Calibrated) -> bool:
    surveyed = tuple(array for array in arrays.deployment.arrays if array.is_surveyed)
    return replace(arrays.deployment, arrays=surveyed).can_triangulate


def _knows_the_arrays(direct: Start, study: Study) -> bool:
    """Whether the poses rest on something better than a chart: a survey whose bearings meet, or many anchors."""
    if direct.frame is Frame.SURVEY and direct.arrays and direct.is_triangulated and direct.arrays.bearings_meet():
        return True
    return len(study.tracks.anchors) >= _ANCHORS_FOR_POSES


def _is_better(charted: Start, direct: Start) -> bool:
    if charted.arrays is None or not charted.in_metres:
        return False
    if direct.arrays is None or not direct.is_triangulated:
        return True
    return charted.arrays.score() > _CLEARLY_BETTER * max(direct.arrays.score(), 0)
