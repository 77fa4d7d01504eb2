"""Reads any rows of the CSI from a dataset's file."""

import math
import threading
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np

from channelchart.dataset.hdf5 import as_complex, reporting_faults
from channelchart.measurements.checks import checked_csi
from channelchart.support.blocks import is_run
from channelchart.support.errors import InputError
from channelchart.support.limits import check_memory

_SLAB_VALUES = 2**16  # Half a megabyte: less is all overhead, and more makes a single row dear.
_SLABS_IN_A_RUN = 4  # So many are read at once, which spares two copies for at most one chunk unpacked twice.
_SLABS_KEPT = 2  # Threads work on neighbouring blocks, which may lie on either side of a border.


class StoredCsi:
    """Reads in slabs of whole chunks, or a compressed file would unpack each chunk many times over.

    It holds the file open, so it goes on reading the same data if the file's name is deleted or given to another.
    """

    def __init__(self, stored: h5py.Dataset) -> None:
        self._stored, self._path = stored, Path(stored.file.filename).absolute()
        self._as_opened = self._path.stat()
        values_per_row, chunk_rows = math.prod(stored.shape[1:]), stored.chunks[0] if stored.chunks else 1
        check_memory("One chunk of its CSI", 16 * min(chunk_rows, len(stored)) * values_per_row)
        self.slab_rows = chunk_rows * max(1, _SLAB_VALUES // (chunk_rows * values_per_row))
        self._row_shape, self._lock, self._kept = stored.shape[1:], threading.Lock(), dict[int, np.ndarray]()

    def between(self, start: int, stop: int) -> np.ndarray:
        """complex64 (rows, arrays, antennas, subcarriers)."""
        return checked_csi(as_complex(self._stored[start:stop]))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The same, for row numbers in any order."""
        is_long_run = len(rows) >= _SLABS_IN_A_RUN * self.slab_rows and is_run(rows)
        with self._lock, reporting_faults(self._path):
            csi = self.between(rows[0], rows[-1] + 1) if is_long_run else self._gathered(rows)
            self._check_unchanged()
        return csi

    def _gathered(self, rows: np.ndarray) -> np.ndarray:
        csi, order = np.empty((len(rows), *self._row_shape), np.complex64), np.argsort(rows, kind="stable")
        slabs, places = np.divmod(rows[order], self.slab_rows)
        numbers, starts = np.unique(slabs, return_index=True)
        for number, start, stop in zip(numbers.tolist(), starts, [*starts[1:], len(rows)], strict=False):
            csi[order[start:stop]] = self._slab(number)[places[start:stop]]
        return csi

    def _slab(self, number: int) -> np.ndarray:
        if number not in self._kept:
            if len(self._kept) == _SLABS_KEPT:
                del self._kept[next(iter(self._kept))]
            self._kept[number] = self.between(number * self.slab_rows, (number + 1) * self.slab_rows)
        return self._kept[number]

    def _check_unchanged(self) -> None:
        """HDF5's lock keeps other HDF5 writers out, but not a program that copies over the file."""
        with suppress(FileNotFoundError):
            now, then = self._path.stat(), self._as_opened
            if now.st_ino == then.st_ino and (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
                raise InputError("It was changed while it was in use. Load it again.")
