"""Refuses a floor plan that is in another frame or unit than the site, by users who were placed without it."""

from collections.abc import Iterator

import numpy as np
from scipy.signal import correlate

from channelchart.positioning import Grid, Walls
from channelchart.support.errors import InputError

_UNITS = {"millimetres": 0.001, "centimetres": 0.01, "inches": 0.0254, "feet": 0.3048, "kilometres": 1000.0}
_ABOUT_ALIKE = 1.4  # A factor between the sizes of a site and of its plan. The units above differ by 2.5 or more.
_LARGEST = 30.0  # Times the site's size. In a larger plan, the site's doors and walls are not resolved.
_FAR_OUTSIDE = 0.25  # Of the samples: so many beyond their radius from the plan are no matter of chance.
_CLEARLY_BETTER, _LEAST_GAIN = 0.4, 0.04  # Another placing leaves this part of the misfit, and so much less a sample.
_CELLS = 40_000
_TURNS = {
    "shifted": np.eye(2),
    "mirrored in x": np.diag([-1.0, 1.0]),
    "mirrored in y, as an image's rows are": np.diag([1.0, -1.0]),
    "turned by 180 degrees": -np.eye(2),
    "given with x and y swapped": np.array([[0.0, 1.0], [1.0, 0.0]]),
    "given with x and y swapped and negated": np.array([[0.0, -1.0], [-1.0, 0.0]]),
    "turned by 90 degrees": np.array([[0.0, 1.0], [-1.0, 0.0]]),
    "turned by 270 degrees": np.array([[0.0, -1.0], [1.0, 0.0]]),
}


def check_plan(walls: Walls, positions: np.ndarray, radii_m: np.ndarray, landmarks_m: np.ndarray) -> None:
    """For users at these positions (n, 2) with these 90% radii (n,), and arrays or anchors at `landmarks_m` (k, 2).

    Raises:
        InputError: if the plan has another size, lies elsewhere, or fits the users far better when it is moved.
    """
    site_m = np.r_[np.quantile(positions, [0.01, 0.99], axis=0), landmarks_m]
    for problem in _problems(walls, positions, radii_m, np.ptp(site_m, axis=0)):
        raise InputError(
            f"The floor plan does not match the site: {problem}. Give it in metres, in the frame of the antenna "
            "positions and anchors, or leave it out."
        )


def _problems(walls: Walls, positions: np.ndarray, radii_m: np.ndarray, site_m: np.ndarray) -> Iterator[str]:
    plan_m = np.ptp(walls.corners_m, axis=0)
    sizes = f"it spans {plan_m[0]:.4g} by {plan_m[1]:.4g}, and the site {site_m[0]:.3g} by {site_m[1]:.3g} m"
    for unit, metres in _UNITS.items():
        if abs(np.log(metres * plan_m / site_m)).max() < np.log(_ABOUT_ALIKE):
            yield f"{sizes}, so it seems to be in {unit} (if it is not, cut it down to the site)"
    if plan_m.max() > _LARGEST * site_m.max():
        yield f"{sizes} (if its unit is right, cut it down to the site)"
    beyond_m = np.linalg.norm(positions - positions.clip(*walls.corners_m), axis=1)
    outside = np.mean(np.maximum(-walls.clearance(positions), beyond_m) > radii_m)
    if outside > _FAR_OUTSIDE:
        yield f"{outside:.0%} of the samples lie well outside it; {sizes}"
    yield from _better_placings(walls, positions, float(np.median(radii_m)))


def _better_placings(walls: Walls, positions: np.ndarray, radius_m: float) -> Iterator[str]:
    """A sample's misfit is 1 in a wall, and fades away from it. All shifts of the users are tried at once."""
    grid = Grid.around(walls.corners_m, 0.1, _CELLS)
    fits = 1 - np.exp(-np.maximum(walls.clearance(grid.points), 0) / max(radius_m / 2, grid.cell_m))
    declared = 1 - fits[grid.cells_of(positions)].mean()
    middle, found = positions.mean(0), []
    for name, turn in _TURNS.items():
        cells = np.rint((positions - middle) @ turn / grid.cell_m).astype(int)
        cells = cells.clip(-max(grid.shape), max(grid.shape))
        cells -= cells.min(0)
        counts = np.zeros(cells.max(0) + 1)
        np.add.at(counts, tuple(cells.T), 1 / len(cells))
        found.append((1 - correlate(fits.reshape(grid.shape), counts, method="fft").max(), name))
    misfit, name = min(found)
    if misfit < _CLEARLY_BETTER * declared and declared - misfit > _LEAST_GAIN:
        yield f"the users walk through its walls, as if it were {name}"
