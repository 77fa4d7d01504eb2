"""Tracks that are tied together wherever users pass the same place, as in graph-based SLAM."""
