"""Everything that a learner may see: the CSI, and what the user knows of it. Never the true positions."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from channelchart.measurements.checks import checked_csi, checked_frequencies, real_array, require_finite, whole_numbers
from channelchart.measurements.floor_plan import as_floor_plan
from channelchart.measurements.heights import differ_in_height
from channelchart.measurements.timed import Timed
from channelchart.support.arguments import checked
from channelchart.support.errors import InputError

STATIC = -1
ANCHORS_FOR_A_FRAME = 3  # Two leave the mirror image open.


_FILLED_IN: Any = None  # Optional on the way in, and never None afterwards.


@checked
@dataclass(frozen=True, eq=False)
class Anchors:
    """Samples whose position training may use: row numbers `index` (k,) and `positions_m` (k, 2 or 3).

    `error_m` (k,), or one number for all, is the standard deviation along each axis, as of a GPS fix; 0 is exact.
    """

    index: np.ndarray
    positions_m: np.ndarray
    error_m: np.ndarray = _FILLED_IN

    def __post_init__(self) -> None:
        index = whole_numbers("anchors/index", self.index, None)
        positions = real_array("anchors/positions_m", self.positions_m, (len(index), 2), (len(index), 3))
        require_finite("anchors/positions_m", positions)
        errors = real_array("anchors/error_m", 0 if self.error_m is None else self.error_m, (len(index),), (1,))
        if not ((errors >= 0) & (errors < np.inf)).all():
            raise InputError("anchors/error_m must be finite and not negative. Give 0 for an exact position.")
        unique, first, group = np.unique(index, return_index=True, return_inverse=True)
        clashes = (positions != positions[first][group]).any(axis=1)
        if clashes.any():
            raise InputError(f"Sample {index[clashes][0]} is an anchor at two different positions. Keep one.")
        _set(self, index=unique, positions_m=positions[first], error_m=np.broadcast_to(errors, index.shape)[first])

    def __len__(self) -> int:
        return len(self.index)

    @property
    def differ_in_height(self) -> bool:
        """Whether they lie on several floors or in the air, beyond a hand's jitter and their `error_m`."""
        return differ_in_height(self.positions_m, self.error_m)

    def chosen(self, slots: np.ndarray | slice) -> Self:
        """Some of the anchors, by their place in `index`."""
        return type(self)(self.index[slots], self.positions_m[slots], self.error_m[slots])

    def among(self, rows: np.ndarray | slice, samples: int) -> Self:
        """The anchors among these `rows` of that many `samples`, numbered as in the selection."""
        # No list of all samples for a slice, or a loop over blocks would take quadratic time.
        numbers = np.arange(*rows.indices(samples)) if isinstance(rows, slice) else np.arange(samples)[rows]
        slots = self.index.searchsorted(numbers)
        (places,) = (self.index.searchsorted(numbers, "right") > slots).nonzero()
        return type(self)(places, self.positions_m[slots[places]], self.error_m[slots[places]])


@checked
@dataclass(frozen=True, eq=False)
class Measurements(Timed):
    """CSI and its context. Only `csi` is required; the timestamps, tracks and anchors are never None once built.

    Attributes:
        csi: complex64 (samples, arrays, antennas, subcarriers) at any scale; NaN marks a missing value.
            That of a large file is a `LazyArray`.
        frequencies_hz: (subcarriers,), absolute and ascending.
        timestamps_s: (samples,), NaN where unknown.
        track: (samples,); the samples of one moving user share a number, and -1 is a static user. Left out, samples
            whose timestamps are all different are one user's track.
        antenna_positions_m: (arrays, antennas, 3).
        anchors: the samples of known position; empty if there are none.
        max_speed_mps: the users' top speed.
        shared_clock: whether delays can be compared between arrays.
        user_height_m: the users' height, in the frame of the antenna positions.
        floor_plan: where users can be, in that frame: a shapely polygon, or GeoJSON as text, a dict or a file's path.
            It is a shapely polygon once built.
    """

    csi: np.ndarray
    frequencies_hz: np.ndarray | None = None
    timestamps_s: np.ndarray = _FILLED_IN
    track: np.ndarray = _FILLED_IN
    antenna_positions_m: np.ndarray | None = None
    anchors: Anchors = _FILLED_IN
    max_speed_mps: float | None = None
    shared_clock: bool = False
    user_height_m: float | None = None
    floor_plan: Any = None

    def __post_init__(self) -> None:
        csi = checked_csi(self.csi)
        samples, arrays, antennas, subcarriers = csi.shape
        times = np.full(samples, np.nan)
        if self.timestamps_s is not None:
            times = real_array("timestamps_s", self.timestamps_s, (samples,))
            if np.isinf(times).any():
                raise InputError("timestamps_s holds an infinite value. Use NaN where the time is unknown.")
        track = _implied_track(times) if self.track is None else whole_numbers("track", self.track, samples)
        anchors = NO_ANCHORS if self.anchors is None else self.anchors
        _set(self, csi=csi, timestamps_s=times, track=track, anchors=anchors)
        if len(anchors) and not 0 <= anchors.index[0] <= anchors.index[-1] < samples:
            raise InputError(
                f"Anchor indices run from {anchors.index[0]} to {anchors.index[-1]}, but the samples are numbered "
                f"0 to {samples - 1}. Indices count from 0."
            )
        if self.frequencies_hz is not None:
            _set(self, frequencies_hz=checked_frequencies(self.frequencies_hz, subcarriers))
        if self.antenna_positions_m is not None:
            positions = real_array("antenna_positions_m", self.antenna_positions_m, (arrays, antennas, 3))
            require_finite("antenna_positions_m", positions)
            _set(self, antenna_positions_m=positions)
        if self.max_speed_mps is not None and not 0 < self.max_speed_mps < np.inf:
            raise InputError(f"The top speed must be a positive number of m/s, not {self.max_speed_mps}.")
        if self.user_height_m is not None and not np.isfinite(self.user_height_m):
            raise InputError(f"user_height_m must be a finite number, not {self.user_height_m}.")
        if self.floor_plan is not None:
            _set(self, floor_plan=as_floor_plan(self.floor_plan))

    def __len__(self) -> int:
        return len(self.csi)

    def rows(self, index: ArrayLike | slice) -> Self:
        """These samples (a slice, mask or row numbers), with the anchors among them renumbered."""
        chosen: Any = index if isinstance(index, slice) else np.atleast_1d(index)
        anchors = self.anchors.among(chosen, len(self))
        times, track = self.timestamps_s[chosen], self.track[chosen]
        return replace(self, csi=self.csi[chosen], timestamps_s=times, track=track, anchors=anchors)

    def unchecked_replace(self, **changes: Any) -> Self:
        """`dataclasses.replace` for values known to be valid, whose checks would dwarf the locating of one sample."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed


class Dataset(Protocol):
    """What a learner knows of a dataset, whose class lives above it."""

    @property
    def measurements(self) -> Measurements: ...


MeasurementsLike = Annotated[
    Measurements | Dataset | ArrayLike, "For a file or a scenario, use load_dataset(path) or simulate(name) first."
]


def as_measurements(given: Any) -> Measurements:
    """Measurements as they are, those of a dataset, or those of a bare CSI array."""
    inner = getattr(given, "measurements", given)
    return inner if isinstance(inner, Measurements) else Measurements(inner)


def _implied_track(times: np.ndarray) -> np.ndarray:
    known = np.isfinite(times)
    # A repeated time means several users, and nothing says who is who.
    is_one_user = len(np.unique(times[known])) == known.sum()
    return np.where(known & is_one_user, 0, STATIC)


def _set(frozen: object, **values: object) -> None:
    vars(frozen).update(values)


NO_ANCHORS = Anchors(np.empty(0, np.int64), np.empty((0, 2)))
