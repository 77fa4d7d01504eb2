"""Cuts out of walls the stretches where a door or another wall takes their place."""

import numpy as np
import shapely

# Lines this close are one line, and a shorter piece is no wall.
TOLERANCE_M = 1e-3


def uncovered(ends_m: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What is left of segments (n, 2, 2) where none of a higher rank (n,) lies along them.

    Returns:
        The pieces (pieces, 2, 2), and the segment (pieces,) that each comes from.
    """
    lines = np.asarray(shapely.linestrings(ends_m))
    under, over = shapely.STRtree(lines).query(lines, "dwithin", TOLERANCE_M)
    points = ends_m[..., 0] + 1j * ends_m[..., 1]
    ways = points[:, 1] - points[:, 0]
    lengths_m = np.abs(ways)
    # The ends of each neighbour in the segment's own frame: real along it, imaginary across.
    local = (points[over] - points[under, :1]) * (lengths_m / ways)[under, None]
    hides = (ranks[over] > ranks[under]) & (np.abs(local.imag) < TOLERANCE_M).all(axis=1)
    gaps: list[list[list[float]]] = [[] for _ in ends_m]
    for segment, gap in zip(under[hides], np.sort(local.real[hides]).tolist(), strict=True):
        gaps[segment].append(gap)
    spans = [(n, *span) for n, length_m in enumerate(lengths_m.tolist()) for span in _between(gaps[n], length_m)]
    table = np.reshape(spans, (-1, 3))
    source = table[:, 0].astype(int)
    shares = (table[:, 1:] / lengths_m[source, None])[..., None]
    pieces = ends_m[source, :1] + shares * (ends_m[source, 1:] - ends_m[source, :1])
    return np.where(shares == 1, ends_m[source, 1:], pieces), source  # corners must meet exactly


def _between(gaps: list[list[float]], length_m: float) -> list[tuple[float, float]]:
    """The spans of [0, length_m] that no gap covers."""
    spans, at = [], 0.0
    for start, end in [*sorted(gaps), [length_m, length_m]]:
        if (stop := min(start, length_m)) - at > TOLERANCE_M:
            spans.append((at, stop))
        at = max(at, end)
    return spans
