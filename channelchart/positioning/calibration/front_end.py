"""What can be calibrated with no position at all: each array's manifold, and where on its delay profile to read it.

The aim is responses that are as close to single plane waves as they can be.
"""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self

import numpy as np

from channelchart.features.edges import MIN_EDGE_TONES, leading_edges
from channelchart.features.taps import tone_offsets
from channelchart.measurements import Measurements
from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.positioning.calibration.layout import (
    learn_layouts,
    learn_phases,
    misfit,
    nominal_layout,
    shows_plane_waves,
)
from channelchart.positioning.calibration.manifold import ArrayManifold, phases_about_mean
from channelchart.positioning.calibration.near_field import plane_middle
from channelchart.positioning.calibration.plane_waves import strongest_waves
from channelchart.positioning.calibration.receiver import Receiver
from channelchart.positioning.calibration.survey import surveyed_arrays, with_users_at

_ROWS_USED, _ROWS_FOR_THE_EDGE, _ROWS_FOR_A_GUESS = 2000, 500, 200  # More add time and no precision.
_MOST_ANTENNAS_LEARNED = 128  # Learning a layout costs the cube of this.
_SUSPECT_RAD = 0.25  # RMS phase errors beyond those of calibrated hardware: the layout may be wrong.
_UNCALIBRATED_RAD = 0.75  # Beyond these, the phases no longer tell which way the array faces.
_SURVEY_HEAD_START = 3  # A learned layout replaces a surveyed one only if it leaves this many times less unexplained.
_EDGE_HEIGHTS = (1.0, 0.6, 0.35, 0.2)  # Down to just above the taper's side lobes.
_NOISY = 0.05  # A peak that is this impure may be so from noise, which only grows towards the edge.
_NEARLY_AS_CLEAN = 1.25  # An earlier edge may be this much noisier, since its bias is smaller.


@dataclass(frozen=True, eq=False)
class FrontEnd:
    """The `manifolds` of the arrays that show plane waves, and the `receiver` that reads them best.

    `surveyed` has, for each manifold, the array at its surveyed pose; None without a survey, or if the CSI
    contradicts the survey's layout or phases.
    """

    manifolds: tuple[ArrayManifold, ...]
    receiver: Receiver
    surveyed: tuple[ArrayModel | None, ...]

    @classmethod
    def learn(cls, measurements: Measurements) -> Self | None:
        """None if no array shows plane waves."""
        if measurements.csi.shape[2] < 2:
            return None
        csi = measurements.csi[:: 1 + len(measurements) // _ROWS_USED]
        tones_hz, survey = tone_offsets(measurements.frequencies_hz, csi.shape[3]), surveyed_arrays(measurements)
        given = {index: array.layout for index, array in survey.items()}
        peaks = leading_edges(csi, tones_hz, 1)[0]
        layouts = _layouts(csi, peaks, measurements.frequencies_hz, given)
        if not layouts:
            return None
        trials = [_calibrated(peaks, layouts)]
        if len(tones_hz) >= MIN_EDGE_TONES:
            trials += [_calibrated(leading_edges(csi, tones_hz, height)[0], layouts) for height in _EDGE_HEIGHTS[1:]]
        best = _earliest_clean([left for left, _ in trials])
        manifolds = trials[best][1]
        surveyed = [
            survey[manifold.index].model(manifold)
            if layouts[manifold.index].is_trusted and manifold.layout is given.get(manifold.index)
            else None
            for manifold in manifolds
        ]
        return cls(manifolds, Receiver(_EDGE_HEIGHTS[best]), tuple(surveyed))

    def without_survey_of(self, arrays: Container[int]) -> Self:
        """With no pose for the arrays of these numbers."""
        kept = (None if array is None or array.manifold.index in arrays else array for array in self.surveyed)
        return replace(self, surveyed=tuple(kept))

    def with_users_at(self, height_m: float, measurements: Measurements) -> Self:
        """With this estimate of the users' height in the frame of the survey in the `measurements`."""
        moved = (array and with_users_at(array, height_m, measurements) for array in self.surveyed)
        return replace(self, surveyed=tuple(moved))


@dataclass(frozen=True, eq=False)
class _Layout:
    places: np.ndarray
    is_trusted: bool  # Whether the antennas' own phases are near enough to calibrated to start from.
    used: np.ndarray | slice = field(default_factory=lambda: slice(None))  # In the near field, only the middle.


def _layouts(
    csi: np.ndarray, peaks: np.ndarray, frequencies_hz: np.ndarray | None, surveyed: dict[int, np.ndarray]
) -> dict[int, _Layout]:
    """By array: its layout as surveyed, or else a line or grid in the antennas' order, unless a learned one wins."""
    arrays, antennas = peaks.shape[1:]
    learned = cache(lambda: learn_layouts(peaks) if 2 < antennas <= _MOST_ANTENNAS_LEARNED else [None] * arrays)
    layouts = {}
    for index, vectors in enumerate(peaks.swapaxes(0, 1)):
        given = surveyed.get(index)
        if given is None:
            given = nominal_layout(csi[:: 1 + len(csi) // _ROWS_FOR_A_GUESS, index], frequencies_hz)
        error_rad = np.inf
        if given is not None:
            error_rad = phases_about_mean(_small_corrections(vectors, given)).std()
            layouts[index] = _Layout(given, bool(error_rad <= _UNCALIBRATED_RAD))
        is_bent = error_rad > _UNCALIBRATED_RAD and index in surveyed
        if is_bent and (middle := plane_middle(vectors, surveyed[index])) is not None:
            layouts[index] = _Layout(surveyed[index], True, middle)
        elif error_rad > _SUSPECT_RAD and (found := learned()[index]) is not None and shows_plane_waves(vectors, found):
            head_start = _SURVEY_HEAD_START if index in surveyed else 1
            if given is None or head_start * misfit(vectors, found) < misfit(vectors, given):
                layouts[index] = _Layout(found, False)
    return layouts


def _calibrated(responses: np.ndarray, layouts: dict[int, _Layout]) -> tuple[float, tuple[ArrayManifold, ...]]:
    """The typical share of responses (samples, arrays, antennas) that plane waves then miss, and the manifolds."""
    manifolds, left = [], []
    for index, layout in layouts.items():
        vectors, places = responses[:, index, layout.used], layout.places[layout.used]
        corrections = np.zeros(len(layout.places), np.complex64)
        if layout.is_trusted:
            corrections[layout.used] = _small_corrections(vectors, places)
        else:
            corrections[layout.used] = learn_phases(vectors, places, trusted=False)
        manifolds.append(ArrayManifold(index, layout.places, corrections))
        left.append(_impurity(vectors * corrections[layout.used], places))
    return float(np.exp(np.log(left).mean())), tuple(manifolds)


def _impurity(vectors: np.ndarray, layout: np.ndarray) -> float:
    """The typical share of the stronger responses (samples, antennas) that their best plane wave misses.

    Magnitudes count too: a pair of antennas shows a second wave by nothing else.
    """
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    is_strong = (norms[:, 0] >= np.median(norms)) & (norms[:, 0] > 0)
    if not is_strong.any():
        return 1.0
    unit = (vectors[is_strong] / norms[is_strong])[:: 1 + is_strong.sum() // _ROWS_FOR_THE_EDGE]
    unit = unit / np.maximum(np.median(abs(unit), axis=0), 1e-9)  # Each antenna has its own gain.
    left = 1 - strongest_waves(unit[..., None], layout, None, 1).share.astype(float)
    return float(np.exp(np.log(left + 1e-4).mean()))


def _small_corrections(vectors: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """Corrections near 1, shrunk by the share of them that two halves of the samples do not agree on (Wiener)."""
    first, second = (phases_about_mean(learn_phases(vectors[half::2], layout, trusted=True)) for half in (0, 1))
    apart = np.angle(np.exp(1j * (second - first)))
    phases = first + apart / 2
    shrinking = max(0.0, 1 - (apart @ apart / 4) / (phases @ phases + 1e-12))
    return np.exp(1j * shrinking * phases).astype(np.complex64)


def _earliest_clean(left: list[float]) -> int:
    """Which of `_EDGE_HEIGHTS` to read at, given what each leaves unexplained. In noise it is the peak."""
    cleanest = min(left)
    if left[0] > _NOISY and not cleanest < 0.9 * left[0]:
        return 0
    # A reflection close to the direct path bends the bearing but still looks like one wave, so err early.
    return max(number for number, share in enumerate(left) if share <= _NEARLY_AS_CLEAN * cleanest)
