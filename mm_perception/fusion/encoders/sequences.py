"""The encoders of what runs through time: series, and the spectrograms of sounds."""

import math

import torch
from torch import Tensor, nn

from mm_perception.fusion import augment
from mm_perception.fusion.encoders.encoder import FEATURES, Encoder
from mm_perception.fusion.layers import Standardise, reduced_precision
from mm_perception.kinds.microphone import Microphone
from mm_perception.kinds.sensor import Sensor
from mm_perception.kinds.spectra import AUDIBLE

WIDTHS = (64, 96, 128)
STEPS = 8  # it halves time until so few are left
LEAST_SWING = 0.02  # of a channel's deviation


def has_course(sensor: Sensor) -> bool:
    """Whether it is a microphone with frames enough to follow a sound."""
    return isinstance(sensor, Microphone) and bool(sensor.frames)


def levelled(spectrograms: Tensor) -> Tensor:
    """Log powers [batch, frame, band] relative to each one's peak, so loudness is gone."""
    return (spectrograms - spectrograms.amax((1, 2), keepdim=True)).clamp(min=-AUDIBLE)


class _Course(nn.Module):
    """Convolutions along time [batch, time, channel], then their mean and peak."""

    def __init__(self, length: int, channels: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for depth, made in enumerate(WIDTHS):
            stride = max(round((length / STEPS) ** (1 / (len(WIDTHS) - depth))), 1)
            kernel = max(5, 2 * stride + 1)
            # As pictures of one row, for which the CPU's kernels are much faster.
            along = nn.Conv2d(
                channels, made, (1, kernel), (1, stride), (0, kernel // 2), bias=False
            )
            layers += [along, nn.BatchNorm2d(made), nn.ReLU(inplace=True)]
            length, channels = math.ceil(length / stride), made
        self.convolutions = nn.Sequential(*layers)
        self.summary = nn.Sequential(
            nn.Linear(2 * channels, FEATURES, bias=False), nn.BatchNorm1d(FEATURES)
        )

    def forward(self, values: Tensor) -> Tensor:
        with reduced_precision(self, values.device):
            maps = self.convolutions(values[:, None].permute(0, 3, 1, 2))
        maps = maps.float()
        features: Tensor = self.summary(torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1))
        return features


class SeriesEncoder(Encoder):
    """It sees each value, and its distance from the series' own mean, which may be far smaller."""

    swing: Tensor

    def __init__(self, sensor: Sensor) -> None:
        super().__init__(sensor)
        length, width = self.layout
        self.standardise, self.network = Standardise(width), _Course(length, 2 * width)
        self.register_buffer("swing", torch.ones(width))

    def calibrate(self, readings: Tensor) -> None:
        """Each channel's mean and deviation, and its deviation within a series."""
        values = readings.reshape(-1, *self.layout)
        self.standardise.calibrate(values)
        self.swing[:] = self.standardise(values).var(1).mean(0).sqrt().clamp(min=LEAST_SWING)

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """At another pace, larger or smaller, and offset."""
        values = augment.retimed(readings.reshape(-1, *self.layout))
        return augment.rescaled(values, self.standardise.deviation).reshape(readings.shape)

    def forward(self, readings: Tensor) -> Tensor:
        """The features."""
        values = self.standardise(readings.reshape(-1, *self.layout))
        swings = (values - values.mean(1, keepdim=True)) / self.swing
        features: Tensor = self.network(torch.cat([values, swings], 2))
        return features


class SoundEncoder(Encoder):
    """It sees the levelled spectrogram, and the peak."""

    def __init__(self, sensor: Sensor) -> None:
        super().__init__(sensor)
        frames, bands = self.layout
        self.standardise, self.network = Standardise(bands + 1), _Course(frames, bands + 1)

    def _views(self, readings: Tensor) -> Tensor:
        values = readings.reshape(-1, *self.layout)
        peak = values.amax((1, 2), keepdim=True).expand(-1, self.layout[0], 1)
        return torch.cat([levelled(values), peak], 2)

    def calibrate(self, readings: Tensor) -> None:
        """Each band's mean and deviation."""
        self.standardise.calibrate(self._views(readings), least=0.5)

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """At another pace, and through another microphone."""
        values = augment.retimed(readings.reshape(-1, *self.layout))
        return augment.coloured(values).reshape(readings.shape)

    def forward(self, readings: Tensor) -> Tensor:
        """The features."""
        features: Tensor = self.network(self.standardise(self._views(readings)))
        return features
