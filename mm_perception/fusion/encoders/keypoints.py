"""The encoder that tells a policy where things are in a picture."""

import math

import torch
from torch import Tensor, nn

from mm_perception.fusion.augment import augment_pictures
from mm_perception.fusion.encoders import resnet
from mm_perception.fusion.encoders.encoder import Encoder
from mm_perception.fusion.layers import reduced_precision
from mm_perception.kinds.sensor import Sensor

KEYPOINTS = 16


class KeypointEncoder(Encoder):
    """A convolutional network that ends in the positions of keypoints (spatial softmax)."""

    depth = 2
    grid: Tensor

    def __init__(self, sensor: Sensor, stem: str) -> None:
        super().__init__(sensor)
        self.size, self._pretrained = 2 * KEYPOINTS, stem == "resnet18"
        width, (*sides, channels) = 24 if stem == "tiny" else 32, sensor.shape
        if self._pretrained:
            first = [resnet.ResNet(), nn.Conv2d(resnet.CHANNELS, width, 1, bias=False)]
            cells = [math.ceil(side / resnet.STRIDE) for side in sides]
        elif stem == "tiny":
            first = [nn.Conv2d(channels, width, 6, stride=4, padding=1, bias=False)]
            cells = [side // 4 for side in sides]
        else:
            first = [
                nn.Conv2d(channels, 16, 4, stride=2, padding=1),
                nn.ReLU(inplace=True),
                nn.Conv2d(16, width, 3, stride=2, padding=1, bias=False),
            ]
            cells = [(side // 2 + 1) // 2 for side in sides]
        self.convolutions = nn.Sequential(
            *first,
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, KEYPOINTS, 1),
        )
        self.normalise = nn.BatchNorm1d(self.size)
        axes = [torch.linspace(-1, 1, count) for count in cells]
        self.register_buffer("grid", torch.cartesian_prod(*axes))

    def calibrate(self, readings: Tensor) -> None:
        """A ResNet gets its weights, which are downloaded the first time."""
        if isinstance(first := self.convolutions[0], resnet.ResNet):
            first.pretrain()

    def augment(self, readings: Tensor, jitter: float) -> Tensor:
        """Other light, noise and a slightly moved camera."""
        return augment_pictures(readings, lit=self.layout[2] == 3)

    def forward(self, readings: Tensor) -> Tensor:
        """Keypoint coordinates of pictures [batch, height, width, channel], valued 0 to 255."""
        pictures = readings.float()
        if self.layout[2] == 1:  # depth, which light does not change
            pictures = pictures / 64 - 2
        elif not self._pretrained:
            brightness = pictures.mean((1, 2, 3), keepdim=True)  # dividing by it cancels the light
            pictures = pictures * (2 / (brightness + 1)) - 2
        pictures = pictures.permute(0, 3, 1, 2)
        with reduced_precision(self, pictures.device):
            maps = self.convolutions(pictures)
        keypoints = maps.float().flatten(2).softmax(2) @ self.grid
        features: Tensor = self.normalise(keypoints.flatten(1))
        return features
