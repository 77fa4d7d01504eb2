"""Keeps glibc from holding memory that is no longer in use."""

import ctypes
import sys

_M_ARENA_MAX = -8  # From malloc.h.


def release_freed_memory() -> None:
    """Gives the system what glibc has kept, before work of another kind that could not reuse it."""
    _call_glibc("malloc_trim", ctypes.c_size_t(0))


def share_one_heap() -> None:
    """Otherwise each thread keeps up to 32 MB that nothing releases. Only for our own processes, not a user's."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def _call_glibc(name: str, *arguments: object) -> None:
    """Does nothing under another C library."""
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
