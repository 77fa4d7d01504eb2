"""Simulates a scenario chunk by chunk, so that memory does not grow with the CSI."""

import logging
import math
from collections import abc
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
from threadpoolctl import threadpool_limits

from channelchart.channels.builtin import Builtin
from channelchart.channels.impairments import impair, link_powers
from channelchart.channels.links import link_responses
from channelchart.channels.paths import Generator
from channelchart.channels.quadriga import Quadriga
from channelchart.channels.sionna import Sionna
from channelchart.channels.sources import scenario_and_seed
from channelchart.channels.vanilla import Vanilla
from channelchart.dataset import Dataset, concatenate
from channelchart.measurements import Anchors, Measurements
from channelchart.scenario import Placement, Scenario, ScenarioLike
from channelchart.support import progress
from channelchart.support.errors import InputError
from channelchart.support.limits import check_memory, check_size, usable_cores
from channelchart.support.plugins import plugins
from channelchart.support.threads import map_in_order
from channelchart.version import __version__

GENERATORS: dict[str, type[Generator]] = {
    "vanilla": Vanilla,
    "builtin": Builtin,
    "quadriga": Quadriga,
    "sionna": Sionna,
}
MAX_CHUNK_ROWS = 2048
VALUES_PER_CHUNK = 2**20
SPOOL_IN_MEMORY_BYTES = 2**28
MAX_WORKERS = 1024

Chunks = abc.Generator[tuple[slice, np.ndarray]]

_log = logging.getLogger(__name__)


def simulate(
    scenario: ScenarioLike | Dataset,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    workers: int | None = None,
    chunk_size: int | None = None,
) -> Dataset:
    """The dataset of a bundled name, a TOML file, a dictionary or a Scenario; or a simulated dataset, made again.

    Args:
        seed: of every random draw; by default 0, or that of the dataset being made again.
        overrides: changes to the scenario, such as {"radio.snr_db": 10}.
        workers: threads or processes; by default one for each core.
        chunk_size: samples computed at a time. Like `workers`, it does not change the result.
    """
    scenario, seed = scenario_and_seed(scenario, seed, overrides)
    remedy = "Stream it to a file with `channelchart simulate`, or lower users.count."
    check_memory("Holding this dataset", 2 * 8 * math.prod(scenario.csi_shape), remedy)
    with closing(simulate_blocks(scenario, seed, workers=workers, chunk_size=chunk_size)) as blocks:
        return concatenate(blocks)


def simulate_blocks(
    scenario: Scenario,
    seed: int = 0,
    *,
    workers: int | None = None,
    chunk_size: int | None = None,
    scratch: Path | None = None,
) -> abc.Generator[Dataset]:
    """The same dataset in consecutive blocks, for `write_dataset`. Close the iterator if you leave it early.

    Noise that is set against the whole set needs all clean CSI first; past 256 MB that waits in the folder `scratch`.
    """
    for name, value in (("workers", workers), ("chunk_size", chunk_size)):
        if value is not None and value < 1:
            raise InputError(f"{name} must be at least 1, not {value}.")
    workers = workers or usable_cores()
    check_size("The number of workers", workers, MAX_WORKERS)
    chunk_size = chunk_size or min(MAX_CHUNK_ROWS, max(1, VALUES_PER_CHUNK // math.prod(scenario.csi_shape[1:])))
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, "blas"))
        kind = _generator_class(scenario.channel.generator)
        generator = stack.enter_context(closing(kind.set_up(scenario, seed, workers)))
        if scenario.floor_plan and not generator.obeys_walls:
            _log.warning(f"The {generator.name} generator ignores walls: they steer the users, but not the waves.")
        line_of_sight: dict[int, np.ndarray] = {}
        chunks, set_power = _clean_chunks(generator, chunk_size, workers, line_of_sight), None
        stack.enter_context(closing(chunks))
        if scenario.radio.needs_set_power:
            spool = stack.enter_context(
                SpooledTemporaryFile(SPOOL_IN_MEMORY_BYTES, dir=str(scratch) if scratch else None)
            )
            set_power = _spool(chunks, spool)
            chunks = _read_back(spool, generator.chunks(chunk_size), scenario.csi_shape[1:])
        measured = map_in_order(
            lambda job: (job[0], impair(job[1], job[0], scenario, seed, set_power)), chunks, workers
        )
        yield from _as_datasets(stack.enter_context(closing(measured)), generator, line_of_sight)


def _generator_class(name: str) -> type[Generator]:
    kind = GENERATORS.get(name) or plugins("generators")[name].load()
    if not (isinstance(kind, type) and issubclass(kind, Generator)):
        raise InputError(f"The entry point of the generator {name!r} must name a subclass of channels.paths.Generator.")
    return kind


def _clean_chunks(generator: Generator, chunk_size: int, workers: int, line_of_sight: dict[int, np.ndarray]) -> Chunks:
    """Where the generator knows it, a chunk's `line_of_sight` (rows, arrays) is filed under its first row."""
    scenario, chunks = generator.scenario, generator.chunks(chunk_size)
    samples, arrays, _, _ = scenario.csi_shape
    links = link_responses(generator, list(product(chunks, range(arrays))), workers)
    with closing(links), progress.task(f"Simulating {scenario.name}", samples) as advance:
        for rows in chunks:
            csi = np.stack([next(links) for _ in range(arrays)], axis=1)
            known = [flags for array in range(arrays) if (flags := generator.line_of_sight(rows, array)) is not None]
            if len(known) == arrays:
                line_of_sight[rows.start] = np.column_stack(known)
            yield rows, csi
            advance(rows.stop - rows.start)


def _spool(chunks: Chunks, spool: IO[bytes]) -> float:
    """Writes the chunks away and returns their mean power, summed in a way that their size cannot change."""
    powers = []
    for _, csi in chunks:
        powers.append(link_powers(csi).mean(axis=1))
        spool.write(csi.data)
    return float(np.concatenate(powers).mean())


def _read_back(spool: IO[bytes], chunks: list[slice], shape: tuple[int, ...]) -> Chunks:
    spool.seek(0)
    for rows in chunks:
        size = 8 * (rows.stop - rows.start) * math.prod(shape)
        yield rows, np.frombuffer(spool.read(size), np.complex64).reshape(-1, *shape)


def _as_datasets(chunks: Chunks, generator: Generator, line_of_sight: dict[int, np.ndarray]) -> Iterator[Dataset]:
    scenario, users = generator.scenario, generator.users
    anchors = _anchors(users, scenario.users.anchor_fraction, generator.seed)
    provenance = {
        "scenario": scenario.to_json(),
        "scenario_name": scenario.name,
        "seed": generator.seed,
        "generator": generator.name,
        "package_version": __version__,
    }
    heights = users.positions_m[:, 2]
    site: dict[str, Any] = {
        "frequencies_hz": scenario.radio.carrier_hz + scenario.radio.offsets_hz,
        "antenna_positions_m": generator.antennas_m,
        "max_speed_mps": scenario.max_speed_mps,
        "shared_clock": not scenario.impairments.link_timing_offset_s,
        "user_height_m": float(heights[0]) if np.ptp(heights) == 0 else None,
        "floor_plan": generator.floor_plan,
    }
    for rows, csi in chunks:
        among = slice(*np.searchsorted(anchors.index, [rows.start, rows.stop]))
        measurements = Measurements(
            csi,
            timestamps_s=users.timestamps_s[rows],
            track=users.track[rows],
            anchors=Anchors(anchors.index[among] - rows.start, anchors.positions_m[among]),
            **site,
        )
        yield Dataset(measurements, users.positions_m[rows], provenance, line_of_sight.pop(rows.start, None))


def _anchors(users: Placement, fraction: float, seed: int) -> Anchors:
    """The anchors that the finished dataset's own `reveal_anchors` would give."""
    no_csi = np.broadcast_to(np.complex64(0), (len(users), 1, 1, 1))
    return Dataset(Measurements(no_csi, track=users.track), users.positions_m).reveal_anchors(fraction, seed)
