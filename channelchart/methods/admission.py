"""Whether a method can be fitted to measurements: the checks that `fit` makes, and that `info` makes beforehand."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from channelchart.measurements import Measurements
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS
from channelchart.measurements.degrees import check_metres
from channelchart.measurements.junk import Junk, find_junk, probe_rows
from channelchart.methods.levels import sample_levels
from channelchart.methods.needs import Need
from channelchart.methods.recipe import Method
from channelchart.methods.registry import get_method, method_names
from channelchart.methods.site import Site, without
from channelchart.support.errors import InputError

MIN_SAMPLES = 4
SLOWEST_MPS = 1e-6


class Admitted(NamedTuple):
    """The `cleaned` measurements, which are without the `junk`; their `levels` (samples,); and their `site`."""

    cleaned: Measurements
    junk: Junk
    levels: np.ndarray
    site: Site

    @classmethod
    def of(cls, given: Measurements, is_normalised: bool, junk: Junk | None = None) -> Self:
        """Refuses what no method can chart. A method that is not normalised gets its junk too."""
        junk = (junk or find_junk(given.csi[probe_rows(given.csi.shape)])) if is_normalised else Junk()
        left_out = junk.mask(given.csi.shape[1:])
        cleaned = without(given, left_out)
        levels = sample_levels(cleaned.csi)
        site = Site.of(cleaned, levels, left_out)
        if (live := np.count_nonzero(levels)) < MIN_SAMPLES:
            raise InputError(f"A chart needs at least {MIN_SAMPLES} samples with a signal; there are {live}.")
        return cls(cleaned, junk, levels, site)


def check_top_speed(measurements: Measurements) -> None:
    """Refuses a speed that no user has, and whose powers would overflow."""
    if (speed := measurements.max_speed_mps) is not None and not SLOWEST_MPS <= speed <= SPEED_OF_LIGHT_MPS:
        raise InputError(
            f"The top speed must be between {SLOWEST_MPS:g} m/s and the speed of light, not {speed:g} m/s. Give the "
            "users' real one with --max-speed M_PER_S (max_speed=)."
        )


_NEEDED_BY_ALL = (
    Need.of_stage("a possible top speed (--max-speed)", check_top_speed),
    Need.of_stage("coordinates in metres, not degrees", check_metres),
)


def check_needs(name: str, method: Method, measurements: Measurements) -> None:
    """Refuses measurements that lack something that the method declares."""
    unmet = [need for need in method.needs if need.is_checked_first and not need.is_met(measurements)]
    if unmet:
        remedies = " ".join(need.remedy for need in unmet)
        raise InputError(f"{name} needs {', and '.join(need.what for need in unmet)}. {remedies}".strip())


def what_methods_lack(
    outline: Measurements, excerpt: Measurements, junk: Junk, is_finite: bool
) -> dict[str, list[str]]:
    """Each method's unmet needs, with its default settings.

    Args:
        outline: all samples, whose CSI is not read.
        excerpt: some or all of them, with their CSI.
        junk, is_finite: what a pass over all the CSI has found.
    """
    common = [] if is_finite else ["CSI without infinite values"]
    common += next(([need.what] for need in _NEEDED_BY_ALL if not need.is_met(outline)), [])

    @cache
    def tester(is_normalised: bool) -> Callable[[Need], bool]:
        admitted = Admitted.of(excerpt, is_normalised, junk)
        given = admitted.site.normalised(admitted.cleaned) if is_normalised else excerpt
        return cache(lambda need: need.is_met(given))

    def lacking(name: str) -> list[str]:
        try:
            method = get_method(name)
        except InputError as error:
            return [f"code that loads: {error}"]
        try:
            is_met = tester(method.is_normalised)
        except InputError:
            return [f"{MIN_SAMPLES} samples with a signal"]
        unmet = [need.what for need in method.needs if need.is_checked_first and not is_met(need)]
        # A later stage may fail only for want of what an earlier one needs.
        return unmet or next(([need.what] for need in method.needs if not is_met(need)), [])

    return {name: common or lacking(name) for name in method_names()}
