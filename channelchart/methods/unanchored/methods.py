"""`siamese`, `triplet` and `geodesic`: restarts, checks, and the locator that they share."""

from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.linalg import orthogonal_procrustes

from channelchart.features.wideband import is_levels
from channelchart.measurements import Measurements
from channelchart.methods.chart_locator import ChartLocator
from channelchart.methods.parts import PARTS, Parts, fix_a_frame
from channelchart.methods.recipe import Fitted, Method
from channelchart.methods.unanchored.checks import chart_warnings
from channelchart.methods.unanchored.needs import DENSE_TRACKS, TRACKS, VARIETY
from channelchart.methods.unanchored.options import FOR_LEVELS, GeodesicSettings, SiameseSettings, TripletSettings
from channelchart.methods.unanchored.routes import find_routes
from channelchart.methods.unanchored.samples import USUAL_SAMPLES, Samples, prepare
from channelchart.support.seeds import stream


def best_turn(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The rotation or mirror (2, 2) that makes `points` (samples, 2) most like `target`, whatever their sizes."""
    return orthogonal_procrustes(points - points.mean(0), target)[0]


def fit_chart(
    recipe: Literal["siamese", "triplet", "geodesic"],
    measurements: Measurements,
    settings: TripletSettings,
    seed: int,
    device: str,
    **given: Any,
) -> Fitted:
    """Keeps the restart of lowest loss among those that show the fewest signs of a bad chart."""
    samples = prepare(measurements, settings)
    settings = suited(settings, samples)
    routes = find_routes(samples, settings, stream(seed, "routes"))
    if routes and "restarts" not in settings.model_fields_set:
        settings = settings.model_copy(update={"restarts": 1})  # All would start from the same layout.
    from channelchart.methods.unanchored.recipes import Trainer

    results = []
    for restart in range(settings.restarts):
        trainer = Trainer(samples, settings, stream(seed, recipe, restart), device, restart, routes)
        run = getattr(trainer, recipe)()
        points, graph = run.network(samples.steady_values), run.geodesics
        warnings = chart_warnings(points[graph.rows], graph.paths)
        results.append(((len(warnings), run.loss), points, graph.notes + warnings, trainer.last_terms if given else []))
        del trainer  # With its terms, which are large.
    _, points, notes, terms = min(results, key=lambda result: result[0])
    parts, rng = Parts(**given), stream(seed, "single samples")
    if given:
        from channelchart.methods.with_parts import Charted, train_with_parts

        charted = Charted(samples.features, samples.live, points, terms, settings.steps, settings.learning_rate)
        locator = train_with_parts(parts, measurements.csi, charted, rng, device)
    else:
        # Turned to match the two slowest features, so that another seed gives the same view of the area.
        points = (points - points.mean(0)) @ best_turn(points, samples.slowest)
        locator = ChartLocator(samples.features, Trainer(samples, settings, rng, device).of_single_samples(points))
    return Fitted(locator, fix_a_frame(parts.constraints), samples.notes + notes, with_findings(settings, samples))


def with_findings[S: TripletSettings](settings: S, samples: Samples) -> S:
    """With the values that were taken from the data filled in."""
    horizon_s = samples.horizon and float(np.float32(samples.horizon * samples.timeline.step_s))
    return settings.model_copy(update={"taps": samples.taps.shape[3], "horizon_s": horizon_s})


def suited[S: TripletSettings](settings: S, samples: Samples) -> S:
    """With the defaults that suit these samples, for all that the user has not set."""
    growth = np.clip(np.sqrt(len(samples.live) / USUAL_SAMPLES), 0.25, 3)
    defaults = {"steps": round(settings.steps * growth), **(FOR_LEVELS if is_levels(samples.taps) else {})}
    unset = type(settings).model_fields.keys() - settings.model_fields_set
    return settings.model_copy(update={name: value for name, value in defaults.items() if name in unset})


SIAMESE = Method(SiameseSettings, partial(fit_chart, "siamese"), (VARIETY,), PARTS)
TRIPLET = Method(TripletSettings, partial(fit_chart, "triplet"), (VARIETY, TRACKS, DENSE_TRACKS), PARTS)
GEODESIC = Method(GeodesicSettings, partial(fit_chart, "geodesic"), (VARIETY,), PARTS)
