"""The parts that `model.safetensors` was fitted with. Neither file ever changes."""

import numpy as np
from torch import nn


def beams(csi):
    return np.log(1e-2 + abs(np.fft.fft(csi[..., 0], axis=2)))


class Net(nn.Sequential):
    def __init__(self, shape, dimensions):
        layers = [nn.Conv1d(shape[0], 4, 3), nn.BatchNorm1d(4), nn.Tanh(), nn.Dropout(0.05), nn.Flatten()]
        super().__init__(*layers, nn.LazyLinear(dimensions))
