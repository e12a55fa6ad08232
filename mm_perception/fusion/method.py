"""The one interface of all fusion methods."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, cast

import torch
from pydantic import Field
from torch import Tensor, nn

from mm_perception import evidence
from mm_perception.data.episodes import Episodes
from mm_perception.documents import Section
from mm_perception.fusion.encoders import Encoder, VectorEncoder, for_sensor
from mm_perception.rig import Rig

HIDDEN = 128
REDRAWN = 0.5  # the chance that a training window's subset changes between two ticks


class Options(Section):
    """What a recipe may say under `fusion`. Each method adds its own."""

    method: str
    latent: int = Field(default=32, ge=1, le=1024)
    encoder: Literal["small", "resnet18"] = "small"  # of cameras
    dropout: bool = True  # train on sensor subsets, not on the complete set alone


class Fused(NamedTuple):
    """The result of fusing."""

    state: Tensor  # [..., options.latent]
    carry: Tensor  # [..., carry_size], for the next tick
    losses: dict[str, Tensor]  # the method's own terms, when training


class Method(nn.Module):
    """Encodes each sensor by itself, and fuses any subset of the optional ones.

    The required sensors' features are the *context*. It conditions the fusion, and the latent is
    the fused state followed by it. A module holds no hidden state: memory is the carry.
    """

    Options: ClassVar[type[Options]] = Options
    carry_size = 0
    window = 1  # ticks that training unrolls

    def __init__(self, rig: Rig, options: Any) -> None:
        super().__init__()
        self.rig, self.options = rig, options
        self.encoders: Sequence[Encoder] = nn.ModuleList(  # type: ignore[assignment]
            for_sensor(sensor, options.encoder) for sensor in rig.sensors.values()
        )
        order = list(rig.sensors)
        self._optional = [order.index(name) for name in rig.optional]
        self._required = [order.index(name) for name in rig.required]
        self.feature_sizes = [self.encoders[index].size for index in self._optional]
        self.context_size = sum(self.encoders[index].size for index in self._required)
        self.latent_size: int = options.latent + self.context_size

    @abstractmethod
    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """Fuse the optional sensors that are present.

        Features are [batch, size], zero where never read, and `present` has a bool [..., batch, 1]
        for each. Leading axes, which `carry` has too, try several subsets of the same readings.
        `sent` is the command that followed the tick which made `carry`.
        """

    def forward(
        self, features: Sequence[Tensor], mask: Tensor, carry: Tensor, sent: Tensor
    ) -> tuple[Tensor, Fused]:
        """The latent of one tick, from every sensor's features and a mask [..., batch, sensors]."""
        context = torch.cat([features[0][:, :0], *(features[i] for i in self._required)], -1)
        present = [mask[..., i : i + 1] > 0.5 for i in self._optional]
        fused = self.fuse([features[i] for i in self._optional], present, context, carry, sent)
        return torch.cat([fused.state, context.expand(*mask.shape[:-1], -1)], -1), fused

    def calibrate(self, episodes: Episodes) -> None:
        """Give each encoder the statistics of its training data."""
        for name, encoder in zip(self.rig.sensors, self.encoders, strict=True):
            encoder.calibrate(episodes.readings[name], episodes.present[name])

    def in_latent(self, sensor: str, place: int) -> tuple[int, Tensor, Tensor]:
        """Where the latent has one number of a required sensor, and its mean and deviation."""
        index = list(self.rig.sensors).index(sensor)
        before = sum(self.encoders[other].size for other in self._required if other < index)
        statistics = cast(VectorEncoder, self.encoders[index]).standardise
        row = self.options.latent + before + place
        return row, statistics.mean[place], statistics.deviation[place]

    def unroll(
        self, readings: Mapping[str, Tensor], present: Tensor, sent: Tensor, jitter: float = 0.0
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Latents [time, subset, batch, latent] of training windows [time, batch, ...], and losses.

        Each reading is augmented and encoded once, and then fused in every subset of the
        sensors that are `present` [time, batch, sensor].
        """
        time, batch, _ = sent.shape
        features = [
            encoder(encoder.augment(readings[name], jitter).flatten(0, 1)).unflatten(
                0, (time, batch)
            )
            for name, encoder in zip(self.rig.sensors, self.encoders, strict=True)
        ]
        masks = self._masks().to(sent.device)
        mask = masks[:, None].expand(-1, batch, -1)
        carry = sent.new_zeros(len(masks), batch, self.carry_size)
        latents, losses = [], dict[str, Tensor]()
        for tick in range(time):
            these = [feature[tick] for feature in features]
            latent, fused = self(these, mask * present[tick], carry, sent[tick])
            latents.append(latent)
            carry = fused.carry
            losses = {
                name: losses.get(name, 0) + term / time for name, term in fused.losses.items()
            }
            if tick + 1 < time:
                other = masks[torch.randint(len(masks), mask.shape[:2], device=sent.device)]
                redrawn = torch.rand(*mask.shape[:2], 1, device=sent.device) < REDRAWN
                mask = torch.where(redrawn, other, mask)
        return torch.stack(latents), losses

    def _masks(self) -> Tensor:
        optional = self.rig.optional
        seed = int(torch.randint(2**31, ()))
        subsets = evidence.subsets(optional, seed) if self.options.dropout else [optional]
        rows = [[n in subset or n not in optional for n in self.rig.sensors] for subset in subsets]
        return torch.tensor(rows, dtype=torch.float32)
