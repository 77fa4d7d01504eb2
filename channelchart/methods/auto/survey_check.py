"""Checks the declared survey against the CSI, and repairs it, sets it aside, or refuses it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from channelchart.features.edges import leading_edges
from channelchart.features.taps import tone_offsets
from channelchart.measurements import ANCHORS_FOR_A_FRAME, Measurements
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS
from channelchart.methods.auto import survey_words as words
from channelchart.methods.auto.survey_causes import Cause, Kind, conjugated, stretched
from channelchart.methods.auto.survey_layout import better_order, echoes_come_first, is_compact
from channelchart.methods.auto.survey_search import Finding, SurveySearch
from channelchart.positioning.calibration.agreement import Claim, Crosscheck
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.front_end import FrontEnd
from channelchart.positioning.calibration.layout import SPACING
from channelchart.positioning.calibration.survey import is_dense, layout_of, site_size, spacing, user_height
from channelchart.support.errors import InputError

_ROWS_LOOKED_AT = 300  # Enough for the medians that the layout is judged by.
_FEWEST_CHECKED = 20  # Fewer may all come from one spot, where reflections bend every bearing.
_THOROUGH, _QUICK = (128, 48), (32, 32)  # A crosscheck's samples, and its cells across.
_CLOSEST_READ = 0.4  # Wavelengths. On a closer layout, the search for a direction leaves out steep phase slopes.
_CONCEIVABLE = (0.05, 10.0)  # Wavelengths between the antennas of an array that shows plane waves.
_MEASURED, _ASSUMED = 1.15, 3.0  # How well a scale is known from the bearings, and from the usual spacing.


class Reading(NamedTuple):
    """What was read from the `measurements` under their survey, as `Study` has it."""

    measurements: Measurements
    front_end: FrontEnd | None
    links: np.ndarray | None
    notes: tuple[str, ...] = ()


Reader = Callable[[Measurements], Reading]


def checked_reading(given: Measurements, read: Reader) -> Reading:
    """`read` under the survey that the CSI bears out, with notes on what was changed.

    Raises:
        InputError: if the survey is contradicted, cannot be repaired, and is all that gives the frame.
    """
    if given.antenna_positions_m is None or given.frequencies_hz is None or given.csi.shape[2] < 2:
        return read(given)
    declared = _spacing(given, given.antenna_positions_m)
    if not declared:
        return read(given)
    is_readable = declared >= _CLOSEST_READ and any(is_dense(layout_of(offsets)[0]) for offsets in _offsets(given))
    zoom = 1.0 if is_readable else SPACING / declared
    peaks = leading_edges(_few(given), tone_offsets(given.frequencies_hz, given.csi.shape[3]), 1)[0].swapaxes(0, 1)
    given, notes = _in_order(given, peaks, zoom)
    if not is_readable and np.mean(list(map(is_compact, peaks, zoom * _offsets(given), strict=True))) < 0.5:
        reading = read(given)  # The antennas are spread over the site.
    elif not _CONCEIVABLE[0] < declared < _CONCEIVABLE[1]:
        reading = _without_scale(given, read, zoom, _ASSUMED)
    else:
        reading = _with_poses_checked(given, read, zoom)
    return reading._replace(notes=notes + reading.notes)


def _in_order(given: Measurements, peaks: np.ndarray, zoom: float) -> tuple[Measurements, tuple[str, ...]]:
    """With each array's antennas listed as in its responses `peaks` (arrays, samples, antennas)."""
    antennas_m, changed = _antennas_m(given).copy(), []
    for index, offsets in enumerate(zoom * _offsets(given)):
        if is_dense(layout_of(offsets)[0]) and (order := better_order(peaks[index], offsets)) is not None:
            antennas_m[index] = antennas_m[index, order]
            changed.append(index)
    if not changed:
        return given, ()
    reason = "one lists the antennas in row-major order and the other, transposed, in column-major order"
    note = words.repaired(Cause(Kind.ORDER, tuple(changed), reason, Claim(antennas_m, 0.0)))
    return given.unchecked_replace(antenna_positions_m=antennas_m), (note,)


def _with_poses_checked(given: Measurements, read: Reader, zoom: float) -> Reading:
    """The links are read on layouts that are `zoom` times the declared ones, so that any scale can be tried."""
    antennas_m = _antennas_m(given)
    reading = read(given if zoom == 1 else given.unchecked_replace(antenna_positions_m=stretched(antennas_m, zoom)))
    search = _search(reading)
    if search is None:
        return reading if zoom == 1 else read(given)
    declared = Claim(antennas_m, user_height(given)[0])
    found = search.run(declared)
    if backwards := _conjugated_arrays(given, search, declared, found):
        problem = f"{words.mismatch(backwards, words.CONJUGATED)} {words.CONJUGATE_IT}"
        return _set_aside(given, read, problem)
    if found.guesses:
        return _set_aside(given, read, words.unclear(search.check.indices, found.guesses))
    if any(cause.kind is Kind.SCALE for cause in found.causes):
        return _without_scale(
            given, read, _spacing(given, found.claim.antennas_m) / _spacing(given, antennas_m), _MEASURED
        )

    knows_height = search.knows_height and all(cause.kind is not Kind.HEIGHT for cause in found.causes)
    if zoom != 1 or found.claim.antennas_m is not antennas_m:
        reading = read(given.unchecked_replace(antenna_positions_m=found.claim.antennas_m))
    if reading.front_end is None:
        return reading
    front_end = reading.front_end.without_survey_of(found.claim.left_out)
    if not knows_height:
        front_end = front_end.with_users_at(found.claim.height_m, reading.measurements)
    return reading._replace(front_end=front_end, notes=tuple(map(words.repaired, found.causes)))


def _search(reading: Reading) -> SurveySearch | None:
    """None if nothing can check the poses: few samples, or neither a second place nor anchors."""
    given, front_end = reading.measurements, reading.front_end
    if front_end is None or reading.links is None or len(given) < _FEWEST_CHECKED:
        return None
    slots = [slot for slot, array in enumerate(front_end.surveyed) if array]
    arrays = tuple(array for array in front_end.surveyed if array)
    if not arrays or not (Deployment(arrays).can_triangulate or len(given.anchors)):
        return None
    links, wavelength_m = reading.links[:, slots], _wavelength_m(given)
    check, glance = (Crosscheck(arrays, links, given.anchors, wavelength_m, *size) for size in (_THOROUGH, _QUICK))
    return SurveySearch(check, glance, *site_size(given), knows_height=not user_height(given)[1])


def _conjugated_arrays(given: Measurements, search: SurveySearch, declared: Claim, found: Finding) -> list[int]:
    """Those whose echoes come first, unless the bearings say that the declared survey is right all the same."""
    assert given.frequencies_hz is not None
    is_reversed = echoes_come_first(_few(given), given.frequencies_hz)
    if not is_reversed.any():
        return []
    mended = conjugated(found.claim, declared.antennas_m, is_reversed)
    if not (found.causes or found.guesses):
        # One array may face a strong reflector. All of them can also be conjugated in a way that still meets.
        if not is_reversed.all() or search.prefers(found.claim, mended):
            return []
    elif found.causes and search.prefers(found.claim, mended):
        return []
    return np.flatnonzero(is_reversed).tolist()


def _without_scale(given: Measurements, read: Reader, factor: float, tolerance: float) -> Reading:
    """For antennas that act as if `factor` times as far apart as declared, within a factor of `tolerance`.

    That is never repaired: the CSI does not tell a unit from a carrier, and only the first moves the site.
    """
    antennas_m, unit = _antennas_m(given), words.unit_of(factor, tolerance)
    reason = words.wrong_scale(_spacing(given, antennas_m), factor, SPEED_OF_LIGHT_MPS / _wavelength_m(given), unit)
    problem = words.mismatch(range(len(antennas_m)), reason)
    if unit and factor < 0.1 and len(antennas_m) > 1 and len(given.anchors) >= ANCHORS_FOR_A_FRAME:
        ratio = np.ptp(given.anchors.positions_m[:, :2], axis=0).max() / np.ptp(antennas_m, axis=(0, 1)).max()
        if ratio > np.sqrt(factor):  # Nearer to the survey's size as declared than to its size in metres.
            raise InputError(f"{problem} The anchors look to be in {unit} too.")
    return _set_aside(given, read, problem)


def _set_aside(given: Measurements, read: Reader, problem: str) -> Reading:
    """Goes on without the survey, unless it is all that gives the frame."""
    has_anchors = len(given.anchors) >= ANCHORS_FOR_A_FRAME
    if not has_anchors and given.csi.shape[1] > 1:
        raise InputError(f"{problem} Or leave the antenna positions out, and give anchors for positions in metres.")
    note = f"{problem} The survey was not used" + ("; the anchors give the frame." if has_anchors else ".")
    return read(given.unchecked_replace(antenna_positions_m=None))._replace(notes=(note,))


def _few(given: Measurements) -> np.ndarray:
    return given.csi[:: 1 + len(given) // _ROWS_LOOKED_AT]


def _antennas_m(given: Measurements) -> np.ndarray:
    assert given.antenna_positions_m is not None
    return given.antenna_positions_m


def _wavelength_m(given: Measurements) -> float:
    assert given.frequencies_hz is not None
    return SPEED_OF_LIGHT_MPS / float(given.frequencies_hz.mean())


def _offsets(given: Measurements) -> np.ndarray:
    """Each antenna's place (arrays, antennas, 3) about its array's centre, in wavelengths."""
    antennas_m = _antennas_m(given)
    return (antennas_m - antennas_m.mean(1, keepdims=True)) / _wavelength_m(given)


def _spacing(given: Measurements, antennas_m: np.ndarray) -> float:
    """The typical distance between neighbouring antennas, in wavelengths."""
    return float(np.median([spacing(places_m) for places_m in antennas_m])) / _wavelength_m(given)
