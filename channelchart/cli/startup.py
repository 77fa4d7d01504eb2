"""Shortens the start of a command that uses SciPy."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec


def defer_unused_numpy() -> None:
    """SciPy names every part of NumPy, which imports them all, and pytest with them. These now load when first used.

    That halves the time to import SciPy. It changes the whole process, so only a command may do it.
    """
    import numpy

    for name in ("testing", "f2py"):
        spec = None if f"numpy.{name}" in sys.modules else find_spec(f"numpy.{name}")
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
