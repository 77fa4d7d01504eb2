"""Anchors as evidence. An exact one pins its sample, and a rough one is added to its evidence with a heavy tail."""

from dataclasses import replace

import numpy as np

from channelchart.measurements import Anchors
from channelchart.positioning.belief import Belief
from channelchart.positioning.likelihood import Likelihood, squared_distances
from channelchart.positioning.solver.motion import Chain, Motion
from channelchart.positioning.solver.motion_fit import learn_motion

_ANCHORS_TO_LEARN_MOTION = 20  # Fewer say less of the speed than the top speed does.
_FREEDOM = 10  # Nearly the Gaussian that `error_m` describes, until a fix is far off.


def anchor_information(anchors: Anchors, spread_m: float, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The anchors' information (samples, d, d) and shift (samples, d) about `origins` (samples, d), with `spread_m`
    added to their errors."""
    size = origins.shape[1]
    information, shift = np.zeros((*origins.shape, size)), np.zeros(origins.shape)
    precision = 1 / (spread_m**2 + anchors.error_m[:, None] ** 2)
    if len(anchors):
        offsets = anchors.positions_m[:, :size] - origins[anchors.index]
        information[anchors.index] = precision[..., None] * np.eye(size)
        shift[anchors.index] = precision * offsets
    return information, shift


def with_anchors(likelihood: Likelihood, anchors: Anchors, samples: int) -> Likelihood:
    """The likelihood times Student's t at each anchor, as narrow as its error and the blur allow.

    An exact anchor's peak replaces its sample's own evidence, and has no heavy tail.
    """
    slot = np.full(samples, -1)
    slot[anchors.index] = np.arange(len(anchors))

    def anchored(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
        result, is_anchor = np.array(likelihood(rows, points, blur_m)), slot[rows] >= 0
        points, blur_m = (values if len(values) == 1 else values[is_anchor] for values in (points, blur_m))
        own = slot[rows[is_anchor], None]
        misfit = squared_distances(points, anchors.positions_m[own]) / (blur_m**2 + anchors.error_m[own] ** 2)
        rough = result[is_anchor] - (_FREEDOM + points.shape[2]) / 2 * np.log1p(misfit / _FREEDOM)
        result[is_anchor] = np.where(anchors.error_m[own] > 0, rough, -misfit / 2)
        return result

    return anchored if len(anchors) else likelihood


def interpolate(chain: Chain, anchors: Anchors) -> tuple[Belief, Motion]:
    """Positions from the anchors and the motion alone, and the motion that fits the anchors."""
    known = Belief.certain(anchors.positions_m, chain.dimensions)
    middle, extent = known.positions.mean(0), np.ptp(known.positions, axis=0).max() or 1.0
    information, shift = anchor_information(anchors, chain.anchor_spread_m, np.tile(middle, (chain.samples, 1)))
    information += np.eye(chain.dimensions) / (100 * extent) ** 2  # Keeps a sample far from all anchors finite.
    if chain.is_linked[anchors.index].sum() >= _ANCHORS_TO_LEARN_MOTION:
        chain = replace(chain, motion=learn_motion(chain, information, shift))
    found = chain.smooth(information, shift)
    belief, is_exact = Belief(found.positions + middle, found.covariance), anchors.error_m == 0
    return belief.updated(anchors.index[is_exact], known.rows(is_exact)), chain.motion
