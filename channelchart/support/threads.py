"""Runs jobs on threads, which suits long NumPy loops and waiting: both release the interpreter's lock."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from channelchart.support.limits import keep_freed_memory, usable_cores

# More threads than this would mostly wait for the interpreter's lock.
MOST_THREADS = 8

_threads: ContextVar[int] = ContextVar("threads", default=0)


@lru_cache(maxsize=1)
def _blas_libraries(modules: int) -> list[Any]:
    """Looking for them takes milliseconds, so it is done again only when the number of imported `modules` changes."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def own_threads() -> Iterator[None]:
    """Hands BLAS's threads to `map_threads`, so `OMP_NUM_THREADS` and threadpoolctl limit both.

    The matrices here are too small for BLAS to share out: its idle threads spin, and can double the time.
    """
    if _threads.get():
        yield
        return
    keep_freed_memory()
    counts = {library: library.num_threads for library in _blas_libraries(len(sys.modules))}
    token = _threads.set(min(MOST_THREADS, usable_cores(), *counts.values()))
    try:
        for library in counts:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in counts.items():
            library.set_num_threads(count)
        _threads.reset(token)


def map_threads[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Each job's result, in order. A job that calls this again runs its own jobs one by one."""

    def alone(job: Job) -> Result:
        _threads.set(1)
        return work(job)

    jobs = list(jobs)
    if len(jobs) > 1:
        with own_threads():
            if _threads.get() > 1:
                with ThreadPoolExecutor(_threads.get()) as pool:
                    return list(pool.map(alone, jobs))
    return [work(job) for job in jobs]


def map_in_order[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job], workers: int) -> Generator[Result]:
    """Like `map`, on threads, and never far ahead of the consumer. Stopping early waits for no job."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
