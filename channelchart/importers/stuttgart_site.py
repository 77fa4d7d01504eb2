"""The JSON files that come with DICHASUS and ESPARGOS recordings: antenna arrays and calibration."""

import re
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, ValidationError

from channelchart.support.errors import InputError
from channelchart.support.files import existing_file
from channelchart.support.limits import check_size
from channelchart.support.tables import read_text

MAX_JSON_BYTES = 16_000_000

Vector = tuple[float, float, float]


class _Published(BaseModel):
    """Ignores other keys, since the published files also describe photos and licences."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class ArraySpec(_Published):
    assignments: list[list[NonNegativeInt]] | None = None
    location: Vector | None = None
    direction: Vector | None = None
    upvector: Vector | None = None
    rightvector: Vector | None = None
    column_spacing_m: Annotated[float | None, Field(alias="spacingX")] = None
    row_spacing_m: Annotated[float | None, Field(alias="spacingY")] = None

    def positions(self, rows: int, columns: int) -> np.ndarray | None:
        """(rows * columns, 3): row by row from the top, each from the left as seen from the front."""
        if self.location is None:
            return None
        if rows == columns == 1:
            return np.array([self.location])
        if not (self.column_spacing_m and self.row_spacing_m and (self.rightvector or self.direction)):
            return None
        right = np.array(self.rightvector or np.cross(self.upvector or (0, 0, 1), self.direction or ()))
        up = np.array(self.upvector or (np.cross(self.direction, right) if self.direction else (0, 0, 1)))
        if not np.linalg.norm(np.cross(right, up)) > 1e-6:
            return None
        across = (np.arange(columns) - (columns - 1) / 2) * self.column_spacing_m / np.linalg.norm(right)
        above = ((rows - 1) / 2 - np.arange(rows)) * self.row_spacing_m / np.linalg.norm(up)
        return (self.location + above[:, None, None] * up + across[:, None] * right).reshape(-1, 3)


class SiteSpec(_Published):
    antennas: Annotated[list[ArraySpec], Field(min_length=1)]
    frequency: PositiveFloat | None = None
    bandwidth: PositiveFloat | None = None
    has_common_timing: Annotated[bool | None, Field(alias="time-synchronization")] = None
    links_arrays: Annotated[bool | None, Field(alias="synchronization-across-arrays")] = None
    warnings: list[str] = []

    def antenna_positions_m(self, grids: list[tuple[int, int]]) -> np.ndarray | None:
        """(arrays, antennas, 3) from each array's rows and columns, or None unless every array's pose is given."""
        arrays = [array.positions(*grid) for array, grid in zip(self.antennas, grids, strict=True)]
        return None if any(array is None for array in arrays) else np.array(arrays)


class Offsets(_Published):
    """Each antenna's sampling time offset in samples and carrier phase offset in radians."""

    sto: list[float]
    cpo: list[float]


def read_json[P: _Published](kind: type[P], path: Path) -> P:
    check_size(f"The size of {path} in bytes", existing_file(path).stat().st_size, MAX_JSON_BYTES, "Check the path.")
    try:
        return kind.model_validate_json(read_text(path))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the file"
        raise InputError(f"{path}: {where}: {problem['msg']}. Use the file as it was published.") from None


def find_companions(
    recording: Path, listed: list[Path], spec: str | None, offsets: str | None
) -> tuple[Path | None, Path | None]:
    """The spec and offsets files: as the options name them, else among those listed, else beside the recording."""
    listed_offsets = [path for path in listed if "offsets" in path.name.lower()]
    listed_specs = [path for path in listed if path not in listed_offsets]
    if len(listed_specs) > 1:
        raise InputError(f"{listed_specs[0]} and {listed_specs[1]} could each be the spec. Use --spec and --offsets.")
    matching = _offsets_for(recording, listed_offsets)
    if listed_offsets and not matching and offsets is None:
        raise InputError(f"No offsets file that is listed is named after {recording.name}. Name one with --offsets.")
    folders = (recording.parent, recording.parent / "..")
    beside = [path for folder in folders for path in sorted(folder.glob("reftx-offsets*.json"))]
    return (
        _chosen(spec, listed_specs + [folder / "spec.json" for folder in folders] + _published_metadata(folders)),
        _chosen(offsets, matching + _offsets_for(recording, beside)),
    )


def _published_metadata(folders: tuple[Path, ...]) -> list[Path]:
    """The ESPARGOS website calls the spec metadata.json, as many other things are called."""
    paths = [folder / "metadata.json" for folder in folders]
    return [path for path in paths if path.is_file() and '"antennas"' in read_text(path, MAX_JSON_BYTES)]


def _offsets_for(recording: Path, candidates: list[Path]) -> list[Path]:
    """Those named after the recording, and then those of its whole dataset, as dichasus-015x is for dichasus-0152."""
    ranks = {}
    for path in candidates:
        name = re.sub(r"^(reftx[-_])?offsets[-_]?|[-_]offsets$", "", path.stem, flags=re.IGNORECASE)
        fixed = name.rstrip("x")
        wildcards = len(name) - len(fixed)
        if name == recording.stem:
            ranks[path] = 0
        # A part of a recording may have more after its name.
        elif not name or re.match(rf"{re.escape(fixed)}\w{{{wildcards}}}(?![^\W_])", recording.stem):
            ranks[path] = 1 + (wildcards if name else len(recording.stem))
    return sorted(ranks, key=ranks.__getitem__)


def _chosen(option: str | None, candidates: list[Path]) -> Path | None:
    if option is not None:
        return None if option == "none" else existing_file(option)
    return next((path for path in candidates if path.is_file()), None)
