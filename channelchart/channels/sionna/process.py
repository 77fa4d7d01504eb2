"""Keeps Sionna RT in a process of its own, because an LLVM that is too old aborts whatever process uses it.

It is a plain subprocess, since the workers of a sweep are daemons, which `multiprocessing` lets start nothing.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from tempfile import TemporaryFile
from typing import Any

from channelchart.support.errors import InputError

_NO_SETUP = 'The generator "builtin" needs no set-up.'
_GET_LLVM = (
    "Without an NVIDIA GPU, Sionna RT needs a recent LLVM. Install one (apt install libllvm19, brew install llvm), "
    f"and if it is not found, set DRJIT_LIBLLVM_PATH to its library file. {_NO_SETUP}"
)
_MOST_QUOTED = 300


class TracerProcess:
    """Calls the methods of a `Tracer` in another process, for one thread at a time."""

    def __init__(self) -> None:
        if not find_spec("mitsuba") or not find_spec("sionna"):
            raise InputError(f"Sionna RT is not installed: pip install 'channelchart[raytracing]'. {_NO_SETUP}")
        self._lock = threading.Lock()
        self._output = TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def call(self, method: str, *arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        with self._lock:
            try:
                pickle.dump((method, arguments), self._process.stdin)
                self._process.stdin.flush()
                result = pickle.load(self._process.stdout)
            except EOFError, OSError, pickle.UnpicklingError:
                raise InputError(self._cause_of_death()) from None
        if isinstance(result, InputError):
            raise result
        return result

    def close(self) -> None:
        """Ends the process, busy or not, and waits until it is gone."""
        self._process.kill()
        with self._lock, suppress(BrokenPipeError), self._output, self._process:
            pass

    def _cause_of_death(self) -> str:
        code = self._process.wait()
        self._output.seek(0)
        lines = self._output.read().decode(errors="replace").strip().splitlines()
        if about_llvm := [line for line in lines if "LLVM ERROR" in line or "DRJIT_LIBLLVM_PATH" in line]:
            return f"{_GET_LLVM} Sionna RT said: {about_llvm[-1][:_MOST_QUOTED]}"
        if not lines:
            return f"Sionna RT ended with code {code}, perhaps for lack of memory. Lower channel.sionna.rays."
        return f"Sionna RT stopped, and nothing was written. It said: {lines[-1][:_MOST_QUOTED]}"


def serve() -> None:
    """Answers calls until the parent ends, which closes the pipe even if it was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Mitsuba logs to stdout.
    from channelchart.channels.sionna.tracer import Tracer

    tracer = Tracer()
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            result = getattr(tracer, method)(*arguments)
        except InputError as error:
            result = error
        pickle.dump(result, answers)
        answers.flush()
