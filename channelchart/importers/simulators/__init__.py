"""Results of Sionna and DeepMIMO that are still in memory. Neither package is imported here."""

from channelchart.importers.simulators.deepmimo import from_deepmimo
from channelchart.importers.simulators.sionna import from_sionna

__all__ = ["from_deepmimo", "from_sionna"]
