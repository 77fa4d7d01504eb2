"""Octave processes that threads borrow, and that never outlive their pool."""

import logging
import os
import shlex
import sys
import threading
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from typing import Any

import psutil

from channelchart.channels.quadriga.installation import octave_command
from channelchart.support.errors import InputError

# Or an Octave that is ended would leave its variables in the user's folder.
_OPTIONS = '--persist --eval "crash_dumps_octave_core(false);"'
_log = logging.getLogger(__name__)
_import_lock = threading.Lock()


class OctavePool:
    """Starts an Octave for each thread that calls while the others are busy. `folders` go on its path."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._changed = threading.Condition()
        self._idle: list[Any] = []
        self._processes: list[psutil.Process] = []
        self._calls = 0
        self._is_closed = False

    def call(self, function: str, *arguments: Any, outputs: int = 1) -> Any:
        """Runs an Octave function. Arguments travel in a file, so text never becomes code."""
        with self._changed:
            self._check_open()
            self._calls += 1
            session = self._idle.pop() if self._idle else None
        try:
            oct2py = _import_oct2py()
            try:
                if session is None:
                    session = oct2py.Oct2Py(
                        executable=_command(),
                        extra_cli_options=_OPTIONS,
                        backend="disable",
                        load_octaverc=False,
                        logger=_log,
                    )
                    self._prepare(session)
                result = session.feval(function, *arguments, nout=outputs, verbose=False)
            except oct2py.Oct2PyError as error:
                raise InputError(f"Octave stopped, and nothing was written. It said: {error}") from None
            with self._changed:
                self._idle.append(session)
            session = None
            return result
        finally:
            if session is not None:
                session.exit()
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()

    def close(self) -> None:
        """Ends this pool's own processes, busy or not, and waits until they are gone."""
        with self._changed:
            self._is_closed = True
            for process in self._processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._changed.wait_for(lambda: self._calls == 0)
            while self._idle:
                self._idle.pop().exit()

    def _prepare(self, session: Any) -> None:
        # Not Octave's own getpid: in a sandbox such as Flatpak, that number belongs to another process out here.
        started = psutil.Process(session._engine.repl.child.pid)
        with self._changed:
            self._check_open()
            self._processes += [*started.children(recursive=True), started]
        session.feval("addpath", *map(str, self._folders), nout=0)

    def _check_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("The Octave pool is closed.")


def _command() -> str:
    return shlex.join([*octave_command(), "--no-history"])


def _import_oct2py() -> Any:
    """Importing oct2py starts an Octave of its own; that one is ended unless the user imported it first."""
    from unittest.mock import patch

    with _import_lock:
        if "oct2py" not in sys.modules:
            with (
                patch.dict(os.environ, OCTAVE_EXECUTABLE=_command(), OCTAVE_CLI_OPTIONS=_OPTIONS),
                # It prints a traceback if Octave fails, which our own session then reports.
                redirect_stdout(StringIO()),
                redirect_stderr(StringIO()),
            ):
                import oct2py
            if hasattr(oct2py, "octave"):
                oct2py.octave.exit()
        return sys.modules["oct2py"]
