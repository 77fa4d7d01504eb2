"""The four representation constraints: known or greatest distances, to a fixed point or between two samples."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from channelchart.measurements.checks import whole_numbers
from channelchart.support.arguments import checked
from channelchart.support.errors import InputError


@checked
@dataclass(frozen=True, eq=False)
class Constraints:
    """Constraints of one kind. Build them with `fad`, `frd`, `mad` or `mrd`.

    Attributes:
        rows: (constraints, 1) samples tied to `points`, or (constraints, 2) samples tied to each other.
        points: (constraints, dimensions) fixed points, or None for pairs of samples.
        distances: (constraints,), in the units of the chart.
        is_upper_bound: whether a shorter distance is free.
        weight: (constraints,); the term is the mean of weight times the squared violation.
    """

    rows: np.ndarray
    points: np.ndarray | None
    distances: np.ndarray
    is_upper_bound: bool
    weight: np.ndarray

    @classmethod
    def fad(cls, rows: ArrayLike, points: ArrayLike, distances: ArrayLike = 0.0, weight: ArrayLike = 1.0) -> Self:
        """Fixed absolute distance: |y[rows] - points| = distances. With distance 0, these are anchors."""
        return cls._checked(rows, points, distances, False, weight)

    @classmethod
    def mad(cls, rows: ArrayLike, points: ArrayLike, distances: ArrayLike, weight: ArrayLike = 1.0) -> Self:
        """Maximum absolute distance: |y[rows] - points| <= distances."""
        return cls._checked(rows, points, distances, True, weight)

    @classmethod
    def frd(cls, pairs: ArrayLike, distances: ArrayLike, weight: ArrayLike = 1.0) -> Self:
        """Fixed relative distance: |y[i] - y[j]| = distances, for each row (i, j) of `pairs`."""
        return cls._checked(pairs, None, distances, False, weight)

    @classmethod
    def mrd(cls, pairs: ArrayLike, distances: ArrayLike, weight: ArrayLike = 1.0) -> Self:
        """Maximum relative distance: |y[i] - y[j]| <= distances, for each row (i, j) of `pairs`."""
        return cls._checked(pairs, None, distances, True, weight)

    def __len__(self) -> int:
        return len(self.rows)

    def normalised(self, centre: np.ndarray, scale: float) -> Self:
        """The same constraints on (y - centre) / scale."""
        points = None if self.points is None else (self.points - centre) / scale
        return replace(self, points=points, distances=self.distances / scale)

    def counted_from(self, origin: np.ndarray) -> Self:
        """The same constraints on y - origin, where `origin` (3,) is cut to the points' dimensions."""
        if self.points is None or self.points.shape[1] > len(origin):
            return self
        return self.normalised(origin[: self.points.shape[1]], 1.0)

    def check_fits(self, samples: int, dimensions: int) -> None:
        """Refuses constraints on rows or coordinates that the chart does not have."""
        if self.rows.min() < 0 or self.rows.max() >= samples:
            raise InputError(
                f"Constraints name rows {self.rows.min()} to {self.rows.max()}, but the rows are 0 to {samples - 1}."
            )
        if self.points is not None and self.points.shape[1] != dimensions:
            raise InputError(f"Constraint points have {self.points.shape[1]} coordinates; the chart has {dimensions}.")

    @classmethod
    def _checked(
        cls, rows: ArrayLike, points: ArrayLike | None, distances: ArrayLike, is_upper_bound: bool, weight: ArrayLike
    ) -> Self:
        index = whole_numbers("The constraints' rows", np.ravel(rows), None)
        if not len(index):
            raise InputError("The list of constraints is empty. Leave it out instead.")
        fixed = None if points is None else np.asarray(points, float)
        if fixed is None and np.shape(rows)[1:] != (2,):
            raise InputError(f"pairs must have shape (constraints, 2), not {np.shape(rows)}.")
        if fixed is not None and (fixed.ndim != 2 or len(fixed) != len(index) or not np.isfinite(fixed).all()):
            raise InputError(f"points must be finite, with shape ({len(index)}, dimensions); got {fixed.shape}.")
        index = index.reshape(-1, 2 if fixed is None else 1)
        lengths, weights = _one_each("distances", distances, len(index)), _one_each("weight", weight, len(index))
        return cls(index, fixed, lengths, is_upper_bound, weights)


def _one_each(name: str, values: ArrayLike, count: int) -> np.ndarray:
    array = np.asarray(values, float)
    if array.shape not in ((), (count,)) or not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{name} must be one number or {count}, each finite and not negative.")
    return np.full(count, array)
