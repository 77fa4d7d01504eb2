"""Live use of a model: takes samples as they come, and keeps each user's state between them."""

from collections import OrderedDict
from collections.abc import Hashable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from channelchart.measurements import NO_ANCHORS, STATIC, Measurements
from channelchart.measurements.checks import checked_csi, real_array
from channelchart.methods.levels import quick_levels
from channelchart.methods.recipe import Estimate, LocateOptions, Locator
from channelchart.methods.site import Site, without
from channelchart.positioning.solver import Tracks
from channelchart.positioning.solver.memory import Memory, State
from channelchart.support.arguments import checked
from channelchart.support.errors import InputError

MAX_LAG = 100  # Each update goes through them all, and later samples than these tell nothing more.


class TimedEstimate(Estimate):
    """An `Estimate`, and the `time_s` of the samples that it is for. With a lag, those are earlier ones."""

    time_s: np.ndarray


class _User(NamedTuple):
    """The newest sample's `time_s` and `csi`, the locator's `state`, and the tracker's clock when it was `heard_s`."""

    time_s: float
    csi: np.ndarray
    state: State
    heard_s: float


class Tracker:
    """What `Model.tracker` returns. Its `len` is the number of users that it remembers. Use it from one thread."""

    def __init__(
        self,
        locator: Locator,
        site: Site,
        options: LocateOptions,
        *,
        in_metres: bool,
        gain_db: float,
        lag: int,
        forget_after_s: float,
        max_users: int,
    ) -> None:
        if not 0 <= lag <= MAX_LAG:
            raise InputError(f"The lag must be from 0 to {MAX_LAG} samples, not {lag}.")
        if not (forget_after_s > 0 and max_users > 0):
            raise InputError(f"forget_after_s and max_users must be positive, not {forget_after_s} and {max_users}.")
        self._locator = locator
        self._site, self._options, self._in_metres, self._gain_db = site, options, in_metres, gain_db
        self._lag, self._forget_after_s, self._max_users = lag, forget_after_s, max_users
        self._users: OrderedDict[Hashable, _User] = OrderedDict()  # The one heard longest ago comes first.
        self._clock_s = -np.inf

    def __len__(self) -> int:
        return len(self._users)

    @checked
    def update(self, csi: ArrayLike, time_s: ArrayLike, user: Any = 0) -> TimedEstimate:
        """The position, radius and flag of each new sample. For one sample, they have no axis of samples.

        A sample that is blocked, empty, repeated or late is flagged. A late one is located on its own.

        Args:
            csi: one sample (arrays, antennas, subcarriers), or a batch (samples, arrays, antennas, subcarriers).
            time_s: one time, or one for each sample, in any order. A sample whose time is NaN is located on its own.
            user: one number or name, or one for each sample. -1 is nobody's track, as in a dataset.
        """
        values = np.asarray(csi)
        is_one = values.ndim == len(self._site.shape)
        given = self._measurements(values[None] if is_one else values, time_s)
        estimate, times_s = self._update(given, _users_of(user, len(given)))
        rows = 0 if is_one else slice(None)
        result = TimedEstimate(*(None if part is None else part[rows] for part in estimate))  # type: ignore[arg-type]
        result.time_s = times_s[rows]
        return result

    def _measurements(self, csi: np.ndarray, time_s: ArrayLike) -> Measurements:
        """At the model's scale. A sample with an infinite value counts as empty, and an infinite time as unknown."""
        if csi.shape[1:] != self._site.shape:
            raise InputError(
                f"csi must be one sample of (arrays, antennas, subcarriers) = {self._site.shape}, as the model was "
                f"fitted on, or a batch of such samples. Its samples have shape {csi.shape[1:]}."
            )
        times_s = np.full(len(csi), real_array("time_s", time_s, (len(csi),), (1,)))
        with np.errstate(over="ignore", invalid="ignore"):
            csi = checked_csi(csi) if len(csi) else csi.astype(np.complex64)
            given = _BLANK.unchecked_replace(csi=csi, timestamps_s=np.where(np.isinf(times_s), np.nan, times_s))
            given = self._site.normalised(without(given, self._site.left_out), self._gain_db, may_be_lazy=False)
        if not np.isfinite(np.vdot(given.csi, given.csi)):
            given.csi[np.isinf(csi).any((1, 2, 3)) | np.isinf(given.csi).any((1, 2, 3))] = 0
        return given.unchecked_replace(track=np.full(len(csi), STATIC))

    def _update(self, given: Measurements, users: list[Hashable]) -> tuple[Estimate, np.ndarray]:
        if not len(given):
            return Estimate(np.zeros((0, 2)), np.zeros(0), np.zeros(0, bool)), given.timestamps_s
        numbers, track, is_late = self._tracks_of(users, given.timestamps_s)
        known = {number: self._users[user] for user, number in numbers.items() if user in self._users}
        given = given.unchecked_replace(track=track)
        # The last sample of each known user goes first, so that the new ones are linked to it as in a file.
        joined = given.unchecked_replace(
            csi=np.concatenate([*(last.csi[None] for last in known.values()), given.csi]),
            timestamps_s=np.concatenate([[last.time_s for last in known.values()], given.timestamps_s]),
            track=np.concatenate([np.fromiter(known, int), track]),
        )
        tracks, new = Tracks.of(joined), slice(len(known), None)
        memory = Memory.of(tracks, [last.state for last in known.values()])
        is_suspect = tracks.is_repeat.copy()
        is_suspect[new] |= is_late | self._site.unusual(quick_levels(given.csi) * self._site.level)

        if follow := getattr(self._locator, "follow", None):
            estimate, times_s = follow(given, tracks, memory, is_suspect, self._lag)
        else:
            alone = given.unchecked_replace(timestamps_s=np.full(len(given), np.nan), track=np.full(len(given), STATIC))
            estimate, times_s = self._locator.estimate(alone, self._options), given.timestamps_s
            is_flagged = is_suspect[new] if estimate.unfamiliar is None else is_suspect[new] | estimate.unfamiliar
            estimate = estimate._replace(unfamiliar=is_flagged)

        self._remember(list(numbers), joined, memory)
        if self._in_metres:
            positions = estimate.positions
            estimate = estimate._replace(positions=positions + self._site.origin_m[: positions.shape[1]])
        return estimate, times_s

    def _tracks_of(
        self, users: list[Hashable], times_s: np.ndarray
    ) -> tuple[dict[Hashable, int], np.ndarray, np.ndarray]:
        """A track number for each user; and each sample's track (samples,) and whether it is late."""
        numbers: dict[Hashable, int] = {}
        track, is_late = np.full(len(users), STATIC), np.zeros(len(users), bool)
        for row, (user, time_s) in enumerate(zip(users, times_s.tolist(), strict=True)):
            if np.isnan(time_s) or (isinstance(user, int) and user < 0):
                continue
            if user in self._users and (late_s := self._users[user].time_s - time_s) > 0:
                is_late[row] = True
                if late_s <= self._forget_after_s:
                    continue
                del self._users[user]  # The clock was set back, or the last time was wrong.
            track[row] = numbers.setdefault(user, len(numbers))
        return numbers, track, is_late

    def _remember(self, users: list[Hashable], joined: Measurements, memory: Memory) -> None:
        """Keeps these users' new states, and forgets the idle."""
        times_s = joined.timestamps_s[memory.ends].tolist()
        self._clock_s = max([self._clock_s, *times_s])
        for user, time_s, end, state in zip(users, times_s, memory.ends, memory.kept, strict=True):
            self._users[user] = _User(time_s, joined.csi[end].copy(), state, self._clock_s)
            self._users.move_to_end(user)
        while self._users and (
            len(self._users) > self._max_users
            or self._clock_s - next(iter(self._users.values())).heard_s > self._forget_after_s
        ):
            self._users.popitem(last=False)


def _users_of(user: Any, samples: int) -> list[Hashable]:
    named = np.asarray(user, dtype=object).ravel().tolist()
    if len(named) not in (1, samples):
        raise InputError(
            f"user must be one number or name, or one for each of the {samples} samples, not {len(named)}."
        )
    for one in named:
        if not (isinstance(one, Integral | str | bytes) or (isinstance(one, float | np.floating) and one.is_integer())):
            raise InputError(f"A user must be a whole number or a name, not {one!r:.60}.")
    named = [one if isinstance(one, str | bytes) else int(one) for one in named]
    return named if len(named) == samples else named * samples


_BLANK = Measurements(np.zeros((1, 1, 1, 1), np.complex64), anchors=NO_ANCHORS)
