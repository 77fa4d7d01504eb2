"""How well a survey's bearings agree with each other and with the anchors, before anything is fitted to them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from channelchart.measurements import Anchors
from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.line_of_sight import LineOfSight
from channelchart.positioning.calibration.pose import Pose
from channelchart.positioning.calibration.receiver import is_present

_ANCHORS = 200  # Enough for a mean to a tenth of a nat.
_FOLDS = 4  # The users' density is held out, or a claim would gain by scattering them.
_ROUGH_TURN_RAD = 0.025  # A survey that is off by a degree or two is rough, not wrong.
_MOST_LOS = 0.9  # Even the loudest links are echoes now and then.
_LEVEL_BY_RANGE = 0.6  # The correlation of a level with the log of the range, at a site with much shadowing.
_TABLES_KEPT = 128  # Of a megabyte each.
_OFF_LAYOUT = 0.1  # Wavelengths, RMS. Antennas that miss a layout by more are of another make.


@dataclass(frozen=True, eq=False)
class Claim:
    """That the antennas are at `antennas_m` (arrays, antennas, 3) and the users at `height_m`.

    Of the arrays whose numbers are `left_out`, nothing is claimed.
    """

    antennas_m: np.ndarray
    height_m: float
    left_out: frozenset[int] = frozenset()


class Agreement(NamedTuple):
    """Mean log-likelihoods of a sample's bearings, in nats over those of unrelated ones.

    Attributes:
        mutual: wherever they meet, with the levels if those agree. It is 0 if the arrays do not triangulate.
        anchored: at the anchors, shrunk towards 0 if those are few.
        misses: (arrays,) how far each array's log-likelihood lies below its own best, where the bearings meet.
        positions: (samples, 2) where they meet.
    """

    mutual: float
    anchored: float
    misses: np.ndarray
    positions: np.ndarray

    @property
    def total(self) -> float:
        """Anchors can only speak for a claim: where they fit none, they may be what is wrong."""
        return self.mutual + max(0.0, self.anchored)


class Crosscheck:
    """Scores any `Claim` on the same few links, so that claims can be compared:

        mutual = mean_i log Σ_x ρ(x) Π_a [P(LoS) p_AoA(link_ia | u_a(x)) / b(link_ia) + 1 - P(LoS)].

    The users' density ρ is a smooth one that is fitted to the other samples. The background b is the array's density
    of that link among its other links, which no claim changes.

    It takes the surveyed `arrays`, their `links` (samples, arrays) and the `anchors` among those samples. So many
    `samples` are searched for on a grid that is so many cells `across`.
    """

    def __init__(
        self,
        arrays: tuple[ArrayModel, ...],
        links: np.ndarray,
        anchors: Anchors,
        wavelength_m: float,
        samples: int,
        across: int,
    ) -> None:
        self.arrays, self.wavelength_m = arrays, wavelength_m
        self.indices = [array.manifold.index for array in arrays]
        deployment, los = Deployment(arrays), np.column_stack([_los_chance(link) for link in links.T])
        self.free = _clearest(los, samples) if deployment.can_triangulate else np.zeros(0, int)
        self.anchors = anchors.chosen(slice(None, None, 1 + len(anchors) // _ANCHORS))
        rows = np.r_[self.free, self.anchors.index]
        self.links, self.los = links[rows], los[rows]
        levels_db = links["level_db"].T
        self.levels = np.nan_to_num(_standardised(levels_db[:, self.free], levels_db)).T
        self.backgrounds = [_background(array, link[rows], link) for array, link in deployment.each(links)]
        self.points = _warped_grid(deployment.centres_m[:, :2], across)
        self.cell_m = float(np.diff(self.points[across // 2, :, 0]).min())
        self._terms = lru_cache(_TABLES_KEPT)(self._log_terms)

    def fits_layouts(self, claim: Claim) -> bool:
        """Whether each array's antennas are a linear map of the layout that its links were read with."""
        for array in self.arrays:
            layout, places_m = array.manifold.layout, claim.antennas_m[array.manifold.index]
            offsets = (places_m - places_m.mean(0)) / self.wavelength_m
            misses = offsets - layout @ np.linalg.lstsq(layout, offsets)[0]
            if np.sqrt((misses**2).sum(1).mean()) > _OFF_LAYOUT * max(1, offsets.std() / layout.std()):
                return False
        return True

    def __call__(self, claim: Claim) -> Agreement:
        terms = {
            slot: self._terms(slot, claim.antennas_m[index].tobytes(), claim.height_m)
            for slot, index in enumerate(self.indices)
            if index not in claim.left_out
        }
        at_anchors = sum(float(logs.sum()) for _, logs in terms.values())
        anchored = at_anchors / (len(self.anchors) + 10)  # A few anchors may all lie behind a wall.
        misses = np.zeros(len(self.arrays))
        if not len(self.free) or len(terms) < 2:
            return Agreement(0.0, anchored, misses, np.zeros((len(self.free), 2)))
        bearings = np.add.reduce([logs for logs, _ in terms.values()])
        mutual, cells = _marginal(bearings, len(self.points))
        with_levels = _marginal(bearings + self._level_terms(claim, cells), len(self.points))
        if with_levels[0] > mutual:  # Gain control may have left nothing in the levels.
            mutual, cells = with_levels
        for slot, (logs, _) in terms.items():
            misses[slot] = np.mean(logs.max(1) - logs[np.arange(len(cells)), cells])
        return Agreement(mutual, anchored, misses, self.points.reshape(-1, 2)[cells])

    def _log_terms(self, slot: int, antennas: bytes, height_m: float) -> tuple[np.ndarray, np.ndarray]:
        """One array's log-likelihood on the grid (samples, cells), and at the anchors (anchors,)."""
        array, places_m = self.arrays[slot], np.frombuffer(antennas).reshape(-1, 3)
        centre_m = places_m.mean(0)
        axes = np.linalg.lstsq(array.manifold.layout, (places_m - centre_m) / self.wavelength_m)[0]
        pose = Pose(centre_m - [0, 0, height_m], axes, np.zeros(len(axes)))
        stretch = np.linalg.norm(axes, axis=1).max()
        rough = np.hypot(_ROUGH_TURN_RAD * stretch, array.prior_spread.offsets.min() / 2)

        def terms(rows: slice, cosines: np.ndarray, blur: np.ndarray) -> np.ndarray:
            density = array.aoa.density(self.links[rows, slot], cosines, np.hypot(blur, rough).astype(np.float32))
            los = self.los[rows, slot, None]
            return np.log(los / self.backgrounds[slot][rows, None] * density + (1 - los))

        cosines = pose.view(self.points, np.float32)[0]
        steps = np.max([np.hypot(*np.gradient(cosine)) for cosine in cosines], 0)
        on_grid = terms(slice(len(self.free)), cosines.reshape(len(cosines), 1, -1), steps.reshape(1, -1) / 3)
        cosines, distance = pose.view(self.anchors.positions_m[:, None, :2], np.float32)
        at_anchors = terms(slice(len(self.free), None), cosines, stretch * self.anchors.error_m[:, None] / distance)
        return on_grid, at_anchors[:, 0]

    def _level_terms(self, claim: Claim, cells: np.ndarray) -> np.ndarray:
        """Σ_a log N(z_a; -r g_a(x), 1 - r²) / N(z_a; 0, 1), as (samples, cells): louder links come from nearer.

        z is the level and g the log of the range, both standardised, g over users in these `cells` (samples,).
        """
        offsets_m = self.points.reshape(-1, 2) - claim.antennas_m[self.indices].mean(1)[:, None, :2]
        ranges = np.log((offsets_m**2).sum(2) + self.cell_m**2)
        g, z, r = _standardised(ranges, ranges[:, cells]), self.levels, _LEVEL_BY_RANGE
        present = (z != 0).astype(np.float32)
        squares = r**2 * (present @ g**2 + (z**2).sum(1, keepdims=True)) + 2 * r * z @ g
        return -squares / (2 * (1 - r**2)) - present.sum(1, keepdims=True) * math.log(1 - r**2) / 2


def _standardised(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Each row of values (k, n), by the mean and deviation of that row of `usual` (k, m), within ±2.5."""
    usual = np.ma.masked_invalid(usual)
    middle, spread = usual.mean(1, keepdims=True).filled(0), usual.std(1, keepdims=True).filled(0)
    return np.clip((values - middle) / (spread + 1e-3), -2.5, 2.5).astype(np.float32)


def _los_chance(link: np.ndarray) -> np.ndarray:
    return _MOST_LOS * LineOfSight.prior(link["level_db"], np.zeros((1, 2))).chance(link["level_db"])


def _clearest(los: np.ndarray, count: int) -> np.ndarray:
    """Rows from all over the file, from each stretch the one with most lines of sight (samples, arrays)."""
    stretches = np.array_split(np.arange(len(los)), min(count, len(los)))
    return np.array([rows[los[rows].sum(1).argmax()] for rows in stretches])


def _background(array: ArrayModel, link: np.ndarray, others: np.ndarray) -> np.ndarray:
    """b (n,): the density of these links (n,), were the user in the direction of any of the `others`."""
    others = others[is_present(others)]
    if not len(others):
        return np.ones(len(link), np.float32)
    cosines = others["cosines"][:: 1 + len(others) // 300, 0, : array.manifold.rank]
    blur = np.full((1, 1), _ROUGH_TURN_RAD, np.float32)
    return array.aoa.density(link, cosines.T[:, None], blur).mean(1) + 1e-6


def _warped_grid(centres_m: np.ndarray, across: int) -> np.ndarray:
    """Points (across, across, 2): even between the arrays at `centres_m` (arrays, 2), and ever sparser far beyond."""
    steps = np.linspace(-1, 1, across)
    even = np.stack(np.meshgrid(steps, steps), -1)
    warped = even * (1 + 4 * np.linalg.norm(even, axis=2, keepdims=True) ** 6)  # Reaches 5 to 50 extents.
    return (centres_m.min(0) + centres_m.max(0)) / 2 + (np.ptp(centres_m, axis=0).max() or 1.0) * warped


def _marginal(logs: np.ndarray, across: int) -> tuple[float, np.ndarray]:
    """For log-likelihoods (samples, cells): the mean log marginal under the users' density, and each likeliest cell."""
    best, rows = logs.max(1, keepdims=True), np.arange(len(logs))
    chances, fold = np.exp(np.maximum(logs - best, -30)), rows % _FOLDS
    teaches = (fold != np.arange(_FOLDS)[:, None]).astype(np.float32)
    smoothing = gaussian_filter1d(np.eye(across, dtype=np.float32), across / 32)  # A twelfth of the arrays' extent.
    density = np.ones((_FOLDS, across * across), np.float32)
    for _ in range(4):  # Expectation-maximisation.
        density = density * ((teaches / (density @ chances.T)) @ chances)
        density = (smoothing @ density.reshape(-1, across, across) @ smoothing).reshape(_FOLDS, -1) + 1e-4
        density /= density.sum(1, keepdims=True)
    joint = chances * density[fold]
    return float(np.mean(best[:, 0] + np.log(joint.sum(1)))), joint.argmax(1)
