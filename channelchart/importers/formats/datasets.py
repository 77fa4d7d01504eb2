"""channelchart's own datasets, to join them, thin them out or add to them."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from channelchart.dataset import layout, open_dataset
from channelchart.dataset.hdf5 import open_hdf5, stored_array
from channelchart.importers.axes import Axes
from channelchart.importers.containers import open_container
from channelchart.importers.format import Format, Request
from channelchart.importers.frame import CRS_ATTRIBUTE
from channelchart.importers.options import ImportOptions
from channelchart.importers.recording import COORDINATES, Fields, Recording
from channelchart.support.errors import InputError


def _is_dataset(path: Path, options: ImportOptions) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with open_hdf5(path) as file:
        if "format" in file.attrs or options.particular():
            return layout.FORMAT in str(file.attrs.get("format"))
        # A dataset written by hand need not state its format, and read as plain arrays it would lose its anchors.
        return stored_array(file, layout.ANCHOR_INDEX) is not None


def _open(request: Request) -> list[Recording]:
    return list(map(_recording, request.files))


def _recording(path: Path) -> Recording:
    with open_dataset(path) as file:
        outline = file.outline
    known: Fields = vars(outline.measurements) | {"csi": None}
    known |= {"positions": outline.positions, "line_of_sight": outline.line_of_sight}
    axes = Axes(outline.measurements.csi.shape, ("sample", "array", "antenna", "subcarrier"))
    csi = open_container(path).get("csi")
    if csi is None or not csi.is_complex:
        raise InputError(f"{path} must hold a complex array `csi` of its own. Create it again.")

    def read(rows: np.ndarray) -> Fields:
        return {"csi": axes.read(csi, rows)[..., 0]}

    if np.isnan(known["timestamps_s"]).all() and (known["track"] < 0).all():
        known |= {"timestamps_s": None, "track": None}  # Filled in on reading; they must not mask a new table.
    known = {name: value for name, value in known.items() if value is not None}
    recording = Recording(str(path), axes.shape, read, known, ["A channelchart dataset"], axes.chunk_rows(csi))
    if CRS_ATTRIBUTE in outline.provenance:
        return replace(recording, crs=str(outline.provenance[CRS_ATTRIBUTE]))
    return replace(recording, may_be_degrees=COORDINATES)


FORMAT = Format("channelchart datasets", _is_dataset, _open)
