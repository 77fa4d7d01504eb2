"""Which columns of a table hold the CSI, and which axes their titles stand for."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import compress

import numpy as np

from channelchart.importers.containers import Variable, in_memory
from channelchart.importers.forms import CsiNames
from channelchart.importers.levels import DECIBEL_WORDS, look_like_dbm
from channelchart.importers.options import ImportOptions
from channelchart.importers.variable_names import AMPLITUDE_WORDS, is_impulse_response, with_twin
from channelchart.support.errors import InputError
from channelchart.support.units import words

Numbers = Mapping[str, np.ndarray]  # each column (rows,) under its title

_INDEX = re.compile(r"-?\d+")
_RECEIVER_WORDS = ("ap", "wap", "beacon", "gateway", "gw", "receiver", "anchor", "bs", "array", "node", "sensor")
_ROLE_OF = (
    dict.fromkeys(("ant", "antenna", "rx", "chain"), "antenna")
    | dict.fromkeys(("sub", "subcarrier", "carrier", "sc", "tone"), "subcarrier")
    | dict.fromkeys(("tap", "delay"), "tap")
    | dict.fromkeys(_RECEIVER_WORDS, "array")
)
_CSI_WORDS = {"csi", "cfr", "cir", "h", "sub", "subcarrier", "sc", "tone", "tap", *AMPLITUDE_WORDS}
# Other things that a logger notes, and that may be as negative as a received level.
_NOT_A_RECEIVER = re.compile(
    r"\b(noise|snr|tx ?power|temp\w*|yaw|pitch|roll|heading|[xyz]|lat\w*|lon\w*|floor\w*|building\w*|mean|avg)\b"
)
_LEAST_UNNAMED_COLUMNS = 4


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that make one array.

    Attributes:
        name: such as amplitude_#, for messages.
        titles: an array of them, with an axis for each number in a title.
        roles: each of those axes' role, or None where the titles do not tell it.
        indices: the numbers along each of those axes; empty where the titles have none.
    """

    name: str
    titles: np.ndarray
    roles: tuple[str | None, ...]
    indices: tuple[np.ndarray, ...] = ()

    def variable(self, numbers: Numbers) -> Variable:
        return in_memory(np.stack([numbers[title] for title in self.titles.flat], -1).reshape(-1, *self.titles.shape))

    def tones(self, axis: int) -> np.ndarray | None:
        """The subcarriers' numbers from the carrier, if the titles say more of them than their order."""
        index = self.indices[axis] if self.indices else np.arange(2)
        if index.min() < 0:
            return index
        return index - (index.min() + index.max() + 1) // 2 if len(np.unique(np.diff(index))) > 1 else None


def find_csi_columns(numbers: Numbers, options: ImportOptions) -> tuple[list[ColumnGroup], bool] | None:
    """The CSI's one or two parts, and whether they are amplitude and phase. None if no columns look like CSI."""
    groups = _numbered_groups(list(numbers))
    if options.csi:
        patterns = list(filter(None, (options.csi, options.imag or options.phase)))
        named = [_matching(pattern, numbers, groups) for pattern in patterns]
        if named[0] is None:
            return None
        if len(named) == 2:
            if named[1] is None or named[1].titles.shape != named[0].titles.shape:
                raise InputError(f"{patterns[1]!r} must name as many columns as {patterns[0]!r}. Check the titles.")
            return [named[0], named[1]], bool(options.phase)
        groups = {named[0].name: named[0]} | groups
    elif options.imag or options.phase:
        raise InputError("In a table, name the columns of the first part too, as in --csi 'amp_*'.")
    # Only their shapes and types matter here, so the columns are not copied.
    outlines = {
        name: in_memory(
            np.empty((0, *group.titles.shape), np.result_type(*{numbers[t].dtype for t in group.titles.flat}))
        )
        for name, group in groups.items()
    }
    every = [with_twin(name, outlines) for name in groups]
    candidates = (
        every[:1] * bool(options.csi)
        or [names for names in every if names.second or outlines[names.first].is_complex]
        or [names for names in every if _CSI_WORDS & _words(names.first) and "phase" not in _words(names.first)]
    )
    if not candidates and (receivers := _receivers(numbers)):
        return [receivers], False
    candidates = (
        candidates
        or [names for names in every if {*DECIBEL_WORDS} & _words(names.first)]
        or [names for names in every if groups[names.first].titles.size >= _LEAST_UNNAMED_COLUMNS]
    )
    if len(candidates) > 1:
        listed = " or ".join(names.first.replace("#", "*") for names in candidates)
        raise InputError(f"The CSI could be in the columns {listed}. Say which with --csi, in quotes.")
    return _parts(candidates[0], groups) if candidates else None


def _parts(names: CsiNames, groups: Mapping[str, ColumnGroup]) -> tuple[list[ColumnGroup], bool]:
    return [groups[name] for name in (names.first, names.second) if name], names.is_polar


def _matching(patterns: str, numbers: Numbers, groups: Mapping[str, ColumnGroup]) -> ColumnGroup | None:
    """The columns that match any of the comma-separated patterns, in which * stands for any text."""
    titles = [
        title
        for pattern in patterns.lower().split(",")
        for title in numbers
        if fnmatchcase(title.lower(), pattern.strip().replace("[", "[[]"))
    ]
    for group in groups.values():
        if {*group.titles.flat} == {*titles} if titles else words(group.name) == words(patterns):
            are_receivers = not _CSI_WORDS & _words(group.name) and _with_levels(group.titles.flat, numbers)
            return _listed(titles or list(group.titles.flat), numbers) if are_receivers else group
    return _listed(list(dict.fromkeys(titles)), numbers) if titles else None


def _listed(titles: Sequence[str], numbers: Numbers) -> ColumnGroup:
    """Columns in the order given, which are receivers if they hold levels."""
    name = ", ".join(titles) if len(titles) <= 8 else f"{titles[0]} to {titles[-1]}"
    return ColumnGroup(name, np.array(titles), ("array" if _with_levels(titles, numbers) else None,))


def _receivers(numbers: Numbers) -> ColumnGroup | None:
    """The columns of levels in dBm, and those beside them that never heard anything."""
    titles = [title for title in numbers if not _is_no_receiver(title)]
    heard = _with_levels(titles, numbers)
    if len(stated := [title for title in heard if {*DECIBEL_WORDS} & _words(title)]) > 1:
        heard, titles = stated, [title for title in titles if {*DECIBEL_WORDS} & _words(title)]
    if not heard:
        return None
    highest, patterns = np.nanmax([numbers[title] for title in heard]), set(map(_pattern, heard))
    chosen = [
        title
        for title in titles
        if _pattern(title) in patterns or ((numbers[title] == highest) | np.isnan(numbers[title])).all()
    ]
    return _listed(chosen, numbers) if len(chosen) > 1 else None


@lru_cache(2**14)  # Each of hundreds of files may have the same thousands of columns.
def _is_no_receiver(title: str) -> bool:
    return bool(_NOT_A_RECEIVER.search(" ".join(words(title))))


def _with_levels(titles: Iterable[str], numbers: Numbers) -> list[str]:
    """Those of the columns that hold levels in dBm."""
    real = [title for title in titles if numbers[title].dtype.kind != "c"]
    return list(compress(real, look_like_dbm(np.array([numbers[title] for title in real]).T))) if real else []


def _numbered_groups(titles: Sequence[str]) -> dict[str, ColumnGroup]:
    """The sets of titles that differ only in their numbers, where every combination of the numbers is there."""
    series = defaultdict(list)
    for title in titles:
        series[_pattern(title)].append(title)
    groups = {}
    for pattern, members in series.items():
        if len(members) < 2:
            continue
        table = np.array([[float(text) for text in _INDEX.findall(title)] for title in members]).T
        # A dash before every number, as in ap-1, is not a sign.
        table = np.array([-row if np.signbit(row).all() else row for row in table])
        indices = tuple(np.unique(row) for row in table)
        if np.prod([len(index) for index in indices], dtype=float) == len(members) == np.unique(table, axis=1).shape[1]:
            grid = np.array(members)[np.lexsort(table[::-1])].reshape([len(index) for index in indices])
            groups[pattern] = ColumnGroup(pattern, grid, _roles(pattern, grid.shape), indices)
    return groups


def _roles(pattern: str, shape: tuple[int, ...]) -> tuple[str | None, ...]:
    """The word before a number names its axis. The last number may go without one, as may one that never changes."""
    named = [_ROLE_OF.get("".join(words(before)[-1:])) for before in pattern.split("#")[:-1]]
    roles = [role or ("antenna" if length == 1 else None) for role, length in zip(named, shape, strict=True)]
    if roles.count(None) == 1 and math.prod(shape[(last := roles.index(None)) + 1 :]) == 1:
        own = _words(pattern)
        is_receiver = own & {*DECIBEL_WORDS, "power"} and not own & _CSI_WORDS
        roles[last] = "tap" if is_impulse_response(pattern) else "array" if is_receiver else "subcarrier"
    return tuple(roles)


@lru_cache(2**14)
def _pattern(title: str) -> str:
    return _INDEX.sub("#", title.replace("#", ""))


@lru_cache(2**14)
def _words(name: str) -> frozenset[str]:
    return frozenset(words(_pattern(name)))
