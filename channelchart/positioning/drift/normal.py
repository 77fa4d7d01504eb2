"""Least squares over the parts of a site, which decides the terms that are sure enough to keep."""

from typing import NamedTuple

import numpy as np

from channelchart.positioning.drift.parts import SURE

_LEAST_SHIFT = 0.5  # Of a link's typical error: a term that shifts its bearings less is not worth a word.


class Normal(NamedTuple):
    """The normal equations of each part: `information` (parts, k, k) θ = `scores` (parts, k).

    Attributes:
        gross: (k,), each term's information in an average sample, were its position known.
        is_visible: (k,), the terms that the positions cannot take up.
        moves_m: (n, 2, k), how far a unit of each term moves each position.
    """

    information: np.ndarray
    scores: np.ndarray
    gross: np.ndarray
    is_visible: np.ndarray
    moves_m: np.ndarray

    def solved(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `free` terms (a mask), and their standard errors. The others are 0."""
        values, deviations = self._jackknife(free)
        return values, np.linalg.norm(deviations, axis=0)

    def doubt_m(self, free: np.ndarray) -> float:
        """The RMS error that the errors of the `free` terms leave in a typical position."""
        return float(np.median(np.linalg.norm(self.moves_m @ self._jackknife(free)[1].T, axis=(1, 2))))

    def chosen(self, forced: np.ndarray, suspects: np.ndarray) -> np.ndarray:
        """The `forced` terms, and one by one the suspect that explains most, while it is sure and large."""
        free, suspects = forced.copy(), suspects & self.is_visible & ~forced
        while suspects.any():
            numbers = np.flatnonzero(suspects)
            trials = [self.solved(free | (np.arange(len(free)) == number)) for number in numbers]
            best = int(np.argmax([values @ self.scores.sum(0) for values, _ in trials]))
            number, (values, errors) = numbers[best], trials[best]
            if abs(values[number]) < max(SURE * errors[number], _LEAST_SHIFT / np.sqrt(self.gross[number])):
                break
            free[number], suspects[number] = True, False
        return free

    def _jackknife(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """θ (k,), and deviations d (parts, k) from leaving out one part at a time, whose dᵀd is θ's covariance."""
        information, scores = self.information[:, free][:, :, free], self.scores[:, free, None]
        total = information.sum(0) + np.diag(1e-3 * self.gross[free] + 1e-12)
        values, without_one = np.zeros(len(free)), np.zeros(self.scores.shape)
        values[free] = np.linalg.solve(total, scores.sum(0))[:, 0]
        without_one[:, free] = np.linalg.solve(total - information, scores.sum(0) - scores)[..., 0]
        return values, (without_one - without_one.mean(0)) * np.sqrt(1 - 1 / len(scores))
