"""An array in a file, which is read only when it is indexed."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from channelchart.dataset.hdf5 import as_complex
from channelchart.support.errors import InputError
from channelchart.support.limits import check_memory

Index = tuple[slice | int, ...]
LARGEST_ITEM_BYTES = 16


@dataclass(frozen=True)
class Variable:
    """An array that is read only when indexed. Its shape is the one that its author saw."""

    shape: tuple[int, ...]
    is_complex: bool
    read: Callable[[Index], np.ndarray]
    chunks: tuple[int, ...] | None = None
    is_matlab: bool = False  # MATLAB drops trailing axes of length 1
    is_stack: bool = False  # the first axis runs over files
    problem: str | None = None  # why it cannot be read

    def load(self, name: str) -> np.ndarray:
        check_memory(f"The variable {name}", LARGEST_ITEM_BYTES * math.prod(self.shape), "Check its shape.")
        return np.array(self.read((slice(None),) * len(self.shape)))


Variables = dict[str, Variable]


def describe(variables: Variables) -> str:
    shown = [f"{name} {v.shape}{' complex' * v.is_complex}" for name, v in list(variables.items())[:30]]
    return ", ".join(shown) or "no numeric arrays"


@contextmanager
def library_faults(path: Path) -> Iterator[None]:
    """NumPy, zipfile and SciPy answer a damaged file with almost any exception."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is cut short, damaged, or holds something other than numbers ({error!s:.120}). "
            "Save it again with plain numeric arrays."
        ) from None


def in_memory(array: np.ndarray, *, is_matlab: bool = False) -> Variable:
    return Variable(array.shape, array.dtype.kind == "c", array.__getitem__, is_matlab=is_matlab)


def unreadable(shape: tuple[int, ...], message: str, *, is_complex: bool = False) -> Variable:
    """Numbers that cannot be imported. They are listed all the same, so that nothing else passes for the CSI."""

    def refuse(index: Index) -> np.ndarray:
        raise InputError(message)

    return Variable(shape, is_complex, refuse, problem=message)


def is_numeric(dtype: np.dtype) -> bool:
    return dtype.itemsize <= 32 and as_complex(np.zeros(0, dtype)).dtype.kind in "iufc"


def is_complex(dtype: np.dtype) -> bool:
    """Of a numeric type, which may be a compound of two parts."""
    return dtype.kind == "c" or dtype.names is not None


def of_stored(name: str, shape: tuple[int, ...], dtype: np.dtype, read: Callable[[Index], np.ndarray]) -> Variables:
    """The array as one variable or, if it is a table of records, each numeric field as `name/field`."""
    if is_numeric(dtype):
        return {name: Variable(shape, is_complex(dtype), lambda index: as_complex(np.asarray(read(index))))}

    def read_field(field: str, index: Index) -> np.ndarray:
        return np.asarray(read(index[: len(shape)]))[field][(..., *index[len(shape) :])]

    variables: Variables = {}
    for field in dtype.names or ():
        inner = dtype[field]
        variables |= of_stored(f"{name}/{field}", shape + inner.shape, inner.base, partial(read_field, field))
    return variables
