"""The one model of an array: its manifold, its pose, the errors of its angles, and its line of sight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from channelchart.positioning.calibration.aoa import AoaModel, mixture_density
from channelchart.positioning.calibration.line_of_sight import LineOfSight
from channelchart.positioning.calibration.manifold import ArrayManifold
from channelchart.positioning.calibration.pose import Pose
from channelchart.positioning.calibration.receiver import is_present
from channelchart.positioning.likelihood import NO_BLUR, Likelihood, combine, elementwise
from channelchart.storage import storable
from channelchart.support.blocks import row_blocks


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
        return ArrayStack((self,)).constants(link[:, None])[1][0]

    def los_terms(self, link: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two terms (n,) of p(link | x) at positions (n, 2): with LoS, and without."""
        chance = self.los_prior(link, positions)
        density = self.direct_density(link, positions[:, None], NO_BLUR)[:, 0]
        return chance * density / self.background(link), 1 - chance

    def likelihood(self, link: np.ndarray) -> Likelihood:
        """log p(link | x)."""
        return ArrayStack((self,)).likelihood(link[:, None])

    def with_errors_of(self, link: np.ndarray, positions: np.ndarray, los: np.ndarray, steps: int) -> Self:
        """With its errors fitted to users at these positions (n, 2), who have LoS with these chances (n,)."""
        present = is_present(link)
        if not present.any():
            return self
        link, los, positions = link[present], los[present], positions[present]
        cosines, aoa = self.pose.cosines(positions), self.aoa
        for _ in range(steps):
            aoa = aoa.improved(link, cosines, los)
        line_of_sight = self.line_of_sight and self.line_of_sight.refit(link["level_db"], los, positions)
        return replace(self, aoa=aoa, line_of_sight=line_of_sight)

    def mapped(self, frame: np.ndarray) -> Self:
        """In the coordinates [x, y, 1] @ frame, for a similarity `frame` (3, 2). The prior's spread must be round."""
        spread = replace(self.prior_spread, centre_m=np.linalg.norm(frame[0]) * self.prior_spread.centre_m)
        los = self.line_of_sight and self.line_of_sight.mapped(frame)
        pose, prior = self.pose.mapped(frame), self.prior.mapped(frame)
        return replace(self, pose=pose, prior=prior, prior_spread=spread, line_of_sight=los)


class ArrayStack:
    """Arrays of one rank, whose likelihoods are computed together. Below, `links` (samples, arrays) are theirs."""

    def __init__(self, arrays: Sequence[ArrayModel]) -> None:
        self.arrays, self.aoa = arrays, AoaModel.stacked([array.aoa for array in arrays])
        pose, periods = Pose.stacked([array.pose for array in arrays]), self.aoa.periods
        self.pose = Pose(pose.centre_m, pose.axes / periods[..., None], pose.offsets / periods)  # It sees in periods.
        self.periods = periods.T[..., None, None].astype(np.float32)
        self.has_background = np.array([[array.line_of_sight is not None] for array in arrays])
        if self.has_background.any():
            views = [self._view_of_places(array) for array in arrays]
            self.places = (np.stack(views, 2)[..., None] / self.periods).astype(np.float32)

    def constants(self, links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`AoaModel.constants` (2 + 2 axes, paths, arrays, samples), and the backgrounds (arrays, samples)."""
        table = self.aoa.constants(links)
        background = np.ones(table.shape[2:], np.float32)
        if self.has_background.any():
            for rows in row_blocks(len(links), self.places[0].size * table.shape[1]):
                density = mixture_density(table[..., None, rows], self.places[0], self.places[1])
                background[:, rows] = np.where(self.has_background, density.mean(1) + 1e-6, 1)
        return table, background

    def likelihood(self, links: np.ndarray) -> Likelihood:
        """Σ log p(link | x)."""
        table, background = self.constants(links)
        table[:2] /= background
        shape, los = table.shape[:3], level_chances(self.arrays, links)

        def kernel(constants: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            cosines, distance = self.pose.view(points, np.float32)
            paths = constants[1:].reshape(*shape, *constants.shape[2:])
            ratio = mixture_density(paths, cosines, blur_m / self.periods / distance)
            chance = placed_chances(self.arrays, constants[0], points)
            ratio *= chance
            ratio += 1 - chance + 1e-12
            return np.log(ratio, out=ratio).sum(0)

        flat = table.reshape(shape[0] * shape[1], *los.shape)
        return elementwise(kernel, np.concatenate([los[None], flat]), shape[1] * shape[2])

    def _view_of_places(self, array: ArrayModel) -> np.ndarray:
        """The cosines and their blurs (2, axes, places) of the places where users go."""
        sight = array.line_of_sight or next(other.line_of_sight for other in self.arrays if other.line_of_sight)
        cosines, distance = array.pose.view(sight.places_m)
        blur = 0.3 * sight.places_m.std(0).mean() / distance  # About the gap between the places.
        return np.array(np.broadcast_arrays(cosines, blur))


def joint_likelihood(arrays: Sequence[ArrayModel], links: np.ndarray) -> Likelihood:
    """Σ log p(link | x) over these arrays, for their links (samples, arrays)."""
    parts = [stack.likelihood(links[:, slots]) for slots, stack in _stacks(tuple(arrays))]
    return parts[0] if len(parts) == 1 else combine(parts)


@lru_cache(maxsize=4)  # A tracker asks again for each sample.
def _stacks(arrays: tuple[ArrayModel, ...]) -> list[tuple[list[int], ArrayStack]]:
    ranks = [array.manifold.rank for array in arrays]
    groups = [[slot for slot, own in enumerate(ranks) if own == rank] for rank in sorted(set(ranks))]
    return [(slots, ArrayStack([arrays[slot] for slot in slots])) for slots in groups]


def level_chances(arrays: Sequence[ArrayModel], links: np.ndarray) -> np.ndarray:
    """P(LoS) (arrays, samples) of links (samples, arrays), by their levels alone."""
    return np.array([array.los_prior(links[:, slot]) for slot, array in enumerate(arrays)])


def placed_chances(arrays: Sequence[ArrayModel], chances: np.ndarray, points: np.ndarray) -> np.ndarray:
    """These `level_chances` (arrays, ...), for users at points (..., 2)."""
    sights = [array.line_of_sight for array in arrays]
    if not any(sight and sight.grid for sight in sights):
        return chances
    placed = (sight.placed(own, points) if sight else own for sight, own in zip(sights, chances, strict=True))
    return np.stack(np.broadcast_arrays(*placed))
