"""The antenna positions, anchors, true positions and floor plan of one import, from whichever file, in one frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from channelchart.dataset.blocks import join_anchors
from channelchart.importers.anchors import GivenAnchors
from channelchart.importers.frame import Coordinates, Frame, degree_order
from channelchart.importers.options import ImportOptions
from channelchart.importers.recording import Fields, Recording
from channelchart.importers.side_arrays import SideFile
from channelchart.importers.side_tables import check_sample_numbers, read_anchor_table
from channelchart.measurements import Measurements
from channelchart.measurements.degrees import check_metres, check_sample_positions
from channelchart.measurements.floor_plan import FloorPlan, as_floor_plan
from channelchart.support.errors import InputError
from channelchart.support.units import METRES_PER_UNIT

_SAMPLED_POSITIONS = 32
_WIDEST_PLAN_DEG = 0.5  # 55 km, and too small for a site in metres
_WORDS = {"positions": "true positions", "antenna_positions_m": "antenna positions", "anchors": "anchors"}


class Geometry:
    """Settles the frame, and gives all coordinates in its metres.

    Attributes:
        site: the `antenna_positions_m` and the `floor_plan`, each None if it is not known.
        anchors: numbered across all recordings.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        starts: Sequence[int],
        known: Sequence[Fields],
        side_files: dict[str, SideFile],
        options: ImportOptions,
    ) -> None:
        """`starts` has each recording's first row and then the total; `known` its fields, with the side files'."""
        self._side_files, self._options = side_files, options
        antennas = known[0].get("antenna_positions_m")
        survey = None if antennas is None else self._coordinates(recordings[0], "antenna_positions_m", antennas)
        anchors = self._given_anchors(recordings, starts)
        self._truth = self._sampled_truth(recordings, starts, known)
        plan, corners = self._given_plan(recordings)

        coordinates = [survey] if survey else []
        coordinates += [given.coordinates for _, given in anchors]
        coordinates += [given for _, given in self._truth]
        coordinates += [corners] if corners else []
        self.frame = Frame(coordinates, _stated_crs(recordings, options))
        self.site: Fields = {
            "antenna_positions_m": survey and self.frame.metres(survey),
            "floor_plan": corners and shapely.transform(plan, lambda _: self.frame.metres(corners)),
        }
        self.anchors = join_anchors((start, given.in_frame(self.frame)) for start, given in anchors)
        self.notes = [*self.frame.notes, *_rounding_notes(survey)]
        if in_metres := self.site["floor_plan"]:
            self.notes.append(f"The floor plan covers {in_metres.area:,.6g} square metres")
        if self.anchors.error_m.any():
            self.notes.append(f"The anchors' standard deviation is up to {self.anchors.error_m.max():.3g} m")

    def positions_m(self, recording: Recording, values: np.ndarray) -> np.ndarray:
        """True positions (rows, 2 or 3) of the recording, from its own or a side file's unit."""
        return self.frame.metres(self._coordinates(recording, "positions", values))

    def check_metres(self, outline: Measurements) -> None:
        """Refuses degrees that came as x and y. `outline` has the times and tracks of all samples."""
        outline = replace(outline, anchors=self.anchors)
        check_metres(outline)
        truth = [self.frame.metres(given) for _, given in self._truth]
        if len({positions.shape[1] for positions in truth}) == 1:
            rows = np.concatenate([rows for rows, _ in self._truth])
            check_sample_positions("true positions", rows, np.concatenate(truth), outline)

    def _coordinates(self, recording: Recording, field: str, values: np.ndarray) -> Coordinates:
        if file := self._side_files.get(field):
            return Coordinates(f"{_WORDS[field]} in {file.path}", values, file.degrees)
        degrees = degree_order(self._options.position_unit) if field in recording.may_be_degrees else recording.degrees
        return Coordinates(f"{_WORDS[field]} in {recording.name}", values, degrees)

    def _given_plan(self, recordings: Sequence[Recording]) -> tuple[FloorPlan | None, Coordinates | None]:
        """The plan as it was drawn, and its corners in metres or degrees."""
        source, unit = self._options.floor_plan, self._options.position_unit
        if source is None:
            plans = {own: recording.name for recording in recordings if (own := recording.known.get("floor_plan"))}
            if len(plans) > 1:
                raise InputError(
                    f"{' and '.join(plans.values())} have different floor plans. Give one with --floor-plan."
                )
            plan, source, unit = next(iter(plans), None), next(iter(plans.values()), None), None
        else:
            plan = None if source == "none" else as_floor_plan(source)
        if plan is None:
            return None, None
        corners, name = shapely.get_coordinates(plan), f"floor plan's corners in {source}"
        if np.ptp(corners, axis=0).max() < _WIDEST_PLAN_DEG < np.abs(corners).max() <= 360:
            return plan, Coordinates(name, corners, "lon,lat")  # GeoJSON's own order, whatever --position-unit says
        return plan, Coordinates(name, corners * METRES_PER_UNIT.get(unit or "m", 1.0))

    def _given_anchors(self, recordings: Sequence[Recording], starts: Sequence[int]) -> list[tuple[int, GivenAnchors]]:
        """Anchors, each with the row that they count from."""
        source = self._options.anchors
        if source is None:
            found = []
            for recording, start in zip(recordings, starts, strict=False):
                if own := recording.known.get("anchors"):
                    coordinates = self._coordinates(recording, "anchors", own.positions_m)
                    found.append((start, GivenAnchors(own.index, coordinates, own.error_m)))
            return found
        if source == "none":
            return []
        if source.replace(".", "", 1).isdecimal():
            raise InputError(f"Here --anchors takes a CSV file. To reveal a fraction, use `fit --anchors {source}`.")
        given, repeats = GivenAnchors(*read_anchor_table(source, self._options.position_unit)), recordings[0].repeats
        check_sample_numbers(source, given.index, starts[-1] // repeats)
        return [(0, given.repeated(repeats))]

    def _sampled_truth(
        self, recordings: Sequence[Recording], starts: Sequence[int], known: Sequence[Fields]
    ) -> list[tuple[np.ndarray, Coordinates]]:
        """Row numbers and their true positions: all that are at hand, or a few of those stored among the CSI."""
        truth = []
        for recording, start, fields in zip(recordings, starts, known, strict=False):
            rows, values = np.arange(recording.shape[0]), fields.get("positions")
            if values is None and recording.read_positions is not None:
                rows = rows[:: max(1, len(rows) // _SAMPLED_POSITIONS)]
                values = recording.read_positions(rows)
            if values is not None:
                truth.append((start + rows, self._coordinates(recording, "positions", values)))
        return truth


def _stated_crs(recordings: Sequence[Recording], options: ImportOptions) -> str | None:
    stated = {recording.crs: recording.name for recording in recordings if recording.crs}
    if options.crs:
        stated.setdefault(options.crs, "--crs")
    if len(stated) > 1:
        sources = " and ".join(f"{source} has {crs}" for crs, source in stated.items())
        raise InputError(f"One dataset has one projection, but {sources}. Import the original files with one --crs.")
    return next(iter(stated), None)


def _rounding_notes(survey: Coordinates | None) -> list[str]:
    if survey is None or not survey.degrees or survey.values.shape[1] == 1:
        return []
    degrees = survey.horizontal()
    if (degrees == degrees.astype(np.float32)).all() or np.allclose(degrees, degrees.round(7), rtol=0, atol=1e-11):
        return [f"The {survey.name} are rounded to 1 cm or more, which bends a compact array: give 9 decimals"]
    return []
