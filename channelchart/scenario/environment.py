"""The parameter table of the built-in generator. Departure is at the base station, arrival at the user."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, ValidationInfo, field_validator, model_validator

from channelchart.scenario.link_laws import Formula, Lift, Links, PathLoss, SightChance
from channelchart.scenario.quantities import Positive, Whole
from channelchart.support.settings import Settings

LARGE_SCALE = ("ds", "k", "sf", "asd", "asa", "esd", "esa", "xpr")
Spread = Annotated[float, Field(ge=0, le=90)]


def _value_or_table(value: Any) -> str:
    return "table" if isinstance(value, Mapping | Settings) else "value"


NumberOrFormula = Annotated[
    Annotated[float, Tag("value")] | Annotated[Formula, Tag("table")], Discriminator(_value_or_table)
]
FlagOrChance = Annotated[
    Annotated[bool, Tag("value")] | Annotated[SightChance, Tag("table")], Discriminator(_value_or_table)
]


class Normal(Settings):
    """A normal variable that varies smoothly over the ground. A formula's value is held within the limits."""

    LIMITS: ClassVar[dict] = {"mean": (-100, 100), "std": (0, 30)}

    mean: NumberOrFormula
    std: NumberOrFormula
    decorrelation_m: Positive

    @field_validator("mean", "std")
    @classmethod
    def _is_within_limits(cls, value: float | Formula, info: ValidationInfo) -> float | Formula:
        low, high = cls.LIMITS[info.field_name]
        if isinstance(value, float) and not low <= value <= high:
            raise ValueError(f"must be from {low} to {high}")
        return value

    def moments(self, links: Links) -> np.ndarray:
        """The mean and the standard deviation (2, links)."""
        moments = np.empty((2, len(links.ground_m)))
        for row, (name, limits) in enumerate(self.LIMITS.items()):
            value = getattr(self, name)
            moments[row] = np.clip(value.at(links), *limits) if isinstance(value, Formula) else value
        return moments


class LogNormal(Normal):
    """The same for a spread's logarithm to base ten."""

    LIMITS: ClassVar[dict] = {"mean": (-12, 3), "std": (0, 2)}


class ClusterSpreads(Settings):
    """Left out, `esd` is 3/8 of the median spread between the clusters, as in equation 7.5-20 of 3GPP TR 38.901."""

    asd: Spread
    asa: Spread
    esd: Spread | None = None
    esa: Spread


class Table(Settings):
    """Statistics of one kind of link.

    Attributes:
        ds: delay spread, log10 of seconds.
        k, sf, xpr: Rice factor, shadow fading and cross-polarisation ratio, in dB. Without `k` there is no direct
            path, and without `xpr` no power is lost to the other polarisation.
        asd, asa, esd, esa: azimuth and elevation spreads of departure and arrival, log10 of degrees.
        correlation: between two of those, keyed as "ds_k"; pairs left out are uncorrelated.
        paths: the clusters, plus one for the direct path.
        delay_factor: the spread of the clusters' delays over the delay spread.
        lowest_carrier_hz: formulas take a lower carrier for this one. The path loss does not.
    """

    path_loss: PathLoss
    ds: LogNormal
    k: Normal | None = None
    sf: Normal
    asd: LogNormal
    asa: LogNormal
    esd: LogNormal
    esa: LogNormal
    xpr: Normal | None = None
    correlation: dict[str, Annotated[float, Field(ge=-1, le=1)]] = Field(default={})
    paths: Whole = Field(ge=2, le=200)
    delay_factor: float = Field(ge=1, le=5)
    cluster_spread_deg: ClusterSpreads
    lift: Lift | None = None
    lowest_carrier_hz: float = Field(default=0.0, ge=0, le=1e13)

    @model_validator(mode="after")
    def _correlations_are_possible(self) -> Self:
        for key in self.correlation:
            pair = key.split("_")
            if len(pair) != 2 or len(set(pair) & set(LARGE_SCALE)) != 2:
                raise ValueError(f"correlation.{key} must join two of {', '.join(LARGE_SCALE)}, as in ds_k")
            if "_".join(pair[::-1]) in self.correlation:
                raise ValueError(f"correlation.{key} is given in both orders; keep one")
        if np.linalg.eigvalsh(self.correlation_matrix)[0] < -1e-9:
            raise ValueError("the correlations contradict each other (their matrix is not positive semi-definite)")
        return self

    @property
    def variables(self) -> list[Normal]:
        """In the order of LARGE_SCALE."""
        absent = {name: Normal(mean=mean_db, std=0, decorrelation_m=1) for name, mean_db in (("k", -100), ("xpr", 100))}
        return [getattr(self, name) or absent[name] for name in LARGE_SCALE]

    def for_formulas(self, links: Links) -> Links:
        return replace(links, carrier_hz=max(links.carrier_hz, self.lowest_carrier_hz))

    @property
    def correlation_matrix(self) -> np.ndarray:
        matrix = np.eye(len(LARGE_SCALE))
        for key, value in self.correlation.items():
            i, j = map(LARGE_SCALE.index, key.split("_"))
            matrix[i, j] = matrix[j, i] = value
        return matrix


class Environment(Table):
    """One kind of surroundings: a table, and perhaps a second one for the links without a line of sight.

    Attributes:
        line_of_sight: true or false for all links, or its chance. Left out, datasets do not say. A floor plan
            overrules it.
    """

    nlos: Table | None = None
    line_of_sight: FlagOrChance | None = None

    @model_validator(mode="after")
    def _can_choose_a_table(self) -> Self:
        if isinstance(self.line_of_sight, SightChance) and not self.nlos:
            raise ValueError("a chance of line_of_sight needs the table nlos, for the other links")
        return self

    @property
    def tables(self) -> list[Table]:
        return [self, self.nlos] if self.nlos else [self]
