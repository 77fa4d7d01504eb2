"""Which samples and labels a model was trained on, so that they are recognised in any file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from channelchart.measurements import Anchors, Measurements
from channelchart.methods.levels import sample_levels
from channelchart.storage import storable
from channelchart.support.blocks import row_blocks


def sample_digests(csi: np.ndarray) -> np.ndarray:
    """A uint64 (samples,) that is equal for equal samples. Part of the model format: it must never change.

    The values have 8 bytes each, as complex64 has.
    """
    digests = np.empty(len(csi), np.uint64)
    place = np.arange(1, math.prod(csi.shape[1:]) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for rows in row_blocks(len(csi), len(place)):
        words = np.ascontiguousarray(csi[rows]).reshape(-1, len(place)).view(np.uint64) + place
        words *= (words >> np.uint64(32)) | np.uint64(1)
        digests[rows] = words.sum(axis=1)
    return digests


@storable("training-history")
@dataclass(frozen=True, eq=False)
class TrainingHistory:
    """The `sample_digests` of the training set (samples,), and of its anchors (anchors,).

    `labels` are digests of each sound anchor with its position and error; None where they were not recorded.
    """

    samples: np.ndarray
    anchors: np.ndarray
    labels: np.ndarray | None = None

    @classmethod
    def of(cls, measurements: Measurements, discounted: Sequence[int] = ()) -> Self:
        """The labels of the `discounted` rows are not recorded, so they never guide."""
        digests = sample_digests(measurements.csi)
        of_anchors = digests[measurements.anchors.index]
        labels = _label_digests(of_anchors, measurements.anchors)
        return cls(digests, of_anchors, labels[~np.isin(measurements.anchors.index, discounted)])

    def recognise(self, measurements: Measurements) -> tuple[np.ndarray, np.ndarray]:
        """Which of these samples were trained on, and which were anchors: two masks (samples,).

        Samples with no signal all look alike, so none of them is recognised.
        """
        digests, has_signal = sample_digests(measurements.csi), sample_levels(measurements.csi) > 0
        return has_signal & np.isin(digests, self.samples), has_signal & np.isin(digests, self.anchors)

    def admitted(self, measurements: Measurements) -> Anchors:
        """Their anchors, less those of samples that were trained on without them or with another label."""
        anchors = measurements.anchors
        if self.labels is None or not len(anchors):
            return anchors
        csi = measurements.csi[anchors.index]
        digests = sample_digests(csi)
        is_withheld = np.isin(digests, self.samples) & ~np.isin(_label_digests(digests, anchors), self.labels)
        # A silent anchor may be any sample, so it is doubted only in the company of ones that are surely withheld.
        is_sure = is_withheld & (sample_levels(csi) > 0)
        return anchors.chosen(~is_withheld) if is_sure.any() else anchors


def _label_digests(digests: np.ndarray, anchors: Anchors) -> np.ndarray:
    numbers = np.column_stack([anchors.positions_m, anchors.error_m]) + 0.0  # Adding 0 turns -0 into 0.
    return sample_digests(np.column_stack([digests, numbers.view(np.uint64)]))
