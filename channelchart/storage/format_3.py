"""Upgrades the tree of a model from format 3 to format 4, which states how a locator refines its positions."""

from typing import Any

from channelchart.storage.classes import Stored, rewritten


def upgrade(tree: dict[str, Any]) -> dict[str, Any]:
    return rewritten(tree, _upgraded)


def _upgraded(stored: Stored) -> Stored:
    if stored.tag != "auto-locator":
        return stored
    is_quick = stored.fields.get("rounds") == 3  # In format 3, that number also stood for the short cuts.
    added = {"causal_rounds": 2 if is_quick else None, "sparse": is_quick, "smooth_start": True}
    return Stored(stored.tag, added | stored.fields)
