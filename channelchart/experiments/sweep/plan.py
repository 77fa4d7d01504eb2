"""A sweep file, and the runs that it asks for."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

import channelchart
from channelchart.experiments.entrants import entrants_of, split_overrides
from channelchart.experiments.holdout import Split
from channelchart.experiments.locating import Given
from channelchart.experiments.trial import Source, Trial, resolve_source
from channelchart.methods.registry import MethodReference
from channelchart.scenario import Scenario, ScenarioReader, bundled_names
from channelchart.support.code_digest import function_digest
from channelchart.support.errors import InputError
from channelchart.support.files import existing_file, readable
from channelchart.support.limits import check_size
from channelchart.support.settings import Settings, validate

MAX_RUNS = 100_000


class TrialOptions(Settings):
    anchors: Annotated[float, Field(ge=0, le=1)] | None = None
    max_speed: Annotated[float, Field(gt=0)] | None = None
    hold_out: Annotated[float, Field(ge=0, lt=1)] = 0.0
    split: Split = "track"
    given: Given = "all"
    sizes: list[Annotated[int, Field(ge=1)]] | None = None


class SweepFile(Settings):
    """`set` holds for every run, and each key of `grid` lists values to try. Both take the keys of `compare --set`,
    and those of `TrialOptions`. `methods` are as for `compare`."""

    scenarios: Annotated[list[str], Field(min_length=1)]
    methods: Annotated[list[Any] | dict[str, Any], Field(min_length=1)]
    seeds: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)] = [0]
    scores: list[str] = ["mean_m", "KS"]
    set: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}

    @field_validator("set", "grid", mode="before")
    @classmethod
    def _dotted(cls, table: Any) -> Any:
        """TOML reads an unquoted radio.snr_db as nested tables."""
        return dict(_flattened(table)) if isinstance(table, Mapping) else table

    @field_validator("seeds", mode="before")
    @classmethod
    def _counted(cls, seeds: Any) -> Any:
        return list(range(min(seeds, MAX_RUNS + 1))) if isinstance(seeds, int) else seeds


@dataclass(frozen=True, eq=False)
class Run:
    """One row of the results. Runs with equal `data_key` share a dataset, and `key` covers all that shapes a result."""

    labels: dict[str, Any]
    source: Source
    trial: Trial
    data_key: str

    @cached_property
    def key(self) -> str:
        return _digest([self.data_key, asdict(self.trial), code_digest()])


def plan_runs(plan: SweepFile, folder: Path, device: str, reader: ScenarioReader) -> list[Run]:
    """Every run, checked before any starts. File names in the plan are relative to `folder`."""
    methods, seeds = entrants_of(plan.methods, folder), list(dict.fromkeys(plan.seeds))
    count = len(plan.scenarios) * len(methods) * len(seeds) * math.prod(map(len, plan.grid.values()))
    check_size("The number of runs", count, MAX_RUNS, "Split the sweep.")
    if both := plan.set.keys() & plan.grid.keys():
        raise InputError(f"{both.pop()} is under both [set] and [grid]. Keep one.")
    runs, file_digests = [], cache(file_digest)
    for name, values in product(dict.fromkeys(plan.scenarios), product(*plan.grid.values())):
        point = dict(zip(plan.grid, values, strict=True))
        overrides = plan.set | point
        options = validate(
            TrialOptions, {key: overrides.pop(key) for key in TrialOptions.model_fields if key in overrides}
        )
        scenario_overrides, entrants = split_overrides(overrides, methods)
        source = resolve_source(name if name.lower() in bundled_names() else folder / name, scenario_overrides, reader)
        for seed, (label, entrant) in product(seeds, entrants.items()):
            data_key = _digest([source.to_json(), seed]) if isinstance(source, Scenario) else file_digests(source)
            trial = Trial(entrant, seed, device=device, **dict(options))
            labels = {"scenario": readable(name), **point, "method": label, "seed": seed}
            runs.append(Run(labels, source, trial, data_key))
    return runs


@cache
def code_digest() -> str:
    """Changes with any edit to the package, so that results of other code are never reused."""
    root = Path(channelchart.__file__).parent
    files = sorted(
        path for path in root.rglob("*") if path.suffix in (".py", ".m") and "bundled" not in path.parent.name
    )
    return _digest([path.read_text(encoding="utf-8") for path in files])


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_identity).encode()).hexdigest()[:32]


def _identity(value: Any) -> str:
    """Of a method, or of a setting from Python that JSON cannot hold. Its `str` may leave out what has changed."""
    if isinstance(value, MethodReference):
        return repr(value)
    return function_digest(partial(str, value))


def file_digest(path: Path) -> str:
    with existing_file(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
