"""An array whose rows are read, or computed, only when they are needed."""

import math
import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from channelchart.support.blocks import is_run, row_blocks
from channelchart.support.errors import InputError
from channelchart.support.limits import check_memory

LARGEST_PART_BYTES = 2**26  # A part or a result up to this size is an ordinary array.
LARGEST_IDLE_BYTES = 2**24  # `set_aside` leaves up to this much in memory.

type Reader = Callable[[np.ndarray], np.ndarray]


class LazyArray(NDArrayOperatorsMixin):
    """A read-only stand-in for a NumPy array that may not fit in memory.

    Indexing, and arithmetic that treats all rows alike, hold one block at a time; a large result is lazy again.
    Anything else, such as `np.asarray(lazy)` or `lazy.mean()`, reads the whole array.

    Args:
        read: gives a new array of the rows with these numbers, which may come in any order.
        rows: the numbers that `read` knows this array's rows by.
        example: an array of one row, which has the shape and the type of all.
        row_cost: how many values `read` holds for a row, if that is more than it returns.
    """

    def __init__(self, read: Reader, rows: np.ndarray, example: np.ndarray, row_cost: int = 0) -> None:
        self._read, self._rows, self._example, self._row_cost = read, rows, example, max(row_cost, example.size)
        self.shape, self.dtype, self.ndim = (len(rows), *example.shape[1:]), example.dtype, example.ndim
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    @property
    def is_large(self) -> bool:
        """Whether it is worth leaving unread."""
        return self.nbytes > LARGEST_PART_BYTES

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[np.ndarray]:
        for rows in row_blocks(len(self), self._row_cost):
            yield from self[rows]

    def __getitem__(self, key: Any) -> Any:
        first, *rest = key if isinstance(key, tuple) and key else (key,)
        if first is Ellipsis and len(rest) < self.ndim:
            first, rest = slice(None), [first, *rest]
        if not _keeps_rows_first(first, rest):
            return _read_only(np.asarray(self))[key]
        rows = self._rows[first]
        if not rows.ndim:
            return _read_only(self._read(rows[None]))[0, *rest]
        part = self._derived(rows, lambda block: block[:, *rest])
        # NumPy's slice is a view, so a write to this copy of it must not seem to succeed.
        return _read_only(part) if isinstance(first, slice) and isinstance(part, np.ndarray) else part

    def __setitem__(self, key: Any, value: Any) -> None:
        raise _read_only_error()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise _read_only_error()
        check_memory("The whole array", self.nbytes, "Work through it a block of rows at a time.")
        whole = np.empty(self.shape, dtype or self.dtype)
        # In the order of storage, so that a file is read once however the rows are shuffled.
        order = np.argsort(self._rows, kind="stable")
        blocks = list(row_blocks(len(self), self._row_cost))
        if len(blocks) == 1:
            return self._read(self._rows).astype(whole.dtype, order="C", copy=False)
        for block in blocks:
            whole[order[block]] = self._read(self._rows[order[block]])
        return whole

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "at" or any(isinstance(out, LazyArray) for out in options.get("out", ())):
            raise _read_only_error()
        is_by_value = method == "__call__" and not options and ufunc.nout == 1 and ufunc.signature is None
        if is_by_value and all(value is self or np.ndim(value) < self.ndim for value in inputs):
            # Copied, since the caller may change them before the rows are read.
            others = [None if value is self else value if np.isscalar(value) else np.array(value) for value in inputs]
            return self.map(lambda block: ufunc(*(block if other is None else other for other in others)))
        loaded = [np.asarray(value) if isinstance(value, LazyArray) else value for value in inputs]
        return getattr(ufunc, method)(*loaded, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"A lazy array has no attribute {name!r}")
        return getattr(_read_only(np.asarray(self)), name)

    def map(self, work: Callable[[np.ndarray], np.ndarray]) -> Any:
        """`work(self)`, for a function that treats each row on its own."""
        return self._derived(self._rows, work)

    def conj(self) -> Any:
        return self.map(np.conj)

    def copy(self) -> np.ndarray:
        """The whole array in memory, to be changed at will."""
        return np.asarray(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """By value, since another machine may not see the file."""
        return np.asarray, (np.asarray(self),)

    def __repr__(self) -> str:
        return f"<lazy array {self.shape} of {self.dtype}>"

    def _derived(self, rows: np.ndarray, work: Callable[[np.ndarray], np.ndarray]) -> Any:
        read = self._read
        with np.errstate(all="ignore"):
            result = LazyArray(lambda numbers: work(read(numbers)), rows, work(self._example), self._row_cost)
        return result if result.is_large else np.asarray(result)


def map_lazily(work: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """`work(values)`, without a second copy of large `values`. It treats each row on its own, and gives a new array."""
    if isinstance(values, LazyArray):
        return values.map(work)
    if values.nbytes <= LARGEST_PART_BYTES:
        return work(values)

    def read(rows: np.ndarray) -> np.ndarray:
        return values[rows[0] : rows[-1] + 1] if is_run(rows) else values[rows]  # A slice spares `work` a copy.

    return LazyArray(read, np.arange(len(values)), values[:1]).map(work)


def set_aside(values: np.ndarray) -> np.ndarray:
    """`values` that are needed only now and then. Large ones wait in a temporary file that has no name."""
    if values.nbytes <= LARGEST_IDLE_BYTES:
        return values
    shape, dtype = values.shape, values.dtype

    def read(rows: np.ndarray) -> np.ndarray:
        # Mapped anew each time, or every page that was once read would stay in this process.
        return np.asarray(np.memmap(file, dtype, "r", shape=shape)[rows])

    try:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(read, file.close)
        values.tofile(file)
    except OSError:  # With no room on the disk, memory does as well.
        return values
    lazy: Any = LazyArray(read, np.arange(len(values)), values[:1].copy())
    return lazy


def _keeps_rows_first(first: Any, rest: list[Any]) -> bool:
    """Whether an index chooses rows and then treats each alike. NumPy moves the axes of several lists to the front."""
    if isinstance(first, slice):
        chosen = [index for index in rest if not isinstance(index, slice) and index is not Ellipsis]
        return len(chosen) < 2 or all(map(_is_plain, chosen))
    return (_is_number(first) or np.ndim(first) == 1) and all(map(_is_plain, rest))


def _is_plain(index: Any) -> bool:
    return index is None or index is Ellipsis or isinstance(index, slice) or _is_number(index)


def _is_number(index: Any) -> bool:
    return isinstance(index, int | np.integer) and not isinstance(index, bool)


def _read_only(values: np.ndarray) -> np.ndarray:
    values.flags.writeable = False
    return values


def _read_only_error() -> InputError:
    return InputError(
        "This array is read from its file as it is needed, so it cannot be changed in place. Use its `copy()`, or "
        "load_dataset(path, in_memory=True)."
    )
