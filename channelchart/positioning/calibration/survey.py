"""What surveyed antenna positions say of each array: its layout, and a prior on its pose."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from channelchart.measurements import Measurements
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS
from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.positioning.calibration.deployment import ONE_MAST_M
from channelchart.positioning.calibration.manifold import ArrayManifold, array_axes, beam_widths
from channelchart.positioning.calibration.plane_waves import MAX_DIRECTIONS, search_size
from channelchart.positioning.calibration.pose import Pose

# In m, by the site's extent: indoors, arrays hang on walls; over a district, they stand on 3GPP's masts of 25 m.
_DROP_BY_EXTENT = ([0, 50, 200], [0, 2.25, 23.5])
_DIRECTIONS_PER_ANTENNA = 60  # An array with more beams than this is too sparse for its peak to stand out.
_TURN_RAD = 0.01  # About how well a survey gives an array's orientation.
_USUAL_PHASE_RAD = 0.1  # What calibrated hardware still has.
_AXES_SPREAD = 0.003  # The offsets take up most of a small turn; freer axes would follow the multipath.


@dataclass(frozen=True, eq=False)
class SurveyedArray:
    """Its `layout` (antennas, axes) in wavelengths, its `pose`, and the standard deviation of its height in m."""

    layout: np.ndarray
    pose: Pose
    height_spread_m: float

    def model(self, manifold: ArrayManifold) -> ArrayModel:
        """With the survey as the prior on its pose."""
        # Random phase errors have a slope that turns the beam, which only other arrays or anchors can reveal.
        # The phases that are left to see are few in a small array, so the usual error counts as one more.
        count = len(manifold.used)
        variance = (count * manifold.phase_error_rad**2 + _USUAL_PHASE_RAD**2) / max(count - manifold.rank, 1)
        turn = np.sqrt(variance / count) * beam_widths(manifold.used)
        centre_m = np.array([0, 0, self.height_spread_m])
        spread = Pose(centre_m, np.full(self.pose.axes.shape, _AXES_SPREAD), np.hypot(_TURN_RAD, 2 * turn))
        return replace(ArrayModel.at(manifold, self.pose, spread), is_surveyed=True)


def surveyed_arrays(measurements: Measurements) -> dict[int, SurveyedArray]:
    """By number, the arrays that are dense enough to give a direction. It takes antenna positions and frequencies."""
    antennas_m, frequencies_hz = measurements.antenna_positions_m, measurements.frequencies_hz
    if antennas_m is None or frequencies_hz is None:
        return {}
    height_m, height_spread_m = user_height(measurements)
    found = {}
    for index, places_m in enumerate(antennas_m):
        centre_m = places_m.mean(0)
        layout, axes = layout_of((places_m - centre_m) * frequencies_hz.mean() / SPEED_OF_LIGHT_MPS)
        if is_dense(layout):
            pose = Pose(centre_m - [0, 0, height_m], axes, np.zeros(len(axes)))
            found[index] = SurveyedArray(layout, pose, height_spread_m)
    return found


def layout_of(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The layout (antennas, rank) and axes (rank, 3) of centred antenna offsets (antennas, 3) in wavelengths."""
    axes = array_axes(offsets)
    return offsets @ axes.T, axes


def is_dense(layout: np.ndarray) -> bool:
    """Whether antennas at these places (antennas, rank), in wavelengths, give a direction."""
    return bool(layout.size) and search_size(layout) <= min(MAX_DIRECTIONS, _DIRECTIONS_PER_ANTENNA * len(layout))


def spacing(places: np.ndarray) -> float:
    """The typical distance between neighbours among places (antennas, 3). Two polarisations may share one place."""
    distinct = np.unique(places, axis=0)
    return float(np.median(scipy.spatial.KDTree(distinct).query(distinct, 2)[0][:, 1])) if len(distinct) > 1 else 0.0


def user_height(measurements: Measurements) -> tuple[float, float]:
    """The users' height in a survey's frame and its standard deviation, in m. That is 0 unless the height is a guess.

    A guess is counted from the arrays, since z = 0 may be the floor, the ceiling or the sea.
    """
    if measurements.user_height_m is not None:
        return measurements.user_height_m, 0.0
    if measurements.anchors.positions_m.shape[1] == 3 and len(measurements.anchors):
        return float(np.median(measurements.anchors.positions_m[:, 2])), 0.0
    lowest_m, extent_m = site_size(measurements)
    return lowest_m - usual_drop_m(extent_m), usual_drop_m(extent_m)


def usual_drop_m(extent_m: float) -> float:
    """How far users tend to be below the lowest array of a site of this extent."""
    return float(np.interp(extent_m, *_DROP_BY_EXTENT))


def with_users_at(array: ArrayModel, height_m: float, measurements: Measurements) -> ArrayModel:
    """A surveyed array, given an estimate of the users' height that the calibration is to refine."""
    assert measurements.antenna_positions_m is not None
    centre_m = measurements.antenna_positions_m[array.manifold.index].mean(0) - [0, 0, height_m]
    lowest_m, extent_m = site_size(measurements)
    spread_m = max(usual_drop_m(extent_m), abs(lowest_m - height_m) / 2)
    pose, spread = replace(array.pose, centre_m=centre_m), replace(array.prior_spread, centre_m=spread_m * np.eye(3)[2])
    return replace(array, pose=pose, prior=pose, prior_spread=spread)


def site_size(measurements: Measurements) -> tuple[float, float]:
    """The lowest array's z, and the extent of the arrays or, if they stand together, of the anchors, in m."""
    assert measurements.antenna_positions_m is not None
    centres_m, anchors_m = measurements.antenna_positions_m.mean(1), measurements.anchors.positions_m
    extent_m = float(np.ptp(measurements.antenna_positions_m[..., :2], axis=(0, 1)).max())
    if np.ptp(centres_m[:, :2], axis=0).max() <= ONE_MAST_M and len(anchors_m):
        extent_m = max(extent_m, float(np.median(np.linalg.norm(anchors_m[:, :2] - centres_m[0, :2], axis=1))))
    return float(centres_m[:, 2].min()), extent_m or 1.0
