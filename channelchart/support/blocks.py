"""Works through many rows a block at a time."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from channelchart.support.threads import map_threads

VALUES_PER_BLOCK = 2**19  # A few megabytes, so that a block's temporaries stay in the cache.


def row_blocks(rows: int, values_per_row: int) -> Iterator[slice]:
    """Slices that cover `rows` in blocks of about `VALUES_PER_BLOCK` values."""
    step = max(1, VALUES_PER_BLOCK // max(1, values_per_row))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def is_run(rows: np.ndarray) -> bool:
    """Whether these row numbers count up one by one, so that a slice can stand for them."""
    return len(rows) > 0 and bool((np.diff(rows) == 1).all())


def map_blocks(work: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """`work(values)` for a function that treats each row on its own, computed in blocks on several threads."""
    blocks = row_blocks(len(values), math.prod(values.shape[1:]))
    return np.concatenate(map_threads(lambda rows: work(values[rows]), blocks))


def joined(blocks: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """`np.concatenate` for blocks of one type with so many `rows` in all, without holding them a second time."""
    whole, start = np.empty(0), 0
    for block in blocks:
        if not start:
            whole = np.empty((rows, *block.shape[1:]), block.dtype)
        whole[start : start + len(block)] = block
        start += len(block)
    return whole
