"""Positions, anchors, timestamps, tracks and frequencies from CSV files."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from channelchart.importers.frame import Coordinates, degree_order
from channelchart.importers.options import ImportOptions
from channelchart.importers.recording import Fields
from channelchart.importers.times import in_seconds
from channelchart.measurements import STATIC
from channelchart.support.errors import InputError
from channelchart.support.files import PathLike, existing_file
from channelchart.support.tables import Table, read_table
from channelchart.support.units import METRES_PER_UNIT

FLOOR_HEIGHT_M = 3.0


def _spellings(names: str, suffixes: str = "") -> list[str]:
    """Each name as it is, after "gps", and before each suffix."""
    ends = ("", *suffixes.split())
    return [f"{start} {name} {end}" for name in names.split() for start in ("", "gps") for end in ends]


_DEGREES = "deg degree degrees dd decimal_degrees wgs84"
ALIASES = {
    "index": ("sample", "sample_index", "row"),
    "x": ("pos_x", "position_x", "easting"),
    "y": ("pos_y", "position_y", "northing"),
    "z": ("pos_z", "position_z", "height"),
    "latitude": _spellings("latitude lat", f"{_DEGREES} n deg_n"),
    "longitude": _spellings("longitude lon lng long", f"{_DEGREES} e deg_e"),
    "altitude": _spellings("altitude alt elevation ele"),
    "error_m": _spellings("error sigma std stddev sd uncertainty accuracy horizontal_accuracy hacc"),
    "floor": ("floor_id", "floor_number", "storey"),
    "time": [
        f"{start} {name} {end}"
        for name in ("time", "times", "timestamp", "timestamps", "datetime")
        for start in ("", "unix", "epoch", "elapsed", "gps", "utc", "local", "rx", "sample", "relative")
        for end in ("", "utc", "unix", "epoch", "elapsed", "since start")
    ]
    + ["t", "ts", "elapsed"],
    "track": ("track_id", "user", "user_id", "trajectory", "trajectory_id"),
    "file": ("filename", "path", "filepath"),
    "frequency_hz": ("frequencies_hz", "frequency", "freq", "f"),
}
_PAIRS = (("x", "y"), ("latitude", "longitude"))
_HEIGHTS = ("z", "altitude")
SAMPLE_COLUMNS = {
    "positions": (*_PAIRS[0], *_PAIRS[1], *_HEIGHTS, "floor"),
    "timestamps_s": ("time",),
    "track": ("track",),
}


@dataclass(frozen=True)
class SampleTable:
    """What a table says of each sample. The "positions" are `Coordinates`; `index` numbers the rows' samples.

    `files` are the names in its column of files, in the order in which they first appear.
    """

    fields: Fields
    index: np.ndarray | None
    notes: list[str]
    files: list[str]


def read_anchor_table(path: PathLike, unit: str | None) -> tuple[np.ndarray, Coordinates, np.ndarray]:
    """Sample numbers (k,), their coordinates (k, 2 or 3), and the standard deviation of those in metres (k,)."""
    table = read_table(existing_file(path), ("index",), (*_HEIGHTS, "error_m"), ALIASES, one_of=_PAIRS)
    index, coordinates = _sample_numbers(table), _coordinates(table, "anchors", unit)
    if "error_m" not in table:
        return index, coordinates, np.zeros(len(table))
    error_m = np.nan_to_num(_lengths(table, "error_m", unit, missing=True))
    if error_m.min() < 0:
        raise table.error(int(error_m.argmin()), "error_m", "is negative. Give 0 or nothing for an exact position.")
    return index, coordinates, error_m


def read_sample_table(path: Path, wanted: Collection[str], options: ImportOptions) -> SampleTable:
    """Those of the `wanted` per-sample fields that the file has, which must be at least one."""
    choices = [group for field in wanted for group in (_PAIRS if field == "positions" else [SAMPLE_COLUMNS[field]])]
    optional = [column for field in wanted for column in SAMPLE_COLUMNS[field]]
    table = read_table(path, (), ("index", "file", *optional), ALIASES, one_of=choices)
    fields, notes = sample_fields(table, options)
    if table.others:
        notes.append(f"Not used in {path}: {', '.join(table.others[:30])}")
    files = list(dict.fromkeys(table.texts("file"))) if "file" in table else []
    return SampleTable(fields, _distinct_sample_numbers(table), notes, files)


def sample_fields(table: Table, options: ImportOptions) -> tuple[Fields, list[str]]:
    """The per-sample fields of a table with some of the `SAMPLE_COLUMNS`, and notes on them."""
    fields: Fields = {}
    notes: list[str] = []
    if _pair(table):
        coordinates = _coordinates(table, "true positions", options.position_unit, missing=True)
        fields["positions"] = _with_floors(table, coordinates, options.floor_height_m, notes)
    elif any(name in table for pair in _PAIRS for name in pair):
        raise InputError(f"{table.path} needs the columns x and y, or latitude and longitude. Check its header.")
    if "time" in table:
        fields["timestamps_s"] = _times(table, options.time_unit)
    if "track" in table:
        fields["track"] = _tracks(table)
    return fields, notes


def _distinct_sample_numbers(table: Table) -> np.ndarray | None:
    if "index" not in table:
        return None
    index = _sample_numbers(table)
    repeated = np.setdiff1d(np.arange(len(index)), np.unique(index, return_index=True)[1])
    if len(repeated):
        raise table.error(int(repeated[0]), "index", "appears twice. Keep one row for each sample.")
    return index


def read_antenna_positions(path: Path, unit: str | None) -> Coordinates:
    """(antennas, 3), array after array."""
    triples = [("x", "y", "z"), *(("latitude", "longitude", height) for height in reversed(_HEIGHTS))]
    return _coordinates(read_table(path, (), (), ALIASES, one_of=triples), "antenna positions", unit)


def read_frequencies(path: Path) -> np.ndarray:
    return read_table(path, ("frequency_hz",), (), ALIASES).numbers("frequency_hz")


def check_sample_numbers(path: PathLike, index: np.ndarray, samples: int) -> None:
    if index.max() >= samples:
        raise InputError(f"{path} lists sample {index.max()}, but there are {samples}. Count the samples from 0.")


def _sample_numbers(table: Table) -> np.ndarray:
    index = table.integers("index")
    if index.min() < 0:
        raise table.error(int(index.argmin()), "index", "is negative. Samples count from 0.")
    return index


def _pair(table: Table) -> tuple[str, ...]:
    """The two columns that place a point, if any. A table with both pairs is read by its x and y."""
    return next((pair for pair in _PAIRS if all(name in table for name in pair)), ())


def _coordinates(table: Table, what: str, unit: str | None, *, missing: bool = False) -> Coordinates:
    pair = _pair(table)
    if pair == ("x", "y"):
        heights = ["z"]
        degrees = None if table.units.keys() & pair else degree_order(unit)
    elif unit == "m" and (np.abs(table.numbers("latitude", missing=True)) > 360).any():
        heights, degrees, pair = ["altitude", "z"], None, pair[::-1]  # Some datasets call their map metres so.
    else:
        heights, degrees = ["altitude", "z"], "lat,lon"
    columns = [
        table.numbers(name, missing=missing) if degrees else _lengths(table, name, unit, missing=missing)
        for name in pair
    ]
    # A spreadsheet template often leaves the height empty.
    if filled := [name for name in heights if name in table and any(table.cells[name])]:
        columns.append(_lengths(table, filled[0], unit, missing=missing))
    return Coordinates(f"{what} in {table.path}", np.column_stack(columns), degrees)


def _with_floors(table: Table, given: Coordinates, floor_height_m: float | None, notes: list[str]) -> Coordinates:
    """A floor's number stands in for a missing height. With a `floor_height_m`, a height counts from its floor."""
    has_height = given.values.shape[1] == 3
    if "floor" not in table or not any(table.cells["floor"]):
        return given
    if has_height and floor_height_m is None:
        notes.append("The heights are taken as they are; if they count from each floor, add --floor-height-m")
        return given
    height_m = floor_height_m or FLOOR_HEIGHT_M
    notes.append(f"Each floor adds {height_m:g} m to z (--floor-height-m)")
    z = height_m * table.numbers("floor", missing=True) + (given.values[:, 2] if has_height else 0)
    return replace(given, values=np.column_stack([given.values[:, :2], z]))


def _lengths(table: Table, column: str, unit: str | None, *, missing: bool) -> np.ndarray:
    """(rows,) in metres. A column that states no unit has the one that x, y and z state, or else `unit`."""
    stated = {table.units[name] for name in "xyz" if name in table.units and any(table.cells[name])}
    fallback = METRES_PER_UNIT.get(stated.pop() if len(stated) == 1 else unit or "m", 1.0)
    return table.numbers(column, missing=missing) * (1 if column in table.units else fallback)


def _times(table: Table, unit: str | None) -> np.ndarray:
    if not re.match(r"\s*\d+(:|[-/]\w+[-/]|\.\d\d?\.| [A-Za-z]{3})", next(filter(None, table.cells["time"]), "")):
        return in_seconds(str(table.path), table.written_numbers("time", missing=True), table.units.get("time", unit))
    seconds = np.full(len(table), np.nan)
    for row, text in enumerate(table.texts("time")):
        try:
            if text:
                moment = datetime.fromisoformat(text.replace("/", "-"))
                seconds[row] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            problem = "is not a time such as 2025-03-31 14:05:00.25. Write it so, or as a number of seconds."
            raise table.error(row, "time", problem) from None
    return seconds


def _tracks(table: Table) -> np.ndarray:
    """Numbers stay as they are, and names are numbered as they appear. An empty cell is a static user."""
    try:
        numbers = table.numbers("track", missing=True)
    except InputError:
        names = [unicodedata.normalize("NFKC", text).casefold().rstrip(".\0") for text in table.texts("track")]
        static = ("", "-1", "\u22121", "static", "nan", "n/a")
        moving = dict.fromkeys(name for name in names if name not in static)
        if any(map(str.isdecimal, moving)):
            raise  # A stray word among numbers is a mistake, not a user.
        numbering = {name: number for number, name in enumerate(moving)}
        return np.array([numbering.get(name, STATIC) for name in names])
    return np.where(np.isnan(numbers), STATIC, numbers)
