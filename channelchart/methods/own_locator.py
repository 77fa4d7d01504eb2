"""Runs the locator that a user's method returned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from channelchart.charting.devices import torch_device
from channelchart.measurements import NO_ANCHORS, STATIC, Measurements
from channelchart.methods.recipe import Estimate, LocateOptions
from channelchart.support.arguments import signature_of
from channelchart.support.errors import InputError


@dataclass(frozen=True, eq=False)
class OwnLocator:
    """Calls a user's `locator`, in their own coordinates and at their own scale, and checks what it returns."""

    locator: Any

    @property
    def uses_context(self) -> bool:
        """Unless the locator denies it, it may read the tracks and anchors of the file that it locates."""
        return bool(getattr(self.locator, "uses_context", True))

    def estimate(self, measurements: Measurements, options: LocateOptions) -> Estimate:
        locate = self.locator.locate
        taken = _taken_by(locate, {"causal": options.causal, "device": options.device})
        if "device" in taken:
            taken["device"] = str(torch_device(options.device))
        if not self.uses_context or (options.causal and "causal" not in taken):
            samples = len(measurements)
            measurements = measurements.unchecked_replace(
                timestamps_s=np.full(samples, np.nan), track=np.full(samples, STATIC), anchors=NO_ANCHORS
            )
        found = locate(measurements, **taken)
        found = found if isinstance(found, Estimate) else Estimate(found)
        return found._replace(positions=self._checked(found.positions, len(measurements)))

    def _checked(self, found: Any, samples: int) -> np.ndarray:
        who = f"`locate` of {type(self.locator).__name__}"
        positions = np.asarray(found.numpy(force=True) if hasattr(found, "requires_grad") else found)
        if positions.shape not in ((samples, 2), (samples, 3)) or positions.dtype.kind not in "iuf":
            gave = f"{positions.dtype} of shape {positions.shape}" if positions.ndim else f"{found!r:.60}"
            raise InputError(f"{who} must return real positions of shape ({samples}, 2 or 3); it gave {gave}.")
        if broken := np.count_nonzero(~np.isfinite(positions).all(axis=1)):
            raise InputError(
                f"{who} gave NaN or infinity for {broken} of the {samples} samples. Check that its training "
                "converges, and that it allows for NaN, which marks a missing value, in the CSI."
            )
        return positions.astype(np.float64)


def _taken_by(function: Callable[..., Any], offered: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in offered.items() if name in signature_of(function).parameters}
