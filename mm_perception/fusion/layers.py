"""The small parts of which encoders, decoders and methods are built."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from mm_perception.kinds.sensor import LARGEST

HIDDEN = 128
TAIL, FENCE = 0.05, 4.0  # a share at each end; how many times the range between them lies beyond
CALIBRATED_VALUES = 2**24  # statistics come from a sample of a larger set


def mlp(*sizes: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Linear layers of these widths, with an activation between them."""
    layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), activation())]
    return nn.Sequential(*layers[:-1])


def mean_of_present(values: Sequence[Tensor], present: Sequence[Tensor]) -> Tensor:
    """The mean of those values whose flag [..., 1] is set, or zero if none is."""
    kept = [torch.where(here, x, 0) for x, here in zip(values, present, strict=True)]
    return torch.stack(kept).sum(0) / torch.stack(list(present)).float().sum(0).clamp(min=1)


def joined(values: Sequence[Tensor], present: Sequence[Tensor], *, flags: bool) -> list[Tensor]:
    """The values to concatenate, with zeros for the absent, and then perhaps the flags."""
    parts = [torch.where(here, x, 0) for x, here in zip(values, present, strict=True)]
    return parts + [here.float() for here in present if flags]


def sample_of(readings: np.ndarray, present: np.ndarray) -> Tensor:
    """Enough of the readings that are present to take statistics from, as floats."""
    rows = np.flatnonzero(present)
    stride = len(rows) * readings[0].size // CALIBRATED_VALUES + 1
    return torch.from_numpy(readings[rows[::stride]]).float()


def reduced_precision(module: nn.Module, device: torch.device) -> AbstractContextManager:
    """Runs a training module's convolutions in bfloat16 where that is faster."""
    enabled = module.training and _has_bfloat16(device.type)
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


@cache
def _has_bfloat16(device: str) -> bool:
    """Emulated, it is far slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Standardise(nn.Module):
    """Shifts and scales each channel by fixed statistics, which travel with the weights."""

    mean: Tensor
    deviation: Tensor  # 0 for a channel that was constant

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))

    def calibrate(self, values: Tensor, least: float = 0.0) -> None:
        """Take the statistics of [..., size]. A constant channel gives 0, whatever it holds later.

        No deviation is taken to be below the share `least` of the typical one.
        """
        deviation, mean = torch.std_mean(values.flatten(0, -2).double(), 0, correction=0)
        varies = deviation > 1e-6 * mean.abs() + 1e-20  # by more than float32's rounding
        deviation = deviation.where(varies, 0)
        deviation = deviation.clamp(min=least * deviation.square().mean().sqrt())
        self.mean[:], self.deviation[:] = mean, deviation

    def forward(self, values: Tensor) -> Tensor:
        """Standardised values."""
        return (values - self.mean) * torch.where(self.deviation > 0, 1 / self.deviation, 0)


class Fenced(Standardise):
    """The same, after clipping what lies far outside the bulk, such as a -9999 for "no value"."""

    low: Tensor
    high: Tensor

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.register_buffer("low", torch.full((size,), -LARGEST))
        self.register_buffer("high", torch.full((size,), LARGEST))

    def calibrate(self, values: Tensor, least: float = 0.0) -> None:
        """Set the fence from [samples, size], and take the statistics within it."""
        low, high = torch.from_numpy(np.quantile(values.numpy(), [TAIL, 1 - TAIL], axis=0))
        reach = FENCE * (high - low).where(high > low, LARGEST)
        self.low[:], self.high[:] = low - reach, high + reach
        super().calibrate(values.clamp(self.low, self.high), least)

    def forward(self, values: Tensor) -> Tensor:
        """Standardised values."""
        return super().forward(values.maximum(self.low).minimum(self.high))
