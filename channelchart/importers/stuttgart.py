"""DICHASUS and ESPARGOS recordings, the University of Stuttgart's two TFRecord layouts."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from channelchart.importers.alignment import aligned_to_first_path
from channelchart.importers.captures.packets import WIFI_SPACING_HZ
from channelchart.importers.options import ImportOptions, is_file
from channelchart.importers.recording import Fields, Recording
from channelchart.importers.stuttgart_site import Offsets, SiteSpec, read_json
from channelchart.importers.tfrecord import Record, RecordFile
from channelchart.importers.transmitters import sent_by
from channelchart.support.errors import InputError
from channelchart.support.limits import check_csi_shape

_RECORDS_TO_CHECK_ORDER = 32


def open_tfrecords(path: Path, spec: Path | None, offsets: Path | None, options: ImportOptions) -> Recording:
    file = RecordFile(path)
    csi = next(file.read([0])).array("csi", kinds="fc")
    check_csi_shape((1, *csi.shape))
    if csi.ndim == 3 and csi.shape[2] == 2 and csi.dtype.kind == "f":
        return _dichasus(file, csi.shape, spec, offsets, options)
    if csi.ndim == 4 and csi.dtype.kind == "c":
        return _espargos(file, csi.shape, spec, options)
    raise InputError(
        f"{path} has `csi` of {csi.dtype} {csi.shape}, which is neither DICHASUS's real (antennas, subcarriers, 2) "
        "nor ESPARGOS's complex (arrays, rows, columns, subcarriers). Convert it to .npy or HDF5."
    )


def _dichasus(
    file: RecordFile, stored: tuple[int, ...], spec_path: Path | None, offsets_path: Path | None, options: ImportOptions
) -> Recording:
    if options.transmitter:
        raise InputError(f"{file.path} is a DICHASUS file, with one transmitter. Leave out --transmitter.")
    antennas, subcarriers, _ = stored
    known: Fields = {"track": np.zeros(len(file), int), "shared_clock": offsets_path is not None}
    order, spacing_hz = np.arange(antennas)[None], None
    notes = ["DICHASUS layout; each file is one track"]
    if spec_path is None:
        notes.append("No spec.json was found: the antennas are one array in the order stored (--spec FILE)")
    else:
        spec = read_json(SiteSpec, spec_path)
        order, grids = _assignments(spec, spec_path, antennas)
        known |= _site(spec, spec_path, grids, notes)
        spacing_hz = spec.bandwidth and spec.bandwidth / subcarriers
    calibration = _calibration(offsets_path, antennas, subcarriers, notes)[order]
    position = _position_key(file, ("pos-tachy", "pos-lidar"), options, notes)

    def csi_of(record: Record) -> np.ndarray:
        return record.array("csi", stored, "f").astype(np.float32, copy=False).view(np.complex64)[..., 0]

    shift = subcarriers // 2 * _is_in_fft_order(file, csi_of, options)

    def read(rows: np.ndarray) -> Fields:
        csi, small = np.empty((len(rows), *calibration.shape), np.complex64), _SmallFields(len(rows), position)
        for at, record in enumerate(file.read(rows)):
            values = csi_of(record)[order]
            # One pass shifts and calibrates, while the record is in the cache.
            np.multiply(values[..., subcarriers - shift :], calibration[..., :shift], out=csi[at, ..., :shift])
            np.multiply(values[..., : subcarriers - shift], calibration[..., shift:], out=csi[at, ..., shift:])
            small.fill(at, record)
        return {"csi": csi, **small.fields}

    recording = Recording(str(file.path), (len(file), *calibration.shape), read, known, notes, spacing_hz=spacing_hz)
    return _with_positions(recording, file, np.arange(len(file)), position, options)


def _espargos(file: RecordFile, stored: tuple[int, ...], spec_path: Path | None, options: ImportOptions) -> Recording:
    arrays, grid_rows, columns, subcarriers = stored
    known: Fields = {}
    notes = ["ESPARGOS layout, scaled by the RSSI; each MAC address in a file is one track"]
    needs_alignment = False
    if spec_path is None:
        notes.append("No spec.json was found: the antennas' positions and timing are unknown (--spec FILE)")
    else:
        spec = read_json(SiteSpec, spec_path)
        if len(spec.antennas) != arrays:
            raise InputError(f"{spec_path} has {len(spec.antennas)} arrays and {file.path} has {arrays}. Check --spec.")
        known |= _site(spec, spec_path, [(grid_rows, columns)] * arrays, notes)
        known["shared_clock"] = bool(spec.has_common_timing and spec.links_arrays)
        if needs_alignment := spec.has_common_timing is False:
            notes.append("The antennas have no common timing, so each is aligned to its first path in each packet")
        elif known["shared_clock"]:
            notes.append("The arrays share a clock")
    position = _position_key(file, ("pos",), options, notes)
    chosen = _records_of(file, options.transmitter)
    tracks: dict[bytes, int] = {}

    def csi_of(record: Record) -> np.ndarray:
        return record.array("csi", stored, "c")

    shift = _espargos_shift(_some_links(file, csi_of)) * _is_in_fft_order(file, csi_of, options)

    def read(rows: np.ndarray) -> Fields:
        csi, rssi_db = np.empty((len(rows), *stored), np.complex64), np.empty((len(rows), *stored[:3]), np.float32)
        track, small = np.empty(len(rows), int), _SmallFields(len(rows), position)
        for at, record in enumerate(file.read(chosen[rows])):
            csi[at], rssi_db[at] = csi_of(record), record.array("rssi", stored[:3])
            if (mac := _mac(record)) not in tracks:
                tracks[mac] = len(tracks)
                notes.append(f"Transmitter {mac.hex(':') or 'unnamed'} in {file.path.name} (--transmitter keeps one)")
            track[at] = tracks[mac]
            small.fill(at, record)
        csi = np.roll(csi, shift, axis=-1)
        csi = aligned_to_first_path(csi) if needs_alignment else csi
        csi *= 10 ** (rssi_db[..., None] / 20)
        return {"csi": csi.reshape(len(rows), arrays, -1, subcarriers), "track": track, **small.fields}

    shape = (len(chosen), arrays, grid_rows * columns, subcarriers)
    recording = Recording(str(file.path), shape, read, known, notes, spacing_hz=WIFI_SPACING_HZ, streams_tracks=True)
    return _with_positions(recording, file, chosen, position, options)


def _with_positions(
    recording: Recording, file: RecordFile, records: np.ndarray, key: str | None, options: ImportOptions
) -> Recording:
    """`records` (samples,) numbers each sample's record in the file."""

    def read_positions(rows: np.ndarray) -> np.ndarray:
        small = _SmallFields(len(rows), key)
        for at, record in enumerate(file.read(records[rows])):
            small.fill(at, record)
        return small.fields["positions"]

    # The usual keys hold metres; one that the user names may hold anything.
    may_be_degrees = ("positions",) if options.positions else ()
    return replace(recording, read_positions=read_positions, may_be_degrees=may_be_degrees) if key else recording


class _SmallFields:
    """The times and positions of a block of records."""

    def __init__(self, count: int, position_key: str | None) -> None:
        self._position_key = position_key
        self.fields = {"timestamps_s": np.empty(count)} | ({"positions": np.empty((count, 3))} if position_key else {})

    def fill(self, at: int, record: Record) -> None:
        self.fields["timestamps_s"][at] = record.array("time", ())
        if self._position_key:
            position = record.array(self._position_key)
            if position.shape not in ((2,), (3,)):
                raise record.error(f"has `{self._position_key}` of shape {position.shape}. Use --positions none.")
            self.fields["positions"][at] = position if len(position) == 3 else (*position, 0)


def _position_key(file: RecordFile, usual: tuple[str, ...], options: ImportOptions, notes: list[str]) -> str | None:
    if options.positions == "none" or is_file(options.positions):
        return None
    first = next(file.read([0]))
    key = options.positions or next((name for name in usual if name in first), None)
    if key:
        notes.append(f"Positions: {key}")
    return key


def _mac(record: Record) -> bytes:
    return record.text("mac") if "mac" in record else b""


def _records_of(file: RecordFile, transmitter: str | None) -> np.ndarray:
    if transmitter is None:
        return np.arange(len(file))
    addresses = [_mac(record).hex(":") for record in file.read(range(len(file)))]
    return sent_by(file.path, addresses, transmitter)


def _site(spec: SiteSpec, path: Path, grids: list[tuple[int, int]], notes: list[str]) -> Fields:
    positions = spec.antenna_positions_m(grids)
    notes.append(f"Arrays: {path}" + (", which does not place every antenna" if positions is None else ""))
    notes += [f"{path.name} warns: {warning}" for warning in spec.warnings]
    site = {"antenna_positions_m": positions, "frequencies_hz": spec.frequency and np.array([spec.frequency])}
    return {name: value for name, value in site.items() if value is not None}


def _assignments(spec: SiteSpec, path: Path, antennas: int) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The stored antenna (arrays, antennas) in each place, and each array's rows and columns."""
    tables = [array.assignments or [[]] for array in spec.antennas]
    order = [[antenna for row in table for antenna in row] for table in tables]
    used = [antenna for array in order for antenna in array]
    is_ragged = any(len(row) != len(table[0]) for table in tables for row in table)
    if is_ragged or len(set(map(len, order))) > 1 or not used or max(used) >= antennas or len(set(used)) < len(used):
        raise InputError(
            f"{path} must assign antennas 0 to {antennas - 1}, each at most once, to rectangular arrays of one size. "
            "Give this recording's own file with --spec, or use --spec none."
        )
    return np.array(order), [(len(table), len(table[0])) for table in tables]


def _calibration(path: Path | None, antennas: int, subcarriers: int, notes: list[str]) -> np.ndarray:
    """Factors (antennas, subcarriers), by stored antenna and ascending subcarrier."""
    if path is None:
        notes.append("No reftx-offsets file was found: phases and delays are uncalibrated (--offsets FILE)")
        return np.ones((antennas, subcarriers), np.complex64)
    offsets = read_json(Offsets, path)
    if not len(offsets.sto) == len(offsets.cpo) == antennas:
        raise InputError(f"{path} needs one sto and one cpo for each of {antennas} antennas. Check --offsets.")
    notes.append(f"Calibration: {path}")
    phase = 2 * np.pi * np.outer(offsets.sto, np.arange(subcarriers) / subcarriers) + np.array(offsets.cpo)[:, None]
    return np.exp(1j * phase).astype(np.complex64)


def _is_in_fft_order(file: RecordFile, csi_of: Callable[[Record], np.ndarray], options: ImportOptions) -> bool:
    """Both layouts put the band's edges in the middle. Data that clearly says otherwise is not shifted on trust."""
    if options.subcarrier_order is not None:
        return options.subcarrier_order == "fft"
    size = np.abs(_some_links(file, csi_of))
    half, links = size.shape[-1] // 2, len(size)
    if half < 8:
        return True
    # Three subcarriers from each seam, clear of the unused ones at the carrier.
    across_ends = _contrast(size[:, 3], size[:, -3])
    across_middle = _contrast(size[:, half + 3], size[:, half - 3])
    if links >= 32 and across_ends > 4 * across_middle + 1e-3 * links and across_middle > 0:
        raise InputError(
            f"{file.path} seems to store its subcarriers in ascending order, unlike the published layout. "
            "Say which it is: --subcarrier-order ascending, or --subcarrier-order fft."
        )
    return True


def _espargos_shift(links: np.ndarray) -> int:
    """The roll that makes an odd number of subcarriers ascend, of which the middle one is stored at a band's edge.

    The authors' loaders take it for the highest in the datasets of 117 subcarriers (fftshift), and for the lowest in
    that of 53 (ifftshift). Where it clearly continues one of its neighbours, that decides.
    """
    count, half = links.shape[-1], links.shape[-1] // 2
    if count % 2 and count > 2 and len(links) >= 8:
        before, after = (_contrast(links[:, half], links[:, neighbour]) for neighbour in (half - 1, half + 1))
        if max(before, after) > 3 * min(before, after):
            return half if before < after else -half
    return half if count == 117 else -half


def _some_links(file: RecordFile, csi_of: Callable[[Record], np.ndarray]) -> np.ndarray:
    """(links, subcarriers) as stored, from all over the file."""
    rows = np.unique(np.linspace(0, len(file) - 1, _RECORDS_TO_CHECK_ORDER).astype(int))
    csi = np.array([csi_of(record) for record in file.read(rows)], complex)
    return csi.reshape(-1, csi.shape[-1])


def _contrast(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.nansum((np.abs(one - other) / (np.abs(one) + np.abs(other) + np.finfo(float).tiny)) ** 2))
