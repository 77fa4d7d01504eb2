"""Fits a named method to measurements."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from channelchart.charting.devices import check_device
from channelchart.measurements import Anchors, Measurements, as_measurements
from channelchart.measurements.degrees import check_metres
from channelchart.measurements.junk import find_junk, probe_rows
from channelchart.measurements.junk_text import junk_notes
from channelchart.methods.history import TrainingHistory
from channelchart.methods.model import Model
from channelchart.methods.recipe import Method
from channelchart.methods.registry import MethodLike, refer_to
from channelchart.methods.site import Site, sample_levels, without
from channelchart.support.errors import InputError
from channelchart.support.settings import validate
from channelchart.support.threads import own_threads
from channelchart.version import __version__

if TYPE_CHECKING:
    from channelchart.positioning import Evidence

MIN_SAMPLES = 4


def fit(
    measurements: Measurements | Any,
    method: MethodLike = "auto",
    *,
    anchors: Anchors | None = None,
    max_speed: float | None = None,
    floor_plan: Any = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    evidence: "Sequence[Evidence]" = (),
) -> Model:
    """Learns a chart.

    Args:
        measurements: Measurements, a Dataset (its truth is not read), or CSI (samples, arrays, antennas, subcarriers).
        method: a name, or a function of (measurements, seed), also given as "mine.py:name" or "package.module:name".
        anchors: samples of known position, in place of the measurements' own, which `locate` then ignores too.
        max_speed: the users' top speed in m/s, in place of the measurements' own.
        floor_plan: where users can be, in place of the measurements' own: a shapely polygon, GeoJSON or its file.
        seed: the same seed gives the same model on the same machine.
        settings: changes to the method's defaults, such as {"steps": 2000}.
        device: "auto", "cpu" or "cuda[:N]".
        evidence: for `auto`, evidence of your own to weigh beside the package's; see `positioning.Evidence`.
    """
    reference = refer_to(method)
    recipe = reference.method
    chosen = validate(recipe.settings, {}, settings)
    check_device(device)
    if not isinstance(anchors, Anchors | None):
        raise InputError("anchors must be Anchors(index, positions_m), such as those of data.reveal_anchors(0.1).")
    stated = {"anchors": anchors, "max_speed_mps": max_speed, "floor_plan": floor_plan}
    overrides = {name: value for name, value in stated.items() if value is not None}
    given = replace(as_measurements(measurements), **overrides)  # type: ignore[arg-type]
    check_metres(given)
    junk = find_junk(given.csi[probe_rows(given.csi.shape)]) if recipe.is_normalised else None
    left_out = junk and junk.mask(given.csi.shape[1:])
    given = without(given, left_out)
    levels = sample_levels(given.csi)
    site, silent = Site.of(given, levels, left_out), levels == 0
    if (live := np.count_nonzero(levels)) < MIN_SAMPLES:
        raise InputError(f"A chart needs at least {MIN_SAMPLES} samples with a signal; there are {live}.")
    parts = {"evidence": _own_evidence(evidence, recipe, site)} if evidence else {}
    if recipe.is_normalised:
        with own_threads():
            fitted = recipe.fit(site.normalised(given), chosen, seed, device, **parts)
    else:
        fitted = recipe.fit(deepcopy(given), chosen, seed, device)  # The next method must find the data unchanged.
    used = (fitted.settings or chosen).model_dump(mode="json")
    if isinstance(inner := fitted.locator, Model):  # The user's function called `fit` itself.
        history = replace(TrainingHistory.of(without(given, inner.site.left_out)), labels=inner.history.labels)
        return replace(inner, method=reference.name, settings=inner.settings | used, seed=seed, history=history)
    notes = (*(junk_notes(junk, site.shape) if junk else ()), *fitted.notes)
    if silent.any():
        notes += (f"{silent.sum()} samples are all zero or missing; `locate` flags them as unfamiliar.",)
    return Model(
        method=reference.name,
        settings=used,
        seed=seed,
        max_speed_mps=given.max_speed_mps,
        package_version=__version__,
        in_metres=bool(fitted.in_metres),
        notes=notes,
        site=site,
        history=TrainingHistory.of(given, fitted.discounted),
        locator=fitted.locator,
    )


def _own_evidence(evidence: "Sequence[Evidence]", recipe: Method, site: Site) -> "list[Evidence]":
    from channelchart.methods.auto import OwnEvidence

    if not recipe.takes_evidence:
        raise InputError('Only method="auto" takes evidence. Use that, or leave evidence out.')
    return [OwnEvidence.of(piece, site) for piece in (evidence if isinstance(evidence, list | tuple) else [evidence])]
