"""NumPy's .npy and .npz files. Nothing is unpickled."""

import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from channelchart.dataset.hdf5 import as_complex
from channelchart.importers.containers.variable import (
    Index,
    Variable,
    Variables,
    is_complex,
    is_numeric,
    library_faults,
    of_stored,
)
from channelchart.support.errors import InputError
from channelchart.support.limits import check_memory


def open_npy(path: Path) -> Variables:
    array = _map_npy(path)
    # Mapping afresh for each block keeps a large file from piling up in this process's memory.
    if not (variables := of_stored(path.stem, array.shape, array.dtype, lambda index: _map_npy(path)[index])):
        raise _not_numbers(path, array)
    return variables


def open_npy_files(paths: Sequence[Path]) -> Variables:
    """Each file under its own name. Names that differ only in their numbers make one stack."""
    series = defaultdict(list)
    for path in paths:
        series[re.sub(r"\d+", "*", path.stem)].append(path)
    variables: Variables = {}
    for pattern, files in series.items():
        variables |= open_npy(files[0]) if len(files) == 1 else {pattern: _npy_stack(files)}
    return variables


def open_npz(path: Path) -> Variables:
    @cache
    def load(member: str, size_bytes: int) -> np.ndarray:
        check_memory(f"{member} in {path}", size_bytes, "Save it as .npy or HDF5, which are read in blocks.")
        with library_faults(path), zipfile.ZipFile(path) as archive, archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def read(member: str, size_bytes: int, index: Index) -> np.ndarray:
        return load(member, size_bytes)[index]

    variables: Variables = {}
    with library_faults(path), zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if not member.endswith(".npy"):
                continue
            with archive.open(member) as file:
                is_first_version = np.lib.format.read_magic(file) == (1, 0)
                header = (
                    np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
                )
                shape, _, dtype = header(file)
            size_bytes = math.prod(shape) * dtype.itemsize
            if not dtype.hasobject:
                if min(shape, default=0) < 0 or size_bytes > archive.getinfo(member).file_size:
                    raise ValueError(f"{member} is smaller than its shape {shape}")
                variables |= of_stored(member[:-4], shape, dtype, partial(read, member, size_bytes))
    return variables


def _map_npy(path: Path) -> np.memmap:
    with library_faults(path):
        return np.lib.format.open_memmap(path, "r")


def _not_numbers(path: Path, array: np.ndarray) -> InputError:
    return InputError(f"{path} holds {array.dtype}, not numbers. Save a plain numeric array.")


def _npy_stack(paths: list[Path]) -> Variable:
    first = _map_npy(paths[0])
    if not is_numeric(first.dtype):
        raise _not_numbers(paths[0], first)
    with paths[0].open("rb") as file:
        header = file.read(first.offset)

    def load(path: Path) -> np.ndarray:
        # Parsing the header is most of the time for a small file, and it is nearly always the first file's.
        with path.open("rb") as file:
            if file.read(len(header)) == header and len(content := file.read(first.nbytes)) == first.nbytes:
                return np.frombuffer(content, first.dtype).reshape(first.shape, order="F" if first.flags.fnc else "C")
        array = _map_npy(path)
        if (array.shape, array.dtype.kind) != (first.shape, first.dtype.kind):
            raise InputError(
                f"{path} holds {array.dtype} {array.shape}, but {paths[0].name} holds {first.dtype} {first.shape}. "
                "Import files of each shape separately; datasets can then be joined."
            )
        return np.array(array)

    def read(index: Index) -> np.ndarray:
        if isinstance(index[0], int):
            return as_complex(load(paths[index[0]])[index[1:]])
        return as_complex(np.stack([load(path)[index[1:]] for path in paths[index[0]]]))

    return Variable((len(paths), *first.shape), is_complex(first.dtype), read, is_stack=True)
