"""Finds a scenario, applies its base and the overrides, and draws in the files that it names."""

from collections.abc import Mapping
from importlib.resources import files
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np

from channelchart.scenario.environment import Environment
from channelchart.scenario.geojson import check_keys, with_drawing
from channelchart.scenario.ray_tracing import is_scene_file
from channelchart.scenario.schema import Scenario
from channelchart.support.errors import InputError, unknown_name
from channelchart.support.files import PathLike, existing_file, readable
from channelchart.support.settings import overridden, read_toml, validate
from channelchart.support.tables import read_table

ScenarioLike = Scenario | Mapping[str, Any] | PathLike
SCENARIOS = Path(str(files("channelchart.bundled_scenarios")))
ENVIRONMENTS = Path(__file__).with_name("environments")
MAX_BASES = 16
_COLUMN_ALIASES = {"time": ("t", "times", "timestamp", "timestamps"), "user": ("track",)}
# An area has one shape, so giving it in one way drops the other way. A new file is a new floor plan.
_REPLACES = {"outline_m": ("x_m", "y_m"), "x_m": ("outline_m",), "file": ("walls", "obstacles")}


def bundled_names() -> list[str]:
    """The names of the scenarios that ship with the package."""
    return _names(SCENARIOS)


def load_scenario(source: ScenarioLike, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """A bundled name, a TOML file, a dictionary or a Scenario, after overrides such as {"radio.snr_db": 10}.

    `arrays.0.KEY` sets one entry of a list, and `arrays.KEY` all of them.
    """
    return ScenarioReader().load(source, overrides)


def bundled_environment(name: str) -> Environment:
    """One of the built-in generator's own parameter tables."""
    if name.lower() not in _names(ENVIRONMENTS):
        raise unknown_name("channel.environment for the built-in generator", name, _names(ENVIRONMENTS))
    return validate(Environment, ScenarioReader()._with_base({"base": name}, Path(), ENVIRONMENTS))


class ScenarioReader:
    """Loads scenarios, and lists in `inputs` the files that it read. A name in a file is relative to that file."""

    def __init__(self) -> None:
        self.inputs: list[Path] = []

    def load(self, source: ScenarioLike, overrides: Mapping[str, Any] | None = None) -> Scenario:
        if isinstance(source, Scenario):
            if not overrides:
                return source
            values = source.to_dict()
        elif isinstance(source, Mapping):
            values = self._with_base(source, Path(), SCENARIOS)
        else:
            path = self._find(str(source), Path(), SCENARIOS)
            values = self._with_base({"name": readable(path.stem), **read_toml(path)}, path.parent, SCENARIOS)
        for key, value in (overrides or {}).items():
            values = self._with_files(_with_override(values, key, value), Path())
        scenario = validate(Scenario, self._with_drawing(values))
        if is_scene_file(scene := scenario.channel.sionna.scene):
            self.inputs.append(Path(str(scene)))
        return scenario

    def _find(self, name: str, folder: Path, library: Path | None = None) -> Path:
        path = folder / expanduser(name)  # noqa: PTH111 (Path's own raises on a name like ~old.toml)
        if library and name.lower() in _names(library):
            path = library / f"{name.lower()}.toml"
        elif library and not (path.suffix or path.is_file()):
            raise unknown_name("scenario" if library == SCENARIOS else "environment", name, _names(library))
        self.inputs.append(existing_file(path))
        return path

    def _with_base(self, values: Mapping[str, Any], folder: Path, library: Path, depth: int = 0) -> dict[str, Any]:
        values = self._with_files(values, folder) if library == SCENARIOS else dict(values)
        if "base" not in values:
            return values
        if depth == MAX_BASES:
            raise InputError(f"The chain of bases through {values['base']!r} never ends. Does a file name itself?")
        path = self._find(str(values.pop("base")), folder, library)
        return _merged(self._with_base(read_toml(path), path.parent, library, depth + 1), values)

    def _with_files(self, values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
        """Replaces each file name by the file's contents, so that a dataset's stored scenario is complete."""
        values, tracks, channel = dict(values), values.get("tracks"), values.get("channel")
        if isinstance(tracks, list):
            values["tracks"] = [self._with_points(track, folder) for track in tracks]
        if isinstance(plan := values.get("floor_plan"), Mapping) and isinstance(plan.get("file"), str | Path):
            # It is read last, because a later override may still give its unit.
            values["floor_plan"] = {**plan, "file": str(folder.resolve() / expanduser(plan["file"]))}  # noqa: PTH111
        if isinstance(channel, Mapping):
            values["channel"] = channel = dict(channel)
            table = channel.get("environment")
            if isinstance(table, str | Path) and str(table).lower().endswith(".toml"):
                table = {"base": table}
            if isinstance(table, Mapping) and "base" in table:
                # A whole table, which replaces the one that it inherits instead of merging with it.
                channel["environment"] = validate(Environment, self._with_base(table, folder, ENVIRONMENTS))
            if isinstance(channel.get("quadriga_path"), str | Path):
                channel["quadriga_path"] = str(folder.resolve() / expanduser(channel["quadriga_path"]))  # noqa: PTH111
            tracing = channel.get("sionna")
            if isinstance(tracing, Mapping) and is_scene_file(scene := str(tracing.get("scene"))):
                channel["sionna"] = {**tracing, "scene": str(folder.resolve() / expanduser(scene))}  # noqa: PTH111
        return values

    def _with_drawing(self, values: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(plan := values.get("floor_plan"), Mapping):
            return values
        check_keys(plan)
        if "file" not in plan:
            return values
        return values | {"floor_plan": with_drawing(plan, self._find(str(plan["file"]), Path()))}

    def _with_points(self, track: Any, folder: Path) -> Any:
        if not (isinstance(track, Mapping) and "file" in track):
            return track
        table = read_table(self._find(str(track["file"]), folder), ("x", "y"), ("z", "time", "user"), _COLUMN_ALIASES)
        track = {"kind": "points"} | {key: value for key, value in track.items() if key != "file"}
        axes = "xy" if track["kind"] == "waypoints" else "xyz"
        track["points_m"] = np.column_stack([table.numbers(axis) for axis in axes if axis in table]).tolist()
        if track["kind"] == "points":
            times = table.numbers("time", missing=True) if "time" in table else None
            track["times_s"] = None if times is None else np.where(np.isnan(times), np.array(None), times).tolist()
            track["user"] = table.integers("user").tolist() if "user" in table else None
        return track


def _names(library: Path) -> list[str]:
    return sorted(path.stem for path in library.glob("*.toml"))


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge key by key; anything else, lists included, is replaced."""
    dropped = [other for key in changes for other in _REPLACES.get(key, ())]
    merged = {key: value for key, value in base.items() if key not in dropped}
    for key, value in changes.items():
        old = merged.get(key)
        if key == "environment" and isinstance(value, Mapping) and "base" not in value:
            old = bundled_environment(old) if isinstance(old, str) else old
            old = old.model_dump() if isinstance(old, Environment) else old
        is_table = isinstance(old, Mapping) and isinstance(value, Mapping)
        merged[key] = _merged(old, value) if is_table else value  # type: ignore[arg-type]
    return merged


def _with_override(values: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    section, _, rest = key.partition(".")
    if any(part.lstrip("-").isdigit() for part in key.split(".")):
        return overridden(values, {key: value})
    if rest and section in ("arrays", "tracks"):
        entries = values.get(section)
        if not (isinstance(entries, list) and entries):
            raise InputError(f"Cannot set {key}: the scenario has no {section}.")
        return overridden(values, {f"{section}.{number}.{rest}": value for number in range(len(entries))})
    return _merged(values, overridden({}, {key: value}))
