"""What the methods without anchors need, found by preparing samples as they do."""

import numpy as np

from channelchart.features.timeline import Timeline
from channelchart.measurements import Measurements
from channelchart.methods.needs import Need, varied
from channelchart.methods.unanchored.options import TripletSettings
from channelchart.methods.unanchored.samples import is_tracked, prepare

_IN_LINE = 0.02  # The receivers' spread across their line, over that along it.


def receivers_m(measurements: Measurements) -> np.ndarray:
    """The x and y (arrays, 2) of each surveyed array's centre."""
    assert measurements.antenna_positions_m is not None
    return measurements.antenna_positions_m[:, :, :2].mean(1)


def _span_a_plane(measurements: Measurements) -> bool:
    """Receivers in a line would leave the mirror image open."""
    if measurements.antenna_positions_m is None or measurements.csi.shape[1] < 3:
        return False
    places_m = receivers_m(measurements)
    along, across = np.linalg.svd(places_m - places_m.mean(0), compute_uv=False)
    return bool(across > _IN_LINE * along)


SURVEY = Need(
    "the positions of three arrays that are not in a line",
    _span_a_plane,
    "Add `antenna_positions_m` to the dataset, or use --method auto.",
)
VARIETY = varied(lambda given: prepare(given, TripletSettings()))
TRACKS = Need.of_stage(
    "timed tracks of 300 steps, or through half of the samples",
    lambda given: is_tracked(Timeline.of(given), len(given)),
)
DENSE_TRACKS = Need.of_stage(
    "tracks whose successive samples are alike", lambda given: bool(prepare(given, TripletSettings()).horizon)
)
