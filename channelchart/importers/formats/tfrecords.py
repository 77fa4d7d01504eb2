"""The TFRecord files of DICHASUS and ESPARGOS."""

from channelchart.importers.format import Format, Request
from channelchart.importers.recording import Recording
from channelchart.importers.stuttgart import open_tfrecords
from channelchart.importers.stuttgart_site import find_companions
from channelchart.importers.tfrecord import is_tfrecord


def _open(request: Request) -> list[Recording]:
    recordings, listed = [], list(request.companions)
    for path in request.files:
        spec, offsets = find_companions(path, listed, request.options.spec, request.options.offsets)
        request.companions.extend(filter(None, (spec, offsets)))
        recordings.append(open_tfrecords(path, spec, offsets, request.options))
    return recordings


FORMAT = Format(
    "DICHASUS and ESPARGOS recordings",
    lambda path, options: is_tfrecord(path),
    _open,
    options=("spec", "offsets", "subcarrier_order", "transmitter", "positions"),
    suffixes=(".tfrecords", ".tfrecord"),
)
