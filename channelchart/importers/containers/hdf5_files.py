"""HDF5 files: plain ones, MATLAB's version 7.3 and Octave's `-hdf5`. Values are read in blocks."""

import math
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from channelchart.dataset.hdf5 import check_written, open_hdf5
from channelchart.importers.containers.cells import Cells, Node, flattened, sparse
from channelchart.importers.containers.variable import Index, Variables, in_memory, of_stored
from channelchart.support.errors import InputError
from channelchart.support.limits import MAX_SAMPLES, check_memory, check_size

_MAX_DEPTH = 32


def open_hdf5_file(path: Path, *, is_matlab: bool) -> Variables:
    with open_hdf5(path) as file:
        return flattened(_Tree(path, file, is_matlab).node(file, 0))


class _Tree:
    """Walks an open file. Only hard links are followed, so nothing in it leads to another file."""

    def __init__(self, path: Path, file: h5py.File, is_matlab: bool) -> None:
        self._path, self._file, self._is_matlab = path, file, is_matlab
        self._entered: set[int] = set()
        self._checked: set[str] = set()

    def node(self, stored: Any, depth: int) -> Node:
        if depth > _MAX_DEPTH:
            raise InputError(f"`{stored.name}` is nested over {_MAX_DEPTH} deep. Save plain arrays.")
        if isinstance(stored, h5py.Dataset) and h5py.check_ref_dtype(stored.dtype) is None:
            return None if _is_other_matlab_type(stored) else self._array(stored, is_reversed=self._is_matlab)
        if (address := _address(stored)) in self._entered or isinstance(stored, h5py.Datatype):
            return None  # A group or cell array may hold itself.
        self._entered.add(address)
        if isinstance(stored, h5py.Dataset):
            return self._matlab_cells(stored, depth) if self._is_matlab else None
        if "MATLAB_sparse" in stored.attrs:
            return sparse(stored.name[1:])
        members = _members(stored)
        if "OCTAVE_NEW_FORMAT" in stored.attrs and members.keys() == {"type", "value"}:
            return self._octave_variable(stored, members["type"][()].decode(errors="replace"), members["value"], depth)
        return {name: self.node(member, depth + 1) for name, member in members.items()}

    def _matlab_cells(self, stored: h5py.Dataset, depth: int) -> Node:
        """The array holds references to its cells."""
        _check_readable(stored)
        names = [self._names.get(_address(self._file[reference])) for reference in stored[()].ravel()]
        return Cells(stored.shape[::-1], [self.node(self._file[name], depth + 1) if name else None for name in names])

    @cached_property
    def _names(self) -> dict[int, str]:
        """By address, since HDF5 would search the whole file for the name of each object that is referred to."""
        names: dict[int, str] = {}
        self._file.visititems(lambda name, stored: names.update({_address(stored): name}))
        return names

    def _octave_variable(self, group: h5py.Group, kind: str, value: Any, depth: int) -> Node:
        if "OCTAVE_EMPTY_MATRIX" in group.attrs or kind.endswith("string") or "function" in kind:
            return None
        if kind.startswith("sparse"):
            return sparse(group.name[1:].replace("/value", ""))
        if kind.endswith("range"):
            first, last, step = value[()]
            count = value.attrs.get("OCTAVE_RANGE_NELEM") or np.floor((last - first) / step + 1e-9) + 1
            check_size(f"The length of `{group.name[1:]}`", count, MAX_SAMPLES)
            return in_memory(first + step * np.arange(count)[None], is_matlab=True)
        if kind == "cell":
            members = _members(value)
            shape = tuple(members.pop("dims")[()][::-1])
            # The cells are _0, _1 and so on, padded with zeros.
            return Cells(shape, [self.node(members[name], depth + 1) for name in sorted(members)])
        return self._array(value, is_reversed=True) if isinstance(value, h5py.Dataset) else self.node(value, depth + 1)

    def _array(self, stored: h5py.Dataset, *, is_reversed: bool) -> Node:
        if stored.shape is None:
            return None
        step = -1 if is_reversed else 1
        read = partial(self._read, stored.name, is_reversed)
        chunks = stored.chunks and stored.chunks[::step]
        # Octave's scalars have no axes, and MATLAB's have two.
        shape = (1, 1) if is_reversed and not stored.shape else stored.shape[::step]
        fields = of_stored("", shape, stored.dtype, read)
        variables: dict[str, Node] = {
            name.lstrip("/"): replace(variable, chunks=chunks, is_matlab=is_reversed)
            for name, variable in fields.items()
        }
        return variables.get("", variables)

    def _read(self, name: str, is_reversed: bool, index: Index) -> np.ndarray:
        with open_hdf5(self._path) as file:
            stored = file[name]
            if name not in self._checked:
                _check_readable(stored)
                self._checked.add(name)
            if not stored.shape:
                return np.asarray(stored[()]).reshape((1,) * len(index))[index]
            return np.asarray(stored[index[::-1]]).T if is_reversed else np.asarray(stored[index])


def _check_readable(stored: h5py.Dataset) -> None:
    name = stored.name[1:]
    if stored.is_virtual or stored.external:
        raise InputError(f"`{name}` keeps its values in other files, which are never read. Store the array itself.")
    check_memory(f"One chunk of `{name}`", math.prod(stored.chunks or ()) * stored.dtype.itemsize)
    check_written(stored)


def _members(group: h5py.Group) -> dict[str, Any]:
    """MATLAB keeps its own things under names that start with #."""
    names = [name for name in group if isinstance(name, str) and not name.startswith("#")]
    return {name: group[name] for name in names if isinstance(group.get(name, getlink=True), h5py.HardLink)}


def _address(stored: Any) -> int:
    return int(h5py.h5o.get_info(stored.id).addr)


def _is_other_matlab_type(stored: h5py.Dataset) -> bool:
    """Text, objects and empty arrays are all stored as numbers."""
    is_text = np.array_equal(stored.attrs.get("MATLAB_class"), b"char")
    return is_text or "MATLAB_empty" in stored.attrs or "MATLAB_object_decode" in stored.attrs
