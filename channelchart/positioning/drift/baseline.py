"""What a model keeps of its training samples, so that later CSI can be compared with them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.positioning.calibration.manifold import ArrayManifold
from channelchart.positioning.drift.geometry import Geometry, link_fits
from channelchart.positioning.drift.responses import Responses
from channelchart.positioning.evidence.bearings import Bearings
from channelchart.storage import storable

FEWEST_SAMPLES = 100  # A dozen for each part of the site.
_MOST_ROWS, _MOST_VALUES = 1200, 2**18  # Closer references add little, and these take 2 MB.


@storable("baseline")
@dataclass(frozen=True, eq=False)
class Baseline:
    """Some training samples, as the hardware then showed them.

    Attributes:
        beams, levels_db, positions: as in `Responses`, with the positions in the solver's frame.
        manifolds: of the arrays whose layout is known.
        pulls: the mean of `Geometry`'s scores, which multipath keeps from being 0. Empty without bearings.
        link_fits: the mean `link_fits` of each array of the bearings.
    """

    beams: np.ndarray
    levels_db: np.ndarray
    positions: np.ndarray
    manifolds: tuple[ArrayManifold, ...]
    pulls: np.ndarray
    link_fits: np.ndarray

    @classmethod
    def of(
        cls,
        csi: np.ndarray,
        positions: np.ndarray,
        manifolds: tuple[ArrayManifold, ...],
        bearings: tuple[Bearings, np.ndarray] | None,
    ) -> Self:
        """From the first samples of the CSI, which are at these positions (n, 2). `bearings` come with their links."""
        most = np.clip(_MOST_VALUES // (csi.shape[1] * csi.shape[2]), FEWEST_SAMPLES, _MOST_ROWS)
        rows = np.linspace(0, len(positions) - 1, min(len(positions), most)).round().astype(int)
        responses = Responses.of(csi[rows], positions[rows])
        pulls, fits = np.zeros((2, 0))
        if bearings and len(rows) >= FEWEST_SAMPLES:
            piece, links = bearings
            pulls = Geometry(piece.arrays, links[rows], positions[rows]).mean_scores()
            fits = link_fits(piece.arrays, links[rows], positions[rows]).mean(0)
        beams, levels_db, places = responses.rows(responses.has_signal)
        return cls(beams, levels_db, places, manifolds, pulls, fits)

    @property
    def responses(self) -> Responses:
        return Responses(self.beams, self.levels_db, self.positions)
