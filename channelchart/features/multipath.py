"""Features of all of a link's paths, weak ones included, which tell places apart where walls block the direct one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from channelchart.features.taps import band_hz, candidate_offsets_s, surveyed_rows
from channelchart.features.wideband import WidebandFeatures
from channelchart.measurements import Measurements
from channelchart.storage import storable

_WINDOW_CELLS = (-3.5, 8.5)  # Of delay resolution, around the strongest arrival.
_QUIETEST = 0.05  # The quantile of links whose weak taps count as noise.
_LEAST_NOISE = 1e-6  # Of the median link's strongest tap, for CSI that has no noise.


def log_covariance(taps: np.ndarray, noise: float) -> np.ndarray:
    """The matrix logarithm (..., antennas, antennas) of I + H Hᴴ / noise, for taps H (..., antennas, taps).

    It holds each direction's power on a scale of decibels, so a weak path counts nearly as much as a strong one, and
    a link that drowns in the noise gives 0. Distances between such logarithms are the log-Euclidean metric.
    """
    paths = taps / np.float32(np.sqrt(noise))
    if paths.shape[-1] < paths.shape[-2]:
        # With H = U S Vᴴ, this is H V diag(log(1 + s²) / s²) Vᴴ Hᴴ, which spares a large array its large matrix.
        powers, mixtures = np.linalg.eigh(_adjoint(paths) @ paths)
        powers = np.maximum(powers, 1e-6)
        directions, weights = paths @ mixtures, np.log1p(powers) / powers
    else:
        powers, directions = np.linalg.eigh(paths @ _adjoint(paths))
        weights = np.log1p(np.maximum(powers, 0))
    return (directions * weights[..., None, :]) @ _adjoint(directions)


@storable("multipath-features")
@dataclass(frozen=True, eq=False, kw_only=True)
class MultipathFeatures(WidebandFeatures):
    """The wideband features of the `strongest` taps, and each array's `log_covariance` and log power in all `taps`.

    `noise` is the power of the noise in one tap of one antenna.
    """

    strongest: np.ndarray
    noise: float

    @classmethod
    def extending(cls, narrow: WidebandFeatures, measurements: Measurements) -> Self:
        """From the features of the strongest taps alone."""
        tones_hz, strong_s = narrow.taps.tones_hz, narrow.taps.offsets_s
        window_s = candidate_offsets_s(tones_hz)
        cells = window_s * band_hz(tones_hz)
        offsets_s = np.union1d(strong_s, window_s[(cells > _WINDOW_CELLS[0]) & (cells < _WINDOW_CELLS[1])])
        taps = replace(narrow.taps, offsets_s=offsets_s)
        return cls(
            **vars(replace(narrow, taps=taps)),
            strongest=np.searchsorted(offsets_s, strong_s),
            noise=_noise(taps(surveyed_rows(measurements.csi))[0]),
        )

    def strongest_taps(self, taps: np.ndarray) -> np.ndarray:
        return taps[..., self.strongest]

    def of_taps(self, taps: np.ndarray, delays_s: np.ndarray) -> np.ndarray:
        logarithm = log_covariance(taps, self.noise * taps.shape[3] / 2)
        products, diagonal = logarithm[:, :, *self.pairs], logarithm.diagonal(0, 2, 3).real
        profile = np.log1p((abs(taps) ** 2).mean(2) / np.float32(self.noise))
        features = np.concatenate([products.real, products.imag, diagonal, profile], 2, dtype=np.float32)
        if self.unheard_db is None:
            features[~taps.any((2, 3))] = np.nan
        return np.c_[super().of_taps(self.strongest_taps(taps), delays_s), features.reshape(len(taps), -1)]


def _noise(taps: np.ndarray) -> float:
    """The mean power in the weaker half of the taps, on the links where that is least."""
    power = np.sort((abs(taps[taps.any((2, 3))]) ** 2).mean(1), axis=1)
    if not len(power):
        return 1.0
    weak = power[:, : max(1, power.shape[1] // 2)].mean(1)
    return float(max(np.quantile(weak, _QUIETEST), _LEAST_NOISE * np.median(power[:, -1])))


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)
