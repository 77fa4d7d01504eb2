"""Names in version 1 of the HDF5 layout."""

FORMAT = "channelchart"
VERSION = 1

TRUTH = "truth/positions_m"
LINE_OF_SIGHT = "truth/line_of_sight"
FLOOR_PLAN = "floor_plan"
ANCHOR_INDEX = "anchors/index"
ANCHOR_POSITIONS = "anchors/positions_m"
ANCHOR_ERRORS = "anchors/error_m"
# These carry the names of the fields of Measurements.
SAMPLE_ARRAYS = ("timestamps_s", "track")
SITE_ARRAYS = ("frequencies_hz", "antenna_positions_m")
SITE_ATTRIBUTES = {"max_speed_mps": float, "shared_clock": bool, "user_height_m": float}
