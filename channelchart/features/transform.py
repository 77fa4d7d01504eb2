"""An FFT that is quick for one live sample too."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

_FEW_VALUES, _FEW_IN_A_ROW = 2048, 128  # Up to these, a matrix product costs less than calling SciPy.


class Transform:
    """A `linear` map along the last axis, which holds `size` values of a single-precision `dtype`."""

    def __init__(self, linear: Callable[[np.ndarray], np.ndarray], size: int, dtype: type) -> None:
        self._linear, self._size, self._dtype = linear, size, np.dtype(dtype)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if values.size > _FEW_VALUES or self._size > _FEW_IN_A_ROW:
            return self._linear(values)
        parts, matrix = np.ascontiguousarray(values, self._dtype).view(np.float32), self._matrix
        return (parts @ matrix.view(np.float32)).view(matrix.dtype)

    @cached_property
    def _matrix(self) -> np.ndarray:
        """The result for each real number in a row."""
        basis = np.eye(self._size * self._dtype.itemsize // 4, dtype=np.float32).view(self._dtype)
        return np.ascontiguousarray(self._linear(basis))
