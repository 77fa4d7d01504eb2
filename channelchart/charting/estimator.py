"""The constrained autoencoder as a scikit-learn transformer, for any array of features."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from channelchart.charting.autoencoder import train_autoencoder
from channelchart.charting.constraints import Constraints
from channelchart.charting.network import Activation
from channelchart.charting.options import AutoencoderSettings
from channelchart.charting.terms import Term
from channelchart.support.arguments import checked
from channelchart.support.settings import validate

_DEFAULT = AutoencoderSettings()


class ConstrainedAutoencoder(TransformerMixin, BaseEstimator):
    """Maps features (samples, inputs) to a chart (samples, dimensions), in the units of the constraints.

    The parameters are those of `AutoencoderSettings`. After `fit`, `encoder_` is the network and `loss_` its loss.
    """

    def __init__(
        self,
        dimensions: int = _DEFAULT.dimensions,
        *,
        layers: Sequence[int] = _DEFAULT.layers,
        activation: Activation = _DEFAULT.activation,
        steps: int = _DEFAULT.steps,
        batch_size: int = _DEFAULT.batch_size,
        learning_rate: float = _DEFAULT.learning_rate,
        warm_up: float = _DEFAULT.warm_up,
        full_rate_inputs: int | None = _DEFAULT.full_rate_inputs,
        input_noise: float = _DEFAULT.input_noise,
        reconstruction_weight: float = _DEFAULT.reconstruction_weight,
        rho: float = _DEFAULT.rho,
        restarts: int = _DEFAULT.restarts,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "auto",
    ) -> None:
        self.dimensions, self.layers, self.activation = dimensions, layers, activation
        self.steps, self.batch_size, self.learning_rate = steps, batch_size, learning_rate
        self.warm_up, self.full_rate_inputs = warm_up, full_rate_inputs
        self.input_noise, self.reconstruction_weight, self.rho = input_noise, reconstruction_weight, rho
        self.restarts, self.random_state, self.device = restarts, random_state, device

    @checked
    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        *,
        constraints: Constraints | Sequence[Constraints] = (),
        terms: Sequence[Term] = (),
    ) -> Self:
        """Trains under `constraints` on the rows of X, and any further loss `terms`. `y` is ignored."""
        features = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        settings = validate(
            AutoencoderSettings, {name: getattr(self, name) for name in AutoencoderSettings.model_fields}
        )
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        groups = [constraints] if isinstance(constraints, Constraints) else list(constraints)
        # The network works in single precision, which would lose a small signal on a large offset.
        self.mean_ = features.mean(axis=0)
        trained = train_autoencoder(features - self.mean_, groups, settings, seed, self.device, terms)
        self.encoder_, self.loss_ = trained.encoder, trained.loss
        return self

    @checked
    def transform(self, X: ArrayLike) -> np.ndarray:
        """Chart points of the rows of X, which need not be training rows."""
        check_is_fitted(self)
        return self.encoder_(validate_data(self, X, dtype=np.float64, reset=False) - self.mean_, self.device)
