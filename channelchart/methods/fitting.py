"""Fits a named method to measurements."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from channelchart.charting.constraints import Constraints
from channelchart.charting.devices import check_device, reporting_memory
from channelchart.measurements import Anchors, MeasurementsLike, as_measurements
from channelchart.measurements.degrees import check_metres
from channelchart.measurements.junk_text import junk_notes
from channelchart.methods.admission import Admitted, check_needs, check_top_speed
from channelchart.methods.history import TrainingHistory
from channelchart.methods.model import Model
from channelchart.methods.recipe import Method
from channelchart.methods.registry import METHOD_NAMES, MethodLike, get_method, refer_to
from channelchart.methods.site import Site, without
from channelchart.methods.start_from import updated
from channelchart.support.arguments import check_argument
from channelchart.support.errors import InputError
from channelchart.support.settings import validate
from channelchart.support.threads import own_threads
from channelchart.version import __version__

if TYPE_CHECKING:
    from channelchart.charting.terms import Term
    from channelchart.positioning import Evidence

# An alias is evaluated only on demand, so `inspect.signature(fit)` works although these classes load late.
type PiecesOfEvidence = Sequence[Evidence] | Evidence
type Terms = Sequence[Term] | Term


def fit(
    measurements: MeasurementsLike,
    method: MethodLike = "auto",
    *,
    anchors: Annotated[Anchors | None, "Use Anchors(index, positions_m) or data.reveal_anchors(0.1)."] = None,
    max_speed: float | None = None,
    floor_plan: Any = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    evidence: PiecesOfEvidence = (),
    features: Callable[[np.ndarray], Any] | None = None,
    encoder: Callable[..., Any] | None = None,
    terms: Terms = (),
    constraints: Sequence[Constraints] | Constraints = (),
    start_from: Model | None = None,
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
        features: in place of the network's input, a function from CSI (n, arrays, antennas, subcarriers) to real
            numbers (n, *shape). The CSI is scaled to a median RMS of 1, and missing values are 0.
        encoder: in place of the network, a torch module from (n, *shape) to (n, dimensions), or a function or class
            that makes one from (shape, dimensions).
        terms: further loss terms, which see the chart in units where its spread is about 1.
        constraints: further `Constraints` on the rows of the measurements, in their metres.
        start_from: a model of `auto` to bring up to date instead, for changed gains, phases, delays and turned arrays.
            The result keeps its frame, and its notes say what has changed. No anchors are needed.
    """
    reference = refer_to(method)
    recipe = reference.method
    chosen = validate(recipe.settings, {}, settings)
    check_device(device)
    stated = {"anchors": anchors, "max_speed_mps": max_speed, "floor_plan": floor_plan}
    overrides = {name: value for name, value in stated.items() if value is not None}
    given = replace(as_measurements(measurements), **overrides)
    check_top_speed(given)
    check_metres(given)
    offered = {
        "evidence": evidence,
        "features": features,
        "encoder": encoder,
        "terms": terms,
        "constraints": constraints,
    }
    if start_from is not None:
        fixed = {"method": None if reference.name == "auto" else method, "settings": settings or None}
        _check_only_data(fixed | {"max_speed": max_speed, "floor_plan": floor_plan} | offered)
        return updated(start_from, given, seed)
    given, junk, levels, site = Admitted.of(given, recipe.is_normalised)
    parts = _in_site(offered, reference.name, recipe, site)
    # A user's function gets a copy, so that the next method finds the data unchanged.
    seen = site.normalised(given) if recipe.is_normalised else deepcopy(given)
    check_needs(reference.name, recipe, seen)
    with own_threads() if recipe.is_normalised else nullcontext(), reporting_memory():
        fitted = recipe.fit(seen, chosen, seed, device, **parts)
    used = (fitted.settings or chosen).model_dump(mode="json")
    if isinstance(inner := fitted.locator, Model):  # The user's function called `fit` itself.
        history = replace(TrainingHistory.of(without(given, inner.site.left_out)), labels=inner.history.labels)
        return replace(inner, method=reference.name, settings=inner.settings | used, seed=seed, history=history)
    notes = (*junk_notes(junk, site.shape), *fitted.notes)
    if (silent := levels == 0).any():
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


def _in_site(offered: dict[str, Any], name: str, recipe: Method, site: Site) -> dict[str, Any]:
    """The parts that were given, for normalised measurements."""
    parts = {key: part for key, part in offered.items() if not _is_left_out(part)}
    for key in parts.keys() - recipe.parts:
        takers = ", ".join(other for other in METHOD_NAMES if key in get_method(other).parts)
        raise InputError(f"{name} takes no {key}. Leave {key} out, or use one of these methods: {takers}.")
    for key in parts.keys() & {"evidence", "terms", "constraints"}:
        parts[key] = list(parts[key]) if isinstance(parts[key], list | tuple) else [parts[key]]
    if "terms" in parts:
        from channelchart.charting.terms import Term

        check_argument("terms", offered["terms"], Sequence[Term] | Term)
    if "evidence" in parts:
        from channelchart.methods.auto.own_evidence import OwnEvidence

        parts["evidence"] = [OwnEvidence.of(piece, site) for piece in parts["evidence"]]
    if "constraints" in parts:
        parts["constraints"] = [group.counted_from(site.origin_m) for group in parts["constraints"]]
    return parts


def _check_only_data(options: dict[str, Any]) -> None:
    if names := [name for name, value in options.items() if not _is_left_out(value)]:
        raise InputError(
            f"An update keeps the model's own {', '.join(names)}. Leave that out, or fit a new model, without "
            "--start-from (start_from=)."
        )


def _is_left_out(part: Any) -> bool:
    return part is None or (isinstance(part, list | tuple) and not part)
