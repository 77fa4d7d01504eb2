"""How much of a wave a wall reflects and lets through: a slab in air, after Recommendation ITU-R P.2040."""

import numpy as np

from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS

VACUUM_PERMITTIVITY = 8.854188e-12
COSINE_STEPS = 2048

# Table 3: from and to in GHz, then a, b, c and d of the permittivity a f^b and the conductivity c f^d in S/m.
MATERIALS: dict[str, list[tuple[float, ...]]] = {
    "concrete": [(1, 100, 5.24, 0, 0.0462, 0.7822), (110, 330, 5.17, 0, 0.0145, 1.09)],
    "brick": [(1, 40, 3.91, 0, 0.0238, 0.16), (110, 330, 4.15, 0, 0.0006, 1.5712)],
    "plasterboard": [(1, 100, 2.73, 0, 0.0085, 0.9395), (110, 330, 2.56, 0, 0.0001, 1.7799)],
    "wood": [(0.001, 100, 1.99, 0, 0.0047, 1.0718), (110, 330, 1.82, 0, 0.004, 1.0761)],
    "glass": [(0.1, 100, 6.31, 0, 0.0036, 1.3394), (100, 400, 6.5767, 0, 0.0012, 1.4697)],
    "metal": [(1, 100, 1, 0, 1e7, 0)],
    "marble": [(1, 60, 7.074, 0, 0.0055, 0.9262), (110, 330, 7.94, 0, 0.0001, 1.733)],
    "chipboard": [(1, 100, 2.58, 0, 0.0217, 0.78), (100, 200, 2.16, 0, 0.0023, 1.359)],
    "plywood": [(1, 40, 2.71, 0, 0.33, 0), (110, 330, 1.94, 0, 0.0067, 0.9982)],
    "ceiling_board": [(1, 100, 1.48, 0, 0.0011, 1.075), (100, 400, 1.2567, 0, 0.00013, 1.454)],
    "floorboard": [(50, 100, 3.66, 0, 0.0044, 1.3515), (100, 400, 3.1575, 0, 0.001675, 1.32775)],
    "very_dry_ground": [(1, 10, 3, 0, 0.00015, 2.52)],
    "medium_dry_ground": [(1, 10, 15, -0.1, 0.035, 1.63)],
    "wet_ground": [(1, 10, 30, -0.4, 0.15, 1.3)],
}


def permittivity(material: str, carrier_hz: float) -> complex:
    """The complex relative permittivity, by the law of the measured band that is nearest to the carrier."""
    ghz = carrier_hz / 1e9
    _, _, a, b, c, d = min(MATERIALS[material], key=lambda band: max(band[0] / ghz, ghz / band[1], 1))
    return complex(max(a * ghz**b, 1), -c * ghz**d / (2 * np.pi * carrier_hz * VACUUM_PERMITTIVITY))


def slab(material: str, thickness_m: float, carrier_hz: float, cosines: np.ndarray, upright: bool) -> np.ndarray:
    """The field's factors (2, ...) through and back, at these cosines of the angle from the normal.

    With Fresnel's r and the phase q = 2 pi thickness sqrt(permittivity - sin^2) / wavelength of one passage, they are
    (1 - r^2) exp(-jq) and r (1 - exp(-2jq)), each over 1 - r^2 exp(-2jq). A vertical antenna's field lies along an
    `upright` slab (TE), and in the plane of incidence of a level one (TM).
    """
    relative = permittivity(material, carrier_hz)
    inside = np.sqrt(relative - 1 + cosines**2)
    outside = cosines if upright else relative * cosines
    fresnel = (outside - inside) / (outside + inside)
    passage = np.exp(-2j * np.pi * thickness_m * carrier_hz / SPEED_OF_LIGHT_MPS * inside)
    return np.array([(1 - fresnel**2) * passage, fresnel * (1 - passage**2)]) / (1 - (fresnel * passage) ** 2)


class SlabFactors:
    """`slab` for many surfaces, looked up in a table for each kind that occurs."""

    def __init__(self, builds: list[tuple[str, float]], carrier_hz: float, upright: bool) -> None:
        numbers = {build: number for number, build in enumerate(dict.fromkeys(builds))}
        self._kinds = np.array([numbers[build] for build in builds], int)
        cosines = (np.arange(COSINE_STEPS) + 0.5) / COSINE_STEPS
        self._table = np.array([slab(*build, carrier_hz, cosines, upright) for build in numbers], np.complex64).ravel()

    def at(self, surfaces: np.ndarray | int, reflects: np.ndarray | bool, cosines: np.ndarray) -> np.ndarray:
        """The factors of these surfaces, by their place in `builds`. The arguments broadcast."""
        steps = np.minimum(cosines * COSINE_STEPS, COSINE_STEPS - 1).astype(np.intp)
        return self._table.take((2 * self._kinds[surfaces] + reflects) * COSINE_STEPS + steps)
