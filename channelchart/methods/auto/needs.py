"""What `auto` needs, found by taking the first steps of its route."""

from channelchart.features.wideband import is_levels
from channelchart.measurements import Measurements
from channelchart.methods.auto.options import AutoSettings
from channelchart.methods.auto.range_start import range_start, surveyed_ranges
from channelchart.methods.auto.study import Study
from channelchart.methods.autoencoders import PLAIN
from channelchart.methods.needs import Need
from channelchart.methods.unanchored import GEODESIC


def _check_survey(given: Measurements) -> None:
    if given.antenna_positions_m is None or given.csi.shape[1] < 2:
        return  # One array's survey is set aside if it is wrong, and never refused.
    study = Study.of(given, AutoSettings(), seed=0)
    if is_levels(given.csi) and given.max_speed_mps and (ranged := surveyed_ranges(study)):
        range_start(study, ranged)


# It may start from the chart of either.
NEEDS = (
    *PLAIN.needs,
    *GEODESIC.needs,
    Need.of_stage("antenna positions that agree with the CSI (`fit` names the cause)", _check_survey),
)
