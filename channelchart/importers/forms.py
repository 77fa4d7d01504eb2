"""The forms in which CSI is stored: complex, real and imaginary, amplitude and phase, levels in dB, delay taps."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from channelchart.importers.axes import Axes
from channelchart.importers.containers import Variables
from channelchart.importers.levels import Levels, judge_levels
from channelchart.importers.options import ImportOptions
from channelchart.support.errors import InputError
from channelchart.support.units import words

_PROBED_PLACES = 4
_A_TURN = 2 * np.pi + 1e-2  # with room for rounding


@dataclass(frozen=True)
class CsiNames:
    """The variable that holds the CSI, or the two that do: real and imaginary part, or amplitude and phase."""

    first: str
    second: str | None = None
    is_polar: bool = False

    def __str__(self) -> str:
        if self.second is None:
            return self.first
        return f"{self.first} with the phase {self.second}" if self.is_polar else f"{self.first} + j {self.second}"


class StoredCsi:
    """Reads CSI in any of the forms as a frequency response. Building it settles what the numbers mean.

    Attributes:
        unit: of the amplitudes, where the CSI is not stored as complex numbers or their parts.
        notes: what was inferred.
    """

    def __init__(
        self, names: CsiNames, variables: Variables, axes: Axes, options: ImportOptions, probed_values: float
    ) -> None:
        """`probed_values` is how many values to look at."""
        if names.second and axes.size("part", "polar") > 1:
            raise InputError("Give the second part either with --imag or --phase, or as an axis, not both.")
        self._variables = [variables[name] for name in (names.first, names.second) if name]
        self._axes, self._options, self._probed_values = axes, options, probed_values
        self._levels: Levels | None = None
        self._radians_per_unit = 1.0
        self.notes = []
        is_polar = names.is_polar or "polar" in axes.roles
        has_parts = bool(names.second) or "part" in axes.roles
        if is_polar or not (has_parts or self._variables[0].is_complex):
            may_be_signed = not is_polar
            self._levels = judge_levels(names.first, self._probe[0], options, may_be_signed=may_be_signed)
            self.notes += self._levels.notes(has_phase=is_polar)
        elif options.csi_unit or options.not_heard is not None:
            raise InputError(f"--csi-unit and --not-heard are for amplitudes, but {names} is complex. Leave them out.")
        elif has_parts:
            _refuse_polar(names, *self._probe)
        if is_polar and (options.phase_unit or _phase_unit(names.second or names.first, self._probe[1])) == "deg":
            self._radians_per_unit = np.pi / 180
            self.notes.append("The phase is in degrees (--phase-unit)")
        if "tap" in axes.roles:
            self.notes.append("The delay taps were transformed to as many subcarriers")
        self.unit = self._levels.unit if self._levels else None

    def read(self, rows: np.ndarray) -> np.ndarray:
        """(rows, arrays, antennas, subcarriers), the subcarriers ascending."""
        csi, *second = self._parts(rows)
        if self._levels is not None:
            csi = self._levels.amplitudes(csi)
        if second:
            csi = csi * np.exp(1j * self._radians_per_unit * second[0]) if self._levels else csi + 1j * second[0]
        if "tap" in self._axes.roles:
            return np.fft.fftshift(np.fft.fft(csi), axes=-1)
        return np.fft.fftshift(csi, axes=-1) if self._options.subcarrier_order == "fft" else csi

    def _parts(self, rows: np.ndarray) -> list[np.ndarray]:
        return [part for variable in self._variables for part in np.moveaxis(self._axes.read(variable, rows), -1, 0)]

    @cached_property
    def _probe(self) -> list[np.ndarray]:
        """The parts of some runs of samples from all over the file."""
        samples, *sample_shape = self._axes.csi_shape
        starts = np.linspace(0, samples, _PROBED_PLACES + 1).astype(int)
        length = max(1, self._probed_values / (_PROBED_PLACES * math.prod(sample_shape)))
        runs = [np.arange(start, int(min(start + length, end))) for start, end in pairwise(starts)]
        blocks = [self._parts(rows) for rows in runs if len(rows)]
        return [np.concatenate(parts, dtype=float) for parts in zip(*blocks, strict=True)]


def _refuse_polar(names: CsiNames, real: np.ndarray, imaginary: np.ndarray) -> None:
    """Real parts come with both signs, and imaginary parts do not stop at pi or 180."""
    largest = np.abs(imaginary[np.isfinite(imaginary)]).max(initial=0)
    ends_like_a_phase = any(0.95 * end < largest <= 1.001 * end for end in (np.pi, 2 * np.pi, 180, 360))
    is_whole = np.array_equal(imaginary, imaginary.round(), equal_nan=True)
    has_one_sign = not (real < 0).any() or not (real > 0).any()
    if real.size >= 50 and has_one_sign and ends_like_a_phase and not is_whole:
        remedy = "Use --phase in place of --imag." if names.second else "Call that axis `polar` in place of `part`."
        raise InputError(f"The two parts of {names} look like amplitude and phase, not real and imaginary. {remedy}")


def _phase_unit(name: str, phase: np.ndarray) -> str:
    """`phase` is (rows, arrays, antennas, subcarriers). Beyond 2 pi, it is in degrees or it was unwrapped."""
    for word in words(name):
        if word in ("deg", "degree", "degrees", "rad", "radian", "radians"):
            return word[:3]
    phase = np.where(np.isfinite(phase), phase, 0)
    largest = np.abs(phase).max()
    is_unwrapped = np.abs(phase[..., 0]).max() <= _A_TURN and np.abs(np.diff(phase)).max(initial=0) <= _A_TURN / 2
    if largest <= _A_TURN or is_unwrapped:
        return "rad"
    if 170 < largest <= 180 or (340 < largest <= 360 and phase.min() >= 0):
        return "deg"
    raise InputError(
        f"The phase in {name} reaches {largest:.3g}, so it may be in degrees or in unwrapped radians. "
        "Say which: --phase-unit deg, or --phase-unit rad."
    )
