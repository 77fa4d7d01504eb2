"""CSV files with hundreds of columns of numbers, whose titles are not known beforehand."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from channelchart.support.errors import InputError
from channelchart.support.tables import MAX_TITLE_LINES, Columns, Sheet, Table, as_number, split_titles

_CELLS_PER_BLOCK = 2**20


@dataclass(frozen=True)
class WideTable:
    """The columns that were asked for by name, as a `table`, and every other as `numbers` (rows,) under its title.

    A column with a cell that is not a number has NaN there, and an entry in `faults`.
    """

    table: Table
    numbers: dict[str, np.ndarray]
    faults: dict[str, InputError]


def find_sheet(path: Path, text: str) -> Sheet:
    """The header is the fullest line above the numbers. Without one, the columns are called "column 1" and so on."""
    lines = io.StringIO(text).readlines()
    top = lines[:MAX_TITLE_LINES]
    # A line may have commas as decimal marks beside semicolons, but hardly the other way round.
    separator = next(
        (mark for mark in "\t;," if 2 * sum(mark in line for line in top) > sum(map(_is_filled, top))), " "
    )
    header: list[str] = []
    header_line = 0
    for number, line in enumerate(top, 1):
        cells = [cell.strip() for cell in split_titles(line, separator)]
        numbers = [value for value in map(_number_or_nan, cells) if value == value]
        is_fullest = len({*cells} - {""}) >= len({*header} - {""})
        has_header = 2 * len(header) > len(cells)
        if len(numbers) > 1 and not line.startswith("# ") and (has_header or not _count_up(numbers)):
            if not has_header:
                header, header_line = [f"column {at + 1}" for at in range(len(cells))], number - 1
            break
        if is_fullest:
            header, header_line = cells, number
    return Sheet(path, lines, header_line, separator, header)


def read_wide_table(sheet: Sheet, named: Columns) -> WideTable:
    taken = {at for at, _ in named.values()}
    others = {title: (at, "") for at, title in enumerate(sheet.titles) if title and at not in taken}
    others = {title: column for title, column in others.items() if title not in named}
    faults = {
        title: InputError(f"{sheet.path}, line {sheet.header_line}: two columns are called {title!r}. Rename one.")
        for title, count in Counter(sheet.titles).items()
        if count > 1
    }
    lines: list[int] = []
    cells: dict[str, list[str]] = {column: [] for column in named}
    blocks = defaultdict(list)
    for block in sheet.tables(named | others, _CELLS_PER_BLOCK):
        lines += block.lines
        for column in named:
            cells[column] += block.cells[column]
        for title in others:
            try:
                blocks[title].append(block.any_numbers(title))
            except InputError as error:
                faults.setdefault(title, error)
                blocks[title].append(leniently(block.cells[title]))
    numbers = {title: np.concatenate(parts) for title, parts in blocks.items()}
    return WideTable(replace(block, lines=lines, cells=cells), numbers, faults)


def joined_columns(tables: Sequence[WideTable]) -> Mapping[str, np.ndarray]:
    """Each column through all the tables, matched by title, and NaN in one that lacks it. The tables give theirs up."""
    titles = dict.fromkeys(title for table in tables for title in table.numbers)
    absent = [np.full(len(table.table), np.nan) for table in tables]
    return {
        title: np.concatenate([table.numbers.pop(title, nan) for table, nan in zip(tables, absent, strict=True)])
        for title in titles
    }


def leniently(cells: Sequence[str]) -> np.ndarray:
    """(cells,), with NaN for any text."""
    values = list(map(_number_or_nan, cells))
    return np.array(values if any(value.imag for value in values) else [value.real for value in values])


def _is_filled(line: str) -> bool:
    return bool(re.search(r"\d", line)) and not line.startswith("#")


@lru_cache(2**14)  # Levels repeat, and so do the titles of many files.
def _number_or_nan(cell: str) -> complex:
    with suppress(ValueError):
        return as_number(cell.strip().replace("\u2212", "-"))
    return np.nan


def _count_up(numbers: Sequence[complex]) -> bool:
    """Whether they number the columns, as 0, 1, 2 or -28, -26, -24 do."""
    values = np.real(numbers)
    steps = np.diff(values)
    return bool((values % 1 == 0).all() and steps.min() > 0 and np.median(steps) <= 4)
