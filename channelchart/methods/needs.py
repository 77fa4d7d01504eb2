"""What a method must have in order to fit. `fit` refuses measurements without it, and `info` says so beforehand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.features.angular import AngularFeatures
from channelchart.measurements import ANCHORS_FOR_A_FRAME, Measurements
from channelchart.methods.levels import sample_levels
from channelchart.support.arguments import checked
from channelchart.support.errors import InputError

_ROWS_AT_A_GLANCE = 32
_GIVE_ANCHORS = "Give them with --anchors FRACTION or --anchors FILE (anchors=), or use --method auto."


@checked
@dataclass(frozen=True)
class Need:
    """Something that a method needs.

    Attributes:
        what: its name, which follows "needs", such as "a floor plan".
        is_met: tests measurements. Of a large file, `info` gives it an excerpt with tracks and anchors.
        remedy: a sentence on how to get it.
        is_checked_first: whether `fit` tests it. If not, the method finds it out as it goes, and only `info` tests.
    """

    what: str
    is_met: Callable[[Measurements], bool]
    remedy: str = ""
    is_checked_first: bool = True

    @classmethod
    def of_stage(cls, what: str, stage: Callable[[Measurements], object]) -> Self:
        """What an early `stage` of the method refuses to go on without, which `info` finds by running it."""

        def passes(measurements: Measurements) -> bool:
            try:
                return stage(measurements) is not False
            except InputError:
                return False

        return cls(what, passes, is_checked_first=False)


def varied(stage: Callable[[Measurements], object]) -> Need:
    """Samples that differ, for a `stage` that refuses others. A few samples nearly always settle it."""
    passes = Need.of_stage("", stage).is_met

    def is_met(measurements: Measurements) -> bool:
        live = np.flatnonzero(sample_levels(measurements.csi))
        return passes(measurements.rows(live[:: 1 + len(live) // _ROWS_AT_A_GLANCE])) or passes(measurements)

    return Need("samples that differ", is_met, is_checked_first=False)


def are_varied(features: np.ndarray) -> bool:
    """Whether the features (samples, features) of the samples with a signal differ by more than rounding."""
    live = features[features.any(axis=1)]
    return bool(len(live) and np.ptp(live, axis=0).max() > 1e-5 * abs(live).max())


def angular_variety(sigma: float, smoothing: float) -> Need:
    """Samples that differ in the paper's features."""
    return varied(lambda given: are_varied(AngularFeatures.fitted(given.csi, sigma, None, smoothing)(given.csi)))


ANCHORS = Need(
    f"{ANCHORS_FOR_A_FRAME} anchors (--anchors)",
    lambda given: len(given.anchors) >= ANCHORS_FOR_A_FRAME,
    _GIVE_ANCHORS,
)
LIVE_ANCHORS = Need(
    "anchors with a signal (--anchors)",
    lambda given: bool(len(given.anchors) and sample_levels(given.csi[given.anchors.index]).any()),
    _GIVE_ANCHORS,
)
TRACK = Need(
    "a track with timestamps",
    lambda given: bool(len(given.pairs_in_time()[0])),
    "That is two or more samples with a time and one track number: add `timestamps_s` and `track` to the dataset.",
)
TOP_SPEED = Need(
    "a top speed (--max-speed)",
    lambda given: given.max_speed_mps is not None,
    "Give the users' top speed with --max-speed M_PER_S (max_speed=).",
)
