"""Makes Ctrl-C, a polite kill and a closed terminal unwind the command, which removes partial files and workers."""

import signal
import sys
from types import FrameType


def unwind_on_interrupts() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Windows has no SIGHUP, and `nohup` asks for it to be ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _interrupt_once)
    sys.unraisablehook = _raise_again


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    """A closing terminal and its shell each send the signal, and the second must not stop the cleaning up."""
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _raise_again(dropped: sys.UnraisableHookArgs) -> None:
    """Python drops an interrupt that arrives in a finaliser, and h5py runs one for every object that it closes."""
    if isinstance(dropped.exc_value, KeyboardInterrupt):
        sys.setprofile(_interrupt_next_call)  # Raising it here would have it dropped again.
    else:
        sys.__unraisablehook__(dropped)


def _interrupt_next_call(frame: FrameType, event: str, argument: object) -> None:
    if event == "call":
        raise KeyboardInterrupt  # Python then removes this profiler.
