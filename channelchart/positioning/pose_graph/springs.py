"""Springs between all places, which hold them about as far apart as they are along the tracks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.positioning.pose_graph.places import Places

_STIFFNESS = 12.0  # Of two neighbouring places, whose distance is known to about a quarter.
_DETOUR = 8.0  # In spacings. A path this long may well bend, so falling short of it costs half.
_OVERLAP = 1.0  # The energy of two places on one spot, although no user's CSI says that they are one.


@dataclass(frozen=True, eq=False)
class Springs:
    """The energy is Σ_{a<b} k_ab s_ab² / 2 + overlap_ab max(1 - d_ab / (1.5 spacing), 0)², for distances d in steps.

    Attributes:
        lengths, shortest: (places, places). The strain s is how far d lies outside this range.
        stretched, slack: (places, places), k for a distance that is too long, and for one that is too short.
        modes, stiffness: the eigenvectors and eigenvalues of the stretched springs' Laplacian.
    """

    lengths: np.ndarray
    shortest: np.ndarray
    stretched: np.ndarray
    slack: np.ndarray
    overlap: np.ndarray
    spacing: float
    modes: np.ndarray
    stiffness: np.ndarray

    @classmethod
    def of(cls, places: Places, bend: float) -> Self:
        """A long way may exceed the straight line by the share `bend` at no cost."""
        spacing = places.spacing
        lengths = np.maximum(places.between, spacing / 2)
        stretched = _STIFFNESS * (spacing / lengths) ** 2 / lengths**2
        np.fill_diagonal(stretched, 0)
        stiffness, modes = np.linalg.eigh(np.diag(stretched.sum(1)) - stretched)
        slack = stretched / (1 + lengths / (_DETOUR * spacing))
        overlap = np.float32(_OVERLAP) * (lengths > 2.5 * spacing)
        shortest = lengths * (1 - bend * lengths / (lengths + 4 * spacing))
        return cls(lengths, shortest, stretched, slack, overlap, spacing, modes, stiffness.clip(0))

    def _strain(self, distances: np.ndarray) -> np.ndarray:
        return distances - np.clip(distances, self.shortest, self.lengths)

    def energy(self, points: np.ndarray) -> np.ndarray:
        """(layouts,) for points (layouts, places, 3)."""
        distances = pair_distances(points)
        strain, closeness = self._strain(distances), np.maximum(1 - distances / (1.5 * self.spacing), 0)
        pairs = np.where(strain > 0, self.stretched, self.slack) * strain**2 / 2 + self.overlap * closeness**2
        return pairs.sum((1, 2)) / 2

    def forces(self, points: np.ndarray) -> np.ndarray:
        """Minus the energy's gradient (layouts, places, 3)."""
        forces, reach = np.empty_like(points), 1.5 * self.spacing
        for number, own in enumerate(points):  # One at a time stays in the cache.
            distances = pair_distances(own)
            strain = self._strain(distances)
            tension = np.maximum(self.stretched * strain, self.slack * strain)
            tension -= self.overlap * np.maximum(reach - distances, 0) * (2 / reach**2)
            tension /= distances
            forces[number] = tension @ own - tension.sum(1, keepdims=True) * own
        return forces


def pair_distances(points: np.ndarray) -> np.ndarray:
    """(..., n, n) for points (..., n, d), and never 0."""
    centred = points - points.mean(-2, keepdims=True)
    squares = np.vecdot(centred, centred)
    return np.sqrt(np.maximum(squares[..., None] + squares[..., None, :] - 2 * centred @ centred.mT, 1e-2))
