"""Times in seconds, from numbers whose unit may not be stated."""

import numpy as np

from channelchart.support.errors import InputError
from channelchart.support.units import SECONDS_PER_UNIT

COUNTER_RANGE = 2**32

_LATEST_TIME_S = 1e11  # the year 5000; Unix times in milliseconds are above it
_UNIX_TIMES_S = (3e8, 5e9)
_LONGEST_USUAL_STEP_S = 100
_DAY_NUMBERS = (2e4, 1e6)  # of Excel since 1954, and of MATLAB's datenum
_A_MINUTE_IN_DAYS = 9e-4  # with room for jitter


def in_seconds(name: str, times: np.ndarray, unit: str | None) -> np.ndarray:
    """Times of any shape, NaN where unknown. With no `unit` they are seconds, unless they look like another."""
    known = times[np.isfinite(times)]
    if not len(known):
        return times
    if (largest := np.abs(known).max()) * SECONDS_PER_UNIT[unit or "s"] > _LATEST_TIME_S:
        likely = [u for u in ("ms", "us", "ns") if _UNIX_TIMES_S[0] < largest * SECONDS_PER_UNIT[u] < _UNIX_TIMES_S[1]]
        remedy = f"It looks like a Unix time: use --time-unit {likely[0]}" if likely else "Give --time-unit"
        raise InputError(
            f"A time of {largest:.3g} in {name} cannot be in {unit or 'seconds'}. "
            f"{remedy}, or put that unit in its name."
        )
    if unit is None:
        _check_steps(name, known)
    return _unwrapped(times) * SECONDS_PER_UNIT[unit or "s"]


def usual_step(times: np.ndarray) -> float:
    """The median step between the distinct times; NaN if there is none."""
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    return float(np.median(steps)) if len(steps) else np.nan


def _check_steps(name: str, times: np.ndarray) -> None:
    step = usual_step(times)
    is_long_uptime = _DAY_NUMBERS[1] < times.min() <= times.max() < _UNIX_TIMES_S[0]
    if step >= _LONGEST_USUAL_STEP_S or (step > 1 and is_long_uptime):
        raise InputError(
            f"The times in {name} are {step:.6g} apart, as those of a millisecond or microsecond counter are. "
            "Give their unit: --time-unit ms, us or ns, or s if they are seconds."
        )
    is_whole_minutes = _are_whole((times - times[0]) * 1440) and not _are_whole(step * 1000)
    if (step < _A_MINUTE_IN_DAYS or is_whole_minutes) and _DAY_NUMBERS[0] < times.min() <= times.max() < _DAY_NUMBERS[
        1
    ]:
        raise InputError(
            f"The times in {name} are near {times.min():.0f} and {step:.2g} apart, as the dates of Excel and MATLAB "
            "are. Give their unit: --time-unit day, or s if they are seconds."
        )


def _are_whole(numbers: np.ndarray | float) -> bool:
    return bool(np.all(np.abs(numbers - np.round(numbers)) < 0.02))


def _unwrapped(times: np.ndarray) -> np.ndarray:
    """A 32-bit counter starts again at 0. Only a step from its very end to its very start is taken for that."""
    is_known = np.isfinite(times)
    if not 0.99 * COUNTER_RANGE < np.ptp(times[is_known]) < COUNTER_RANGE:
        return times
    unwrapped = times.copy()
    unwrapped[is_known] = np.unwrap(times[is_known], period=COUNTER_RANGE, discont=0.99 * COUNTER_RANGE)
    return unwrapped
