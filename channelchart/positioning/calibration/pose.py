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
        """Poses of one rank as one, whose `view` of points (a, b, d) is (poses, a, b)."""
        parts = zip(*((pose.centre_m, pose.axes, pose.offsets) for pose in poses), strict=True)
        return cls(*(np.stack(part, -1)[..., None, None] for part in parts))

    @property
    def vector(self) -> np.ndarray:
        """All parameters in a row, for least squares: the centre, the axes and the offsets."""
        return np.concatenate([self.centre_m, self.axes.ravel(), self.offsets])

    def view(self, points: np.ndarray, precision: type = np.float64) -> tuple[np.ndarray, np.ndarray]:
        """For points (..., 2 or 3): the cosines (rank, ...), and the distance (...) in m."""
        east, north, *rest = [
            (points[..., axis] - self.centre_m[axis]).astype(precision) for axis in range(points.shape[-1])
        ]
        up = rest[0] if rest else precision(-self.centre_m[2])
        distance = np.sqrt(east * east + north * north + (up * up + 1e-6))
        spare = (slice(None), *[None] * (distance.ndim + 1 - self.offsets.ndim))
        axes: np.ndarray = self.axes.astype(precision)
        cosines = axes[:, 0][spare] * east
        cosines += axes[:, 1][spare] * north
        cosines += axes[:, 2][spare] * up
        cosines /= distance
        cosines += self.offsets.astype(precision)[spare]
        return cosines, distance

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
