"""Finds subcarriers and antennas that hold constants or copies in place of a measurement.

All tests look at steps: the ratio of a value to the same value in another sample. A constant's step is 1, and a copy
has the steps of its original, whatever the scale and the calibration. Something is junk only where its peers are
clearly not, so a parked user or flat fading raises no alarm.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from channelchart.support.seeds import stream

PROBE_VALUES = 2**18  # Hundredths of a second, and thousands of samples where they are small, as levels are.
PROBE_ROWS = 48  # Of large samples: enough for FEWEST_STEPS where an array hears half of them.
MOST_PROBE_VALUES = 2**24  # Bounds the memory where samples are huge.
FEWEST_STEPS = 16  # Coarsely quantised levels may agree by chance fewer times.
STILL = 1e-3  # Noise moves a measured value by more, up to an SNR of 60 dB.
MOVING = 0.03  # A quarter of a dB, or two degrees.
EQUAL = 1e-5  # The rounding of float32 after a few products.
DIFFERENT = 1e-3  # Far enough above EQUAL that closely spaced, noise-free subcarriers cannot straddle both.
NEARLY_ALL = 0.9  # Leaves room for some corrupt packets.

Antenna = tuple[int, int]


@dataclass(frozen=True)
class Junk:
    """Antennas are (array, antenna) pairs, and everything counts from 0.

    Attributes:
        subcarriers: (array, subcarrier) pairs that hold a constant or a copy, perhaps times each packet's gain.
        stuck_antennas: those that hold a constant, perhaps times each packet's gain.
        copied_antennas: groups that hold the same signal.
        kept_antennas: the first of each group whose array cannot spare it. Elsewhere the whole group is left out,
            since nothing tells which is the original.
    """

    subcarriers: list[tuple[int, int]] = field(default_factory=list)
    stuck_antennas: list[Antenna] = field(default_factory=list)
    copied_antennas: list[list[Antenna]] = field(default_factory=list)
    kept_antennas: list[Antenna] = field(default_factory=list)

    def mask(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """What to leave out of samples of this `shape` (arrays, antennas, subcarriers); None if nothing."""
        mask = np.zeros(shape, bool)
        for array, subcarrier in self.subcarriers:
            mask[array, :, subcarrier] = True
        copies = {antenna for group in self.copied_antennas for antenna in group} - set(self.kept_antennas)
        for antenna in (*self.stuck_antennas, *copies):
            mask[antenna] = True
        return mask if mask.any() else None


def probe_rows(shape: tuple[int, ...]) -> np.ndarray:
    """The rows, in ascending order, that `find_junk` needs of CSI with this shape."""
    values = math.prod(shape[1:])
    count = min(shape[0], max(PROBE_VALUES // values, PROBE_ROWS), max(1, MOST_PROBE_VALUES // values))
    return np.sort(stream(0, "junk").choice(shape[0], count, replace=False))


def find_junk(probe: np.ndarray) -> Junk:
    """From the `probe_rows` of the CSI: (rows, arrays, antennas, subcarriers)."""
    if len(probe) <= FEWEST_STEPS:
        return Junk()
    # Shuffled, since neighbours in time differ little.
    values = np.asarray(probe)[stream(0, "junk").permutation(len(probe))]
    values[~np.isfinite(values) | (values == 0)] = np.nan
    with np.errstate(all="ignore"):
        steps = _steps(values)
        subcarriers = []
        for array in range(values.shape[1] if values.shape[3] > 1 else 0):
            found = _junk_subcarriers(values[:, array], steps[:, array])
            steps[:, array, :, found] = np.nan
            subcarriers += [(array, subcarrier) for subcarrier in found]
        is_stuck = _stuck_antennas(values, steps)
        steps[:, is_stuck] = np.nan
        groups = _copied_antennas(values, steps)
    stuck = [(array, antenna) for array, antenna in np.argwhere(is_stuck).tolist()]
    return Junk(subcarriers, stuck, groups, _indispensable(groups, np.isfinite(steps).any(axis=(0, 3))))


def _steps(values: np.ndarray) -> np.ndarray:
    """Each value over that of the last row before it that its array heard; NaN where there is none."""
    is_heard = np.isfinite(values).any(axis=(2, 3))
    last = np.maximum.accumulate(np.where(is_heard, np.arange(len(values))[:, None], 0))
    return values[1:] / values[last[:-1], np.arange(values.shape[1])]


def _junk_subcarriers(values: np.ndarray, steps: np.ndarray) -> list[int]:
    """Of one array; both are (rows, antennas, subcarriers)."""
    values, steps = values.swapaxes(1, 2), steps.swapaxes(1, 2)
    is_junk = _are_constant(values, steps, NEARLY_ALL)
    live = np.count_nonzero(np.isfinite(steps).any(axis=(0, 2)) & ~is_junk)
    # What most subcarriers share is flat fading, or a channel that is reported once for every few of them.
    copies = [unit for group in _copy_groups(steps) if len(group) <= live / 2 for unit in group if not is_junk[unit]]
    is_junk[copies] = len(copies) < live / 2
    return np.flatnonzero(is_junk).tolist()


def _stuck_antennas(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A mask (arrays, antennas)."""
    arrays, antennas, subcarriers = values.shape[1:]
    flat = (-1, arrays * antennas, subcarriers)
    # In every row, since a receiver that is seldom heard may hold a filler in nearly all.
    is_stuck = _are_constant(values.reshape(flat), steps.reshape(flat), 1.0).reshape(arrays, antennas)
    is_known = np.isfinite(values).any(axis=3)
    # A receiver that only ever reports its weakest level still tells where it is heard.
    is_at_times_heard = is_known.sum(axis=0) < NEARLY_ALL * is_known.any(axis=(1, 2)).sum()
    is_alone = ~(is_known.any(axis=0) & ~is_stuck).any(axis=1, keepdims=True)
    return is_stuck & ~(is_alone & is_at_times_heard)


def _are_constant(values: np.ndarray, steps: np.ndarray, share: float) -> np.ndarray:
    """Which units (units,) of (rows, units, values of a unit) are a constant times a gain in this `share` of steps."""
    is_constant = _stand_still(abs(steps - 1), share)
    # A real gain leaves the phase. A phase of 0 is that of a reference, which the others were turned by.
    has_phase = (abs(values.imag) > STILL * abs(values.real)).any(axis=(0, 2))
    is_constant |= has_phase & _stand_still(abs(np.angle(steps)), share)
    if steps.shape[2] > 1:  # Any gain is the same throughout a unit.
        is_constant |= _stand_still(abs(steps / np.roll(steps, steps.shape[2] // 2, axis=2) - 1), share)
    return is_constant & ~_are_references(values) if is_constant.any() else is_constant


def _stand_still(changes: np.ndarray, share: float) -> np.ndarray:
    """Which units (units,) have no change in this `share` of (rows, units, values), if most of the others move."""
    is_known = np.isfinite(changes)
    known = is_known.sum(axis=(0, 2))
    is_still = (known > 0) & ((changes < STILL).sum(axis=(0, 2)) >= share * known)
    if not is_still.any() or (changes[:, ~is_still] > MOVING).sum() <= known[~is_still].sum() / 2:
        return np.zeros_like(is_still)
    return is_still & (is_known.any(axis=2).sum(axis=0) >= FEWEST_STEPS)


def _are_references(values: np.ndarray) -> np.ndarray:
    """Which units (units,) are 1 because the others were divided by them, which leaves those near 1 too."""
    is_one = ~(abs(values - 1) > EQUAL).any(axis=(0, 2))
    others = abs(values[:, ~is_one])
    others = others[np.isfinite(others)]
    return is_one & bool(len(others) and 0.1 < np.median(others) < 10)


def _copy_groups(steps: np.ndarray) -> list[list[int]]:
    """The groups of units in (rows, units, values of a unit) that move alike in every row."""
    moves = (abs(steps - 1) > MOVING).sum(axis=2)
    # Two levels that are seldom heard may agree in every probed row, as those of one access point's networks do.
    is_seldom = (moves.sum(axis=0) < len(steps) / 2) & (steps.shape[2] == 1) & ~(abs(steps.imag) > 0).any(axis=(0, 2))
    units = np.flatnonzero((np.count_nonzero(moves, axis=0) >= FEWEST_STEPS) & ~is_seldom)
    if len(units) < 2:
        return []
    table = steps.swapaxes(0, 1)[units].reshape(len(units), -1)
    table = np.nan_to_num(table / (1 + abs(table))).view(np.float32)
    # Sorted along any one direction, copies are neighbours; that spares comparing all pairs.
    order = np.argsort(table @ stream(0, "junk").normal(size=table.shape[1]))
    gaps = abs(np.diff(table[order], axis=0)).max(axis=1)
    is_apart = gaps > EQUAL
    if is_apart.any() and np.median(gaps[is_apart]) < DIFFERENT:
        return []
    runs = np.split(units[order], np.flatnonzero(is_apart) + 1)
    return sorted(sorted(run.tolist()) for run in runs if len(run) > 1)


def _copied_antennas(values: np.ndarray, steps: np.ndarray) -> list[list[Antenna]]:
    arrays, antennas, subcarriers = values.shape[1:]
    found = _copy_groups(steps.reshape(-1, arrays * antennas, subcarriers))
    groups = [[divmod(unit, antennas) for unit in group] for group in found]
    symmetric = {array for array in {group[0][0] for group in groups} if _is_symmetric(values, array, groups)}
    return [group for group in groups if group[0][0] not in symmetric]


def _is_symmetric(values: np.ndarray, array: int, groups: list[list[Antenna]]) -> bool:
    """Without noise, geometry makes copies too: the rows of an array at the users' height, or users on one bearing.

    It does so throughout an array, where a fault takes a chain or two, or fills the array with one chain's values.
    """
    own = values[:, array]
    members = [sum(member == array for member, _ in group) for group in groups]
    twins = sum(count for count in members if count > 1)
    is_one_chain = (abs(own.imag) > 0).any() and not (abs(own[:, 1:] / own[:, :-1] - 1) > EQUAL).any()
    return twins > max(2, own.shape[1] / 2) and not is_one_chain


def _indispensable(groups: list[list[Antenna]], is_live: np.ndarray) -> list[Antenna]:
    """The first of each group, where its array would lose its angle, or over half of its live antennas."""
    is_sound = is_live.copy()
    for group in groups:
        is_sound[tuple(np.transpose(group))] = False
    can_spare = is_sound.sum(axis=1) >= np.maximum(2, is_live.sum(axis=1) / 2)
    return [group[0] for group in groups if not can_spare[group[0][0]]]
