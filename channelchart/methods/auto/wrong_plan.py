"""Refuses a floor plan that is in another frame or unit than the site, by users who were placed without it."""

import numpy as np
import shapely

from channelchart.positioning import Grid, Walls
from channelchart.support.errors import InputError

_UNITS = {"millimetres": 0.001, "centimetres": 0.01, "inches": 0.0254, "feet": 0.3048, "kilometres": 1000.0}
_ABOUT_ALIKE = 1.4  # A factor between the sizes of a site and of its plan. The units above differ by 2.5 or more.
_LARGEST = 30.0  # Times the site's size. A larger plan is likelier to be in a smaller unit.
_FAR_OUTSIDE = 0.25  # Of the samples: so many beyond their radius from the plan are no matter of chance.
_STILL_OUTSIDE = 0.1  # Of the samples, once the plan has pulled them in.
_CLEARLY_BETTER, _LEAST_GAIN = 0.55, 0.025  # Another placing leaves this part of the misfit, and so much less a sample.
_CELLS, _TURN_DEG = 90_000, 10
_FARTHEST_SHIFT = 0.2  # Of the site's size.


def checked_plan(walls: Walls, positions: np.ndarray, radii_m: np.ndarray, landmarks_m: np.ndarray) -> Walls:
    """The plan round users at these positions (n, 2), with these 90% radii (n,), and arrays at `landmarks_m` (k, 2).

    Raises:
        InputError: if the plan has another size, lies elsewhere, or fits the users far better when it is moved.
    """
    site = np.r_[np.quantile(positions, [0.01, 0.99], axis=0), landmarks_m]
    plan_m, site_m = np.ptp(walls.corners_m, axis=0), np.ptp(site, axis=0) + 1e-9
    sizes = f"it spans {plan_m[0]:.4g} by {plan_m[1]:.4g}, and the site {site_m[0]:.3g} by {site_m[1]:.3g} m"
    for unit, metres in _UNITS.items():
        if abs(np.log(metres * plan_m / site_m)).max() < np.log(_ABOUT_ALIKE):
            raise _mismatch(f"{sizes}, so it seems to be in {unit} (if it is not, cut it down to the site)")
    if plan_m.max() > _LARGEST * site_m.max():
        raise _mismatch(f"{sizes} (if its unit is right, cut it down to the site)")
    near = walls.near(site)
    outside = np.mean(shapely.distance(near.plan, shapely.points(positions)) > radii_m) if near else 1.0
    if near is None or outside > _FAR_OUTSIDE:
        raise _mismatch(f"{outside:.0%} of the samples lie well outside it; {sizes}")
    _check_placing(near, positions, float(np.median(radii_m)))
    return near


def check_moves(walls: Walls, positions: np.ndarray, radii_m: np.ndarray, with_plan: np.ndarray) -> None:
    """Where positions (n, 2) are too rough to show a wrong plan, it shows in where they are `with_plan` (n, 2).

    Raises:
        InputError: if the plan moves many beyond their radius, or their tracks do not fit into it.
    """
    moved = np.mean(np.linalg.norm(with_plan - positions, axis=1) > radii_m)
    if moved > _FAR_OUTSIDE:
        raise _mismatch(f"it would move {moved:.0%} of the samples farther than the CSI allows")
    if (outside := np.mean(walls.clearance(with_plan) < 0)) > _STILL_OUTSIDE:
        raise _mismatch(f"the tracks do not fit into it, and {outside:.0%} of the samples stay outside")


def _mismatch(problem: str) -> InputError:
    return InputError(
        f"The floor plan does not match the site: {problem}. Give it in metres, in the frame of the antenna "
        "positions and anchors, or leave it out."
    )


def _check_placing(walls: Walls, positions: np.ndarray, radius_m: float) -> None:
    """A sample's misfit is 1 in a wall, and fades away from it. The users are turned and mirrored about their middle,
    and shifted only a little, since they would also fit into any empty hall of a large plan."""
    from scipy.signal import correlate  # It takes half a second to import, which `locate` must not pay.

    middle = (positions.min(0) + positions.max(0)) / 2
    arms = (positions - middle) @ [1, 1j]
    grid = Grid.around(middle + (1 + 2 * _FARTHEST_SHIFT) * abs(arms).max() * np.array([[-1], [1]]), 0, _CELLS)
    misfits = np.exp(-np.maximum(walls.clearance(grid.points), 0) / max(radius_m / 3, grid.cell_m)).reshape(grid.shape)
    side = int(abs(arms).max() / grid.cell_m) + 1

    def shifted(points: np.ndarray) -> np.ndarray:
        """The mean misfit at each shift."""
        edges = grid.cell_m * (np.arange(-side, side + 2) - 0.5)
        return correlate(misfits, np.histogram2d(points.real, points.imag, edges)[0], "valid", "fft") / len(points)

    declared = misfits.ravel()[grid.cells_of(positions)].mean()
    misfit, is_mirrored, turn_deg = min(
        (shifted(own * np.exp(1j * np.radians(turn_deg))).min(), is_mirrored, turn_deg)
        for is_mirrored, own in enumerate((arms, arms.conj()))
        for turn_deg in range(0, 360, _TURN_DEG)
    )
    if misfit < min(_CLEARLY_BETTER * declared, declared - _LEAST_GAIN):
        how = "mirrored, or with x and y swapped" if is_mirrored else "turned" if turn_deg else "shifted"
        raise _mismatch(f"the users walk through its walls, as if it were {how}")
