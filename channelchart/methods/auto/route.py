"""Fits `auto`. Every dataset takes one route: observe (`study`), start, refine, judge."""

from collections.abc import Sequence

import numpy as np

from channelchart.measurements import Measurements
from channelchart.methods.auto.judge import judge
from channelchart.methods.auto.needs import NEEDS
from channelchart.methods.auto.notes import describe, describe_discounted
from channelchart.methods.auto.options import AutoSettings
from channelchart.methods.auto.refine import refine
from channelchart.methods.auto.start import find_start
from channelchart.methods.auto.study import Study
from channelchart.methods.auto.wrong_anchors import implausible
from channelchart.methods.recipe import Fitted, Method
from channelchart.positioning.evidence import Evidence
from channelchart.positioning.solver import Tracks


def _fit(
    measurements: Measurements, settings: AutoSettings, seed: int, device: str, evidence: Sequence[Evidence] = ()
) -> Fitted:
    """Takes the route without the anchors that cannot be right, and once more if it shows others to be wrong."""
    anchors = measurements.anchors
    no_repeats = np.zeros(len(measurements), bool)  # Finding them would read all the CSI, and they play no part here.
    tracks = Tracks(measurements.timestamps_s, measurements.track, anchors, no_repeats)
    wrong = anchors.index[implausible(tracks, measurements.max_speed_mps)]
    for _ in range(2):
        given = measurements.unchecked_replace(anchors=anchors.chosen(~np.isin(anchors.index, wrong)))
        study = Study.of(given, settings, seed)
        start = find_start(study, given, device)
        rounds = refine(study, start, evidence)
        verdict = judge(study, start, rounds)
        notes = (*describe(study, start, rounds[-1], verdict), *describe_discounted(wrong))
        fitted = Fitted(verdict.locator, start.in_metres, notes, discounted=tuple(wrong.tolist()))
        if not len(verdict.contradicted):
            break
        wrong = np.union1d(wrong, study.rows[verdict.contradicted])
    return fitted


AUTO = Method(AutoSettings, _fit, NEEDS, parts=("evidence",))
