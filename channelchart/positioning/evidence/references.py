"""Finds the fingerprints most like a sample: exactly, but without comparing it in full with every one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_BATCH = 96  # Samples at most: enough for a matrix product to pay, and few enough to share their neighbours.
_FEW_PAIRS = 2**14  # Of samples and references. To rule some out would take longer than to compare all.
_LEADING_AXES = 4  # The metric's last axes follow the position best.
_ROUNDING = 1e-3  # Of d.


@dataclass(frozen=True, eq=False)
class References:
    """Fingerprints under the dissimilarity D = sharpness · (d, g) of `Similarity`.

    d costs a small part of what g does, and g is never negative. So once some references have set a D to beat, d alone
    rules out nearly all others.

    Attributes:
        lifted: (references, dimensions + 2), -2 r, 1 and ‖r‖² for each point r, so that d² is one matrix product.
        beams: (references, arrays, antennas), conjugated.
    """

    lifted: np.ndarray
    beams: np.ndarray
    sharpness: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, beams: np.ndarray, sharpness: np.ndarray) -> Self:
        lifted = np.column_stack([-2 * points, np.ones_like(points[:, 0]), np.vecdot(points, points)])
        return cls(lifted, beams.conj(), sharpness.astype(np.float32))

    def batches(self, points: np.ndarray) -> list[np.ndarray]:
        """The row numbers of `points` (samples, dimensions), in groups of like samples to give to `nearest`."""
        size, batches, left = max(_BATCH, _FEW_PAIRS // len(self.lifted)), [], [np.arange(len(points))]
        while left:
            if len(rows := left.pop()) <= size:
                batches.append(rows)
                continue
            leading, half = points[rows, -_LEADING_AXES:], len(rows) // 2
            left += np.split(rows[np.argpartition(leading[:, np.ptp(leading, axis=0).argmax()], half)], [half])
        return batches

    def nearest(self, points: np.ndarray, beams: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The references (samples, count) of least D, in no order, and their D. Of equal ones, the earlier is taken."""
        among = np.arange(len(self.lifted))
        if len(points) * len(among) > _FEW_PAIRS:
            among = self._within_reach(points, beams, count, self._around(points, beams, count))
        found = self._dissimilarities(points, beams, among)
        # The bits of positive floats sort as the floats do, and the lower half of the key settles ties.
        best = np.argpartition(found.view(np.int32).astype(np.int64) << 32 | among, count - 1, axis=1)[:, :count]
        return among[best], np.take_along_axis(found, best, 1)

    def distances(self, points: np.ndarray, beams: np.ndarray, among: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """d and g (2, samples, references), each about 1 between unrelated samples."""
        squares, known = self._squares(points, among), self.beams[among]
        result = np.zeros((2, *squares.shape), np.float32)
        result[0] = np.sqrt(np.maximum(squares, 0))
        arrays = known.shape[1]
        for array in range(arrays):
            cosines = np.ascontiguousarray(beams[:, array]) @ known[:, array].T
            result[1] += (1 - abs(cosines) ** 2) / arrays
        return result

    def _around(self, points: np.ndarray, beams: np.ndarray, count: int) -> np.ndarray:
        """The references that their distance from the batch's centre does not rule out, by the triangle inequality."""
        centre = points.mean(0, keepdims=True)
        squares = self._squares(centre, np.s_[:])
        rivals = _least(squares, min(8 * count, len(self.lifted)))
        reach = self._reach(points, beams, count, rivals)
        radius = (reach + np.linalg.norm(points - centre, axis=1, keepdims=True)).max()
        return np.union1d(rivals, _not_beyond(squares, radius**2))

    def _within_reach(self, points: np.ndarray, beams: np.ndarray, count: int, among: np.ndarray) -> np.ndarray:
        """Those `among` that d does not rule out for every sample."""
        squares = self._squares(points, among)
        rivals = among[_least(squares, count)]
        return np.union1d(rivals, among[_not_beyond(squares, self._reach(points, beams, count, rivals) ** 2)])

    def _reach(self, points: np.ndarray, beams: np.ndarray, count: int, rivals: np.ndarray) -> np.ndarray:
        """The d (samples, 1) beyond which a reference has `count` of the `rivals` before it."""
        to_beat = _kth(self._dissimilarities(points, beams, rivals), count)
        # An array that is missing adds its whole share to g.
        least_g = (1 - np.vecdot(beams, beams).real).sum(1, keepdims=True) / max(1, beams.shape[1])
        return (to_beat - self.sharpness[1] * least_g) / self.sharpness[0] + _ROUNDING * (1 + abs(points).max())

    def _dissimilarities(self, points: np.ndarray, beams: np.ndarray, among: np.ndarray) -> np.ndarray:
        d, g = self.distances(points, beams, among)
        return self.sharpness[0] * d + self.sharpness[1] * g

    def _squares(self, points: np.ndarray, among: np.ndarray | slice) -> np.ndarray:
        return np.column_stack([points, np.vecdot(points, points), np.ones_like(points[:, 0])]) @ self.lifted[among].T


def _kth(values: np.ndarray, count: int) -> np.ndarray:
    """The largest (rows, 1) of each row's `count` least values."""
    return np.partition(values, count - 1, axis=1)[:, count - 1 : count]


def _least(values: np.ndarray, count: int) -> np.ndarray:
    """The columns that hold one of some row's `count` least values."""
    return _not_beyond(values, _kth(values, count))


def _not_beyond(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The columns in which some row does not exceed its limit. NaN rules nothing out."""
    return np.flatnonzero(~(values > limits).all(0))
