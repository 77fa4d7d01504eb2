"""Positions in metres: one solver, and pieces of evidence that it adds up."""

from channelchart.positioning.belief import Belief
from channelchart.positioning.evidence import Evidence
from channelchart.positioning.evidence.area import VisitedArea
from channelchart.positioning.evidence.bearings import Bearings
from channelchart.positioning.evidence.centroids import Centroids
from channelchart.positioning.evidence.chart import TrainedChart
from channelchart.positioning.evidence.delays import Delays
from channelchart.positioning.evidence.elevations import Elevations
from channelchart.positioning.evidence.floor_plan import Walls
from channelchart.positioning.evidence.power import Power
from channelchart.positioning.evidence.radio_map import RadioMap
from channelchart.positioning.evidence.ranges import Ranges
from channelchart.positioning.evidence.similarity import Similarity
from channelchart.positioning.likelihood import Likelihood, combine
from channelchart.positioning.locating import locate
from channelchart.positioning.observed import observations
from channelchart.positioning.solver import Chain, Grid, Motion, solve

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
