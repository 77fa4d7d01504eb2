"""Which variable is the CSI, and which hold the positions, times and so on: as the options say, or by their names."""

import re
from collections.abc import Iterable, Sequence

from channelchart.importers.containers import Variables, describe
from channelchart.importers.forms import CsiNames
from channelchart.importers.levels import DECIBEL_WORDS
from channelchart.importers.options import OPTION_OF, ImportOptions, flag
from channelchart.importers.recording import Fields
from channelchart.support.errors import InputError
from channelchart.support.units import name_and_unit, units_for, words

AMPLITUDE_WORDS = ("amplitudes", "amplitude", "ampl", "amps", "amp", "magnitudes", "magnitude", "mag", "abs", "modulus")
_PHASE_WORDS = ("phases", "phase", "pha", "phs", "phi", "angles", "angle", "ang", "arg")
_UNIT_WORDS = ("db", "dbm", "lin", "linear", "deg", "degrees", "rad", "radians")
# How the name of the first part may be spelled, how that of the second, and whether they are amplitude and phase.
_PAIRS = (
    ("real|re", ("imaginary", "imag", "im"), False),
    (r"\bi\b", ("q",), False),
    ("|".join(AMPLITUDE_WORDS), _PHASE_WORDS, True),
)
_CSI_NAMES = ("csi", "h", "channel", "channels", "cfr", "hfreq", "cir")
_PLACES = ("position", "positions", "pos", "location", "locations", "loc")
_USUAL_NAMES = {
    "positions": [owner + place for owner in ("", "user", "ue", "rx") for place in _PLACES],
    "timestamps_s": ["timestamps", "timestamp", "times", "time"],
    "track": ["track", "tracks", "trackid"],
    "frequencies_hz": ["frequencies", "frequency", "freqs", "freq"],
    "antenna_positions_m": ["antennapositions", "antennapos"],
}
_NEVER_CSI = {*_PLACES, *_PHASE_WORDS, "xy", "xyz", "coords", "coordinates", "label", "labels", "time", "timestamp"}


def find_csi(source: str, variables: Variables, options: ImportOptions) -> CsiNames:
    first = _lookup(source, variables, options.csi) if options.csi else _likeliest_csi(source, variables, options)
    if not (options.imag or options.phase):
        return with_twin(first, variables)
    if options.imag and options.phase:
        raise InputError("The second part is either imaginary or a phase. Give only one of --imag and --phase.")
    second = _lookup(source, variables, options.imag or options.phase or "")
    parts = {name: variables[name] for name in (first, second)}
    if len(parts) == 1 or len({part.shape for part in parts.values()}) > 1 or any(v.is_complex for v in parts.values()):
        option = "--imag" if options.imag else "--phase"
        raise InputError(f"--csi and {option} must name two real arrays of one shape, not {describe(parts)}.")
    if options.imag and {*words(second)} & {*_PHASE_WORDS}:
        raise InputError(f"{second} seems to be a phase, not an imaginary part. Use --phase in place of --imag.")
    return CsiNames(first, second, is_polar=bool(options.phase))


def find_side_variables(
    source: str, variables: Variables, options: ImportOptions, given: Fields, taken: Iterable[str | None]
) -> dict[str, tuple[str, ...]]:
    """The variable of each field, or for positions perhaps one for each coordinate."""
    names: dict[str, tuple[str, ...]] = {}
    free = [name for name in variables if name not in {*taken}]
    for field, usual in _USUAL_NAMES.items():
        option = OPTION_OF[field]
        if named := options.part_named(option):
            names[field] = tuple(_lookup(source, variables, name.strip()) for name in named.split(","))
        elif getattr(options, option) is None and field not in given:
            found = [name for name in _called(free, usual) if unit_in_name(field, name) is not None]
            if len(found) > 1:
                raise InputError(f"{source} has both {' and '.join(found)}. Choose one with {flag(option)} NAME.")
            if found := found or (_coordinates(free, variables) if field == "positions" else []):
                names[field] = tuple(found)
    return names


def unit_in_name(field: str, name: str) -> str | None:
    """The unit that the name of a field's variable states: "" if none, and None if it does not suit the field."""
    unit = name_and_unit(_own(name))[1]
    return unit if not unit or unit in units_for("x" if field == "positions" else field) else None


def is_impulse_response(name: str) -> bool:
    return bool({*words(_own(name))} & {"cir", "cirs", "impulse", "taps"})


def _likeliest_csi(source: str, variables: Variables, options: ImportOptions) -> str:
    second = options.imag or options.phase
    taken = second and _lookup(source, variables, second)
    arrays = [name for name, variable in variables.items() if len(variable.shape) > 1 and name != taken]
    side = _called(arrays, [name for usual in _USUAL_NAMES.values() for name in usual])
    others = [name for name in arrays if name not in side and not {*words(_own(name))} & _NEVER_CSI]
    candidates = (
        [name for name in arrays if variables[name].is_complex or with_twin(name, variables).second]
        or _called(arrays, _CSI_NAMES)
        or [name for name in others if {*words(_own(name))} & {"csi", *AMPLITUDE_WORDS}]
        or [name for name in others if {*words(_own(name))} & {*DECIBEL_WORDS}]
        or others
    )
    if len(candidates) != 1:
        raise InputError(f"{source} holds {describe(variables)}. Say which is the CSI with --csi NAME.")
    return candidates[0]


def with_twin(name: str, variables: Variables) -> CsiNames:
    """The variable with its imaginary part or its phase, if it is real and another is named so."""
    own = variables[name]
    alike = {_plain(other): other for other, v in variables.items() if v.shape == own.shape and not v.is_complex}
    plain = _plain(name)
    for first, seconds, is_polar in () if own.is_complex else _PAIRS:
        for match in re.finditer(first, plain):
            for second in seconds:
                if twin := alike.get(plain[: match.start()] + second + plain[match.end() :]):
                    return CsiNames(name, twin, is_polar)
    return CsiNames(name)


def _coordinates(names: Sequence[str], variables: Variables) -> list[str]:
    """The vectors x, y and perhaps z, as a table of records has them."""
    vectors = [name for name in names if sum(length > 1 for length in variables[name].shape) == 1]
    found = [_called(vectors, [axis, f"pos{axis}", f"position{axis}"]) for axis in "xyz"]
    return [own[0] for own in found if own] if len(found[0]) == len(found[1]) == 1 else []


def _lookup(source: str, variables: Variables, name: str) -> str:
    """The variable that a user means, who may write a field with a dot or by itself, or a .npy file's name."""
    for spelling in (name, name.strip("/").removesuffix(".npy"), name.replace(".", "/")):
        if spelling in variables:
            return spelling
    if len(fields := [path for path in variables if _own(path) == name]) == 1:
        return fields[0]
    raise InputError(f"{source} has no numeric variable {name!r}. It holds {describe(variables)}.")


def _called(names: Sequence[str], usual: Sequence[str]) -> list[str]:
    return [name for name in names if name_and_unit(_own(name))[0] in usual]


def _own(name: str) -> str:
    """Without its groups or structs."""
    return name.rpartition("/")[2]


def _plain(name: str) -> str:
    return " ".join(word for word in words(name) if word not in _UNIT_WORDS)
