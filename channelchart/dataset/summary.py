"""Whether a dataset is usable: its CSI, tracks and anchors, and the methods that can run on it."""

from collections.abc import Callable, Iterable

import numpy as np

from channelchart.dataset.csi_health import check_csi
from channelchart.dataset.dataset import Dataset
from channelchart.dataset.excerpt import Excerpt
from channelchart.dataset.reading import open_dataset
from channelchart.dataset.summary_text import GAP_IN_INTERVALS, AnchorSummary, Summary, TrackSummary
from channelchart.measurements import Measurements
from channelchart.measurements.junk import Junk
from channelchart.support import progress
from channelchart.support.blocks import row_blocks
from channelchart.support.files import PathLike

_COVERAGE_SAMPLES = 20_000

# From the outline, an excerpt, the junk and whether all values are finite, to what each method lacks.
Judge = Callable[[Measurements, Measurements, Junk, bool], dict[str, list[str]]]


def summarize_with(data: Dataset | Measurements | PathLike, judge: Judge) -> Summary:
    """The summary, in one pass over the CSI. Methods live in a layer above this one, so `judge` speaks for them."""
    if isinstance(data, Measurements):
        data = Dataset(data)
    if isinstance(data, Dataset):
        csi = data.measurements.csi
        return _summary(data, (csi[rows] for rows in row_blocks(len(csi), csi[0].size)), judge)
    with open_dataset(data) as file, progress.task("Checking the CSI", len(file.outline)) as advance:
        return _summary(file.outline, (advance(len(block)) or block for _, block in file.csi_blocks()), judge)


def _summary(data: Dataset, blocks: Iterable[np.ndarray], judge: Judge) -> Summary:
    measurements, frequencies = data.measurements, data.measurements.frequencies_hz
    truth = np.empty((0, 2)) if data.positions is None else data.positions[np.isfinite(data.positions).all(axis=1)]
    with np.errstate(all="ignore"):
        excerpt = Excerpt(measurements)
        health, tracks = check_csi(excerpt.passing(blocks), measurements.csi.shape), _tracks(measurements)
        anchors = _anchors(measurements.anchors.positions_m[:, :2], truth[:, :2])
        return Summary(
            shape=measurements.csi.shape,
            band_hz=None if frequencies is None else frequencies[[0, -1]].tolist(),
            has_antenna_positions=measurements.antenna_positions_m is not None,
            shared_clock=bool(measurements.shared_clock),
            max_speed_mps=measurements.max_speed_mps,
            known_positions=len(truth),
            extent_m=np.ptp(truth, axis=0).tolist() if len(truth) else None,
            csi=health,
            tracks=tracks,
            anchors=anchors,
            methods=judge(measurements, excerpt.measurements(), health.junk, not health.infinite_values),
        )


def _tracks(measurements: Measurements) -> TrackSummary:
    is_moving = measurements.track >= 0
    pairs, steps_s = measurements.pairs_in_time()
    is_step = steps_s > 0
    gaps_s = steps_s[is_step]
    gaps_s = gaps_s[gaps_s > GAP_IN_INTERVALS * _group_medians(gaps_s, measurements.track[pairs[is_step, 0]])]
    return TrackSummary(
        tracks=len(np.unique(measurements.track[is_moving])),
        moving_samples=int(is_moving.sum()),
        untimed_samples=int(np.isnan(measurements.timestamps_s[is_moving]).sum()),
        median_interval_s=float(np.median(steps_s[is_step])) if is_step.any() else None,
        gaps=len(gaps_s),
        longest_gap_s=float(gaps_s.max()) if len(gaps_s) else None,
        repeated_times=int((~is_step).sum()),
        is_in_time_order=bool((pairs[:, 0] < pairs[:, 1]).all()),
    )


def _group_medians(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each value, the lower median of its group. The groups are in ascending order."""
    _, starts, counts = np.unique(groups, return_index=True, return_counts=True)
    return np.repeat(values[np.lexsort((values, groups))][starts + (counts - 1) // 2], counts)


def _anchors(anchors_m: np.ndarray, truth_m: np.ndarray) -> AnchorSummary:
    count = len(anchors_m)
    if count == 0:
        return AnchorSummary(0)
    extent = np.ptp(anchors_m, axis=0).tolist()
    # About the first anchor and within 1 of it, so that neither map coordinates nor absurd ones upset the geometry.
    origin, scale = anchors_m[0] / 2, max(np.abs(anchors_m / 2 - anchors_m[0] / 2).max(), 1e-300)
    anchors = (anchors_m / 2 - origin) / scale
    spreads = np.linalg.svd(anchors - anchors.mean(axis=0), compute_uv=False)
    is_collinear = bool(count < 3 or spreads[1] <= 1e-3 * spreads[0])
    if is_collinear or not len(truth_m):
        return AnchorSummary(count, is_collinear, extent)
    from scipy.spatial import ConvexHull, KDTree

    users = np.clip((truth_m[:: -(-len(truth_m) // _COVERAGE_SAMPLES)] / 2 - origin) / scale, -1e9, 1e9)
    is_inside = np.ones(len(users), bool)
    for *normal, offset in ConvexHull(anchors).equations:
        is_inside &= users @ normal + offset <= 1e-9
    distances_m = 2 * scale * np.quantile(KDTree(anchors).query(users)[0], [0.5, 0.95])
    return AnchorSummary(count, False, extent, float(is_inside.mean()), distances_m.tolist())
