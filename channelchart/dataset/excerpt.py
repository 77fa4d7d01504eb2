"""A part of a large dataset that has the kinds of sample that the whole has, and is quick to try a method on."""

from collections.abc import Iterable, Iterator

import numpy as np

from channelchart.measurements import Measurements

WHOLE_UP_TO = 2048
_RUNS, _RUN_LENGTH = 8, 100  # Of successive samples on tracks.
_STATIC = 600  # So many that a track too short for the whole does not make up half of the excerpt.
_ANCHORS = 100


class Excerpt:
    """Keeps its `rows` of the CSI as the blocks go by. `outline` has everything else."""

    def __init__(self, outline: Measurements) -> None:
        self.outline, self.rows = outline, _chosen_rows(outline)
        self._kept: list[np.ndarray] = []

    def passing(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        start = 0
        for block in blocks:
            self._kept.append(block[self.rows[(self.rows >= start) & (self.rows < start + len(block))] - start])
            start += len(block)
            yield block

    def measurements(self) -> Measurements:
        outline, rows = self.outline, self.rows
        return outline.unchecked_replace(
            csi=np.concatenate(self._kept),
            timestamps_s=outline.timestamps_s[rows],
            track=outline.track[rows],
            anchors=outline.anchors.among(rows, len(outline)),
        )


def _chosen_rows(outline: Measurements) -> np.ndarray:
    rows, timed = np.arange(len(outline)), outline.time_order()
    if len(rows) <= WHOLE_UP_TO:
        return rows
    starts = np.linspace(0, max(0, len(timed) - _RUN_LENGTH), _RUNS).astype(int)
    runs = [timed[start : start + _RUN_LENGTH] for start in starts]
    static = _spread(np.setdiff1d(rows, timed), _STATIC)
    return np.unique(np.concatenate([*runs, static, _spread(outline.anchors.index, _ANCHORS)]))


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]
