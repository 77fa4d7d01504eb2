"""Scores of a chart against the truth, on plain arrays. None holds an N x N matrix."""

from channelchart.metrics.alignment import align, position_errors
from channelchart.metrics.distances import kruskal_stress, rajski_distance
from channelchart.metrics.geometry import geometry_scores
from channelchart.metrics.neighbourhood import continuity, neighbourhood_scores, paper_sizes, trustworthiness
from channelchart.support.arguments import check_exports

__all__ = [
    "align",
    "continuity",
    "geometry_scores",
    "kruskal_stress",
    "neighbourhood_scores",
    "paper_sizes",
    "position_errors",
    "rajski_distance",
    "trustworthiness",
]

check_exports(globals())
