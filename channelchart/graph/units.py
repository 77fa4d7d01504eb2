"""What it means when the anchors are on another scale than the distances."""

from itertools import permutations

import numpy as np

from channelchart.graph.pins import Pins
from channelchart.support.errors import InputError
from channelchart.support.units import METRES_PER_UNIT

_UNIT_TOLERANCE = 0.08
# Up to this factor, the instrument may be badly calibrated.
_LARGEST_BIAS = 1.25
# In metres or kilometres, a degree is at least this long wherever people live.
_SHORTEST_DEGREE = 20


def unit_factor(scale: float, pins: Pins, *, is_confirmed: bool) -> tuple[float, list[str]]:
    """The factor for the distances, and a note on it, if the anchors' gaps are `scale` times what the distances say.

    Refuses a scale that no pair of units explains, or that the anchors' shape has not confirmed: one mistyped anchor
    of two looks just like another unit.
    """
    if scale == 1:
        return 1.0, []
    if scale == 0:
        raise InputError("Most anchors have the same position, but the distances part them. Correct their coordinates.")
    finding = f"The distances are {1 / scale:.3g} times what the anchors' positions imply"
    if scale * _SHORTEST_DEGREE < 1 and _may_be_degrees(pins.positions[:, :2]):
        raise InputError(
            f"{finding}. If the anchors are latitude and longitude in degrees, project them to metres first, "
            "to UTM for example. Otherwise give both in the same unit."
        )
    if 1 / _LARGEST_BIAS < scale < _LARGEST_BIAS:
        if not is_confirmed:
            return 1.0, []
        return scale, [f"{finding}, as from a wrong unit or calibration. They were multiplied by {scale:.4g}."]
    # Of the pairs of units with the same ratio, the likeliest has the anchors in metres, or else the distances.
    for own, other in sorted(permutations(METRES_PER_UNIT, 2), key=lambda pair: (pair[1] != "m", pair[0] != "m")):
        factor = METRES_PER_UNIT[own] / METRES_PER_UNIT[other]
        if abs(scale / factor - 1) < _UNIT_TOLERANCE:
            finding += f", as if their unit were {own} and the anchors' {other}"
            if is_confirmed:
                return factor, [f"{finding}. They were multiplied by {factor:.4g}."]
            break
    raise InputError(
        f"{finding}. Check the anchors' coordinates, and give both in the same unit; "
        "a file's header may state one, as in 'distance (ft)'."
    )


def _may_be_degrees(positions: np.ndarray) -> bool:
    """Whether they (pins, 2) are in the range of degrees, and less than one apart."""
    return bool(np.abs(positions).max() <= 360 and np.ptp(positions, axis=0).max() < 1 < np.abs(positions).max())
