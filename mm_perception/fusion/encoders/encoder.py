"""What every encoder does, and the one for plain numbers."""

import math

import torch
from torch import Tensor, nn

from mm_perception.fusion.layers import Fenced, Standardise
from mm_perception.kinds.sensor import Sensor

FEATURES = 128  # of the convolutional encoders
# Scaled up to its own deviation, a joint that hardly moves would tell the demonstrations apart, and
# be far from all of them on another day.
LEAST_DEVIATION = 0.25


class Encoder(nn.Module):
    """Maps [batch, *sensor.shape] to [batch, size]."""

    size = FEATURES
    depth = 1  # hidden layers that an expert needs to make sense of its features

    def __init__(self, sensor: Sensor) -> None:
        super().__init__()
        self.layout = sensor.layout

    def calibrate(self, readings: Tensor) -> None:
        """Take what statistics it needs from training readings [samples, *sensor.shape]."""

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """Vary training windows [time, batch, ...] as the real world would."""
        return readings


class VectorEncoder(Encoder):
    """A few numbers are their own features."""

    depth = 2

    def __init__(self, sensor: Sensor, *, fenced: bool = False) -> None:
        super().__init__(sensor)
        self.size, self._exact = sensor.shape[0], sensor.kind == "label"
        self.standardise = (Fenced if fenced else Standardise)(self.size)
        self._least = LEAST_DEVIATION if sensor.kind in ("joints", "scan") else float(self._exact)

    def calibrate(self, readings: Tensor) -> None:
        """Each channel's mean and deviation."""
        self.standardise.calibrate(readings, self._least)

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """Noise, so that nothing can tell the samples apart by their exact numbers."""
        if self._exact or not jitter:
            return readings
        # Some are left almost as they are, so that fine distinctions are still learnt.
        strength = 2 * jitter * torch.rand_like(readings[..., :1])
        return readings + strength * self.standardise.deviation * torch.randn_like(readings)

    def forward(self, readings: Tensor) -> Tensor:
        """Standardised values."""
        features: Tensor = self.standardise(readings)
        return features


class PooledEncoder(Encoder):
    """A pooled picture's blocks are their own features."""

    depth = 2

    def __init__(self, sensor: Sensor) -> None:
        super().__init__(sensor)
        self.size = math.prod(sensor.shape)
        self.standardise = Standardise(self.size)

    def calibrate(self, readings: Tensor) -> None:
        """Each block's mean and deviation. One that was hardly ever lit is not blown up."""
        self.standardise.calibrate(readings.flatten(1), least=1.0)

    def forward(self, readings: Tensor) -> Tensor:
        """Standardised values."""
        features: Tensor = self.standardise(readings.flatten(1).float())
        return features
