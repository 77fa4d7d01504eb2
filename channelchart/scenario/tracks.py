"""The kinds of moving user."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from channelchart.measurements import STATIC
from channelchart.scenario import routes
from channelchart.scenario.navigation import goal_to_goal
from channelchart.scenario.quantities import Coordinate, Count, Point2, Positive, Whole
from channelchart.scenario.region import Region
from channelchart.support.settings import Settings

PACE_S = 6.0  # A user takes this long to change to a new random speed.
TURN_S = 1.0  # A turn starts about this long before its corner.


@dataclass(frozen=True)
class Samples:
    """Positions (n, 2 or 3), times (n,), and which user of one [[tracks]] entry each belongs to (-1: static)."""

    positions_m: np.ndarray
    times_s: np.ndarray
    user: np.ndarray


class Track(Settings):
    """With `drifting`, a user keeps their scatterers over a segment; without, they get new ones at every sample."""

    drifting: bool = True


class Routed(Track):
    """Movement along a route, sampled at a constant interval."""

    speed_mps: Positive
    interval_s: Positive
    samples: Count | None = None

    @property
    def step_m(self) -> float:
        return self.speed_mps * self.interval_s

    @property
    def required_count(self) -> int:
        """The samples that were asked for by number, and that users.count must leave room for."""
        return self.samples or 0

    def _follow(self, route: np.ndarray, distances_m: np.ndarray, user: int = 0) -> Samples:
        count = len(distances_m)
        return Samples(
            routes.points_along(route, distances_m), np.arange(count) * self.interval_s, np.full(count, user)
        )


class Waypoints(Routed):
    """One user who follows `points_m`: once, or to and fro until `samples` are taken."""

    kind: Literal["waypoints"]
    points_m: list[Point2] = Field(min_length=2)
    round_corners: bool = False

    @model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if len(set(self.points_m)) < 2:
            raise ValueError("points_m needs two different points")
        return self

    @property
    def route(self) -> np.ndarray:
        return routes.rounded(np.array(self.points_m)) if self.round_corners else np.array(self.points_m)

    @property
    def own_count(self) -> int:
        return self.samples or int(routes.mileage(self.route)[-1] / self.step_m + 1e-9) + 1

    def sample(self, count: int, region: Region, streams: Iterator[np.random.Generator]) -> list[Samples]:
        return [self._follow(self.route, np.arange(count) * self.step_m)]


class Wandering(Routed):
    """`users` on random routes. Without `samples` for each, they share what is left of users.count."""

    users: Whole = Field(default=1, ge=1, le=1_000_000)

    @abstractmethod
    def router(self, region: Region) -> routes.Router: ...

    @property
    def required_count(self) -> int:
        return (self.samples or 0) * self.users

    @property
    def own_count(self) -> int | None:
        return self.required_count or None

    def sample(self, count: int, region: Region, streams: Iterator[np.random.Generator]) -> list[Samples]:
        router = self.router(region)
        return [
            self._wander(router, share, user, next(streams))
            for user, share in enumerate(even_shares(count, self.users))
            if share
        ]

    def distances_m(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """How far (count,) a user has come at each sample."""
        return np.arange(count) * self.step_m

    def _wander(self, router: routes.Router, count: int, user: int, rng: np.random.Generator) -> Samples:
        distances_m = self.distances_m(count, rng)
        return self._follow(router(distances_m[-1] + self.step_m, rng), distances_m, user)


class RandomWalk(Wandering):
    """`leg_m` is the distance between changes of curvature; by default an eighth of the area's shorter side."""

    kind: Literal["random-walk"]
    leg_m: Positive | None = None

    def router(self, region: Region) -> routes.Router:
        side_m = np.ptp(region.bounds, axis=0).min()
        return routes.random_walk(region, min(self.leg_m or side_m / 8, side_m))


class StreetGrid(Wandering):
    kind: Literal["street-grid"]
    block_m: Positive

    def router(self, region: Region) -> routes.Router:
        return routes.street_grid(region, self.block_m)


class Goals(Wandering):
    """From one random goal to the next, round the walls. The speed drifts between `min_speed_mps` and `speed_mps`."""

    kind: Literal["goals"]
    min_speed_mps: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _speeds_are_in_order(self) -> Self:
        if (self.min_speed_mps or 0) > self.speed_mps:
            raise ValueError("min_speed_mps is above speed_mps, which is the top speed")
        return self

    def router(self, region: Region) -> routes.Router:
        return goal_to_goal(region, turn_m=TURN_S * self.speed_mps)

    def distances_m(self, count: int, rng: np.random.Generator) -> np.ndarray:
        slowest_mps = self.speed_mps / 3 if self.min_speed_mps is None else self.min_speed_mps
        paces = np.arange(count - 1) * min(self.interval_s / PACE_S, 1)
        # A stream of its own, so that more samples do not change the route.
        speeds_mps = rng.spawn(1)[0].uniform(slowest_mps, self.speed_mps, int(paces.max(initial=0)) + 2)
        return np.r_[0, np.interp(paces, np.arange(len(speeds_mps)), speeds_mps).cumsum() * self.interval_s]


class Points(Track):
    """Samples listed one by one, or read from a CSV `file`.

    Without `user`, points with times are one user's track, and points without are static users.
    """

    kind: Literal["points"]
    points_m: list[Annotated[list[Coordinate], Field(min_length=2, max_length=3)]] = Field(min_length=1)
    times_s: list[float | None] | None = None
    user: list[Annotated[Whole, Field(ge=STATIC, lt=2**53)]] | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(map(len, self.points_m))) > 1:
            raise ValueError("points_m mixes [x, y] with [x, y, z]")
        for name, values in (("times_s", self.times_s), ("user", self.user)):
            if values is not None and len(values) != len(self.points_m):
                raise ValueError(f"{name} has {len(values)} entries for {len(self.points_m)} points")
        listed = self._listed()
        if np.isnan(listed.times_s[listed.user != STATIC]).any():
            raise ValueError("every point of a moving user needs a time; a static user has the number -1")
        if (self._steps()[0] == 0).any():
            raise ValueError("one user has two points at the same time; give each user a number of their own")
        return self

    @property
    def required_count(self) -> int:
        return len(self.points_m)

    own_count = required_count

    @property
    def speed_mps(self) -> float:
        seconds, metres = self._steps()
        return float(np.max(metres / seconds, initial=0))

    def sample(self, count: int, region: Region, streams: Iterator[np.random.Generator]) -> list[Samples]:
        return [self._listed()]

    def _listed(self) -> Samples:
        times = np.array(self.times_s or [None] * len(self.points_m), float)
        user = np.array(self.user) if self.user else np.where(np.isnan(times), STATIC, 0)
        return Samples(np.array(self.points_m), times, user)

    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Seconds and metres between each user's consecutive points."""
        listed = self._listed()
        order = np.lexsort((listed.times_s, listed.user))
        order = order[listed.user[order] != STATIC]
        same = np.diff(listed.user[order]) == 0
        return np.diff(listed.times_s[order])[same], np.diff(routes.mileage(listed.positions_m[order]))[same]


AnyTrack = Annotated[Waypoints | RandomWalk | StreetGrid | Goals | Points, Field(discriminator="kind")]


def even_shares(total: int, parts: int) -> list[int]:
    return [total // parts + (part < total % parts) for part in range(parts)]
