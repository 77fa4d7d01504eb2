"""CSV files that hold the CSI itself: a row for each sample, and a column for each subcarrier or receiver."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from channelchart.importers.axes import Axes, ask_for_axes, named_axes
from channelchart.importers.containers import Variable
from channelchart.importers.csi_columns import ColumnGroup, find_csi_columns
from channelchart.importers.format import Format, Request
from channelchart.importers.forms import CsiNames, StoredCsi
from channelchart.importers.options import FORM_OPTIONS, OPTION_OF, TABLE_SUFFIXES, ImportOptions
from channelchart.importers.recording import Fields, Recording
from channelchart.importers.side_arrays import arranged
from channelchart.importers.side_tables import ALIASES, SAMPLE_COLUMNS, sample_fields
from channelchart.importers.wide_tables import WideTable, find_sheet, joined_columns, leniently, read_wide_table
from channelchart.support.errors import InputError
from channelchart.support.tables import Columns, Sheet, read_text, split_titles
from channelchart.support.units import name_and_unit, units_for

_START_BYTES = 2**20
_START_ROWS = 10
_ALL_SAMPLE_COLUMNS = [column for columns in SAMPLE_COLUMNS.values() for column in columns]


def _has_csi(path: Path, options: ImportOptions) -> bool:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return False
    sheet = find_sheet(path, read_text(path, _START_BYTES))
    # A faulty row is left to the reader of whichever kind of table this is.
    rows = [split_titles(line, sheet.separator) for line in sheet.lines[sheet.header_line :][:_START_ROWS]]
    known = sheet.places(_ALL_SAMPLE_COLUMNS, ALIASES)
    numbers = {
        title: leniently([row[at] for row in rows if at < len(row)])
        for at, title in enumerate(sheet.titles)
        if title and at not in known
    }
    return find_csi_columns(numbers, options) is not None


def _open(request: Request) -> list[Recording]:
    """The files are read as one, so that they agree on their columns and on what the numbers mean."""
    options = request.options
    wanted = [f for f in SAMPLE_COLUMNS if f not in request.given and getattr(options, OPTION_OF[f]) != "none"]
    sheets = (find_sheet(path, read_text(path)) for path in request.files)
    tables = [read_wide_table(sheet, _named_columns(sheet, options, wanted)) for sheet in sheets]
    titles = [set(table.numbers) for table in tables]
    numbers = joined_columns(tables)
    texts = {title for table in tables for title in table.faults if np.isnan(numbers.get(title, 0)).all()}
    if (found := find_csi_columns({t: column for t, column in numbers.items() if t not in texts}, options)) is None:
        raise InputError(f"{request.files[0]} has no columns that look like CSI. Name them, as in --csi 'ap*'.")
    groups, is_polar = found
    used = {title for group in groups for title in group.titles.flat}
    for wide, own in zip(tables, titles, strict=True):
        _check_columns(wide, own, used, may_lack_some=groups[0].roles == ("array",))

    variables = {group.name: group.variable(numbers) for group in groups}
    names = CsiNames(groups[0].name, groups[1].name if len(groups) > 1 else None, is_polar)
    axes = _axes(names, groups[0], variables[names.first], options)
    stored = StoredCsi(names, variables, axes, options, probed_values=math.inf)
    notes = [f"CSI: the columns {names} ({axes})", *stored.notes]
    if unused := [title for title in numbers if title not in used]:
        notes.append(f"Not used: {', '.join(unused[:30])}")
    is_by_subcarrier = axes.roles[-1] == "subcarrier" and axes.shape[-1] == axes.csi_shape[3] and not axes.flattened
    tones = groups[0].tones(-1) if is_by_subcarrier and options.subcarrier_order != "fft" else None

    def read(start: int, rows: np.ndarray) -> Fields:
        return {"csi": stored.read(start + rows)}

    recordings, start = [], 0
    for table in (wide.table for wide in tables):
        shape = (len(table), *axes.csi_shape[1:])
        known, own_notes = sample_fields(table, options)
        if "track" in known:
            known["track"] = arranged("track", f"track in {table.path}", known["track"], shape, 1)
        degrees = None
        if coordinates := known.get("positions"):
            known["positions"], degrees = coordinates.values, coordinates.degrees
        own_notes += [f"{OPTION_OF[field].capitalize()}: from the same table" for field in known]
        recording = Recording(str(table.path), shape, partial(read, start), known, notes + own_notes)
        recordings.append(replace(recording, tones=tones, degrees=degrees))
        start += len(table)
    return recordings


def _named_columns(sheet: Sheet, options: ImportOptions, wanted: Sequence[str]) -> Columns:
    """The columns of the `wanted` fields. Those of the others get a name that no field reads, and so stay unused."""
    columns: Columns = {}
    for field, usual in SAMPLE_COLUMNS.items():
        titles = options.part_named(OPTION_OF[field])
        if field in wanted and titles:
            own = ("x", "y", "z") if field == "positions" else usual
            columns |= {
                column: _titled(sheet, title, column) for column, title in zip(own, titles.split(","), strict=False)
            }
        elif field in wanted:
            columns |= sheet.columns(usual, ALIASES)
    taken = {at for at, _ in columns.values()}
    known = sheet.places(_ALL_SAMPLE_COLUMNS, ALIASES)
    return columns | {f"unused {at}": (at, "") for at in known if at not in taken}


def _titled(sheet: Sheet, title: str, column: str) -> tuple[int, str]:
    titles = [own.lower() for own in sheet.titles]
    if title.strip().lower() not in titles:
        raise InputError(f"{sheet.path} has no column {title!r}. Its last columns are {', '.join(sheet.titles[-10:])}.")
    unit = name_and_unit(title)[1]
    return titles.index(title.strip().lower()), unit if unit in units_for(column) else ""


def _check_columns(table: WideTable, own: set[str], used: set[str], *, may_lack_some: bool) -> None:
    """A walk that never came near a receiver may have no column for it."""
    for title, fault in table.faults.items():
        if title in used:
            raise fault
    if not (used & own if may_lack_some else used <= own):
        raise InputError(
            f"{table.table.path} has no column {min(used - own)!r}, which the other files have. Import it separately."
        )


def _axes(names: CsiNames, group: ColumnGroup, variable: Variable, options: ImportOptions) -> Axes:
    if options.axes:
        axes = named_axes(str(names), variable, options.axes)
    elif None in group.roles or group.titles.flat[0] == "column 1":
        raise ask_for_axes(f"The table of {names}", variable, "and its titles do not say what the columns are")
    else:
        axes = Axes(variable.shape, ("sample", *filter(None, group.roles)))
    if axes.csi_shape[0] != variable.shape[0] or axes.roles[0] != "sample":
        raise InputError(
            f"Each row of a table is one sample, but --axes gives ({axes}). Transpose or reshape the table."
        )
    return axes


FORMAT = Format(
    "CSV tables of CSI or levels",
    _has_csi,
    _open,
    options=(*FORM_OPTIONS, "positions", "timestamps", "track"),
    suffixes=TABLE_SUFFIXES,
)
