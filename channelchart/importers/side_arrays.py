"""The arrays that go with the CSI: their units, their orientation, and those that come from other files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from channelchart.importers import side_tables
from channelchart.importers.containers import describe, open_container
from channelchart.importers.frame import Coordinates, degree_order
from channelchart.importers.options import OPTION_OF, TABLE_SUFFIXES, ImportOptions, flag, is_file
from channelchart.importers.times import in_seconds
from channelchart.importers.variable_names import unit_in_name
from channelchart.measurements import STATIC
from channelchart.measurements.checks import real_array, whole_numbers
from channelchart.support.errors import InputError
from channelchart.support.files import existing_file
from channelchart.support.units import SI_PER_UNIT


@dataclass(frozen=True)
class SideFile:
    """One field from a file of its own, in SI units or, in the order that `degrees` gives, latitude and longitude.

    `index` numbers the samples that a table lists, and `files` names the files that it describes, in its order.
    """

    path: Path
    values: np.ndarray
    index: np.ndarray | None = None
    degrees: str | None = None
    files: Sequence[str] = ()

    @classmethod
    def of_table(
        cls, path: Path, read: np.ndarray | Coordinates, index: np.ndarray | None = None, files: Sequence[str] = ()
    ) -> Self:
        values, degrees = (read.values, read.degrees) if isinstance(read, Coordinates) else (read, None)
        return cls(path, values, index, degrees, files)

    def for_shape(self, field: str, shape: tuple[int, ...], repeats: int, run_lengths: Sequence[int]) -> np.ndarray:
        """`run_lengths` counts the rows of each recording, since a table may have one position or track for each."""
        values, samples = self.values, shape[0] // repeats
        is_table = self.path.suffix.lower() in TABLE_SUFFIXES
        has_row_for_each_run = is_table and self.index is None and 1 < len(run_lengths) == len(values)
        if field in ("positions", "track") and has_row_for_each_run:
            values = np.repeat(values, np.array(run_lengths) // repeats, axis=0)
        if self.index is not None:
            side_tables.check_sample_numbers(self.path, self.index, samples)
            values = np.full((samples, *values.shape[1:]), STATIC if field == "track" else np.nan)
            values[self.index] = self.values
        return arranged(field, str(self.path), values, shape, repeats, may_transpose=not is_table)


def read_side_files(tables: Sequence[Path], options: ImportOptions) -> tuple[dict[str, SideFile], list[str]]:
    """The fields in `tables`, overridden by the files that the options name, and notes on them."""
    found: dict[str, SideFile] = {}
    notes: list[str] = []
    wanted = [field for field in side_tables.SAMPLE_COLUMNS if getattr(options, OPTION_OF[field]) is None]
    for path in tables if wanted else ():
        table = side_tables.read_sample_table(path, wanted, options)
        notes += table.notes
        for field, values in table.fields.items():
            if field in found:
                option = OPTION_OF[field]
                raise InputError(f"Both {found[field].path} and {path} give the {option}. Choose with --{option} FILE.")
            found[field] = SideFile.of_table(path, values, table.index, table.files)
    for field, option in OPTION_OF.items():
        if is_file(source := getattr(options, option)):
            found[field] = _read_side_file(field, existing_file(source), options, notes)
    return found, [f"{OPTION_OF[f].replace('_', ' ').capitalize()}: {file.path}" for f, file in found.items()] + notes


def _read_side_file(field: str, path: Path, options: ImportOptions, notes: list[str]) -> SideFile:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        variables = open_container(path)
        if len(variables) != 1:
            raise InputError(f"{path} holds {describe(variables)}. List it with the other files, and name a variable.")
        name, variable = variables.popitem()
        values = in_si_units(field, str(path), variable.load(str(path)), options, unit_in_name(field, name))
        return SideFile(path, values, degrees=degree_order(options.position_unit))
    if field in side_tables.SAMPLE_COLUMNS:
        table = side_tables.read_sample_table(path, [field], options)
        notes += table.notes
        return SideFile.of_table(path, table.fields[field], table.index, table.files)
    if field == "frequencies_hz":
        return SideFile.of_table(path, side_tables.read_frequencies(path))
    return SideFile.of_table(path, side_tables.read_antenna_positions(path, options.position_unit))


def in_si_units(field: str, name: str, values: np.ndarray, options: ImportOptions, unit: str | None) -> np.ndarray:
    """`unit` is the one that the variable's name states. An option overrides it, since a name can be out of date."""
    if field == "track":
        return values
    values = real_array(name, values, values.shape) if values.ndim > 1 else real_array(name, values, (values.size,))
    if field == "timestamps_s":
        return in_seconds(name, values, options.time_unit or unit or None)
    if field == "frequencies_hz":
        return values * SI_PER_UNIT[unit or "hz"]
    if degree_order(options.position_unit):
        return values  # Degrees are projected once the frame of all coordinates is known.
    return values * SI_PER_UNIT[options.position_unit or unit or "m"]


def arranged(
    field: str, name: str, values: np.ndarray, shape: tuple[int, ...], repeats: int, *, may_transpose: bool = True
) -> np.ndarray:
    """`values` in the layout of a dataset whose CSI has `shape`, each of its samples being `repeats` rows."""
    _, arrays, antennas, subcarriers = shape
    samples = shape[0] // repeats
    if field == "frequencies_hz":
        if values.size not in (1, subcarriers):
            raise _mismatch(field, name, values, f"{subcarriers} subcarriers")
        return values.ravel()
    if field == "antenna_positions_m":
        if values.shape == (arrays, antennas, 3):
            return values
        points = _points(name, values, arrays * antennas, may_transpose)
        if points is None or points.shape[1] != 3:
            raise _mismatch(field, name, values, f"{arrays} x {antennas} antennas, which need x, y and z")
        return points.reshape(arrays, antennas, 3)
    if field == "positions":
        rows = _points(name, values, samples, may_transpose)
    else:
        rows = values.ravel() if values.size == samples == max(values.shape, default=1) else None
    if rows is None:
        raise _mismatch(field, name, values, f"{samples} samples")
    return np.repeat(whole_numbers(name, rows, samples) if field == "track" else rows, repeats, axis=0)


def _points(name: str, values: np.ndarray, count: int, may_transpose: bool) -> np.ndarray | None:
    """(count, 2 or 3), whichever way round the points are stored."""
    values = np.atleast_2d(values.squeeze())
    if values.ndim > 2 and values.shape[-1] in (2, 3) and values.shape[0] != values.shape[-1]:
        values = values.reshape(-1, values.shape[-1])
    layouts = (values, values.T) if may_transpose else (values,)
    fitting = [layout for layout in layouts if layout.shape in ((count, 2), (count, 3))]
    if len(fitting) > 1:
        raise InputError(f"{name} is square, so its points could be rows or columns. Give them as a CSV file: x,y,z.")
    return fitting[0] if fitting else None


def _mismatch(field: str, name: str, values: np.ndarray, needed: str) -> InputError:
    option = flag(OPTION_OF[field])
    return InputError(
        f"{name} has shape {values.shape}, but the CSI has {needed}. "
        f"Check --axes, give other data with {option}, or leave it out with {option} none."
    )
