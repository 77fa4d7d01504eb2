"""A whole scenario. It is plain data: building one reads no file."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Discriminator, Field, JsonValue, Tag, ValidationInfo, field_validator, model_validator
from shapely.geometry.base import BaseGeometry

from channelchart.scenario.antennas import MAX_ANTENNAS, AnyArray
from channelchart.scenario.area import Area
from channelchart.scenario.environment import Environment
from channelchart.scenario.floor_plan import FloorPlan
from channelchart.scenario.quantities import Coordinate, Count, Fraction, Positive, Whole
from channelchart.scenario.radio import Impairments, Radio
from channelchart.scenario.ray_tracing import RayTracing
from channelchart.scenario.region import Region
from channelchart.scenario.surfaces import Surfaces
from channelchart.scenario.tracks import AnyTrack
from channelchart.support.errors import unknown_name
from channelchart.support.limits import check_csi_shape, check_size
from channelchart.support.plugins import plugins
from channelchart.support.seeds import MAX_SEED
from channelchart.support.settings import Settings

OWN_GENERATORS = ("vanilla", "builtin", "quadriga", "sionna")
MIN_SEGMENT_M = 0.1
WIDEST_BUILDING_M = 100.0
NameOrTable = Annotated[
    Annotated[str, Tag("name")] | Annotated[Environment, Tag("table")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "table"),
]


class Channel(Settings):
    """Which generator makes the paths, and how.

    Attributes:
        environment: a bundled table's name, a table of your own, or the name of a QuaDRiGa scenario.
        spatial_consistency_m: the distance over which nearby users share their clusters; 0 for none. Left
            out, a QuaDRiGa scenario keeps its own value, and the built-in generator has none.
        segment_length_m: how far a moving user keeps their scatterers.
        quadriga_path: QuaDRiGa's folder. It belongs to one machine, so datasets do not store it.
        sionna: the scene and the settings of the ray tracer.
        options: the settings of a generator that another package adds.
    """

    generator: str = "builtin"
    environment: NameOrTable = "berlin-los"
    spatial_consistency_m: float | None = Field(default=None, ge=0, le=1e6)
    segment_length_m: float = Field(default=20.0, ge=MIN_SEGMENT_M, le=1e6)
    quadriga_path: str | None = None
    sionna: RayTracing = Field(default_factory=RayTracing)
    options: dict[str, JsonValue] | None = None

    @model_validator(mode="after")
    def _generator_exists(self) -> Self:
        if self.generator not in OWN_GENERATORS and self.generator not in (added := plugins("generators")):
            raise unknown_name("generator", self.generator, [*OWN_GENERATORS, *added])
        if self.options and self.generator in OWN_GENERATORS:
            raise ValueError(f"options are for generators from other packages; {self.generator} takes none")
        return self


class Users(Settings):
    """`count` is the number of samples in all; those that no track takes are static users."""

    count: Count | None = None
    height_m: Coordinate = 1.5
    anchor_fraction: Fraction = 0.0
    max_speed_mps: Positive | None = None


class Scenario(Settings):
    """With a `site_seed`, the place and its hardware stay the same while `simulate`'s seed changes the users."""

    name: str = "scenario"
    description: str = ""
    site_seed: Whole | None = Field(default=None, ge=0, le=MAX_SEED)
    arrays: list[AnyArray] = Field(min_length=1, max_length=1024)
    radio: Radio = Field(default_factory=Radio)
    floor_plan: FloorPlan | None = None
    area: Area = Field(default=None, validate_default=True)
    users: Users = Field(default_factory=Users)
    tracks: list[AnyTrack] = Field(default=[])
    channel: Channel = Field(default_factory=Channel, validate_default=True)
    impairments: Impairments = Field(default_factory=Impairments)

    @field_validator("area", mode="before")
    @classmethod
    def _area_follows_the_plan(cls, area: Any, info: ValidationInfo) -> Any:
        if area is not None:
            return area
        if "floor_plan" not in info.data:  # it is faulty, and has its own message
            return Area(x_m=(0, 1), y_m=(0, 1))
        if info.data["floor_plan"] is None:
            raise ValueError("Field required, unless there is a floor_plan")
        return info.data["floor_plan"].enclosure

    @field_validator("channel")
    @classmethod
    def _environment_follows_the_plan(cls, channel: Channel, info: ValidationInfo) -> Channel:
        """The usual default has a macro cell's clusters, whose delays no room or street has."""
        plan, area = info.data.get("floor_plan"), info.data.get("area")
        if not (plan and area) or channel.generator == "quadriga" or "environment" in channel.model_fields_set:
            return channel
        is_indoors = plan.ceiling or np.ptp(area.bounds, axis=0).max() < WIDEST_BUILDING_M
        return channel.model_copy(update={"environment": "indoor-office" if is_indoors else "umi"})

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        sizes = [math.prod(array.shape) for array in self.arrays]
        if len(set(sizes)) > 1:
            raise ValueError(f"all arrays need the same number of antennas, not {sizes}")
        check_size("The number of antennas in an array", sizes[0], MAX_ANTENNAS)
        if self.users.count is None and not (self.tracks and all(track.own_count for track in self.tracks)):
            raise ValueError("users.count is missing; set it to the number of samples")
        if self.samples < (required := sum(track.required_count for track in self.tracks)):
            raise ValueError(f"users.count is {self.samples}, but the tracks ask for {required} samples; raise it")
        check_csi_shape(self.csi_shape)
        if (self.users.max_speed_mps or np.inf) < self._fastest_mps * (1 - 1e-9):
            raise ValueError(f"users.max_speed_mps is below the fastest track's {self._fastest_mps:g} m/s; raise it")
        return self

    @model_validator(mode="after")
    def _has_something_to_trace(self) -> Self:
        if self.floor_plan is None and self.channel.generator == "sionna" and not self.channel.sionna.scene:
            raise ValueError("the sionna generator needs something to trace; add a floor_plan or channel.sionna.scene")
        if self.floor_plan is None and self.channel.generator != "sionna" and self.channel.sionna.scene:
            raise ValueError("only the sionna generator reads channel.sionna.scene; the others need a floor_plan")
        return self

    @property
    def samples(self) -> int:
        return self.users.count or sum(track.own_count or 0 for track in self.tracks)

    @property
    def csi_shape(self) -> tuple[int, int, int, int]:
        return self.samples, len(self.arrays), math.prod(self.arrays[0].shape), self.radio.subcarriers

    @property
    def antenna_positions_m(self) -> np.ndarray:
        """(arrays, antennas, 3)."""
        return np.stack([array.antenna_positions_m(self.radio.wavelength_m) for array in self.arrays])

    @property
    def surfaces(self) -> Surfaces | None:
        """The floor plan in plain arrays, or None without one. It is built anew at each call."""
        if self.floor_plan is None:
            return None
        return self.floor_plan.surfaces(self.area, self.antenna_positions_m[..., :2].reshape(-1, 2))

    @property
    def open_ground(self) -> BaseGeometry:
        """The area less the walls and obstacles: what a dataset stores as its floor plan."""
        surfaces = self.surfaces
        return self.area.polygon if surfaces is None else self.area.polygon.difference(surfaces.footprint)

    @property
    def region(self) -> Region:
        """Where users are placed: the open ground, less the clearance along its edges."""
        ground = self.open_ground
        if self.floor_plan is not None:
            ground = ground.buffer(-self.floor_plan.clearance_m, quad_segs=2)
        return Region(ground, self.area.bounds)

    def seed_of_site(self, seed: int) -> int:
        """The seed of all that stays when other users come on another day, given the simulation's seed."""
        return seed if self.site_seed is None else self.site_seed

    @property
    def max_speed_mps(self) -> float | None:
        """As given, or else the fastest track's speed; None if nobody moves."""
        return self.users.max_speed_mps or self._fastest_mps or None

    @property
    def _fastest_mps(self) -> float:
        return max((track.speed_mps for track in self.tracks), default=0.0)

    def to_dict(self) -> dict[str, Any]:
        """Every setting. An area that follows from the floor plan is left out, so that it follows a changed one too."""
        return self.model_dump(exclude={"area"} - self.model_fields_set, exclude_none=True)

    def to_json(self) -> str:
        """Every setting, with the contents of the files that the scenario named; of a scene file, only its name."""
        values = self.to_dict()
        values["channel"].pop("quadriga_path", None)
        if scene := self.channel.sionna.scene:  # Its folder belongs to one machine too.
            values["channel"]["sionna"]["scene"] = Path(scene).name
        if np.isinf(self.radio.snr_db):
            values["radio"]["snr_db"] = "inf"  # JSON has no infinity
        return json.dumps(values)
