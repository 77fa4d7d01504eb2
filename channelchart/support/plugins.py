"""What other installed packages add to this one, by entry point."""

from importlib.metadata import entry_points
from typing import Literal

from channelchart.support.user_code import Code


def plugins(kind: Literal["methods", "generators", "importers"]) -> dict[str, Code]:
    """The entries of the group `channelchart.KIND` by name. Nothing is imported until an entry's `load()`."""
    points = sorted(entry_points(group=f"channelchart.{kind}"), key=lambda point: point.name)
    return {point.name: Code(point.module, point.attr or "") for point in points}
