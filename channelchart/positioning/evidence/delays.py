"""Evidence from time differences of arrival (TDoA)."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from channelchart.measurements import Measurements
from channelchart.positioning.belief import Belief
from channelchart.positioning.calibration.array_model import ArrayModel, level_chances, placed_chances
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.calibration.receiver import Receiver
from channelchart.positioning.calibration.tdoa import TdoaModel, distances_m
from channelchart.positioning.likelihood import Likelihood, elementwise
from channelchart.storage import storable


@storable("delays")
@dataclass(frozen=True, eq=False)
class Delays:
    """ℓ(x) = Σ_pairs log p(r_a - r_b | x), as `TdoaModel` has it. It observes each link's `range_m` and `level_db`."""

    name: ClassVar[str] = "delays"
    arrays: tuple[ArrayModel, ...]
    tdoa: TdoaModel
    edge_height: float
    persistence_m: float = 0.0

    def observe(self, measurements: Measurements) -> np.ndarray:
        manifolds = [array.manifold for array in self.arrays]
        return Receiver(self.edge_height, paths=0).read(measurements, manifolds, toa=True)

    def refit(self, observed: np.ndarray, belief: Belief) -> Self:
        """Fits the noise. The cable delays stay: `adjust` moves them together with the poses."""
        deployment = Deployment(self.arrays)
        arrivals = deployment.arrivals(observed, deployment.los_priors(observed, belief.positions))
        return replace(self, tdoa=self.tdoa.with_noise_of(arrivals, belief.draw()))

    def likelihood(self, observed: np.ndarray) -> Likelihood:
        centres_m = Deployment(self.arrays).centres_m

        def kernel(constants: np.ndarray, points: np.ndarray, blur_m: np.ndarray) -> np.ndarray:
            los = placed_chances(self.arrays, constants[1], points)
            return self.tdoa.log_density(constants[0], los, distances_m(centres_m, points), blur_m)

        table = np.array([observed["range_m"].T, level_chances(self.arrays, observed)])
        return elementwise(kernel, table, len(self.tdoa.pairs))
