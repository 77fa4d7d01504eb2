"""Locates a file again under each change that it suggests, and measures how far its positions move."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from channelchart.measurements import Measurements
from channelchart.methods.auto.changes import Checked, SiteWatch
from channelchart.methods.auto.splits import runs
from channelchart.methods.auto.weighted import WeightedEvidence
from channelchart.methods.recipe import LocateOptions
from channelchart.positioning.solver import Tracks

_ALIKE_SAMPLES = 32  # So many in a row on a track have about one level.
_log = logging.getLogger(__name__)


class Found(NamedTuple):
    """A located file: what was `observed` of it, the `levels_db` of some samples, the `positions` in the solver's
    frame, and their `radius_m`."""

    measurements: Measurements
    tracks: Tracks
    observed: Sequence[np.ndarray]
    levels_db: np.ndarray
    positions: np.ndarray
    radius_m: np.ndarray


def doubt_m(solver: WeightedEvidence, watch: SiteWatch, found: Found, options: LocateOptions) -> np.ndarray:
    """How far (samples,) each position would move if the site has changed as the whole file suggests."""
    given, tracks = found.measurements, found.tracks
    file = Checked.of(solver, found.observed, found.levels_db, found.positions, np.arange(len(tracks)))
    sizes = np.bincount(runs(tracks, _ALIKE_SAMPLES))
    independent = len(tracks) ** 2 / float(sizes @ sizes)  # Kish's effective sample size.
    usual_m, result_m = float(np.median(found.radius_m)), np.zeros(len(tracks))
    for text, factors in watch.readings(file, given.csi.shape, usual_m, independent, has_gain=options.has_gain):
        other, observed = solver, found.observed
        if factors is None:
            other = watch.opened(solver)
        else:
            undone = given.unchecked_replace(csi=given.csi * factors.astype(np.complex64)[..., None])
            observed = solver.observe(undone)
        positions = other.solve(
            other.likelihoods(observed), tracks, tracks.anchors, causal=options.causal, prune=True
        ).belief.positions
        moves_m = np.linalg.norm(positions - found.positions, axis=1)
        has_moved = moves_m > watch.telling * found.radius_m
        bears_it_out = has_moved & watch.is_outside(positions) if factors is None else has_moved
        if bears_it_out.mean() > watch.like_chance:
            _log.warning(f"{text} {has_moved.mean():.0%} of the samples are flagged for it.")
            result_m = np.maximum(result_m, moves_m)
    return result_m
