"""Upgrades the tree of a model from format 2 to format 3, which only adds fields."""

from typing import Any

from channelchart.storage.classes import Stored, rewritten

# By tag, with the values under which a model locates as it did.
_ADDED: dict[str, dict[str, Any]] = {
    "line-of-sight": {"grid": None, "visibility": None},
    "error-radius": {"inherited": None},
    "site": {"corrections": None},
    "auto-locator": {"baseline": None},
    "signature": {"learned": None},
}


def upgrade(tree: dict[str, Any]) -> dict[str, Any]:
    return rewritten(tree, lambda stored: Stored(stored.tag, _ADDED.get(stored.tag, {}) | stored.fields))
