"""Refuses an explanation that the new samples contradict, and widens the radius for what it leaves in doubt."""

from dataclasses import replace
from typing import NoReturn

import numpy as np
from scipy.spatial import KDTree

from channelchart.measurements import NO_ANCHORS, Measurements
from channelchart.methods.auto.locator import AutoLocator
from channelchart.methods.auto.updating.explanation import Explanation
from channelchart.positioning import Similarity
from channelchart.positioning.belief import RADIUS_IN_SPREADS
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.receiver import is_present
from channelchart.positioning.drift.baseline import Baseline
from channelchart.positioning.drift.geometry import SLOPE, link_fits
from channelchart.positioning.drift.parts import standard_errors
from channelchart.positioning.drift.responses import Responses
from channelchart.positioning.solver import Tracks
from channelchart.support.errors import InputError

MOST_FLAGGED = 0.25  # Of the samples. An unchanged site has a few in a hundred.
_SHARP_FIT = 2.0  # Of a link, over unrelated bearings: three such arrays vouch for a position.
_MOST_MISSED = 0.5  # Of the anchors, by more than their radius.
_ROUGHER, _ROUGHEST = 1.5, 3.0  # Times training's errors of an array's angles: widen the radius, and refuse.
_LEAST_LIKENESS, _CLEARLY_LIKE = 0.3, 0.1  # Of training's likeness; and the least of that which tells anything.
_CHANCE = 2.0  # Standard errors, by which other routes alone change a fit.
_SAME_VISIT = 8  # References so near in the file may be neighbours on a track.
_FEWEST_REVISITS = 100
_FRAME_ARRAYS = 3  # Any two bearings meet.
_NEGLIGIBLE = 0.25  # Of the median radius.


def check(found: Explanation, new: Measurements, baseline: Baseline) -> None:
    """Raises an InputError unless the `new` samples now look as training's did."""
    _check_frame(found, new)
    if (unlike := np.flatnonzero(_is_unlike(found, new, baseline))).size:
        _refuse(f"The antennas of {_arrays(unlike)} no longer respond as they did at the same places")
    if found.bearings and found.poses:
        numbers = np.array([array.manifold.index for array in found.bearings[0].arrays])
        if (rough := numbers[_roughness(found, baseline) > _ROUGHEST]).size:
            _refuse(f"The bearings of {_arrays(rough)} no longer meet the others")
        slot, usual_m = found.poses.moves_m.argmax(), np.median(_radii_m(found, new))
        if found.poses.moves_m[slot] > usual_m:
            unit = "m" if found.locator.radius else "chart units"
            _refuse(
                f"Array {numbers[slot]} (from 0) seems to have moved by {found.poses.moves_m[slot]:.2g} {unit} or so"
            )
    if (flagged := found.flagged_share) > MOST_FLAGGED and not _bearings_vouch(found):
        _refuse(f"{flagged:.0%} of the new samples are unlike those of training")
    anchors = new.anchors
    errors_m = np.linalg.norm(found.belief.positions[anchors.index] - anchors.positions_m[:, :2], axis=1)
    missed = np.count_nonzero(errors_m > np.hypot(_radii_m(found, new)[anchors.index], 2 * anchors.error_m))
    if missed > max(2, _MOST_MISSED * len(anchors)):
        _refuse(f"The model misses {missed} of the {len(anchors)} new anchors that were tried")


def with_honest_radius(found: Explanation, new: Measurements, baseline: Baseline) -> tuple[AutoLocator, float]:
    """The locator, whose radius allows for rougher angles and for the errors of the new poses; and the factor by
    which a typical radius has grown."""
    locator, radius = found.locator, found.locator.radius
    if radius is None or found.poses is None:
        return locator, 1.0
    before_m, roughness = np.median(_radii_m(found, new)), _roughness(found, baseline)
    factor = float(roughness.max()) if roughness.max() > _ROUGHER else 1.0
    doubt_m = RADIUS_IN_SPREADS * found.poses.doubt_m * found.hardware.all_phases.any()
    if factor == 1 and doubt_m < _NEGLIGIBLE * before_m:
        return locator, 1.0
    scales = factor * np.array([radius.lone, radius.tracked, radius.causal])
    floors_m = tuple(np.hypot(radius.floors_m, doubt_m / scales).tolist())
    radius = replace(
        radius, lone=float(scales[0]), tracked=float(scales[1]), causal=float(scales[2]), floors_m=floors_m
    )
    if factor > 1:  # So that the next update does not count it again.
        baseline = replace(baseline, link_fits=np.fmin(baseline.link_fits, _link_fits(found).mean(0)))
    locator = replace(locator, radius=radius, baseline=baseline)
    return locator, float(np.median(_radii_m(replace(found, locator=locator), new)) / before_m)


def sees_turns(found: Explanation, new: Measurements) -> bool:
    """Whether anything would show that all of an array's bearings are off by the same angle."""
    if found.bearings and found.poses:
        arrays = found.bearings[0].arrays
        is_shown = len(new.anchors) >= _FRAME_ARRAYS or Deployment(arrays).can_triangulate
        slopes = found.poses.is_visible[:, SLOPE]
        heard = np.flatnonzero(is_present(found.bearings[1]).any(0))
        if is_shown and all(slopes[slot, : arrays[slot].manifold.rank].all() for slot in heard):
            return True
        if len(arrays) == new.csi.shape[1]:
            return False
    return new.csi.shape[1] >= _FRAME_ARRAYS


def _bearings_vouch(found: Explanation) -> bool:
    return bool(found.bearings and np.count_nonzero(_link_fits(found).mean(0) > _SHARP_FIT) >= _FRAME_ARRAYS)


def _check_frame(found: Explanation, new: Measurements) -> None:
    # Behind walls few bearings cross, but the multipath of several arrays still tells one place from another.
    has_fingerprints = any(isinstance(piece, Similarity) for piece in found.locator.evidence)
    is_kept = sees_turns(found, new) or (has_fingerprints and _stand_apart(found, new))
    if found.hardware.all_phases.any() and not is_kept:
        raise InputError(
            "The antennas' phases have changed, but these arrays alone cannot tell that from users who stand "
            "elsewhere, so the model's frame would be lost. Add ten or so anchors to the new samples (--anchors)."
        )


def _stand_apart(found: Explanation, new: Measurements) -> bool:
    """Whether there are enough arrays, and they are not known to be the sectors of one mast."""
    is_one_mast = found.bearings and not Deployment(found.bearings[0].arrays).can_triangulate
    return new.csi.shape[1] >= _FRAME_ARRAYS and not is_one_mast


def _refuse(finding: str) -> NoReturn:
    raise InputError(
        f"{finding}, and no gain, turn, delay or new phases explain that. If the hardware has been moved or rewired, "
        "or the site or the users' area has changed, fit a new model, without --start-from (start_from=)."
    )


def _arrays(numbers: np.ndarray) -> str:
    return f"array{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))} (from 0)"


def _radii_m(found: Explanation, new: Measurements) -> np.ndarray:
    radius, tracks = found.locator.radius, replace(Tracks.of(new), anchors=NO_ANCHORS)
    if radius is None:
        return found.belief.radius()
    return radius(found.belief, tracks, np.zeros(len(new), bool), causal=False)


def _link_fits(found: Explanation) -> np.ndarray:
    assert found.bearings is not None
    return link_fits(found.bearings[0].arrays, found.bearings[1], found.belief.positions)


def _roughness(found: Explanation, baseline: Baseline) -> np.ndarray:
    """How many times wider each array's errors surely are than in training. A density falls as σ to its axes."""
    assert found.bearings is not None
    ranks = [array.manifold.rank for array in found.bearings[0].arrays]
    fits = _link_fits(found)
    return np.exp(np.nan_to_num(baseline.link_fits - fits.mean(0) - _CHANCE * standard_errors(fits)) / ranks)


def _is_unlike(found: Explanation, new: Measurements, baseline: Baseline) -> np.ndarray:
    """Which arrays' beams are far less like those of the nearest reference than the references' are like each other."""
    old, ours = (
        baseline.responses,
        Responses.of(new.csi * found.hardware.corrections[..., None], found.belief.positions),
    )
    rows, tree = np.arange(len(old.positions)), KDTree(old.positions)
    if len(rows) < _FEWEST_REVISITS:
        return np.zeros(0, bool)
    gaps_m, nearest = tree.query(old.positions, 2 * _SAME_VISIT + 2)
    other_visit = (abs(nearest - rows[:, None]) > _SAME_VISIT).argmax(1)
    usual = _likeness(old.beams, old.beams[nearest[rows, other_visit]])
    new_gaps_m, new_nearest = tree.query(ours.positions)
    is_near = new_gaps_m <= np.quantile(gaps_m[rows, other_visit], 0.75)
    if is_near.sum() < _FEWEST_REVISITS:
        return np.zeros(0, bool)
    now = _likeness(ours.beams[is_near], old.beams[new_nearest[is_near]])
    return (usual > _CLEARLY_LIKE) & ours.beams[is_near].any((0, 2)) & (now < _LEAST_LIKENESS * usual)


def _likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """By how much (arrays,) the squared cosine of paired beams (n, arrays, antennas) exceeds that of chance pairs."""
    shuffled = np.random.default_rng(0).permutation(second)
    return (abs(np.vecdot(first, second)) ** 2 - abs(np.vecdot(first, shuffled)) ** 2).mean(0)
