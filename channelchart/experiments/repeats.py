"""Which samples say the same thing twice: those of one place, and those with equal CSI."""

import numpy as np

from channelchart.dataset import Dataset
from channelchart.methods.history import sample_digests
from channelchart.methods.levels import sample_levels

LARGEST_SHARE = 0.5  # Equal CSI that chains more of a site together is the chance of coarse levels, not repetition.


def repeat_groups(data: Dataset) -> np.ndarray:
    """A number (samples,), from 0 up, that is shared by the samples of one place and by those with equal CSI."""
    csi, anchors = data.measurements.csi, data.measurements.anchors
    truth = np.full((len(data), 2), np.nan) if data.positions is None else data.positions
    is_known = np.isfinite(truth).all(axis=1)
    # The truth goes first, so that `fit` and `evaluate` split alike although one was given other anchors.
    others = anchors.chosen(~is_known[anchors.index])
    by_place = [_links(np.flatnonzero(is_known), truth[is_known]), _links(others.index, others.positions_m)]
    live = np.flatnonzero(sample_levels(csi))
    by_csi = _links(live, sample_digests(csi)[live])
    groups = _joined([*by_place, by_csi], len(data))
    is_chance = np.bincount(groups)[groups[live]] > LARGEST_SHARE * len(data)
    return _joined([*by_place, by_csi[:, ~is_chance]], len(data)) if is_chance.any() else groups


def _links(rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Pairs (2, rows) that tie each row to the first with the same key."""
    _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return np.stack([rows, rows[first][group.ravel()]])


def _joined(links: list[np.ndarray], samples: int) -> np.ndarray:
    # These take 33 MB, which a fit that holds nothing out has no use for.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows, firsts = np.concatenate(links, axis=1)
    return connected_components(coo_array((np.ones(len(rows)), (rows, firsts)), (samples, samples)), directed=False)[1]
