"""First poses of the arrays, from the site's survey and anchors or from a chart, calibrated from there."""

from dataclasses import replace

import numpy as np

from channelchart.measurements import ANCHORS_FOR_A_FRAME, NO_ANCHORS
from channelchart.methods.auto.calibrate import Calibrated, calibrate, search_grid
from channelchart.methods.auto.study import Study
from channelchart.metrics.alignment import align
from channelchart.positioning import Bearings, Belief, Motion
from channelchart.positioning.calibration.adjustment import fit_at
from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.pose_search import best_pose

_SAMPLES_FOR_A_SELF_SURVEY = 500  # Fewer seldom cross the area often enough to settle a dozen numbers an array.
_WIDEST_RADIUS = 0.09  # Of the users' spread. Arrays that are no sharper than this add nothing to the chart.
_FARTHEST_STRAY = 0.6  # Of the users' spread. Arrays that move the chart this far have lost its outline.
_ANCHORS_FOR_THE_ERRORS = 30  # Fewer would give a worse start than the prior does.


def from_site(study: Study, *, trusts_survey: bool = False) -> Calibrated | None:
    """Arrays as surveyed or as the anchors show them; None if there are none, or they and the anchors fix no frame.

    Behind walls an array may see no anchor, and reflections then suggest a false pose, so there one `trusts_survey`.
    """
    if study.front_end is None:
        return None
    anchors, receiver = study.tracks.anchors, study.front_end.receiver
    known = Belief.certain(anchors.positions_m)
    deployment = best_poses(study, anchors.index, known.positions, study.front_end.surveyed, trusts_survey)
    if not deployment.arrays or (len(anchors) < ANCHORS_FOR_A_FRAME and not deployment.can_triangulate):
        return None
    links, region_m = study.links_of(deployment), known.positions
    if deployment.can_triangulate:
        region_m = np.r_[region_m, Bearings(deployment.arrays, receiver).crossings(links)]
    grid = search_grid(region_m, study)
    motion = Motion.guess(study.tracks, grid.cell_m, study.measurements.max_speed_mps)
    if not deployment.can_triangulate:  # Any bearing then fits a sample with no anchor, so only anchors can teach.
        return Calibrated(study, fit_at(deployment, links[anchors.index], known, 8), known, motion)
    deployment = deployment.with_walls(links, grid.points)
    if len(anchors) >= _ANCHORS_FOR_THE_ERRORS:
        deployment = fit_at(deployment, links[anchors.index], known, 8)
    found = Calibrated(study, deployment, known, motion).solved(grid, anchors)
    deployment = deployment.with_errors_of(links, found.belief.draw())
    return calibrate(_with_clock(replace(found, deployment=deployment)), anchors, region_m)


def from_chart(study: Study, chart: Belief, motion: Motion) -> Calibrated | None:
    """Arrays that survey themselves, in a frame of their own, starting from a chart; None if none fit the data.

    Two bearings meet wherever the arrays stand, so it takes three arrays, or two and their time difference.
    """
    needed = 3 if study.tones_hz is None else 2
    front_end = study.front_end
    if front_end is None or len(front_end.manifolds) < needed or len(chart) < _SAMPLES_FOR_A_SELF_SURVEY:
        return None
    deployment = best_poses(study, np.arange(len(chart)), chart.positions, (None,) * len(front_end.manifolds))
    if len(deployment.arrays) < needed:
        return None
    links = study.links_of(deployment)
    found = Calibrated(study, deployment.with_walls(links, chart.positions), chart, motion)
    if tdoa := study.tdoa_prior(deployment):
        arrivals = found.deployment.arrivals(links, found.deployment.los_posterior(links, chart.positions))
        found = found.mapped(tdoa.best_scale(arrivals, chart.positions) * np.eye(3, 2))
    found = calibrate(_with_clock(found), NO_ANCHORS)
    is_determined = found.deployment.tdoa is not None or len(deployment.arrays) >= 3
    return found if is_determined and found.bearings_meet() and _improves(found, chart.positions) else None


def best_poses(
    study: Study,
    rows: np.ndarray,
    positions: np.ndarray,
    surveyed: tuple[ArrayModel | None, ...],
    trusts_survey: bool = False,
) -> Deployment:
    assert study.front_end is not None and study.links is not None
    arrays = zip(study.front_end.manifolds, study.links[rows].T, surveyed, strict=True)
    found = [
        given if given and trusts_survey else best_pose(manifold, link, positions, given)
        for manifold, link, given in arrays
    ]
    return Deployment(tuple(array for array in found if array))


def _with_clock(found: Calibrated) -> Calibrated:
    tdoa = found.study.tdoa_prior(found.deployment)
    if tdoa is None:
        return found
    return replace(found, deployment=found.deployment.with_clock(tdoa, found.links, found.belief.positions))


def _improves(found: Calibrated, chart: np.ndarray) -> bool:
    """Whether its positions are sharper than a chart tends to be, and have kept this chart's outline."""
    belief = found.belief
    stray = np.linalg.norm(align(belief.positions, chart) - chart, axis=1).mean() / np.linalg.norm(chart.std(0))
    radius = found.overconfidence() * np.median(belief.radius()) / np.linalg.norm(belief.positions.std(0))
    return bool(radius < _WIDEST_RADIUS and stray < _FARTHEST_STRAY)
