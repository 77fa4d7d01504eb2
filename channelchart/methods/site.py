"""The antennas, subcarriers, level and origin that a model was fitted for."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from channelchart.measurements import Measurements
from channelchart.storage import storable
from channelchart.support.errors import InputError
from channelchart.support.lazy_array import map_lazily

FEW_SAMPLES = 20
ANTENNA_TOLERANCE_M = 0.005
_REMEDY = "Use a file from the same arrays and radio, or fit a model on this one."
_MOVED = "If an array has turned, fit --start-from (start_from=) brings an auto model up to date."


def without(measurements: Measurements, left_out: np.ndarray | None) -> Measurements:
    """The measurements with 0, which every method takes for no signal, under a mask (arrays, antennas, subcarriers)."""
    if left_out is None:
        return measurements
    return measurements.unchecked_replace(csi=map_lazily(lambda csi: np.where(left_out, 0, csi), measurements.csi))


@storable("site")
@dataclass(frozen=True, eq=False)
class Site:
    """Fixed at `fit`, so that no position depends on the other rows of a file.

    Attributes:
        shape: (arrays, antennas, subcarriers).
        level: the training samples' median RMS magnitude, which all CSI is divided by.
        usual_levels, extreme_levels: the 5% and 95% quantiles of that magnitude, and its least and greatest.
        origin_m: (3,), subtracted from all coordinates so that map coordinates keep their precision. Its z is 0.
        level_margin: the factor by which a level may lie outside those of training; 6 dB allows for fading.
        left_out: a mask of that `shape` over the values that held constants or copies; None if none did.
        corrections: (arrays, antennas), the factors that undo what an update found changed; None before any.
    """

    shape: tuple[int, ...]
    frequencies_hz: np.ndarray | None
    antenna_positions_m: np.ndarray | None
    level: float
    usual_levels: tuple[float, float]
    extreme_levels: tuple[float, float]
    origin_m: np.ndarray
    level_margin: float = 2.0
    left_out: np.ndarray | None = None
    corrections: np.ndarray | None = None

    @classmethod
    def of(cls, measurements: Measurements, levels: np.ndarray, left_out: np.ndarray | None = None) -> Self:
        """From measurements that are `without` the values `left_out`, and their `sample_levels`."""
        if not levels.any():
            raise InputError("Every sample of the CSI is zero or missing, so there is nothing to chart.")
        least, low, median, high, most = np.quantile(levels[levels > 0], [0, 0.05, 0.5, 0.95, 1]).tolist()
        antennas, origin = measurements.antenna_positions_m, np.zeros(3)
        landmarks = measurements.anchors.positions_m if antennas is None else antennas.reshape(-1, 3)
        if len(landmarks):
            origin[:2] = landmarks[:, :2].mean(axis=0)
        shape, frequencies = measurements.csi.shape[1:], measurements.frequencies_hz
        return cls(shape, frequencies, antennas, median, (low, high), (least, most), origin, left_out=left_out)

    def normalised(self, measurements: Measurements, gain_db: float = 0.0, *, may_be_lazy: bool = True) -> Measurements:
        """The measurements at unit level and about the origin, with the site's own antennas and frequencies."""
        factor = np.float32(10 ** (gain_db / 20) / self.level)
        if self.corrections is not None:
            factor = factor * self.corrections[..., None]
        anchors, antennas = measurements.anchors, self.antenna_positions_m
        if len(anchors):
            anchors = replace(anchors, positions_m=anchors.positions_m - self.origin_m[: anchors.positions_m.shape[1]])
        plan = measurements.floor_plan
        return measurements.unchecked_replace(
            floor_plan=None if plan is None else shapely.transform(plan, lambda points: points - self.origin_m[:2]),
            csi=map_lazily(lambda csi: csi * factor, measurements.csi) if may_be_lazy else measurements.csi * factor,
            frequencies_hz=self.frequencies_hz,
            antenna_positions_m=None if antennas is None else antennas - self.origin_m,
            anchors=anchors,
        )

    def check_hardware(self, measurements: Measurements) -> None:
        """Refuses CSI from other antennas or subcarriers."""
        if measurements.csi.shape[1:] != self.shape:
            raise InputError(
                f"The CSI has (arrays, antennas, subcarriers) = {measurements.csi.shape[1:]}, but the model was "
                f"fitted on {self.shape}. {_REMEDY}"
            )
        if self.frequencies_hz is not None:
            tolerance_hz = 2e-7 * self.frequencies_hz[0]  # Lets a frequency pass through float32.
            if (gap := _largest_gap(measurements.frequencies_hz, self.frequencies_hz)) > tolerance_hz:
                raise InputError(f"The subcarriers are up to {gap / 1e6:.6g} MHz from the model's. {_REMEDY}")
        if (gap := _largest_gap(measurements.antenna_positions_m, self.antenna_positions_m)) > ANTENNA_TOLERANCE_M:
            raise InputError(f"The antennas are up to {gap:.3g} m from where the model has them. {_REMEDY} {_MOVED}")

    def check_level(self, levels: np.ndarray) -> None:
        """Refuses CSI on another scale, given its `sample_levels`."""
        live = levels if len(levels) == 1 else levels[levels > 0]
        typical = float(np.median(live) if len(live) > 1 else live.sum())
        # A few samples may all come from the nearest or the farthest user.
        low, high = self.usual_levels if len(live) >= FEW_SAMPLES else self.extreme_levels
        if typical and not low / self.level_margin <= typical <= high * self.level_margin:
            gap_db = 20 * math.log10(typical / self.level)
            raise InputError(
                f"The CSI's overall level is {abs(gap_db):.0f} dB {'above' if gap_db > 0 else 'below'} the model's. "
                f"If its scale differs, give the correction with --gain-db (gain_db=; the medians match at "
                f"{-gap_db:.1f}); if the level is real, use --gain-db 0; or fit a model on this file, with "
                "--start-from (start_from=) to keep the frame of an auto model."
            )

    def unusual(self, levels: np.ndarray) -> np.ndarray:
        """Which samples (samples,) have no signal, or a level well outside the training set's."""
        least, most = self.extreme_levels
        return (levels < least / self.level_margin) | (levels > most * self.level_margin)


def _largest_gap(given: np.ndarray | None, fitted: np.ndarray | None) -> float:
    if given is None or fitted is None or given.tobytes() == fitted.tobytes():
        return 0.0
    return float(abs(given - fitted).max())
