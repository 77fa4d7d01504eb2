"""A user's method: `function(measurements, seed, **settings)` returns an object with `locate(measurements)`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pydantic import create_model, field_serializer
from pydantic_core import to_jsonable_python

from channelchart.charting.devices import torch_device
from channelchart.measurements import NO_ANCHORS, STATIC, Measurements
from channelchart.methods.needs import Need
from channelchart.methods.recipe import Estimate, Fitted, LocateOptions, Method
from channelchart.support.arguments import signature_of
from channelchart.support.errors import InputError
from channelchart.support.settings import Settings
from channelchart.support.user_code import name_of

_CHECKED_TYPES = {key: kind for kind in (bool, int, float, str) for key in (kind, kind.__name__)}


class _OwnSettings(Settings):
    @field_serializer("*", check_fields=False)
    def _as_json(self, value: Any) -> Any:
        """A default may be any object, such as an activation function."""
        return to_jsonable_python(value, fallback=name_of)


def own_method(function: Callable[..., Any]) -> Method:
    """The function's parameters after the first two are its settings, except `device`, which is passed on."""
    try:
        signature = signature_of(function)
        bound = signature.bind_partial("measurements", "seed").arguments
    except TypeError, ValueError:
        raise InputError(
            f"The method {name_of(function)} must be a function of (measurements, seed) that returns a locator."
        ) from None
    fields: dict[str, Any] = {
        name: (_checked_type(parameter), ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in signature.parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        and name not in (*bound, "device")
        and not name.startswith("_")
    }
    settings = create_model("Settings", __base__=_OwnSettings, **fields)
    needs = getattr(getattr(function, "func", function), "needs", ())
    if not (isinstance(needs, list | tuple) and all(isinstance(need, Need) for need in needs)):
        raise InputError(f"{name_of(function)}.needs must be a list of channelchart.Need, not {needs!r:.60}.")
    return Method(settings, partial(_fit, function), tuple(needs), is_normalised=False)


@dataclass(frozen=True, eq=False)
class OwnLocator:
    """Calls a user's `locator`, in their own coordinates and at their own scale, and checks what it returns."""

    locator: Any

    @property
    def uses_context(self) -> bool:
        """Unless the locator denies it, it may read the tracks and anchors of the file that it locates."""
        return bool(getattr(self.locator, "uses_context", True))

    def estimate(self, measurements: Measurements, options: LocateOptions) -> Estimate:
        locate = self.locator.locate
        taken = _taken_by(locate, {"causal": options.causal, "device": options.device})
        if "device" in taken:
            taken["device"] = str(torch_device(options.device))
        if not self.uses_context or (options.causal and "causal" not in taken):
            samples = len(measurements)
            measurements = measurements.unchecked_replace(
                timestamps_s=np.full(samples, np.nan), track=np.full(samples, STATIC), anchors=NO_ANCHORS
            )
        found = locate(measurements, **taken)
        found = found if isinstance(found, Estimate) else Estimate(found)
        return found._replace(positions=self._checked(found.positions, len(measurements)))

    def _checked(self, found: Any, samples: int) -> np.ndarray:
        who = f"`locate` of {type(self.locator).__name__}"
        positions = np.asarray(found.numpy(force=True) if hasattr(found, "requires_grad") else found)
        if positions.shape not in ((samples, 2), (samples, 3)) or positions.dtype.kind not in "iuf":
            gave = f"{positions.dtype} of shape {positions.shape}" if positions.ndim else f"{found!r:.60}"
            raise InputError(f"{who} must return real positions of shape ({samples}, 2 or 3); it gave {gave}.")
        if broken := np.count_nonzero(~np.isfinite(positions).all(axis=1)):
            raise InputError(
                f"{who} gave NaN or infinity for {broken} of the {samples} samples. Check that its training "
                "converges, and that it allows for NaN, which marks a missing value, in the CSI."
            )
        return positions.astype(np.float64)


def _fit(
    function: Callable[..., Any], measurements: Measurements, settings: Settings, seed: int, device: str
) -> Fitted:
    chosen = {name: getattr(settings, name) for name in settings.model_fields_set}
    if "device" in signature_of(function).parameters:
        chosen["device"] = str(torch_device(device))
    locator = function(measurements, seed, **chosen)
    if isinstance(locator, type) or not callable(getattr(locator, "locate", None)):
        raise InputError(
            f"The method {name_of(function)} must return an object with `locate(measurements)`, not {locator!r:.60}. "
            "To score positions that you already have, use evaluate(positions, data)."
        )
    notes = getattr(locator, "notes", ())
    notes = tuple(map(str, notes)) if isinstance(notes, list | tuple) else (str(notes),)
    return Fitted(locator, bool(getattr(locator, "in_metres", False)), notes)


def _checked_type(parameter: inspect.Parameter) -> Any:
    return next((kind for key, kind in _CHECKED_TYPES.items() if key == parameter.annotation), Any)


def _taken_by(function: Callable[..., Any], offered: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in offered.items() if name in signature_of(function).parameters}
