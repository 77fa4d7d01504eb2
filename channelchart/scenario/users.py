"""Places every sample of a scenario: the tracks first, then the static users."""

import itertools
from dataclasses import dataclass

import numpy as np

from channelchart.measurements import STATIC
from channelchart.scenario.plan_checks import check_against_plan
from channelchart.scenario.schema import Scenario
from channelchart.scenario.tracks import Samples, even_shares
from channelchart.support.limits import check_memory
from channelchart.support.seeds import stream

BYTES_PER_SAMPLE = 160


@dataclass(frozen=True, eq=False)
class Placement:
    """`positions_m` is (samples, 3), and the rest (samples,). A static user has time NaN and track -1."""

    positions_m: np.ndarray
    timestamps_s: np.ndarray
    track: np.ndarray
    is_drifting: np.ndarray

    def __len__(self) -> int:
        return len(self.track)


def place_users(scenario: Scenario, seed: int = 0) -> Placement:
    """Where and when each sample is taken. Tracks are numbered from 0 in the scenario's order."""
    check_memory(f"Placing {scenario.samples:,} samples", scenario.samples * BYTES_PER_SAMPLE, "Lower users.count.")
    check_against_plan(scenario)
    counts, region = _track_counts(scenario), scenario.region
    parts, tracks, first_track = [], [], 0
    for number, (entry, count) in enumerate(zip(scenario.tracks, counts, strict=True)):
        if count:
            streams = (stream(seed, "routes", number, user) for user in itertools.count())
            samples = entry.sample(count, region, streams)
            user = np.concatenate([part.user for part in samples])
            names, rank = np.unique(user[user != STATIC], return_inverse=True)
            user[user != STATIC] = first_track + rank
            first_track += len(names)
            parts += samples
            tracks.append(user)
    static = scenario.samples - sum(counts)
    points = region.scatter(static, stream(seed, "static users"))
    parts.append(Samples(points, np.full(static, np.nan), np.full(static, STATIC)))
    track = np.concatenate([*tracks, parts[-1].user])
    may_drift = np.repeat([*(entry.drifting for entry in scenario.tracks), False], [*counts, static])
    return Placement(
        np.concatenate([_with_height(part.positions_m, scenario.users.height_m) for part in parts]),
        np.concatenate([part.times_s for part in parts]),
        track,
        may_drift & (track != STATIC),
    )


def _track_counts(scenario: Scenario) -> list[int]:
    """Counts given by number come first; then waypoints take up to one pass; then wanderers share the rest."""
    counts = [entry.required_count for entry in scenario.tracks]
    own_counts = [entry.own_count for entry in scenario.tracks]
    left = scenario.samples - sum(counts)
    for number, own in enumerate(own_counts):
        if own and not counts[number]:
            counts[number] = min(own, left)
            left -= counts[number]
    sharing = [number for number, own in enumerate(own_counts) if own is None]
    for number, share in zip(sharing, even_shares(left, len(sharing)), strict=True):
        counts[number] = share
    return counts


def _with_height(points: np.ndarray, height_m: float) -> np.ndarray:
    return np.column_stack([points, np.full(len(points), height_m)])[:, :3]
