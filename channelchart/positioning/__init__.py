"""Positions in metres: one solver, and pieces of evidence that it adds up."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from channelchart.positioning.belief import Belief
from channelchart.positioning.evidence import Evidence
from channelchart.positioning.evidence.area import VisitedArea
from channelchart.positioning.evidence.bearings import Bearings
from channelchart.positioning.evidence.delays import Delays
from channelchart.positioning.evidence.elevations import Elevations
from channelchart.positioning.evidence.floor_plan import Walls
from channelchart.positioning.likelihood import Likelihood, combine
from channelchart.positioning.locating import locate
from channelchart.positioning.observed import observations
from channelchart.positioning.solver import Chain, Grid, Motion, solve

if TYPE_CHECKING:
    from channelchart.positioning.evidence.centroids import Centroids
    from channelchart.positioning.evidence.chart import TrainedChart
    from channelchart.positioning.evidence.power import Power
    from channelchart.positioning.evidence.radio_map import RadioMap
    from channelchart.positioning.evidence.ranges import Ranges
    from channelchart.positioning.evidence.similarity import Similarity

# These load SciPy, which takes longer than locating thousands of samples by geometry.
_ON_FIRST_USE = {
    "Centroids": "centroids",
    "TrainedChart": "chart",
    "Power": "power",
    "RadioMap": "radio_map",
    "Ranges": "ranges",
    "Similarity": "similarity",
}

__all__ = [
    "Bearings",
    "Belief",
    "Centroids",
    "Chain",
    "Delays",
    "Elevations",
    "Evidence",
    "Grid",
    "Likelihood",
    "Motion",
    "Power",
    "RadioMap",
    "Ranges",
    "Similarity",
    "TrainedChart",
    "VisitedArea",
    "Walls",
    "combine",
    "locate",
    "observations",
    "solve",
]


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.evidence.{_ON_FIRST_USE[name]}"), name)
