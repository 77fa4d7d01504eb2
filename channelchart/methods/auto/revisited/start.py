"""Chooses how far to trust the arrays, and makes the start from the network of tracks."""

from dataclasses import dataclass, replace

import numpy as np

from channelchart.measurements import ANCHORS_FOR_A_FRAME, NO_ANCHORS, Anchors
from channelchart.methods.auto.calibrate import Calibrated, with_persistence
from channelchart.methods.auto.guess import Frame, Start
from channelchart.methods.auto.network import Network
from channelchart.methods.auto.poses import best_poses
from channelchart.methods.auto.revisited.placing import placed
from channelchart.methods.auto.revisited.spread import held_out_m, shared_radius_m
from channelchart.methods.auto.revisited.tying import Tied
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.wrong_plan import check_moves, checked_plan
from channelchart.metrics.alignment import align, best_map
from channelchart.positioning import Belief, Motion, Walls
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.pose_graph.bearing_field import lay_out_by_bearings
from channelchart.support.seeds import stream

_MOST_STRAIN = 0.36  # Good bearings leave about 0.3. With more, whole aisles lie where reflections put them.
_TRUSTED, _DOUBTED = 4.0, 2.0  # The measurements that a place counts as.
_IN_THE_OPEN = 0.97  # The share of links with a direct path, above which revisits add nothing to the bearings.
_OFTEN_MET = 0.17  # Of the places. Reflections make three bearings meet at fewer.
_CONFIRMING = 12.0  # Steps: an anchor that the others and the tracks place this well is not grossly wrong.
_OWN_SPREAD = 0.7  # Steps: a sample's error against the others at its place.
_FIRST_SPREAD = 0.06  # Of a cosine: wide enough for positions that are a few steps off.
_ARRAYS_FOR_A_SELF_SURVEY = 3


def revisit_start(study: Study, network: Network, direct: Calibrated | None, walls: Walls | None) -> Start | None:
    """None if the arrays turn out to see nearly everyone. `direct` are arrays that triangulate without revisits."""
    anchors = study.tracks.anchors
    anchors = anchors.chosen(network.graph.splines.is_covered[anchors.index])
    surveyed = Deployment(tuple(array for array in study.front_end.surveyed if array) if study.front_end else ())
    if surveyed.can_triangulate:
        frame = Frame.SURVEY
    elif len(anchors) >= ANCHORS_FOR_A_FRAME:
        frame = Frame.ANCHORS
    elif len(study.tracks.anchors) >= ANCHORS_FOR_A_FRAME:
        return None  # Anchors on no track would be lost.
    else:
        frame, anchors, surveyed, direct, walls = Frame.FREE, NO_ANCHORS, Deployment(()), None, None

    guess = direct.belief.positions if direct else None
    trusted = direct.deployment if direct and network.strain(direct.belief.positions) < _MOST_STRAIN else None
    if trusted and guess is not None and _sees_all(study, trusted, guess):
        return None
    site = _Site(study, network, anchors, surveyed, trusted)
    tied, rivals = site.tied(None, guess)
    if not tied.deployment.arrays:
        learned = site.learned_arrays(tied.positions)
        if learned and _sees_all(study, learned, tied.positions):
            return None
        if better := site.by_delays(learned, tied.positions) or site.by_bearings():
            site, tied, rivals = replace(site, trusted=better.deployment), better, rivals[:0]
    shared_m = shared_radius_m(tied, rivals)
    if walls:
        is_covered, without = network.graph.splines.is_covered, tied.positions
        walls = checked_plan(walls, without[is_covered], shared_m[is_covered], surveyed.centres_m[:, :2])
        tied, rivals = site.tied(walls, without)
        check_moves(walls, without[is_covered], shared_m[is_covered], tied.positions[is_covered])
        shared_m = shared_radius_m(tied, rivals, without if site.trusted else None)
    return _start(tied, network, frame, shared_m)


@dataclass(frozen=True, eq=False)
class _Site:
    """The `surveyed` arrays, and the `trusted` ones, whose bearings gave positions that a user could have walked."""

    study: Study
    network: Network
    anchors: Anchors
    surveyed: Deployment
    trusted: Deployment | None

    def tied(self, walls: Walls | None, guess: np.ndarray | None) -> tuple[Tied, np.ndarray]:
        """The result, and rivals (k, samples, 2) that fit about as well."""
        study, network, anchors = self.study, self.network, self.anchors
        if self.trusted and guess is not None:
            return Tied.of(study, network, self.trusted, guess, anchors, walls, _TRUSTED).settled(), guess[None][:0]
        layouts = network.places.interpolate(placed(study, network, self.surveyed, anchors, walls, guess).positions)
        arrays = (replace(array, aoa=array.aoa.with_spread(_FIRST_SPREAD, 0.25)) for array in self.surveyed.arrays)
        first = layouts[0]
        if not (self.surveyed.arrays or len(anchors)):  # Nothing chooses among the shapes, so their mean errs least.
            first = np.mean([align(layout, first, "similarity") for layout in layouts[: 1 + len(layouts) // 2]], axis=0)
        widened = _with_walls(study, Deployment(tuple(arrays)), first)
        rough = Tied.of(study, network, widened, first, anchors, walls, _DOUBTED)
        return rough.held(network.places).settled(), layouts

    def learned_arrays(self, positions: np.ndarray) -> Deployment | None:
        """At the poses that users at these positions suggest; None if too few have one."""
        front_end, rows = self.study.front_end, np.flatnonzero(self.network.graph.splines.is_covered)
        if front_end is None or len(front_end.manifolds) < _ARRAYS_FOR_A_SELF_SURVEY:
            return None
        found = best_poses(self.study, rows, positions[rows], (None,) * len(front_end.manifolds))
        is_enough = len(found.arrays) >= _ARRAYS_FOR_A_SELF_SURVEY
        return _with_walls(self.study, found, positions[rows]) if is_enough else None

    def by_delays(self, learned: Deployment | None, positions: np.ndarray) -> Tied | None:
        """With these arrays, if their time differences bear the poses out. Some pose fits the bearings of any fold."""
        tdoa = self.study.tdoa_prior(learned) if learned else None
        if learned is None or tdoa is None:
            return None
        if not len(self.anchors):
            links = self.study.links_of(learned)
            scale = tdoa.best_scale(learned.arrivals(links, learned.los_posterior(links, positions)), positions)
            learned, positions = learned.mapped(scale * np.eye(3, 2)), scale * positions
        tied = replace(self, trusted=learned).tied(None, positions)[0]
        return tied if tied.deployment.tdoa else None

    def by_bearings(self) -> Tied | None:
        """With arrays of unknown pose, if there is a layout in which three of them often agree."""
        study, places, anchors = self.study, self.network.places, self.anchors
        if study.links is None or study.links.shape[1] < _ARRAYS_FOR_A_SELF_SURVEY:
            return None
        layouts, share = lay_out_by_bearings(places, study.links[: len(study.tracks)], stream(study.seed, "bearings"))
        if share < _OFTEN_MET:
            return None
        positions = places.interpolate(layouts.positions[0])
        if len(anchors):
            frame = best_map(positions[anchors.index], anchors.positions_m[:, :2], "similarity")
            positions = positions @ frame[:2] + frame[2]
        learned = self.learned_arrays(positions)
        return replace(self, trusted=learned).tied(None, positions)[0] if learned else None


def _with_walls(study: Study, deployment: Deployment, positions: np.ndarray) -> Deployment:
    return deployment.with_walls(study.links_of(deployment), positions) if deployment.arrays else deployment


def _sees_all(study: Study, deployment: Deployment, positions: np.ndarray) -> bool:
    links = study.links_of(deployment)
    los = deployment.with_errors_of(links, positions).los_posterior(links, positions)
    return bool(los.mean() > _IN_THE_OPEN)


def _start(tied: Tied, network: Network, frame: Frame, shared_m: np.ndarray) -> Start:
    study, belief = tied.study, _belief(tied)
    if frame is not Frame.FREE:
        anchors = study.tracks.anchors
        known = Belief(anchors.positions_m[:, :2], anchors.error_m[:, None, None] ** 2 * np.eye(2))
        is_better = (anchors.error_m < tied.step_m) | ~network.graph.splines.is_covered[anchors.index]
        belief = belief.updated(anchors.index[is_better], known.rows(is_better))
    top_mps = None if frame is Frame.FREE else study.measurements.max_speed_mps
    motion = replace(Motion.guess(study.tracks, tied.step_m), max_speed_mps=top_mps)
    arrays = with_persistence(Calibrated(study, tied.deployment, belief, motion)) if tied.deployment.arrays else None
    misses_m = held_out_m(tied)
    return Start(
        frame,
        belief,
        motion,
        arrays,
        network=network,
        shared_m=shared_m,
        walls=tied.graph.walls,
        confirmed=tied.anchors.index[misses_m < _CONFIRMING * tied.step_m],
        optimism=1e6,  # The anchors have pinned their places, so no factor bounds it.
        optimism_m=float(np.median(misses_m)) if len(misses_m) else 0.0,
    )


def _belief(tied: Tied) -> Belief:
    """A sample outside the network may be anywhere."""
    is_covered = tied.graph.splines.is_covered
    inside = tied.positions[is_covered]
    spreads_m = np.where(is_covered, _OWN_SPREAD * tied.step_m, np.linalg.norm(inside.std(0)))
    positions = np.where(is_covered[:, None], tied.positions, inside.mean(0))
    return Belief(positions, spreads_m[:, None, None] ** 2 * np.eye(2))
