"""The three methods as recipes of terms on the one training loop. Loading this module loads torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from channelchart.charting.charts import NetworkChart
from channelchart.charting.constraints import Constraints
from channelchart.charting.distance_terms import PathTerm
from channelchart.charting.level_term import Coverage
from channelchart.charting.network import Network
from channelchart.charting.terms import ConstraintTerm, Term
from channelchart.charting.time_terms import Acceleration, Contrast, SteadySpeed, Triplet
from channelchart.charting.training import Schedule, train
from channelchart.methods.unanchored.geodesics import Geodesics, find_geodesics
from channelchart.methods.unanchored.options import GeodesicSettings, SiameseSettings, TripletSettings
from channelchart.methods.unanchored.samples import USUAL_SAMPLES, Samples

_EMBEDDING_DIMENSIONS = 8
_SINGLE_SAMPLE_LAYERS = (128,)
_SPANS = (0.5, 0.8, 1.25)  # Horizons. Long spans see through noise, and short ones fit between turns.
_SOFTENING = 1.0  # Horizons.
_PATH_WEIGHTS = (0.2, 0.02)  # The graph finds the layout; the motion, which has no bias from gaps, then shapes it.
_ROUTE_WEIGHT = 0.5
_MILD = 2.4  # Times the spread of the acceleration.
# Horizons. Open halls give 0.06, and sites with walls 0.13 and more. The sharp motion terms would bend a chart that
# is so rough, to hide its noise.
_RESOLVED_SWERVE = 0.11


class _Swerve(Acceleration):
    """The penalty without the contrast, which would swell a corridor until its walkers no longer coincide."""

    CONTRAST_WEIGHT, CANDIDATES = 0.0, 1


@dataclass(frozen=True, eq=False)
class Run:
    """One restart: a network of the steady features, and its loss, which needs no positions."""

    network: Network
    loss: float
    geodesics: Geodesics


@dataclass(frozen=True, eq=False)
class Trainer:
    samples: Samples
    settings: TripletSettings
    rng: np.random.Generator
    device: str
    restart: int = 0
    routes: Geodesics | None = None
    last_terms: list[Term] = field(default_factory=list)  # A user's parts go on from these.

    def triplet(self) -> Run:
        self.samples.require_time("triplet")
        # Triplets cannot undo the twists of a random start. The graph serves only the start and the checks.
        geodesics = find_geodesics(self.samples, self.samples.steady_values[:, :8], SiameseSettings(), self.rng)
        return Run(*self.triplet_from(geodesics.rows, geodesics.start), geodesics)

    def triplet_from(self, rows: np.ndarray, start: np.ndarray, more: Sequence[Term] = ()) -> tuple[Network, float]:
        """The network and its loss after triplets and `more` terms, from these points (rows, 2)."""
        chart = self._chart_like(rows, start)
        pairs = self.samples.runs_of_sizes((0, 1), np.arange(1, 7) / 3)
        loss = self._train(chart, [Triplet(*pairs, self.settings.batch_size), *more], 2)
        return chart.frozen(), loss

    def siamese(self) -> Run:
        chart, geodesics = self._started()
        waypoints, lengths = geodesics.waypoints(1, self.rng)
        softening = max(float(np.quantile(lengths, 0.01)), 1e-2)
        loss = self._train(chart, [PathTerm(waypoints, lengths, softening, self.settings.batch_size)])
        return Run(chart.frozen(), loss, geodesics)

    def geodesic(self) -> Run:
        settings, samples = self.settings, self.samples
        assert isinstance(settings, GeodesicSettings)
        # Paths through noisy levels can mislead every restart alike, so every other one starts without them.
        chart, geodesics = self._started(from_features=bool(settings.coverage_weight and self.restart % 2))
        if self.routes:
            loss = self._along_routes(chart, self.routes, settings)
            if self._swerve(chart) > _RESOLVED_SWERVE:
                return Run(chart.frozen(), loss, geodesics)
        paths = PathTerm(*geodesics.waypoints(settings.hops, self.rng), _SOFTENING, settings.batch_size)
        coverage = self._coverage(chart, settings.coverage_weight)
        terms: list[Term] = [paths]
        if coverage:
            # Before the motion stiffens the chart, the levels settle on which side of a corridor each branch lies.
            terms.append(coverage)
            paths.weight = _PATH_WEIGHTS[-1]
            self._train(chart, terms, 1 / 3)
        # Motion would stretch the places that a few tracks visit against the rest, unless the levels hold the chart.
        if samples.reach == 1 or (samples.reach and coverage):
            weight, spread = samples.reach * settings.acceleration_weight, settings.acceleration_spread
            terms.append(Acceleration(*self._triples, 2 * settings.batch_size, weight, spread))
            terms.append(SteadySpeed(*self._pairs, settings.batch_size, samples.reach * settings.speed_weight))
        # On few samples the sharp motion terms are chaotic at the full rate: rounding would change the chart.
        pace = min(1.0, len(samples.values) / USUAL_SAMPLES)
        for weight in _PATH_WEIGHTS:
            paths.weight = weight
            loss = self._train(chart, terms, 1 / len(_PATH_WEIGHTS), pace)
        network = chart.frozen()
        return Run(network, coverage.misfit(network(samples.steady_values)) if coverage else loss, geodesics)

    def of_single_samples(self, points: np.ndarray) -> Network:
        """A network that maps each sample's own features, unaveraged, to these points (samples, 2)."""
        centre, scale = points.mean(0), float(points.std(0).max()) or 1.0
        widths = (*_SINGLE_SAMPLE_LAYERS, 2)
        chart = NetworkChart(self.samples.values, widths, "relu", self.rng, self.settings.input_noise)
        self._train(chart, [self._towards(np.arange(len(points)), (points - centre) / scale)])
        return chart.frozen().rescaled(scale, centre)

    @cached_property
    def _triples(self) -> tuple[np.ndarray, np.ndarray]:
        """The runs by which acceleration is judged. All terms share this one copy."""
        return self.samples.runs_of_sizes((-1, 0, 1), _SPANS)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for speed."""
        return self.samples.runs_of_sizes((0, 1), _SPANS)

    def _along_routes(self, chart: NetworkChart, routes: Geodesics, settings: GeodesicSettings) -> float:
        """Keeps the routes' lengths as straight distances, so that no corridor bends, under a mild motion."""
        triples, pairs = self._triples, self._pairs
        terms = [
            PathTerm(*routes.waypoints(1, self.rng), _SOFTENING, settings.batch_size, _ROUTE_WEIGHT),
            _Swerve(*triples, settings.batch_size, settings.acceleration_weight, _MILD * settings.acceleration_spread),
            SteadySpeed(*pairs, settings.batch_size, settings.speed_weight),
        ]
        return self._train(chart, terms, 1 / 2)

    def _swerve(self, chart: NetworkChart) -> float:
        """The median distance in horizons of a point from steady motion over the horizon around it."""
        rows, lags = self.samples.runs(-0.5, 0, 0.5)
        before, middle, after = chart.frozen()(self.samples.steady_values)[rows.T]
        steady = before + (after - before) * (lags[:, :1] / (lags[:, :1] - lags[:, 2:]))
        return float(np.median(np.linalg.norm(middle - steady, axis=1))) if len(rows) else 0.0

    def _started(self, from_features: bool = False) -> tuple[NetworkChart, Geodesics]:
        """The graph's shortest paths, and a network that starts as their Isomap or as the two slowest features."""
        settings, embedding = self.settings, None
        assert isinstance(settings, SiameseSettings)
        if self.routes:
            return self._chart_like(self.routes.rows, self.routes.start), self.routes
        # An embedding knows only the places that the tracks visit.
        if self.samples.reach == 1 and settings.dissimilarity != "adp":
            widths = (*settings.layers, _EMBEDDING_DIMENSIONS)
            encoder = NetworkChart(self.samples.values, widths, "relu", self.rng, settings.input_noise)
            pairs = self.samples.runs_of_sizes((0, 1), np.arange(1, 7) / 6)
            self._train(encoder, [Contrast(*pairs, settings.batch_size)], 2 / 3)
            embedding = encoder.frozen()(self.samples.steady_values)
        geodesics = find_geodesics(self.samples, embedding, settings, self.rng)
        start = geodesics.start
        if from_features:
            slowest = self.samples.slowest[geodesics.rows]
            start = slowest * (start.std() / (slowest.std() or 1))
        return self._chart_like(geodesics.rows, start), geodesics

    def _chart_like(self, rows: np.ndarray, points: np.ndarray) -> NetworkChart:
        chart = NetworkChart(self.samples.steady_values, (*self.settings.layers, 2), "tanh", self.rng)
        self._train(chart, [self._towards(rows, points)], 1 / 6)
        return chart

    def _coverage(self, chart: NetworkChart, weight: float) -> Coverage | None:
        if not weight or not self.samples.heights_db.size:
            return None
        start = chart.frozen()(self.samples.steady_values)
        return Coverage(self.samples.heights_db, start, max(1, self.settings.batch_size // 2), weight)

    def _towards(self, rows: np.ndarray, points: np.ndarray) -> Term:
        return ConstraintTerm(Constraints.fad(rows, points), 2 * self.settings.batch_size)

    def _train(self, chart: NetworkChart, terms: Sequence[Term], share: float = 1.0, pace: float = 1.0) -> float:
        schedule = Schedule(max(1, round(share * self.settings.steps)), pace * self.settings.learning_rate)
        self.last_terms[:] = terms
        return train(chart, terms, schedule, self.rng, self.device)
