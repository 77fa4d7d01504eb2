"""Prepares what every method without anchors trains on: slow features, and the time scale of the motion."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from channelchart.features.multipath import MultipathFeatures
from channelchart.features.slow import SlowFeatures
from channelchart.features.timeline import Timeline
from channelchart.features.wideband import Kind, WidebandFeatures, is_levels, link_levels_db
from channelchart.measurements import Measurements
from channelchart.methods.unanchored.options import TripletSettings
from channelchart.methods.unanchored.silence import floors_db, unheard_db
from channelchart.support.errors import InputError
from channelchart.support.heap import release_freed_memory
from channelchart.support.lazy_array import set_aside

USUAL_SAMPLES = 4000
STEPS_PER_HORIZON = 12
MIN_PAIRS = 20
_TRACKED_SHARE = 0.5
_ENOUGH_PAIRS = 300  # Several for each slow feature. So many are of use among any number of static samples.
_HORIZON_CHANGE = 0.12  # The mean squared change of the slowest features, whose variance is 1.
_LEVELS_HORIZON_CHANGE = 0.25  # Levels are noisier, so motion takes longer to show.
_HALF_UNRELATED = 1.0  # Random samples differ by 2.
_AVERAGES_PER_HORIZON = 6  # Short averages, so that they cut no corners.
_CLEAR_OF_NOISE = 55  # Times the change between close samples.
_SELDOM = 0.02  # A link heard in fewer of the samples is in too few rows of a batch to be fitted.
_PAIRS_COMPARED = 500
_UNRELATED = 0.95  # Of the change between random samples.


@dataclass(frozen=True, eq=False)
class Samples:
    """The samples that have a signal, which are the rows `live` of the measurements.

    taps: the strongest (samples, arrays, antennas, taps). values: (samples, features), the result of `features`.
    horizon: in steps of the timeline; None where time tells nothing.
    Large `values` and `steady_values` are set aside, since a network trains on only one of them at a time.
    """

    live: np.ndarray
    features: SlowFeatures
    taps: np.ndarray
    values: np.ndarray
    timeline: Timeline
    horizon: float | None
    notes: tuple[str, ...]

    @cached_property
    def steady_values(self) -> np.ndarray:
        """`values` with what is left of the fading averaged out along the tracks."""
        if not self.horizon:
            return self.values
        return set_aside(self.timeline.smoothed(self.values, self.horizon / _AVERAGES_PER_HORIZON))

    @cached_property
    def reach(self) -> float:
        """How far the tracks speak for all samples: 1 if they hold half of them or more, and less in proportion."""
        pairs = len(self.timeline.runs(0, 1)[0]) if self.horizon else 0
        return min(1.0, pairs / (_TRACKED_SHARE * len(self.values)))

    @property
    def slowest(self) -> np.ndarray:
        """The first two of `values` (samples, 2), with zeros if there is only one."""
        return np.pad(self.values[:, :2], ((0, 0), (0, 1)))[:, :2]

    @cached_property
    def heights_db(self) -> np.ndarray:
        """Each level (samples, links) over its link's floor, without links seldom heard; NaN where it is unknown."""
        levels_db = link_levels_db(self.taps)
        levels_db = levels_db[:, np.isfinite(levels_db).mean(0) > _SELDOM]
        heights_db = levels_db - floors_db(levels_db)
        return heights_db if self.features.features.unheard_db is None else np.nan_to_num(heights_db)

    def require_time(self, method: str) -> None:
        if not self.horizon:
            raise InputError(
                f"{method} learns from time. {self.notes[0]} Add or check `timestamps_s` and `track`, "
                "or use --method geodesic."
            )

    def runs(self, *lags: float) -> tuple[np.ndarray, np.ndarray]:
        """`Timeline.runs`, with lags in horizons."""
        assert self.horizon
        rows, found = self.timeline.runs(*(lag * self.horizon for lag in lags))
        return rows, found / self.horizon

    def runs_of_sizes(self, pattern: Sequence[float], sizes: Iterable[float]) -> tuple[np.ndarray, np.ndarray]:
        """The `runs` of these lags times each of the sizes, together, as the int32 and float32 that terms hold."""
        runs = (self.runs(*(size * lag for lag in pattern)) for size in sizes)
        rows, lags = zip(*((rows.astype(np.int32), lags.astype(np.float32)) for rows, lags in runs), strict=True)
        return np.concatenate(rows), np.concatenate(lags)


def is_tracked(timeline: Timeline, samples: int) -> bool:
    """Whether there is time to learn from: 300 steps along tracks, or a step for every second sample and 20 in all."""
    return len(timeline.runs(0, 1)[0]) >= max(MIN_PAIRS, min(_TRACKED_SHARE * samples, _ENOUGH_PAIRS))


def prepare(measurements: Measurements, settings: TripletSettings) -> Samples:
    """Leaves as little in memory as it can, for torch loads next."""
    samples = _find_samples(measurements, settings)
    _ = samples.steady_values
    release_freed_memory()
    return samples


def _find_samples(measurements: Measurements, settings: TripletSettings) -> Samples:
    wideband = _wideband(measurements, settings)
    taps, delays_s = wideband.taps(measurements.csi, may_be_lazy=True)
    levels_db = link_levels_db(taps)
    live = np.flatnonzero(np.isfinite(levels_db).any(axis=1))
    taps, delays_s = taps[live], delays_s[live]
    wideband = replace(wideband, unheard_db=unheard_db(levels_db[live]))
    timeline = Timeline.of(Measurements(taps, None, measurements.timestamps_s[live], measurements.track[live]))

    def slow(pairs: np.ndarray) -> tuple[SlowFeatures, np.ndarray]:
        features = SlowFeatures.fitted(wideband, taps, delays_s, pairs)
        return features, set_aside(features.of_taps(taps, delays_s))

    pairs = timeline.runs(0, 1)[0]
    if not is_tracked(timeline, len(live)):
        reason = f"Only {len(pairs):,} of the {len(live):,} samples are followed by another on their track"
    elif not _are_alike(wideband, taps, delays_s, pairs):
        reason = "Successive samples of a track are hardly more alike than any two"
    else:
        features, values = slow(pairs)
        found = _levels_horizon if is_levels(taps) else _horizon
        horizon = found(values, timeline) if settings.horizon_s is None else _given_horizon(settings, timeline)
        # Dense samples share their fading, which then looks slow: compare samples that lie farther apart.
        if horizon > 2 * STEPS_PER_HORIZON and len(wider := timeline.runs(0, horizon / STEPS_PER_HORIZON)[0]):
            features, values = slow(wider)
        return Samples(live, features, wideband.strongest_taps(taps), values, timeline, horizon, ())
    features, values = slow(pairs[:0])
    note = f"{reason}, so time is of no use to the chart."
    return Samples(live, features, wideband.strongest_taps(taps), values, timeline, None, (note,))


def _wideband(measurements: Measurements, settings: TripletSettings) -> WidebandFeatures:
    kind: Kind = "covariance" if settings.features == "multipath" else settings.features
    strongest = WidebandFeatures.fitted(measurements, kind, settings.taps)
    # One subcarrier shows no further paths, and one antenna already has its whole delay profile.
    has_more = settings.features == "multipath" and min(measurements.csi.shape[2:]) > 1
    return MultipathFeatures.extending(strongest, measurements) if has_more else strongest


def _are_alike(wideband: WidebandFeatures, taps: np.ndarray, delays_s: np.ndarray, pairs: np.ndarray) -> bool:
    """Judged on the raw features, because some mixture of them is always slow by chance."""
    ends = pairs[:: 1 + len(pairs) // _PAIRS_COMPARED].T
    first, second = (np.ma.masked_invalid(wideband.of_taps(taps[rows], delays_s[rows])) for rows in ends)
    changes = ((first - second) ** 2).mean(0) / (first.var(0) + second.var(0))
    return bool(changes.filled(1).mean() < _UNRELATED or changes.filled(1).min() < _UNRELATED / 2)


def _horizon(values: np.ndarray, timeline: Timeline, change: float = _HORIZON_CHANGE) -> float:
    """The steps in which a user crosses about a tenth of the area; fewer in clean features, to fit between turns."""
    longest = _lag_of_change(values, timeline, change + _change(values, timeline.runs(0, 1)[0]))
    close = timeline.runs(0, max(1, round(longest / STEPS_PER_HORIZON)))[0]
    clear = _lag_of_change(values, timeline, _CLEAR_OF_NOISE * _change(values, close)) if len(close) else longest
    return min(longest, max(clear, longest // 2))


def _levels_horizon(values: np.ndarray, timeline: Timeline) -> float:
    """Long enough for `steady_values` to average successive samples, unless a user crosses much of the area by then."""
    least = min(_AVERAGES_PER_HORIZON, _lag_of_change(values, timeline, _HALF_UNRELATED))
    return max(least, _horizon(values, timeline, _LEVELS_HORIZON_CHANGE))


def _lag_of_change(values: np.ndarray, timeline: Timeline, change: float) -> int:
    """About the longest lag, of 2 steps or more, over which the slowest features change by less than this."""
    lag = 2
    while True:
        longer = max(lag + 1, round(1.12 * lag))
        pairs = timeline.runs(-longer, 0, longer)[0][:, 1:]
        if 2 * len(pairs) < len(timeline.rows) or 8 * longer > len(timeline.rows) or _change(values, pairs) > change:
            return lag
        lag = longer


def _given_horizon(settings: TripletSettings, timeline: Timeline) -> float:
    assert settings.horizon_s
    horizon = settings.horizon_s / timeline.step_s
    if horizon < 1 or not len(timeline.runs(0, horizon)[0]):
        raise InputError(
            f"No two samples of a track lie horizon_s = {settings.horizon_s:g} s apart. Set it between the sample "
            f"interval, {timeline.step_s:g} s, and the length of a track, or leave it out."
        )
    return horizon


def _change(values: np.ndarray, pairs: np.ndarray) -> float:
    slowest = values[:, :2]
    return float(np.mean(np.subtract(*slowest[pairs.T]) ** 2 / np.maximum(slowest.var(0), 1e-12)))
