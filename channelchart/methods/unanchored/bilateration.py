"""`bilateration`: a triplet chart in metres, on which a user is nearer to the receiver that hears it better."""

import numpy as np
from scipy.spatial.distance import pdist

from channelchart.features.wideband import link_levels_db
from channelchart.measurements import Measurements
from channelchart.methods.chart_locator import ChartLocator
from channelchart.methods.recipe import Fitted, Method
from channelchart.methods.unanchored.methods import suited, with_findings
from channelchart.methods.unanchored.needs import DENSE_TRACKS, SURVEY, TRACKS, VARIETY, receivers_m
from channelchart.methods.unanchored.options import BilaterationSettings
from channelchart.methods.unanchored.samples import Samples, prepare
from channelchart.support.errors import InputError
from channelchart.support.seeds import stream

_UNIT = 0.05  # Of the mean distance between receivers. It is the margin of the triplets, and by default of the levels.
_USUAL_PEAK = 0.9  # The quantile of all levels from which `range_db` counts down.
_TOO_OFTEN_BROKEN = 0.25


def _fit(measurements: Measurements, settings: BilaterationSettings, seed: int, device: str) -> Fitted:
    samples, places_m = prepare(measurements, settings), receivers_m(measurements)
    samples.require_time("bilateration")
    from channelchart.charting.terms import Term
    from channelchart.methods.unanchored.receiver_terms import Bilateration, WithinBox
    from channelchart.methods.unanchored.recipes import Trainer

    settings, unit_m = suited(settings, samples), _UNIT * float(pdist(places_m).mean())
    margin_m = unit_m if settings.margin_m is None else settings.margin_m
    places, levels_db = places_m / unit_m, _strong_levels_db(samples, settings.range_db)
    trios = _ranked(levels_db, places, settings)
    terms: list[Term] = [
        Bilateration(trios, places, margin_m / unit_m, settings.batch_size, settings.bilateration_weight)
    ]
    if settings.reach_m is not None:
        rows = np.flatnonzero(np.isfinite(levels_db).any(1))
        boxes = _boxes_m(places_m, settings.reach_m)[np.nanargmax(levels_db[rows], 1)] / unit_m
        terms.append(WithinBox(rows, boxes, settings.batch_size, settings.box_weight))

    def trainer(stage: str, *keys: int) -> Trainer:
        return Trainer(samples, settings, stream(seed, stage, *keys), device)

    start = _weighted_centres(levels_db, places)
    runs = [trainer("bilateration", restart).triplet_from(*start, terms) for restart in range(settings.restarts)]
    points_m = unit_m * min(runs, key=lambda run: run[1])[0](samples.steady_values)
    locator = ChartLocator(samples.features, trainer("single samples").of_single_samples(points_m))
    used = with_findings(settings, samples).model_copy(update={"margin_m": float(np.float32(margin_m))})
    return Fitted(locator, True, _doubts(points_m, places_m, trios), used)


def _strong_levels_db(samples: Samples, range_db: float) -> np.ndarray:
    """The levels (samples, arrays); NaN for those too weak to have come along a direct path."""
    levels_db = link_levels_db(samples.taps)
    return np.where(levels_db > np.nanquantile(levels_db, _USUAL_PEAK) - range_db, levels_db, np.nan)


def _ranked(levels_db: np.ndarray, places: np.ndarray, settings: BilaterationSettings) -> np.ndarray:
    """Each sample, stronger receiver and weaker receiver (k, 3). Sectors of one mast say nothing of distance."""
    apart = np.linalg.norm(places[:, None] - places, axis=2) > 1
    trios = []
    for stronger, others in enumerate(apart):
        rows, weaker = np.nonzero(others & (levels_db[:, [stronger]] - levels_db > settings.gap_db))
        trios.append(np.c_[rows, np.full(len(rows), stronger), weaker].astype(np.int32))
    if not any(map(len, trios)):
        raise InputError(
            f"No sample is heard at two receivers whose levels differ by gap_db = {settings.gap_db:g} and lie within "
            f"range_db = {settings.range_db:g} of the strong ones. Lower gap_db or raise range_db. If each link was "
            "scaled to one level, as by automatic gain control, restore the levels or use --method auto."
        )
    return np.concatenate(trios)


def _boxes_m(places_m: np.ndarray, reach_m: tuple[tuple[float, float, float, float], ...]) -> np.ndarray:
    """The lower and upper corners (arrays, 2, 2) of where each receiver is in line of sight."""
    if len(reach_m) != len(places_m):
        raise InputError(
            f"reach_m has {len(reach_m)} boxes, but there are {len(places_m)} arrays. Give each array its reach "
            "in metres towards [-x, +x, -y, +y]."
        )
    return places_m[:, None] + np.reshape(reach_m, (-1, 2, 2)).swapaxes(1, 2) * [[-1], [1]]


def _weighted_centres(levels_db: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The samples (k,) with a strong link, and the mean (k, 2) of the receivers' places weighted by amplitude."""
    rows = np.flatnonzero(np.isfinite(levels_db).any(1))
    weights = np.nan_to_num(10 ** (levels_db[rows] / 20))
    return rows, weights @ places / weights.sum(1, keepdims=True)


def _doubts(points_m: np.ndarray, places_m: np.ndarray, trios: np.ndarray) -> tuple[str, ...]:
    to_stronger, to_weaker = np.linalg.norm(points_m[trios[:, :1]] - places_m[trios[:, 1:]], axis=2).T
    if (broken := np.mean(to_stronger > to_weaker)) < _TOO_OFTEN_BROKEN:
        return ()
    return (
        f"In {broken:.0%} of the comparisons, the chart puts a sample farther from the receiver that hears it better. "
        "Either walls decide the levels more than distance does, or the antenna positions are not in the order of "
        "the CSI's arrays. Use --method auto, or give each array's line of sight with --set reach_m.",
    )


BILATERATION = Method(BilaterationSettings, _fit, (SURVEY, VARIETY, TRACKS, DENSE_TRACKS))
