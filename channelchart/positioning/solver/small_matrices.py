"""Many small symmetric matrices (n, s, s) at once.

LAPACK takes them one by one, at a fixed cost each. Past a few hundred, formulas across all of them are quicker.
"""

from functools import cache

import numpy as np

_MANY = 256
_SIGNS = np.array([[1.0, -1.0], [-1.0, 1.0]])


@cache
def identity(size: int) -> np.ndarray:
    return np.broadcast_to(np.eye(size), (size, size))  # Which makes it read-only.


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.matvec(matrices, vectors) if len(vectors) < _MANY else np.einsum("nij,nj->ni", matrices, vectors)


def inverse(matrices: np.ndarray) -> np.ndarray:
    """Of positive definite ones, for which Gauss-Jordan elimination needs no pivoting."""
    if matrices.shape[1] == 2:
        adjugates = matrices[:, ::-1, ::-1].mT * _SIGNS
        return adjugates / np.vecdot(matrices[:, 0], adjugates[:, :, 0])[:, None, None]
    if len(matrices) < _MANY:
        return np.linalg.inv(matrices)
    work = matrices.transpose(1, 2, 0).copy()
    for pivot in range(len(work)):
        column = work[:, pivot].copy()
        work[:, pivot], work[pivot, pivot] = 0, 1
        work[pivot] /= column[pivot]
        for row in range(len(work)):
            if row != pivot:
                work[row] -= column[row] * work[pivot]
    return np.ascontiguousarray(work.transpose(2, 0, 1))


def eigh(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.linalg.eigh`, but for the signs of the axes."""
    if matrices.shape[1] != 2 or len(matrices) < _MANY:
        values, vectors = np.linalg.eigh(matrices)
        return values, vectors
    first, second, shared = matrices[:, 0, 0], matrices[:, 1, 1], matrices[:, 1, 0]
    middle, half = (first + second) / 2, (first - second) / 2
    reach, angle = np.hypot(half, shared), np.arctan2(shared, half) / 2
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([middle - reach, middle + reach]).T, np.array([[-sin, cos], [cos, sin]]).T
