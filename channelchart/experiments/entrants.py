"""The methods of a comparison or a sweep, each under a label and with its own settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from channelchart.methods.registry import METHOD_NAMES, MethodLike, MethodReference, refer_to
from channelchart.scenario import Scenario
from channelchart.support.errors import InputError, unknown_name
from channelchart.support.files import PathLike
from channelchart.support.settings import validate

WithSettings = tuple[MethodLike, Mapping[str, Any]] | Mapping[str, Any]
Methods = MethodLike | Sequence[MethodLike] | Mapping[str, MethodLike | WithSettings]

EVERY_METHOD = "fit"


@dataclass(frozen=True)
class Entrant:
    """A method, and the `settings` that differ from its defaults."""

    method: MethodReference
    settings: Mapping[str, Any] = field(default_factory=dict)


def entrants_of(methods: Methods, folder: PathLike = ".") -> dict[str, Entrant]:
    """By label, which is the method's name unless one is given. Files are relative to `folder`.

    A list holds methods and "LABEL=METHOD". A mapping's values are methods, (method, settings), or settings that
    include "method".
    """
    if isinstance(methods, Mapping):
        labelled = list(methods.items())
    else:
        given = methods if isinstance(methods, Sequence) and not isinstance(methods, str) else [methods]
        labelled = [item.rpartition("=")[::2] if isinstance(item, str) else ("", item) for item in given]
    entrants: dict[str, Entrant] = {}
    given_as: dict[str, Any] = {}
    for label, item in labelled:
        if not isinstance(label, str) or not label.isprintable():
            raise InputError(f"A label in methods must be one line of text, not {label!r}.")
        entrant = _entrant(label, item, folder)
        label = label.strip() or entrant.method.name
        identity = item if entrant.method.is_own or entrant.settings else entrant.method.name
        if given_as.setdefault(label, identity) != identity:
            raise InputError(
                f"Two methods are called {label!r}. Give each a label: LABEL=METHOD, or a dictionary in Python."
            )
        entrants[label] = entrant
    return entrants


def split_overrides(
    overrides: Mapping[str, Any], entrants: Mapping[str, Entrant]
) -> tuple[dict[str, Any], dict[str, Entrant]]:
    """The scenario's overrides, and the entrants with theirs, checked.

    The more specific wins: `fit.KEY` goes to every method that has KEY, `METHOD.KEY` to that method under any label,
    then come the entrant's own settings, and last `LABEL.KEY`. Anything else goes to the scenario.
    """
    scenario: dict[str, Any] = {}
    layers: dict[str, list[dict[str, Any]]] = {label: [{}, {}, dict(e.settings), {}] for label, e in entrants.items()}
    owners = {EVERY_METHOD, *METHOD_NAMES, *entrants, *(entrant.method.name for entrant in entrants.values())}
    for key, value in overrides.items():
        # The longest, since a label may have a full stop in it.
        owner = max((owner for owner in owners if key.startswith(f"{owner}.")), key=len, default=None)
        if owner is None:
            scenario[key] = value
            continue
        name = key.removeprefix(f"{owner}.")
        for label in _takers(owner, name, entrants):
            layers[label][3 if owner == label else int(owner != EVERY_METHOD)][name] = value
    changed = {
        label: replace(entrant, settings={name: value for layer in layers[label] for name, value in layer.items()})
        for label, entrant in entrants.items()
    }
    for label, entrant in changed.items():
        try:
            validate(entrant.method.method.settings, {}, entrant.settings)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
    return scenario, changed


def _entrant(label: str, item: Any, folder: PathLike) -> Entrant:
    method, settings = item, {}
    if isinstance(item, Mapping):
        settings = dict(item)
        method = settings.pop("method", label)
    elif isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Mapping):
        method, settings = item
    if not (isinstance(method, str | MethodReference) or callable(method)):
        raise InputError(f"methods must hold names, functions or (method, settings), not {type(method).__name__}.")
    return Entrant(refer_to(method, folder), settings)


def _takers(owner: str, name: str, entrants: Mapping[str, Entrant]) -> list[str]:
    """The labels that the override `owner.name` is for."""
    if owner in Scenario.model_fields or (owner == EVERY_METHOD and owner in entrants):
        raise InputError(f"{owner}.{name} is ambiguous, since a method is called {owner!r}. Give it another label.")
    known = {
        label: entrant.method.method.settings.model_fields
        for label, entrant in entrants.items()
        if owner in (EVERY_METHOD, label, entrant.method.name)
    }
    if not known:
        raise InputError(f"{owner}.{name} is a setting of {owner}, which is not among the methods. Add it to them.")
    takers = [label for label, names in known.items() if name.partition(".")[0] in names]
    if not takers:
        raise unknown_name("setting", name, sorted(set().union(*known.values())))
    return takers
