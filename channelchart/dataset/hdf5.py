"""Safe access to HDF5 files from anywhere: nothing in a file can make us read another one."""

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import h5py
import numpy as np

from channelchart.support.errors import InputError
from channelchart.support.files import PathLike, existing_file
from channelchart.support.limits import check_size

MAX_LINK_HOPS = 16
_SMALL_ARRAY_BYTES = 2**28
_BEST_COMPRESSION = 10_000  # gzip reaches about 1,000


@contextmanager
def open_hdf5(path: PathLike, *, close: bool = True, cache_bytes: int | None = None) -> Iterator[h5py.File]:
    """Opens a file to read. Faults met in the block become an InputError that names it.

    Unless it is to `close`, a file that gave no fault stays open for as long as one of its arrays is referred to.
    `cache_bytes` is the size of HDF5's cache of chunks, if not its default.
    """
    path = existing_file(path)
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an HDF5 dataset. Check the path, or convert it with `channelchart import`.")
    with reporting_faults(path), ExitStack() as closing:
        yield closing.enter_context(h5py.File(path, "r", rdcc_nbytes=cache_bytes))
        if not close:
            closing.pop_all()


@contextmanager
def reporting_faults(path: PathLike) -> Iterator[None]:
    """Names the file in what goes wrong while it is read."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError) as error:
        if not _raised_by_h5py(error):
            raise
        raise InputError(f"{path} is cut short, damaged or in use ({error}). Copy or create it again.") from None


def stored_array(file: h5py.File, name: str) -> h5py.Dataset | None:
    """The array at `name`, unread, or None if absent. One that lives in another file is refused."""
    stored = _stored(file, name)
    if stored is not None and (stored.shape is None or stored.dtype.hasobject or stored.dtype.itemsize > 32):
        raise InputError(f"`{name}` must hold numbers.")
    return stored


def read_text(file: h5py.File, name: str, max_bytes: int) -> str | None:
    """The one string at `name`, or None if absent."""
    stored = _stored(file, name)
    if stored is None:
        return None
    if stored.size != 1 or not h5py.check_string_dtype(stored.dtype):
        raise InputError(f"`{name}` must be one string.")
    check_size(f"The size of `{name}` in bytes", stored.nbytes, max_bytes, "Shorten it.")
    return str(np.asarray(stored.asstr("utf-8-sig", errors="replace")[()]).item())


def _stored(file: h5py.File, name: str) -> h5py.Dataset | None:
    node, parts, hops = file["/"], name.split("/"), 0
    while parts:
        part = parts.pop(0)
        if part in ("", "."):
            continue
        link = node.get(part, getlink=True) if isinstance(node, h5py.Group) else None
        if link is None:
            return None
        if isinstance(link, h5py.HardLink):
            node = node[part]
        elif isinstance(link, h5py.SoftLink) and (hops := hops + 1) <= MAX_LINK_HOPS:
            node, parts = file["/"] if link.path.startswith("/") else node, link.path.split("/") + parts
        else:
            raise InputError(f"`{name}` is a link to another file, or a loop. Store the array itself.")
    if not isinstance(node, h5py.Dataset):
        raise InputError(f"`{name}` must be an array, not a group.")
    if node.is_virtual or node.external:
        raise InputError(f"`{name}` keeps its values in other files, which are never read. Store the array itself.")
    return node


def check_written(stored: h5py.Dataset) -> None:
    """Refuses an array that HDF5 would silently fill with zeros, or decode by a damaged description."""
    name = stored.name.lstrip("/")
    if stored.nbytes > _SMALL_ARRAY_BYTES and stored.id.get_storage_size() * _BEST_COMPRESSION < stored.nbytes:
        raise InputError(f"`{name}` claims {stored.nbytes / 1e9:,.1f} GB that were never written. Create it again.")
    damaged = InputError(f"`{name}` is damaged or only partly written. Copy or create the file again.")
    # h5py widens a float of an unknown format even inside a compound, and then writes past its buffer.
    if sum(stored.dtype[part].itemsize for part in stored.dtype.names or ()) > stored.id.get_type().get_size():
        raise damaged
    if not stored.fletcher32:
        return
    # Checksums cover the chunks, but neither the index that finds them nor the number format.
    found: list[tuple[int, ...]] = []
    stored.id.chunk_iter(lambda chunk: found.append(() if chunk.filter_mask and not stored.compression else chunk[0]))
    starts = [range(0, length, step) for length, step in zip(stored.shape, stored.chunks, strict=True)]
    is_whole = len(found) == math.prod(map(len, starts)) and set(found) == set(itertools.product(*starts))
    if not is_whole or (stored.dtype.kind in "fcV" and stored.id.get_type() != h5py.h5t.py_create(stored.dtype)):
        raise damaged


def read_array(file: h5py.File, name: str, max_values: int) -> np.ndarray | None:
    """The values at `name`, or None if absent."""
    stored = stored_array(file, name)
    if stored is None:
        return None
    check_size(f"The number of values in `{name}`", stored.size, max_values, "Its shape must match the CSI's.")
    check_written(stored)
    return np.asarray(stored[()])


def as_complex(values: np.ndarray) -> np.ndarray:
    """Joins a compound of real and imaginary parts, as MATLAB and Octave write it. Other arrays pass through."""
    parts = {name[:1].lower(): name for name in values.dtype.names or () if values.dtype[name].kind in "iuf"}
    if parts.keys() != {"r", "i"} or len(values.dtype.names or ()) != 2:
        return values
    return values[parts["r"]] + 1j * values[parts["i"]]


def _raised_by_h5py(error: BaseException) -> bool:
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    return trace is not None and trace.tb_frame.f_globals.get("__name__", "").startswith("h5py")
