"""The classes that a model file may hold, each under a tag."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from typing import Any

from channelchart.support.errors import InputError

# The module of each of our classes. It loads when a file needs it, and until then no user's class may take the tag.
PACKAGE_TAGS = {
    "network": "charting.network",
    "own-encoder": "charting.own_encoder",
    "angular-features": "features.angular",
    "multipath-features": "features.multipath",
    "own-features": "features.own",
    "slow-features": "features.slow",
    "delay-taps": "features.taps",
    "wideband-features": "features.wideband",
    "site-watch": "methods.auto.changes",
    "heights": "methods.auto.heights",
    "auto-locator": "methods.auto.locator",
    "own-evidence": "methods.auto.own_evidence",
    "inherited-error": "methods.auto.radius",
    "error-radius": "methods.auto.radius",
    "familiarity": "methods.auto.radius",
    "baseline-locator": "methods.baselines",
    "chart-locator": "methods.chart_locator",
    "fingerprint-locator": "methods.fingerprint",
    "training-history": "methods.history",
    "site": "methods.site",
    "aoa-model": "positioning.calibration.aoa",
    "array-model": "positioning.calibration.array_model",
    "line-of-sight": "positioning.calibration.line_of_sight",
    "array-manifold": "positioning.calibration.manifold",
    "pose": "positioning.calibration.pose",
    "receiver": "positioning.calibration.receiver",
    "tdoa-model": "positioning.calibration.tdoa",
    "baseline": "positioning.drift.baseline",
    "area": "positioning.evidence.area",
    "bearings": "positioning.evidence.bearings",
    "centroids": "positioning.evidence.centroids",
    "chart": "positioning.evidence.chart",
    "delays": "positioning.evidence.delays",
    "elevations": "positioning.evidence.elevations",
    "floor-plan": "positioning.evidence.floor_plan",
    "path-loss": "positioning.evidence.path_loss",
    "power": "positioning.evidence.power",
    "radio-map": "positioning.evidence.radio_map",
    "ranges": "positioning.evidence.ranges",
    "signature": "positioning.evidence.signatures",
    "similarity": "positioning.evidence.similarity",
    "grid": "positioning.solver.grid",
    "motion": "positioning.solver.motion",
}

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
    """The objects that a tree describes. Only our classes, and imported ones marked `storable`, can be built."""

    def built(stored: Stored) -> Any:
        if stored.tag in PACKAGE_TAGS:
            import_module(f"channelchart.{PACKAGE_TAGS[stored.tag]}")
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
