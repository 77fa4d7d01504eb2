"""Where a sweep's work runs: on this machine or on a dask.distributed cluster, and on which GPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Protocol

from channelchart.support.errors import InputError
from channelchart.support.processes import LocalWorkers, worker_slot

CONNECT_TIMEOUT_S = 15
WORKER_TIMEOUT_S = 120
CHECK_INTERVAL_S = 5


class Workers(Protocol):
    """Runs up to `slots` blocking calls at once, each made from its own thread."""

    slots: int

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any: ...

    def numbering(self) -> Callable[[], int]:
        """A function that tells a worker its number, from 0, among those of its machine."""

    def close(self) -> None:
        """Abandons the calls in progress."""


class MachineWorkers(LocalWorkers):
    """A process for each slot."""

    def numbering(self) -> Callable[[], int]:
        return worker_slot


class ClusterWorkers:
    """Data travels with each call, so no shared disk is needed. The scheduler reruns the calls of a lost worker."""

    def __init__(self, address: str, slots: int | None) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('A cluster needs dask.distributed. In the clone, run: pip install ".[cluster]"') from None
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No dask scheduler answers at {address} ({error}). Check the address.") from None
        self._address, self._is_deserted = address, False
        try:
            self._require_a_worker()
        except InputError:
            self.close()
            raise
        self.slots = slots or max(1, sum(self._client.nthreads().values()))

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._scheduler_needed():
            self._require_a_worker()
            future = self._client.submit(function, *arguments, pure=False)
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=CHECK_INTERVAL_S)
                if not future.done():
                    self._require_a_worker()
            return future.result()

    def numbering(self) -> Callable[[], int]:
        with self._scheduler_needed():
            return partial(_number_on_host, list(self._client.nthreads()))

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _scheduler_needed(self) -> Iterator[None]:
        """A client that has lost its scheduler fails in many ways, of which none says so."""
        try:
            yield
        except Exception as error:
            if self._client.status == "running":
                raise
            raise InputError(
                f"The scheduler at {self._address} was lost. Start it and its workers, and run the sweep again."
            ) from error

    def _require_a_worker(self) -> None:
        """The scheduler would keep a call waiting for ever. Once the wait is over, every further call fails at once."""
        if not self._is_deserted:
            with suppress(TimeoutError):
                self._client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
                return
        self._is_deserted = True
        raise InputError(
            f"The scheduler has had no workers for {WORKER_TIMEOUT_S} s. Start some with "
            f"`dask worker {self._address}`, and run the sweep again."
        )


def use_own_gpu(device: str, worker_number: int) -> None:
    """Makes "cuda" mean another GPU in each worker of a machine, in turn. A device with a number stays as it is."""
    import torch

    if device in ("auto", "cuda") and (count := torch.cuda.device_count()) > 1:
        torch.cuda.set_device(worker_number % count)


def _number_on_host(addresses: Sequence[str]) -> int:
    from distributed import get_worker
    from distributed.comm import get_address_host

    own = get_worker().address
    return sum(other < own and get_address_host(other) == get_address_host(own) for other in addresses)
