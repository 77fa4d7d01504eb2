"""Places a dataset's samples for scoring or drawing, and keeps account of what the model was given."""

import time
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from channelchart import metrics
from channelchart.dataset import Dataset
from channelchart.experiments.positions import Positions
from channelchart.measurements import NO_ANCHORS, STATIC, Measurements
from channelchart.measurements.heights import floor_heights
from channelchart.methods.model import Model
from channelchart.methods.recipe import Estimate
from channelchart.metrics.alignment import Alignment
from channelchart.support.errors import InputError, unknown_name

MIN_SCORED = 3

# What of a file is at hand while it is located: everything, all but its anchors, or each sample's CSI.
Given = Literal["all", "tracks", "sample"]


@dataclass(frozen=True, eq=False)
class Located:
    """A dataset as a model placed it. All arrays have one row a sample.

    Attributes:
        estimate: what the model returned.
        aligned: its positions after the `alignment` to the truth.
        is_scored: the samples with a true and a found position, and only the held-out ones if some were held out.
        is_anchor: the samples whose position the model may have been told, in training or in this file.
        was_trained_on: the samples that were in the training set.
        held: the samples that are held out, or None.
        context: what the model had besides each sample's CSI: "anchors", "tracks", "later samples", "floor plan".
        seconds: the time that the model took.
    """

    estimate: Estimate
    aligned: np.ndarray
    alignment: Alignment
    is_scored: np.ndarray
    is_anchor: np.ndarray
    was_trained_on: np.ndarray
    held: np.ndarray | None = None
    context: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def is_placed(self) -> np.ndarray:
        """Which samples have a position; another tool may leave some out."""
        return np.isfinite(self.estimate.positions).all(axis=1)


def locate(
    model: Model | Positions, data: Dataset, held: np.ndarray | None = None, given: Given = "all", **options: Any
) -> Located:
    """Places every sample without the anchors of the mask `held`, and scores none yet. `options` go to the model."""
    check_given(given)
    measurements, nothing = data.measurements, np.zeros(len(data), bool)
    all_anchors = options.pop("all_anchors", False)
    if isinstance(model, Positions):
        _refuse_options(options | {"given": given, "all_anchors": all_anchors})
        anchors, was_trained_on, is_anchor = measurements.anchors, nothing, nothing.copy()
    else:
        anchors = measurements.anchors if all_anchors else model.admitted_anchors(measurements)
        was_trained_on, is_anchor = model.recognise(measurements)
    if held is not None:
        anchors = anchors.chosen(~held[anchors.index])
    is_anchor[anchors.index] = True  # Whatever is `given`, so that the same samples are scored.
    if isinstance(model, Positions):
        return Located(model.estimate, model.estimate.positions, "none", nothing, is_anchor, was_trained_on, held)
    shown = _reduced(measurements.unchecked_replace(anchors=anchors), given if model.uses_context else "sample")
    start = time.perf_counter()
    estimate = model.estimate(shown, all_anchors=True, **options)
    seconds, context = time.perf_counter() - start, _context(shown, options.get("causal", False))
    return Located(estimate, estimate.positions, "none", nothing, is_anchor, was_trained_on, held, context, seconds)


def against_truth(located: Located, data: Dataset, in_metres: bool, align: Alignment | None = None) -> Located:
    """Chooses the samples to score, and aligns the chart to the truth on those that are not held out."""
    truth, chart, held = true_positions(data), located.estimate.positions, located.held
    is_known = np.isfinite(truth).all(axis=1) & located.is_placed
    is_scored, is_fitted = (is_known, is_known) if held is None else (is_known & held, is_known & ~held)
    if is_scored.sum() < MIN_SCORED:
        raise InputError(
            f"Scores need {MIN_SCORED} or more samples with a true position and a found one; there are "
            f"{is_scored.sum()}."
        )
    align = align or ("none" if in_metres else "affine")
    if align == "none" and not in_metres:
        raise InputError("This chart is in chart units, so errors in metres need --align affine or similarity.")
    targets = np.nan_to_num(truth[:, : chart.shape[1]], posinf=0, neginf=0)
    aligned = metrics.align(np.nan_to_num(chart), targets, align, is_fitted)
    aligned[~located.is_placed] = np.nan
    return replace(located, aligned=aligned, alignment=align, is_scored=is_scored)


def check_given(given: str) -> None:
    if given not in get_args(Given):
        raise unknown_name("value of given", given, get_args(Given))


def true_positions(data: Dataset) -> np.ndarray:
    """The dataset's truth (samples, 2 or 3), which must be there."""
    if not isinstance(data, Dataset) or data.positions is None:
        raise InputError("This needs a dataset with true positions (`truth/positions_m`). Without them, use `locate`.")
    return data.positions


def true_floors(data: Dataset) -> np.ndarray:
    """The heights (floors,) of the levels that a dataset's 3-D truth lies on; empty if there are no such levels."""
    heights_m = true_positions(data)[:, 2]
    return floor_heights(heights_m[np.isfinite(heights_m)])


def _reduced(measurements: Measurements, given: Given) -> Measurements:
    if given == "all":
        return measurements
    if given == "tracks":
        return measurements.unchecked_replace(anchors=NO_ANCHORS)
    times, track = np.full(len(measurements), np.nan), np.full(len(measurements), STATIC)
    return measurements.unchecked_replace(anchors=NO_ANCHORS, timestamps_s=times, track=track, floor_plan=None)


def _context(measurements: Measurements, causal: bool) -> tuple[str, ...]:
    has_tracks = bool((measurements.track >= 0).any())
    present = {
        "anchors": len(measurements.anchors) > 0,
        "tracks": has_tracks,
        "later samples": has_tracks and not causal,
        "floor plan": measurements.floor_plan is not None,
    }
    return tuple(name for name, is_there in present.items() if is_there)


def _refuse_options(options: dict[str, Any]) -> None:
    defaults = {"given": "all", "all_anchors": False, "causal": False, "gain_db": None, "device": "auto"}
    for name, value in options.items():
        if name not in defaults or value != defaults[name]:
            raise InputError(f"{name} changes how a model locates, so it has no effect on positions. Leave it out.")
