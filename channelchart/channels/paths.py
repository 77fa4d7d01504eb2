"""What every generator returns, and the one way from there to CSI."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS, delay_response, distances, phasor
from channelchart.scenario import Placement, Scenario, place_users
from channelchart.support.blocks import row_blocks


@dataclass(frozen=True, eq=False)
class Paths:
    """Some of the paths between one array and some samples of a chunk.

    Attributes:
        gains: (samples, antennas, paths), complex, at the carrier and so with its phase.
        delays_s: (samples, antennas or 1, paths), absolute.
        rows: which samples of the chunk these are.
        antennas: which antennas of the array these are; all if left out.
    """

    gains: np.ndarray
    delays_s: np.ndarray
    rows: np.ndarray | slice
    antennas: np.ndarray | None = None


class Generator(ABC):
    """A model of propagation. Several threads call `paths` at once, and no result may depend on their order."""

    name: str
    # True if `paths` is many short steps, which threads cannot overlap. Long jobs then pickle it for processes.
    holds_the_lock = False
    obeys_walls = False

    def __init__(self, scenario: Scenario, users: Placement, seed: int) -> None:
        self.scenario, self.users, self.seed = scenario, users, seed
        self.antennas_m = scenario.antenna_positions_m

    @classmethod
    def set_up(cls, scenario: Scenario, seed: int, workers: int) -> Self:
        """The generator with its users in place. Threads of its own number at most `workers`."""
        return cls(scenario, place_users(scenario, seed), seed)

    @property
    def floor_plan(self) -> shapely.Geometry | None:
        """Where users can be. An area alone is no plan: its edges stop no wave, and given routes may leave it."""
        return self.scenario.open_ground if self.scenario.floor_plan else None

    def chunks(self, size: int) -> list[slice]:
        """The runs of rows that `paths` takes, in order; `size` is a wish."""
        return [slice(start, min(start + size, len(self.users))) for start in range(0, len(self.users), size)]

    @abstractmethod
    def paths(self, chunk: slice, array: int) -> Iterable[Paths]:
        """All paths between one array and the samples of a chunk."""

    def line_of_sight(self, chunk: slice, array: int) -> np.ndarray | None:
        """Whether (samples,) the middle of one array sees each sample of a chunk; None if the model cannot say."""
        return None

    def close(self) -> None:  # noqa: B027
        """Frees what the generator holds, and makes calls that are under way end soon."""

    def ranges_m(self, chunk: slice, array: int) -> np.ndarray:
        """Distances (samples, antennas) of the direct paths."""
        return distances(self.users.positions_m[chunk], self.antennas_m[array])

    def direct_path(self, chunk: slice, array: int, ranges_m: np.ndarray, amplitudes: np.ndarray) -> Paths:
        """A spherical wave with these `amplitudes` (samples, antennas) at isotropic elements."""
        pattern = self.scenario.arrays[array].amplitude
        if self.scenario.arrays[array].element != "omni":
            amplitudes = amplitudes * pattern(self.users.positions_m[chunk, None] - self.antennas_m[array])
        gains = amplitudes.astype(np.float32) * phasor(ranges_m / self.scenario.radio.wavelength_m)
        return Paths(gains[..., None], ranges_m[..., None] / SPEED_OF_LIGHT_MPS, slice(None))


def frequency_response(groups: Iterable[Paths], samples: int, antennas: int, offsets_hz: np.ndarray) -> np.ndarray:
    """CSI (samples, antennas, subcarriers): the sum of gain * exp(-j 2 pi delay offset) over all paths."""
    csi = np.zeros((samples, antennas, len(offsets_hz)), np.complex64)
    for group in groups:
        rows, (_, delay_sets, paths) = np.arange(samples)[group.rows], group.delays_s.shape
        for block in row_blocks(len(rows), 4 * max(antennas, paths) * len(offsets_hz)):
            gains, delays_s = group.gains[block], group.delays_s[block]
            where = rows[block] if group.antennas is None else np.ix_(rows[block], group.antennas)
            if not offsets_hz.any():
                csi[where] += gains.sum(axis=-1, keepdims=True)
            elif delay_sets == 1:
                csi[where] += gains @ delay_response(delays_s[:, 0], offsets_hz)
            else:
                csi[where] += sum(
                    gains[..., path, None] * delay_response(delays_s[..., path], offsets_hz) for path in range(paths)
                )
    return csi
