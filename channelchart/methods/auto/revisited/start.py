"""Chooses how far to trust the arrays, and makes the start from the network of tracks."""

from dataclasses import replace

import numpy as np

from channelchart.measurements import ANCHORS_FOR_A_FRAME, NO_ANCHORS
from channelchart.methods.auto.calibrate import Calibrated, with_persistence
from channelchart.methods.auto.guess import Frame, Start
from channelchart.methods.auto.network import Network
from channelchart.methods.auto.poses import best_poses
from channelchart.methods.auto.revisited.placing import placed
from channelchart.methods.auto.revisited.spread import held_out_m, shared_radius_m
from channelchart.methods.auto.revisited.tying import Tied
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.wrong_plan import check_plan
from channelchart.positioning import Belief, Motion
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.evidence.floor_plan import Walls

_MOST_STRAIN = 0.5  # Positions that are more strained than this are no walk.
_TRUSTED, _DOUBTED = 4.0, 2.0  # The measurements that a place counts as.
_CONFIRMING = 12.0  # Steps: an anchor that the others and the tracks place this well is not grossly wrong.
_OWN_SPREAD = 0.7  # Steps: a sample's error against the others at its place.
_FIRST_SPREAD = 0.06  # Of a cosine: wide enough for positions that are a few steps off.


def revisit_start(study: Study, network: Network, direct: Calibrated | None, walls: Walls | None) -> Start:
    """`direct` are the arrays that triangulate, calibrated with no help from revisits."""
    anchors = study.tracks.anchors
    anchors = anchors.chosen(network.graph.splines.is_covered[anchors.index])
    surveyed = Deployment(tuple(array for array in study.front_end.surveyed if array) if study.front_end else ())
    frame = Frame.ANCHORS if len(anchors) >= ANCHORS_FOR_A_FRAME else Frame.FREE
    frame = Frame.SURVEY if surveyed.can_triangulate else frame
    if frame is Frame.FREE:
        anchors, surveyed, direct, walls = NO_ANCHORS, Deployment(()), None, None
    is_walk = direct is not None and network.strain(direct.belief.positions) < _MOST_STRAIN

    def tied(walls: Walls | None, guess: np.ndarray | None) -> tuple[Tied, np.ndarray]:
        """The result, and rivals (k, samples, 2) that fit about as well."""
        if direct and is_walk and guess is not None:
            found = Tied.of(study, network, direct.deployment, guess, anchors, walls, _TRUSTED).settled()
            return found, guess[None][:0]
        layouts = network.places.interpolate(placed(study, network, surveyed, anchors, walls, guess).positions)
        rough = Tied.of(study, network, _widened(study, surveyed, layouts[0]), layouts[0], anchors, walls, _DOUBTED)
        held = rough.held(network.places).settled()
        better = _self_surveyed(held, network)
        return (better, layouts[:0]) if better else (held, layouts)

    found, rivals = tied(None, direct.belief.positions if direct else None)
    shared_m = shared_radius_m(found, rivals)
    if walls:
        is_covered, without = network.graph.splines.is_covered, found.positions
        check_plan(walls, without[is_covered], shared_m[is_covered], surveyed.centres_m[:, :2])
        found, rivals = tied(walls, without)
        shared_m = shared_radius_m(found, rivals, without if is_walk else None)
    return _start(found, network, frame, shared_m)


def _widened(study: Study, deployment: Deployment, positions: np.ndarray) -> Deployment:
    arrays = tuple(replace(array, aoa=array.aoa.with_spread(_FIRST_SPREAD, 0.25)) for array in deployment.arrays)
    return Deployment(arrays).with_walls(study.links_of(deployment), positions) if arrays else deployment


def _self_surveyed(tied: Tied, network: Network) -> Tied | None:
    """With arrays of unknown pose, if their time differences bear the poses out. Bearings alone fit any fold."""
    study = tied.study
    if tied.deployment.arrays or study.front_end is None or study.tones_hz is None:
        return None
    rows = np.flatnonzero(network.graph.splines.is_covered)
    found = best_poses(study, rows, tied.positions[rows], (None,) * len(study.front_end.manifolds))
    if len(found.arrays) < 3:
        return None
    found, positions = found.with_walls(study.links_of(found), tied.positions[rows]), tied.positions
    if not len(tied.anchors) and (tdoa := study.tdoa_prior(found)):
        links = study.links_of(found)
        frame = tdoa.best_scale(found.arrivals(links, found.los_posterior(links, positions)), positions) * np.eye(3, 2)
        found, positions = found.mapped(frame), positions @ frame[:2]
    better = Tied.of(study, network, found, positions, tied.anchors, tied.graph.walls, _TRUSTED).settled()
    return better if better.deployment.tdoa else None


def _start(tied: Tied, network: Network, frame: Frame, shared_m: np.ndarray) -> Start:
    study, is_covered, step_s = tied.study, network.graph.splines.is_covered, network.revisits.timeline.step_s
    spread_m = np.linalg.norm(tied.positions[is_covered].std(0))
    covariance = np.tile((_OWN_SPREAD * tied.step_m) ** 2 * np.eye(2), (len(is_covered), 1, 1))
    covariance[~is_covered] = spread_m**2 * np.eye(2)
    belief = Belief(np.where(is_covered[:, None], tied.positions, tied.positions[is_covered].mean(0)), covariance)
    if frame is not Frame.FREE:
        anchors = study.tracks.anchors
        known = Belief(anchors.positions_m[:, :2], anchors.error_m[:, None, None] ** 2 * np.eye(2))
        is_better = (anchors.error_m < tied.step_m) | ~is_covered[anchors.index]
        belief = belief.updated(anchors.index[is_better], known.rows(is_better))
    motion = Motion.guess(study.tracks, tied.step_m)
    top_mps = None if frame is Frame.FREE else study.measurements.max_speed_mps
    motion = replace(motion, speed_mps=min(tied.step_m / step_s, top_mps or np.inf), max_speed_mps=top_mps)
    arrays = with_persistence(Calibrated(study, tied.deployment, belief, motion)) if tied.deployment.arrays else None
    misses_m = held_out_m(tied)
    confirmed = tied.anchors.index[misses_m < _CONFIRMING * tied.step_m]
    unseen_m = float(misses_m.mean()) if len(misses_m) else 0.0
    return Start(
        frame,
        belief,
        motion,
        arrays,
        network=network,
        shared_m=shared_m,
        walls=tied.graph.walls,
        confirmed=confirmed,
        optimism=1e6,
        optimism_m=unseen_m,
    )
