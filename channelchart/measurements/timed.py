"""The order in time of samples on tracks."""

import numpy as np


class Timed:
    """Samples with `timestamps_s` (samples,), NaN where unknown, and a `track` (samples,), -1 for a static user."""

    timestamps_s: np.ndarray
    track: np.ndarray

    def __len__(self) -> int:
        return len(self.track)

    def time_order(self) -> np.ndarray:
        """Row numbers of the samples that have a track and a time, sorted by track and then by time."""
        (moving,) = ((self.track >= 0) & np.isfinite(self.timestamps_s)).nonzero()
        return moving[np.lexsort((self.timestamps_s[moving], self.track[moving]))]

    def pairs_in_time(self, lag: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Rows (pairs, 2) that lie `lag` samples apart on one track, and the seconds (pairs,) between them."""
        order = self.time_order()
        is_pair = self.track[order[:-lag]] == self.track[order[lag:]]
        before, after = order[:-lag][is_pair], order[lag:][is_pair]
        return np.array([before, after]).T, self.timestamps_s[after] - self.timestamps_s[before]
