"""The numeric arrays in MATLAB, NumPy and HDF5 files, by name."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py

from channelchart.importers.containers.hdf5_files import open_hdf5_file
from channelchart.importers.containers.matlab_v5 import open_matlab_v5
from channelchart.importers.containers.numpy_files import open_npy, open_npy_files, open_npz
from channelchart.importers.containers.variable import Variable, Variables, describe, in_memory
from channelchart.support.errors import InputError

__all__ = ["Variable", "Variables", "describe", "in_memory", "is_container", "open_container", "open_npy_files"]


def is_container(path: Path) -> bool:
    return _opener(path) is not None


def open_container(path: Path) -> Variables:
    """The variables of a .mat, .npy, .npz or HDF5 file."""
    if (opener := _opener(path)) is None:
        raise InputError(f"{path} is not a MATLAB, NumPy or HDF5 file, or its start is damaged. Save it again.")
    return {name: variable for name, variable in opener(path).items() if math.prod(variable.shape)}


def _opener(path: Path) -> Callable[[Path], Variables] | None:
    """The kinds of file are told apart by their first bytes."""
    with path.open("rb") as file:
        start = file.read(128)
    if start.startswith(b"\x93NUMPY"):
        return open_npy
    if start.startswith(b"PK") and path.suffix.lower() not in (".xlsx", ".ods"):
        return open_npz
    if h5py.is_hdf5(path):
        return partial(open_hdf5_file, is_matlab=start.startswith(b"MATLAB"))
    return open_matlab_v5 if start[124:] in (b"\0\1IM", b"\1\0MI") else None
