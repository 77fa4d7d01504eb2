"""Validated settings, and `KEY=VALUE` overrides of them."""

import tomllib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from channelchart.support.errors import InputError
from channelchart.support.files import PathLike, existing_file
from channelchart.support.limits import check_size
from channelchart.support.tables import read_text

MAX_TOML_BYTES = 16_000_000


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys. A field that admits infinity says `allow_inf_nan=True`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values:
            if key not in known:
                close = get_close_matches(str(key).lower(), known, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known) or 'none'}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return values


def validate[S: BaseModel](kind: type[S], values: Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> S:
    """Settings from nested `values`, after `overrides` such as {"radio.snr_db": 10, "arrays.0.rows": 2}."""
    merged = overridden(values, overrides or {})
    try:
        return kind.model_validate(merged)
    except ValidationError as error:
        raise InputError("Invalid settings: " + "; ".join(map(_describe, error.errors()[:5]))) from None


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of nested `values` with each dotted key of `overrides` set."""
    merged = deepcopy(dict(values))
    for key, value in overrides.items():
        _assign(merged, key, deepcopy(value))
    return merged


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Reads `KEY=VALUE` words. A value is TOML (`2e9`, `inf`, `[64, 32]`, `true`) or else bare text."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
        try:
            overrides[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except ValueError, RecursionError:
            overrides[key.strip()] = text.strip()
    return overrides


def read_toml(path: PathLike) -> dict[str, Any]:
    """The contents of a TOML file."""
    path = existing_file(path)
    check_size(f"The size of {path} in bytes", path.stat().st_size, MAX_TOML_BYTES, "Is it a TOML file?")
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _assign(values: dict[str, Any], dotted_key: str, value: Any) -> None:
    *parents, last = dotted_key.split(".")
    node: Any = values
    try:
        for part in parents:
            node = node[int(part)] if isinstance(node, list) else node.setdefault(part, {})
        node[int(last) if isinstance(node, list) else last] = value
    except ValueError, IndexError, TypeError, AttributeError:
        raise InputError(
            f"There is no setting {dotted_key!r}. Entries of a list go by their number from 0, as in arrays.0.KEY."
        ) from None


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    given = "" if isinstance(problem["input"], Mapping) else f" (got {problem['input']!r:.60})"
    return f"{key}: {message}{given}" if key else message
