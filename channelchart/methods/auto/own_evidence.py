"""Lets a user's evidence work in their own coordinates and at their own CSI scale, which `fit` normalises."""

from dataclasses import dataclass, replace
from threading import RLock
from typing import Any, Self

import numpy as np

from channelchart.measurements import NO_ANCHORS, Measurements
from channelchart.methods.site import Site
from channelchart.positioning.belief import Belief
from channelchart.positioning.evidence import Evidence, persistence_of
from channelchart.positioning.likelihood import Likelihood
from channelchart.storage import storable
from channelchart.support.errors import InputError

_observing = RLock()  # Blocks are read on several threads, which a user's `observe` need not allow for.


@storable("own-evidence")
@dataclass(frozen=True, eq=False)
class OwnEvidence:
    """Gives `evidence` the CSI times `level` and the coordinates plus `origin_m` (3,), and checks what it returns.

    A log-likelihood of minus infinity becomes `impossible`, so that one wrong sample cannot rule out a whole track.
    """

    evidence: Evidence
    level: float
    origin_m: np.ndarray
    impossible: float = -1e4

    @classmethod
    def of(cls, evidence: Any, site: Site) -> Self:
        missing = [name for name in ("observe", "refit", "likelihood") if not callable(getattr(evidence, name, None))]
        if missing or isinstance(evidence, type):
            raise InputError(
                f"evidence takes objects with the methods observe, refit and likelihood, not {evidence!r:.80}."
            )
        return cls(evidence, site.level, site.origin_m)

    @property
    def name(self) -> str:
        return str(getattr(self.evidence, "name", type(self.evidence).__name__))

    @property
    def persistence_m(self) -> float:
        return persistence_of(self.evidence)

    def observe(self, measurements: Measurements) -> np.ndarray:
        antennas_m = measurements.antenna_positions_m
        original = measurements.unchecked_replace(
            csi=np.asarray(measurements.csi) * np.float32(self.level),
            antenna_positions_m=None if antennas_m is None else antennas_m + self.origin_m,
            anchors=NO_ANCHORS,  # Evidence that read them would pass validation unfairly.
        )
        with _observing:
            observed = self.evidence.observe(original)
        if not isinstance(observed, np.ndarray) or observed.shape[:1] != (len(measurements),):
            raise InputError(
                f"`observe` of the evidence {self.name!r} must return an array with one row for each of the "
                f"{len(measurements)} samples. `channelchart.positioning.observations` makes one from named arrays."
            )
        return observed

    def refit(self, observed: np.ndarray, belief: Belief) -> Self:
        fitted = self.evidence.refit(observed, Belief(belief.positions + self.origin_m[:2], belief.covariance))
        if not hasattr(fitted, "likelihood"):
            raise InputError(f"`refit` of the evidence {self.name!r} must return the fitted evidence, or itself.")
        return replace(self, evidence=fitted)

    def likelihood(self, observed: np.ndarray) -> Likelihood:
        own = self.evidence.likelihood(observed)

        def log_likelihood(rows: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            shape = (len(rows), points.shape[1])
            logs = np.asarray(own(rows, points + self.origin_m[:2], blur_m))
            if logs.shape not in (shape, (1, shape[1])) or not (logs < np.inf).all():
                raise InputError(
                    f"The likelihood of the evidence {self.name!r} must give {shape} values, one for each row and "
                    f"point, and no NaN; it gave {logs.shape}. Give 0 where a sample says nothing."
                )
            return np.broadcast_to(np.where(np.isneginf(logs), self.impossible, logs), shape).astype(np.float32)

        return log_likelihood
