"""A dataset: measurements with their truth."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from channelchart.dataset.blocks import check_same_layout, join_anchors
from channelchart.dataset.writing import write_dataset
from channelchart.measurements import NO_ANCHORS, Anchors, Measurements
from channelchart.measurements.checks import real_array
from channelchart.support.arguments import checked
from channelchart.support.errors import InputError
from channelchart.support.files import PathLike
from channelchart.support.seeds import stream


@checked
@dataclass(frozen=True, eq=False)
class Dataset:
    """Measurements, and the truth that learners must not see.

    Attributes:
        measurements: what `fit` and `locate` take.
        positions: true positions in metres, (samples, 2 or 3); a row is NaN where unknown.
        provenance: text and numbers that say where the data came from, stored as root attributes.
        line_of_sight: bool (samples, arrays), true where nothing stands between user and array; for scoring only.
    """

    measurements: Measurements
    positions: np.ndarray | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    line_of_sight: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.positions is not None:
            positions = real_array("truth/positions_m", self.positions, (len(self), 2), (len(self), 3))
            object.__setattr__(self, "positions", positions)
        if self.line_of_sight is not None:
            links = self.measurements.csi.shape[:2]
            is_seen = real_array("truth/line_of_sight", 1 * np.asarray(self.line_of_sight), links)
            object.__setattr__(self, "line_of_sight", is_seen > 0)

    def __len__(self) -> int:
        return len(self.measurements)

    def rows(self, index: ArrayLike | slice) -> Self:
        """These samples: a slice, a mask or row numbers."""
        chosen: Any = index if isinstance(index, slice) else np.atleast_1d(index)
        positions = None if self.positions is None else self.positions[chosen]
        is_seen = None if self.line_of_sight is None else self.line_of_sight[chosen]
        return replace(self, measurements=self.measurements.rows(chosen), positions=positions, line_of_sight=is_seen)

    def reveal_anchors(self, fraction: float, seed: int = 0) -> Anchors:
        """A random `fraction` of the true positions: the only way from the truth to a learner."""
        if not 0 <= fraction <= 1:
            raise InputError(f"The fraction of anchors must be from 0 to 1 (0.1 is 10%), not {fraction}.")
        if fraction == 0:
            return NO_ANCHORS
        if self.positions is None:
            raise InputError("The dataset has no true positions to reveal. Give the anchors as a CSV file instead.")
        known = np.flatnonzero(np.isfinite(self.positions).all(axis=1))
        index = stream(seed, "anchors").permutation(known)[: max(1, round(fraction * len(known)))]
        return Anchors(index, self.positions[index])

    def with_anchors(self, anchors: Anchors) -> Self:
        """The same data with these anchors in place of its own."""
        return replace(self, measurements=replace(self.measurements, anchors=anchors))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Writes an HDF5 file; an existing one is replaced only with `force`."""
        write_dataset(path, [self], force=force)


def concatenate(blocks: Iterable[Dataset]) -> Dataset:
    """Joins row blocks of one site. Anchors are numbered within each block; the rest comes from the first."""
    parts = list(blocks)
    if len(parts) == 1:
        return parts[0]
    for part in parts[1:]:
        check_same_layout(parts[0], part)
    pieces = [part.measurements for part in parts]
    starts = np.cumsum([0, *map(len, parts)])
    measurements = replace(
        pieces[0],
        csi=np.concatenate([piece.csi for piece in pieces]),
        timestamps_s=np.concatenate([piece.timestamps_s for piece in pieces]),
        track=np.concatenate([piece.track for piece in pieces]),
        anchors=join_anchors(zip(starts, (piece.anchors for piece in pieces), strict=False)),
    )
    positions, line_of_sight = _joined([part.positions for part in parts]), _joined([p.line_of_sight for p in parts])
    return Dataset(measurements, positions, parts[0].provenance, line_of_sight)


def _joined(truths: list[Any]) -> np.ndarray | None:
    return None if truths[0] is None else np.concatenate(truths)
