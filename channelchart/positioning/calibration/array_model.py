"""The one model of an array: its manifold, its pose, the errors of its angles, and its line of sight."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from channelchart.positioning.calibration.aoa import AoaModel
from channelchart.positioning.calibration.line_of_sight import LineOfSight
from channelchart.positioning.calibration.manifold import ArrayManifold
from channelchart.positioning.calibration.pose import Pose
from channelchart.positioning.calibration.receiver import is_present
from channelchart.positioning.likelihood import NO_BLUR, Likelihood
from channelchart.storage import storable


@storable("array-model")
@dataclass(frozen=True, eq=False)
class ArrayModel:
    """p(link | x) = P(LoS) p_AoA(link | u(x)) / b(link) + 1 - P(LoS), relative to the `background` b.

    Attributes:
        prior, prior_spread: a Gaussian prior on the pose, such as a survey. A spread of 0 fixes a parameter.
        line_of_sight: None takes every link to have one.
        is_surveyed: whether the prior is a survey.
    """

    manifold: ArrayManifold
    pose: Pose
    prior: Pose
    prior_spread: Pose
    aoa: AoaModel
    line_of_sight: LineOfSight | None = None
    is_surveyed: bool = False

    @classmethod
    def at(cls, manifold: ArrayManifold, pose: Pose, spread: Pose) -> Self:
        """An array that stands at about this pose, with nothing else known of it."""
        return cls(manifold, pose, pose, spread, AoaModel.prior(manifold.used))

    def with_walls(self, link: np.ndarray, positions: np.ndarray, least_bright_db: float = -np.inf) -> Self:
        """Allowing that its weaker links (n,), from users at about these positions (k, 2), are blocked."""
        return replace(self, line_of_sight=LineOfSight.prior(link["level_db"], positions, least_bright_db))

    def los_prior(self, link: np.ndarray, points: np.ndarray | None = None) -> np.ndarray:
        """P(LoS) of links (...) by their level, and by the place if there are points (..., 2)."""
        if self.line_of_sight is None:
            return is_present(link).astype(np.float32)
        return self.line_of_sight.chance(link["level_db"], points)

    def direct_density(self, link: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
        """p_AoA(link | u(x)) (n, P) at points (n or 1, P, 2)."""
        cosines, distance = self.pose.view(points, np.float32)
        return self.aoa.density(link, cosines, blur_m.astype(np.float32) / distance)

    def background(self, link: np.ndarray) -> np.ndarray:
        """b (n,): the density of a link's paths if they have nothing to do with the user's position."""
        if self.line_of_sight is None:
            return np.ones(len(link), np.float32)
        places = self.line_of_sight.places_m
        blur_m = np.full((1, 1), 0.3 * places.std(0).mean())  # About the gap between the places.
        return self.direct_density(link, places[None], blur_m).mean(1) + 1e-6

    def los_terms(self, link: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two terms (n,) of p(link | x) at positions (n, 2): with LoS, and without."""
        chance = self.los_prior(link, positions)
        density = self.direct_density(link, positions[:, None], NO_BLUR)[:, 0]
        return chance * density / self.background(link), 1 - chance

    def likelihood(self, link: np.ndarray) -> Likelihood:
        """log p(link | x)."""
        background = self.background(link)[:, None]

        def log_likelihood(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            own = link[rows]
            ratio = self.direct_density(own, points, blur_m) / background[rows]
            return np.log(1 + self.los_prior(own[:, None], points) * (ratio - 1) + 1e-12)

        return log_likelihood

    def with_errors_of(self, link: np.ndarray, positions: np.ndarray, los: np.ndarray, steps: int) -> Self:
        """With its errors fitted to users at these positions (n, 2), who have LoS with these chances (n,)."""
        present = is_present(link)
        if not present.any():
            return self
        link, los, positions = link[present], los[present], positions[present]
        cosines, aoa = self.pose.cosines(positions), self.aoa
        for _ in range(steps):
            aoa = aoa.improved(link, cosines, los)
        line_of_sight = self.line_of_sight and self.line_of_sight.refit(link["level_db"], los, positions[present])
        return replace(self, aoa=aoa, line_of_sight=line_of_sight)

    def mapped(self, frame: np.ndarray) -> Self:
        """In the coordinates [x, y, 1] @ frame, for a similarity `frame` (3, 2). The prior's spread must be round."""
        spread = replace(self.prior_spread, centre_m=np.linalg.norm(frame[0]) * self.prior_spread.centre_m)
        los = self.line_of_sight and self.line_of_sight.mapped(frame)
        pose, prior = self.pose.mapped(frame), self.prior.mapped(frame)
        return replace(self, pose=pose, prior=prior, prior_spread=spread, line_of_sight=los)
