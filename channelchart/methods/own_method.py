"""A user's method: `function(measurements, seed, **settings)` returns an object with `locate(measurements)`."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import create_model, field_serializer
from pydantic_core import to_jsonable_python

from channelchart.charting.devices import torch_device
from channelchart.measurements import Measurements
from channelchart.methods.needs import Need
from channelchart.methods.recipe import Fitted, Method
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
