"""The one interface of all fusion methods."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, cast

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, StrictBool, model_validator
from torch import Tensor, nn

from mm_perception import evidence
from mm_perception.documents import Section
from mm_perception.errors import InputError, check_known
from mm_perception.fusion import decoders, encoders, history
from mm_perception.fusion.batch import Batch, where
from mm_perception.fusion.decoders import Decoder
from mm_perception.fusion.encoders.encoder import Encoder, VectorEncoder
from mm_perception.fusion.gaussians import LOG_PRECISION, Expert
from mm_perception.fusion.layers import sample_of
from mm_perception.rig import Rig

REDRAWN = 0.5  # the chance that a training window's subset changes between two ticks
COMMAND = 2.0  # its scale in the latent
DRAWN = 3  # subsets in which a sample is fused, beside the complete one

Losses = dict[str, Tensor]


class Options(Section):
    """What a recipe may say under `fusion`. Each method adds its own."""

    # The defaults that `faithful` changes, so that the loss and the fusion are the paper's.
    FAITHFUL: ClassVar[dict[str, Any]] = {"dropout": False, "supervised": False, "sharp": False}

    method: str
    faithful: StrictBool = False
    latent: int = Field(default=32, ge=1, le=1024)
    encoder: Literal["tiny", "small", "resnet18"] = "small"  # of cameras
    command: bool = False  # the latent ends with the command that was last sent
    dropout: bool = True  # train on sensor subsets, not on the complete set alone
    supervised: bool = True  # the policy's or the label's loss trains the fusion too
    weight: NonNegativeFloat = 1.0  # of the method's own loss, once that is scaled to about 1
    sharp: bool = True  # decode pictures and series by absolute errors, not squared ones
    sensor_weights: dict[str, NonNegativeFloat] = {}  # noqa: RUF012 (of reconstruction errors)

    @model_validator(mode="before")
    @classmethod
    def _as_in_the_paper(cls, given: Any) -> Any:
        faithful = isinstance(given, Mapping) and given.get("faithful") is True
        return cls.FAITHFUL | dict(given) if faithful else given


class Fused(NamedTuple):
    """The result of fusing."""

    state: Tensor  # [..., options.latent]
    carry: Tensor  # [..., carry_size], for the next tick


class Method(nn.Module):
    """Encodes each sensor by itself, and fuses any subset of the optional ones.

    The required sensors' features are the *context*. It may condition the fusion, and the latent is
    the fused state followed by it. A module holds no hidden state: memory is the carry.
    """

    Options: ClassVar[type[Options]] = Options
    NEEDS_OPTIONAL = True  # whether it is of no use when every sensor is required
    READS_STATES = True  # whether its own loss needs `Batch.states`
    spread = 1.0  # what brings a state's numbers to a size of about 1
    carry_size = 0  # of the fusion's own memory
    window = 1  # ticks that training unrolls

    def __init__(self, rig: Rig, options: Any) -> None:
        super().__init__()
        self.rig, self.options, self.optional = rig, options, rig.optional
        self.encoders: Sequence[Encoder] = nn.ModuleList(  # type: ignore[assignment]
            encoders.for_sensor(sensor, options.encoder, acting=bool(rig.actions))
            for sensor in rig.sensors.values()
        )
        self.decoders: Sequence[Decoder] = ()
        order = list(rig.sensors)
        self._optional = [order.index(name) for name in self.optional]
        self._required = [order.index(name) for name in rig.required]
        self._lengths = [sensor.history or 1 for sensor in rig.sensors.values()]
        self.lead = max(self._lengths) - 1  # ticks that a training window needs before its first
        pairs = list(zip(self.encoders, self._lengths, strict=True))
        self._sizes = [part.size * length for part, length in pairs]
        self._kept = [history.kept_size(part.size, length) for part, length in pairs]
        self.feature_sizes = [self._sizes[index] for index in self._optional]
        self.context_size = sum(self._sizes[index] for index in self._required)
        self._command_size = options.command * (len(rig.choices) or rig.action_size)
        self.latent_size: int = options.latent + self.context_size + self._command_size
        self.weight: float = options.weight if options.supervised else options.weight or 1.0

    @classmethod
    def check(cls, rig: Rig, options: Any) -> None:
        """Refuse what it cannot do, before any data is collected."""
        if cls.NEEDS_OPTIONAL and not rig.optional:
            raise InputError(
                f"fusion.method={options.method} fuses optional sensors, and every sensor is "
                "required. Use f2c, or set `required: false`."
            )
        if options.command and not rig.actions:
            raise InputError("fusion.command is for a rig with actions. Leave it out.")
        for name in options.sensor_weights:
            check_known("optional sensor", name, rig.optional, "fusion.sensor_weights")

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

    @abstractmethod
    def losses(self, batch: Batch) -> Losses:
        """The named terms of the method's own loss."""

    def scale(self) -> float:
        """About how large its loss begins. This is right for a sum of reconstruction errors."""
        return decoders.NOMINAL * len(self.optional)

    def sensor_experts(
        self, made: int, given: int = 0, bound: float = LOG_PRECISION
    ) -> nn.ModuleList:
        """An expert for each optional sensor, which takes its feature and `given` more numbers."""
        return nn.ModuleList(
            Expert(self._sizes[index] + given, made, self.encoders[index].depth, bound)
            for index in self._optional
        )

    def add_decoders(self, sizes: Iterable[int]) -> None:
        """Make it generative, with a decoder for each optional sensor from a code of each size."""
        if self.weight:
            pairs = zip(self.optional, sizes, strict=False)
            made = (
                decoders.for_sensor(self.rig.sensors[name], size, sharp=self.options.sharp)
                for name, size in pairs
            )
            self.decoders = nn.ModuleList(made)  # type: ignore[assignment]

    def code(self, index: int, state: Tensor) -> Tensor:
        """What an optional sensor's decoder is given to generate it from a fused state."""
        return state

    def error(self, batch: Batch, index: int, code: Tensor, here: Tensor | None = None) -> Tensor:
        """An optional sensor's reconstruction error, where it is present and `here` is set."""
        counted = batch.present[index] if here is None else batch.present[index] & here
        weight: float = self.options.sensor_weights.get(self.optional[index], 1.0)
        return weight * where(counted, self.decoders[index].error(code, batch.targets[index]))

    def errors(self, batch: Batch, code: Tensor, here: Tensor | None = None) -> Tensor:
        """The sum of them all."""
        return total(self.error(batch, index, code, here) for index in range(len(self.decoders)))

    def forward(
        self, features: Sequence[Tensor], mask: Tensor, carry: Tensor, sent: Tensor
    ) -> tuple[Tensor, Fused]:
        """The latent of one tick, from every sensor's features and a mask [..., batch, sensors]."""
        context = self._context(features)
        present = [mask[..., i : i + 1] > 0.5 for i in self._optional]
        fused = self.fuse([features[i] for i in self._optional], present, context, carry, sent)
        beside = [context] * bool(self.context_size)
        if self._command_size:
            beside.append(COMMAND * self.spelt_out(sent))
        if not beside:
            return fused.state, fused
        return torch.cat(
            [fused.state, *(x.expand(*mask.shape[:-1], -1) for x in beside)], -1
        ), fused

    def spelt_out(self, sent: Tensor) -> Tensor:
        """A command as a network's input: a discrete one has a flag for each choice."""
        if not self.rig.choices:
            return sent
        return (sent == torch.arange(len(self.rig.choices), device=sent.device)).float()

    @property
    def has_loss(self) -> bool:
        """Whether it learns by a loss of its own."""
        return bool(self.weight and self.optional)

    @property
    def looks_back(self) -> bool:
        """Whether a tick rests on the one before."""
        return bool(self.whole_carry_size or self._command_size)

    @property
    def whole_carry_size(self) -> int:
        """That of `tick`: the fusion's own memory, then each sensor's history."""
        return self.carry_size + sum(self._kept)

    def tick(
        self, features: Sequence[Tensor], mask: Tensor, carry: Tensor, sent: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The latent and the next carry, from each encoder's newest features. This is exported."""
        if not self.lead:
            latent, fused = self(features, mask, carry, sent)
            return latent, fused.carry
        stacks, kept = self.stacked(features, mask, carry[:, self.carry_size :])
        latent, fused = self(stacks, mask, carry[:, : self.carry_size], sent)
        return latent, torch.cat([fused.carry, kept], 1)

    def stacked(
        self, features: Sequence[Tensor], mask: Tensor, kept: Tensor
    ) -> tuple[Sequence[Tensor], Tensor]:
        """Each sensor's feature with its history, and what to keep of them all."""
        here = (mask > 0.5).split(1, 1)
        stacks, parts = zip(
            *map(history.advance, features, here, kept.split(self._kept, 1)), strict=True
        )
        return stacks, torch.cat(parts, 1)

    def calibrate(
        self, readings: Mapping[str, np.ndarray], present: Mapping[str, np.ndarray]
    ) -> None:
        """Give each encoder and decoder the statistics of its training data."""
        parts: list[tuple[str, Encoder | Decoder]] = [
            *zip(self.rig.sensors, self.encoders, strict=True),
            *zip(self.optional, self.decoders, strict=False),
        ]
        for name, part in parts:
            part.calibrate(sample_of(readings[name], present[name]))

    def in_latent(self, sensor: str, place: int) -> tuple[int, Tensor, Tensor]:
        """Where the latent has one number of a required sensor, and its mean and deviation."""
        index = list(self.rig.sensors).index(sensor)
        before = sum(self._sizes[other] for other in self._required if other < index)
        statistics = cast(VectorEncoder, self.encoders[index]).standardise
        row = self.options.latent + before + place
        return row, statistics.mean[place], statistics.deviation[place]

    def unroll(
        self,
        readings: Mapping[str, Tensor],
        present: Tensor,
        sent: Tensor,
        jitter: float | None,
        progress: float,
        shown: Tensor | None = None,
        *,
        only_losses: bool = False,
    ) -> tuple[Tensor, Losses]:
        """Latents [time, subset, batch, latent] of training windows [time, batch, ...], and losses.

        Each reading is augmented (unless `jitter` is None) and encoded once, and then fused in
        several subsets of the sensors that are `present` [time, batch, sensor]. The first `lead`
        ticks only fill the histories. With `shown` [sensor], the latents come from those alone.
        """
        features, stacked = [], {}
        for index, (name, encoder) in enumerate(zip(self.rig.sensors, self.encoders, strict=True)):
            seen = readings[name] if jitter is None else encoder.augment(readings[name], jitter)
            feature = encoder(seen.flatten(0, 1)).unflatten(0, sent.shape[:2])
            span = present[..., index : index + 1], self._lengths[index], self.lead
            features.append(history.over(feature, *span))
            if self.decoders:
                stacked[name] = history.over(readings[name], *span)
        present, sent = present[self.lead :], sent[self.lead :]
        subsets = self._subsets().to(sent.device)
        masks = self._masks(subsets, sent.shape[1])
        latents = sent[:0]
        if self.READS_STATES or not only_losses:
            latents = self._follow(features, masks, present, sent)
        states, losses = latents[..., : self.options.latent], Losses()
        if self.has_loss:
            targets = zip(self.decoders, self.optional, strict=False)
            batch = Batch(
                [features[index] for index in self._optional],
                [present[..., index : index + 1] for index in self._optional],
                [decoder.target(stacked[name]) for decoder, name in targets],
                self._context(features),
                sent,
                subsets[:, self._optional],
                masks[..., self._optional],
                states,
                progress,
            )
            share = self.weight / self.scale()
            losses = {name: share * term for name, term in self.losses(batch).items()}
        if shown is not None:
            latents = self._follow(features, masks, present & shown, sent)
        return (latents if self.options.supervised else latents.detach()), losses

    def _context(self, features: Sequence[Tensor]) -> Tensor:
        return torch.cat([features[0][..., :0], *(features[i] for i in self._required)], -1)

    def _masks(self, subsets: Tensor, batch: int) -> Tensor:
        """The subsets to fuse each sample in, [subset, batch, sensor]; the complete first."""
        if not self.options.dropout or (len(subsets) <= 2 and not self.rig.actions):
            return subsets[:1, None].expand(-1, batch, -1)
        if self.rig.actions:  # a robot must stand losing all of them, too
            return subsets[:, None].expand(-1, batch, -1)
        drawn = torch.randint(1, len(subsets) - 1, (DRAWN, batch))
        return subsets[torch.cat([0 * drawn[:1], drawn])]

    def _follow(
        self, features: list[Tensor], masks: Tensor, present: Tensor, sent: Tensor
    ) -> Tensor:
        mask, carry, latents = masks, sent.new_zeros(*masks.shape[:2], self.carry_size), []
        for tick in range(len(sent)):
            these = [feature[tick] for feature in features]
            latent, (_, carry) = self(these, (mask & present[tick]).float(), carry, sent[tick])
            latents.append(latent)
            if tick + 1 < len(sent):
                other = masks[torch.randint(len(masks), mask.shape[:2]), 0]
                redrawn = torch.rand(*mask.shape[:2], 1, device=sent.device) < REDRAWN
                mask = torch.where(redrawn, other, mask)
        return torch.stack(latents)

    def _subsets(self) -> Tensor:
        optional = self.optional
        subsets = evidence.subsets(optional, int(torch.randint(2**31, ())))
        return torch.tensor(
            [[n in s or n not in optional for n in self.rig.sensors] for s in subsets]
        )


def total(terms: Iterable[Tensor]) -> Tensor:
    """The sum of one or more terms."""
    return torch.stack(list(terms)).sum(0)
