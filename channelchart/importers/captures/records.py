"""Splits a capture into its records, and has csiread decode some of them.

csiread trusts the lengths in a file, and its buffers take up to 60 times the file's size. It therefore gets
only whole records of a size that it can hold, a block at a time.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from channelchart.support.errors import InputError
from channelchart.support.limits import check_memory

_BYTES_PER_BLOCK = 2**19

RecordSize = Callable[[memoryview], int | None]  # of the record that starts the bytes; None if it cannot be one


def file_start(path: Path, size_bytes: int = 2**14) -> memoryview:
    with path.open("rb") as file:
        return memoryview(file.read(size_bytes))


def read_capture(path: Path) -> memoryview:
    check_memory(str(path), 8 * path.stat().st_size, "Split the capture.")
    return memoryview(path.read_bytes())


def split_records(path: Path, content: memoryview, size_of: RecordSize, notes: list[str]) -> list[memoryview]:
    """A logger that is interrupted leaves its last record unfinished, so that alone is no error."""
    records: list[memoryview] = []
    while content:
        if (size := size_of(content)) is None:
            raise InputError(
                f"{path}: record {len(records) + 1} is damaged. Copy the file again, or keep the records before it by "
                f"cutting the file to {path.stat().st_size - len(content)} bytes."
            )
        if size > len(content):
            notes.append(f"{path}: the last record, number {len(records) + 1}, is cut short and is left out")
            break
        records.append(content[:size])
        content = content[size:]
    return records


def decoded(
    path: Path,
    records: Sequence[Any],
    decode: Callable[[Any, str, int], Any],
    header: bytes = b"",
    most_records: int = 4096,
) -> Iterator[tuple[slice, Any]]:
    """Each block of the records with its reader, which `decode(csiread, file name, number of records)` has run."""
    try:
        import csiread
    except ImportError:
        raise InputError(
            f"{path} is a Wi-Fi capture, which needs csiread: pip install 'channelchart[captures]'"
        ) from None
    step = max(1, min(most_records, _BYTES_PER_BLOCK // max(map(len, records), default=1)))
    with tempfile.TemporaryDirectory() as folder:
        part = Path(folder, "block")
        for start in range(0, len(records), step):
            block = records[start : start + step]
            part.write_bytes(header + b"".join(block))
            try:
                reader = decode(csiread, str(part), len(block))
            except Exception as error:  # csiread raises plain Exception too.
                raise InputError(
                    f"{path} is damaged, or csiread cannot read it ({error!s:.120}). Copy it again."
                ) from None
            yield slice(start, start + len(block)), reader


def has_read(reader: Any) -> Any:
    reader.read()
    return reader


def logged_times(path: Path, count: int) -> np.ndarray | None:
    """The Unix times (count,) that csiread's own loggers write beside a capture, if that file is there and fits."""
    companion = path.with_name(path.name + "stp")
    if not companion.is_file() or companion.stat().st_size != 8 * count:
        return None
    return np.fromfile(companion, "<u4").reshape(-1, 2) @ [1, 1e-6]
