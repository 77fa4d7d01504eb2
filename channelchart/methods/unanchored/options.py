"""Settings of the methods that need no anchors."""

from typing import Annotated, Literal

from pydantic import Field

from channelchart.charting.options import BatchSize, Layers, NonNegative, Positive, Steps
from channelchart.support.settings import Settings

type Features = Literal["multipath", "covariance", "profile"]
type Dissimilarity = Literal["revisits", "learned", "adp"]


class TripletSettings(Settings):
    """`horizon_s` is the time for which a user stays nearby. Unless set, it, `taps` and `steps` follow the data."""

    features: Features = "covariance"
    taps: Annotated[int, Field(ge=1, le=21)] | None = None
    horizon_s: Positive | None = None
    layers: Layers = (64,)
    steps: Steps = 600
    batch_size: BatchSize = 256
    learning_rate: Positive = 1e-2
    input_noise: NonNegative = 0.02
    restarts: Annotated[int, Field(ge=1, le=1000)] = 2


class SiameseSettings(TripletSettings):
    """The graph links samples by `dissimilarity`. Each gives way to the next where the tracks do not suffice for it."""

    dissimilarity: Dissimilarity = "learned"
    neighbours: Annotated[int, Field(ge=2, le=500)] = 40
    graph_samples: Annotated[int, Field(ge=20, le=1_000_000)] = 4096
    landmarks: Annotated[int, Field(ge=3, le=2000)] = 64


class GeodesicSettings(SiameseSettings):
    features: Features = "multipath"
    dissimilarity: Dissimilarity = "revisits"
    landmarks: Annotated[int, Field(ge=3, le=2000)] = 128
    hops: Annotated[int, Field(ge=1, le=64)] = 4
    acceleration_weight: NonNegative = 0.2
    acceleration_spread: Positive = 0.025
    speed_weight: NonNegative = 0.5
    coverage_weight: NonNegative = 0.0


class BilaterationSettings(TripletSettings):
    """Levels count within `range_db` of the strong ones, and are compared if they differ by `gap_db`.

    Unless set, `margin_m` follows the distance between the receivers. `reach_m` says for each array how far it is in
    line of sight, from its centre towards -x, +x, -y and +y.
    """

    features: Features = "multipath"
    steps: Steps = 300
    restarts: Annotated[int, Field(ge=1, le=1000)] = 1
    gap_db: NonNegative = 3.0
    range_db: Positive = 40.0
    margin_m: NonNegative | None = None
    bilateration_weight: Positive = 1.0
    reach_m: tuple[tuple[NonNegative, NonNegative, NonNegative, NonNegative], ...] | None = None
    box_weight: NonNegative = 1.0


# The defaults that differ where each link is a level alone.
FOR_LEVELS = {
    "dissimilarity": "adp",  # An embedding of levels learns to tell the walks apart, not the places.
    "acceleration_spread": 0.06,  # Levels place a sample less sharply. With less, the chart shrinks to hide its noise.
    "acceleration_weight": 0.5,  # The wider spread pulls less.
    "coverage_weight": 2.0,
}
