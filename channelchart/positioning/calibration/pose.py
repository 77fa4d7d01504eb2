"""Where an array stands and how it is turned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.storage import storable


@storable("pose")
@dataclass(frozen=True, eq=False)
class Pose:
    """A user at x is seen at the direction cosines u(x) = axes (x - centre) / ‖x - centre‖ + offsets.

    Attributes:
        centre_m: (3,), with z counted from the users' height.
        axes: (rank, 3). Their length is the true antenna spacing over that of the array's layout.
        offsets: (rank,), from a slope of phase errors across the array.
    """

    centre_m: np.ndarray
    axes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_vector(cls, vector: np.ndarray) -> Self:
        """The inverse of `vector`."""
        rank = (len(vector) - 3) // 4
        return cls(vector[:3], vector[3:-rank].reshape(rank, 3), vector[-rank:])

    @classmethod
    def stacked(cls, poses: Sequence[Self]) -> Self:
        """Poses of one rank as one, whose `view` has an axis of poses before those of the points."""
        parts = zip(*((pose.centre_m, pose.axes, pose.offsets) for pose in poses), strict=True)
        return cls(*(np.array(part) for part in parts))

    @property
    def vector(self) -> np.ndarray:
        """All parameters in a row, for least squares: the centre, the axes and the offsets."""
        return np.concatenate([self.centre_m, self.axes.ravel(), self.offsets])

    def view(self, points: np.ndarray, precision: type = np.float64) -> tuple[np.ndarray, np.ndarray]:
        """For points (..., 2 or 3): the cosines (rank, ...), and the distance (...) in m."""
        towards = offsets_from(self.centre_m, points, precision)
        distance = np.sqrt(squared_lengths(towards) + 1e-6)
        cosines = self.axes.astype(precision) @ towards
        cosines /= distance[..., None, :]
        cosines += self.offsets.astype(precision)[..., None]
        shape = distance.shape[:-1] + points.shape[:-1]
        return cosines.swapaxes(0, -2).reshape(self.offsets.shape[-1], *shape), distance.reshape(shape)

    def cosines(self, positions: np.ndarray) -> np.ndarray:
        """u(x) (n, rank) for positions (n, 2)."""
        return np.stack(list(self.view(positions)[0]), -1)

    def towards(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Unit vectors e (n, 3) from the array to positions (n, 2 or 3), and the distances r (n, 1) in m."""
        offsets = np.pad(positions, ((0, 0), (0, 3 - positions.shape[1]))) - self.centre_m
        distance = np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-6)
        return offsets / distance, distance

    def jacobian(self, positions: np.ndarray) -> np.ndarray:
        """du / d vector (n, rank, parameters). By the centre it is axes (e eᵀ - I) / r, and by x minus that."""
        rank = len(self.axes)
        unit, distance = self.towards(positions)
        by_centre = ((unit @ self.axes.T)[..., None] * unit[:, None] - self.axes) / distance[..., None]
        by_axes = np.einsum("ab,ni->nabi", np.eye(rank), unit).reshape(len(unit), rank, 3 * rank)
        by_offsets = np.broadcast_to(np.eye(rank), (len(unit), rank, rank))
        return np.concatenate([by_centre, by_axes, by_offsets], 2)

    def mapped(self, frame: np.ndarray) -> Self:
        """In the coordinates [x, y, 1] @ frame, for a similarity `frame` (3, 2)."""
        scale = np.linalg.norm(frame[0])
        centre_m = np.r_[self.centre_m[:2] @ frame[:2] + frame[2], scale * self.centre_m[2]]
        return type(self)(centre_m, np.c_[self.axes[:, :2] @ frame[:2] / scale, self.axes[:, 2]], self.offsets)


def offsets_from(centres_m: np.ndarray, points: np.ndarray, precision: type) -> np.ndarray:
    """From centres (..., 3) to all n points (..., 2 or 3), as (..., 3, n). It subtracts first, for map coordinates."""
    size = points.shape[-1]
    result: np.ndarray = np.empty((*centres_m.shape, points.size // size), precision)
    np.subtract(points.reshape(-1, size).T, centres_m[..., :size, None], out=result[..., :size, :])
    result[..., size:, :] = -centres_m[..., size:, None]
    return result


def squared_lengths(offsets_m: np.ndarray) -> np.ndarray:
    """Of what `offsets_from` gives, as (..., n)."""
    return np.einsum("...in,...in->...n", offsets_m, offsets_m)
