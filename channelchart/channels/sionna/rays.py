"""What the tracer's process sends back."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Rays:
    """The paths between an array's centre and some users, for isotropic, vertically polarised antennas.

    Attributes:
        amplitudes: (users, paths), complex, without the phase of the path's length; 0 where a user has fewer paths.
        lengths_m: (users, paths).
        directions: (users, paths, 3), unit vectors along which the paths leave the array.
        line_of_sight: (users,), whether nothing cuts the straight path.
    """

    amplitudes: np.ndarray
    lengths_m: np.ndarray
    directions: np.ndarray
    line_of_sight: np.ndarray
