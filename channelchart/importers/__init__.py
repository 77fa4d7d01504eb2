"""Brings CSI from other programs' files and results into a dataset."""

from channelchart.importers.anchors import read_anchors, with_anchor_file
from channelchart.importers.conversion import import_dataset, import_to_file
from channelchart.importers.format import Format, Request
from channelchart.importers.recording import Recording
from channelchart.importers.simulators import from_deepmimo, from_sionna

__all__ = [
    "Format",
    "Recording",
    "Request",
    "from_deepmimo",
    "from_sionna",
    "import_dataset",
    "import_to_file",
    "read_anchors",
    "with_anchor_file",
]
