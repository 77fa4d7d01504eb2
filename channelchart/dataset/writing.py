"""Writes a dataset file, block by block."""

import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import shapely

from channelchart.dataset import layout
from channelchart.dataset.blocks import Block, check_same_layout, join_anchors
from channelchart.support.blocks import row_blocks
from channelchart.support.errors import InputError
from channelchart.support.files import PathLike, atomic_output, readable
from channelchart.support.limits import check_csi_shape

CHUNK_BYTES = 2**19


def write_dataset(path: PathLike, blocks: Iterable[Block], *, force: bool = False) -> int:
    """Streams row blocks of one site to `path`, atomically, and returns the number of samples.

    Each block numbers its anchors from its own first row. The site's arrays and the provenance are the first block's.
    """
    first, samples, anchors = None, 0, []
    with atomic_output(path, force=force) as partial, _new_file(partial) as file:
        for block in blocks:
            if first is None:
                first = block
                _write_site(file, block)
            check_same_layout(first, block)
            check_csi_shape((samples + len(block.measurements), *block.measurements.csi.shape[1:]))
            for name in ("csi", *layout.SAMPLE_ARRAYS):
                _append(file, name, getattr(block.measurements, name))
            for name, truth in ((layout.TRUTH, block.positions), (layout.LINE_OF_SIGHT, block.line_of_sight)):
                if truth is not None:
                    _append(file, name, truth)
            anchors.append((samples, block.measurements.anchors))
            samples += len(block.measurements)
        if first is None:
            raise InputError("There are no samples to write.")
        if len(joined := join_anchors(anchors)):
            _append(file, layout.ANCHOR_INDEX, joined.index)
            _append(file, layout.ANCHOR_POSITIONS, joined.positions_m)
            if joined.error_m.any():
                _append(file, layout.ANCHOR_ERRORS, joined.error_m)
    return samples


@contextmanager
def _new_file(path: Path) -> Iterator[h5py.File]:
    # track_order selects the kind of HDF5 header that has a checksum. Without a chunk cache, a full disk fails the
    # write itself; with one it fails the closing of the array, and HDF5 crashes.
    file = h5py.File(path, "w", track_order=True, rdcc_nbytes=0)
    try:
        yield file
    finally:
        try:
            file.close()
        except RuntimeError as error:  # h5py's word for a failed write of the headers.
            number = re.search(r"errno = (\d+)", str(error))
            raise OSError(int(number[1]) if number else errno.EIO, str(error)) from error


def _write_site(file: h5py.File, block: Block) -> None:
    provenance = {key: readable(value) if isinstance(value, str) else value for key, value in block.provenance.items()}
    file.attrs.update({**provenance, "format": layout.FORMAT, "version": layout.VERSION})
    for name in layout.SITE_ATTRIBUTES:
        if (value := getattr(block.measurements, name)) is not None:
            file.attrs[name] = value
    for name in layout.SITE_ARRAYS:
        if (value := getattr(block.measurements, name)) is not None:
            _append(file, name, value)
    if block.measurements.floor_plan is not None:
        file[layout.FLOOR_PLAN] = shapely.to_geojson(block.measurements.floor_plan)


def _append(file: h5py.File, name: str, rows: np.ndarray) -> None:
    if name not in file:
        shape = rows.shape[1:]
        chunk_rows = min(max(1, CHUNK_BYTES // rows[:1].nbytes), max(len(rows), 64))
        if (group := name.rpartition("/")[0]) and group not in file:
            file.create_group(group, track_order=True)
        file.create_dataset(
            name,
            (0, *shape),
            rows.dtype,
            maxshape=(None, *shape),
            chunks=(chunk_rows, *shape),
            fletcher32=True,  # The checksum turns a damaged chunk into an error instead of a wrong chart.
            track_order=name != "csi",  # The Octave lines in the docs edit this one header.
        )
    stored = file[name]
    start = len(stored)
    stored.resize(start + len(rows), axis=0)
    for block in row_blocks(len(rows), rows.size // len(rows)):  # The rows may be lazy.
        stored[start + block.start : start + block.stop] = rows[block]
