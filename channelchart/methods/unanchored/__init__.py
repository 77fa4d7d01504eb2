"""Charts without anchors: from CSI and time, and for `bilateration` the receivers' positions."""

from channelchart.methods.unanchored.bilateration import BILATERATION
from channelchart.methods.unanchored.methods import GEODESIC, SIAMESE, TRIPLET

__all__ = ["BILATERATION", "GEODESIC", "SIAMESE", "TRIPLET"]
