"""Splits a site into parts. Multipath biases one part, and a change all of them."""

import numpy as np

PARTS = 8
SURE = 5.0  # Standard errors. There are many suspects.


def site_parts(positions: np.ndarray) -> list[np.ndarray]:
    """The rows in each of `PARTS` compact regions that hold equally many of the positions (n, 2)."""
    parts = [np.arange(len(positions))]
    while len(parts) < PARTS:
        ordered = [rows[positions[rows, positions[rows].std(0).argmax()].argsort()] for rows in parts]
        parts = [half for rows in ordered for half in np.array_split(rows, 2)]
    return parts


def standard_errors(by_part: np.ndarray) -> np.ndarray:
    """Of the mean of values (parts, ...)."""
    return by_part.std(0) / np.sqrt(len(by_part) - 1)
