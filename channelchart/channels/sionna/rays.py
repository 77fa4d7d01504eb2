"""What the tracer's process sends back."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Rays:
    """The paths between a spot of an array and some users, for isotropic, vertically polarised antennas.

    Attributes:
        amplitudes: (users, paths), complex, without the phase of the path's length; 0 where a user has fewer paths.
        lengths_m: (users, paths).
        directions: (users, paths, 3), unit vectors along which the paths leave the array.
    """

    amplitudes: np.ndarray
    lengths_m: np.ndarray
    directions: np.ndarray
