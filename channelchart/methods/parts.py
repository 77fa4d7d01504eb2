"""The parts of a method that a user may replace or add to: features, encoder, loss terms and constraints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from channelchart.charting.constraints import Constraints
from channelchart.charting.own_encoder import EncoderPlan
from channelchart.features.own import OwnFeatures
from channelchart.measurements import ANCHORS_FOR_A_FRAME

if TYPE_CHECKING:
    from channelchart.charting.terms import Term

PARTS = ("features", "encoder", "terms", "constraints")

Features = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Parts:
    """As `channelchart.fit` takes them, but with the constraints' points counted from the site's origin."""

    features: Callable[[np.ndarray], Any] | None = None
    encoder: Callable[..., Any] | None = None
    terms: Sequence[Term] = ()
    constraints: Sequence[Constraints] = ()

    def inputs(self, csi: np.ndarray, usual: Features) -> tuple[Features, np.ndarray, EncoderPlan | None]:
        """The features, their values (samples, features), and the plan of the encoder if it is the user's."""
        if self.features is None:
            features, values = usual, usual(csi)
            shape = values.shape[1:]
        else:
            features, values = OwnFeatures.fitted(self.features, csi)
            shape = features.mean.shape
        return features, values, None if self.encoder is None else EncoderPlan(self.encoder, shape)


def fix_a_frame(constraints: Sequence[Constraints]) -> bool:
    """Whether they tie a chart to the site. Distances among samples give a scale, but no origin and no north."""
    exact = [group.points for group in constraints if group.points is not None and not group.is_upper_bound]
    return bool(exact) and len(np.unique(np.concatenate(exact), axis=0)) >= ANCHORS_FOR_A_FRAME
