"""What a method is, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from channelchart.measurements import Measurements
from channelchart.methods.needs import Need

if TYPE_CHECKING:  # Locating needs no settings, and pydantic is slow to import.
    from channelchart.support.settings import Settings


class Estimate(NamedTuple):
    """`positions` (samples, 2 or 3); the horizontal 90% error `radius_m` (samples,) if the method gives one;
    and `unfamiliar` (samples,), true where a sample is unlike the training data."""

    positions: np.ndarray
    radius_m: np.ndarray | None = None
    unfamiliar: np.ndarray | None = None


class LocateOptions(NamedTuple):
    """With `causal`, a position uses no later sample. `has_gain` means that the user has stated the CSI's scale."""

    causal: bool = False
    device: str = "auto"
    has_gain: bool = False


class Locator(Protocol):
    """The trained part of a model: a `@storable`."""

    def estimate(self, measurements: Measurements, options: LocateOptions, /) -> Estimate: ...


@dataclass(frozen=True)
class Fitted:
    """A method's result.

    Attributes:
        locator: maps measurements to positions.
        in_metres: whether those are metres in the site's frame, rather than chart units.
        notes: sentences for the user: what was chosen, what error to expect, what looks wrong.
        settings: the settings with the values taken from the data filled in, if there are such.
        discounted: the rows of the anchors that were found wrong, and trained without.
    """

    locator: Locator
    in_metres: bool
    notes: tuple[str, ...] = ()
    settings: Settings | None = None
    discounted: tuple[int, ...] = ()


@dataclass(frozen=True)
class Method:
    """A settings class, and `fit(measurements, settings, seed, device)`.

    `needs` holds all that makes it refuse measurements. `parts` names the further arguments of `channelchart.fit` that
    it takes, such as "evidence".

    Fitting and locating both get normalised measurements: the CSI's median RMS in the training set is 1, it holds no
    infinity, and x and y of anchors and antennas are counted from a point near the site. Values that held
    constants or copies are 0. A user's function is not `is_normalised`: it and its locator get them as they are.
    """

    settings: type[Settings]
    fit: Callable[..., Fitted]
    needs: tuple[Need, ...] = ()
    parts: tuple[str, ...] = ()
    is_normalised: bool = True
