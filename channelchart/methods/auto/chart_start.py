"""First positions from a trained chart, placed against the anchors or the survey."""

from dataclasses import replace

import numpy as np

from channelchart.measurements import ANCHORS_FOR_A_FRAME, Measurements
from channelchart.methods.auto.calibrate import Calibrated, outline, search_grid
from channelchart.methods.auto.guess import CHART_ERROR, Charted, Frame, Start
from channelchart.methods.auto.observing import observe
from channelchart.methods.auto.poses import from_chart
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.weighted import WeightedEvidence
from channelchart.methods.autoencoders import PLAIN
from channelchart.methods.chart_locator import ChartLocator
from channelchart.methods.unanchored import GEODESIC
from channelchart.metrics.alignment import best_map, position_errors
from channelchart.positioning import Belief, Motion, TrainedChart

_LANDMARK_TOLERANCE = 0.1  # Of the landmarks' spread. Learned places that miss by more are of a distorted site.
# Sites with walls and revisits have a start of their own. Elsewhere, weak paths only blur a chart.
_IN_THE_OPEN = {"features": "covariance", "dissimilarity": "learned", "landmarks": 64}
_CHART_FOLDS = 10  # Many, so that each fit has nearly all the anchors.


def train_chart(study: Study, measurements: Measurements, has_time: bool, seed: int, device: str) -> Charted:
    # One array's angle-delay profile tells direction but not range, which the paper's features get from the power.
    name, method = ("geodesic", GEODESIC) if has_time or measurements.csi.shape[1] > 1 else ("plain", PLAIN)
    fitted = method.fit(measurements, method.settings(**(_IN_THE_OPEN if name == "geodesic" else {})), seed, device)
    assert isinstance(fitted.locator, ChartLocator)
    evidence = TrainedChart.of(fitted.locator.features, fitted.locator.encoder)
    return Charted(evidence, observe(evidence, study.measurements), name, fitted.notes)


def chart_start(study: Study, chart: Charted) -> Start:
    """The chart, or the arrays that it reveals, moved into the site's frame if landmarks allow."""
    points = chart.observed["point"][: len(study.tracks)]
    motion = Motion.guess(study.tracks, _usual_step(study, points))  # The top speed is in metres, which this is not.
    spread = CHART_ERROR * np.linalg.norm(points.std(0)) or 1.0
    belief = Belief(points, np.tile(spread**2 / 4 * np.eye(2), (len(points), 1, 1)))
    arrays = from_chart(study, belief, motion)
    if arrays is None:
        return Start(Frame.FREE, belief, motion)
    found = _landmark_frame(study, arrays)
    if found is None:
        return Start.of(arrays, Frame.FREE)
    similarity, frame = found
    arrays = arrays.mapped(similarity)
    arrays = replace(arrays, motion=replace(arrays.motion, max_speed_mps=study.measurements.max_speed_mps))
    grid = search_grid(outline(arrays.belief.positions), study)
    return Start.of(arrays.solved(grid, study.tracks.anchors), frame)


def placed_by_chart(study: Study, start: Start, chart: Charted) -> Start:
    """With the samples between the anchors where the chart, fitted to the anchors, and the motion put them."""
    anchors, observed = study.tracks.anchors, chart.observed[: len(study.tracks)]
    known, at_anchors = Belief.certain(anchors.positions_m), observed[anchors.index]
    evidence = chart.evidence.refit(at_anchors, known)
    locator = WeightedEvidence(
        (evidence,), (1.0,), start.motion, search_grid(outline(evidence.positions(observed)), study)
    )
    solution = locator.solve([evidence.likelihood(observed)], study.tracks, anchors, learn=True)

    seen_m = position_errors(known.positions, evidence.positions(at_anchors)).mean()
    unseen_m = position_errors(known.positions, _held_out(chart.evidence, at_anchors, known)).mean()
    optimism, optimism_m = max(1.0, unseen_m / (seen_m + 1e-12)), np.sqrt(max(0, unseen_m**2 - seen_m**2))
    return replace(start, belief=solution.belief, motion=solution.motion, optimism=optimism, optimism_m=optimism_m)


def _held_out(chart: TrainedChart, observed: np.ndarray, known: Belief) -> np.ndarray:
    """Where the chart puts each anchor (anchors, 2) when it is fitted to the others."""
    fold, positions = np.arange(len(known)) % _CHART_FOLDS, np.empty_like(known.positions)
    for number in np.unique(fold):
        test = fold == number
        positions[test] = chart.refit(observed[~test], known.rows(~test)).positions(observed[test])
    return positions


def _landmark_frame(study: Study, arrays: Calibrated) -> tuple[np.ndarray, Frame] | None:
    """The similarity (3, 2) that puts the anchors where they are known to be or, failing those, the arrays."""
    anchors, antennas_m = study.tracks.anchors, study.measurements.antenna_positions_m
    if len(anchors) >= ANCHORS_FOR_A_FRAME:
        frame = _matching(arrays.belief.positions[anchors.index], anchors.positions_m[:, :2])
        return None if frame is None else (frame, Frame.ANCHORS)
    if antennas_m is None or len(arrays.deployment.arrays) < 3:
        return None
    surveyed = np.array([antennas_m[array.manifold.index, :, :2].mean(0) for array in arrays.deployment.arrays])
    frame = _matching(arrays.deployment.centres_m[:, :2], surveyed)
    length, width = np.linalg.svd(surveyed - surveyed.mean(0))[1]
    is_in_line = width < 2 * _LANDMARK_TOLERANCE * length  # That would leave the mirror image open.
    return None if frame is None or is_in_line else (frame, Frame.SURVEY)


def _matching(learned: np.ndarray, known_m: np.ndarray) -> np.ndarray | None:
    """The similarity (3, 2) from learned landmarks (k, 2) to their known places; None if they differ in shape."""
    frame = best_map(learned, known_m, "similarity")
    misfit_m = np.linalg.norm(learned @ frame[:2] + frame[2] - known_m)
    return frame if misfit_m < _LANDMARK_TOLERANCE * np.linalg.norm(known_m - known_m.mean(0), 2) else None


def _usual_step(study: Study, points: np.ndarray) -> float:
    """Measured over several samples, so that the chart's noise does not pass for speed."""
    before, after = points[study.tracks.pairs_in_time(8)[0].T]
    steps = np.linalg.norm(after - before, axis=1) / 8
    return float(steps.mean()) if steps.any() else float(points.std() or 1.0) / 30
