"""Classical dimensionality reduction of the paper's features. All four methods place new samples in the same way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from channelchart.charting.options import Dimensions, NonNegative, Positive
from channelchart.features.angular import AngularFeatures
from channelchart.graph import DistanceGraph, isomap, join_pieces, landmark_paths
from channelchart.graph.interpolation import RIDGE, interpolate
from channelchart.measurements import Measurements
from channelchart.methods.autoencoders import VARIETY, PaperSettings
from channelchart.methods.needs import are_varied
from channelchart.methods.recipe import Estimate, Fitted, LocateOptions, Method
from channelchart.storage import storable
from channelchart.support.errors import InputError
from channelchart.support.seeds import stream
from channelchart.support.settings import Settings

Neighbours = Annotated[int, Field(ge=1, le=1000)]
# Chart points (samples, dimensions), and notes for the user.
Reduced = tuple[np.ndarray, tuple[str, ...]]

_PAPER = PaperSettings()


class BaselineSettings(Settings):
    """Of more than `max_samples`, a random choice is charted and the rest are placed like new samples."""

    sigma: Annotated[float, Field(ge=0.1)] = _PAPER.sigma
    bands: Annotated[int, Field(ge=1)] | None = None
    smoothing: NonNegative = _PAPER.smoothing
    dimensions: Dimensions = 2
    max_samples: Annotated[int, Field(ge=4)] = 20_000
    placing_neighbours: Neighbours = 10


class SammonSettings(BaselineSettings):
    steps: Annotated[int, Field(ge=1, le=100_000)] = 100


class IsomapSettings(BaselineSettings):
    neighbours: Neighbours = 20
    landmarks: Annotated[int, Field(ge=4, le=5000)] = 256


class EigenmapsSettings(BaselineSettings):
    neighbours: Neighbours = 20
    width: Positive | None = None


@storable("baseline-locator")
@dataclass(frozen=True)
class BaselineLocator:
    """The training samples' features `known` (samples, features) and chart `points` (samples, dimensions)."""

    features: AngularFeatures
    known: np.ndarray
    points: np.ndarray
    neighbours: int
    ridge: float = RIDGE

    def estimate(self, measurements: Measurements, options: LocateOptions) -> Estimate:
        features = self.features(measurements.csi)
        return Estimate(interpolate(self.known, self.points, features, self.neighbours, self.ridge))


def principal_components(features: np.ndarray, dimensions: int = 2) -> np.ndarray:
    """The rows of `features` on their axes of greatest variance: (samples, dimensions)."""
    from sklearn.decomposition import PCA

    kept = min(dimensions, *features.shape)
    points = PCA(kept, random_state=0).fit_transform(features.astype(float))
    return np.pad(points, ((0, 0), (0, dimensions - kept)))


def _pca(features: np.ndarray, settings: BaselineSettings, generator: np.random.Generator) -> Reduced:
    return principal_components(features, settings.dimensions), ()


def _sammon(features: np.ndarray, settings: SammonSettings, generator: np.random.Generator) -> Reduced:
    from channelchart.graph.sammon import sammon_graph, sammon_mapping

    start = principal_components(features, settings.dimensions)
    return sammon_mapping(sammon_graph(features, generator), start, settings.steps), ()


def _isomap(features: np.ndarray, settings: IsomapSettings, generator: np.random.Generator) -> Reduced:
    graph, notes = join_pieces(DistanceGraph.from_neighbours(features, settings.neighbours), features)
    return isomap(landmark_paths(graph, settings.landmarks, generator), settings.dimensions), notes


def _eigenmaps(features: np.ndarray, settings: EigenmapsSettings, generator: np.random.Generator) -> Reduced:
    from channelchart.graph.spectral import eigenmaps

    graph, notes = join_pieces(DistanceGraph.from_neighbours(features, settings.neighbours), features)
    return eigenmaps(graph, settings.dimensions, settings.width), notes


def _fit(
    reduce: Callable[[np.ndarray, Any, np.random.Generator], Reduced],
    measurements: Measurements,
    settings: BaselineSettings,
    seed: int,
    device: str,
) -> Fitted:
    generator = stream(seed, "baseline")
    features = AngularFeatures.fitted(measurements.csi, settings.sigma, settings.bands, settings.smoothing)
    known = features(measurements.csi)
    # Copies of a parked user would be each other's only neighbours, and silent samples say nothing of a place.
    known = known[np.sort(np.unique(known, axis=0, return_index=True)[1])]
    known = known[known.any(axis=1)]
    if not are_varied(known):
        raise InputError("All samples have the same features, so there is nothing to chart. Give samples that differ.")
    known = known[np.sort(generator.permutation(len(known))[: settings.max_samples])]
    points, notes = reduce(known, settings, generator)
    # The sign of an eigenvector is arbitrary; this makes it follow from the data.
    points *= np.where((points**3).sum(axis=0) < 0, -1, 1)
    locator = BaselineLocator(features, known, points, settings.placing_neighbours)
    return Fitted(locator, False, notes, settings.model_copy(update={"bands": features.bands}))


PCA = Method(BaselineSettings, partial(_fit, _pca), (VARIETY,))
SAMMON = Method(SammonSettings, partial(_fit, _sammon), (VARIETY,))
ISOMAP = Method(IsomapSettings, partial(_fit, _isomap), (VARIETY,))
EIGENMAPS = Method(EigenmapsSettings, partial(_fit, _eigenmaps), (VARIETY,))
