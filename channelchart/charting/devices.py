"""Where tensors live, and how many threads work on them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from channelchart.support.errors import InputError

if TYPE_CHECKING:
    import torch

# Below this, more threads gain a sixth on an idle machine, and take three times as long on a busy one.
PRODUCTS_FOR_THREADS = 2e8
# Only torch's own allocator raises OutOfMemoryError. The driver, cuBLAS, cuDNN and the CPU's allocator say it in words.
_GPU_IS_FULL = re.compile(r"CUDA (error: )?out of memory|CU[A-Z]+_(STATUS_)?\w*ALLOC\w*_FAILED")
_CPU_IS_FULL = re.compile(r"DefaultCPUAllocator: (can't allocate|not enough) memory")


def torch_device(name: str) -> torch.device:
    """The device called "cpu", "cuda" or "cuda:N"; "auto" is CUDA where there is one."""
    import torch

    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name == "cpu" or (kind == "cuda" and (number or "0") in map(str, range(torch.cuda.device_count()))):
        return torch.device(name)
    raise InputError(
        f"There is no device {name!r}: torch sees {torch.cuda.device_count()} CUDA devices. Use auto, cpu or cuda[:N]."
    )


@contextmanager
def threads_for(products_per_step: float) -> Iterator[None]:
    """Keeps torch on one thread if a step's forward pass has too few multiplications to share out."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(threads if products_per_step >= PRODUCTS_FOR_THREADS else 1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded_torch(seed: int, where: torch.device) -> Iterator[None]:
    """Seeds the global generators, which a user's layers draw from, and gives them back as they were."""
    import torch

    gpus = [torch.cuda.current_device() if where.index is None else where.index] if where.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield


@contextmanager
def reporting_memory() -> Iterator[None]:
    """Turns torch's several errors for a lack of memory into one that names the remedies."""
    try:
        yield
    except RuntimeError as error:
        if _GPU_IS_FULL.search(str(error)):
            raise InputError(
                "The GPU is out of memory. Use a smaller batch_size or network, stop other programs that use the GPU, "
                "or choose another device with --device cpu or --device cuda:N (device=)."
            ) from error
        if _CPU_IS_FULL.search(str(error)):
            raise InputError("Out of memory. Use a smaller batch_size or network, or fewer samples.") from error
        raise


def check_device(name: str) -> None:
    """Refuses an unknown device, without loading torch for the two that always exist."""
    if name not in ("auto", "cpu"):
        torch_device(name)
