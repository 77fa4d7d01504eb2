"""Step 1, observe: chooses the samples to learn from, and reads named observations from them."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from channelchart.features.edges import MIN_EDGE_TONES
from channelchart.features.taps import tone_offsets
from channelchart.measurements import Measurements
from channelchart.methods.auto.options import AutoSettings
from channelchart.methods.auto.splits import runs, some_runs
from channelchart.methods.auto.survey_check import Reading, checked_reading
from channelchart.methods.levels import sample_levels
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.front_end import FrontEnd
from channelchart.positioning.calibration.tdoa import TdoaModel
from channelchart.positioning.solver import Tracks
from channelchart.support.seeds import stream

# These bound the cost of a fit. Solving is the dear part; an anchor needs none, and only has to be read.
_ROWS_SOLVED, _ANCHORS_SOLVED, _ROWS_READ = 5000, 1000, 30_000


@dataclass(frozen=True, eq=False)
class Study:
    """The samples that `auto` learns from.

    Attributes:
        rows: where the studied samples are among the given ones.
        measurements, all_tracks: every studied sample. Only `observe` reads their CSI.
        tracks: the first of them, whose positions are solved for. The others are anchors, or lie between anchors.
        front_end, links: the arrays that show plane waves, and their links (all samples, arrays); None if none does.
        tones_hz: the subcarriers, if the arrays share a clock and their delays can be read.
        notes: what was found wrong in the survey, and what was done about it.
    """

    settings: AutoSettings
    seed: int
    rows: np.ndarray
    measurements: Measurements
    all_tracks: Tracks
    tracks: Tracks
    front_end: FrontEnd | None
    links: np.ndarray | None
    tones_hz: np.ndarray | None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Measurements, settings: AutoSettings, seed: int) -> Self:
        has_signal = sample_levels(given.csi[given.anchors.index]) > 0 if len(given.anchors) else slice(None)
        given = given.unchecked_replace(anchors=given.anchors.chosen(has_signal))
        solved, others = _choose_rows(given, stream(seed, "auto"))
        rows = np.r_[solved, others]
        measurements = given.rows(rows)
        tracks = Tracks.of(measurements)
        reading, tones_hz = Reading(measurements, None, None), None
        if "bearings" in settings.evidence:
            toa = _has_delays(given, settings)
            reading = checked_reading(measurements, partial(_read, toa=toa))
            if toa and reading.front_end is not None:
                tones_hz = tone_offsets(given.frequencies_hz, given.csi.shape[3])
        measurements, front_end, links, notes = reading
        solved_tracks = tracks.rows(slice(len(solved)))
        return cls(settings, seed, rows, measurements, tracks, solved_tracks, front_end, links, tones_hz, notes)

    def links_of(self, deployment: Deployment, *, solved_only: bool = True) -> np.ndarray:
        """The links (samples, arrays) of these arrays."""
        if self.front_end is None or self.links is None:
            return np.zeros((len(self.tracks), 0))
        slots = [self.front_end.manifolds.index(array.manifold) for array in deployment.arrays]
        return self.links[: len(self.tracks) if solved_only else None, slots]

    def tdoa_prior(self, deployment: Deployment) -> TdoaModel | None:
        """None unless these arrays have time differences."""
        if self.tones_hz is None or len(deployment.arrays) < 2:
            return None
        return TdoaModel.prior(len(deployment.arrays), self.tones_hz)


def _read(measurements: Measurements, *, toa: bool) -> Reading:
    front_end = FrontEnd.learn(measurements)
    links = None if front_end is None else front_end.receiver.read(measurements, front_end.manifolds, toa=toa)
    return Reading(measurements, front_end, links)


def _choose_rows(given: Measurements, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows to solve for, tracks with anchors first; and further anchors with the tracks between them."""
    labels, index = runs(given), given.anchors.index
    is_anchor = np.isin(np.arange(len(given)), index)
    is_solved = some_runs(labels, _ROWS_SOLVED, is_anchor & (np.bincount(labels)[labels] > 1), rng)
    missing = max(0, _ANCHORS_SOLVED - np.count_nonzero(is_solved[index]))
    is_solved[rng.permutation(index[~is_solved[index]])[:missing]] = True
    is_read = some_runs(labels, _ROWS_READ, is_anchor, rng) & np.isin(labels, labels[index])
    return np.flatnonzero(is_solved), np.flatnonzero(is_read & ~is_solved)


def _has_delays(given: Measurements, settings: AutoSettings) -> bool:
    is_wideband = given.frequencies_hz is not None and len(given.frequencies_hz) >= MIN_EDGE_TONES
    return bool(given.shared_clock and is_wideband and "delays" in settings.evidence)
