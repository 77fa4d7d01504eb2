"""The parameters that change over tens of metres: shadowing, the Rice factor and the spreads."""

from dataclasses import dataclass

import numpy as np

from channelchart.channels.builtin.fields import Fields, row_product
from channelchart.scenario import Scenario
from channelchart.scenario.environment import Table
from channelchart.scenario.link_laws import Links

CENTRING_POINTS = 1024


@dataclass(frozen=True, eq=False)
class LargeScale:
    """Values at some points: `angle_spreads` (points, 4) in radians as ASD, ASA, ESD, ESA; the rest (points,)."""

    delay_spread_s: np.ndarray
    angle_spreads: np.ndarray
    lift: np.ndarray  # radians by which the clusters leave the array above the direct path
    rice_factor: np.ndarray
    direct_power: np.ndarray  # relative to the path loss, like the next
    scattered_power: np.ndarray

    def rows(self, index: np.ndarray) -> LargeScale:
        return LargeScale(*(values[index] for values in vars(self).values()))


class LargeScaleMap:
    """The large-scale parameters around one array. They average to the table's means over the area."""

    def __init__(self, table: Table, scenario: Scenario, origin_m: np.ndarray, rng: np.random.Generator) -> None:
        self._table, self._origin_m, self._carrier_hz = table, origin_m, scenario.radio.carrier_hz
        self._variables = table.variables
        values, vectors = np.linalg.eigh(table.correlation_matrix)
        self._mixing = (vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T).astype(np.float32)
        self._fields = Fields.draw(np.array([variable.decorrelation_m for variable in self._variables]), rng)
        heights_m = np.full(CENTRING_POINTS, scenario.users.height_m)
        offsets_m = np.column_stack([scenario.area.scatter(CENTRING_POINTS, rng), heights_m]) - origin_m
        self._bias = self._fields.at(offsets_m).mean(axis=0)
        self.median_esd_deg = float(10 ** np.median(table.esd.moments(self._links(offsets_m))[0]))

    def at(self, offsets_m: np.ndarray) -> LargeScale:
        """Values at points (points, 3) given from the origin."""
        links = self._links(offsets_m)
        means, stds = np.stack([variable.moments(links) for variable in self._variables], axis=-1, dtype=np.float32)
        values = means + stds * row_product(self._fields.at(offsets_m) - self._bias, self._mixing)
        spreads = np.exp(np.float32(np.log(10)) * values[:, [0, 3, 4, 5, 6]])
        rice, shadow, cross = np.exp(np.float32(np.log(10) / 10) * values[:, [1, 2, 7]]).T
        lift = self._table.lift.radians(links) if self._table.lift else np.zeros(len(offsets_m))
        return LargeScale(
            delay_spread_s=spreads[:, 0],
            angle_spreads=np.radians(spreads[:, 1:]),
            lift=lift,
            rice_factor=rice,
            direct_power=shadow * (rice / (1 + rice)),
            # Vertical antennas lose the scattered power that turns to the other polarisation.
            scattered_power=shadow / (1 + rice) * (cross / (1 + cross)),
        )

    def _links(self, offsets_m: np.ndarray) -> Links:
        return self._table.for_formulas(Links.to(offsets_m, self._origin_m, self._carrier_hz))
