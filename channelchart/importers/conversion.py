"""Turns recordings into blocks of a dataset: joins them, thins them out and adds what other files say."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from channelchart.dataset import Dataset, write_dataset
from channelchart.dataset.dataset import concatenate
from channelchart.dataset.summary_text import shape_text, size_text
from channelchart.importers.frame import CRS_ATTRIBUTE
from channelchart.importers.geometry import Geometry
from channelchart.importers.options import OPTION_OF, ImportOptions, is_file
from channelchart.importers.recording import PER_SAMPLE, Fields, Recording, check_alike, single_precision
from channelchart.importers.side_arrays import read_side_files
from channelchart.importers.sources import find_sources
from channelchart.importers.subcarriers import TapWindow, absolute_frequencies
from channelchart.measurements import STATIC, Measurements
from channelchart.support import progress
from channelchart.support.blocks import VALUES_PER_BLOCK
from channelchart.support.files import PathLike, check_output
from channelchart.support.limits import check_csi_shape, check_memory
from channelchart.support.settings import validate
from channelchart.version import __version__

MAX_BLOCK_VALUES = 2**24

Files = PathLike | Sequence[PathLike]


def import_dataset(files: Files, **options: Any) -> Dataset:
    """Reads CSI from other programs' files into memory.

    The options are those of `channelchart import`, with underscores: `axes="antenna,sample"`, `position_unit="mm"`.
    `provenance["import_notes"]` says what was inferred.
    """
    conversion = Conversion(files, validate(ImportOptions, options))
    check_memory("The CSI", 16 * math.prod(conversion.shape), "Use `every`, `subcarriers` or `import_to_file`.")
    dataset = concatenate(conversion.blocks())
    return replace(dataset, provenance=conversion.provenance())


def import_to_file(files: Files, output: PathLike, *, force: bool = False, **options: Any) -> list[str]:
    """Like `import_dataset`, but streams to a dataset file in bounded memory. Returns what was inferred."""
    conversion = Conversion(files, validate(ImportOptions, options))
    check_output(output, force=force, inputs=conversion.inputs)
    samples = write_dataset(output, conversion.blocks(), force=force)
    return [*conversion.notes(), f"Wrote {output}: {shape_text((samples, *conversion.shape[1:]))}"]


class Conversion:
    """One import. Building it checks all that can be checked without reading the CSI."""

    @np.errstate(all="ignore")
    def __init__(self, files: Files, options: ImportOptions) -> None:
        self._options = options
        self._listed = [files] if isinstance(files, str | os.PathLike) else list(files)
        sources = find_sources(self._listed, options)
        side_files, side_notes = read_side_files(sources.tables, options)
        hints = {field: file.values if file.index is None else None for field, file in side_files.items()}
        file_names = next((file.files for file in side_files.values() if file.files), ())
        self._recordings = sources.open(options, hints, file_names)
        first = self._recordings[0]
        self._starts = [0]
        for recording in self._recordings:
            check_alike(first, recording)
            self._starts.append(self._starts[-1] + recording.shape[0])
        stored_shape = (self._starts[-1], *first.shape[1:])
        self.shape = (-(-stored_shape[0] // options.every), *first.shape[1:3], options.subcarriers or first.shape[3])
        check_csi_shape((stored_shape[0], 1))
        check_csi_shape((1, *first.shape[1:]))
        check_csi_shape(self.shape)

        named = [getattr(options, option) for option in OPTION_OF.values()]
        self.inputs = [*sources.paths(), *filter(is_file, named), *filter(None, [options.anchors, options.floor_plan])]
        lengths = np.diff(self._starts).tolist()
        self._given = {
            name: file.for_shape(name, stored_shape, first.repeats, lengths) for name, file in side_files.items()
        }
        self._notes = [*sources.notes, *side_notes]
        self._known_columns = list(map(self._columns, self._recordings, self._starts[:-1], strict=True))
        site = self._without_refused(first.known) | self._given
        known = [{"antenna_positions_m": site.get("antenna_positions_m")} | columns for columns in self._known_columns]
        self._geometry = Geometry(self._recordings, self._starts, known, side_files, options)
        self._notes += self._geometry.notes
        self._anchors = self._geometry.anchors
        self._site = self._site_fields(site) | self._geometry.site
        self._order, self._window = self._plan_subcarriers()
        self._geometry.check_metres(self._outline())
        if np.isfinite(step_s := _usual_step_s(self._known_columns)):
            self._notes.append(f"The samples of a track are about {step_s:.3g} s apart")
        self._lowest_m = self._highest_m = np.full(2, np.nan)

    def notes(self) -> list[str]:
        notes = [*(note for recording in self._recordings for note in recording.notes), *self._notes]
        if np.isfinite(extent_m := self._highest_m - self._lowest_m).all():
            is_settled = self._options.position_unit or self._geometry.frame.crs
            unit = "" if is_settled else " (if they were not in metres, add --position-unit)"
            notes.append(f"The positions cover {size_text(extent_m.tolist())}{unit}")
        if self._window is not None and self._window.power_seen:
            share = self._window.power_kept / self._window.power_seen
            notes.append(f"{self._window.kept} delay taps kept, which hold {share:.1%} of the power")
        return list(dict.fromkeys(notes))

    def provenance(self) -> dict[str, str]:
        # HDF5 attributes hold at most 64 kB, and only valid text.
        texts = {
            "imported_from": ", ".join(Path(file).name for file in self._listed[:20]),
            "import_notes": "\n".join(self.notes()),
        }
        texts = {
            name: text[:10_000].encode(errors="replace").decode().replace("\0", "") for name, text in texts.items()
        }
        if self._geometry.frame.crs is not None:
            texts[CRS_ATTRIBUTE] = self._geometry.frame.crs
        return texts | {"package_version": __version__}

    def blocks(self) -> Iterator[Dataset]:
        """The next block is read while the caller writes this one."""
        pending = _gathered(self._read_blocks())
        with progress.task("Importing", self._starts[-1]) as advance, ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(next, pending, None)
            while (read := ahead.result()) is not None:
                ahead = reader.submit(next, pending, None)
                yield read[0]
                advance(read[1])

    def _read_blocks(self) -> Iterator[tuple[Dataset, int]]:
        provenance, next_track = self.provenance(), 0
        for recording, start, columns in zip(self._recordings, self._starts, self._known_columns, strict=False):
            first_track = next_track
            for span, rows in self._row_blocks(recording, start):
                with np.errstate(all="ignore"):
                    fields = self._without_refused(recording.read(rows))
                    fields["csi"] = self._processed(recording, rows, fields["csi"])
                fields |= {name: values[rows] for name, values in columns.items()}
                if "positions" in fields:
                    fields["positions"] = self._geometry.positions_m(recording, fields["positions"])
                if "track" in fields and "track" not in self._given:
                    fields["track"] = np.where(fields["track"] < 0, STATIC, fields["track"] + first_track)
                    next_track = max(next_track, int(fields["track"].max()) + 1)
                yield self._block(fields, start + rows, provenance), span

    def _block(self, fields: Fields, rows: np.ndarray, provenance: dict[str, str]) -> Dataset:
        inside = slice(*np.searchsorted(self._anchors.index, [rows[0], rows[-1] + 1]))
        anchors = replace(self._anchors.chosen(inside), index=np.searchsorted(rows, self._anchors.index[inside]))
        positions, line_of_sight = fields.pop("positions", None), fields.pop("line_of_sight", None)
        if positions is not None:
            self._lowest_m = np.fmin(self._lowest_m, np.fmin.reduce(positions[:, :2]))
            self._highest_m = np.fmax(self._highest_m, np.fmax.reduce(positions[:, :2]))
        return Dataset(Measurements(**fields, **self._site, anchors=anchors), positions, provenance, line_of_sight)

    def _row_blocks(self, recording: Recording, start: int) -> Iterator[tuple[int, np.ndarray]]:
        """Every n-th row, and the anchors, in blocks; each comes with the number of stored rows that it spans."""
        values = math.prod(recording.shape[1:])
        step = max(1, VALUES_PER_BLOCK // (values * recording.chunk_rows)) * recording.chunk_rows
        step = max(1, min(step, MAX_BLOCK_VALUES // values))
        for first in range(start, start + recording.shape[0], step):
            rows = np.arange(first, min(first + step, start + recording.shape[0]))
            is_kept = rows % self._options.every == 0
            anchored = self._anchors.index[slice(*np.searchsorted(self._anchors.index, [first, first + len(rows)]))]
            is_kept[anchored - first] = True
            if is_kept.any():
                yield len(rows), rows[is_kept] - start

    def _processed(self, recording: Recording, rows: np.ndarray, stored: np.ndarray) -> np.ndarray:
        csi = single_precision(recording.name, rows, stored[..., self._order])
        csi = csi.conj() if self._options.conjugate else csi
        return csi if self._window is None else self._window.reduce(csi)

    def _without_refused(self, fields: Fields) -> Fields:
        refused = [field for field, option in OPTION_OF.items() if getattr(self._options, option) == "none"]
        return {name: value for name, value in fields.items() if name not in refused}

    def _columns(self, recording: Recording, start: int) -> Fields:
        """The per-sample fields that are known without reading the CSI."""
        samples = recording.shape[0]
        columns = {
            name: values for name, values in self._without_refused(recording.known).items() if name in PER_SAMPLE
        }
        columns |= {name: values[start : start + samples] for name, values in self._given.items() if name in PER_SAMPLE}
        times = columns.get("timestamps_s")
        if self._options.track == "none":
            columns["track"] = np.full(samples, STATIC)
        elif times is not None and "track" not in columns and not recording.streams_tracks:
            # Settled for the whole recording, because one block cannot see that a time repeats in another.
            outline = Measurements(np.broadcast_to(np.complex64(0), (samples, 1, 1, 1)), timestamps_s=times)
            columns["track"] = outline.track
            is_one_user = outline.track.max() == 0
            self._notes.append(
                "No tracks are given: each file's samples with a time are taken as one moving user (--track)"
                if is_one_user
                else "No tracks are given and times repeat or are missing: every sample is taken as static (--track)"
            )
        return columns

    def _outline(self) -> Measurements:
        """All stored samples with the times and tracks that are at hand, and a placeholder for the CSI."""
        samples = self._starts[-1]
        joined: Fields = {"timestamps_s": np.full(samples, np.nan), "track": np.full(samples, STATIC)}
        for columns, start in zip(self._known_columns, self._starts, strict=False):
            for name in joined.keys() & columns.keys():
                joined[name][start : start + len(columns[name])] = columns[name]
        return Measurements(np.broadcast_to(np.complex64(0), (samples, *self.shape[1:])), **joined, **self._site)

    def _site_fields(self, known: Fields) -> Fields:
        options = self._options
        stated = {
            "max_speed_mps": options.max_speed,
            "user_height_m": options.user_height_m,
            "shared_clock": options.shared_clock,
        }
        site = {name: known[name] for name in (*stated, "frequencies_hz") if name in known}
        return site | {name: value for name, value in stated.items() if value is not None}

    def _plan_subcarriers(self) -> tuple[slice | np.ndarray, TapWindow | None]:
        first, options = self._recordings[0], self._options
        count = first.shape[3]
        frequencies = absolute_frequencies(self._site.get("frequencies_hz"), first, options)
        ranks: slice | np.ndarray = slice(None)
        if frequencies is None:
            flags = "--carrier-hz" if count == 1 or first.spacing_hz else "--carrier-hz and --bandwidth-hz"
            self._notes.append(f"The frequencies are not known ({flags})")
        elif (np.diff(frequencies) < 0).any():
            ranks = np.argsort(frequencies)
            frequencies = frequencies[ranks]
            self._notes.append("The subcarriers were sorted by frequency")
        window = None if options.subcarriers in (None, count) else TapWindow(count, self.shape[3], frequencies)
        self._site["frequencies_hz"] = frequencies if window is None else window.frequencies_hz
        return ranks, window


def _usual_step_s(runs: Sequence[Fields]) -> float:
    """The median time between a moving user's samples; NaN if there are none."""
    steps_s = [np.empty(0)]
    for run in runs:
        if "timestamps_s" in run and "track" in run:
            order = np.lexsort((run["timestamps_s"], run["track"]))
            track, own_s = run["track"][order], np.diff(run["timestamps_s"][order])
            steps_s.append(own_s[(track[1:] == track[:-1]) & (track[1:] != STATIC) & (own_s > 0)])
    return float(np.median(joined)) if len(joined := np.concatenate(steps_s)) else np.nan


def _gathered(blocks: Iterator[tuple[Dataset, int]]) -> Iterator[tuple[Dataset, int]]:
    """Joins blocks that thinning has made small, because each write has a fixed cost."""
    parts, values, total_span = [], 0, 0
    for block, span in blocks:
        parts.append(block)
        values, total_span = values + block.measurements.csi.size, total_span + span
        if 2 * values > VALUES_PER_BLOCK:
            yield concatenate(parts), total_span
            parts, values, total_span = [], 0, 0
    if parts:
        yield concatenate(parts), total_span
