"""Text files and CSV tables, as people and spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from channelchart.support.errors import InputError
from channelchart.support.files import atomic_output
from channelchart.support.limits import check_size
from channelchart.support.units import SI_PER_UNIT, name_and_unit, units_for

MAX_TEXT_BYTES = 1_000_000_000
MAX_TITLE_LINES = 100

# Given every code page, the detector takes short UTF-8 files for Korean, Cyrillic or Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "latin_1"]
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_DECIMAL_COMMA = re.compile(r"[-+\u2212]?\d*,\d+([eE][-+]?\d+)?")
_IMAGINARY_UNIT = re.compile(r"(?<=\d)i(?=\)?$)")
_SPACED_SIGN = re.compile(r" ([-+]) (?=.*[ij]$)")
_THOUSANDS_COMMA = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}")

Aliases = Mapping[str, Sequence[str]]
Columns = dict[str, tuple[int, str]]  # each column's place in the header, and the unit that its title states or ""


def read_text(path: str | Path, size_bytes: int = MAX_TEXT_BYTES) -> str:
    """The file's text or its start, from Unicode or Latin-1, with every line ending as a line feed."""
    from charset_normalizer import from_bytes

    try:
        with Path(path).open("rb") as file:
            check_size(f"The size of {path} in bytes", Path(path).stat().st_size, MAX_TEXT_BYTES, "Split it.")
            match = from_bytes(file.read(size_bytes), cp_isolation=_ENCODINGS).best()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if match is None:
        raise InputError(
            f"{path} is not a text file, or has an unusual encoding. Save it as UTF-8 text (a table as CSV)."
        )
    return io.StringIO(str(match), newline=None).read()


@dataclass(frozen=True)
class Table:
    """The columns that `read_table` was asked for. Errors name the file, line and column."""

    path: Path
    lines: Sequence[int]  # each row's line number in the file
    cells: Mapping[str, list[str]]
    units: Mapping[str, str]  # where the header states one, as in `x (mm)`
    others: Sequence[str] = ()  # the titles of the columns that were not asked for

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def error(self, row: int, column: str, problem: str) -> InputError:
        """An error about one cell, to raise; `problem` follows the cell's text."""
        cell = self.cells[column][row].strip()[:40]
        return InputError(f"{self.path}, line {self.lines[row]}: {column} {cell!r} {problem}")

    def texts(self, column: str) -> list[str]:
        return [unicodedata.normalize("NFC", cell.strip()) for cell in self.cells[column]]

    def numbers(self, column: str, *, missing: bool = False) -> np.ndarray:
        """Finite float64 (rows,) in SI units. With `missing`, empty cells and NaN give NaN."""
        return self.written_numbers(column, missing=missing) * SI_PER_UNIT[self.units.get(column, "m")]

    def written_numbers(self, column: str, *, missing: bool = False) -> np.ndarray:
        """Like `numbers`, but in the column's own unit."""
        values = self.any_numbers(column)
        bad = (np.isinf(values) if missing else ~np.isfinite(values)) | (values.imag != 0)
        if bad.any():
            problem = "is not a finite number. Enter its value or delete the row."
            raise self.error(int(bad.argmax()), column, problem)
        return values.real

    def integers(self, column: str) -> np.ndarray:
        """int64 (rows,)."""
        values = self.numbers(column)
        bad = (values != np.round(values)) | (np.abs(values) >= 2**53)
        if bad.any():
            problem = "is not a whole number of at most 15 digits. Correct it."
            raise self.error(int(bad.argmax()), column, problem)
        return values.astype(np.int64)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return any(
            _DECIMAL_COMMA.fullmatch(cell.strip()) and not _THOUSANDS_COMMA.fullmatch(cell.strip())
            for cells in self.cells.values()
            for cell in cells
            if "," in cell
        )

    def any_numbers(self, column: str) -> np.ndarray:
        """(rows,) as written: NaN for an empty cell, infinite or complex where a cell says so, as in `1+2i`."""
        cells = self.cells[column]
        try:
            return np.fromiter(map(float, cells), float, len(cells))
        except ValueError:
            return self._typed_numbers(column)

    def _typed_numbers(self, column: str) -> np.ndarray:
        values = np.full(len(self), np.nan, complex)
        for row, cell in enumerate(self.cells[column]):
            text = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-")
            if text.lower() in _MISSING:
                continue
            if "." in text if self._has_decimal_commas else "," in text:
                problem = "could hold a thousands separator. Write plain numbers, such as 1234.5."
                raise self.error(row, column, problem)
            try:
                values[row] = as_number(text)
            except ValueError:
                problem = "is not a number. Write a plain number, or delete the row."
                raise self.error(row, column, problem) from None
        return values if values.imag.any() else values.real


def as_number(text: str) -> complex:
    """A real or complex number as Python, MATLAB or a spreadsheet writes it. Raises ValueError for other text."""
    if text.startswith("(") and not text.endswith(("i)", "j)")):
        raise ValueError(text)  # To a spreadsheet it is negative, and to Python it is not.
    return complex(_IMAGINARY_UNIT.sub("j", _SPACED_SIGN.sub(r"\1", text.replace(",", "."))).replace("+-", "-"))


@dataclass(frozen=True)
class Sheet:
    """The lines of a CSV file, whose data starts after line `header_line` (from 1)."""

    path: Path
    lines: Sequence[str]
    header_line: int
    separator: str
    titles: Sequence[str]

    def columns(self, wanted: Sequence[str], aliases: Aliases | None = None) -> Columns:
        """Those of the `wanted` columns that the header has. Refuses one whose unit does not suit it."""
        found: Columns = {}
        misfits = {}
        for at, column, unit in _matches(self.titles, _names(wanted, aliases)):
            if unit and unit not in units_for(column):
                misfits[column] = self.titles[at]
            elif found.setdefault(column, (at, unit))[0] != at:
                raise InputError(f"{self.path}, line {self.header_line}: two columns give {column}. Keep one.")
        for column in misfits.keys() - found.keys():
            raise InputError(
                f"{self.path}, line {self.header_line}: {misfits[column]!r} is not in a unit of {column}. "
                f"Convert the column to one of {', '.join(units_for(column))}, and say so in its title."
            )
        return found

    def places(self, columns: Sequence[str], aliases: Aliases | None = None) -> set[int]:
        """Where the header has any of these columns, however often and in whatever unit."""
        return {at for at, _, _ in _matches(self.titles, _names(columns, aliases))}

    def tables(self, columns: Columns, max_cells: float = math.inf) -> Iterator[Table]:
        """The columns, in blocks of rows with about `max_cells` cells."""
        units = {column: unit for column, (_, unit) in columns.items() if unit}
        taken = {at for at, _ in columns.values()}
        others = [title.strip() for at, title in enumerate(self.titles) if at not in taken and title.strip()]
        for cells, lines in self._split(max_cells):
            by_column = {column: cells[at :: len(self.titles)] for column, (at, _) in columns.items()}
            yield Table(self.path, lines, by_column, units, others)

    def _split(self, max_cells: float) -> Iterator[tuple[list[str], list[int]]]:
        """Cells, row after row, and each row's line number."""
        reader = csv.reader(self.lines[self.header_line :], delimiter=self.separator, skipinitialspace=True)
        cells: list[str] = []
        line_numbers: list[int] = []
        start, width = self.header_line + 1, len(self.titles)
        try:
            for row in reader:
                number, start = start, self.header_line + reader.line_num + 1
                if not "".join(row).strip() or (row[0][:1] == "#" and row[0][1:2] in " #"):
                    continue
                if start - number > 1 and self.lines[start - 2].count('"') % 2 == 0:
                    raise csv.Error(f"the quote on line {number} is never closed")
                if len(row) != width:
                    if "".join(row[width:]).strip():
                        raise InputError(
                            f"{self.path}, line {number}: {len(row)} values under {width} column names. "
                            "Use the header's separator throughout, and a point for decimals."
                        )
                    row = (row + [""] * width)[:width]
                if len(cells) >= max_cells:
                    yield cells, line_numbers
                    cells, line_numbers = [], []
                cells += row
                line_numbers.append(number)
        except csv.Error as error:
            raise InputError(f"{self.path}, line {start}: {error}. Check the quotes there.") from None
        if not line_numbers:
            raise InputError(f"{self.path} has a header but no rows. Add the data below the header.")
        yield cells, line_numbers


def read_table(
    path: str | Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Aliases | None = None,
    one_of: Sequence[Sequence[str]] = ((),),
) -> Table:
    """Read the named columns of a CSV file; other columns, titles and empty rows are skipped.

    Names match in any letter case, under any of their `aliases`, and with or without a unit:
    `x` and `x_m` both find `X`, `x_m` or `x (mm)`, and `numbers` converts to metres.
    Of the groups of columns in `one_of`, at least one is required whole.
    """
    choices = [(*required, *group) for group in one_of]
    wanted = list(chain(*choices, optional))
    sheet = _find_header(Path(path), io.StringIO(read_text(path)).readlines(), _names(wanted, aliases), choices)
    return next(sheet.tables(sheet.columns(wanted, aliases)))


def split_titles(line: str, separator: str) -> list[str]:
    """The cells of a line that may be the header, which NumPy and Octave write as a comment."""
    line = re.sub(r" +(?=[(\[])", "\xa0", line.lstrip("#% ").rstrip(" \n"))  # `x (mm)` is one title
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.replace("\xa0", " ") for cell in cells]


def _names(columns: Sequence[str], aliases: Aliases | None) -> dict[str, str]:
    """The column that each spelling stands for."""
    return {
        name_and_unit(spelling)[0]: column
        for column in columns
        for spelling in (column, *(aliases or {}).get(column, ()))
    }


def _matches(titles: Sequence[str], names: Mapping[str, str]) -> Iterator[tuple[int, str, str]]:
    """The place, column and unit of each title that is among `names`. What stands in brackets is taken as a unit."""
    for at, title in enumerate(titles):
        name, unit = name_and_unit(title)
        if name not in names and (brackets := re.fullmatch(r"(.+)[(\[](.+)[)\]]\s*", title)):
            name, unit = name_and_unit(brackets[1])[0], brackets[2]
        if name in names and (units_for(names[name]) or not unit):
            yield at, names[name], unit


def _find_header(path: Path, lines: list[str], names: Mapping[str, str], choices: Sequence[Sequence[str]]) -> Sheet:
    found = None
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        # A space is the sniffer's last choice.
        sample = re.sub(r"[\"']| +(?=[(\[])", "", line[:10_000].lstrip("#% ").rstrip(" \n"))
        separator = csv.Sniffer().sniff(sample + " ", ",;\t ").delimiter
        titles = split_titles(line, separator)
        columns = {column for _, column, _ in _matches(titles, names)}
        if columns and any(map(columns.issuperset, choices)):
            found = Sheet(path, lines, number, separator, titles)  # a title above may mention the columns too
        elif found and re.search(r"[^\W_]", line) and not line.startswith("#"):
            break
    if found is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        wanted = " or ".join(",".join(choice or dict.fromkeys(names.values())) for choice in choices)
        seen = f"its first line is {first[:80]!r}" if first else "it is empty"
        raise InputError(f"{path} needs a header line with the columns {wanted}, but {seen}.")
    return found


def write_table(path: str | Path, columns: Mapping[str, Sequence[Any] | np.ndarray], *, force: bool = False) -> None:
    """Write equally long columns as UTF-8 CSV. Numbers keep every digit; booleans become 0 or 1."""
    with (
        atomic_output(path, force=force) as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_cells(list(columns)))
        writer.writerows(zip(*map(_cells, columns.values()), strict=True))


def _cells(column: Sequence[Any] | np.ndarray) -> list[Any]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return list((column.astype(int) if column.dtype == bool else column).tolist())
    return [_cell(value) for value in column]


def _cell(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return int(value)
    if isinstance(value, str):
        value = value.replace("\r", "\n")
        # A leading apostrophe keeps a spreadsheet from running the text as a formula.
        if value.lstrip()[:1] in tuple("=+-@") and not re.fullmatch(r"[-+]\d+\.?\d*", value):
            return "'" + value
    return value
