"""The decoders: a code in, a preprocessed reading out. A sensor's kind chooses its own.

The papers weigh each sensor's summed error by a constant that is tuned for each data set. Here
every sensor's error is NOMINAL times the share of its variance that is left unexplained, so that
sensors of any size and unit count alike with no tuning.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_perception.fusion.encoders.sequences import has_course, levelled
from mm_perception.fusion.layers import HIDDEN, Fenced, Standardise, mlp
from mm_perception.kinds.sensor import Sensor

NOMINAL = 50.0  # about the summed variance of an MNIST image, which the papers weigh by 1
SMOOTH_BELOW = 0.3  # deviations, under which an absolute error is a squared one
PICTURE_VALUES = 3072  # a picture or clip with more is decoded coarser


class Decoder(nn.Module):
    """For vectors and series: the mean of a Gaussian over standardised values."""

    # Whether it makes the median, by absolute errors. The mean of many is a blur that is like none.
    sharp = False
    least = 0.0  # deviation of a channel, as a share of the typical one
    low: Tensor
    high: Tensor

    def __init__(self, sensor: Sensor, given: int, coarse: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.layout, self._shape = self.axes(sensor), sensor.shape
        self._coarse = coarse or self.layout
        self.size = math.prod(self._coarse) * (sensor.history or 1)  # it makes them all
        self.network = mlp(given, HIDDEN, 2 * HIDDEN, self.size)
        self.standardise = (Fenced if sensor.kind == "vector" else Standardise)(self.layout[-1])
        self.register_buffer("low", torch.zeros(self.layout[-1]))
        self.register_buffer("high", torch.zeros(self.layout[-1]))

    @staticmethod
    def axes(sensor: Sensor) -> tuple[int, ...]:
        """Those of a reading. The last is the channel, which has statistics of its own."""
        return sensor.layout

    @property
    def terms(self) -> float:
        """The plain summed error is `error` times this, over NOMINAL."""
        return self.size

    def simplified(self, values: Tensor) -> Tensor:
        """What it learns to make of readings [batch, *layout]."""
        return values

    def detailed(self, values: Tensor) -> Tensor:
        """The reverse, as far as there is one."""
        return values

    def calibrate(self, readings: Tensor) -> None:
        """Take each channel's statistics and range from [samples, *sensor.shape]."""
        values = self.simplified(readings.reshape(-1, *self.layout))
        self.standardise.calibrate(values, self.least)
        self.low[:], self.high[:] = values.reshape(-1, self.layout[-1]).aminmax(dim=0)

    def target(self, readings: Tensor) -> Tensor:
        """What `error` compares with, [time, batch, size], for [time, batch, *sensor.shape]."""
        values = self.simplified(readings.float().reshape(-1, *self.layout))
        return self.standardise(values).reshape(*readings.shape[:2], -1)

    def error(self, code: Tensor, target: Tensor) -> Tensor:
        """The loss [...] of each code [..., given]."""
        made, wanted = torch.broadcast_tensors(self.network(code), target)
        if self.sharp:
            return (
                2
                * NOMINAL
                * functional.smooth_l1_loss(made, wanted, reduction="none", beta=SMOOTH_BELOW).mean(
                    -1
                )
            )
        return NOMINAL * functional.mse_loss(made, wanted, reduction="none").mean(-1)

    def forward(self, code: Tensor) -> Tensor:
        """The newest preprocessed readings, within the range that was seen."""
        values = self.network(code)[:, : math.prod(self._coarse)].reshape(-1, *self._coarse)
        values = self.standardise.mean + self.standardise.deviation * values
        return self.detailed(values.maximum(self.low).minimum(self.high)).reshape(-1, *self._shape)


class FlatDecoder(Decoder):
    """For pooled pictures and tones. Each value counts alike, so that a small thing is not lost."""

    least = 0.25

    @staticmethod
    def axes(sensor: Sensor) -> tuple[int, ...]:
        """Only channels."""
        return (math.prod(sensor.layout),)


class PictureDecoder(Decoder):
    """For pictures, depths and clips."""

    def __init__(self, sensor: Sensor, given: int) -> None:
        *frames, height, width, channels = sensor.layout
        self._step = min(
            math.ceil(math.sqrt(math.prod(sensor.layout) / PICTURE_VALUES)), height, width
        )
        super().__init__(
            sensor, given, (*frames, height // self._step, width // self._step, channels)
        )

    def simplified(self, values: Tensor) -> Tensor:
        """The mean of each block of pixels."""
        planes = values.reshape(-1, *self.layout[-3:]).permute(0, 3, 1, 2)
        blocks = functional.avg_pool2d(planes, self._step) if self._step > 1 else planes
        return blocks.permute(0, 2, 3, 1).reshape(-1, *self._coarse)

    def detailed(self, values: Tensor) -> Tensor:
        """Enlarged smoothly."""
        planes = values.reshape(-1, *self._coarse[-3:]).permute(0, 3, 1, 2)
        return functional.interpolate(planes, self.layout[-3:-1], mode="bilinear").permute(
            0, 2, 3, 1
        )


class SoundDecoder(Decoder):
    """Makes a spectrogram at the typical loudness."""

    peak: Tensor

    def __init__(self, sensor: Sensor, given: int) -> None:
        super().__init__(sensor, given)
        self.register_buffer("peak", torch.zeros(()))

    def simplified(self, values: Tensor) -> Tensor:
        """Relative to its peak."""
        return levelled(values)

    def detailed(self, values: Tensor) -> Tensor:
        """With the typical peak."""
        return values + self.peak

    def calibrate(self, readings: Tensor) -> None:
        """That peak too."""
        super().calibrate(readings)
        self.peak.copy_(readings.amax(1).median())


class LabelDecoder(Decoder):
    """Makes each class's probability."""

    @property
    def terms(self) -> float:
        """The cross-entropy of a guess."""
        return math.log(max(self.size, 2))

    def target(self, readings: Tensor) -> Tensor:
        """The probabilities."""
        return readings

    def error(self, code: Tensor, target: Tensor) -> Tensor:
        """Cross-entropy, on the scale of a guess's."""
        surprise = -(target * self.network(code).log_softmax(-1)).sum(-1)
        return NOMINAL / self.terms * surprise

    def forward(self, code: Tensor) -> Tensor:
        """The probabilities."""
        return self.network(code).softmax(-1)


def for_sensor(sensor: Sensor, given: int, *, sharp: bool) -> Decoder:
    """The decoder of a sensor from codes of `given` numbers."""
    if sensor.kind == "label":
        return LabelDecoder(sensor, given)
    if has_course(sensor):
        return SoundDecoder(sensor, given)
    if getattr(sensor, "tones", None) or getattr(sensor, "pool", None):
        return FlatDecoder(sensor, given)
    decoder = (PictureDecoder if len(sensor.layout) > 2 else Decoder)(sensor, given)
    decoder.sharp = sharp and len(sensor.layout) > 1
    return decoder
