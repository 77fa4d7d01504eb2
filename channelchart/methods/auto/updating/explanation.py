"""One account of what has changed, and how well the new samples fit the model under it."""

from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np

from channelchart.measurements import Measurements
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS
from channelchart.methods.auto.locator import AutoLocator
from channelchart.positioning import Bearings, Belief, Delays, Elevations, Evidence
from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.drift.baseline import Baseline
from channelchart.positioning.drift.geometry import SLOPE, TERMS, Geometry, PoseChanges, changed
from channelchart.positioning.drift.hardware import Hardware
from channelchart.positioning.drift.parts import site_parts, standard_errors
from channelchart.positioning.likelihood import combine, log_likelihood_at
from channelchart.positioning.solver import Tracks

_BETTER = 3.0  # Standard errors.
_LATE = 1.5  # Times the noise of a delay.


@dataclass(frozen=True, eq=False)
class Explanation:
    """The `locator` reads CSI in which the `hardware` change is undone.

    Attributes:
        observed, belief, fits: what it read of the new samples, where it put them without their anchors, and their
            log-likelihoods (samples,) there.
        poses: what the bearings say of the arrays. The locator allows for that only if it `has_new_poses`.
        delays_s: by array, the changes of its cable's delay that the locator allows for.
    """

    hardware: Hardware
    locator: AutoLocator
    observed: list[np.ndarray]
    belief: Belief
    fits: np.ndarray
    poses: PoseChanges | None = None
    has_new_poses: bool = False
    delays_s: dict[int, float] = field(default_factory=dict)

    @classmethod
    def of(cls, locator: AutoLocator, new: Measurements, hardware: Hardware) -> Self:
        undone = new.unchecked_replace(csi=new.csi * hardware.corrections[..., None])
        return cls._solved(locator, new, hardware, locator.observe(undone))

    @classmethod
    def _solved(cls, locator: AutoLocator, new: Measurements, hardware: Hardware, observed: list[np.ndarray]) -> Self:
        likelihoods = locator.likelihoods(observed)
        belief = locator.solve(likelihoods, Tracks.of(new)).belief
        fits = log_likelihood_at(combine(likelihoods, locator.familiarity.weights or locator.weights), belief)
        return cls(hardware, locator, observed, belief, fits)

    @property
    def bearings(self) -> tuple[Bearings, np.ndarray] | None:
        """That evidence with its links, if the model has it."""
        pieces = zip(self.locator.evidence, self.observed, strict=True)
        return next(((piece, links) for piece, links in pieces if type(piece) is Bearings), None)

    @property
    def flagged_share(self) -> float:
        """Of the new samples, those that fit worse than nearly all of training's."""
        return float(np.mean(self.fits < self.locator.familiarity.least_fit))

    def beats(self, other: Explanation) -> bool:
        """Whether the samples fit better, all over the site."""
        gains = np.array([(self.fits - other.fits)[rows].mean() for rows in site_parts(self.belief.positions)])
        return bool(gains.mean() > _BETTER * standard_errors(gains))

    def with_poses(self, new: Measurements, baseline: Baseline) -> Self:
        """With the slopes and poses under which the bearings meet each other and the anchors."""
        if self.bearings is None:
            return self
        bearings, links = self.bearings
        numbers, anchors = [array.manifold.index for array in bearings.arrays], new.anchors
        starts = self.hardware.slopes[numbers]
        # The links were read with these slopes undone.
        arrays = [_reposed(array, np.zeros(TERMS), slope) for array, slope in zip(bearings.arrays, starts, strict=True)]
        positions, spreads_m = self.belief.positions.copy(), np.full(len(new), np.inf)
        positions[anchors.index] = anchors.positions_m[:, :2]
        spreads_m[anchors.index] = np.hypot(anchors.error_m, 1e-4 * self.locator.grid.cell_m)
        geometry = Geometry(arrays, links, positions, spreads_m)
        poses = geometry.changes(starts, self.hardware.is_rephased[numbers], baseline.pulls)

        # Fingerprints cannot turn with an array, so the CSI gets the slope that undoes the turn on average.
        slopes = self.hardware.slopes.copy()
        for array, terms in zip(bearings.arrays, poses.terms, strict=True):
            shifts = changed(array.pose, terms).cosines(baseline.positions) - array.pose.cosines(baseline.positions)
            slopes[array.manifold.index, : array.manifold.rank] = shifts.mean(0)
        hardware = replace(self.hardware, slopes=slopes)
        if not poses.terms.any() and not starts.any():
            return replace(self, poses=poses)
        terms_of = dict(zip(numbers, poses.terms, strict=True))
        evidence = tuple(_with_poses(piece, terms_of, slopes) for piece in self.locator.evidence)
        found = self.of(replace(self.locator, evidence=evidence), new, hardware)
        return replace(found, poses=poses, has_new_poses=True)

    def with_cables(self, new: Measurements) -> Self:
        """With new cable delays, if the arrays share a clock and some have clearly changed."""
        slot = next((slot for slot, piece in enumerate(self.locator.evidence) if isinstance(piece, Delays)), None)
        if slot is None:
            return self
        evidence, positions, links = list(self.locator.evidence), self.belief.positions, self.observed[slot]
        delays = cast("Delays", evidence[slot])
        deployment, tdoa = Deployment(delays.arrays), delays.tdoa
        arrivals = deployment.arrivals(links, deployment.los_priors(links, positions))
        moves_m = tdoa.with_cables_of(arrivals, positions).cables_m - tdoa.cables_m
        # Only differences count, so they are taken from the array that most others agree with.
        gaps_m = (moves_m - moves_m[:, None] + tdoa.period_m / 2) % tdoa.period_m - tdoa.period_m / 2
        moves_m = gaps_m[np.sqrt(abs(gaps_m)).sum(1).argmin()]
        moves_m = moves_m * (abs(moves_m) > _LATE * tdoa.spreads_m)
        if not moves_m.any():
            return self
        evidence[slot] = replace(delays, tdoa=replace(tdoa, cables_m=tdoa.cables_m + moves_m))
        found = self._solved(replace(self.locator, evidence=tuple(evidence)), new, self.hardware, self.observed)
        pairs = zip(delays.arrays, moves_m.tolist(), strict=True)
        delays_s = {array.manifold.index: move_m / SPEED_OF_LIGHT_MPS for array, move_m in pairs if move_m}
        found = replace(found, poses=self.poses, has_new_poses=self.has_new_poses, delays_s=delays_s)
        return found if found.beats(self) else self


def _with_poses(piece: Evidence, terms_of: dict[int, np.ndarray], slopes: np.ndarray) -> Evidence:
    if isinstance(piece, Elevations):
        return replace(piece, bearings=_with_poses(piece.bearings, terms_of, slopes))  # type: ignore[arg-type]
    if not isinstance(piece, Bearings | Delays):
        return piece
    arrays = (_reposed(array, terms_of[array.manifold.index], slopes[array.manifold.index]) for array in piece.arrays)
    return replace(piece, arrays=tuple(arrays))


def _reposed(array: ArrayModel, terms: np.ndarray, slope: np.ndarray) -> ArrayModel:
    """After the change that the `terms` describe, for CSI in which this `slope` (3,) is undone."""
    terms = terms.copy()
    terms[SLOPE] -= slope
    return replace(array, pose=changed(array.pose, terms))
