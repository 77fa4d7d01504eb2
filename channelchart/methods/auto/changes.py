"""Notices what single samples cannot show: a changed gain, a turned array, or users beyond the known area.

Each test compares a whole file with training, and gives another reading of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from channelchart.methods.auto.offsets import Offsets, find_offsets
from channelchart.methods.auto.weighted import WeightedEvidence
from channelchart.positioning import Grid, VisitedArea, combine
from channelchart.positioning.evidence.residuals import Cause, is_modelled
from channelchart.storage import storable

_ROWS_CHECKED = 400  # Enough for any change that matters, and quick beside locating.
_FEWEST_PLACES = 20  # At fewer, the multipath of a few spots passes for a change.
_PLACES_IN_A_GRID = 400
_SURE = 5.0  # Standard errors. Each file has many suspects.
_MATTERS = 0.25  # Of the median radius: a smaller move leaves the radius holding.
_LIKELY, _SLIGHT = 3.0, 0.25  # Standard errors, for a lone suspect; and deviations, for training's own chance.
_FEW_OUTSIDE = 0.05  # Of the samples: fewer leave the radius holding.
_SHARES = np.linspace(0, 1, 101)
_UNLIKE = 1.63  # Over √places: the 1% point of the Kolmogorov-Smirnov distance.
_REMEDY = "Bring the model up to date with fit --start-from (start_from=)."
_OPEN_MARGIN, _OPEN_REACH, _OPEN_CELLS = 0.6, 0.25, 900  # The first two are shares of the area's extent.


class Reading(NamedTuple):
    """What may have happened, for the user; and the `factors` (arrays, antennas) on the CSI that would undo it.
    Without those, it is read by the `opened` evidence."""

    text: str
    factors: np.ndarray | None = None


class Checked(NamedTuple):
    """Some samples of a file: what the `solver`'s evidence `observed` of them, their levels, and where they are."""

    solver: WeightedEvidence
    observed: Sequence[np.ndarray]
    levels_db: np.ndarray
    positions: np.ndarray

    @classmethod
    def of(
        cls,
        solver: WeightedEvidence,
        observed: Sequence[np.ndarray],
        levels_db: np.ndarray,
        positions: np.ndarray,
        rows: np.ndarray,
    ) -> Self:
        """From some of these `rows` that have a signal."""
        rows = rows[np.isfinite(levels_db[rows])]
        rows = rows[:: 1 + len(rows) // _ROWS_CHECKED]
        return cls(solver, [own[rows] for own in observed], levels_db[rows], positions[rows])

    def offsets(self) -> Offsets | None:
        return find_offsets(self.solver.evidence, self.observed, self.positions)


@storable("site-watch")
@dataclass(frozen=True, eq=False)
class SiteWatch:
    """What training showed.

    Attributes:
        levels_db: the percentiles of the samples' levels.
        offsets: the values of `find_offsets`, which multipath keeps from being 0.
        open_area: the known area with a soft edge, on a wider grid; None unless some evidence holds beyond it.
        outside: the mean and the standard deviation of the references' chance of lying outside the known area.
        telling: the share of its radius by which another reading must move a sample to flag it.
        like_chance: a reading that moves no more than this share of the samples makes no difference.
    """

    levels_db: np.ndarray
    offsets: np.ndarray
    open_area: VisitedArea | None = None
    outside: tuple[float, float] = (0.0, 0.0)
    telling: float = 0.5
    like_chance: float = 0.05

    @classmethod
    def of(cls, training: Checked, levels_db: np.ndarray) -> Self:
        """From the references, and the levels of all samples that have a signal."""
        offsets = training.offsets()
        watch = cls(np.quantile(levels_db, _SHARES), np.zeros(0) if offsets is None else offsets.values)
        area = next((piece for piece in training.solver.evidence if isinstance(piece, VisitedArea)), None)
        if area is None or offsets is None:
            return watch
        corners = training.solver.grid.points[[0, -1]]
        wider, reach_m = Grid.around(corners, _OPEN_MARGIN, _OPEN_CELLS), _OPEN_REACH * np.ptp(corners, axis=0).max()
        watch = replace(watch, open_area=area.opened(wider, reach_m))
        chances = watch._chances_outside(training)
        return replace(watch, outside=(float(chances.mean()), float(chances.std())))

    def readings(
        self, file: Checked, shape: tuple[int, ...], radius_m: float, independent: float, *, has_gain: bool
    ) -> Iterator[Reading]:
        """For CSI of this `shape`, with this median radius and so many `independent` samples.

        A file that `has_gain` has had its scale stated.
        """
        cell_m = file.solver.grid.cell_m * np.sqrt(len(file.solver.grid.points) / _PLACES_IN_A_GRID)
        places = len(np.unique(file.positions // cell_m, axis=0))
        if places >= _FEWEST_PLACES:
            offsets = file.offsets()
            # Where the geometry shows a common gain, the levels' distribution can only mislead.
            is_shown = has_gain or (offsets and offsets.is_visible[-1])
            if not is_shown and (gain_db := self._gain_db(file.levels_db, min(places, independent))):
                text = f"The levels are those of training, but for {gain_db:+.1f} dB. If the scale differs, give "
                text += f"--gain-db {-gain_db:.1f} (gain_db=); if the level is real, give --gain-db 0."
                yield Reading(text, np.full(shape[1:3], 10 ** (-gain_db / 20)))
            if offsets and (reading := self._offset(offsets, shape, radius_m)):
                yield reading
        if self.open_area and places:
            mean, spread = self.outside
            least_excess = max(spread * max(_LIKELY / places**0.5, _SLIGHT), _FEW_OUTSIDE)
            if self._chances_outside(file).mean() - mean > least_excess:
                yield Reading("Users seem to be beyond the area that training knew. Add anchors there.")

    def opened(self, solver: WeightedEvidence) -> WeightedEvidence:
        """With the open area for the known one, and no weight on the evidence that only knows training's places."""
        area = self.open_area
        assert area is not None
        evidence = tuple(area if isinstance(piece, VisitedArea) else piece for piece in solver.evidence)
        pieces = zip(evidence, solver.weights, strict=True)
        weights = tuple(1.0 if piece is area else weight * is_modelled(piece) for piece, weight in pieces)
        grid = Grid.around(area.grid.points[[0, -1]], 0, len(solver.grid.points))
        # The wider area may hold the mirror images behind a line array, which would pull a mean.
        return replace(solver, evidence=evidence, weights=weights, grid=grid, median=True, causal_rounds=None)

    def is_outside(self, positions: np.ndarray) -> np.ndarray:
        """Which positions (n, 2) lie outside the known area."""
        assert self.open_area is not None
        return self.open_area.log_prior[self.open_area.grid.cells_of(positions)] < 0

    def _chances_outside(self, file: Checked) -> np.ndarray:
        assert self.open_area is not None
        opened = self.opened(file.solver)
        evidence, weights = opened.evidence, opened.weights
        used = np.flatnonzero(weights).tolist()
        likelihood = combine([evidence[at].likelihood(file.observed[at]) for at in used], [weights[at] for at in used])
        posterior = softmax(self.open_area.grid.evaluate(likelihood, np.arange(len(file.positions))), axis=1)
        return posterior @ (self.open_area.log_prior < 0)

    def _gain_db(self, levels_db: np.ndarray, places: float) -> float | None:
        """The shift of the levels, if they are unlike those of training without it and like them with it."""

        def distance(values: np.ndarray) -> float:
            shares = np.interp(np.sort(values), self.levels_db, _SHARES)
            return float(abs(shares - np.linspace(0, 1, len(values))).max())

        gain_db = float(np.median(np.quantile(levels_db, _SHARES) - self.levels_db))
        before, after = distance(levels_db), distance(levels_db - gain_db)
        return gain_db if before > _UNLIKE / np.sqrt(places) and after < before / 2.5 else None

    def _offset(self, found: Offsets, shape: tuple[int, ...], radius_m: float) -> Reading | None:
        """The one turn or gain that explains most of the residuals, if it is sure and moves the positions."""
        values = found.values - self.offsets
        is_sure = found.is_visible & (abs(values) > _SURE * found.standard_errors)
        best = int(np.argmax(is_sure * values**2 * found.information))
        if not is_sure[best] or abs(values[best]) * found.moves_m[best] < _MATTERS * radius_m:
            return None
        factors = np.ones(shape[1:3], complex)
        for cause in found.causes[best]:
            by_link = factors.reshape(-1, 1) if cause.by_antenna else factors
            by_link[cause.link] *= np.exp(-values[best] * cause.exponents)
        return Reading(_described(found.causes[best], values[best]), factors)


def _described(causes: list[Cause], value: float) -> str:
    first = causes[0]
    if len(causes) > 1:
        return f"The gain seems to have changed by {value:+.1f} dB. Give --gain-db {-value:.1f} (gain_db=)."
    what = f"{'Antenna' if first.by_antenna else 'Array'} {first.link} (from 0)"
    if first.is_gain:
        return f"{what} seems to have changed its gain by {value:+.1f} dB. {_REMEDY}"
    return f"{what} seems to have turned by about {abs(np.degrees(value)):.1f} degrees. {_REMEDY}"
