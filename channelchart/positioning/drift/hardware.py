"""The gains and phases that have surely changed, out of all that matching estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from channelchart.positioning.calibration.manifold import ArrayManifold, beam_widths, phases_about_mean
from channelchart.positioning.calibration.plane_waves import strongest_waves
from channelchart.positioning.drift.matching import Match
from channelchart.positioning.drift.parts import SURE, standard_errors

_LEAST_RAD, _LEAST_BEAMS = 0.1, 0.1  # Smaller changes move no position.
_DEAD_DB = -12.0  # Below its neighbours. Undoing that would only raise the antenna's noise.


@dataclass(frozen=True, eq=False)
class Hardware:
    """The CSI of antenna m of array a has been multiplied by 10^(g / 20) exp(j (φ + 2π layout_m · slope_a)).

    Attributes:
        gains_db, antenna_gains_db: (arrays,) and (arrays, antennas), whose sum is g.
        phases: φ (arrays, antennas) in radians.
        slopes: (arrays, 3) as direction cosines. A turn looks like one.
        layouts: (arrays, antennas, 3) in wavelengths; 0 where unknown.
        is_rephased: (arrays,), whether the phases are new. The slope is then a part of them.
        is_dead: (arrays, antennas), the antennas that have all but lost their signal.
    """

    gains_db: np.ndarray
    antenna_gains_db: np.ndarray
    phases: np.ndarray
    slopes: np.ndarray
    layouts: np.ndarray
    is_rephased: np.ndarray
    is_dead: np.ndarray

    @classmethod
    def of(cls, found: Match, manifolds: Sequence[ArrayManifold], shape: tuple[int, ...], least_db: float) -> Self:
        """For CSI of this `shape` (arrays, antennas). A gain must have changed by `least_db` to count."""
        antenna_gains_db, phases = np.zeros((2, *shape))
        slopes, layouts = np.zeros((shape[0], 3)), np.zeros((*shape, 3))
        is_rephased, is_dead = np.zeros(shape[0], bool), np.zeros(shape, bool)
        known = {manifold.index: manifold.layout for manifold in manifolds}
        for array, whole in enumerate(found.drift.shapes):
            parts = np.array([part.shapes[array] for part in found.parts])
            own_db = 20 * np.log10(abs(whole))
            is_dead[array] = own_db - np.median(own_db) < _DEAD_DB
            own_db = _sure_db(own_db, 20 * np.log10(abs(parts)), least_db)
            antenna_gains_db[array] = np.where(is_dead[array], np.median(own_db), own_db)

            layout = known.get(array, np.zeros((shape[1], 0)))
            live, rank = ~is_dead[array], layout.shape[1]
            slope, left = _split(whole[live], layout[live])
            splits = [_split((part / whole)[live], layout[live]) for part in parts]
            part_slopes, part_left = map(np.array, zip(*splits, strict=True))
            is_sloped = rank and _is_sure(slope / beam_widths(layout), part_slopes / beam_widths(layout), _LEAST_BEAMS)
            # With no antenna to spare, any phases are a slope.
            is_rephased[array] = _is_sure(left, part_left, _LEAST_RAD) or (is_sloped and live.sum() <= rank + 1)
            layouts[array, :, :rank] = layout
            phases[array, live] = left * is_rephased[array]
            slopes[array, :rank] = slope * bool(is_sloped or is_rephased[array])
        return cls(_array_gains_db(found, least_db), antenna_gains_db, phases, slopes, layouts, is_rephased, is_dead)

    @property
    def corrections(self) -> np.ndarray:
        """The factors (arrays, antennas) that undo it."""
        gains_db = self.gains_db[:, None] + self.antenna_gains_db
        return (10 ** (-gains_db / 20) * np.exp(-1j * self.all_phases)).astype(np.complex64)

    @property
    def all_phases(self) -> np.ndarray:
        """(arrays, antennas), with the slopes."""
        return self.phases + 2 * np.pi * np.matvec(self.layouts, self.slopes)

    def only_gains(self) -> Self:
        return replace(
            self, phases=0 * self.phases, slopes=0 * self.slopes, is_rephased=np.zeros_like(self.is_rephased)
        )


def _array_gains_db(found: Match, least_db: float) -> np.ndarray:
    """A gain that all arrays share, and each array's own beyond it."""
    whole_db, parts_db = found.drift.gains_db, np.array([part.gains_db for part in found.parts])
    own_db = _sure_db(whole_db, parts_db, least_db)
    if np.count_nonzero(own_db) <= len(own_db) / 2:
        return own_db
    middle_db = np.quantile(whole_db, 0.5, method="lower")
    common_db = whole_db[abs(whole_db - middle_db) < least_db].mean()
    return common_db + _sure_db(whole_db - common_db, parts_db, least_db)


def _sure_db(values_db: np.ndarray, parts_db: np.ndarray, least_db: float) -> np.ndarray:
    """The values (k,), with 0 for those that are small or that the site's parts (parts, k) disagree on."""
    return values_db * (abs(values_db) > np.maximum(SURE * standard_errors(parts_db), least_db))


def _is_sure(values: np.ndarray, parts: np.ndarray, least: float) -> bool:
    """The same test for the values' RMS."""
    return bool(np.mean(values**2) > max(SURE**2 * np.mean(standard_errors(parts) ** 2), least**2))


def _split(factors: np.ndarray, layout: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope (axes,) of the factors' phases across a layout (antennas, axes), and the phases that it leaves."""
    unit, slope = factors / abs(factors), np.zeros(layout.shape[1])
    if layout.size and layout.std(0).all():
        slope = strongest_waves(unit[None, :, None], layout, None, 1).cosines[0, 0].astype(float)
    return slope, phases_about_mean(unit * np.exp(-2j * np.pi * layout @ slope))
