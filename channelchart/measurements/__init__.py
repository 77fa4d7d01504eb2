"""What a learner may see, and the geometry of the arrays that measured it."""

from channelchart.measurements.measurements import (
    ANCHORS_FOR_A_FRAME,
    NO_ANCHORS,
    STATIC,
    Anchors,
    Measurements,
    MeasurementsLike,
    as_measurements,
)
from channelchart.measurements.timed import Timed

__all__ = [
    "ANCHORS_FOR_A_FRAME",
    "NO_ANCHORS",
    "STATIC",
    "Anchors",
    "Measurements",
    "MeasurementsLike",
    "Timed",
    "as_measurements",
]
