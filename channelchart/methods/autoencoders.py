"""The paper's three methods. They share their features, network and training, and differ only in constraints."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from channelchart.charting.constraints import Constraints
from channelchart.charting.network import Activation
from channelchart.charting.options import AutoencoderSettings, BatchSize, NonNegative, Positive, Share, Steps
from channelchart.features.angular import AngularFeatures
from channelchart.measurements import Measurements
from channelchart.methods.chart_locator import ChartLocator
from channelchart.methods.needs import ANCHORS, TOP_SPEED, TRACK, angular_variety
from channelchart.methods.parts import PARTS, Parts, fix_a_frame
from channelchart.methods.recipe import Fitted, Method
from channelchart.support.heap import release_freed_memory

PAPER_SAMPLES = 2048


class PaperSettings(AutoencoderSettings):
    """Unless they are set, `steps` grows with the root of the number of samples and `bands` follows the array."""

    sigma: Annotated[float, Field(ge=0.1)] = 0.7
    bands: Annotated[int, Field(ge=1)] | None = None
    smoothing: NonNegative = 0.4
    activation: Activation = "tanh"
    learning_rate: Positive = 0.03
    warm_up: Share = 0.5
    full_rate_inputs: Annotated[int, Field(ge=1)] | None = 40
    batch_size: BatchSize = 80
    steps: Steps = 700
    input_noise: NonNegative = 0.3
    anchor_weight: NonNegative = 1.0
    speed_weight: NonNegative = 3.0


def anchor_constraints(measurements: Measurements, settings: PaperSettings) -> Constraints:
    """FAD at distance 0. For a 3-D chart, anchors without a height stand at the users' height."""
    anchors = measurements.anchors
    points = np.column_stack([anchors.positions_m, np.full(len(anchors), measurements.user_height_m or 0.0)])
    return Constraints.fad(anchors.index, points[:, : settings.dimensions], weight=settings.anchor_weight)


def speed_constraints(measurements: Measurements, settings: PaperSettings) -> Constraints:
    """The paper's temporal "MAD": successive samples of one track are at most top speed times their gap apart."""
    pairs, gaps_s = measurements.pairs_in_time()
    assert measurements.max_speed_mps is not None
    return Constraints.mrd(pairs, measurements.max_speed_mps * gaps_s, weight=settings.speed_weight)


def _fit(
    builders: tuple[Callable[[Measurements, PaperSettings], Constraints], ...],
    measurements: Measurements,
    settings: PaperSettings,
    seed: int,
    device: str,
    **given: Any,
) -> Fitted:
    parts = Parts(**given)
    constraints = [*(build(measurements, settings) for build in builders), *parts.constraints]
    usual = AngularFeatures.fitted(measurements.csi, settings.sigma, settings.bands, settings.smoothing)
    growth = 1 if "steps" in settings.model_fields_set else max(1, len(measurements) / PAPER_SAMPLES) ** 0.5
    settings = settings.model_copy(update={"steps": round(settings.steps * growth), "bands": usual.bands})
    features, values, plan = parts.inputs(measurements.csi, usual)
    release_freed_memory()  # Torch is large, so it loads only when the features' temporaries are gone.
    from channelchart.charting.autoencoder import size_from_pairs, train_autoencoder

    size = size_from_pairs(values, constraints, settings, seed, device)
    trained = train_autoencoder(values, constraints, settings, seed, device, parts.terms, plan, size)
    in_metres = bool(builders) or fix_a_frame(constraints)
    return Fitted(ChartLocator(features, trained.encoder), in_metres, settings=settings)


VARIETY = angular_variety(PaperSettings().sigma, PaperSettings().smoothing)
PLAIN = Method(PaperSettings, partial(_fit, ()), (VARIETY,), PARTS)
FAD = Method(PaperSettings, partial(_fit, (anchor_constraints,)), (ANCHORS, VARIETY), PARTS)
FAD_MAD = Method(
    PaperSettings, partial(_fit, (anchor_constraints, speed_constraints)), (ANCHORS, TRACK, TOP_SPEED, VARIETY), PARTS
)
