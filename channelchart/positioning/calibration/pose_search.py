"""Finds an array's pose from the angles that it measured for users at known positions."""

from dataclasses import replace

import numpy as np

from channelchart.measurements.arrays import phasor
from channelchart.positioning.belief import Belief
from channelchart.positioning.calibration.adjustment import fit_at
from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.line_of_sight import LineOfSight
from channelchart.positioning.calibration.manifold import ArrayManifold, grating_periods
from channelchart.positioning.calibration.pose import Pose
from channelchart.positioning.calibration.receiver import is_present
from channelchart.positioning.likelihood import log_likelihood_at
from channelchart.positioning.solver import Grid

LINKS_FOR_A_POSE = 10  # A pose has seven parameters or more.
_FEWEST_USED, _MOST_USED = 100, 400  # Of the loudest links. More add time and no precision.
_LIKELY_LOS = 0.8  # The fit bears one blocked link in five.
_LEAST_GAIN = 0.5  # In log-likelihood a link. A free pose gains nearly this much from multipath alone.
_SPACINGS = np.array([0.7, 1.0, 1.4, 2.0])  # True antenna spacings over the layout's, from which refining converges.
_AZIMUTHS = np.linspace(0, 2 * np.pi, 36, endpoint=False)  # Ten degrees apart, which refining bridges.
_STARTS = 8  # The angles of a distant array fit many places almost equally, so several are refined.
_HEIGHT = 0.03  # Of the area's extent: a usual mast.


def best_pose(
    manifold: ArrayManifold, link: np.ndarray, positions: np.ndarray, surveyed: ArrayModel | None = None
) -> ArrayModel | None:
    """The array as `surveyed`, unless a pose found from its links (n,) at these positions (n, 2) is clearly better.

    None if there is no survey, and no pose explains the links better than chance.
    """
    rows = _loudest(link, positions)
    if len(rows) < LINKS_FOR_A_POSE:
        return surveyed
    link, known = link[rows], Belief.certain(positions[rows])

    def fitted(array: ArrayModel, rounds: int) -> ArrayModel:
        return fit_at(Deployment((array,)), link[:, None], known, rounds).arrays[0]

    def log_likelihood(array: ArrayModel) -> float:
        return float(log_likelihood_at(array.likelihood(link), known).sum())

    starts = [fitted(array, 10) for array in _starts(manifold, link["cosines"][:, 0], known.positions)]
    finalists = sorted(starts, key=log_likelihood)[-2:]
    as_surveyed = -np.inf if surveyed is None else log_likelihood(fitted(surveyed, 8))
    if log_likelihood(finalists[-1]) < as_surveyed:  # Too far from being clearly better to be worth refining.
        return surveyed
    best = max((fitted(array, 25) for array in finalists), key=log_likelihood)
    parameters = len(best.pose.vector)
    gain = log_likelihood(best) - _LEAST_GAIN * len(link)
    if surveyed is None:
        return best if gain > 1.5 * parameters else None
    cosines = len(link) * manifold.rank
    price = 2 * parameters * cosines / max(cosines - parameters - 2, 1)  # Akaike's, corrected for few samples.
    return best if gain - as_surveyed > price else surveyed


def _loudest(link: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The rows of the links that are likeliest to have a line of sight."""
    present = np.flatnonzero(is_present(link))
    if not len(present):
        return present
    levels_db = link["level_db"][present]
    likely = np.count_nonzero(LineOfSight.prior(levels_db, positions).chance(levels_db) > _LIKELY_LOS)
    rows = np.sort(present[np.argsort(-levels_db, kind="stable")[: max(likely, _FEWEST_USED)]])
    return rows[:: 1 + len(rows) // _MOST_USED]


def _starts(manifold: ArrayManifold, cosines: np.ndarray, positions: np.ndarray) -> list[ArrayModel]:
    """Level axes on a grid of places and azimuths, ranked by how well they predict the most varied cosine.

    Cosines are compared as phases round their period, so that neither wraps nor a constant offset matter.
    """
    rank, periods = manifold.rank, np.minimum(grating_periods(manifold.layout), 2)
    turns = phasor(-cosines[:, :rank] / periods)
    main = int(abs(turns.mean(0)).argmin())
    extent_m = float(np.ptp(positions, axis=0).max()) or 1.0
    centres = np.pad(Grid.around(positions, 0.8, 200).points, ((0, 0), (0, 1)), constant_values=_HEIGHT * extent_m)
    few = slice(None, None, 1 + len(positions) // 80)
    units = np.pad(positions[few], ((0, 0), (0, 1))) - centres[:, None]
    units /= np.linalg.norm(units, axis=2, keepdims=True)
    level = np.c_[np.cos(_AZIMUTHS), np.sin(_AZIMUTHS), np.zeros_like(_AZIMUTHS)]
    main_axes = (_SPACINGS[:, None, None] * level).reshape(-1, 3)
    match = turns[few, main] @ phasor((units @ main_axes.T / periods[main]).astype(np.float32)) / units.shape[1]
    score = abs(match) + 0.1 * match.real  # Calibrated arrays have no offset, so a match without one is preferred.

    spread = Pose(extent_m * np.array([1, 1, _HEIGHT]), np.ones((rank, 3)), np.full(rank, 0.3))
    spread.axes[main, 2] = 0.1
    starts = []
    for place in score.max(1).argsort()[-_STARTS:]:
        best = score[place].argmax()
        axes, offsets = _regressed(turns[few], periods, units[place])
        axes[main] = main_axes[best]
        offsets[main] = periods[main] * np.angle(match[place, best]) / (2 * np.pi)
        array = ArrayModel.at(manifold, Pose(centres[place], axes, offsets), spread)
        starts.append(replace(array, aoa=array.aoa.with_spread(0.08, growth=0)))  # Wide, as the start is rough.
    return starts


def _regressed(turns: np.ndarray, periods: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes (rank, 3) and offsets (rank,), by ridge regression of the cosines, unwrapped about their mean, on units."""
    middle = np.angle(turns.mean(0)) / (2 * np.pi)
    unwrapped = periods * np.angle(turns * phasor(middle)) / (2 * np.pi)
    centred = units - units.mean(0)
    axes = np.linalg.solve(centred.T @ centred + 0.05 * np.eye(3), centred.T @ unwrapped).T
    return axes, periods * middle - axes @ units.mean(0)
