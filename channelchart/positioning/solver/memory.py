"""The state of a causal solution, with which a later one goes on as if both had been solved at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.measurements import Timed

type State = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Memory:
    """Each stage of the solver recalls what it knew at a track's last sample, and keeps what it knows at the new end.

    Attributes:
        past: the states of the k tracks that go on. Samples 0 to k - 1 stand for their last samples, and have no
            evidence of their own.
        before: (samples,) the row before each on its track, or -1.
        ends: (tracks,) the last row of each track, in the order of their numbers.
        kept: for each of those, the state that solving fills in.
        prefix: of the names, which sets apart several solutions for the same samples.
    """

    past: Sequence[State]
    before: np.ndarray
    ends: np.ndarray
    kept: list[State]
    prefix: str = ""

    @classmethod
    def of(cls, samples: Timed, past: Sequence[State]) -> Self:
        order, before = samples.time_order(), np.full(len(samples), -1)
        goes_on = samples.track[order[1:]] == samples.track[order[:-1]]
        before[order[1:][goes_on]] = order[:-1][goes_on]
        ends = np.concatenate([order[:-1][~goes_on], order[-1:]])
        return cls(past, before, ends, [{} for _ in ends])

    def each(self, name: str) -> list[np.ndarray]:
        """The k values that were kept under this name."""
        return [state[self.prefix + name] for state in self.past]

    def recall(self, name: str) -> np.ndarray:
        """The same as one array (k, ...)."""
        return np.array(self.each(name))

    def keep(self, name: str, values: np.ndarray, rows: np.ndarray | None = None) -> None:
        """Keeps those of the values (n, ...) that belong to ends. They are of all samples, or else of these `rows`."""
        slots = self.ends
        if rows is not None:
            slot_of_row = np.full(len(self.before), -1)
            slot_of_row[rows] = np.arange(len(rows))
            slots = slot_of_row[self.ends]
        for state, slot in zip(self.kept, slots.tolist(), strict=True):
            if slot >= 0:
                state[self.prefix + name] = values[slot].copy()  # A view would hold on to the whole batch.

    def recent(self, name: str, values: np.ndarray, length: int) -> np.ndarray:
        """Each sample's value and those before it on its track (samples, length), newest first; NaN where none is."""
        samples, earlier = len(values), self.recall(name).astype(values.dtype).ravel()
        pool = np.concatenate([values, earlier, np.full(1, np.nan, values.dtype)])
        is_recalled = (self.before >= 0) & (self.before < len(self.past))
        onward = np.arange(samples + 1, len(pool) + 1)
        onward[length - 1 :: length] = onward[-1] = -1
        before = np.concatenate([np.where(is_recalled, samples + self.before * length, self.before), onward])
        rows = [np.arange(samples)]
        for _ in range(length - 1):
            rows.append(before[rows[-1]])
        windows = pool[np.array(rows).T]
        self.keep(name, windows)
        return windows
