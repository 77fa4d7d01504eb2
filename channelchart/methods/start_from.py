"""`fit(..., start_from=model)`: the same model, brought up to date for hardware that has drifted."""

from dataclasses import replace

import numpy as np

from channelchart.measurements import Measurements
from channelchart.methods.history import TrainingHistory
from channelchart.methods.levels import sample_levels
from channelchart.methods.model import Model
from channelchart.methods.site import Site, without
from channelchart.support.errors import InputError
from channelchart.support.threads import own_threads
from channelchart.version import __version__

_SAME_PLACE = 0.5  # Of an array's size: the most by which its surveyed centre may move, as it does on a turned mount.


def updated(model: Model, given: Measurements, seed: int) -> Model:
    """The notes of the result say what has changed."""
    from channelchart.methods.auto.locator import AutoLocator
    from channelchart.methods.auto.updating.update import update

    if not isinstance(model.locator, AutoLocator):
        raise InputError(
            f"Only a model of auto can be brought up to date, and this one is of {model.method}. Fit a new model, "
            "without --start-from (start_from=)."
        )
    site = _resurveyed(model.site, given)
    cleaned = without(given, site.left_out)
    cleaned = cleaned.unchecked_replace(anchors=model.history.admitted(cleaned))
    levels = sample_levels(cleaned.csi)
    with own_threads():
        result = update(model.locator, site.normalised(cleaned), levels > 0, seed)
    if not result.has_changed:
        return replace(model, site=site, notes=result.notes)
    return replace(
        model,
        site=_corrected(site, result.corrections, cleaned, levels),
        locator=result.locator,
        notes=result.notes,
        history=_joined(model.history, TrainingHistory.of(cleaned)),
        package_version=__version__,
    )


def _resurveyed(site: Site, given: Measurements) -> Site:
    """With the new file's survey, in which arrays may have turned. Only the CSI says by how much."""
    old_m, new_m = site.antenna_positions_m, given.antenna_positions_m
    if old_m is not None and new_m is not None and old_m.shape == new_m.shape:
        moves_m, sizes_m = (np.linalg.norm(own, axis=1) for own in ((new_m - old_m).mean(1), np.ptp(old_m, axis=1)))
        if (moves_m <= _SAME_PLACE * sizes_m).all():
            site = replace(site, antenna_positions_m=new_m)
    site.check_hardware(given)
    return site


def _corrected(site: Site, corrections: np.ndarray, cleaned: Measurements, levels: np.ndarray) -> Site:
    """A site that undoes the change, and expects the levels that the hardware now gives."""
    rows = np.flatnonzero(levels)[:: 1 + len(levels) // 1000]
    growth = float(np.median(levels[rows] / sample_levels(cleaned.csi[rows] * corrections[..., None])))
    (low, high), (least, most) = site.usual_levels, site.extreme_levels
    before = 1 if site.corrections is None else site.corrections
    return replace(
        site,
        level=growth * site.level,
        usual_levels=(growth * low, growth * high),
        extreme_levels=(min(growth * least, float(levels[rows].min())), max(growth * most, float(levels[rows].max()))),
        corrections=(growth * before * corrections).astype(np.complex64),
    )


def _joined(old: TrainingHistory, new: TrainingHistory) -> TrainingHistory:
    labels = None if old.labels is None or new.labels is None else np.r_[old.labels, new.labels]
    return TrainingHistory(np.r_[old.samples, new.samples], np.r_[old.anchors, new.anchors], labels)
