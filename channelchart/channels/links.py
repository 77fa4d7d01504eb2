"""Computes a generator's clean CSI, one chunk of one array at a time, on threads or in processes."""

import time
from collections import abc
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from multiprocessing import current_process

import numpy as np
from threadpoolctl import threadpool_limits

from channelchart.channels.paths import Generator, frequency_response
from channelchart.support.limits import keep_freed_memory
from channelchart.support.threads import map_in_order

# Processes take about a second to start.
SECONDS_FOR_PROCESSES = 3.0
# Each holds the users' positions, and one parent cannot add noise to and write the work of more.
MOST_PROCESSES = 8

Link = tuple[slice, int]

_generator_of_process: Generator


def link_responses(generator: Generator, links: Sequence[Link], workers: int) -> abc.Generator[np.ndarray]:
    """The CSI (rows, antennas, subcarriers) of each (rows, array), in order. Where it is computed changes no bit."""
    keep_freed_memory()
    if generator.holds_the_lock and workers > 1 and not current_process().daemon:  # A daemon may start no process.
        seconds = 0.0
        for link in links[:2]:  # The second is timed, because the first may load libraries.
            start = time.thread_time()
            response = _response(generator, link)
            seconds = time.thread_time() - start
            yield response
        if seconds * len(links := links[2:]) > SECONDS_FOR_PROCESSES:
            yield from _from_processes(generator, links, min(workers, MOST_PROCESSES, len(links)))
            return
    yield from map_in_order(partial(_response, generator), links, workers)


def _response(generator: Generator, link: Link) -> np.ndarray:
    (rows, array), antennas = link, generator.antennas_m.shape[1]
    offsets_hz = generator.scenario.radio.offsets_hz
    return frequency_response(generator.paths(rows, array), rows.stop - rows.start, antennas, offsets_hz)


def _from_processes(generator: Generator, links: Sequence[Link], count: int) -> abc.Generator[np.ndarray]:
    from channelchart.support.processes import LocalWorkers

    with closing(LocalWorkers(count)) as processes:
        processes.call_each(_adopt, generator)
        yield from map_in_order(partial(processes.call, _response_in_process), links, count)


def _adopt(generator: Generator) -> None:
    global _generator_of_process
    _generator_of_process = generator
    threadpool_limits(1)
    keep_freed_memory()


def _response_in_process(link: Link) -> np.ndarray:
    return _response(_generator_of_process, link)
