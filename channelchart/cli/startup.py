"""Shortens the start of a command. These change the whole process, so the library must not call them."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import LazyLoader, find_spec, module_from_spec


def let_idle_threads_sleep() -> None:
    """Otherwise each copy of OpenBLAS keeps its threads spinning for a tenth of a second, when loaded and after use."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # 2²⁰ clock cycles.


def defer_unused_numpy() -> None:
    """SciPy names every part of NumPy, which imports them all, and pytest with them. These now load when first used.

    That halves the time to import SciPy.
    """
    import numpy

    for name in ("testing", "f2py"):
        spec = None if f"numpy.{name}" in sys.modules else find_spec(f"numpy.{name}")
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)


@contextmanager
def importing() -> Iterator[None]:
    """What imports create is never garbage, so searching it would only add a fifth to their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
