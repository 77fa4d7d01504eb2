"""A likelihood that is a mixture of bumps at known places, as every kind of fingerprinting gives."""

import numpy as np

from channelchart.positioning.likelihood import Likelihood, in_blocks


def mixture_likelihood(
    places_m: np.ndarray, nearest: np.ndarray, weights: np.ndarray, width_m: float, area_m2: float
) -> Likelihood:
    """ℓ(x) = log(ρ_0 + S Σ_j ρ_j t(x - x_j; width_m)), with S = `area_m2`.

    Args:
        places_m: (places, 2 or 3). Their heights count only for points in space.
        nearest: (samples, k), each sample's places.
        weights: (samples, k + 1), their ρ and then ρ_0.
    """

    def of_block(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
        variance, axes = width_m**2 + blur_m**2, min(places_m.shape[1], points.shape[2])
        heights = (weights[rows, :-1] * area_m2 / (2 * np.pi * variance)).astype(np.float32)
        bumps = student(_misfits(places_m[nearest[rows], :axes], points[..., :axes], variance))
        return np.log((heights[:, None] @ bumps)[:, 0] + weights[rows, -1:])

    return in_blocks(of_block, nearest.shape[1])


def covered_area_m2(places_m: np.ndarray) -> float:
    """S, of the rectangle round these places (n, 2 or 3), widened so that a line has one too."""
    size_m = np.ptp(places_m[:, :2], axis=0)
    return float(np.prod(size_m + 0.1 * size_m.max())) or 1.0


def student(misfit: np.ndarray) -> np.ndarray:
    """Student's t with four degrees of freedom in the plane, given 1 + r² / (4 variance); 1 at its centre."""
    cube = misfit * misfit
    cube *= misfit
    return np.reciprocal(cube, out=cube)


def _misfits(centres: np.ndarray, points: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """1 + ‖x - c‖² / (4 variance) (n, k, P) for centres (n, k, d) and points (n or 1, P, d), as one matrix product."""
    origin, unit = points[:, :1], 2 * np.sqrt(variance)[..., None]
    x = np.moveaxis(((points - origin) / unit).astype(np.float32), 2, 0)
    c = ((centres - origin) / unit).astype(np.float32)
    left = np.dstack([-2 * c, 1 + np.vecdot(c, c), np.ones(c.shape[:2], np.float32)])
    right = np.stack([*x, np.ones_like(x[0]), sum(along**2 for along in x)], 1)
    return left @ right
