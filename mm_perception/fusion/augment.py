"""Varying training readings as the real world would, so that such changes do no harm."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

SHIFT = 3 / 64  # of the picture's side
GAIN = 0.32  # largest natural logarithm of the change in light
TINT = 0.08  # the same for each colour by itself
NOISE = 12.0  # largest standard deviation, of 255
WRAPPED = 0.25  # the share whose uncovered border shows something else, not more of the edge
WARP = 0.12  # largest change in an entry of a picture's affine map
TRIM = 0.17  # largest share of time by which a start, a middle or an end moves
SCALE, OFFSET = 0.7, 0.8  # of a series' swing, as a logarithm; of its mean, in deviations
LOUDNESS, COLOUR = 2.0, 1.0  # deviations of log power: of all bands; of a few neighbouring ones


def augment_pictures(pictures: Tensor, *, lit: bool = True) -> Tensor:
    """Float pictures from ones valued 0 to 255, [time, batch, height, width, channel].

    The light and the camera's place stay the same through a window; the noise does not. Depth is
    not `lit`.
    """
    time, batch, height, width, channels = pictures.shape
    device = pictures.device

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
        light = (GAIN * _uniform(device, batch, 1, 1) + TINT * _uniform(device, batch, 1, 3)).exp()
        result.mul_(light.repeat(1, 1, width))
    supply = _noise(result.numel(), device)
    start = int(torch.randint(result.numel(), ()))
    strength = NOISE * (1.25 * torch.rand(batch, 1, 1, device=device) - 0.25).clamp(min=0)
    result.addcmul_(supply[start : start + result.numel()].view_as(result), strength)
    return result.clamp_(0, 255).view(pictures.shape)


def warped(clips: Tensor) -> Tensor:
    """Each of [batch, frame, height, width, channel] under a small affine map of its own."""
    batch, frames, _, _, channels = clips.shape
    planes = clips.permute(0, 1, 4, 2, 3).flatten(1, 2)
    maps = torch.eye(2, 3, device=clips.device) + WARP * _uniform(clips.device, batch, 2, 3)
    grid = functional.affine_grid(maps, list(planes.shape), align_corners=False)
    moved = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
    return moved.unflatten(1, (frames, channels)).permute(0, 1, 3, 4, 2)


def retimed(values: Tensor) -> Tensor:
    """Each of [batch, time, ...] begun and ended earlier or later, and at an uneven pace."""
    batch, length = values.shape[:2]
    line = torch.linspace(0, 1, length, device=values.device)
    moves = torch.stack([1 - line, 4 * line * (1 - line), line])
    places = (line + TRIM * _uniform(values.device, batch, 3) @ moves).clamp(0, 1) * (length - 1)
    shares = (1 - (places[..., None] - line * (length - 1)).abs()).clamp(min=0)
    return (shares @ values.flatten(2)).view(values.shape)


def rescaled(series: Tensor, spread: Tensor) -> Tensor:
    """Each channel of [batch, time, channel] swinging more or less, about a moved mean."""
    mean = series.mean(1, keepdim=True)
    # Some are left almost as they are, in case size or offset is what tells them apart.
    strength = torch.rand_like(mean[..., :1])
    gain = (SCALE * strength * _uniform(series.device, *mean.shape)).exp()
    return mean + OFFSET * strength * spread * torch.randn_like(mean) + gain * (series - mean)


def coloured(spectrograms: Tensor) -> Tensor:
    """Log powers [batch, frame, band], louder or softer, and through a smooth random filter."""
    batch, _, bands = spectrograms.shape
    knots = torch.randn(batch, 1, 7, device=spectrograms.device)
    gains = functional.interpolate(knots[..., 1:], bands, mode="linear", align_corners=True)
    return spectrograms + LOUDNESS * knots[..., :1] + COLOUR * gains


def _uniform(device: torch.device, *shape: int) -> Tensor:
    return torch.rand(shape, device=device) * 2 - 1


@cache
def _noise(count: int, device: torch.device) -> Tensor:
    """Noise to cut pieces from. Drawing it afresh would take as long as the convolutions."""
    return torch.randn(2 * count, generator=torch.Generator().manual_seed(0)).to(device)
