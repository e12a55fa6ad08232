"""The encoders of pictures and of numbers: a preprocessed reading in, a flat feature out."""

import math
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from mm_perception.fusion import resnet
from mm_perception.fusion.augment import augment_pictures
from mm_perception.kinds.sensor import Sensor

KEYPOINTS = 16
# Scaled up to its own deviation, a joint that hardly moves would tell the demonstrations apart, and
# be far from all of them on another day.
LEAST_DEVIATION = 0.25


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers of these widths, with ReLU between them."""
    layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Standardise(nn.Module):
    """Shifts and scales each channel by fixed statistics, which travel with the weights."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))

    def calibrate(self, values: np.ndarray, least: float = 0.0) -> None:
        """Take the statistics of [samples, size]. A constant channel is left unscaled.

        No deviation is taken to be below the share `least` of the typical one.
        """
        deviation = values.std(0, dtype=np.float64)
        deviation = np.maximum(deviation, least * np.sqrt(np.mean(deviation**2)))
        self.mean[:] = torch.from_numpy(values.mean(0, dtype=np.float64))
        self.deviation[:] = torch.from_numpy(np.where(deviation > 1e-5, deviation, 1.0))

    def forward(self, values: Tensor) -> Tensor:
        """Standardised values."""
        return (values - self.mean) / self.deviation


class Encoder(nn.Module):
    """Maps [batch, *sensor.shape] to [batch, size]."""

    size: int

    def __init__(self, sensor: Sensor) -> None:
        super().__init__()
        self.shape = sensor.shape

    def calibrate(self, readings: np.ndarray, present: np.ndarray) -> None:
        """Take what statistics it needs from the training data."""

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """Vary training windows [time, batch, ...] as the real world would."""
        return readings


class VectorEncoder(Encoder):
    """A few numbers are their own features."""

    def __init__(self, sensor: Sensor) -> None:
        super().__init__(sensor)
        self.size = sensor.shape[0]
        self.standardise = Standardise(self.size)
        self._least = LEAST_DEVIATION if sensor.kind in ("joints", "scan") else 0.0

    def calibrate(self, readings: np.ndarray, present: np.ndarray) -> None:
        """Each channel's mean and deviation."""
        self.standardise.calibrate(readings[present], self._least)

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """Noise, so that the policy cannot tell demonstrations apart by their exact numbers."""
        return (
            readings + jitter * self.standardise.deviation * torch.randn_like(readings)
            if jitter
            else readings
        )

    def forward(self, readings: Tensor) -> Tensor:
        """Standardised values."""
        features: Tensor = self.standardise(readings)
        return features


class CameraEncoder(Encoder):
    """A convolutional network that ends in the positions of keypoints (spatial softmax)."""

    grid: Tensor

    def __init__(self, sensor: Sensor, *, pretrained: bool = False) -> None:
        super().__init__(sensor)
        self.size, self._pretrained = 2 * KEYPOINTS, pretrained
        if pretrained:
            stem = [resnet.ResNet(), nn.Conv2d(resnet.CHANNELS, 32, 1, bias=False)]
            cells = [math.ceil(side / resnet.STRIDE) for side in sensor.shape[:2]]
        else:
            stem = [
                nn.Conv2d(sensor.shape[2], 16, 4, stride=2, padding=1),
                nn.ReLU(inplace=True),
                nn.Conv2d(16, 32, 3, stride=2, padding=1, bias=False),
            ]
            cells = [(side // 2 + 1) // 2 for side in sensor.shape[:2]]
        self.convolutions = nn.Sequential(
            *stem,
            nn.BatchNorm2d(32),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 32, 3, padding=1, bias=False),
            nn.BatchNorm2d(32),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, KEYPOINTS, 1),
        )
        self.normalise = nn.BatchNorm1d(self.size)
        axes = [torch.linspace(-1, 1, count) for count in cells]
        self.register_buffer("grid", torch.cartesian_prod(*axes))

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """Other light, noise and a slightly moved camera."""
        return augment_pictures(readings, lit=self.shape[2] == 3)

    def forward(self, readings: Tensor) -> Tensor:
        """Keypoint coordinates of pictures [batch, height, width, channel], valued 0 to 255."""
        pictures = readings.float()
        if self.shape[2] == 1:  # depth, which light does not change
            pictures = pictures / 64 - 2
        elif not self._pretrained:
            brightness = pictures.mean((1, 2, 3), keepdim=True)  # dividing by it cancels the light
            pictures = pictures * (2 / (brightness + 1)) - 2
        pictures = pictures.permute(0, 3, 1, 2)
        device = pictures.device.type
        if self.training and _has_bfloat16(device):
            with torch.autocast(device, torch.bfloat16):
                maps = self.convolutions(pictures)
        else:
            maps = self.convolutions(pictures)
        keypoints = maps.float().flatten(2).softmax(2) @ self.grid
        features: Tensor = self.normalise(keypoints.flatten(1))
        return features


@cache
def _has_bfloat16(device: str) -> bool:
    """Whether it is faster than float32 here. Emulated, it is far slower."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def for_sensor(sensor: Sensor, camera_encoder: str) -> Encoder:
    """The encoder that suits the shape of a sensor's preprocessed readings."""
    if len(sensor.shape) == 1:
        return VectorEncoder(sensor)
    return CameraEncoder(sensor, pretrained=camera_encoder == "resnet18" and sensor.shape[2] == 3)
