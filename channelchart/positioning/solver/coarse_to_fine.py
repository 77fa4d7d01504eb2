"""Evaluates a likelihood on a grid cell by cell only where a coarser grid shows that it may matter."""

from functools import lru_cache

import numpy as np

from channelchart.positioning.likelihood import Likelihood
from channelchart.positioning.solver.grid import Grid

_TILE = 4  # Cells along each side.
_DEPTH = 10.0  # In log-likelihood below a sample's best tile. A peak between tiles may lose about half of that.
_LEAST_DEPTH = 2.5
_MOST_TILES = 0.5  # Beyond this share, the whole grid is cheaper, since all samples share its geometry.


def coarse_to_fine(likelihood: Likelihood, grid: Grid, scales: np.ndarray) -> Likelihood:
    """The same, but where `grid.evaluate` asks, an unlikely tile of cells takes the blurred value at its middle.

    The likelihood must widen its peaks by the blur that it is given. `scales` (samples,) are the weights that it
    holds: they flatten a peak, but a track adds it up again from several samples.
    """
    (cells, tile_of_cell, middles), depths = _tiles(grid), np.maximum(_DEPTH * scales, _LEAST_DEPTH)

    def evaluated(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
        if not np.may_share_memory(points, grid.points):
            return likelihood(rows, points, blur_m)
        coarse = likelihood(rows, middles[None], _TILE * blur_m)
        is_likely = coarse > coarse.max(1, keepdims=True) - depths[rows, None]
        is_vague = is_likely.mean(1) > _MOST_TILES
        result = coarse.take(tile_of_cell, 1)
        if is_vague.any():
            result[is_vague], is_likely[is_vague] = likelihood(rows[is_vague], points, blur_m), False
        slots, tiles = np.nonzero(is_likely)
        if len(slots):
            result[slots[:, None], cells[tiles]] = likelihood(rows[slots], grid.points.take(cells[tiles], 0), blur_m)
        return result

    return evaluated


@lru_cache(maxsize=4)
def _tiles(grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each tile's cells (tiles, k), of which those at an edge repeat; each cell's tile; and the middles (tiles, d)."""
    counts = [-(-count // _TILE) for count in grid.shape]
    corners = _TILE * np.indices(counts).reshape(grid.dimensions, -1, 1)
    steps = np.indices([_TILE] * grid.dimensions).reshape(grid.dimensions, 1, -1)
    cells = np.ravel_multi_index(tuple(corners + steps), grid.shape, mode="clip")
    tile_of_cell = np.empty(len(grid.points), np.intp)
    tile_of_cell[cells] = np.arange(len(cells))[:, None]
    return cells, tile_of_cell, grid.points[cells].mean(1)
