"""The entries of a parameter table that change with the carrier or with a link's geometry, as in 3GPP TR 38.901."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS
from channelchart.scenario.quantities import Fraction, Positive
from channelchart.support.settings import Settings

USUAL_USER_HEIGHT_M = 1.5
# The breakpoint would reach the array as either end sinks to the height of the traffic.
LEAST_CLEARANCE_M = 0.5

Factor = Annotated[float, Field(ge=-100, le=100)]
Distance = Annotated[float, Field(ge=0, le=1e6)]


@dataclass(frozen=True, eq=False)
class Links:
    """Links from one array: their lengths over the ground and their users' heights, each (links,)."""

    carrier_hz: float
    array_height_m: float
    ground_m: np.ndarray
    user_height_m: np.ndarray

    @classmethod
    def to(cls, offsets_m: np.ndarray, origin_m: np.ndarray, carrier_hz: float) -> Self:
        """The links to points (links, 3) given from an array at `origin_m`."""
        return cls(carrier_hz, origin_m[2], np.hypot(offsets_m[:, 0], offsets_m[:, 1]), offsets_m[:, 2] + origin_m[2])


class Formula(Settings):
    """`constant` plus each factor times its term, and no less than `at_least`.

    Attributes:
        log_ghz, log_1_plus_ghz: log10 of f and of 1 + f, for the carrier f in GHz.
        per_km: the distance over the ground.
        per_m_of_height: the user's height, less 1.5 m.
        per_m_above, per_m_below: how far the user is above or below the array.
    """

    constant: Factor = 0.0
    log_ghz: Factor = 0.0
    log_1_plus_ghz: Factor = 0.0
    per_km: Factor = 0.0
    per_m_of_height: Factor = 0.0
    per_m_above: Factor = 0.0
    per_m_below: Factor = 0.0
    at_least: Factor = -100.0

    def at(self, links: Links) -> np.ndarray:
        carrier_ghz, rise_m = links.carrier_hz / 1e9, links.user_height_m - links.array_height_m
        values = self.constant + self.log_ghz * np.log10(carrier_ghz) + self.log_1_plus_ghz * np.log10(1 + carrier_ghz)
        values += self.per_km * links.ground_m / 1000
        values += self.per_m_of_height * (links.user_height_m - USUAL_USER_HEIGHT_M)
        values += self.per_m_above * np.maximum(rise_m, 0) + self.per_m_below * np.maximum(-rise_m, 0)
        return np.maximum(values, self.at_least)


class Breakpoint(Settings):
    """The loss grows by `per_decade_db` beyond 4 h h' / wavelength, with both heights taken above `height_m`."""

    height_m: Distance
    per_decade_db: float = Field(ge=0, le=80)


class PathLoss(Settings):
    """at_1_m_db + per_decade_db log10(d) + per_carrier_decade_db log10(f / carrier_hz) + per_m_of_height_db (h - 1.5).

    The loss of free space grows by 20 dB for each decade of the carrier, and so does that of a table which is silent.
    """

    at_1_m_db: float = Field(ge=0, le=200)
    per_decade_db: float = Field(ge=0, le=80)
    carrier_hz: float = Field(default=2e9, ge=1e6, le=1e13)
    per_carrier_decade_db: float = Field(default=20.0, ge=0, le=60)
    per_m_of_height_db: float = Field(default=0.0, ge=-3, le=3)
    breakpoint: Breakpoint | None = None

    def decibels(self, ranges_m: np.ndarray, links: Links) -> np.ndarray:
        """The loss over `ranges_m` (links, antennas), in float32."""
        decades = np.log10(np.maximum(ranges_m, SPEED_OF_LIGHT_MPS / links.carrier_hz).astype(np.float32))
        start_db = self.at_1_m_db + self.per_carrier_decade_db * np.log10(links.carrier_hz / self.carrier_hz)
        start_db += self.per_m_of_height_db * (links.user_height_m[:, None] - USUAL_USER_HEIGHT_M)
        loss_db = start_db.astype(np.float32) + self.per_decade_db * decades
        if bend := self.breakpoint:
            array_m = max(links.array_height_m - bend.height_m, LEAST_CLEARANCE_M)
            user_m = np.maximum(links.user_height_m - bend.height_m, LEAST_CLEARANCE_M)
            ground_m = 4 * array_m * user_m * links.carrier_hz / SPEED_OF_LIGHT_MPS
            bend_m = np.hypot(ground_m, links.user_height_m - links.array_height_m)
            loss_db += (bend.per_decade_db - self.per_decade_db) * np.maximum(decades - np.log10(bend_m[:, None]), 0)
        return loss_db


class Lift(Settings):
    """Clusters leave the array higher than the direct path, by 10^(exponent + per_decade log10 d) - less_deg degrees.

    d is the distance over the ground, and at least `from_m`. Tables 7.5-7 and 7.5-8 give it as the ZOD offset.
    """

    exponent: Formula
    per_decade: Formula
    less_deg: Formula = Field(default_factory=Formula)
    from_m: Positive

    def radians(self, links: Links) -> np.ndarray:
        decades = np.log10(np.maximum(links.ground_m, self.from_m))
        exponent = np.minimum(self.exponent.at(links) + self.per_decade.at(links) * decades, 2)
        return np.radians(10**exponent - self.less_deg.at(links))


class Decay(Settings):
    """From `from_m` on, chance * exp(-(d - from_m) / length_m)."""

    from_m: Distance = 0.0
    chance: Fraction = 1.0
    length_m: Positive


class SightChance(Settings):
    """The chance of a line of sight at a distance d over the ground: e + (1 - e) min(clear_m / d, 1). Table 7.4.2-1.

    Attributes:
        decays: e is the last of these that has begun, and 1 before the first.
        roofs_m: users higher than this see the array more often, as in the urban macro cell.
        decorrelation_m: the size of the patches in which the state stays the same.
    """

    decays: list[Decay] = Field(min_length=1, max_length=16)
    clear_m: Distance = 0.0
    roofs_m: Distance | None = None
    decorrelation_m: Positive

    def at(self, links: Links) -> np.ndarray:
        ground_m = np.maximum(links.ground_m, 1e-9)
        chance = np.ones(len(ground_m))
        for decay in sorted(self.decays, key=lambda decay: decay.from_m):
            begun = ground_m >= decay.from_m
            chance[begun] = decay.chance * np.exp((decay.from_m - ground_m[begun]) / decay.length_m)
        chance += (1 - chance) * np.minimum(self.clear_m / ground_m, 1)
        if self.roofs_m is not None:
            height = (np.maximum(links.user_height_m - self.roofs_m, 0) / 10) ** 1.5
            chance *= 1 + height * 1.25 * (ground_m / 100) ** 3 * np.exp(-ground_m / 150)
        return np.minimum(chance, 1)
