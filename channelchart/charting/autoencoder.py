"""The representation-constrained autoencoder, on any features."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from channelchart.charting.charts import Dense, NetworkChart
from channelchart.charting.constraints import Constraints
from channelchart.charting.network import Network
from channelchart.charting.options import AutoencoderSettings
from channelchart.charting.own_encoder import EncoderPlan, OwnEncoder
from channelchart.charting.terms import ConstraintTerm, Reconstruction, Term
from channelchart.charting.training import Schedule, train
from channelchart.support.blocks import joined, row_blocks
from channelchart.support.errors import InputError
from channelchart.support.seeds import stream


@dataclass(frozen=True)
class Autoencoder:
    """A trained autoencoder: `encoder` maps raw features to the constraints' units. `loss` is in normalised units."""

    encoder: Network | OwnEncoder
    loss: float


def train_autoencoder(
    features: np.ndarray,
    constraints: Sequence[Constraints],
    settings: AutoencoderSettings,
    seed: int = 0,
    device: str = "cpu",
    terms: Sequence[Term] = (),
    plan: EncoderPlan | None = None,
    size: float | None = None,
) -> Autoencoder:
    """Trains on `features` (samples, inputs) and keeps the restart of lowest loss.

    Features are centred and divided by one common spread, which keeps their geometry. The chart is trained in units
    where the constraints, or else the given `size`, span about 1; further `terms` see those units. `plan` is that of
    a user's encoder.
    """
    for group in constraints:
        group.check_fits(len(features), settings.dimensions)
    inputs, mean, spread = standardised(features)
    centre, scale = chart_frame(constraints, settings.dimensions)
    scale, runs = size or scale, []
    for restart in range(settings.restarts):
        rng = stream(seed, "autoencoder", restart)
        chart, recipe = build_autoencoder(
            inputs, [group.normalised(centre, scale) for group in constraints], settings, rng, plan
        )
        loss = train(chart, [*recipe, *deepcopy(terms)], schedule_of(settings), rng, device)
        runs.append(Autoencoder(chart.frozen_between(mean, spread, scale, centre), loss))
    return min(runs, key=lambda run: run.loss)


def size_from_pairs(
    features: np.ndarray, constraints: Sequence[Constraints], settings: AutoencoderSettings, seed: int, device: str
) -> float | None:
    """The spread of a free chart when it is scaled to the known distances; None if points or nothing fix the size.

    Odometry's steps are far shorter than the chart is wide. In their units the chart would have to grow a hundredfold
    in training, and it folds instead.
    """
    exact = [group for group in constraints if not group.is_upper_bound]
    if not exact or any(group.points is not None for group in constraints):
        return None
    for group in exact:
        group.check_fits(len(features), settings.dimensions)
    quick = settings.model_copy(
        update={"steps": max(1, settings.steps // 3), "restarts": 1, "reconstruction_weight": 1}
    )
    points = train_autoencoder(features, [], quick, seed, device).encoder(features)
    drawn = sum(np.linalg.norm(np.subtract(*points[group.rows.T]), axis=1).sum() for group in exact)
    known = sum(group.distances.sum() for group in exact)
    return float(np.sqrt(points.var(axis=0).mean()) * known / drawn) if drawn else None


def build_autoencoder(
    inputs: np.ndarray,
    constraints: Sequence[Constraints],
    settings: AutoencoderSettings,
    rng: np.random.Generator,
    plan: EncoderPlan | None = None,
) -> tuple[NetworkChart, list[Term]]:
    """The untrained encoder and its terms, for inputs and constraints that are already normalised."""
    widths = (*settings.layers, settings.dimensions)
    chart = NetworkChart(inputs, widths, settings.activation, rng, settings.input_noise, plan)
    decoder = Dense((*reversed(widths), inputs.shape[1]), settings.activation, rng)
    terms: list[Term] = [Reconstruction(inputs, decoder, settings.batch_size, settings.reconstruction_weight)]
    # A constraint on a pair costs two rows, so half as many make a batch of the same cost.
    terms += [ConstraintTerm(c, max(1, settings.batch_size // c.rows.shape[1]), settings.rho) for c in constraints]
    return chart, terms


def schedule_of(settings: AutoencoderSettings) -> Schedule:
    return Schedule(settings.steps, settings.learning_rate, settings.warm_up, settings.full_rate_inputs or math.inf)


def standardised(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """float32 features of mean 0 and mean square 1, with the mean (inputs,) and the spread that were removed."""
    mean = features.mean(axis=0, dtype=np.float64)
    blocks = [features[rows] for rows in row_blocks(*features.shape)]
    spread = math.sqrt(sum(np.square(block - mean).sum() for block in blocks) / features.size)
    if not spread > 1e-6 * abs(mean).max():
        raise InputError("All samples have the same features, so there is nothing to chart. Give samples that differ.")
    return joined((((block - mean) / spread).astype(np.float32) for block in blocks), len(features)), mean, spread


def chart_frame(constraints: Sequence[Constraints], dimensions: int) -> tuple[np.ndarray, float]:
    """The chart's centre (dimensions,) and size: those of the fixed points, or else the typical distance."""
    fixed = [group.points for group in constraints if group.points is not None]
    points = np.concatenate(fixed) if fixed else np.zeros((1, dimensions))
    centre, spread = points.mean(axis=0), float(np.sqrt(points.var(axis=0).mean()))
    exact = [group for group in constraints if not group.is_upper_bound]
    # Bounds may be far looser than the chart is large, so they set its size only when nothing else does.
    sizes = [max([spread, *map(_typical_distance, exact)]), *map(_typical_distance, constraints), 1.0]
    return centre, next(size for size in sizes if size > 0)


def _typical_distance(constraints: Constraints) -> float:
    # Two points of unit variance in each of two coordinates are 2 apart, in the mean square.
    return float(np.sqrt(np.mean(constraints.distances**2))) / 2
