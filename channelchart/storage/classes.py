"""The classes that a model file may hold, each under a tag."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from channelchart.support.errors import InputError

# Listed here because modules load on demand: a user's class must not take a tag before ours has claimed it.
PACKAGE_TAGS = frozenset(
    """site training-history network chart-locator baseline-locator fingerprint-locator
    angular-features delay-taps wideband-features multipath-features slow-features own-features own-encoder
    auto-locator error-radius familiarity heights site-watch baseline own-evidence grid motion
    area bearings centroids chart delays elevations floor-plan inherited-error
    power path-loss radio-map ranges similarity signature
    array-model array-manifold pose aoa-model line-of-sight tdoa-model receiver""".split()  # noqa: SIM905
)

_classes: dict[str, type] = {}
_tags: dict[type, str] = {}


@dataclass(frozen=True)
class Stored:
    """An object as a file holds it: its class's `tag`, and its `fields` by name."""

    tag: str
    fields: dict[str, Any]


def storable[C: type](tag: str) -> Callable[[C], C]:
    """Lets a dataclass be saved under `tag`, which no other class may have.

    Fields hold arrays, numbers, text, None, tuples, lists, dicts with text keys, and other storables. They must hold
    every number that the result depends on, since a constant in the code may change after a model is saved.
    """

    def register(kind: C) -> C:
        if not is_dataclass(kind):
            raise InputError(f"@storable needs a dataclass, which {kind.__qualname__} is not. Put @dataclass below it.")
        if tag in PACKAGE_TAGS and not kind.__module__.startswith("channelchart."):
            raise InputError(f"The tag {tag!r} is already registered by channelchart. Choose another.")
        # Running a notebook's cell again defines the same class anew, which is no clash.
        if _name(holder := _classes.get(tag, kind)) != _name(kind):
            raise InputError(f"The tag {tag!r} is already registered by {_name(holder)}. Choose another.")
        _classes[tag], _tags[kind] = kind, tag
        return kind

    return register


def to_stored(value: Any) -> Stored:
    """One object, with its fields as they are."""
    if type(value) not in _tags:
        raise InputError(
            f"A {type(value).__qualname__} cannot be saved. Make its class a dataclass of arrays and plain values, "
            'and mark it @channelchart.storable("a-tag").'
        )
    return Stored(_tags[type(value)], {field.name: getattr(value, field.name) for field in fields(value) if field.init})


def build(tree: Any) -> Any:
    """The objects that a tree describes. Only classes marked `storable`, in modules already imported, can be built."""

    def built(stored: Stored) -> Any:
        if stored.tag not in _classes:
            raise InputError(
                f"it holds a {stored.tag!r}; if that class is your own, import its module before loading the model, "
                "or name its file with --code FILE.py"
            )
        return _classes[stored.tag](**stored.fields)

    return rewritten(tree, built)


def rewritten(tree: Any, rewrite: Callable[[Stored], Any]) -> Any:
    """The tree with each `Stored` replaced by its rewrite, from the leaves up."""
    match tree:
        case Stored():
            return rewrite(Stored(tree.tag, rewritten(tree.fields, rewrite)))
        case Mapping():
            return {key: rewritten(item, rewrite) for key, item in tree.items()}
        case tuple() | list():
            return type(tree)(rewritten(item, rewrite) for item in tree)
    return tree


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
