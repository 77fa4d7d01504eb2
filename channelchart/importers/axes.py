"""Which axis of a stored array is which, and the rearranging into (samples, arrays, antennas, subcarriers)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from channelchart.importers.containers import Variable
from channelchart.support.errors import InputError, unknown_name

# The place of each role among the axes of the result.
_RANKS = {"sample": 0, "repeat": 1, "array": 2, "antenna": 3, "subcarrier": 4, "tap": 4, "part": 5, "polar": 5}
_SYNONYMS = {
    "user": "sample",
    "packet": "sample",
    "snapshot": "repeat",
    "receiver": "array",
    "frequency": "subcarrier",
    "frequencie": "subcarrier",
    "delay": "tap",
}

Role = str | int  # a number picks that entry of the axis


@dataclass(frozen=True)
class Axes:
    """A role for each axis. Axes that share a role are merged, the later running faster.

    `flattened` says how many of these axes each stored axis holds; without it, each holds one.
    """

    shape: tuple[int, ...]
    roles: tuple[Role, ...]
    flattened: tuple[int, ...] = ()

    def size(self, *roles: str) -> int:
        return math.prod(length for length, own in zip(self.shape, self.roles, strict=True) if own in roles)

    @property
    def csi_shape(self) -> tuple[int, ...]:
        return self.size("sample", "repeat"), self.size("array"), self.size("antenna"), self.size("subcarrier", "tap")

    @property
    def rows_per_entry(self) -> int:
        """The samples that each entry of the first sample axis holds."""
        return self.csi_shape[0] // self.shape[self.roles.index("sample")]

    def chunk_rows(self, variable: Variable) -> int:
        """The samples that the file stores together."""
        axis, chunks = self.roles.index("sample"), () if self.flattened else variable.chunks or ()
        return self.rows_per_entry * (chunks[axis] if axis < len(chunks) else 1)

    def read(self, variable: Variable, rows: np.ndarray) -> np.ndarray:
        """Ascending rows of the variable, as (rows, arrays, antennas, subcarriers, 1 or 2 parts)."""
        first, last = int(rows[0] // self.rows_per_entry), int(rows[-1] // self.rows_per_entry)
        spans = [
            range(r, r + 1) if isinstance(r, int) else range(n) for r, n in zip(self.roles, self.shape, strict=True)
        ]
        spans[self.roles.index("sample")] = range(first, last + 1)
        ranks = [_RANKS[role] if isinstance(role, str) else 0 for role in self.roles]
        values = self._read_spans(variable, spans).transpose(np.argsort(ranks, kind="stable").tolist())
        values = values.reshape(-1, *self.csi_shape[1:], self.size("part", "polar"))
        return values[rows - first * self.rows_per_entry] if len(values) > len(rows) else values

    def _read_spans(self, variable: Variable, spans: Sequence[range]) -> np.ndarray:
        """In a flattened axis only the slowest axis can be cut in the file; the others are cut afterwards."""
        in_file, afterwards, lengths, axis = [], [], [], 0
        for count in self.flattened or (1,) * len(spans):
            slowest, faster = spans[axis], self.shape[axis + 1 : axis + count]
            in_file.append(slice(slowest.start * math.prod(faster), slowest.stop * math.prod(faster)))
            afterwards += [slice(None), *(slice(span.start, span.stop) for span in spans[axis + 1 : axis + count])]
            lengths += [len(slowest), *faster]
            axis += count
        return variable.read(tuple(in_file[: len(variable.shape)])).reshape(lengths)[tuple(afterwards)]

    def __str__(self) -> str:
        words = [f"entry {role} of" if isinstance(role, int) else role for role in self.roles]
        return ", ".join(f"{word} {length}" for word, length in zip(words, self.shape, strict=True))


def named_axes(name: str, variable: Variable, words: Sequence[str]) -> Axes:
    """The axes as the user named them. Axes of length 1 may go unnamed."""
    stored, shape = list(words), variable.shape
    if len(stored) == sum(length > 1 for length in shape):
        named = iter(stored)
        stored = [next(named) if length > 1 else "0" for length in shape]
    elif variable.is_matlab:
        shape += (1,) * (len(stored) - len(shape))
    elif variable.is_stack and len(stored) < len(shape):
        stored.insert(0, "sample")
    roles = [_role(part.partition("=")[0]) for word in stored for part in word.split("+")]
    if len(stored) != len(shape) or "sample" not in roles:
        raise InputError(
            f"{name} has shape {variable.shape}, but --axes gives {','.join(words)}. "
            "Name every axis in that order, one of them `sample`. Two in one are antenna=3+subcarrier."
        )
    lengths = [_lengths(name, word, length) for word, length in zip(stored, shape, strict=True)]
    flattened = tuple(map(len, lengths)) if len(roles) > len(stored) else ()
    axes = Axes(tuple(length for own in lengths for length in own), tuple(roles), flattened)
    for role, length in zip(axes.roles, axes.shape, strict=True):
        if isinstance(role, int) and role >= length:
            raise InputError(f"--axes picks entry {role} of an axis of length {length}. Entries count from 0.")
    if {"part", "polar"} & {*roles} and (variable.is_complex or axes.size("part", "polar") != 2):
        raise InputError(
            f"`part` or `polar` must be an axis of length 2 in a real array, and {name} has ({axes}). Correct --axes."
        )
    if {"subcarrier", "tap"} <= {*roles}:
        raise InputError("The CSI runs over subcarriers or over delay taps. Give only one of the two in --axes.")
    return axes


def inferred_axes(name: str, variable: Variable, lengths: Mapping[str, Sequence[int]]) -> Axes:
    """The axes that the shapes settle. `lengths` holds the lengths that other arrays allow for each role."""
    shape = variable.shape
    roles: list[Role] = [0] * len(shape)
    unnamed = [axis for axis, length in enumerate(shape) if length > 1]
    for role in ("sample", "subcarrier", "antenna", "array"):
        matches = [axis for axis in unnamed if shape[axis] in lengths.get(role, ())]
        if role == "sample" and variable.is_stack:
            matches = [0]
        if len(matches) == 1:
            roles[matches[0]] = role
            unnamed.remove(matches[0])
    if len(unnamed) == 1 and not {"antenna", "subcarrier"} <= set(roles):
        roles[unnamed.pop()] = "subcarrier" if "antenna" in roles or 1 in lengths.get("antenna", ()) else "antenna"
    if unnamed or "sample" not in roles:
        raise ask_for_axes(name, variable, "and the shapes do not settle which axis is which")
    return Axes(shape, tuple(roles))


def ask_for_axes(name: str, variable: Variable, reason: str) -> InputError:
    return InputError(
        f"{name} has shape {variable.shape}, {reason}. Name its axes in that order, as in "
        "--axes sample,antenna,subcarrier. The words are sample, array, antenna, subcarrier, tap (of an impulse "
        "response), part (real and imaginary), polar (amplitude and phase) and repeat; a number picks one entry."
    )


def _role(word: str) -> Role:
    if word.isdecimal():
        return int(word)
    singular = word.removesuffix("s")
    if (role := _SYNONYMS.get(singular, singular)) not in _RANKS:
        raise unknown_name("axis", word, _RANKS)
    return role


def _lengths(name: str, word: str, length: int) -> list[int]:
    """The lengths of the axes in a word such as antenna=3+subcarrier, which names a stored axis of `length`."""
    texts = [part.partition("=")[2] for part in word.split("+")]
    stated = math.prod(int(text) if text.isdecimal() else 0 for text in texts if text)
    if texts.count("") > 1 or not stated or length % stated or (all(texts) and stated != length):
        raise InputError(
            f"{word} does not fit the axis of length {length} in {name}. "
            "Give the length of all its parts but one, as in antenna=3+subcarrier."
        )
    return [int(text) if text else length // stated for text in texts]
