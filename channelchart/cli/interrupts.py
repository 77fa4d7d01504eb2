"""Makes Ctrl-C and a polite kill unwind the command, so that partial files and workers are cleaned up."""

import signal
import sys
from types import FrameType


def unwind_on_interrupts() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _raise_again


def _raise_again(dropped: sys.UnraisableHookArgs) -> None:
    """Python drops an interrupt that arrives in a finaliser, and h5py runs one for every object that it closes."""
    if isinstance(dropped.exc_value, KeyboardInterrupt):
        sys.setprofile(_interrupt_next_call)  # Raising it here would have it dropped again.
    else:
        sys.__unraisablehook__(dropped)


def _interrupt_next_call(frame: FrameType, event: str, argument: object) -> None:
    if event == "call":
        raise KeyboardInterrupt  # Python then removes this profiler.
