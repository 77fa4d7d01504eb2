"""Blocks of rows from one site, and what it takes to join them."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from channelchart.measurements import NO_ANCHORS, Anchors, Measurements
from channelchart.support.errors import InputError


class Block(Protocol):
    """Some rows of a dataset, as a `Dataset` holds them."""

    @property
    def measurements(self) -> Measurements: ...

    @property
    def positions(self) -> np.ndarray | None: ...

    @property
    def provenance(self) -> Mapping[str, Any]: ...

    @property
    def line_of_sight(self) -> np.ndarray | None: ...


def join_anchors(blocks: Iterable[tuple[int, Anchors]]) -> Anchors:
    """The anchors of several blocks, each given with the block's first row."""
    filled = [(start, anchors) for start, anchors in blocks if len(anchors)]
    if not filled:
        return NO_ANCHORS
    index = np.concatenate([anchors.index + start for start, anchors in filled])
    positions_m = np.concatenate([anchors.positions_m for _, anchors in filled])
    return Anchors(index, positions_m, np.concatenate([anchors.error_m for _, anchors in filled]))


def check_same_layout(first: Block, other: Block) -> None:
    """Refuses to join blocks that differ in the shape of a sample, or in what they know of the truth."""
    if (first.line_of_sight is None) != (other.line_of_sight is None):
        raise InputError("Cannot join samples with a line of sight to samples without. Keep them in separate datasets.")
    shapes = [(part.measurements.csi.shape[1:], np.shape(part.positions)[1:]) for part in (first, other)]  # type: ignore[arg-type]
    if shapes[0] != shapes[1]:
        raise InputError(
            f"Cannot join samples with CSI and position shapes {shapes[1]} to samples with {shapes[0]}. "
            "Keep them in separate datasets."
        )
