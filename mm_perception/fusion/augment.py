"""Varying training pictures, so that light, noise and a slightly moved camera do no harm."""

from functools import cache

import torch
from torch import Tensor

SHIFT = 3 / 64  # of the picture's side
GAIN = 0.32  # largest natural logarithm of the change in light
TINT = 0.08  # the same for each colour by itself
NOISE = 12.0  # largest standard deviation, of 255
WRAPPED = 0.25  # the share whose uncovered border shows something else, not more of the edge


def augment_pictures(pictures: Tensor, *, lit: bool = True) -> Tensor:
    """Float pictures from ones valued 0 to 255, [time, batch, height, width, channel].

    The light and the camera's place stay the same through a window; the noise does not. Depth is
    not `lit`.
    """
    time, batch, height, width, channels = pictures.shape
    device = pictures.device

    def uniform(*shape: int) -> Tensor:
        return torch.rand(shape, device=device) * 2 - 1

    def moved(side: int) -> Tensor:
        reach = max(round(SHIFT * side), 1)
        shift = torch.randint(-reach, reach + 1, (batch, 1), device=device)
        index = torch.arange(side, device=device) + shift
        wrapped = torch.rand(batch, 1, device=device) < WRAPPED
        return torch.where(wrapped, index % side, index.clamp(0, side - 1))

    # Whole rows are moved, then bytes within rows: much quicker than indexing single pixels.
    first_rows = height * torch.arange(time * batch, device=device).view(time, batch, 1)
    rows = pictures.reshape(-1, channels * width).index_select(
        0, (first_rows + moved(height)).flatten()
    )
    rows = rows.view(time, batch, height, channels * width).float()
    columns = channels * moved(width)[..., None] + torch.arange(channels, device=device)
    result = rows.gather(3, columns.view(1, batch, 1, -1).expand_as(rows))

    if lit:
        light = (GAIN * uniform(batch, 1, 1) + TINT * uniform(batch, 1, 3)).exp()
        result.mul_(light.repeat(1, 1, width))
    supply = _noise(result.numel(), device)
    start = int(torch.randint(result.numel(), ()))
    strength = NOISE * (1.25 * torch.rand(batch, 1, 1, device=device) - 0.25).clamp(min=0)
    result.addcmul_(supply[start : start + result.numel()].view_as(result), strength)
    return result.clamp_(0, 255).view(pictures.shape)


@cache
def _noise(count: int, device: torch.device) -> Tensor:
    """Noise to cut pieces from. Drawing it afresh would take as long as the convolutions."""
    return torch.randn(2 * count, generator=torch.Generator().manual_seed(0)).to(device)
