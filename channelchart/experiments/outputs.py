"""Writes results, atomically."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from channelchart.support.files import atomic_output
from channelchart.support.tables import write_table


def write_records(
    path: Path, records: Sequence[Mapping[str, Any]], columns: Sequence[str] = (), *, force: bool = False
) -> None:
    """A CSV row for each record, in the `columns` or else those of the first. What a record lacks is left empty."""
    write_table(path, {name: [record.get(name) for record in records] for name in columns or records[0]}, force=force)


def write_text(path: Path, text: str, *, force: bool = False) -> None:
    with atomic_output(path, force=force) as partial:
        partial.write_text(text, encoding="utf-8")
