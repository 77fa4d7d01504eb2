"""Routes through a region, as polylines (points, 2), and points along them."""

from collections.abc import Callable

import numpy as np

from channelchart.scenario.region import Region
from channelchart.support.errors import InputError
from channelchart.support.limits import check_size

MAX_LEGS = 10_000_000
MAX_CROSSINGS = 1_000_000
ARC_STEPS = 8
# Radians that a leg's candidates turn by, gentle ones first: a walker turns hard only to avoid a wall.
TURN_SPREADS = np.repeat([0.7, 1.5, 2.5], [2, 6, 16])

Router = Callable[[float, np.random.Generator], np.ndarray]
"""Draws a route of at least the given length in metres."""


def mileage(route: np.ndarray) -> np.ndarray:
    """Distance (points,) from the route's start."""
    return np.r_[0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum()]


def points_along(route: np.ndarray, distances_m: np.ndarray) -> np.ndarray:
    """Points (n, 2) at these distances. Past its end, a closed route starts again and an open one turns back."""
    if (route[0] != route[-1]).any():
        route = np.concatenate([route, route[-2::-1]])
    marks = mileage(route)
    return np.column_stack([np.interp(distances_m % marks[-1], marks, axis) for axis in route.T])


def rounded(route: np.ndarray) -> np.ndarray:
    """The route with its corners cut again and again (Chaikin's scheme); its ends stay."""
    for _ in range(4):
        cuts = np.stack([3 * route[:-1] + route[1:], route[:-1] + 3 * route[1:]], axis=1) / 4
        route = np.concatenate([route[:1], cuts.reshape(-1, 2), route[-1:]])
    return route


def random_walk(region: Region, leg_m: float) -> Router:
    """Chains arcs of length `leg_m` and random curvature that keep clear of the walls."""
    # Each arc goes on straight for half a leg, to see that it does not end facing a wall.
    progress = np.minimum((np.arange(ARC_STEPS * 3 // 2) + 0.5) / ARC_STEPS, 1)

    def route(length_m: float, rng: np.random.Generator) -> np.ndarray:
        check_size("The number of legs in a random walk", length_m / leg_m, MAX_LEGS, "Raise its leg_m.")
        legs, heading, stride = [region.scatter(1, rng)], rng.uniform(-np.pi, np.pi), leg_m / ARC_STEPS
        while length_m >= 0:
            turns = TURN_SPREADS * rng.normal(size=len(TURN_SPREADS))
            headings = heading + turns[:, None] * progress
            moves = stride * np.stack([np.cos(headings), np.sin(headings)], axis=-1)
            ends = legs[-1][-1] + moves.cumsum(axis=1)
            is_clear = region.is_clear(np.insert(ends, 0, legs[-1][-1], axis=1))
            if is_clear.any():
                choice = is_clear.argmax()
                legs.append(ends[choice, :ARC_STEPS])
                heading, length_m, stride = heading + turns[choice], length_m - stride * ARC_STEPS, leg_m / ARC_STEPS
            else:  # cornered: turn on the spot, and try a shorter leg
                heading, stride = rng.uniform(-np.pi, np.pi), 0.8 * stride
        return np.concatenate(legs)

    return route


def street_grid(region: Region, block_m: float) -> Router:
    """Drives along a square grid of streets, turning at random and back only at a dead end."""
    low, high = region.bounds
    shape = np.maximum(np.round((high - low) / block_m), 1).astype(int)
    check_size("The number of street crossings", shape.prod(dtype=float), MAX_CROSSINGS, "Raise block_m.")
    crossings = (low + high) / 2 + block_m * (np.indices(shape).reshape(2, -1).T - (shape - 1) / 2)
    moves = block_m * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    strides = shape[1], 1, -shape[1], -1
    is_open = (abs(crossings[:, None] + moves - (low + high) / 2) < block_m * shape / 2).all(axis=-1)
    for way, move in enumerate(moves):
        is_open[:, way] &= region.is_clear(np.stack([crossings, crossings + move], axis=1))
    streets = np.argwhere(is_open)
    if not len(streets):
        raise InputError(f"No street of {block_m:g} m fits in the area. Lower block_m.")

    def route(length_m: float, rng: np.random.Generator) -> np.ndarray:
        check_size("The number of blocks in a drive", length_m / block_m, MAX_LEGS, "Raise block_m.")
        at, way = rng.choice(streets)
        points = [crossings[at] + rng.random() * moves[way]]
        for draw in rng.random(int(length_m / block_m) + 2):
            at += strides[way]
            points.append(crossings[at])
            back = (way + 2) % 4
            ways = [other for other in range(4) if other != back and is_open[at, other]] or [back]
            way = ways[int(draw * len(ways))]
        return np.array(points)

    return route
