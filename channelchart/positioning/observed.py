"""Named observations: what evidence reads from each sample, so that nothing later needs the CSI."""

import numpy as np

from channelchart.support.blocks import row_blocks


def observations(leading_axes: int = 1, /, **named: np.ndarray) -> np.ndarray:
    """One structured array from named arrays that share their `leading_axes`, of which the first is the samples.

    `result["name"]` gives an array back, and `result[rows]` the observations of some samples.
    """
    fields = [(name, values.dtype, values.shape[leading_axes:]) for name, values in named.items()]
    shape = next(iter(named.values())).shape[:leading_axes]
    result = np.empty(shape, np.dtype(fields, align=True))
    for name, values in named.items():
        result[name] = values
    return result


def levels_db(csi: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """Mean power in dB over these axes, flattened to (samples, the rest). Zeros count as missing; NaN if all are."""
    blocks = []
    for rows in row_blocks(len(csi), csi[0].size):
        power = np.fmax(abs(csi[rows]), 0, dtype=float)  # Which turns NaN into 0.
        power *= power
        total, count = power.sum(axes), np.count_nonzero(power, axes)
        mean = np.where(count > 0, total, np.nan) / np.maximum(count, 1)
        blocks.append(10 * np.log10(mean).reshape(len(power), -1))
    return np.concatenate(blocks, dtype=np.float32)
