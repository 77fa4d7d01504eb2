"""Finds the simplest change that explains new CSI, and gives the locator that allows for it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from channelchart.measurements import NO_ANCHORS, Measurements
from channelchart.methods.auto.locator import AutoLocator
from channelchart.methods.auto.splits import runs, some_runs
from channelchart.methods.auto.updating.explanation import Explanation
from channelchart.methods.auto.updating.verdict import MOST_FLAGGED, check, sees_turns, with_honest_radius
from channelchart.methods.auto.updating.words import describe, describe_dead
from channelchart.positioning.drift.baseline import FEWEST_SAMPLES, Baseline
from channelchart.positioning.drift.hardware import Hardware
from channelchart.positioning.drift.matching import match
from channelchart.positioning.drift.responses import Responses
from channelchart.support import progress
from channelchart.support.errors import InputError
from channelchart.support.seeds import stream

_ROWS_USED, _RUN = 1000, 32  # More add time and no precision. Short runs cover the site, and can still be smoothed.
_GAINS_DB = (3.0, 1.0)  # Other users alone can look like a smaller gain than the first, so it must prove itself.
_FEWEST_PLACES, _PLACES_ACROSS = 20, 20  # At fewer, the multipath of a few spots passes for a change.


class Update(NamedTuple):
    """The new `locator`, the `corrections` (arrays, antennas) that its CSI needs, and the `notes` for the user.

    Unless the site `has_changed`, the locator is the old one and the corrections are 1.
    """

    locator: AutoLocator
    corrections: np.ndarray
    notes: tuple[str, ...]
    has_changed: bool


def update(locator: AutoLocator, given: Measurements, has_signal: np.ndarray, seed: int) -> Update:
    """From normalised measurements, of which these samples (a mask) have a signal."""
    if (baseline := locator.baseline) is None:
        raise InputError(
            "This model is from an older version, and keeps no training samples to compare new CSI with. Fit it again "
            "on its own training file, and start from that model."
        )
    if len(baseline.positions) < FEWEST_SAMPLES:
        raise InputError(f"This model knows under {FEWEST_SAMPLES} samples, too few to compare with. Fit a new one.")
    new = _chosen(given if locator.frame is None else given.unchecked_replace(anchors=NO_ANCHORS), has_signal, seed)
    with progress.task("Looking for changes", 4) as advance:
        hardware, finer = _matched(new, baseline)
        advance()
        plain = Explanation.of(locator, new, hardware.only_gains())
        if not np.array_equal(finer.corrections, hardware.corrections):
            trial = Explanation.of(locator, new, finer.only_gains())
            hardware, plain = (finer, trial) if trial.beats(plain) else (hardware, plain)
        advance()
        matched = Explanation.of(locator, new, hardware) if hardware.all_phases.any() else plain
        advance()
        posed = matched.with_poses(new, baseline)
        # Bearings are sharper than matches, unless multipath bends them.
        found = posed if not matched.beats(posed) else matched
        found = found if found.beats(plain) else plain
        found = replace(found, poses=posed.poses).with_cables(new)
        advance()
    check(found, new, baseline)
    changes = describe(found)
    if changes:
        _check_coverage(found, baseline)
    honest, growth = with_honest_radius(found, new, baseline)
    notes = [*changes, *describe_dead(hardware)]
    if growth > 1:
        notes.append(f"A typical radius is {growth:.2f} times as large as before, for what the new samples leave open.")
    if not (has_changed := bool(changes) or growth > 1):
        notes.insert(0, "The hardware shows no change that moves a position, so the model is as it was.")
    if (flagged := found.flagged_share) > MOST_FLAGGED:
        notes.append(
            f"The bearings still meet, but {flagged:.0%} of the new samples are unlike those of training, and `locate` "
            "will flag them. The surroundings may have changed, which only a new fit can learn."
        )
    if new.csi.shape[2] > 1 and not sees_turns(found, new):
        notes.append("Too few bearings cross to tell a small turn from users who stand elsewhere. Anchors would.")
    return Update(honest if has_changed else locator, found.hardware.corrections, tuple(notes), has_changed)


def _chosen(given: Measurements, has_signal: np.ndarray, seed: int) -> Measurements:
    """The samples to work with, in memory."""
    if (count := np.count_nonzero(has_signal)) < FEWEST_SAMPLES:
        raise InputError(f"An update needs at least {FEWEST_SAMPLES} samples with a signal; there are {count}.")
    labels = runs(given, _RUN)[has_signal]
    is_anchor = np.isin(np.arange(len(given)), given.anchors.index)[has_signal]
    new = given.rows(np.flatnonzero(has_signal)[some_runs(labels, _ROWS_USED, is_anchor, stream(seed, "update"))])
    return new.unchecked_replace(csi=np.asarray(new.csi))


def _matched(new: Measurements, baseline: Baseline) -> list[Hardware]:
    """The change with only its plain gains, and with the slight ones too."""
    known_m = np.full((len(new), 2), np.nan)
    known_m[new.anchors.index] = new.anchors.positions_m[:, :2]
    found = match(Responses.of(new.csi, known_m), baseline.responses)
    return [Hardware.of(found, baseline.manifolds, new.csi.shape[1:3], least_db) for least_db in _GAINS_DB]


def _check_coverage(found: Explanation, baseline: Baseline) -> None:
    cell_m = np.ptp(baseline.positions, axis=0).max() / _PLACES_ACROSS
    if (places := len(np.unique(found.belief.positions // cell_m, axis=0))) < _FEWEST_PLACES:
        raise InputError(
            f"The new samples differ from training's, but they come from only {places} places, whose multipath may be "
            f"the cause. Record at {_FEWEST_PLACES} places or more, spread over the site."
        )
