"""Reads a dataset file, whichever program wrote it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from channelchart.dataset import layout
from channelchart.dataset.dataset import Dataset
from channelchart.dataset.hdf5 import check_written, open_hdf5, read_array, read_text, stored_array
from channelchart.dataset.stored_csi import StoredCsi
from channelchart.measurements import Anchors, Measurements
from channelchart.measurements.checks import checked_csi
from channelchart.measurements.floor_plan import MAX_PLAN_BYTES, from_geojson
from channelchart.support.blocks import row_blocks
from channelchart.support.errors import InputError
from channelchart.support.files import PathLike
from channelchart.support.lazy_array import LazyArray
from channelchart.support.limits import check_csi_shape, check_memory

LARGEST_LOADED_BYTES = 256_000_000


class DatasetFile:
    """An open dataset whose CSI stays on disk.

    Attributes:
        outline: the whole dataset, with a placeholder of the right shape for the CSI.
    """

    def __init__(self, file: h5py.File) -> None:
        attributes = {name: _plain(value) for name, value in file.attrs.items()}
        _check_format(attributes.pop("format", layout.FORMAT), attributes.pop("version", layout.VERSION))
        stored = stored_array(file, "csi")
        if stored is None:
            raise InputError("It has no `csi` array. Convert other layouts with `channelchart import`.")
        placeholder = checked_csi(np.broadcast_to(np.complex64(0), stored.shape))
        check_csi_shape(placeholder.shape)
        check_written(stored)
        self._stored = StoredCsi(stored)
        check_memory("Its list of samples", 64 * len(placeholder))
        site = {name: _site_value(name, attributes.pop(name)) for name in layout.SITE_ATTRIBUTES if name in attributes}
        largest = 3 * max(*placeholder.shape, math.prod(placeholder.shape[1:3]))
        arrays = {name: read_array(file, name, largest) for name in (*layout.SAMPLE_ARRAYS, *layout.SITE_ARRAYS)}
        if (geojson := read_text(file, layout.FLOOR_PLAN, MAX_PLAN_BYTES)) is not None:
            site[layout.FLOOR_PLAN] = from_geojson(geojson)
        measurements = Measurements(placeholder, anchors=_read_anchors(file, largest), **arrays, **site)  # type: ignore[arg-type]
        provenance = {name: value for name, value in attributes.items() if isinstance(value, str | int | float)}
        line_of_sight = read_array(file, layout.LINE_OF_SIGHT, math.prod(placeholder.shape[:2]))
        self.outline = Dataset(measurements, read_array(file, layout.TRUTH, largest), provenance, line_of_sight)

    def csi_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Rows and their CSI, complex64 (rows, arrays, antennas, subcarriers), a block at a time."""
        samples, *shape = self.outline.measurements.csi.shape
        step = self._stored.slab_rows
        for slabs in row_blocks(math.ceil(samples / step), step * math.prod(shape)):
            rows = slice(slabs.start * step, min(slabs.stop * step, samples))
            yield rows, self._stored.between(rows.start, rows.stop)

    def load(self) -> Dataset:
        """The dataset with its CSI in memory."""
        shape = self.outline.measurements.csi.shape
        check_memory("Its CSI", 8 * math.prod(shape), "Leave in_memory out.")
        csi = np.empty(shape, np.complex64)
        for rows, block in self.csi_blocks():
            csi[rows] = block
        return self._with_csi(csi)

    def lazy(self) -> Dataset:
        """The dataset with CSI that is read as it is needed, for as long as the file stays open."""
        return self._with_csi(LazyArray(self._stored, np.arange(len(self.outline)), self._stored.between(0, 1)))

    def _with_csi(self, csi: Any) -> Dataset:
        return replace(self.outline, measurements=self.outline.measurements.unchecked_replace(csi=csi))


@contextmanager
def open_dataset(path: PathLike) -> Iterator[DatasetFile]:
    """Opens and validates a dataset file without loading its CSI."""
    with open_hdf5(path) as file:
        yield DatasetFile(file)


def load_dataset(path: PathLike, *, in_memory: bool | None = None) -> Dataset:
    """Loads a dataset file. CSI of more than 256 MB stays on disk, as a read-only array that is read in blocks.

    Args:
        in_memory: True loads the CSI whatever its size, and False leaves it on disk.
    """
    # `StoredCsi` reads whole chunks and keeps the last ones itself.
    with open_hdf5(path, close=False, cache_bytes=0) as file:
        opened = DatasetFile(file)
        if in_memory is None:
            in_memory = opened.outline.measurements.csi.nbytes <= LARGEST_LOADED_BYTES
        if not in_memory:
            return opened.lazy()
        with file:
            return opened.load()


def _check_format(name: object, version: object) -> None:
    if str(name) != layout.FORMAT:
        raise InputError(f"Its format is {name!r}, not {layout.FORMAT!r}. Convert it with `channelchart import`.")
    if not np.isscalar(version) or version not in (layout.VERSION, str(layout.VERSION)):
        raise InputError(
            f"It has format version {version!r}; this release reads {layout.VERSION}. Upgrade channelchart."
        )


def _read_anchors(file: h5py.File, largest: int) -> Anchors | None:
    index, positions = (read_array(file, name, largest) for name in (layout.ANCHOR_INDEX, layout.ANCHOR_POSITIONS))
    if index is None and positions is None:
        return None
    if index is None or positions is None:
        raise InputError(f"Anchors need both `{layout.ANCHOR_INDEX}` and `{layout.ANCHOR_POSITIONS}`.")
    errors: Any = read_array(file, layout.ANCHOR_ERRORS, largest)
    return Anchors(index, positions, errors) if index.size or positions.size else None


def _site_value(name: str, value: Any) -> Any:
    # MATLAB has no boolean attributes, so people write 0 and 1, or text.
    number = {"true": 1, "false": 0}.get(value.strip().lower(), value) if isinstance(value, str) else value
    try:
        return layout.SITE_ATTRIBUTES[name](float(number))
    except TypeError, ValueError:
        raise InputError(f"The attribute {name} must be one number, not {value!r:.60}.") from None


def _plain(value: Any) -> Any:
    """An attribute as a Python scalar; other writers store one-element arrays and bytes."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return value.decode(errors="replace") if isinstance(value, bytes) else value
