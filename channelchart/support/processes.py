"""Worker processes on this machine, for work that holds the interpreter's lock."""

import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from typing import Any

from loky.backend import get_context

from channelchart.support.errors import InputError
from channelchart.support.threads import map_in_order

_slot = 0


class LocalWorkers:
    """A process and a pipe for each slot, so that a crash fails only the call that caused it.

    A process pool shares its queues instead, and hangs for good if a worker dies while it sends a result.
    """

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._workers = [_start_worker(slot) for slot in range(slots)]
        self._idle: SimpleQueue[int] = SimpleQueue()
        self._is_closed = False
        for slot in range(slots):
            self._idle.put(slot)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The result from the next idle process. Several threads may call at once."""
        slot = self._idle.get()
        try:
            return self._call_in(slot, function, arguments)
        finally:
            self._idle.put(slot)

    def call_each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The result from every process, while no other call is under way."""
        slots = range(self.slots)
        return list(map_in_order(lambda slot: self._call_in(slot, function, arguments), slots, self.slots))

    def close(self) -> None:
        self._is_closed = True
        for process, _ in self._workers:
            process.terminate()
        for process, _ in self._workers:
            process.join()

    def _call_in(self, slot: int, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            pipe = self._workers[slot][1]
            pipe.send((function, arguments))
            result, error = pipe.recv()
        except EOFError, OSError:
            if not self._is_closed:
                self._workers[slot] = _start_worker(slot)
            raise ChildProcessError("The worker process died, perhaps for lack of memory.") from None
        if error is not None:
            raise error
        return result


def worker_slot() -> int:
    """Inside a worker process, its number from 0, which a restart keeps; elsewhere 0."""
    return _slot


def _start_worker(slot: int) -> tuple[BaseProcess, Connection]:
    # Unlike multiprocessing's spawn, loky starts a fresh interpreter without running the user's script again.
    context = get_context("loky")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, slot), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(pipe: Connection, slot: int) -> None:
    """Answers calls until the parent ends, which closes the pipe even if it was killed."""
    global _slot
    _slot = slot
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    with suppress(EOFError, OSError):
        while True:
            function, arguments = pipe.recv()
            try:
                answer: tuple[Any, Exception | None] = function(*arguments), None
            except Exception as error:
                answer = None, error if isinstance(error, InputError) else RuntimeError(repr(error))
            pipe.send(answer)
