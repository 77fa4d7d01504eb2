"""A user's function from CSI to features. A model's file holds its name and one result, never its code."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from channelchart.storage import storable
from channelchart.support.blocks import map_blocks, row_blocks
from channelchart.support.errors import InputError
from channelchart.support.user_code import name_of


@storable("own-features")
@dataclass(eq=False)
class OwnFeatures:
    """(function(CSI) - mean) / spread, flattened. A feature that is not finite takes its mean.

    Attributes:
        mean: of each feature, in the shape that the function gives one sample.
        probe, expected: one sample's CSI and its result, by which the function is recognised when it is given again.
    """

    name: str
    mean: np.ndarray
    spread: float
    probe: np.ndarray
    expected: np.ndarray
    function: Any = field(default=None, init=False)

    @classmethod
    def fitted(cls, function: Callable[[np.ndarray], Any], csi: np.ndarray) -> tuple[Self, np.ndarray]:
        """The features, and their values (samples, features) for this CSI."""
        name, raw = name_of(function), _evaluated(function, csi)
        is_live = map_blocks(lambda block: np.nan_to_num(block).any(axis=(1, 2, 3)), csi)
        known = np.ma.masked_invalid(raw[is_live], copy=False)
        mean, spread = known.mean(axis=0).filled(0), float(np.sqrt(known.var(axis=0).filled(0).mean()))
        if not spread > 1e-6 * abs(mean).max():
            raise InputError(f"features: {name} gives all samples the same features, or none that is finite.")
        row = slice(first := int(is_live.argmax()), first + 1)
        features = cls(name, mean, spread, csi[row].copy(), np.empty(0))
        values = features._standardised(raw)
        features.expected, features.function = values[row].copy(), function
        if not features._is_as_expected():
            raise InputError(
                f"features: {name} gives a sample other features alone than among others, so its position would "
                "depend on unrelated rows. Treat each row on its own, and draw no random numbers."
            )
        return features, values

    def bind(self, function: Callable[[np.ndarray], Any]) -> None:
        """Takes the function again after loading, if it is the same."""
        self.function = function
        if not self._is_as_expected():
            raise InputError(
                f"features: {name_of(function)} does not give the features that {self.name} gave when the model was "
                "fitted. Give the function as it was then, or fit again."
            )

    def __call__(self, csi: np.ndarray) -> np.ndarray:
        """float32 (samples, features)."""
        return self._standardised(_evaluated(self.function, csi))

    def _standardised(self, raw: np.ndarray) -> np.ndarray:
        values = np.nan_to_num((raw - self.mean) / self.spread, copy=False, posinf=0, neginf=0)
        return values.astype(np.float32).reshape(len(raw), -1)

    def _is_as_expected(self) -> bool:
        raw = _evaluated(self.function, self.probe)
        return raw.shape[1:] == self.mean.shape and np.allclose(self._standardised(raw), self.expected, 1e-3, 1e-3)


def _evaluated(function: Callable[[np.ndarray], Any], csi: np.ndarray) -> np.ndarray:
    """In blocks, each a copy in which missing values are 0."""
    blocks = []
    for rows in row_blocks(len(csi), csi[0].size):
        given = np.nan_to_num(csi[rows])
        with np.errstate(divide="ignore", invalid="ignore"):
            found = function(given)
        block = np.asarray(found.numpy(force=True) if hasattr(found, "requires_grad") else found)
        if block.ndim < 2 or len(block) != len(given) or not block.size or block.dtype.kind not in "biuf":
            raise InputError(
                f"features: {name_of(function)} must return real numbers of shape ({len(given)}, ...) for CSI of "
                f"shape {given.shape}; it gave {block.dtype} of shape {block.shape}. Stack the parts of complex ones."
            )
        blocks.append(block.astype(np.result_type(block, np.float32), copy=False))
    return np.concatenate(blocks)
