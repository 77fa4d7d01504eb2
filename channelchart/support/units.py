"""Units, and the names that state one, such as `Time (sec)`, `x_mm` and `timestampMs`."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

METRES_PER_UNIT = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "km": 1e3, "ft": 0.3048, "in": 0.0254}
SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "day": 86400.0}
HERTZ_PER_UNIT = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
SI_PER_UNIT = METRES_PER_UNIT | SECONDS_PER_UNIT | HERTZ_PER_UNIT

_USUAL_UNITS = dict.fromkeys(("x", "y", "z", "altitude", "distance", "range"), "m") | {"time": "s"}
_SPELLINGS = {
    "m": "meter metre",
    "cm": "centimeter centimetre",
    "mm": "millimeter millimetre",
    "km": "kilometer kilometre",
    "ft": "feet",
    "in": "inch inche",
    "s": "sec second",
    "ms": "msec milli millisec millisecond",
    "us": "usec micro microsec microsecond",
    "ns": "nsec nano nanosec nanosecond",
    "min": "min minute",
    "h": "hr hour",
    "day": "day",
}
_CLOCKS = ("sec", "secs", "seconds", "millis", "milliseconds", "micros", "microseconds", "nanos", "nanoseconds")
_UNIT_OF = {unit: unit for unit in SI_PER_UNIT} | {
    word + plural: unit for unit, spellings in _SPELLINGS.items() for word in spellings.split() for plural in ("", "s")
}


def words(name: str) -> list[str]:
    """The lower-case words of a column's or a variable's name."""
    name = unicodedata.normalize("NFKC", name).replace("\u03bc", "u").replace("\u039c", "U")
    # A capital starts a word, except within dB and Hz.
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())


@lru_cache(2**14)  # Each of hundreds of files may have the same thousands of columns.
def name_and_unit(name: str) -> tuple[str, str]:
    """The name's letters and digits without its unit, and the unit: a key of `SI_PER_UNIT`, or "" if it has none."""
    parts = words(name)
    if len(parts) == 1 and parts[0] in _CLOCKS:
        return "time", _UNIT_OF[parts[0]]
    if len(parts) < 2 or parts[-1] not in _UNIT_OF:
        return "".join(parts), ""
    return "".join(parts[:-2] if parts[-2] == "in" else parts[:-1]), _UNIT_OF[parts[-1]]


def units_for(quantity: str) -> Mapping[str, float]:
    """The units that suit a quantity such as `x`, `time` or `frequency_hz`; none for a name or a count."""
    unit = _USUAL_UNITS.get(quantity) or name_and_unit(quantity)[1]
    return next((units for units in (METRES_PER_UNIT, SECONDS_PER_UNIT, HERTZ_PER_UNIT) if unit in units), {})
