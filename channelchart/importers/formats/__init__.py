"""The table of formats. A new format is a file here that defines `FORMAT`, and its line in the table."""

from collections.abc import Iterator

from channelchart.importers.format import Format
from channelchart.importers.formats import (
    arrays,
    atheros,
    datasets,
    esp32,
    intel5300,
    nexmon,
    picoscenes,
    tables,
    tfrecords,
)
from channelchart.support.errors import InputError
from channelchart.support.plugins import plugins

# The first that recognises a file wins, so the general formats, which can read part of a special one, come last.
_SPECIAL = (tfrecords, nexmon, picoscenes, intel5300, atheros, esp32, datasets)
_GENERAL = (arrays, tables)


def formats() -> Iterator[Format]:
    """In the order in which to try them. Those of other packages come before the general ones."""
    yield from (module.FORMAT for module in _SPECIAL)
    for name, entry in plugins("importers").items():
        if not isinstance(added := entry.load(), Format):
            raise InputError(f"The importer {name!r} is not a channelchart.importers.Format. Update or uninstall it.")
        yield added
    yield from (module.FORMAT for module in _GENERAL)
