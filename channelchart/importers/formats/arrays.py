"""Named arrays in MATLAB, NumPy and HDF5 files."""

from pathlib import Path

from channelchart.importers.containers import Variables, is_container, open_container, open_npy_files
from channelchart.importers.format import Format, Request
from channelchart.importers.named_arrays import open_named_arrays
from channelchart.importers.options import FORM_OPTIONS, OPTION_OF, ImportOptions
from channelchart.importers.recording import PER_SAMPLE, Recording


def _has_arrays(path: Path, options: ImportOptions) -> bool:
    return _is_npy(path) or is_container(path)  # A folder may have a .npy file for each of a million samples.


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _open(request: Request) -> list[Recording]:
    sets = [(str(path), open_container(path)) for path in request.files if not _is_npy(path)]
    if npy := list(filter(_is_npy, request.files)):
        sets.append((str(npy[0] if len(npy) == 1 else npy[0].parent), open_npy_files(npy)))
    pooled: Variables = {name: variable for _, variables in sets for name, variable in variables.items()}
    # Files with the same variables are runs to join; files with different ones are parts of one run.
    if len(pooled) == sum(len(variables) for _, variables in sets):
        source = " with ".join(source for source, _ in sets)
        return [open_named_arrays(source, pooled, request.options, request.given)]
    # The length of a table for all runs says nothing of the axes of one.
    given = {field: None if field in PER_SAMPLE else values for field, values in request.given.items()}
    return [open_named_arrays(source, variables, request.options, given) for source, variables in sets]


FORMAT = Format(
    "MATLAB, NumPy and HDF5 files",
    _has_arrays,
    _open,
    options=(*FORM_OPTIONS, *OPTION_OF.values()),
    suffixes=(".npy", ".mat", ".npz", ".h5", ".hdf5"),
)
