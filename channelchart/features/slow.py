"""Slow feature analysis (Wiskott and Sejnowski): the mixtures of features that change least along a track.

Fading changes from one sample to the next and position does not, so these mixtures keep position and drop fading.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from channelchart.features.wideband import WidebandFeatures, is_levels
from channelchart.storage import storable
from channelchart.support.blocks import joined, row_blocks
from channelchart.support.errors import InputError

COUNT = 64
_ROWS_FITTED = 8000
_RIDGE = 0.05
_LEVELS_RIDGE = 1.0  # A link that comes and goes with the day is slow too, but it varies little.
_PAIRS_PER_FEATURE = 4  # With fewer, the ridge grows, or some mixture would be slow by chance.
_OUTLIER = 8.0  # Standard deviations. One wild feature must not fling a sample off the chart.


@storable("slow-features")
@dataclass(frozen=True, eq=False)
class SlowFeatures:
    """clip((features - mean) / spread, ±outlier) @ projection. The first column has variance 1, later ones less."""

    features: WidebandFeatures
    mean: np.ndarray
    spread: np.ndarray
    projection: np.ndarray
    outlier: float

    @classmethod
    def fitted(cls, features: WidebandFeatures, taps: np.ndarray, delays_s: np.ndarray, pairs: np.ndarray) -> Self:
        """From rows (pairs, 2) that are close in time. Without any, these are the principal components."""
        pairs = pairs[:: 1 + len(pairs) // _ROWS_FITTED]
        rows = np.union1d(pairs, np.arange(0, len(taps), 1 + len(taps) // _ROWS_FITTED))
        values = joined((features.of_taps(taps[part], delays_s[part]) for part in _parts(rows, taps)), len(rows))
        blocks = [values[block] for block in row_blocks(*values.shape)]
        known = np.maximum(np.isfinite(values).sum(0), 1)
        mean = (sum(np.nansum(block, 0, float) for block in blocks) / known).astype(np.float32)
        spread = np.sqrt(sum(np.nansum((block - mean) ** 2, 0, float) for block in blocks) / known).astype(np.float32)
        if not (spread > 1e-4).any():
            raise InputError("All samples have the same features, so there is nothing to chart. Give some that differ.")
        spread = _common(spread) if is_levels(taps) else spread
        spread[spread <= 1e-4] = np.inf
        values = _standardised(values, mean, spread, _OUTLIER)
        size = values.shape[1]
        variance, change = (values.T @ values).astype(float) / len(values), np.eye(size)
        if len(pairs):
            steps = np.subtract(*values[np.searchsorted(rows, pairs.T)])
            change *= _LEVELS_RIDGE if is_levels(taps) else _RIDGE
            change *= max(1, _PAIRS_PER_FEATURE * size / len(pairs)) ** 2
            change += steps.T @ steps / len(steps)
        slowness, axes = eigh(variance, change, subset_by_index=(max(0, size - COUNT), size - 1))
        slowness, axes = np.maximum(slowness[::-1], 1e-6 * slowness[-1]), axes[:, ::-1]
        # The faster mixtures of CSI hold fine detail, and are lifted. Those of levels hold mostly noise.
        lift = 1.0 if is_levels(taps) else (slowness[0] / slowness) ** 0.25
        axes *= np.where((axes**3).sum(0) < 0, -1, 1) * lift / np.sqrt(slowness[0])
        return cls(features, mean, spread, np.ascontiguousarray(axes, np.float32), _OUTLIER)

    def __call__(self, csi: np.ndarray) -> np.ndarray:
        """float32 (samples, at most 64), slowest first."""
        return self.of_taps(*self.features.taps(csi, may_be_lazy=True))

    def of_taps(self, taps: np.ndarray, delays_s: np.ndarray) -> np.ndarray:
        """The same, from the result of `self.features.taps`."""
        blocks = (self.features.of_taps(taps[part], delays_s[part]) for part in _parts(np.arange(len(taps)), taps))
        standardised = (_standardised(block, self.mean, self.spread, self.outlier) for block in blocks)
        return joined((block @ self.projection for block in standardised), len(taps))


def _common(spread: np.ndarray) -> np.ndarray:
    """One spread for all that vary. Levels share a unit, and its own spread would magnify a link seldom heard."""
    return np.where(spread > 1e-4, np.sqrt(np.average(spread**2, weights=spread**2)), spread)


def _standardised(values: np.ndarray, mean: np.ndarray, spread: np.ndarray, outlier: float) -> np.ndarray:
    """In place. A missing feature takes its mean."""
    values -= mean
    values /= spread
    values[np.isnan(values)] = 0
    return values.clip(-outlier, outlier, out=values)


def _parts(rows: np.ndarray, taps: np.ndarray) -> list[np.ndarray]:
    return [rows[block] for block in row_blocks(len(rows), 8 * taps[0].size)]
