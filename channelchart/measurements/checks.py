"""Checks of the arrays that users hand in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from channelchart.support.errors import InputError
from channelchart.support.lazy_array import LazyArray


def checked_csi(values: ArrayLike) -> np.ndarray:
    """`values` as complex64 (samples, arrays, antennas, subcarriers). Lazy ones stay lazy."""
    csi: Any = values if isinstance(values, LazyArray) else np.asarray(values)
    if csi.ndim != 4 or csi.size == 0:
        raise InputError(
            f"csi must have four non-empty axes (samples, arrays, antennas, subcarriers), not shape {csi.shape}. "
            "Reshape it, or name its axes with `channelchart import`."
        )
    if csi.dtype.kind != "c":
        raise InputError(f"csi must be complex, not {csi.dtype}. Join its parts with `channelchart import`.")
    if csi.dtype == np.complex64:
        return csi
    return csi.map(_in_single_precision) if isinstance(csi, LazyArray) else _in_single_precision(csi)


def _in_single_precision(csi: np.ndarray) -> np.ndarray:
    return csi.astype(np.complex64)


def real_array(name: str, values: ArrayLike, *shapes: tuple[int, ...]) -> np.ndarray:
    """`values` as float64 in one of `shapes`. A row or column stands for a vector, as in MATLAB."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    if len(shapes[0]) == 1:
        array = np.atleast_1d(array.squeeze())
    if array.shape not in shapes:
        raise InputError(f"{name} has shape {array.shape}, but must have {' or '.join(map(str, shapes))}.")
    return array.astype(np.float64, copy=False)


def whole_numbers(name: str, values: ArrayLike, length: int | None) -> np.ndarray:
    """`values` as int64 (length,). Floats are accepted where whole, because MATLAB writes those by default."""
    array = np.asarray(values)
    floats = real_array(name, array, (array.size if length is None else length,))
    if array.dtype.kind == "f" and not ((floats == np.round(floats)) & (abs(floats) < 2**53)).all():
        raise InputError(f"{name} must hold whole numbers.")
    return array.reshape(-1).astype(np.int64, copy=False)


def checked_frequencies(values: ArrayLike, subcarriers: int) -> np.ndarray:
    frequencies = real_array("frequencies_hz", values, (subcarriers,))
    if not (frequencies[0] > 0 and np.isfinite(frequencies[-1]) and (np.diff(frequencies) > 0).all()):
        raise InputError("frequencies_hz must be absolute (carrier plus offset), finite and strictly ascending.")
    return frequencies


def require_finite(name: str, values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise InputError(f"{name} holds NaN or infinity. Leave out what is not known.")
