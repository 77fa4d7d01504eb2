"""Whether one method's scores differ from another's by more than the seeds make them vary."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.05


class Difference(NamedTuple):
    """The `mean` difference, the half-width `margin` of its 95% interval, and the two-sided `p_value`.

    A single pair shows no noise, so it has neither of the last two.
    """

    mean: float
    margin: float | None = None
    p_value: float | None = None

    @property
    def exceeds_noise(self) -> bool | None:
        return None if self.p_value is None else self.p_value < LEVEL


def paired_difference(first: Sequence[float], second: Sequence[float]) -> Difference:
    """Student's paired test of d = first - second: t = mean(d) / (std(d) / sqrt(n)), with n - 1 degrees of freedom.

    A pair shares a seed, and so its dataset, anchors and split: what those do to both methods cancels.
    """
    differences = np.subtract(first, second)
    mean, pairs = float(differences.mean()), len(differences)
    if pairs < 2:
        return Difference(mean)
    error = float(differences.std(ddof=1) / np.sqrt(pairs))
    p_value = 2 * stdtr(pairs - 1, -abs(mean) / error) if error else mean == 0
    return Difference(mean, float(stdtrit(pairs - 1, 1 - LEVEL / 2) * error), float(p_value))
