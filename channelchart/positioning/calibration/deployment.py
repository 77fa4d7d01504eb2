"""All the arrays of a site, and what they say together of a link's line of sight."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.positioning.calibration.line_of_sight import bright_level_db
from channelchart.positioning.calibration.receiver import is_present
from channelchart.positioning.calibration.tdoa import ArrivalTimes, TdoaModel

_UNLIKE_DB = 5.0  # An array whose best links are fainter than the site's by more than this is hidden, not deaf.
_ROUGHEST = 1.5  # Times the best array's error, in beam widths.
ONE_MAST_M = 2.0  # Arrays closer than this are sectors of one mast, and see a user from one side.


@dataclass(frozen=True, eq=False)
class Deployment:
    """The `arrays`, and on a shared clock their `tdoa`. Below, `links` (samples, arrays) are theirs, in this order."""

    arrays: tuple[ArrayModel, ...]
    tdoa: TdoaModel | None = None

    @property
    def centres_m(self) -> np.ndarray:
        """(arrays, 3), with z above the users."""
        return np.array([array.pose.centre_m for array in self.arrays]).reshape(-1, 3)

    @property
    def can_triangulate(self) -> bool:
        return len(self.arrays) > 1 and bool(np.ptp(self.centres_m[:, :2], axis=0).max() > ONE_MAST_M)

    def each(self, links: np.ndarray) -> list[tuple[ArrayModel, np.ndarray]]:
        """Each array with its links (samples,)."""
        return list(zip(self.arrays, links.T, strict=True))

    def arrivals(self, links: np.ndarray, los: np.ndarray) -> ArrivalTimes:
        """With these chances of a line of sight."""
        return ArrivalTimes(links["range_m"], los, self.centres_m)

    def los_priors(self, links: np.ndarray, points: np.ndarray) -> np.ndarray:
        """P(LoS) (..., arrays) by the levels of links (..., arrays) and the places (..., 2)."""
        chances = [array.los_prior(links[..., slot], points) for slot, array in enumerate(self.arrays)]
        return np.stack(np.broadcast_arrays(*chances), -1)

    def los_posterior(self, links: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """P(LoS) (samples, arrays), given the levels, the angles and the delays of users at these positions."""
        if not self.arrays:
            return np.zeros(links.shape)
        if not any(array.line_of_sight for array in self.arrays):
            return is_present(links).astype(float)
        terms = np.stack([array.los_terms(link, positions) for array, link in self.each(links)], -1)
        direct, blocked = terms.astype(float)
        if self.tdoa is not None:
            direct *= self.tdoa.los_support(self.arrivals(links, direct / (direct + blocked)), positions)
        return direct / (direct + blocked)

    def with_walls(self, links: np.ndarray, positions: np.ndarray) -> Self:
        """Allowing that weaker links are blocked, for users at about these positions (k, 2)."""
        least_db = bright_level_db(links["level_db"]) - _UNLIKE_DB
        arrays = (array.with_walls(link, positions, least_db) for array, link in self.each(links))
        return replace(self, arrays=tuple(arrays))

    def with_like_errors(self, direct_links: np.ndarray) -> Self:
        """With no array's angles much rougher than the best one's, given their numbers (arrays,) of
        direct links. An array that sees few users would otherwise widen its errors until reflections fit."""
        telling = [
            array.aoa
            for array, count in zip(self.arrays, direct_links, strict=True)
            if count >= 0.3 * direct_links.max()
        ]
        best = min(telling, key=lambda aoa: aoa.usual_log_spread)
        return replace(
            self, arrays=tuple(replace(array, aoa=array.aoa.within(best, _ROUGHEST)) for array in self.arrays)
        )

    def with_clock(self, tdoa: TdoaModel, links: np.ndarray, positions: np.ndarray) -> Self:
        """With time differences, and the cable delays that users at these positions (samples, 2) imply."""
        arrivals = self.arrivals(links, self.los_posterior(links, positions))
        return replace(self, tdoa=tdoa.with_cables_of(arrivals, positions))

    def with_errors_of(self, links: np.ndarray, positions: np.ndarray, steps: int = 4) -> Self:
        """With the errors of angles and delays, and the odds of LoS, fitted to users at these positions."""
        los = self.los_posterior(links, positions)
        arrays = [
            array.with_errors_of(link, positions, chances, steps)
            for (array, link), chances in zip(self.each(links), los.T, strict=True)
        ]
        tdoa = self.tdoa and self.tdoa.with_noise_of(self.arrivals(links, los), positions)
        return replace(self, arrays=tuple(arrays), tdoa=tdoa)

    def mapped(self, frame: np.ndarray) -> Self:
        """In the coordinates [x, y, 1] @ frame, for a similarity `frame` (3, 2)."""
        return replace(self, arrays=tuple(array.mapped(frame) for array in self.arrays))
