"""All the evidence that a study can give, before it is weighed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from channelchart.methods.auto.guess import Start
from channelchart.methods.auto.observing import observe
from channelchart.methods.auto.splits import Fold
from channelchart.methods.auto.study import Study
from channelchart.positioning import (
    Belief,
    Centroids,
    Elevations,
    Evidence,
    Likelihood,
    Power,
    RadioMap,
    Similarity,
    VisitedArea,
)
from channelchart.positioning.evidence.links import MOST_MAPPED_LINKS, are_spread_out, link_levels_db

_LINKS_FOR_A_RADIO_MAP = 8  # The levels of fewer recur all over a site, and are served by their path loss.
_OFTEN_UNHEARD = 0.1  # Of the links. Which ones are heard may then tell the place.
_AREA_CELLS = 200  # The outline of an area is about this detailed, however many samples lie in it.
_VAGUE = 0.2  # Of the area's extent. A sample with a wider spread says nothing of where the area ends.


@dataclass(frozen=True, eq=False)
class Candidate:
    """Evidence, and what it observed of all the studied samples. Weighing may drop it if it `is_optional`.

    One that has `heights_m` (samples,) is fitted in space, to the samples whose height is not NaN. One that
    `is_fitted` has been calibrated by the start, on more than the references.
    """

    evidence: Evidence
    observed: np.ndarray
    is_optional: bool = True
    heights_m: np.ndarray | None = None
    is_fitted: bool = False

    def refit(self, belief: Belief, is_used: np.ndarray) -> Self:
        if self.is_fitted:
            return self
        if self.heights_m is not None:
            has_height = np.isfinite(self.heights_m)
            is_used = is_used & has_height if (is_used & has_height).any() else has_height
            belief = belief.raised(self.heights_m)
        return replace(self, evidence=self.evidence.refit(self.observed[is_used], belief.rows(is_used)))

    def held_out(self, belief: Belief, is_reference: np.ndarray, folds: list[Fold], count: int) -> Likelihood:
        """The likelihood of the first `count` samples, each from evidence that was fitted without its fold."""
        parts: list[Likelihood] = []
        part_of, slot = np.zeros((2, count), int)
        for train, test in folds:
            rows = np.flatnonzero(test[:count])
            if len(rows):
                part_of[rows], slot[rows] = len(parts), np.arange(len(rows))
                parts.append(self.refit(belief, train & is_reference).evidence.likelihood(self.observed[rows]))

        def likelihood(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            result = np.empty((len(rows), points.shape[1]), np.float32)
            for number in np.unique(part_of[rows]):
                own = part_of[rows] == number
                own_points, own_blur_m = (values if len(values) == 1 else values[own] for values in (points, blur_m))
                result[own] = parts[number](slot[rows[own]], own_points, own_blur_m)
            return result

        return likelihood


def gather(
    study: Study, start: Start, own: Sequence[Evidence], heights_m: np.ndarray | None, *, is_in_the_air: bool
) -> list[Candidate]:
    """Whatever the settings allow, and the user's `own` evidence. `heights_m` are as in `Candidate`."""
    candidates, unread, bearings = list[Candidate](), list[Evidence](), None
    if start.arrays is not None:
        links = study.links_of(start.arrays.deployment, solved_only=False)
        # Estimates cannot vouch for the evidence that they came from, so what made the start is always kept.
        is_optional = not start.is_triangulated
        candidates += [Candidate(piece, links, is_optional) for piece in start.arrays.evidence()]
        bearings = start.arrays.bearings
        if is_in_the_air:
            candidates.append(Candidate(Elevations(bearings), links, False, heights_m))
        if _has_multipath(links) and (centroids := Centroids.beside(bearings)):
            unread.append(centroids)
    is_only_frame = not (start.in_metres or start.arrays)
    if start.chart and ("chart" in study.settings.evidence or is_only_frame):
        is_optional = start.is_sharp and not is_only_frame
        candidates.append(Candidate(start.chart.evidence, start.chart.observed, is_optional))
    if start.walls:
        candidates.append(Candidate(start.walls, observe(start.walls, study.measurements), False, is_fitted=True))
    if start.ranges:
        law = start.ranges
        candidates.append(Candidate(law.evidence, law.observed, is_optional=start.can_teach_maps, is_fitted=True))
    given, allowed, fingerprints = study.measurements, study.settings.evidence, list[Evidence]()
    by_antenna = bearings is None and are_spread_out(given.csi)
    links = given.csi.shape[1] * (given.csi.shape[2] if by_antenna else 1)
    allowed = allowed if start.can_teach_maps else ()
    if "power" in allowed and (links <= MOST_MAPPED_LINKS or "radio map" not in allowed):
        unread.append(Power.blank(given, bearings))
    if "radio map" in allowed and not start.is_triangulated and _suits_a_radio_map(given.csi, by_antenna):
        fingerprints.append(RadioMap.blank(by_antenna))
    if "similarity" in allowed:
        fingerprints.append(Similarity.blank(given, start.network.features if start.network else None))
    candidates += [Candidate(piece, observe(piece, given)) for piece in unread]
    # Fingerprints tell heights, and they carry what revisits have shown, so they are kept wherever those count.
    is_optional = heights_m is None and not start.network
    candidates += [Candidate(piece, observe(piece, given), is_optional, heights_m) for piece in fingerprints]
    return candidates + [Candidate(piece, observe(piece, given)) for piece in own]


def area_candidate(belief: Belief) -> Candidate:
    """Round the anchors, and round the other samples wherever they lie farther from all anchors than chance allows."""
    known_m = belief.positions[belief.is_certain]
    extent_m = np.ptp(np.r_[known_m, np.quantile(belief.positions, [0.01, 0.99], axis=0)], axis=0).max()
    others_m = belief.positions[~belief.is_certain & (belief.spreads()[:, -1] < _VAGUE * extent_m)]
    if len(known_m) and len(others_m):
        usual_gap_m = np.ptp(known_m, axis=0).max() / np.sqrt(min(len(known_m), _AREA_CELLS))
        others_m = others_m[KDTree(known_m).query(others_m)[0] > min(usual_gap_m, _VAGUE * extent_m)]
    visited_m = _thinned(others_m, extent_m) if len(others_m) else others_m
    if len(known_m) + len(visited_m) < 3:
        visited_m = belief.positions
    return Candidate(VisitedArea.around(known_m, visited_m), np.zeros((len(belief), 0)), is_optional=False)


def _thinned(positions: np.ndarray, extent_m: float) -> np.ndarray:
    """One position for each cell of a coarse grid that holds several: tracks bunch, and a lone one may be a stray."""
    cells = np.floor(positions / (extent_m / np.sqrt(_AREA_CELLS)))
    _, first, counts = np.unique(cells, axis=0, return_index=True, return_counts=True)
    return positions[first[counts > 1]]


def _suits_a_radio_map(csi: np.ndarray, by_antenna: bool) -> bool:
    levels_db = link_levels_db(csi, by_antenna)
    is_heard = np.isfinite(levels_db[np.isfinite(levels_db).any(1)])
    return levels_db.shape[1] >= _LINKS_FOR_A_RADIO_MAP or bool(is_heard.mean() < 1 - _OFTEN_UNHEARD)


def _has_multipath(links: np.ndarray) -> bool:
    """Whether the second path often rivals the first. If not, the centroid only repeats the bearing."""
    return bool(np.mean(links["share"][..., 1] > 0.3 * links["share"][..., 0]) > 0.1)
