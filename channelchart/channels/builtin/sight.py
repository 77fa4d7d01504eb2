"""Where an array has a line of sight when no floor plan says so: 3GPP TR 38.901, sections 7.4.2 and 7.6.3.3."""

import numpy as np

from channelchart.channels.builtin.fields import Fields
from channelchart.scenario.environment import Environment
from channelchart.scenario.link_laws import Links, SightChance

# The two states are cross-faded over this much of the field, which is about a fifteenth of its decorrelation distance.
FADE = 0.1


class SightMap:
    """A link is in sight where a normal field lies below the quantile of its chance."""

    def __init__(
        self, environment: Environment, origin_m: np.ndarray, carrier_hz: float, rng: np.random.Generator
    ) -> None:
        self._rule, self._origin_m, self._carrier_hz = environment.line_of_sight, origin_m, carrier_hz
        if isinstance(self._rule, SightChance):
            self._field = Fields.draw(np.array([self._rule.decorrelation_m]), rng)

    def at(self, offsets_m: np.ndarray) -> np.ndarray:
        """From 0 out of sight to 1 in sight, at points (points, 3) given from the origin."""
        if not isinstance(self._rule, SightChance):
            return np.full(len(offsets_m), float(self._rule is not False))
        from scipy.special import ndtri  # slow to import, and the paper's scenarios do without

        chance = self._rule.at(Links.to(offsets_m, self._origin_m, self._carrier_hz))
        return np.clip(0.5 + (ndtri(chance) - self._field.at(offsets_m)[:, 0]) / FADE, 0, 1)
