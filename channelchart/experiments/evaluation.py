"""Scores a model, or another tool's positions, against a dataset's true positions, and says how."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from channelchart import metrics
from channelchart.dataset import Dataset
from channelchart.experiments.holdout import Split, held_out
from channelchart.experiments.locating import Given, Located, against_truth, locate, true_floors, true_positions
from channelchart.experiments.positions import ModelOrPositions, Positions, model_or_positions
from channelchart.experiments.protocol import describe
from channelchart.experiments.text import score_label, score_text, text_table
from channelchart.measurements.heights import differ_in_height, nearest_floor
from channelchart.methods.model import Model
from channelchart.metrics.alignment import Alignment
from channelchart.support import progress
from channelchart.support.files import PathLike

# Positions whose error an affine fit cuts by more than this factor are probably not in the truth's frame.
OTHER_FRAME_GAIN = 2.0


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """`scores` by name, also as `evaluation["mean_m"]`; `standard_errors` of those that are estimates; the `protocol`
    that they were taken under; the `located` samples; and from `compare`, the `seconds` to fit and to locate."""

    scores: dict[str, float]
    standard_errors: dict[str, float]
    protocol: dict[str, Any]
    located: Located
    seconds: dict[str, float] = field(default_factory=dict)

    def __getitem__(self, name: str) -> float:
        return self.scores[name]

    def as_dict(self) -> dict[str, Any]:
        """Everything but the samples, ready for JSON."""
        timed = {"seconds": self.seconds} if self.seconds else {}
        return {**self.protocol, "scores": self.scores, "standard_errors": self.standard_errors, **timed}

    def __repr__(self) -> str:
        rows = [
            (score_label(name), score_text(name, value, self.standard_errors.get(name)))
            for name, value in self.scores.items()
        ]
        return "\n".join([*describe(self.protocol), "", text_table(rows)])


def evaluate(
    model: ModelOrPositions,
    data: Dataset,
    *,
    align: Alignment | None = None,
    hold_out: float = 0.0,
    split: Split = "track",
    seed: int | None = None,
    sizes: Sequence[int] | None = None,
    exact: bool = False,
    given: Given = "all",
    code: PathLike | None = None,
    **options: Any,
) -> Evaluation:
    """TW, CT, Kruskal stress and Rajski distance of the chart, and its position errors without the anchors.

    Args:
        model: a model; or positions (samples, 2 or 3) from any tool, as an array or a CSV file. Those are taken to
            be metres in the truth's frame, so give `align` for chart units. Rows of NaN are not scored.
        align: the map to the truth before errors are taken; by default none for metres and affine for chart units.
        hold_out, split: score only this share of the samples, and fit the map on the others.
        seed: of that split and of estimated scores. By default the model's, which repeats the split made for `fit`.
        sizes: the K of TW and CT; by default 1, 2.5% and 5% of the samples with a truth, or of their share `hold_out`.
        exact: above 10,000 samples, compute every score exactly instead of estimating it.
        given: what the model has of the file: "all", its "tracks" without its anchors, or each "sample" alone.
        code: for the file of a model with parts of your own, the .py file or module that defines them.
        options: `causal`, `device`, `gain_db` and `all_anchors`, as for `Model.locate`.
    """
    truth = true_positions(data)
    source = model_or_positions(model, data, code)
    seed = source.seed if seed is None else seed
    held = held_out(data, hold_out, split, seed) if hold_out else None
    located = against_truth(locate(source, data, held, given, **options), data, source.in_metres, align)
    scored, chart = located.is_scored, located.estimate.positions
    has_truth = np.isfinite(truth).all(axis=1)
    if sizes is None or not len(sizes):
        # From the share that is asked for, since the number that a split holds out changes with the seed.
        expected = round((hold_out or 1) * has_truth.sum())
        sizes = [size for size in metrics.paper_sizes(expected) if 2 * size < scored.sum()]
    with progress.task("Scoring"):
        scores, standard_errors = metrics.geometry_scores(
            truth[scored, : chart.shape[1]], chart[scored], list(dict.fromkeys(sizes)), exact=exact, seed=seed
        )
    protocol = {
        **_origin(source, located, data),
        "generator": data.provenance.get("generator"),
        "samples": len(data),
        "scored": int(scored.sum()),
        "unplaced": int((has_truth & ~located.is_placed & (True if held is None else held)).sum()),
        "anchors_left_out": int((scored & located.is_anchor).sum()),
        "dimensions": min(chart.shape[1], truth.shape[1]),
        "height_ignored": chart.shape[1] < 3 and differ_in_height(truth[scored]),
        "hold_out": hold_out,
        "split": split if hold_out else None,
        "alignment": located.alignment,
        "estimated": bool(standard_errors),
        "seed": seed,
    }
    return Evaluation(scores | _error_scores(located, data), standard_errors, protocol, located)


def _origin(source: Model | Positions, located: Located, data: Dataset) -> dict[str, Any]:
    """The part of the protocol that says how the positions came about. Of another tool, little is known."""
    origin = {"method": source.method, "unit": "metres" if source.in_metres else "chart units"}
    if isinstance(source, Positions):
        return origin | {"training_anchors": None, "seems_in_other_frame": _seems_in_other_frame(located, data)}
    return origin | {
        "settings": source.settings,
        "training_anchors": len(source.history.anchors),
        "scored_in_training": int((located.is_scored & located.was_trained_on).sum()),
        "anchors_unused": int((~located.is_anchor[data.measurements.anchors.index]).sum()),
        "located_with": list(located.context),
    }


def _seems_in_other_frame(located: Located, data: Dataset) -> bool:
    truth, found = true_positions(data)[located.is_scored, :2], located.aligned[located.is_scored, :2]
    if located.alignment != "none":
        return False
    as_given, fitted = (
        metrics.position_errors(truth, points).mean() for points in (found, metrics.align(found, truth))
    )
    return bool(as_given > OTHER_FRAME_GAIN * fitted + 1e-6)


def _error_scores(located: Located, data: Dataset) -> dict[str, float]:
    rows = located.is_scored & ~located.is_anchor
    if not rows.any():
        return {}
    truth, found = true_positions(data)[rows], located.aligned[rows]
    errors, horizontal = metrics.position_errors(truth, found), metrics.position_errors(truth, found[:, :2])
    scores = {
        "mean_m": errors.mean(),
        "median_m": np.median(errors),
        "rms_m": np.sqrt(np.mean(errors**2)),
        "p95_m": np.quantile(errors, 0.95),
    }
    is_moving = data.measurements.track[rows] >= 0
    if is_moving.any() and not is_moving.all():
        scores["track_mean_m"] = errors[is_moving].mean()
    if min(truth.shape[1], found.shape[1]) == 3:
        scores["horizontal_mean_m"] = horizontal.mean()
        scores["vertical_mean_m"] = abs(found[:, 2] - truth[:, 2]).mean()
        if len(floors_m := true_floors(data)):
            scores["right_floor"] = np.mean(
                nearest_floor(found[:, 2], floors_m) == nearest_floor(truth[:, 2], floors_m)
            )
    if located.estimate.radius_m is not None and located.alignment == "none":
        scores["radius_coverage"] = np.mean(horizontal <= located.estimate.radius_m[rows])
    return {name: float(value) for name, value in scores.items()}
