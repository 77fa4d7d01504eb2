"""Features of wideband CSI that depend on neither a sample's phase nor its clock offset."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from channelchart.features.angular import angular_dft
from channelchart.features.delay_search import delay_period_s
from channelchart.features.taps import DelayTaps
from channelchart.measurements import Measurements
from channelchart.storage import storable
from channelchart.support.blocks import map_blocks

Kind = Literal["covariance", "profile"]
MAX_PRODUCTS = 600  # Over all arrays and taps. The slow features cost the cube of this.
MAX_TAPS = 4


def is_levels(csi: np.ndarray) -> bool:
    """Whether each link of this CSI, or of its taps, is one number, of which only the level says anything."""
    return csi.shape[2:] == (1, 1)


def unit_taps(taps: np.ndarray) -> np.ndarray:
    """Taps (samples, arrays, antennas, taps) scaled to length 1 across the antennas. An empty tap stays 0."""
    return taps / np.maximum(np.linalg.norm(taps, axis=2, keepdims=True), 1e-18)


def link_levels_db(taps: np.ndarray) -> np.ndarray:
    """The power (samples, arrays) in dB of all of each link's taps; NaN for a link that heard nothing."""
    power = map_blocks(lambda block: (abs(block) ** 2).sum((2, 3)), taps)
    return 10 * np.log10(np.where(power > 0, power, np.nan))


def angle_delay_profile(taps: np.ndarray) -> np.ndarray:
    """The power in each beam and tap (samples, arrays, beams, taps), for antennas evenly spaced on a line."""
    return abs(angular_dft(taps)) ** 2


def antenna_pairs(antennas: int, count: int) -> np.ndarray:
    """At most `count` pairs (2, pairs) of different antennas; those closest in number come first."""
    pairs = np.array(np.triu_indices(antennas, 1))
    return pairs[:, np.argsort(pairs[1] - pairs[0], kind="stable")[:count]]


def covariance_features(taps: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The entries (samples, arrays, entries) of each tap's u u^H, for these antenna pairs and the diagonal.

    With all pairs, half the squared distance between two samples is their ADP dissimilarity.
    """
    unit = unit_taps(taps)
    products = np.float32(np.sqrt(2)) * unit[:, :, pairs[0]] * unit[:, :, pairs[1]].conj()
    return np.concatenate([products.real, products.imag, abs(unit) ** 2], 2).reshape(*taps.shape[:2], -1)


@storable("wideband-features")
@dataclass(frozen=True, eq=False)
class WidebandFeatures:
    """For each array: its taps' covariance or angle-delay profile, their log powers, and its delay among the arrays.

    `unheard_db` (arrays,) is the level that an array counts as having when it hears nothing. None leaves it unknown.
    """

    taps: DelayTaps
    pairs: np.ndarray
    kind: Kind
    shared_clock: bool
    power_floor: float = 1e-4  # Of the link's power, so that an empty tap has a finite logarithm.
    unheard_db: np.ndarray | None = None

    @classmethod
    def fitted(cls, measurements: Measurements, kind: Kind = "covariance", taps: int | None = None) -> Self:
        """By default, as many taps as hold signal, up to 4; a receiver with few antennas gets up to 16."""
        arrays, antennas = measurements.csi.shape[1:3]
        count = taps or int(np.clip(MAX_PRODUCTS // (2 * arrays * antennas), 1, max(MAX_TAPS, 16 // antennas)))
        found = DelayTaps.fitted(measurements.csi, measurements.frequencies_hz, count)
        pairs = antenna_pairs(antennas, max(1, MAX_PRODUCTS // (arrays * len(found.offsets_s))))
        return cls(found, pairs, kind, bool(measurements.shared_clock))

    def __call__(self, csi: np.ndarray) -> np.ndarray:
        """float32 (samples, features), NaN for what is unknown of an array that heard nothing."""
        return self.of_taps(*self.taps(csi))

    def strongest_taps(self, taps: np.ndarray) -> np.ndarray:
        """Those of the result of `self.taps` whose directions stand out from the noise: here, all."""
        return taps

    def of_taps(self, taps: np.ndarray, delays_s: np.ndarray) -> np.ndarray:
        """The same, from the result of `self.taps`."""
        power = (abs(taps) ** 2).sum(2)
        total = power.sum(-1, keepdims=True)
        if self.kind == "covariance":
            shapes = covariance_features(taps, self.pairs)
        else:
            shapes = np.sqrt(angle_delay_profile(unit_taps(taps))).reshape(*taps.shape[:2], -1)
        parts = [shapes, np.log(np.maximum(power + self.power_floor * total, 1e-30))]
        if self.shared_clock:
            turns = np.exp(2j * np.pi * delays_s[..., None] / delay_period_s(self.taps.tones_hz)) * (total > 0)
            parts.append(np.angle(turns * turns.sum(1, keepdims=True).conj()))
        features = np.concatenate(parts, 2, dtype=np.float32)
        unheard = np.full(features.shape[1:], np.nan, np.float32)
        if self.unheard_db is not None:
            count, first = power.shape[2], shapes.shape[2]
            unheard[:, first : first + count] = np.log(10 ** (self.unheard_db[:, None] / 10) / count)
        return np.where(total > 0, features, unheard).reshape(len(taps), -1)
