"""Progress of long work. The library is silent until `show_progress()` sends it to stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

LOG_INTERVAL_S = 5.0

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Shows the tasks of this block: as bars in a terminal or notebook, as an occasional line in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    token = _display.set(Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False))
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount=1)`, to be called as the work towards `total` gets done."""
    display = _display.get()
    if display is None:
        yield lambda amount=1: None
        return
    has_bars = display.console.is_terminal or display.console.is_jupyter
    identifier = display.add_task(description, total=total)
    done, last_line = 0.0, time.monotonic()

    def advance(amount: float = 1) -> None:
        nonlocal done, last_line
        done += amount
        display.advance(identifier, amount)
        if not has_bars and time.monotonic() - last_line > LOG_INTERVAL_S:
            last_line = time.monotonic()
            display.console.out(f"{description}: {done / total:.0%}" if total else f"{description}: {done:,.0f}")

    if has_bars:
        display.start()
    try:
        yield advance
    finally:
        display.remove_task(identifier)
        if has_bars and not display.tasks:
            display.stop()
