"""How far off the tied positions may be. Maps that are learned from them inherit these errors."""

from dataclasses import replace

import numpy as np

from channelchart.methods.auto.revisited.tying import Tied
from channelchart.positioning import Belief

# Factors to a 90% radius. They were chosen on ray-traced sites, where reflections err together over whole rooms.
_POSTERIOR, _RIVALS = 3.3, 1.5
_FOLDS = 4
_ANCHORS_TO_JUDGE = 40  # So many halve those factors, since the anchors then show the error themselves.


def shared_radius_m(tied: Tied, rivals: np.ndarray, without_plan: np.ndarray | None = None) -> np.ndarray:
    """The 90% radius (samples,), from the posterior, from how far the `rivals` (k, samples, 2) lie, and from how far
    a floor plan has moved the positions."""
    posterior_m = Belief(tied.positions, replace(tied, hold=None).covariance()).radius()
    squares = (_POSTERIOR * posterior_m) ** 2
    if len(rivals):
        apart = ((rivals - tied.positions) ** 2).sum(2).mean(0)
        squares += _RIVALS**2 * (apart + apart[tied.graph.splines.is_covered].mean()) / 2  # One fold moves the rest.
    if without_plan is not None:
        squares += ((without_plan - tied.positions) ** 2).sum(1)
    return np.sqrt(squares) / (1 + len(tied.anchors) / _ANCHORS_TO_JUDGE)


def held_out_m(tied: Tied) -> np.ndarray:
    """How far (anchors,) each anchor is missed when the tracks are tied without its fold."""
    anchors, misses_m = tied.anchors, np.zeros(len(tied.anchors))
    for fold in range(min(_FOLDS, len(anchors))):
        is_held_out = np.arange(len(anchors)) % _FOLDS == fold
        held_out, rest = anchors.chosen(is_held_out), anchors.chosen(~is_held_out)
        positions = replace(tied, anchors=rest).moved().moved().positions
        misses_m[is_held_out] = np.linalg.norm(positions[held_out.index] - held_out.positions_m[:, :2], axis=1)
    return misses_m
