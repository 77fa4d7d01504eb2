"""MATLAB files of versions 5 to 7, which SciPy loads whole."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from channelchart.importers.containers.cells import Cells, Node, flattened, sparse
from channelchart.importers.containers.variable import LARGEST_ITEM_BYTES, Variables, in_memory, library_faults
from channelchart.support.limits import check_memory


def open_matlab_v5(path: Path) -> Variables:
    from scipy.io import loadmat, whosmat

    with library_faults(path):
        values = sum(math.prod(shape) for _, shape, _ in whosmat(path, appendmat=False))
        check_memory(str(path), LARGEST_ITEM_BYTES * values, "Save it with -v7.3, which is read in blocks.")
        contents = loadmat(path, appendmat=False)
        return flattened({name: _node(name, value) for name, value in contents.items() if name[:2] != "__"})


def _node(name: str, value: Any) -> Node:
    if hasattr(value, "toarray"):
        return sparse(name)
    if type(value) is not np.ndarray:  # SciPy has subclasses for objects and function handles.
        return None
    if value.dtype.names:
        return {field: _node(f"{name}/{field}", value[field]) for field in value.dtype.names}
    if value.dtype.hasobject:
        return Cells(value.shape, [_node(name, item) for item in value.ravel("F")])
    return in_memory(value, is_matlab=True) if value.dtype.kind in "iufc" else None
