"""Block-tridiagonal systems by LAPACK's banded Cholesky: a Kalman filter with no loop in Python.

A system is its blocks `diagonal` (m, s, s), and the blocks `below` (m - 1, s, s) under them.
"""

import numpy as np
from scipy.linalg.lapack import dpbtrf, dtbtrs

from channelchart.positioning.solver.small_matrices import times


def cholesky(diagonal: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The lower factor L, in LAPACK's band storage (2 s, m s)."""
    size = diagonal.shape[1]
    bands = np.zeros((len(diagonal), size, 2 * size))
    for column in range(size):
        bands[:, column, : size - column] = diagonal[:, column:, column]
        bands[:-1, column, size - column : 2 * size - column] = below[:, :, column]
    factor, failed_row = dpbtrf(bands.reshape(-1, 2 * size).T, lower=True, overwrite_ab=True)
    if failed_row:
        raise np.linalg.LinAlgError(f"The banded matrix is not positive definite at row {failed_row}.")
    return factor


def whiten(factor: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """L⁻¹ rhs, for rhs (m, s)."""
    return dtbtrs(factor, rhs.reshape(-1, 1), uplo="L")[0].reshape(rhs.shape)


def eliminate(diagonal: np.ndarray, below: np.ndarray, rhs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's block (m, s, s) and right-hand side (m, s) once all earlier rows are eliminated."""
    if not len(diagonal):
        return diagonal, rhs
    size = diagonal.shape[1]
    factor = cholesky(diagonal, below)
    root = np.zeros(diagonal.shape)
    for column in range(size):
        root[:, column:, column] = factor[: size - column, column::size].T
    return root @ np.ascontiguousarray(root.mT), times(root, whiten(factor, rhs))
