"""Turns the tree of a format 1 model into that of format 2. Nothing is refitted.

The numbers here were constants of the code that wrote format 1. They describe those files, so they never change.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from channelchart.storage.classes import Stored, rewritten


def upgrade(tree: dict[str, Any]) -> dict[str, Any]:
    rules: dict[str, Callable[..., Any]] = {
        "site": partial(_with, "site", level_margin=2.0, left_out=None),
        "training-history": partial(_with, "training-history", labels=None),
        "fingerprint-locator": partial(_with, "fingerprint-locator", floors=None),
        "angular-features": partial(_with, "angular-features", sharp_share=0.3),
        "delay-taps": partial(_with, "delay-taps", oversampling=4),
        "wideband-features": partial(_with, "wideband-features", power_floor=1e-4, unheard_db=None),
        "slow-features": partial(_with, "slow-features", outlier=8.0),
        "baseline-locator": partial(_with, "baseline-locator", ridge=0.1),
        "motion": partial(_with, "motion", turn_freedom=0.3, straight_noise=0.3),
        "autoencoder-locator": partial(_with, "chart-locator"),
        "unanchored-locator": lambda features, network: _with("chart-locator", features=features, encoder=network),
        "area": _area,
        "bearings": partial(_bearings, "bearings"),
        "centroids": partial(_bearings, "centroids"),
        "arrivals": _arrivals,
        "power": _power,
        "similarity": partial(_similarity, tree["site"].fields["shape"]),
        "auto-locator": _auto_locator,
        "self-surveyed-locator": _self_surveyed_locator,
        "pinned-locator": _pinned_locator,
    }
    return rewritten(tree, lambda old: rules[old.tag](**old.fields) if old.tag in rules else old)


def _with(tag: str, /, **fields: Any) -> Stored:
    return Stored(tag, fields)


def _changed(stored: Stored, /, **fields: Any) -> Stored:
    return Stored(stored.tag, stored.fields | fields)


def _area(grid: Stored, log_prior: np.ndarray, also_m: np.ndarray) -> Stored:
    persistence_m = grid.fields["cell_m"] * max(grid.fields["shape"]) / 10
    return _with("area", grid=grid, log_prior=log_prior, visited_m=also_m, persistence_m=persistence_m)


def _manifold(index: int, layout: np.ndarray) -> Stored:
    return _with("array-manifold", index=index, layout=layout, corrections=np.ones(len(layout), np.complex64))


def _pose(vector: np.ndarray, rank: int) -> Stored:
    return _with("pose", centre_m=vector[:3], axes=vector[3:-rank].reshape(rank, 3), offsets=vector[-rank:])


def _array_model(index: int, layout: np.ndarray, sight: Stored) -> Stored:
    old, rank = sight.fields, layout.shape[1]
    kept = {name: old[name] for name in ("widths", "periods", "odds", "usual_level_db")}
    return _with(
        "array-model",
        manifold=_manifold(index, layout),
        pose=_pose(old["pose"], rank),
        prior=_pose(old["prior_pose"], rank),
        prior_spread=_pose(old["prior_spread"], rank),
        aoa=_with("aoa-model", log_spreads=old["noise"][:-1], growth=float(old["noise"][-1]), **kept),
        line_of_sight=None,
        is_surveyed=not old["prior_spread"][:2].any(),
    )


def _bearings(tag: str, arrays: tuple[int, ...], layouts: tuple[np.ndarray, ...], sights: tuple[Stored, ...]) -> Stored:
    models = tuple(map(_array_model, arrays, layouts, sights, strict=True))
    return _with(tag, arrays=models, receiver=_with("receiver", edge_height=1.0, paths=3), persistence_m=0.0)


def _arrivals(
    bearings: Stored, receiver: Stored, visibility: Stored, places: np.ndarray, timing: Stored | None
) -> list[Stored]:
    """Bearings on calibrated antennas and, if there were time differences, delays."""
    arrays = []
    levels = zip(visibility.fields["bright_db"].tolist(), visibility.fields["odds"].tolist(), strict=True)
    for array, (bright_db, (log_odds, slope)) in zip(bearings.fields["arrays"], levels, strict=True):
        manifold = array.fields["manifold"]
        manifold = _changed(manifold, corrections=receiver.fields["corrections"][manifold.fields["index"]])
        odds = {"bright_db": bright_db, "log_odds": log_odds, "slope_per_db": slope / 5, "ceiling": 0.995}
        arrays.append(_changed(array, manifold=manifold, line_of_sight=_with("line-of-sight", places_m=places, **odds)))
    edge_height = receiver.fields["edge_height"]
    pieces = [_changed(bearings, arrays=tuple(arrays), receiver=_with("receiver", edge_height=edge_height, paths=3))]
    if timing is not None:
        kept = {name: timing.fields[name] for name in ("spreads_m", "period_m", "reach_m")}
        tdoa = _with("tdoa-model", cables_m=timing.fields["offsets_m"], direct_chance=0.9, partners=3, **kept)
        pieces.append(_with("delays", arrays=tuple(arrays), tdoa=tdoa, edge_height=edge_height, persistence_m=0.0))
    return pieces


def _power(layouts: tuple[np.ndarray | None, ...], **kept: Any) -> Stored:
    manifolds = tuple(None if layout is None else _manifold(link, layout) for link, layout in enumerate(layouts))
    sources_m = np.array([loss.fields["source_m"] for loss in kept["losses"]])
    return _with(
        "power", manifolds=manifolds, sources_m=sources_m, usual_costs=np.zeros(len(layouts)), freedom=12.0, **kept
    )


def _similarity(shape: tuple[int, int, int], beam_shape: Any, capacity: int, doubt: np.ndarray, **kept: Any) -> Stored:
    arrays, antennas, subcarriers = shape
    signature = _with(
        "signature",
        by_antenna=antennas > 1 and arrays * antennas <= 128,
        lags=min(5, int(np.log2(antennas))),
        bands=min(subcarriers, 32, max(2, 128 // arrays)) if subcarriers > 1 else 0,
        deepest_fade_db=25.0,
    )
    return _with("similarity", signature=signature, floor=doubt, neighbours=16, **kept)


def _auto_locator(
    evidence: tuple[Stored | list[Stored], ...],
    weights: tuple[float, ...],
    radius_scales: tuple[float, float, float],
    least_fit: float,
    least_run_fit: float,
    lone_radius_m: float,
    **kept: Any,
) -> Stored:
    groups = [pieces if isinstance(pieces, list) else [pieces] for pieces in evidence]
    return _with(
        "auto-locator",
        evidence=tuple(piece for pieces in groups for piece in pieces),
        weights=tuple(weight for pieces, weight in zip(groups, weights, strict=True) for _ in pieces),
        radius=_radius(*radius_scales, floor_m=0.0, astray_m=lone_radius_m),
        familiarity=_with(
            "familiarity", least_fit=least_fit, least_stretch_fit=least_run_fit, stretch=16, weights=None
        ),
        frame=None,
        heights=None,
        pauses=True,
        median=False,
        track_shares=None,
        watch=None,
        **kept,
    )


def _radius(lone: float, tracked: float, causal: float, floor_m: float, astray_m: float) -> Stored:
    return _with(
        "error-radius",
        lone=lone,
        tracked=tracked,
        causal=causal,
        floors_m=(floor_m,) * 3,
        astray_m=astray_m,
        leverage=None,
    )


def _self_surveyed_locator(solver: Stored, frame: np.ndarray, has_scale: bool) -> Stored:
    return _changed(solver, frame=frame, radius=solver.fields["radius"] if has_scale else None)


def _pinned_locator(chart: Stored, frame: np.ndarray, radius_m: float) -> Stored:
    locator = chart if chart.tag == "auto-locator" else _chart_as_evidence(**chart.fields)
    whole_frame = locator.fields["frame"] @ frame[:2] + np.outer([0, 0, 1], frame[2])
    # Every sample had the one radius, so the posterior's own is scaled to nothing beside it.
    tiny = 1e-6
    return _changed(locator, frame=whole_frame, radius=_radius(tiny, tiny, tiny, radius_m / tiny, 0.0))


def _chart_as_evidence(features: Stored, encoder: Stored) -> Stored:
    """A locator that puts each sample at its chart point: that is its one, narrow piece of evidence."""
    network = encoder.fields
    # A tanh network's points are bounded by its last layer. The others were trained to points of unit spread.
    last_layer = abs(network["weights"][-1]).sum(0) + abs(network["biases"][-1])
    reach = network["scale"] * (float(last_layer.max()) if network["activation"] == "tanh" else 6.0)
    grid = _with("grid", corner_m=network["centre"] - reach, cell_m=reach / 25, shape=(51, 51))
    unbent = {"frame": np.eye(3, 2), "knots": np.zeros((0, 2)), "bends": np.zeros((0, 2)), "reach": 1.0}
    chart = _with("chart", features=features, network=encoder, spread_m=reach / 100, freedom=4.0, **unbent)
    solving = {"motion": None, "grid": grid, "track_weight": 1.0, "rounds": 7}
    return _changed(_auto_locator((chart,), (1.0,), (1.0, 1.0, 1.0), -1e30, -1e30, 0.0, **solving), frame=np.eye(3, 2))
