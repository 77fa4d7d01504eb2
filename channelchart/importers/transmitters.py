"""The choice of transmitters by their MAC address."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from channelchart.support.errors import InputError


def sent_by(path: Path, senders: Sequence[str] | np.ndarray, start: str) -> np.ndarray:
    """The rows whose address, such as 0a:ee:f5:00:00:01, begins with `start`."""
    rows = np.flatnonzero(np.char.startswith(senders, start.lower().replace("-", ":")))
    if not len(rows):
        seen = ", ".join(sorted(sender for sender, _ in Counter(senders).most_common(20) if sender))
        remedy = f"Choose from: {seen}." if seen else "It names none, so leave out --transmitter."
        raise InputError(f"{path} has no transmitter {start!r}. {remedy}")
    return rows
