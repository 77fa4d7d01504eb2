"""The trained part of every method that learns a network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from channelchart.charting.network import Network
from channelchart.charting.own_encoder import OwnEncoder
from channelchart.measurements import Measurements
from channelchart.methods.recipe import Estimate, LocateOptions
from channelchart.storage import storable


@storable("chart-locator")
@dataclass(frozen=True, eq=False)
class ChartLocator:
    """Maps each sample on its own, to encoder(features(CSI))."""

    features: Callable[[np.ndarray], np.ndarray]
    encoder: Network | OwnEncoder

    def estimate(self, measurements: Measurements, options: LocateOptions) -> Estimate:
        return Estimate(self.encoder(self.features(measurements.csi), options.device))
