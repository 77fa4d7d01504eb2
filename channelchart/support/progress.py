"""Progress of long work. The library is silent until `show_progress()` sends it to stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

LOG_INTERVAL_S = 5.0

type Task = AbstractContextManager[Callable[..., None]]

_display: ContextVar[Callable[[str, float | None], Task] | None] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Shows the tasks of this block: as bars in a terminal or notebook, as an occasional line in a log."""
    has_bars = (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    token = _display.set(partial(_bar, _bars()) if has_bars else _lines)
    try:
        yield
    finally:
        _display.reset(token)


def task(description: str, total: float | None = None) -> Task:
    """Yields `advance(amount=1)`, to be called as the work towards `total` gets done."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda amount=1: None)


@contextmanager
def _lines(description: str, total: float | None) -> Iterator[Callable[..., None]]:
    done, last_line = 0.0, time.monotonic()

    def advance(amount: float = 1) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line > LOG_INTERVAL_S:
            last_line = time.monotonic()
            print(f"{description}: {done / total:.0%}" if total else f"{description}: {done:,.0f}", file=sys.stderr)

    yield advance


def _bars() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def _bar(bars: Progress, description: str, total: float | None) -> Iterator[Callable[..., None]]:
    identifier = bars.add_task(description, total=total)
    bars.start()
    try:
        yield lambda amount=1: bars.advance(identifier, amount)
    finally:
        bars.remove_task(identifier)
        if not bars.tasks:
            bars.stop()
