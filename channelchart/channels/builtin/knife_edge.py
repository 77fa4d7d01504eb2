"""Diffraction over the tops of walls, which count as one knife edge: Bullington's construction in ITU-R P.526."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Bend:
    """Paths that climb from the array to an apex and fall to the user. All but `heights_m` are (paths,).

    Attributes:
        heights_m: (meetings,), of the paths at the walls.
        rises_m: how high the first leg would climb if it ran the whole way over the ground.
        apexes_m: the height of the apex.
        factors: the edge's effect on the field; 0 where the straight path is clear.
    """

    heights_m: np.ndarray
    rises_m: np.ndarray
    apexes_m: np.ndarray
    lengths_m: np.ndarray
    factors: np.ndarray


def over_the_top(
    paths: np.ndarray,
    fractions: np.ndarray,
    tops_m: np.ndarray,
    ground_m: np.ndarray,
    rises_m: np.ndarray,
    wavelength_m: float,
) -> Bend:
    """The lowest bend of each path that clears all its walls. Heights count from the array.

    Args:
        paths, fractions, tops_m: (meetings,), each wall's path, its place along it, and its top; -inf to ignore it.
        ground_m, rises_m: (paths,), the way over the ground and the user's height.
    """
    fractions = np.clip(fractions, 1e-9, 1 - 1e-9)
    excess_m = tops_m - fractions * rises_m[paths]
    # The steepest lines from the two ends to any top, as heights above the straight path at the other end.
    up_m, down_m = np.zeros((2, len(ground_m)))
    np.maximum.at(up_m, paths, excess_m / fractions)
    np.maximum.at(down_m, paths, excess_m / (1 - fractions))
    apexes = down_m / np.maximum(up_m + down_m, 1e-30)
    apexes_m = apexes * (rises_m + up_m)
    lengths_m = np.hypot(apexes * ground_m, apexes_m) + np.hypot((1 - apexes) * ground_m, apexes_m - rises_m)
    heights_m = fractions * rises_m[paths] + np.minimum(fractions * up_m[paths], (1 - fractions) * down_m[paths])
    factors = knife_edge(2 * np.sqrt(abs(lengths_m - np.hypot(ground_m, rises_m)) / wavelength_m))
    return Bend(heights_m, rises_m + up_m, apexes_m, lengths_m, factors * (up_m > 0))


def knife_edge(depths: np.ndarray) -> np.ndarray:
    """The field at Fresnel's parameter ν >= 0 in the shadow: -6.9 - 20 log10(sqrt((ν - 0.1)^2 + 1) + ν - 0.1) dB."""
    return 10 ** (-6.9 / 20) / (np.hypot(depths - 0.1, 1) + depths - 0.1)
