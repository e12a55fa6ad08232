"""The encoders that tell what a picture or a clip shows."""

import math

import torch
from torch import Tensor, nn

from mm_perception.fusion import augment
from mm_perception.fusion.encoders.encoder import FEATURES, Encoder
from mm_perception.fusion.layers import Standardise, reduced_precision
from mm_perception.kinds.sensor import Sensor

WIDTHS = (24, 48, 64, 64)
CELLS = 16  # it halves the picture until so few are left
PHASES = 4  # into which a clip's time is cut


def _network(height: int, width: int, channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for depth, made in enumerate(WIDTHS):
        kernel, stride = 3 if depth else 5, 2 if height * width > CELLS else 1
        convolution = nn.Conv2d(channels, made, kernel, stride, kernel // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(made), nn.ReLU(inplace=True)]
        height, width, channels = math.ceil(height / stride), math.ceil(width / stride), made
    summary = nn.Linear(height * width * channels, FEATURES, bias=False)
    return nn.Sequential(*layers, nn.Flatten(), summary, nn.BatchNorm1d(FEATURES))


class PictureEncoder(Encoder):
    """A small convolutional network."""

    def __init__(self, sensor: Sensor, planes: int = 1) -> None:
        super().__init__(sensor)
        height, width, channels = self.layout[-3:]
        self.standardise = Standardise(channels)
        self.network = _network(height, width, planes * channels)

    def calibrate(self, readings: Tensor) -> None:
        """Each channel's mean and deviation."""
        self.standardise.calibrate(readings.reshape(-1, self.layout[-1]))

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """Slightly moved, turned and zoomed."""
        pictures = readings.float().reshape(-1, 1, *self.layout)
        return augment.warped(pictures).reshape(readings.shape)

    def planes(self, values: Tensor) -> Tensor:
        """What the network sees of standardised values, [batch, plane, height, width]."""
        return values.permute(0, 3, 1, 2)

    def forward(self, readings: Tensor) -> Tensor:
        """The features."""
        planes = self.planes(self.standardise(readings.float().reshape(-1, *self.layout)))
        with reduced_precision(self, planes.device):
            features: Tensor = self.network(planes)
        return features.float()


class ClipEncoder(PictureEncoder):
    """The same, on each phase's mean picture, less the whole clip's, and on where it changes."""

    phases: Tensor

    def __init__(self, sensor: Sensor) -> None:
        super().__init__(sensor, planes=2 * PHASES)
        places = torch.linspace(0, PHASES - 1, self.layout[0])
        shares = (1 - (places - torch.arange(PHASES)[:, None]).abs()).clamp(min=0)
        self.register_buffer("phases", shares / shares.sum(1, keepdim=True).clamp(min=1e-6))

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """All its pictures moved as one, and at another pace."""
        clips = readings.reshape(-1, *self.layout)
        return augment.warped(augment.retimed(clips)).reshape(readings.shape)

    def planes(self, values: Tensor) -> Tensor:
        """Two for each phase and channel."""
        frames, (_, height, width, channels) = values.flatten(2), self.layout
        poses = self.phases @ (frames - frames.mean(1, keepdim=True))
        changes = self.phases[:, 1:] @ (frames[:, 1:] - frames[:, :-1]).abs()
        both = torch.cat([poses, changes], 1).reshape(-1, 2 * PHASES, height, width, channels)
        return both.permute(0, 1, 4, 2, 3).flatten(1, 2)
