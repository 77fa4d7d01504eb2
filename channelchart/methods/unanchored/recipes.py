"""The three methods as recipes of terms on the one training loop. Loading this module loads torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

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
from channelchart.support.errors import InputError

_EMBEDDING_DIMENSIONS = 8
_SINGLE_SAMPLE_LAYERS = (128,)
_SPANS = (0.5, 0.8, 1.25)  # Horizons. Long spans see through noise, and short ones fit between turns.
_SOFTENING = 1.0  # Horizons.
_PATH_WEIGHTS = (0.2, 0.02)  # The graph finds the layout; the motion, which has no bias from gaps, then shapes it.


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
    last_terms: list[Term] = field(default_factory=list)  # A user's parts go on from these.

    def triplet(self) -> Run:
        if not self.samples.horizon:
            raise InputError(
                f"triplet learns from time alone. {self.samples.notes[0]} Add or check `timestamps_s` and `track`, "
                "or use --method geodesic."
            )
        # Triplets cannot undo the twists of a random start. The graph serves only the start and the checks.
        geodesics = find_geodesics(self.samples, self.samples.steady_values[:, :8], SiameseSettings(), self.rng)
        chart = self._chart_like(geodesics.rows, geodesics.start)
        pairs = self.samples.runs_of_sizes((0, 1), np.arange(1, 7) / 3)
        loss = self._train(chart, [Triplet(*pairs, self.settings.batch_size)], 2)
        return Run(chart.frozen(), loss, geodesics)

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
            triples, pairs = samples.runs_of_sizes((-1, 0, 1), _SPANS), samples.runs_of_sizes((0, 1), _SPANS)
            weight, spread = samples.reach * settings.acceleration_weight, settings.acceleration_spread
            terms.append(Acceleration(*triples, 2 * settings.batch_size, weight, spread))
            terms.append(SteadySpeed(*pairs, settings.batch_size, samples.reach * settings.speed_weight))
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

    def _started(self, from_features: bool = False) -> tuple[NetworkChart, Geodesics]:
        """The graph's shortest paths, and a network that starts as their Isomap or as the two slowest features."""
        settings, embedding = self.settings, None
        assert isinstance(settings, SiameseSettings)
        # An embedding knows only the places that the tracks visit.
        if self.samples.reach == 1 and settings.dissimilarity == "learned":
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
